//===- RedundantBarrier.cpp - The rule redundant-barrier ------------------===//

#include "core/analysis/facts/DeclaredShape.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/features/rules/KernelRule.h"
#include "core/text/source/Insertion.h"

using namespace loopmap;

/// Whether the proof of races holds if `barriers` are taken out.
static bool isRaceFreeWithout(const KernelContext &context,
                              ArrayRef<Operation *> barriers) {
  Verdict replayed = context.analysis.getReplays().tryWithout(barriers);
  if (replayed == Verdict::Found ||
      (replayed == Verdict::Unknown && needsReplay(context.kernel)))
    return false;
  context.kernel.ignoreBarriers(barriers);
  RaceReport report = findRaces(context.kernel, context.names, Budget(),
                                /*skipsWorkgroup=*/replayed == Verdict::Absent);
  context.kernel.ignoreBarriers({});
  return report.races.empty() && !report.doubt;
}

/// Whether a barrier may be there for an order that no proof looks at, or for
/// another launch, caller or size of warp.
static bool mayServeOthers(const KernelContext &context) {
  KernelAnalysis &analysis = context.analysis;
  Operation *written = context.getWritten(context.kernel.getRoot());
  return !analysis.isWholeKernel() ||
         (isa<FunctionOpInterface>(written) &&
          (analysis.program.getSites(written).size() > 1 ||
           getDeclaredWarpSizes(written).size() > 1)) ||
         llvm::any_of(context.kernel.accesses,
                      [](const Access &access) {
                        return access.isAtomic &&
                               !isGpuOpName(
                                   access.op->getName().getStringRef());
                      }) ||
         holdsOp(context.kernel.getRoot(), [](Operation *op) {
           GpuOp facts = getGpuOp(op);
           return facts.touch == GpuOp::Touch::UpdatesOperands ||
                  (facts.readsRegister() && op->getNumResults() != 0 &&
                   facts.result == GpuOp::Result::Unstable) ||
                  isa<gpu::PrintfOp, gpu::AllReduceOp>(op);
         });
}

void loopmap::checkRedundantBarrier(const KernelContext &context) {
  constexpr size_t maxBarriers = 16;
  Kernel &kernel = context.kernel;
  if (!context.options.givesAdvice || kernel.getNest() || kernel.holdsNests() ||
      kernel.barriers.empty() || kernel.barriers.size() > maxBarriers ||
      mayServeOthers(context))
    return;
  using enum KernelAnalysis::Claim;
  for (KernelAnalysis::Claim claim : {RaceFree, BarriersPass})
    if (KernelAnalysis::Outcome outcome = context.analysis.getOutcome(claim);
        outcome.doubt || !outcome.witness.empty())
      return;

  // All that are reported can go together. Of two in a row, the first stays.
  SmallVector<Operation *> redundant;
  for (Operation *barrier : llvm::reverse(kernel.barriers)) {
    Operation *written = context.getWritten(barrier);
    if (barrier->getNumResults() != 0 ||
        barrier->getName().getStringRef() == "nvvm.cluster.wait" ||
        (context.copy && !context.copy->getCalls(barrier).empty()) ||
        llvm::count_if(kernel.barriers, [&](Operation *each) {
          return context.getWritten(each) == written;
        }) != 1)
      continue;
    redundant.push_back(barrier);
    if (!isRaceFreeWithout(context, redundant))
      redundant.pop_back();
  }
  for (Operation *barrier : llvm::reverse(redundant))
    context
        .report(Severity::Info, barrier,
                "no two accesses need this barrier; every proof holds without "
                "it")
        .fixes.push_back([op = context.getWritten(barrier)](
                             const FixContext &text) {
          return Fix{"Remove the barrier", false, {removeOp(text.unit, op)}};
        });
}
