//===- SyncProof.h - What replays say of a kernel -------------------------===//
//
// A replay for all unknown values proves that there is no fault. What it finds
// is reported only if a second one, with a value for each unknown, finds it
// too.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_REPLAY_SYNCPROOF_H
#define LOOPMAP_CORE_ANALYSIS_REPLAY_SYNCPROOF_H

#include "core/analysis/proof/Solver.h"
#include "core/analysis/replay/Replay.h"

namespace loopmap {

class InitializationProof;

struct SyncFault {
  enum class Kind { Race, MissingWait, Deadlock, Uninitialized, OutOfBounds };

  Kind kind;
  Operation *op;
  /// `thread 4 reads %tile[0, 8] while a copy by thread 1 may still write it`
  std::string witness;
  /// The other access, or the op that announced the bytes. May be null.
  Operation *other = nullptr;
  /// A replay has shown that it mends the fault.
  std::optional<SyncRepair> repair;
  bool isOfTwoStores = false;
};

struct SyncReport {
  /// At most one of order, and one of an unwritten read.
  SmallVector<SyncFault, 0> faults;
  /// Whether no two accesses to workgroup memory race, and each wait ends, if
  /// the block has the size that the doubts need.
  bool isOrdered = false;
  /// Why there may be a race or a wait that never ends, of which the other
  /// proofs know nothing.
  UnknownReason raceDoubt, waitDoubt;
  /// Why a read may find what nothing wrote.
  UnknownReason readDoubt;

  const SyncFault *find(std::initializer_list<SyncFault::Kind> kinds) const;
};

/// Whether the kernel has async accesses, or barriers that are not the block's.
bool needsReplay(const Kernel &kernel);

class SyncProof {
public:
  /// `sizes` has values for the open sizes of the block.
  SyncProof(Kernel &kernel, const ValueNames &names,
            const SymbolValues &sizes = {});

  /// Looks at the order of accesses only if the kernel `needsReplay`. Unless
  /// `isWholeKernel`, a caller may have written the workgroup's globals.
  /// `getNeeds` gives what other proofs ask of a block of unknown size.
  SyncReport prove(bool isWholeKernel, Budget budget,
                   function_ref<ArrayRef<Linear>()> getNeeds);
  /// A race in any kernel, if a replay finds one.
  std::optional<SyncFault> findRace();
  /// Whether there would be a fault of order without these barriers.
  Verdict tryWithout(ArrayRef<Operation *> barriers);
  struct Ending {
    ReplayFault fault;
    std::string witness;
  };
  /// Shows one run, up to its first fault. It is the run in which `prove` has
  /// found one, if it has.
  std::optional<Ending> watch(function_ref<void(const ReplayMoment &)> observe);

  const BlockProgram &getProgram() const { return program; }

private:
  ReplayResult replay(ReplayOptions options);
  SmallVector<Var> findInputs() const;
  std::optional<VarRanges> findPins(ArrayRef<Linear> wishes);
  std::optional<SyncFault> confirm(const ReplayFault &fault);
  std::optional<SyncFault> findUnwritten(const ReplayResult &all);
  std::optional<SyncRepair> findRepair(const ReplayFault &fault);
  ReplayResult replayWith(InitializationProof &contents, bool checksOrder);
  void explainOrder(const ReplayResult &all, SyncReport &report);
  bool findBlockSize(InitializationProof &contents, ArrayRef<Linear> needs,
                     SyncReport &report);

  // In FaultWords.cpp.
  SyncFault describe(const ReplayFault &fault) const;
  std::string describeThread(unsigned thread, const VarRanges &pins,
                             bool namesBlock) const;
  std::string describeByte(const ReplayFault &fault) const;
  std::string describeMoment(const ReplayFault &fault) const;

  Kernel &kernel;
  const ValueNames &names;
  BlockProgram program;
  EventTable events;
  std::optional<VarRanges> faultyPins;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_REPLAY_SYNCPROOF_H
