//===- LaterSyntax.h - Errors that look like a later release --------------===//
//
// No table can list what MLIR's main branch will change. But most changes are
// of a few kinds, which a slip of the pen seldom is:
//
//   vector.load %m[%i] alignment = 8 : ...    an attribute leaves its braces
//   nvvm.fence.proxy <{kind = ...}>           or is written as a property
//   xegpu.fence ..., fence_scope = cluster    an enum gains a case
//   !amdgpu.later_type                        a dialect gains a type
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_LATERSYNTAX_H
#define LOOPMAP_CORE_TEXT_RECOVERY_LATERSYNTAX_H

#include "core/text/recovery/PatchedText.h"
#include "core/text/syntax/SyntaxTree.h"

#include "mlir/IR/MLIRContext.h"

namespace loopmap {

/// Whether a name is of a dialect that follows hardware or another standard,
/// and so gains types, attributes and cases in each release.
bool isOfGrowingDialect(StringRef name);

/// The attribute or type that an error of MLIR's parser is about, if such a
/// dialect lacks it and has none like it.
StringRef findLaterValue(const SyntaxTree &tree, size_t offset,
                         StringRef message);

struct LaterSyntax {
  TextRange range;
  std::string message;
  /// What may give the syntax of MLIR 22. Without it, the op needs a stand-in.
  std::optional<Patch> patch;
};

/// Given an error of MLIR's parser in `statement`.
std::optional<LaterSyntax> findLaterSyntax(const SyntaxTree &tree,
                                           const Statement &statement,
                                           size_t offset, StringRef message,
                                           MLIRContext &context);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_LATERSYNTAX_H
