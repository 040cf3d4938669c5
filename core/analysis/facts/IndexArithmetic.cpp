//===- IndexArithmetic.cpp - Integer ops as linear forms ------------------===//
//
// A form gives a value's signed reading.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/IndexModel.h"
#include "core/analysis/facts/Overflow.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

#include <bit>

using namespace loopmap;

/// A shift to the right of what was shifted to the left keeps a field of bits,
/// though the value between the two may be too large to model.
std::optional<Linear> IndexModel::modelShiftedOut(Operation *shift) {
  Operation *first = shift->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::ShLIOp, index::ShlOp, arith::MulIOp,
                       index::MulOp>(first))
    return std::nullopt;
  int64_t left = getConstantIntValue(first->getOperand(1)).value_or(0);
  if (isa<arith::MulIOp, index::MulOp>(first))
    left = llvm::isPowerOf2_64(left) ? llvm::Log2_64(left) : 0;
  int64_t right = getConstantIntValue(shift->getOperand(1)).value_or(0);
  int64_t width = getIntegerWidth(shift->getResult(0).getType());
  constexpr int64_t maxFieldWidth = 32;
  if (width <= maxFieldWidth || std::max(left, right) >= width ||
      std::min(left, right) < width - maxFieldWidth)
    return std::nullopt;
  Linear field = wrapAround(get(first->getOperand(0)), width - left,
                            isa<arith::ShRSIOp, index::ShrSOp>(shift));
  Linear scale = int64_t(1) << std::abs(left - right);
  return left > right ? vars.multiply(field, scale)
                      : vars.floorDiv(field, scale);
}

Linear IndexModel::get(Value value) {
  if (auto found = values.find(value); found != values.end())
    return found->second;
  llvm::SaveAndRestore deeper(nesting, nesting + 1);
  std::optional<Linear> form;
  if (value.getType().isInteger(0)) {
    form = 0;
  } else if (value.getType().isIntOrIndex() && nesting < maxNesting) {
    APInt constant;
    if (auto argument = dyn_cast<BlockArgument>(value))
      form = modelArgument(argument);
    else if (matchPattern(value, m_ConstantInt(&constant)))
      form = constant.trySExtValue();
    else if (Value source = getIdentitySource(value))
      form = get(source);
    else
      form = modelArithmetic(cast<OpResult>(value));
  }
  if (form)
    form = fitToType(*form, value.getType(), value);
  if (!form)
    form = addLeaf(value);
  return values[value] = *form;
}

Linear IndexModel::get(OpFoldResult value) {
  if (auto attr = dyn_cast<Attribute>(value))
    return cast<IntegerAttr>(attr).getInt();
  return get(cast<Value>(value));
}

Linear IndexModel::get(const Expr &expr) {
  if (std::optional<int64_t> constant = expr.getConstant())
    return *constant;
  if (Value value = expr.getValue())
    return get(value);
  if (!expr.isBinary())
    return Linear::of(getHardware(expr.getKind(), expr.getDim()));
  if (expr.getKind() == Expr::Kind::BitsBelow) {
    Linear count, end = get(expr.getRhs());
    for (int64_t bit : llvm::seq(64))
      if (uint64_t(*expr.getLhs().getConstant()) >> bit & 1)
        count.add(vars.select(end - bit - 1, 1, 0));
    return count;
  }
  Linear a = get(expr.getLhs());
  Linear b = get(expr.getRhs());
  switch (expr.getKind()) {
  case Expr::Kind::Add:
    return a + b;
  case Expr::Kind::Sub:
    return a - b;
  case Expr::Kind::Mul:
    return vars.multiply(a, b);
  case Expr::Kind::CeilDiv:
    return vars.ceilDiv(a, b);
  case Expr::Kind::FloorDiv:
    return vars.floorDiv(a, b);
  case Expr::Kind::Mod:
    return vars.mod(a, b);
  case Expr::Kind::Min:
    return vars.min(a, b);
  default:
    return vars.max(a, b);
  }
}

Linear IndexModel::get(AffineExpr expr, unsigned numDims, ValueRange operands) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return get(operands[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return get(operands[numDims + symbol.getPosition()]);
  Linear a = get(cast<AffineBinaryOpExpr>(expr).getLHS(), numDims, operands);
  Linear b = get(cast<AffineBinaryOpExpr>(expr).getRHS(), numDims, operands);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return vars.multiply(a, b);
  case AffineExprKind::Mod:
    return vars.mod(a, b);
  case AffineExprKind::FloorDiv:
    return vars.floorDiv(a, b);
  default:
    return vars.ceilDiv(a, b);
  }
}

Linear IndexModel::isUnsignedLess(const Linear &a, const Linear &b) {
  // A negative number reads as larger than any other.
  Linear isLess = b - a - 1;
  if (vars.getRange(b).lo >= 0)
    return vars.getRange(a).lo >= 0 ? isLess : vars.min(a, isLess);
  if (vars.getRange(a).lo >= 0)
    return vars.max(negateCondition(b), isLess);
  return vars.select(b, vars.min(a, isLess), vars.max(a, isLess));
}

/// A constant mask picks fields of bits, each a quotient and a remainder.
Linear IndexModel::getCommonBits(const Linear &a, const Linear &b) {
  if (a.getConstant() && !b.getConstant())
    return getCommonBits(b, a);
  constexpr int maxEdges = 4;
  auto mask = uint64_t(b.getConstant().value_or(0));
  uint64_t edges = mask ^ (mask << 1);
  if (!b.getConstant() || std::popcount(edges) > maxEdges)
    return vars.derive(VarInfo::Kind::BitAnd, {a, b});
  Linear bits;
  for (int64_t sign = 1; edges != 0; edges &= edges - 1, sign = -sign) {
    int64_t unit = int64_t(1) << std::min(std::countr_zero(edges), 61);
    bits.add(vars.floorDiv(a, unit) * unit, sign);
  }
  return bits;
}

std::optional<Linear> IndexModel::modelDivision(OpResult result) {
  Operation *op = result.getOwner();
  bool isRemainder =
      isa<arith::RemSIOp, arith::RemUIOp, index::RemSOp, index::RemUOp>(op);
  bool isShift =
      isa<arith::ShRSIOp, arith::ShRUIOp, index::ShrSOp, index::ShrUOp>(op);
  bool roundsUp = isa<arith::CeilDivSIOp, arith::CeilDivUIOp, index::CeilDivSOp,
                      index::CeilDivUOp>(op);
  bool truncates =
      isa<arith::DivSIOp, arith::RemSIOp, index::DivSOp, index::RemSOp>(op);
  bool isUnsigned =
      isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp, arith::ShRUIOp,
          index::DivUOp, index::RemUOp, index::CeilDivUOp, index::ShrUOp>(op);
  if (!isShift && !roundsUp && !truncates && !isUnsigned &&
      !isa<arith::FloorDivSIOp, index::FloorDivSOp>(op))
    return modelAffine(result);
  if (isShift)
    if (std::optional<Linear> field = modelShiftedOut(op))
      return field;

  Linear a = get(op->getOperand(0));
  Linear b = get(op->getOperand(1));
  if (isShift)
    b = vars.derive(VarInfo::Kind::PowerOfTwo, b);
  if (b == 1 && !isRemainder)
    return a;
  Linear quotient = roundsUp ? vars.ceilDiv(a, b) : vars.floorDiv(a, b);
  bool mayBeNegative = vars.getRange(a).lo < 0;
  if (truncates && mayBeNegative)
    quotient = vars.select(a, quotient, vars.ceilDiv(a, b));
  Linear value = isRemainder ? a - vars.multiply(quotient, b) : quotient;
  // The low bits of a number are the same in both readings.
  if (!isUnsigned || !mayBeNegative ||
      (isRemainder && b.getConstant() > 0 &&
       llvm::isPowerOf2_64(*b.getConstant())))
    return value;

  // An unsigned op reads a negative number as a large one.
  unsigned width = getIntegerWidth(result.getType());
  Interval range, divisor = vars.getRange(b);
  if (roundsUp || width > 64 || divisor.lo < (isRemainder ? 1 : 2))
    return vars.select(a, value, addLeaf(result));
  // A range that is only just below the type's would make sums wrap around.
  constexpr uint64_t maxSmall = 1 << 16;
  if (isRemainder)
    range = {0, divisor.hi - (divisor.isBounded() ? 1 : 0)};
  else if (uint64_t most = llvm::maxUIntN(width) / divisor.lo; most < maxSmall)
    range = {0, int64_t(most)};
  if (width > 32)
    return vars.select(a, value, addLeaf(result), range);
  Linear large = a + (int64_t(1) << width);
  return vars.select(a, value,
                     isRemainder ? vars.mod(large, b) : vars.floorDiv(large, b),
                     range);
}

/// A size that the copy of a kernel leaves open may be any that is legal.
std::optional<Linear> IndexModel::modelLaunchSize(OpResult result) {
  Operation *op = result.getOwner();
  if (!isa<gpu::GridDimOp, gpu::BlockDimOp>(op) || !isa<gpu::LaunchOp>(root) ||
      !llvm::is_contained(root->getOperands(), result))
    return std::nullopt;
  Interval range{.lo = 1};
  if (auto bound = op->getAttrOfType<IntegerAttr>("upper_bound"))
    range.hi = bound.getInt();
  else if (auto size = dyn_cast<gpu::BlockDimOp>(op))
    range.hi = target.maxBlock[unsigned(size.getDimension())];
  if (range.isPoint())
    return range.lo;
  return Linear::of(vars.add({.kind = VarInfo::Kind::Symbol,
                              .range = range,
                              .value = result,
                              .isLaunchSize = true}));
}

std::optional<Linear> IndexModel::modelAffine(OpResult result) {
  Operation *op = result.getOwner();
  if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
          op)) {
    AffineMap map = op->getAttrOfType<AffineMapAttr>("map").getValue();
    std::optional<Linear> joined;
    for (AffineExpr expr : map.getResults()) {
      Linear next = get(expr, map.getNumDims(), op->getOperands());
      if (joined)
        next = isa<affine::AffineMinOp>(op) ? vars.min(*joined, next)
                                            : vars.max(*joined, next);
      joined = next;
    }
    return joined;
  }
  if (auto join = dyn_cast<affine::AffineLinearizeIndexOp>(op)) {
    Linear sum;
    for (auto [index, size] :
         llvm::zip(join.getMultiIndex(), join.getPaddedBasis())) {
      if (size)
        sum = vars.multiply(sum, get(size));
      sum.add(get(index));
    }
    return sum;
  }
  if (auto split = dyn_cast<affine::AffineDelinearizeIndexOp>(op)) {
    SmallVector<OpFoldResult> basis = split.getPaddedBasis();
    unsigned position = result.getResultNumber();
    Linear rest = get(split.getLinearIndex());
    for (unsigned dim = basis.size() - 1; dim > position; --dim)
      rest = vars.floorDiv(rest, get(basis[dim]));
    return position == 0 ? rest : vars.mod(rest, get(basis[position]));
  }
  if (std::optional<Linear> size = modelLaunchSize(result))
    return size;
  return modelQuery(result);
}

std::optional<Linear> IndexModel::modelArithmetic(OpResult result) {
  Operation *op = result.getOwner();
  if (result.getType().isInteger(1)) {
    if (std::optional<Linear> condition = modelCondition(op))
      return vars.select(*condition, -1, 0);
    return modelRing(result);
  }
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    unsigned number = result.getResultNumber();
    Linear condition = getCondition(branch.getCondition());
    Linear taken = get(branch.thenYield().getOperand(number));
    return vars.select(condition, taken,
                       get(branch.elseYield().getOperand(number)));
  }
  StringRef dialect = op->getName().getDialectNamespace();
  if ((dialect != "arith" && dialect != "index") || op->getNumOperands() == 0 ||
      !op->getOperand(0).getType().isIntOrIndex())
    return modelAffine(result);
  if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    Linear condition = getCondition(choice.getCondition());
    Linear taken = get(choice.getTrueValue());
    return vars.select(condition, taken, get(choice.getFalseValue()));
  }

  Linear a = get(op->getOperand(0));
  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp, index::CastSOp>(
          op))
    return a;
  if (isa<arith::IndexCastUIOp, arith::ExtUIOp, index::CastUOp>(op)) {
    unsigned width = getIntegerWidth(op->getOperand(0).getType());
    if (width >= getIntegerWidth(result.getType()))
      return a;
    if (width > 60)
      return std::nullopt;
    return vars.select(a, a, a + (int64_t(1) << width));
  }
  if (op->getNumOperands() != 2)
    return std::nullopt;

  Linear b = get(op->getOperand(1));
  if (isa<arith::AddIOp, index::AddOp>(op))
    return a + b;
  if (isa<arith::SubIOp, index::SubOp>(op))
    return a - b;
  if (isa<arith::MulIOp, index::MulOp>(op))
    return vars.multiply(a, b);
  if (isa<arith::ShLIOp, index::ShlOp>(op))
    return vars.multiply(a, vars.derive(VarInfo::Kind::PowerOfTwo, b));
  if (isa<arith::MinSIOp, index::MinSOp>(op))
    return vars.min(a, b);
  if (isa<arith::MaxSIOp, index::MaxSOp>(op))
    return vars.max(a, b);
  if (isa<arith::MaxUIOp, index::MaxUOp>(op))
    return vars.select(isUnsignedLess(a, b), b, a);
  if (isa<arith::MinUIOp, index::MinUOp>(op)) {
    Interval range;
    for (Interval side : {vars.getRange(a), vars.getRange(b)})
      if (side.lo >= 0)
        range = range.meet({0, side.hi});
    return vars.select(isUnsignedLess(a, b), a, b, range);
  }

  Linear sum = a + b;
  if (isa<arith::AndIOp, index::AndOp>(op))
    return getCommonBits(a, b);
  if (isa<arith::OrIOp, index::OrOp>(op))
    return sum - getCommonBits(a, b);
  if (!isa<arith::XOrIOp, index::XOrOp>(op))
    return modelDivision(result);
  if (!a.getConstant() && !b.getConstant())
    if (std::optional<Linear> flipped = vars.flipLowBits(a, b))
      return flipped;
  return sum - getCommonBits(a, b) * 2;
}

std::optional<Linear> IndexModel::modelCondition(Operation *op) {
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op)) {
    Linear a = getCondition(op->getOperand(0));
    Linear b = getCondition(op->getOperand(1));
    if (isa<arith::XOrIOp>(op))
      return vars.select(b, negateCondition(a), a);
    return isa<arith::AndIOp>(op) ? vars.min(a, b) : vars.max(a, b);
  }
  if (isa<arith::TruncIOp, arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return vars.mod(get(op->getOperand(0)), 2) - 1;
  // Which lane is elected is up to the GPU. It is taken to be the first.
  if (auto launch = dyn_cast<gpu::LaunchOp>(root);
      launch && op->getName().getStringRef() == "nvvm.elect.sync" &&
      (op->getNumOperands() == 0 || get(op->getOperand(0)) == -1))
    return -vars.mod(getLinearThreadId(launch), getWarpSize());
  StringRef predicate;
  if (auto test = dyn_cast<arith::CmpIOp>(op))
    predicate = stringifyEnum(test.getPredicate());
  else if (auto test = dyn_cast<index::CmpOp>(op))
    predicate = stringifyEnum(test.getPred());
  else
    return std::nullopt;

  Linear a = get(op->getOperand(0));
  return compare(predicate, a, get(op->getOperand(1)));
}

Linear IndexModel::compare(StringRef predicate, Linear a, Linear b) {
  if (predicate == "eq")
    return vars.isEqual(a, b);
  if (predicate == "ne")
    return negateCondition(vars.isEqual(a, b));
  if (predicate.ends_with("gt") || predicate.ends_with("le"))
    std::swap(a, b);
  Linear isLess = predicate.starts_with("u") ? isUnsignedLess(a, b) : b - a - 1;
  return predicate.ends_with("t") ? isLess : negateCondition(isLess);
}

Linear IndexModel::getCondition(Value value) {
  if (auto found = conditions.find(value); found != conditions.end())
    return found->second;
  llvm::SaveAndRestore deeper(nesting, nesting + 1);
  std::optional<Linear> condition;
  if (Operation *op = value.getDefiningOp(); op && nesting < maxNesting)
    condition = modelCondition(op);
  // True reads as -1.
  if (!condition)
    condition = negateCondition(get(value));
  return conditions[value] = *condition;
}
