//===- UndefinedValues.cpp - Tests of ops that MLIR leaves undefined ------===//

#include "core/run/execute/Emitter.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;
using namespace loopmap::execute;

/// The dimensions of a group must follow each other in memory, but for those of
/// size 1. A gap counts as an overrun, since the view takes it in.
static void checkCollapse(Emitter &emitter, memref::CollapseShapeOp op) {
  if (op.getSrcType().getLayout().isIdentity())
    return;
  emitter.moveTo(op);
  auto parts = memref::ExtractStridedMetadataOp::create(emitter, op.getSrc());
  Value one = emitter.index(1);
  auto isAboveOne = [&](Value size) -> Value {
    return arith::CmpIOp::create(emitter, arith::CmpIPredicate::sgt, size, one);
  };
  Value isUsed = isAboveOne(emitter.getElementCount(op.getSrc()));
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    Value count = one, span = one;
    for (int64_t dim : llvm::reverse(group)) {
      Value size = parts.getSizes()[dim], stride = parts.getStrides()[dim];
      Value matters = arith::AndIOp::create(
          emitter, isUsed,
          arith::AndIOp::create(emitter, isAboveOne(size), isAboveOne(count)));
      emitter.call(
          "contiguous",
          {emitter.addSite("collapses dimension " + std::to_string(dim) +
                           " of " + emitter.nameOperand(op, op.getSrc())),
           arith::SelectOp::create(emitter, matters, stride, span), span});
      span = arith::SelectOp::create(emitter, isAboveOne(size),
                                     emitter.multiply(stride, size), span);
      count = emitter.multiply(count, size);
    }
  }
}

/// Whether a store of its own block takes the result of `op`, as it is or
/// through arithmetic. Poison that code drops again is no fault.
static bool isStoredAtOnce(Operation *op, unsigned depth = 8) {
  return llvm::any_of(op->getUsers(), [&](Operation *user) {
    Operation *written = getOriginal(user);
    if (user->getBlock() != op->getBlock() ||
        (written && llvm::any_of(written->getOperandTypes(), isFatBuffer)))
      return false;
    if (auto write = dyn_cast<vector::TransferWriteOp>(user))
      return !write.getMask();
    return isa<memref::StoreOp, memref::AtomicRMWOp, vector::StoreOp,
               LLVM::StoreOp>(user) ||
           (depth != 0 && user->hasTrait<OpTrait::Elementwise>() &&
            !isa<arith::SelectOp>(user) && isStoredAtOnce(user, depth - 1));
  });
}

static void checkPosition(Emitter &emitter, Operation *op, Value vector,
                          ArrayRef<OpFoldResult> position, StringRef verb) {
  auto type = cast<VectorType>(vector.getType());
  if (llvm::none_of(position, llvm::IsaPred<Value>) || type.isScalable() ||
      !isStoredAtOnce(op))
    return;
  emitter.moveTo(op);
  for (auto [index, size] : llvm::zip(position, type.getShape()))
    if (auto value = dyn_cast<Value>(index)) {
      // LLVM reads a position as unsigned.
      if (auto word = dyn_cast<IntegerType>(value.getType());
          word && word.getWidth() < 32)
        value = arith::ExtUIOp::create(emitter, emitter.getI32Type(), value);
      checkIndex(emitter, emitter.toWord(value), emitter.index(size),
                 verb + " " + emitter.nameOperand(op, vector, "a vector"));
    }
}

void execute::checkUndefinedValues(Emitter &emitter) {
  emitter.module.walk([&](Operation *op) {
    if (auto view = dyn_cast<memref::CollapseShapeOp>(op))
      checkCollapse(emitter, view);
    else if (auto read = dyn_cast<vector::ExtractOp>(op))
      checkPosition(emitter, op, read.getSource(), read.getMixedPosition(),
                    "reads");
    else if (auto write = dyn_cast<vector::InsertOp>(op))
      checkPosition(emitter, op, write.getDest(), write.getMixedPosition(),
                    "writes");
    else if (auto read = dyn_cast<LLVM::ExtractElementOp>(op))
      checkPosition(emitter, op, read.getVector(), {Value(read.getPosition())},
                    "reads");
    else if (auto write = dyn_cast<LLVM::InsertElementOp>(op))
      checkPosition(emitter, op, write.getVector(),
                    {Value(write.getPosition())}, "writes");
  });
}
