//===- LaterShapes.cpp - Shapes that only a later MLIR verifies -----------===//

#include "core/text/recovery/LaterShapes.h"

#include "mlir/Dialect/XeGPU/IR/XeGPU.h"

using namespace loopmap;

static bool hasOwnWord(const SyntaxTree &tree, const Statement &statement,
                       StringRef word) {
  bool isFound = false;
  tree.forEachOwnToken(
      statement, [&](size_t token) { isFound |= tree.spell(token) == word; });
  return isFound;
}

/// The blocks of an array lie below each other, or the transpose moves words of
/// several elements.
static bool loadsLaterShape(const SyntaxTree &tree, const Statement &statement,
                            xegpu::LoadNdOp load) {
  xegpu::TensorDescType block = load.getTensorDescType();
  auto result = dyn_cast<VectorType>(load.getValue().getType());
  if (!result || block.getRank() != 2 || result.getRank() < 2 ||
      result.getNumElements() !=
          block.getNumElements() * block.getArrayLength())
    return false;
  if (load.getTranspose())
    return hasOwnWord(tree, statement, "transpose_bit_width") &&
           result.getRank() == 3 && result.getDimSize(1) == block.getDimSize(0);
  return block.getArrayLength() > 1 &&
         result.getRank() == (load.getPacked() ? 3 : 2) &&
         result.getDimSize(1) == block.getDimSize(1);
}

/// A capability lets SPIR-V have vectors of any length.
static bool hasAllowedVector(const SyntaxTree &tree, const Statement &statement,
                             StringRef message) {
  StringRef type = message.rsplit("but got 'vector<").second;
  unsigned length = 0;
  if (type.consumeInteger(10, length) || type.count('x') != 1 ||
      llvm::is_contained({2U, 3U, 4U, 8U, 16U}, length) ||
      !message.contains("vector of"))
    return false;
  for (const Statement *around = &statement; around; around = around->parent)
    if (tree.getName(*around) == "spirv.module")
      return hasOwnWord(tree, *around, "VectorAnyINTEL");
  return false;
}

bool loopmap::hasLaterShape(const SyntaxTree &tree, const Statement &statement,
                            Operation *op, StringRef message) {
  if (auto load = dyn_cast_if_present<xegpu::LoadNdOp>(op))
    return message.contains("is not consistent with tensor descriptor") &&
           loadsLaterShape(tree, statement, load);
  return tree.getName(statement).starts_with("spirv.") &&
         hasAllowedVector(tree, statement, message);
}
