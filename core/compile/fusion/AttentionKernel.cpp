//===- AttentionKernel.cpp - A softmax between two contractions -----------===//
//
// Each row has the greatest score so far, and the sum and the result for
// weights of exp(score - greatest). When a tile of keys brings a greater score,
// both shrink to match. The division by the sum comes last.
//
//===----------------------------------------------------------------------===//

#include "core/compile/fusion/Kernels.h"
#include "core/compile/fusion/WarpSums.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace loopmap;

namespace {
class AttentionWriter {
public:
  AttentionWriter(KernelBuilder &b, const MmaConfig &config)
      : b(b), config(config), attention(*b.fused.attention),
        first(attention.scores), second(*b.fused.contraction),
        queries(b.alignments, first, /*isRight=*/false),
        keys(b.alignments, first, /*isRight=*/true),
        values(b.alignments, second, /*isRight=*/true),
        rows(config.tile[0] / config.warps[0]), keysInStep(config.tile[2]) {}

  FusedNest write();

private:
  using Values = KernelBuilder::Values;

  /// What a thread carries from one tile of keys to the next.
  struct State {
    /// For each of its rows. A total covers only the thread's own columns.
    Values greatest, totals;
    Values results;

    Values flatten() const {
      return llvm::to_vector(
          llvm::concat<const Value>(greatest, totals, results));
    }
    State with(ValueRange all) const {
      size_t count = greatest.size();
      return {all.take_front(count), all.slice(count, count),
              all.drop_front(2 * count)};
    }
  };

  Value number(double value) {
    return b.constant(b.getF32FloatAttr(float(value)));
  }
  Value widen(Value value);
  Value writeExp(Value value, Value shift);
  /// Gives the weights of one row, and the factor for what came before.
  std::pair<Value, Value> weigh(Value scores, Value &greatest, Value &total);
  void shrink(Values &results, ArrayRef<Value> factors);
  SmallVector<Value> asLeftOperands(ArrayRef<Value> weights, int64_t depth);
  void writeThread(Value block, Value thread, const Point &point);

  KernelBuilder &b;
  const MmaConfig &config;
  const Attention &attention;
  const Contraction &first, &second;
  Factor queries, keys, values;
  int64_t rows, keysInStep;
};
} // namespace

/// A softmax in a narrower type is taken in f32 too.
Value AttentionWriter::widen(Value value) {
  Type wide = b.getF32Type();
  if (auto type = dyn_cast<VectorType>(value.getType()))
    wide = type.clone(wide);
  return wide == value.getType() ? value
                                 : arith::ExtFOp::create(b, wide, value);
}

/// The hardware has the power of 2, which is far finer than the weights' type.
Value AttentionWriter::writeExp(Value value, Value shift) {
  Value scale = number(std::numbers::log2e);
  if (auto type = dyn_cast<VectorType>(value.getType())) {
    shift = b.broadcast(shift, type.getNumElements());
    scale = b.broadcast(scale, type.getNumElements());
  }
  return math::Exp2Op::create(
      b,
      arith::MulFOp::create(b, arith::SubFOp::create(b, value, shift), scale));
}

std::pair<Value, Value> AttentionWriter::weigh(Value scores, Value &greatest,
                                               Value &total) {
  Value before = greatest;
  greatest = b.name(b.combine(CombinerKind::maxnumf, before,
                              b.reduceAcross(CombinerKind::maxnumf, scores, 4)),
                    "greatest");
  // While all keys so far are masked, their weights are 0, and not NaN.
  Value isMasked = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, greatest,
                                         number(-INFINITY));
  Value shift = arith::SelectOp::create(b, isMasked, number(0), greatest);
  Value weights = b.name(writeExp(scores, shift), "weights");
  Value factor = b.name(writeExp(before, shift), "shrink");
  Value added = b.reduceAcross(CombinerKind::addf, weights, 1);
  total = b.name(math::FmaOp::create(b, total, factor, added), "total");
  VectorType narrow =
      cast<VectorType>(weights.getType()).clone(second.lhs.value.getType());
  return {arith::TruncFOp::create(b, narrow, weights), factor};
}

void AttentionWriter::shrink(Values &results, ArrayRef<Value> factors) {
  size_t inRow = 2 * results.size() / factors.size();
  for (size_t row = 0; row < factors.size(); row += 2) {
    Value upper = factors[row], lower = factors[row + 1];
    Value both = vector::FromElementsOp::create(
        b, results.front().getType(), ValueRange{upper, upper, lower, lower});
    for (Value &sums : MutableArrayRef(results).slice(row / 2 * inRow, inRow))
      sums = arith::MulFOp::create(b, sums, both);
  }
}

/// A thread's sums of two instructions are just what it gives to the next as a
/// left operand.
SmallVector<Value> AttentionWriter::asLeftOperands(ArrayRef<Value> weights,
                                                   int64_t depth) {
  SmallVector<Value> operands;
  for (size_t row = 0; row < weights.size(); row += 2) {
    Value operand = b.constant(
        b.getZeroAttr(VectorType::get({4, 2}, second.lhs.value.getType())));
    for (int64_t at = 0; at < 4; ++at)
      operand = vector::InsertOp::create(
          b, b.slice(weights[row + at % 2], depth / 4 + at / 2 * 2, 2), operand,
          at);
    operands.push_back(operand);
  }
  return operands;
}

void AttentionWriter::writeThread(Value block, Value thread,
                                  const Point &point) {
  // The tiles are powers of two, and the products leave out their empty ends.
  auto cover = [&](ArrayRef<unsigned> dims) {
    return int64_t(llvm::alignTo(b.fused.getSize(dims), 16));
  };
  int64_t threads = config.getThreads(), columns = cover(second.n);
  auto head = int64_t(llvm::PowerOf2Ceil(cover(first.k)));
  OperandTile queryTile(b, queries, config.tile[0], head, 1, thread, threads,
                        "query_tile"),
      keyTile(b, keys, keysInStep, head, config.stages, thread, threads,
              "key_tile"),
      valueTile(b, values, config.tile[1], keysInStep, config.stages, thread,
                threads, "value_tile");
  WarpSums scorePart(b, first, keys, thread, rows, keysInStep),
      resultPart(b, second, values, thread, rows, columns);
  Value zero = b.index(0);
  Value tileRow =
      b.name(b.mul(b.name(block, "block_m"), config.tile[0]), "tile_row");
  Value warpRow = b.name(b.mul(b.div(thread, 32), rows), "warp_row");
  Value firstRow = b.add(tileRow, warpRow);

  State start{.results = resultPart.getZeros()};
  SmallVector<Evaluator, 2> ownRows;
  for (int64_t index = 0; index < scorePart.countRows(); ++index) {
    Value position = scorePart.getRowNumber(firstRow, index);
    if (b.isRagged(second.m, config.tile[0]))
      position = b.min(position, b.add(b.getSize(second.m), -1));
    Point row = point;
    b.locate(second.m, position, row);
    // A maximum that passes over NaN may start from it.
    start.greatest.push_back(
        b.combine(attention.maximum,
                  widen(ownRows.emplace_back(b, row).get(attention.floor)),
                  number(-INFINITY)));
    start.totals.push_back(number(0));
  }

  auto fill = [&](Value stage, Value step) {
    // The queries go with the first keys, so that the same wait covers them.
    b.writeIf(config.stages == 1 || matchPattern(step, m_Constant())
                  ? b.isEqual(step, zero)
                  : b.constant(b.getBoolAttr(false)),
              [&] { queryTile.fill(point, zero, tileRow, zero); });
    Value key = b.name(b.mul(step, keysInStep), "key");
    keyTile.fill(point, stage, key, zero);
    valueTile.fill(point, stage, zero, key);
  };
  auto compute = [&](Value stage, Value step, ValueRange carried) {
    State state = start.with(carried);
    Values products = b.writeFor(
        zero, b.index(cover(first.k)), first.shape->k, "k",
        scorePart.getZeros(), [&](Value depth, ValueRange sums) {
          auto lefts = queryTile.read(zero, warpRow, rows, depth);
          return scorePart.addProducts(
              lefts, keyTile.read(stage, zero, keysInStep, depth), sums);
        });
    Value key = b.name(b.mul(step, keysInStep), "key");
    Values weights, factors;
    for (auto [index, row] : llvm::enumerate(ownRows)) {
      Evaluator elements = scorePart.evaluateAt(
          row, key, keysInStep, scorePart.getRow(products, int64_t(index)));
      Value scores = elements.mask(widen(elements.get(attention.score)),
                                   number(-INFINITY));
      auto [ofRow, factor] =
          weigh(scores, state.greatest[index], state.totals[index]);
      weights.push_back(ofRow);
      factors.push_back(factor);
    }
    shrink(state.results, factors);
    for (int64_t depth = 0; depth < keysInStep; depth += second.shape->k) {
      auto lefts = asLeftOperands(weights, depth);
      state.results = resultPart.addProducts(
          lefts, valueTile.read(stage, zero, columns, b.index(depth)),
          state.results);
    }
    return state.flatten();
  };
  State end = start.with(
      writePipeline(b, b.countTiles(second.k, keysInStep), config.stages,
                    queries.isAsync() || keys.isAsync() || values.isAsync(),
                    start.flatten(), fill, compute));

  resultPart.storeOutputs(
      point, firstRow, zero, config.tile, [&](int64_t index) -> Value {
        Value total = b.reduceAcross(CombinerKind::addf, end.totals[index], 4);
        // With no keys, the result is a sum of nothing.
        if (ShapedType::isDynamic(b.fused.getSize(second.k)))
          total = arith::SelectOp::create(
              b, b.isEqual(b.getSize(second.k), zero), number(1), total);
        Value sums = resultPart.getRow(end.results, index);
        return arith::DivFOp::create(b, sums, b.broadcast(total, columns / 4));
      });
}

FusedNest AttentionWriter::write() {
  Operation *root = b.writeLaunch(
      b.countTiles(second.m, config.tile[0]), second.batch, config.getThreads(),
      [&](ValueRange blocks, Value thread, const Point &point) {
        writeThread(blocks[0], thread, point);
      });
  return {
      root,
      /*isMapped=*/true,
      {llvm::formatv("A block takes {0} rows, and goes through the keys {1} "
                     "at a time, with both products on tensor cores.",
                     config.tile[0], keysInStep),
       ("The softmax between them keeps a running maximum and sum, so the "
        "scores never leave the registers. Its weights are rounded before "
        "they are divided by their sum."),
       describeCopies(queries), describeCopies(keys), describeCopies(values)}};
}

FusedNest loopmap::writeAttention(KernelBuilder &b, const MmaConfig &config) {
  return AttentionWriter(b, config).write();
}
