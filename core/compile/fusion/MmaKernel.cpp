//===- MmaKernel.cpp - A contraction on tensor cores ----------------------===//

#include "core/compile/fusion/Kernels.h"
#include "core/compile/fusion/WarpSums.h"
#include "core/compile/transforms/UnrollMark.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;
using llvm::formatv;

KernelBuilder::Values WarpSums::getZeros() {
  Type sum = contraction.shape->type == FactorType::I8 ? Type(b.getI32Type())
                                                       : b.getF32Type();
  return KernelBuilder::Values(
      rows / 16 * (columns / 8),
      b.constant(b.getZeroAttr(VectorType::get({2, 2}, sum))));
}

KernelBuilder::Values WarpSums::addProducts(ArrayRef<Value> left,
                                            ArrayRef<Value> right,
                                            ValueRange sums) {
  const MmaShape &shape = *contraction.shape;
  KernelBuilder::Values next;
  for (Value a : left)
    for (Value c : right)
      next.push_back(
          b.name(nvgpu::MmaSyncOp::create(b, a, c, sums[next.size()],
                                          ArrayRef{shape.m, shape.n, shape.k}),
                 "sums"));
  return next;
}

Value WarpSums::getRowNumber(Value first, int64_t index) {
  return b.name(b.add(b.add(first, b.div(b.rem(thread, 32), 4)), 8 * index),
                "row");
}

/// Of two instructions, an even lane gets the sums of the first and an odd lane
/// those of the second.
Value WarpSums::trade(Value sums) {
  int64_t half = countRows() * columns / 8;
  SmallVector<int64_t> ofFirst, ofSecond, merged;
  for (int64_t at = 0; at < half; ++at) {
    ofFirst.push_back(at / 2 * 4 + at % 2);
    ofSecond.push_back(ofFirst.back() + 2);
  }
  for (int64_t at = 0; at < half; at += 2)
    merged.append({at, at + 1, half + at, half + at + 1});
  Value first = vector::ShuffleOp::create(b, sums, sums, ofFirst),
        second = vector::ShuffleOp::create(b, sums, sums, ofSecond);
  Value isEven = b.isEqual(b.rem(thread, 2), b.index(0));
  Value given = arith::SelectOp::create(b, isEven, second, first);
  auto tradeOne = [&](Value at, ValueRange soFar) {
    OpFoldResult position = at;
    Value sum = vector::ExtractOp::create(b, given, position);
    auto moved = gpu::ShuffleOp::create(
        b, sum, b.constant(b.getI32IntegerAttr(1)),
        b.constant(b.getI32IntegerAttr(32)), gpu::ShuffleMode::XOR);
    return KernelBuilder::Values{vector::InsertOp::create(
        b, moved.getShuffleResult(), soFar.front(), position)};
  };
  Value taken =
      b.writeFor(b.index(0), b.index(half), 1, "sum", given, tradeOne).front();
  taken.getDefiningOp()->setAttr(unrollAttrName, b.getUnitAttr());
  first = arith::SelectOp::create(b, isEven, first, taken);
  second = arith::SelectOp::create(b, isEven, taken, second);
  return vector::ShuffleOp::create(b, first, second, merged);
}

Value WarpSums::getRow(ValueRange sums, int64_t index) {
  SmallVector<Value> pairs;
  for (Value each : sums.slice(index / 2 * (columns / 8), columns / 8))
    pairs.push_back(vector::ExtractOp::create(b, each, index % 2));
  Value row = b.concatenate(pairs);
  if (!right.isInterleaved())
    return row;
  SmallVector<int64_t> picks;
  for (int64_t at = 0; at < columns / 4; ++at)
    picks.push_back(at / 8 * 8 + at % 4 * 2 + at % 8 / 4);
  return vector::ShuffleOp::create(b, row, row, picks);
}

int64_t WarpSums::getWidth() const {
  int64_t width = right.neighbours;
  while (!b.alignments.isMultiple(contraction.n.back(), width))
    width /= 2;
  return width;
}

Value WarpSums::getColumnNumber(Value first, Value index) {
  int64_t neighbours = right.neighbours;
  Value inQuad = b.rem(thread, 4);
  if (tradesSums())
    inQuad = b.add(b.mul(b.rem(inQuad, 2), 2), b.div(inQuad, 2));
  Value own = b.add(first, b.mul(inQuad, neighbours));
  if (getWidth() == neighbours)
    return b.add(own, b.mul(index, 4 * neighbours));
  int64_t runs = neighbours / getWidth();
  return b.add(b.add(own, b.mul(b.div(index, runs), 4 * neighbours)),
               b.mul(b.rem(index, runs), getWidth()));
}

Evaluator WarpSums::evaluateAt(const Evaluator &row, Value first, int64_t tile,
                               Value sums) {
  int64_t neighbours = right.neighbours;
  SmallVector<int64_t> offsets;
  for (int64_t at = 0; at < columns / 4; at += getWidth())
    offsets.push_back(at / neighbours * 4 * neighbours + at % neighbours);
  bool isRagged = b.isRagged(contraction.n, tile);
  Evaluator elements =
      row.along(contraction.n, getWidth(), getColumnNumber(first, b.index(0)),
                offsets, [&](int64_t) { return isRagged; });
  setResult(elements, sums);
  return elements;
}

void WarpSums::setResult(Evaluator &elements, Value sums) {
  Value init = elements.get(contraction.placed.getInit());
  auto wide = cast<VectorType>(sums.getType());
  VectorType type = wide.clone(getElementTypeOrSelf(init));
  if (!matchPattern(init, m_Zero()) && !matchPattern(init, m_PosZeroFloat())) {
    init = b.broadcast(init, elements.getLength());
    if (type != wide)
      init = arith::ExtFOp::create(b, wide, init);
    sums = b.combine(wide.getElementType().isInteger() ? CombinerKind::addi
                                                       : CombinerKind::addf,
                     init, sums);
  }
  if (type != wide)
    sums = arith::TruncFOp::create(b, type, sums);
  elements.set(contraction.placed.getResult(), sums);
}

Value WarpSums::isInside(Value number, ArrayRef<unsigned> dims, int64_t size) {
  // The proofs follow a test of a dynamic batch more easily than one of all its
  // rows, or none.
  if (b.fused.dims[dims.front()].isDynamic()) {
    for (unsigned dim : llvm::reverse(dims.drop_front()))
      number = b.div(number, b.fused.dims[dim].size);
    return b.isLess(number, b.getSize(dims.front()));
  }
  return b.isRagged(dims, size) ? b.isLess(number, b.getSize(dims)) : Value();
}

void WarpSums::storeOutputs(const Point &point, Value firstRow,
                            Value firstColumn, ArrayRef<int64_t> tile,
                            function_ref<Value(int64_t)> getSums) {
  SmallVector<Value> own;
  for (int64_t index = 0; index < countRows(); ++index)
    own.push_back(getSums(index));
  Value all = b.concatenate(own);
  all = b.name(tradesSums() ? trade(all) : all, "own_sums");
  int64_t width = getWidth();
  b.writeUnrolled(countRows(), "i", [&](Value i) {
    Value row = b.name(b.add(getRowNumber(firstRow, 0), b.mul(i, 8)), "row");
    b.writeIf(isInside(row, contraction.m, tile[0]), [&] {
      Point at = point;
      b.locate(contraction.m, row, at);
      b.writeUnrolled(columns / 4 / width, "j", [&](Value j) {
        Value column = b.name(getColumnNumber(firstColumn, j), "column");
        b.writeIf(isInside(column, contraction.n, tile[1]), [&] {
          Evaluator elements = Evaluator(b, at).along(
              contraction.n, width, column, {0}, [](int64_t) { return false; });
          setResult(elements,
                    b.slice(all, b.add(b.mul(i, columns / 4), b.mul(j, width)),
                            width));
          for (const Element &output : b.fused.outputs)
            elements.store(output);
        });
      });
    });
  });
}

SmallVector<int64_t, 2> WarpSums::getTileShape(const Factor &right,
                                               const MmaConfig &config) {
  // The padding puts the rows of neighbouring quads into other banks.
  return {8 * config.warps[0], config.tile[1] + 4 * right.neighbours};
}

void WarpSums::storeThroughTile(const Point &point, Value firstRow,
                                Value firstColumn, const MmaConfig &config,
                                ValueRange sums) {
  SmallVector<Value> own;
  for (int64_t index = 0; index < countRows(); ++index)
    own.push_back(getRow(sums, index));
  Value all = b.name(b.concatenate(own), "own_sums");
  Value tile = b.allocateInWorkgroup(getTileShape(right, config),
                                     getElementTypeOrSelf(all), "result_tile");
  int64_t neighbours = right.neighbours, threads = config.getThreads(),
          across = std::min(config.tile[1], threads),
          turnsInRow = config.tile[1] / across;
  Value warp = b.div(thread, 32);
  Value ownRow = getRowNumber(b.mul(b.div(warp, config.warps[1]), 8), 0);
  Value ownColumn = b.add(b.mul(b.rem(warp, config.warps[1]), columns),
                          b.mul(b.rem(thread, 4), neighbours));
  auto getRowOfLine = [&](Value line) {
    Value ofWarp = b.mul(b.div(line, 8), rows);
    return b.add(ofWarp, b.rem(line, 8));
  };
  Value firstLine = b.div(thread, across);
  Value ownFirstRow = b.add(firstRow, getRowOfLine(firstLine));
  auto storeOne = [&](Value i, Value turn) {
    // The turns should differ only by a constant, which goes into addresses.
    Value lines = b.mul(b.div(turn, turnsInRow), threads / across);
    Value line = b.add(firstLine, lines);
    Value place =
        b.add(b.rem(thread, across), b.mul(b.rem(turn, turnsInRow), across));
    Value row = b.name(
        b.add(ownFirstRow, b.add(b.mul(i, 8), getRowOfLine(lines))), "row");
    Value column = b.name(b.add(firstColumn, place), "column");
    Value sum = memref::LoadOp::create(b, tile, ValueRange{line, place});
    Value hasRow = isInside(row, contraction.m, config.tile[0]);
    b.writeIf(
        b.both(hasRow, isInside(column, contraction.n, config.tile[1])), [&] {
          Point at = point;
          b.locate(contraction.m, row, at);
          Evaluator element = Evaluator(b, at).along(
              contraction.n, 1, column, {0}, [](int64_t) { return false; });
          setResult(element, b.broadcast(sum, 1));
          for (const Element &output : b.fused.outputs)
            element.store(output);
        });
  };
  b.writeUnrolled(countRows(), "i", [&](Value i) {
    gpu::BarrierOp::create(b);
    b.writeUnrolled(columns / 4 / neighbours, "j", [&](Value j) {
      Value run = b.slice(
          all, b.add(b.mul(i, columns / 4), b.mul(j, neighbours)), neighbours);
      vector::StoreOp::create(
          b, run, tile,
          ValueRange{ownRow, b.add(ownColumn, b.mul(j, 4 * neighbours))},
          /*nontemporal=*/false, llvm::Align(4 * neighbours));
    });
    gpu::BarrierOp::create(b);
    b.writeUnrolled(columns / 4, "turn",
                    [&](Value turn) { storeOne(i, turn); });
  });
}

/// A quad that stores single elements touches each sector several times.
static bool storesThroughTile(KernelBuilder &b, const Factor &right,
                              const MmaConfig &config) {
  auto [m, n, k] = config.tile;
  const Element &output = b.fused.outputs.front();
  return n >= 32 && b.alignments.getWidth(output, right.outer.back()) == 1 &&
         output.subscripts.back().isFunctionOfDim(right.outer.back()) &&
         config.stages * k * (m + n) * right.getBytes() +
                 4 * llvm::product_of(WarpSums::getTileShape(right, config)) <=
             b.options.target->maxSharedMemory;
}

FusedNest loopmap::writeMma(KernelBuilder &b, const MmaConfig &config) {
  const Contraction &contraction = *b.fused.contraction;
  Factor left(b.alignments, contraction, /*isRight=*/false),
      right(b.alignments, contraction, /*isRight=*/true);
  auto [m, n, k] = config.tile;
  int64_t rows = m / config.warps[0], columns = n / config.warps[1];
  int64_t threads = config.getThreads();
  bool isStaged = storesThroughTile(b, right, config);

  auto writeThread = [&](ValueRange blocks, Value thread, const Point &point) {
    OperandTile leftTile(b, left, m, k, config.stages, thread, threads,
                         "left_tile"),
        rightTile(b, right, n, k, config.stages, thread, threads, "right_tile");
    Value tileRow = b.name(b.mul(b.name(blocks[0], "block_m"), m), "tile_row");
    Value tileColumn =
        b.name(b.mul(b.name(blocks[1], "block_n"), n), "tile_column");
    Value warp = b.name(b.div(thread, 32), "warp");
    Value warpRow =
        b.name(b.mul(b.div(warp, config.warps[1]), rows), "warp_row");
    Value warpColumn =
        b.name(b.mul(b.rem(warp, config.warps[1]), columns), "warp_column");

    WarpSums part(b, contraction, right, thread, rows, columns);
    auto fill = [&](Value stage, Value step) {
      Value depth = b.name(b.mul(step, k), "depth");
      leftTile.fill(point, stage, tileRow, depth);
      rightTile.fill(point, stage, tileColumn, depth);
    };
    auto compute = [&](Value stage, Value, ValueRange soFar) {
      return b.writeFor(
          b.index(0), b.index(k), contraction.shape->k, "k", soFar,
          [&](Value depth, ValueRange sums) {
            auto lefts = leftTile.read(stage, warpRow, rows, depth);
            return part.addProducts(
                lefts, rightTile.read(stage, warpColumn, columns, depth), sums);
          });
    };
    KernelBuilder::Values sums = writePipeline(
        b, b.countTiles(contraction.k, k), config.stages,
        left.isAsync() || right.isAsync(), part.getZeros(), fill, compute);
    if (isStaged)
      return part.storeThroughTile(point, tileRow, tileColumn, config, sums);
    Value firstRow = b.add(tileRow, warpRow);
    part.storeOutputs(point, firstRow, b.add(tileColumn, warpColumn),
                      config.tile,
                      [&](int64_t index) { return part.getRow(sums, index); });
  };
  Operation *root = b.writeLaunch(
      {b.countTiles(contraction.m, m), b.countTiles(contraction.n, n)},
      contraction.batch, threads, writeThread);
  return {root,
          /*isMapped=*/true,
          {formatv("A block takes {0}×{1} results, and each of its {2} warps "
                   "{3}×{4} of them, on tensor cores (mma.sync m{5}n{6}k{7}).",
                   m, n, threads / 32, rows, columns, contraction.shape->m,
                   contraction.shape->n, contraction.shape->k),
           formatv("A step sums {0} products for each, and workgroup memory "
                   "holds the factors for {1} of the steps.",
                   k, config.stages),
           describeCopies(left), describeCopies(right),
           isStaged ? "The results go through workgroup memory, as their rows "
                      "are not known to be aligned."
                    : ""}};
}
