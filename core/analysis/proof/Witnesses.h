//===- Witnesses.h - Naming the threads of two runs -----------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_WITNESSES_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_WITNESSES_H

#include "core/analysis/facts/Kernel.h"
#include "core/analysis/proof/Conflicts.h"

namespace loopmap {

/// Finds the sources of opaque values once for each kernel.
TwoRuns::SourceFinder getSourceFinder(Kernel &kernel);

/// Who runs `a` in the first run of a solution, and `b` in the second.
std::pair<Worker, Worker> getWorkers(Kernel &kernel, TwoRuns &runs,
                                     const Solution &solution, const Scope &a,
                                     const Scope &b, const ValueNames &names);

std::string getLevelName(const Worker::Position &position);
/// `(4,0,0)`
std::string describeFinest(const Worker &worker);
/// `thread (4,0,0) of block 0`
std::string describeWorker(const Worker &worker);
/// `threads (0,0,0) and (1,0,0) of block 0`
std::string describeBoth(const Worker &a, const Worker &b);

/// Who runs `scope` at `point`.
Worker getWorkerAt(Kernel &kernel, const Scope &scope, Valuation &point,
                   const ValueNames &names);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_WITNESSES_H
