//===- Replay.h - Runs a block's program, for all unknown values ----------===//
//
// The roles run in turn, and each keeps the set of accesses that it knows to
// have ended. It learns of them at waits and barriers. An access that meets one
// outside that set is a fault under some order of the threads, so one order
// stands for all.
//
// Where a branch depends on an unknown value, the run forks. A long loop is set
// back by its period, and a run ends when it gets to a state that has been
// seen.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_REPLAY_REPLAY_H
#define LOOPMAP_CORE_ANALYSIS_REPLAY_REPLAY_H

#include "core/analysis/replay/Events.h"

namespace loopmap {

using VarRanges = SmallVector<std::pair<Var, Interval>, 2>;

/// A change to the program that may mend it.
struct SyncRepair {
  enum class Kind { AddBarrier, SetWaitCount, SetBytes, SetArrivals } kind;
  SmallVector<Operation *, 1> ops;
  int64_t value = 0;
};

struct ReplayFault {
  enum class Kind {
    /// Two accesses, of which `other` has ended, or is still in flight.
    Race,
    InFlight,
    Unwritten,
    /// The sums of `other` are used before it has ended.
    SumsInFlight,
    /// An mbarrier is used before its init, or with no barrier after it.
    NoInit,
    RaceWithInit,
    NoSuchMbarrier,
    /// A phase has `actual` arrivals or bytes, and wants `wanted`.
    WrongArrivals,
    WrongBytes
  };
  Kind kind;
  Operation *op;
  Operation *other = nullptr;
  unsigned thread = 0, otherThread = 0;
  const BlockProgram::Touch *touch = nullptr, *otherTouch = nullptr;
  int64_t byte = 0, wanted = 0, actual = 0;
  /// Whether it happens if the run does, and is not only a doubt.
  bool isSure = true;
  /// Whether the other is a store that a barrier in between did not wait for.
  bool isUnawaitedStore = false;
  /// Whether the run took a branch that the caller decides.
  bool restsOnBranch = false;
  /// The init of the mbarrier, if one is at fault.
  Operation *init = nullptr;
  /// Of the thread, at that time.
  unsigned step = 0;
  SmallVector<int64_t> counters;
  VarRanges ranges;
};

/// Something that a run did.
struct ReplayMoment {
  enum class Kind { Access, Landing, Barrier } kind;
  Operation *op;
  /// Null for a barrier.
  const Event *event;
  ArrayRef<int64_t> counters;
};

struct ReplayOptions {
  /// If not, it only looks for reads of what nothing wrote.
  bool checksOrder = true;
  /// If set, there is one run, with these values. It neither forks nor is set
  /// back, so what it finds is real.
  std::optional<VarRanges> pins;
  std::optional<SyncRepair> repair;
  ArrayRef<Operation *> ignoredBarriers;
  int64_t maxSteps = 1'000'000;
  function_ref<void(const ReplayMoment &)> observe;
};

struct ReplayResult {
  /// The first that is sure, or else the first.
  std::optional<ReplayFault> fault, unwritten;
  /// Why there may be others.
  UnknownReason doubt;
  /// Whether it followed each run to its end.
  bool isComplete = true;
  /// The reads that may find bytes that nothing wrote.
  llvm::SmallDenseSet<const Access *> maybeUnwritten;
  /// The ops that in some run may read what no op can have written.
  llvm::SmallDenseSet<Operation *> neverWritten;

  bool isClean() const { return !fault && !doubt; }
};

ReplayResult replayBlock(const BlockProgram &program, EventTable &events,
                         const ReplayOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_REPLAY_REPLAY_H
