//===- InlinePtx.h - Inline PTX, as the ops of nvvm that it spells --------===//
//
//   llvm.inline_asm "bar.sync $0, 128;", "r" %id
//       =>  nvvm.barrier id = %id number_of_threads = %c128
//
// This only changes the spelling. The interpreter of PTX runs the text itself,
// and so tests it.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_BASE_IR_INLINEPTX_H
#define LOOPMAP_CORE_BASE_IR_INLINEPTX_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

/// Replaces each llvm.inline_asm in `root` that is a barrier, a fence, an op on
/// an mbarrier, a TMA copy, a wgmma or the read of a register. One that is
/// empty, or only a hint, goes away. The new ops keep its location.
void raiseInlinePtx(Operation *root);

} // namespace loopmap

#endif // LOOPMAP_CORE_BASE_IR_INLINEPTX_H
