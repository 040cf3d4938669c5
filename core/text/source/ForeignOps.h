//===- ForeignOps.h - Applies what a project says of its ops --------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_FOREIGNOPS_H
#define LOOPMAP_CORE_TEXT_SOURCE_FOREIGNOPS_H

#include "core/text/source/StandInOperands.h"
#include "core/text/source/UnitStorage.h"

namespace loopmap {

/// Whether MLIR has read an op in the generic form of which more is known.
bool holdsKnownForeignOp(const ParsedUnit &unit, const DialectCatalog &catalog);

/// Whether an op has the name of one of MLIR's dialects, which lacks it, and is
/// no slip of the pen for one that it has.
bool isExtension(const SyntaxTree &tree, const Statement &statement,
                 const DialectCatalog &catalog, MLIRContext &context);

/// Marks each op with what `ops`, the presets or its traits say, and gives what
/// is wrong with the ops by their definitions.
std::vector<Flaw> declareForeignOps(const SyntaxTree &tree,
                                    const StandIns &standIns,
                                    const DialectCatalog &catalog,
                                    const WrittenOps &written);

/// The note for a dialect or an op that is first named at `range`.
Finding describeUnknownName(StringRef name, TextRange range,
                            const SyntaxTree &tree,
                            const DialectCatalog &catalog);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_FOREIGNOPS_H
