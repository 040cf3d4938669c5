//===- Terms.cpp - Elements of tensors, as the scalars that compute them --===//

#include "core/compile/fusion/Terms.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;
using linalg::LinalgOp;

static Subscripts applyMap(AffineMap map, const Subscripts &loops) {
  Subscripts subscripts;
  for (AffineExpr result : map.getResults())
    subscripts.push_back(result.replaceDims(loops));
  return subscripts;
}

Operation *Term::getDefiningOp() const {
  return Value(value).getParentBlock() == op.getBlock() ? value.getDefiningOp()
                                                        : nullptr;
}

std::optional<Element> Term::getElement() const {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock())
    return std::nullopt;
  OpOperand &operand = op->getOpOperand(argument.getArgNumber());
  return Element{operand.get(),
                 applyMap(op.getMatchingIndexingMap(&operand), loops)};
}

static bool isPlainOperand(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  return getElementTypeOrSelf(type).isIntOrIndexOrFloat() &&
         (!shaped ||
          ((tensor ? !tensor.getEncoding() : isa<MemRefType>(type)) &&
           !llvm::is_contained(shaped.getShape(), 0)));
}

bool loopmap::isFusable(Operation *op) {
  auto structured = dyn_cast_or_null<LinalgOp>(op);
  if (!structured || structured.getNumDpsInits() == 0 ||
      !llvm::all_of(op->getOperandTypes(), isPlainOperand) ||
      (!structured.hasPureTensorSemantics() &&
       !structured.hasPureBufferSemantics()))
    return false;
  AffineMap written =
      structured.getMatchingIndexingMap(structured.getDpsInitOperand(0));
  SmallVector<unsigned> parallel;
  structured.getParallelDims(parallel);
  std::optional<DimList> dims = getDistinctDims(written.getResults());
  if (!dims || !std::ranges::is_permutation(*dims, parallel))
    return false;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = structured.getMatchingIndexingMap(&operand);
    if (map.getNumSymbols() != 0 ||
        (structured.isDpsInit(&operand) && map != written))
      return false;
  }
  WalkResult walk = structured.getBlock()->walk([](Operation *inner) {
    return isMemoryEffectFree(inner) && !isa<LinalgOp>(inner) &&
                   (!isa<linalg::IndexOp>(inner) ||
                    isa<LinalgOp>(inner->getParentOp())) &&
                   llvm::none_of(inner->getOperandTypes(),
                                 llvm::IsaPred<ShapedType>)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  return !walk.wasInterrupted();
}

LinalgOp loopmap::getProducer(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return isFusable(op) ? cast<LinalgOp>(op) : LinalgOp();
}

bool loopmap::isFree(LinalgOp op) {
  return op.getNumReductionLoops() == 0 &&
         llvm::all_of(*op.getBlock(),
                      llvm::IsaPred<linalg::YieldOp, arith::ExtFOp,
                                    arith::ExtSIOp, arith::ExtUIOp>);
}

/// A window counts twice.
static int countReusedOperands(LinalgOp op) {
  SmallVector<unsigned> parallel, reduced;
  op.getParallelDims(parallel);
  op.getReductionDims(reduced);
  int reused = 0;
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    auto isUsed = [&](unsigned dim) { return map.isFunctionOfDim(dim); };
    if (llvm::none_of(reduced, isUsed))
      continue;
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return 2;
    reused += !llvm::all_of(parallel, isUsed);
  }
  return reused;
}

bool loopmap::reusesOperands(LinalgOp op) {
  return countReusedOperands(op) > 1;
}

bool loopmap::reusesAnOperand(LinalgOp op) {
  return countReusedOperands(op) > 0;
}

Subscripts loopmap::getLoopsFor(const Element &element) {
  auto op = element.tensor.getDefiningOp<LinalgOp>();
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  Subscripts loops(op.getNumLoops());
  for (auto [index, subscript] : llvm::enumerate(element.subscripts))
    loops[map.getDimPosition(index)] = subscript;
  return loops;
}

Term loopmap::getYielded(LinalgOp op, unsigned index, Subscripts loops) {
  return {op.getBlock()->getTerminator()->getOperand(index), op,
          std::move(loops)};
}

Element loopmap::getOutput(LinalgOp op, unsigned index,
                           const Subscripts &loops) {
  OpOperand *init = op.getDpsInitOperand(index);
  return {op->getNumResults() ? op->getResult(index) : init->get(),
          applyMap(op.getMatchingIndexingMap(init), loops)};
}

Term loopmap::followTerm(Term term, function_ref<bool(LinalgOp)> mayEnter) {
  while (std::optional<Element> element = term.getElement()) {
    LinalgOp producer = getProducer(element->tensor);
    if (!producer || producer.getNumReductionLoops() != 0 ||
        !mayEnter(producer))
      break;
    term =
        getYielded(producer, cast<OpResult>(element->tensor).getResultNumber(),
                   getLoopsFor(*element));
  }
  return term;
}

SmallVector<Value> loopmap::getUsedScalars(Operation *op) {
  SetVector<Value> used(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return llvm::to_vector(used);
}

SmallVector<Element> loopmap::getReadElements(const Term &term) {
  SmallVector<Element> elements;
  SetVector<Value> reached;
  reached.insert(term.value);
  for (size_t next = 0; next < reached.size(); ++next) {
    Term each = term.with(reached[next]);
    if (Operation *op = each.getDefiningOp())
      reached.insert_range(getUsedScalars(op));
    else if (std::optional<Element> element = each.getElement();
             element && isa<ShapedType>(element->tensor.getType()))
      elements.push_back(std::move(*element));
  }
  return elements;
}

Element loopmap::peelSlices(Element element) {
  while (auto slice = element.tensor.getDefiningOp<tensor::ExtractSliceOp>()) {
    if (slice->getNumOperands() > 1 || !slice.getSourceType().hasStaticShape())
      break;
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    Subscripts inSource;
    const AffineExpr *next = element.subscripts.begin();
    for (auto [dim, offset, stride] :
         llvm::enumerate(slice.getStaticOffsets(), slice.getStaticStrides()))
      inSource.push_back(dropped.test(dim)
                             ? getAffineConstantExpr(offset, slice.getContext())
                             : *next++ * stride + offset);
    element = {slice.getSource(), std::move(inSource)};
  }
  return element;
}

bool loopmap::usesDim(ArrayRef<AffineExpr> subscripts, unsigned dim) {
  return llvm::any_of(
      subscripts, [&](AffineExpr each) { return each.isFunctionOfDim(dim); });
}

std::optional<DimList>
loopmap::getDistinctDims(ArrayRef<AffineExpr> subscripts) {
  DimList dims;
  for (AffineExpr subscript : subscripts) {
    auto dim = dyn_cast<AffineDimExpr>(subscript);
    if (!dim || llvm::is_contained(dims, dim.getPosition()))
      return std::nullopt;
    dims.push_back(dim.getPosition());
  }
  return dims;
}

bool Accumulation::mayBeReordered(bool reassociates) const {
  return reassociates ||
         (kind != CombinerKind::addf && kind != CombinerKind::mulf) ||
         bitEnumContainsAll(cast<arith::ArithFastMathInterface>(combiner)
                                .getFastMathFlagsAttr()
                                .getValue(),
                            arith::FastMathFlags::reassoc);
}

std::optional<Accumulation> loopmap::matchAccumulation(LinalgOp op,
                                                       unsigned index) {
  unsigned position = op.getDpsInitOperand(index)->getOperandNumber();
  if (position >= op.getBlock()->getNumArguments())
    return std::nullopt;
  Value soFar = op.getBlock()->getArgument(position);
  Operation *combiner = getYielded(op, index, {}).getDefiningOp();
  std::optional<CombinerKind> kind =
      combiner ? getCombinerKind(combiner) : std::nullopt;
  if (!kind || !combiner->hasOneUse() || !soFar.hasOneUse() ||
      *soFar.user_begin() != combiner)
    return std::nullopt;
  return Accumulation{combiner, *kind,
                      combiner->getOperand(combiner->getOperand(0) == soFar)};
}

Value loopmap::peelOtherPadding(Value tensor, int64_t dim) {
  auto pad = tensor.getDefiningOp<tensor::PadOp>();
  return pad && !pad.getPaddedDims().test(dim) ? pad.getSource() : tensor;
}

/// One step towards where a dynamic size comes from. Nothing at its origin.
static std::optional<Extent> stepBack(const Extent &extent) {
  if (auto size = extent.source.getDefiningOp<tensor::DimOp>())
    if (std::optional<int64_t> dim = size.getConstantIndex())
      return Extent{extent.size, size.getSource(), *dim};
  if (auto empty = extent.source.getDefiningOp<tensor::EmptyOp>();
      empty && empty.getType().isDynamicDim(extent.dim))
    return Extent{extent.size, empty.getDynamicSize(extent.dim)};
  if (Value inner = peelOtherPadding(extent.source, extent.dim);
      inner != extent.source)
    return Extent{extent.size, inner, extent.dim};
  return std::nullopt;
}

Extent loopmap::getLoopExtent(LinalgOp op, unsigned loop) {
  Extent extent{ShapedType::kDynamic};
  while (op) {
    SmallVector<std::pair<Value, unsigned>> dims;
    op.mapIterationSpaceDimToAllOperandDims(loop, dims);
    for (auto [operand, dim] : dims)
      if (auto type = cast<ShapedType>(operand.getType());
          !type.isDynamicDim(dim))
        return {type.getDimSize(dim)};
    // MLIR's helper passes over the operands that are read through a window.
    for (OpOperand &operand : op->getOpOperands())
      if (std::optional<unsigned> dim =
              op.getMatchingIndexingMap(&operand).getResultPosition(
                  getAffineDimExpr(loop, op.getContext())))
        dims.emplace_back(operand.get(), *dim);
    extent = {ShapedType::kDynamic, dims.front().first, dims.front().second};
    while (std::optional<Extent> earlier = stepBack(extent))
      extent = *earlier;
    if (auto type = dyn_cast<ShapedType>(extent.source.getType());
        type && type.hasRank() && !type.isDynamicDim(extent.dim))
      return {type.getDimSize(extent.dim)};
    op = getProducer(extent.source);
    if (op)
      loop = op.getMatchingIndexingMap(op.getDpsInitOperand(0))
                 .getDimPosition(extent.dim);
  }
  return extent;
}
