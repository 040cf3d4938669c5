//===- TileIndices.h - The offsets and sizes of tiles, as formulas --------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_TILEINDICES_H
#define LOOPMAP_CORE_COMPILE_FUSION_TILEINDICES_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace loopmap {

/// States the indices in and around an scf.forall or an scf.for as affine
/// expressions. Each counter of the loop, each dynamic size and each other
/// value is a symbol.
class TileIndices {
public:
  explicit TileIndices(LoopLikeOpInterface loop);

  AffineExpr get(OpFoldResult index);
  AffineExpr getExtent(Value shaped, int64_t dim);
  bool areEqual(AffineExpr a, AffineExpr b) const;
  /// Whether it is the same in all iterations, and known before the first.
  bool isInvariant(AffineExpr index);
  /// Writes an invariant.
  OpFoldResult write(OpBuilder &builder, AffineExpr index) const;

  /// How a counter of the loop cuts a dimension into tiles.
  struct Tiling {
    unsigned counter;
    AffineExpr whole;
    /// The tiles cover it only if this is positive.
    AffineExpr divisor;
  };
  /// Nothing unless the tiles follow one another from 0, and are no more than
  /// cover `whole`.
  std::optional<Tiling> readTiling(OpFoldResult offset, OpFoldResult size);
  /// Whether the loop has other than one value for that counter.
  bool varies(unsigned counter) const { return counters[counter].trips != 1; }

private:
  struct Counter {
    AffineExpr symbol, lower, step, trips;
  };
  AffineExpr getSymbol(Value value, int64_t dim);
  AffineExpr read(Value index);
  SmallVector<AffineExpr> apply(AffineMap map, ValueRange operands);
  /// The terms of a minimum, or else `size` itself.
  SmallVector<AffineExpr> getLimits(OpFoldResult size);
  std::optional<Tiling> findTiling(unsigned number, AffineExpr offset,
                                   OpFoldResult size);

  LoopLikeOpInterface loop;
  SmallVector<Counter> counters;
  /// An index with -1, or a tensor or memref with one of its dimensions.
  SmallVector<std::pair<Value, int64_t>> symbols;
  DenseMap<Value, AffineExpr> known;
  int depth = 0;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_TILEINDICES_H
