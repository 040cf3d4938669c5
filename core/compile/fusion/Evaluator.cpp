//===- Evaluator.cpp - Computes elements where a kernel needs them --------===//

#include "core/compile/fusion/Evaluator.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;

bool loopmap::isVectorizable(const FusedOps &fused) {
  auto isNumber = [](Type type) { return type.isSignlessIntOrIndexOrFloat(); };
  return llvm::all_of(fused.ops, [&](Operation *op) {
    Block &body = *cast<linalg::LinalgOp>(op).getBlock();
    return llvm::all_of(body.getArgumentTypes(), isNumber) &&
           llvm::all_of(body.without_terminator(), [&](Operation &inner) {
             return isa<linalg::IndexOp, arith::ConstantOp>(inner) ||
                    (OpTrait::hasElementwiseMappableTraits(&inner) &&
                     llvm::all_of(inner.getResultTypes(), isNumber));
           });
  });
}

Evaluator Evaluator::at(const Point &point) const {
  Evaluator copy = *this;
  copy.runs = {{point, point}};
  return copy;
}

Evaluator Evaluator::with(unsigned dim, Value value) const {
  Evaluator copy = *this;
  for (Run &run : copy.runs)
    run.at[dim] = run.inside[dim] = value;
  return copy;
}

Evaluator Evaluator::along(unsigned dim, int64_t width,
                           ArrayRef<unsigned> varying,
                           SmallVector<Run, 1> runs) const {
  Evaluator copy = *this;
  copy.dim = dim;
  copy.width = width;
  copy.varying.assign(varying);
  copy.runs = std::move(runs);
  return copy;
}

Evaluator Evaluator::along(ArrayRef<unsigned> axis, int64_t width, Value start,
                           ArrayRef<int64_t> offsets,
                           function_ref<bool(int64_t)> mayBePast) const {
  SmallVector<Run, 1> all;
  for (int64_t offset : offsets) {
    Run &run = all.emplace_back(runs.front());
    Value position = b.name(b.add(start, offset), "column");
    b.locate(axis, position, run.at);
    if (!mayBePast(offset)) {
      for (unsigned each : axis)
        run.inside[each] = run.at[each];
      continue;
    }
    Value size = b.getSize(axis);
    run.isInside = b.isLess(position, size);
    b.locate(axis, b.min(position, b.add(size, -width)), run.inside);
  }
  return along(axis.back(), width, axis, std::move(all));
}

Evaluator::Key Evaluator::getKey(Value value,
                                 ArrayRef<AffineExpr> subscripts) const {
  return {value,
          AffineMap::get(b.fused.dims.size(), 0, subscripts, b.getContext())};
}

void Evaluator::set(const Element &element, Value value) {
  known[getKey(element.tensor, element.subscripts)] = value;
}

void Evaluator::set(const Term &term, Value value) {
  known[getKey(term.value, term.loops)] = value;
}

bool Evaluator::varies(ArrayRef<AffineExpr> subscripts) const {
  return llvm::any_of(varying,
                      [&](unsigned each) { return usesDim(subscripts, each); });
}

SmallVector<Value> Evaluator::getIndices(ArrayRef<AffineExpr> subscripts,
                                         Point point, int64_t offset) {
  if (offset != 0)
    point[dim] = b.add(point[dim], offset);
  return llvm::map_to_vector(
      subscripts, [&](AffineExpr each) { return b.evaluate(each, point); });
}

int64_t Evaluator::getAccessWidth(const Element &element) const {
  return std::min(width, b.alignments.getWidth(element, dim));
}

Value Evaluator::loadRun(const Element &element, const Run &run) {
  Type scalar = getElementTypeOrSelf(element.tensor);
  auto loadScalar = [&](int64_t offset) -> Value {
    return memref::LoadOp::create(
        b, b.getBuffer(element.tensor),
        getIndices(element.subscripts, run.inside, offset));
  };
  if (!usesDim(element.subscripts, dim))
    return b.broadcast(loadScalar(0), width);
  int64_t step = getAccessWidth(element);
  SmallVector<Value> parts;
  for (int64_t offset = 0; offset < width; offset += step)
    parts.push_back(
        step == 1 ? loadScalar(offset)
                  : vector::LoadOp::create(
                        b, VectorType::get(step, scalar),
                        b.getAlignedBuffer(element.tensor),
                        getIndices(element.subscripts, run.inside, offset),
                        /*nontemporal=*/false,
                        llvm::Align(step * getElementBytes(scalar))));
  return step == 1 ? vector::FromElementsOp::create(
                         b, VectorType::get(width, scalar), parts)
                   : b.concatenate(parts);
}

Value Evaluator::load(const Element &element) {
  SplatElementsAttr splat;
  if (matchPattern(element.tensor, m_Constant(&splat)))
    return b.constant(splat.getSplatValue<TypedAttr>());
  // Its elements are undefined, so any will do.
  if (Type scalar = getElementTypeOrSelf(element.tensor);
      element.tensor.getDefiningOp<tensor::EmptyOp>() &&
      scalar.isSignlessIntOrIndexOrFloat())
    return b.constant(b.getZeroAttr(scalar));
  if (!varies(element.subscripts))
    return memref::LoadOp::create(
        b, b.getBuffer(element.tensor),
        getIndices(element.subscripts, runs.front().inside));
  return b.concatenate(llvm::map_to_vector(
      runs, [&](const Run &run) { return loadRun(element, run); }));
}

Value Evaluator::get(const Element &element) {
  if (!isa<ShapedType>(element.tensor.getType()))
    return element.tensor;
  if (Value value = known.lookup(getKey(element.tensor, element.subscripts)))
    return value;
  Operation *producer = element.tensor.getDefiningOp();
  Value value =
      b.fused.isInlined(producer)
          ? get(getYielded(cast<linalg::LinalgOp>(producer),
                           cast<OpResult>(element.tensor).getResultNumber(),
                           getLoopsFor(element)))
          : load(peelSlices(element));
  set(element, value);
  return value;
}

Value Evaluator::getIndex(AffineExpr loop) {
  if (!varies(loop))
    return b.evaluate(loop, runs.front().inside);
  SmallVector<Value> indices;
  for (const Run &run : runs)
    for (int64_t offset = 0; offset < width; ++offset)
      indices.push_back(getIndices(loop, run.inside, offset).front());
  return vector::FromElementsOp::create(
      b, VectorType::get(getLength(), b.getIndexType()), indices);
}

/// Front ends write squares and cubes as powers, which take a long routine. The
/// product for a cube is rounded twice.
static Value expandPower(KernelBuilder &b, Operation *op,
                         const IRMapping &operands) {
  APFloat exponent(0.0);
  if (!isa<math::PowFOp>(op) ||
      !matchPattern(operands.lookup(op->getOperand(1)),
                    m_ConstantFloat(&exponent)))
    return {};
  bool isCube = b.options.reassociates && exponent.isExactlyValue(3);
  if (!isCube && !exponent.isExactlyValue(2))
    return {};
  Value base = operands.lookup(op->getOperand(0));
  Value square = arith::MulFOp::create(b, base, base);
  return isCube ? arith::MulFOp::create(b, square, base) : square;
}

void Evaluator::compute(Operation *op, const Term &term) {
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return set(term, getIndex(term.loops[index.getDim()]));
  IRMapping operands;
  bool hasVector = false;
  SmallVector<Value> used = getUsedScalars(op);
  for (Value value : used) {
    operands.map(value, get(term.with(value)));
    hasVector |= isa<VectorType>(operands.lookup(value).getType());
  }
  if (hasVector)
    for (Value value : used)
      operands.map(value, b.broadcast(operands.lookup(value), getLength()));
  if (Value product = expandPower(b, op, operands))
    return set(term, product);
  Operation *copy = b.clone(*op, operands);
  if (isa<UnknownLoc>(copy->getLoc()))
    copy->setLoc(getPlace(term.op.getLoc()));
  if (b.options.reassociates &&
      isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(copy)) {
    auto flagged = cast<arith::ArithFastMathInterface>(copy);
    copy->setAttr(flagged.getFastMathAttrName(),
                  b.getAttr<arith::FastMathFlagsAttr>(
                      flagged.getFastMathFlagsAttr().getValue() |
                      arith::FastMathFlags::contract));
  }
  for (auto [old, result] : llvm::zip(op->getResults(), copy->getResults())) {
    if (hasVector)
      result.setType(VectorType::get(getLength(), result.getType()));
    set(term.with(old), result);
  }
}

Value Evaluator::get(const Term &term) {
  Key key = getKey(term.value, term.loops);
  if (Value value = known.lookup(key))
    return value;
  if (std::optional<Element> element = term.getElement())
    return get(*element);
  Operation *op = term.getDefiningOp();
  if (!op)
    return term.value;
  compute(op, term);
  return known.lookup(key);
}

void Evaluator::store(const Element &output) {
  Value value = get(output);
  auto storeScalar = [&](Value scalar, const Run &run, int64_t offset) {
    memref::StoreOp::create(b, scalar, b.getBuffer(output.tensor),
                            getIndices(output.subscripts, run.at, offset));
  };
  if (!varies(output.subscripts))
    return storeScalar(value, runs.front(), 0);
  value = b.broadcast(value, getLength());
  int64_t step = getAccessWidth(output), start = 0;
  for (const Run &run : runs) {
    b.writeIf(run.isInside, [&] {
      for (int64_t offset = 0; offset < width; offset += step)
        if (step == 1)
          storeScalar(vector::ExtractOp::create(b, value, start + offset), run,
                      offset);
        else
          vector::StoreOp::create(
              b, b.slice(value, start + offset, step),
              b.getAlignedBuffer(output.tensor),
              getIndices(output.subscripts, run.at, offset),
              /*nontemporal=*/false,
              llvm::Align(step * getElementBytes(value.getType())));
    });
    start += width;
  }
}

Value Evaluator::mask(Value value, Value outside) {
  value = b.broadcast(value, getLength());
  if (llvm::none_of(runs, [](const Run &run) { return bool(run.isInside); }))
    return value;
  outside = b.broadcast(outside, width);
  SmallVector<Value> parts;
  for (const Run &run : runs) {
    Value part = b.slice(value, width * int64_t(parts.size()), width);
    parts.push_back(
        run.isInside ? arith::SelectOp::create(b, run.isInside, part, outside)
                     : part);
  }
  return b.concatenate(parts);
}
