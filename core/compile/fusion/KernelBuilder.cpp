//===- KernelBuilder.cpp - Writes the loops and indices of a fused kernel -===//

#include "core/compile/fusion/KernelBuilder.h"
#include "core/analysis/facts/Buffers.h"
#include "core/compile/transforms/Draft.h"
#include "core/compile/transforms/UnrollMark.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;

int64_t loopmap::getElementBytes(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? 8
                        : int64_t(llvm::PowerOf2Ceil(llvm::divideCeil(
                              type.getIntOrFloatBitWidth(), 8)));
}

bool Alignments::isMultiple(unsigned dim, int64_t factor) const {
  const Extent &extent = fused.dims[dim];
  return (extent.isDynamic() ? multiples.lookup_or(dim, 1) : extent.size) %
             factor ==
         0;
}

int64_t Alignments::getWidth(const Element &element, unsigned dim) const {
  auto type = cast<ShapedType>(element.tensor.getType());
  Type scalar = type.getElementType();
  int64_t bytes = getElementBytes(scalar);
  bool isAligned = isa<TensorType>(type)
                       ? areTensorsAligned
                       : getKnownAlignment(element.tensor) >= widestVector;
  if (!isAligned || type.getRank() == 0 || !scalar.isSignlessIntOrFloat() ||
      scalar.getIntOrFloatBitWidth() != 8 * bytes ||
      usesDim(ArrayRef(element.subscripts).drop_back(), dim))
    return 1;
  AffineExpr rest = simplifyAffineExpr(
      element.subscripts.back() - getAffineDimExpr(dim, type.getContext()),
      fused.dims.size(), 0);
  int64_t length = type.getShape().back();
  // A dynamic row is as long as the loop, if nothing is added to that.
  if (rest.isFunctionOfDim(dim) || (ShapedType::isDynamic(length) && rest != 0))
    return 1;
  int64_t width = std::max<int64_t>(widestVector / bytes, 1);
  while (!isMultiple(dim, width) || !rest.isMultipleOf(width) ||
         (type.getRank() > 1 && ShapedType::isStatic(length) &&
          length % width != 0)) {
    width /= 2;
    if (width <= 1)
      return 1;
  }
  return width;
}

KernelBuilder::KernelBuilder(const FusedOps &fused, const PlanOptions &options,
                             bool areTensorsAligned)
    : ImplicitLocOpBuilder(getPlace(fused.getHead()->getLoc()),
                           fused.root.getContext()),
      fused(fused), options(options), alignments{fused, areTensorsAligned} {
  getContext()
      ->loadDialect<bufferization::BufferizationDialect, cf::ControlFlowDialect,
                    gpu::GPUDialect, math::MathDialect, memref::MemRefDialect,
                    nvgpu::NVGPUDialect, scf::SCFDialect,
                    vector::VectorDialect>();
  setInsertionPointAfter(fused.root);
}

OpBuilder::InsertionGuard KernelBuilder::enterHost() {
  InsertionGuard guard(*this);
  setInsertionPoint(fused.root);
  return guard;
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

Value KernelBuilder::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    InsertionGuard host = enterHost();
    known = arith::ConstantOp::create(*this, value);
  }
  return known;
}

/// Folds to one of the builder's own constants, which all code can see.
template <typename Op>
static Value writeArithmetic(KernelBuilder &b, Value x, Value y) {
  Value result = b.createOrFold<Op>(x, y);
  TypedAttr number;
  if (result == x || result == y || !matchPattern(result, m_Constant(&number)))
    return result;
  return b.constant(number);
}

Value KernelBuilder::add(Value a, Value b) {
  return matchPattern(a, m_Zero())
             ? b
             : writeArithmetic<arith::AddIOp>(*this, a, b);
}

Value KernelBuilder::mul(Value a, int64_t b) {
  return writeArithmetic<arith::MulIOp>(*this, a, index(b));
}

Value KernelBuilder::div(Value a, int64_t b) {
  return writeArithmetic<arith::DivUIOp>(*this, a, index(b));
}

Value KernelBuilder::rem(Value a, int64_t b) {
  return writeArithmetic<arith::RemUIOp>(*this, a, index(b));
}

Value KernelBuilder::ceilDiv(Value a, int64_t b) {
  return div(add(a, b - 1), b);
}

Value KernelBuilder::min(Value a, Value b) {
  return writeArithmetic<arith::MinSIOp>(*this, a, b);
}

Value KernelBuilder::isLess(Value a, Value b) {
  return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, a, b);
}

Value KernelBuilder::isEqual(Value a, Value b) {
  return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, a, b);
}

Value KernelBuilder::both(Value a, Value b) {
  return !a ? b : !b ? a : createOrFold<arith::AndIOp>(a, b);
}

Value KernelBuilder::clamp(Value value, int64_t size, int64_t count,
                           Value &isInside) {
  Value isPastStart = isLess(index(-1), value);
  isInside = both(isInside, both(isPastStart, isLess(value, index(size))));
  return min(createOrFold<arith::MaxSIOp>(value, index(0)),
             index(size - count));
}

Value KernelBuilder::name(Value value, const Twine &stem) {
  if (getStem(value).empty() && !matchPattern(value, m_Constant()) &&
      getBufferKind(value) != BufferKind::Argument)
    value.setLoc(nameAfter(stem.str(), "", value.getLoc()));
  return value;
}

Value KernelBuilder::getExtent(unsigned dim) {
  const Extent &extent = fused.dims[dim];
  if (!extent.isDynamic())
    return index(extent.size);
  if (extent.source.getType().isIndex())
    return extent.source;
  if (!extents.contains(dim)) {
    InsertionGuard host = enterHost();
    extents[dim] =
        name(isa<TensorType>(extent.source.getType())
                 ? createOrFold<tensor::DimOp>(extent.source, extent.dim)
                 : createOrFold<memref::DimOp>(extent.source, extent.dim),
             "size" + Twine(dim));
  }
  return extents[dim];
}

Value KernelBuilder::getSize(ArrayRef<unsigned> dims) {
  InsertionGuard host = enterHost();
  Value size = index(1);
  for (unsigned dim : dims)
    size = matchPattern(size, m_One())
               ? getExtent(dim)
               : writeArithmetic<arith::MulIOp>(*this, size, getExtent(dim));
  return size;
}

Value KernelBuilder::countTiles(ArrayRef<unsigned> dims, int64_t tile) {
  InsertionGuard host = enterHost();
  return ceilDiv(getSize(dims), tile);
}

bool KernelBuilder::isRagged(ArrayRef<unsigned> dims, int64_t tile) const {
  int64_t size = fused.getSize(dims);
  return (ShapedType::isStatic(size) ? size
                                     : fused.getSize(dims.drop_front())) %
             tile !=
         0;
}

void KernelBuilder::locate(ArrayRef<unsigned> dims, Value position,
                           Point &point) {
  for (unsigned dim : llvm::reverse(dims)) {
    if (dim == dims.front()) {
      point[dim] = position;
      break;
    }
    point[dim] = name(rem(position, fused.dims[dim].size), "d" + Twine(dim));
    position = div(position, fused.dims[dim].size);
  }
}

Value KernelBuilder::evaluate(AffineExpr subscript, const Point &point) {
  return affine::expandAffineExpr(*this, getLoc(), subscript, point, {});
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

Value KernelBuilder::getBuffer(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type)
    return tensor;
  if (Value known = buffers.lookup(tensor))
    return known;
  InsertionGuard host = enterHost();
  auto dense = MemRefType::get(type.getShape(), type.getElementType());
  const Element *output =
      llvm::find_if(fused.outputs,
                    [&](const Element &each) { return each.tensor == tensor; });
  if (output == fused.outputs.end())
    return buffers[tensor] = bufferization::ToBufferOp::create(
               *this, dense, tensor, /*read_only=*/true);
  Values sizes;
  for (auto [size, subscript] : llvm::zip(type.getShape(), output->subscripts))
    if (ShapedType::isDynamic(size))
      sizes.push_back(getExtent(cast<AffineDimExpr>(subscript).getPosition()));
  Value buffer = memref::AllocOp::create(*this, tensor.getLoc(), dense, sizes,
                                         getI64IntegerAttr(widestVector));
  return buffers[tensor] = buffer;
}

Value KernelBuilder::getAlignedBuffer(Value tensor, unsigned joinedDims) {
  Value buffer = getBuffer(tensor);
  Value &aligned = alignedBuffers[{buffer, joinedDims}];
  if (!aligned) {
    InsertionGuard host = enterHost();
    if (joinedDims > 1) {
      int64_t rank = cast<MemRefType>(buffer.getType()).getRank();
      SmallVector<ReassociationIndices> groups(rank - joinedDims + 1);
      for (int64_t dim : llvm::seq(rank))
        groups[std::min(dim, rank - joinedDims)].push_back(dim);
      buffer = memref::CollapseShapeOp::create(*this, buffer, groups);
    }
    setInsertionPoint(threadLoop);
    StringRef stem = getStem(tensor);
    aligned = memref::AssumeAlignmentOp::create(
        *this, nameAfter(stem.empty() ? "buffer" : stem, "_aligned", getLoc()),
        buffer, widestVector);
  }
  return aligned;
}

/// Whether `subscript` is a sum of dimensions with positive factors.
static bool isRisingSum(AffineExpr subscript) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(subscript);
  if (auto number = dyn_cast<AffineConstantExpr>(subscript))
    return number.getValue() >= 0;
  return !binary ||
         (binary.getKind() <= AffineExprKind::Mul &&
          isRisingSum(binary.getLHS()) && isRisingSum(binary.getRHS()));
}

void KernelBuilder::assertWindowsFit(Value tensor, int64_t dim,
                                     AffineExpr subscript) {
  DimList used;
  for (unsigned each : llvm::seq<unsigned>(fused.dims.size()))
    if (subscript.isFunctionOfDim(each))
      used.push_back(each);
  if (used.empty() || !isRisingSum(subscript) ||
      (!cast<ShapedType>(tensor.getType()).isDynamicDim(dim) &&
       ShapedType::isStatic(fused.getSize(used))))
    return;
  Point last(fused.dims.size());
  for (unsigned each : used)
    last[each] = add(getExtent(each), -1);
  Value reach = evaluate(subscript, last);
  Value fits =
      isLess(reach, linalg::createOrFoldDimOp(
                        *this, getLoc(), peelOtherPadding(tensor, dim), dim));
  // Without results, nothing is read.
  for (auto [each, extent] : llvm::enumerate(fused.dims))
    if (extent.isDynamic() && llvm::is_contained(used, each))
      fits = createOrFold<arith::OrIOp>(fits, isLess(last[each], index(0)));
  StringRef stem = getStem(tensor);
  cf::AssertOp::create(
      *this, fits,
      llvm::formatv("dimension {0} of {1} is too short for the windows", dim,
                    stem.empty() ? "an operand" : "%" + stem.str())
          .str());
}

void KernelBuilder::assertSizes() {
  InsertionGuard host = enterHost();
  for (const auto &[tensor, subscripts] :
       llvm::concat<const Element>(fused.inputs, fused.outputs)) {
    auto type = cast<ShapedType>(tensor.getType());
    if (isa<TensorType>(type) &&
        llvm::is_contained(fused.outputs, Element{tensor, subscripts}))
      continue;
    for (auto [index, subscript] : llvm::enumerate(subscripts)) {
      auto dim = dyn_cast<AffineDimExpr>(subscript);
      if (!dim) {
        assertWindowsFit(tensor, int64_t(index), subscript);
        continue;
      }
      const Extent &extent = fused.dims[dim.getPosition()];
      // A static slice reads only a part of its static source.
      if ((!type.isDynamicDim(index) && !extent.isDynamic()) ||
          (extent.source == tensor && extent.dim == int64_t(index)))
        continue;
      Value size =
          isa<TensorType>(type)
              ? createOrFold<tensor::DimOp>(
                    peelOtherPadding(tensor, int64_t(index)), int64_t(index))
              : createOrFold<memref::DimOp>(tensor, int64_t(index));
      StringRef stem = getStem(tensor);
      bool isSliced = type.hasStaticShape() &&
                      llvm::any_of(tensor.getUsers(),
                                   llvm::IsaPred<tensor::ExtractSliceOp>);
      cf::AssertOp::create(
          *this,
          createOrFold<arith::CmpIOp>(isSliced ? arith::CmpIPredicate::sge
                                               : arith::CmpIPredicate::eq,
                                      size, getExtent(dim.getPosition())),
          llvm::formatv("dimension {0} of {1} differs from the other operands'",
                        index, stem.empty() ? "an operand" : "%" + stem.str())
              .str());
    }
  }
}

void KernelBuilder::replaceOutputs() {
  for (const Element &output : fused.outputs) {
    Value tensor = output.tensor;
    if (!isa<TensorType>(tensor.getType()))
      continue;
    Value result = bufferization::ToTensorOp::create(
        *this, tensor.getLoc(), tensor.getType(), getBuffer(tensor),
        /*restrict=*/true, /*writable=*/true);
    tensor.replaceUsesWithIf(result, [&](OpOperand &use) {
      return !llvm::is_contained(fused.ops, use.getOwner()) ||
             fused.root->isBeforeInBlock(use.getOwner());
    });
  }
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Value KernelBuilder::allocateInWorkgroup(ArrayRef<int64_t> shape, Type element,
                                         const Twine &stem) {
  InsertionGuard guard(*this);
  setInsertionPoint(threadLoop);
  auto type = MemRefType::get(
      shape, element, MemRefLayoutAttrInterface(),
      getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  return name(memref::AllocOp::create(*this, type), stem);
}

void KernelBuilder::writeIf(Value condition, function_ref<void()> then) {
  if (!condition || matchPattern(condition, m_One()))
    return then();
  if (matchPattern(condition, m_Zero()))
    return;
  auto branch = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  then();
}

KernelBuilder::Values
KernelBuilder::writeFor(Value lower, Value upper, int64_t step,
                        const Twine &stem, ValueRange inits,
                        function_ref<Values(Value, ValueRange)> body) {
  std::optional<int64_t> from = getConstantIntValue(lower),
                         to = getConstantIntValue(upper);
  if (from && to && *from < *to && *to - *from <= step)
    return body(lower, inits);
  auto loop = scf::ForOp::create(*this, lower, upper, index(step), inits);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  Values results =
      body(name(loop.getInductionVar(), stem), loop.getRegionIterArgs());
  if (!inits.empty())
    scf::YieldOp::create(*this, results);
  return loop.getResults();
}

void KernelBuilder::writeUnrolled(int64_t count, const Twine &stem,
                                  function_ref<void(Value)> body) {
  writeFor(index(0), index(count), 1, stem, {}, [&](Value turn, ValueRange) {
    if (count > 1)
      turn.getParentBlock()->getParentOp()->setAttr(unrollAttrName,
                                                    getUnitAttr());
    body(turn);
    return Values();
  });
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Value KernelBuilder::broadcast(Value value, int64_t length) {
  if (isa<VectorType>(value.getType()))
    return value;
  auto type = VectorType::get(length, value.getType());
  if (Attribute number; matchPattern(value, m_Constant(&number)) &&
                        isa<IntegerAttr, FloatAttr>(number))
    return constant(DenseElementsAttr::get(type, number));
  return vector::BroadcastOp::create(*this, type, value);
}

Value KernelBuilder::concatenate(ArrayRef<Value> vectors) {
  if (vectors.size() == 1)
    return vectors.front();
  auto part = cast<VectorType>(vectors.front().getType());
  int64_t length = part.getNumElements();
  Value whole = constant(getZeroAttr(VectorType::get(
      length * int64_t(vectors.size()), part.getElementType())));
  for (auto [position, each] : llvm::enumerate(vectors))
    whole = vector::InsertStridedSliceOp::create(
        *this, each, whole, ArrayRef{int64_t(position) * length},
        ArrayRef<int64_t>{1});
  return whole;
}

Value KernelBuilder::slice(Value vector, int64_t offset, int64_t length) {
  return createOrFold<vector::ExtractStridedSliceOp>(
      vector, ArrayRef{offset}, ArrayRef{length}, ArrayRef<int64_t>{1});
}

Value KernelBuilder::slice(Value vector, Value offset, int64_t length) {
  SmallVector<Value> elements;
  for (int64_t at = 0; at < length; ++at)
    elements.push_back(vector::ExtractOp::create(
        *this, vector, getAsOpFoldResult(add(offset, at))));
  return vector::FromElementsOp::create(
      *this, VectorType::get(length, getElementTypeOrSelf(vector)), elements);
}

Value KernelBuilder::combine(CombinerKind kind, Value a, Value b) {
  return arith::getReductionOp(kind, *this, getLoc(), a, b);
}

Value KernelBuilder::reduceAcross(CombinerKind kind, Value vector,
                                  int64_t lanes) {
  using InThread = vector::CombiningKind;
  using InGroup = gpu::AllReduceOperation;
  static constexpr std::tuple<CombinerKind, InThread, InGroup> kinds[] = {
      {CombinerKind::addf, InThread::ADD, InGroup::ADD},
      {CombinerKind::addi, InThread::ADD, InGroup::ADD},
      {CombinerKind::mulf, InThread::MUL, InGroup::MUL},
      {CombinerKind::muli, InThread::MUL, InGroup::MUL},
      {CombinerKind::andi, InThread::AND, InGroup::AND},
      {CombinerKind::ori, InThread::OR, InGroup::OR},
      {CombinerKind::xori, InThread::XOR, InGroup::XOR},
      {CombinerKind::maximumf, InThread::MAXIMUMF, InGroup::MAXIMUMF},
      {CombinerKind::minimumf, InThread::MINIMUMF, InGroup::MINIMUMF},
      {CombinerKind::maxnumf, InThread::MAXNUMF, InGroup::MAXNUMF},
      {CombinerKind::minnumf, InThread::MINNUMF, InGroup::MINNUMF},
      {CombinerKind::maxs, InThread::MAXSI, InGroup::MAXSI},
      {CombinerKind::maxu, InThread::MAXUI, InGroup::MAXUI},
      {CombinerKind::mins, InThread::MINSI, InGroup::MINSI},
      {CombinerKind::minu, InThread::MINUI, InGroup::MINUI}};
  auto [unused, inThread, inGroup] = *llvm::find_if(
      kinds, [&](const auto &each) { return std::get<0>(each) == kind; });
  Value own = vector;
  if (auto type = dyn_cast<VectorType>(vector.getType()))
    own = vector::ReductionOp::create(*this, inThread, vector,
                                      isa<FloatType>(type.getElementType())
                                          ? arith::FastMathFlags::reassoc
                                          : arith::FastMathFlags::none);
  int64_t warp = options.target->warpSize;
  if (lanes == 1)
    return own;
  if (lanes > warp)
    return gpu::AllReduceOp::create(
        *this, own, getAttr<gpu::AllReduceOperationAttr>(inGroup),
        getUnitAttr());
  return gpu::SubgroupReduceOp::create(
      *this, own, inGroup, /*uniform=*/true,
      lanes == warp ? std::nullopt : std::optional<uint32_t>(lanes));
}
