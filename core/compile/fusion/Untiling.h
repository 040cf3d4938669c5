//===- Untiling.h - Takes a tiled scf.forall as the ops that it tiles -----===//
//
// The kernels of `auto` choose their own tiles:
//
//   %c = scf.forall (%i) = (0) to (128) step (64) shared_outs(%o = %e) {
//     %rows = tensor.extract_slice %a[%i, 0] [64, 32] [1, 1]
//     %part = tensor.extract_slice %o[%i, 0] [64, 16] [1, 1]
//     %p = linalg.matmul ins(%rows, %b) outs(%part)
//     scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i, 0] }
//   }
//
// becomes
//
//   %c = linalg.matmul ins(%a, %b) outs(%e)
//
// Subviews of memrefs are taken in the same way, as is an scf.for inside that
// cuts a sum into parts. Where only dynamic sizes can
// tell whether the tiles cover their sources, an scf.if picks the ops or the
// loop.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_UNTILING_H
#define LOOPMAP_CORE_COMPILE_FUSION_UNTILING_H

#include "core/base/support/LLVM.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace loopmap {

/// On a loop that is kept for the sizes at which its tiles are not the whole.
inline constexpr StringLiteral otherSizesAttrName = "loopmap.other_sizes";

/// What the hover says of the kernels that stand for such a loop.
inline constexpr StringLiteral joinedTilesReason =
    "The scf.forall only cuts its ops into tiles, so those are taken whole, "
    "and get tiles and blocks of their own.";

/// Whether `op` is an scf.forall that is mapped to blocks and holds linalg ops,
/// with nothing that says what the threads of a block do.
bool leavesThreadsOpen(Operation *op);

/// Replaces `loop` if it only computes linalg ops tile by tile, and has no
/// mapping or leaves its threads open.
LogicalResult joinTiles(scf::ForallOp loop);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_UNTILING_H
