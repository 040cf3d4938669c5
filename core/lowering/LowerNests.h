//===- LowerNests.h - Replaces nests with launches ------------------------===//

#ifndef LOOPMAP_CORE_LOWERING_LOWERNESTS_H
#define LOOPMAP_CORE_LOWERING_LOWERNESTS_H

#include "core/nest/LoopNest.h"

namespace loopmap {

/// Lowers the nests in `scope`, which the rules have passed. Emits an error if
/// it fails.
///
/// A copied op keeps its location. What stands for an induction variable takes
/// that variable's location, and all else that of the loop or op it serves.
LogicalResult lowerNests(ArrayRef<Operation *> scope,
                         const PlanOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_LOWERING_LOWERNESTS_H
