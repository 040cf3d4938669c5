//===- TosaFaults.cpp - Ways around the faults of MLIR 22's TOSA ----------===//

#include "core/base/ir/TosaFaults.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"

using namespace loopmap;

/// On a cast that hides a value from folders. In the location of a TOSA op, and
/// so of the ops that it becomes, it holds their `Repair`s.
static constexpr StringLiteral tosaMarkName = "loopmap.tosa";

namespace {
enum Repair : uint8_t {
  StartAtInfinity = 1,
  StartAtNan = 2,
  RoundDown = 4,
  UnsignedInputZero = 8,
  UnsignedOutputZero = 16
};
} // namespace

/// A cast with two operands has no folder, so nothing sees through it.
static void hideFromFolders(OpOperand &operand) {
  OpBuilder builder(operand.getOwner());
  Value value = operand.get();
  auto screen = UnrealizedConversionCastOp::create(
      builder, operand.getOwner()->getLoc(), value.getType(),
      ValueRange{value, value});
  screen->setAttr(tosaMarkName, builder.getUnitAttr());
  operand.set(screen.getResult(0));
}

static void preventWrongFolds(Operation *root) {
  DenseSet<Value> constants;
  root->walk([&](Operation *op) {
    auto isConstant = [&](Value value) { return constants.contains(value); };
    if (op->hasTrait<OpTrait::ConstantLike>() ||
        (op->getNumOperands() != 0 &&
         llvm::all_of(op->getOperands(), isConstant)))
      constants.insert_range(op->getResults());
    // The third operand of a product is its shift.
    if (isa<tosa::AddOp, tosa::CastOp, tosa::MulOp, tosa::SubOp>(op))
      for (OpOperand &operand : op->getOpOperands().take_front(2))
        if (isConstant(operand.get()))
          hideFromFolders(operand);
    if (isa<tosa::NegateOp>(op) &&
        op->getOperand(0).getDefiningOp<tosa::NegateOp>())
      hideFromFolders(op->getOpOperand(0));
  });
}

/// Gives a reduction's result the size 1 along its axis, and casts it back.
static void fixReducedSize(Operation *op) {
  if (!isa<tosa::ReduceAllOp, tosa::ReduceAnyOp, tosa::ReduceMaxOp,
           tosa::ReduceMinOp, tosa::ReduceProductOp, tosa::ReduceSumOp>(op))
    return;
  Value result = op->getResult(0);
  auto type = dyn_cast<RankedTensorType>(result.getType());
  int64_t axis = op->getAttrOfType<IntegerAttr>("axis").getInt();
  if (!type || axis >= type.getRank() || !type.isDynamicDim(axis))
    return;
  op->getContext()->loadDialect<tensor::TensorDialect>();
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = 1;
  result.setType(type.clone(shape));
  OpBuilder builder(op->getNextNode());
  auto open = tensor::CastOp::create(builder, op->getLoc(), type, result);
  result.replaceAllUsesExcept(open, open);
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

static unsigned chooseRepairs(Operation *op) {
  if (auto mode = op->getAttrOfType<tosa::NanPropagationModeAttr>("nan_mode");
      isa<tosa::ArgMaxOp, tosa::MaxPool2dOp>(op) && mode &&
      mode.getValue() == tosa::NanPropagationMode::IGNORE)
    return StartAtNan;
  if (auto rescale = dyn_cast<tosa::RescaleOp>(op))
    return (rescale.getInputUnsigned() ? UnsignedInputZero : 0) |
           (rescale.getOutputUnsigned() ? UnsignedOutputZero : 0);
  if (isa<tosa::ArgMaxOp, tosa::MaxPool2dOp, tosa::ReduceMaxOp,
          tosa::ReduceMinOp>(op))
    return StartAtInfinity;
  return isa<tosa::ResizeOp>(op) ? RoundDown : 0;
}

/// For the fill that a maximum or a minimum starts from, or its padding.
static void replaceStart(Operation *op, bool byNan) {
  FloatAttr start;
  if (!matchPattern(op->getOperand(0), m_Constant(&start)))
    return;
  APFloat value = start.getValue();
  const llvm::fltSemantics &format = value.getSemantics();
  if (!value.isLargest() || !(byNan ? APFloat::semanticsHasNaN(format)
                                    : APFloat::semanticsHasInf(format)))
    return;
  OpBuilder builder(isa<tensor::YieldOp>(op) ? op->getParentOp() : op);
  value = byNan ? APFloat::getQNaN(format)
                : APFloat::getInf(format, value.isNegative());
  op->setOperand(0, arith::ConstantOp::create(
                        builder, op->getLoc(),
                        builder.getFloatAttr(start.getType(), value)));
}

/// A zero point that is no constant is an argument of the body, after the
/// element.
static void extendZeroPointsAsUnsigned(Operation *op) {
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    if (auto wide = operand.get().getDefiningOp<arith::ExtSIOp>())
      if (auto zero = dyn_cast<BlockArgument>(wide.getIn());
          zero && zero.getArgNumber() != 0)
        operand.set(arith::ExtUIOp::create(builder, op->getLoc(),
                                           wide.getType(), zero));
}

template <typename NewOp>
static void replaceBinaryOp(Operation *op) {
  OpBuilder builder(op);
  op->replaceAllUsesWith(NewOp::create(builder, op->getLoc(), op->getOperand(0),
                                       op->getOperand(1)));
  op->erase();
}

/// Lets any number beat the NaN that the body of `search` now starts from.
static void preferNumbers(Operation *search) {
  search->walk([](Operation *op) {
    auto beats = dyn_cast<arith::CmpFOp>(op);
    if (isa<arith::MaximumFOp>(op)) {
      replaceBinaryOp<arith::MaxNumFOp>(op);
    } else if (beats && beats.getPredicate() == arith::CmpFPredicate::OGT) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      Value next = beats.getLhs();
      Value isNumber =
          arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, next, next);
      Value isMore = arith::CmpFOp::create(b, arith::CmpFPredicate::UGT, next,
                                           beats.getRhs());
      op->replaceAllUsesWith(arith::AndIOp::create(b, isNumber, isMore));
      op->erase();
    }
  });
}

static void mendConvertedOp(Operation *op, unsigned repairs) {
  if (isa<linalg::FillOp, tensor::YieldOp>(op) &&
      (repairs & (StartAtInfinity | StartAtNan)))
    replaceStart(op, repairs & StartAtNan);
  else if (isa<linalg::GenericOp>(op) && (repairs & StartAtNan))
    preferNumbers(op);
  else if (isa<arith::DivSIOp>(op) && (repairs & RoundDown))
    replaceBinaryOp<arith::FloorDivSIOp>(op);
  else if ((isa<arith::SubIOp>(op) && (repairs & UnsignedInputZero)) ||
           (isa<arith::AddIOp>(op) && (repairs & UnsignedOutputZero)))
    extendZeroPointsAsUnsigned(op);
}

LogicalResult
loopmap::convertTosaSoundly(Operation *root,
                            function_ref<LogicalResult()> convert) {
  Builder b(root->getContext());
  root->walk(expandDynamicTile);
  root->walk(fixReducedSize);
  preventWrongFolds(root);
  root->walk([&](Operation *op) {
    if (unsigned repairs = chooseRepairs(op))
      op->setLoc(
          FusedLoc::get(b.getContext(), ArrayRef<Location>{op->getLoc()},
                        b.getDictionaryAttr(b.getNamedAttr(
                            tosaMarkName, b.getI64IntegerAttr(repairs)))));
  });
  if (failed(convert()))
    return failure();
  root->walk([](Operation *op) {
    auto marked = dyn_cast<FusedLocWith<DictionaryAttr>>(op->getLoc());
    if (op->hasAttr(tosaMarkName)) {
      op->getResult(0).replaceAllUsesWith(op->getOperand(0));
      op->erase();
    } else if (auto repairs = marked ? marked.getMetadata().getAs<IntegerAttr>(
                                           tosaMarkName)
                                     : nullptr) {
      op->setLoc(marked.getLocations().front());
      mendConvertedOp(op, repairs.getInt());
    }
  });
  return success();
}
