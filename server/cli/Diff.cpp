//===- Diff.cpp - Changes as a unified diff -------------------------------===//

#include "server/cli/Diff.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

using namespace loopmap;

static constexpr size_t contextLines = 3;
static constexpr size_t editedLine = -1;

/// Each line keeps its ending. The last has none, and may be empty.
static std::vector<StringRef> splitLines(StringRef text) {
  std::vector<StringRef> lines;
  for (size_t length; (length = text.find('\n') + 1) != 0;
       text = text.drop_front(length))
    lines.push_back(text.take_front(length));
  lines.push_back(text);
  return lines;
}

/// Given each line's number in the original, gives the same after `edits`.
static std::vector<size_t> followEdits(ArrayRef<size_t> origins, StringRef text,
                                       ArrayRef<TextEdit> edits) {
  std::vector<size_t> result;
  size_t offset = 0, line = 0, copied = 0;
  auto moveTo = [&](size_t to) {
    line += text.slice(offset, to).count('\n');
    offset = to;
  };
  for (const TextEdit &edit : edits) {
    moveTo(edit.range.begin);
    if (copied <= line) {
      llvm::append_range(result, origins.slice(copied, line - copied));
      result.push_back(editedLine);
    }
    result.insert(result.end(), llvm::count(edit.text, '\n'), editedLine);
    moveTo(edit.range.end);
    copied = line + 1;
  }
  llvm::append_range(result, origins.drop_front(copied));
  return result;
}

namespace {
struct DiffLine {
  char sign;
  StringRef text;
};
} // namespace

static std::vector<DiffLine> mergeLines(ArrayRef<StringRef> before,
                                        ArrayRef<StringRef> after,
                                        ArrayRef<size_t> origins) {
  std::vector<DiffLine> lines;
  auto add = [&](char sign, ArrayRef<StringRef> texts) {
    for (StringRef text : texts)
      if (!text.empty())
        lines.push_back({sign, text});
  };
  size_t nextBefore = 0, nextAfter = 0;
  for (auto [index, origin] : llvm::enumerate(origins)) {
    if (origin == editedLine)
      continue;
    add('-', before.slice(nextBefore, origin - nextBefore));
    add('+', after.slice(nextAfter, index - nextAfter));
    add(' ', after[index]);
    nextBefore = origin + 1;
    nextAfter = index + 1;
  }
  add('-', before.drop_front(nextBefore));
  add('+', after.drop_front(nextAfter));
  return lines;
}

static size_t countLinesWithout(char sign, ArrayRef<DiffLine> lines) {
  return llvm::count_if(
      lines, [&](const DiffLine &line) { return line.sign != sign; });
}

static void printHunks(raw_ostream &os, ArrayRef<DiffLine> lines) {
  auto isChange = [](const DiffLine &line) { return line.sign != ' '; };
  size_t lineBefore = 1, lineAfter = 1;
  while (true) {
    size_t first = llvm::find_if(lines, isChange) - lines.begin();
    if (first == lines.size())
      return;
    size_t skipped = first - std::min(first, contextLines);
    size_t last = first;
    for (size_t i = first; i < lines.size() && i <= last + 2 * contextLines;
         ++i)
      if (isChange(lines[i]))
        last = i;
    ArrayRef<DiffLine> hunk =
        lines.take_front(last + contextLines + 1).drop_front(skipped);
    size_t sizeBefore = countLinesWithout('+', hunk);
    size_t sizeAfter = countLinesWithout('-', hunk);
    os << "@@ -" << lineBefore + skipped << "," << sizeBefore << " +"
       << lineAfter + skipped << "," << sizeAfter << " @@\n";
    for (auto [sign, text] : hunk) {
      if (sign != ' ')
        os.changeColor(sign == '-' ? raw_ostream::RED : raw_ostream::GREEN);
      os << sign << text.rtrim('\n');
      if (sign != ' ')
        os.resetColor();
      os << (text.ends_with('\n') ? "\n" : "\n\\ No newline at end of file\n");
    }
    lineBefore += skipped + sizeBefore;
    lineAfter += skipped + sizeAfter;
    lines = lines.drop_front(skipped + hunk.size());
  }
}

/// Git writes a name as a C string if it has anything but plain ASCII.
static std::string quoteAsGit(StringRef name) {
  std::string escaped;
  for (unsigned char c : name) {
    if (size_t at = StringRef("\a\b\t\n\v\f\r\"\\").find(c);
        at != StringRef::npos)
      escaped += {'\\', "abtnvfr\"\\"[at]};
    else if (!llvm::isPrint(c))
      escaped +=
          {'\\', char('0' + c / 64), char('0' + c / 8 % 8), char('0' + c % 8)};
    else
      escaped += c;
  }
  return escaped == name ? escaped : '"' + escaped + '"';
}

void loopmap::printDiff(raw_ostream &os, StringRef name, StringRef text,
                        ArrayRef<std::vector<TextEdit>> rounds) {
  std::vector<StringRef> before = splitLines(text);
  auto numbers = llvm::seq(before.size());
  std::vector<size_t> origins(numbers.begin(), numbers.end());
  std::string current = text.str();
  for (ArrayRef<TextEdit> edits : rounds) {
    origins = followEdits(origins, current, edits);
    current = applyEdits(current, edits);
  }
  // A tab marks the end of a name that has spaces.
  name.consume_front("/");
  name.consume_front("./");
  StringRef ending = name.contains(' ') ? "\t\n" : "\n";
  os << "--- " << quoteAsGit("a/" + name.str()) << ending << "+++ "
     << quoteAsGit("b/" + name.str()) << ending;
  printHunks(os, mergeLines(before, splitLines(current), origins));
}

static std::vector<uint64_t> hashLines(ArrayRef<StringRef> lines,
                                       bool masksNumbers) {
  std::vector<uint64_t> hashes;
  for (StringRef line : lines) {
    std::string masked;
    bool isInNumber = false;
    for (char c : line) {
      isInNumber =
          llvm::isDigit(c) && (isInNumber || StringRef(masked).ends_with("%") ||
                               StringRef(masked).ends_with("%arg"));
      if (!isInNumber || !masksNumbers)
        masked += c;
    }
    hashes.push_back(llvm::hash_value(masked));
  }
  return hashes;
}

/// For each line of `after`, its number in `before`, by a longest common
/// subsequence.
static std::vector<size_t> matchLines(ArrayRef<uint64_t> before,
                                      ArrayRef<uint64_t> after) {
  std::vector<size_t> origins(after.size(), editedLine);
  size_t first = 0, rows = before.size(), columns = after.size();
  for (; rows > 0 && columns > 0 && before[first] == after[first];
       --rows, --columns, ++first)
    origins[first] = first;
  for (; rows > 0 && columns > 0 &&
         before[first + rows - 1] == after[first + columns - 1];
       --rows, --columns)
    origins[first + columns - 1] = first + rows - 1;
  // Past this, all that lies between is shown as replaced.
  constexpr size_t maxCells = 16 << 20;
  if (rows * columns > maxCells)
    return origins;
  std::vector<uint16_t> lengths((rows + 1) * (columns + 1));
  auto length = [&](size_t row, size_t column) -> uint16_t & {
    return lengths[row * (columns + 1) + column];
  };
  for (size_t row : llvm::reverse(llvm::seq(rows)))
    for (size_t column : llvm::reverse(llvm::seq(columns)))
      length(row, column) =
          before[first + row] == after[first + column]
              ? length(row + 1, column + 1) + 1
              : std::max(length(row + 1, column), length(row, column + 1));
  for (size_t row = 0, column = 0; row < rows && column < columns;) {
    if (before[first + row] == after[first + column])
      origins[first + column++] = first + row++;
    else
      ++(length(row + 1, column) >= length(row, column + 1) ? row : column);
  }
  return origins;
}

void loopmap::printIrDiff(raw_ostream &os, StringRef before, StringRef after) {
  std::vector<StringRef> old = splitLines(before), current = splitLines(after);
  // Where nothing else differs, it is the operands that do.
  bool masksNumbers = hashLines(old, true) != hashLines(current, true);
  printHunks(os, mergeLines(old, current,
                            matchLines(hashLines(old, masksNumbers),
                                       hashLines(current, masksNumbers))));
}
