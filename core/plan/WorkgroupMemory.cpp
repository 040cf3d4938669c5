//===- WorkgroupMemory.cpp - Where the user's workgroup buffers lie -------===//
//
// Only a launch's attributions, and globals that the kernel itself names, lie
// in a block's memory. The back end takes any other pointer of that address
// space on trust, and the kernel then writes to the wrong memory.
//
//===----------------------------------------------------------------------===//

#include "core/plan/Planner.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using llvm::formatv;

/// Their ops ask nothing of a buffer but what they state.
static constexpr StringLiteral plainDialects[] = {"affine", "linalg", "memref",
                                                  "vector"};

/// The alignment that the uses of `buffer` count on. `promised` is that of its
/// allocation, or zero.
static int64_t findNeededAlignment(Value buffer, int64_t promised) {
  // Enough for any vector, and for a warp's load of a matrix.
  constexpr int64_t usualAlignment = 32;
  int64_t needed = 0;
  for (Operation *user : buffer.getUsers()) {
    StringRef dialect = user->getName().getDialectNamespace();
    if (auto stated = user->getAttrOfType<IntegerAttr>("alignment"))
      needed = std::max(needed, stated.getInt());
    else if (isa<memref::ViewOp>(user) || dialect == "nvgpu" ||
             getCollective(user) == Collective::Warp)
      needed = std::max({needed, promised, usualAlignment});
    else if (isa<memref::ExtractAlignedPointerAsIndexOp>(user) ||
             !llvm::is_contained(plainDialects, dialect))
      needed = std::max(needed, promised);
    if (isa<ViewLikeOpInterface>(user))
      needed =
          std::max(needed, findNeededAlignment(user->getResult(0), promised));
  }
  return needed;
}

SharedBuffer Planner::getAttribution(Operation *allocation) {
  Value buffer = allocation->getResult(0);
  auto type = cast<MemRefType>(buffer.getType());
  auto promised = allocation->getAttrOfType<IntegerAttr>("alignment");
  int64_t alignment =
      findNeededAlignment(buffer, promised ? promised.getInt() : 0);
  std::optional<int64_t> bytes = getSizeInBytes(type);
  SharedBuffer shared{
      isWorkgroupMemory(type)
          ? type
          : getWorkgroupType(type.getShape(), type.getElementType()),
      allocation};
  if (!bytes || *bytes > INT32_MAX ||
      alignment <= getSizeInBytes(type.getElementType()))
    return shared;
  shared.alignment = std::min<int64_t>(alignment, INT32_MAX);
  shared.type = MemRefType::get(*bytes + shared.alignment - 1,
                                IntegerType::get(type.getContext(), 8),
                                AffineMap(), shared.type.getMemorySpace());
  return shared;
}

/// Whether the op means the same for a buffer in any address space.
static bool takesAnyAddressSpace(OpOperand &use) {
  Operation *user = use.getOwner();
  auto store = dyn_cast<memref::StoreOp>(user);
  return llvm::is_contained(plainDialects,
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
  // A combiner is written out several times.
  Operation *user = allocation->getParentOfType<scf::ReduceOp>();
  if (!user)
    user = collectViews(buffer, found);
  if (user) {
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
