//===- SliceMeaning.h - Ops that move slices of a buffer ------------------===//
//
// The meanings `load_slice` and `store_slice`:
//
//   %t = acme.load %buffer, offsets = [%i, 0], sizes = [4, 8], strides = [1, 1]
//       : !acme.buffer<readonly:tensor<64x8xf32>> -> tensor<4x8xf32>
//   acme.store %t, %buffer, offsets = ...
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_SLICEMEANING_H
#define LOOPMAP_CORE_TEXT_RECOVERY_SLICEMEANING_H

#include "core/text/dialects/DialectCatalog.h"
#include "core/text/syntax/SyntaxTree.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

/// If `op` names a buffer whose type wraps a tensor, and only such ops use it,
/// gives it the memref of that shape. The analyses know no other buffers.
void exposeShapeOfBuffer(Operation *op, const DialectCatalog &catalog);

/// Marks `op`, which has all its operands, unless its text does not fit.
void markSlice(Operation *op, bool isStore, const SyntaxTree &tree,
               const Statement &statement);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_SLICEMEANING_H
