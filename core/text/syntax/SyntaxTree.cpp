//===- SyntaxTree.cpp - The ops, regions and names of any text ------------===//

#include "core/text/syntax/SyntaxTree.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace loopmap;

SyntaxTree::SyntaxTree(StringRef text, Values values) : text(text) {
  // Few texts have more tokens, and memory that is not touched costs nothing.
  constexpr size_t bytesPerToken = 3, mostReserved = 1 << 22;
  tokens.reserve(std::min(text.size() / bytesPerToken, mostReserved));
  Lexer lexer(text);
  while (tokens.emplace_back(lexer.next()).kind != Token::End) {
  }
  // Readers look a few tokens ahead.
  tokens.insert(tokens.end(), 4, Token(tokens.back()));
  if (!pairBrackets() && !pairAcrossChunks()) {
    balanceBraces();
    [[maybe_unused]] bool isBalanced = pairBrackets();
    assert(isBalanced && "every brace has got a partner");
    for (size_t token : llvm::seq(tokens.size()))
      if (isMissing(token))
        unclosedBraces.push_back(partners[token]);
    llvm::sort(unclosedBraces);
  }
  readStatements();
  if (values == Values::Bound)
    bindValues();
}

TextRange SyntaxTree::getRange(size_t first, size_t end) const {
  if (first >= end)
    return {getTrivia(first).begin, getTrivia(first).begin};
  return {tokens[first].range.begin, tokens[end - 1].range.end};
}

void SyntaxTree::forEachComment(size_t token,
                                function_ref<void(TextRange)> visit) const {
  TextRange trivia = getTrivia(token);
  StringRef before = text.take_front(trivia.end);
  for (size_t begin = before.find('/', trivia.begin); begin < trivia.end;) {
    size_t end = std::min(before.find_first_of("\r\n", begin), trivia.end);
    visit({begin, end});
    begin = before.find('/', end);
  }
}

size_t SyntaxTree::findToken(size_t offset) const {
  return llvm::partition_point(tokens,
                               [&](const Token &token) {
                                 return token.kind != Token::End &&
                                        token.range.end <= offset;
                               }) -
         tokens.begin();
}

std::optional<TextRange> SyntaxTree::findComment(size_t offset) const {
  std::optional<TextRange> found;
  forEachComment(findToken(offset), [&](TextRange comment) {
    if (comment.begin < offset && offset <= comment.end)
      found = comment;
  });
  return found;
}

size_t SyntaxTree::findTokenAfterCursor(size_t offset) const {
  size_t token = findToken(offset);
  while (token > 0 && isMissing(token - 1))
    --token;
  return token;
}

std::optional<size_t> SyntaxTree::findOpener(size_t token, size_t first) const {
  while (token-- > first) {
    if (partners[token] < token)
      token = partners[token];
    else if (StringRef("([{<").contains(tokens[token].character))
      return token;
  }
  return std::nullopt;
}

bool SyntaxTree::isGeneric(const Statement &statement) const {
  return statement.name < statement.end &&
         tokens[statement.name].kind == Token::String;
}

StringRef SyntaxTree::getName(const Statement &statement) const {
  if (isGeneric(statement))
    return spell(statement.name).trim('"');
  return statement.name < statement.end &&
                 tokens[statement.name].kind == Token::Word
             ? spell(statement.name)
             : "";
}

size_t SyntaxTree::findLocation(const Statement &statement) const {
  size_t open = partners[statement.end - 1];
  return tokens[open].is('(') && open + 1 < statement.end &&
                 open > statement.name + 1 && spell(open - 1) == "loc" &&
                 tokens[open + 1].kind != Token::ValueName
             ? open - 1
             : statement.end;
}

std::optional<size_t> SyntaxTree::findSymbol(const Statement &statement) const {
  std::optional<size_t> found;
  if (isGeneric(statement)) {
    forEachOwnToken(statement, [&](size_t token) {
      if (!found && spell(token) == "sym_name" && tokens[token + 1].is('=') &&
          tokens[token + 2].kind == Token::String)
        found = token + 2;
    });
    return found;
  }
  size_t token = statement.name + 1;
  while (tokens[token].kind == Token::Word ||
         tokens[token].kind == Token::String)
    ++token;
  if (statement.name == statement.first && token < statement.end &&
      tokens[token].kind == Token::SymbolName)
    found = token;
  return found;
}

void SyntaxTree::forEachOwnToken(const Statement &statement,
                                 function_ref<void(size_t)> visit) const {
  ArrayRef<Statement::Region> regions = statement.regions;
  for (size_t token = statement.name; token < statement.end; ++token)
    if (!regions.empty() && regions.front().open == token)
      token = regions.consume_front().close;
    else
      visit(token);
}

const Statement *SyntaxTree::findAt(size_t offset) const {
  auto after = llvm::partition_point(all, [&](const Statement &each) {
    return tokens[each.first].range.begin <= offset;
  });
  if (after == all.begin())
    return nullptr;
  const Statement *last = &*std::prev(after);
  for (const Statement *around = last; around; around = around->parent)
    if (offset <= getRange(*around).end)
      return around;
  return last;
}

const Statement::Region &SyntaxTree::findRegion(size_t token) const {
  for (const Statement *around = findAt(tokens[token].range.begin); around;
       around = around->parent)
    for (const Statement::Region &region : around->regions)
      if (region.open < token && token <= region.close)
        return region;
  return top;
}

std::optional<size_t> SyntaxTree::findDefinition(size_t token) const {
  if (tokens[token].kind == Token::BlockName) {
    ArrayRef<size_t> labels = findRegion(token).labels;
    if (llvm::binary_search(labels, token))
      return token;
    for (size_t label : labels)
      if (spell(label) == spell(token))
        return label;
  }
  auto found = definitionAt.find(tokens[token].range.begin);
  if (found == definitionAt.end())
    return std::nullopt;
  return definitions[found->second].token;
}
