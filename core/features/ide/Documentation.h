//===- Documentation.h - MLIR's own documentation, at the cursor ----------===//

#ifndef LOOPMAP_CORE_FEATURES_IDE_DOCUMENTATION_H
#define LOOPMAP_CORE_FEATURES_IDE_DOCUMENTATION_H

#include "core/features/ide/Completion.h"
#include "core/features/ide/Hover.h"
#include "core/text/dialects/DialectCatalog.h"

namespace loopmap {

/// The entry of an op by the name that is written, which may lack its dialect.
std::optional<ReferenceEntry> findOpReference(const DialectCatalog &catalog,
                                              StringRef name);

enum class DocumentationLength { FirstParagraph, Whole };

/// As Markdown.
std::string describeReference(const ReferenceEntry &entry,
                              DocumentationLength length);
std::string describePart(const ReferenceEntry::Part &part);

/// Of the op, type or attribute at the cursor, or the name of an op's
/// attribute.
std::optional<Hover> findDocumentation(Analysis &analysis, size_t offset);

/// The entry of the op, type or attribute whose name is at the cursor.
std::optional<ReferenceEntry> findReferenceAt(Analysis &analysis,
                                              size_t offset);

struct Signature {
  struct Parameter {
    /// In `syntax`.
    TextRange range;
    std::string summary;
  };

  StringRef syntax, summary;
  std::vector<Parameter> parameters;
  /// The operand that the cursor is at, or that comes next.
  std::optional<size_t> active;
};

std::optional<Signature> getSignature(Analysis &analysis, size_t offset);

/// An item for each op, type or attribute whose name starts with `prefix`,
/// without the prefix.
void completeReferences(const DialectCatalog &catalog, StringRef prefix,
                        std::vector<Completion> &items);

/// The part of `complete` for the names of attributes and the values of enums,
/// in place of the word or the string that starts at `offset`.
std::vector<Completion> completeAttribute(Analysis &analysis, size_t offset);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_IDE_DOCUMENTATION_H
