//===- TosaFaults.cpp - Ways around the faults of MLIR 22's TOSA ----------===//

#include "core/base/ir/TosaFaults.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"

using namespace loopmap;

/// Marks the location of a TOSA op, and so the ops that it becomes.
static constexpr StringLiteral tosaMarkName = "loopmap.tosa";

/// A cast with two operands has no folder, so nothing sees through it.
static void hideConstantOperands(Operation *root) {
  DenseSet<Value> foldable;
  root->walk([&](Operation *op) {
    auto isFoldable = [&](Value value) { return foldable.contains(value); };
    if (op->hasTrait<OpTrait::ConstantLike>() ||
        (op->getNumOperands() != 0 &&
         llvm::all_of(op->getOperands(), isFoldable)))
      foldable.insert_range(op->getResults());
    if (!isa<tosa::CastOp, tosa::MulOp>(op))
      return;
    OpBuilder builder(op);
    // The third operand of a product is its shift.
    for (OpOperand &operand : op->getOpOperands().take_front(2)) {
      Value value = operand.get();
      if (!isFoldable(value))
        continue;
      auto screen = UnrealizedConversionCastOp::create(
          builder, op->getLoc(), value.getType(), ValueRange{value, value});
      screen->setAttr(tosaMarkName, builder.getUnitAttr());
      operand.set(screen.getResult(0));
    }
  });
}

///   tosa.tile %a  =>  linalg.generic { %a[%i mod rows, %j mod columns] }
static void expandDynamicTile(tosa::TileOp tile) {
  auto type = dyn_cast<RankedTensorType>(tile.getType());
  SmallVector<int64_t> multiples;
  if (!type || type.getNumDynamicDims() < 2 ||
      failed(tile.getConstantMultiples(multiples)) ||
      llvm::any_of(multiples, [](int64_t each) { return each < 1; }))
    return;
  tile.getContext()
      ->loadDialect<arith::ArithDialect, linalg::LinalgDialect,
                    tensor::TensorDialect>();
  ImplicitLocOpBuilder b(tile.getLoc(), tile);
  SmallVector<Value> sizes, dynamicSizes;
  for (auto [dim, multiple] : llvm::enumerate(multiples)) {
    sizes.push_back(b.createOrFold<tensor::DimOp>(tile.getInput1(), dim));
    if (type.isDynamicDim(dim))
      dynamicSizes.push_back(arith::MulIOp::create(
          b, sizes.back(), arith::ConstantIndexOp::create(b, multiple)));
  }
  Value empty = tensor::EmptyOp::create(b, type, dynamicSizes);
  tile->replaceAllUsesWith(linalg::GenericOp::create(
      b, type, ValueRange(), empty, b.getMultiDimIdentityMap(type.getRank()),
      SmallVector(type.getRank(), utils::IteratorType::parallel),
      [&](OpBuilder &body, Location place, ValueRange) {
        SmallVector<Value> indices;
        for (auto [dim, size] : llvm::enumerate(sizes))
          indices.push_back(arith::RemUIOp::create(
              body, place, linalg::IndexOp::create(body, place, dim), size));
        Value element =
            tensor::ExtractOp::create(body, place, tile.getInput1(), indices);
        linalg::YieldOp::create(body, place, element);
      }));
  tile.erase();
}

/// For an op that a maximum, a minimum or a resize has become.
static void mendConvertedOp(Operation *op) {
  OpBuilder builder(op);
  if (auto quotient = dyn_cast<arith::DivSIOp>(op)) {
    op->replaceAllUsesWith(arith::FloorDivSIOp::create(
        builder, op->getLoc(), quotient.getLhs(), quotient.getRhs()));
    return op->erase();
  }
  if (!isa<linalg::FillOp, tensor::YieldOp>(op))
    return;
  FloatAttr start;
  if (!matchPattern(op->getOperand(0), m_Constant(&start)))
    return;
  APFloat value = start.getValue();
  if (!value.isLargest() || !APFloat::semanticsHasInf(value.getSemantics()))
    return;
  if (isa<tensor::YieldOp>(op))
    builder.setInsertionPoint(op->getParentOp());
  op->setOperand(
      0, arith::ConstantOp::create(
             builder, op->getLoc(),
             builder.getFloatAttr(
                 start.getType(),
                 APFloat::getInf(value.getSemantics(), value.isNegative()))));
}

LogicalResult
loopmap::convertTosaSoundly(Operation *root,
                            function_ref<LogicalResult()> convert) {
  MLIRContext *context = root->getContext();
  root->walk(expandDynamicTile);
  hideConstantOperands(root);
  root->walk([&](Operation *op) {
    if (isa<tosa::ReduceMaxOp, tosa::ReduceMinOp, tosa::MaxPool2dOp,
            tosa::ResizeOp>(op))
      op->setLoc(FusedLoc::get(context, ArrayRef<Location>{op->getLoc()},
                               StringAttr::get(context, tosaMarkName)));
  });
  if (failed(convert()))
    return failure();
  root->walk([](Operation *op) {
    if (op->hasAttr(tosaMarkName)) {
      op->getResult(0).replaceAllUsesWith(op->getOperand(0));
      op->erase();
    } else if (auto marked = dyn_cast<FusedLocWith<StringAttr>>(op->getLoc());
               marked && marked.getMetadata() == tosaMarkName) {
      op->setLoc(marked.getLocations().front());
      mendConvertedOp(op);
    }
  });
  return success();
}
