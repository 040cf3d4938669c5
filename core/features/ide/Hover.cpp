//===- Hover.cpp - What the text at the cursor is -------------------------===//

#include "core/features/ide/Hover.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/text/dialects/DialectCatalog.h"

#include "core/analysis/plan/KernelProof.h"
#include "core/compile/schedule/AutoSchedule.h"
#include "core/features/ide/Documentation.h"
#include "core/features/ide/Kernels.h"
#include "core/features/ide/Navigation.h"
#include "core/features/ide/RunLines.h"
#include "core/features/ide/Scheduling.h"
#include "core/features/ide/ValueFacts.h"
#include "core/text/source/Foreign.h"
#include "core/text/source/OpSyntax.h"

using namespace loopmap;
using llvm::formatv;

static constexpr size_t maxCodeSize = 4000;

//===----------------------------------------------------------------------===//
// Markdown
//===----------------------------------------------------------------------===//

/// A run of backticks that is longer than any in `code`.
static std::string getFence(StringRef code, size_t minimum) {
  std::string fence(minimum, '`');
  while (code.contains(fence))
    fence += '`';
  return fence;
}

static std::string shorten(StringRef code) {
  return code.size() > maxCodeSize ? code.take_front(maxCodeSize).str() + "…"
                                   : code.str();
}

static std::string codeBlock(StringRef text, StringRef language = "mlir") {
  std::string code = shorten(text.rtrim()), fence = getFence(code, 3);
  return fence + language.str() + "\n" + code + "\n" + fence;
}

static std::string codeSpan(StringRef text) {
  std::string code = shorten(text), fence = getFence(code, 1);
  llvm::replace(code, '\n', ' ');
  llvm::replace(code, '\r', ' ');
  StringRef padding = fence.size() > 1 ? " " : "";
  return (fence + padding + code + padding + fence).str();
}

static std::string escapeMarkdown(StringRef prose) {
  std::string escaped;
  for (char c : prose) {
    if (StringRef("\\`*[]<>&!#|~$_").contains(c))
      escaped += '\\';
    escaped += c == '\n' || c == '\r' ? ' ' : c;
  }
  return escaped;
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

/// Rows of cells, with each column as wide as its widest cell.
static std::string alignColumns(ArrayRef<SmallVector<std::string>> rows) {
  SmallVector<size_t> widths(rows.empty() ? 0 : rows.front().size());
  auto getWidth = [](StringRef cell) {
    return countColumns(cell, ColumnUnit::CodePoint);
  };
  for (const auto &row : rows)
    for (auto [width, cell] : llvm::zip_equal(widths, row))
      width = std::max(width, getWidth(cell));
  std::string text;
  for (const auto &row : rows) {
    std::string line;
    for (auto [width, cell] : llvm::zip_equal(widths, row))
      if (width > 0)
        line += cell + std::string(width - getWidth(cell) + 2, ' ');
    text += StringRef(line).rtrim().str() + "\n";
  }
  return text;
}

static std::string
describeLaunch(const ShownLaunch &shown, bool isFirst,
               function_ref<bool(const DimDescription &)> isMarked) {
  const LaunchDescription &launch = shown.description;
  SmallVector<std::string> parts;
  if (!isFirst)
    parts.emplace_back(isa<LoopLikeOpInterface>(launch.root) ? "**Then**"
                                                             : "**Also**");
  else if (shown.assumedPolicy)
    parts.push_back(
        formatv("**Not mapped.** Greedy mapping ({0}) would give:",
                policyNames[llvm::to_underlying(*shown.assumedPolicy)]));
  else
    parts.push_back((launch.isRepair ? "**Loopmap's repair** of the launch"
                                     : "**GPU launch**") +
                    (launch.function.empty()
                         ? ""
                         : " in " + codeSpan("@" + launch.function)));

  auto joinSizes = [](const std::array<SizeDescription, 3> &sizes) {
    return sizes[0].text + " × " + sizes[1].text + " × " + sizes[2].text;
  };
  auto countThreads = [](const SizeDescription &count) {
    return count.text + (count.value == 1 ? " thread" : " threads");
  };
  SmallVector<SmallVector<std::string>> sizes = {
      {"grid", joinSizes(launch.grid)},
      {"block",
       joinSizes(launch.block) + " = " + countThreads(launch.blockThreads)},
      {"in all", countThreads(launch.allThreads)}};
  if (launch.sharedMemory)
    sizes.push_back({"shared", llvm::itostr(launch.sharedMemory) + " bytes"});
  SmallVector<SmallVector<std::string>> dims;
  for (const DimDescription &dim : launch.dims)
    dims.push_back({isMarked(dim) ? "▸" : "", dim.name, dim.processor,
                    dim.range, dim.index.empty() ? "" : "= " + dim.index,
                    dim.coverage});
  parts.push_back(
      codeBlock(alignColumns(sizes) + "\n" + alignColumns(dims), "text"));

  std::string list;
  for (const std::string &remark : launch.remarks)
    list += "- " + escapeMarkdown(remark) + "\n";
  for (const std::string &obstacle : shown.obstacles)
    list += "- **Cannot be lowered:** " + escapeMarkdown(obstacle) + "\n";
  if (!list.empty())
    parts.push_back(StringRef(list).rtrim().str());
  return llvm::join(parts, "\n\n");
}

static void addAssumptions(const KernelProof &proof,
                           SmallVectorImpl<std::string> &parts) {
  std::string list;
  for (const std::string &assumption : proof.describeAssumptions())
    list += "\n- " + escapeMarkdown(assumption);
  if (!list.empty())
    parts.push_back("The proofs assume that\n" + list);
}

/// The launches that `loop` takes part in. Empty if there are none.
static std::string describeLoop(const ParsedUnit &unit, Operation *loop,
                                std::optional<unsigned> markedDim,
                                const IdeOptions &options) {
  if (!unit.isValid() || getLoopDims(loop).empty())
    return "";
  std::unique_ptr<KernelFacts> code = analyzeAround(unit, loop, options);
  const SourceKernel *nest = code->findAround(loop);
  if (!nest || !nest->getPlan())
    return "";
  SmallVector<std::string> parts;
  std::vector<ShownLaunch> launches = showLaunches(*nest, options);
  for (const ShownLaunch &launch : launches)
    if (isParallelLoop(loop) ||
        llvm::any_of(launch.description.dims, [&](const DimDescription &dim) {
          return dim.loop == loop;
        }))
      parts.push_back(
          describeLaunch(launch, parts.empty(), [&](const DimDescription &dim) {
            return dim.loop == loop && dim.dim == markedDim;
          }));
  // A proof of the repair says nothing of what is written.
  if (!parts.empty())
    for (StringRef line : describeProofs(*nest))
      if (!launches.front().description.isRepair || !line.ends_with(": proven"))
        parts.push_back(escapeMarkdown(line));
  if (!parts.empty() && !launches.front().description.isRepair)
    addAssumptions(KernelProof(*nest), parts);
  return llvm::join(parts, "\n\n");
}

/// Of the loop or the linalg op at `offset`. Empty if somebody has mapped it.
static std::string describeAutoPolicy(Analysis &analysis, size_t offset,
                                      const IdeOptions &options) {
  auto view = findViewToSchedule(analysis, offset, options.plan);
  if (!view)
    return "";
  ScheduleAccount account =
      describeSchedule(*view->parsed, view->findOp(offset), options.plan);
  if (!account.left.empty())
    return "**The policy `auto`** leaves this on the CPU: " +
           escapeMarkdown(account.left) + ".";
  SmallVector<std::string> parts;
  for (const auto &[summary, reasons] : account.launches) {
    parts.push_back(
        (parts.empty() ? "**The policy `auto`** gives " : "**Then** ") +
        escapeMarkdown(summary) + "\n");
    for (const std::string &reason : reasons)
      parts.back() += "\n- " + escapeMarkdown(reason);
  }
  return llvm::join(parts, "\n\n");
}

/// The launch and the proofs of a hand-written kernel. For an op in any kernel,
/// what a warp touches, and why a proof stops there.
static std::string describeDeviceOp(const ParsedUnit &unit, Operation *op,
                                    const IdeOptions &options) {
  std::unique_ptr<KernelFacts> code = analyzeAround(unit, op, options);
  const SourceKernel *kernel = code->findAround(op);
  if (!kernel || (kernel->root == op && kernel->getPlan()))
    return "";
  SmallVector<std::string> parts;
  KernelProof proof(*kernel);
  if (kernel->root == op) {
    constexpr size_t maxShown = 4;
    for (const ShownLaunch &launch : showLaunches(*kernel, options))
      if (parts.size() < maxShown)
        parts.push_back(
            describeLaunch(launch, parts.empty(),
                           [](const DimDescription &) { return false; }));
    llvm::append_range(
        parts, llvm::map_range(describeProofs(*kernel), escapeMarkdown));
    addAssumptions(proof, parts);
    return llvm::join(parts, "\n\n");
  }
  if (proof.doubt && proof.stop == op)
    parts.push_back("**Not decided:** the proof stops here, as " +
                    escapeMarkdown(proof.describeReason()) + ".");
  std::string list;
  for (const std::string &line :
       describeWarpAccesses(*kernel, op, *options.plan.target))
    list += "\n- " + escapeMarkdown(line);
  if (!list.empty())
    parts.push_back("**One warp**\n" + list);
  return llvm::join(parts, "\n\n");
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

//===----------------------------------------------------------------------===//
// Ops, values, blocks and aliases
//===----------------------------------------------------------------------===//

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
    return ("Loopmap takes this op to act like `" + name + "`.").str();
  std::optional<DeclaredOp> declared = findDeclaration(op);
  if (!declared)
    return isForeignOp(op) && catalog.findOp(name)
               ? "Its TableGen does not say all that this op does, so Loopmap "
                 "takes it to do anything."
               : "Loopmap cannot read this op, and takes it to do anything. "
                 "It infers the types of its values from their uses.";
  switch (declared->kind) {
  case DeclaredOp::Kind::Register:
    return ("Loopmap takes this op to act like `" + declared->name + "`.")
        .str();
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
