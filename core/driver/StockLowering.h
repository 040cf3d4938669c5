//===- StockLowering.h - Runs MLIR's own lowerings ------------------------===//

#ifndef LOOPMAP_CORE_DRIVER_STOCKLOWERING_H
#define LOOPMAP_CORE_DRIVER_STOCKLOWERING_H

#include "core/nest/Options.h"
#include "core/source/ParsedUnit.h"

namespace loopmap {

/// Runs a pass or the like on the chunk's module, and verifies the result.
/// Gives a `cannot-lower` error if `what`, which names the work, fails or
/// crashes. It is at `fallback` if MLIR names no place in the text.
std::vector<Finding> transformChunk(const ParsedUnit &chunk, StringRef what,
                                    TextRange fallback,
                                    function_ref<LogicalResult()> transform);

/// Lowers the nests in `scope`, or else in all of a valid chunk, as upstream
/// does. Gives errors if that fails or leaves a mapped loop behind.
std::vector<Finding> lowerWithUpstream(const ParsedUnit &chunk,
                                       const PlanOptions &options,
                                       ArrayRef<Operation *> scope);

} // namespace loopmap

#endif // LOOPMAP_CORE_DRIVER_STOCKLOWERING_H
