//===- Needs.h - Conditions that would settle a proof ---------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_NEEDS_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_NEEDS_H

#include "core/analysis/facts/Kernel.h"
#include "core/analysis/proof/FaultQuery.h"
#include "core/analysis/proof/Polynomial.h"
#include "core/analysis/proof/Solver.h"
#include "core/analysis/proof/UnknownReason.h"

namespace loopmap {

/// Gathers the reasons for which one proof is open. For each it looks for a
/// condition on the arguments and the launch that rules the fault out, and
/// under which the ops still run.
class OpenQuestions {
public:
  /// Once no condition can settle the proof, `budget` gives up its costly
  /// tiers. The search for conditions has a budget of its own.
  OpenQuestions(Kernel &kernel, Budget &budget, UnknownReason &reason);

  const UnknownReason &getReason() const { return reason; }
  /// For a reason that no condition settles.
  void add(UnknownReason next);
  /// `excess`, if given, is the condition of the fault to turn into its
  /// opposite.
  void add(UnknownReason next, const FaultQuery &query,
           std::optional<Linear> excess = std::nullopt);
  /// The cheap way for a proof that is open already: where `excess` is only of
  /// plain loops and given sizes, it adds what that needs and returns true.
  bool addPlainNeed(ArrayRef<Linear> conditions, const Linear &excess);

private:
  using Needs = SmallVector<Linear, 0>;

  bool isGiven(Var var) const;
  Verdict solveWith(ArrayRef<Linear> conditions, ArrayRef<Linear> more);
  bool rulesOut(const FaultQuery &query, ArrayRef<Linear> needs);
  bool staysReached(const FaultQuery &query, ArrayRef<Linear> needs);
  Needs deriveFromExcess(const FaultQuery &query, const Linear &excess);
  std::optional<int64_t> findLimit(const FaultQuery &query, const Linear &form,
                                   Interval range);
  Needs searchBlockSize(const FaultQuery &query, Var size);
  Needs search(const FaultQuery &query);

  Kernel &kernel;
  VarTable &vars;
  Budget &proofBudget;
  UnknownReason &reason;
  Budget budget;
};

/// Drops the conditions that follow from another.
void dropImpliedNeeds(const VarTable &vars, SmallVectorImpl<Linear> &needs);

/// `less <= more`, where no variable has a negative factor.
struct Comparison {
  Polynomial less, more;
};
Comparison toComparison(const VarTable &vars, const Linear &need);

/// The variable and the number, if `need` says that one is a multiple of the
/// other. Such a need is no comparison.
std::optional<Linear::Term> matchMultiple(const VarTable &vars,
                                          const Linear &need);

/// `%n <= 32 and blockDim.x == 64`. Empty if a value in them has no name.
std::string describeNeeds(const IndexModel &model, ArrayRef<Linear> needs,
                          const ValueNames &names);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_NEEDS_H
