//===- Suppression.cpp - Comments that silence findings -------------------===//

#include "core/text/source/Document.h"
#include "core/text/syntax/SyntaxTree.h"
#include "server/config/Names.h"
#include "server/config/Settings.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace loopmap;

static constexpr StringLiteral directivePrefix = "loopmap:";
static constexpr StringLiteral announcement = "expected-";

namespace {

/// The ignore comments and the announced errors of a document. This runs on
/// every edit, so it reads only the lines at and around such comments.
class Suppressions {
public:
  Suppressions(const Document &document, std::vector<Finding> &faults);

  bool silences(const Finding &finding) const;
  /// Findings on the comments that silence none of `findings`.
  std::vector<Finding> findUnused(ArrayRef<Finding> findings,
                                  TextRange complete) const;

private:
  static constexpr size_t wholeFile = -1;

  struct SplitLine {
    StringRef code;
    /// From `//` on.
    StringRef comment;
  };

  /// A rule in a comment's list.
  struct Ignore {
    size_t line;
    StringRef rule, list;
  };

  TextRange getRange(StringRef part) const {
    return {size_t(part.begin() - text.begin()),
            size_t(part.end() - text.begin())};
  }
  Fix getRemoval(const Ignore &ignore) const;
  SplitLine split(size_t line) const;
  bool announces(size_t line) const {
    return split(line).comment.contains(announcement);
  }
  void readComment(size_t line);
  void readDirective(StringRef directive, size_t line);
  void readAnnouncement(StringRef rest, size_t line);
  size_t findOpEnd(size_t line);
  void findAnnouncedOps();
  void addFault(StringRef place, std::string message, StringRef remedy = "");

  const Document &document;
  StringRef text;
  const LineIndex &lines;
  std::vector<Finding> &faults;
  /// The nearest lines that comments refer to. They only move down.
  size_t above = wholeFile, below = 0, nextCode = 0;
  std::vector<Ignore> ignores;
  std::set<std::pair<size_t, StringRef>> ignored;
  std::set<size_t> errorLines, warningLines;
  /// In order, and apart from each other.
  std::vector<TextRange> announcedOps;
  /// The last item that an error was announced in.
  const Item *announcedItem = nullptr;
  std::optional<SyntaxTree> announcedTree;
  std::set<uint32_t> failingChunks;
};

} // namespace

Suppressions::Suppressions(const Document &document,
                           std::vector<Finding> &faults)
    : document(document), text(document.getText()), lines(document.getLines()),
      faults(faults) {
  size_t lineEnd = 0;
  for (size_t slashes : document.getSlashPairs()) {
    if (slashes < lineEnd)
      continue;
    size_t line = lines.getLine(slashes);
    lineEnd = lines.getLineRange(line).end;
    StringRef rest = text.slice(slashes, lineEnd);
    if (rest.contains(directivePrefix) || rest.contains(announcement))
      readComment(line);
  }
  findAnnouncedOps();
}

bool Suppressions::silences(const Finding &finding) const {
  size_t offset = finding.range.begin;
  if (ignored.contains({wholeFile, finding.rule}) ||
      ignored.contains({lines.getLine(offset), finding.rule}))
    return true;
  if (finding.severity != Severity::Error && finding.rule != "unknown-dialect")
    return finding.rule == "syntax" &&
           warningLines.contains(lines.getLine(offset));
  auto op = llvm::partition_point(
      announcedOps, [&](TextRange range) { return range.end < offset; });
  const Unit *unit = document.findUnit(offset);
  return (op != announcedOps.end() && op->begin <= offset) ||
         (unit && failingChunks.contains(unit->chunk));
}

Suppressions::SplitLine Suppressions::split(size_t line) const {
  TextRange range = lines.getLineRange(line);
  Lexer lexer(text.take_front(range.end), range.begin);
  size_t codeEnd = range.begin;
  for (Token token = lexer.next();
       token.kind != Token::End && token.kind != Token::ChunkMarker;
       token = lexer.next())
    codeEnd = token.range.end;
  StringRef rest = text.slice(codeEnd, range.end);
  return {text.slice(range.begin, codeEnd), rest.substr(rest.find("//"))};
}

void Suppressions::readComment(size_t line) {
  StringRef comment = split(line).comment;
  for (StringRef part : llvm::split(comment, "//")) {
    if (part = part.trim(); !part.consume_front(directivePrefix))
      continue;
    nextCode = std::max(nextCode, line);
    while (nextCode < lines.getLineCount() && split(nextCode).code.empty())
      ++nextCode;
    readDirective(part.ltrim(), nextCode);
  }
  if (!comment.contains(announcement))
    return;
  // Announcements on neighbouring lines all refer past each other.
  if (below <= line) {
    for (above = line - 1; above < line && announces(above);)
      --above;
    for (below = line + 1; below < lines.getLineCount() && announces(below);)
      ++below;
  }
  for (StringRef rest : llvm::drop_begin(llvm::split(comment, announcement)))
    readAnnouncement(rest, line);
}

void Suppressions::addFault(StringRef place, std::string message,
                            StringRef remedy) {
  TextRange range = getRange(place);
  faults.push_back(
      {"invalid-ignore", Severity::Warning, range, std::move(message)});
  if (!remedy.empty())
    faults.back().fixes.push_back(
        {("Change to " + remedy).str(), false, {{range, remedy.str()}}});
}

void Suppressions::readDirective(StringRef directive, size_t line) {
  StringRef verb =
      directive.take_while([](char c) { return llvm::isAlpha(c) || c == '-'; });
  StringRef rest = directive.drop_front(verb.size()).ltrim();
  bool hasList = rest.consume_front("[") && rest.contains(']');
  if (!hasList) {
    // Anything else is prose, or the expected output in a test.
    if (verb.starts_with("ignore"))
      addFault(verb, "this comment names no rule, so it silences nothing; "
                     "write 'ignore[RULE]' or 'ignore-file[RULE]'");
    return;
  }
  auto isAmong = [&](StringRef what, StringRef name,
                     ArrayRef<StringRef> names) {
    llvm::Error error = findName(what, name, names).takeError();
    if (!error)
      return true;
    addFault(name, toString(std::move(error)), findClosestName(name, names));
    return false;
  };
  if (!isAmong("directive", verb, {"ignore", "ignore-file"}))
    return;
  if (verb != "ignore")
    line = wholeFile;
  StringRef list = rest.split(']').first;
  for (StringRef rule : llvm::split(list, ',')) {
    if (!isAmong("rule", rule.trim(), getRuleIds()))
      continue;
    ignores.push_back({line, rule.trim(), list});
    ignored.insert({line, rule.trim()});
  }
}

Fix Suppressions::getRemoval(const Ignore &ignore) const {
  TextRange list = getRange(ignore.list), range = getRange(ignore.rule);
  if (ignore.list.contains(',')) {
    if (size_t comma = text.take_front(list.end).find(',', range.end);
        comma != StringRef::npos)
      range.end = text.find_first_not_of(" \t", comma + 1);
    else
      range.begin = text.take_front(range.begin).rfind(',');
    return {("Remove " + ignore.rule + " from the comment").str(),
            false,
            {{range, ""}}};
  }
  size_t line = lines.getLine(list.begin);
  TextRange whole = lines.getLineRange(line);
  whole.begin = std::max(whole.begin, getByteOrderMarkSize(text));
  range = {
      text.take_front(list.begin).rfind("//"),
      std::min(text.take_front(whole.end).find("//", list.end), whole.end)};
  if (range.end == whole.end)
    range.begin = text.take_front(range.begin).rtrim(" \t").size();
  if (range == whole && line + 1 < lines.getLineCount())
    range.end = lines.getLineRange(line + 1).begin;
  return {"Remove the comment", false, {{range, ""}}};
}

/// Whether other rules may not have run because of this finding.
static bool stopsOtherRules(const Finding &finding) {
  static constexpr StringRef rules[] = {
      "syntax",
      "unknown-dialect",
      "input-limit",
#define MAPPING_RULE(id, function) id,
#include "core/features/rules/Rules.def"
  };
  return llvm::is_contained(rules, finding.rule);
}

std::vector<Finding> Suppressions::findUnused(ArrayRef<Finding> findings,
                                              TextRange complete) const {
  if (ignores.empty() || document.getRejection())
    return {};
  std::set<std::pair<size_t, StringRef>> used;
  std::set<const Unit *> uncheckedUnits;
  std::set<uint32_t> uncheckedChunks;
  for (const Finding &finding : findings) {
    used.insert({wholeFile, finding.rule});
    used.insert({lines.getLine(finding.range.begin), finding.rule});
    const Unit *unit = document.findUnit(finding.range.begin);
    if (!unit || !stopsOtherRules(finding))
      continue;
    uncheckedUnits.insert(unit);
    // A broken alias or module takes the functions that need it along.
    if (document.getItems()[unit->ownItems.front()].kind != Item::Symbol)
      uncheckedChunks.insert(unit->chunk);
  }
  auto wasChecked = [&](size_t line) {
    if (line == wholeFile)
      return uncheckedUnits.empty() && complete.begin == 0 &&
             complete.end >= text.size();
    if (line == lines.getLineCount())
      return true;
    TextRange range = lines.getLineRange(line);
    const Unit *unit = document.findUnit(range.end);
    return complete.touches(range.begin) && complete.touches(range.end) &&
           !(unit && (uncheckedUnits.contains(unit) ||
                      uncheckedChunks.contains(unit->chunk)));
  };

  std::vector<Finding> unused;
  for (const Ignore &ignore : ignores)
    if (ignore.rule != unusedIgnoreRule &&
        !used.contains({ignore.line, ignore.rule}) &&
        !ignored.contains({ignore.line, unusedIgnoreRule}) &&
        wasChecked(ignore.line))
      unused.push_back(
          {.rule = unusedIgnoreRule.str(),
           .severity = Severity::Info,
           .range = getRange(ignore.rule),
           .message = llvm::formatv(
               "there is no {0} finding {1} for this comment to silence",
               ignore.rule,
               ignore.line == wholeFile ? "in the file" : "on the line"),
           .fixes = {getRemoval(ignore)}});
  return unused;
}

void Suppressions::readAnnouncement(StringRef rest, size_t line) {
  bool isError = rest.consume_front("error");
  if (!isError && !rest.consume_front("warning"))
    return;
  rest.consume_front("-re");
  rest = rest.ltrim();
  size_t distance;
  if (rest.consume_front("@above"))
    line = above;
  else if (rest.consume_front("@below"))
    line = below;
  else if (rest.consume_front("@+") && !rest.consumeInteger(10, distance))
    line += distance;
  else if (rest.consume_front("@-") && !rest.consumeInteger(10, distance))
    line -= distance;
  if (line < lines.getLineCount() && rest.ltrim().starts_with("{{"))
    (isError ? errorLines : warningLines).insert(line);
}

/// The end of the line on which the op that starts on `line` ends, and all that
/// opens there is closed. A bracket that never is does not count.
size_t Suppressions::findOpEnd(size_t line) {
  TextRange range = lines.getLineRange(line);
  std::optional<uint32_t> index = document.findItem(range.end);
  if (!index || document.getItems()[*index].range.end < range.begin)
    return range.end;
  auto extendTo = [&](size_t offset) {
    range.end =
        std::max(range.end, lines.getLineRange(lines.getLine(offset)).end);
  };
  const Item &item = document.getItems()[*index];
  if (const UnitTable::Scope *body = document.getUnitTable().getBody(*index);
      body && body->end != UnitTable::none)
    extendTo(document.getItems()[body->end].range.end);
  if (std::exchange(announcedItem, &item) != &item)
    announcedTree.emplace(item.range.in(text), SyntaxTree::Values::Unbound);
  const SyntaxTree &tree = *announcedTree;
  size_t start = item.range.begin;
  size_t first = tree.findToken(std::max(range.begin, start) - start);
  if (const Statement *op = tree.findAt(tree.tokens[first].range.begin);
      op && op->first == first && !tree.isMissing(op->end - 1) &&
      start + tree.tokens[first].range.begin < range.end)
    extendTo(start + tree.getRange(*op).end);
  for (size_t token = first; tree.tokens[token].kind != Token::End &&
                             start + tree.tokens[token].range.begin < range.end;
       token = tree.skipGroup(token))
    if (size_t last = tree.skipGroup(token) - 1; !tree.isMissing(last))
      extendTo(start + tree.tokens[last].range.begin);
  return range.end;
}

void Suppressions::findAnnouncedOps() {
  for (size_t line : errorLines) {
    size_t begin = lines.getLineRange(line).begin;
    // MLIR reports at an op's first line; a finding may be anywhere in the op.
    if (announcedOps.empty() || announcedOps.back().end < begin)
      announcedOps.push_back({begin, findOpEnd(line)});
    // A script reports at itself what is wrong with the loops that it maps.
    if (const Unit *unit = document.findUnit(lines.getLineRange(line).end);
        unit && split(line).code.contains("transform.gpu."))
      failingChunks.insert(unit->chunk);
  }
}

void loopmap::applySettings(const Settings &settings, const Document &document,
                            std::vector<Finding> &findings,
                            TextRange complete) {
  Suppressions suppressions(document, findings);
  llvm::append_range(findings, suppressions.findUnused(findings, complete));
  llvm::erase_if(findings, [&](const Finding &finding) {
    auto set = settings.severities.find(finding.rule);
    return (set != settings.severities.end() && !set->second) ||
           suppressions.silences(finding);
  });
  for (Finding &finding : findings)
    if (auto set = settings.severities.find(finding.rule);
        set != settings.severities.end())
      finding.severity = *set->second;
  llvm::stable_sort(findings, [](const Finding &a, const Finding &b) {
    return a.range.begin < b.range.begin;
  });
}
