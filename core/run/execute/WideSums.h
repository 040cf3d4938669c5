//===- WideSums.h - Has the loops keep narrow sums in f32 -----------------===//
//
// Tensor cores sum in f32 and round once. Loops that round a long sum after
// each term end further from the true value than any tolerance allows, so they
// are no reference for such a kernel.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_WIDESUMS_H
#define LOOPMAP_CORE_RUN_EXECUTE_WIDESUMS_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/Operation.h"

namespace loopmap::execute {

/// Takes the linalg sums and softmaxes of f16 and bf16 on memrefs in `root`.
void widenNarrowSums(Operation *root);

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_WIDESUMS_H
