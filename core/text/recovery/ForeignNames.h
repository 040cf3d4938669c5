//===- ForeignNames.h - The names of other projects' dialects -------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_FOREIGNNAMES_H
#define LOOPMAP_CORE_TEXT_RECOVERY_FOREIGNNAMES_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/MLIRContext.h"

namespace loopmap {

/// The attribute of an op that stands in for text that could not be parsed. It
/// has the results, operands and regions of that text, and may do anything.
inline constexpr StringLiteral standInAttrName = "loopmap.stand_in";

/// What goes before a name of one of MLIR's dialects, so that MLIR does not
/// hold the text to that dialect's rules.
inline constexpr StringLiteral unreadPrefix = "unread.";

/// What is appended to a name that an unknown op's region defines anew.
inline constexpr StringLiteral renamingMark = "$shadows";

/// The part of an op's name that another project owns: `acme` in `acme.add`,
/// and `transform.iree` in `transform.iree.tile`. Empty if there is none.
StringRef getForeignPrefix(StringRef op, MLIRContext &context);

/// The unknown dialect of the attribute or type that `text` starts with, if it
/// does.
StringRef getForeignDialect(StringRef text, MLIRContext &context);

/// MLIR takes no unknown attribute as a memory space, but it takes a string.
std::string quoteMemorySpace(StringRef attribute);

/// `#nvvm.later` as an attribute of an unknown dialect, and a type likewise.
inline std::string disguiseValue(StringRef name) {
  return (name.take_front() + unreadPrefix + name.drop_front()).str();
}

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_FOREIGNNAMES_H
