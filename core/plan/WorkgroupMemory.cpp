//===- WorkgroupMemory.cpp - Workgroup buffers that are no attribution ----===//
//
// Only a launch's attributions, and globals that the kernel itself names, lie
// in a block's memory. The back end takes any other pointer of that address
// space on trust, and the kernel then writes to the wrong memory.
//
//===----------------------------------------------------------------------===//

#include "core/plan/Planner.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using llvm::formatv;

/// Whether the op means the same for a buffer in any address space.
static bool takesAnyAddressSpace(OpOperand &use) {
  Operation *user = use.getOwner();
  auto store = dyn_cast<memref::StoreOp>(user);
  return llvm::is_contained({"affine", "linalg", "memref", "vector"},
                            user->getName().getDialectNamespace()) &&
         !user->hasTrait<OpTrait::IsTerminator>() &&
         llvm::none_of(user->getResultTypes(), llvm::IsaPred<BaseMemRefType>) &&
         !(store && store.getValue() == use.get());
}

/// Adds `buffer` and its views to `found`. Returns an op that needs them to
/// keep their address space, if there is one.
static Operation *collectViews(Value buffer, PrivateBuffer &found) {
  found.views.push_back(buffer);
  for (OpOperand &use : buffer.getUses()) {
    Operation *user = use.getOwner();
    auto view = dyn_cast<ViewLikeOpInterface>(user);
    if (isa<memref::DeallocOp>(user)) {
      found.deallocations.push_back(user);
    } else if (auto cast = dyn_cast<memref::MemorySpaceCastOp>(user)) {
      if (cast.getType().getMemorySpace())
        return user;
      found.casts.push_back(cast);
    } else if (view && view.getViewSource() == buffer &&
               isa<MemRefType>(user->getResult(0).getType())) {
      if (Operation *fixed = collectViews(user->getResult(0), found))
        return fixed;
    } else if (!takesAnyAddressSpace(use)) {
      return user;
    }
  }
  return nullptr;
}

void Planner::planPrivateBuffer(Operation *allocation) {
  Value buffer = allocation->getResult(0);
  PrivateBuffer found;
  if (Operation *user = collectViews(buffer, found)) {
    plan.obstacles.push_back(
        {allocation,
         formatv("each thread needs its own {0}, so it cannot lie in "
                 "workgroup memory; take the address space out of its type",
                 names(buffer)),
         user, formatv("this {0} depends on that type", user->getName())});
    return;
  }
  found.isOnStack = allocation->getNumOperands() == 0;
  plan.privateBuffers.push_back(std::move(found));
}

void Planner::planOuterBuffer(Value view, Operation *user) {
  Value buffer = getUnderlyingBuffer(view);
  if (!buffer.getDefiningOp<memref::GetGlobalOp>()) {
    if (isAllocation(buffer))
      plan.obstacles.push_back(
          {buffer.getDefiningOp(),
           formatv("{0} is allocated on the host, which has no workgroup "
                   "memory; allocate it inside the nest's block loop",
                   names(buffer)),
           user, "the nest uses it here"});
    return;
  }
  SmallVector<Operation *> chain{view.getDefiningOp()};
  while (auto op = dyn_cast<ViewLikeOpInterface>(chain.back()))
    chain.push_back(op.getViewSource().getDefiningOp());
  for (Operation *op : llvm::reverse(chain))
    if (!llvm::is_contained(plan.repeatedInKernel, op))
      plan.repeatedInKernel.push_back(op);
}

void Planner::planWorkgroupMemory() {
  DenseSet<Operation *> settled;
  for (const SharedBuffer &buffer : plan.buffers)
    settled.insert(buffer.origin);
  for (const Obstacle &obstacle : plan.obstacles)
    settled.insert(obstacle.op);
  DenseSet<Value> captured;
  nest.getRoot().op->walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!nest.launch &&
          isWorkgroupMemory(getUnderlyingBuffer(operand).getType()) &&
          nest.isDefinedOutside(operand) && captured.insert(operand).second)
        planOuterBuffer(operand, op);
    // The lowering that takes up a kept loop also places its buffers.
    if (isa<memref::AllocOp, memref::AllocaOp>(op) &&
        isWorkgroupMemory(op->getResult(0).getType()) &&
        !settled.contains(op) && !plan[*nest.getEnclosingLoop(op)].isKept)
      planPrivateBuffer(op);
  });
}
