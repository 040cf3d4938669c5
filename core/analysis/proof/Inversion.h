//===- Inversion.h - The iteration that touches a given element -----------===//
//
// A subscript is usually a number in mixed radix, whose digits are counters:
//
//   thread + 256 * k = element   =>   k = element / 256
//                                     thread = element mod 256
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_INVERSION_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_INVERSION_H

#include "core/analysis/facts/Linear.h"

namespace loopmap {

/// Guesses values of `counters` for which each of `gaps` is zero and
/// `conditions` hold, as forms in the other variables. The caller must check
/// them.
DenseMap<Var, Linear> guessCounters(VarTable &vars, ArrayRef<Var> counters,
                                    ArrayRef<Linear> gaps,
                                    ArrayRef<Linear> conditions);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_INVERSION_H
