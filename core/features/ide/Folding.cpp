//===- Folding.cpp - The lines that an editor can fold --------------------===//

#include "core/features/ide/Folding.h"

#include "core/text/syntax/SyntaxTree.h"

using namespace loopmap;

namespace {
class FoldFinder {
public:
  explicit FoldFinder(const Document &document)
      : document(document), lines(document.getLines()) {}

  std::vector<Fold> run();

private:
  void addBraces(size_t open, size_t close, bool isClosed);
  void addComments(TextRange trivia);
  void addItem(const Item &item);

  const Document &document;
  const LineIndex &lines;
  std::vector<Fold> folds;
};
} // namespace

/// The closing line stays in view, since a loop's mapping is on it. Where the
/// `}` is missing, `close` is the end of the body.
void FoldFinder::addBraces(size_t open, size_t close, bool isClosed) {
  size_t first = lines.getLine(open), end = lines.getLine(close) + !isClosed;
  if (end > first + 1)
    folds.push_back({first, end - 1});
}

/// Adds the runs of lines between two tokens that hold only a comment.
void FoldFinder::addComments(TextRange trivia) {
  StringRef text = document.getText();
  if (!trivia.in(text).contains('/'))
    return;
  size_t end = lines.getLine(trivia.end) + (trivia.end == text.size());
  for (size_t line = lines.getLine(trivia.begin) + (trivia.begin > 0);
       line < end; ++line) {
    size_t first = line;
    while (line < end && lines.getLineRange(line).in(text).contains("//"))
      ++line;
    if (line > first + 1)
      folds.push_back({first, line - 1, /*isComment=*/true});
  }
}

void FoldFinder::addItem(const Item &item) {
  StringRef text = item.range.in(document.getText());
  if (!text.contains('\n') && !text.contains('\r'))
    return;
  SyntaxTree tree(text, SyntaxTree::Values::Unbound);
  size_t start = item.range.begin;
  for (auto [index, token] : llvm::enumerate(tree.tokens)) {
    if (TextRange trivia = tree.getTrivia(index); token.startsLine && index > 0)
      addComments({start + trivia.begin, start + trivia.end});
    if (size_t close = tree.skipGroup(index) - 1;
        token.is('{') || token.kind == Token::MetadataBegin)
      addBraces(start + token.range.begin,
                start + tree.tokens[close].range.begin, !tree.isMissing(close));
  }
}

std::vector<Fold> FoldFinder::run() {
  for (TextRange chunk : document.getChunks())
    if (auto dump = chunk.end > chunk.begin ? document.findDump(chunk.begin)
                                            : std::nullopt)
      folds.push_back({lines.getLine(chunk.begin) - 1,
                       lines.getLine(chunk.end - 1), /*isComment=*/false,
                       dump->str()});

  ArrayRef<Item> items = document.getItems();
  size_t done = 0;
  for (auto [index, item] : llvm::enumerate(items)) {
    addComments({std::exchange(done, item.range.end), item.range.begin});
    addItem(item);
    if (const UnitTable::Scope *body = document.getUnitTable().getBody(index);
        body && body->begin == index) {
      bool isClosed = body->end != UnitTable::none;
      TextRange last = items[body->lastItem].range;
      addBraces(item.range.end, isClosed ? last.begin : last.end, isClosed);
    }
  }
  addComments({done, document.getText().size()});
  llvm::stable_sort(folds, [](const Fold &a, const Fold &b) {
    return a.firstLine < b.firstLine;
  });
  return std::move(folds);
}

static void keepOutermost(std::vector<Fold> &folds, size_t count) {
  SmallVector<std::pair<size_t, size_t>, 0> byDepth;
  SmallVector<size_t> lastLines;
  for (auto [index, fold] : llvm::enumerate(folds)) {
    while (!lastLines.empty() && lastLines.back() < fold.firstLine)
      lastLines.pop_back();
    byDepth.emplace_back(lastLines.size(), index);
    lastLines.push_back(fold.lastLine);
  }
  llvm::sort(byDepth);
  byDepth.truncate(count);
  llvm::sort(byDepth, llvm::less_second());
  std::vector<Fold> kept;
  kept.reserve(count);
  for (size_t index : llvm::make_second_range(byDepth))
    kept.push_back(std::move(folds[index]));
  folds = std::move(kept);
}

std::vector<Fold> loopmap::getFolds(const Document &document, size_t limit) {
  std::vector<Fold> folds = FoldFinder(document).run();
  if (folds.size() > limit)
    keepOutermost(folds, limit);
  return folds;
}
