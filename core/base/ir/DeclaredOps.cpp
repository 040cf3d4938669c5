//===- DeclaredOps.cpp - What is known of an unregistered op --------------===//

#include "core/base/ir/DeclaredOps.h"
#include "core/base/ir/ExportedShape.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace loopmap;

DeclaredOp::Bounds DeclaredOp::getBounds(unsigned result) const {
  size_t first = size_t(3) * result;
  if (kind != Kind::Identity || first + 3 > numbers.size())
    return {};
  return {numbers[first], numbers[first + 1], numbers[first + 2]};
}

void DeclaredOp::attachTo(Operation *op) const {
  Builder builder(op);
  op->setAttr(declaredAttrName,
              builder.getArrayAttr({builder.getI8IntegerAttr(int8_t(kind)),
                                    builder.getStringAttr(name),
                                    builder.getStringAttr(text),
                                    builder.getDenseI64ArrayAttr(numbers),
                                    builder.getDenseI64ArrayAttr(slice)}));
}

std::optional<DeclaredOp> loopmap::findDeclaration(Operation *op) {
  if (!op || op->isRegistered())
    return std::nullopt;
  // The user's text may have an attribute of this name too.
  auto mark = op->getAttrOfType<ArrayAttr>(declaredAttrName);
  if (!mark || mark.size() != 5)
    return std::nullopt;
  auto kind = dyn_cast<IntegerAttr>(mark[0]);
  auto name = dyn_cast<StringAttr>(mark[1]);
  auto text = dyn_cast<StringAttr>(mark[2]);
  auto numbers = dyn_cast<DenseI64ArrayAttr>(mark[3]);
  auto slice = dyn_cast<DenseI64ArrayAttr>(mark[4]);
  if (!kind || !name || !text || !numbers || !slice ||
      kind.getValue().ugt(uint64_t(DeclaredOp::Kind::Effects)))
    return std::nullopt;
  return DeclaredOp{DeclaredOp::Kind(kind.getValue().getZExtValue()), name,
                    text, numbers.asArrayRef(), slice.asArrayRef()};
}

bool loopmap::isDeclaredArithmetic(Operation *op) {
  std::optional<DeclaredOp> declared = findDeclaration(op);
  auto isNumber = [](Type type) {
    return type.isIntOrIndexOrFloat() || isa<VectorType>(type);
  };
  return declared && declared->kind <= DeclaredOp::Kind::Identity &&
         op->getNumRegions() == 0 && op->getNumOperands() != 0 &&
         llvm::all_of(op->getOperandTypes(), isNumber) &&
         llvm::all_of(op->getResultTypes(), isNumber);
}

Value loopmap::getIdentitySource(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result || !isDeclaredAs(result.getOwner(), DeclaredOp::Kind::Identity) ||
      result.getResultNumber() >= result.getOwner()->getNumOperands())
    return {};
  Value source = result.getOwner()->getOperand(result.getResultNumber());
  return source.getType() == value.getType() ? source : Value();
}

std::optional<DeclaredSlice> loopmap::findDeclaredSlice(Operation *op) {
  std::optional<DeclaredOp> declared = findDeclaration(op);
  if (!declared || declared->slice.empty())
    return std::nullopt;
  ArrayRef<int64_t> entries = declared->slice;
  unsigned operand = entries.consume_front();
  DeclaredSlice slice{op->getOperand(operand++), op->getNumResults() == 0
                                                     ? op->getOperand(0)
                                                     : op->getResult(0)};
  size_t rank = entries.size() / 3;
  llvm::SmallDenseSet<unsigned> dropped = *computeRankReductionMask(
      entries.slice(rank, rank),
      cast<ShapedType>(slice.tensor.getType()).getShape());
  for (auto *list : {&slice.offsets, &slice.sizes, &slice.strides})
    while (list->size() < rank) {
      int64_t entry = entries.consume_front();
      list->push_back(ShapedType::isDynamic(entry)
                          ? OpFoldResult(op->getOperand(operand++))
                          : Builder(op).getIndexAttr(entry));
    }
  for (auto [dim, size] : llvm::enumerate(slice.sizes))
    if (!dropped.contains(dim))
      slice.tensorSizes.push_back(size);
  return slice;
}

static constexpr StringLiteral writtenTypeAttrName = "loopmap.written_type";

void loopmap::replaceWrittenType(Operation *op, Type type) {
  op->setAttr(writtenTypeAttrName, TypeAttr::get(op->getResult(0).getType()));
  op->getResult(0).setType(type);
}

Type loopmap::getWrittenType(Value value) {
  Operation *op = value.getDefiningOp();
  auto written =
      op ? op->getAttrOfType<TypeAttr>(writtenTypeAttrName) : nullptr;
  return written ? written.getValue() : value.getType();
}

void loopmap::forgetDeclarations(Operation *root) {
  root->walk([](Operation *op) {
    if (op->getNumResults() == 1) {
      op->getResult(0).setType(getWrittenType(op->getResult(0)));
      op->removeDiscardableAttr(writtenTypeAttrName);
    }
    op->removeDiscardableAttr(exportedShapeAttrName);
    op->removeDiscardableAttr(exportAttrName);
    op->removeDiscardableAttr(op->isRegistered() ? narrowFenceAttrName
                                                 : declaredAttrName);
  });
}
