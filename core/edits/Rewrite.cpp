//===- Rewrite.cpp - The fix "Replace with gpu.launch" --------------------===//
//
// Lowers a copy of one nest, and prints it to fit the text around the original:
// with the user's names and comments, and no name that is taken there.
//
//===----------------------------------------------------------------------===//

#include "core/edits/Rewrite.h"
#include "core/lowering/LowerNests.h"
#include "core/source/Lexer.h"
#include "core/source/OpSyntax.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringSet.h"

using namespace loopmap;

/// Stands for a value from outside while the copy is printed.
static constexpr llvm::StringLiteral capturePrefix = "loopmap.captured";

/// Visits each `%name`, without a `#N` after it.
static void forEachValueName(StringRef text, TextRange range,
                             function_ref<void(TextRange)> visit) {
  Lexer lexer(text.take_front(range.end), range.begin);
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next())
    if (token.kind == Token::ValueName)
      visit({token.range.begin,
             token.range.begin + token.range.in(text).split('#').first.size()});
}

static size_t getLineStart(StringRef text, size_t offset) {
  return text.take_front(offset).find_last_of("\r\n") + 1;
}

namespace {
class NestRewriter {
public:
  NestRewriter(const ParsedUnit &unit, Operation *target)
      : unit(unit), target(target), range(unit.getRange(target)) {}

  LogicalResult lowerCopy(Operation *root, const PlanOptions &options);
  std::vector<TextEdit> getEdits();

private:
  void print();
  std::string rename(std::vector<TextEdit> &edits) const;
  std::multimap<size_t, StringRef> placeComments() const;

  const ParsedUnit &unit;
  /// The root of the nest, or the launch that it stands in.
  Operation *target;
  TextRange range;
  OwningOpRef<scf::ExecuteRegionOp> copy;

  std::string printed;
  llvm::StringMap<std::string> captured;
  /// For each op, its offset in the source and its line in `printed`.
  SmallVector<std::pair<size_t, size_t>> places;
};
} // namespace

LogicalResult NestRewriter::lowerCopy(Operation *root,
                                      const PlanOptions &options) {
  OpBuilder builder(target);
  builder.getContext()->loadDialect<scf::SCFDialect>();
  copy = scf::ExecuteRegionOp::create(builder, target->getLoc(),
                                      target->getResultTypes());
  builder.createBlock(&copy->getRegion());
  IRMapping mapping;
  scf::YieldOp::create(builder, target->getLoc(),
                       builder.clone(*target, mapping)->getResults());
  for (auto [original, value] : mapping.getValueMap()) {
    std::string name = unit.getName(original);
    StringRef stem = StringRef(name).substr(1).split('#').first;
    Operation *op = value.getDefiningOp();
    if (!stem.empty() && !llvm::isDigit(stem.front()) &&
        !(op && isParallelLoop(op)))
      value.setLoc(
          NameLoc::get(builder.getStringAttr(stem), original.getLoc()));
  }
  ScopedDiagnosticHandler silence(builder.getContext(),
                                  [](Diagnostic &) { return success(); });
  return lowerNests(mapping.lookup(root), options);
}

void NestRewriter::print() {
  Region &region = copy->getRegion();
  SetVector<Value> outside;
  getUsedValuesDefinedAbove(region, region, outside);
  for (auto [index, value] : llvm::enumerate(outside)) {
    std::string name = (capturePrefix + Twine(index)).str();
    captured["%" + name] = unit.getName(value);
    replaceAllUsesInRegionWith(
        value,
        region.addArgument(value.getType(), NameLoc::get(StringAttr::get(
                                                value.getContext(), name))),
        region);
  }
  AsmState::LocationMap lines;
  AsmState state(
      *copy,
      OpPrintingFlags().useLocalScope().printNameLocAsPrefix().assumeVerified(),
      &lines);
  llvm::raw_string_ostream os(printed);
  copy.get()->print(os, state);
  region.walk([&](Operation *op) {
    std::optional<TextRange> written = unit.findRange(op->getLoc());
    if (auto line = lines.find(op); written && line != lines.end())
      places.push_back({written->begin, line->second.first - 1});
  });
  llvm::sort(places);
}

/// Gives `printed` with its final names. Adds edits for uses of the results
/// that cannot keep their name.
std::string NestRewriter::rename(std::vector<TextEdit> &edits) const {
  StringRef text = unit.getText();
  llvm::StringSet<> outside, inside;
  TextRange scope =
      unit.getRange(target->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
  if (scope.end < range.end)
    scope = {0, text.size()};
  // The results, which stand before the op's name, count as outside.
  for (TextRange part :
       {TextRange{scope.begin, unit.getNameRange(target).begin},
        TextRange{range.end, scope.end}})
    forEachValueName(text, part,
                     [&](TextRange name) { outside.insert(name.in(text)); });
  SmallVector<TextRange> uses;
  forEachValueName(printed, {0, printed.size()}, [&](TextRange name) {
    inside.insert(name.in(printed));
    uses.push_back(name);
  });

  llvm::StringMap<std::string> names = captured;
  auto getName = [&](StringRef name) -> const std::string & {
    auto [entry, isNew] = names.try_emplace(name, name);
    if (!isNew || !outside.contains(name))
      return entry->second;
    // A name that starts with a digit can only be a number.
    std::string stem =
        llvm::isDigit(name[1]) ? ("%v" + name.drop_front()).str() : name.str();
    entry->second = stem;
    for (unsigned n = 1; outside.contains(entry->second) ||
                         !inside.insert(entry->second).second;
         ++n)
      entry->second = stem + "_" + std::to_string(n);
    return entry->second;
  };
  // The last names are the operands of the copy's yield.
  for (auto [result, use] :
       llvm::zip(target->getResults(),
                 ArrayRef(uses).take_back(target->getNumResults()))) {
    std::string name = unit.getName(result);
    if (!name.empty() && !StringRef(name).contains('#')) {
      names[use.in(printed)] = name;
      continue;
    }
    for (OpOperand &operand : result.getUses())
      edits.push_back(
          {getOperandRange(unit, operand), getName(use.in(printed))});
  }
  return applyEdits(printed, llvm::map_to_vector(uses, [&](TextRange use) {
                      return TextEdit{use, getName(use.in(printed))};
                    }));
}

/// Each comment in the nest, by the printed line of the op that it precedes or
/// ends the line of.
std::multimap<size_t, StringRef> NestRewriter::placeComments() const {
  std::multimap<size_t, StringRef> comments;
  StringRef text = unit.getText().take_front(range.end);
  Lexer lexer(text, range.begin);
  size_t gap = range.begin;
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next()) {
    while ((gap = text.take_front(token.range.begin).find("//", gap)) !=
           StringRef::npos) {
      StringRef comment = text.slice(gap, text.find_first_of("\r\n", gap));
      const auto *place = llvm::lower_bound(
          places, std::pair(getLineStart(text, gap), size_t(0)));
      comments.emplace(place == places.end() ? places.back().second
                                             : place->second,
                       comment);
      gap += comment.size();
    }
    gap = token.range.end;
  }
  return comments;
}

std::vector<TextEdit> NestRewriter::getEdits() {
  print();
  std::vector<TextEdit> edits;
  std::string renamed = rename(edits);
  std::multimap<size_t, StringRef> comments = placeComments();
  StringRef indent =
      unit.getText()
          .substr(getLineStart(unit.getText(), range.begin))
          .take_while([](char c) { return c == ' ' || c == '\t'; });

  // Leave out the copy's first line, its yield, its brace and its indentation.
  SmallVector<StringRef> lines;
  StringRef(renamed).rtrim().split(lines, '\n');
  SmallVector<std::string> result;
  for (size_t index = 1; index + 2 < lines.size(); ++index) {
    StringRef line = lines[index].substr(2);
    for (; !comments.empty() && comments.begin()->first <= index;
         comments.erase(comments.begin()))
      result.push_back(
          (line.take_while(llvm::isSpace) + comments.begin()->second).str());
    result.push_back(line.str());
  }
  edits.push_back({range, llvm::join(result, ("\n" + indent).str())});
  return edits;
}

std::optional<Fix> loopmap::rewriteNest(const ParsedUnit &unit,
                                        const LoopNest &nest,
                                        const PlanOptions &options) {
  Operation *root = nest.getRoot().op;
  NestRewriter rewriter(unit, nest.launch ? nest.launch : root);
  if (failed(rewriter.lowerCopy(root, options)))
    return std::nullopt;
  return Fix{"Replace with gpu.launch", /*safe=*/false, rewriter.getEdits()};
}
