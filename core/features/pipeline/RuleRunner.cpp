//===- RuleRunner.cpp - Runs the rules on IR ------------------------------===//

#include "core/features/pipeline/RuleRunner.h"
#include "core/analysis/plan/Description.h"
#include "core/analysis/plan/KernelProof.h"
#include "core/base/ir/ExportedShape.h"
#include "core/compile/fusion/Untiling.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/edits/MeetNeeds.h"
#include "core/features/pipeline/Rewrite.h"
#include "core/features/pipeline/Scheduling.h"
#include "core/features/pipeline/Tensors.h"
#include "core/features/rules/CannotLower.h"
#include "core/features/rules/HostRule.h"
#include "core/features/rules/LaunchLimit.h"
#include "core/text/source/Foreign.h"

using namespace loopmap;

/// The fix holds the whole kernel, so only this many findings of a nest get it.
static constexpr size_t maxRewriteOffers = 8;

static void addOutermostOps(Operation *op, SmallVector<Operation *> &ops) {
  if (!isa<ModuleOp, gpu::GPUModuleOp>(op))
    return ops.push_back(op);
  for (Operation &inner : op->getRegion(0).getOps())
    addOutermostOps(&inner, ops);
}

SmallVector<Operation *> loopmap::getOutermostOps(Operation *root) {
  SmallVector<Operation *> ops;
  addOutermostOps(root, ops);
  return ops;
}

void RuleRunner::report(std::vector<OpFinding> findings) {
  for (OpFinding &finding : findings) {
    hasReportedError |= finding.severity == Severity::Error;
    if (finding.rule == "cannot-lower")
      refused.push_back(finding.anchor.op);
    if (!copiedFunctions.empty() &&
        copiedFunctions.contains(
            finding.anchor.op->getParentOfType<func::FuncOp>())) {
      finding.fixes.clear();
      finding.anchor = Anchor(finding.anchor.op, Anchor::Part::Origin);
      for (OpNote &note : finding.notes)
        note.anchor = Anchor(note.anchor.op, Anchor::Part::Origin);
    }
    reporter.add(std::move(finding));
  }
}

void RuleRunner::report(OpVerdict verdict, FixWriter fix) {
  if (std::string message =
          options.requiresProof ? verdict.describeMissingProof() : "";
      !message.empty()) {
    OpFinding finding{"not-proven", Severity::Error, Anchor(verdict.root),
                      std::move(message)};
    if (!verdict.reason.empty() && verdict.stop != verdict.root)
      finding.notes.push_back({Anchor(verdict.stop), "the proof stops here"});
    if (fix)
      finding.fixes.push_back(std::move(fix));
    report({std::move(finding)});
  }
  reporter.add(std::move(verdict));
}

void RuleRunner::judge(const SourceKernel &kernel, bool hasValidMappings,
                       bool hasError, std::string launch) {
  using Form = KernelOutcome::Form;
  OpVerdict verdict{{kernel.getPlan() ? Form::Nest
                     : kernel.written ? Form::Launch
                                      : Form::Func,
                     getFunctionName(kernel.root)},
                    kernel.root,
                    kernel.root};
  verdict.hasError = hasError;
  verdict.launch = std::move(launch);
  if (!hasValidMappings) {
    verdict.reason = "its mapping is faulty";
    return report(std::move(verdict));
  }
  KernelProof proof(kernel);
  verdict.races = proof.races;
  verdict.bounds = proof.bounds;
  verdict.barriers = proof.barriers;
  verdict.reason = proof.describeReason();
  verdict.needs = proof.describeNeeds();
  verdict.assumes = proof.describeAssumptions();
  verdict.awaitsSolver = proof.awaitsSolver;
  verdict.stop = proof.stop;
  report(std::move(verdict), [&](const FixContext &text) -> std::optional<Fix> {
    // What one launch needs may not hold for another, which is right without
    // it.
    if (kernel.instances.size() > 1)
      return std::nullopt;
    return meetNeeds(text.unit, text.newNames, kernel.root, proof,
                     options.plan.release);
  });
}

static void offerRewrite(const LoopNest &nest, const PlanOptions &options,
                         ProgramFacts &program,
                         MutableArrayRef<OpFinding> cured) {
  // The nest outlives the findings, as they are reported before it is freed.
  FixWriter rewrite =
      shareFix([&nest, &options, &program](const FixContext &text) {
        return rewriteNest(text.unit, nest, options, program);
      });
  for (OpFinding &finding : cured.take_front(maxRewriteOffers))
    finding.fixes.push_back(rewrite);
}

void RuleRunner::checkKernels(const KernelFacts &code,
                              function_ref<bool(Operation *)> isScheduled,
                              std::vector<OpFinding> &findings) {
  if (!options.plan.map)
    unmappedNests += code.analyses.found.unmapped.size();
  for (const SourceKernel &kernel : code.kernels) {
    size_t first = findings.size();
    CheckedKernel checked;
    if (kernel.getPlan() && isScheduled(kernel.root))
      checkScheduledNest(options, kernel, findings);
    else
      checked = checkSourceKernel(options, names, kernel, findings);
    if (checked.needsLoopmap)
      nestsForLoopmap.push_back(kernel.root);
    if (checked.curedByRewrite != 0 && options.offerRewrites)
      offerRewrite(*kernel.getPlan()->nest, options.plan, program,
                   MutableArrayRef(findings).take_back(checked.curedByRewrite));
    bool isFaulty = loopmap::hasError(ArrayRef(findings).drop_front(first));
    if (!isFaulty && kernel.written && kernel.written->kernel.onlyWrapsNest())
      continue;
    std::string shapes;
    if (options.takesCensus &&
        (!kernel.getPlan() || kernel.getPlan()->nest->getRoot().isWritten))
      for (const LaunchDescription &launch : describeKernel(kernel))
        shapes += (shapes.empty() ? "" : ", then ") + launch.getSummary();
    judge(kernel, checked.hasValidMappings,
          isFaulty || breaksLaunchLimit(kernel, *options.plan.target),
          std::move(shapes));
  }
}

void RuleRunner::checkKernels(const KernelFacts &code,
                              function_ref<bool(Operation *)> isScheduled) {
  std::vector<OpFinding> findings;
  checkKernels(code, isScheduled, findings);
  report(std::move(findings));
}

void RuleRunner::checkForeignNests(const KernelFacts &code,
                                   std::vector<OpFinding> &findings) {
  for (const LoopNest &nest : code.analyses.found.foreign) {
    KernelAnalysis analysis(nest, options.plan, names, program, nullptr);
    size_t first = findings.size();
    checkForeignNest(options, analysis, findings);
    judge({nest.getRoot().op, &analysis, {&analysis}},
          /*hasValidMappings=*/true,
          loopmap::hasError(ArrayRef(findings).drop_front(first)));
  }
}

/// An unknown op may read a thread's id, so a function of such ops may be a
/// kernel. One that launches a kernel is host code.
void RuleRunner::countUnknownFunction(Operation *function) {
  if (llvm::all_of(function->getRegions(), std::mem_fn(&Region::empty)) ||
      function->getName().getDialectNamespace() == "transform" ||
      holdsOp(function, llvm::IsaPred<gpu::LaunchFuncOp>))
    return;
  auto isExport = [](Operation *op) { return op->hasAttr(exportAttrName); };
  Operation *unknown = nullptr;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isExport(op))
      return WalkResult::skip();
    // What holds an export is a kind of module.
    unknown = isForeignOp(op) && !holdsOp(op, isExport) ? op : nullptr;
    return unknown ? WalkResult::interrupt() : WalkResult::advance();
  });
  if (!unknown)
    return;
  OpVerdict verdict{{KernelOutcome::Form::Unread, getFunctionName(function)},
                    function,
                    unknown};
  verdict.reason = formatv("{0} is of an unknown dialect, and may be GPU code",
                           unknown->getName());
  report(std::move(verdict));
}

/// Like the lowering, it stops at the first.
static void foretellHostFault(const KernelAnalyses &code,
                              const PlanOptions &options,
                              const ValueNames &names, ProgramFacts &program,
                              std::vector<OpFinding> &findings) {
  for (const KernelAnalysis &each : code.nests) {
    const LoopNest &nest = *each.kernel.getNest();
    bool isGuarded = nest.getCode()->hasAttr(distinctAttrName) ||
                     (nest.getRoot().kind == LoopKind::For && !nest.launch);
    if (std::string reason = findHostObstacle(nest.getCode(), isGuarded,
                                              options, names, program);
        !reason.empty())
      return findings.push_back({"cannot-lower", Severity::Error,
                                 Anchor(nest.getCode()), std::move(reason)});
  }
}

/// The user's own nests have been judged on tensors. What is left to say of
/// them is whether they can be lowered.
void RuleRunner::checkBufferized(Operation *function) {
  ScheduledCopy copy(function, options.plan, reporter);
  hasReportedError |= copy.getScope().empty();
  if (copy.getSchedule().left.empty() && options.plan.schedules())
    function->walk(
        [&](LoopLikeOpInterface loop) { scheduledOps.insert(loop); });
  RuleRunner rules(options, copy.getProgram(), reporter);
  rules.copiedFunctions.insert_range(copy.getScope());
  for (Operation *op : copy.getScope()) {
    KernelFacts code(op, findNests(op, options.plan), options.plan, names,
                     copy.getProgram());
    llvm::erase_if(code.kernels, [&](const SourceKernel &kernel) {
      return !copy.getSchedule().lookup(kernel.root);
    });
    std::vector<OpFinding> findings;
    rules.checkKernels(code, [](Operation *) { return true; }, findings);
    if (options.lowering == Lowering::Loopmap)
      for (const KernelAnalysis &nest : code.analyses.nests)
        for (const Obstacle &obstacle : nest.getPlan()->obstacles)
          findings.push_back({"cannot-lower", Severity::Error,
                              Anchor(obstacle.op), obstacle.message});
    if (!loopmap::hasError(findings))
      foretellKernelFaults(options, code.analyses, names, copy.getProgram(),
                           findings);
    rules.report(std::move(findings));
    rules.checkBackEnd(op);
  }
  hasReportedError |= rules.hasError();
  reporter.forgetNames();
}

void RuleRunner::checkDeviceCode(ArrayRef<Operation *> all) {
  SmallVector<Operation *> scope;
  for (Operation *op : all) {
    // In a pass on one function, the module cannot be bufferized.
    bool isOnTensors = isa<ModuleOp>(program.getSight()) &&
                       isa<func::FuncOp>(op) &&
                       needsBufferization(op, options.plan);
    KernelFacts code(op, findNests(op, options.plan), options.plan, names,
                     program);
    std::vector<OpFinding> findings;
    checkKernels(code, [](Operation *) { return false; }, findings);
    // Such a loop will have another launch than the one that this is about.
    if (options.plan.schedules())
      llvm::erase_if(findings, [](const OpFinding &finding) {
        return finding.severity == Severity::Info &&
               leavesThreadsOpen(getOutermostLoop(finding.anchor.op));
      });
    if (isOnTensors) {
      llvm::erase_if(findings, [](const OpFinding &finding) {
        return finding.rule == "cannot-lower";
      });
      bool isFaulty = loopmap::hasError(findings);
      checkForeignNests(code, findings);
      report(std::move(findings));
      onTensors.insert(op);
      if (!isFaulty &&
          (options.plan.schedules() || options.lowering == Lowering::Loopmap))
        checkBufferized(op);
      continue;
    }
    scope.push_back(op);
    if (!loopmap::hasError(findings))
      foretellKernelFaults(options, code.analyses, names, program, findings);
    if (!loopmap::hasError(findings) && options.lowering == Lowering::Loopmap)
      foretellHostFault(code.analyses, options.plan, names, program, findings);
    checkForeignNests(code, findings);
    report(std::move(findings));
    if (options.requiresProof && code.kernels.empty() &&
        code.analyses.found.foreign.empty() && !program.needsKernel(op))
      countUnknownFunction(op);
  }
  Schedule schedule = scheduleForTarget(scope, options.plan, names, program);
  size_t refusedAsWritten = refused.size();
  for (Operation *draft : schedule.getCode()) {
    KernelFacts code(draft, findNests(draft, options.plan), options.plan, names,
                     program);
    std::vector<OpFinding> findings;
    checkKernels(code, [](Operation *) { return true; }, findings);
    if (!loopmap::hasError(findings))
      foretellKernelFaults(options, code.analyses, names, program, findings);
    report(std::move(findings));
  }
  // The ops of the drafts do not outlive the schedule.
  refused.truncate(refusedAsWritten);
  reportLeftNests(schedule, reporter);
  hasReportedError |= schedule.hasError();
  scheduledOps.insert_range(findScheduledOps(schedule));
}

void RuleRunner::checkBackEnd(ArrayRef<Operation *> scope) {
  std::vector<OpFinding> findings;
  auto onMemrefs = llvm::filter_to_vector(
      scope, [&](Operation *op) { return !onTensors.contains(op); });
  foretellPtxErrors(options, onMemrefs, refused, program, findings);
  llvm::erase_if(nestsForLoopmap, holdsTensors);
  foretellPtxErrors({options.plan, Lowering::Loopmap}, nestsForLoopmap, refused,
                    program, findings);
  report(std::move(findings));
}

std::vector<OpFinding> RuleRunner::findHostFaults(ArrayRef<Operation *> scope) {
  std::vector<OpFinding> findings;
  HostFlows flows(program);
  // Which loops a policy maps does not depend on the policy, so this takes the
  // cheapest.
  PlanOptions plan = options.plan;
  if (plan.getGreedyPolicy())
    plan.map = MappingPolicy::OutermostFirst;
  for (Operation *function : llvm::make_filter_range(scope, hasBody)) {
    DenseSet<Operation *> nests;
    if (plan.map || plan.forDims || !plan.grid.empty())
      for (const LoopNest &nest : findNests(function, plan).mapped)
        nests.insert(nest.getRoot().op);
    if (!scheduledOps.empty())
      function->walk([&](Operation *op) {
        if (scheduledOps.contains(op))
          nests.insert(op);
      });
    checkHostCode({options, names, findings}, function, nests, flows);
  }
  return findings;
}
