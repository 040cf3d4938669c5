//===- LaunchPlan.h - Every decision about one nest's kernel --------------===//
//
// The threads that run a body together are its team. Each distributed loop
// splits its team among its iterations. In a team of several threads, all
// compute and read, and only the first, the leader, writes.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_PLAN_LAUNCHPLAN_H
#define LOOPMAP_CORE_PLAN_LAUNCHPLAN_H

#include "core/nest/LoopNest.h"

namespace loopmap {

struct LaunchSize {
  /// What the loops ask for. It may be empty, or past the target's limits.
  Expr wanted = 1;
  /// What is launched. The host can compute it.
  Expr size = 1;
};
using LaunchSizes = std::array<LaunchSize, 3>;

/// How the workers of an axis cover its iterations.
enum class Coverage {
  /// One iteration each.
  Exact,
  /// At most one each.
  Guarded,
  /// Each takes every `count`th iteration.
  Strided,
  /// One worker runs them all, in order.
  Sequential
};

/// One counter over a loop's iterations. Worker `id` of `count` starts at
/// iteration `id`.
struct Axis {
  /// The dimensions that it counts, the fastest first. Only a linear mapping
  /// has more than one.
  SmallVector<unsigned, 1> dims;
  Level level = Level::Sequential;
  Expr id = 0, count = 1, trips;
  Coverage coverage = Coverage::Sequential;
  /// Why a mapped dimension runs sequentially after all.
  std::string demotion;

  bool isInBlock() const { return Processor{level}.isInBlock(); }
  bool repeats() const { return coverage >= Coverage::Strided; }
};

/// Workgroup memory that the launch declares.
struct SharedBuffer {
  MemRefType type;
  /// The user's allocation that it replaces, or the op that it serves.
  Operation *origin;
  /// Whether it holds the trees of reductions.
  bool isScratch = false;
  /// A launch cannot ask for an alignment. If this is not zero, `type` is bytes
  /// with room to spare, and the user's buffer is an aligned view of them.
  int64_t alignment = 0;
};

/// An allocation in the workgroup address space of which each thread needs its
/// own. It moves to the default address space.
struct PrivateBuffer {
  /// The allocation's result first.
  SmallVector<Value, 1> views;
  /// Casts to the default address space, which then have nothing to do.
  SmallVector<Operation *, 0> casts;
  SmallVector<Operation *, 1> deallocations;
  bool isOnStack = false;
};

/// How the partial results of a loop's workers become one.
struct ReductionPlan {
  /// A buffer for each result, for a tree across threads. Empty if no threads
  /// share the loop.
  SmallVector<unsigned> scratch;
  /// The first slot of this thread's team, and the most workers of one team.
  Expr firstSlot = 0;
  int64_t maxWorkers = 1;
  /// Whether the scratch may be written again, and so needs a last barrier.
  bool endsInBarrier = false;
  /// The threads of a second launch that joins the blocks' results, or zero.
  int64_t finalThreads = 0;
};

struct LoopPlan {
  /// Outermost first.
  SmallVector<Axis, 3> axes;
  /// A thread takes part only where all of these are zero.
  SmallVector<Expr, 2> idleThreads, idleBlocks;
  /// All zero in the leader of each iteration's team.
  SmallVector<Expr, 2> threadRank, blockRank;
  /// Whether a barrier ends each iteration.
  bool endsInBarrier = false;
  /// The loop stays as it is written, since `levels` leaves it out.
  bool isKept = false;
  ReductionPlan reduction;
};

/// A value that a leader computes and others need.
struct Broadcast {
  Value value;
  unsigned buffer;
  Expr slot;
};

struct Step {
  enum class Kind {
    /// Every thread of the team runs `ops`.
    Everyone,
    /// The leader runs `ops`. A barrier follows if there are broadcasts.
    Leader,
    /// The blocks of the one op have steps of their own.
    ControlFlow,
    /// The one op is an allocation, which `buffer` replaces.
    Allocation,
    Barrier
  };

  Kind kind;
  SmallVector<Operation *, 1> ops;
  SmallVector<Broadcast, 0> broadcasts;
  unsigned buffer = 0;
};

/// The ops of a block, its terminator aside, as a team runs them.
struct BodyPlan {
  /// All zero in the leader.
  SmallVector<Expr, 2> rank;
  SmallVector<Step> steps;
};

struct LaunchPlan {
  const LoopNest *nest;
  const Target *target;
  LaunchSizes grid, block;
  DenseMap<const Loop *, LoopPlan> loops;
  /// A block that is not here is run as it is, by whoever reaches it.
  DenseMap<Block *, BodyPlan> bodies;
  SmallVector<SharedBuffer> buffers;
  SmallVector<PrivateBuffer, 0> privateBuffers;
  /// Host ops that name or view a workgroup global, each after its source.
  SmallVector<Operation *, 0> repeatedInKernel;
  /// Writable globals, which the host names so that the kernel gets its buffer.
  SmallVector<StringRef, 0> hostGlobals;
  /// Deallocations of what became workgroup memory.
  SmallVector<Operation *> dropped;
  /// In an existing launch, whether a barrier follows the nest.
  bool endsInBarrier = false;
  /// If there are any, the plan only serves to describe the nest.
  SmallVector<Obstacle, 0> obstacles;

  const LoopPlan &operator[](const Loop &loop) const {
    return loops.find(&loop)->second;
  }
  Expr getThreadCount() const {
    return block[0].size * block[1].size * block[2].size;
  }
  /// The bytes of `buffers`.
  int64_t getSharedMemory() const;
};

/// Plans any nest. Entries that the mapping rules reject count as sequential.
/// The plan refers to `nest`, which must stay where it is.
LaunchPlan planLaunch(const LoopNest &nest, const PlanOptions &options,
                      const ValueNames &names);

/// Whether the options' `levels` distribute any loop of `nest`.
bool isSelected(const LoopNest &nest, const PlanOptions &options);

/// The induction variable of `dim` in the iteration numbered `iteration`.
Expr getIndex(const Loop &loop, const Axis &axis, unsigned dim,
              const Expr &iteration);

} // namespace loopmap

#endif // LOOPMAP_CORE_PLAN_LAUNCHPLAN_H
