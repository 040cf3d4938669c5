//===- FixDocument.h - Applies safe fixes until none is left --------------===//

#ifndef LOOPMAP_CORE_DRIVER_FIXDOCUMENT_H
#define LOOPMAP_CORE_DRIVER_FIXDOCUMENT_H

#include "core/source/Document.h"

#include <memory>

namespace loopmap {

struct FixedDocument {
  std::unique_ptr<Document> document;
  /// What is still wrong with it.
  std::vector<Finding> findings;
  /// The edits that led to it. Each round's are sorted, and index the text that
  /// the round before left.
  std::vector<std::vector<TextEdit>> rounds;
  unsigned fixCount = 0;
};

/// What a check finds in a document.
struct FixCandidates {
  std::vector<Finding> findings;
  /// Also counts the findings that the user has silenced.
  bool hasSyntaxError = false;
};

/// Fixes `document`, whose findings are `findings`. Gives nothing if there is
/// no safe fix, or if the fixed text would not parse.
std::optional<FixedDocument>
fixDocument(const Document &document, ArrayRef<Finding> findings,
            function_ref<FixCandidates(const Document &)> check);

} // namespace loopmap

#endif // LOOPMAP_CORE_DRIVER_FIXDOCUMENT_H
