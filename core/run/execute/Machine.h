//===- Machine.h - A GPU's threads, as fibres on one CPU thread -----------===//
//
// Compiled programs call the machine for all that a GPU would provide. It runs
// one cluster of blocks at a time, and switches threads only inside those
// calls, so every run can be repeated exactly.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_MACHINE_H
#define LOOPMAP_CORE_RUN_EXECUTE_MACHINE_H

#include "core/run/execute/Verify.h"
#include "core/run/ptx/TensorCores.h"

#include <any>

namespace loopmap::execute {

/// An op that the program may report. Calls pass an index into their table.
struct Site {
  Operation *op = nullptr;
  /// The op's part in a message: "reads %a", or a format string.
  std::string text;
  /// For an access: the rank of its memref, and the bytes of an element.
  int64_t rank = 0, elementBytes = 0;
  /// What the address of the access must be a multiple of.
  int64_t alignment = 1;
  /// It is greater for an op later in the text.
  int64_t order = 0;
  /// Whether its program is held to what only a GPU forbids.
  bool isOfKernel = false;
  /// What else the machine needs to run it, such as the shape of a product.
  std::any detail;
};

/// One `wgmma`, with both factors in workgroup memory.
struct WarpgroupProduct : ptx::MatrixProduct {
  bool transposesA = false, transposesB = false, accumulates = true;
  double scale = 1;
};

/// What `loopmap.query` gives. Those up to `LaneId` are followed by their y and
/// z.
enum class Query : int64_t {
  ThreadId = 0,
  BlockId = 3,
  BlockSize = 6,
  GridSize = 9,
  ClusterId = 12,
  ClusterCount = 15,
  BlockInCluster = 18,
  ClusterSize = 21,
  LaneId = 24,
  RankInCluster,
  BlocksInCluster,
  /// The lane of a thread, or of an iteration that has a fibre.
  OwnLane,
  SubgroupId,
  SubgroupCount,
  LinearThreadId,
  Iteration,
};

/// Which lane `loopmap.shuffle` reads.
enum class Shuffle : int64_t { Xor, Up, Down, Lane, Rotate, FirstActive };

/// What a barrier does beside making the threads of a block wait.
enum BarrierEffects : int64_t {
  OrdersGlobalMemory = 1,
  AwaitsGathers = 2,
  /// Whole waves may meet there from different ops, and may have ended.
  MeetsOtherOps = 4,
};

/// What a named barrier makes of its threads' votes.
enum class Vote : int64_t { Count, All, Any };

/// The order of blocks, and of threads between two barriers. `Shuffled` also
/// switches threads before stores, which shows lost updates.
enum class Order { Ascending, Descending, Shuffled };

struct PtxRun;

struct RunSettings {
  Order order = Order::Ascending;
  /// The byte in fresh memory. Random bytes if there is none.
  std::optional<uint8_t> garbage;
  uint64_t seed = 0;
  /// These apply to a program that was compiled to be watched.
  bool watchesAccesses = false;
  /// A kernel cannot reach what the host allocates, unless it is registered.
  bool keepsHostApart = false;
  /// The host cannot reach what gpu.alloc gives, unless it is shared.
  bool keepsDeviceApart = false;
  /// For a program that was compiled to launch PTX.
  PtxRun *ptx = nullptr;
  /// The most iterations of the whole run, and the most that one nest of loops
  /// may be expected to take.
  uint64_t mostWork = UINT64_MAX, mostForecast = UINT64_MAX;
  /// Takes a launch with no threads to do nothing, though a driver refuses it.
  bool skipsEmptyLaunches = false;
};

struct Fault {
  VerifyVerdict verdict;
  Operation *op = nullptr;
  std::string message;
};

struct RunRecord {
  std::optional<Fault> fault;
  /// The first of each. None ends the run. An `unsetRead` may be of any memory,
  /// and is a fault only if the result depends on it.
  std::optional<Fault> race, unsetRead, uninitializedRead;
  /// Whether some accesses were not watched.
  bool isPartlyWatched = false;
  int64_t launches = 0;
  /// The iterations of all loops, and the threads of all launches.
  uint64_t work = 0;
  bool isTooLong = false, hasEmptyLaunch = false;
  /// How often each format string was printed.
  std::map<std::string, int64_t> prints;
};

using Routine = void (*)(void *);

/// Calls `entry(frame)`. A process can make one such call at a time.
RunRecord runOnMachine(Routine entry, void *frame, ArrayRef<Site> sites,
                       const Target &target, const RunSettings &settings);

/// Functions that programs call, by name.
using Functions = std::vector<std::pair<StringRef, void *>>;

Functions getMachineFunctions();
Functions getWorkFunctions();

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_MACHINE_H
