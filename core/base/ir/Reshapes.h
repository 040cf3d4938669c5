//===- Reshapes.h - The reshapes that MLIR cannot lower -------------------===//
//
//   memref.expand_shape %a [[0, 1]] output_shape [%m, %n]
//
// becomes
//
//   memref.reinterpret_cast %base to sizes: [%m, %n], strides: [%n, 1]
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_BASE_IR_RESHAPES_H
#define LOOPMAP_CORE_BASE_IR_RESHAPES_H

#include "core/base/support/LLVM.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace loopmap {

/// Restates each memref.expand_shape in `root` that splits a dimension into
/// several dynamic ones. MLIR's expand-strided-metadata crashes on those. It
/// also gives a memref.collapse_shape the stride of its last dimension, which
/// is wrong where that has a dynamic size of 1, so those are restated too.
void restateDynamicReshapes(Operation *root);

/// Tests at run time that the dynamic sizes which `op` splits a dimension into
/// make up that dimension.
void assertExpandedSizes(memref::ExpandShapeOp op);

} // namespace loopmap

#endif // LOOPMAP_CORE_BASE_IR_RESHAPES_H
