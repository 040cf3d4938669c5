//===- Check.h - Runs every rule on a unit --------------------------------===//

#ifndef LOOPMAP_CORE_RULES_CHECK_H
#define LOOPMAP_CORE_RULES_CHECK_H

#include "core/nest/Options.h"
#include "core/source/ParsedUnit.h"

namespace loopmap {

struct CheckOptions {
  PlanOptions plan;
  Lowering lowering = Lowering::Upstream;
  /// Adds the fix "Replace with gpu.launch", which costs a lowering.
  bool offerRewrites = false;

  bool operator==(const CheckOptions &) const = default;
};

struct UnitReport {
  /// In source order.
  std::vector<Finding> findings;
  /// Nests that were passed over, and that a mapping policy would take in.
  unsigned unmappedNests = 0;
};

/// Checks the ops in `scope`, or else all of the unit's. It must be valid.
UnitReport checkUnit(const ParsedUnit &unit, const CheckOptions &options,
                     ArrayRef<Operation *> scope = {});

/// The findings of a unit that is not valid. Where MLIR's verifier rejects a
/// mapping, the mapping rules say so in its place.
UnitReport checkInvalidUnit(const ParsedUnit &unit,
                            const CheckOptions &options);

/// "Replace with gpu.launch" for the nest that is or holds `op`. Nothing if
/// there is no such nest, or if it cannot be lowered.
std::optional<Fix> rewriteAsLaunch(const ParsedUnit &unit, Operation *op,
                                   const PlanOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_RULES_CHECK_H
