//===- LaunchPlan.cpp - Plans the loops of a nest -------------------------===//

#include "core/plan/Obstacles.h"
#include "core/plan/Planner.h"
#include "core/plan/Sizing.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

int64_t LaunchPlan::getSharedMemory() const {
  int64_t bytes = 0;
  for (const SharedBuffer &buffer : buffers)
    bytes += getSizeInBytes(buffer.type).value_or(0);
  return bytes;
}

static bool isLeftOut(const Loop &loop, const PlanOptions &options) {
  return loop.kind == LoopKind::Forall && !options.levels.empty() &&
         !llvm::is_contained(options.levels, loop.getLevel());
}

bool loopmap::isSelected(const LoopNest &nest, const PlanOptions &options) {
  return llvm::any_of(nest.loops, [&](const auto &loop) {
    return loop->mapping && !isLeftOut(*loop, options);
  });
}

Expr loopmap::getIndex(const Loop &loop, const Axis &axis, unsigned dim,
                       const Expr &iteration) {
  Expr number = iteration;
  for (unsigned faster : axis.dims) {
    Expr trips = loop.dims[faster].getTrips();
    if (faster == dim) {
      number = faster == axis.dims.back() ? number : number % trips;
      break;
    }
    number = floorDiv(number, trips);
  }
  const LoopDim &range = loop.dims[dim];
  Expr index = number * range.step + range.lower;
  if (range.entry.map && axis.level != Level::Sequential)
    return Expr::apply(range.entry.map, index);
  return index;
}

Planner::Planner(LaunchPlan &plan, const PlanOptions &options,
                 const ValueNames &names)
    : plan(plan), nest(*plan.nest), options(options), names(names),
      laneValues(nest.getCode(), Divergence::Scope::Warp) {}

Processor Planner::getProcessor(const Loop &loop, unsigned dim) const {
  return demotions.contains({&loop, dim}) ? Processor()
                                          : loop.dims[dim].entry.processor;
}

void Planner::findTeamOps() {
  Operation *root = nest.getRoot().op;
  auto markUpwards = [&](DenseSet<Operation *> &set, Operation *op) {
    while (set.insert(op).second && op != root)
      op = op->getParentOp();
  };
  distributing.clear();
  for (const auto &loop : nest.loops)
    for (unsigned dim : llvm::seq<unsigned>(loop->dims.size()))
      if (!getProcessor(*loop, dim).isSequential())
        markUpwards(distributing, loop->op);
  root->walk([&](Operation *op) {
    if (getCollective(op) != Collective::None ||
        (!laneValues.empty() && laneValues.hasDifferingOperand(op)))
      markUpwards(perLane, op);
  });
}

/// Makes dimensions sequential. Returns false if none is left to give up.
bool Planner::demote(const Loop &within, const Setback &setback) {
  auto demoteIf = [&](auto isChosen) {
    size_t before = demotions.size();
    for (const auto &loop : nest.loops)
      for (unsigned dim : llvm::seq<unsigned>(loop->dims.size()))
        if (Processor processor = getProcessor(*loop, dim);
            !processor.isSequential() && isChosen(*loop, processor))
          demotions[{loop.get(), dim}] = setback.reason;
    return demotions.size() != before;
  };
  Operation *outer = setback.loop ? setback.loop->op : within.op;
  bool changed =
      demoteIf([&](const Loop &loop, Processor processor) {
        return &loop == setback.loop && processor.isInBlock();
      }) ||
      demoteIf([&](const Loop &loop, Processor processor) {
        return setback.isAcrossBlocks && processor.isBlock() &&
               outer->isProperAncestor(loop.op);
      }) ||
      demoteIf([&](const Loop &loop, Processor) {
        return &loop == setback.loop || outer->isProperAncestor(loop.op);
      });
  findTeamOps();
  return changed;
}

/// Adds what differs between the iterations of a loop over threads: its
/// indices, and the results of atomics and calls, even from equal operands.
static void addIterationValues(const Loop &loop, Divergence &values) {
  bool dividesBlock = false;
  for (const LoopDim &dim : loop.dims) {
    if (!dim.entry.processor.isInBlock())
      continue;
    values.add(dim.iv);
    dividesBlock = true;
  }
  if (dividesBlock)
    loop.getBody()->walk([&](Operation *op) {
      if (op->getNumResults() != 0 &&
          !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
          summarizeEffects(op).mustRunOnce())
        for (Value result : op->getResults())
          values.add(result);
    });
}

/// Whether all threads of a block that reach `op` take the same way through it.
bool Planner::keepsUniform(Operation *op, const Team &team) {
  if (team.threads.isWhole() && laneValues.empty() && !nest.launch)
    return true;
  if (!threadValues) {
    threadValues.emplace(nest.getCode(), Divergence::Scope::Block);
    for (const auto &loop : nest.loops)
      addIterationValues(*loop, *threadValues);
  }
  return !threadValues->divertsControl(op);
}

void Planner::setCoverage(const Loop &loop, Axis &axis) {
  if (axis.level == Level::Sequential) {
    axis.trips = loop.dims[axis.dims.front()].getTrips();
    axis.demotion = demotions.lookup({&loop, axis.dims.front()});
    return;
  }
  axis.trips = 1;
  Expr most = 1;
  for (unsigned dim : axis.dims) {
    Expr trips = simplifyTrips(loop.dims[dim]);
    axis.trips = axis.trips * (axis.dims.size() > 1 ? maxOf(trips, 0) : trips);
    if (!trips.getConstant() && axis.count.getConstant())
      if (std::optional<int64_t> bound = ranges.getMaxTrips(loop.dims[dim]))
        trips = *bound;
    most = most * maxOf(trips, 0);
  }
  std::optional<int64_t> count = axis.count.getConstant();
  if (!count || most.getConstant().value_or(INT64_MAX) > *count)
    axis.coverage = Coverage::Strided;
  else
    axis.coverage = axis.trips.is(*count) ? Coverage::Exact : Coverage::Guarded;
}

/// Sends away the workers that nothing in the loop needs, and works out who may
/// wait for whom in its body.
void Planner::narrowTeam(const Loop &loop, LoopPlan &loopPlan, Team &team) {
  unsigned usedBlockDims = 0;
  bool distributes = false;
  auto worklist = llvm::to_vector_of<const Loop *>(loop.children);
  while (!worklist.empty()) {
    const Loop *inner = worklist.pop_back_val();
    llvm::append_range(worklist, inner->children);
    for (unsigned dim : llvm::seq<unsigned>(inner->dims.size())) {
      Processor processor = getProcessor(*inner, dim);
      distributes |= !processor.isSequential();
      if (processor.isBlock())
        usedBlockDims |= processor.isLinear ? ~0u : 1u << processor.dim;
    }
  }
  for (unsigned dim : llvm::seq(3u))
    if (!(usedBlockDims & (1u << dim)))
      if (Expr id = team.blocks.takeDim(dim).first; !id.is(0))
        loopPlan.idleBlocks.push_back(id);

  bool isPerThread = llvm::any_of(loopPlan.axes, [](const Axis &axis) {
    return axis.level == Level::Thread || axis.level == Level::Lane;
  });
  size_t idleGroups = isPerThread ? 0 : loopPlan.idleThreads.size();
  if (!distributes && (isPerThread || !perLane.contains(loop.op))) {
    llvm::append_range(loopPlan.idleThreads, team.threads.getRank());
    team.threads.split(1);
  }
  team.isUniform &= loopPlan.idleThreads.empty();
  team.hasWholeWarps &= loopPlan.idleThreads.size() == idleGroups;

  int64_t warpSize = plan.target->warpSize;
  bool rowsAreWarps = (team.threads.getDimSize(0) % warpSize).is(0);
  for (const Axis &axis : loopPlan.axes) {
    team.repeats |= axis.repeats();
    if (!axis.isInBlock() || axis.coverage == Coverage::Exact ||
        axis.count.is(1))
      continue;
    team.isUniform = false;
    Processor processor = loop.dims[axis.dims.front()].entry.processor;
    team.hasWholeWarps &=
        getGranularity(axis.level, *plan.target) != 1 ||
        (rowsAreWarps && ((axis.trips % warpSize).is(0) ||
                          (!processor.isLinear && processor.dim != 0)));
  }
  if (team.isUniform && (distributes || perLane.contains(loop.op)))
    team.isUniform = keepsUniform(loop.op, team) ||
                     llvm::all_of(loopPlan.axes, [](const Axis &axis) {
                       return axis.trips.getConstant().has_value();
                     });
}

/// Ops that the user wrote for all threads must be reached by all of them.
void Planner::checkCollectives(const Loop &loop, const LoopPlan &loopPlan,
                               const Team &team) {
  if (!perLane.contains(loop.op))
    return;
  // A barrier in a thread loop stands between all of that loop's iterations.
  bool runsInTurns = llvm::any_of(loop.dims,
                                  [](const LoopDim &dim) {
                                    return dim.entry.processor.isInBlock();
                                  }) &&
                     llvm::any_of(loopPlan.axes, [](const Axis &axis) {
                       return axis.level != Level::Block && axis.repeats() &&
                              !axis.trips.is(1);
                     });
  loop.getBody()->walk([&](Operation *op) {
    Collective kind = getCollective(op);
    bool isBlockWide = kind == Collective::Block;
    if (kind == Collective::None ||
        (isBlockWide ? team.isUniform && !runsInTurns : team.hasWholeWarps) ||
        llvm::is_contained(
            llvm::map_range(plan.obstacles, std::mem_fn(&Obstacle::op)), op))
      return;
    plan.obstacles.push_back(
        {op,
         llvm::formatv("all threads of a {0} must reach this {1} together, but "
                       "the loop over {2} does not give each exactly one "
                       "iteration",
                       isBlockWide ? "block" : "warp", op->getName(),
                       loop.getName(names)),
         loop.op,
         "give this loop static trip counts that equal the block's sizes"});
  });
}

/// Plans the loops in `op` for threads that run it each on their own.
void Planner::planAlone(Operation *op) {
  if (op->getNumRegions() == 0)
    return;
  op->walk([&](Operation *inner) {
    const Loop *loop = nest.lookup(inner);
    if (!loop)
      return;
    LoopPlan &loopPlan = plan.loops[loop] = LoopPlan();
    for (unsigned dim : llvm::seq<unsigned>(loop->dims.size())) {
      loopPlan.axes.push_back({{dim}, getProcessor(*loop, dim).level});
      setCoverage(*loop, loopPlan.axes.back());
    }
    checkCollectives(*loop, loopPlan, getWholeTeam());
  });
  op->walk([&](Block *block) { plan.bodies.erase(block); });
}

Team Planner::getWholeTeam() const {
  return {{Expr::Kind::BlockId, plan.grid}, {Expr::Kind::ThreadId, plan.block}};
}

Outcome Planner::planLoop(const Loop &loop, const Team &outer,
                          TeamEffects &effects) {
  auto resources = std::tuple(plan.buffers.size(), plan.dropped.size(),
                              plan.obstacles.size());
  while (true) {
    size_t demoted = demotions.size();
    LoopPlan loopPlan;
    Team team = outer;
    auto processors = llvm::map_to_vector(
        llvm::seq<unsigned>(loop.dims.size()),
        [&](unsigned dim) { return getProcessor(loop, dim); });
    distribute(loop, processors, *plan.target, team, loopPlan);
    for (Axis &axis : loopPlan.axes)
      setCoverage(loop, axis);
    narrowTeam(loop, loopPlan, team);
    loopPlan.threadRank = team.threads.getRank();
    loopPlan.blockRank = team.blocks.getRank();
    loopPlan.isKept = isLeftOut(loop, options) && !processors.empty() &&
                      !processors.front().isSequential();

    TeamEffects inner;
    if (Outcome setback = planBody(*loop.getBody(), team, inner)) {
      // An inner loop may have given up since this attempt chose its team.
      if (demote(loop, *setback) || demotions.size() != demoted) {
        plan.buffers.truncate(std::get<0>(resources));
        plan.dropped.truncate(std::get<1>(resources));
        plan.obstacles.truncate(std::get<2>(resources));
        continue;
      }
      plan.obstacles.push_back(
          {setback->op, "the threads that run this code together cannot be "
                        "kept in step: " +
                            setback->reason});
      planAlone(loop.op);
    }
    checkCollectives(loop, loopPlan, team);

    loopPlan.endsInBarrier =
        team.isUniform && !plan.getThreadCount().is(1) &&
        llvm::any_of(loopPlan.axes, std::mem_fn(&Axis::repeats)) &&
        (!team.isSingle() || perLane.contains(loop.op)) &&
        needsBarrierBetweenIterations(inner);
    if (loopPlan.endsInBarrier)
      inner.pending.clear();
    if (loop.op->getNumResults() != 0 && loop.kind != LoopKind::Forall &&
        loop.kind != LoopKind::For)
      if (Outcome setback = planReduction(loop, outer, loopPlan))
        return setback;
    effects.addInner(inner);
    if (!loopPlan.reduction.scratch.empty())
      effects.pending.clear();
    plan.loops[&loop] = std::move(loopPlan);
    return std::nullopt;
  }
}

/// A loop that stays is later spread over the whole block, or over a warp if
/// it is a loop over lanes. That must be the team that it stands in.
void Planner::checkKeptLoops() {
  for (const auto &loop : nest.loops) {
    if (!plan[*loop].isKept)
      continue;
    const Loop *outer = loop->parent;
    while (outer && !Processor{outer->getLevel()}.isInBlock())
      outer = outer->parent;
    bool isLanes = loop->getLevel() == Level::Lane;
    bool isOneWarp = plan.getThreadCount().getConstant().value_or(INT64_MAX) <=
                     plan.target->warpSize;
    if (outer ? plan[*outer].isKept ||
                    (isLanes && outer->getLevel() == Level::Warp)
              : !isLanes || isOneWarp)
      continue;
    plan.obstacles.push_back(
        {loop->op, llvm::formatv("left in the launch, the loop over {0} would "
                                 "{1}; add its level to --levels",
                                 loop->getName(names),
                                 isLanes ? "run in every warp"
                                         : "be spread over the whole block")});
  }
}

void Planner::run() {
  chooseSizes(plan, options, ranges);
  findTeamOps();
  Team team = getWholeTeam();
  if (nest.launch) {
    // Each block runs a nest without a block loop in full, as it does now. So
    // does each warp a loop over lanes that works on the warp's own data.
    if (!nest.usesProcessor(&Processor::isBlock))
      team.blocks.split(1);
    const Loop &root = nest.getRoot();
    if (root.getLevel() == Level::Lane && perLane.contains(root.op) &&
        (team.threads.getSize() % plan.target->warpSize).is(0))
      team.threads.split(plan.target->warpSize);
    team.repeats = true;
  }
  TeamEffects effects;
  while (Outcome setback = planLoop(nest.getRoot(), team, effects)) {
    // Only a reduction that is still distributed sets the root back.
    demote(nest.getRoot(), *setback);
    plan.buffers.clear();
    plan.dropped.clear();
    plan.obstacles.clear();
  }
  if (nest.launch)
    planExistingLaunch();
  checkKeptLoops();
  planWorkgroupMemory();
  nest.getRoot().op->walk([&](memref::GetGlobalOp use) {
    if (needsHostsGlobal(use) &&
        !llvm::is_contained(plan.hostGlobals, use.getName()))
      plan.hostGlobals.push_back(use.getName());
  });
  findObstacles(nest, options, names, plan.obstacles);
}

LaunchPlan loopmap::planLaunch(const LoopNest &nest, const PlanOptions &options,
                               const ValueNames &names) {
  LaunchPlan plan;
  plan.nest = &nest;
  plan.target = options.target;
  Planner(plan, options, names).run();
  return plan;
}
