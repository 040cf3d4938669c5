//===- ExplainDocument.cpp - The launches of a document -------------------===//

#include "core/features/commands/ExplainDocument.h"
#include "core/features/pipeline/Scheduling.h"
#include "core/features/pipeline/Tensors.h"

#include "core/analysis/plan/KernelFacts.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/check/CheckDocument.h"
#include "core/features/check/Contained.h"
#include "core/features/check/TextReporter.h"

#include <set>

using namespace loopmap;

/// Explains the kernels in `scope`, which are those of `draft` if there is one.
static UnitReport explainKernels(const ParsedUnit &unit,
                                 ArrayRef<Operation *> scope,
                                 const PlanOptions &options,
                                 const Schedule &schedule, const Draft *draft,
                                 ProgramFacts &program,
                                 ExplainedDocument &explained) {
  KernelFacts code(scope, findNests(scope, options), options,
                   getWrittenNames(unit), program);
  std::vector<SourceKernel> all = code.kernels;
  llvm::erase_if(code.kernels, [&](const SourceKernel &kernel) {
    const ScheduledNest *scheduled = schedule.lookup(kernel.root);
    return scheduled && scheduled->isFromShapes;
  });
  UnitReport report = checkCode(unit, {options, Lowering::Loopmap}, code);
  std::set<TextRange> faulty;
  for (const KernelVerdict &verdict : report.kernels)
    if (verdict.hasError)
      faulty.insert(verdict.range);
  for (const SourceKernel &kernel : all) {
    const LoopNest *nest = kernel.getPlan() ? kernel.getPlan()->nest : nullptr;
    std::vector<LaunchDescription> launches = describeKernel(kernel);
    if (const ScheduledNest *scheduled = schedule.lookup(kernel.root))
      launches.front().remarks.insert(launches.front().remarks.begin(),
                                      scheduled->reasons.begin(),
                                      scheduled->reasons.end());
    Operation *written = draft ? draft->written : kernel.root;
    for (LaunchDescription &launch : launches)
      explained.launches.push_back(
          {.range = unit.getLayout().toDocument(unit.getNameRange(written)),
           .description = std::move(launch),
           .unmeasured = nest && faulty.contains(unit.getNameRange(kernel.root))
                             ? "the nest has an error, and is not lowered"
                             : "",
           .extent = unit.getLayout().toDocument(
               unit.getRange(nest && !draft ? nest->getCode() : written)),
           .hasOwnKernel = nest && !nest->launch,
           .origin =
               unit.getLayout().toDocument(unit.getNameRange(kernel.root))});
  }
  return report;
}

static UnitReport explainUnit(const ParsedUnit &unit,
                              const PlanOptions &options,
                              ExplainedDocument &explained) {
  if (!unit.isValid())
    return checkContained(unit, {options, Lowering::Loopmap});
  UnitReport report;
  auto explain = [&] {
    SmallVector<Operation *> scope, onTensors;
    for (Operation *op : unit.getOps())
      (needsBufferization(op, options) ? onTensors : scope).push_back(op);
    ProgramFacts program = getProgramFacts(unit);
    report =
        explainKernels(unit, scope, options, {}, nullptr, program, explained);
    explained.left.count(unit, unit.getOps(), options);
    Schedule schedule =
        scheduleForTarget(scope, options, getWrittenNames(unit), program);
    // A loop that is mapped only to blocks may have got other kernels.
    for (const Draft &draft : schedule.drafts)
      if (draft.written->hasAttr(mappingAttrName))
        llvm::erase_if(explained.launches, [&](const ExplainedLaunch &launch) {
          return launch.range ==
                 unit.getLayout().toDocument(unit.getNameRange(draft.written));
        });
    for (const Draft &draft : schedule.drafts)
      report.append(explainKernels(unit, draft.code.get().getOperation(),
                                   options, schedule, &draft, program,
                                   explained));
    TextReporter reporter(unit);
    reportLeftNests(schedule, reporter);
    if (!onTensors.empty()) {
      ScheduledCopy copy(onTensors, options, reporter);
      report.append(explainKernels(unit, copy.getScope(), options,
                                   copy.getSchedule(), nullptr,
                                   copy.getProgram(), explained));
    }
    report.append(reporter.take());
  };
  if (auto crash =
          runContained(unit, "the analysis", getFirstPlace(unit), explain))
    return {{*crash}};
  llvm::append_range(report.findings, unit.getFindings(options.release));
  return report;
}

ExplainedDocument loopmap::explainDocument(Parser &parser,
                                           const Document &document,
                                           const PlanOptions &options) {
  ExplainedDocument explained;
  if (const std::optional<Finding> &rejection = document.getRejection())
    explained.findings.push_back(*rejection);
  Linker linker;
  (void)linker.update(document, options, &parser);
  for (const Unit &written : document.getUnits()) {
    ParsedUnit unit =
        parser.parseUnit(document, linker.link(document, written));
    UnitReport report = explainUnit(unit, options, explained);

    for (Finding &finding : report.findings) {
      if (finding.severity == Severity::Info && finding.rule != leftOnCpuRule)
        continue;
      moveToDocument(finding, unit.getLayout(), document);
      explained.findings.push_back(std::move(finding));
    }
  }

  llvm::stable_sort(explained.launches,
                    [](const ExplainedLaunch &a, const ExplainedLaunch &b) {
                      return a.range < b.range;
                    });
  return explained;
}
