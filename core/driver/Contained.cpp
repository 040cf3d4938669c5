//===- Contained.cpp - The one entry to work on a unit --------------------===//

#include "core/driver/Contained.h"

using namespace loopmap;

std::optional<Finding> loopmap::runContained(const ParsedUnit &unit,
                                             StringRef what, TextRange place,
                                             function_ref<void()> work) {
  std::optional<std::string> crash = unit.runContained(work);
  if (!crash)
    return std::nullopt;
  return Finding{"internal-error", Severity::Error, place,
                 (what + " crashed here (" + *crash +
                  "); this is a fault in Loopmap, and not in your code")
                     .str()};
}

TextRange loopmap::getFirstPlace(const ParsedUnit &chunk,
                                 ArrayRef<Operation *> scope) {
  if (scope.empty())
    scope = chunk.getOps();
  return scope.empty() ? TextRange() : chunk.getNameRange(scope.front());
}
