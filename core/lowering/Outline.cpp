//===- Outline.cpp - From gpu.launch to kernel functions ------------------===//

#include "core/lowering/Outline.h"

#include "core/facts/Effects.h"

#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "llvm/ADT/StringSet.h"

using namespace loopmap;

/// A function that the kernel calls has no argument for the host's buffer.
static LogicalResult checkCallees(gpu::LaunchOp launch) {
  SmallVector<Operation *> pending{launch};
  DenseSet<Operation *> seen;
  auto visit = [&](Operation *op) -> WalkResult {
    if (auto call = dyn_cast<CallOpInterface>(op))
      if (Operation *callee = call.resolveCallable();
          callee && seen.insert(callee).second)
        pending.push_back(callee);
    if (auto use = dyn_cast<memref::GetGlobalOp>(op);
        use && needsHostsGlobal(use))
      return use.emitError("a kernel calls this function, and would get its "
                           "own copy of @")
             << use.getName() << "; pass the buffer as an argument";
    return WalkResult::advance();
  };
  while (!pending.empty())
    if (pending.pop_back_val()->walk(visit).wasInterrupted())
      return failure();
  return success();
}

static LogicalResult prepareLaunch(gpu::LaunchOp launch) {
  launch.walk([&](memref::GetGlobalOp use) {
    if (needsHostsGlobal(use))
      use->moveBefore(launch);
  });
  if (failed(checkCallees(launch)))
    return failure();
  // As parameters, constants would hide sizes and strides from the back end.
  return sinkOperationsIntoLaunchOp(launch, [](Operation *op) {
    auto use = dyn_cast<memref::GetGlobalOp>(op);
    return use ? !needsHostsGlobal(use) : matchPattern(op, m_Constant());
  });
}

static LogicalResult outlineInModule(ModuleOp module) {
  llvm::StringSet<> names;
  bool hasLaunch = false;
  WalkResult prepared = module.walk([&](gpu::LaunchOp launch) -> WalkResult {
    if (launch->getParentOfType<ModuleOp>() != module)
      return WalkResult::advance();
    hasLaunch = true;
    auto function = launch->getParentOfType<FunctionOpInterface>();
    if (!function)
      return launch.emitError("only a launch in a function can be outlined");
    if (!launch.getFunction()) {
      // PTX takes fewer characters in a name than MLIR does.
      std::string stem = (function.getName() + "_kernel").str();
      std::ranges::replace_if(stem, std::not_fn(llvm::isAlnum), '_');
      if (llvm::isDigit(stem.front()))
        stem.insert(0, "_");
      std::string name = stem;
      for (int count = 1; !names.insert(name).second; ++count)
        name = stem + "_" + std::to_string(count);
      launch.setFunction(name);
    }
    return prepareLaunch(launch);
  });
  if (prepared.wasInterrupted() || !hasLaunch)
    return failure(prepared.wasInterrupted());

  PassManager passes(module.getContext());
  passes.addPass(createGpuKernelOutliningPass());
  return passes.run(module);
}

LogicalResult loopmap::outlineLaunches(ModuleOp module) {
  // The pass takes only the functions that are directly in its module.
  return failure(module
                     .walk([](ModuleOp nested) -> WalkResult {
                       return failed(outlineInModule(nested))
                                  ? WalkResult::interrupt()
                                  : WalkResult::advance();
                     })
                     .wasInterrupted());
}
