//===- Locator.cpp - The elements of loads, vectors, slices and linalg ----===//

#include "core/analysis/facts/Locator.h"
#include "core/analysis/facts/Sizes.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"

#include <map>

using namespace loopmap;

bool Locator::setSubscripts(ValueRange indices) {
  for (Value index : indices)
    access.written.subscripts.push_back(model.get(index));
  return true;
}

bool Locator::setSubscripts(AffineMap map, ValueRange operands) {
  for (AffineExpr expr : map.getResults())
    access.written.subscripts.push_back(
        model.get(expr, map.getNumDims(), operands));
  return true;
}

Linear Locator::addElement(const Linear &size) {
  return access.elements.emplace_back(
      model.addElementCounter(size, access.conditions));
}

SmallVector<Linear> Locator::addLanes(Type type) {
  SmallVector<Linear> lane;
  if (auto vector = dyn_cast<VectorType>(type))
    for (int64_t size : vector.getShape())
      lane.push_back(addElement(size));
  return lane;
}

void Locator::spread(unsigned dim, const Linear &size) {
  access.written.subscripts[dim].add(addElement(size));
}

bool Locator::spreadOver(ArrayRef<Linear> sizes) {
  for (const Linear &size : sizes)
    access.written.subscripts.push_back(addElement(size));
  return true;
}

bool Locator::spreadWhole() { return spreadOver(getSizes(model, shaped)); }

bool Locator::spreadVector(Type valueType) {
  if (valueType == type.getElementType())
    return true;
  auto vector = dyn_cast<VectorType>(valueType);
  if (!vector || vector.isScalable() || vector.getRank() > type.getRank())
    return false;
  unsigned first = type.getRank() - vector.getRank();
  for (auto [offset, size] : llvm::enumerate(vector.getShape())) {
    unsigned dim = first + offset;
    spread(dim, size);
    // A vector that is wider than a row runs on into the next rows.
    if (dim > 0 && !type.isDynamicDim(dim) && size > type.getDimSize(dim))
      return false;
  }
  return true;
}

void Locator::applyMask(Value mask, ArrayRef<Linear> lane) {
  if (std::optional<Linear> isOn = model.getMaskLane(mask, lane))
    vars.splitCondition(*isOn, access.conditions);
  else
    access.isExact = false;
}

bool Locator::locateTransfer() {
  auto transfer = cast<VectorTransferOpInterface>(op);
  VectorType vector = transfer.getVectorType();
  if (vector.isScalable() || vector.getElementType() != type.getElementType())
    return false;
  setSubscripts(transfer.getIndices());
  AffineMap map = transfer.getPermutationMap();
  // A mask is laid out as the memref is, however the vector is permuted.
  std::map<unsigned, Linear> laneByDim;
  for (auto [position, expr] : llvm::enumerate(map.getResults())) {
    auto source = dyn_cast<AffineDimExpr>(expr);
    if (!source)
      continue;
    unsigned dim = source.getPosition();
    spread(dim, vector.getDimSize(position));
    laneByDim[dim] = access.elements.back();
    if (!transfer.isDimInBounds(position))
      access.conditions.push_back(model.getSize(shaped, dim) - 1 -
                                  access.written.subscripts[dim]);
  }
  Value mask = transfer.getMask();
  if (auto around = dyn_cast<vector::MaskOp>(transfer->getParentOp()))
    mask = around.getMask();
  if (mask)
    applyMask(mask, llvm::to_vector(llvm::make_second_range(laneByDim)));
  return true;
}

bool Locator::locateSlice() {
  std::optional<DeclaredSlice> slice = findDeclaredSlice(op);
  if (auto own = dyn_cast<OffsetSizeAndStrideOpInterface>(op))
    slice = {.offsets = own.getMixedOffsets(),
             .sizes = own.getMixedSizes(),
             .strides = own.getMixedStrides()};
  for (auto [offset, size, stride] :
       llvm::zip(slice->offsets, slice->sizes, slice->strides)) {
    Linear element = addElement(model.get(size));
    access.written.subscripts.push_back(
        vars.multiply(element, model.get(stride)) + model.get(offset));
  }
  return true;
}

bool Locator::locateGather(ValueRange start, Value indices, Value mask) {
  if (start.empty() || cast<VectorType>(indices.getType()).isScalable())
    return false;
  setSubscripts(start);
  SmallVector<Linear> lane = addLanes(indices.getType());
  Linear &last = access.written.subscripts.back();
  last.add(model.getLane(indices, lane));
  applyMask(mask, lane);
  if (auto around = dyn_cast<vector::MaskOp>(op->getParentOp()))
    applyMask(around.getMask(), lane);
  // MLIR's own vectorizer lets the indices run on into other rows.
  return type.getRank() == 1 ||
         (vars.getRange(last).lo >= 0 &&
          vars.getRange(last - model.getSize(shaped, type.getRank() - 1)).hi <
              0);
}

/// As many elements as the mask has lanes on.
bool Locator::locateCompressed(ValueRange start, Value mask) {
  auto lanes = cast<VectorType>(mask.getType());
  if (start.empty() || lanes.getRank() != 1 || lanes.isScalable())
    return false;
  Linear count = lanes.getNumElements();
  if (DenseIntElementsAttr constant; matchPattern(mask, m_Constant(&constant)))
    count = llvm::count(constant.getValues<bool>(), true);
  else if (auto first = mask.getDefiningOp<vector::ConstantMaskOp>())
    count = first.getMaskDimSizes().front();
  else if (auto first = mask.getDefiningOp<vector::CreateMaskOp>())
    count = vars.min(count, model.get(first.getOperand(0)));
  else
    access.isExact = false;
  setSubscripts(start);
  spread(type.getRank() - 1, count);
  return true;
}

bool Locator::locate() {
  if (isa<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp,
          memref::GenericAtomicRMWOp, tensor::ExtractOp, tensor::InsertOp>(op))
    return setSubscripts(op->getOperands().take_back(type.getRank()));
  if (auto load = dyn_cast<affine::AffineReadOpInterface>(op))
    return setSubscripts(load.getAffineMap(), load.getMapOperands()) &&
           spreadVector(load.getValue().getType());
  if (auto store = dyn_cast<affine::AffineWriteOpInterface>(op))
    return setSubscripts(store.getAffineMap(), store.getMapOperands()) &&
           spreadVector(store.getValueToStore().getType());
  if (isa<VectorTransferOpInterface>(op))
    return locateTransfer();
  if (isa<tensor::ExtractSliceOp, tensor::InsertSliceOp,
          tensor::ParallelInsertSliceOp>(op) ||
      findDeclaredSlice(op))
    return locateSlice();
  if (auto load = dyn_cast<vector::GatherOp>(op))
    return locateGather(load.getOffsets(), load.getIndices(), load.getMask());
  if (auto store = dyn_cast<vector::ScatterOp>(op))
    return locateGather(store.getOffsets(), store.getIndices(),
                        store.getMask());
  if (auto load = dyn_cast<vector::ExpandLoadOp>(op))
    return locateCompressed(load.getIndices(), load.getMask());
  if (auto store = dyn_cast<vector::CompressStoreOp>(op))
    return locateCompressed(store.getIndices(), store.getMask());

  bool isMasked = isa<vector::MaskedLoadOp, vector::MaskedStoreOp>(op);
  if (isMasked || isa<vector::LoadOp, vector::StoreOp>(op)) {
    unsigned first = isa<vector::StoreOp>(op) ? 2 : 1;
    Value data = access.reads
                     ? op->getResult(0)
                     : op->getOperand(isMasked ? op->getNumOperands() - 1 : 0);
    if (!setSubscripts(op->getOperands().slice(first, type.getRank())) ||
        !spreadVector(data.getType()))
      return false;
    if (isMasked)
      applyMask(op->getOperand(first + type.getRank()), access.elements);
    return true;
  }

  // That the operands of these agree in shape is a matter of bounds, which
  // `collectUnsharedAccesses` states.
  StringRef name = op->getName().getStringRef();
  if (auto structured = dyn_cast<IndexingMapOpInterface>(op);
      structured && name.starts_with("linalg.")) {
    for (auto [operand, map] :
         llvm::zip(op->getOperands(), structured.getIndexingMapsArray()))
      access.isExact &= operand != shaped || map.isProjectedPermutation();
    return spreadWhole();
  }
  if (isa<memref::CopyOp, gpu::MemcpyOp, gpu::MemsetOp>(op) ||
      name == "linalg.softmax" ||
      name == "bufferization.materialize_in_destination")
    return spreadWhole();
  // These concern all of a buffer, and no element in particular.
  if (isa<memref::DeallocOp, gpu::DeallocOp>(op) ||
      name == "bufferization.to_tensor" || name == "bufferization.clone") {
    access.isExact = false;
    return spreadWhole();
  }
  return isa<MemRefType>(type) && locateOnGpu();
}
