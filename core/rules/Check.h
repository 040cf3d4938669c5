//===- Check.h - Runs every rule on a unit --------------------------------===//

#ifndef LOOPMAP_CORE_RULES_CHECK_H
#define LOOPMAP_CORE_RULES_CHECK_H

#include "core/nest/Options.h"
#include "core/source/ParsedUnit.h"

namespace loopmap {

class KernelAnalysis;

struct CheckOptions {
  PlanOptions plan;
  Lowering lowering = Lowering::Upstream;
  /// Adds the fix "Replace with gpu.launch", which costs a lowering.
  bool offerRewrites = false;

  bool operator==(const CheckOptions &) const = default;
};

/// Runs the rules on a nest of a valid unit. Returns how many of the last
/// findings would go if the nest were replaced with Loopmap's kernel.
size_t checkNest(const ParsedUnit &unit, const CheckOptions &options,
                 KernelAnalysis &nest, std::vector<Finding> &findings);

/// Runs the kernel rules on a launch, apart from the nests in it.
void checkLaunch(const ParsedUnit &unit, const CheckOptions &options,
                 KernelAnalysis &launch, std::vector<Finding> &findings);

/// The findings of a unit that is not valid. Where MLIR's verifier rejects a
/// mapping, the mapping rules say so in its place.
std::vector<Finding> checkInvalidUnit(const ParsedUnit &unit,
                                      const CheckOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_RULES_CHECK_H
