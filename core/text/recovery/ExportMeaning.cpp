//===- ExportMeaning.cpp - Ops that say how a function is launched --------===//

#include "core/text/recovery/ExportMeaning.h"
#include "core/base/ir/ExportedShape.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

using ExportedSizes = std::array<int64_t, 3>;

/// The constants among the three values that a region ends with.
static ExportedSizes readExportedGrid(Operation *op) {
  ExportedSizes sizes = {};
  for (Region &region : op->getRegions()) {
    if (!region.hasOneBlock() || region.front().empty())
      continue;
    Operation &last = region.front().back();
    if (last.getNumOperands() != sizes.size() || last.getNumResults() != 0)
      continue;
    for (auto [size, value] : llvm::zip(sizes, last.getOperands()))
      if (APInt number; value.getType().isIndex() &&
                        matchPattern(value, m_ConstantInt(&number)))
        size = std::max<int64_t>(number.getSExtValue(), 0);
  }
  return sizes;
}

static ExportedSizes readExportedBlock(const SyntaxTree &tree,
                                       const Statement &statement) {
  std::optional<size_t> open;
  tree.forEachOwnToken(statement, [&](size_t token) {
    if (tree.spell(token) != "workgroup_size" ||
        !tree.tokens[token + 1].is('=') || !tree.tokens[token + 2].is('['))
      return;
    // One inside another attribute may mean something else.
    std::optional<size_t> brace = tree.findOpener(token, statement.name);
    if (brace && tree.tokens[*brace].is('{') &&
        !tree.findOpener(*brace, statement.name))
      open = token + 2;
  });
  if (!open)
    return {};
  ExportedSizes sizes = {};
  size_t token = *open + 1;
  for (int64_t &size : sizes) {
    if (!llvm::to_integer(tree.spell(token), size, 10) || size < 1)
      return {};
    token += tree.tokens[token + 1].is(':') ? 4 : 2;
  }
  return token == tree.skipGroup(*open) ? sizes : ExportedSizes();
}

void loopmap::markExportedFunction(Operation *op, const SyntaxTree &tree,
                                   const Statement &statement) {
  op->setDiscardableAttr(exportAttrName, UnitAttr::get(op->getContext()));
  std::optional<size_t> symbol = tree.findSymbol(statement);
  ExportedSizes grid = readExportedGrid(op),
                block = readExportedBlock(tree, statement);
  if (!symbol || (grid == ExportedSizes() && block == ExportedSizes()))
    return;
  auto shape = DenseI64ArrayAttr::get(
      op->getContext(), llvm::to_vector(llvm::concat<int64_t>(grid, block)));
  StringRef name = tree.spell(*symbol).ltrim('@').trim('"');
  for (ModuleOp module : op->getBlock()->getOps<ModuleOp>())
    if (auto function = module.lookupSymbol<FunctionOpInterface>(name))
      function->setDiscardableAttr(exportedShapeAttrName, shape);
}
