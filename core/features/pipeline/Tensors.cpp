//===- Tensors.cpp - The pipeline's first step, for code on tensors -------===//

#include "core/features/pipeline/Tensors.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/pipeline/Scheduling.h"

using namespace loopmap;

static func::FuncOp getEnclosingFunction(Operation *op) {
  auto function = dyn_cast<func::FuncOp>(op);
  return function ? function : op->getParentOfType<func::FuncOp>();
}

static DenseSet<Operation *> findNestRoots(Operation *function,
                                           PlanOptions options) {
  // Which loops a policy maps does not depend on the policy.
  if (options.getGreedyPolicy())
    options.map = MappingPolicy::OutermostFirst;
  DenseSet<Operation *> roots;
  for (const LoopNest &nest : findNests(function, options).mapped)
    roots.insert(nest.getRoot().op);
  return roots;
}

bool loopmap::needsBufferization(Operation *op, const PlanOptions &options) {
  func::FuncOp function = getEnclosingFunction(op);
  if (!function || !isa_and_present<ModuleOp>(function->getParentOp()) ||
      !holdsTensors(function))
    return false;
  DenseSet<Operation *> roots = findNestRoots(function, options);
  return hasKernelOnTensors(
      function, options, [&](Operation *loop) { return roots.contains(loop); });
}

/// Puts the names of the values in `mapping` into their copies' locations.
static void nameCopies(const IRMapping &mapping, const ValueNames &names) {
  for (auto [original, copy] : mapping.getValueMap()) {
    std::string name = names(original);
    StringRef stem = StringRef(name).split('#').first;
    if (stem.consume_front("%") && !stem.empty() &&
        !llvm::isDigit(stem.front()))
      copy.setLoc(NameLoc::get(StringAttr::get(copy.getContext(), stem),
                               getPlace(original.getLoc())));
  }
}

/// The reporter knows the user's ops by their addresses, so those must not be
/// freed, and used again, while it lives.
static void replaceWithCopies(func::FuncOp function, PipelineRun &run) {
  ValueNames names = run.reporter.getNames();
  SmallVector<std::pair<Operation *, Operation *>> pairs;
  for (Operation &op : function.getOps()) {
    IRMapping mapping;
    pairs.emplace_back(&op, op.clone(mapping));
    nameCopies(mapping, names);
  }
  for (auto [op, copy] : pairs) {
    OpBuilder(op).insert(copy);
    op->replaceAllUsesWith(copy);
    op->dropAllReferences();
    op->remove();
    run.replacedOps.emplace_back(op);
  }
}

LogicalResult loopmap::bufferizeScope(PipelineRun &run) {
  const PlanOptions &plan = run.options.check.plan;
  llvm::MapVector<Operation *, SetVector<func::FuncOp>> byModule;
  SetVector<Operation *> scope;
  // A pass that runs on a function must not change the module around it.
  for (Operation *op : run.scope) {
    if (!isa<ModuleOp>(run.root) ||
        !(needsBufferization(op, plan) ||
          (run.options.bufferizesAll && isa<func::FuncOp>(op) &&
           isa<ModuleOp>(op->getParentOp()) && holdsTensors(op)))) {
      scope.insert(op);
      continue;
    }
    func::FuncOp function = getEnclosingFunction(op);
    scope.insert(function);
    byModule[function->getParentOp()].insert(function);
  }
  if (byModule.empty())
    return success();

  for (auto &[module, functions] : byModule) {
    // A call must change with its callee.
    if (run.options.signatures == Signatures::Converted &&
        holdsOp(module, [](Operation *op) {
          return isa<CallOpInterface>(op) && holdsTensors(op);
        }))
      for (func::FuncOp function :
           cast<ModuleOp>(module).getOps<func::FuncOp>())
        if (holdsTensors(function))
          functions.insert(function);
    run.bufferized.insert_range(functions);
  }
  scope.remove_if([&](Operation *op) {
    return run.bufferized.contains(op->getParentOfType<func::FuncOp>());
  });
  run.scope = llvm::to_vector(scope);
  for (auto &[module, functions] : byModule) {
    for (func::FuncOp function : functions)
      replaceWithCopies(function, run);
    run.reporter.forgetNames();
    if (failed(bufferize(functions.getArrayRef(), plan, run.options.signatures,
                         run.fused)))
      return failure();
  }
  if (!plan.schedules())
    placeBuffers(run);
  return success();
}

LogicalResult loopmap::reportKeptTensors(PipelineRun &run) {
  SetVector<Operation *> functions;
  for (Operation *op : run.scope)
    if (needsBufferization(op, run.options.check.plan))
      functions.insert(getEnclosingFunction(op));
  for (Operation *function : functions)
    run.reporter.add(OpFinding{
        leftOnCpuRule, Severity::Info, Anchor(function),
        run.options.keepsIR
            ? "this function stays on tensors: its text is to be kept, and "
              "bufferization would rewrite its signature, its body and its "
              "calls; lower it without --keep-text, in a chunk that MLIR 22 "
              "can print"
            : "this function stays on tensors, as upstream's lowering does not "
              "bufferize; use --with loopmap, or run --one-shot-bufferize "
              "first"});
  return success();
}

void loopmap::placeBuffers(PipelineRun &run) {
  const PlanOptions &plan = run.options.check.plan;
  // Otherwise the copies to the device, or a later run, decide.
  bool onDevice = plan.memory == HostMemory::Reachable &&
                  run.options.signatures == Signatures::Converted;
  for (Operation *function : run.bufferized) {
    DenseSet<Operation *> roots = findNestRoots(function, plan);
    placeNewBuffers(cast<func::FuncOp>(function), onDevice, [&](Operation *op) {
      while (op && !roots.contains(op) && !isa<gpu::LaunchOp>(op))
        op = op->getParentOp();
      return op != nullptr;
    });
  }
}

ScheduledCopy::ScheduledCopy(ArrayRef<Operation *> functions,
                             const PlanOptions &options, Reporter &reporter,
                             Signatures signatures) {
  Operation *root = functions.front();
  while (root->getParentOp())
    root = root->getParentOp();
  IRMapping copies;
  module = root->clone(copies);
  nameCopies(copies, reporter.getNames());

  PipelineOptions steps{.last = PipelineStep::Schedule,
                        .signatures = signatures};
  steps.check.plan = options;
  PipelineRun run(*module, steps, reporter);
  run.scope = llvm::map_to_vector(functions, [&](Operation *op) {
    return copies.lookup(getEnclosingFunction(op).getOperation());
  });
  ScopedDiagnosticHandler handler(root->getContext(), [&](Diagnostic &failure) {
    if (failure.getSeverity() == DiagnosticSeverity::Error)
      reportAt(reporter, failure.getLocation(), "cannot-lower", Severity::Error,
               run.stage->work.str() + " fails: " + failure.str());
  });
  PassManager passes(root->getContext());
  passes.enableVerifier(false);
  buildPipeline(passes, run);
  if (succeeded(passes.run(*module))) {
    scope = std::move(run.scope);
    schedule = std::move(run.schedule);
  }
  reporter.forgetNames();
  program.emplace(*module);
}
