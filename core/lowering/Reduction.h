//===- Reduction.h - Writes the joining of partial results ----------------===//
//
// The worker with all ids zero starts from the loop's `init`, and every other
// from its first value, so no combiner needs a known neutral element.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_LOWERING_REDUCTION_H
#define LOOPMAP_CORE_LOWERING_REDUCTION_H

#include "core/lowering/IndexBuilder.h"
#include "core/plan/LaunchPlan.h"

namespace loopmap {

SmallVector<Value> writeInits(IndexBuilder &builder, const Loop &loop);

/// Applies the combiners of `loop`, result by result.
SmallVector<Value> writeCombine(IndexBuilder &builder, const Loop &loop,
                                ValueRange lhs, ValueRange rhs);

/// Joins `partials` by a tree in `scratch`, and gives the result to all
/// threads.
SmallVector<Value> writeTree(IndexBuilder &builder, const Loop &loop,
                             const ReductionPlan &plan, ValueRange scratch,
                             ValueRange partials);

/// Carries the results of a nest's root from its blocks to the host.
class ResultTransfer {
public:
  /// Allocates device memory.
  ResultTransfer(IndexBuilder &host, const LaunchPlan &plan);
  /// In the kernel, stores this block's results.
  void store(IndexBuilder &kernel, ValueRange values) const;
  /// After the kernel, joins the blocks' results. Null if there is no need.
  gpu::LaunchOp writeFinalLaunch();
  /// Then copies the results, and frees all.
  SmallVector<Value> fetch();

private:
  IndexBuilder &host;
  const LaunchPlan &plan;
  const Loop &root;
  Contributors blocks;
  SmallVector<Value> partials, results;
};

/// An empty launch, with the builder left after it.
gpu::LaunchOp writeEmptyLaunch(IndexBuilder &host, const LaunchSizes &grid,
                               const LaunchSizes &block);

} // namespace loopmap

#endif // LOOPMAP_CORE_LOWERING_REDUCTION_H
