//===- Slice.h - An op with what it depends on ----------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_SLICE_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_SLICE_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/OwningOpRef.h"

namespace loopmap {

/// A function, in no module, with a copy of `op`, of the control flow around it
/// and the assertions before it, and of the arithmetic, views and allocations
/// that these use. Any other value comes from an op of which nothing is known.
/// It is to be read, and need not verify.
OwningOpRef<Operation *> sliceAround(Operation *op, IRMapping &copies);

/// An op of which nothing is known.
Operation *createUnknownOp(OpBuilder &builder, TypeRange results,
                           ValueRange operands = {});

/// Whether `op` is such an op. It may be null.
bool isUnknownOp(Operation *op);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_SLICE_H
