//===- ExplainDocument.cpp - The launches of a document -------------------===//

#include "core/driver/ExplainDocument.h"

#include "core/driver/CheckDocument.h"
#include "core/schedule/GreedyMapper.h"

using namespace loopmap;

static void explainUnit(const ParsedUnit &unit, const PlanOptions &options,
                        std::vector<ExplainedLaunch> &launches) {
  ValueNames names = [&](Value value) { return unit.getName(value); };
  FoundNests nests = findNests(unit.getOps(), options);
  for (const LoopNest &nest : nests.mapped)
    for (LaunchDescription &launch :
         describePlan(planLaunch(nest, options, names), names))
      launches.push_back(
          {unit.getLayout().toDocument(unit.getNameRange(launch.root)),
           std::move(launch)});
}

ExplainedDocument loopmap::explainDocument(Parser &parser,
                                           const Document &document,
                                           const PlanOptions &options) {
  ExplainedDocument explained;
  if (const std::optional<Finding> &rejection = document.getRejection())
    explained.findings.push_back(*rejection);
  for (const Unit &written : document.getUnits()) {
    ParsedUnit unit = parser.parseUnit(document, written);
    UnitReport report = checkContained(unit, {options, Lowering::Loopmap});
    // The check has made the same plans, and reported any crash in them.
    if (unit.isValid() && !unit.hasCrashed())
      explainUnit(unit, options, explained.launches);
    explained.unmappedNests += report.unmappedNests;
    for (Finding &finding : report.findings) {
      if (finding.severity == Severity::Info)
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
