//===- Tuning.cpp - Unrolled loops, and elements kept in registers --------===//

#include "core/analysis/nest/LoopNest.h"
#include "core/base/ir/StockFaults.h"
#include "core/compile/codegen/Rewrites.h"
#include "core/compile/lowering/Parameters.h"
#include "core/compile/transforms/ScalarReplacement.h"
#include "core/compile/transforms/UnrollMark.h"

#include "mlir/Dialect/SCF/Utils/Utils.h"

using namespace loopmap;

/// LLVM would unroll these too late to keep their elements in registers.
static void unrollShortLoops(gpu::GPUFuncOp kernel) {
  constexpr int64_t maxTrips = 32, maxUnrolledOps = 3000;
  SmallVector<scf::ForOp> loops;
  kernel.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  for (scf::ForOp loop : loops) {
    int64_t trips =
                getLoopDims(loop).front().getTrips().getConstant().value_or(0),
            size = 0;
    loop.walk([&](Operation *) { ++size; });
    // A loop around a barrier is long, however few its trips.
    if (trips > 1 &&
        (loop->hasAttr(unrollAttrName)
             ? trips <= 4 * maxTrips
             : trips <= maxTrips && trips * size <= maxUnrolledOps &&
                   !holdsOp(loop, llvm::IsaPred<gpu::BarrierOp>)))
      (void)loopUnrollFull(loop);
  }
}

LogicalResult loopmap::tuneScheduledKernels(gpu::GPUModuleOp module) {
  for (auto kernel : module.getOps<gpu::GPUFuncOp>()) {
    if (!kernel->removeAttr(distinctAttrName))
      continue;
    widenNarrowLoops(kernel);
    unrollShortLoops(kernel);
    // The guards of all turns but the last go.
    if (failed(foldByRanges(kernel)))
      return failure();
    canonicalizeSoundly(kernel);
    if (llvm::all_of(kernel.getArguments().take_front(kernel.getNumArguments()),
                     [&](BlockArgument argument) {
                       return !isa<BaseMemRefType>(argument.getType()) ||
                              kernel.getArgAttr(argument.getArgNumber(),
                                                noAliasAttrName);
                     }))
      forwardElements(kernel);
  }
  return success();
}
