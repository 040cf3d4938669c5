//===- Folding.h - The lines that an editor can fold ----------------------===//

#ifndef LOOPMAP_CORE_FEATURES_IDE_FOLDING_H
#define LOOPMAP_CORE_FEATURES_IDE_FOLDING_H

#include "core/text/source/Document.h"

namespace loopmap {

struct Fold {
  size_t firstLine;
  size_t lastLine;
  bool isComment = false;
  /// For an IR dump, its pass.
  std::string label;
};

/// Regions, IR dumps and runs of comment lines, in source order. If there are
/// more than `limit`, the outer ones are kept.
std::vector<Fold> getFolds(const Document &document, size_t limit);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_IDE_FOLDING_H
