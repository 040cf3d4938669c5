//===- FormatAutomaton.h - An assemblyFormat as steps over tokens ---------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_FORMATAUTOMATON_H
#define LOOPMAP_CORE_TEXT_RECOVERY_FORMATAUTOMATON_H

#include "core/text/dialects/OpDefinition.h"

#include <vector>

namespace loopmap {

struct FormatStep {
  enum Kind : uint8_t {
    Literal,
    /// A literal that is never what is missing.
    Flag,
    Operand,
    Successor,
    /// A whole type, and the place of one that is written in some other way.
    Type,
    OtherType,
    /// Takes nothing, and fails where a whole type starts.
    NoType,
    /// A whole type that starts with `!`.
    DialectType,
    /// A token or a pair of brackets, with no value in it.
    Filler,
    /// One of the cases in `text`, also in quotes or in `<...>`, or an
    /// attribute.
    Case,
    /// Brackets that start with `text`.
    Group,
    /// Takes nothing, and starts a clause of an `oilist`.
    Clause,
    /// Goes on with the next step, and failing that at `target`.
    Fork,
    Jump,
    GiveUp,
    End
  };

  Kind kind;
  StringRef text;
  int variable = 0;
  size_t target = 0;
  /// Whether the cases are bits.
  bool takesBits = false;
};

/// The automaton starts at the first step.
std::vector<FormatStep> compileFormat(const OpDefinition &definition);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_FORMATAUTOMATON_H
