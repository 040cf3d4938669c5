//===- MapDocument.h - Greedy mappings as text edits ----------------------===//

#ifndef LOOPMAP_CORE_FEATURES_COMMANDS_MAPDOCUMENT_H
#define LOOPMAP_CORE_FEATURES_COMMANDS_MAPDOCUMENT_H

#include "core/analysis/nest/Options.h"
#include "core/features/commands/LeftOnHost.h"
#include "core/text/source/Parser.h"

namespace loopmap {

class ProgramFacts;

struct MappedDocument {
  std::vector<TextEdit> edits;
  /// Errors say why a part of the text cannot be read, so that the edits are
  /// incomplete. The others are what the policy `auto` leaves.
  std::vector<Finding> findings;
  /// The flat loops that were mapped without being tiled, and why.
  std::vector<Note> untiled;
  /// Before the edits.
  LeftOnHost left;
  /// The new nests that MLIR's own lowering cannot take.
  unsigned nestsForLoopmap = 0;
};

/// Gives every unmapped loop of the document its mapping under the options'
/// policy. With `tile` sizes, it first tiles those that are flat.
MappedDocument mapDocument(Parser &parser, const Document &document,
                           const PlanOptions &options,
                           ArrayRef<int64_t> tile = {});

/// The mappings that a policy other than `auto` gives the loops in `scope`,
/// itself included, as edits to the unit's text.
std::vector<TextEdit> mapLoops(const ParsedUnit &unit, Operation *scope,
                               MappingPolicy policy);
/// What `auto` makes of `scope`. The edits and the findings index the unit's
/// text.
MappedDocument scheduleLoops(const ParsedUnit &unit,
                             ArrayRef<Operation *> scope,
                             const PlanOptions &options);

/// The nests in `code` that MLIR's own lowering would skip or miscompile.
unsigned countNestsForLoopmap(ArrayRef<Operation *> code,
                              const PlanOptions &options,
                              ProgramFacts &program);

/// The part of `scheduleLoops` for functions on tensors, which are written anew
/// and keep their signatures.
MappedDocument scheduleTensors(const ParsedUnit &unit,
                               ArrayRef<Operation *> functions,
                               const PlanOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_COMMANDS_MAPDOCUMENT_H
