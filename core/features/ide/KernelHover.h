//===- KernelHover.h - Launches, schedules and proofs, as Markdown --------===//

#ifndef LOOPMAP_CORE_FEATURES_IDE_KERNELHOVER_H
#define LOOPMAP_CORE_FEATURES_IDE_KERNELHOVER_H

#include "core/features/ide/Launches.h"

namespace loopmap {

/// The launches that `loop` takes part in. Empty if there are none.
std::string describeLoop(const ParsedUnit &unit, Operation *loop,
                         std::optional<unsigned> markedDim,
                         const IdeOptions &options);

/// Of the loop or the linalg op at `offset`. Empty if somebody has mapped it.
std::string describeAutoPolicy(Analysis &analysis, size_t offset,
                               const IdeOptions &options);

/// The launch and the proofs of a hand-written kernel. For an op in any kernel,
/// what a warp touches, and why a proof stops there.
std::string describeDeviceOp(const ParsedUnit &unit, Operation *op,
                             const IdeOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_IDE_KERNELHOVER_H
