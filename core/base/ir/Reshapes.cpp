//===- Reshapes.cpp - The reshapes that MLIR cannot lower -----------------===//

#include "core/base/ir/Reshapes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace loopmap;

static OpFoldResult asInType(Builder &builder, int64_t known, Value value) {
  if (ShapedType::isDynamic(known))
    return value;
  return builder.getIndexAttr(known);
}

static void restateCollapse(memref::CollapseShapeOp op) {
  SmallVector<ReassociationIndices> groups = op.getReassociationIndices();
  if (memref::CollapseShapeOp::isGuaranteedCollapsible(op.getSrcType(), groups))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  MemRefType type = op.getResultType();
  auto parts = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  auto [knownStrides, knownOffset] = type.getStridesAndOffset();
  Value one = arith::ConstantIndexOp::create(b, 1);
  SmallVector<OpFoldResult> sizes, strides;
  for (auto [dim, group] : llvm::enumerate(groups)) {
    Value size = one, stride = parts.getStrides()[group.front()];
    for (int64_t part : group) {
      Value own = parts.getSizes()[part];
      size = arith::MulIOp::create(b, size, own);
      stride = arith::SelectOp::create(
          b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, own, one),
          stride, parts.getStrides()[part]);
    }
    sizes.push_back(asInType(b, type.getDimSize(dim), size));
    strides.push_back(asInType(b, knownStrides[dim], stride));
  }
  op->replaceAllUsesWith(memref::ReinterpretCastOp::create(
      b, type, parts.getBaseBuffer(),
      asInType(b, knownOffset, parts.getOffset()), sizes, strides));
  op.erase();
}

void loopmap::restateDynamicReshapes(Operation *root) {
  root->walk(restateCollapse);
  root->walk([](memref::ExpandShapeOp op) {
    MemRefType type = op.getResultType();
    SmallVector<ReassociationIndices> groups = op.getReassociationIndices();
    if (llvm::none_of(groups, [&](ArrayRef<int64_t> group) {
          return llvm::count_if(group, [&](int64_t dim) {
                   return type.isDynamicDim(dim);
                 }) > 1;
        }))
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    auto parts = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
    auto [knownStrides, knownOffset] = type.getStridesAndOffset();
    SmallVector<OpFoldResult> sizes = op.getMixedOutputShape(),
                              strides(sizes.size());
    for (auto [group, innermost] : llvm::zip(groups, parts.getStrides())) {
      Value stride = innermost;
      for (int64_t dim : llvm::reverse(group)) {
        Value size = getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[dim]);
        sizes[dim] = asInType(b, type.getDimSize(dim), size);
        strides[dim] = asInType(b, knownStrides[dim], stride);
        stride = arith::MulIOp::create(b, stride, size);
      }
    }
    op->replaceAllUsesWith(memref::ReinterpretCastOp::create(
        b, type, parts.getBaseBuffer(),
        asInType(b, knownOffset, parts.getOffset()), sizes, strides));
    op.erase();
  });
}

void loopmap::assertExpandedSizes(memref::ExpandShapeOp op) {
  op.getContext()->loadDialect<cf::ControlFlowDialect>();
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
    auto isUnit = [&](int64_t part) { return isOneInteger(sizes[part]); };
    if (!op.getSrcType().isDynamicDim(dim) ||
        llvm::count_if(group, std::not_fn(isUnit)) < 2)
      continue;
    Value product = arith::ConstantIndexOp::create(b, 1);
    for (int64_t part : group)
      product = b.createOrFold<arith::MulIOp>(
          getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[part]), product);
    Value whole = memref::DimOp::create(b, op.getSrc(), int64_t(dim));
    cf::AssertOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, product, whole),
        "the sizes of a reshape do not make up its source's");
  }
}
