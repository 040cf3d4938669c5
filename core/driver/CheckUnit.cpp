//===- CheckUnit.cpp - Runs the rules on one unit -------------------------===//

#include "core/driver/CheckUnit.h"
#include "core/edits/Rewrite.h"
#include "core/plan/DeviceCode.h"
#include "core/rules/CannotLower.h"
#include "core/schedule/GreedyMapper.h"

using namespace loopmap;

/// The fix holds the whole kernel, so only this many findings of a nest get it.
static constexpr size_t maxRewriteOffers = 8;

void UnitReport::append(const UnitReport &other) {
  llvm::append_range(findings, other.findings);
  unmappedNests += other.unmappedNests;
  hasDeviceCalls |= other.hasDeviceCalls;
}

void UnitReport::forEachRange(function_ref<void(TextRange &)> visit) {
  for (Finding &finding : findings)
    finding.forEachRange(visit);
}

ValueNames loopmap::getWrittenNames(const ParsedUnit &unit) {
  return [&unit](Value value) { return unit.getName(value); };
}

UnitReport loopmap::checkCode(const ParsedUnit &unit,
                              const CheckOptions &options, DeviceCode &code) {
  UnitReport report;
  std::vector<Finding> &findings = report.findings;
  if (!options.plan.map)
    report.unmappedNests = code.found.unmapped.size();
  for (KernelAnalysis &nest : code.nests) {
    report.hasDeviceCalls |= nest.getPlan()->hasCalls;
    size_t cured = checkNest(unit, options, nest, findings);
    if (cured != 0 && options.offerRewrites)
      if (auto fix = rewriteNest(unit, *nest.getPlan()->nest, options.plan))
        for (Finding &finding :
             MutableArrayRef(findings).take_back(cured).take_front(
                 maxRewriteOffers))
          finding.fixes.push_back(*fix);
  }
  for (KernelAnalysis &launch : code.launches)
    checkLaunch(unit, options, launch, findings);
  sortBySource(findings);
  return report;
}

UnitReport loopmap::checkUnit(const ParsedUnit &unit,
                              const CheckOptions &options,
                              ArrayRef<Operation *> scope) {
  UnitReport report;
  Callees callees;
  for (Operation *op : scope.empty() ? unit.getOps() : scope) {
    DeviceCode code(op, findNests(op, options.plan), options.plan,
                    getWrittenNames(unit), &callees);
    report.append(checkCode(unit, options, code));
  }
  sortBySource(report.findings);
  return report;
}

UnitReport loopmap::checkWithBackEnd(const ParsedUnit &unit,
                                     const CheckOptions &options,
                                     ArrayRef<Operation *> scope) {
  UnitReport report = checkUnit(unit, options, scope);
  foretellPtxErrors(unit, options, scope.empty() ? unit.getOps() : scope,
                    report.findings);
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
