//===- Kernels.cpp - What the analyses say of the kernel at an op ---------===//

#include "core/ide/Kernels.h"
#include "core/plan/DeviceCode.h"

#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using llvm::formatv;

std::vector<WarpAccess> loopmap::traceWarp(const ParsedUnit &unit,
                                           Operation *op,
                                           const IdeOptions &options) {
  std::vector<WarpAccess> found;
  if (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return found;
  std::unique_ptr<DeviceCode> code = analyzeAround(unit, op, options);
  KernelAnalysis *analysis = code->findAround(op);
  if (!analysis)
    return found;
  WarpModel warps(*analysis, *options.plan.target);
  for (const Access &access : analysis->kernel.accesses)
    if (access.op == op)
      if (auto warp = warps.trace(access, WarpModel::Detail::Lanes))
        found.push_back(std::move(*warp));
  return found;
}

std::vector<std::string> loopmap::describeWarpAccess(const ParsedUnit &unit,
                                                     const WarpAccess &warp) {
  auto count = [](int64_t number, StringRef noun) {
    return formatv("{0} {1}{2}", number, noun, number == 1 ? "" : "s").str();
  };
  std::vector<std::string> lines;
  lines.push_back(
      formatv("{0} {1}{2} {3} of {4}{5}.", count(warp.activeLanes, "lane"),
              warp.writes ? "write" : "read", warp.activeLanes == 1 ? "s" : "",
              count(warp.width, "byte"), unit.getName(warp.memref),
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
