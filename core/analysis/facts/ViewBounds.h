//===- ViewBounds.h - Whether a view lies within its buffer ---------------===//
//
// A kernel that is passed a view sees only its type. So the view is held to its
// buffer where it is made, by the ranges of its offsets and sizes.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_VIEWBOUNDS_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_VIEWBOUNDS_H

#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/IndexModel.h"

namespace loopmap {

/// Of the views, selects and branches that lead to `memref`. If a `user` is
/// given, it counts only where that runs.
ViewFit findViewFit(IndexModel &model, Value memref, Operation *user = nullptr);

/// Whether a `memref.view` on the way to `memref` may shift it by a part of an
/// element.
bool mayBeShifted(IndexModel &model, Value memref);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_VIEWBOUNDS_H
