//===- OperandTile.h - A factor's way from memory to the tensor cores -----===//
//
// A tile has no padding. The 16-byte chunks of each row are permuted by the
// row's number instead, so that the eight rows of an ldmatrix, and the chunks
// that a warp copies, fall into different banks:
//
//   row 0:  0 1 2 3 4 5 6 7
//   row 1:  1 0 3 2 5 4 7 6
//   row 2:  2 3 0 1 6 7 4 5
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_OPERANDTILE_H
#define LOOPMAP_CORE_COMPILE_FUSION_OPERANDTILE_H

#include "core/compile/fusion/Evaluator.h"
#include "core/compile/fusion/Factor.h"

namespace loopmap {

/// The stages of a factor in workgroup memory.
class OperandTile {
public:
  OperandTile(KernelBuilder &b, const Factor &factor, int64_t outerSize,
              int64_t depthSize, int64_t stages, Value thread, int64_t threads,
              StringRef stem);

  /// All threads copy the tile that starts at `outer` and `depth`. Past the
  /// factor's depth it gets zeros, and past its other edge some other elements.
  void fill(const Point &point, Value stage, Value outer, Value depth);
  /// A warp's operands for `count` of its outer elements, and for the depth of
  /// one instruction.
  SmallVector<Value> read(Value stage, Value outer, int64_t count, Value depth);

private:
  int64_t getChunk() const;
  Value swizzle(Value row, Value chunk);
  /// An element that can be read, and whether it is the one that was asked for.
  struct Place {
    Point point;
    SmallVector<Value> indices;
    Value isInside;
  };
  Place locate(Point point, Value outer, Value depth);
  Value load(const Place &place);
  void copy(const Point &point, Value outer, Value depth, ValueRange target);
  Value getSourceRow(Value row);
  SmallVector<Value> readInterleaved(Value stage, Value outer, Value depth);

  KernelBuilder &b;
  const Factor &factor;
  int64_t outerSize, depthSize, rows, columns, threads;
  Value thread, buffer;
};

/// Runs `compute` for each of `steps`, while `fill` brings the tiles of the
/// next `stages - 1` steps. Gives what the last `compute` gives.
KernelBuilder::Values writePipeline(
    KernelBuilder &b, Value steps, int64_t stages, bool isAsync,
    ValueRange inits, function_ref<void(Value stage, Value step)> fill,
    function_ref<KernelBuilder::Values(Value stage, Value step, ValueRange)>
        compute);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_OPERANDTILE_H
