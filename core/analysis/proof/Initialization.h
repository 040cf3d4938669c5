//===- Initialization.h - Whether what a kernel reads has been written ----===//
//
// For each write before a read, this guesses the thread and the iteration that
// write the element, and the solver checks that one of the guesses is right. So
// it holds for all sizes. It takes the kernel to have no race, and to stay in
// bounds, which are other proofs' jobs.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_INITIALIZATION_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_INITIALIZATION_H

#include "core/analysis/facts/Kernel.h"
#include "core/analysis/proof/FaultQuery.h"
#include "core/analysis/proof/Solver.h"
#include "core/analysis/proof/UnknownReason.h"

namespace loopmap {

/// False also for a copy, which only hands it on.
bool usesWhatItReads(const Access &access);

class InitializationProof {
public:
  /// Unless `isWholeKernel`, a caller may have written the workgroup's globals.
  InitializationProof(Kernel &kernel, bool isWholeKernel);

  /// Whether `origin` holds nothing until the kernel writes it.
  bool startsUnwritten(Value origin) const;
  /// The reads of such memory that are not yet shown to follow their writes.
  SmallVector<const Access *> open;

  /// Takes out of `open` what the solver proves.
  void settle(Budget budget);
  struct Fault {
    Operation *op;
    std::string witness;
  };
  /// An open read of an element that no op of its block ever writes.
  std::optional<Fault> findFault(const ValueNames &names);
  /// Why the reads are still open.
  UnknownReason explain(Budget budget);

private:
  /// Where an access goes in one buffer that it may be to.
  struct Target {
    const Access *access;
    Value origin;
    /// Empty unless the access names the buffer itself.
    SmallVector<Linear, 2> subscripts;
    /// The first byte of the element, and how many it has.
    std::optional<Linear> byte;
    int64_t bytes = 0;
    /// Those of its scopes too.
    SmallVector<Linear, 0> conditions;
  };
  /// A read, with the conditions under which it touches a byte of its element.
  struct Reader : Target {
    Linear byteInElement;
  };

  SmallVector<Target, 1> findTargets(const Access &access);
  ArrayRef<Target> getWrites(Value origin);
  Reader makeReader(Target target);
  SmallVector<Reader, 1> findReaders(const Access &read);
  std::optional<SmallVector<Linear>> getGaps(const Target &write,
                                             const Reader &read,
                                             SmallVectorImpl<Var> &counters);
  bool mayBeWritten(const Reader &read, Valuation &point);

  // In PrecedingWrites.cpp.
  bool isShared(Value origin) const;
  bool collectFreeCounters(const Target &write, const Scope &kept,
                           bool freesThreads, SmallVectorImpl<Var> &counters);
  Linear copyUnknown(Var var, const Scope &kept, ArrayRef<Var> counters,
                     const DenseMap<Var, Linear> &values);
  std::optional<Linear> getMiss(const Target &write, const Reader &read,
                                const Scope &kept, bool freesThreads,
                                std::optional<bool> isPreviousTurn = {});
  FaultQuery getQuery(const Reader &read, bool triesAll);
  bool isCovered(const Reader &read, Budget &budget);
  bool isWhollyWritten(const Access &read, Budget &budget);

  Kernel &kernel;
  VarTable &vars;
  bool isWholeKernel;
  /// Whether threads that do not race run the kernel's ops in their order.
  bool runsInStep;
  /// The accesses of the mapped loops in a launch, whoever makes them.
  std::vector<Access> ofNests;
  SmallVector<const Access *> accesses;
  std::vector<std::pair<Value, std::vector<Target>>> writes;
  /// By the buffer, the last write before a read, and the scope that holds
  /// both.
  DenseMap<std::tuple<Value, const Access *, const Scope *>, bool> wholeBuffers;
  /// An unknown value in another iteration, by the counters of that iteration.
  struct UnknownCopy {
    Var original;
    SmallVector<std::pair<Var, Linear>, 0> counters;
    Linear copy;
  };
  std::vector<UnknownCopy> copies;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_INITIALIZATION_H
