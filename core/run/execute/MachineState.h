//===- MachineState.h - What the functions of the machine share -----------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_MACHINESTATE_H
#define LOOPMAP_CORE_RUN_EXECUTE_MACHINESTATE_H

#include "core/run/execute/CopiesInFlight.h"
#include "core/run/execute/Machine.h"
#include "core/run/execute/Scheduler.h"
#include "core/run/execute/ShadowMemory.h"
#include "core/run/ptx/MBarrier.h"
#include "core/run/ptx/TensorMap.h"

#include <boost/context/detail/fcontext.hpp>

namespace loopmap::execute {

/// What the newest GPUs allow.
inline constexpr int64_t maxClusterBlocks = 16;

struct WorkgroupBuffer {
  char *data = nullptr;
  int64_t bytes = 0;
  /// The cluster that last asked for it.
  int64_t owner = -1;
};

struct WatchedAccess {
  int64_t site;
  const char *address;
  int64_t bytes;
  std::array<int64_t, 4> indices;
};

struct PendingStore {
  WatchedAccess access;
  SmallString<16> before;
};

struct MBarrierState {
  ptx::MBarrier counts;
  bool isValid = false;
  /// Completes the copies that land on it.
  Agent agent = 0;
  /// What is known at the end of the current phase, and of the last.
  VectorClock arriving, completed;
  int64_t waiters = 0;
};

struct BulkLoad {
  std::shared_ptr<AsyncCopy> copy;
  MBarrierState *barrier;
  int64_t bytes;
};

struct NamedBarrier {
  struct Phase {
    int64_t threads = 0, voters = 0, votes = 0;
    VectorClock clock;
  };

  int64_t phase = 0;
  Phase current, last;
};

struct Warpgroup {
  /// Of threads at a product, so far.
  int64_t arrivals = 0;
  std::array<char *, ptx::warpgroupThreads> accumulators{};
  Agent agent = 0;
  std::shared_ptr<AsyncCopy> lastReads;
};

/// The blocks that run together. Without a cluster size that is one.
struct Cluster {
  /// By rank.
  SmallVector<Dim3, 1> blockIds;
  uint32_t startedAt = 0;
  int64_t agents = 0;
  /// When one of its threads last saw the result of an atomic.
  uint32_t acquiredAt = 0;
  /// By the agent of their thread, or of their wave's first.
  std::map<std::pair<CopyKind, int64_t>, CopiesInFlight> copies;
  std::vector<BulkLoad> bulkLoads;
  std::map<const char *, MBarrierState> mbarriers;
  /// By the rank of their block, and their number there.
  std::map<std::pair<int64_t, int64_t>, NamedBarrier> namedBarriers;
  std::map<std::pair<int64_t, int64_t>, Warpgroup> warpgroups;
  /// For the even and the odd phases of its barrier.
  std::array<VectorClock, 2> clocks;
};

struct Machine {
  ArrayRef<Site> sites;
  const Target &target;
  RunSettings settings;
  Scheduler scheduler;
  std::mt19937_64 random;
  RunRecord record;

  Routine entry = nullptr;
  void *frame = nullptr;
  /// Where the run returns to, at its end or at a fault.
  boost::context::detail::fcontext_t exit = nullptr;

  Dim3 grid{}, block{}, clusterSize{};
  Cluster cluster;
  int64_t clustersStarted = 0;
  int64_t dynamicSharedBytes = 0;
  /// The workgroup memory of a cluster's blocks, and what each uses of it.
  char *windows = nullptr;
  int64_t usedWindowBytes = 0;
  /// By id: those in the first window, and those named outside any launch.
  std::vector<WorkgroupBuffer> launchBuffers, hostBuffers;
  DenseSet<const void *> tensorMaps;
  /// The addresses that the next call works on.
  SmallVector<WatchedAccess, 3> places;
  llvm::BumpPtrAllocator allocator;
  /// The bytes of each, for the next launch of PTX.
  std::vector<std::string> kernelParameters;

  Allocations allocations;
  ShadowMemory watch{target.warpSize};
  /// Of the op that is about to store.
  SmallVector<PendingStore, 1> stores;
  /// The work of async copies to memory that the caller may read, and their
  /// sites.
  std::map<uint32_t, int64_t> copiesToCaller;
};

/// Compiled code passes no handle, so the run in progress is found here.
extern Machine *machine;

/// Counts the launch and takes its shape, or faults if a driver would refuse
/// it.
void beginLaunch(int64_t site, Dim3 grid, Dim3 block, int64_t staticSharedBytes,
                 int64_t dynamicSharedBytes);
bool isInLaunch();
/// `thread (1, 0, 0) of block (0, 0, 0)`
std::string describeThread(int64_t thread, int64_t block);
/// `thread (1, 0, 0)`, or `iteration 1`
std::string describeFibre(const Fibre &fibre);
std::string describeActor(const Fibre *fibre);
/// Ends the run. All stacks are abandoned as they stand.
[[noreturn]] void raiseFault(VerifyVerdict verdict, int64_t site,
                             std::string message);

Agent getAgent(const Fibre &thread);
Agent addAgent();
/// Faults outside a launch and a thread loop.
Fibre &getMeetingFibre(int64_t site);
/// Waits for the lanes that can come, and faults if they are fewer than
/// `neededLanes`. The first then runs `exchange` on all, whose meetings hold
/// what each has `brought`. It is ordered with all their other accesses.
void meetInWarp(int64_t site, int64_t neededLanes, void *brought,
                function_ref<void(ArrayRef<Fibre *>)> exchange);
void fillWithGarbage(char *data, int64_t bytes);
/// For memory that is put to another use.
void scrambleMemory(char *data, int64_t bytes);

// MachineChecks.cpp

/// Those that `Emitter::passPlace` gave for this call.
template <size_t Count>
std::array<WatchedAccess, Count> takePlaces() {
  std::array<WatchedAccess, Count> taken;
  llvm::copy(machine->places, taken.begin());
  machine->places.clear();
  return taken;
}

/// `thread (1, 0, 0) of block (0, 0, 0) reads %a[3]`
std::string describeAccess(const WatchedAccess &access);
/// Faults if a kernel's address is no multiple of `alignment`.
void checkAlignment(const WatchedAccess &access, int64_t alignment);
/// Gives the race that the access is part of, if the run is watched.
std::optional<Fault> recordAccess(const WatchedAccess &access,
                                  ShadowMemory::Kind kind, bool changes = true,
                                  bool isInFlight = false);
/// For the accesses that the machine itself makes, before it makes them.
void watchRead(const WatchedAccess &access, bool isInFlight = false);
void watchWrite(const WatchedAccess &access, const char *bytes,
                bool isInFlight = false);
void forgetMemory(const char *data, int64_t bytes);
/// Faults if the function has returned too early for its caller.
void checkReturn();

// WorkgroupMemory.cpp

bool isWorkgroupAddress(const char *address);
/// Faults if it starts in a block's window, and no buffer there holds it all.
void checkWorkgroupBounds(const WatchedAccess &access);
/// In the window of the current block.
char *getWorkgroupAddress(uint64_t offset);
/// The same place in another block of the cluster.
const char *mapToBlock(int64_t site, const char *address, int64_t rank);

// MachineCopies.cpp

/// `to` and `from` describe the ends. `fill` is two bytes that repeat.
std::shared_ptr<AsyncCopy> issueCopy(WatchedAccess to, WatchedAccess from,
                                     ArrayRef<AsyncCopy::Piece> pieces,
                                     uint16_t fill = 0);
void landCopy(AsyncCopy &copy);
CopiesInFlight &getOwnCopies(CopyKind kind);
/// Lands all committed groups but the latest `groupsLeft`.
void awaitCopies(CopyKind kind, int64_t groupsLeft);
/// Whether the current thread has waited for its own group of the number that
/// another's copy is in.
bool hasAwaitedGroupOf(const ShadowMemory::Mark &mark);
/// At the end of a cluster.
void landAllCopies();

// MachineBarriers.cpp

/// Returns false only if the wait may give up, and did.
bool waitUntil(int64_t site, Wait wait);
void completeOnMBarrier(const WatchedAccess &place,
                        std::shared_ptr<AsyncCopy> copy, int64_t bytes);
/// Lands the oldest load that a thread waits for, if there is one.
bool landOneBulkLoad();

// The parts of `getMachineFunctions`.

template <typename Function>
Functions::value_type provide(StringRef name, Function *function) {
  return {name, reinterpret_cast<void *>(function)};
}

Functions getMeetingFunctions();
Functions getWatchFunctions();
Functions getWorkgroupFunctions();
Functions getCopyFunctions();
Functions getBarrierFunctions();
Functions getFragmentFunctions();
Functions getAssemblyFunctions();

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_MACHINESTATE_H
