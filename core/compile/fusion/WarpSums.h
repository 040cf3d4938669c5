//===- WarpSums.h - The sums of a contraction, as a warp holds them -------===//
//
// Each mma.sync has 16×8 sums. Lane l holds those in the rows l / 4 and
// l / 4 + 8, and in the columns 2 * (l % 4) and the next.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_WARPSUMS_H
#define LOOPMAP_CORE_COMPILE_FUSION_WARPSUMS_H

#include "core/compile/fusion/MmaConfig.h"
#include "core/compile/fusion/OperandTile.h"

namespace loopmap {

/// A warp's part of a tile. Its values are one for each instruction, by rows.
class WarpSums {
public:
  WarpSums(KernelBuilder &b, const Contraction &contraction,
           const Factor &right, Value thread, int64_t rows, int64_t columns)
      : b(b), contraction(contraction), right(right), thread(thread),
        rows(rows), columns(columns) {}

  KernelBuilder::Values getZeros();
  /// Adds the products of each left operand with each right one.
  KernelBuilder::Values addProducts(ArrayRef<Value> left, ArrayRef<Value> right,
                                    ValueRange sums);
  /// How many rows a thread has sums in, and which is its `index`-th.
  int64_t countRows() const { return rows / 8; }
  Value getRowNumber(Value first, int64_t index);
  /// The thread's sums in one of its rows, as a vector by columns.
  Value getRow(ValueRange sums, int64_t index);
  /// Evaluates at those columns, which start at `first` within a `tile`. The
  /// contraction's result there is what it starts from, plus `sums`.
  Evaluator evaluateAt(const Evaluator &row, Value first, int64_t tile,
                       Value sums);
  /// Computes and stores the kernel's outputs. `getSums` gives a row.
  void storeOutputs(const Point &point, Value firstRow, Value firstColumn,
                    ArrayRef<int64_t> tile,
                    function_ref<Value(int64_t)> getSums);

  /// The same, by way of workgroup memory, so that a warp stores neighbours.
  /// `firstRow` and `firstColumn` are those of the block's tile.
  void storeThroughTile(const Point &point, Value firstRow, Value firstColumn,
                        const MmaConfig &config, ValueRange sums);
  /// Of that memory, for eight rows of each warp.
  static SmallVector<int64_t, 2> getTileShape(const Factor &right,
                                              const MmaConfig &config);

private:
  /// Whether `number` counts an element of `dims`, in tiles of `size`.
  Value isInside(Value number, ArrayRef<unsigned> dims, int64_t size);
  /// Whether pairs of lanes trade sums to get their neighbours. Otherwise the
  /// order of the right factor's tile has seen to that.
  bool tradesSums() const {
    return right.neighbours > 2 && !right.isDepthMinor &&
           !right.isInterleaved();
  }
  Value trade(Value sums);
  /// How many of a thread's neighbouring columns it takes as one run.
  int64_t getWidth() const;
  /// Where its run number `index` starts.
  Value getColumnNumber(Value first, Value index);
  void setResult(Evaluator &elements, Value sums);

  KernelBuilder &b;
  const Contraction &contraction;
  const Factor &right;
  Value thread;
  int64_t rows, columns;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_WARPSUMS_H
