//===- Origins.cpp - What scheduled ops inherit from written ones ---------===//

#include "core/features/edits/Origins.h"
#include "core/text/source/Foreign.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace loopmap;

static std::string spellAttribute(const ParsedUnit &unit, Attribute attribute) {
  std::string text;
  llvm::raw_string_ostream(text) << attribute;
  return unit.isPatched() ? restoreForeignValues(text) : text;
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
  for (Operation *original : originals)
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
  for (NamedAttribute attr : original->getDiscardableAttrs()) {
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
    comments[unit.getNameRange(original).begin] =
        "// From " + original->getName().getStringRef().str() + " " +
        spellAttribute(unit, left.getDictionary(original->getContext()));
}

Operation *Origins::find(Operation *op) const {
  auto found = originsOf.find(op);
  return found == originsOf.end() ? nullptr : found->second.front();
}

/// The `loc(#alias)` that `text` ends in. Empty if it ends otherwise.
static StringRef findLocationAlias(StringRef text) {
  StringRef alias = text.substr(text.rfind("loc(#"));
  return alias.count('(') == 1 && alias.count(')') == 1 &&
                 alias.find_first_of("\"\r\n") == StringRef::npos
             ? alias
             : "";
}

std::string Origins::spellLocation(Operation *op) const {
  llvm::SmallSetVector<Location, 2> declared;
  StringRef alias;
  for (Operation *original : originsOf.lookup(op))
    if (std::optional<Location> location = unit.getDeclaredLocation(original)) {
      declared.insert(*location);
      alias = findLocationAlias(unit.getRange(original).in(unit.getText()));
    }
  // An alias may be defined below its use, but not if that is a part of a
  // location.
  if (declared.size() == 1 && !alias.empty())
    return alias.str();
  if (declared.empty())
    return "";
  return spellAttribute(unit, LocationAttr(FusedLoc::get(
                                  op->getContext(), declared.getArrayRef())));
}
