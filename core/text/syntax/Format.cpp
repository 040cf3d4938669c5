//===- Format.cpp - Lays text out as MLIR prints it -----------------------===//

#include "core/text/syntax/Format.h"

#include "core/base/support/Containment.h"
#include "core/text/syntax/Dumps.h"
#include "core/text/syntax/Layout.h"
#include "core/text/syntax/Lexer.h"
#include "core/text/syntax/OpNames.h"
#include "core/text/syntax/TestParts.h"

#include "llvm/ADT/STLExtras.h"

#include <atomic>

using namespace loopmap;

namespace {
/// Whole lines, which get the same layout between `before` and `after` as they
/// do in their text. The tree of a short piece stays in the processor's cache.
struct TextPiece {
  TextRange range;
  std::string before, after;
  std::vector<TextEdit> edits;
};

/// A brace that is open.
struct EnclosingBrace {
  /// Its line, if that is all the head of a module or of a function.
  StringRef head;
  bool isGeneric;
};
} // namespace

static void startPiece(std::vector<TextPiece> &pieces, const Token &first,
                       ArrayRef<EnclosingBrace> open) {
  size_t offset = first.range.begin - first.indent;
  TextPiece next{{offset, std::exchange(pieces.back().range.end, offset)}};
  std::string &after = pieces.back().after;
  after = std::string(first.indent, ' ') + "%0 = some.op\n";
  for (const EnclosingBrace &brace : open)
    (next.before += brace.head) += '\n';
  for (const EnclosingBrace &brace : llvm::reverse(open))
    after += brace.isGeneric ? "})\n" : "}\n";
  pieces.push_back(std::move(next));
}

/// Cuts before the ops of modules and functions. The pieces end at the first IR
/// dump, which is MLIR's own printing, with a log around it.
static std::vector<TextPiece> cutIntoPieces(StringRef text) {
  constexpr size_t pieceSize = 32 << 10;
  std::vector<TextPiece> pieces{{{0, text.size()}}};
  SmallVector<EnclosingBrace> open;
  size_t lastMarkerEnd = 0;
  Lexer lexer(text);
  Token lineFirst, previous;
  for (Token token = lexer.next(); token.kind != Token::End;
       previous = std::exchange(token, lexer.next())) {
    if (token.kind == Token::ChunkMarker) {
      if (DumpHeader::read(token.range.in(text)))
        return {{{0, std::min(text.size(), lastMarkerEnd)}}};
      lastMarkerEnd = token.range.end + 1 +
                      text.substr(token.range.end).starts_with("\r\n");
    }
    if (token.startsLine) {
      StringRef op = lineFirst.range.in(text).trim('"');
      if (previous.is('{') && (op.ends_with("module") || isFunctionName(op)))
        open.back().head = text.slice(lineFirst.range.begin - lineFirst.indent,
                                      previous.range.end);
      lineFirst = token;
      auto startsOp = [&] {
        Lexer ahead = lexer;
        return isFunctionName(token.range.in(text).trim('"')) ||
               (token.kind == Token::ValueName && ahead.next().is('=') &&
                ahead.next().range.in(text).contains('.'));
      };
      if (token.range.begin - pieces.back().range.begin > pieceSize &&
          open.size() < 16 &&
          llvm::none_of(open, [](auto &each) { return each.head.empty(); }) &&
          startsOp())
        startPiece(pieces, token, open);
    }
    if (token.is('{'))
      open.push_back({"", previous.is('(')});
    else if (token.is('}') && !open.empty())
      open.pop_back();
  }
  return pieces;
}

/// Returns whether the piece is broken.
static bool layOutPiece(StringRef text, LayoutStyle style, TextPiece &piece) {
  size_t begin = piece.before.size(), end = begin + piece.range.in(text).size();
  auto take = [&](TextRange changed, StringRef blanks) {
    size_t distance = piece.range.begin - begin;
    if (changed.begin >= begin && (changed.begin < end || piece.after.empty()))
      piece.edits.push_back(
          {{changed.begin + distance, changed.end + distance}, blanks.str()});
  };
  return layOut((piece.before + piece.range.in(text) + piece.after).str(),
                style, take);
}

static std::vector<TextEdit> findEditsOfMlir(StringRef text) {
  LayoutStyle style = LayoutStyle::of(text);
  std::vector<TextPiece> pieces = cutIntoPieces(text);
  std::atomic<size_t> next = 0;
  std::atomic<bool> isBroken = false;
  constexpr size_t piecesPerWorker = 8;
  runOnWorkers(countWorkers(pieces.size(), piecesPerWorker), [&](size_t) {
    for (size_t index; !isBroken && (index = next++) < pieces.size();)
      if (layOutPiece(text, style, pieces[index]))
        isBroken = true;
  });
  std::vector<TextEdit> edits;
  if (!isBroken) {
    for (TextPiece &piece : pieces)
      llvm::move(piece.edits, std::back_inserter(edits));
    return edits;
  }

  text = text.take_front(pieces.back().range.end);
  layOut(text, style, [&](TextRange changed, StringRef blanks) {
    edits.push_back({changed, blanks.str()});
  });
  // The new layout must not change what a broken text is taken to mean.
  layOut(applyEdits(text, edits), style,
         [&](TextRange, StringRef) { edits.clear(); });
  return edits;
}

/// The parts of a test that are in another language stay as they are.
static std::vector<TextEdit> findAllEdits(StringRef text) {
  if (!TestHeader::read(text).hasParts)
    return findEditsOfMlir(text);
  std::vector<TestPart> parts = findTestParts(text);
  std::vector<TextEdit> edits;
  for (auto [index, part] : llvm::enumerate(parts)) {
    if (!part.isMlir)
      continue;
    // Between its two separators, a part keeps the empty lines at its ends.
    bool isLast = index + 1 == parts.size();
    size_t begin = part.separator.begin;
    size_t end = isLast ? text.size() : parts[index + 1].separator.end;
    std::string own = text.slice(begin, end).str();
    if (index != 0)
      own.replace(0, 2, "//");
    if (!isLast)
      own.replace(part.body.end - begin, 2, "//");
    for (TextEdit &edit : findEditsOfMlir(own)) {
      edit.range = {edit.range.begin + begin, edit.range.end + begin};
      if (isLast || edit.range.end < part.body.end)
        edits.push_back(std::move(edit));
    }
  }
  return edits;
}

std::string loopmap::formatText(StringRef text) {
  std::string formatted;
  formatted.reserve(text.size());
  size_t copied = 0;
  for (const TextEdit &edit : findAllEdits(text)) {
    formatted +=
        text.slice(std::exchange(copied, edit.range.end), edit.range.begin);
    formatted += edit.text;
  }
  formatted += text.substr(copied);
  return formatted;
}

std::vector<TextEdit> loopmap::getFormattingEdits(StringRef text,
                                                  TextRange range) {
  // A range that ends at the start of a line does not hold that line.
  if (range.end > range.begin && range.end < text.size() &&
      StringRef("\r\n").contains(text[range.end - 1]))
    --range.end;
  TextRange lines{text.take_front(range.begin).find_last_of("\r\n") + 1,
                  text.find_first_of("\r\n", range.end)};
  std::vector<TextEdit> edits = findAllEdits(text);
  llvm::erase_if(edits, [&](const TextEdit &edit) {
    return !lines.touches(edit.range.begin);
  });
  return edits;
}
