//===- Suppression.cpp - Comments that silence findings -------------------===//

#include "server/config/Names.h"
#include "server/config/Settings.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace loopmap;

static constexpr StringLiteral directivePrefix = "loopmap:";
static constexpr StringLiteral announcement = "expected-error";

/// This runs on every edit. Slashes are rare in IR, and the search for one byte
/// is far quicker than that for a word.
static bool hasMarkedComment(StringRef text) {
  for (size_t at = text.find('/'); at != StringRef::npos;) {
    size_t end = text.find('\n', at);
    StringRef rest = text.slice(at, end);
    if (rest.contains(directivePrefix) || rest.contains(announcement))
      return true;
    at = text.find('/', end);
  }
  return false;
}

namespace {

struct ScannedLine {
  size_t begin;
  StringRef code;
  /// From `//` on.
  StringRef comment;
  /// The last line of what starts here: where its brackets are closed.
  size_t last;
  /// The lines of its `// -----` chunk start here.
  size_t chunk;

  bool hasCode() const { return !code.trim().empty(); }
};

/// The ignore comments and the announced errors of a text.
class Suppressions {
public:
  Suppressions(StringRef text, std::vector<Finding> &faults)
      : text(text), faults(faults) {
    if (!hasMarkedComment(text))
      return;
    scanLines();
    readComments();
  }

  bool silences(const Finding &finding) const {
    if (lines.empty())
      return false;
    size_t line =
        llvm::partition_point(lines,
                              [&](const ScannedLine &line) {
                                return line.begin <= finding.range.begin;
                              }) -
        lines.begin() - 1;
    if (ignored.contains({wholeFile, finding.rule}) ||
        ignored.contains({line, finding.rule}))
      return true;
    bool failsInMLIR = finding.severity == Severity::Error ||
                       finding.rule == "unknown-dialect";
    return failsInMLIR && (announcedUntil[line] > line ||
                           failingChunks.contains(lines[line].chunk));
  }

private:
  static constexpr size_t wholeFile = -1;

  void scanLines();
  void readComments();
  void readDirective(StringRef directive, size_t line);
  void readAnnouncement(StringRef rest, size_t line, size_t above,
                        size_t below);
  void addFault(StringRef place, std::string message, StringRef remedy = "");

  StringRef text;
  std::vector<Finding> &faults;
  std::vector<ScannedLine> lines;
  std::set<std::pair<size_t, StringRef>> ignored;
  /// One past the last line of the announced ops that start at or above a line.
  std::vector<size_t> announcedUntil;
  std::set<size_t> failingChunks;
};

} // namespace

void Suppressions::scanLines() {
  SmallVector<size_t> openedOn;
  size_t chunk = 0;
  for (StringRef line : llvm::split(text, '\n')) {
    size_t number = lines.size();
    size_t begin = number ? lines.back().comment.end() - text.begin() + 1 : 0;
    if (number == 0)
      line.consume_front("\xEF\xBB\xBF");
    bool inString = false;
    size_t at = 0;
    for (; at < line.size(); ++at) {
      char c = line[at];
      if (c == '"')
        inString = !inString;
      else if (inString)
        at += c == '\\';
      else if (line.substr(at).starts_with("//"))
        break;
      else if (c == '(' || c == '[' || c == '{')
        openedOn.push_back(number);
      else if ((c == ')' || c == ']' || c == '}') && !openedOn.empty())
        if (size_t opener = openedOn.pop_back_val(); opener != number)
          lines[opener].last = number;
    }
    if (line.substr(at).starts_with("// -----")) {
      chunk = number;
      openedOn.clear();
    }
    lines.push_back(
        {begin, line.take_front(at), line.substr(at), number, chunk});
  }
  // A closing line may open the op's next region, or its attributes.
  for (ScannedLine &line : llvm::reverse(lines))
    line.last = lines[line.last].last;
}

void Suppressions::readComments() {
  auto announces = [&](size_t line) {
    return lines[line].comment.contains("expected-");
  };
  // The nearest lines that comments refer to. The list only moves down.
  size_t above = lines.size(), below = 0, nextCode = 0;
  announcedUntil.resize(lines.size());
  for (auto [number, line] : llvm::enumerate(lines)) {
    while (below < lines.size() && (below <= number || announces(below)))
      ++below;
    while (nextCode < lines.size() &&
           (nextCode < number || !lines[nextCode].hasCode()))
      ++nextCode;

    for (StringRef part : llvm::split(line.comment, "//"))
      if (part = part.trim(); part.consume_front(directivePrefix))
        readDirective(part.ltrim(), nextCode);
    for (StringRef rest :
         llvm::drop_begin(llvm::split(line.comment, announcement)))
      readAnnouncement(rest, number, above, below);
    if (!announces(number))
      above = number;
  }
  for (size_t line = 1; line < lines.size(); ++line)
    announcedUntil[line] =
        std::max(announcedUntil[line], announcedUntil[line - 1]);
}

void Suppressions::addFault(StringRef place, std::string message,
                            StringRef remedy) {
  TextRange range{size_t(place.begin() - text.begin()),
                  size_t(place.end() - text.begin())};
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
  for (StringRef rule : llvm::split(rest.split(']').first, ','))
    if (isAmong("rule", rule.trim(), getRuleIds()))
      ignored.insert({verb == "ignore" ? line : wholeFile, rule.trim()});
}

void Suppressions::readAnnouncement(StringRef rest, size_t line, size_t above,
                                    size_t below) {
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
  if (line >= lines.size() || !rest.ltrim().starts_with("{{"))
    return;
  // MLIR reports at an op's first line; a finding may be anywhere in the op.
  announcedUntil[line] = lines[line].last + 1;
  // A script reports at itself what is wrong with the loops that it maps.
  if (lines[line].code.contains("transform.gpu."))
    failingChunks.insert(lines[line].chunk);
}

void loopmap::applySettings(const Settings &settings, StringRef text,
                            std::vector<Finding> &findings) {
  Suppressions suppressions(text, findings);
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
