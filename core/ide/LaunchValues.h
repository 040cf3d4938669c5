//===- LaunchValues.h - A plan at given sizes, for one thread at a time ---===//

#ifndef LOOPMAP_CORE_IDE_LAUNCHVALUES_H
#define LOOPMAP_CORE_IDE_LAUNCHVALUES_H

#include "core/facts/IndexModel.h"
#include "core/facts/Valuation.h"
#include "core/plan/LaunchPlan.h"

#include "llvm/ADT/StringMap.h"

namespace loopmap {

/// A number that is not known before the program runs.
struct LaunchInput {
  /// `%n`, `dimension 0 of %a`
  std::string name;
  int64_t value;
};

struct ThreadWork {
  /// Of the innermost loop. Zero in an idle thread.
  int64_t iterations = 0;
  /// Whether counting was cut short.
  bool isLowerBound = false;
  /// The induction variables in its first iteration, outermost first.
  SmallVector<int64_t, 4> first;
};

/// The values that one thread gives an induction variable, while those around
/// it have their first.
struct IndexRun {
  int64_t count = 0;
  /// The first few, and the last.
  SmallVector<int64_t, 4> values;
};

class LaunchValues {
public:
  /// Follows the loops from the nest's root to `innermost`. An input that is
  /// not among `given` gets a default. The arguments must outlive this.
  LaunchValues(const LaunchPlan &plan, const Loop &innermost, IndexModel &model,
               const ValueNames &names, const llvm::StringMap<int64_t> &given);

  const Dim3 &getGrid() const { return grid; }
  const Dim3 &getBlock() const { return block; }
  ThreadWork getWork(Dim3 blockId, int64_t thread);
  IndexRun getRun(Dim3 blockId, int64_t thread, Value iv);

  /// The value of a size, or of another variable that a bound depends on.
  std::optional<int64_t> getInput(Var var);
  ArrayRef<LaunchInput> getInputs() const { return inputs; }
  /// Whether a step was not positive, or a result did not fit.
  bool hasFailed() const { return failed; }

private:
  struct Stage {
    const Loop *loop;
    const Axis *axis;
    /// Whether the bounds or guards of a later stage depend on this one.
    bool shapesLater = false;
  };

  SmallVector<Var> getLeaves(const Linear &form);
  SmallVector<Var> getLeaves(const Expr &expr);
  SmallVector<Linear, 0> getGuards(const Loop &loop);
  std::string getInputName(Var var);
  void addInput(Var var, int64_t fallback);
  void addBoundInputs();
  void addStages(const Loop &loop);

  void set(Var var, int64_t value);
  int64_t evaluate(const Expr &expr);
  void place(Dim3 blockId, int64_t thread);
  int64_t countTurns(const Stage &stage);
  void takeTurn(const Stage &stage, int64_t turn);
  int64_t countIterations(ArrayRef<Stage> rest, ThreadWork &work);

  const LaunchPlan &plan;
  IndexModel &model;
  const ValueNames &names;
  const llvm::StringMap<int64_t> &given;
  SmallVector<const Loop *> path;
  SmallVector<Stage> stages;
  std::vector<LaunchInput> inputs;
  /// The inputs, and the counters of the stages.
  DenseMap<Var, int64_t> variables;
  DenseMap<Value, int64_t> indices;
  Valuation valuation;
  Dim3 grid = {1, 1, 1}, block = {1, 1, 1};
  int64_t turnsLeft = 0;
  bool failed = false;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_IDE_LAUNCHVALUES_H
