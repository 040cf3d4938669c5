//===- Races.cpp - Data races in a kernel ---------------------------------===//
//
// A race is between two iterations of one parallel loop, within one iteration
// of the loops around it. A launch counts as one loop over its six ids.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/proof/Races.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/proof/AnyLaunch.h"
#include "core/analysis/proof/EqualDigits.h"
#include "core/analysis/proof/RaceFinder.h"
#include "core/analysis/proof/Witnesses.h"

using namespace loopmap;

Linear loopmap::differInAny(VarTable &vars, TwoRuns &runs,
                            ArrayRef<Linear> forms) {
  Linear any = -1;
  for (const Linear &form : forms)
    any = vars.max(any, negateCondition(vars.isEqual(runs.getChange(form), 0)));
  return any;
}

void RaceFinder::checkPhase(const RaceSuspect &suspect, const Phase &phase,
                            ArrayRef<Linear> threadIds) {
  const Access &write = suspect.write, &other = suspect.other;
  const Counter &counter = suspect.loop.counters[suspect.dim];
  unsigned depth = suspect.loop.depth - 1;
  SmallVector<Var> equal = suspect.equal;
  equal.append(phase.equal);
  if (!deduceEqualVars(model.vars, write, other, depth, equal) ||
      llvm::is_contained(equal, counter.var) ||
      (phase.differing && llvm::is_contained(equal, *phase.differing)))
    return;

  TwoRuns runs(model, depth, equal, getSourceFinder(kernel));
  runs.requireMeeting(write, other);
  for (const Linear &condition : phase.conditions[0])
    runs.require(condition);
  for (const Linear &condition : phase.conditions[1])
    runs.require(runs.inSecond(condition));
  if (phase.differing) {
    Linear lead = runs.getChange(Linear::of(*phase.differing));
    if (phase.lead.lo > -Interval::infinity)
      runs.require(lead - phase.lead.lo);
    if (phase.lead.hi < Interval::infinity)
      runs.require(-lead + phase.lead.hi);
  }
  if (!threadIds.empty())
    runs.require(differInAny(model.vars, runs, threadIds));
  if (suspect.unequal)
    runs.require(negateCondition(model.vars.isEqual(
        suspect.unequal->first, runs.inSecond(suspect.unequal->second))));
  // For one access against itself, the order of the threads is immaterial.
  Linear distance = runs.getChange(Linear::of(counter.var));
  runs.require(&write == &other ? distance - 1
                                : model.vars.max(distance - 1, -distance - 1));

  // The search below keeps loops short, and the calls need not.
  std::optional<FaultQuery> ofTwoNames;
  if (!isSameBuffer(write.buffer, other.buffer))
    ofTwoNames = runs.getQuery();
  Solution solution = runs.solveForAnyCaller(budget);
  if (solution.verdict == Verdict::Absent)
    return;
  FaultQuery query = runs.getQuery();
  solution = solveForAnyLaunch(kernel, query, std::move(solution), budget);
  bool isForAnyCaller = solution.verdict == Verdict::Found;
  if (!isForAnyCaller) {
    if (std::optional<Solution> called =
            solveForCallers(kernel, query, budget)) {
      solution = *called;
      for (auto [var, value] : solution.point)
        if (model.vars[var].isArgument())
          runs.requireZero(Linear::of(var) - value);
    }
  }
  UnknownReason reason = solution.verdict == Verdict::Unknown
                             ? explainUnknown(model, solution, write.op)
                             : findExcuse(suspect, phase);
  if (!reason && ofTwoNames)
    if (Value argument = findSparingArgument(*ofTwoNames, isForAnyCaller))
      reason = {UnknownCause::Argument, write.op, argument};
  isScattered |= solution.verdict == Verdict::Unknown && solution.obstacle &&
                 model.vars[*solution.obstacle].kind == VarInfo::Kind::Opaque;
  if (reason.cause == UnknownCause::LoadedValue)
    reason.cause = UnknownCause::LoadedTarget;
  if (reason)
    return open.add(std::move(reason), query);
  for (auto [var, size] : getSmallestLaunch(kernel, query.fault))
    runs.requireZero(Linear::of(var) - size);
  recordRace(suspect, phase, runs, std::move(solution));
}

/// Whether each block runs `op` as often as the others.
static bool isAlikeInAllBlocks(Kernel &kernel, Operation *op) {
  const VarTable &vars = kernel.model.vars;
  const Scope &body =
      kernel.model.getScope(&kernel.getLaunch().getBody().front());
  for (const Scope *scope = &kernel.model.getScope(op->getBlock());
       scope != &body; scope = scope->parent)
    for (Var var : vars.collectVars(scope->conditions))
      if (!vars[var].isDerived() && vars[var].depth >= body.depth &&
          (vars[var].kind != VarInfo::Kind::Counter ||
           vars[var].depth == body.depth))
        return false;
  return true;
}

/// Whether the grid is one cluster, whose barrier stands between `a` and `b`.
static bool isPartedByCluster(Kernel &kernel, const Access &a,
                              const Access &b) {
  std::optional<Dim3> size = kernel.model.getClusterSize();
  // A copy goes on across a barrier.
  if (!size || a.isAsync() || b.isAsync())
    return false;
  gpu::LaunchOp launch = kernel.getLaunch();
  auto [x, y, z] = launch.getGridSizeOperandValues();
  for (auto [blocks, all] : llvm::zip(*size, std::array{x, y, z}))
    if (kernel.model.get(all) != blocks)
      return false;
  Block &body = launch.getBody().front();
  auto partsThem = [&](Operation *barrier) {
    auto isBefore = [&](const Access &access) {
      return body.findAncestorOpInBlock(*access.op)->isBeforeInBlock(barrier);
    };
    return barrier->getName().getStringRef() == "nvvm.cluster.wait" &&
           barrier->getBlock() == &body && isBefore(a) != isBefore(b);
  };
  // Otherwise the blocks may meet at different ops.
  return llvm::any_of(kernel.barriers, partsThem) &&
         llvm::all_of(kernel.partialBarriers, [&](Operation *op) {
           return !op->getName().getStringRef().starts_with("nvvm.cluster.") ||
                  isAlikeInAllBlocks(kernel, op);
         });
}

void RaceFinder::checkDim(const RaceSuspect &suspect) {
  const Scope &loop = suspect.loop;
  // The distributed counters inside the loop, for each of the accesses.
  std::array<SmallVector<Linear, 0>, 2> ids;
  bool spansBlocks = false;
  for (auto [access, own] :
       llvm::zip(std::array{&suspect.write, &suspect.other}, ids))
    for (const Scope *scope = access->scope; scope != &loop;
         scope = scope->parent)
      for (auto [dim, counter] : llvm::enumerate(scope->counters))
        if (Processor inner = kernel.getProcessor(*scope, dim);
            !inner.isSequential()) {
          own.push_back(Linear::of(counter.var));
          spansBlocks |= inner.isBlock();
        }

  Processor processor = kernel.getProcessor(loop, suspect.dim);
  bool hasSync = kernel.getSync(loop.block, {}, {}) != Sync::None;
  if (kernel.isForeign(loop)) {
    // Nothing says whether its iterations share a barrier, or workgroup memory.
    checkPhase(suspect,
               {.mayBeOrdered = hasSync || suspect.write.isWorkgroup()}, {});
  } else if (processor.isSequential()) {
    // One thread runs its own iterations in order.
    if (ids[0] != ids[1])
      checkPhase(suspect, {.mayBeOrdered = hasSync}, {});
    else if (!ids[0].empty())
      checkPhase(suspect, {.mayBeOrdered = hasSync}, ids[0]);
  } else if (processor.isBlock() || spansBlocks) {
    if (isPartedByCluster(kernel, suspect.write, suspect.other))
      return;
    checkPhase(suspect, {.mayBeOrdered = hasSync && !processor.isBlock()}, {});
  } else {
    for (const Phase &phase :
         findSharedPhases(kernel, loop, suspect.write, suspect.other))
      if (!isSettled())
        checkInBlock(suspect, phase);
  }
}

void RaceFinder::checkInBlock(RaceSuspect suspect, Phase phase) {
  std::optional<Kernel::Cooperation> together =
      kernel.getCooperation(suspect.write, suspect.other);
  if (!together)
    return checkPhase(suspect, phase, {});
  if (together->warp)
    checkPhase(suspect, phase, *together->warp);
  if (!together->positions)
    return;
  // The two positions may belong to one thread, which runs them in order.
  suspect.unequal = together->positions;
  phase.mayBeOrdered = true;
  checkPhase(suspect, phase, {});
}

/// The dimensions whose iterations may run at the same time, finest first.
SmallVector<unsigned, 6> RaceFinder::orderDims(const Scope &loop) const {
  bool isOrdered =
      loop.getOp() == kernel.getLaunch() ||
      (!kernel.holdsDistributedLoop(loop.getOp()) && !kernel.isForeign(loop));
  SmallVector<std::tuple<int, unsigned, unsigned>, 6> ranked;
  for (auto [dim, counter] : llvm::enumerate(loop.counters)) {
    Processor processor = kernel.getProcessor(loop, dim);
    if (!model.vars[counter.var].range.isPoint() &&
        !(processor.isSequential() && isOrdered))
      ranked.emplace_back(processor.isInBlock() ? 0 : 1 + processor.isBlock(),
                          processor.dim, dim);
  }
  llvm::sort(ranked);
  return llvm::map_to_vector<6>(ranked,
                                [](auto entry) { return std::get<2>(entry); });
}

void RaceFinder::checkLoop(RaceSuspect suspect) {
  const Access &write = suspect.write, &other = suspect.other;
  const Scope &loop = suspect.loop;
  BufferRelation relation = relateBuffers(model, write, other, loop.depth - 1);
  if (relation == BufferRelation::Apart)
    return;
  if (write.isWorkgroup() || other.isWorkgroup())
    for (const Scope *scope = &findCommonScope(*write.scope, *other.scope);
         scope != loop.parent; scope = scope->parent)
      for (auto [dim, counter] : llvm::enumerate(scope->counters))
        if (kernel.getProcessor(*scope, dim).isBlock())
          suspect.equal.push_back(counter.var);
  if (relation == BufferRelation::Comparable &&
      !deduceEqualVars(model.vars, write, other, loop.depth - 1, suspect.equal))
    return;

  SmallVector<unsigned, 6> dims = orderDims(loop);
  llvm::erase_if(dims, [&](unsigned dim) {
    return llvm::is_contained(suspect.equal, loop.counters[dim].var);
  });
  if (relation == BufferRelation::Unknown) {
    auto mayMeet = [&](unsigned dim) {
      return !kernel.getProcessor(loop, dim).isInBlock() ||
             kernel.holdsDistributedLoop(loop.getOp()) ||
             !findSharedPhases(kernel, loop, write, other).empty();
    };
    if (!report.doubt.isFinal() && llvm::any_of(dims, mayMeet))
      open.add(explainUnknownBuffers(write, other));
    return;
  }
  // Each case fixes the coarsest dimension in which the iterations differ.
  for (unsigned dim : llvm::reverse(dims))
    suspect.equal.push_back(loop.counters[dim].var);
  for (unsigned dim : dims) {
    suspect.equal.pop_back();
    suspect.dim = dim;
    if (!isSettled())
      checkDim(suspect);
  }
}

void RaceFinder::checkPair(const Access &write, const Access &other) {
  if (!budget.spend(1) || (write.isAtomic && other.isAtomic) ||
      relateBuffers(model, write, other, VarInfo::anyDepth) ==
          BufferRelation::Apart)
    return;
  // A mapped loop in a launch is a kernel of its own.
  if (Operation *nest = kernel.getInnerNest(write.op);
      nest && nest->isAncestor(other.op))
    return;
  if (digits.keepsThreadsApart(write, other))
    return;
  // Where all store one value, a thread that has stored it reads it back.
  if (found && !other.writes && write.scope->holds(*other.scope) &&
      write.op->isBeforeInBlock(
          write.scope->block->findAncestorOpInBlock(*other.op)) &&
      (!write.elements.empty() ||
       write.resolved.subscripts == other.resolved.subscripts))
    return;
  for (const Scope *scope = &findCommonScope(*write.scope, *other.scope);
       scope && !isSettled(); scope = scope->parent)
    if (kernel.isParallel(*scope))
      checkLoop({write, other, *scope});
}

/// The accesses that may meet `write`, in source order.
ArrayRef<const Access *> RaceFinder::findRivals(const Access &write) {
  auto [entry, isNew] = rivals.try_emplace(write.buffer);
  if (isNew && budget.spend(kernel.getAllAccesses().size()))
    for (const Access &other : kernel.getAllAccesses())
      if (mayAlias(write.buffer, other.buffer, ArgumentAliasing::None) &&
          !isLeftOut(other))
        entry->second.push_back(&other);
  ArrayRef<const Access *> all = entry->second;

  // Only threads of one block share workgroup memory. So in a body that each
  // runs once, a barrier parts all before it from all after it.
  const Scope *body = write.scope;
  while (body->parent &&
         !(kernel.isParallel(*body) && !body->counters.empty() &&
           kernel.getProcessor(*body, body->counters.size() - 1).isInBlock()))
    body = body->parent;
  auto isInBody = [&](const Access *access) {
    return body->holds(*access->scope);
  };
  auto repeats = [&](const Scope *scope) {
    for (; scope && kernel.getRoot()->isAncestor(scope->getOp());
         scope = scope->parent)
      for (unsigned dim : llvm::seq(scope->counters.size()))
        if (Processor processor = kernel.getProcessor(*scope, dim);
            processor.isSequential() || (scope != body && !processor.isBlock()))
          return true;
    return false;
  };
  if (!write.isWorkgroup() || all.empty() || !body->parent ||
      !isInBody(all.front()) || !isInBody(all.back()) || repeats(body))
    return all;
  Operation *own = body->block->findAncestorOpInBlock(*write.op);
  auto isParted = [&](const Access *access, bool isBefore) {
    Operation *op = body->block->findAncestorOpInBlock(*access->op);
    Operation *first = isBefore ? op : own, *second = isBefore ? own : op;
    return first->isBeforeInBlock(second) &&
           kernel.getSync(body->block, first, second) >= Sync::Workgroup;
  };
  return {llvm::partition_point(all,
                                [&](const Access *access) {
                                  return isParted(access, /*isBefore=*/true);
                                }),
          llvm::partition_point(all, [&](const Access *access) {
            return !isParted(access, /*isBefore=*/false);
          })};
}

void RaceFinder::checkWrite(const Access &write) {
  // MLIR gives each thread its own, and other compilers give each block one.
  if (!kernel.getNest() && write.isWorkgroup() && isAllocation(write.buffer))
    open.add({UnknownCause::SharedByWhom, write.op, write.buffer});

  // Writes come first, as "both write" is the plainer witness.
  ArrayRef<const Access *> near = findRivals(write);
  for (bool isWrite : {true, false})
    for (const Access *other : near)
      if (other->writes == isWrite && (!isWrite || other >= &write) &&
          !isSettled())
        checkPair(write, *other);
  if (std::exchange(isScattered, false) && !found && !budget.onlySearches())
    checkCrowding(write);
  if (found)
    report.races.push_back(*std::exchange(found, std::nullopt));
}

RaceReport RaceFinder::run() {
  if (!kernel.getRoot()->getRegion(0).hasOneBlock())
    return {.doubt = {UnknownCause::Unstructured}};
  constexpr size_t maxRaces = 8;
  for (const Access &write : kernel.getAllAccesses())
    if (write.writes && !isLeftOut(write) && report.races.size() < maxRaces &&
        !budget.isSpent())
      checkWrite(write);
  if (budget.isSpent())
    open.add({UnknownCause::TooLarge});
  if (kernel.repeatedGridLoop)
    open.add({UnknownCause::RepeatedGridLoop, kernel.repeatedGridLoop});
  return report;
}

RaceReport loopmap::findRaces(Kernel &kernel, const ValueNames &names,
                              Budget budget, bool skipsWorkgroup) {
  return RaceFinder(kernel, names, budget, skipsWorkgroup).run();
}
