//===- Scheduler.h - The threads of one cluster, and how they meet --------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_SCHEDULER_H
#define LOOPMAP_CORE_RUN_EXECUTE_SCHEDULER_H

#include "core/run/execute/Machine.h"
#include "core/run/execute/VectorClock.h"

#include "llvm/Support/SaveAndRestore.h"

#include <deque>
#include <random>

namespace loopmap::execute {

/// A call stack with a guard page. Only the pages in use take memory.
class Stack {
public:
  explicit Stack(size_t size);
  Stack(const Stack &) = delete;
  ~Stack();

  char *getTop() const { return base + size; }
  size_t getSize() const { return size; }
  bool holds(const char *address) const {
    return address >= base && address < getTop();
  }

private:
  char *base;
  size_t size;
};

struct Fibre;

/// What a thread brings to a barrier, a reduction or a shuffle.
struct Meeting {
  int64_t site = 0;
  /// The thread's operand, which the result replaces.
  char *value = nullptr;
  int64_t bytes = 0;
  /// For a reduction: folds its second argument into its first.
  void (*combine)(void *, void *) = nullptr;
  /// For a reduction within a warp: its cluster's size and stride.
  int64_t clusterSize = 0;
  int64_t clusterStride = 1;
  /// For a shuffle: the lane to read, or none for the first active one.
  std::optional<int64_t> sourceLane;
  /// For a team's barrier: the number of neighbouring threads that meet.
  int64_t teamWidth = 0;
  /// For an op of a warp: set to the number of lanes that came.
  int64_t lanes = 0;
  /// Set for the first of the lanes that came.
  bool isFirst = false;
  /// For an op of a warp: how many lanes it cannot do without.
  int64_t neededLanes = 0;
  /// For an op of a warp: it is greater for an op later in the text.
  int64_t order = 0;
  /// For an op of a warp: what to do with the lanes that came.
  function_ref<void(ArrayRef<Fibre *>)> exchange;
  /// For a barrier: whether it orders more than workgroup memory.
  bool ordersGlobalMemory = true, meetsOtherOps = false;
};

/// What a blocked thread waits for.
struct Wait {
  function_ref<bool()> isOver;
  /// Why it never will be.
  function_ref<std::string()> explain;
  /// Whether the thread goes on anyway, once nothing else can.
  bool mayGiveUp = false;
};

/// A GPU thread, or one iteration of a thread loop that holds a barrier.
struct Fibre {
  enum class State {
    Ready,
    AtBarrier,
    AtWarpOp,
    /// Past its share of a distributed loop, whose barriers do not concern it.
    AtLoopEnd,
    /// Keeping in step with the other threads of one iteration.
    AtTeamBarrier,
    AtClusterWait,
    /// Until its `wait` is over.
    Blocked,
    AwaitingChildren,
    Done
  };

  Routine body = nullptr;
  void *captures = nullptr;
  /// The linear id of the launch's thread that it is or was spawned by.
  std::optional<int64_t> thread;
  /// Decides its warp and lane.
  int64_t position = 0;
  /// The threads that it stands for: an iteration of a warp loop is a warp.
  int64_t width = 1;
  int64_t iteration = 0;
  Fibre *parent = nullptr;
  /// Of its block, in the cluster.
  int64_t rank = 0;

  State state = State::Ready;
  int64_t liveChildren = 0;
  /// How often it has arrived at the cluster's barrier, and waited there.
  int64_t clusterArrivals = 0;
  int64_t clusterWaits = 0;
  /// The scheduler's time when it last met its block, and its warp.
  uint32_t syncedAt = 0, warpSyncedAt = 0;
  /// The same as `syncedAt`, but for workgroup memory alone.
  uint32_t workgroupSyncedAt = 0;
  /// What it has learnt at other barriers.
  VectorClock clock;
  /// Whether it has run a fence since it last arrived at the cluster's barrier.
  bool hasFenced = false;
  /// Whether its last test of an mbarrier failed.
  bool isPolling = false;
  /// Whether it ended by an exit, so that no barrier waits for it.
  bool hasExited = false;
  Meeting meeting;
  Wait wait;
  Stack *stack = nullptr;
  void *context = nullptr;
};

class Scheduler {
public:
  /// A barrier at which `waiting` stands, and to which `absent` will not come.
  /// If `waiting` is blocked, no one thread is to blame, and the two are one.
  struct Divergence {
    Fibre waiting;
    Fibre absent;
  };

  /// Makes a fibre the current one, for what an `exchange` does in its name.
  struct ActingAs : llvm::SaveAndRestore<Fibre *> {
    ActingAs(Scheduler &scheduler, Fibre &fibre)
        : SaveAndRestore(scheduler.current, &fibre) {}
  };

  Scheduler(Order order, int64_t warpSize, uint64_t seed)
      : order(order), warpSize(warpSize), random(seed) {}

  void add(const Fibre &fibre);
  size_t getLiveCount() const { return live.size(); }
  /// Runs the fibres that were added, and those that they add, to their ends.
  /// When none can go on it calls `onIdle`, which says whether that may change.
  std::optional<Divergence> run(function_ref<bool()> onIdle);
  int64_t countLiveWarps(int64_t rank) const;

  /// Null outside `run`.
  Fibre *getCurrent() const { return current; }
  /// Leaves the current fibre until it is ready again.
  void suspend(Fibre::State state);

  /// Counts the meetings so far.
  uint32_t getTime() const { return time; }
  uint32_t advanceTime() { return ++time; }

private:
  void resume(Fibre &fibre);
  void retire(Fibre &fibre);
  void release(Fibre &fibre);
  void release(ArrayRef<Fibre *> group);
  bool releaseBlocked();
  bool releaseOneWarp(bool waitsForBlocked);
  bool releaseTeams();
  Fibre *findLateForCluster(const Fibre &waiting) const;
  bool releaseClusterWaits();
  bool releaseBlock(ArrayRef<Fibre *> block);
  bool releaseBlocks();
  bool giveUpPolls();
  Divergence findStall() const;

  Order order;
  int64_t warpSize;
  std::mt19937_64 random;
  uint32_t time = 0;
  /// How often threads have given up a wait since one last ended.
  int64_t fruitlessPolls = 0;
  std::optional<Divergence> divergence;

  std::vector<Fibre *> live;
  Fibre *current = nullptr;
  void *context = nullptr;

  std::deque<Fibre> fibres;
  std::vector<Fibre *> spareFibres;
  std::deque<Stack> stacks;
  std::vector<Stack *> spareStacks;
};

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_SCHEDULER_H
