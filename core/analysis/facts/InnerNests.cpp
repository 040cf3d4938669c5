//===- InnerNests.cpp - The mapped loops of a launch, seen from the launch ===//
//
// The launch's threads share the iterations of such a loop, and wait for each
// other after it, but not before. The loop is a kernel of its own, so only what
// it shares with the rest of the launch is of interest here.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/Kernel.h"

using namespace loopmap;

Operation *Kernel::getInnerNest(Operation *op) const {
  for (const LoopNest *inner : innerNests)
    if (inner->getRoot().op->isAncestor(op))
      return inner->getRoot().op;
  return nullptr;
}

Processor Kernel::getMappedProcessor(const Scope &scope, unsigned dim) const {
  for (const LoopNest *inner : innerNests)
    if (const Loop *loop = inner->lookup(scope.getOp()))
      return loop->dims[dim].entry.processor;
  return getProcessor(scope, dim);
}

/// The conditions that a thread runs an iteration of `nest`, if every lowering
/// would choose that thread: the one whose ids are the loop's counters.
static std::optional<SmallVector<Linear>> findRunner(IndexModel &model,
                                                     const LoopNest &nest) {
  const Loop &loop = nest.getRoot();
  if (nest.loops.size() != 1 || !loop.mapping || loop.mapping->mask ||
      holdsOp(loop.op,
              [](Operation *op) { return getGpuOp(op).isCollective(); }))
    return std::nullopt;
  gpu::LaunchOp launch = nest.launch;
  gpu::KernelDim3 ids = launch.getThreadIds(), block = launch.getBlockSize();
  std::array<Value, 3> threads = {ids.x, ids.y, ids.z},
                       sizes = {block.x, block.y, block.z};
  std::array<std::optional<Linear>, 3> counters;
  for (auto [dim, counter] :
       llvm::zip(loop.dims, model.getScope(loop.getBody()).counters)) {
    Processor processor = dim.entry.processor;
    if (processor.isSequential())
      continue;
    if (processor.level != Level::Thread || processor.isLinear ||
        dim.entry.map || counters[processor.dim])
      return std::nullopt;
    counters[processor.dim] = Linear::of(counter.var);
  }
  SmallVector<Linear> conditions;
  for (auto [counter, thread, size] : llvm::zip(counters, threads, sizes)) {
    if (counter ? model.vars.getRange(*counter - model.get(size)).hi >= 0
                : model.get(size) != 1)
      return std::nullopt;
    Linear gap = counter.value_or(0) - model.get(thread);
    conditions.append({gap, -gap});
  }
  return conditions;
}

void Kernel::addNestAccesses(const LoopNest &inner) {
  Operation *root = inner.getRoot().op;
  std::optional<SmallVector<Linear>> runner = findRunner(model, inner);
  bool repeatsOnGrid = false;
  const Scope *scope = &model.getScope(root->getBlock());
  for (; scope->getOp() != launch; scope = scope->parent)
    repeatsOnGrid |= !scope->counters.empty();
  repeatsOnGrid &=
      inner.usesProcessor(&Processor::isBlock) &&
      llvm::any_of(ArrayRef(scope->counters).take_front(3),
                   [&](const Counter &block) { return block.index != 0; });

  std::vector<Access> own;
  collectAccesses(model, root, own);
  for (Access &access : own) {
    if (access.buffer && (isa<TensorType>(access.buffer.getType()) ||
                          (isAllocation(access.buffer) &&
                           root->isAncestor(access.buffer.getDefiningOp()))))
      continue;
    if (repeatsOnGrid && access.writes && !access.isWorkgroup())
      repeatedGridLoop = root;
    if (runner && access.maker == Access::Maker::Thread)
      llvm::append_range(access.conditions, *runner);
    else
      access.isExact = false;
    access.maker = Access::Maker::Thread;
    withNests.push_back(std::move(access));
  }
}
