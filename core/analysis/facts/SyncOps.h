//===- SyncOps.h - Ops that order accesses, or make them in the background ===//
//
// Each dialect has its own ops for copies in flight, for barriers in memory and
// for barriers among some threads. Here they become a few kinds.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_SYNCOPS_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_SYNCOPS_H

#include "core/analysis/facts/Accesses.h"

namespace loopmap {

/// Marks a TMA op whose descriptor is passed in, and so is only taken to have a
/// tensor of its own.
inline constexpr StringLiteral ownTensorAttrName = "loopmap.own_tensor";
/// Marks one whose box is only taken to be the memref that its tile starts.
inline constexpr StringLiteral guessedBoxAttrName = "loopmap.guessed_box";

/// Null unless `op` loads or stores a box of a tensor.
OpOperand *getTmaDescriptor(Operation *op);

/// What a thread does at an op, after any accesses of that op.
struct SyncOp {
  enum class Kind : uint8_t {
    /// Waits for `count` threads at barrier `index`, or for all if it is 0.
    Barrier,
    /// Counts there, and does not wait.
    Signal,
    WarpBarrier,
    /// Makes a group of the accesses in `queue` that have none.
    Commit,
    /// Waits until at most `count` groups of `queue` are in flight.
    WaitGroups,
    /// Waits until at most `count` accesses to workgroup memory are under way.
    WaitStores,
    /// Uses the sums of the warpgroup's product `arrival`.
    UseProduct,

    // The rest act on mbarrier `index` of `memory`.
    /// Each phase takes `count` arrivals.
    Init,
    /// Announces `bytes`, and arrives `count` times, which may be 0.
    Arrive,
    /// The op's accesses end with the phase, and bring it `bytes`.
    Transfer,
    /// The thread's copies so far end with the phase. It arrives `count` times.
    ArriveAfterCopies,
    /// Waits for the end of an odd phase if `isOdd` holds, else of an even one.
    WaitParity,
    /// Waits for the end of the phase in which `arrival` ran.
    WaitArrival
  };

  Kind kind;
  Operation *op;
  Access::Queue queue = Access::Queue::None;
  Value memory;
  Linear index, count, bytes, isOdd;
  /// The op does nothing where this fails.
  Linear condition;
  Operation *arrival = nullptr;
  /// The rank in the cluster of the block that has the mbarrier, if that may be
  /// another.
  std::optional<Linear> block;
  /// If set, a transfer goes to each block of the cluster that has a bit in it.
  std::optional<Linear> multicast;
  /// What a barrier makes known to the threads that wait there.
  enum class Release : uint8_t {
    All,
    /// Not the stores to workgroup memory that no `WaitStores` has covered.
    AwaitedStores,
    MbarrierInits
  } release = Release::All;
  /// Whether a barrier waits for all blocks of the cluster.
  bool spansCluster = false;
  /// Whether a wait lets the writes of its groups go on.
  bool awaitsOnlyReads = false;
  /// Whether threads at another op may be the ones that a barrier waits for.
  bool meetsOtherOps = false;
  /// Whether a transfer is only taken to bring the bytes that were announced.
  bool guessesBytes = false;
  /// Whether the sums may be those of an earlier run of `arrival`.
  bool mayUseEarlierRun = false;

  bool isOnMbarrier() const { return kind >= Kind::Init; }
  /// Whether a wait may never end, though all threads get there.
  bool mayHang() const {
    return isOnMbarrier() ||
           (kind <= Kind::Signal && (index != 0 || count != 0));
  }
};

/// Appends what `op` does, and its accesses. False if it is no such op, or if
/// its meaning is not known, as for a copy in im2col mode. A loop that
/// only spins on an mbarrier counts as one wait.
bool collectSyncOps(IndexModel &model, Operation *op,
                    std::vector<SyncOp> &syncOps,
                    std::vector<Access> &accesses);

/// Appends a `UseProduct` for the ops that first use the sums of `product`, if
/// that is a warpgroup's.
void collectProductUses(Operation *product, std::vector<SyncOp> &syncOps);

/// The bytes that the hardware wants the first element of `access` aligned to.
int64_t getRequiredAlignment(const Access &access, const Target &target);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_SYNCOPS_H
