//===- CheckUnit.h - Runs the rules on one unit ---------------------------===//

#ifndef LOOPMAP_CORE_DRIVER_CHECKUNIT_H
#define LOOPMAP_CORE_DRIVER_CHECKUNIT_H

#include "core/rules/Check.h"

namespace loopmap {

struct UnitReport {
  /// In source order.
  std::vector<Finding> findings;
  /// Nests that were passed over, and that a mapping policy would take in.
  unsigned unmappedNests = 0;
};

/// Checks the ops in `scope`, or else all of the unit's. It must be valid.
UnitReport checkUnit(const ParsedUnit &unit, const CheckOptions &options,
                     ArrayRef<Operation *> scope = {});

/// "Replace with gpu.launch" for the nest that is or holds `op`. Nothing if
/// there is no such nest, or if it cannot be lowered.
std::optional<Fix> rewriteAsLaunch(const ParsedUnit &unit, Operation *op,
                                   const PlanOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_DRIVER_CHECKUNIT_H
