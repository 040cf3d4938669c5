//===- BodyPlan.cpp - Plans the code between loop levels ------------------===//
//
// Decides which ops the leader runs alone, which of its results go to the team
// through workgroup memory, and where barriers stand.
//
//===----------------------------------------------------------------------===//

#include "core/plan/Planner.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using Who = TeamEffect::Who;

/// Keeps one effect of each kind, so that long bodies cost linear time.
static void addUnique(SmallVectorImpl<TeamEffect> &list,
                      const TeamEffect &effect) {
  if (llvm::none_of(list, [&](const TeamEffect &other) {
        return other.buffer == effect.buffer && other.writes == effect.writes &&
               other.who == effect.who;
      }))
    list.push_back(effect);
}

void TeamEffects::add(ArrayRef<BufferEffect> effects, Who who) {
  for (const BufferEffect &effect : effects) {
    addUnique(all, {effect, who});
    addUnique(pending, {effect, who});
  }
}

void TeamEffects::addInner(const TeamEffects &inner) {
  for (const BufferEffect &effect : inner.all)
    addUnique(all, {effect, Who::EachItsOwn});
  for (const BufferEffect &effect : inner.pending)
    addUnique(pending, {effect, Who::EachItsOwn});
}

/// An effect in `later` that a barrier must keep apart from one in `earlier`.
static const TeamEffect *findHazard(ArrayRef<TeamEffect> earlier,
                                    ArrayRef<TeamEffect> later,
                                    ArgumentAliasing aliasing) {
  for (const TeamEffect &b : later)
    for (const TeamEffect &a : earlier)
      if ((a.writes || b.writes) &&
          (a.who != b.who || a.who == Who::EachItsOwn) &&
          mayAlias(a.buffer, b.buffer, aliasing))
        return &b;
  return nullptr;
}

/// Iterations of a parallel loop are independent, but for the workgroup memory
/// that they take turns to use.
bool Planner::needsBarrierBetweenIterations(const TeamEffects &effects) const {
  auto isShared = [&](const TeamEffect &effect) {
    if (effect.buffer && isWorkgroupMemory(effect.buffer.getType()))
      return true;
    return llvm::any_of(plan.buffers, [&](const SharedBuffer &buffer) {
      return isa<memref::AllocOp, memref::AllocaOp>(buffer.origin) &&
             mayAlias(effect.buffer, buffer.origin->getResult(0),
                      ArgumentAliasing::None);
    });
  };
  return findHazard(llvm::filter_to_vector(effects.pending, isShared),
                    llvm::filter_to_vector(effects.all, isShared),
                    ArgumentAliasing::Possible);
}

int64_t Planner::getMaxThreads() const {
  return plan.getThreadCount().getConstant().value_or(plan.target->maxThreads);
}

std::optional<MemRefType> Planner::getScratchType(Type element,
                                                  int64_t slots) const {
  if (isa<BaseMemRefType>(element) || !getSizeInBytes(element))
    return std::nullopt;
  return getWorkgroupType({slots}, element);
}

bool Planner::fitsSharedMemory(int64_t bytes) const {
  int64_t room = plan.target->maxSharedMemory - plan.getSharedMemory();
  auto reserve = [&](Type type) {
    if (isWorkgroupMemory(type))
      room -= std::min<int64_t>(getSizeInBytes(type).value_or(0), INT32_MAX);
  };
  gpu::LaunchOp launch = nest.launch;
  if (launch)
    llvm::for_each(ValueRange(launch.getWorkgroupAttributions()).getTypes(),
                   reserve);
  DenseSet<StringRef> globals;
  nest.getRoot().op->walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (auto global =
              getUnderlyingBuffer(operand).getDefiningOp<memref::GetGlobalOp>();
          global && globals.insert(global.getName()).second)
        reserve(global.getType());
  });
  return bytes <= room;
}

class Planner::BodyPlanner {
public:
  BodyPlanner(Planner &planner, Block &block, const Team &team,
              TeamEffects &effects)
      : planner(planner), plan(planner.plan), block(block), team(team),
        effects(effects) {}

  Outcome run();

private:
  bool needsTeam(Operation *op) const {
    return planner.distributing.contains(op) || planner.perLane.contains(op);
  }
  bool isUsedOnlyByLeader(Value value) const;
  void chooseLeaderOps();
  void append(Step::Kind kind, Operation *op);
  Setback cannotSynchronize(Operation *op, const Twine &need) const;
  Outcome separate(ArrayRef<TeamEffect> later);
  Outcome planOp(Operation *op);
  Outcome planAllocation(Operation *op);
  Outcome planControlFlow(Operation *op);
  Outcome broadcastResults();

  Planner &planner;
  LaunchPlan &plan;
  Block &block;
  const Team &team;
  TeamEffects &effects;
  DenseSet<Operation *> leaderOps;
  SmallVector<Step> steps;
};

static bool isAllocationOp(Operation *op) {
  return isa<memref::AllocOp, memref::AllocaOp>(op);
}

bool Planner::BodyPlanner::isUsedOnlyByLeader(Value value) const {
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    return leaderOps.contains(block.findAncestorOpInBlock(*user));
  });
}

/// The leader takes what must run once, and what only that needs: a read that
/// the others do not make needs no barrier before the write that follows it.
void Planner::BodyPlanner::chooseLeaderOps() {
  for (Operation &op : llvm::reverse(block.without_terminator())) {
    if (needsTeam(&op) || isAllocationOp(&op))
      continue;
    bool onlyServesLeader =
        llvm::all_of(op.getResults(),
                     [&](Value result) {
                       return !isa<BaseMemRefType>(result.getType()) &&
                              isUsedOnlyByLeader(result);
                     }) &&
        (!op.use_empty() || !isMemoryEffectFree(&op));
    if (op.hasTrait<OpTrait::ConstantLike>())
      onlyServesLeader &= leaderOps.contains(op.getNextNode());
    if (onlyServesLeader || summarizeEffects(&op).mustRunOnce())
      leaderOps.insert(&op);
  }
}

void Planner::BodyPlanner::append(Step::Kind kind, Operation *op) {
  bool extendsRun =
      !steps.empty() && steps.back().kind == kind &&
      steps.back().broadcasts.empty() &&
      (kind == Step::Kind::Everyone || kind == Step::Kind::Leader);
  if (!extendsRun)
    steps.push_back({kind});
  if (op)
    steps.back().ops.push_back(op);
}

Setback Planner::BodyPlanner::cannotSynchronize(Operation *op,
                                                const Twine &need) const {
  bool acrossBlocks = !team.blocks.isSingle();
  return {.op = op,
          .reason = (need + (acrossBlocks
                                 ? ", and blocks cannot wait for each other"
                                 : ", and only some threads of the block would "
                                   "reach a barrier"))
                        .str(),
          .isAcrossBlocks = acrossBlocks};
}

/// Adds a barrier if `later` must wait for what is pending. A barrier is cheap,
/// so it also allows for arguments that alias; giving up threads is not.
Outcome Planner::BodyPlanner::separate(ArrayRef<TeamEffect> later) {
  bool canWait = team.canSynchronize();
  const TeamEffect *hazard =
      findHazard(effects.pending, later,
                 canWait ? ArgumentAliasing::Possible : ArgumentAliasing::None);
  if (!hazard)
    return std::nullopt;
  if (!canWait) {
    std::string name = hazard->buffer ? planner.names(hazard->buffer) : "";
    return cannotSynchronize(hazard->op, "the accesses to " +
                                             (name.empty() ? "memory" : name) +
                                             " must stay in order");
  }
  append(Step::Kind::Barrier, nullptr);
  effects.pending.clear();
  return std::nullopt;
}

/// Sends the results of the leader's current run to the threads that use them.
Outcome Planner::BodyPlanner::broadcastResults() {
  if (steps.empty() || steps.back().kind != Step::Kind::Leader ||
      !steps.back().broadcasts.empty())
    return std::nullopt;
  Step &step = steps.back();
  Expr slot = team.threads.getTeamIndex();
  int64_t slots = floorDiv(plan.getThreadCount(), team.threads.getSize())
                      .getConstant()
                      .value_or(planner.getMaxThreads());
  for (Operation *op : step.ops) {
    for (Value result : op->getResults()) {
      if (isUsedOnlyByLeader(result))
        continue;
      std::string need = "one thread computes " + planner.names(result);
      if (!team.canSynchronize())
        return cannotSynchronize(op, need + " for all");
      std::optional<MemRefType> type =
          planner.getScratchType(result.getType(), slot.is(0) ? 1 : slots);
      if (!type || !planner.fitsSharedMemory(*getSizeInBytes(*type)))
        return Setback{op, need + ", and workgroup memory cannot pass it on"};
      step.broadcasts.push_back({result, unsigned(plan.buffers.size()), slot});
      plan.buffers.push_back({*type, op});
    }
  }
  if (step.broadcasts.empty())
    return std::nullopt;
  effects.pending.clear();
  // The leader must not fill a slot again while others still read it.
  if (team.repeats)
    append(Step::Kind::Barrier, nullptr);
  return std::nullopt;
}

/// Collects the deallocations of `buffer`. Fails if the buffer outlives its
/// block or is stored, where one copy could not stand for each allocation.
static LogicalResult findDeallocations(Value buffer,
                                       SmallVectorImpl<Operation *> &found) {
  for (OpOperand &use : buffer.getUses()) {
    Operation *user = use.getOwner();
    auto store = dyn_cast<memref::StoreOp>(user);
    if (isa<memref::DeallocOp>(user))
      found.push_back(user);
    else if (isa<memref::ReallocOp>(user) ||
             (store && store.getValue() == buffer))
      return failure();
    if (user->hasTrait<OpTrait::IsTerminator>()) {
      if (user->getBlock() == getUnderlyingBuffer(buffer).getParentBlock())
        return failure();
      continue;
    }
    if (isa<ViewLikeOpInterface>(user) &&
        failed(findDeallocations(user->getResult(0), found)))
      return failure();
  }
  return success();
}

Outcome Planner::BodyPlanner::planAllocation(Operation *op) {
  Value buffer = op->getResult(0);
  auto type = cast<MemRefType>(buffer.getType());
  std::string name = planner.names(buffer);
  SharedBuffer attribution = getAttribution(op);
  std::optional<int64_t> bytes = getSizeInBytes(attribution.type);
  SmallVector<Operation *> deallocations;
  bool isShareable = (isWorkgroupMemory(type) || !type.getMemorySpace()) &&
                     type.getLayout().isIdentity() &&
                     succeeded(findDeallocations(buffer, deallocations));
  if (team.isSingle()) {
    if (!isShareable || !bytes || !isWorkgroupMemory(type) ||
        !team.threads.isWhole() || !planner.fitsSharedMemory(*bytes)) {
      append(Step::Kind::Everyone, op);
      return std::nullopt;
    }
  } else if (!team.canSynchronize()) {
    return cannotSynchronize(op, "threads would share " + name);
  } else if (!isShareable || !team.threads.isWhole()) {
    return Setback{op, name + " cannot become workgroup memory"};
  } else if (!bytes) {
    plan.obstacles.push_back(
        {op, "the threads of a block share " + name +
                 ", so it must become workgroup memory, which needs a static "
                 "size"});
  } else if (!planner.fitsSharedMemory(*bytes)) {
    plan.obstacles.push_back(
        {op, llvm::formatv("the threads of a block share {0}, but its {1} "
                           "bytes do not fit in what is left of the {2} bytes "
                           "of workgroup memory on {3}",
                           name, *bytes, plan.target->maxSharedMemory,
                           plan.target->name)});
    append(Step::Kind::Everyone, op);
    return std::nullopt;
  }
  append(Step::Kind::Allocation, op);
  steps.back().buffer = plan.buffers.size();
  plan.buffers.push_back(attribution);
  llvm::append_range(plan.dropped, deallocations);
  return std::nullopt;
}

Outcome Planner::BodyPlanner::planControlFlow(Operation *op) {
  auto isOneBlock = [](Region &r) { return r.empty() || r.hasOneBlock(); };
  if (!isa<RegionBranchOpInterface>(op) ||
      !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
      !llvm::all_of(op->getRegions(), isOneBlock))
    return Setback{op, llvm::formatv("it stands in {0}, whose control flow is "
                                     "not structured",
                                     op->getName())};
  bool isLoop = isa<LoopLikeOpInterface>(op);
  Team inner = team;
  inner.repeats |= isLoop;
  inner.isUniform = team.isUniform && planner.keepsUniform(op, team);

  SmallVector<std::pair<Block *, TeamEffects>> blocks;
  TeamEffects whole;
  for (Region &region : op->getRegions()) {
    for (Block &body : region) {
      TeamEffects &own = blocks.emplace_back(&body, TeamEffects()).second;
      if (Outcome setback = planner.planBody(body, inner, own))
        return setback;
      for (const TeamEffect &effect : own.all)
        addUnique(whole.all, effect);
    }
  }
  for (auto &[body, own] : blocks) {
    BodyPlanner backEdge(planner, *body, inner, own);
    if (isLoop)
      if (Outcome setback = backEdge.separate(whole.all))
        return setback;
    llvm::append_range(plan.bodies[body].steps, backEdge.steps);
    effects.addInner(own);
  }
  append(Step::Kind::ControlFlow, op);
  return std::nullopt;
}

Outcome Planner::BodyPlanner::planOp(Operation *op) {
  if (llvm::is_contained(plan.dropped, op))
    return std::nullopt;
  bool isLeaders = leaderOps.contains(op);
  if (!isLeaders)
    if (Outcome setback = broadcastResults())
      return setback;
  if (isAllocationOp(op))
    return planAllocation(op);

  const Loop *loop = planner.nest.lookup(op);
  bool isWrittenPerLane = getCollective(op) != Collective::None ||
                          planner.laneValues.divertsControl(op);
  bool isSpread =
      needsTeam(op) && op->getNumRegions() != 0 && !isWrittenPerLane;
  if (isWrittenPerLane && planner.distributing.contains(op) && !team.isSingle())
    return Setback{op, "the code around it depends on the thread"};

  SmallVector<BufferEffect, 2> own = summarizeEffects(op).effects;
  llvm::erase_if(own, [&](const BufferEffect &effect) {
    return llvm::is_contained(plan.dropped, effect.op);
  });
  Who who = isLeaders  ? Who::Leader
            : isSpread ? Who::EachItsOwn
                       : Who::AllAlike;
  if (!team.isSingle() && !own.empty()) {
    TeamEffects next;
    next.add(own, who);
    // A barrier ends the leader's run, so its results go out first.
    if (isLeaders &&
        findHazard(effects.pending, next.all, ArgumentAliasing::Possible))
      if (Outcome setback = broadcastResults())
        return setback;
    if (Outcome setback = separate(next.all))
      return setback;
  }

  if (isSpread && !loop && !team.isSingle())
    return planControlFlow(op);
  if (isSpread && loop) {
    if (Outcome setback = planner.planLoop(*loop, team, effects))
      return setback;
  } else {
    planner.planAlone(op);
    effects.add(own, team.isSingle() ? Who::EachItsOwn : who);
  }
  append(isLeaders ? Step::Kind::Leader : Step::Kind::Everyone, op);
  if (isa<gpu::BarrierOp>(op) && team.canSynchronize())
    effects.pending.clear();
  return std::nullopt;
}

Outcome Planner::BodyPlanner::run() {
  if (!team.isSingle())
    chooseLeaderOps();
  for (Operation &op : block.without_terminator())
    if (Outcome setback = planOp(&op))
      return setback;
  if (Outcome setback = broadcastResults())
    return setback;
  planner.planAlone(block.getTerminator());
  plan.bodies[&block] = {team.getRank(), std::move(steps)};
  return std::nullopt;
}

Outcome Planner::planBody(Block &block, const Team &team,
                          TeamEffects &effects) {
  return BodyPlanner(*this, block, team, effects).run();
}
