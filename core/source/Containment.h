//===- Containment.h - Surviving crashes in MLIR --------------------------===//

#ifndef LOOPMAP_CORE_SOURCE_CONTAINMENT_H
#define LOOPMAP_CORE_SOURCE_CONTAINMENT_H

#include "core/source/Text.h"

#include "llvm/Support/thread.h"

namespace loopmap {

/// Runs `work`. If it crashes, aborts or meets a fatal error, returns the
/// cause. Whatever `work` was changing must then be leaked, not destroyed.
[[nodiscard]] std::optional<std::string>
runContained(function_ref<void()> work);

/// Starts a thread whose stack holds the deepest input within the limits.
llvm::thread startWorker(std::function<void()> work);

} // namespace loopmap

#endif // LOOPMAP_CORE_SOURCE_CONTAINMENT_H
