//===- Evaluator.h - Computes elements where a kernel needs them ----------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_EVALUATOR_H
#define LOOPMAP_CORE_COMPILE_FUSION_EVALUATOR_H

#include "core/compile/fusion/KernelBuilder.h"

namespace loopmap {

/// Neighbouring elements that a thread holds.
struct Run {
  /// Of the first of them. Past an edge, `inside` is a point that can be read.
  Point at, inside;
  /// Null if it never is past an edge.
  Value isInside;
};

/// Writes the loads and the arithmetic for the elements at one point, or along
/// some runs, and each only once. A copy knows what the original has written,
/// so it serves for a region inside.
class Evaluator {
public:
  /// Its values are scalars.
  Evaluator(KernelBuilder &b, Point point) : b(b), runs{{point, point}} {}

  /// A copy at a point that has more dimensions.
  Evaluator at(const Point &point) const;
  /// A copy whose runs are all at `value` in the further dimension `dim`.
  Evaluator with(unsigned dim, Value value) const;
  /// A copy whose values are vectors with `width` elements of `dim` for each
  /// run. What varies with none of `varying` stays a scalar.
  Evaluator along(unsigned dim, int64_t width, ArrayRef<unsigned> varying,
                  SmallVector<Run, 1> runs) const;
  /// `count` runs, whose starts within `axis` are `start` plus the `offsets`.
  Evaluator along(ArrayRef<unsigned> axis, int64_t width, Value start,
                  ArrayRef<int64_t> offsets,
                  function_ref<bool(int64_t)> mayBePast) const;

  Value get(const Element &element);
  Value get(const Term &term);
  void set(const Element &element, Value value);
  void set(const Term &term, Value value);
  void store(const Element &output);

  ArrayRef<Run> getRuns() const { return runs; }
  int64_t getLength() const { return width * int64_t(runs.size()); }
  /// `value` as a vector, with `outside` for the runs that are past an edge.
  Value mask(Value value, Value outside);

private:
  using Key = std::pair<Value, AffineMap>;
  Key getKey(Value value, ArrayRef<AffineExpr> subscripts) const;
  bool varies(ArrayRef<AffineExpr> subscripts) const;
  /// With `offset` more along the runs.
  SmallVector<Value> getIndices(ArrayRef<AffineExpr> subscripts, Point point,
                                int64_t offset = 0);
  int64_t getAccessWidth(const Element &element) const;
  Value load(const Element &element);
  Value loadRun(const Element &element, const Run &run);
  Value getIndex(AffineExpr loop);
  void compute(Operation *op, const Term &term);

  KernelBuilder &b;
  SmallVector<Run, 1> runs;
  unsigned dim = 0;
  int64_t width = 1;
  DimList varying;
  DenseMap<Key, Value> known;
};

/// Whether the bodies of all of the ops can work on vectors.
bool isVectorizable(const FusedOps &fused);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_EVALUATOR_H
