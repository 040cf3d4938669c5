//===- Hover.cpp - What the text at the cursor is -------------------------===//

#include "core/features/ide/Hover.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/compile/schedule/AutoSchedule.h"
#include "core/features/ide/Documentation.h"
#include "core/features/ide/KernelHover.h"
#include "core/features/ide/Markdown.h"
#include "core/features/ide/Navigation.h"
#include "core/features/ide/RunLines.h"
#include "core/features/ide/Scheduling.h"
#include "core/features/ide/ValueFacts.h"
#include "core/text/dialects/DialectCatalog.h"
#include "core/text/source/Foreign.h"
#include "core/text/source/OpSyntax.h"

using namespace loopmap;
using llvm::formatv;

template <typename Printable>
static std::string printElided(Printable value) {
  AsmState state(
      value.getContext(),
      OpPrintingFlags().elideLargeElementsAttrs().elideLargeResourceString());
  std::string text;
  llvm::raw_string_ostream os(text);
  value.print(os, state);
  return text;
}

static std::string getBlockName(const ParsedUnit &unit, Block *block) {
  const auto *definition = unit.getAsmState().getBlockDef(block);
  std::optional<TextRange> range =
      definition ? unit.findRange(definition->definition.loc) : std::nullopt;
  if (range && range->in(unit.getText()).starts_with('^'))
    return range->in(unit.getText()).str();
  return "^entry";
}

/// As MLIR prints it, but with the user's names and without regions.
static std::string printGenericForm(const ParsedUnit &unit, Operation *op) {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto printNames = [&](ValueRange values) {
    llvm::interleaveComma(values, os,
                          [&](Value value) { os << unit.getName(value); });
  };
  if (op->getNumResults() && !unit.getName(op->getResult(0)).empty()) {
    printNames(op->getResults());
    os << " = ";
  }
  os << '"' << op->getName() << "\"(";
  printNames(op->getOperands());
  os << ')';
  if (op->hasSuccessors()) {
    os << '[';
    llvm::interleaveComma(op->getSuccessors(), os, [&](Block *block) {
      os << getBlockName(unit, block);
    });
    os << ']';
  }
  if (Attribute properties = op->getPropertiesAsAttribute())
    os << " <" << printElided(properties) << '>';
  if (op->getNumRegions())
    os << " ("
       << llvm::join(SmallVector<StringRef>(op->getNumRegions(), "{...}"), ", ")
       << ')';
  if (!op->getRawDictionaryAttrs().empty())
    os << ' ' << printElided<Attribute>(op->getRawDictionaryAttrs());
  os << " : "
     << FunctionType::get(op->getContext(), op->getOperandTypes(),
                          op->getResultTypes());
  return text;
}

static std::string quoteOpName(Operation *op) {
  return codeSpan(op->getName().getStringRef());
}

static std::string describeOp(const ParsedUnit &unit, Operation *op) {
  std::string text = "Operation " + quoteOpName(op);
  if (auto name =
          op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName())) {
    auto visibility =
        op->getAttrOfType<StringAttr>(SymbolTable::getVisibilityAttrName());
    text += ": " + escapeMarkdown(visibility ? visibility.strref() : "public") +
            " " + codeSpan("@" + name.str());
  }
  text += "\n\n" + codeBlock(printGenericForm(unit, op));
  if (std::optional<Location> location = unit.getDeclaredLocation(op))
    text += "\n\nFrom " + codeSpan(printElided(Attribute(*location)));
  return text;
}

static std::string describeDefinition(const ParsedUnit &unit, Value value) {
  std::string text = codeBlock(unit.getName(value) + " : " +
                               printElided(getWrittenType(value)));
  if (auto argument = dyn_cast<BlockArgument>(value))
    return text + formatv("\n\nArgument #{0} of block #{1} of {2}",
                          argument.getArgNumber(),
                          argument.getOwner()->computeBlockNumber(),
                          quoteOpName(argument.getOwner()->getParentOp()))
                      .str();
  auto result = cast<OpResult>(value);
  text += formatv("\n\nResult #{0} of {1}", result.getResultNumber(),
                  quoteOpName(result.getOwner()));
  if (Attribute constant;
      unit.isValid() && matchPattern(value, m_Constant(&constant)))
    text += ": " + codeSpan(printElided(constant));
  return text;
}

static std::string describeValue(const ParsedUnit &unit, Value value) {
  std::string facts = describeInteger(unit, value);
  return describeDefinition(unit, value) +
         (facts.empty() ? "" : "\n\n" + facts);
}

static std::string describeBlock(const ParsedUnit &unit, Block *block) {
  std::string text = formatv("Block #{0} of {1}", block->computeBlockNumber(),
                             quoteOpName(block->getParentOp()));
  auto addList = [&](StringRef title, auto blocks) {
    SmallVector<std::string> names;
    for (Block *each : blocks)
      names.push_back(codeSpan(getBlockName(unit, each)));
    if (!names.empty())
      text += "\n\n" + title.str() + ": " + llvm::join(names, ", ");
  };
  addList("Predecessors", block->getPredecessors());
  addList("Successors", block->getSuccessors());
  return text;
}

/// Describes the value or block that is defined at a document offset.
static SmallVector<std::string> describeLocal(const UnitView &view,
                                              TextRange definition,
                                              StringRef resultNumber,
                                              const IdeOptions &options) {
  const ParsedUnit &unit = *view.parsed;
  for (const auto &block : unit.getAsmState().getBlockDefs()) {
    if (view.toDocument(block.definition.loc) == definition)
      return {describeBlock(unit, block.block)};
    for (auto [argument, written] :
         llvm::zip(block.block->getArguments(), block.arguments)) {
      if (view.toDocument(written.loc) != definition)
        continue;
      Operation *loop = block.block->getParentOp();
      if (unit.isValid())
        for (auto [index, dim] : llvm::enumerate(getLoopDims(loop)))
          if (dim.iv == argument)
            return {describeLoop(unit, loop, index, options),
                    describeValue(unit, argument)};
      return {describeValue(unit, argument)};
    }
  }
  SmallVector<std::string> results;
  if (Operation *op = view.findOp(definition.begin + 1))
    for (Value result : op->getResults())
      if (view.layout.toDocument(unit.getRange(result)) == definition)
        results.push_back(describeValue(unit, result));
  if (size_t number;
      llvm::to_integer(resultNumber, number, 10) && number < results.size())
    return {results[number]};
  return results;
}

/// An alias is shown as it is written, so also while its users are broken.
static std::string describeAlias(const Document &document, TextRange name) {
  const Item &item = document.getItems()[*document.findItem(name.begin)];
  StringRef written = document.getText().slice(name.begin, item.range.end);
  return (written.starts_with('!') ? "Type alias\n\n" : "Attribute alias\n\n") +
         codeBlock(written);
}

static std::string describeSymbol(Analysis &analysis, TextRange name) {
  if (std::optional<UnitView> view = analysis.findView(name.begin))
    if (Operation *op = view->findOp(name.begin))
      return describeOp(*view->parsed, op);
  const Document &document = analysis.getDocument();
  const LineIndex &lines = document.getLines();
  return codeBlock(lines.getLineRange(lines.getLine(name.begin))
                       .in(document.getText())
                       .trim());
}

static std::string describeStandIn(Operation *op,
                                   const DialectCatalog &catalog) {
  StringRef name = op->getName().getStringRef();
  if (op->isRegistered())
    return "Loopmap takes this op to act like " + codeSpan(name) + ".";
  std::optional<DeclaredOp> declared = findDeclaration(op);
  if (!declared)
    return isForeignOp(op) && catalog.findOp(name)
               ? "Its TableGen does not say all that this op does, so Loopmap "
                 "takes it to do anything."
               : "Loopmap cannot read this op, and takes it to do anything. "
                 "It infers the types of its values from their uses.";
  switch (declared->kind) {
  case DeclaredOp::Kind::Register:
    return "Loopmap takes this op to act like " + codeSpan(declared->name) +
           ".";
  case DeclaredOp::Kind::Identity:
    return "Loopmap takes this op to give its operand.";
  case DeclaredOp::Kind::Buffer:
    return "Loopmap takes this op to name a buffer, as an argument does.";
  case DeclaredOp::Kind::Effects:
    if (!declared->slice.empty())
      return "Loopmap takes this op to touch only the slice that it names.";
    return "Loopmap takes this op to have only the effects that its TableGen "
           "declares.";
  default:
    return "Loopmap takes this op to touch no memory.";
  }
}

/// Whether an offset of the unit's text is in the mapping of `loop`. If it is
/// in an entry, sets `dim`.
static bool isInMapping(const ParsedUnit &unit, Operation *loop, size_t offset,
                        std::optional<unsigned> &dim) {
  std::optional<Mapping> mapping =
      readMapping(loop, loop->getAttr(mappingAttrName));
  if (!mapping)
    return false;
  TextRange whole = getMappingRange(unit, loop);
  for (auto [index, entry] : llvm::enumerate(mapping->entries))
    if (TextRange range = getMappingEntryRange(unit, loop, entry.position);
        range != whole && range.touches(offset))
      dim = index;
  return whole.touches(offset);
}

std::optional<Hover> loopmap::getHover(Analysis &analysis, size_t offset,
                                       const IdeOptions &options) {
  StringRef text = analysis.getDocument().getText();
  if (auto comment = findCommentAt(analysis.getDocument(), offset))
    return describeRunLine(text, *comment, offset);
  std::optional<Token> token = findTokenAt(text, offset);
  TextRange range = token ? token->range : TextRange{offset, offset};
  std::optional<UnitView> view = analysis.findLinkedView(offset, options.plan);
  SmallVector<std::string> sections;

  Operation *op = view ? view->findOp(range.begin) : nullptr;
  bool isOnName =
      op && view->layout.toDocument(view->parsed->getNameRange(op)) == range;
  if (op && view->parsed->isValid() && isParallelLoop(op)) {
    const ParsedUnit &unit = *view->parsed;
    // The loop's own keywords, such as `step`, stand for the loop.
    bool isKeyword = token && token->kind == Token::Word;
    std::optional<unsigned> dim;
    if (isInMapping(unit, op, *view->layout.fromDocument(range.begin), dim) ||
        isOnName || isKeyword)
      sections.push_back(describeLoop(unit, op, dim, options));
  }

  if (isOnName) {
    // A hover shows only its first lines, and the lens has the greedy launch.
    if (startsSchedule(op))
      sections.insert(sections.begin(),
                      describeAutoPolicy(analysis, range.begin, options));
    if (view->parsed->isValid())
      sections.push_back(describeDeviceOp(*view->parsed, op, options));
    sections.push_back(
        isStandIn(op) ? describeStandIn(op, analysis.getParser().getDialects())
                      : describeOp(*view->parsed, op));
  } else if (auto found = findOccurrences(analysis, offset, /*withUses=*/false);
             found && found->definition) {
    if (found->kind == Token::AliasName)
      sections.push_back(
          describeAlias(analysis.getDocument(), *found->definition));
    else if (found->kind == Token::SymbolName)
      sections.push_back(describeSymbol(analysis, *found->definition));
    else if (view)
      sections.append(describeLocal(*view, *found->definition,
                                    range.in(text).split('#').second, options));
  }

  if (std::optional<Hover> documentation = findDocumentation(analysis, offset))
    sections.push_back(std::move(documentation->markdown));

  llvm::erase(sections, "");
  if (sections.empty())
    return std::nullopt;
  return Hover{range, llvm::join(sections, "\n\n---\n\n")};
}
