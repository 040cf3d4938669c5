//===- Barriers.cpp - Whether all threads reach a barrier -----------------===//

#include "core/analysis/proof/Barriers.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/Raising.h"
#include "core/analysis/proof/AnyLaunch.h"
#include "core/analysis/proof/HiddenControl.h"
#include "core/analysis/proof/Needs.h"
#include "core/analysis/proof/Witnesses.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

namespace {
/// Looks for two threads, in the same iteration of all sequential loops, of
/// which only the first gets to an op that needs them both.
struct BarrierCheck {
  Kernel &kernel;
  const ValueNames &names;
  Budget budget;
  BarrierReport report;
  OpenQuestions open{kernel, budget, report.doubt};
  /// One finding of that is enough.
  bool hasPartialWarp = false;

  /// Without `lanes`, `op` needs the whole block.
  void check(Operation *op, std::optional<Linear> lanes);
  void checkLastWarp(Operation *op);
  std::optional<Linear> getLinearThreadId(const Scope &innermost);
};
} // namespace

/// How many lanes, from the first, must run `op`. Nothing if it takes whichever
/// are active, or if it does not say.
static std::optional<Linear> getNeededLanes(IndexModel &model, Operation *op) {
  if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op))
    return model.get(Value(shuffle.getWidth()));
  if (auto rotate = dyn_cast<gpu::RotateOp>(op))
    return rotate.getWidth();
  auto reduce = dyn_cast<gpu::SubgroupReduceOp>(op);
  StringRef name = op->getName().getStringRef();
  bool hasFullMask = name.starts_with("nvvm.") && op->getNumOperands() != 0 &&
                     model.get(op->getOperand(name == "nvvm.redux.sync")) == -1;
  if (getGpuOp(op).needsAllLanes || hasFullMask ||
      (name == "nvvm.elect.sync" && op->getNumOperands() == 0) ||
      (reduce && reduce.getUniform()))
    return model.getWarpSize() * warpsPerGroup;
  return std::nullopt;
}

/// Within its warp, if a loop over warps lies around `innermost`.
std::optional<Linear> BarrierCheck::getLinearThreadId(const Scope &innermost) {
  if (!kernel.getNest())
    return kernel.model.getLinearThreadId(kernel.getLaunch());
  Linear id;
  for (const Scope *scope = &innermost; scope; scope = scope->parent) {
    for (auto [dim, counter] : llvm::enumerate(scope->counters)) {
      Level level = kernel.getProcessor(*scope, dim).level;
      if (level != Level::Thread && level != Level::Lane)
        continue;
      if (!kernel.threadWeights.contains(counter.var))
        return std::nullopt;
      id.add(Linear::of(counter.var), kernel.threadWeights[counter.var]);
    }
  }
  return id;
}

void BarrierCheck::check(Operation *op, std::optional<Linear> lanes) {
  IndexModel &model = kernel.model;
  VarTable &vars = model.vars;
  const Scope &innermost = model.getScope(op->getBlock());
  bool isOfWarp = getGpuOp(op).crew != GpuOp::ConvergenceScope::Warpgroup;
  const Scope *threads = nullptr;
  SmallVector<Var> equal;
  for (const Scope *scope = &innermost; scope; scope = scope->parent) {
    for (auto [dim, counter] : llvm::enumerate(scope->counters)) {
      Processor processor = kernel.getProcessor(*scope, dim);
      if (processor.isInBlock() &&
          (!lanes ||
           processor.level > (isOfWarp ? Level::Warp : Level::Warpgroup)))
        threads = scope;
      else
        equal.push_back(counter.var);
    }
  }

  for (const Scope *scope = &innermost; threads && scope != threads;
       scope = scope->parent) {
    // No barrier waits for a thread that has exited.
    if (kernel.isDistributed(*scope) ||
        (!lanes && scope->getOp()->hasAttr(exitAttrName)))
      continue;
    TwoRuns runs(model, threads->depth - 1, equal, getSourceFinder(kernel));
    Linear turnsAway = -1;
    for (const Linear &condition : scope->conditions)
      if (Linear copy = runs.inSecond(condition); copy != condition)
        turnsAway = vars.max(turnsAway, negateCondition(copy));
    if (turnsAway == -1)
      continue;
    SmallVector<Linear> conditions, onTheWay;
    innermost.collectConditions(conditions);
    scope->parent->collectConditions(onTheWay);
    for (const Linear &condition : onTheWay)
      conditions.push_back(runs.inSecond(condition));
    std::optional<Linear> id =
        lanes ? getLinearThreadId(innermost) : std::nullopt;
    if (id) {
      int64_t width = model.getWarpSize() * (isOfWarp ? 1 : warpsPerGroup);
      Linear lane = runs.inSecond(*id) - vars.floorDiv(*id, width) * width;
      conditions.append({lane, vars.min(*lanes, width) - 1 - lane});
    }

    runs.require(turnsAway);
    for (const Linear &condition : conditions)
      runs.require(condition);
    runs.addFacts(op, scope->getOp());
    Solution solution = runs.solve(budget);
    if (solution.verdict == Verdict::Absent)
      continue;
    FaultQuery query = runs.getQuery();
    llvm::erase(query.reach, turnsAway);
    solution = solveForAnyLaunch(kernel, query, std::move(solution), budget);
    if (solution.verdict == Verdict::Unknown || (lanes && !id)) {
      if (!report.doubt.isFinal() &&
          kernel.uniformity.mayDivert(scope->getOp()))
        open.add(solution.verdict == Verdict::Unknown
                     ? explainUnknown(model, solution, op)
                     : UnknownReason{UnknownCause::UnknownWarps, op},
                 query);
      continue;
    }
    // The threads that turn away may have ended, or may wait elsewhere.
    if (Operation *unknown = findHiddenExit(kernel, op))
      return open.add({UnknownCause::HiddenControl, unknown});
    auto [first, second] =
        getWorkers(kernel, runs, solution, *scope, *scope, names);
    bool isLoop = !scope->counters.empty();
    return report.divergent.push_back(
        {op, scope->getOp(),
         llvm::formatv("{0} reaches this {1}{2} {3} {4}{5}{6}",
                       describeWorker(first), op->getName().getStringRef(),
                       isLoop ? " more often than" : ", but",
                       getLevelName(second.positions.back()),
                       describeFinest(second), isLoop ? "" : " does not",
                       describeSymbols(model, solution, names))});
  }
}

/// A block may end in the middle of a warp, or of a warpgroup.
void BarrierCheck::checkLastWarp(Operation *op) {
  IndexModel &model = kernel.model;
  VarTable &vars = model.vars;
  StringRef name = op->getName().getStringRef();
  bool isOfGroup =
      name == "nvgpu.warpgroup.mma" || name == "nvvm.wgmma.mma_async";
  int64_t width = model.getWarpSize() * (isOfGroup ? warpsPerGroup : 1);
  auto [x, y, z] = kernel.getLaunch().getBlockSizeOperandValues();
  Linear threads =
      vars.multiply(vars.multiply(model.get(x), model.get(y)), model.get(z));
  std::optional<int64_t> rest = vars.mod(threads, width).getConstant();
  if (!rest)
    report.assumedMultiple = std::max(report.assumedMultiple, width);
  if (!rest || *rest == 0 || hasPartialWarp)
    return;
  const Scope &scope = model.getScope(op->getBlock());
  SmallVector<Linear> facts,
      conditions = {*getLinearThreadId(scope) - threads + *rest};
  scope.collectConditions(conditions);
  model.collectFacts(op, facts);
  addRelatedFacts(vars, facts, conditions);
  Solution solution = solve(vars, conditions, budget);
  if (solution.verdict == Verdict::Unknown)
    return open.add(explainUnknown(model, solution, op));
  if (solution.verdict == Verdict::Absent)
    return;
  if (Operation *unknown = findHiddenExit(kernel, op))
    return open.add({UnknownCause::HiddenControl, unknown});
  hasPartialWarp = true;
  report.divergent.push_back(
      {op, nullptr,
       llvm::formatv("{0} needs {1} threads, and the block's last {2} has {3}",
                     name, width, isOfGroup ? "warpgroup" : "warp", *rest)});
}

/// Whether a lane that the mask of an op of NVVM leaves out may run it, if all
/// threads get there.
static bool mayRunOutsideMask(Kernel &kernel, Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (!name.starts_with("nvvm.") || !name.ends_with(".sync") ||
      op->getNumOperands() == 0)
    return false;
  IndexModel &model = kernel.model;
  Linear mask = model.get(op->getOperand(name == "nvvm.redux.sync"));
  int lanes = llvm::countr_one(uint32_t(mask.getConstant().value_or(0)));
  return lanes < model.getWarpSize() &&
         (kernel.getNest() ||
          model.vars.getRange(model.getLinearThreadId(kernel.getLaunch())).hi >=
              lanes);
}

bool loopmap::mayBeDiverted(Kernel &kernel, Operation *op) {
  while ((op = op->getParentOp()) != kernel.getRoot())
    if (!isParallelLoop(op) && kernel.uniformity.mayDivert(op))
      return true;
  return !kernel.getRoot()->getRegion(0).hasOneBlock();
}

/// False if `op` is of a cluster's barrier, and the arrivals and waits in its
/// block do not come in pairs.
static bool takesTurnsInCluster(Operation *op) {
  auto isOfCluster = [](Operation &each) {
    return each.getName().getStringRef().starts_with("nvvm.cluster.");
  };
  if (!isOfCluster(*op))
    return true;
  bool hasArrived = false;
  for (Operation &each : llvm::make_filter_range(*op->getBlock(), isOfCluster))
    if (each.getName().getStringRef().ends_with(".wait") !=
        std::exchange(hasArrived, !hasArrived))
      return false;
  return !hasArrived;
}

BarrierReport loopmap::findDivergentBarriers(Kernel &kernel,
                                             const ValueNames &names,
                                             Budget budget) {
  BarrierCheck check{kernel, names, budget};
  auto suspect = [&](Operation *op) {
    if (check.report.doubt.isFinal() || budget.onlySearches())
      return;
    if (mayBeDiverted(kernel, op))
      check.open.add({UnknownCause::ReachedByWhom, op});
    else if (llvm::is_contained(kernel.warpOps, op) &&
             mayRunOutsideMask(kernel, op))
      check.open.add({UnknownCause::OutsideMask, op});
  };
  auto findSyncOp = [&](Operation *op) {
    auto found = llvm::find_if(
        kernel.syncOps, [&](const SyncOp &sync) { return sync.op == op; });
    return found == kernel.syncOps.end() ? nullptr : &*found;
  };
  for (Operation *barrier : kernel.barriers)
    check.check(barrier, std::nullopt);
  for (Operation *op : kernel.warpOps) {
    if (GpuOp facts = getGpuOp(op);
        facts.needsAllLanes && !kernel.getNest() &&
        (facts.crew == GpuOp::ConvergenceScope::Warp ||
         facts.touch == GpuOp::Touch::ReadsOperands))
      check.checkLastWarp(op);
    if (std::optional<Linear> lanes = getNeededLanes(kernel.model, op))
      check.check(op, lanes);
    else if (!isa_and_present<gpu::GPUDialect>(op->getDialect()) &&
             !(findSyncOp(op) &&
               findSyncOp(op)->queue == Access::Queue::Gathers))
      suspect(op);
  }
  for (const Access &access : kernel.accesses)
    if (!access.buffer &&
        (isa<CallOpInterface>(access.op) || !access.op->isRegistered() ||
         getGpuOp(access.op).crew != GpuOp::ConvergenceScope::Anyone))
      suspect(access.op);
  for (Operation *op : kernel.partialBarriers) {
    // A replay counts the warps at a named barrier, and each must be whole.
    if (const SyncOp *sync = findSyncOp(op);
        sync && (sync->mayHang() || sync->meetsOtherOps))
      check.check(op, kernel.model.getWarpSize());
    else if (!takesTurnsInCluster(op))
      check.open.add({UnknownCause::UnknownPhase, op});
    else
      suspect(op);
  }
  if (!kernel.getRoot()->getRegion(0).hasOneBlock() &&
      !(kernel.barriers.empty() && kernel.warpOps.empty()))
    check.report.doubt = {UnknownCause::Unstructured};
  return std::move(check.report);
}
