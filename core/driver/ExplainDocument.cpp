//===- ExplainDocument.cpp - The launches of a document -------------------===//

#include "core/driver/ExplainDocument.h"

#include "core/driver/CheckCallees.h"
#include "core/driver/CheckDocument.h"
#include "core/driver/Contained.h"
#include "core/plan/DeviceCode.h"
#include "core/schedule/GreedyMapper.h"

using namespace loopmap;

static UnitReport explainUnit(const ParsedUnit &unit,
                              const PlanOptions &options,
                              std::vector<ExplainedLaunch> &launches) {
  if (!unit.isValid())
    return checkContained(unit, {options, Lowering::Loopmap});
  UnitReport report;
  auto explain = [&] {
    ValueNames names = getWrittenNames(unit);
    DeviceCode code(unit.getOps(), findNests(unit.getOps(), options), options,
                    names);
    for (const KernelAnalysis &nest : code.nests)
      for (LaunchDescription &launch : describePlan(*nest.getPlan(), names))
        launches.push_back(
            {unit.getLayout().toDocument(unit.getNameRange(launch.root)),
             std::move(launch)});
    report = checkCode(unit, {options, Lowering::Loopmap}, code);
  };
  if (auto crash =
          runContained(unit, "the analysis", getFirstPlace(unit), explain))
    return {{*crash}};
  llvm::append_range(report.findings, unit.getFindings());
  return report;
}

ExplainedDocument loopmap::explainDocument(Parser &parser,
                                           const Document &document,
                                           const PlanOptions &options) {
  ExplainedDocument explained;
  if (const std::optional<Finding> &rejection = document.getRejection())
    explained.findings.push_back(*rejection);
  SmallVector<const Unit *> callers;
  for (const Unit &written : document.getUnits()) {
    ParsedUnit unit = parser.parseUnit(document, written);
    UnitReport report = explainUnit(unit, options, explained.launches);
    if (report.hasDeviceCalls)
      callers.push_back(&written);
    explained.unmappedNests += report.unmappedNests;
    for (Finding &finding : report.findings) {
      if (finding.severity == Severity::Info)
        continue;
      moveToDocument(finding, unit.getLayout(), document);
      explained.findings.push_back(std::move(finding));
    }
  }
  checkCallees(parser, document, callers, options, explained.findings);
  llvm::stable_sort(explained.launches,
                    [](const ExplainedLaunch &a, const ExplainedLaunch &b) {
                      return a.range < b.range;
                    });
  return explained;
}
