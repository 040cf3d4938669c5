//===- RaceFinder.h - The search for two accesses that race ---------------===//
//
// Private to Races.cpp, which looks for two runs that meet, and to
// RaceWitness.cpp, which says whether and how they race.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_RACEFINDER_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_RACEFINDER_H

#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/proof/Needs.h"
#include "core/analysis/proof/Phases.h"
#include "core/analysis/proof/Races.h"
#include "core/analysis/proof/SplitCounters.h"

namespace loopmap {

/// The condition that the runs differ in one of `forms`.
Linear differInAny(VarTable &vars, TwoRuns &runs, ArrayRef<Linear> forms);

/// Two accesses, the first a write, in different iterations of a loop.
struct RaceSuspect {
  const Access &write, &other;
  const Scope &loop;
  unsigned dim = 0;
  SmallVector<Var> equal;
  /// If set, the first form in one run must differ from the second in the
  /// other.
  std::optional<std::pair<Linear, Linear>> unequal;
};

class RaceFinder {
public:
  RaceFinder(Kernel &kernel, const ValueNames &names, Budget budget,
             bool skipsWorkgroup)
      : kernel(kernel), model(kernel.model), names(names), budget(budget),
        skipsWorkgroup(skipsWorkgroup) {}

  RaceReport run();

private:
  ArrayRef<const Access *> findRivals(const Access &write);
  void checkWrite(const Access &write);
  void checkPair(const Access &write, const Access &other);
  SmallVector<unsigned, 6> orderDims(const Scope &loop) const;
  void checkLoop(RaceSuspect suspect);
  void checkDim(const RaceSuspect &suspect);
  void checkInBlock(RaceSuspect suspect, Phase phase);
  void checkPhase(const RaceSuspect &suspect, const Phase &phase,
                  ArrayRef<Linear> threadIds);
  bool isLeftOut(const Access &access) const {
    return kernel.isThreadPrivate(access) ||
           ((skipsWorkgroup || access.isAsync()) && access.isWorkgroup());
  }
  bool isSettled() const {
    return budget.isSpent() || (found && !found->storesSameValue);
  }

  // In RaceWitness.cpp.
  std::optional<SmallVector<Linear, 0>>
  findStoredSources(const RaceSuspect &suspect);
  Operation *findBarrierPlace(const RaceSuspect &suspect, const Phase &phase);
  UnknownReason findWiderMeaning(const RaceSuspect &suspect) const;
  UnknownReason findExcuse(const RaceSuspect &suspect, const Phase &phase);
  Value findSparingArgument(const FaultQuery &query, bool isForAnyCaller);
  void recordRace(const RaceSuspect &suspect, const Phase &phase, TwoRuns &runs,
                  Solution solution);
  void checkCrowding(const Access &write);

  Kernel &kernel;
  IndexModel &model;
  const ValueNames &names;
  Budget budget;
  bool skipsWorkgroup;
  RaceReport report;
  OpenQuestions open{kernel, budget, report.doubt};
  SplitCounters digits{kernel};
  /// Whether the elements of the write in hand depend on what is not modelled.
  bool isScattered = false;
  /// The worst race so far of the write in hand.
  std::optional<Race> found;
  /// By buffer, the shared accesses that may be to it.
  DenseMap<Value, SmallVector<const Access *, 0>> rivals;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_RACEFINDER_H
