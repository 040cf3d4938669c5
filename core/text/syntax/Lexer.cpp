//===- Lexer.cpp - Coarse tokens of MLIR text -----------------------------===//

#include "core/text/syntax/Lexer.h"

#include "core/text/syntax/Dumps.h"
#include "core/text/syntax/LineIndex.h"
#include "core/text/syntax/OpNames.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <array>

using namespace loopmap;

namespace {
enum CharacterClass : uint8_t {
  InWord = 1,
  /// What may follow `%`, `^`, `#` and `!`.
  InSuffix = 2,
  InDigits = 4,
  InComment = 8,
  InString = 16,
  /// The later bytes of a character in UTF-8.
  InCharacter = 32,
  InBlank = 64,
};
} // namespace

static constexpr std::array<uint8_t, 256> characterClasses = [] {
  std::array<uint8_t, 256> classes{};
  for (int c = 0; c < 256; ++c) {
    bool digit = c >= '0' && c <= '9';
    bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    bool word = digit || letter || c == '_' || c == '$' || c == '.';
    bool inLine = c != '\n' && c != '\r';
    classes[c] = (word ? InWord : 0) | (word || c == '-' ? InSuffix : 0) |
                 (digit ? InDigits : 0) | (inLine ? InComment : 0) |
                 (inLine && c != '"' && c != '\\' ? InString : 0) |
                 (c >> 6 == 2 ? InCharacter : 0) |
                 (c == ' ' || c == '\t' || c == '\0' ? InBlank : 0);
  }
  return classes;
}();

Lexer::Lexer(StringRef text, size_t start)
    : text(text), offset(std::max(start, getByteOrderMarkSize(text))) {
  if (offset == getByteOrderMarkSize(text) || text[offset - 1] == '\n' ||
      text[offset - 1] == '\r')
    lineStart = offset;
}

void Lexer::skipWhile(uint8_t characterClass) {
  const uint8_t *classes = characterClasses.data();
  const unsigned char *bytes = text.bytes_begin();
  size_t at = offset, size = text.size();
  while (at < size && (classes[bytes[at]] & characterClass))
    ++at;
  offset = at;
}

/// Skips a string whose opening quote has been read.
void Lexer::skipString() {
  for (skipWhile(InString); text.substr(offset).starts_with('\\');
       skipWhile(InString)) {
    StringRef escaped = text.substr(++offset, 1);
    offset += escaped == "\"" || escaped == "\\";
  }
  offset += text.substr(offset).starts_with('"');
}

/// So that brackets which never close do not each cost a pass over the text.
static constexpr size_t longestBody = 1024;

/// MLIR reads no comments in the `<...>` of an unknown dialect's attribute or
/// type, as in `#acme.link<http://x>`. If `rest` starts with such brackets,
/// which hold a `//` and close on their line, gives their length. Otherwise 0.
static size_t measureBodyWithSlashes(StringRef name, StringRef rest) {
  if (llvm::binary_search(getUpstreamDialects(), name.split('.').first))
    return 0;
  rest = rest.take_front(longestBody);
  size_t depth = 0;
  bool hasSlashes = false, isInString = false;
  for (size_t at = 0; at < rest.size(); ++at) {
    char c = rest[at];
    if (c == '\n' || c == '\r')
      break;
    if (isInString) {
      isInString = c != '"';
      at += rest.substr(at).starts_with("\\\\") ||
            rest.substr(at).starts_with("\\\"");
    } else if (c == '"') {
      isInString = true;
    } else if (c == '<') {
      ++depth;
    } else if (c == '>' && rest[at - 1] != '-' && --depth == 0) {
      return hasSlashes ? at + 1 : 0;
    } else {
      hasSlashes |= c == '/' && rest[at - 1] == '/';
    }
  }
  return 0;
}

/// Whether the `//` at `offset` is in the middle of a word, as in a URL, in
/// such brackets that span lines. It looks only back, so no edit below changes
/// that.
static bool isInWordOfBody(StringRef text, size_t offset) {
  if (offset == 0 || offset + 2 >= text.size() ||
      !(llvm::isAlnum(text[offset - 1]) || text[offset - 1] == ':') ||
      llvm::isSpace(text[offset + 2]))
    return false;
  StringRef before = text.take_front(offset).take_back(longestBody);
  for (size_t depth = 0; !before.empty();) {
    char c = before.back();
    before = before.drop_back();
    if (c == '>' && !before.ends_with('-')) {
      ++depth;
    } else if (c == '<' && depth > 0) {
      --depth;
    } else if (c == '<') {
      StringRef name = before.substr(before.find_last_of("#!"));
      if (!name.empty() &&
          llvm::all_of(
              name.drop_front(),
              [](uint8_t each) { return characterClasses[each] & InSuffix; }) &&
          !llvm::binary_search(getUpstreamDialects(),
                               name.drop_front().split('.').first))
        return true;
    }
  }
  return false;
}

LLVM_ATTRIBUTE_ALWAYS_INLINE void Lexer::lexToken(Token &token) {
  char first = text[offset++];
  auto consume = [&](StringRef rest) {
    bool found = text.substr(offset).starts_with(rest);
    offset += found ? rest.size() : 0;
    return found;
  };
  if (characterClasses[static_cast<uint8_t>(first)] & InWord) {
    token.kind = llvm::isDigit(first) ? Token::Number : Token::Word;
    skipWhile(InWord);
  } else if (first == '%') {
    token.kind = Token::ValueName;
    skipWhile(InSuffix);
    if (consume("#"))
      skipWhile(InDigits);
  } else if (first == '"') {
    token.kind = Token::String;
    skipString();
  } else if (first == '@') {
    token.kind = Token::SymbolName;
    consume("\"") ? skipString() : skipWhile(InWord);
  } else if (first == '#' && consume("-}")) {
    token.kind = Token::MetadataEnd;
  } else if (first == '#' || first == '!' || first == '^') {
    token.kind = first == '^' ? Token::BlockName : Token::AliasName;
    size_t name = offset;
    skipWhile(InSuffix);
    if (first != '^' && text.substr(offset).starts_with('<'))
      offset +=
          measureBodyWithSlashes(text.slice(name, offset), text.substr(offset));
  } else if (first == '{' && consume("-#")) {
    token.kind = Token::MetadataBegin;
  } else if (first == '-' && consume(">")) {
    token.kind = Token::Arrow;
  } else {
    token.kind = Token::Punctuation;
    token.character = first;
    // A range must not end inside a character.
    if (!llvm::isASCII(first))
      skipWhile(InCharacter);
  }
}

Token Lexer::next() {
  Token token;
  const char *data = text.data();
  for (size_t size = text.size(); offset < size;) {
    skipWhile(InBlank);
    if (offset == size)
      break;
    char c = data[offset];
    if (c == '\n' || c == '\r') {
      lineStart = ++offset;
      continue;
    }
    size_t begin = offset;
    bool hasSlashes = c == '/' && text.substr(offset).starts_with("//");
    if (hasSlashes && !lineStart && isInWordOfBody(text, offset)) {
      token.kind = Token::Word;
      offset = std::min(size, text.find_first_of(" \t\r\n,\"<>()[]{}", offset));
    } else if (hasSlashes) {
      skipWhile(InComment);
      StringRef comment = text.slice(begin, offset);
      // A progress message may lack its line break, and stand before a header.
      if (!(lineStart && comment.rtrim() == "// -----") &&
          !DumpHeader::read(comment))
        continue;
      token.kind = Token::ChunkMarker;
    } else {
      lexToken(token);
    }
    token.range = {begin, offset};
    token.startsLine = lineStart.has_value();
    token.indent = begin - lineStart.value_or(begin);
    lineStart.reset();
    return token;
  }
  token.range = {text.size(), text.size()};
  return token;
}

TextRange loopmap::getTokenRange(StringRef text, size_t offset) {
  TextRange range = Lexer(text, offset).next().range;
  return range.begin == offset ? range : TextRange{offset, offset};
}

std::optional<Token> loopmap::findTokenAt(StringRef text, size_t offset) {
  offset = std::min(offset, text.size());
  // No token spans lines. `npos + 1` is the start of the text.
  Lexer lexer(text.take_front(text.find_first_of("\r\n", offset)),
              text.take_front(offset).find_last_of("\r\n") + 1);
  std::optional<Token> found;
  for (Token token = lexer.next();
       token.kind != Token::End && token.range.begin <= offset;
       token = lexer.next())
    if (token.range.touches(offset) &&
        (!found || token.kind != Token::Punctuation ||
         found->kind == Token::Punctuation))
      found = token;
  return found;
}
