//===- Ranges.h - Bounds on a nest's index values -------------------------===//

#ifndef LOOPMAP_CORE_FACTS_RANGES_H
#define LOOPMAP_CORE_FACTS_RANGES_H

#include "core/nest/LoopNest.h"

#include "llvm/IR/ConstantRange.h"

namespace loopmap {

/// Finds the signed range of an expression by MLIR's integer range inference.
/// It works backwards and on demand, as solving a whole function for one bound
/// would cost more than all else that a keystroke does.
class RangeAnalysis {
public:
  llvm::ConstantRange getRange(const Expr &expr);

  /// A constant that the trip count of `dim` never exceeds.
  std::optional<int64_t> getMaxTrips(const LoopDim &dim);

private:
  llvm::ConstantRange getRange(Value value);
  llvm::ConstantRange inferRange(Value value);

  DenseMap<Value, llvm::ConstantRange> known;
  unsigned depth = 0;
};

/// The trip count of `dim`, as a constant wherever it is always the same, even
/// if the bounds are not.
Expr simplifyTrips(const LoopDim &dim);

/// The constant that `upper` is capped at by `affine.min`, `arith.minsi` or a
/// product of such, found as upstream finds it. It need not be the tightest,
/// nor, for a product of two negative numbers, even a bound.
std::optional<int64_t> findWrittenCap(Value upper, bool allowUnsigned);

} // namespace loopmap

#endif // LOOPMAP_CORE_FACTS_RANGES_H
