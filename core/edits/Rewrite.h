//===- Rewrite.h - The fix "Replace with gpu.launch" ----------------------===//

#ifndef LOOPMAP_CORE_EDITS_REWRITE_H
#define LOOPMAP_CORE_EDITS_REWRITE_H

#include "core/nest/LoopNest.h"
#include "core/source/ParsedUnit.h"

namespace loopmap {

/// The edits that replace one checked nest with its kernel.
std::optional<Fix> rewriteNest(const ParsedUnit &unit, const LoopNest &nest,
                               const PlanOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_EDITS_REWRITE_H
