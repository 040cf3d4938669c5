//===- Alignment.h - Accesses that break the alignment of their ops -------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_ALIGNMENT_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_ALIGNMENT_H

#include "core/analysis/facts/Kernel.h"
#include "core/analysis/proof/Solver.h"
#include "core/analysis/proof/UnknownReason.h"

namespace loopmap {

struct Misalignment {
  Operation *op;
  /// `thread 1 reads %tile[1, 0] at byte 36, and the op needs a multiple of 16`
  std::string witness;
};

struct AlignmentReport {
  /// All are proven, for a buffer that starts aligned. Only the first few.
  std::vector<Misalignment> faults;
  /// Why there may be others.
  UnknownReason doubt;

  /// An argument that is taken to start aligned.
  struct Assumption {
    Value buffer;
    int64_t bytes;
  };
  SmallVector<Assumption, 0> assumptions;
};

AlignmentReport findMisalignments(Kernel &kernel, const ValueNames &names,
                                  Budget budget = Budget());

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_ALIGNMENT_H
