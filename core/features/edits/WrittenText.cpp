//===- WrittenText.cpp - Carries the user's text over to printed code -----===//

#include "core/features/edits/WrittenText.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/text/recovery/Releases.h"
#include "core/text/source/Foreign.h"
#include "core/text/source/Insertion.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace loopmap;

void loopmap::forEachOuterToken(StringRef text, TextRange range,
                                function_ref<void(Token)> visit) {
  Lexer lexer(text.take_front(range.end), range.begin);
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next()) {
    if (token.kind == Token::AliasName &&
        text.slice(token.range.end, range.end).starts_with('<')) {
      int depth = 0;
      do {
        Token inner = lexer.next();
        depth = inner.kind == Token::End
                    ? 0
                    : depth + inner.is('<') - inner.is('>');
        token.range.end = inner.range.end;
      } while (depth != 0);
    }
    visit(token);
  }
}

SmallVector<StringRef> loopmap::splitPrintedLines(StringRef printed) {
  printed = printed.rtrim();
  SmallVector<StringRef> lines;
  size_t begin = 0, gap = 0;
  forEachOuterToken(printed, {0, printed.size()}, [&](Token token) {
    for (size_t at :
         llvm::seq(std::exchange(gap, token.range.end), token.range.begin))
      if (printed[at] == '\n')
        lines.push_back(printed.slice(std::exchange(begin, at + 1), at));
  });
  lines.push_back(printed.substr(begin));
  return lines;
}

std::string loopmap::writeAsInUnit(const ParsedUnit &unit, StringRef printed,
                                   unsigned release) {
  std::string text = writeForRelease(printed, release);
  return unit.isPatched() ? restoreForeignValues(text) : text;
}

bool loopmap::hasOpsAtTheirLines(const PrintedCode &printed) {
  SmallVector<StringRef> lines = splitPrintedLines(printed.text);
  return llvm::all_of(printed.lines, [&](const auto &entry) {
    size_t index = entry.second.first - 1;
    return index < lines.size() &&
           lines[index].contains(entry.first->getName().stripDialect());
  });
}

namespace {
/// What a printed line gets from the text that it replaces.
struct LineExtras {
  SmallVector<StringRef, 0> above;
  std::string after;
  /// An unchanged op, whose text stands for the lines that it is printed in.
  Operation *unchanged = nullptr;
  /// That text, with the names that its values have now.
  std::string text;
  bool startsOp = false;
};

class TextMerger {
public:
  TextMerger(const ParsedUnit &unit, const PrintedCode &printed,
             const Origins &origins, size_t numClosing)
      : unit(unit), printed(printed), origins(origins), text(unit.getText()),
        lines(splitPrintedLines(printed.text)) {
    lines.pop_back_n(numClosing);
    extras.resize(lines.size());
    for (auto [op, start] : printed.lines)
      if (start.first <= lines.size())
        extras[start.first - 1].startsOp = true;
  }

  FailureOr<SmallVector<std::string>> run(TextRange replaced,
                                          size_t numOpening);

private:
  bool isUnchanged(Operation *copy, Operation *original) const;
  std::optional<std::string> renameValues(Operation *copy, Operation *original,
                                          StringRef line) const;
  LogicalResult placeOps();
  void placeGap(size_t begin, size_t end);
  void placeGaps(TextRange replaced);
  size_t findLine(size_t offset) const;
  size_t findEnd(size_t first) const;

  const ParsedUnit &unit;
  const PrintedCode &printed;
  const Origins &origins;
  StringRef text;
  SmallVector<StringRef> lines;
  std::vector<LineExtras> extras;
  /// For each offset that an op comes from, the line that best stands for it.
  std::map<size_t, size_t> places;
  SmallVector<TextRange> kept;
};
} // namespace

bool TextMerger::isUnchanged(Operation *copy, Operation *original) const {
  auto haveSameName = [&](Value mine, Value theirs) {
    std::string name = unit.getName(theirs);
    return success(name.empty() || printed.getName(mine) == name);
  };
  bool definesTheSame = true;
  // The printer names blocks anew.
  return copy->getNumSuccessors() == 0 &&
         OperationEquivalence::isEquivalentTo(
             copy, original, haveSameName,
             [&](Value mine, Value theirs) {
               definesTheSame &= succeeded(haveSameName(mine, theirs));
             },
             OperationEquivalence::IgnoreLocations) &&
         definesTheSame;
}

/// Whether only the names of its values set `copy` apart from `original`.
static bool isRenamed(Operation *copy, Operation *original) {
  return copy->getNumRegions() == 0 && copy->getNumSuccessors() == 0 &&
         copy->getAttrDictionary() == original->getAttrDictionary() &&
         copy->getOperandTypes() == original->getOperandTypes() &&
         copy->getResultTypes() == original->getResultTypes();
}

/// The user's text of an op is better than MLIR's, which has no aliases, and
/// cannot show an op of another project.
std::optional<std::string> TextMerger::renameValues(Operation *copy,
                                                    Operation *original,
                                                    StringRef line) const {
  if (!isRenamed(copy, original) || (isStandIn(copy) && !findDeclaration(copy)))
    return std::nullopt;
  auto dropZero = [](StringRef name) {
    name.consume_back("#0");
    return name;
  };
  llvm::StringMap<std::string> names;
  for (auto [old, value] :
       llvm::zip(original->getOperands(), copy->getOperands()))
    if (std::string name = printed.getName(value);
        names.try_emplace(dropZero(unit.getName(old)), name).first->second !=
        name)
      return std::nullopt;
  TextRange range = unit.getRange(original);
  size_t name = unit.getNameRange(original).begin;
  // The results are grouped as MLIR prints them, however they were written.
  std::string result;
  if (copy->getNumResults() != 0)
    result = (line.ltrim().split(" = ").first + " = ").str();
  llvm::StringSet<> unseen(llvm::from_range, names.keys());
  forEachOuterToken(text, {name, range.end}, [&](Token token) {
    auto renamed = names.find(dropZero(token.range.in(text)));
    if (renamed == names.end())
      return;
    result +=
        text.slice(std::exchange(name, token.range.end), token.range.begin);
    result += renamed->second;
    unseen.erase(renamed->first());
  });
  if (!unseen.empty())
    return std::nullopt;
  return result + text.slice(name, range.end).str();
}

LogicalResult TextMerger::placeOps() {
  DenseSet<size_t> settled;
  WalkResult walk = printed.holder->getRegion(0).walk<WalkOrder::PreOrder>(
      [&](Operation *op) {
        Operation *original = origins.find(op);
        auto line = printed.lines.find(op);
        if (!original || line == printed.lines.end() ||
            line->second.first > lines.size())
          return WalkResult::advance();
        // Of the ops that come from one, the first of its kind stands for it.
        size_t index = line->second.first - 1,
               from = unit.getNameRange(original).begin;
        bool isKin =
            op->getName() == original->getName() ||
            (op->getNumRegions() != 0 && original->getNumRegions() != 0);
        places.try_emplace(from, index);
        if (isKin && settled.insert(from).second)
          places[from] = index;
        std::optional<std::string> own;
        TextRange range = unit.getRange(original);
        // `call` stands for `func.call` only directly in a function.
        if (isKin && (unit.getNameRange(original).in(text).contains('.') ||
                      op->getParentOp()->getName() ==
                          original->getParentOp()->getName())) {
          if (isUnchanged(op, original)) {
            own = range.in(text);
          } else {
            own = renameValues(op, original, lines[index]);
            range.begin = from;
          }
        }
        if (own) {
          extras[index].unchanged = original;
          extras[index].text = std::move(*own);
          kept.push_back(range);
          return WalkResult::skip();
        }
        if (std::string location = origins.spellLocation(op); !location.empty())
          extras[findEnd(index)].after += " " + location;
        return isStandIn(op) ? WalkResult::interrupt() : WalkResult::advance();
      });
  for (const auto &[offset, comment] : origins.getComments())
    if (comment.quoted)
      kept.push_back(*comment.quoted);
  llvm::sort(kept);
  return failure(walk.wasInterrupted());
}

/// The last of the lines in which an op is printed.
size_t TextMerger::findEnd(size_t first) const {
  size_t depth = lines[first].find_first_not_of(' '), last = first;
  for (; last + 1 < lines.size(); ++last) {
    size_t own = lines[last + 1].find_first_not_of(' ');
    if (own < depth || (own == depth && extras[last + 1].startsOp))
      break;
  }
  return last;
}

/// That of the first op at or after `offset`, or else the last.
size_t TextMerger::findLine(size_t offset) const {
  auto place = places.lower_bound(offset);
  return place == places.end() ? lines.size() - 1 : place->second;
}

/// Places the comments and blank lines between two tokens.
void TextMerger::placeGap(size_t begin, size_t end) {
  const TextRange *around = llvm::partition_point(
      kept, [&](TextRange each) { return each.end <= begin; });
  if (around != kept.end() && around->begin < begin)
    begin = around->end;
  for (size_t at = begin; at < end;) {
    size_t lineEnd = std::min(text.find_first_of("\r\n", at), end);
    StringRef comment = text.slice(at, lineEnd).trim();
    size_t line = findLine(
        at == begin ? text.take_front(at).find_last_of("\r\n") + 1 : at);
    if (at != begin && lineEnd != end) {
      extras[line].above.push_back(comment);
    } else if (!comment.empty()) {
      // Other text may follow the last line.
      size_t last = extras[line].unchanged ? findEnd(line) : line;
      if (last + 1 == lines.size())
        extras[line].above.push_back(comment);
      else
        extras[last].after += " " + comment.str();
    }
    at = lineEnd + (text.substr(lineEnd).starts_with("\r\n") ? 2 : 1);
  }
}

void TextMerger::placeGaps(TextRange replaced) {
  Lexer lexer(text.take_front(replaced.end), replaced.begin);
  size_t gap = replaced.begin;
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next())
    if (token.kind != Token::ChunkMarker)
      placeGap(std::exchange(gap, token.range.end), token.range.begin);
}

FailureOr<SmallVector<std::string>> TextMerger::run(TextRange replaced,
                                                    size_t numOpening) {
  if (failed(placeOps()))
    return failure();
  placeGaps(replaced);
  for (const auto &[offset, comment] : origins.getComments())
    llvm::append_range(extras[findLine(offset)].above,
                       llvm::split(comment.text, '\n'));
  SmallVector<std::string> merged;
  for (size_t index = numOpening; index < lines.size(); ++index) {
    StringRef line = lines[index], indent = line.take_while(llvm::isSpace);
    for (StringRef comment : extras[index].above)
      merged.push_back(comment.empty() ? "" : (indent + comment).str());
    if (Operation *op = extras[index].unchanged) {
      TextRange range = unit.getRange(op);
      StringRef oldIndent = LineStyle::at(text, range.begin).indent;
      for (StringRef rest = extras[index].text; !rest.empty();) {
        StringRef own =
            rest.take_until([](char c) { return c == '\r' || c == '\n'; });
        rest = rest.substr(
            own.size() + (rest.substr(own.size()).starts_with("\r\n") ? 2 : 1));
        own.consume_front(oldIndent);
        merged.push_back(own.empty() ? "" : (indent + own).str());
      }
      index = findEnd(index);
    } else if (line.contains("distinct[")) {
      // The printer numbers these anew, so that two could become one.
      return failure();
    } else {
      merged.push_back(line.rtrim().str());
    }
    merged.back() += extras[index].after;
  }
  // A unit has placeholders for large constants.
  for (const UnitLayout::Segment &segment : unit.getLayout().getSegments())
    if (segment.glue.starts_with("dense_resource") &&
        (replaced.touches(segment.offset) ||
         llvm::any_of(merged, [&](StringRef line) {
           return line.contains(segment.glue);
         })))
      return failure();
  return merged;
}

FailureOr<SmallVector<std::string>>
loopmap::mergeWithWritten(const ParsedUnit &unit, TextRange replaced,
                          const PrintedCode &printed, const Origins &origins,
                          size_t numOpening, size_t numClosing) {
  return TextMerger(unit, printed, origins, numClosing)
      .run(replaced, numOpening);
}
