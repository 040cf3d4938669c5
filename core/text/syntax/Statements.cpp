//===- Statements.cpp - Finds where ops and regions begin and end ---------===//

#include "core/text/syntax/OpNames.h"
#include "core/text/syntax/SyntaxTree.h"

#include "llvm/ADT/STLExtras.h"

using namespace loopmap;

namespace {
class StatementReader {
public:
  explicit StatementReader(SyntaxTree &tree)
      : tree(tree), tokens(tree.tokens) {}

  void readBody(Statement::Region &region, Statement *owner);

private:
  bool isDotted(size_t token) const {
    return tokens[token].kind == Token::Word &&
           tree.spell(token).contains('.') &&
           !tree.spell(token).starts_with('.');
  }
  bool isGenericName(size_t token) const {
    return tokens[token].kind == Token::String && tokens[token + 1].is('(');
  }
  bool isBareOp(size_t token) const {
    StringRef word = tree.spell(token);
    // `module(@m)` and `func(@f)` are clauses.
    return word == "return" ||
           ((word == "call" || word == "module" || word == "func") &&
            !tokens[token + 1].is('(') && !tokens[token + 1].is('}'));
  }
  bool isStray(size_t token) const {
    return tokens[token].kind == Token::Punctuation &&
           tokens[token].character == 0;
  }
  /// Whether no op can go on at this token.
  bool isBoundary(size_t token) const {
    return tokens[token].kind == Token::End ||
           tokens[token].kind == Token::ChunkMarker ||
           tokens[token].kind == Token::MetadataBegin ||
           tokens[token].is('}') || isStray(token);
  }
  bool isLabel(size_t token) const;
  size_t skipResults(size_t token) const;
  bool surelyStartsOp(size_t token) const;
  bool startsRegion(size_t brace) const;
  bool startsClause(size_t word) const;
  bool namesOtherOp(const Statement &statement, size_t token) const;
  bool bindsInOtherOp(const Statement &statement, size_t token) const;
  bool endsBefore(size_t token, size_t indent, bool isInBrackets,
                  bool hasType) const;

  void readName(Statement &statement, size_t indent);
  void readStatement(Statement &statement);

  SyntaxTree &tree;
  ArrayRef<Token> tokens;
  size_t at = 0, depth = 0;
};
} // namespace

bool StatementReader::isLabel(size_t token) const {
  if (tokens[token].kind != Token::BlockName)
    return false;
  size_t after =
      tokens[token + 1].is('(') ? tree.skipGroup(token + 1) : token + 1;
  return tokens[after].is(':');
}

/// The token after `%a, %b:2`. A list that starts inside a line ends with it,
/// as it may be the operands of an op that is half typed.
size_t StatementReader::skipResults(size_t token) const {
  bool startsLine = tokens[token].startsLine;
  while (tokens[token].kind == Token::ValueName) {
    ++token;
    if (tokens[token].is(':') && tokens[token + 1].kind == Token::Number)
      token += 2;
    if (!tokens[token].is(',') || tokens[token + 1].kind != Token::ValueName ||
        (tokens[token + 1].startsLine && !startsLine))
      break;
    ++token;
  }
  return token;
}

bool StatementReader::surelyStartsOp(size_t token) const {
  if (tokens[token].kind == Token::ValueName) {
    size_t name = skipResults(token) + 1;
    return tokens[name - 1].is('=') &&
           (isDotted(name) || isGenericName(name) || isBareOp(name) ||
            (tokens[name].kind == Token::Word && tokens[token].startsLine));
  }
  return (isDotted(token) || isBareOp(token) || isGenericName(token)) &&
         !tokens[token + 1].is('=') && !tokens[token + 1].is(',');
}

/// The other braces hold attributes or sizes.
bool StatementReader::startsRegion(size_t brace) const {
  size_t first = brace + 1;
  if (tree.spell(brace - 1) == "attributes" || tokens[brace - 1].is('<') ||
      depth >= SyntaxTree::maxDepth)
    return false;
  if (tokens[first].kind == Token::BlockName)
    return true;
  if (tokens[brace - 1].is('='))
    return tokens[first].startsLine && surelyStartsOp(first);
  // `slices({ [0, 4] = %n })` is a table.
  if (tokens[brace - 1].is('(') &&
      (tokens[first].is('[') || tokens[first].kind == Token::AliasName))
    return false;
  if (!tokens[first].startsLine)
    return surelyStartsOp(first) &&
           (!tokens[first + 1].is('}') || isBareOp(first));
  if (tokens[first].kind == Token::ValueName || tokens[first].is('}'))
    return true;
  return !tokens[first + 1].is('=') && !tokens[first + 1].is(',');
}

/// Whether a word that starts a line goes on with the op above, even where
/// nothing is indented: `else {`, `ins(`, `flags =` and `case 0 {` do.
bool StatementReader::startsClause(size_t word) const {
  const Token &next = tokens[word + 1];
  if (next.startsLine)
    return false;
  return next.is('{') || next.is('(') || next.is('=') ||
         tree.spell(word) == "case" ||
         (next.kind != Token::ValueName && next.kind != Token::SymbolName &&
          tokens[word + 2].is('{') && startsRegion(word + 2));
}

/// As in `acme.reduce %x applies acme.add`, a keyword may introduce an op's
/// name.
bool StatementReader::namesOtherOp(const Statement &statement,
                                   size_t token) const {
  return !tokens[token].startsLine && isDotted(token) &&
         tokens[token - 1].kind == Token::Word && !isDotted(token - 1) &&
         isDownstreamName(tree.spell(statement.name));
}

/// `%a = %b` is no op, but the syntax of another project's may have it.
bool StatementReader::bindsInOtherOp(const Statement &statement,
                                     size_t token) const {
  if (tokens[token].kind != Token::ValueName || !tokens[token + 1].is('='))
    return false;
  const Token &value = tokens[token + 2];
  return (value.kind == Token::ValueName || value.kind == Token::Number ||
          value.kind == Token::SymbolName) &&
         !value.startsLine && isDotted(statement.name) &&
         isDownstreamName(tree.spell(statement.name));
}

bool StatementReader::endsBefore(size_t token, size_t indent, bool isInBrackets,
                                 bool hasType) const {
  const Token &next = tokens[token], &previous = tokens[token - 1];
  if (isBoundary(token))
    return true;
  if (next.kind == Token::Punctuation)
    return false;
  bool isOutdented = next.startsLine && next.indent <= indent;
  if (isInBrackets)
    return isOutdented && surelyStartsOp(token);
  if ((next.startsLine && isLabel(token)) ||
      (next.kind == Token::AliasName && depth == 0 &&
       tokens[token + 1].is('=') && (next.startsLine || !previous.is(':'))))
    return true;
  bool isAwaited = previous.kind == Token::Arrow || previous.is(',') ||
                   previous.is('=') || previous.is(':') || previous.is('<') ||
                   previous.is('|');
  if (isAwaited && !isOutdented)
    return false;
  if (surelyStartsOp(token))
    return next.startsLine || hasType || !isGenericName(token);
  if (!isOutdented || isAwaited)
    return false;
  return next.kind == Token::ValueName ||
         (next.kind == Token::Word && !startsClause(token));
}

/// Values are results only once their `=` is there.
void StatementReader::readName(Statement &statement, size_t indent) {
  statement.first = at;
  if (size_t end = skipResults(at); end > at && tokens[end].is('='))
    at = end + 1;
  statement.name = at;
  bool hasName = at == statement.first ||
                 !(isBoundary(at) ||
                   (tokens[at].startsLine && tokens[at].indent <= indent));
  if (hasName && !tokens[at].is('{'))
    ++at;
}

void StatementReader::readStatement(Statement &statement) {
  size_t lineStart = at;
  constexpr size_t maxLookBack = 256;
  while (lineStart > 0 && !tokens[lineStart].startsLine &&
         at - lineStart < maxLookBack)
    --lineStart;
  size_t indent = tokens[lineStart].indent;
  readName(statement, indent);

  // The token after the outermost bracket that is open, if one is.
  size_t bracketsEnd = 0;
  for (bool hasType = false;
       at == statement.first || (!hasType && namesOtherOp(statement, at)) ||
       !endsBefore(at, indent, at < bracketsEnd, hasType) ||
       bindsInOtherOp(statement, at);) {
    const Token &token = tokens[at];
    if (token.is('{') && at != statement.first && startsRegion(at)) {
      Statement::Region region{.open = at++};
      ++depth;
      readBody(region, &statement);
      --depth;
      region.close = at++;
      statement.regions.push_back(std::move(region));
      continue;
    }
    if (token.is('(') || token.is('['))
      bracketsEnd = std::max(
          bracketsEnd, tree.findPartner(at) ? tree.skipGroup(at) : SIZE_MAX);
    hasType |= token.is(':') && at >= bracketsEnd;
    // Neither attributes, the parameters of a type nor a location hold ops.
    bool isLocation = token.is('(') && at > 0 && tree.spell(at - 1) == "loc";
    at = token.is('{') || token.is('<') || isLocation ? tree.skipGroup(at)
                                                      : at + 1;
  }
  statement.end = at;
}

void StatementReader::readBody(Statement::Region &region, Statement *owner) {
  while (tokens[at].kind != Token::End && !tokens[at].is('}')) {
    if (isBoundary(at)) {
      at = tree.skipGroup(at);
    } else if (isLabel(at)) {
      region.labels.push_back(at++);
      at = (tokens[at].is('(') ? tree.skipGroup(at) : at) + 1;
    } else {
      Statement &statement = tree.all.emplace_back();
      statement.number = tree.all.size() - 1;
      statement.parent = owner;
      region.body.push_back(&statement);
      readStatement(statement);
    }
  }
}

void SyntaxTree::readStatements() {
  StatementReader(*this).readBody(top, nullptr);
}
