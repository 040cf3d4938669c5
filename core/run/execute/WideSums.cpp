//===- WideSums.cpp - Has the loops keep narrow sums in f32 ---------------===//

#include "core/run/execute/WideSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace loopmap;

static bool isNarrowBuffer(Value value) {
  auto type = dyn_cast<MemRefType>(value.getType());
  return type && isa<Float16Type, BFloat16Type>(type.getElementType());
}

/// Gives `op` a copy in f32 of one operand. linalg.copy converts.
static void widenOperand(OpOperand &use, bool isWritten) {
  Operation *op = use.getOwner();
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value narrow = use.get();
  Value wide = memref::AllocOp::create(
      b, memref::getMixedSizes(b, b.getLoc(), narrow), b.getF32Type());
  linalg::CopyOp::create(b, narrow, wide);
  use.set(wide);
  b.setInsertionPointAfter(op);
  if (isWritten)
    linalg::CopyOp::create(b, wide, narrow);
  memref::DeallocOp::create(b, wide);
}

static void widenSum(linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1 || op.getNumReductionLoops() == 0 ||
      !isNarrowBuffer(op.getDpsInits()[0]) ||
      llvm::is_contained(op.getDpsInputs(), op.getDpsInits()[0]))
    return;
  Value soFar = op.getRegionOutputArgs().front();
  Operation *yield = op.getBlock()->getTerminator();
  auto sum = yield->getOperand(0).getDefiningOp<arith::AddFOp>();
  if (!sum || !sum->hasOneUse() || !soFar.hasOneUse() ||
      *soFar.user_begin() != sum)
    return;
  // A named op would build its body anew from the types of its operands.
  if (!isa<linalg::GenericOp>(*op)) {
    IRRewriter rewriter(op);
    if (auto generic = linalg::generalizeNamedOp(rewriter, op);
        succeeded(generic))
      widenSum(*generic);
    return;
  }
  ImplicitLocOpBuilder b(sum.getLoc(), sum);
  auto widen = [&](Value value) -> Value {
    return arith::ExtFOp::create(b, b.getF32Type(), value);
  };
  OpOperand &term = sum->getOpOperand(sum.getLhs() == soFar);
  if (auto product = term.get().getDefiningOp<arith::MulFOp>()) {
    Value lhs = widen(product.getLhs());
    term.set(arith::MulFOp::create(b, lhs, widen(product.getRhs())));
  } else {
    term.set(widen(term.get()));
  }
  soFar.setType(b.getF32Type());
  sum.getResult().setType(b.getF32Type());
  widenOperand(*op.getDpsInitOperand(0), /*isWritten=*/true);
}

void execute::widenNarrowSums(Operation *root) {
  root->walk([](Operation *op) {
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      return widenSum(structured);
    if (isa<linalg::SoftmaxOp>(op) &&
        llvm::all_of(op->getOperands(), isNarrowBuffer))
      for (OpOperand &use : op->getOpOperands())
        widenOperand(use, /*isWritten=*/use.getOperandNumber() == 1);
  });
}
