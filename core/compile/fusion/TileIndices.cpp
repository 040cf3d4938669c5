//===- TileIndices.cpp - The offsets and sizes of tiles, as formulas ------===//

#include "core/compile/fusion/TileIndices.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;

TileIndices::TileIndices(LoopLikeOpInterface loop) : loop(loop) {
  SmallVector<Value> ivs = *loop.getLoopInductionVars();
  SmallVector<OpFoldResult> lowers = *loop.getLoopLowerBounds(),
                            uppers = *loop.getLoopUpperBounds(),
                            steps = *loop.getLoopSteps();
  for (auto [iv, lower, upper, step] : llvm::zip(ivs, lowers, uppers, steps)) {
    Counter counter{getSymbol(iv, -1), get(lower), get(step), {}};
    counter.trips = (get(upper) - counter.lower).ceilDiv(counter.step);
    known[iv] = counter.trips == 1 ? counter.lower : counter.symbol;
    counters.push_back(counter);
  }
}

AffineExpr TileIndices::getSymbol(Value value, int64_t dim) {
  size_t number = llvm::find(symbols, std::pair(value, dim)) - symbols.begin();
  if (number == symbols.size())
    symbols.emplace_back(value, dim);
  return getAffineSymbolExpr(number, loop.getContext());
}

SmallVector<AffineExpr> TileIndices::apply(AffineMap map, ValueRange operands) {
  SmallVector<AffineExpr> given =
      llvm::map_to_vector(operands, [&](Value value) { return get(value); });
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr result) {
    return result.replaceDimsAndSymbols(
        ArrayRef(given).take_front(map.getNumDims()),
        ArrayRef(given).drop_front(map.getNumDims()));
  });
}

AffineExpr TileIndices::read(Value index) {
  constexpr int maxDepth = 8;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Operation *op = depth < maxDepth ? index.getDefiningOp() : nullptr;
  auto operand = [&](unsigned number) { return get(op->getOperand(number)); };
  if (auto formula = dyn_cast_if_present<affine::AffineApplyOp>(op))
    return apply(formula.getMap(), formula.getOperands()).front();
  if (isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                      arith::CeilDivSIOp>(op)) {
    AffineExpr a = operand(0), b = operand(1);
    return isa<arith::AddIOp>(op)   ? a + b
           : isa<arith::SubIOp>(op) ? a - b
           : isa<arith::MulIOp>(op) ? a * b
                                    : a.ceilDiv(b);
  }
  if (isa_and_present<tensor::DimOp, memref::DimOp>(op))
    if (auto type = dyn_cast<ShapedType>(op->getOperand(0).getType());
        type && type.hasRank())
      if (int64_t dim = getConstantIntValue(op->getOperand(1)).value_or(-1);
          dim >= 0 && dim < type.getRank())
        return getExtent(op->getOperand(0), dim);
  if (isa_and_present<affine::AffineMinOp>(op))
    if (SmallVector<AffineExpr> limits = getLimits(index); limits.size() == 1)
      return limits.front();
  return getSymbol(index, -1);
}

AffineExpr TileIndices::get(OpFoldResult index) {
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return getAffineConstantExpr(*number, loop.getContext());
  auto value = cast<Value>(index);
  if (!known.contains(value)) {
    AffineExpr formula = read(value);
    known[value] = formula;
  }
  return known[value];
}

AffineExpr TileIndices::getExtent(Value shaped, int64_t dim) {
  auto type = cast<ShapedType>(shaped.getType());
  if (!type.isDynamicDim(dim))
    return getAffineConstantExpr(type.getDimSize(dim), loop.getContext());
  while (auto op = shaped.getDefiningOp<linalg::LinalgOp>())
    shaped = op.getDpsInits()[cast<OpResult>(shaped).getResultNumber()];
  if (isa_and_present<tensor::EmptyOp, memref::AllocOp>(shaped.getDefiningOp()))
    return get(
        shaped.getDefiningOp()->getOperand(type.getDynamicDimIndex(dim)));
  if (auto slice = shaped.getDefiningOp<OffsetSizeAndStrideOpInterface>();
      isa_and_present<tensor::ExtractSliceOp, memref::SubViewOp>(slice) &&
      int64_t(slice.getMixedSizes().size()) == type.getRank())
    return get(slice.getMixedSizes()[dim]);
  return getSymbol(shaped, dim);
}

bool TileIndices::areEqual(AffineExpr a, AffineExpr b) const {
  AffineExpr difference = a - b;
  return a == b || (difference.isPureAffine() &&
                    simplifyAffineExpr(difference, 0, symbols.size()) == 0);
}

bool TileIndices::isInvariant(AffineExpr index) {
  return llvm::all_of(llvm::enumerate(symbols), [&](const auto &symbol) {
    return !index.isFunctionOfSymbol(symbol.index()) ||
           loop.isDefinedOutsideOfLoop(symbol.value().first);
  });
}

OpFoldResult TileIndices::write(OpBuilder &builder, AffineExpr index) const {
  if (auto number = dyn_cast<AffineConstantExpr>(index))
    return builder.getIndexAttr(number.getValue());
  SmallVector<Value> operands(symbols.size());
  Location place = loop->getLoc();
  for (auto [number, symbol] : llvm::enumerate(symbols))
    if (auto [value, dim] = symbol; index.isFunctionOfSymbol(number))
      operands[number] =
          dim < 0 ? value
                  : linalg::createOrFoldDimOp(builder, place, value, dim);
  return affine::expandAffineExpr(builder, place, index, {}, operands);
}

SmallVector<AffineExpr> TileIndices::getLimits(OpFoldResult size) {
  auto value = dyn_cast<Value>(size);
  Operation *op = value ? value.getDefiningOp() : nullptr;
  if (isa_and_present<arith::MinSIOp>(op))
    return {get(op->getOperand(0)), get(op->getOperand(1))};
  auto least = dyn_cast_if_present<affine::AffineMinOp>(op);
  if (!least)
    return {get(size)};
  SmallVector<AffineExpr> limits = apply(least.getMap(), least.getOperands());
  if (!llvm::all_of(limits, llvm::IsaPred<AffineConstantExpr>))
    return limits;
  return {*llvm::min_element(limits, [](AffineExpr a, AffineExpr b) {
    return cast<AffineConstantExpr>(a).getValue() <
           cast<AffineConstantExpr>(b).getValue();
  })};
}

/// What `size` is before it is kept from being negative, or null.
static Value peelClamp(OpFoldResult size) {
  auto value = dyn_cast<Value>(size);
  auto most = value ? value.getDefiningOp<affine::AffineMaxOp>() : nullptr;
  if (!most || most.getNumOperands() != 1 || most.getMap().getNumResults() != 2)
    return {};
  ArrayRef<AffineExpr> terms = most.getMap().getResults();
  return llvm::any_of(terms, [](AffineExpr term) { return term == 0; }) &&
                 llvm::any_of(terms,
                              llvm::IsaPred<AffineDimExpr, AffineSymbolExpr>)
             ? most.getOperand(0)
             : Value();
}

std::optional<TileIndices::Tiling>
TileIndices::findTiling(unsigned number, AffineExpr offset, OpFoldResult size) {
  const Counter &counter = counters[number];
  Value unclamped = peelClamp(size);
  SmallVector<AffineExpr> limits = getLimits(unclamped ? unclamped : size);
  if (limits.size() == 2 && !isInvariant(limits.front()))
    std::swap(limits.front(), limits.back());
  AffineExpr tile = limits.front(), steps = counter.symbol - counter.lower;
  auto fixed = dyn_cast<AffineConstantExpr>(tile);
  if (limits.size() > 2 || !isInvariant(tile) ||
      (fixed && fixed.getValue() <= 0) ||
      !((counter.step == tile && offset == steps) ||
        areEqual(offset * counter.step, steps * tile)))
    return std::nullopt;
  if (limits.size() == 1)
    return fixed ? std::optional(Tiling{number, counter.trips * tile, tile})
                 : std::nullopt;
  // With the offset as one symbol, what is left of the whole is linear.
  AffineExpr rest = limits.back().replace(offset, counter.symbol);
  AffineExpr whole = rest.replace(counter.symbol, offset * 0);
  if (!isInvariant(whole) ||
      !(areEqual(limits.back(), whole - offset) ||
        (!offset.isPureAffine() && areEqual(rest, whole - counter.symbol))))
    return std::nullopt;
  if (areEqual(counter.trips, whole.ceilDiv(tile)))
    return Tiling{number, whole, tile};
  // A given number of tiles may reach past the end, where they are empty.
  if (unclamped && areEqual(tile, whole.ceilDiv(counter.trips)))
    return Tiling{number, whole, counter.trips};
  return std::nullopt;
}

std::optional<TileIndices::Tiling> TileIndices::readTiling(OpFoldResult offset,
                                                           OpFoldResult size) {
  for (unsigned number : llvm::seq<unsigned>(counters.size()))
    if (std::optional<Tiling> tiling = findTiling(number, get(offset), size))
      return tiling;
  return std::nullopt;
}
