//===- ExplainDocument.cpp - The launches of a document -------------------===//

#include "core/driver/ExplainDocument.h"

#include "core/driver/CheckDocument.h"
#include "core/driver/Contained.h"
#include "core/plan/KernelSet.h"
#include "core/schedule/GreedyMapper.h"

#include <set>

using namespace loopmap;

static UnitReport explainUnit(const ParsedUnit &unit,
                              const PlanOptions &options,
                              ExplainedDocument &explained) {
  if (!unit.isValid())
    return checkContained(unit, {options, Lowering::Loopmap});
  UnitReport report;
  auto explain = [&] {
    Surroundings surroundings;
    KernelSet code(unit.getOps(), findNests(unit.getOps(), options), options,
                   getWrittenNames(unit), surroundings);
    report = checkCode(unit, {options, Lowering::Loopmap}, code);
    explained.left.count(unit.getOps(), options);
    std::set<TextRange> faulty;
    for (const KernelVerdict &verdict : report.kernels)
      if (verdict.hasError)
        faulty.insert(verdict.range);
    for (const DeviceKernel &kernel : code.kernels) {
      const LoopNest *nest =
          kernel.getPlan() ? kernel.getPlan()->nest : nullptr;
      TextRange range = unit.getNameRange(kernel.root);
      for (LaunchDescription &launch : describeKernel(kernel))
        explained.launches.push_back(
            {.range = unit.getLayout().toDocument(range),
             .description = std::move(launch),
             .unmeasured = nest && faulty.contains(range)
                               ? "the nest has an error, and is not lowered"
                               : "",
             .extent = unit.getLayout().toDocument(
                 unit.getRange(nest ? nest->getCode() : kernel.root)),
             .hasOwnKernel = nest && !nest->launch});
    }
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
