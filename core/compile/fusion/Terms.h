//===- Terms.h - Elements of tensors, as the scalars that compute them ----===//
//
// The ops of one kernel share an iteration space. An element is named by affine
// subscripts over that space, and a scalar in the body of a linalg op by the
// point of the space at which each of the op's loops stands.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_TERMS_H
#define LOOPMAP_CORE_COMPILE_FUSION_TERMS_H

#include "core/base/ir/Combiners.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace loopmap {

using Subscripts = SmallVector<AffineExpr, 4>;
using DimList = SmallVector<unsigned, 4>;

/// Of a tensor or a memref.
struct Element {
  Value tensor;
  Subscripts subscripts;

  bool operator==(const Element &) const = default;
};

/// A scalar that the body of `op` uses.
struct Term {
  Value value;
  mutable linalg::LinalgOp op;
  Subscripts loops;

  /// Another scalar of the same run of the body.
  Term with(Value other) const { return {other, op, loops}; }
  /// Null if it comes from outside the body, or is an argument of it.
  Operation *getDefiningOp() const;
  template <typename Op>
  Op getDefiningOp() const {
    return dyn_cast_or_null<Op>(getDefiningOp());
  }
  Term getOperand(unsigned index) const {
    return with(getDefiningOp()->getOperand(index));
  }
  /// What it is read from, if it is an argument of the body. An operand that is
  /// a scalar has no subscripts.
  std::optional<Element> getElement() const;
  bool operator==(const Term &other) const {
    return value == other.value && loops == other.loops;
  }
};

/// Whether a kernel can compute `op` element by element: its body has no
/// effects and reads only its operands, and it writes each element once.
bool isFusable(Operation *op);

/// The fusable op that gives `tensor`, or null.
linalg::LinalgOp getProducer(Value tensor);

/// Whether `op` only fills, copies, broadcasts, permutes or widens, so that
/// doing it again for each user costs nothing.
bool isFree(linalg::LinalgOp op);

/// Whether `op` is a contraction or slides a window, and so reads each element
/// of an operand for many results.
bool reusesOperands(linalg::LinalgOp op);
/// The same, but also for a product of a matrix and a vector.
bool reusesAnOperand(linalg::LinalgOp op);

/// Where the loops of its producer stand for `element`. The reduction loops are
/// left null.
Subscripts getLoopsFor(const Element &element);

/// What an op yields for its output number `index`.
Term getYielded(linalg::LinalgOp op, unsigned index, Subscripts loops);

/// The element that `op` writes for its output number `index`.
Element getOutput(linalg::LinalgOp op, unsigned index, const Subscripts &loops);

/// Follows `term` into the elementwise producers that `mayEnter` accepts, as
/// long as it is only passed on.
Term followTerm(Term term, function_ref<bool(linalg::LinalgOp)> mayEnter);

/// The scalars that an op of a body takes, also in its regions.
SmallVector<Value> getUsedScalars(Operation *op);

/// The elements of the op's operands that `term` is computed from.
SmallVector<Element> getReadElements(const Term &term);

/// The same element in the tensor that static slices take it from.
Element peelSlices(Element element);

bool usesDim(ArrayRef<AffineExpr> subscripts, unsigned dim);

/// The dimensions, in order. Nothing unless each subscript is another one.
std::optional<DimList> getDistinctDims(ArrayRef<AffineExpr> subscripts);

/// An output that is reduced by one usual operation.
struct Accumulation {
  Operation *combiner;
  CombinerKind kind;
  /// What each iteration adds.
  Value term;

  bool mayBeReordered(bool reassociates) const;
};

std::optional<Accumulation> matchAccumulation(linalg::LinalgOp op,
                                              unsigned index);

/// The size of a loop, and where it can be read if it is dynamic.
struct Extent {
  int64_t size;
  /// An index, or a tensor or memref with the dimension `dim`.
  Value source;
  int64_t dim = 0;

  bool isDynamic() const { return ShapedType::isDynamic(size); }
  bool operator==(const Extent &) const = default;
};

/// The source of `tensor`, if that is padded only in other dimensions.
Value peelOtherPadding(Value tensor, int64_t dim);

/// Looks through the producers, so that equal loops have equal extents.
Extent getLoopExtent(linalg::LinalgOp op, unsigned loop);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_TERMS_H
