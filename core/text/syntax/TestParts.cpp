//===- TestParts.cpp - How the RUN lines of a test cut it up --------------===//

#include "core/text/syntax/TestParts.h"

#include "core/text/syntax/Lexer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace loopmap;

TestHeader TestHeader::read(StringRef text) {
  StringRef comments = text.take_front(Lexer(text).next().range.begin);
  TestHeader header;
  if (!comments.contains("RUN:"))
    return header;
  header.ignoresChunkMarkers = true;
  for (StringRef line : llvm::split(comments, '\n')) {
    if (!line.contains("RUN:") && !line.contains("DEFINE:"))
      continue;
    header.hasParts |= line.contains("split-file ");
    // Loopmap needs no flag to split.
    if (line.contains("split-input-file") || line.contains("loopmap"))
      header.ignoresChunkMarkers = false;
  }
  return header;
}

static bool startsAsMlir(StringRef text) {
  Lexer lexer(text);
  Token first = lexer.next(), second = lexer.next();
  StringRef word = first.range.in(text);
  switch (first.kind) {
  case Token::End:
  case Token::ChunkMarker:
  case Token::MetadataBegin:
    return true;
  case Token::AliasName:
    return second.is('=');
  case Token::ValueName:
    return second.is('=') || second.is(':') || second.is(',');
  case Token::String:
    return second.is('(');
  case Token::Word:
    if (word == "module")
      return second.kind == Token::SymbolName || second.is('{') ||
             second.range.in(text) == "attributes";
    // Other languages assign to such a word, call it, or make it a target.
    return word.trim('.').contains('.') && !second.is('=') &&
           (!second.is('(') || lexer.next().kind == Token::ValueName) &&
           !second.is(':');
  default:
    return false;
  }
}

std::vector<TestPart> loopmap::findTestParts(StringRef text) {
  constexpr StringLiteral mark = "--- ";
  std::vector<TestPart> parts{{.body = {0, text.size()}}};
  for (size_t found = text.find(mark); found != StringRef::npos;
       found = text.find(mark, found + 1)) {
    // The mark follows `//`, or any one character that starts a comment.
    StringRef before = text.take_front(found);
    size_t at = found - (before.ends_with("\n//") ? 2 : 1);
    if (found == 0 || before.ends_with('\n') ||
        !text.take_front(at).ends_with('\n'))
      continue;
    size_t end = std::min(text.find_first_of("\r\n", at), text.size());
    size_t next = std::min(text.find('\n', at), text.size() - 1) + 1;
    parts.back().body.end = at;
    parts.push_back({{at, end}, {next, text.size()}});
  }
  for (TestPart &part : parts) {
    StringRef name = part.separator.in(text).split(mark).second.trim();
    part.isMlir = llvm::sys::path::has_extension(name)
                      ? hasMlirExtension(name)
                      : startsAsMlir(part.body.in(text));
  }
  return parts;
}
