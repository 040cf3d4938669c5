//===- Temporaries.cpp - Buffers share memory by their lifetimes ----------===//

#include "core/compile/fusion/KernelBuilder.h"
#include "core/compile/tensors/Bufferization.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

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
/// The buffers that take turns in one allocation.
struct Slot {
  SmallVector<memref::AllocOp> buffers;
  /// As of the last of them.
  Operation *end = nullptr;
  bool isOnHost = false;
  int64_t bytes = 0;
};
} // namespace

/// 0 if it cannot be a view of bytes.
static int64_t countStaticBytes(MemRefType type) {
  return type.getLayout().isIdentity() && !type.getMemorySpace() &&
                 type.hasStaticShape() && type.getElementType().isIntOrFloat()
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
    if (fits && slot.isOnHost == isOnHost &&
        !buffer->isBeforeInBlock(slot.end) &&
        (!best || std::abs(slot.bytes - bytes) < std::abs(best->bytes - bytes)))
      best = &slot;
  }
  return best;
}

/// Buffers of different types become views of bytes.
static Value allocateSlot(Slot &slot, SmallVectorImpl<Operation *> &replaced) {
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
    replaced.push_back(buffer);
  }
  return memory;
}

void loopmap::shareMemory(ArrayRef<Temporary> temporaries,
                          function_ref<void(Value, Operation *)> writeEnd) {
  llvm::MapVector<Block *, SmallVector<Slot>> slots;
  for (auto [buffer, end, isOnHost] : temporaries) {
    SmallVector<Slot> &inBlock = slots[buffer->getBlock()];
    Slot *slot = findFreeSlot(inBlock, buffer, isOnHost);
    if (!slot)
      slot = &inBlock.emplace_back();
    slot->buffers.push_back(buffer);
    slot->end = end;
    slot->isOnHost = isOnHost;
    slot->bytes = std::max(slot->bytes, countStaticBytes(buffer.getType()));
  }
  // A slot may end at an allocation that is replaced.
  SmallVector<Operation *> replaced;
  for (SmallVector<Slot> &inBlock : llvm::make_second_range(slots))
    for (Slot &slot : inBlock)
      writeEnd(allocateSlot(slot, replaced), slot.end);
  for (Operation *buffer : replaced)
    buffer->erase();
}
