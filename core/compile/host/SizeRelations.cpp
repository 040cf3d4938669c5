//===- SizeRelations.cpp - How the sizes of arguments and results agree ---===//

#include "core/compile/host/PythonModule.h"

#include "core/analysis/nest/LoopNest.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

using llvm::formatv;

static std::string spellInPython(AffineExpr expr, ArrayRef<std::string> dims) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return std::to_string(constant.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  AffineExprKind kind = expr.getKind();
  return formatv(kind == AffineExprKind::Add        ? "({0} + {1})"
                 : kind == AffineExprKind::Mul      ? "({0} * {1})"
                 : kind == AffineExprKind::Mod      ? "({0} % {1})"
                 : kind == AffineExprKind::FloorDiv ? "({0} // {1})"
                                                    : "(-(-{0} // {1}))",
                 spellInPython(binary.getLHS(), dims),
                 spellInPython(binary.getRHS(), dims));
}

namespace {
struct Size {
  /// Empty if it does not follow from the arguments.
  std::string text;
  /// Set if it is just a dynamic dimension of an argument.
  std::optional<std::pair<unsigned, int64_t>> source;
};

/// The public function, or a function that it calls.
struct Frame {
  Block &entry;
  SizeRelations &relations;
  ProgramFacts &program;
  /// How many more calls are followed, in all.
  unsigned &callsLeft;
  Frame *caller = nullptr;
  Operation *call = nullptr;
  /// When the loops around the visited op run. An empty test is not known.
  SmallVector<std::string> conditions = {};
  /// The last values of their counters.
  DenseMap<Value, std::string> lastValues{};

  /// Of a dimension, or of an index.
  Size findSize(Value value, std::optional<int64_t> dim);
  void require(const Size &size, const std::string &wanted,
               bool isLeast = false);
  /// Gives the size that they share.
  std::string requireEqual(MutableArrayRef<Size> sizes);
  void visitLoops(linalg::LinalgOp op);
  /// In the last iteration. Empty if it does not follow from the arguments.
  std::string spell(const Expr &index, int depth = 0);
  std::string spellValue(Value index, int depth);
  void visitAccess(Value buffer, ArrayRef<Expr> indices);
  void visitPlainLoop(Operation *loop);
  void visit(Block &block);
};
} // namespace

Size Frame::findSize(Value value, std::optional<int64_t> dim) {
  auto isArgument = [&](Value each, std::optional<int64_t>, auto &) {
    auto argument = dyn_cast<BlockArgument>(each);
    return argument && argument.getOwner() == &entry;
  };
  if (auto type = dyn_cast<ShapedType>(value.getType());
      dim && !type.isDynamicDim(*dim))
    return {std::to_string(type.getDimSize(*dim))};
  if (isArgument(value, dim, entry)) {
    unsigned number = cast<BlockArgument>(value).getArgNumber();
    if (caller)
      return caller->findSize(call->getOperand(number), dim);
    if (!dim)
      return {formatv("a[{0}]", number)};
    return {formatv("a[{0}][{1}]", number, *dim), {{number, *dim}}};
  }
  AffineMap map;
  ValueDimList operands;
  if (failed(ValueBoundsConstraintSet::computeBound(
          map, operands, presburger::BoundType::EQ, {value, dim}, isArgument)))
    return {};
  SmallVector<std::string> parts;
  SmallVector<AffineExpr> asDims;
  for (auto [operand, number] : operands) {
    Size part = findSize(operand, number);
    if (part.text.empty() ||
        (operands.size() == 1 &&
         isa<AffineDimExpr, AffineSymbolExpr>(map.getResult(0))))
      return part;
    asDims.push_back(getAffineDimExpr(parts.size(), value.getContext()));
    parts.push_back(std::move(part.text));
  }
  return {spellInPython(map.getResult(0).replaceSymbols(
                            ArrayRef(asDims).drop_front(map.getNumDims())),
                        parts)};
}

void Frame::require(const Size &size, const std::string &wanted, bool isLeast) {
  if (size.source && !wanted.empty() && size.text != wanted)
    relations.requiredSizes.insert(
        {size.source->first, size.source->second, wanted, isLeast});
}

std::string Frame::requireEqual(MutableArrayRef<Size> sizes) {
  // A size that is not the caller's to choose sets the standard.
  auto *standard = llvm::min_element(sizes, [](const Size &a, const Size &b) {
    return std::pair(a.text.empty(), a.source) <
           std::pair(b.text.empty(), b.source);
  });
  for (const Size &size : sizes)
    require(size, standard->text);
  return sizes.empty() ? "" : standard->text;
}

void Frame::visitLoops(linalg::LinalgOp op) {
  SmallVector<std::string> counts, lasts;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    SmallVector<Size> sizes;
    for (OpOperand &operand : op->getOpOperands())
      for (auto [dim, subscript] :
           llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
        if (subscript == getAffineDimExpr(loop, op.getContext()))
          sizes.push_back(findSize(operand.get(), dim));
    counts.push_back(requireEqual(sizes));
    lasts.push_back("(" + counts.back() + " - 1)");
  }
  if (llvm::is_contained(counts, ""))
    return;
  // As in a convolution, the last iteration must lie within the operand.
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, subscript] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (isa<AffineBinaryOpExpr>(subscript))
        require(findSize(operand.get(), dim),
                llvm::join(counts, " and ") + " and " +
                    spellInPython(subscript, lasts) + " + 1",
                /*isLeast=*/true);
}

std::string Frame::spellValue(Value index, int depth) {
  if (lastValues.contains(index))
    return lastValues[index];
  Operation *op = index.getDefiningOp();
  auto operand = [&](unsigned number) {
    return Expr::of(op->getOperand(number));
  };
  if (auto apply = dyn_cast_if_present<affine::AffineApplyOp>(op))
    return spell(Expr::applyToValues(apply.getMap(), apply.getOperands()),
                 depth);
  if (isa_and_present<arith::AddIOp>(op))
    return spell(operand(0) + operand(1), depth);
  if (isa_and_present<arith::SubIOp>(op))
    return spell(operand(0) - operand(1), depth);
  if (isa_and_present<arith::MulIOp>(op))
    return spell(operand(0) * operand(1), depth);
  if (isa_and_present<arith::IndexCastOp>(op) && index.getType().isIndex() &&
      llvm::is_contained(entry.getArguments(), op->getOperand(0)) && !caller)
    index = op->getOperand(0);
  else if (!index.getType().isIndex())
    return "";
  return findSize(index, std::nullopt).text;
}

std::string Frame::spell(const Expr &index, int depth) {
  using Kind = Expr::Kind;
  constexpr int maxDepth = 8;
  if (std::optional<int64_t> number = index.getConstant())
    return std::to_string(*number);
  if (depth > maxDepth)
    return "";
  if (Value value = index.getValue())
    return spellValue(value, depth);
  const char *format = index.getKind() == Kind::Add   ? "({0} + {1})"
                       : index.getKind() == Kind::Sub ? "({0} - {1})"
                       : index.getKind() == Kind::Mul ? "({0} * {1})"
                                                      : nullptr;
  if (index.getKind() == Kind::FloorDiv && index.getRhs().getConstant() > 0)
    format = "({0} // {1})";
  if (!format)
    return "";
  std::string lhs = spell(index.getLhs(), depth + 1),
              rhs = spell(index.getRhs(), depth + 1);
  return lhs.empty() || rhs.empty() ? "" : formatv(format, lhs, rhs).str();
}

/// The element that the last iteration reaches must exist.
void Frame::visitAccess(Value buffer, ArrayRef<Expr> indices) {
  if (llvm::is_contained(conditions, ""))
    return;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    Size size = findSize(buffer, dim);
    std::string last = spell(index);
    // A static size limits the other arguments.
    if (auto argument = dyn_cast<BlockArgument>(buffer);
        argument && argument.getOwner() == &entry && !caller &&
        StringRef(last).contains("a["))
      size.source = {argument.getArgNumber(), dim};
    if (last.empty())
      continue;
    SmallVector<std::string> terms = conditions;
    terms.push_back(last + " + 1");
    require(size, llvm::join(terms, " and "), /*isLeast=*/true);
  }
}

void Frame::visitPlainLoop(Operation *loop) {
  size_t outer = conditions.size();
  SmallVector<LoopDim, 3> dims = getLoopDims(loop);
  if (dims.empty())
    conditions.emplace_back();
  for (const LoopDim &dim : dims) {
    std::string lower = spell(dim.lower), upper = spell(dim.upper);
    int64_t step = dim.step.getConstant().value_or(0);
    // Bounds that depend on other counters could double in length each time.
    constexpr size_t maxLength = 200;
    if (lower.empty() || upper.empty() || step <= 0 ||
        lower.size() + upper.size() > maxLength) {
      conditions.emplace_back();
      continue;
    }
    conditions.push_back(formatv("{0} < {1}", lower, upper));
    lastValues[dim.iv] =
        step == 1
            ? "(" + upper + " - 1)"
            : formatv("({1} - 1 - ({1} - 1 - {0}) % {2})", lower, upper, step)
                  .str();
  }
  visit(loop->getRegion(0).front());
  conditions.truncate(outer);
}

/// Loops are taken to run, and branches not to.
void Frame::visit(Block &block) {
  for (Operation &op : block) {
    if (auto loops = dyn_cast<linalg::LinalgOp>(op)) {
      if (loops.hasDynamicShape())
        visitLoops(loops);
    } else if (isa<memref::CopyOp, memref::CastOp, tensor::CastOp>(op)) {
      Value first = op.getOperand(0), second = op.getNumResults() != 0
                                                   ? op.getResult(0)
                                                   : op.getOperand(1);
      auto type = cast<ShapedType>(first.getType());
      if (!type.hasRank() || !cast<ShapedType>(second.getType()).hasRank())
        continue;
      for (int64_t dim : llvm::seq(type.getRank())) {
        std::array sizes{findSize(first, dim), findSize(second, dim)};
        requireEqual(sizes);
      }
    } else if (isa<memref::LoadOp, memref::StoreOp, tensor::ExtractOp>(op)) {
      ValueRange operands =
          op.getOperands().drop_front(isa<memref::StoreOp>(op));
      visitAccess(operands.front(),
                  llvm::map_to_vector(operands.drop_front(), [](Value index) {
                    return Expr::of(index);
                  }));
    } else if (isa<affine::AffineLoadOp, affine::AffineStoreOp>(op)) {
      ValueRange operands =
          op.getOperands().drop_front(isa<affine::AffineStoreOp>(op));
      AffineMap map = op.getAttrOfType<AffineMapAttr>("map").getValue();
      SmallVector<Expr> indices;
      for (unsigned dim : llvm::seq(map.getNumResults()))
        indices.push_back(
            Expr::applyToValues(map.getSubMap(dim), operands.drop_front()));
      visitAccess(operands.front(), indices);
    } else if (isa<LoopLikeOpInterface>(op) && op.getNumRegions() == 1) {
      visitPlainLoop(&op);
    } else if (auto callee = dyn_cast_if_present<func::FuncOp>(
                   isa<func::CallOp>(op) ? program.resolve(&op) : nullptr);
               callee && !callee.isExternal() && callsLeft != 0) {
      --callsLeft;
      Frame{callee.front(), relations, program,   callsLeft,
            this,           &op,       conditions}
          .visit(callee.front());
    }
  }
}

SizeRelations loopmap::findSizeRelations(func::FuncOp function,
                                         ProgramFacts &program) {
  SizeRelations relations;
  unsigned callsLeft = 256;
  Frame frame{function.front(), relations, program, callsLeft};
  frame.visit(function.front());
  auto exit = dyn_cast<func::ReturnOp>(function.front().getTerminator());
  for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
    auto shaped = dyn_cast<ShapedType>(type);
    relations.isShaped.push_back(bool(shaped));
    if (!shaped || !shaped.hasRank())
      continue;
    SmallVector<std::string> &shape = relations.resultShapes.emplace_back();
    for (auto [dim, size] : llvm::enumerate(shaped.getShape())) {
      std::string text = ShapedType::isStatic(size) ? std::to_string(size)
                         : exit
                             ? frame.findSize(exit.getOperand(index), dim).text
                             : "";
      shape.push_back(text.empty() ? "None" : text);
    }
  }
  return relations;
}
