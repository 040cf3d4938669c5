//===- LaunchPlan.h - Every decision about one nest's kernel --------------===//
//
// The threads that run a body together are its thread group. Each distributed
// loop splits its group among its iterations. In a group of several threads,
// all compute and read, and only the first, the leader, writes.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PLAN_LAUNCHPLAN_H
#define LOOPMAP_CORE_ANALYSIS_PLAN_LAUNCHPLAN_H

#include "core/analysis/nest/LoopNest.h"
#include "core/analysis/plan/MemoryLedger.h"
#include "core/analysis/proof/Dependence.h"

#include <map>

namespace loopmap {

struct LaunchSize {
  /// What the loops ask for. It may be empty, or past the target's limits.
  Expr wanted = 1;
  /// What is launched. The host can compute it.
  Expr size = 1;

  bool operator==(const LaunchSize &) const = default;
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
  /// Whether a loop over it can count the dimension's indices, which reads
  /// better, and not the iterations.
  bool countsIndices = false;
  /// How many iterations each worker takes at most, if the mapping's `bound`
  /// asks for a few. A loop of that constant length can be unrolled.
  std::optional<int64_t> turns;
  /// Whether it gets a guard though every worker passes it.
  bool isShown = false;

  bool isInBlock() const { return Processor{level}.isInBlock(); }
  bool repeats() const { return coverage >= Coverage::Strided; }
};

/// Workgroup memory that the launch declares.
struct SharedBuffer {
  MemRefType type;
  /// The user's allocation that it replaces, or the op that it serves.
  Operation *origin;
  /// Whether the warps of reductions meet in it.
  bool isScratch = false;
  /// A launch cannot ask for an alignment. If this is not zero, `type` is bytes
  /// with room to spare, and the user's buffer is an aligned view of them.
  int64_t alignment = 0;
};

/// Device memory that the host allocates around the launch, with a slice for
/// each thread that may run an allocation.
struct ScratchSlices {
  /// Of one slice. The host can compute it.
  Expr bytes;
  /// Whether only one thread of each block needs a slice.
  bool isPerBlock = false;
};

/// An allocation of which each thread that runs it has its own.
struct PrivateBuffer {
  Value buffer;
  /// Whether it becomes an alloca at the kernel's start, where it cannot pile
  /// up in a loop.
  bool isOnStack = false;
  /// Set if it becomes a slice of device memory.
  std::optional<ScratchSlices> slices;
  /// It and its views, if they move to the default address space.
  SmallVector<Value, 0> moved;
  /// Casts to the default address space, which then have nothing to do.
  SmallVector<Operation *, 0> casts;
};

/// The blocks or threads that hold a partial result of a loop, numbered
/// densely.
struct Contributors {
  /// At least one, even of an empty loop.
  Expr count = 1;
  Expr number = 0;
  /// Pairs of an id and what it must be below.
  SmallVector<std::pair<Expr, Expr>> limits;
  SmallVector<Expr> zeros;
};

/// How the threads of a group join their partial results. Each run of `lanes`
/// threads does so by shuffles, and the runs meet in workgroup memory.
struct JoinPlan {
  /// The size of the group, and this thread's place in it. A size of 1 needs no
  /// join.
  Expr size = 1, id = 0;
  int64_t lanes = 1;
  /// How many lanes this thread's warp has, and the first of its run.
  Expr warpWidth = 1, firstLane = 0;
  /// The first slot of this thread's group, and the slots of all groups.
  Expr firstSlot = 0;
  int64_t slotStride = 1;
  int64_t slots = 0;
  /// The threads that hold a partial result.
  Contributors threads;
  /// Whether the others hold a neutral value. If not, and if there are any, a
  /// flag goes with each value.
  bool hasNeutral = false;
  /// Whether more than the group's first thread needs the result.
  bool isForAll = false;
  /// Whether the slots may be written again, and so need a second barrier.
  bool endsInBarrier = false;
  /// Whether no other memory counts on its barriers, so that values from there
  /// can stay in registers.
  bool isWorkgroupOnly = false;

  Expr getRuns() const { return ceilDiv(size, lanes); }
  bool needsFlags() const {
    return !hasNeutral && (!threads.zeros.empty() || !threads.limits.empty() ||
                           threads.count != size);
  }
  /// The types of the values that meet in workgroup memory. Empty if there is
  /// one run.
  SmallVector<Type> getSlotTypes(Operation *loop) const;
};

/// How the partial results of a loop's workers become one.
struct ReductionPlan {
  JoinPlan join;
  /// A buffer for each of its slot types.
  SmallVector<unsigned> scratch;
  Contributors blocks;
  /// The plan of a second launch, with one block, that joins the blocks'
  /// results.
  std::optional<JoinPlan> finalJoin;
  int64_t finalSharedMemory = 0;
};

struct LoopPlan {
  /// Outermost first.
  SmallVector<Axis, 3> axes;
  /// A thread takes part only where all of these are zero.
  SmallVector<Expr, 2> idleThreads, idleBlocks;
  /// All zero in the leader of each iteration's group.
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
    /// Every thread of the group runs `ops`.
    Everyone,
    /// Only those whose `rank` is zero run `ops`: the leader, or for a
    /// warp-wide op its warp. A barrier follows if there are broadcasts.
    Leader,
    /// The blocks of the one op have steps of their own.
    ControlFlow,
    /// The one op is an allocation, which `buffer` replaces.
    Allocation,
    Barrier
  };

  Kind kind;
  SmallVector<Operation *, 1> ops;
  SmallVector<Expr, 0> rank;
  SmallVector<Broadcast, 0> broadcasts;
  /// Results that the leader itself needs again, in a later step.
  SmallVector<Value, 0> kept;
  unsigned buffer = 0;
};

/// The ops of a block, its terminator aside, as a group runs them.
struct BodyPlan {
  SmallVector<Step> steps;
  /// For each op of a leader's step, that step's number.
  DenseMap<Operation *, unsigned> leaderSteps;
};

struct LaunchPlan {
  LaunchPlan(const LoopNest &nest, const Target &target, MemoryLedger memory)
      : nest(&nest), target(&target), memory(std::move(memory)) {}

  const LoopNest *nest;
  const Target *target;
  /// The memory of the whole launch, with that of the nests before this one.
  MemoryLedger memory;
  LaunchSizes grid, block;
  /// A DenseMap of these would start at 64 entries, and 100 KB.
  std::map<const Loop *, LoopPlan> loops;
  /// A block that is not here is run as it is, by whoever reaches it.
  std::map<Block *, BodyPlan> bodies;
  SmallVector<SharedBuffer> buffers;
  SmallVector<PrivateBuffer, 0> privateBuffers;
  /// The allocations, of the nest and its callees, that stay calls of the
  /// device's `malloc`.
  SmallVector<Operation *, 0> heapAllocations;
  /// Host ops that name or view a workgroup global, each after its source.
  SmallVector<Operation *, 0> repeatedInKernel;
  /// Writable globals, which the host names so that the kernel gets its buffer.
  SmallVector<StringRef, 0> hostGlobals;
  /// Deallocations of what has left the heap.
  SmallVector<Operation *> dropped;
  /// In an existing launch, whether a barrier follows the nest.
  bool endsInBarrier = false;
  /// If there are any, the plan only serves to describe the nest.
  SmallVector<Obstacle, 0> obstacles;
  /// What each loop of a for nest carries from one iteration to another.
  SmallVector<std::pair<Operation *, CarriedDependence>, 0> dependences;

  const LoopPlan &operator[](const Loop &loop) const {
    return loops.find(&loop)->second;
  }
  Expr getThreadCount() const {
    return block[0].size * block[1].size * block[2].size;
  }
  /// All zero in the threads that run `op`, of those that reach its block.
  ArrayRef<Expr> getRank(Operation *op) const;
};

/// Whether the options' `levels` distribute any loop of `nest`.
bool isSelected(const LoopNest &nest, const PlanOptions &options);

/// The induction variable of `dim` in the iteration numbered `iteration`.
Expr getIndex(const Loop &loop, const Axis &axis, unsigned dim,
              const Expr &iteration);

/// Which of the iterations of `dim`, counted from its lower bound, that is.
Expr getIndexNumber(const Loop &loop, const Axis &axis, unsigned dim,
                    const Expr &iteration);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PLAN_LAUNCHPLAN_H
