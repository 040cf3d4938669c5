//===- Scheduling.cpp - What the policy `auto` would make of a nest -------===//

#include "core/features/ide/Scheduling.h"
#include "core/compile/fusion/Untiling.h"
#include "core/features/check/CheckUnit.h"
#include "core/features/check/Linker.h"
#include "core/features/commands/MapDocument.h"
#include "core/features/edits/Reprint.h"
#include "core/features/edits/ScheduleText.h"
#include "core/features/ide/NearestNest.h"
#include "core/features/pipeline/Scheduling.h"

using namespace loopmap;

bool loopmap::startsSchedule(Operation *op) {
  return mayBeScheduled(op) || (op->getName().getDialectNamespace() == "tosa" &&
                                !op->hasTrait<OpTrait::ConstantLike>());
}

/// The outermost loop or linalg op that is or holds `op`. Null if there is
/// none, or if `op` stands in a kernel.
static Operation *findSchedulingRoot(Operation *op) {
  Operation *root = nullptr;
  for (; op; op = op->getParentOp()) {
    if (isa<gpu::LaunchOp, gpu::GPUModuleOp>(op) ||
        (isParallelLoop(op) && op->hasAttr(mappingAttrName) &&
         !leavesThreadsOpen(op)))
      return nullptr;
    if (startsSchedule(op))
      root = op;
  }
  return root;
}

std::optional<UnitView>
loopmap::findViewToSchedule(Analysis &analysis, size_t offset,
                            const PlanOptions &options) {
  auto hasRoot = [&](const std::optional<UnitView> &view) {
    return view && view->parsed->isValid() &&
           findSchedulingRoot(view->findOp(offset));
  };
  // The first view is at hand, and the second may need parsing.
  std::optional<UnitView> view = analysis.findLinkedView(offset, options);
  const Document &document = analysis.getDocument();
  if (!hasRoot(view) ||
      isCalledFromKernel(document, *document.findUnit(offset)))
    return std::nullopt;
  view = analysis.findLinkedView(offset, options, Linker::Bodies::All);
  return hasRoot(view) ? view : std::nullopt;
}

static PlanOptions withAutoPolicy(PlanOptions options) {
  options.map = MappingPolicy::Auto;
  return options;
}

ScheduledKernels::ScheduledKernels(const ParsedUnit &unit,
                                   ArrayRef<Operation *> scope,
                                   const PlanOptions &given)
    : options(withAutoPolicy(given)), program(getProgramFacts(unit)),
      reporter(unit) {
  ValueNames names = getWrittenNames(unit);
  if (scope.size() != 1 || !needsBufferization(scope.front(), options)) {
    schedule = scheduleForTarget(scope, options, names, program);
    facts.emplace(schedule.getCode(), readNests(schedule.getCode(), options),
                  options, names, program);
    return;
  }
  copy.emplace(scope, options, reporter);
  SmallVector<Operation *> roots;
  for (Operation *function : copy->getScope())
    function->walk([&](LoopLikeOpInterface loop) {
      if (copy->getSchedule().lookup(loop))
        roots.push_back(loop);
    });
  facts.emplace(roots, readNests(roots, options), options, names,
                copy->getProgram());
}

std::vector<ShownLaunch>
ScheduledKernels::show(const SourceKernel &kernel) const {
  std::vector<ShownLaunch> launches = showLaunches(kernel, {options});
  for (ShownLaunch &launch : launches)
    launch.assumedPolicy = MappingPolicy::Auto;
  if (const ScheduledNest *nest = getSchedule().lookup(kernel.root)) {
    std::vector<std::string> &remarks = launches.front().description.remarks;
    remarks.insert(remarks.begin(), nest->reasons.begin(), nest->reasons.end());
  }
  return launches;
}

ScheduleAccount loopmap::describeSchedule(const ParsedUnit &unit, Operation *op,
                                          const PlanOptions &options) {
  ScheduledKernels scheduled(unit, findSchedulingRoot(op), options);
  const Schedule &schedule = scheduled.getSchedule();
  auto concerns = [&](Operation *written) {
    return written->isAncestor(op) || op->isAncestor(written);
  };
  ScheduleAccount account;
  if (scheduled.isOfCopy()) {
    auto isInOp = [&](std::optional<TextRange> place) {
      return place && unit.getRange(op).touches(place->begin);
    };
    for (const SourceKernel &kernel : scheduled.getFacts().kernels) {
      const ScheduledNest &nest = *schedule.lookup(kernel.root);
      if (isInOp(unit.findRange(kernel.root->getLoc())) ||
          llvm::any_of(nest.places, [&](Location place) {
            return isInOp(unit.findRange(place));
          }))
        account.launches.emplace_back(
            describeKernel(kernel).front().getSummary(), nest.reasons);
    }
    for (const Finding &finding : scheduled.takeFindings())
      if (account.launches.empty() && isInOp(finding.range))
        account.left = finding.message;
    return account;
  }
  for (const Draft &draft : schedule.drafts)
    for (const SourceKernel &kernel : scheduled.getFacts().kernels)
      if (concerns(draft.written) && draft.code.get()->isAncestor(kernel.root))
        account.launches.emplace_back(
            describeKernel(kernel).front().getSummary(),
            schedule.lookup(kernel.root)->reasons);
  for (const LeftNest &left : schedule.left)
    if (account.launches.empty() && concerns(left.op))
      account.left = left.reason;
  return account;
}

std::optional<Fix> loopmap::suggestScheduleAttr(const ParsedUnit &unit,
                                                Operation *op,
                                                const PlanOptions &options) {
  if (op->getName().getDialectNamespace() != "linalg")
    return std::nullopt;
  ScheduledKernels scheduled(unit, findSchedulingRoot(op), options);
  for (const ScheduledNest &nest : scheduled.getSchedule().nests)
    if (!nest.schedule.empty() &&
        unit.findRange(nest.places.front()) == unit.findRange(op->getLoc()))
      if (auto edits = setScheduleAttr(unit, op, nest.schedule, nest.reasons);
          !edits.empty())
        return Fix{"Write the schedule " + nest.schedule, /*safe=*/false,
                   edits};
  return std::nullopt;
}

/// Over a block for each iteration, which is what the other policies give.
static std::string describeGain(const Schedule &schedule) {
  Estimate before, after;
  for (const ScheduledNest &nest : schedule.nests) {
    before.instructions += nest.untiled.instructions;
    before.sectors += nest.untiled.sectors;
    after.instructions += nest.cost.instructions;
    after.sectors += nest.cost.sectors;
  }
  SmallVector<std::string> gains;
  auto addGain = [&](double old, double now, StringRef what) {
    if (now > 0 && old >= 1.1 * now)
      gains.push_back(llvm::formatv(old < 10 * now ? "{0:f1}× fewer {1}"
                                                   : "{0:f0}× fewer {1}",
                                    old / now, what));
  };
  addGain(before.instructions, after.instructions, "instructions");
  addGain(before.sectors, after.sectors, "sectors");
  return gains.empty() ? "" : ": about " + llvm::join(gains, ", ");
}

std::optional<Fix> loopmap::suggestSchedule(const ParsedUnit &unit,
                                            Operation *op, PlanOptions options,
                                            Lowering lowering) {
  options.map = MappingPolicy::Auto;
  if (needsBufferization(op, options)) {
    Operation *function = op->getParentOfType<func::FuncOp>();
    MappedDocument mapped = scheduleTensors(unit, function, options);
    if (mapped.edits.empty())
      return std::nullopt;
    return Fix{llvm::formatv("Map to GPU (auto: the function as {0}{1})",
                             countOf(mapped.nestsForLoopmap, "kernel"),
                             lowering == Lowering::Upstream
                                 ? "; needs Loopmap's lowering"
                                 : ""),
               /*safe=*/false, std::move(mapped.edits)};
  }
  ProgramFacts program = getProgramFacts(unit);
  Schedule schedule = scheduleForTarget(findSchedulingRoot(op), options,
                                        getWrittenNames(unit), program);
  if (schedule.drafts.empty())
    return std::nullopt;
  Fix fix{"Map to GPU (auto" + describeGain(schedule)};
  if (lowering == Lowering::Upstream &&
      countNestsForLoopmap(schedule.getCode(), options, program) != 0)
    fix.title += "; needs Loopmap's lowering";
  fix.title += ")";
  Reprinter reprinter(unit, options.release);
  for (Draft &draft : schedule.drafts)
    if (failed(reprinter.add(std::move(draft))))
      return std::nullopt;
  fix.edits = reprinter.takeEdits();
  return fix;
}
