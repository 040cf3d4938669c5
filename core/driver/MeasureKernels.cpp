//===- MeasureKernels.cpp - What ptxas says about a document's launches ---===//

#include "core/driver/MeasureKernels.h"

#include "core/backend/KernelModule.h"
#include "core/driver/Contained.h"
#include "core/driver/LowerDocument.h"
#include "core/lowering/Outline.h"
#include "core/schedule/GreedyMapper.h"

using namespace loopmap;

namespace {
/// A nest's launches, and the text that its kernels are located in.
struct NestKernels {
  TextRange extent;
  MutableArrayRef<ExplainedLaunch> unmeasured;
};
} // namespace

/// The launches that start in `range`, of those in source order.
static MutableArrayRef<ExplainedLaunch>
getLaunchesIn(MutableArrayRef<ExplainedLaunch> launches, TextRange range) {
  auto findFirstFrom = [&](size_t offset) {
    return llvm::partition_point(launches, [&](const ExplainedLaunch &launch) {
      return launch.range.begin < offset;
    });
  };
  return {findFirstFrom(range.begin), findFirstFrom(range.end)};
}

static llvm::Error measureChunk(const ParsedUnit &chunk,
                                const PlanOptions &options,
                                const CudaToolkit &toolkit,
                                const ChildLimits &limits,
                                MutableArrayRef<ExplainedLaunch> launches) {
  std::vector<NestKernels> nests;
  for (const LoopNest &nest : findNests(chunk.getOps(), options).mapped) {
    Operation *root = nest.getRoot().op;
    nests.push_back(
        {chunk.getRange(nest.launch ? gpu::LaunchOp(nest.launch) : root),
         getLaunchesIn(launches, chunk.getLayout().toDocument(
                                     chunk.getNameRange(root)))});
  }
  if (hasError(lowerChunk(chunk, options, Lowering::Loopmap).findings))
    return llvm::Error::success();
  ModuleOp module = chunk.getModule();
  std::vector<Finding> failures = transformChunk(chunk, "outlining", {}, [&] {
    return success(succeeded(outlineLaunches(module, *options.target)) &&
                   succeeded(keepOnlyKernels(module, *options.target)));
  });
  if (!failures.empty())
    return llvm::createStringError(failures.front().message);

  llvm::Expected<std::string> ptx =
      emitPtx(module, *options.target, toolkit, limits);
  if (!ptx)
    return ptx.takeError();
  auto resources = measurePtx(*ptx, *options.target, toolkit, limits);
  if (!resources)
    return resources.takeError();

  // A nest's kernels and its launches are in the same order.
  module.walk([&](gpu::GPUFuncOp kernel) {
    std::optional<TextRange> place = chunk.findRange(kernel.getLoc());
    auto figures = resources->find(kernel.getName());
    if (!place || figures == resources->end())
      return;
    for (NestKernels &nest : nests) {
      if (nest.unmeasured.empty() || !nest.extent.touches(place->begin))
        continue;
      ExplainedLaunch &launch = nest.unmeasured.consume_front();
      launch.resources = figures->second;
      if (std::optional<int64_t> threads =
              launch.description.blockThreads.value)
        launch.occupancy = computeOccupancy(
            *options.target, {*threads, figures->second.registers,
                              figures->second.sharedMemory});
    }
  });
  return llvm::Error::success();
}

llvm::Error loopmap::measureKernels(Parser &parser, const Document &document,
                                    const PlanOptions &options,
                                    const CudaToolkit &toolkit,
                                    const ChildLimits &limits,
                                    MutableArrayRef<ExplainedLaunch> launches) {
  if (launches.empty())
    return llvm::Error::success();
  if (!options.target->isNvidia)
    return llvm::createStringError("ptxas measures only NVIDIA targets");
  if (toolkit.ptxas.empty())
    return llvm::createStringError(
        "the CUDA Toolkit's ptxas was not found; put it on PATH, or set "
        "CUDA_HOME to the toolkit's folder");

  std::string firstError;
  for (TextRange range : document.getChunks()) {
    if (getLaunchesIn(launches, range).empty())
      continue;
    ParsedUnit chunk = parser.parseChunk(document, range);
    if (!chunk.isValid())
      continue;
    std::string error =
        toString(measureChunk(chunk, options, toolkit, limits, launches));
    if (firstError.empty())
      firstError = error;
  }
  return firstError.empty() ? llvm::Error::success()
                            : llvm::createStringError(firstError);
}
