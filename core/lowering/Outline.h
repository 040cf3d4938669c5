//===- Outline.h - From gpu.launch to kernel functions --------------------===//

#ifndef LOOPMAP_CORE_LOWERING_OUTLINE_H
#define LOOPMAP_CORE_LOWERING_OUTLINE_H

#include "core/support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"

namespace loopmap {

/// Moves each launch's body into a `gpu.func`, which gets the launch's location
/// and a name of its own. Failures are the context's diagnostics.
LogicalResult outlineLaunches(ModuleOp module);

} // namespace loopmap

#endif // LOOPMAP_CORE_LOWERING_OUTLINE_H
