//===- Reprint.cpp - A draft as an edit of the user's text ----------------===//

#include "core/features/edits/Reprint.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/features/edits/WrittenText.h"
#include "core/text/source/Foreign.h"
#include "core/text/source/Insertion.h"
#include "core/text/source/OpSyntax.h"
#include "core/text/syntax/SyntaxTree.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

// While a draft is printed, these stand for a value from outside, and for one
// that the user has numbered.
static constexpr llvm::StringLiteral capturePrefix = "loopmap.captured";
static constexpr llvm::StringLiteral numberPrefix = "loopmap.numbered";

static OpPrintingFlags getPrintingFlags() {
  return OpPrintingFlags()
      .useLocalScope()
      .printNameLocAsPrefix()
      .assumeVerified();
}

static std::string spellOperand(Value value, AsmState &state) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  value.printAsOperand(stream, state);
  return text;
}

/// These are printed anew, in the generic form that they are written in.
static void unmarkOpsWithRegions(Region &code) {
  code.walk([](Operation *op) {
    if (op->getNumRegions() != 0 && !isStandIn(op))
      op->removeDiscardableAttr(declaredAttrName);
  });
}

/// Visits each `%name`, without a `#N` after it.
static void forEachValueName(StringRef text, TextRange range,
                             function_ref<void(TextRange)> visit) {
  forEachOuterToken(text, range, [&](Token token) {
    if (token.kind == Token::ValueName)
      visit({token.range.begin,
             token.range.begin + token.range.in(text).split('#').first.size()});
  });
}

llvm::StringSet<> &Reprinter::getNamesIn(Region *region) {
  auto [entry, isNew] = namesInRegions.try_emplace(region);
  auto add = [&](ValueRange values) {
    for (Value value : values)
      entry->second.insert(StringRef(unit.getName(value)).split('#').first);
  };
  if (isNew) {
    for (Block &each : *region) {
      add(each.getArguments());
      for (Operation &op : each)
        add(op.getResults());
    }
  }
  return entry->second;
}

llvm::StringSet<> &Reprinter::getNamesOfFunction(Operation *inner) {
  Operation *function =
      inner->getParentWithTrait<OpTrait::IsIsolatedFromAbove>();
  auto [entry, isNew] = namesOfFunctions.try_emplace(function);
  StringRef text = unit.getText();
  if (isNew)
    forEachValueName(
        text,
        unit.getAsmState().getOpDef(function) ? unit.getRange(function)
                                              : TextRange{0, text.size()},
        [&](TextRange name) { entry->second.insert(name.in(text)); });
  return entry->second;
}

/// Prints one draft, and gives each of its values a name that is free.
class Reprinter::Namer {
public:
  Namer(Reprinter &all, const Draft &draft);

  PrintedCode print();

private:
  void disguiseNames();
  const std::string &choose(TextRange use);
  bool isTaken(StringRef name, bool isBeside) const;

  Reprinter &all;
  const Draft &draft;
  std::unique_ptr<AsmState> state;
  std::string printed;
  SmallVector<const llvm::StringSet<> *> visible;
  llvm::StringSet<> &ofFunction;
  /// What the draft's values are called, or want to be.
  llvm::StringSet<> inside, userNumbers;
  /// From the printed names to the final ones.
  llvm::StringMap<std::string> names;
};

Reprinter::Namer::Namer(Reprinter &all, const Draft &draft)
    : all(all), draft(draft),
      ofFunction(all.getNamesOfFunction(draft.written)) {
  for (Operation *op = draft.written;
       op->getBlock() && !op->hasTrait<OpTrait::IsIsolatedFromAbove>();
       op = op->getParentOp())
    visible.push_back(&all.getNamesIn(op->getParentRegion()));
}

/// The printer would number the values from outside, and spoil numbers.
void Reprinter::Namer::disguiseNames() {
  Region &region = draft.code.get().getRegion();
  auto disguise = [&](ValueRange values) {
    for (Value value : values)
      if (StringRef stem = getStem(value);
          !stem.empty() && llvm::isDigit(stem.front())) {
        userNumbers.insert(("%" + stem).str());
        value.setLoc(nameAfter(numberPrefix, stem, value.getLoc()));
      }
  };
  region.walk([&](Block *block) {
    disguise(block->getArguments());
    for (Operation &op : *block)
      disguise(op.getResults());
  });

  DenseMap<Value, Value> captures;
  visitUsedValuesDefinedAbove(region, region, [&](OpOperand *use) {
    Value value = use->get();
    auto [capture, isNew] = captures.try_emplace(value);
    if (isNew) {
      capture->second = region.addArgument(
          value.getType(), nameAfter(capturePrefix, Twine(captures.size()),
                                     UnknownLoc::get(value.getContext())));
      names[("%" + getStem(capture->second)).str()] =
          all.newNames.lookup_or(value, all.unit.getName(value));
    }
    use->set(capture->second);
  });
}

/// A name inside a region need only differ from those that it can see. One
/// beside the old op is seen by all that follows.
bool Reprinter::Namer::isTaken(StringRef name, bool isBeside) const {
  return isBeside ? ofFunction.contains(name)
                  : llvm::any_of(visible, [&](const auto *set) {
                      return set->contains(name);
                    });
}

const std::string &Reprinter::Namer::choose(TextRange use) {
  StringRef given = use.in(printed), stem = given.drop_front();
  auto [entry, isNew] = names.try_emplace(given);
  std::string &name = entry->second;
  if (!isNew)
    return name;
  StringRef before =
      StringRef(printed).take_front(use.begin).rsplit('\n').second;
  bool isBeside =
      before == "  " || (before.starts_with("  %") && !before.contains('='));
  bool isUsersNumber = stem.consume_front(numberPrefix);
  name = ("%" + stem).str();
  if (isTaken(name, isBeside) ||
      (isUsersNumber ? stem.contains('_') : userNumbers.contains(name))) {
    // A name that starts with a digit can only be a number.
    std::string base = name =
        (llvm::isDigit(stem.front()) ? "%v" : "%") + stem.str();
    for (size_t n = all.replacements.size() + 1;
         isTaken(name, isBeside) || !inside.insert(name).second; ++n)
      name = base + "_" + std::to_string(n);
  }
  ofFunction.insert(name);
  if (isBeside)
    all.getNamesIn(draft.written->getParentRegion()).insert(name);
  return name;
}

PrintedCode Reprinter::Namer::print() {
  disguiseNames();
  PrintedCode result{*draft.code, ""};
  state = std::make_unique<AsmState>(*draft.code, getPrintingFlags(),
                                     &result.lines);
  llvm::raw_string_ostream os(printed);
  draft.code.get()->print(os, *state);
  SmallVector<TextRange> uses;
  forEachValueName(printed, {printed.find('\n'), printed.size()},
                   [&](TextRange name) {
                     inside.insert(name.in(printed));
                     uses.push_back(name);
                   });
  auto spell = [this](Value value) { return spellOperand(value, *state); };
  result.getName = [this, spell](Value value) {
    std::string text = spell(value);
    StringRef name = StringRef(text).split('#').first;
    return names.lookup(name) + text.substr(name.size());
  };

  // A result keeps its name if it stays alone in its group.
  auto results = llvm::zip(draft.written->getResults(),
                           draft.getBody().getTerminator()->getOperands());
  for (auto [old, value] : results)
    if (std::string name = all.unit.getName(old);
        !name.empty() && !StringRef(name + spell(value)).contains('#'))
      names.try_emplace(spell(value), name);
  result.text =
      applyEdits(printed, llvm::map_to_vector(uses, [&](TextRange use) {
                   return TextEdit{use, choose(use)};
                 }));
  for (auto [old, value] : results) {
    std::string name = result.getName(value);
    if (name == all.unit.getName(old))
      continue;
    all.newNames[old] = name;
    for (TextRange use :
         findUses(all.unit, old, [](Operation *) { return true; }))
      all.uses.push_back({use, name});
  }
  return result;
}

/// How many lines, such as new constants, come before the first loop or launch.
static size_t countLinesBeforeLoop(ArrayRef<std::string> lines) {
  ArrayRef<std::string> outer =
      lines.take_until([](StringRef line) { return line.starts_with(' '); });
  if (outer.size() == lines.size())
    return 0;
  while (!outer.empty() && outer.back().empty())
    outer = outer.drop_back();
  return outer.empty() ? 0 : outer.size() - 1;
}

LogicalResult Reprinter::add(Draft draft) {
  unmarkOpsWithRegions(draft.code->getRegion());
  Origins origins(unit, draft.written, draft.code->getRegion());
  Namer namer(*this, draft);
  PrintedCode printed = namer.print();
  if (!hasOpsAtTheirLines(printed))
    return failure();
  printed.text = writeAsInUnit(unit, printed.text, release);
  TextRange range = unit.getRange(draft.written);
  // Leave out the draft's own lines, its yield and its indentation.
  bool hasLabel = StringRef(printed.text).split('\n').second.starts_with('^');
  FailureOr<SmallVector<std::string>> lines =
      mergeWithWritten(unit, range, printed, origins, hasLabel ? 2 : 1, 2);
  if (failed(lines))
    return failure();
  for (std::string &line : *lines)
    line.erase(0, 2);
  StringRef indent = LineStyle::at(unit.getText(), range.begin).indent;
  // The comments above the old loop stay at the new one.
  size_t hoisted =
      findLeadingComments(unit.getText(), range.begin) == range.begin
          ? 0
          : countLinesBeforeLoop(*lines);
  if (hoisted != 0)
    insertions.push_back(loopmap::insertBefore(
        unit, draft.written, ArrayRef(*lines).take_front(hoisted)));
  std::string text;
  for (const std::string &line : llvm::drop_begin(*lines, hoisted))
    text +=
        text.empty() ? line : "\n" + (line.empty() ? "" : indent.str() + line);
  replacements.push_back({range, text});
  return success();
}

void Reprinter::insertBefore(Draft draft) {
  std::string printed =
      writeAsInUnit(unit, Namer(*this, draft).print().text, release);
  SmallVector<StringRef> all = splitPrintedLines(printed);
  // The draft's own op has a first line, a terminator and a last line.
  SmallVector<std::string> lines;
  for (StringRef line : ArrayRef(all).drop_front().drop_back(2))
    lines.emplace_back(line.drop_front(2));
  insertions.push_back(loopmap::insertBefore(unit, draft.written, lines));
}

std::vector<TextEdit> Reprinter::takeEdits() {
  llvm::erase_if(uses, [&](const TextEdit &use) {
    auto nest = llvm::partition_point(replacements, [&](const TextEdit &each) {
      return each.range.end <= use.range.begin;
    });
    return nest != replacements.end() && nest->range.begin <= use.range.begin;
  });
  llvm::append_range(uses, std::exchange(insertions, {}));
  llvm::append_range(uses, std::exchange(replacements, {}));
  return std::exchange(uses, {});
}

/// The text of `function` up to `end`, with the names that `printed` gives its
/// arguments.
static std::string renameArguments(const ParsedUnit &unit, Operation *function,
                                   size_t end, const PrintedCode &printed) {
  size_t begin = unit.getRange(function).begin;
  SmallVector<TextEdit> edits;
  for (auto [old, argument] :
       llvm::zip(function->getRegion(0).getArguments(),
                 printed.holder->getRegion(0).getArguments())) {
    TextRange name = unit.getRange(old);
    edits.push_back(
        {{name.begin - begin, name.end - begin}, printed.getName(argument)});
  }
  return applyEdits(unit.getText().slice(begin, end), edits);
}

/// The function's body without its `{` and the label of its first block, and
/// without a comment that follows those on their line.
static TextRange findBody(StringRef text, TextRange function) {
  SyntaxTree tree(function.in(text), SyntaxTree::Values::Unbound);
  const Statement::Region &body = tree.all.front().regions.back();
  size_t first = body.open + 1;
  if (!body.labels.empty() && body.labels.front() == first)
    while (!tree.tokens[first - 1].is(':'))
      first = tree.skipGroup(first);
  TextRange trivia = tree.getTrivia(first);
  size_t begin =
      std::min(tree.text.find_first_of("\r\n", trivia.begin), trivia.end);
  return {function.begin + begin,
          function.begin + tree.tokens[body.close].range.end};
}

/// Only a function in its custom form lets `return` stand for `func.return`.
static void spellOutFuncOps(PrintedCode &printed) {
  auto lines = llvm::to_vector_of<std::string>(splitPrintedLines(printed.text));
  for (Operation &op : printed.holder->getRegion(0).getOps())
    if (op.getName().getDialectNamespace() == "func") {
      std::string &line = lines[printed.lines.at(&op).first - 1];
      line.insert(op.getNumResults() == 0 ? line.find_first_not_of(' ')
                                          : line.find("= ") + 2,
                  "func.");
    }
  printed.text = llvm::join(lines, "\n");
}

std::optional<TextEdit> loopmap::replaceFunction(const ParsedUnit &unit,
                                                 Operation *function,
                                                 Operation *scheduled,
                                                 unsigned release) {
  if (scheduled->getAttrDictionary() != function->getAttrDictionary())
    return std::nullopt;

  unmarkOpsWithRegions(scheduled->getRegion(0));
  Origins origins(unit, function, scheduled->getRegion(0));
  PrintedCode printed{scheduled, ""};
  AsmState state(scheduled, getPrintingFlags(), &printed.lines);
  llvm::raw_string_ostream os(printed.text);
  scheduled->print(os, state);
  if (!hasOpsAtTheirLines(printed))
    return std::nullopt;
  printed.text = writeAsInUnit(unit, printed.text, release);
  if (unit.getNameRange(function).in(unit.getText()).starts_with('"'))
    spellOutFuncOps(printed);
  printed.getName = [&](Value value) { return spellOperand(value, state); };
  TextRange range = unit.getRange(function),
            body = findBody(unit.getText(), range);
  FailureOr<SmallVector<std::string>> lines =
      mergeWithWritten(unit, body, printed, origins, 1, 0);
  if (failed(lines))
    return std::nullopt;

  StringRef indent = LineStyle::at(unit.getText(), range.begin).indent;
  std::string text = renameArguments(unit, function, body.begin, printed);
  for (const std::string &line : *lines)
    text += "\n" + (line.empty() ? "" : indent.str() + line);
  return TextEdit{{range.begin, body.end}, text};
}
