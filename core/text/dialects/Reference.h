//===- Reference.h - What MLIR's TableGen says of its dialects ------------===//
//
// The text is taken from the .td files when Loopmap is built, and lies in the
// executable as it is used, so it costs nothing until it is asked for.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_DIALECTS_REFERENCE_H
#define LOOPMAP_CORE_TEXT_DIALECTS_REFERENCE_H

#include "core/base/support/LLVM.h"

#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace loopmap {

/// An op, a type, an attribute, a dialect or a pass.
struct ReferenceEntry {
  struct Part {
    enum class Kind : char {
      Operand = 'o',
      Attribute = 'a',
      Result = 'r',
      /// Of a type or an attribute, or an option of a pass.
      Parameter = 'p'
    };

    Kind kind;
    StringRef name, summary;
    /// The values of an enum.
    SmallVector<StringRef, 0> cases;
    /// What stands before such a value in a dictionary, as `#gpu<dim ` does. A
    /// `>` then ends it. Empty if the value is a number there.
    StringRef casePrefix;
    /// Whether the cases are bits, of which it may have several.
    bool takesBits = false;
  };

  /// `arith.addi`, `!gpu.async.token`, `#gpu.thread`, `arith` or `--cse`. What
  /// has no prefix in the text is of the dialect `builtin`.
  StringRef name;
  StringRef summary;
  /// Markdown.
  StringRef description;
  /// `%result = arith.negf %operand ⟨fastmath<fastmath>⟩ : type(result)`, where
  /// the angled brackets hold what may be left out. Empty if it is not known.
  StringRef syntax;
  bool definesSymbol = false;
  std::vector<Part> parts;
  /// Where a project's .td file defines it. Lines count from 1.
  StringRef file;
  unsigned line = 0;

  const Part *findPart(StringRef partName) const;
};

std::optional<ReferenceEntry> findReference(StringRef name);

/// The entries whose names start with `prefix`, sorted by name.
std::vector<ReferenceEntry> listReferences(StringRef prefix);

/// One of MLIR's .td files, by the name that includes it.
struct UpstreamFile {
  StringRef name, text;
};
/// Sorted by name. A null follows each text.
ArrayRef<UpstreamFile> getUpstreamFiles();

/// The entry's strings point into `text`.
ReferenceEntry readReferenceEntry(StringRef text);

/// How `addReferenceText` writes an entry: these fields, and then those of each
/// part, with `fieldSeparator` after each and `caseSeparator` between cases.
///
///   name, "symbol" or nothing, summary, description, syntax
///   kind, name, summary, cases, casePrefix, "bits" or nothing
inline constexpr char fieldSeparator = '\x1f', caseSeparator = '\x1e';

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_DIALECTS_REFERENCE_H
