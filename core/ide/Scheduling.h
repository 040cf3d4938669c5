//===- Scheduling.h - What the policy `auto` would make of a nest ---------===//

#ifndef LOOPMAP_CORE_IDE_SCHEDULING_H
#define LOOPMAP_CORE_IDE_SCHEDULING_H

#include "core/ide/Launches.h"
#include "core/source/Finding.h"

namespace loopmap {

/// The outermost loop or linalg op that is or holds `op`. Null if there is
/// none, or if `op` stands in a kernel.
Operation *findSchedulingRoot(Operation *op);

struct ScheduleAccount {
  /// For each launch, its summary and the reasons for it.
  std::vector<std::pair<std::string, std::vector<std::string>>> launches;
  /// Why `op` stays on the CPU, if it does.
  std::string left;
};

/// Of the part of the nest that holds `op`, or that `op` holds.
ScheduleAccount describeSchedule(const ParsedUnit &unit, Operation *op,
                                 PlanOptions options);

/// The edits for the nest around `op`, with their gain in the title.
std::optional<Fix> suggestSchedule(const ParsedUnit &unit, Operation *op,
                                   PlanOptions options, Lowering lowering);

} // namespace loopmap

#endif // LOOPMAP_CORE_IDE_SCHEDULING_H
