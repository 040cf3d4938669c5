//===- ScheduleText.cpp - Schedules of ops on tensors, as edits -----------===//

#include "core/features/edits/ScheduleText.h"
#include "core/compile/fusion/ScheduleAttr.h"
#include "core/text/recovery/Releases.h"
#include "core/text/source/Foreign.h"
#include "core/text/source/Insertion.h"
#include "core/text/syntax/SyntaxTree.h"

#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

static SmallVector<std::string> wrapAsComment(ArrayRef<std::string> sentences) {
  constexpr size_t width = 90;
  SmallVector<std::string> lines;
  for (const std::string &sentence : sentences) {
    lines.emplace_back("//");
    for (StringRef word : llvm::split(sentence, ' ')) {
      if (lines.back().size() + word.size() >= width)
        lines.emplace_back("//  ");
      lines.back() += " " + word.str();
    }
  }
  return lines;
}

/// A linalg op has its attributes before `ins`.
static std::optional<TextEdit> placeScheduleAttr(const SyntaxTree &tree,
                                                 StringRef value) {
  std::string entry = (scheduleAttrName + " = " + value).str();
  size_t token = 0;
  while (!tree.tokens[token].is('{') && tree.spell(token) != "ins") {
    if (tree.tokens[token].kind == Token::End)
      return std::nullopt;
    token = tree.skipGroup(token);
  }
  TextRange place = tree.tokens[token].range;
  if (!tree.tokens[token].is('{'))
    return TextEdit{{place.begin, place.begin}, "{" + entry + "} "};
  size_t end = tree.skipGroup(token) - 1;
  for (size_t key = token + 1; key < end; key = tree.skipGroup(key)) {
    if (tree.spell(key).trim('"') != scheduleAttrName)
      continue;
    // Its value may be no dictionary, or stand behind an alias.
    if (!tree.tokens[key + 2].is('{'))
      return std::nullopt;
    return TextEdit{tree.getRange(key, tree.skipGroup(key + 2)), entry};
  }
  return TextEdit{{place.end, place.end},
                  end == token + 1 ? entry : entry + ", "};
}

std::vector<TextEdit> loopmap::setScheduleAttr(const ParsedUnit &unit,
                                               Operation *op, StringRef value,
                                               ArrayRef<std::string> reasons) {
  TextRange name = unit.getNameRange(op);
  if (op->getName().getDialectNamespace() != "linalg" ||
      name.in(unit.getText()).starts_with('"'))
    return {};
  SyntaxTree tree(unit.getText().slice(name.begin, unit.getRange(op).end),
                  SyntaxTree::Values::Unbound);
  std::optional<TextEdit> edit = placeScheduleAttr(tree, value);
  if (!edit || edit->range.in(tree.text) == edit->text)
    return {};
  edit->range = {name.begin + edit->range.begin, name.begin + edit->range.end};
  // The reasons of an earlier choice are the user's text by now.
  if (op->hasAttr(scheduleAttrName))
    return {*edit};
  return {insertBefore(unit, op, wrapAsComment(reasons)), *edit};
}

std::optional<TextEdit> loopmap::replaceFunction(const ParsedUnit &unit,
                                                 Operation *function,
                                                 Operation *scheduled,
                                                 unsigned release) {
  StringRef text = unit.getText();
  TextRange range = unit.getRange(function),
            inDocument = unit.getLayout().toDocument(range);
  // A unit leaves out the large constants of its function.
  if (unit.isPatched() || findStandIn(function) ||
      inDocument.end - inDocument.begin != range.end - range.begin)
    return std::nullopt;
  SmallVector<StringRef> comments;
  SyntaxTree tree(range.in(text), SyntaxTree::Values::Unbound);
  for (size_t token : llvm::seq(tree.tokens.size()))
    tree.forEachComment(token, [&](TextRange comment) {
      comments.push_back(comment.in(tree.text).rtrim());
    });

  std::string printed;
  llvm::raw_string_ostream os(printed);
  scheduled->print(os, OpPrintingFlags()
                           .useLocalScope()
                           .printNameLocAsPrefix()
                           .assumeVerified());
  printed = writeForRelease(printed, release);
  std::string indent = "\n" + LineStyle::at(text, range.begin).indent.str();
  auto [header, body] = StringRef(printed).rtrim().split('\n');
  std::string result = header.str();
  for (StringRef comment : comments)
    result += indent + "  " + comment.str();
  for (StringRef line : llvm::split(body, '\n'))
    result += indent + line.str();
  return TextEdit{range, result};
}
