//===- NestLowering.cpp - Checks nests, and replaces them with launches ---===//

#include "core/features/pipeline/NestLowering.h"
#include "core/base/ir/Tidy.h"
#include "core/compile/host/OverlapGuard.h"
#include "core/compile/lowering/LowerNests.h"
#include "core/compile/lowering/TileAlignment.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/pipeline/Rewrite.h"
#include "core/features/pipeline/RuleRunner.h"
#include "core/text/source/Foreign.h"

using namespace loopmap;

LogicalResult
loopmap::checkHostForLowering(PipelineRun &run,
                              DenseSet<Operation *> scheduledOps) {
  if (run.options.scrutiny != Scrutiny::Everything)
    return success();
  ProgramFacts program(run.root);
  RuleRunner rules(run.options.check, program, run.reporter);
  rules.scheduledOps = std::move(scheduledOps);
  rules.copiedFunctions = run.bufferized;
  std::vector<OpFinding> findings = rules.findHostFaults(run.scope);
  llvm::erase_if(findings, [](const OpFinding &finding) {
    return finding.severity != Severity::Error && finding.rule != "host-memory";
  });
  // What is only advice on a nest is about to be true of a launch.
  for (OpFinding &finding : findings)
    finding.severity = std::min(finding.severity, Severity::Warning);
  rules.report(std::move(findings));
  return failure(rules.hasError());
}

namespace {
/// Checks and lowers one op after the other, so that only one function's
/// analyses are held at a time.
class NestLowering {
public:
  explicit NestLowering(PipelineRun &run)
      : run(run), plan(run.options.check.plan), program(run.root),
        rules(run.options.check, program, run.reporter),
        names(run.reporter.getNames()) {
    rules.copiedFunctions = run.bufferized;
  }

  LogicalResult lowerAll();

private:
  void lower(Operation *op, bool isDraft);
  bool isScrutinized(const SourceKernel &kernel) const;
  LogicalResult lowerInDrafts(const KernelAnalyses &code);
  void refuse(Operation *op, std::string message) {
    rules.report(
        {{"cannot-lower", Severity::Error, Anchor(op), std::move(message)}});
  }

  PipelineRun &run;
  const PlanOptions &plan;
  ProgramFacts program;
  RuleRunner rules;
  ValueNames names;
  DenseSet<Operation *> scheduledRoots, fusedRoots, draftCode, replaced;
  /// The functions that have got a launch.
  SetVector<Operation *> hosts;
  bool hasFailed = false;
};
} // namespace

bool NestLowering::isScrutinized(const SourceKernel &kernel) const {
  // The launch that is written for it is still searched for faults.
  if (fusedRoots.contains(kernel.root) && !run.options.check.requiresProof)
    return false;
  if (run.options.scrutiny == Scrutiny::Nests)
    return kernel.written &&
           (kernel.getPlan() || kernel.written->kernel.holdsNests());
  // A kernel of no known shape is compiled for whoever knows how to launch it.
  return kernel.written || run.options.check.requiresProof ||
         !kernel.instances.front()->copy->hasOpenShape();
}

LogicalResult NestLowering::lowerInDrafts(const KernelAnalyses &code) {
  SetVector<Operation *> targets;
  for (const KernelAnalysis &nest : code.nests)
    targets.insert(nest.kernel.getNest()->getCode());
  for (Operation *target : targets) {
    FailureOr<Draft> draft = lowerInDraft(target, target, plan, names, program);
    if (failed(draft))
      return failure();
    run.drafts.push_back(std::move(*draft));
  }
  return success();
}

void NestLowering::lower(Operation *op, bool isDraft) {
  FoundNests found = findNests(op, plan);
  // A schedule's draft stands in its function, but is lowered on its own.
  if (!isDraft && !draftCode.empty())
    llvm::erase_if(found.mapped, [&](const LoopNest &nest) {
      Operation *around = nest.getRoot().op;
      while (around && !draftCode.contains(around))
        around = around->getParentOp();
      return around || replaced.contains(nest.getRoot().op);
    });
  KernelFacts code(op, std::move(found), plan, names, program);
  llvm::erase_if(code.kernels, [&](const SourceKernel &kernel) {
    return !isScrutinized(kernel);
  });
  rules.checkKernels(code, [&](Operation *root) {
    return isDraft || scheduledRoots.contains(root);
  });
  for (const KernelAnalysis &nest : code.analyses.nests)
    if (Operation *standIn = findStandIn(nest.kernel.getNest()->getCode()))
      refuse(standIn,
             "Loopmap cannot read this op, and so cannot copy it into a "
             "kernel; print it in the generic form, or load its dialect");
  if (hasFailed || rules.hasError() || code.analyses.nests.empty())
    return;

  if (!run.options.keepsIR)
    hosts.insert(isa<FunctionOpInterface>(op)
                     ? op
                     : op->getParentOfType<FunctionOpInterface>());
  hasFailed = failed(run.options.keepsIR && !isDraft
                         ? lowerInDrafts(code.analyses)
                         : lowerNests(code.analyses, plan, names));
  run.reporter.forgetNames();
}

LogicalResult NestLowering::lowerAll() {
  if (!run.options.keepsIR)
    hasFailed = failed(checkHostForLowering(run));
  for (const ScheduledNest &nest : run.schedule.nests)
    (nest.isFromShapes ? fusedRoots : scheduledRoots).insert(nest.root);
  scheduledRoots.insert_range(fusedRoots);
  draftCode.insert_range(run.schedule.getCode());
  for (const Draft &draft : run.schedule.drafts)
    replaced.insert(draft.written);

  SmallVector<Operation *> copies =
      copyCalleesForDevice(run.scope, plan, program);
  if (run.options.keepsIR && !copies.empty()) {
    refuse(copies.front(), "a kernel calls this function, which has a parallel "
                           "loop; it would need a copy for the device, and the "
                           "text around the nests is to be kept");
    return failure();
  }
  for (Operation *op : run.scope)
    lower(op, /*isDraft=*/false);
  for (Operation *op : run.schedule.getCode())
    lower(op, /*isDraft=*/true);
  run.unmappedNests = rules.unmappedNests;
  if (hasFailed || rules.hasError())
    return failure();

  hosts.remove(nullptr);
  llvm::for_each(hosts, tidy);
  // A pass that runs on a function must not change the module around it.
  if (isa<ModuleOp>(run.root))
    for (Operation *host : hosts)
      stateAlignmentOfGlobals(host, program);
  llvm::move(run.schedule.drafts, std::back_inserter(run.drafts));
  if (!run.options.keepsIR)
    return guardOverlap(run.root, run.bufferNames);
  FailureOr<std::vector<Draft>> guards =
      draftOverlapGuards(run.root, run.drafts, names);
  if (failed(guards))
    return failure();
  run.guards = std::move(*guards);
  return success();
}

LogicalResult loopmap::checkAndLowerNests(PipelineRun &run) {
  return NestLowering(run).lowerAll();
}
