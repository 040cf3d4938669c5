//===- RowKernel.cpp - Elementwise ops and row reductions, on vectors -----===//

#include "core/compile/fusion/Evaluator.h"
#include "core/compile/fusion/Kernels.h"

using namespace loopmap;
using llvm::formatv;

static constexpr int64_t usualRowThreads = 128;

/// The dimensions that threads lie along.
static DimList getThreadAxis(const FusedOps &fused) {
  return fused.getCountable(fused.reductions.empty() ? fused.rows
                                                     : fused.columns);
}

/// Whether `placed` reads only windows, and those in vectors, as the sums for a
/// zero point do.
static bool sumsWholePixels(const Alignments &alignments,
                            const PlacedOp &placed) {
  return llvm::all_of(placed.op.getDpsInputOperands(), [&](OpOperand *input) {
    Term term{placed.op.getMatchingBlockArgument(input), placed.op,
              placed.loops};
    Element element = *term.getElement();
    return term.value.use_empty() ||
           (!element.subscripts.empty() &&
            llvm::all_of(alignments.fused.rows,
                         [&](unsigned dim) {
                           return usesDim(element.subscripts, dim);
                         }) &&
            alignments.getWidth(element, placed.reduced.back()) > 1);
  });
}

static bool mayShareRows(const Alignments &alignments,
                         const PlanOptions &options) {
  const FusedOps &fused = alignments.fused;
  // A few long rows need more than a block each.
  constexpr int64_t longRow = 1 << 16;
  int64_t rows = fused.getSize(fused.rows),
          length = fused.getSize(fused.columns);
  if (getThreadAxis(fused).size() != fused.columns.size() ||
      (ShapedType::isStatic(rows) &&
       rows < options.target->multiprocessors / 8 &&
       (ShapedType::isDynamic(length) ? fused.rows.empty() : length > longRow)))
    return false;
  return llvm::all_of(fused.reductions, [&](const PlacedOp &placed) {
    return (!reusesOperands(placed.op) ||
            sumsWholePixels(alignments, placed)) &&
           llvm::all_of(llvm::seq<unsigned>(placed.op.getNumDpsInits()),
                        [&](unsigned index) {
                          auto sum = matchAccumulation(placed.op, index);
                          return sum &&
                                 sum->mayBeReordered(options.reassociates) &&
                                 sum->term.getType().isIntOrFloat() &&
                                 !sum->term.getType().isInteger(1);
                        });
  });
}

int64_t loopmap::chooseRowWidth(const Alignments &alignments,
                                const PlanOptions &options) {
  const FusedOps &fused = alignments.fused;
  DimList axis = getThreadAxis(fused);
  if (axis.empty() || !isVectorizable(fused) ||
      (!fused.reductions.empty() && !mayShareRows(alignments, options)))
    return 0;
  unsigned dim = axis.back();
  int64_t width = widestVector;
  while (!alignments.isMultiple(dim, width))
    width /= 2;
  size_t rank = fused.rows.size() + fused.columns.size();
  bool hasFullOperand = false;
  for (const Element &element :
       llvm::concat<const Element>(fused.inputs, fused.outputs)) {
    if (!usesDim(element.subscripts, dim))
      continue;
    // Threads that go across its rows need tiles in workgroup memory.
    if (!element.subscripts.back().isFunctionOfDim(dim))
      return 0;
    // A warp's widest operand should be one dense stretch of memory.
    if (element.subscripts.size() >= rank) {
      hasFullOperand = true;
      width = std::min(width, widestVector /
                                  getElementBytes(element.tensor.getType()));
    }
  }
  if (!hasFullOperand)
    width = std::min<int64_t>(width, 4);
  bool hasVectors = llvm::any_of(
      llvm::concat<const Element>(fused.inputs, fused.outputs),
      [&](const Element &each) { return alignments.getWidth(each, dim) > 1; });
  // On scalars, the scheduler of loops does as well where nothing is reduced.
  return hasVectors && width > 1 ? width : !fused.reductions.empty();
}

static FusedNest writeElementwise(KernelBuilder &b, int64_t width) {
  const FusedOps &fused = b.fused;
  DimList axis = getThreadAxis(fused);
  int64_t size = fused.getSize(axis), stride = usualRowThreads * width;
  int64_t turns = ShapedType::isStatic(size) && size % (2 * stride) != 0
                      ? 1
                      : std::clamp<int64_t>(8 / width, 1, 2);
  int64_t tile = turns * stride;
  auto writeThread = [&](ValueRange blocks, Value thread, Point point) {
    Value start = b.name(
        b.add(b.mul(b.name(blocks[0], "block"), tile), b.mul(thread, width)),
        "start");
    SmallVector<int64_t> offsets;
    for (int64_t turn = 0; turn < turns; ++turn)
      offsets.push_back(turn * stride);
    bool isRagged = b.isRagged(axis, tile);
    Evaluator elements = Evaluator(b, std::move(point))
                             .along(axis, width, start, offsets,
                                    [&](int64_t) { return isRagged; });
    for (const Element &output : fused.outputs)
      elements.store(output);
  };
  return {b.writeLaunch(b.countTiles(axis, tile),
                        ArrayRef(fused.rows).drop_back(axis.size()),
                        usualRowThreads, writeThread),
          /*isMapped=*/true,
          {formatv("Each thread takes {0} elements, in vectors of {1}.",
                   turns * width, width)}};
}

namespace {
class RowWriter {
public:
  RowWriter(KernelBuilder &b, int64_t width);
  FusedNest write();

private:
  using Values = KernelBuilder::Values;

  void writeThread(Value block, Value thread, const Point &point);
  /// Gives `body` the thread's part of the row, at once or turn by turn.
  Values forColumns(ValueRange inits,
                    function_ref<Values(Evaluator &, ValueRange)> body);
  void reduce(const PlacedOp &placed);
  void storeRow(ArrayRef<Element> outputs);

  KernelBuilder &b;
  const FusedOps &fused;
  int64_t width, length, lanes, threads;
  /// The vectors that a thread keeps of its row. 0 if the row does not fit.
  int64_t kept = 0;
  DimList rowAxis;
  Value start;
  std::optional<Evaluator> row, whole;
};
} // namespace

RowWriter::RowWriter(KernelBuilder &b, int64_t width)
    : b(b), fused(b.fused), width(width), length(fused.getSize(fused.columns)),
      rowAxis(fused.getCountable(fused.rows)) {
  constexpr int64_t usualElements = 16, mostElements = 32, mostLanes = 512;
  int64_t warp = b.options.target->warpSize;
  auto lanesFor = [&](int64_t each) {
    return int64_t(llvm::PowerOf2Ceil(llvm::divideCeil(length, each)));
  };
  if (ShapedType::isDynamic(length)) {
    lanes = usualRowThreads;
  } else if (length > mostLanes * mostElements) {
    lanes = mostLanes;
    // So many threads have 128 registers each, and half can go to the row.
    if (length <= 2 * mostLanes * mostElements)
      kept = llvm::divideCeilSigned(length, lanes * width);
  } else {
    // The lanes of a row should fill whole sectors, and a warp needs no
    // barrier.
    int64_t fewest =
        std::min(lanesFor(width), std::max<int64_t>(16 / width, 4));
    lanes = std::max(lanesFor(mostElements),
                     std::min(warp, std::max(lanesFor(usualElements), fewest)));
    kept = llvm::divideCeilSigned(length, lanes * width);
  }
  threads = lanes > warp ? lanes : usualRowThreads;
}

RowWriter::Values
RowWriter::forColumns(ValueRange inits,
                      function_ref<Values(Evaluator &, ValueRange)> body) {
  if (whole)
    return body(*whole, inits);
  return b.writeFor(start, b.getSize(fused.columns), lanes * width, "column",
                    inits, [&](Value column, ValueRange carried) {
                      Evaluator part =
                          row->along(fused.columns, width, column, {0},
                                     [](int64_t) { return false; });
                      return body(part, carried);
                    });
}

void RowWriter::reduce(const PlacedOp &placed) {
  SmallVector<Accumulation, 1> sums;
  Values inits, neutrals, starts;
  for (unsigned index : llvm::seq<unsigned>(placed.op.getNumDpsInits())) {
    sums.push_back(*matchAccumulation(placed.op, index));
    inits.push_back(row->get(placed.getInit(index)));
    neutrals.push_back(writeNeutral(b, sums.back().kind, inits.back()));
    if (!whole)
      starts.push_back(b.broadcast(neutrals.back(), width));
  }
  Values parts = forColumns(starts, [&](Evaluator &part, ValueRange soFar) {
    Values next;
    for (auto [index, sum] : llvm::enumerate(sums)) {
      Value terms = part.mask(part.get(Term{sum.term, placed.op, placed.loops}),
                              neutrals[index]);
      next.push_back(soFar.empty() ? terms
                                   : b.combine(sum.kind, soFar[index], terms));
    }
    return next;
  });
  for (auto [index, sum] : llvm::enumerate(sums)) {
    Value total = b.combine(sum.kind, inits[index],
                            b.reduceAcross(sum.kind, parts[index], lanes));
    Element result = placed.getResult(index);
    total.setLoc(result.tensor.getLoc());
    row->set(result, total);
    if (whole)
      whole->set(result, total);
  }
}

void RowWriter::writeThread(Value block, Value thread, const Point &point) {
  int64_t rowsInBlock = threads / lanes;
  Value lane = rowsInBlock == 1 ? thread : b.name(b.rem(thread, lanes), "lane");
  Value number = b.name(block, "block");
  if (rowsInBlock > 1)
    number =
        b.name(b.add(b.mul(block, rowsInBlock), b.div(thread, lanes)), "row");
  // The lanes past the last row repeat it, so that all reach the shuffles.
  Run place{point, point};
  b.locate(rowAxis, number, place.at);
  place.inside = place.at;
  Value isRow;
  if (rowAxis.empty() ? rowsInBlock > 1 : b.isRagged(rowAxis, rowsInBlock)) {
    Value count = b.getSize(rowAxis);
    isRow = b.isLess(number, count);
    b.locate(rowAxis, b.min(number, b.add(count, -1)), place.inside);
  }
  row.emplace(Evaluator(b, point).along(0, 1, {}, {place}));
  start = b.name(b.mul(lane, width), "start");
  if (kept != 0) {
    SmallVector<int64_t> offsets;
    for (int64_t turn = 0; turn < kept; ++turn)
      offsets.push_back(turn * lanes * width);
    whole.emplace(
        row->along(fused.columns, width, start, offsets, [&](int64_t offset) {
          return offset + lanes * width > length;
        }));
  }

  for (const PlacedOp &placed : fused.reductions)
    reduce(placed);
  SmallVector<Element> wide, narrow;
  for (const Element &output : fused.outputs)
    (output.subscripts.size() == fused.rows.size() ? narrow : wide)
        .push_back(output);
  if (!narrow.empty())
    b.writeIf(b.both(isRow, b.isEqual(lane, b.index(0))), [&] {
      Evaluator leader = *row;
      for (const Element &output : narrow)
        leader.store(output);
    });
  if (!wide.empty())
    b.writeIf(isRow, [&] { storeRow(wide); });
}

void RowWriter::storeRow(ArrayRef<Element> outputs) {
  if (kept <= 1) {
    forColumns({}, [&](Evaluator &part, ValueRange) {
      for (const Element &output : outputs)
        part.store(output);
      return Values();
    });
    return;
  }
  Values results = llvm::map_to_vector(outputs, [&](const Element &output) {
    return b.broadcast(whole->get(output), whole->getLength());
  });
  b.writeUnrolled(kept, "turn", [&](Value turn) {
    Value column = b.name(b.add(start, b.mul(turn, lanes * width)), "column");
    bool isRagged = kept * lanes * width > length;
    b.writeIf(isRagged ? b.isLess(column, b.index(length)) : Value(), [&] {
      Evaluator part = row->along(fused.columns, width, column, {0},
                                  [](int64_t) { return false; });
      for (auto [output, result] : llvm::zip(outputs, results)) {
        part.set(output, b.slice(result, b.mul(turn, width), width));
        part.store(output);
      }
    });
  });
}

FusedNest RowWriter::write() {
  Operation *root =
      b.writeLaunch(b.countTiles(rowAxis, threads / lanes),
                    ArrayRef(fused.rows).drop_back(rowAxis.size()), threads,
                    [&](ValueRange blocks, Value thread, const Point &point) {
                      writeThread(blocks[0], thread, point);
                    });
  return {root,
          /*isMapped=*/true,
          {formatv("{0} threads share each row, and take it in vectors of {1}.",
                   lanes, width),
           kept != 0
               ? formatv("Each keeps its {0} elements in registers, so the row "
                         "is read once.",
                         kept * width)
                     .str()
               : "The row may not fit in registers, so each reduction reads "
                 "it."}};
}

FusedNest loopmap::writeRows(KernelBuilder &b, int64_t width) {
  return b.fused.reductions.empty() ? writeElementwise(b, width)
                                    : RowWriter(b, width).write();
}
