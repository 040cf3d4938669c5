//===- Races.h - Data races and divergent barriers in a kernel ------------===//

#ifndef LOOPMAP_CORE_PROOF_RACES_H
#define LOOPMAP_CORE_PROOF_RACES_H

#include "core/facts/Kernel.h"
#include "core/proof/Solver.h"

namespace loopmap {

struct Race {
  Operation *write, *other;
  /// `threads (0,0,0) and (1,0,0) of block 0 both write %out[0]`
  std::string witness;
  /// The loop or launch, and its dimension, whose iterations race.
  Operation *loop;
  unsigned dim = 0;
  /// Nothing shows that the threads store different values.
  bool storesSameValue = false;
  /// A barrier just before this op would part the two accesses. Often null.
  Operation *barrierPlace = nullptr;
};

struct RaceReport {
  /// All are proven. At most one for each write, and only the first few.
  std::vector<Race> races;
  /// Why there may be others. Empty if there are none.
  std::string doubt;

  bool isRaceFree() const { return races.empty() && doubt.empty(); }
  /// `race-free: proven`, or `race-free: not proven` and why.
  std::string getSummary() const {
    if (isRaceFree())
      return "race-free: proven";
    if (races.empty())
      return "race-free: not proven, as " + doubt;
    return "race-free: no, " + races.front().witness;
  }
};

RaceReport findRaces(Kernel &kernel, const ValueNames &names,
                     Budget budget = Budget());

struct DivergentBarrier {
  Operation *barrier;
  /// The branch or loop at which the threads part.
  Operation *cause;
  /// `thread 0 of block 0 reaches this barrier, but thread 16 does not`
  std::string witness;
};

/// Only those that are proven.
std::vector<DivergentBarrier> findDivergentBarriers(Kernel &kernel,
                                                    const ValueNames &names,
                                                    Budget budget = Budget());

} // namespace loopmap

#endif // LOOPMAP_CORE_PROOF_RACES_H
