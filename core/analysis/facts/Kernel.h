//===- Kernel.h - One model of mapped nests and hand-written launches -----===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_KERNEL_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_KERNEL_H

#include "core/analysis/facts/Accesses.h"
#include "core/analysis/facts/SyncOps.h"
#include "core/analysis/nest/LoopNest.h"

namespace loopmap {

/// Whether code makes the threads of a block wait for each other.
enum class Sync {
  None,
  Maybe,
  /// It always does, and orders only workgroup memory.
  Workgroup,
  Always
};

/// Who runs something: a block and a thread, say, each with its coordinates.
struct Worker {
  struct Position {
    Level level;
    Dim3 coordinates = {};
    /// `iteration 2000 of %i`, if that is not the first that it runs.
    std::string turn;

    bool operator==(const Position &) const = default;
    /// `4`, or `(4,1,0)` if it takes more than x or `asTuple` is set.
    std::string str(bool asTuple = false) const;
  };
  /// From the coarsest level to the finest.
  SmallVector<Position, 2> positions;

  /// `block 62, thread 4`
  std::string str() const;
};

/// The code that runs on the device, with its accesses and barriers. The nest
/// must outlive it.
class Kernel {
public:
  Kernel(const LoopNest &nest, const Target &target);
  /// Leaves out the mapped loops in `launch`, which are kernels of their own.
  Kernel(gpu::LaunchOp launch, ArrayRef<LoopNest> nests, const Target &target);
  Kernel(const Kernel &) = delete;

  Uniformity uniformity;
  IndexModel model;
  std::vector<Access> accesses;
  /// Those that have bounds and cannot race: see `collectUnsharedAccesses`.
  std::vector<Access> unshared;
  /// The ops that all threads of a block must reach.
  SmallVector<Operation *, 2> barriers;
  /// Those that may wait for only some.
  SmallVector<Operation *, 0> partialBarriers;
  /// The ops that the lanes of a warp run together.
  SmallVector<Operation *, 0> warpOps;
  /// The barriers, commits and waits whose meaning is known, in source order.
  std::vector<SyncOp> syncOps;
  /// The first op that takes a tensor, if any does.
  Operation *tensorOp = nullptr;

  /// The outermost loop, or the launch.
  Operation *getRoot() const { return model.getRoot(); }
  /// Null for a hand-written launch.
  const LoopNest *getNest() const { return nest; }
  /// The launch that is the root or holds it, if any.
  gpu::LaunchOp getLaunch() const { return launch; }
  bool holdsNests() const { return !innerNests.empty(); }
  /// Whether it is a launch that does nothing but run one nest, once.
  bool onlyWrapsNest() const {
    return innerNests.size() == 1 &&
           innerNests.front()->getRoot().op->getParentOp() == launch &&
           accesses.empty() && barriers.empty() && warpOps.empty();
  }

  /// Whether the iterations of `scope` have no order of their own.
  bool isParallel(const Scope &scope) const;
  Processor getProcessor(const Scope &scope, unsigned dim) const;
  /// The same, also for the mapped loops in a launch.
  Processor getMappedProcessor(const Scope &scope, unsigned dim) const;
  /// Whether it is the body of a loop with another project's mapping.
  bool isForeign(const Scope &scope) const;
  bool isDistributed(const Scope &scope) const;
  /// Whether a distributed loop lies strictly inside `op`.
  bool holdsDistributedLoop(Operation *op) const;
  /// Whether each thread has a copy of the access's buffer.
  bool isThreadPrivate(const Access &access) const;

  /// Of one run of `op`.
  Sync getSync(Operation *op) const { return syncOfOp.lookup(op); }
  /// Of the ops of `block` between two of them. Null stands for either end.
  Sync getSync(Block *block, Operation *after, Operation *before) const;
  /// Whether any op may order accesses to memory other than the workgroup's.
  bool mayOrderGlobalMemory() const;
  /// From now on, `getSync` answers as if these barriers were not there.
  void ignoreBarriers(ArrayRef<Operation *> ignored);
  /// Whether threads may take turns by what they read from an atomic.
  bool mayLock() const { return hasSpinLoop || (hasFence && readsFlag); }

  /// Two threads of a block do not race where they make an access together, as
  /// with a warp's matrix.
  struct Cooperation {
    /// If set, they race only if they differ in this.
    std::optional<Linear> warp;
    /// If set, they may also race where the positions of the element in the
    /// two accesses differ.
    std::optional<std::pair<Linear, Linear>> positions;
  };
  /// Nothing if any two threads that meet in the accesses race.
  std::optional<Cooperation> getCooperation(const Access &a, const Access &b);

  /// The accesses, with those of the mapped loops in a launch among them.
  ArrayRef<Access> getAllAccesses() const {
    return holdsNests() ? withNests : accesses;
  }
  /// The mapped loop of a launch that is or holds `op`, or null.
  Operation *getInnerNest(Operation *op) const;
  /// A mapped loop of a launch that several blocks share and run again, with
  /// nothing to make them wait for each other in between. Usually null.
  Operation *repeatedGridLoop = nullptr;

  /// `count` workers take turns at a counter of the nest. On a linear axis, one
  /// step of it stands for `weight` iterations.
  struct Spread {
    int64_t count, weight;
  };
  /// The plan fills this in. Without an entry, each iteration has a worker.
  DenseMap<Var, Spread> spreads;
  /// What one step of a counter of the nest adds to a thread's linear id, if
  /// the plan knows.
  DenseMap<Var, int64_t> threadWeights;

  /// The proofs keep here what they have found a value to come from.
  DenseMap<Value, std::optional<SmallVector<Linear, 0>>> sources;

  /// Who runs `scope` where each counter has the value that `getValue` gives.
  Worker getWorker(const Scope &scope,
                   function_ref<int64_t(const Linear &)> getValue,
                   const ValueNames &names) const;

private:
  void add(Operation *op);
  void settleMakers();
  bool isAlikeInGroup(const Access &access);
  void addNestAccesses(const LoopNest &inner);
  void noteSync(Operation *op, Sync sync);
  void spreadSync(Operation *op, Sync sync);

  const LoopNest *nest = nullptr;
  gpu::LaunchOp launch;
  SmallVector<const LoopNest *, 0> innerNests;
  std::vector<Access> withNests;
  std::vector<std::pair<Operation *, Sync>> syncNotes;
  DenseMap<Operation *, Sync> syncOfOp;
  DenseMap<Block *, SmallVector<Operation *, 2>> syncOpsOfBlock;
  bool hasSpinLoop = false, hasFence = false, readsFlag = false;
};

/// The hand-written launches in `scope`, the ops themselves included.
SmallVector<gpu::LaunchOp> findLaunches(ArrayRef<Operation *> scope);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_KERNEL_H
