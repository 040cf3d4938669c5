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

#include "core/source/Foreign.h"
#include "core/source/Releases.h"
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

class NestRewrites::Writer {
public:
  Writer(NestRewrites &all, Operation *target)
      : all(all), unit(all.unit), target(target), range(unit.getRange(target)) {
  }

  LogicalResult lowerCopy(Operation *root, Callees *callees);
  TextEdit write();

private:
  void print();
  std::string rename() const;
  std::multimap<size_t, StringRef> placeComments() const;
  std::map<size_t, StringRef> placeLocations() const;

  NestRewrites &all;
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

LogicalResult NestRewrites::Writer::lowerCopy(Operation *root,
                                              Callees *callees) {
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
  return lowerNests(mapping.lookup(root), all.options, callees);
}

void NestRewrites::Writer::print() {
  Region &region = copy->getRegion();
  SetVector<Value> outside;
  getUsedValuesDefinedAbove(region, region, outside);
  for (auto [index, value] : llvm::enumerate(outside)) {
    std::string name = (capturePrefix + Twine(index)).str();
    captured["%" + name] = all.newNames.lookup_or(value, unit.getName(value));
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

const llvm::StringSet<> &NestRewrites::getNamesIn(Block *block) {
  auto [entry, isNew] = namesInBlocks.try_emplace(block);
  auto add = [&](ValueRange values) {
    for (Value value : values)
      entry->second.insert(StringRef(unit.getName(value)).split('#').first);
  };
  if (isNew) {
    for (Block &each : *block->getParent()) {
      add(each.getArguments());
      for (Operation &op : each)
        add(op.getResults());
    }
  }
  return entry->second;
}

llvm::StringSet<> &NestRewrites::getNamesOfFunction(Operation *inner) {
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

/// Gives `printed` with its final names. Adds edits for uses of the results
/// that cannot keep their name.
std::string NestRewrites::Writer::rename() const {
  // A name inside the launch need only differ from those that it can see. One
  // beside it is seen by all that follows.
  SmallVector<const llvm::StringSet<> *> visible;
  for (Operation *op = target;
       op->getBlock() && !op->hasTrait<OpTrait::IsIsolatedFromAbove>();
       op = op->getParentOp())
    visible.push_back(&all.getNamesIn(op->getBlock()));
  llvm::StringSet<> &ofFunction = all.getNamesOfFunction(target), inside;
  SmallVector<TextRange> uses;
  forEachValueName(printed, {0, printed.size()}, [&](TextRange name) {
    inside.insert(name.in(printed));
    uses.push_back(name);
  });

  llvm::StringMap<std::string> names = captured;
  auto getName = [&](TextRange use) -> const std::string & {
    StringRef name = use.in(printed);
    auto [entry, isNew] = names.try_emplace(name, name);
    if (!isNew)
      return entry->second;
    StringRef before =
        TextRange{getLineStart(printed, use.begin), use.begin}.in(printed);
    bool isBeside = !before.starts_with("   ") && !before.contains("gpu.") &&
                    !before.contains('=');
    auto isTaken = [&](StringRef each) {
      return isBeside ? ofFunction.contains(each)
                      : llvm::any_of(visible, [&](const auto *set) {
                          return set->contains(each);
                        });
    };
    if (isTaken(name)) {
      // A name that starts with a digit can only be a number.
      std::string stem = llvm::isDigit(name[1])
                             ? ("%v" + name.drop_front()).str()
                             : name.str();
      entry->second = stem;
      for (size_t n = all.replacements.size() + 1;
           isTaken(entry->second) || !inside.insert(entry->second).second; ++n)
        entry->second = stem + "_" + std::to_string(n);
    }
    ofFunction.insert(entry->second);
    if (isBeside)
      all.namesInBlocks[target->getBlock()].insert(entry->second);
    return entry->second;
  };
  // The last names are the operands of the copy's yield.
  ArrayRef<TextRange> yielded =
      ArrayRef(uses).take_back(target->getNumResults());
  auto keepsName = [&](Value result, TextRange use) {
    return !StringRef(unit.getName(result)).contains('#') &&
           !captured.contains(use.in(printed));
  };
  for (auto [result, use] : llvm::zip(target->getResults(), yielded))
    if (keepsName(result, use) && !unit.getName(result).empty())
      names[use.in(printed)] = unit.getName(result);
  std::string renamed =
      applyEdits(printed, llvm::map_to_vector(uses, [&](TextRange use) {
                   return TextEdit{use, getName(use)};
                 }));
  for (auto [result, use] : llvm::zip(target->getResults(), yielded)) {
    if (keepsName(result, use))
      continue;
    all.newNames[result] = getName(use);
    for (OpOperand &operand : result.getUses())
      all.uses.push_back({getOperandRange(unit, operand), getName(use)});
  }
  return renamed;
}

/// Each `loc(...)` in the nest, by the last printed line that comes from its
/// op.
std::map<size_t, StringRef> NestRewrites::Writer::placeLocations() const {
  std::map<size_t, StringRef> locations;
  target->walk([&](Operation *op) {
    StringRef written = unit.getRange(op).in(unit.getText());
    size_t begin = written.rfind(" loc(");
    if (!unit.getDeclaredLocation(op) || begin == StringRef::npos)
      return;
    size_t name = unit.getNameRange(op).begin;
    const auto *after = llvm::upper_bound(places, std::pair(name, SIZE_MAX));
    if (op == target)
      locations[SIZE_MAX] = written.substr(begin);
    else if (op->getNumRegions() == 0 && after != places.begin() &&
             after[-1].first == name)
      locations[after[-1].second] = written.substr(begin);
  });
  return locations;
}

/// Each comment in the nest, by the printed line of the op that it precedes or
/// ends the line of.
std::multimap<size_t, StringRef> NestRewrites::Writer::placeComments() const {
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

TextEdit NestRewrites::Writer::write() {
  print();
  std::string renamed = writeForRelease(rename(), all.options.release);
  if (unit.isPatched())
    renamed = unquoteMemorySpaces(renamed);
  std::map<size_t, StringRef> locations = placeLocations();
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
    // The nest's own goes to the launch.
    auto location = locations.find(line == "}" ? SIZE_MAX : index);
    if (location != locations.end() && !line.ends_with('{'))
      result.back() += location->second;
  }
  return {range, llvm::join(result, ("\n" + indent).str())};
}

LogicalResult NestRewrites::add(Operation *target, Operation *root,
                                Callees *callees) {
  if (findStandIn(target))
    return failure();
  Writer writer(*this, target);
  if (failed(writer.lowerCopy(root, callees)))
    return failure();
  replacements.push_back(writer.write());
  return success();
}

std::vector<TextEdit> NestRewrites::takeEdits() {
  llvm::erase_if(uses, [&](const TextEdit &use) {
    auto nest = llvm::partition_point(replacements, [&](const TextEdit &each) {
      return each.range.end <= use.range.begin;
    });
    return nest != replacements.end() && nest->range.begin <= use.range.begin;
  });
  llvm::append_range(uses, std::exchange(replacements, {}));
  return std::exchange(uses, {});
}

std::optional<Fix> loopmap::rewriteNest(const ParsedUnit &unit,
                                        const LoopNest &nest,
                                        const PlanOptions &options) {
  ScopedDiagnosticHandler silence(nest.getCode()->getContext(),
                                  [](Diagnostic &) { return success(); });
  NestRewrites rewrites(unit, options);
  if (failed(rewrites.add(nest.getCode(), nest.getRoot().op)))
    return std::nullopt;
  return Fix{"Replace with gpu.launch", /*safe=*/false, rewrites.takeEdits()};
}
