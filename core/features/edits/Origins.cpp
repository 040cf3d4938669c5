//===- Origins.cpp - What scheduled ops inherit from written ones ---------===//

#include "core/features/edits/Origins.h"
#include "core/text/source/Foreign.h"
#include "core/text/syntax/Lexer.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

static std::string spellAttribute(const ParsedUnit &unit, Attribute attribute) {
  std::string text;
  llvm::raw_string_ostream(text) << attribute;
  return unit.isPatched() ? restoreForeignValues(text) : text;
}

/// The `loc(...)` that the text of `op` ends in.
static StringRef findLocation(const ParsedUnit &unit, Operation *op) {
  // Only the end counts, so a loop's body need not be read.
  TextRange range = unit.getRange(op);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (unit.getAsmState().getOpDef(&inner))
        range.begin = std::max(range.begin, unit.getRange(&inner).end);
  Lexer lexer(unit.getText().take_front(range.end), range.begin);
  size_t depth = 0;
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next()) {
    if (depth == 0 && token.range.in(unit.getText()) == "loc")
      range.begin = token.range.begin;
    if (token.is('('))
      ++depth;
    else if (token.is(')') && depth != 0)
      --depth;
  }
  return range.in(unit.getText());
}

/// Each line of `text` after `// `.
static std::string asComment(StringRef text) {
  SmallVector<std::string> lines;
  SmallVector<StringRef> written;
  llvm::SplitString(text, written, "\r\n");
  for (StringRef line : written)
    lines.push_back(("// " + line.trim()).str());
  return llvm::join(lines, "\n");
}

Origins::Origins(const ParsedUnit &unit, Operation *written, Region &code)
    : unit(unit) {
  SmallVector<Operation *> originals;
  // What is computed from a loop's variable is located at that variable.
  DenseMap<size_t, Operation *> originalAt;
  written->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!unit.getAsmState().getOpDef(op) || isa<FunctionOpInterface>(op))
      return;
    originals.push_back(op);
    if (unit.getDeclaredLocation(op))
      locations[op] = findLocation(unit, op);
    originalAt[unit.getNameRange(op).begin] = op;
    if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
      for (Value iv :
           loop.getLoopInductionVars().value_or(SmallVector<Value>()))
        originalAt[unit.getRange(iv).begin] = op;
  });
  code.walk<WalkOrder::PreOrder>([&](Operation *op) {
    op->getLoc()->walk([&](Location place) {
      if (std::optional<TextRange> from =
              isa<FileLineColLoc>(place) ? unit.findRange(place) : std::nullopt)
        if (Operation *original = originalAt.lookup(from->begin))
          link(op, original);
      return WalkResult::advance();
    });
  });
  DenseSet<Operation *> unused =
      keepUnusedOps(originals, isa<FunctionOpInterface>(written));
  for (Operation *original : originals)
    if (!unused.contains(original))
      carryAttributes(original);
  for (Operation *original : originals)
    if (isa<LoopLikeOpInterface>(original) && original != written)
      linkMergedLoop(original);
}

void Origins::link(Operation *op, Operation *original) {
  if (llvm::is_contained(originsOf[op], original))
    return;
  originsOf[op].push_back(original);
  heirsOf[original].push_back(op);
}

/// An op that has no effect yet may be work in progress, though a schedule
/// drops it. Gives these, and the ops in them. In a nest, a store that is gone
/// has become a value instead.
DenseSet<Operation *> Origins::keepUnusedOps(ArrayRef<Operation *> originals,
                                             bool mayLackResults) {
  DenseSet<Operation *> unused, alive;
  for (Operation *op : llvm::reverse(originals)) {
    if (heirsOf.contains(op) || alive.contains(op))
      alive.insert(op->getParentOp());
    if (heirsOf.contains(op) || alive.contains(op) ||
        op->hasTrait<OpTrait::IsTerminator>() ||
        (op->getNumResults() == 0 && !mayLackResults) ||
        !llvm::all_of(op->getUsers(),
                      [&](Operation *user) { return unused.contains(user); }))
      continue;
    op->walk([&](Operation *inner) {
      unused.insert(inner);
      comments.erase(unit.getNameRange(inner).begin);
    });
    TextRange range = unit.getRange(op);
    StringRef rest = unit.getText().substr(range.end);
    if (rest.ltrim(" \t").starts_with("//"))
      range.end += std::min(rest.find_first_of("\r\n"), rest.size());
    comments[unit.getNameRange(op).begin] = {
        asComment("Unused: " + range.in(unit.getText()).str()), range};
  }
  return unused;
}

/// A loop that has become a dimension of the one around it lives on in that.
void Origins::linkMergedLoop(Operation *loop) {
  auto getLoopsFrom = [&](Operation *original) {
    return llvm::filter_to_vector(heirsOf.lookup(original),
                                  llvm::IsaPred<LoopLikeOpInterface>);
  };
  if (auto around = loop->getParentOfType<LoopLikeOpInterface>();
      around && getLoopsFrom(loop).empty())
    for (Operation *heir : getLoopsFrom(around))
      link(heir, loop);
}

/// Whether `op` is the `scf`, `memref` or `vector` form of an affine op.
static bool restates(Operation *op, Operation *original) {
  if (!isa_and_present<affine::AffineDialect>(original->getDialect()))
    return false;
  if (isa<LoopLikeOpInterface>(original))
    return isa<LoopLikeOpInterface>(op);
  return original->getName().stripDialect().ends_with(
      op->getName().stripDialect());
}

/// Whether an attribute of this name would change what `op` does.
static bool hasMeaning(Operation *op, StringAttr name) {
  return name == "mapping" || name.getValue().starts_with("loopmap.") ||
         llvm::is_contained(op->getName().getAttributeNames(), name);
}

void Origins::carryAttributes(Operation *original) {
  if (!original->isRegistered())
    return;
  SmallVector<Operation *> heirs = heirsOf.lookup(original);
  StringRef text = unit.getRange(original).in(unit.getText());
  NamedAttrList left;
  auto attrs = llvm::to_vector(original->getDiscardableAttrs());
  // These notes of a linalg.generic are no part of what it computes.
  for (StringRef name : {"doc", "library_call"})
    if (Attribute note = original->getInherentAttr(name).value_or(nullptr))
      attrs.emplace_back(name, note);
  for (NamedAttribute attr : attrs) {
    // Passes and parsers leave attributes too.
    if (!text.contains(attr.getName().getValue()))
      continue;
    bool isKept = false;
    // Of the loops that one is tiled into, the outermost stands for it.
    Operation *last = nullptr;
    for (Operation *heir : heirs) {
      if (restates(heir, original) && !hasMeaning(heir, attr.getName()) &&
          !(last && last->isAncestor(heir))) {
        heir->setDiscardableAttr(attr.getName(), attr.getValue());
        last = heir;
      }
      isKept |= heir->getAttr(attr.getName()) == attr.getValue();
    }
    if (!isKept)
      left.push_back(attr);
  }
  if (!left.empty())
    comments[unit.getNameRange(original).begin].text = asComment(
        "From " + original->getName().getStringRef().str() + " " +
        spellAttribute(unit, left.getDictionary(original->getContext())));
}

Operation *Origins::find(Operation *op) const {
  auto found = originsOf.find(op);
  return found == originsOf.end() ? nullptr : found->second.front();
}

std::string Origins::spellLocation(Operation *op) const {
  llvm::SmallSetVector<Location, 2> declared;
  StringRef first;
  for (Operation *original : originsOf.lookup(op))
    if (auto written = locations.find(original); written != locations.end()) {
      declared.insert(*unit.getDeclaredLocation(original));
      if (first.empty())
        first = written->second;
    }
  if (declared.size() < 2)
    return first.str();
  // The parts are spelled out, as an alias that is defined further down cannot
  // be one. The printer would give debug information other numbers.
  std::string fused = spellAttribute(
      unit,
      LocationAttr(FusedLoc::get(op->getContext(), declared.getArrayRef())));
  return StringRef(fused).contains("distinct[") ? first.str() : fused;
}
