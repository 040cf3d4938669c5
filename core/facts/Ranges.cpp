//===- Ranges.cpp - Bounds on a nest's index values -----------------------===//

#include "core/facts/Ranges.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace loopmap;
using llvm::ConstantRange;

static constexpr unsigned indexWidth = 64;
/// How many definitions deep a search goes before it gives up.
static constexpr unsigned maxSearchDepth = 12;

static ConstantRange rangeBetween(int64_t low, int64_t high) {
  return ConstantRange::getNonEmpty(APInt(indexWidth, low, true),
                                    APInt(indexWidth, high, true) + 1);
}
static int64_t lowOf(const ConstantRange &range) {
  return range.getSignedMin().getSExtValue();
}
static int64_t highOf(const ConstantRange &range) {
  return range.getSignedMax().getSExtValue();
}

ConstantRange RangeAnalysis::getRange(const Expr &expr) {
  using Kind = Expr::Kind;
  if (std::optional<int64_t> constant = expr.getConstant())
    return rangeBetween(*constant, *constant);
  if (Value value = expr.getValue())
    return getRange(value).sextOrTrunc(indexWidth);
  if (!expr.isBinary())
    return rangeBetween(0, INT32_MAX);
  ConstantRange lhs = getRange(expr.getLhs()), rhs = getRange(expr.getRhs());
  switch (expr.getKind()) {
  case Kind::Add:
    return lhs.add(rhs);
  case Kind::Sub:
    return lhs.sub(rhs);
  case Kind::Mul:
    return lhs.multiply(rhs);
  case Kind::Min:
    return lhs.smin(rhs);
  case Kind::Max:
    return lhs.smax(rhs);
  case Kind::BitsBelow:
    return rangeBetween(0, indexWidth);
  default:
    break;
  }
  if (!rhs.isSingleElement() || lowOf(rhs) <= 0)
    return ConstantRange::getFull(indexWidth);
  if (expr.getKind() == Kind::Mod)
    return rangeBetween(0, lowOf(rhs) - 1);
  auto divide = [&](int64_t n) {
    return *Expr::binary(expr.getKind(), n, lowOf(rhs)).getConstant();
  };
  return rangeBetween(divide(lowOf(lhs)), divide(highOf(lhs)));
}

ConstantRange RangeAnalysis::getRange(Value value) {
  if (auto it = known.find(value); it != known.end())
    return it->second;
  ++depth;
  ConstantRange range = inferRange(value);
  --depth;
  known.try_emplace(value, range);
  return range;
}

ConstantRange RangeAnalysis::inferRange(Value value) {
  unsigned width = ConstantIntRanges::getStorageBitwidth(value.getType());
  ConstantRange unknown = ConstantRange::getFull(width ? width : indexWidth);
  if (depth > maxSearchDepth || !value.getType().isIntOrIndex() || width == 0)
    return unknown;

  Operation *op = value.getDefiningOp();
  if (!op) {
    for (const LoopDim &dim :
         getLoopDims(value.getParentBlock()->getParentOp())) {
      if (dim.iv != value || !value.getType().isIndex())
        continue;
      int64_t first = lowOf(getRange(dim.lower));
      int64_t end = highOf(getRange(dim.upper));
      auto last = (dim.lower + (dim.getTrips() - 1) * dim.step).getConstant();
      return first < end ? rangeBetween(first, last.value_or(end - 1))
                         : unknown;
    }
    return unknown;
  }
  ValueRange inputs = op->getOperands();
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return getRange(Expr::applyToValues(apply.getMap(), inputs));
  if (auto min = dyn_cast<affine::AffineMinOp>(op))
    return getRange(Expr::applyToValues(min.getMap(), inputs, Expr::Kind::Min));
  if (auto max = dyn_cast<affine::AffineMaxOp>(op))
    return getRange(Expr::applyToValues(max.getMap(), inputs, Expr::Kind::Max));

  auto inferrable = dyn_cast<InferIntRangeInterface>(op);
  auto isScalar = [](Type type) {
    return type.isIntOrIndex() && !type.isInteger(0);
  };
  if (!inferrable || !llvm::all_of(inputs.getTypes(), isScalar))
    return unknown;
  SmallVector<IntegerValueRange> operands;
  for (Value input : inputs) {
    ConstantRange range = getRange(input);
    operands.emplace_back(ConstantIntRanges::fromSigned(range.getSignedMin(),
                                                        range.getSignedMax()));
  }
  ConstantRange result = unknown;
  inferrable.inferResultRangesFromOptional(
      operands, [&](Value inferred, const IntegerValueRange &range) {
        if (inferred == value && !range.isUninitialized())
          result = ConstantRange::getNonEmpty(range.getValue().smin(),
                                              range.getValue().smax() + 1);
      });
  return result;
}

/// A bound on `upper - lower`, which ranges lose when the two move together.
static std::optional<int64_t> boundExtent(const LoopDim &dim,
                                          presburger::BoundType type) {
  Value lower = dim.lower.getValue(), upper = dim.upper.getValue();
  if (!lower || !upper || !lower.getType().isIndex())
    return std::nullopt;
  AffineExpr d0, d1;
  bindDims(lower.getContext(), d0, d1);
  unsigned visited = 0;
  FailureOr<int64_t> bound = ValueBoundsConstraintSet::computeConstantBound(
      type, {AffineMap::get(2, 0, d0 - d1), ValueRange{upper, lower}},
      [&](Value, std::optional<int64_t>, ValueBoundsConstraintSet &) {
        return ++visited > 4 * maxSearchDepth;
      },
      /*closedUB=*/true);
  return bound;
}

std::optional<int64_t> RangeAnalysis::getMaxTrips(const LoopDim &dim) {
  int64_t highest = highOf(getRange(dim.upper));
  int64_t extent =
      llvm::checkedSub(highest, lowOf(getRange(dim.lower))).value_or(INT64_MAX);
  // An affine bound such as `min(%i + 8, %n)` shows its extent in its form.
  for (const Expr *upper = &dim.upper;; upper = &upper->getLhs()) {
    bool isMin = upper->getKind() == Expr::Kind::Min;
    Expr written = (isMin ? upper->getRhs() : *upper) - dim.lower;
    extent = std::min(extent, written.getConstant().value_or(extent));
    if (!isMin)
      break;
  }
  extent = std::min(
      extent, boundExtent(dim, presburger::BoundType::UB).value_or(extent));
  if (extent >= INT32_MAX)
    return std::nullopt;
  return llvm::divideCeilSigned(
      extent, std::max<int64_t>(1, lowOf(getRange(dim.step))));
}

Expr loopmap::simplifyTrips(const LoopDim &dim) {
  Expr trips = dim.getTrips();
  if (trips.getConstant())
    return trips;
  std::optional<int64_t> extent = boundExtent(dim, presburger::BoundType::EQ);
  return extent ? ceilDiv(*extent, dim.step) : trips;
}

static std::optional<int64_t> findCap(Value upper, bool allowUnsigned,
                                      unsigned depth) {
  if (std::optional<int64_t> constant = getConstantIntValue(upper))
    return constant;
  Operation *op = upper.getDefiningOp();
  if (!op || depth > maxSearchDepth)
    return std::nullopt;
  if (auto min = dyn_cast<affine::AffineMinOp>(op))
    for (AffineExpr result : min.getMap().getResults())
      if (auto constant = dyn_cast<AffineConstantExpr>(result))
        return constant.getValue();
  bool isMin =
      isa<arith::MinSIOp>(op) || (allowUnsigned && isa<arith::MinUIOp>(op));
  if (!isMin && !isa<arith::MulIOp>(op))
    return std::nullopt;
  auto lhs = findCap(op->getOperand(0), allowUnsigned, depth + 1);
  auto rhs = findCap(op->getOperand(1), allowUnsigned, depth + 1);
  if (isMin)
    return lhs ? lhs : rhs;
  if (!lhs || !rhs || (*lhs < 0) != (*rhs < 0))
    return std::nullopt;
  return llvm::checkedMul(*lhs, *rhs);
}

std::optional<int64_t> loopmap::findWrittenCap(Value upper,
                                               bool allowUnsigned) {
  return findCap(upper, allowUnsigned, 0);
}
