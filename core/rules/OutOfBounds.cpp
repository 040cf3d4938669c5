//===- OutOfBounds.cpp - The rule out-of-bounds ---------------------------===//

#include "core/edits/Tiling.h"
#include "core/proof/Bounds.h"
#include "core/rules/KernelRule.h"

using namespace loopmap;

void loopmap::checkOutOfBounds(const KernelContext &context) {
  for (const OutOfBounds &found :
       findOutOfBounds(context.kernel, context.names)) {
    Finding &finding = context.report(
        Severity::Error, context.unit.getNameRange(found.op), found.witness);
    if (!found.tile)
      continue;
    auto [outer, inner, outerDim, innerDim] = *found.tile;
    std::vector<TextEdit> edits =
        clampTile(context.unit, outer, outerDim, inner, innerDim);
    if (edits.empty())
      continue;
    finding.notes.push_back(
        {getBoundRange(context.unit, inner, innerDim, BoundKind::Upper),
         "the last tile is shorter than this"});
    // With fewer iterations, some threads would miss a barrier.
    if (context.kernel.getSync(inner) == Sync::None)
      finding.fixes.push_back(
          {"Clamp " + context.names(getLoopDims(inner)[innerDim].iv) +
               " in the last tile",
           false, std::move(edits)});
  }
}
