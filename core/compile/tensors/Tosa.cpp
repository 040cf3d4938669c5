//===- Tosa.cpp - Restates TOSA ops as linalg -----------------------------===//

#include "core/analysis/nest/LoopNest.h"
#include "core/base/ir/TosaFaults.h"
#include "core/compile/tensors/Bufferization.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace loopmap;

static bool areSameSize(Value a, Value b) {
  auto first = a.getDefiningOp<tensor::DimOp>(),
       second = b.getDefiningOp<tensor::DimOp>();
  return a == b ||
         (first && second && first.getSource() == second.getSource() &&
          isEqualConstantIntOrValue(first.getIndex(), second.getIndex()));
}

static LogicalResult foldLargerSize(arith::MaxUIOp op,
                                    PatternRewriter &rewriter) {
  if (!areSameSize(op.getLhs(), op.getRhs()))
    return failure();
  rewriter.replaceOp(op, op.getLhs());
  return success();
}

namespace {
/// TOSA broadcasts a dynamic dimension if it turns out to be 1. That changes
/// nothing where all operands have their size from one place, as with a batch,
/// and the branch would keep the ops around it from fusing.
struct DropIdleBroadcast : OpRewritePattern<scf::IfOp> {
  DropIdleBroadcast(MLIRContext *context, const DenseSet<Operation *> &others)
      : OpRewritePattern(context), others(others) {}

  LogicalResult matchAndRewrite(scf::IfOp op,
                                PatternRewriter &rewriter) const override {
    auto isOne = op.getCondition().getDefiningOp<arith::CmpIOp>();
    if (others.contains(op) || !isOne || op.getNumResults() != 1)
      return failure();
    auto copy = op.thenYield().getOperand(0).getDefiningOp<linalg::GenericOp>();
    auto whole =
        copy ? copy.getDpsInits()[0].getDefiningOp<tensor::EmptyOp>() : nullptr;
    if (!whole)
      return failure();
    for (auto [dim, subscript] :
         llvm::enumerate(copy.getIndexingMapsArray().front().getResults()))
      if (isa<AffineConstantExpr>(subscript) &&
          (!whole.getType().isDynamicDim(dim) ||
           !areSameSize(whole.getDynamicSize(dim), isOne.getLhs())))
        return failure();
    rewriter.replaceOp(op, op.elseYield().getOperands());
    return success();
  }

  /// The branches that stand for no broadcast.
  const DenseSet<Operation *> &others;
};
} // namespace

static LogicalResult runTosaPasses(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  auto run = [&](auto... each) {
    PassManager passes(function->getName());
    passes.enableVerifier(false);
    (passes.addPass(std::move(each)), ...);
    return passes.run(function);
  };
  if (holdsOp(function, llvm::IsaPred<tosa::TransposeConv2DOp>)) {
    RewritePatternSet patterns(context);
    tosa::populateTosaDecomposeTransposeConv(context, patterns);
    applyToFunction(function, std::move(patterns));
  }
  if (failed(run(createTosaToSCFPass())))
    return failure();
  DenseSet<Operation *> branches;
  function.walk([&](scf::IfOp op) { branches.insert(op); });
  if (failed(run(tosa::createTosaToLinalgNamed(), tosa::createTosaToLinalg(),
                 createTosaToArithPass({.includeApplyRescale = true}),
                 createTosaToTensorPass())))
    return failure();

  RewritePatternSet patterns(context);
  patterns.add(foldLargerSize).add<DropIdleBroadcast>(context, branches);
  tensor::EmptyOp::getCanonicalizationPatterns(patterns, context);
  addSizePatterns(patterns);
  applyToFunction(function, std::move(patterns));
  return success();
}

LogicalResult loopmap::convertTosa(func::FuncOp function) {
  if (!holdsOp(function, [](Operation *op) {
        return op->getName().getDialectNamespace() == "tosa";
      }))
    return success();
  return convertTosaSoundly(function, [&] { return runTosaPasses(function); });
}
