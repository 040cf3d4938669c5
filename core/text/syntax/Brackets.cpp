//===- Brackets.cpp - Pairs the brackets of a syntax tree -----------------===//

#include "core/text/syntax/OpNames.h"
#include "core/text/syntax/SyntaxTree.h"

#include <numeric>

using namespace loopmap;

/// The token that ends the metadata at `begin`, or else the last one of its
/// chunk that is written.
static size_t findMetadataEnd(ArrayRef<Token> tokens, size_t begin) {
  while (tokens[begin].kind != Token::MetadataEnd &&
         tokens[begin + 1].range.begin != tokens[begin + 1].range.end &&
         tokens[begin + 1].kind != Token::ChunkMarker)
    ++begin;
  return begin;
}

/// Returns whether all braces pair. Other brackets pair only inside the same
/// braces, so that a line that is half typed disturbs no other.
bool SyntaxTree::pairBrackets() {
  partners.resize(tokens.size());
  std::iota(partners.begin(), partners.end(), 0);
  SmallVector<uint32_t> open;
  size_t openBraces = 0;
  bool isBalanced = true;
  auto close = [&](size_t token, char opener, size_t reach) {
    for (size_t depth = open.size(); depth > 0 && reach > 0; --depth, --reach) {
      uint32_t other = open[depth - 1];
      if (tokens[other].is(opener)) {
        std::swap(partners[other], partners[token]);
        return open.truncate(depth - 1);
      }
      if (tokens[other].is('{'))
        return;
    }
  };
  // So that a stray closer does not cost a pass over all that is open.
  constexpr size_t mostUnclosed = 16;
  size_t index = 0;
  for (; tokens[index].kind != Token::End; ++index) {
    const Token &token = tokens[index];
    switch (token.character) {
    case '{':
      ++openBraces;
      [[fallthrough]];
    case '(':
    case '[':
      open.push_back(index);
      break;
    case '<':
      if (!text.substr(token.range.end).starts_with('='))
        open.push_back(index);
      break;
    case '>':
      // A comparison stands in parentheses, which hide the `<` around them.
      close(index, '<', 1);
      break;
    case ')':
    case ']':
      close(index, token.is(')') ? '(' : '[', mostUnclosed);
      break;
    case '}':
      isBalanced &= openBraces > 0;
      if (openBraces > 0) {
        --openBraces;
        close(index, '{', SIZE_MAX);
      }
      break;
    default:
      if (token.kind == Token::MetadataBegin) {
        size_t end = findMetadataEnd(tokens, index);
        std::swap(partners[index], partners[end]);
        index = end;
      } else if (token.kind == Token::ChunkMarker) {
        isBalanced &= std::exchange(openBraces, 0) == 0;
        open.clear();
      }
    }
  }
  return isBalanced && openBraces == 0;
}

/// Takes each `// -----` for a comment, if all braces then pair.
bool SyntaxTree::pairAcrossChunks() {
  auto isPlainMarker = [&](const Token &token) {
    return token.kind == Token::ChunkMarker &&
           token.range.in(text).rtrim() == "// -----";
  };
  if (llvm::none_of(tokens, isPlainMarker))
    return false;
  std::vector<Token> withMarkers = tokens;
  llvm::erase_if(tokens, isPlainMarker);
  if (pairBrackets())
    return true;
  tokens = std::move(withMarkers);
  return pairBrackets();
}

namespace {
struct OpenBrace {
  /// Of the op that it belongs to, and of the lines inside it.
  size_t outerIndent;
  std::optional<size_t> innerIndent;
  /// The indentation of the function that it is a part of.
  std::optional<size_t> functionIndent;
};

/// Copies the tokens of one chunk. Indentation tells which braces lack a
/// partner, but only as many as do by their count.
class BraceBalancer {
public:
  BraceBalancer(const SyntaxTree &tree, std::vector<Token> &balanced,
                std::vector<size_t> &strays)
      : tree(tree), tokens(tree.tokens), balanced(balanced), strays(strays) {}

  void run(size_t first, size_t end);

private:
  bool startsFunction(size_t token) const {
    return tokens[token].startsLine &&
           isFunctionName(tree.spell(token).trim('"'));
  }
  /// The braces in metadata do not count.
  size_t getNext(size_t token) const {
    return tokens[token].kind == Token::MetadataBegin ? tree.skipGroup(token)
                                                      : token + 1;
  }
  size_t skipSoundFunction(size_t first, size_t end) const;
  bool isLeftBy(const OpenBrace &brace, size_t token) const;
  bool isStray(const Token &closer) const;
  void addMissingCloser();

  const SyntaxTree &tree;
  ArrayRef<Token> tokens;
  std::vector<Token> &balanced;
  std::vector<size_t> &strays;
  SmallVector<OpenBrace> open;
  /// Opening braces less closing braces.
  int64_t surplus = 0;
};
} // namespace

/// The token after the function at `first`, if its `}` stands below its name or
/// before the next function. However its body is indented, the fault is not
/// there. Otherwise `first`.
size_t BraceBalancer::skipSoundFunction(size_t first, size_t end) const {
  size_t indent = tokens[first].indent;
  int64_t depth = 0;
  for (size_t index = first + 1; index < end; index = getNext(index)) {
    const Token &token = tokens[index];
    if (startsFunction(index))
      break;
    depth += token.is('{') - token.is('}');
    if (depth < 0)
      break;
    const Token &next = tokens[index + 1];
    if (depth > 0 || !token.is('}') || next.is('{') || next.is(')'))
      continue;
    bool isLast = index + 1 == end || startsFunction(index + 1);
    if (token.startsLine && token.indent <= indent)
      return token.indent == indent ? index + 1 : first;
    if (isLast || token.startsLine)
      return isLast ? index + 1 : first;
  }
  return first;
}

/// Whether a token that starts a line stands too far left to be inside.
bool BraceBalancer::isLeftBy(const OpenBrace &brace, size_t token) const {
  size_t indent = tokens[token].indent;
  if (tokens[token].is('}'))
    return indent < brace.outerIndent;
  if (brace.functionIndent && startsFunction(token))
    return indent <= *brace.functionIndent;
  if (tokens[token].kind == Token::AliasName)
    return tokens[token + 1].is('=');
  // The ops of a module, and of flat text, are often not indented.
  return indent < brace.innerIndent.value_or(0) ||
         (brace.outerIndent > 0 && indent <= brace.outerIndent);
}

bool BraceBalancer::isStray(const Token &closer) const {
  return open.empty() || (surplus < 0 && closer.startsLine &&
                          closer.indent > open.back().outerIndent);
}

void BraceBalancer::addMissingCloser() {
  size_t offset = balanced.back().range.end;
  balanced.push_back({.kind = Token::Punctuation,
                      .character = '}',
                      .range = {offset, offset}});
  open.pop_back();
  --surplus;
}

void BraceBalancer::run(size_t first, size_t end) {
  for (size_t index = first; index < end; index = getNext(index))
    surplus += tokens[index].is('{') - tokens[index].is('}');

  size_t lineIndent = 0;
  // Of the function whose signature is being read.
  std::optional<size_t> signatureIndent;
  for (size_t index = first, next; index < end; index = next) {
    const Token &token = tokens[index];
    next = getNext(index);
    if (token.startsLine && token.kind != Token::BlockName) {
      lineIndent = token.indent;
      while (surplus > 0 && !open.empty() && isLeftBy(open.back(), index))
        addMissingCloser();
      if (!open.empty() && !open.back().innerIndent)
        open.back().innerIndent = token.indent;
      if (signatureIndent >= token.indent && token.kind == Token::Word)
        signatureIndent.reset();
      if (startsFunction(index)) {
        next = std::max(next, skipSoundFunction(index, end));
        signatureIndent =
            next == index + 1 ? std::optional(token.indent) : std::nullopt;
      }
    }
    balanced.insert(balanced.end(), &tokens[index], &tokens[next]);
    if (token.is('{')) {
      OpenBrace brace{signatureIndent.value_or(0), {}, signatureIndent};
      if (!open.empty()) {
        brace.outerIndent =
            std::min(lineIndent, open.back().innerIndent.value_or(lineIndent));
        if (!brace.functionIndent)
          brace.functionIndent = open.back().functionIndent;
      }
      open.push_back(brace);
    } else if (token.is('}') && isStray(token)) {
      strays.push_back(balanced.size() - 1);
      balanced.back().character = 0;
      ++surplus;
    } else if (token.is('}')) {
      open.pop_back();
    }
  }
  while (!open.empty())
    addMissingCloser();
}

void SyntaxTree::balanceBraces() {
  std::vector<Token> balanced;
  balanced.reserve(tokens.size() + 8);
  for (size_t first = 0, end = 0; first < tokens.size(); first = ++end) {
    while (tokens[end].kind != Token::End &&
           tokens[end].kind != Token::ChunkMarker)
      ++end;
    BraceBalancer(*this, balanced, strayBraces).run(first, end);
    balanced.push_back(tokens[end]);
  }
  tokens = std::move(balanced);
}
