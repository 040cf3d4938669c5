//===- SplitCounters.h - Subscripts in the digits of their ids ------------===//
//
// A tensor core spreads a tile over the lanes by quotients and remainders of
// the thread's id. With a counter for each digit of that id, they are linear:
//
//   row    = t / 64 * 32 + t mod 32 / 4            row    = 32 a + c
//   column = t / 32 mod 2 * 32 + t mod 4 * 2  =>   column = 32 b + 2 d
//                                                  t = 64 a + 32 b + 4 c + d
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_SPLITCOUNTERS_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_SPLITCOUNTERS_H

#include "core/analysis/facts/Kernel.h"

#include <map>

namespace loopmap {

/// Often tighter than `VarTable::getRange`, and much slower.
Interval getRangeByDigits(VarTable &vars, Linear form);

/// Rewrites `forms`, and gives the sum of digits that each counter has become.
/// `mayCut`, if given, says which counters may have digits.
DenseMap<Var, Linear> cutCounters(VarTable &vars, MutableArrayRef<Linear> forms,
                                  function_ref<bool(Var)> mayCut = {});

class SplitCounters {
public:
  explicit SplitCounters(Kernel &kernel) : kernel(kernel) {}

  /// Whether the digits show that the two never meet, save in one thread.
  bool keepsThreadsApart(const Access &write, const Access &other);

private:
  struct Splitting {
    /// What the counters, and what is derived from them, have become.
    DenseMap<Var, Linear> replacements;
    std::map<const Access *, Access> accesses;
    bool splitsAny = false;
  };

  Splitting &getSplitting(const Access &write);

  Kernel &kernel;
  /// By buffer. The first write to it decides how the counters are split.
  DenseMap<Value, std::unique_ptr<Splitting>> splittings;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_SPLITCOUNTERS_H
