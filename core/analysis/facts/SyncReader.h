//===- SyncReader.h - Reads one op that copies, waits or synchronises -----===//
//
// Private to SyncOps.cpp and the files that the class names.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_SYNCREADER_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_SYNCREADER_H

#include "core/analysis/facts/Locator.h"
#include "core/analysis/facts/SyncOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace loopmap {

/// Each function that gives a `bool` says whether the op's meaning is known.
class SyncReader {
public:
  using Kind = SyncOp::Kind;
  using Queue = Access::Queue;

  SyncReader(IndexModel &model, Operation *op) : model(model), op(op) {}
  bool read();

  SmallVector<SyncOp, 2> syncOps;
  SmallVector<Access, 2> accesses;

private:
  SyncOp &add(Kind kind);
  bool addCommit(Queue queue);
  bool addWait(Queue queue, int64_t groups);
  SyncOp *addOnMbarrier(Kind kind, Value barriers, Value index = {});
  bool addArrival(Value barriers, Value index, const Linear &count,
                  const Linear &bytes = 0);
  bool addInit(Value barriers, Value index, Value count);
  bool addTransfer(Value barriers, Value index, const Linear &bytes);
  bool addAccess(Value address, bool writes, Queue queue,
                 function_ref<bool(Locator &)> locate);
  bool addBytes(Value pointer, bool writes, Queue queue, const Linear &count);
  bool addTile(Value tile, bool writes, Queue queue);
  void setPredicate(Value predicate);
  bool readAmd(StringRef name);
  bool readSpin(scf::WhileOp loop);

  // In NvidiaSyncOps.cpp.
  bool readNvgpu();
  bool readNvgpuMbarrier();
  bool readNvvm();
  bool readNvvmMbarrier();
  bool readClusterWait();

  // In BulkCopies.cpp.
  bool readBulkCopy();
  bool readBoxLoad();
  bool readBoxStore();
  bool setMulticast(Value mask);
  std::optional<int64_t> addBox(Value descriptor, ValueRange coordinates,
                                bool writes, Queue queue);
  std::optional<int64_t> findTileBytes(Value pointer, size_t rank);
  std::optional<int64_t> findAnnouncedBytes(Value mbarrier);

  // In WarpgroupProducts.cpp.
  bool readWarpgroupProduct();
  bool addFactor(Value descriptor, bool isTransposed, int64_t rows,
                 int64_t depth, int64_t elementBits);

  IndexModel &model;
  Operation *op;
  Linear condition;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_SYNCREADER_H
