//===- MapDocument.h - Greedy mappings as text edits ----------------------===//

#ifndef LOOPMAP_CORE_DRIVER_MAPDOCUMENT_H
#define LOOPMAP_CORE_DRIVER_MAPDOCUMENT_H

#include "core/driver/LeftOnHost.h"
#include "core/nest/Options.h"
#include "core/source/Parser.h"

namespace loopmap {

struct MappedDocument {
  std::vector<TextEdit> edits;
  /// Why a part of the text cannot be read. If any, the edits are incomplete.
  std::vector<Finding> findings;
  /// The flat loops that were mapped without being tiled, and why.
  std::vector<Note> untiled;
  /// Before the edits.
  LeftOnHost left;
};

/// Gives every unmapped loop of the document its mapping under `policy`. With
/// `tile` sizes, it first tiles those that are flat.
MappedDocument mapDocument(Parser &parser, const Document &document,
                           unsigned release, MappingPolicy policy,
                           ArrayRef<int64_t> tile = {});

/// The same for the loops in `scope`, itself included, as edits to the unit's
/// text. Empty if there is nothing to map.
std::vector<TextEdit> mapLoops(const ParsedUnit &unit, Operation *scope,
                               MappingPolicy policy);

} // namespace loopmap

#endif // LOOPMAP_CORE_DRIVER_MAPDOCUMENT_H
