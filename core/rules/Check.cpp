//===- Check.cpp - Runs every rule on a unit ------------------------------===//

#include "core/lowering/LowerUnit.h"
#include "core/rules/KernelRule.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace loopmap;

static void checkMappings(MappingContext context) {
#define MAPPING_RULE(id, function)                                             \
  context.rule = id;                                                           \
  function(context);
#include "core/rules/Rules.def"
}

static void predictUpstream(const NestContext &nest) {
  UpstreamModel model(nest.plan);
  SmallVector<Consequence> consequences;
  UpstreamContext context{nest, model, consequences};
#define UPSTREAM_RULE(id, function)                                            \
  context.rule = id;                                                           \
  function(context);
#include "core/rules/Rules.def"
  context.completeMessages();
}

static void checkNest(const MappingContext &mappings) {
  std::vector<Finding> &findings = mappings.findings;
  size_t first = findings.size();
  checkMappings(mappings);
  LaunchPlan plan =
      planLaunch(mappings.nest, mappings.options.plan, mappings.names);
  NestContext context{mappings, plan};
  bool hasValidMappings = findings.size() == first;
#define NEST_RULE(id, function)                                                \
  context.rule = id;                                                           \
  if (hasValidMappings)                                                        \
    function(context);
#include "core/rules/Rules.def"
  if (hasValidMappings) {
    Kernel kernel(context.nest);
    checkKernel(context, kernel, &plan);
  }
  if (context.options.lowering != Lowering::Upstream)
    return;

  bool isLowerable =
      plan.obstacles.empty() && !hasError(ArrayRef(findings).drop_front(first));
  first = findings.size();
  predictUpstream(context);
  if (!context.options.offerRewrites || !isLowerable ||
      first == findings.size())
    return;
  if (auto fix = rewriteNest(context.unit, context.nest, context.options.plan))
    for (Finding &finding : llvm::drop_begin(findings, first))
      finding.fixes.push_back(*fix);
}

static void sortBySource(std::vector<Finding> &findings) {
  llvm::stable_sort(findings, [](const Finding &a, const Finding &b) {
    return a.range.begin < b.range.begin;
  });
}

UnitReport loopmap::checkUnit(const ParsedUnit &unit,
                              const CheckOptions &options,
                              ArrayRef<Operation *> scope) {
  UnitReport report;
  ValueNames names = [&](Value value) { return unit.getName(value); };
  RuleContext context{unit, options, names, report.findings};
  FoundNests found =
      findNests(scope.empty() ? unit.getOps() : scope, options.plan);
  if (!options.plan.map)
    report.unmappedNests = found.unmapped.size();
  for (const LoopNest &nest : found.mapped)
    if (isSelected(nest, options.plan))
      checkNest({context, nest});
  for (gpu::LaunchOp launch :
       findLaunches(scope.empty() ? unit.getOps() : scope)) {
    Kernel kernel(launch, found.mapped);
    checkKernel(context, kernel, nullptr);
  }
  sortBySource(report.findings);
  return report;
}

UnitReport loopmap::checkInvalidUnit(const ParsedUnit &unit,
                                     const CheckOptions &options) {
  UnitReport report{unit.getFindings()};
  if (!unit.getModule())
    return report;
  ValueNames names = [&](Value value) { return unit.getName(value); };
  unit.getModule().walk([&](scf::ForallOp loop) {
    auto rejection =
        llvm::find_if(report.findings, [&](const Finding &finding) {
          return finding.rule == "syntax" &&
                 finding.range.touches(unit.getNameRange(loop).begin) &&
                 StringRef(finding.message).contains("mapping");
        });
    if (rejection == report.findings.end())
      return;
    std::vector<Finding> findings;
    for (const LoopNest &nest : findNests({loop}, {}).mapped)
      checkMappings({{unit, options, names, findings}, nest});
    if (findings.empty())
      return;
    for (Finding &finding : findings)
      finding.notes.push_back(
          {rejection->range, "MLIR rejects this loop: " + rejection->message});
    report.findings.erase(rejection);
    llvm::append_range(report.findings, findings);
  });
  sortBySource(report.findings);
  return report;
}
