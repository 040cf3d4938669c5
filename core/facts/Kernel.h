//===- Kernel.h - One model of mapped nests and hand-written launches -----===//

#ifndef LOOPMAP_CORE_FACTS_KERNEL_H
#define LOOPMAP_CORE_FACTS_KERNEL_H

#include "core/facts/Accesses.h"
#include "core/nest/LoopNest.h"

namespace loopmap {

/// Whether code makes the threads of a block wait for each other.
enum class Sync { None, Maybe, Always };

/// Who runs something: a block and a thread, say, each with its coordinates.
struct Worker {
  struct Position {
    Level level;
    Dim3 coordinates = {};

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
  explicit Kernel(const LoopNest &nest);
  /// Leaves out the mapped loops in `launch`, which are kernels of their own.
  Kernel(gpu::LaunchOp launch, ArrayRef<LoopNest> nests);

  IndexModel model;
  std::vector<Access> accesses;
  /// Each gpu.barrier and gpu.all_reduce.
  SmallVector<Operation *, 2> barriers;

  /// The outermost loop, or the launch.
  Operation *getRoot() const { return model.getRoot(); }
  /// Null for a hand-written launch.
  const LoopNest *getNest() const { return nest; }
  /// The launch that is the root or holds it, if any.
  gpu::LaunchOp getLaunch() const { return launch; }
  bool holdsNests() const { return !innerNests.empty(); }

  /// Whether the iterations of `scope` have no order of their own.
  bool isParallel(const Scope &scope) const;
  Processor getProcessor(const Scope &scope, unsigned dim) const;
  bool isDistributed(const Scope &scope) const;
  /// Whether a distributed loop lies strictly inside `op`.
  bool holdsDistributedLoop(Operation *op) const;
  /// Whether each thread has a copy of the access's buffer.
  bool isThreadPrivate(const Access &access) const;

  /// Of one run of `op`.
  Sync getSync(Operation *op) const { return syncOfOp.lookup(op); }
  /// Of the ops of `block` between two of them. Null stands for either end.
  Sync getSync(Block *block, Operation *after, Operation *before) const;
  /// Whether threads may take turns by spinning on an atomic.
  bool mayLock() const { return hasSpinLoop; }

  /// Who runs `scope` where each counter has the value that `getValue` gives.
  Worker getWorker(const Scope &scope,
                   function_ref<int64_t(const Linear &)> getValue) const;

private:
  void add(Operation *op);
  void noteSync(Operation *op, Sync sync);

  const LoopNest *nest = nullptr;
  gpu::LaunchOp launch;
  SmallVector<Operation *, 0> innerNests;
  DenseMap<Operation *, Sync> syncOfOp;
  DenseMap<Block *, SmallVector<Operation *, 2>> syncOpsOfBlock;
  bool hasSpinLoop = false;
};

struct WorkgroupBuffer {
  Value buffer;
  int64_t bytes;
};

/// The static workgroup memory that the user's code asks of each block: the
/// launch's attributions, globals, and allocations that threads share. That of
/// a launch includes that of the mapped loops in it.
SmallVector<WorkgroupBuffer> findWorkgroupBuffers(const Kernel &kernel);

/// The hand-written launches in `scope`, the ops themselves included.
SmallVector<gpu::LaunchOp> findLaunches(ArrayRef<Operation *> scope);

} // namespace loopmap

#endif // LOOPMAP_CORE_FACTS_KERNEL_H
