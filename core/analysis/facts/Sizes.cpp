//===- Sizes.cpp - The sizes of memrefs, tensors and linalg's loops -------===//

#include "core/analysis/facts/Sizes.h"
#include "core/analysis/facts/Addresses.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;

static bool isRankedValue(Value value) {
  return isa<MemRefType, RankedTensorType>(value.getType());
}

static Value findSameShaped(Value shaped);

/// Whether each iteration hands on a value of the shape that it got.
static bool keepsShape(scf::ForOp loop, BlockArgument carried) {
  Value value = loop.getTiedLoopYieldedValue(carried)->get();
  while (isa_and_present<OpResult>(value) &&
         !loop.isDefinedOutsideOfLoop(value))
    value = findSameShaped(value);
  return value == carried;
}

/// The value that `shaped` has its shape from, or null.
static Value findSameShaped(Value shaped) {
  if (Value awaited = findAwaitedValue(shaped))
    return awaited;
  if (Value source = getIdentitySource(shaped))
    return source;
  if (auto argument = dyn_cast<BlockArgument>(shaped)) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto loop = dyn_cast<scf::ForallOp>(owner))
      return loop.getTiedOpOperand(argument)->get();
    auto loop = dyn_cast<scf::ForOp>(owner);
    return loop && keepsShape(loop, argument)
               ? loop.getTiedLoopInit(argument)->get()
               : Value();
  }
  auto result = cast<OpResult>(shaped);
  Operation *op = result.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return findSameShaped(loop.getTiedLoopRegionIterArg(result));
  if (auto filled = dyn_cast<DestinationStyleOpInterface>(op);
      filled && isa<TensorType>(shaped.getType()) &&
      result.getResultNumber() < filled.getNumDpsInits())
    return filled.getDpsInits()[result.getResultNumber()];
  StringRef name = op->getName().getStringRef();
  bool keepsFirst =
      isa<memref::CastOp, memref::MemorySpaceCastOp, memref::AssumeAlignmentOp,
          tensor::CastOp, tensor::BitcastOp>(op) ||
      name == "bufferization.to_tensor" || name == "bufferization.to_buffer" ||
      name == "amdgpu.fat_raw_buffer_cast" ||
      (op->hasTrait<OpTrait::Elementwise>() && !isa<arith::SelectOp>(op));
  return keepsFirst && isRankedValue(op->getOperand(0)) ? op->getOperand(0)
                                                        : Value();
}

std::optional<Linear> IndexModel::modelSize(Value memref, unsigned dim) {
  if (Value source = findSameShaped(memref))
    return getSize(source, dim);
  Operation *op = memref.getDefiningOp();
  if (!op)
    return std::nullopt;
  unsigned dynamic = cast<ShapedType>(memref.getType()).getDynamicDimIndex(dim);
  if (op->getName().getStringRef() == "bufferization.alloc_tensor") {
    // It has either its dynamic sizes or a tensor to copy.
    Value first = op->getOperand(0);
    return isRankedValue(first) ? getSize(first, dim)
                                : get(op->getOperand(dynamic));
  }
  if (std::optional<DeclaredOp> buffer = findDeclaration(op);
      buffer && buffer->kind == DeclaredOp::Kind::Buffer &&
      !buffer->numbers.empty() &&
      uint64_t(buffer->numbers[0]) + dynamic < op->getNumOperands())
    return get(op->getOperand(buffer->numbers[0] + dynamic));
  if (std::optional<DeclaredSlice> slice = findDeclaredSlice(op))
    return get(slice->tensorSizes[dim]);
  using Size = std::optional<Linear>;
  return llvm::TypeSwitch<Operation *, Size>(op)
      .Case<memref::SubViewOp, tensor::ExtractSliceOp>([&](auto view) {
        return get(view.getMixedSizes()[*std::next(
            view.getDroppedDims().flip().set_bits_begin(), dim)]);
      })
      .Case([&](memref::ReinterpretCastOp view) {
        return get(view.getMixedSizes()[dim]);
      })
      .Case<memref::ExpandShapeOp, tensor::ExpandShapeOp>(
          [&](auto view) { return get(view.getMixedOutputShape()[dim]); })
      .Case<memref::CollapseShapeOp, tensor::CollapseShapeOp>([&](auto view) {
        Linear size = 1;
        SmallVector<ReassociationIndices, 4> groups =
            view.getReassociationIndices();
        for (int64_t part : groups[dim])
          size = vars.multiply(size, getSize(view.getSrc(), part));
        return size;
      })
      .Case([&](memref::TransposeOp view) {
        return getSize(view.getIn(), view.getPermutation().getDimPosition(dim));
      })
      .Case<memref::AllocOp, memref::AllocaOp, tensor::EmptyOp,
            tensor::GenerateOp>(
          [&](auto) { return get(op->getOperand(dynamic)); })
      .Case<gpu::AllocOp, tensor::SplatOp>(
          [&](auto made) { return get(made.getDynamicSizes()[dynamic]); })
      .Case([&](memref::ViewOp view) { return get(view.getSizes()[dynamic]); })
      .Case([&](tensor::PadOp pad) {
        return get(pad.getMixedLowPad()[dim]) + getSize(pad.getSource(), dim) +
               get(pad.getMixedHighPad()[dim]);
      })
      .Case([&](tensor::ConcatOp concat) {
        Linear size;
        for (Value part : concat.getDim() == dim
                              ? concat.getInputs()
                              : concat.getInputs().take_front())
          size.add(getSize(part, dim));
        return size;
      })
      .Case([&](gpu::DynamicSharedMemoryOp) -> Size {
        auto launch = op->getParentOfType<gpu::LaunchOp>();
        if (!launch)
          return std::nullopt;
        Value bytes = launch.getDynamicSharedMemorySize();
        return bytes ? get(bytes) : 0;
      })
      .Default([](Operation *) { return std::nullopt; });
}

Linear IndexModel::getSize(Value memref, unsigned dim) {
  auto type = cast<ShapedType>(memref.getType());
  if (!type.isDynamicDim(dim))
    return type.getDimSize(dim);
  if (auto found = sizes.find({memref, dim}); found != sizes.end())
    return found->second;
  llvm::SaveAndRestore deeper(nesting, nesting + 1);
  std::optional<Linear> size;
  if (nesting < maxNesting)
    size = modelSize(memref, dim);
  if (!size)
    size = addLeaf(memref, dim);
  return sizes[{memref, dim}] = *size;
}

SmallVector<Linear> loopmap::getSizes(IndexModel &model, Value shaped) {
  SmallVector<Linear> sizes;
  for (unsigned dim : llvm::seq(cast<ShapedType>(shaped.getType()).getRank()))
    sizes.push_back(model.getSize(shaped, dim));
  return sizes;
}

std::optional<SmallVector<Linear>> loopmap::getLoopSizes(IndexModel &model,
                                                         Operation *op) {
  if (op->getName().getDialectNamespace() != "linalg" ||
      !isa<IndexingMapOpInterface>(op))
    return std::nullopt;
  SmallVector<AffineMap> maps =
      cast<IndexingMapOpInterface>(op).getIndexingMapsArray();
  SmallVector<std::optional<Linear>> found(
      maps.empty() ? 0 : maps.front().getNumDims());
  for (auto [operand, map] : llvm::zip(op->getOperands(), maps))
    for (auto [dim, subscript] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(subscript);
          loop && !found[loop.getPosition()])
        found[loop.getPosition()] = model.getSize(operand, dim);
  if (llvm::is_contained(found, std::nullopt))
    return std::nullopt;
  return llvm::map_to_vector(
      found, [](const std::optional<Linear> &size) { return *size; });
}
