//===- Kernels.cpp - What the analyses say of the kernel at an op ---------===//

#include "core/features/ide/Kernels.h"

#include "llvm/Support/FormatVariadic.h"

#include "core/analysis/proof/Needs.h"
#include "core/compile/schedule/Warp.h"

using namespace loopmap;
using llvm::formatv;

static std::vector<std::string> describeWarpAccess(const WarpAccess &warp,
                                                   const ValueNames &names) {
  auto count = [](int64_t number, StringRef noun) {
    return formatv("{0} {1}{2}", number, noun, number == 1 ? "" : "s").str();
  };
  std::vector<std::string> lines;
  lines.push_back(
      formatv("{0} {1}{2} {3} of {4}{5}.", count(warp.activeLanes, "lane"),
              warp.writes ? "write" : "read", warp.activeLanes == 1 ? "s" : "",
              count(warp.width, "byte"), names(warp.memref),
              warp.activeLanes == 1 ? "" : " each"));
  if (warp.activeLanes > 1) {
    size_t run = 2;
    while (run < warp.lanes.size() &&
           warp.lanes[run].address - warp.lanes[run - 1].address == warp.stride)
      ++run;
    lines.push_back(formatv(
        "Stride between lanes: {0}{1}.", count(warp.stride, "byte"),
        run < warp.lanes.size() ? formatv(", for the first {0}", run).str()
                                : ""));
  }
  if (!warp.isWorkgroup)
    lines.push_back(
        formatv("A warp touches {0} of {1} bytes; the least possible is {2}.",
                count(warp.sectors, "sector"), sectorBytes, warp.leastSectors));
  else if (warp.bankWays == 1)
    lines.emplace_back("No bank conflict.");
  else
    lines.push_back(formatv("{0}-way bank conflict.", warp.bankWays));
  if (warp.assumesSizes)
    lines.push_back(formatv("Dynamic sizes are taken as {0}.", assumedSize));
  return lines;
}

std::vector<std::string>
loopmap::describeWarpAccesses(const SourceKernel &kernel, Operation *op,
                              const Target &target) {
  KernelAnalysis &analysis =
      kernel.getPlan() ? *kernel.written : *kernel.instances.front();
  WarpModel warps(analysis, target);
  std::vector<std::string> lines;
  for (const Access &access : analysis.kernel.accesses)
    if (analysis.getWritten(access.op) == op)
      if (auto warp = warps.trace(access, WarpModel::Detail::Lanes))
        llvm::append_range(lines,
                           describeWarpAccess(*warp, analysis.getNames()));
  return lines;
}

std::vector<std::string> loopmap::describeProofs(const SourceKernel &kernel) {
  std::vector<std::string> lines;
  auto add = [&](StringRef claim, KernelAnalysis::Claim which) {
    std::string needs, answer = kernel.hasMoreSites
                                    ? "not proven for all its launches"
                                    : "proven";
    for (KernelAnalysis *instance : kernel.instances) {
      KernelAnalysis::Outcome outcome = instance->getOutcome(which);
      UnknownReason doubt = outcome.doubt;
      if (!outcome.witness.empty()) {
        answer = "no, " + outcome.witness.str();
        needs.clear();
        break;
      }
      if (!doubt)
        continue;
      const IndexModel &model = instance->kernel.model;
      dropImpliedNeeds(model.vars, doubt.needs);
      needs = describeNeeds(model, doubt.needs, instance->getNames());
      answer = "not proven, as " +
               instance->getWritten(doubt).describe(instance->getNames());
    }
    lines.push_back(claim.str() + ": " + answer);
    if (!needs.empty() && kernel.instances.size() == 1)
      lines.push_back(claim.str() + " if " + needs);
  };
  add("in bounds", KernelAnalysis::Claim::InBounds);
  if (KernelAnalysis &first = *kernel.instances.front();
      !first.kernel.barriers.empty() || !first.kernel.warpOps.empty() ||
      !first.kernel.syncOps.empty() || first.getBarriers().doubt)
    add("barriers reached by all", KernelAnalysis::Claim::BarriersPass);
  add("race-free", KernelAnalysis::Claim::RaceFree);
  return lines;
}
