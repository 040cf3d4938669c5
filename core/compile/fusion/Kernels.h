//===- Kernels.h - The forms that fused ops can take ----------------------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_KERNELS_H
#define LOOPMAP_CORE_COMPILE_FUSION_KERNELS_H

#include "core/compile/fusion/FusedCode.h"
#include "core/compile/fusion/KernelBuilder.h"
#include "core/compile/fusion/MmaConfig.h"

namespace loopmap {

/// Plain loops, which keep the order of each sum:
///
///   scf.parallel (rows) {
///     %sum = scf.for columns { ... }
///     scf.parallel (columns) { ... }
///   }
FusedNest writeLoops(KernelBuilder &b);

/// How many elements of the last dimension a thread of `writeRows` would take
/// at once. 0 if that form does not suit the ops.
int64_t chooseRowWidth(const Alignments &alignments,
                       const PlanOptions &options);

/// Threads take vectors of neighbouring elements. The threads that share a row
/// keep it in their registers from one reduction to the next, if it fits.
FusedNest writeRows(KernelBuilder &b, int64_t width);

/// The same as `chooseRowWidth`, for `writeWindows`.
int64_t chooseWindowWidth(const Alignments &alignments);

/// For a pooling or a depthwise convolution whose channels come last. A thread
/// takes a vector of channels, and goes through its window in order.
FusedNest writeWindows(KernelBuilder &b, int64_t width);

/// A block takes a tile of the result. The factors come through a pipeline in
/// workgroup memory, and the ops after the contraction work on its sums.
FusedNest writeMma(KernelBuilder &b, const MmaConfig &config);

/// A block takes some queries, and goes through the keys with a running
/// softmax, so that the scores never leave the registers.
FusedNest writeAttention(KernelBuilder &b, const MmaConfig &config);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_KERNELS_H
