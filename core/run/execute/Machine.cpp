//===- Machine.cpp - A GPU's threads, as fibres on one CPU thread ---------===//

#include "core/run/execute/Machine.h"

#include <numeric>

#include "core/run/execute/MachineState.h"
#include "core/run/execute/PtxLaunches.h"

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;
namespace fcontext = boost::context::detail;

Machine *execute::machine = nullptr;

static constexpr size_t hostStackBytes = size_t(256) << 20;
/// Each waiting fibre needs a mapping and a guard, of which Linux allows 65530.
static constexpr int64_t maxFibres = 16384;

static Dim3 toCoordinates(int64_t linear, const Dim3 &size) {
  return {linear % size[0], linear / size[0] % size[1],
          linear / size[0] / size[1]};
}

static std::string describeCoordinates(const Dim3 &id) {
  return formatv("({0}, {1}, {2})", id[0], id[1], id[2]);
}

std::string execute::describeFibre(const Fibre &fibre) {
  if (fibre.parent || !fibre.thread)
    return formatv("iteration {0}", fibre.iteration);
  return "thread " +
         describeCoordinates(toCoordinates(*fibre.thread, machine->block));
}

std::string execute::describeThread(int64_t thread, int64_t block) {
  return "thread " +
         describeCoordinates(toCoordinates(thread, machine->block)) +
         " of block " +
         describeCoordinates(toCoordinates(block, machine->grid));
}

std::string execute::describeActor(const Fibre *fibre) {
  if (!fibre || !fibre->thread)
    return "the function";
  return describeFibre(*fibre) + " of block " +
         describeCoordinates(machine->cluster.blockIds[fibre->rank]);
}

bool execute::isInLaunch() {
  Fibre *fibre = machine->scheduler.getCurrent();
  return fibre && fibre->thread;
}

Agent execute::getAgent(const Fibre &thread) {
  return thread.rank * llvm::product_of(machine->block) + *thread.thread;
}

Agent execute::addAgent() { return machine->cluster.agents++; }

void execute::raiseFault(VerifyVerdict verdict, int64_t site,
                         std::string message) {
  machine->record.fault = {verdict, machine->sites[site].op,
                           std::move(message)};
  fcontext::jump_fcontext(machine->exit, nullptr);
  llvm_unreachable("a run is never resumed");
}

[[noreturn]] static void raiseOutsideLaunch(int64_t site) {
  raiseFault(VerifyVerdict::CannotRun, site,
             formatv("'{0}' has no meaning outside a launch",
                     machine->sites[site].op->getName().getStringRef()));
}

Fibre &execute::getMeetingFibre(int64_t site) {
  if (Fibre *fibre = machine->scheduler.getCurrent())
    return *fibre;
  raiseOutsideLaunch(site);
}

static void runFibres() {
  auto divergence = machine->scheduler.run(landOneBulkLoad);
  if (!divergence)
    return;
  const auto &[waiting, absent] = *divergence;
  if (waiting.state == Fibre::State::Blocked) {
    Fibre blocked = waiting;
    Scheduler::ActingAs acting(machine->scheduler, blocked);
    raiseFault(VerifyVerdict::Deadlock, blocked.meeting.site,
               blocked.wait.explain());
  }
  raiseFault(
      VerifyVerdict::DivergentBarrier, waiting.meeting.site,
      formatv("{0} waits at a barrier that {1} does not reach",
              waiting.thread ? describeActor(&waiting) : describeFibre(waiting),
              describeFibre(absent)));
}

//===----------------------------------------------------------------------===//
// Launches and loops
//===----------------------------------------------------------------------===//

/// What a driver would hold against the launch. Empty if it is legal.
static std::string findLaunchError(int64_t sharedBytes) {
  const Target &target = machine->target;
  for (auto [name, size, limit] :
       {std::tuple("grid", machine->grid, target.maxGrid),
        std::tuple("block", machine->block, target.maxBlock)})
    for (int dim = 0; dim < 3; ++dim)
      if (size[dim] < 1 || size[dim] > limit[dim])
        return formatv("its {0} size in {1} is {2}, and {3} allows 1 to {4}",
                       name, "xyz"[dim], size[dim], target.name, limit[dim]);
  int64_t threads = llvm::product_of(machine->block);
  if (threads > target.maxThreads)
    return formatv("a block has {0} threads, and {1} allows {2}", threads,
                   target.name, target.maxThreads);
  if (sharedBytes > target.maxSharedMemory)
    return formatv("it uses {0} bytes of workgroup memory, and {1} allows {2}",
                   sharedBytes, target.name, target.maxSharedMemory);
  if (int64_t all = sharedBytes + machine->dynamicSharedBytes;
      all > std::max(target.maxSharedMemory, target.maxDynamicSharedMemory))
    return formatv("it uses {0} bytes of static and dynamic workgroup memory, "
                   "and {1} allows {2}",
                   all, target.name, target.maxDynamicSharedMemory);
  return "";
}

void execute::beginLaunch(int64_t site, Dim3 grid, Dim3 block,
                          int64_t staticSharedBytes,
                          int64_t dynamicSharedBytes) {
  if (isInLaunch())
    raiseFault(VerifyVerdict::IllegalLaunch, site,
               "a kernel starts another launch");
  if (machine->scheduler.getCurrent())
    raiseFault(VerifyVerdict::CannotRun, site,
               "the launch is inside a thread loop that holds a barrier");
  machine->grid = grid;
  machine->block = block;
  machine->dynamicSharedBytes = dynamicSharedBytes;
  machine->launchBuffers.clear();
  machine->usedWindowBytes = 0;
  if (std::string error = findLaunchError(staticSharedBytes); !error.empty())
    raiseFault(VerifyVerdict::IllegalLaunch, site,
               "the launch is illegal: " + error);
  ++machine->record.launches;
}

/// Counts the clusters of the launch, or faults if a driver would refuse them.
static Dim3 divideIntoClusters(int64_t site, Dim3 size) {
  Dim3 clusters;
  for (int dim = 0; dim < 3; ++dim) {
    if (size[dim] < 1 || machine->grid[dim] % size[dim] != 0)
      raiseFault(VerifyVerdict::IllegalLaunch, site,
                 formatv("the launch is illegal: its grid size in {0} is {1}, "
                         "which is no multiple of its cluster size {2}",
                         "xyz"[dim], machine->grid[dim], size[dim]));
    clusters[dim] = machine->grid[dim] / size[dim];
  }
  if (llvm::product_of(size) > maxClusterBlocks)
    raiseFault(VerifyVerdict::IllegalLaunch, site,
               formatv("the launch is illegal: a cluster has {0} blocks, and "
                       "no GPU allows more than {1}",
                       llvm::product_of(size), maxClusterBlocks));
  machine->clusterSize = size;
  return clusters;
}

static void runCluster(Dim3 id, Fibre fibre) {
  int64_t threads = llvm::product_of(machine->block);
  int64_t blocks = llvm::product_of(machine->clusterSize);
  machine->cluster = {.startedAt = machine->scheduler.advanceTime(),
                      .agents = blocks * threads};
  ++machine->clustersStarted;
  for (fibre.rank = 0; fibre.rank < blocks; ++fibre.rank) {
    Dim3 blockId = toCoordinates(fibre.rank, machine->clusterSize);
    for (int dim = 0; dim < 3; ++dim)
      blockId[dim] += id[dim] * machine->clusterSize[dim];
    machine->cluster.blockIds.push_back(blockId);
    for (int64_t thread = 0; thread < threads; ++thread) {
      fibre.thread = fibre.position = thread;
      machine->scheduler.add(fibre);
    }
  }
  runFibres();
  landAllCopies();
}

/// `shape` has the sizes of the grid, of a block and of a cluster.
static void onLaunch(int64_t site, Routine body, void *captures,
                     const Dim3 *shape, int64_t staticSharedBytes,
                     int64_t dynamicSharedBytes) {
  if (machine->settings.skipsEmptyLaunches &&
      std::min(std::ranges::min(shape[0]), std::ranges::min(shape[1])) == 0) {
    machine->record.hasEmptyLaunch = true;
    return;
  }
  beginLaunch(site, shape[0], shape[1], staticSharedBytes, dynamicSharedBytes);
  Dim3 clusters = divideIntoClusters(site, shape[2]);

  // Stepping by a number coprime to the count visits each cluster once.
  int64_t total = llvm::product_of(clusters);
  uint64_t next = 0, step = 1;
  if (machine->settings.order == Order::Descending) {
    next = step = total - 1;
  } else if (machine->settings.order == Order::Shuffled) {
    next = machine->random() % total;
    do
      step = machine->random() % total;
    while (std::gcd(step, uint64_t(total)) != 1);
  }
  for (int64_t count = 0; count < total; ++count) {
    runCluster(toCoordinates(next, clusters), {body, captures});
    next = (next + step) % total;
  }
}

/// Runs `count` iterations side by side, each standing for `width` threads.
static void onSpawn(int64_t site, Routine body, void *captures, int64_t count,
                    int64_t width) {
  if (count <= 0)
    return;
  Scheduler &scheduler = machine->scheduler;
  if (count > maxFibres - int64_t(scheduler.getLiveCount()))
    raiseFault(VerifyVerdict::CannotRun, site,
               formatv("more than {0} iterations share a barrier", maxFibres));

  Fibre *parent = scheduler.getCurrent();
  Fibre fibre{body, captures};
  fibre.width = width;
  fibre.parent = parent;
  int64_t firstPosition = 0;
  if (parent) {
    fibre.thread = parent->thread;
    fibre.rank = parent->rank;
    firstPosition = parent->position * (parent->width > width ? 1 : count);
    parent->liveChildren = count;
  }
  for (; fibre.iteration < count; ++fibre.iteration) {
    fibre.position = firstPosition + fibre.iteration * width;
    scheduler.add(fibre);
  }
  if (parent)
    scheduler.suspend(Fibre::State::AwaitingChildren);
  else
    runFibres();
}

static int64_t onQuery(int64_t site, Query query) {
  Fibre *fibre = machine->scheduler.getCurrent();
  if (query == Query::Iteration)
    return fibre->iteration;
  int64_t warpSize = machine->target.warpSize;
  if (query == Query::OwnLane)
    return getMeetingFibre(site).position % warpSize;
  if (!isInLaunch())
    raiseOutsideLaunch(site);
  int64_t dim = query < Query::LaneId ? int64_t(query) % 3 : 0;
  int64_t blockId = machine->cluster.blockIds[fibre->rank][dim];
  int64_t clusterSize = machine->clusterSize[dim];
  switch (Query(int64_t(query) - dim)) {
  case Query::ThreadId:
    return toCoordinates(*fibre->thread, machine->block)[dim];
  case Query::BlockId:
    return blockId;
  case Query::BlockSize:
    return machine->block[dim];
  case Query::GridSize:
    return machine->grid[dim];
  case Query::ClusterId:
    return blockId / clusterSize;
  case Query::ClusterCount:
    return machine->grid[dim] / clusterSize;
  case Query::BlockInCluster:
    return blockId % clusterSize;
  case Query::ClusterSize:
    return clusterSize;
  case Query::RankInCluster:
    return fibre->rank;
  case Query::BlocksInCluster:
    return llvm::product_of(machine->clusterSize);
  case Query::LaneId:
    return *fibre->thread % warpSize;
  case Query::SubgroupId:
    return *fibre->thread / warpSize;
  case Query::SubgroupCount:
    return llvm::divideCeilSigned(llvm::product_of(machine->block), warpSize);
  default:
    return *fibre->thread;
  }
}

//===----------------------------------------------------------------------===//
// Memory and output
//===----------------------------------------------------------------------===//

void execute::fillWithGarbage(char *data, int64_t bytes) {
  if (machine->settings.garbage) {
    std::memset(data, *machine->settings.garbage, bytes);
    return;
  }
  for (int64_t done = 0; done < bytes; done += sizeof(uint64_t)) {
    uint64_t word = machine->random();
    std::memcpy(data + done, &word,
                std::min<size_t>(sizeof word, bytes - done));
  }
}

void execute::scrambleMemory(char *data, int64_t bytes) {
  if (bytes <= 0)
    return;
  forgetMemory(data, bytes);
  fillWithGarbage(data, bytes);
}

static void onOutOfBounds(int64_t site, int64_t index, int64_t size) {
  raiseFault(VerifyVerdict::OutOfBounds, site,
             formatv("{0} {1} at index {2}, and the size is {3}",
                     describeActor(machine->scheduler.getCurrent()),
                     machine->sites[site].text, index, size));
}

static void onContiguous(int64_t site, int64_t stride, int64_t needed) {
  if (stride != needed)
    raiseFault(VerifyVerdict::OutOfBounds, site,
               formatv("{0} {1}, whose stride is {2}, and only a stride of {3} "
                       "would be contiguous",
                       describeActor(machine->scheduler.getCurrent()),
                       machine->sites[site].text, stride, needed));
}

static void onAssert(int64_t site, int64_t holds) {
  if (!holds)
    raiseFault(VerifyVerdict::Crash, site,
               formatv("{0} fails the assertion \"{1}\"",
                       describeActor(machine->scheduler.getCurrent()),
                       machine->sites[site].text));
}

static void onPrint(int64_t site) {
  ++machine->record.prints[machine->sites[site].text];
}

/// LLVM calls this to round to bf16, and libgcc has it only since GCC 13. The
/// result is returned in the low half of a floating-point register.
template <typename Float>
static float truncateToBFloat(Float value) {
  APFloat rounded(value);
  bool losesInfo = false;
  rounded.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &losesInfo);
  return std::bit_cast<float>(
      uint32_t(rounded.bitcastToAPInt().getZExtValue()));
}

Functions execute::getMachineFunctions() {
  Functions functions{provide("loopmap.launch", onLaunch),
                      provide("loopmap.spawn", onSpawn),
                      provide("loopmap.query", onQuery),
                      provide("loopmap.scramble", scrambleMemory),
                      provide("loopmap.out_of_bounds", onOutOfBounds),
                      provide("loopmap.contiguous", onContiguous),
                      provide("loopmap.assert", onAssert),
                      provide("loopmap.print", onPrint),
                      provide("__truncsfbf2", truncateToBFloat<float>),
                      provide("__truncdfbf2", truncateToBFloat<double>)};
  for (auto *getPart :
       {getMeetingFunctions, getWatchFunctions, getWorkgroupFunctions,
        getCopyFunctions, getBarrierFunctions, getFragmentFunctions,
        getWorkFunctions, getAssemblyFunctions, getPtxFunctions})
    llvm::append_range(functions, getPart());
  return functions;
}

RunRecord execute::runOnMachine(Routine entry, void *frame,
                                ArrayRef<Site> sites, const Target &target,
                                const RunSettings &settings) {
  Machine state{sites, target, settings,
                Scheduler(settings.order, target.warpSize, settings.seed),
                std::mt19937_64(settings.seed + 1)};
  state.entry = entry;
  state.frame = frame;
  machine = &state;

  // The host's code has a stack of its own, so that a fault can leave it.
  Stack stack(hostStackBytes);
  auto runHost = [](fcontext::transfer_t from) {
    machine->exit = from.fctx;
    machine->entry(machine->frame);
    checkReturn();
    fcontext::jump_fcontext(machine->exit, nullptr);
  };
  fcontext::jump_fcontext(
      fcontext::make_fcontext(stack.getTop(), stack.getSize(), runHost),
      nullptr);
  machine = nullptr;
  state.record.isPartlyWatched = state.watch.isCutShort();
  return std::move(state.record);
}
