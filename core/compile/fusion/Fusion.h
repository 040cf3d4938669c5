//===- Fusion.h - The linalg ops that share a kernel ----------------------===//
//
// A kernel grows backwards from its last op, the root. It takes in the
// elementwise ops that only it uses, and either one contraction or any number
// of reductions over the same row:
//
//   %sum  = linalg.generic {parallel, reduction} ins(%x)     rows    (d0)
//   %mean = linalg.generic {parallel} ins(%sum)         =>   columns (d1)
//   %y    = linalg.generic {parallel, parallel} ins(%x, %mean)
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_FUSION_H
#define LOOPMAP_CORE_COMPILE_FUSION_FUSION_H

#include "core/analysis/nest/Options.h"
#include "core/base/target/Throughput.h"
#include "core/compile/fusion/Terms.h"

namespace loopmap {

/// A reduction, at its place in a kernel's iteration space.
struct PlacedOp {
  mutable linalg::LinalgOp op;
  Subscripts loops;
  /// The dimensions that it reduces.
  DimList reduced;

  Element getResult(unsigned index = 0) const {
    return getOutput(op, index, loops);
  }
  Element getInit(unsigned index = 0) const {
    return {op.getDpsInits()[index], getResult(index).subscripts};
  }
};

/// A sum of products that tensor cores can take. Each of `m`, `n` and `k` is
/// counted through as one dimension, so only its first may be dynamic. If `lhs`
/// is a vector, `m` is a further dimension of size 1.
struct Contraction {
  PlacedOp placed;
  /// In their narrow type. `lhs` does not vary with `n`, nor `rhs` with `m`.
  Term lhs, rhs;
  DimList batch, m, n, k;
  const MmaShape *shape;
};

/// The left factor of a contraction is a softmax along `k`, of scores that come
/// from another contraction.
struct Attention {
  Contraction scores;
  /// What the softmax is taken of.
  Term score;
  /// What its maximum starts from, and how that is taken.
  Element floor;
  CombinerKind maximum;
};

struct FusedOps {
  mutable linalg::LinalgOp root;
  /// The iteration space. The dimensions of the root's result come first.
  SmallVector<Extent> dims;
  /// The reductions give a value for each point of `rows`. With none, all
  /// dimensions are rows.
  DimList rows, columns;
  /// The ops whose elements are computed where they are needed.
  DenseSet<Operation *> inlined;
  /// The tensor.pad ops among the inputs whose source may be read in their
  /// place, as nothing writes memory between them and the kernel.
  DenseSet<Operation *> pads;
  /// In the order of the program.
  SmallVector<PlacedOp, 2> reductions;
  /// What goes to memory, with the root's results first, and what comes from
  /// there.
  SmallVector<Element, 2> outputs, inputs;
  /// All that the kernel stands for, in the order of the program.
  SmallVector<Operation *> ops;
  /// Set if the one reduction can go to tensor cores.
  std::optional<Contraction> contraction;
  std::optional<Attention> attention;
  /// Whether only the order of its sums keeps it off tensor cores.
  bool needsReassociation = false;

  /// `ShapedType::kDynamic` if one of them is.
  int64_t getSize(ArrayRef<unsigned> some) const;
  /// The last of `some` that can be counted through as one dimension.
  DimList getCountable(ArrayRef<unsigned> some) const;
  bool isInlined(Operation *op) const { return inlined.contains(op); }
  /// Whether `op` is a contraction, or slides a window.
  bool isContraction(linalg::LinalgOp op) const;
  /// The op that a kernel is reported at.
  Operation *getHead() const;
};

/// Tells which ops of a block may be moved down to a later one.
class Stretches {
public:
  explicit Stretches(Block &block);
  /// Whether nothing between the two writes memory, which a tensor may be a
  /// view of.
  bool areJoined(Operation *a, Operation *b) const {
    return numbers.contains(a) && numbers.lookup(a) == numbers.lookup(b) &&
           a->getBlock() == b->getBlock();
  }

private:
  DenseMap<Operation *, unsigned> numbers;
};

/// `root` is fusable. On memrefs it stays alone.
FusedOps fuseInto(linalg::LinalgOp root, const Stretches &stretches,
                  const PlanOptions &options);

/// Fills in `contraction`, if the one reduction can go to tensor cores.
void matchContraction(FusedOps &fused, const Stretches &stretches,
                      const PlanOptions &options);

/// Fills in `attention` and adds its dimensions, if `contraction` is the second
/// half of one. Gives the ops from the first contraction to the weights.
SetVector<Operation *> matchAttention(FusedOps &fused,
                                      const Stretches &stretches,
                                      const PlanOptions &options);

/// Gives the reduction loops of the op that computes `element` new dimensions.
PlacedOp placeReduction(FusedOps &fused, linalg::LinalgOp op, Subscripts loops);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_FUSION_H
