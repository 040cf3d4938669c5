//===- Foreign.h - What belongs to another project's dialect --------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_FOREIGN_H
#define LOOPMAP_CORE_TEXT_SOURCE_FOREIGN_H

#include "core/text/recovery/ForeignNames.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

inline bool isStandIn(Operation *op) {
  return op->getDiscardableAttr(standInAttrName) != nullptr;
}

/// The first that is or is in `scope` and cannot be copied into a kernel, or
/// null. One that is known to touch no memory can.
Operation *findStandIn(Operation *scope);

/// Whether it is of an unknown dialect, in either form, and not only broken.
inline bool isForeignOp(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  return !op->isRegistered() && dialect != "unread" && dialect != "loopmap";
}

/// Undoes `quoteMemorySpace` and `disguiseValue` in text that MLIR has printed.
std::string restoreForeignValues(StringRef printed);

/// Lets unknown types be elements, and unknown attributes be mappings, as they
/// are in their own projects.
void admitOpaqueValues(MLIRContext &context);
/// Lets LLVM's pointers, structs and arrays be the elements of a memref.
void admitLlvmElements(MLIRContext &context);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_FOREIGN_H
