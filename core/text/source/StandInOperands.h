//===- StandInOperands.h - Gives stand-ins their operands -----------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_STANDINOPERANDS_H
#define LOOPMAP_CORE_TEXT_SOURCE_STANDINOPERANDS_H

#include "core/text/recovery/StandIns.h"
#include "core/text/source/ParsedUnit.h"

namespace loopmap {

/// A unit's IR, by the offsets of the names in its text.
struct WrittenOps {
  DenseMap<size_t, Operation *> ops;
  DenseMap<size_t, ValueRange> values;
};

/// Stand-ins are parsed with no operands, as the generic form would need their
/// types. This adds those that are in reach.
WrittenOps connectStandIns(const SyntaxTree &tree, const StandIns &standIns,
                           const ParsedUnit &unit, AsmParserState &state);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_STANDINOPERANDS_H
