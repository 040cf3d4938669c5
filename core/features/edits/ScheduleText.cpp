//===- ScheduleText.cpp - Schedules of ops on tensors, as edits -----------===//

#include "core/features/edits/ScheduleText.h"
#include "core/compile/fusion/ScheduleAttr.h"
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

/// The token that names the schedule, in any dictionary of the op.
static std::optional<size_t> findScheduleKey(const SyntaxTree &tree) {
  std::optional<size_t> key;
  tree.forEachOwnToken(tree.all.front(), [&](size_t token) {
    if (!key && tree.spell(token).trim('"') == scheduleAttrName)
      key = token;
  });
  return key;
}

/// A linalg op has its attributes before `ins`.
static std::optional<TextEdit> addAttribute(const SyntaxTree &tree,
                                            const std::string &entry) {
  size_t token = 0;
  while (!tree.tokens[token].is('{') && tree.spell(token) != "ins") {
    if (tree.tokens[token].kind == Token::End)
      return std::nullopt;
    token = tree.skipGroup(token);
  }
  TextRange place = tree.tokens[token].range;
  if (!tree.tokens[token].is('{'))
    return TextEdit{{place.begin, place.begin}, "{" + entry + "} "};
  return TextEdit{{place.end, place.end},
                  tree.tokens[token + 1].is('}') ? entry : entry + ", "};
}

static SmallVector<std::string> listComments(const SyntaxTree &tree,
                                             size_t first, size_t end) {
  SmallVector<std::string> comments;
  for (size_t token : llvm::seq(first, end))
    tree.forEachComment(token, [&](TextRange comment) {
      comments.emplace_back(comment.in(tree.text).rtrim());
    });
  return comments;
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
  std::string entry = (scheduleAttrName + " = " + value).str();
  std::optional<TextEdit> edit;
  SmallVector<std::string> comments;
  // An old schedule may be no dictionary, or stand behind an alias.
  if (!op->hasAttr(scheduleAttrName)) {
    edit = addAttribute(tree, entry);
    comments = wrapAsComment(reasons);
  } else if (auto key = findScheduleKey(tree);
             key && tree.tokens[*key + 2].is('{')) {
    size_t end = tree.skipGroup(*key + 2);
    edit = {tree.getRange(*key, end), entry};
    // The reasons of the earlier choice are the user's text by now.
    comments = listComments(tree, *key + 1, end);
  }
  if (!edit || edit->range.in(tree.text) == entry)
    return {};
  edit->range = {name.begin + edit->range.begin, name.begin + edit->range.end};
  if (comments.empty())
    return {*edit};
  return {insertBefore(unit, op, comments), *edit};
}
