//===- Kernels.h - What the analyses say of the kernel at an op -----------===//

#ifndef LOOPMAP_CORE_IDE_KERNELS_H
#define LOOPMAP_CORE_IDE_KERNELS_H

#include "core/ide/Launches.h"
#include "core/schedule/Warp.h"

namespace loopmap {

/// What one warp touches in each access of `op`, lane by lane. An unmapped nest
/// is taken as mapped by the options' policy.
std::vector<WarpAccess> traceWarp(const ParsedUnit &unit, Operation *op,
                                  const IdeOptions &options);

/// Whole sentences: the stride, and the sectors or bank conflicts.
std::vector<std::string> describeWarpAccess(const ParsedUnit &unit,
                                            const WarpAccess &warp);

} // namespace loopmap

#endif // LOOPMAP_CORE_IDE_KERNELS_H
