//===- ExportMeaning.h - Ops that say how a function is launched ----------===//
//
// The meaning `export`:
//
//   acme.export @f count(%device: !acme.device) -> (index, index, index) {
//     acme.return %c32, %c1, %c1 : index, index, index
//   } attributes {workgroup_size = [64 : index, 1 : index, 1 : index]}
//   module { func.func @f() { ... } }
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_EXPORTMEANING_H
#define LOOPMAP_CORE_TEXT_RECOVERY_EXPORTMEANING_H

#include "core/text/syntax/SyntaxTree.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

/// Marks the function that `op` exports with the sizes that `op` states.
void markExportedFunction(Operation *op, const SyntaxTree &tree,
                          const Statement &statement);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_EXPORTMEANING_H
