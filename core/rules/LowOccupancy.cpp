//===- LowOccupancy.cpp - The rule low-occupancy --------------------------===//

#include "core/rules/KernelRule.h"
#include "core/target/Occupancy.h"

using namespace loopmap;

static int64_t countSharedBytes(const KernelContext &context) {
  int64_t bytes = context.plan ? context.plan->getSharedMemory() : 0;
  for (const WorkgroupBuffer &used : findWorkgroupBuffers(context.kernel)) {
    auto replaces = [&](const SharedBuffer &planned) {
      return planned.origin == used.buffer.getDefiningOp();
    };
    if (!context.plan || llvm::none_of(context.plan->buffers, replaces))
      bytes = std::min(bytes + used.bytes, Interval::infinity);
  }
  return bytes;
}

void loopmap::checkLowOccupancy(const KernelContext &context) {
  constexpr int64_t leastGoodPercent = 50;
  const Target &target = *context.options.plan.target;
  int64_t threads = context.getBlockThreads().value_or(0);
  int64_t bytes = countSharedBytes(context);
  // Other rules report a block of less than a warp, and one that cannot run.
  if (threads < target.warpSize || threads > target.maxThreads ||
      bytes > target.maxSharedMemory)
    return;
  if (gpu::LaunchOp launch = context.kernel.getLaunch();
      launch && launch.getDynamicSharedMemorySize())
    bytes += std::max<int64_t>(
        Expr::of(launch.getDynamicSharedMemorySize()).getConstant().value_or(0),
        0);
  std::optional<Occupancy> occupancy =
      computeOccupancy(target, {.threads = threads, .sharedMemory = bytes});
  if (!occupancy || occupancy->blocks == 0 ||
      occupancy->getPercent() >= leastGoodPercent)
    return;
  context.report(
      Severity::Info, context.getBlockSizeRange(),
      formatv("blocks of {0} threads{1} fill at most {2} of the {3} warps of a "
              "multiprocessor on {4} ({5}%), limited by {6}",
              threads,
              bytes ? formatv(" and {0} bytes of workgroup memory", bytes).str()
                    : "",
              occupancy->warps, occupancy->maxWarps, target.name,
              occupancy->getPercent(),
              occupancyLimiterNames[llvm::to_underlying(occupancy->limiter)]));
}
