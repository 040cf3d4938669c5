//===- Barriers.h - Whether all threads reach a barrier -------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_BARRIERS_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_BARRIERS_H

#include "core/analysis/facts/Kernel.h"
#include "core/analysis/proof/Solver.h"
#include "core/analysis/proof/UnknownReason.h"

namespace loopmap {

struct DivergentBarrier {
  /// A barrier, or an op that needs the lanes of a warp.
  Operation *barrier;
  /// The branch or loop at which the threads part. Null if the block lacks
  /// some of them.
  Operation *cause;
  /// `thread 0 of block 0 reaches this barrier, but thread 16 does not`
  std::string witness;
};

struct BarrierReport {
  /// All are proven.
  std::vector<DivergentBarrier> divergent;
  /// Why there may be others.
  UnknownReason doubt;
  /// What a block of unknown size is taken to be a multiple of, or 0.
  int64_t assumedMultiple = 0;
};

BarrierReport findDivergentBarriers(Kernel &kernel, const ValueNames &names,
                                    Budget budget = Budget());

/// Whether the threads of a block may part before they get to `op`.
bool mayBeDiverted(Kernel &kernel, Operation *op);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_BARRIERS_H
