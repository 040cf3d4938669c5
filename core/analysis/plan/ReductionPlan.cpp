//===- ReductionPlan.cpp - Plans how partial results are joined -----------===//

#include "core/analysis/plan/Planner.h"
#include "core/base/ir/Combiners.h"
#include "core/base/target/Vendor.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;

/// The most threads of the launch that joins the results of blocks.
static constexpr int64_t maxFinalThreads = 256;

/// Whether workers can apply the loop's combiners to each other's results.
static bool hasSelfContainedCombiners(const Loop &loop) {
  Operation *reduce = loop.getBody()->getTerminator();
  bool isContained = true;
  visitUsedValuesDefinedAbove(reduce->getRegions(), [&](OpOperand *use) {
    isContained &=
        !loop.op->isAncestor(use->get().getParentRegion()->getParentOp());
  });
  return isContained && isMemoryEffectFree(reduce);
}

static Contributors findContributors(const LoopPlan &plan, bool ofBlocks) {
  Contributors found;
  Expr hasIterations = 1;
  for (const Axis &axis : plan.axes) {
    hasIterations = hasIterations * minOf(maxOf(axis.trips, 0), 1);
    if (ofBlocks ? axis.level != Level::Block : !axis.isInBlock())
      continue;
    Expr active = maxOf(minOf(axis.count, axis.trips), 1);
    if (axis.count.is(1))
      continue;
    if (active != axis.count)
      found.limits.push_back({axis.id, active});
    found.number = axis.id * found.count + found.number;
    found.count = found.count * active;
  }
  if (!hasIterations.is(1) && !found.count.is(1)) {
    found.count = maxOf(found.count * hasIterations, 1);
    found.limits.push_back({found.number, found.count});
  }
  llvm::append_range(found.zeros,
                     ofBlocks ? plan.idleBlocks : plan.idleThreads);
  llvm::append_range(found.zeros, ofBlocks ? plan.blockRank : plan.threadRank);
  return found;
}

SmallVector<Type> JoinPlan::getSlotTypes(Operation *loop) const {
  SmallVector<Type> types;
  if (getRuns().is(1))
    return types;
  llvm::append_range(types, loop->getResultTypes());
  if (needsFlags())
    types.push_back(IntegerType::get(loop->getContext(), 1));
  return types;
}

/// Whether a few shuffles, of ops that any pipeline lowers, move such a value.
static bool isWorthShuffling(Type type) {
  constexpr int64_t mostBytes = 64;
  if (getSizeInBytes(type).value_or(INT64_MAX) > mostBytes)
    return false;
  if (auto vector = dyn_cast<VectorType>(type); vector && vector.getRank() == 1)
    type = vector.getElementType();
  else if (auto complex = dyn_cast<ComplexType>(type))
    return isa<FloatType>(complex.getElementType());
  return type.isSignlessIntOrIndexOrFloat() && !type.isInteger(0);
}

/// `group` is a part of `block`.
static JoinPlan planJoin(Operation *loop, const Workers &group,
                         const Workers &block, const Target &target) {
  JoinPlan join{.size = group.getSize(),
                .id = group.getId(),
                .hasNeutral = hasNeutralValues(loop)};
  int64_t warp = target.warpSize;
  std::optional<int64_t> size = join.size.getConstant();
  if (!llvm::all_of(loop->getResultTypes(), isWorthShuffling))
    join.lanes = 1;
  else if (group.isWhole() &&
           (getVendor(target).shufflesAnyWidth || (join.size % warp).is(0)))
    join.lanes =
        std::min<int64_t>(warp, llvm::PowerOf2Ceil(size.value_or(warp)));
  else if (size && (group.isWhole() || group.isConsecutive()))
    join.lanes = std::min(warp, *size & -*size);

  Expr threads = block.getSize();
  int64_t most = threads.getConstant().value_or(target.maxThreads);
  if ((threads % warp).is(0))
    join.warpWidth = warp;
  else if (most < warp)
    join.warpWidth = threads;
  else
    join.warpWidth =
        minOf(threads - floorDiv(block.getId(), warp) * warp, warp);
  if (!group.isWhole() && join.lanes != warp)
    join.firstLane = floorDiv(block.getId() % warp, join.lanes) * join.lanes;
  // Neighbouring threads of different groups should use different banks.
  if (size && !group.isConsecutive() && join.lanes == 1 && threads.is(most))
    join.slotStride = most / *size;
  join.firstSlot =
      group.getGroupIndex() * (join.slotStride == 1 ? join.getRuns() : 1);
  join.slots = llvm::divideCeil(most, join.lanes);
  return join;
}

/// Sizes the launch that joins the results of `blocks` blocks.
static void planFinalLaunch(const Loop &loop, const Expr &blocks,
                            const Target &target, ReductionPlan &reduction) {
  int64_t threads =
      std::min(blocks.getConstant().value_or(INT64_MAX), maxFinalThreads);
  for (;; --threads) {
    LaunchSizes sizes;
    sizes[0] = {threads, threads};
    Workers block(Expr::Kind::ThreadId, sizes);
    JoinPlan &join =
        reduction.finalJoin.emplace(planJoin(loop.op, block, block, target));
    join.threads.count = minOf(reduction.blocks.count, threads);
    MemoryLedger memory(target);
    for (Type type : join.getSlotTypes(loop.op))
      if (getSizeInBytes(type))
        memory.add(MemRefType::get(join.slots, type));
    reduction.finalSharedMemory = memory.getStaticBytes();
    if (!memory.isOverLimit() || threads <= 1)
      return;
  }
}

Outcome Planner::planReduction(const Loop &loop, const ThreadGroup &outer,
                               LoopPlan &loopPlan) {
  auto setback = [&](StringRef reason) {
    return Setback{loop.op, reason.str(), &loop};
  };
  if (distributing.contains(loop.op) && !hasSelfContainedCombiners(loop))
    return setback("its combiner uses memory or values of one iteration");
  if (loop.parent && !outer.blocks.isSingle())
    return Setback{.op = loop.op,
                   .reason = "blocks cannot share the result of a reduction",
                   .isAcrossBlocks = true};

  ReductionPlan &reduction = loopPlan.reduction;
  Expr threads = 1, blocks = 1;
  for (const Axis &axis : loopPlan.axes) {
    Expr &workers = axis.level == Level::Block ? blocks : threads;
    workers = workers * axis.count;
  }
  reduction.blocks = findContributors(loopPlan, /*ofBlocks=*/true);
  if (!blocks.is(1))
    planFinalLaunch(loop, blocks, *plan.target, reduction);
  // Idle threads get the result through the scratch too.
  if (threads.is(1) && (!loop.parent || loopPlan.idleThreads.empty()))
    return std::nullopt;
  JoinPlan &join = reduction.join =
      planJoin(loop.op, outer.threads, getWholeGroup().threads, *plan.target);
  join.threads = findContributors(loopPlan, /*ofBlocks=*/false);
  join.isForAll = loop.parent != nullptr;
  join.isWorkgroupOnly = nest.getRoot().op->hasAttr(distinctAttrName);
  bool isOneWarp = join.size.is(plan.target->warpSize) &&
                   join.getRuns().is(1) && outer.hasWholeWarps &&
                   !outer.mayBeDiverted;
  if (!outer.isUniform && !isOneWarp)
    return setback("its reduction needs a barrier that only some threads of "
                   "the block would reach");

  join.endsInBarrier =
      outer.repeats || llvm::any_of(nest.loops, [&](const auto &other) {
        return other.get() != &loop && other->op->getNumResults() != 0;
      });
  for (Type element : join.getSlotTypes(loop.op)) {
    std::optional<MemRefType> type = getScratchType(element, join.slots);
    // A join ends in a barrier, so the next one can use the same scratch.
    unsigned buffer = 0;
    while (buffer != plan.buffers.size() &&
           !(type == plan.buffers[buffer].type &&
             plan.buffers[buffer].isScratch &&
             !llvm::is_contained(reduction.scratch, buffer)))
      ++buffer;
    if (buffer == plan.buffers.size()) {
      if (!type || !plan.memory.fits(*type))
        return setback("its partial results do not fit in workgroup memory");
      addBuffer({*type, loop.op, /*isScratch=*/true});
    }
    reduction.scratch.push_back(buffer);
  }
  return std::nullopt;
}
