//===- ZeroPoints.cpp - Brings quantized contractions to tensor cores -----===//
//
// A factor less its zero point no longer fits in a byte. Integers wrap alike in
// any order, so
//
//   sum((a - za) * (b - zb))
//
// becomes
//
//   sum(a * b) - za * sum(b - zb) - zb * sum(a)
//
// The last two sums have far fewer results than the first.
//
//===----------------------------------------------------------------------===//

#include "core/compile/fusion/Terms.h"
#include "core/compile/tensors/Bufferization.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace loopmap;
using linalg::GenericOp;

namespace {
struct QuantizedFactor {
  OpOperand *bytes;
  /// The element as an i32.
  Value widened;
  /// From outside the op. Null if it is 0.
  Value zeroPoint;
};
} // namespace

/// Matches `extsi(element) - zeroPoint`, or only `extsi(element)`.
static std::optional<QuantizedFactor> matchQuantized(GenericOp op,
                                                     Value factor) {
  auto findInput = [&](Value value) -> OpOperand * {
    auto argument = dyn_cast<BlockArgument>(value);
    return argument && argument.getOwner() == op.getBlock() &&
                   argument.getArgNumber() < op.getNumDpsInputs()
               ? op.getMatchingOpOperand(argument)
               : nullptr;
  };
  Value zeroPoint;
  if (auto difference = factor.getDefiningOp<arith::SubIOp>()) {
    factor = difference.getLhs();
    OpOperand *scalar = findInput(difference.getRhs());
    zeroPoint = scalar ? scalar->get() : difference.getRhs();
    if (zeroPoint.getParentBlock() == op.getBlock() ||
        isa<ShapedType>(zeroPoint.getType()))
      return std::nullopt;
    if (matchPattern(zeroPoint, m_Zero()))
      zeroPoint = {};
  }
  auto widened = factor.getDefiningOp<arith::ExtSIOp>();
  OpOperand *bytes = widened ? findInput(widened.getIn()) : nullptr;
  if (!bytes || !widened.getIn().getType().isInteger(8) ||
      !isa<TensorType>(bytes->get().getType()))
    return std::nullopt;
  return QuantizedFactor{bytes, factor, zeroPoint};
}

/// Sums `bytes - offset` over the reduction loops of `op`. Gives the sums, and
/// the map from the subscripts of its result to theirs.
static std::pair<Value, AffineMap> writeSums(GenericOp op, OpOperand *bytes,
                                             Value offset) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  AffineMap read = op.getMatchingIndexingMap(bytes),
            written = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  SmallVector<AffineExpr> kept, reduced, inResult;
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, loop] : llvm::enumerate(written.getResults()))
    if (read.isFunctionOfDim(written.getDimPosition(dim))) {
      kept.push_back(loop);
      inResult.push_back(b.getAffineDimExpr(dim));
      sizes.push_back(tensor::getMixedSize(b, b.getLoc(), op.getDpsInits()[0],
                                           int64_t(dim)));
    }
  SmallVector<int64_t> window;
  SmallVector<utils::IteratorType> kinds;
  for (auto [loop, kind, size] :
       llvm::enumerate(op.getIteratorTypesArray(), op.getStaticLoopRanges())) {
    if (kind == utils::IteratorType::reduction) {
      reduced.push_back(b.getAffineDimExpr(loop));
      window.push_back(size);
    }
    if (kind == utils::IteratorType::reduction || read.isFunctionOfDim(loop))
      kinds.push_back(kind);
  }
  auto toMap = [&](ArrayRef<AffineExpr> results) {
    return AffineMap::get(op.getNumLoops(), 0, results, b.getContext());
  };
  Type i32 = b.getI32Type();
  Value zeros = linalg::FillOp::create(
                    b, Value(arith::ConstantOp::create(b, b.getZeroAttr(i32))),
                    Value(tensor::EmptyOp::create(b, sizes, i32)))
                    .getResult(0);
  // As in a pooling, an operand that is not read gives the window's sizes.
  Value shape = tensor::EmptyOp::create(b, window, i32);
  auto sums = GenericOp::create(
      b, zeros.getType(), ValueRange{bytes->get(), shape}, zeros,
      compressUnusedDims({read, toMap(reduced), toMap(kept)}), kinds,
      [&](OpBuilder &builder, Location place, ValueRange elements) {
        ImplicitLocOpBuilder body(place, builder);
        Value term = arith::ExtSIOp::create(body, i32, elements.front());
        if (offset)
          term = arith::SubIOp::create(body, term, offset);
        linalg::YieldOp::create(
            body, Value(arith::AddIOp::create(body, elements.back(), term)));
      });
  return {sums.getResult(0),
          AffineMap::get(written.getNumResults(), 0, inResult, b.getContext())};
}

/// Whether each factor has a parallel loop that the other lacks.
static bool isProductOfMatrices(GenericOp op, OpOperand *a, OpOperand *b) {
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  auto hasOwnLoop = [&](OpOperand *one, OpOperand *other) {
    return llvm::any_of(parallel, [&](unsigned loop) {
      return op.getMatchingIndexingMap(one).isFunctionOfDim(loop) &&
             !op.getMatchingIndexingMap(other).isFunctionOfDim(loop);
    });
  };
  return hasOwnLoop(a, b) && hasOwnLoop(b, a);
}

static void splitOff(GenericOp op) {
  std::optional<Accumulation> sum = matchAccumulation(op, 0);
  auto product = sum && isa<arith::AddIOp>(sum->combiner)
                     ? sum->term.getDefiningOp<arith::MulIOp>()
                     : nullptr;
  if (!product || product->getBlock() != op.getBlock() ||
      !product.getType().isInteger(32))
    return;
  std::optional<QuantizedFactor> left = matchQuantized(op, product.getLhs()),
                                 right = matchQuantized(op, product.getRhs());
  if (!left || !right || !isProductOfMatrices(op, left->bytes, right->bytes))
    return;
  for (auto [kind, size] :
       llvm::zip(op.getIteratorTypesArray(), op.getStaticLoopRanges()))
    if (kind == utils::IteratorType::reduction && ShapedType::isDynamic(size))
      return;
  product->setOperands({left->widened, right->widened});
  // The parts may wrap, though the whole does not.
  cast<arith::AddIOp>(sum->combiner)
      .setOverflowFlags(arith::IntegerOverflowFlags::none);
  product.setOverflowFlags(arith::IntegerOverflowFlags::none);

  Value plain = op.getResult(0);
  AffineMap same = AffineMap::getMultiDimIdentityMap(
      op.getRank(op.getDpsInitOperand(0)), op.getContext());
  SmallVector<Value> inputs{plain}, zeroPoints;
  SmallVector<AffineMap> maps{same};
  auto correct = [&](Value zeroPoint, OpOperand *bytes, Value offset) {
    if (!zeroPoint)
      return;
    auto [sums, map] = writeSums(op, bytes, offset);
    inputs.push_back(sums);
    maps.push_back(map);
    zeroPoints.push_back(zeroPoint);
  };
  correct(left->zeroPoint, right->bytes, right->zeroPoint);
  correct(right->zeroPoint, left->bytes, {});
  if (zeroPoints.empty())
    return;
  maps.push_back(same);
  ImplicitLocOpBuilder b(op.getLoc(), op->getNextNode());
  Value empty = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), op.getDpsInits()[0]),
      b.getI32Type());
  auto whole = GenericOp::create(
      b, empty.getType(), inputs, empty, maps,
      SmallVector<utils::IteratorType>(same.getNumDims(),
                                       utils::IteratorType::parallel),
      [&](OpBuilder &builder, Location place, ValueRange elements) {
        ImplicitLocOpBuilder body(place, builder);
        Value total = elements.front();
        for (auto [zeroPoint, sums] :
             llvm::zip(zeroPoints, elements.drop_front()))
          total = arith::SubIOp::create(
              body, total, arith::MulIOp::create(body, zeroPoint, sums));
        linalg::YieldOp::create(body, total);
      });
  plain.replaceAllUsesExcept(whole.getResult(0), whole);
}

void loopmap::splitOffZeroPoints(func::FuncOp function) {
  function.walk([](GenericOp op) {
    if (op.getNumResults() == 1 && isFusable(op) && !isInParallelCode(op) &&
        op.getNumReductionLoops() != 0)
      splitOff(op);
  });
  RewritePatternSet patterns(function.getContext());
  addSizePatterns(patterns);
  applyToFunction(function, std::move(patterns));
}
