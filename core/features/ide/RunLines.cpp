//===- RunLines.cpp - Passes and their options in a RUN line --------------===//

#include "core/features/ide/RunLines.h"

#include "core/features/ide/Documentation.h"
#include "core/features/ide/PassReference.h"

#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

namespace {
/// What the word at the cursor is.
struct RunWord {
  enum class Kind { Other, Flag, PassInPipeline, Option, Value };

  Kind kind = Kind::Other;
  TextRange range;
  /// For an option and its value.
  std::optional<ReferenceEntry> pass;
  StringRef option;
};
} // namespace

static bool isInPassName(char c) {
  return llvm::isAlnum(c) || c == '-' || c == '_';
}

static StringRef takeLastWord(StringRef text) {
  return text.take_back(llvm::find_if_not(llvm::reverse(text), isInPassName) -
                        text.rbegin());
}

static std::optional<ReferenceEntry> findPass(StringRef name) {
  for (const ReferenceEntry &pass : getPassReferences())
    if (pass.name.ltrim('-') == name.ltrim('-'))
      return pass;
  return std::nullopt;
}

/// The command so far, with the RUN lines above that end in a backslash.
static std::string joinRunLines(StringRef text, TextRange comment, size_t end) {
  std::string command =
      text.slice(comment.begin, end).split("RUN:").second.str();
  for (StringRef above = text.take_front(comment.begin).rtrim();
       above.consume_back("\\");) {
    StringRef line = above.substr(above.find_last_of("\r\n") + 1);
    command.insert(0, line.split("RUN:").second);
    above = above.drop_back(line.size()).rtrim();
  }
  return command;
}

static RunWord findRunWord(StringRef text, TextRange comment, size_t offset) {
  RunWord word;
  if (!text.slice(comment.begin, offset).ltrim("/ \t").starts_with("RUN:"))
    return word;
  word.range = {offset - takeLastWord(text.take_front(offset)).size(),
                offset + text.substr(offset).take_while(isInPassName).size()};

  // Only the shell's last word counts, of the last command.
  std::string command = joinRunLines(text, comment, word.range.begin);
  size_t start = 0, program = 0;
  char quote = 0;
  for (auto [index, c] : llvm::enumerate(command)) {
    if (quote ? c == quote : c == '"' || c == '\'')
      quote = quote ? 0 : c;
    else if (!quote && c == '|')
      start = program = index + 1;
    else if (!quote && c == ' ')
      start = index + 1;
  }
  if (!StringRef(command).substr(program).ltrim().split(' ').first.contains(
          "opt"))
    return word;
  StringRef flag = StringRef(command).substr(start);
  if (flag.empty()) {
    word.kind = text.substr(word.range.begin).starts_with('-')
                    ? RunWord::Kind::Flag
                    : RunWord::Kind::Other;
    return word;
  }

  size_t brace = flag.find_last_of("{}");
  bool isInBraces = brace != StringRef::npos && flag[brace] == '{';
  if (!isInBraces && flag.contains('(')) {
    word.kind = RunWord::Kind::PassInPipeline;
    return word;
  }
  StringRef options =
      isInBraces ? flag.substr(brace + 1) : flag.split('=').second;
  word.pass = findPass(isInBraces ? takeLastWord(flag.take_front(brace))
                                  : flag.split('=').first.ltrim("\"'"));
  if (word.pass)
    word.kind =
        options.ends_with('=') ? RunWord::Kind::Value : RunWord::Kind::Option;
  if (word.kind == RunWord::Kind::Value)
    word.option = takeLastWord(text.take_front(word.range.begin - 1));
  return word;
}

Completions loopmap::completeRunLine(StringRef text, TextRange comment,
                                     size_t offset) {
  RunWord word = findRunWord(text, comment, offset);
  if (word.kind == RunWord::Kind::Other)
    return {{offset, offset}};
  Completions result{{word.range.begin, offset}};
  if (!word.pass) {
    for (const ReferenceEntry &pass : getPassReferences())
      result.items.push_back(
          {.kind = Completion::Kind::Symbol,
           .label =
               pass.name.drop_front(word.kind == RunWord::Kind::Flag ? 0 : 2)
                   .str(),
           .detail = pass.summary.str(),
           .documentation =
               describeReference(pass, DocumentationLength::Whole)});
    return result;
  }
  for (const ReferenceEntry::Part &option : word.pass->parts) {
    if (word.kind == RunWord::Kind::Option)
      result.items.push_back({.kind = Completion::Kind::Keyword,
                              .label = option.name.str(),
                              .detail = option.summary.str(),
                              .documentation = describePart(option)});
    else if (option.name == word.option)
      for (StringRef value : option.cases)
        result.items.push_back({Completion::Kind::EnumCase, value.str()});
  }
  return result;
}

std::optional<Hover> loopmap::describeRunLine(StringRef text, TextRange comment,
                                              size_t offset) {
  RunWord word = findRunWord(text, comment, offset);
  StringRef name = word.range.in(text);
  if (word.pass) {
    const ReferenceEntry::Part *option = word.pass->findPart(
        word.kind == RunWord::Kind::Value ? word.option : name);
    if (!option)
      return std::nullopt;
    return Hover{word.range,
                 llvm::formatv("Option `{0}` of `{1}`: {2}", option->name,
                               word.pass->name, describePart(*option))};
  }
  std::optional<ReferenceEntry> pass = findPass(name);
  if (!pass || word.kind == RunWord::Kind::Other)
    return std::nullopt;
  return Hover{word.range,
               describeReference(*pass, DocumentationLength::Whole)};
}
