//===- Scanner.h - Cuts a text into top-level items -----------------------===//
//
// The scan carries no state from one item to the next, so after an edit it can
// start at the edited item and stop where it meets an old boundary.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_SCANNER_H
#define LOOPMAP_CORE_TEXT_SOURCE_SCANNER_H

#include "core/text/syntax/Lexer.h"

#include <vector>

namespace loopmap {

/// MLIR parses, prints and walks recursively. These keep it inside its stack.
constexpr size_t maxNesting = 500;
constexpr size_t maxWrapperNesting = 100;
constexpr size_t maxOperators = 1000;
constexpr size_t maxAliasChain = 2000;

enum class Excess : uint8_t {
  None,
  Nesting,
  WrapperNesting,
  Operators,
  AliasChain
};

/// An alias, a symbol or a value, as it is written in an item.
struct Name {
  /// Equal for `@f`, `@"f"` and `sym_name = "f"`. 0 for no name.
  uint64_t hash = 0;
  /// From the start of the item.
  uint32_t offset = 0;
  uint32_t length = 0;
  bool isSymbol = false;
  /// Whether it follows `::`, and so is looked up in the name before it.
  bool isNested = false;
  /// Whether it stands in a parallel loop or a launch.
  bool isInKernel = false;

  /// The name that is spelled `#a`, `!a`, `@a`, `@"a"` or `"a"`.
  static Name get(StringRef spelling);
  explicit operator bool() const { return hash != 0; }
};

/// A large tensor constant in a function's body. It is a unit of its own, so
/// that an edit to the function does not parse it again.
struct InlineConstant {
  /// `dense<...>`, from the start of the item.
  TextRange value;
  size_t typeEnd = 0;
  uint64_t hash = 0;
};

struct Item {
  enum Kind : uint8_t {
    /// Also the line that starts a part of a test, with that part if it is not
    /// MLIR.
    ChunkMarker,
    Alias,
    /// A module, also of an unknown dialect, up to the brace that opens its
    /// body.
    WrapperBegin,
    /// A closing brace and what trails it.
    WrapperEnd,
    /// A function or a global.
    Symbol,
    /// `{-# ... #-}`
    Metadata,
    Other,
  };
  /// What another unit, which only names this item, can do without.
  enum Elision : uint8_t { Nothing, Body, UnclosedBody, LargeConstant };

  // Without `noexcept`, a growing vector would copy its items.
  Item() = default;
  Item(Item &&) noexcept = default;
  Item &operator=(Item &&) noexcept = default;

  /// From the first token, or its indentation, to the last token.
  TextRange range;
  /// The end of the text that was read to find where this item ends.
  size_t lookahead = 0;
  /// From the start of the item.
  TextRange elided;
  uint64_t hash = 0;
  /// The hash of the text that is not elided.
  uint64_t declarationHash = 0;
  Name name;
  SmallVector<Name, 0> references;
  /// The values that an op outside any function defines.
  SmallVector<Name, 0> results;
  /// Where the launches, and the parallel loops that are in no other, start. A
  /// function that seems to be a kernel comes first.
  SmallVector<uint32_t, 2> kernels;
  SmallVector<InlineConstant, 0> constants;
  uint32_t indent = 0;
  uint32_t excessOffset = 0;
  /// Opening braces less closing braces.
  int32_t braceBalance = 0;
  Kind kind = Other;
  Elision elision = Nothing;
  Excess excess = Excess::None;
  bool startsLine = false;
  bool isGeneric = false;
  /// Whether indentation, not a closing brace, ended the item.
  bool endsInsideBraces = false;
  bool hasForall = false;
  bool hasLaunchFunc = false;
  bool registersMemory = false;
  bool hasMappingScript = false;
  /// Whether it reads `#name = loc("file":1:2)`, as most lines of a file with
  /// debug information do.
  bool isFileLocation = false;
  bool isDumpHeader = false;
  /// Whether it is neither an op with a result nor one with a body.
  bool seemsLog = false;

  bool isFunction() const { return kind == Symbol && elision == Body; }
  bool seemsDeviceFunction() const {
    return !kernels.empty() && kernels.front() == indent && kind == Symbol;
  }
  TextRange getRange(const Name &written) const {
    size_t begin = range.begin + written.offset;
    return {begin, begin + written.length};
  }
  bool isElided(size_t offset) const {
    return elided.begin <= offset && offset < elided.end;
  }
};

class Scanner {
public:
  /// What a line `// -----` is.
  enum class Markers : uint8_t { StartChunks, AreComments };

  /// `offset` is 0 or the start of an item.
  Scanner(StringRef text, size_t offset,
          Markers markers = Markers::StartChunks);

  bool atEnd() const { return token.kind == Token::End; }
  /// Where the next item starts.
  size_t getOffset() const { return token.range.begin - token.indent; }
  bool atLineStart() const { return token.startsLine; }
  Item next();

private:
  struct State;

  Token lex();
  void advance();
  StringRef getSpelling(const Token &of) const { return of.range.in(text); }
  std::optional<Item::Kind> getKindStartingHere() const;
  bool endsBeforeToken(State &state) const;
  void readBracket(State &state) const;
  void endConstant(State &state) const;
  void readName(State &state) const;
  void readWord(State &state) const;
  void readGpuOp(State &state, StringRef name) const;
  void readOperator(State &state) const;

  StringRef text;
  Markers markers;
  Lexer lexer;
  Token previous, token, following;
};

/// Scans a whole text, on several cores if it is long.
std::vector<Item> scanText(StringRef text);
/// The same, in `count` parts at once. The result does not depend on `count`.
std::vector<Item> scanText(StringRef text, size_t count);
/// Scans a test part by part, as `split-file` cuts it up.
std::vector<Item> scanTestParts(StringRef text, Scanner::Markers markers);
/// Scans a text in which no `// -----` starts a chunk.
std::vector<Item> scanAsOneChunk(StringRef text);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_SCANNER_H
