//===- Temporaries.cpp - Buffers share memory by their lifetimes ----------===//

#include "core/compile/fusion/KernelBuilder.h"
#include "core/compile/tensors/Bufferization.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace loopmap;

void loopmap::allocateAsReturned(func::FuncOp function) {
  for (func::ReturnOp exit : function.getOps<func::ReturnOp>())
    for (OpOperand &result : exit->getOpOperands()) {
      Operation *reshape = result.get().getDefiningOp();
      if (!isa_and_present<memref::ExpandShapeOp, memref::CollapseShapeOp>(
              reshape))
        continue;
      auto old = reshape->getOperand(0).getDefiningOp<memref::AllocOp>();
      auto type = cast<MemRefType>(result.get().getType());
      if (!old || !type.hasStaticShape() || !old.getType().hasStaticShape() ||
          !type.getLayout().isIdentity())
        continue;
      ImplicitLocOpBuilder b(old.getLoc(), old);
      auto buffer = memref::AllocOp::create(b, type, old.getAlignmentAttr());
      buffer->setDiscardableAttrs(old->getDiscardableAttrDictionary());
      Value view;
      if (auto expansion = dyn_cast<memref::ExpandShapeOp>(reshape))
        view = memref::CollapseShapeOp::create(
            b, old.getType(), buffer, expansion.getReassociationIndices());
      else
        view = memref::ExpandShapeOp::create(
            b, old.getType(), buffer,
            cast<memref::CollapseShapeOp>(reshape).getReassociationIndices());
      reshape->replaceAllUsesWith(buffer);
      reshape->erase();
      old.replaceAllUsesWith(view);
      old.erase();
    }
}

namespace {
/// Says who must free a buffer. A loop or a function hands one on if nothing
/// else can still reach it.
class Ownership {
public:
  /// Whether `buffer` is the only name of a new allocation.
  bool isOwned(Value buffer);

  struct Lifetime {
    Operation *lastUse = nullptr;
    /// Whether an op uses it that will be no kernel.
    bool isOnHost = false;
  };
  /// Within its block. Nothing if, apart from `handedOn`, it may be known by
  /// another name or outlive the block.
  std::optional<Lifetime> findLifetime(Value buffer,
                                       OpOperand *handedOn = nullptr);

private:
  bool handsOn(OpOperand &use);
  bool findIsOwned(OpResult buffer);

  DenseMap<Value, bool> owned;
  SymbolTableCollection symbols;
};

/// The buffers that take turns in one allocation.
struct Slot {
  SmallVector<memref::AllocOp> buffers;
  Ownership::Lifetime lifetime;
  int64_t bytes = 0;
};
} // namespace

static bool isDense(MemRefType type) {
  return type && type.getLayout().isIdentity() && !type.getMemorySpace();
}

std::optional<Ownership::Lifetime>
Ownership::findLifetime(Value buffer, OpOperand *handedOn) {
  Block *block = buffer.getParentBlock();
  Lifetime found{isa<OpResult>(buffer) ? buffer.getDefiningOp()
                                       : &block->front()};
  SmallVector<Value> views{buffer};
  while (!views.empty())
    for (OpOperand &use : views.pop_back_val().getUses()) {
      if (&use == handedOn)
        continue;
      Operation *user = use.getOwner();
      Operation *place = block->findAncestorOpInBlock(*user);
      bool isView = isa<ViewLikeOpInterface, memref::CastOp>(user);
      auto mayBeAlias = [&](Value result) {
        return isa<BaseMemRefType, TensorType>(result.getType()) &&
               !(isa<func::CallOp>(user) && isOwned(result));
      };
      if (!place || user->hasTrait<OpTrait::IsTerminator>() ||
          !user->isRegistered() || hasEffect<MemoryEffects::Free>(user) ||
          isa<memref::ExtractAlignedPointerAsIndexOp>(user) ||
          (!isView && llvm::any_of(user->getResults(), mayBeAlias)))
        return std::nullopt;
      if (isView)
        views.push_back(user->getResult(0));
      else if (!isa<memref::DimOp, linalg::LinalgOp>(user))
        found.isOnHost |= !isInParallelCode(user);
      if (found.lastUse->isBeforeInBlock(place))
        found.lastUse = place;
    }
  return found;
}

bool Ownership::handsOn(OpOperand &use) {
  if (use.get().getParentBlock() != use.getOwner()->getBlock() ||
      !isOwned(use.get()))
    return false;
  std::optional<Lifetime> lifetime = findLifetime(use.get(), &use);
  return lifetime && lifetime->lastUse->isBeforeInBlock(use.getOwner());
}

bool Ownership::findIsOwned(OpResult buffer) {
  Operation *op = buffer.getOwner();
  unsigned number = buffer.getResultNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return handsOn(loop.getInitsMutable()[number]) &&
           handsOn(loop.getBody()->getTerminator()->getOpOperand(number)) &&
           findLifetime(loop.getRegionIterArg(number));
  auto call = dyn_cast<func::CallOp>(op);
  if (!call)
    return op->hasAttr(newBufferAttrName);
  auto callee =
      symbols.lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
  return callee && callee.getBody().hasOneBlock() &&
         isa<func::ReturnOp>(callee.front().back()) &&
         handsOn(callee.front().back().getOpOperand(number));
}

bool Ownership::isOwned(Value buffer) {
  if (!isa<OpResult>(buffer) ||
      !isDense(dyn_cast<MemRefType>(buffer.getType())))
    return false;
  // A recursive call meets the entry while it is false.
  if (owned.try_emplace(buffer).second) {
    bool result = findIsOwned(cast<OpResult>(buffer));
    owned[buffer] = result;
  }
  return owned[buffer];
}

/// 0 if it cannot be a view of bytes.
static int64_t countStaticBytes(MemRefType type) {
  return isDense(type) && type.hasStaticShape() &&
                 type.getElementType().isIntOrFloat()
             ? type.getNumElements() * getElementBytes(type)
             : 0;
}

/// The slot whose size is nearest, among those that are free for `buffer`. What
/// the host uses lies in slower memory, so it is kept apart.
static Slot *findFreeSlot(MutableArrayRef<Slot> slots, memref::AllocOp buffer,
                          bool isOnHost) {
  int64_t bytes = countStaticBytes(buffer.getType());
  Slot *best = nullptr;
  for (Slot &slot : slots) {
    memref::AllocOp first = slot.buffers.front();
    bool fits =
        (bytes != 0 && slot.bytes != 0) ||
        (first.getType() == buffer.getType() &&
         llvm::equal(first.getDynamicSizes(), buffer.getDynamicSizes()));
    if (fits && slot.lifetime.isOnHost == isOnHost &&
        slot.lifetime.lastUse->isBeforeInBlock(buffer) &&
        (!best || std::abs(slot.bytes - bytes) < std::abs(best->bytes - bytes)))
      best = &slot;
  }
  return best;
}

/// Buffers of different types become views of bytes.
static Value allocateSlot(Slot &slot) {
  memref::AllocOp memory = slot.buffers.front();
  if (llvm::any_of(slot.buffers, [&](memref::AllocOp buffer) {
        return buffer.getType() != memory.getType();
      })) {
    OpBuilder builder(memory);
    memory = memref::AllocOp::create(
        builder, getPlace(memory.getLoc()),
        MemRefType::get(slot.bytes, builder.getI8Type()),
        builder.getI64IntegerAttr(widestVector));
    memory->setAttr(newBufferAttrName, builder.getUnitAttr());
  }
  for (memref::AllocOp buffer : slot.buffers) {
    if (buffer == memory)
      continue;
    memory.setAlignment(std::max(memory.getAlignment(), buffer.getAlignment()));
    Value view = memory;
    if (ImplicitLocOpBuilder b(buffer.getLoc(), buffer);
        buffer.getType() != memory.getType())
      view = memref::ViewOp::create(b, buffer.getType(), memory,
                                    arith::ConstantIndexOp::create(b, 0),
                                    ValueRange());
    buffer.replaceAllUsesWith(view);
    buffer.erase();
  }
  return memory;
}

static Operation *freeAfter(Operation *lastUse, Value buffer) {
  OpBuilder builder(lastUse->getNextNode());
  return memref::DeallocOp::create(builder, lastUse->getLoc(), buffer);
}

void loopmap::freeTemporaries(ArrayRef<func::FuncOp> functions) {
  Ownership ownership;
  llvm::MapVector<Block *, SmallVector<Slot>> slots;
  SmallVector<std::pair<Operation *, Value>> handedOn;
  SmallVector<Operation *> unused;
  auto addHandedOn = [&](Value buffer) {
    if (auto lifetime = ownership.findLifetime(buffer))
      handedOn.emplace_back(lifetime->lastUse, buffer);
  };
  auto addNew = [&](memref::AllocOp buffer) {
    auto lifetime = ownership.findLifetime(buffer);
    if (!lifetime)
      return;
    SmallVector<Slot> &inBlock = slots[buffer->getBlock()];
    Slot *slot = findFreeSlot(inBlock, buffer, lifetime->isOnHost);
    if (!slot)
      slot = &inBlock.emplace_back();
    slot->buffers.push_back(buffer);
    slot->lifetime = *lifetime;
    slot->bytes = std::max(slot->bytes, countStaticBytes(buffer.getType()));
  };
  for (func::FuncOp function : functions)
    function.walk([&](Operation *op) {
      if (op->hasAttr(newBufferAttrName))
        return op->use_empty() ? unused.push_back(op)
                               : addNew(cast<memref::AllocOp>(op));
      for (OpResult result : op->getResults()) {
        if (!ownership.isOwned(result))
          continue;
        addHandedOn(result);
        if (auto loop = dyn_cast<scf::ForOp>(op))
          addHandedOn(loop.getTiedLoopRegionIterArg(result));
      }
    });

  for (auto [lastUse, buffer] : handedOn)
    freeAfter(lastUse, buffer)
        ->setAttr(newBufferAttrName, UnitAttr::get(buffer.getContext()));
  for (SmallVector<Slot> &inBlock : llvm::make_second_range(slots))
    for (Slot &slot : inBlock)
      freeAfter(slot.lifetime.lastUse, allocateSlot(slot));
  for (Operation *op : unused)
    op->erase();
}
