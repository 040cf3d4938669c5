//===- HostWalk.h - Follows one function of the host, op by op ------------===//
//
// Private to the files behind `HostFlows`.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_HOSTWALK_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_HOSTWALK_H

#include "core/analysis/facts/IndexModel.h"
#include "core/analysis/proof/HostFlow.h"
#include "core/analysis/proof/HostTouches.h"
#include "core/analysis/proof/Streams.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace loopmap {

/// A touch by async work.
struct UnfinishedTouch {
  Operation *op;
  HostTouch touch;
  Streams::Work work;
  unsigned branch;
  /// It is of another iteration than the ops that follow, so its subscripts
  /// say nothing.
  bool isOfOtherTurn = false;
};

struct HostBuffer {
  Home home = Home::Unknown;
  /// Whether it may have been registered.
  bool isShared = false;
  Operation *freedBy = nullptr;
  unsigned freedIn = 0;
  SmallVector<UnfinishedTouch, 0> unfinished;
};

using FaultKey = std::tuple<Operation *, int, Operation *>;

inline FaultKey getFaultKey(const HostFault &fault) {
  return {fault.op, fault.kind,
          fault.kind == HostFault::MissingWait ? nullptr : fault.other};
}

/// Walks one function in program order.
class HostWalk {
public:
  HostWalk(HostFlows &flows, FunctionOpInterface function,
           const DenseSet<Operation *> &nests)
      : flows(flows), function(function), nests(nests), model(function) {}
  void run();

  FunctionSummary summary;
  std::vector<HostFault> faults;

private:
  SmallVector<Value, 2> resolve(Value memref);
  bool isWhole(Value memref);
  bool coversBuffer(const HostTouch &touch) {
    return touch.has(FunctionSummary::Frees) ||
           (touch.isToAll && isWhole(touch.memref));
  }
  HostBuffer &getBuffer(Value origin);
  void report(HostFault fault);
  void checkHome(Operation *op, const HostTouch &touch,
                 ArrayRef<Value> origins);
  void checkOrder(Operation *op, const HostTouch &touch, HostBuffer &buffer,
                  const Streams::Clock &before);
  void record(Operation *op, const HostTouch &touch, Value origin,
              std::optional<Streams::Work> work);
  void apply(Operation *op, ArrayRef<HostTouch> touches);
  void visitCall(Operation *call);
  void visitReturn(Operation *op);

  // In HostControl.cpp.
  void visitBranch(Block &block);
  void visitRegion(Region &region);
  void endTurn(Operation *loop, size_t first);
  void endLoop(Operation *loop, size_t first, bool hasWaited);
  void visitWhile(scf::WhileOp loop);
  void visitLoop(Operation *loop);
  void visitForeign(Operation *op);
  void visit(Operation *op);

  bool isConditional() const { return branches.size() > 1; }
  bool isOpen(unsigned branch) const {
    return llvm::binary_search(branches, branch);
  }

  HostFlows &flows;
  FunctionOpInterface function;
  const DenseSet<Operation *> &nests;
  std::function<const FunctionSummary *(Operation *)> findSummary =
      [&flows = flows](Operation *op) {
        return flows.summarize(flows.program.resolve(op));
      };
  IndexModel model;
  Streams streams;
  std::map<const void *, HostBuffer> buffers;
  /// Those that async work has touched since the outermost loop began.
  SmallVector<HostBuffer *> touchedInLoop;
  DenseMap<Attribute, Value> globals;
  /// The results of calls that give an argument back.
  DenseMap<Value, SmallVector<Value, 2>> returnedArguments;
  /// Those of them that may be only a part of it.
  DenseSet<Value> returnedParts;
  /// How often each of `faults` was met.
  DenseMap<FaultKey, unsigned> sightings;
  /// The runs of branches that are open, numbered as they begin.
  SmallVector<unsigned> branches = {0};
  unsigned branchCount = 1, loopDepth = 0, returnCount = 0;
  bool mayBeMapped = false, isInProgramOrder = true, isSilent = false;
  /// Whether a loop around the op in hand has bounds that are not constants.
  bool mayBeSkipped = false;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_HOSTWALK_H
