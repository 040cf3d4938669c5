//===- SyntaxTree.h - The ops, regions and names of any text --------------===//
//
// Only an op's own parser knows its syntax. The tree goes by the habits that
// nearly all ops share, and by the layout of the text, so it needs no dialect.
//
// Every text has a tree, and the tree loses nothing: the tokens, each after its
// trivia, are the text again. Its braces always pair. Where the text lacks a
// `}`, the tree has an empty one, and a `}` too many is no bracket in it.
//
// Brackets.cpp pairs the brackets, Statements.cpp finds the ops and regions,
// and Bindings.cpp the definition of each value.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_SYNTAX_SYNTAXTREE_H
#define LOOPMAP_CORE_TEXT_SYNTAX_SYNTAXTREE_H

#include "core/text/syntax/Lexer.h"

#include "llvm/ADT/DenseMap.h"

#include <deque>
#include <vector>

namespace loopmap {

/// An op or an alias, as it is written. All places are indices of tokens.
struct Statement {
  struct Region {
    /// Its braces.
    size_t open = 0, close = 0;
    /// What the text before it defines, unless its first block has a label.
    SmallVector<unsigned, 0> arguments;
    SmallVector<Statement *, 0> body;
    /// The name that starts each `^block(...):`.
    SmallVector<size_t, 0> labels;
  };

  /// If it has no name yet, `name` is `end`.
  size_t first = 0, name = 0, end = 0;
  /// Its place in the order of the text.
  unsigned number = 0;
  /// Whether it, or something in it, uses a value from outside.
  bool captures = false;
  Statement *parent = nullptr;
  SmallVector<unsigned, 2> results;
  SmallVector<Region, 0> regions;
  /// The tokens outside its regions that use a value.
  SmallVector<uint32_t, 2> uses;

  bool holds(const Statement &other) const {
    return first <= other.first && other.end <= end;
  }
};

/// `%a`, or the several values of `%a:2`.
struct ValueDefinition {
  size_t token;
  unsigned count = 1;
  /// The statement whose result or argument it is. Null for a block's argument
  /// outside any.
  const Statement *owner;
  bool isResult = false;
  /// Whether it counts as a region's argument only since it is not in scope.
  bool isGuess = false;
  /// A definition of the same name that is in scope there.
  std::optional<unsigned> shadowed;
};

class SyntaxTree {
public:
  /// Regions that are nested deeper are read as plain brackets.
  static constexpr size_t maxDepth = 500;

  /// Whether the definitions and uses of values are found.
  enum class Values { Bound, Unbound };

  /// `text` must outlive the tree.
  explicit SyntaxTree(StringRef text, Values values = Values::Bound);
  SyntaxTree(const SyntaxTree &) = delete;
  SyntaxTree &operator=(const SyntaxTree &) = delete;

  StringRef spell(size_t token) const { return tokens[token].range.in(text); }
  /// From one token up to, but not with, another.
  TextRange getRange(size_t first, size_t end) const;
  TextRange getRange(const Statement &statement) const {
    return getRange(statement.first, statement.end);
  }
  /// The blanks and comments between a token and the one before it.
  TextRange getTrivia(size_t token) const {
    return {token == 0 ? 0 : tokens[token - 1].range.end,
            tokens[token].range.begin};
  }
  /// Visits the comments before a token, without their line endings.
  void forEachComment(size_t token, function_ref<void(TextRange)> visit) const;
  /// The comment that a cursor at `offset` is in or at the end of.
  std::optional<TextRange> findComment(size_t offset) const;
  /// The first token that ends after `offset`.
  size_t findToken(size_t offset) const;
  /// The same for a cursor, which stands before any `}` that is missing there.
  size_t findTokenAfterCursor(size_t offset) const;

  /// The token after the bracket that closes the one at `token`, or else the
  /// one after `token`.
  size_t skipGroup(size_t token) const {
    return std::max<size_t>(partners[token], token) + 1;
  }
  /// The bracket that pairs with an opening or a closing one.
  std::optional<size_t> findPartner(size_t token) const {
    return partners[token] == token ? std::nullopt
                                    : std::optional<size_t>(partners[token]);
  }
  /// The innermost bracket from `first` on that is open before `token`, whether
  /// or not it is ever closed.
  std::optional<size_t> findOpener(size_t token, size_t first = 0) const;
  /// Whether it is a `}` that the text lacks. Its range is empty.
  bool isMissing(size_t token) const {
    return tokens[token].is('}') && spell(token).empty();
  }
  bool hasUnmatchedBraces() const {
    return !unclosedBraces.empty() || !strayBraces.empty();
  }

  /// Without the quotes of the generic form. Empty if it is no word.
  StringRef getName(const Statement &statement) const;
  bool isGeneric(const Statement &statement) const;
  /// The token that starts a trailing `loc(...)`, or else `end`.
  size_t findLocation(const Statement &statement) const;
  /// The token that stands where an op writes the symbol that it defines: the
  /// `@f` of `func.func private @f`, or the string of `sym_name`. A call
  /// without results looks the same.
  std::optional<size_t> findSymbol(const Statement &statement) const;
  /// Visits its tokens from its name on, but for those of its regions.
  void forEachOwnToken(const Statement &statement,
                       function_ref<void(size_t)> visit) const;
  /// The innermost statement that holds `offset`, or else the last before it.
  const Statement *findAt(size_t offset) const;
  /// The innermost region that holds a token between its braces.
  const Statement::Region &findRegion(size_t token) const;
  /// The token that defines the value or the block that `token` names.
  std::optional<size_t> findDefinition(size_t token) const;

  StringRef text;
  /// The last few are the end of the text.
  std::vector<Token> tokens;
  /// What is in no region.
  Statement::Region top;
  /// In the order of the text.
  std::deque<Statement> all;
  /// Each `{` whose `}` is missing, and each `}` that closes nothing.
  std::vector<size_t> unclosedBraces, strayBraces;

  std::vector<ValueDefinition> definitions;
  /// By the offset of each definition and use of a value.
  DenseMap<size_t, unsigned> definitionAt;

private:
  bool pairBrackets();
  bool pairAcrossChunks();
  void balanceBraces();
  void readStatements();
  void bindValues();

  /// A token that pairs with no other has its own index.
  std::vector<uint32_t> partners;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SYNTAX_SYNTAXTREE_H
