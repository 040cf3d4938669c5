//===- Outline.h - The symbols of a document, as a tree -------------------===//

#ifndef LOOPMAP_CORE_FEATURES_IDE_OUTLINE_H
#define LOOPMAP_CORE_FEATURES_IDE_OUTLINE_H

#include "core/text/source/Document.h"

namespace loopmap {

class DialectCatalog;

struct OutlineSymbol {
  enum class Kind { Chunk, Module, Function, Global, Other };

  Kind kind;
  std::string name;
  /// The op that defines it.
  std::string detail;
  TextRange range;
  TextRange nameRange;
  std::vector<OutlineSymbol> children;
};

/// For a function, a global or a module, without its children.
OutlineSymbol describeItem(StringRef text, const Item &item);

/// Needs no IR, so a broken function is still listed.
std::vector<OutlineSymbol> getOutline(const Document &document,
                                      const DialectCatalog &catalog);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_IDE_OUTLINE_H
