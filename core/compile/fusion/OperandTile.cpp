//===- OperandTile.cpp - A factor's way from memory to the tensor cores ---===//

#include "core/compile/fusion/OperandTile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;

/// What ldmatrix reads of a row.
static constexpr int64_t matrixRowBytes = 16;

OperandTile::OperandTile(KernelBuilder &b, const Factor &factor,
                         int64_t outerSize, int64_t depthSize, int64_t stages,
                         Value thread, int64_t threads, StringRef stem)
    : b(b), factor(factor), outerSize(outerSize), depthSize(depthSize),
      rows(factor.isDepthMinor ? outerSize : depthSize),
      columns(factor.isDepthMinor ? depthSize : outerSize), threads(threads),
      thread(thread),
      buffer(b.allocateInWorkgroup({stages, rows, columns},
                                   factor.term.value.getType(), stem)) {}

/// The elements that stay together when a row is permuted.
int64_t OperandTile::getChunk() const {
  return (factor.isInterleaved() ? 2 : 1) * matrixRowBytes / factor.getBytes();
}

/// The column at which a chunk of a row starts. It repeats after eight rows.
Value OperandTile::swizzle(Value row, Value chunk) {
  int64_t inRow = columns / getChunk();
  int64_t inBanks = bankCount * bankBytes / (getChunk() * factor.getBytes());
  if (inRow > 1)
    chunk = b.createOrFold<arith::XOrIOp>(
        chunk, b.rem(b.div(row, std::max<int64_t>(inBanks / inRow, 1)),
                     std::min(inRow, inBanks)));
  return b.mul(chunk, getChunk());
}

OperandTile::Place OperandTile::locate(Point point, Value outer, Value depth) {
  Value isInside;
  auto clamp = [&](Value &position, ArrayRef<unsigned> dims, bool isMinor,
                   bool needsZeros) {
    Value size = b.getSize(dims);
    if (needsZeros)
      isInside = b.both(isInside, b.isLess(position, size));
    position =
        b.min(position, b.add(size, isMinor ? -factor.getReadWidth() : -1));
  };
  // An asynchronous copy of zeros reads nothing.
  bool hasBatch =
      factor.outer.size() > 1 && b.fused.dims[factor.outer[0]].isDynamic();
  if (!hasBatch && b.isRagged(factor.outer, outerSize))
    clamp(outer, factor.outer, !factor.isDepthMinor, factor.isAsync());
  if (b.isRagged(factor.depth, depthSize))
    clamp(depth, factor.depth, factor.isDepthMinor, /*needsZeros=*/true);
  b.locate(factor.outer, outer, point);
  // The proofs follow a clamp of a dynamic batch more easily than one of all
  // its rows, or none.
  if (hasBatch)
    clamp(point[factor.outer[0]], factor.outer[0], /*isMinor=*/false,
          factor.isAsync());
  b.locate(factor.depth, depth, point);
  if (!factor.source)
    return {point, {}, isInside};

  SmallVector<Value> indices;
  for (auto [subscript, isPadded, size] : llvm::zip(
           factor.source->subscripts, factor.isPadded,
           cast<ShapedType>(factor.source->tensor.getType()).getShape())) {
    Value index = b.evaluate(subscript, point);
    if (isPadded) {
      bool isLast = indices.size() + 1 == factor.isPadded.size();
      index =
          b.clamp(index, size, isLast ? factor.getReadWidth() : 1, isInside);
    }
    indices.push_back(index);
  }
  if (factor.joinedDims > 1) {
    ArrayRef<unsigned> minor = factor.getMinor();
    Value position = factor.isDepthMinor ? depth : outer;
    indices.pop_back_n(factor.joinedDims);
    indices.push_back(factor.joinedDims == minor.size()
                          ? position
                          : b.rem(position, b.fused.getSize(minor.take_back(
                                                factor.joinedDims))));
  }
  return {point, indices, isInside};
}

/// Gives a vector, unless the factor is read element by element.
Value OperandTile::load(const Place &place) {
  Type type = factor.term.value.getType();
  Value zero = b.constant(b.getZeroAttr(type));
  if (!factor.source) {
    unsigned minor = factor.getMinor().back();
    Evaluator elements =
        Evaluator(b, place.point)
            .along(minor, factor.width, minor,
                   {{place.point, place.point, place.isInside}});
    return elements.mask(elements.get(factor.term), zero);
  }
  Value value;
  if (factor.getReadWidth() == 1) {
    value = memref::LoadOp::create(b, b.getBuffer(factor.source->tensor),
                                   place.indices);
  } else {
    value = vector::LoadOp::create(
        b, VectorType::get(factor.width, type),
        b.getAlignedBuffer(factor.source->tensor, factor.joinedDims),
        place.indices, /*nontemporal=*/false,
        llvm::Align(factor.width * factor.getBytes()));
    zero = b.broadcast(zero, factor.width);
  }
  return place.isInside
             ? arith::SelectOp::create(b, place.isInside, value, zero)
             : value;
}

void OperandTile::copy(const Point &point, Value outer, Value depth,
                       ValueRange target) {
  int64_t bytes = factor.width * factor.getBytes();
  if (factor.isAsync()) {
    Place place = locate(point, outer, depth);
    Value count =
        place.isInside
            ? arith::SelectOp::create(b, place.isInside, b.index(factor.width),
                                      b.index(0))
            : Value();
    nvgpu::DeviceAsyncCopyOp::create(
        b, b.getType<nvgpu::DeviceAsyncTokenType>(), buffer, target,
        b.getAlignedBuffer(factor.source->tensor, factor.joinedDims),
        place.indices, b.getIndexAttr(factor.width), count,
        /*bypassL1=*/bytes == widestVector ? b.getUnitAttr() : UnitAttr());
    return;
  }
  SmallVector<Value> parts;
  for (int64_t offset = 0; offset < factor.width;
       offset += factor.getReadWidth())
    parts.push_back(load(locate(point, outer, b.add(depth, offset))));
  Value piece = parts.front();
  if (!isa<VectorType>(piece.getType()))
    piece = vector::FromElementsOp::create(
        b, VectorType::get(factor.width, piece.getType()), parts);
  vector::StoreOp::create(b, piece, buffer, target, /*nontemporal=*/false,
                          llvm::Align(bytes));
}

/// Which of the factor's rows goes to a row of the tile.
Value OperandTile::getSourceRow(Value row) {
  auto digit = [&](int64_t weight, int64_t base, int64_t newWeight) {
    return b.mul(b.rem(b.div(row, weight), base), newWeight);
  };
  auto withinSixteen = [&](Value place) {
    return b.add(b.mul(b.div(row, 16), 16), place);
  };
  // The four rows that the lanes of a quad read at once become neighbours.
  if (factor.isInterleaved())
    return withinSixteen(b.add(digit(1, 4, 4), digit(4, 4, 1)));
  // So do the columns that a thread gets from two instructions.
  if (factor.isDepthMinor && factor.neighbours == 4)
    return withinSixteen(
        b.add(b.add(digit(2, 4, 4), digit(8, 2, 2)), digit(1, 2, 1)));
  return row;
}

void OperandTile::fill(const Point &point, Value stage, Value outer,
                       Value depth) {
  int64_t inRow = columns / factor.width, pieces = rows * inRow;
  // Neighbouring threads read neighbours in memory.
  int64_t inLine = factor.isGathered ? rows : inRow;
  int64_t across = std::min(inLine, threads);
  // A row of a window takes divisions to find, so a thread keeps to a few.
  if (!factor.isDepthMinor && factor.width == 1 && factor.depth.size() > 1)
    across = std::min(across, std::max<int64_t>(8, threads / rows));
  int64_t lineStep = threads / across, turnsInLine = inLine / across;
  Value firstLine = across < threads ? b.div(thread, across) : b.index(0);
  Value firstInLine = across < threads ? b.rem(thread, across) : thread;
  auto copyPiece = [&](Value turn, ValueRange) {
    Value lines = b.mul(b.div(turn, turnsInLine), lineStep);
    Value row = b.add(firstLine, lines);
    Value piece = b.add(firstInLine, b.mul(b.rem(turn, turnsInLine), across));
    if (factor.isGathered)
      std::swap(row, piece);
    b.name(row, "row");
    Value column = b.name(b.mul(piece, factor.width), "column");
    // The turns should differ only by a constant, which goes into addresses.
    auto repeatsAfter = [&](int64_t period) {
      return !factor.isGathered && lineStep % period == 0;
    };
    int64_t inChunk = getChunk() / factor.width;
    Value place = b.name(
        b.add(swizzle(repeatsAfter(8) ? firstLine : row, b.div(piece, inChunk)),
              b.mul(b.rem(piece, inChunk), factor.width)),
        "swizzled");
    Value from = repeatsAfter(16) ? b.add(getSourceRow(firstLine), lines)
                                  : getSourceRow(row);
    copy(point, b.add(outer, factor.isDepthMinor ? from : column),
         b.add(depth, factor.isDepthMinor ? column : from),
         {stage, row, place});
    return KernelBuilder::Values();
  };
  b.writeIf(
      pieces < threads ? b.isLess(thread, b.index(pieces)) : Value(), [&] {
        b.writeFor(b.index(0), b.index(llvm::divideCeilSigned(pieces, threads)),
                   1, "turn", {}, copyPiece);
      });
}

SmallVector<Value> OperandTile::readInterleaved(Value stage, Value outer,
                                                Value depth) {
  Type byte = factor.term.value.getType();
  Value inQuad = b.rem(thread, 4), quad = b.div(b.rem(thread, 32), 4);
  // A thread gets the sums for the words of two neighbouring quads.
  Value word = factor.neighbours == 8
                   ? quad
                   : b.add(b.div(quad, 2), b.mul(b.rem(quad, 2), 4));
  Value column =
      b.add(swizzle(inQuad, b.div(outer, getChunk())), b.mul(word, 4));
  auto shuffle = [&](Value x, Value y, ArrayRef<int64_t> picks) -> Value {
    return vector::ShuffleOp::create(b, x, y, picks);
  };
  SmallVector<Value> operands(
      4, b.constant(b.getZeroAttr(VectorType::get({2, 4}, byte))));
  for (int64_t half : {0, 1}) {
    SmallVector<Value> words;
    for (int64_t row = 0; row < 16; row += 4)
      words.push_back(vector::LoadOp::create(
          b, VectorType::get(4, byte), buffer,
          ValueRange{stage, b.add(b.add(depth, inQuad), 16 * half + row),
                     column},
          /*nontemporal=*/false, llvm::Align(4)));
    // Transposes the four words.
    for (int64_t pair : {0, 2}) {
      SmallVector<int64_t> picks{pair, pair + 4, pair + 1, pair + 5};
      Value low = shuffle(words[0], words[1], picks),
            high = shuffle(words[2], words[3], picks);
      for (int64_t at : {0, 2})
        operands[pair + at / 2] = vector::InsertOp::create(
            b, shuffle(low, high, {at, at + 1, at + 4, at + 5}),
            operands[pair + at / 2], half);
    }
  }
  return operands;
}

SmallVector<Value> OperandTile::read(Value stage, Value outer, int64_t count,
                                     Value depth) {
  SmallVector<Value> operands;
  if (factor.isInterleaved()) {
    for (int64_t offset = 0; offset < count; offset += 32)
      llvm::append_range(operands,
                         readInterleaved(stage, b.add(outer, offset), depth));
    return operands;
  }
  // Each lane gives the address of one row of four 8×8 matrices. They come in
  // the order of the registers that mma.sync wants.
  Value lane = b.name(b.rem(thread, 32), "lane");
  bool goesDown = factor.isRight != factor.isDepthMinor;
  Value laneRow = goesDown ? b.rem(lane, 16)
                           : b.add(b.rem(lane, 8), b.mul(b.div(lane, 16), 8));
  Value laneChunk = goesDown ? b.div(lane, 16) : b.rem(b.div(lane, 8), 2);
  auto type =
      VectorType::get({4, 4 / factor.getBytes()}, factor.term.value.getType());
  for (int64_t offset = 0; offset < count; offset += 16) {
    Value start = b.add(outer, offset);
    Value row = b.add(factor.isDepthMinor ? start : depth, laneRow);
    Value chunk = b.add(b.div(factor.isDepthMinor ? depth : start, getChunk()),
                        laneChunk);
    Value matrices = b.name(
        nvgpu::LdMatrixOp::create(
            b, type, buffer, ValueRange{stage, row, swizzle(laneRow, chunk)},
            /*transpose=*/!factor.isDepthMinor, /*numTiles=*/4),
        factor.isRight ? "right" : "left");
    if (!factor.isRight)
      operands.push_back(matrices);
    else
      operands.append({b.slice(matrices, 0, 2), b.slice(matrices, 2, 2)});
  }
  return operands;
}

KernelBuilder::Values loopmap::writePipeline(
    KernelBuilder &b, Value steps, int64_t stages, bool isAsync,
    ValueRange inits, function_ref<void(Value, Value)> fill,
    function_ref<KernelBuilder::Values(Value, Value, ValueRange)> compute) {
  auto commit = [&]() -> Value {
    if (!isAsync)
      return {};
    auto group = nvgpu::DeviceAsyncCreateGroupOp::create(
        b, b.getType<nvgpu::DeviceAsyncTokenType>(), ValueRange());
    // With nothing after its name, MLIR would read the next result as its
    // operand.
    group->setAttr("loopmap.all_copies", b.getUnitAttr());
    return group;
  };
  auto await = [&](Value group, int64_t pending) {
    if (isAsync)
      nvgpu::DeviceAsyncWaitOp::create(b, group,
                                       b.getI32IntegerAttr(int32_t(pending)));
    gpu::BarrierOp::create(b);
  };
  std::optional<int64_t> count = getConstantIntValue(steps);
  if (stages == 1)
    return b.writeFor(b.index(0), steps, 1, "step", inits,
                      [&](Value step, ValueRange carried) {
                        if (count != 1)
                          gpu::BarrierOp::create(b);
                        fill(b.index(0), step);
                        await(commit(), 0);
                        return compute(b.index(0), step, carried);
                      });

  // A wait counts groups, whichever token it is given, so there is one for each
  // step, also where it is empty.
  Value group;
  for (int64_t step = 0; step + 1 < stages; ++step) {
    b.writeIf(b.isLess(b.index(step), steps),
              [&] { fill(b.index(step), b.index(step)); });
    group = commit();
  }
  return b.writeFor(
      b.index(0), steps, 1, "step", inits, [&](Value step, ValueRange carried) {
        // After the barrier, all are done with the stage that is filled next.
        await(group, stages - 2);
        Value ahead = b.name(b.add(step, stages - 1), "ahead");
        b.writeIf(b.isLess(ahead, steps), [&] {
          fill(b.name(b.rem(ahead, stages), "next_stage"), ahead);
        });
        commit();
        return compute(b.name(b.rem(step, stages), "stage"), step, carried);
      });
}
