//===- LowerNests.cpp - Replaces nests with launches ----------------------===//

#include "core/lowering/LowerNests.h"
#include "core/lowering/KernelWriter.h"
#include "core/schedule/GreedyMapper.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/SetVector.h"

using namespace loopmap;

LogicalResult loopmap::lowerNests(ArrayRef<Operation *> scope,
                                  const PlanOptions &options) {
  // Plans and kernels refer to the results of other nests, so all are made
  // before any nest goes.
  FoundNests found = findNests(scope, options);
  ValueNames unnamed = [](Value) { return std::string("a value"); };
  SmallVector<LaunchPlan, 0> plans;
  for (const LoopNest &nest : found.mapped) {
    if (!isSelected(nest, options))
      continue;
    LaunchPlan &plan = plans.emplace_back(planLaunch(nest, options, unnamed));
    if (!plan.obstacles.empty())
      return plan.obstacles[0].op->emitError(plan.obstacles[0].message);
  }
  auto results = llvm::map_to_vector(plans, writeKernel);

  llvm::SetVector<Operation *> parents;
  for (auto [plan, values] : llvm::zip(plans, results))
    plan.nest->getRoot().op->replaceAllUsesWith(values);
  for (const LaunchPlan &plan : plans) {
    Operation *root = plan.nest->getRoot().op;
    parents.insert(plan.nest->launch ? plan.nest->launch : root->getParentOp());
    root->erase();
  }
  for (Operation *parent : parents)
    if (holdsOp(parent,
                [](Operation *op) {
                  auto launch = dyn_cast<gpu::LaunchOp>(op);
                  return launch && failed(legalizeAffineOps(launch));
                }) ||
        failed(verify(parent)))
      return failure();
  return success();
}
