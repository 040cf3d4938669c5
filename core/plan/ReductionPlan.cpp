//===- ReductionPlan.cpp - Plans how partial results are joined -----------===//

#include "core/plan/Planner.h"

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

/// Sizes the launch that joins the results of `blocks` blocks.
static void planFinalLaunch(const Loop &loop, const Expr &blocks,
                            const Target &target, ReductionPlan &reduction) {
  reduction.finalThreads =
      std::min(blocks.getConstant().value_or(INT64_MAX), maxFinalThreads);
  for (;; --reduction.finalThreads) {
    MemoryLedger memory(target);
    for (Type type : loop.op->getResultTypes())
      if (getSizeInBytes(type))
        memory.add(MemRefType::get(reduction.finalThreads, type));
    reduction.finalSharedMemory = memory.getStaticBytes();
    if (!memory.isOverLimit() || reduction.finalThreads <= 1)
      return;
  }
}

Outcome Planner::planReduction(const Loop &loop, const Team &outer,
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
  reduction.threads = findContributors(loopPlan, /*ofBlocks=*/false);
  if (!blocks.is(1))
    planFinalLaunch(loop, blocks, *plan.target, reduction);
  // Idle threads get the result through the scratch too.
  if (threads.is(1) && (!loop.parent || loopPlan.idleThreads.empty()))
    return std::nullopt;
  if (!outer.isUniform)
    return setback("its reduction needs a barrier that only some threads of "
                   "the block would reach");

  reduction.endsInBarrier =
      outer.repeats || llvm::any_of(nest.loops, [&](const auto &other) {
        return other.get() != &loop && other->op->getNumResults() != 0;
      });
  reduction.maxWorkers = threads.getConstant().value_or(getMaxThreads());
  reduction.firstSlot = outer.threads.getTeamIndex() * outer.threads.getSize();
  int64_t slots =
      reduction.firstSlot.is(0) ? reduction.maxWorkers : getMaxThreads();
  for (Type element : loop.op->getResultTypes()) {
    std::optional<MemRefType> type = getScratchType(element, slots);
    // A tree ends in a barrier, so the next one can use the same scratch.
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
