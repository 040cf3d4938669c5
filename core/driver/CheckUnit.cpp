//===- CheckUnit.cpp - Runs the rules on one unit -------------------------===//

#include "core/driver/CheckUnit.h"
#include "core/edits/Rewrite.h"
#include "core/facts/Kernel.h"
#include "core/plan/LaunchPlan.h"
#include "core/schedule/GreedyMapper.h"

using namespace loopmap;

UnitReport loopmap::checkUnit(const ParsedUnit &unit,
                              const CheckOptions &options,
                              ArrayRef<Operation *> scope) {
  if (scope.empty())
    scope = unit.getOps();
  UnitReport report;
  std::vector<Finding> &findings = report.findings;
  FoundNests found = findNests(scope, options.plan);
  if (!options.plan.map)
    report.unmappedNests = found.unmapped.size();
  for (const LoopNest &nest : found.mapped) {
    if (!isSelected(nest, options.plan))
      continue;
    size_t cured = checkNest(unit, options, nest, findings);
    if (cured != 0 && options.offerRewrites)
      if (std::optional<Fix> fix = rewriteNest(unit, nest, options.plan))
        for (Finding &finding : MutableArrayRef(findings).take_back(cured))
          finding.fixes.push_back(*fix);
  }
  for (gpu::LaunchOp launch : findLaunches(scope))
    checkLaunch(unit, options, launch, found.mapped, findings);
  sortBySource(findings);
  return report;
}

std::optional<Fix> loopmap::rewriteAsLaunch(const ParsedUnit &unit,
                                            Operation *op,
                                            const PlanOptions &options) {
  Operation *outermost = getOutermostLoop(op);
  if (!outermost)
    return std::nullopt;
  for (const LoopNest &nest : findNests({outermost}, options).mapped)
    if (Operation *root = nest.getRoot().op; root->isAncestor(op))
      if (!hasError(
              checkUnit(unit, {options, Lowering::Loopmap}, {root}).findings))
        return rewriteNest(unit, nest, options);
  return std::nullopt;
}
