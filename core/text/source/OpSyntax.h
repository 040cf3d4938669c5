//===- OpSyntax.h - The parts of an op's text, and edits to them ----------===//
//
// These work on the custom and the generic form. A part that cannot be found
// gives the nearest enclosing part, and at last the op's name.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_OPSYNTAX_H
#define LOOPMAP_CORE_TEXT_SOURCE_OPSYNTAX_H

#include "core/text/source/ParsedUnit.h"

namespace loopmap {

enum class BoundKind { Lower, Upper, Step };

/// Where an operand is used in its op.
TextRange getOperandRange(const ParsedUnit &unit, OpOperand &operand);

/// Each place where one of the wanted ops names `value`. An op may name one
/// operand several times, as in `affine.load %a[%i, %i]`.
SmallVector<TextRange> findUses(const ParsedUnit &unit, Value value,
                                function_ref<bool(Operation *)> isWanted);

/// Where a bound of a loop is written, as an operand, a number or an affine
/// expression. For scf.parallel, scf.forall, scf.for and their affine kin.
TextRange getBoundRange(const ParsedUnit &unit, Operation *loop, unsigned dim,
                        BoundKind kind);

/// The value of a loop's `mapping` attribute.
TextRange getMappingRange(const ParsedUnit &unit, Operation *loop);

/// One entry of the mapping. Behind an alias, this is the alias's use.
TextRange getMappingEntryRange(const ParsedUnit &unit, Operation *loop,
                               unsigned index);

/// The value of `processor`, `map` or `bound` in one entry of the mapping.
TextRange getMappingFieldRange(const ParsedUnit &unit, Operation *loop,
                               unsigned index, StringRef field);

/// The smallest edits that give `loop` this mapping, whether or not it has one.
/// Entries that stay the same keep their text, and an alias is never changed,
/// since other loops may use it.
std::vector<TextEdit> setMapping(const ParsedUnit &unit, Operation *loop,
                                 ArrayAttr mapping);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_OPSYNTAX_H
