//===- MachineMeetings.cpp - Where the threads of a block or warp meet ----===//

#include "core/run/execute/MachineState.h"

#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

static void meet(Fibre::State state, const Meeting &meeting) {
  Fibre &fibre = getMeetingFibre(meeting.site);
  fibre.meeting = meeting;
  fibre.meeting.order = machine->sites[meeting.site].order;
  machine->scheduler.suspend(state);
}

static void onBarrier(int64_t site, int64_t effects) {
  // Between loop levels there is one thread of control, and no one to wait for.
  if (!machine->scheduler.getCurrent())
    return;
  if (effects & AwaitsGathers && !machine->cluster.copies.empty())
    awaitCopies(CopyKind::Gather, 0);
  meet(Fibre::State::AtBarrier,
       {.site = site,
        .ordersGlobalMemory = bool(effects & OrdersGlobalMemory),
        .meetsOtherOps = bool(effects & MeetsOtherOps)});
}

static void onLoopEnd(int64_t site) { meet(Fibre::State::AtLoopEnd, {site}); }

/// Returns the `value` of the team's first thread.
static char *onTeamBroadcast(int64_t site, int64_t width, char *value) {
  Meeting meeting{site, value};
  meeting.teamWidth = width;
  meet(Fibre::State::AtTeamBarrier, meeting);
  return getMeetingFibre(site).meeting.value;
}

static void onTeamBarrier(int64_t site, int64_t width) {
  onTeamBroadcast(site, width, nullptr);
}

static void checkLaneCount(const Fibre &fibre, int64_t lanes) {
  int64_t site = fibre.meeting.site;
  if (lanes < fibre.meeting.neededLanes)
    raiseFault(
        VerifyVerdict::DivergentBarrier, site,
        formatv("{0} runs '{1}' with {2} of the {3} lanes that it needs",
                fibre.thread ? describeActor(&fibre) : describeFibre(fibre),
                machine->sites[site].op->getName().getStringRef(), lanes,
                fibre.meeting.neededLanes));
}

/// Faults unless `needed` lanes come. Returns whether this is the first.
static bool gatherLanes(Fibre &fibre, int64_t site, int64_t needed) {
  meet(Fibre::State::AtWarpOp, {.site = site, .neededLanes = needed});
  checkLaneCount(fibre, fibre.meeting.lanes);
  return fibre.meeting.isFirst;
}

void execute::meetInWarp(int64_t site, int64_t neededLanes, void *brought,
                         function_ref<void(ArrayRef<Fibre *>)> exchange) {
  Fibre &fibre = getMeetingFibre(site);
  if (fibre.width > 1 && neededLanes != 0)
    raiseFault(VerifyVerdict::CannotRun, site,
               formatv("the lanes of '{0}' hold different values, so it needs "
                       "a loop over threads, and not over warps",
                       machine->sites[site].op->getName().getStringRef()));
  auto checkAndExchange = [&](ArrayRef<Fibre *> lanes) {
    checkLaneCount(fibre, int64_t(lanes.size()));
    exchange(lanes);
  };
  meet(Fibre::State::AtWarpOp, {.site = site,
                                .value = static_cast<char *>(brought),
                                .neededLanes = neededLanes,
                                .exchange = checkAndExchange});
}

/// Returns whether the caller is the one that does the warp's work.
static int64_t onWholeWarp(int64_t site) {
  Fibre *fibre = machine->scheduler.getCurrent();
  return !fibre || gatherLanes(*fibre, site, machine->target.warpSize);
}

/// An aligned op needs all the lanes that its warp has.
static void onAligned(int64_t site) {
  Fibre *fibre = machine->scheduler.getCurrent();
  if (!isInLaunch() || fibre->parent)
    return;
  int64_t warpSize = machine->target.warpSize;
  int64_t firstLane = fibre->position / warpSize * warpSize;
  gatherLanes(*fibre, site,
              std::min(warpSize, llvm::product_of(machine->block) - firstLane));
}

/// A cluster size of 0 is the whole block.
static void onReduce(int64_t site, char *value, int64_t bytes,
                     void (*combine)(void *, void *), int64_t clusterSize,
                     int64_t clusterStride) {
  meet(clusterSize ? Fibre::State::AtWarpOp : Fibre::State::AtBarrier,
       {site, value, bytes, combine, clusterSize, clusterStride});
}

/// Returns whether the result is valid.
static int64_t onShuffle(int64_t site, char *value, int64_t bytes, Shuffle mode,
                         int64_t offset, int64_t width) {
  int64_t lane = getMeetingFibre(site).position % machine->target.warpSize;
  Meeting meeting{site, value, bytes};
  switch (mode) {
  case Shuffle::Xor:
    meeting.sourceLane = lane ^ offset;
    break;
  case Shuffle::Up:
    meeting.sourceLane = lane - offset;
    break;
  case Shuffle::Down:
    meeting.sourceLane = lane + offset;
    break;
  case Shuffle::Lane:
    meeting.sourceLane = offset;
    break;
  case Shuffle::Rotate:
    meeting.sourceLane = (lane + offset) % width + lane / width * width;
    break;
  case Shuffle::FirstActive:
    break;
  }
  int64_t source = meeting.sourceLane.value_or(0);
  bool valid = lane < width && 0 <= source && source < width;
  // As PTX's shfl does, a lane with no source keeps its own value.
  if (!valid && mode != Shuffle::Rotate)
    meeting.sourceLane = lane;
  meet(Fibre::State::AtWarpOp, meeting);
  return valid;
}

static void onStore() {
  if (machine->settings.order == Order::Shuffled && isInLaunch() &&
      machine->random() % 2)
    machine->scheduler.suspend(Fibre::State::Ready);
}

Functions execute::getMeetingFunctions() {
  return {provide("loopmap.barrier", onBarrier),
          provide("loopmap.loop_end", onLoopEnd),
          provide("loopmap.team_barrier", onTeamBarrier),
          provide("loopmap.team_broadcast", onTeamBroadcast),
          provide("loopmap.whole_warp", onWholeWarp),
          provide("loopmap.aligned", onAligned),
          provide("loopmap.reduce", onReduce),
          provide("loopmap.shuffle", onShuffle),
          provide("loopmap.store", onStore)};
}
