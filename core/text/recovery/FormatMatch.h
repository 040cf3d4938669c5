//===- FormatMatch.h - Reads an op by its assemblyFormat ------------------===//
//
// The format becomes an automaton over tokens. It takes all that the op's own
// parser does, and more: an attribute is any tokens that hold no value, and
// each optional group may be left out. So what it rejects is surely wrong.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_FORMATMATCH_H
#define LOOPMAP_CORE_TEXT_RECOVERY_FORMATMATCH_H

#include "core/text/dialects/OpDefinition.h"
#include "core/text/syntax/SyntaxTree.h"

namespace loopmap {

/// The first word or string from `first` up to `end` that is none of `cases`.
/// Or else a separator among cases that are no bits, or a `>` after no case.
std::optional<size_t> findWrongCase(const SyntaxTree &tree, size_t first,
                                    size_t end, ArrayRef<StringRef> cases,
                                    bool areBits);

struct FormatMatch {
  enum class Outcome : uint8_t {
    Matches,
    /// The op's own parser would reject the text.
    Differs,
    /// It rests on C++, or on where the op ends.
    Unknown
  };
  /// Tokens that stand for a variable, by its place in the definition.
  struct Capture {
    /// What the directives `operands` and `results` give.
    static constexpr int allOperands = -1, allResults = -2;

    int variable;
    /// A type whose end is not known is empty.
    size_t first, end;
  };

  Outcome outcome = Outcome::Unknown;
  /// In the order of the text.
  SmallVector<Capture, 0> operands, types;
  /// If it differs: the token that it got furthest to, and what it wants there.
  /// That is empty if it wants no more.
  size_t stop = 0;
  std::string wanted;
  /// If `stop` is no case of the enum that stands there: the cases.
  StringRef cases;
  /// Whether `stop` starts a clause that it has had already.
  bool isRepeated = false;
};

/// Takes the op to reach to the end of `last`, which is it or one after it.
FormatMatch matchFormat(const OpDefinition &definition, const SyntaxTree &tree,
                        const Statement &statement, const Statement &last);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_FORMATMATCH_H
