//===- WindowKernel.cpp - Windows that slide over vectors of channels -----===//

#include "core/compile/fusion/Evaluator.h"
#include "core/compile/fusion/Kernels.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;

int64_t loopmap::chooseWindowWidth(const Alignments &alignments) {
  // A larger one is mostly that of a few results, which more threads can share.
  constexpr int64_t largestWindow = 128;
  const FusedOps &fused = alignments.fused;
  int64_t window = fused.getSize(fused.columns);
  if (fused.reductions.size() != 1 || fused.rows.size() < 2 ||
      ShapedType::isDynamic(window) || window > largestWindow ||
      fused.dims[fused.rows.back()].isDynamic() ||
      llvm::any_of(fused.dims,
                   [](const Extent &dim) { return dim.size == 0; }) ||
      !isVectorizable(fused) ||
      llvm::any_of(fused.outputs, [&](const Element &output) {
        return output.subscripts.size() != fused.rows.size();
      }))
    return 0;
  unsigned channel = fused.rows.back();
  int64_t width = widestVector;
  bool hasImage = false;
  for (const Element &element :
       llvm::concat<const Element>(fused.inputs, fused.outputs)) {
    if (!usesDim(element.subscripts, channel))
      continue;
    width = std::min(width, alignments.getWidth(element, channel));
    // An operand that lacks a dimension is better kept in workgroup memory.
    hasImage |=
        llvm::any_of(element.subscripts, llvm::IsaPred<AffineBinaryOpExpr>) &&
        llvm::all_of(
            llvm::concat<const unsigned>(fused.rows, fused.columns),
            [&](unsigned dim) { return usesDim(element.subscripts, dim); });
  }
  return hasImage && width > 1 ? width : 0;
}

/// Has `elements` take `input` from the source of its tensor.pad, if it has
/// one.
static void readThroughBorder(KernelBuilder &b, Evaluator &elements,
                              const Element &input, int64_t width) {
  auto pad = input.tensor.getDefiningOp<tensor::PadOp>();
  TypedAttr border;
  if (!b.fused.pads.contains(pad) || pad->getNumOperands() > 1 ||
      !pad.getConstantPaddingValue() ||
      !matchPattern(pad.getConstantPaddingValue(), m_Constant(&border)) ||
      !usesDim(input.subscripts, b.fused.rows.back()))
    return;
  ArrayRef<int64_t> shape = pad.getSourceType().getShape();
  llvm::SmallBitVector isPadded = pad.getPaddedDims();
  if (isPadded.test(shape.size() - 1) ||
      llvm::any_of(isPadded.set_bits(),
                   [&](unsigned dim) { return shape[dim] <= 0; }))
    return;
  SmallVector<Value> parts;
  for (const Run &run : elements.getRuns()) {
    Value isInside;
    SmallVector<Value> indices;
    for (auto [dim, subscript, low] :
         llvm::enumerate(input.subscripts, pad.getStaticLow())) {
      Value &index = indices.emplace_back(b.evaluate(subscript - low, run.at));
      if (isPadded.test(dim))
        index = b.clamp(index, shape[dim], 1, isInside);
    }
    Value part = vector::LoadOp::create(
        b, VectorType::get(width, border.getType()),
        b.getAlignedBuffer(pad.getSource()), indices, /*nontemporal=*/false,
        llvm::Align(width * getElementBytes(border.getType())));
    parts.push_back(isInside ? arith::SelectOp::create(
                                   b, isInside, part,
                                   b.broadcast(b.constant(border), width))
                             : part);
  }
  elements.set(input, b.concatenate(parts));
}

static KernelBuilder::Values slideOver(KernelBuilder &b, const PlacedOp &placed,
                                       ArrayRef<unsigned> dims,
                                       Evaluator elements, ValueRange soFar) {
  if (!dims.empty())
    return b.writeFor(
        b.index(0), b.getSize(dims.front()), 1, "d" + Twine(dims.front()),
        soFar, [&](Value iv, ValueRange carried) {
          return slideOver(b, placed, dims.drop_front(),
                           elements.with(dims.front(), iv), carried);
        });
  for (auto [argument, value] :
       llvm::zip(placed.op.getRegionOutputArgs(), soFar))
    elements.set(Term{argument, placed.op, placed.loops},
                 b.name(value, "so_far"));
  for (const Element &input : b.fused.inputs)
    if (usesDim(input.subscripts, placed.reduced.front()))
      readThroughBorder(b, elements, input,
                        elements.getLength() /
                            int64_t(elements.getRuns().size()));
  KernelBuilder::Values next;
  for (unsigned index : llvm::seq<unsigned>(soFar.size()))
    next.push_back(
        b.broadcast(elements.get(getYielded(placed.op, index, placed.loops)),
                    elements.getLength()));
  return next;
}

FusedNest loopmap::writeWindows(KernelBuilder &b, int64_t width) {
  constexpr int64_t threads = 128;
  const FusedOps &fused = b.fused;
  const PlacedOp &placed = fused.reductions.front();
  DimList axis = fused.getCountable(fused.rows);
  unsigned channel = axis.back(), column = fused.rows.end()[-2];
  // Neighbouring windows share their weights, and some of their elements.
  int64_t pixels =
      fused.dims[column].isDynamic() || fused.dims[column].size % 2 != 0 ? 1
                                                                         : 2;
  int64_t vectors = fused.dims[channel].size / width;
  auto writeResults = [&](Value number, Point point) {
    point[channel] = b.name(b.mul(b.rem(number, vectors), width), "channel");
    number = b.div(number, vectors);
    ArrayRef<unsigned> others = ArrayRef(axis).drop_back();
    if (pixels > 1) {
      int64_t inRow = fused.dims[column].size / pixels;
      point[column] = b.name(b.mul(b.rem(number, inRow), pixels), "column");
      number = b.div(number, inRow);
      others = others.drop_back();
    }
    b.locate(others, number, point);
    SmallVector<Run, 1> runs{{point, point}};
    if (pixels > 1) {
      point[column] = b.add(point[column], 1);
      runs.push_back({point, point});
    }
    Evaluator elements = Evaluator(b, point).along(channel, width, axis, runs);
    KernelBuilder::Values inits;
    for (unsigned index : llvm::seq<unsigned>(placed.op.getNumDpsInits()))
      inits.push_back(b.broadcast(elements.get(placed.getInit(index)),
                                  elements.getLength()));
    for (auto [index, total] :
         llvm::enumerate(slideOver(b, placed, placed.reduced, elements, inits)))
      elements.set(placed.getResult(index), total);
    for (const Element &output : fused.outputs)
      elements.store(output);
  };
  int64_t each = width * pixels;
  auto writeThread = [&](ValueRange blocks, Value thread, const Point &point) {
    Value number = b.name(
        b.add(b.mul(b.name(blocks[0], "block"), threads), thread), "run");
    Value isInside;
    if (fused.dims[axis.front()].isDynamic())
      isInside = b.isLess(
          b.div(number, fused.getSize(ArrayRef(axis).drop_front()) / each),
          b.getSize(axis.front()));
    else if (b.isRagged(axis, threads * each))
      isInside = b.isLess(number, b.index(fused.getSize(axis) / each));
    b.writeIf(isInside, [&] { writeResults(number, point); });
  };
  return {b.writeLaunch(b.countTiles(axis, threads * each),
                        ArrayRef(fused.rows).drop_back(axis.size()), threads,
                        writeThread),
          /*isMapped=*/true,
          {llvm::formatv("Each thread takes {0} channels of {1}, and keeps the "
                         "order of its terms.",
                         width, pixels == 1 ? "one window" : "two windows")}};
}
