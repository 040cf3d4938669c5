//===- TypePredicate.h - Evaluates the C++ of simple type constraints -----===//

#ifndef LOOPMAP_CORE_TEXT_DIALECTS_TYPEPREDICATE_H
#define LOOPMAP_CORE_TEXT_DIALECTS_TYPEPREDICATE_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/Types.h"

namespace loopmap {

/// Takes the blanks and MLIR's namespaces out of a constraint's condition, such
/// as `(($_self.isF32())) || ((::llvm::isa<::mlir::IndexType>($_self)))`.
std::string simplifyCondition(StringRef condition);

/// Whether `type` surely breaks a condition that has been simplified. A test
/// that is not one of MLIR's common ones may come out either way.
bool breaksCondition(Type type, StringRef condition);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_DIALECTS_TYPEPREDICATE_H
