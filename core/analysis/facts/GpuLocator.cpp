//===- GpuLocator.cpp - The elements of pointers, matrices and raw buffers ===//

#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/Locator.h"
#include "core/analysis/facts/MemoryTypes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace loopmap;

/// The indices that follow the memref among the operands of `op`.
static ValueRange getIndicesAfter(Operation *op, Value memref) {
  return op->getOperands().slice(llvm::find(op->getOperands(), memref) -
                                     op->operand_begin() + 1,
                                 cast<MemRefType>(memref.getType()).getRank());
}

/// Makes one subscript of all, for an op that counts on across the rows.
bool Locator::flatten() {
  auto memref = cast<MemRefType>(type);
  if (memref.getRank() == 1)
    return memref.isLastDimUnitStride();
  if (!memref.getLayout().isIdentity())
    return false;
  Linear element;
  for (auto [dim, index] : llvm::enumerate(access.written.subscripts))
    element = vars.multiply(element, model.getSize(shaped, dim)) + index;
  access.written.subscripts = {element};
  access.written.isFlat = true;
  return true;
}

bool Locator::setBytes(Value pointer, const Linear &offset,
                       const Linear &count) {
  std::optional<Address> address = modelAddress(model, pointer);
  std::optional<int64_t> unit = getElementBytes(type);
  if (!address || address->origin != shaped || !unit)
    return false;
  Linear start = address->offsets.front() + offset, element;
  if (vars.mod(start, *unit) == 0 && vars.mod(count, *unit) == 0) {
    element = vars.floorDiv(start, *unit);
    if (count != *unit)
      element.add(addElement(vars.floorDiv(count, *unit)));
  } else {
    // Two threads may touch different parts of one element.
    element = vars.floorDiv(start + addElement(count), *unit);
    access.isExact = false;
  }
  access.written.subscripts = {element};
  access.written.isFlat = true;
  return true;
}

bool Locator::locateThroughPointer() {
  if (isa<LLVM::MemcpyOp, LLVM::MemmoveOp, LLVM::MemsetOp>(op)) {
    // A copy within one buffer would be two accesses. The length has no sign.
    Linear length = model.get(op->getOperand(2));
    return access.reads != access.writes && vars.getRange(length).lo >= 0 &&
           setBytes(op->getOperand(access.reads), 0, length);
  }
  Value data;
  if (isa<LLVM::LoadOp, LLVM::AtomicRMWOp, LLVM::MaskedLoadOp>(op))
    data = op->getResult(0);
  else if (isa<LLVM::StoreOp, LLVM::MaskedStoreOp>(op))
    data = op->getOperand(0);
  else if (auto exchange = dyn_cast<LLVM::AtomicCmpXchgOp>(op))
    data = exchange.getVal();
  std::optional<int64_t> bytes =
      data ? getStoredBytes(data.getType()) : std::nullopt;
  // Code that is volatile may order its threads in ways of its own.
  if (op->hasAttr("volatile_") ||
      isa<LLVM::MaskedLoadOp, LLVM::MaskedStoreOp>(op))
    access.isExact = false;
  return bytes && setBytes(getAddressOperand(op), 0, *bytes);
}

/// The rows of the matrix lie `leadDimension` elements apart.
bool Locator::locateWarpMatrix() {
  auto matrix = cast<gpu::MMAMatrixType>(
      (access.reads ? op->getResult(0) : op->getOperand(0)).getType());
  if (getElementBytes(type) != getSizeInBytes(matrix.getElementType()) ||
      isa<VectorType>(type.getElementType()) || type.getRank() == 0)
    return false;
  access.maker = Access::Maker::Warp;
  int64_t rows = matrix.getShape()[0], columns = matrix.getShape()[1];
  if (op->hasAttr("transpose"))
    std::swap(rows, columns);
  int64_t lead = op->getAttrOfType<IntegerAttr>("leadDimension").getInt();
  setSubscripts(getIndicesAfter(op, shaped));

  SmallVector<int64_t> strides;
  if (int64_t offset = 0;
      failed(cast<MemRefType>(type).getStridesAndOffset(strides, offset)) ||
      strides.back() != 1)
    return false;
  unsigned last = type.getRank() - 1;
  auto isShorter = [&](unsigned dim, int64_t count) {
    return !type.isDynamicDim(dim) && type.getDimSize(dim) < count;
  };
  for (unsigned dim : llvm::reverse(llvm::seq(last))) {
    // An inner dimension that is shorter than the matrix is run over.
    if (strides[dim] != lead || isShorter(last, columns) ||
        (dim != 0 && isShorter(dim, rows)))
      continue;
    spread(dim, rows);
    spread(last, columns);
    return true;
  }
  if (!flatten())
    return false;
  Linear row = addElement(rows);
  access.written.subscripts.front().add(row * lead + addElement(columns));
  return true;
}

bool Locator::locateWarpMatrixThroughPointer() {
  auto get = [&](StringRef name) {
    return op->getAttrOfType<IntegerAttr>(name).getInt();
  };
  auto load = dyn_cast<NVVM::WMMALoadOp>(op);
  auto store = dyn_cast<NVVM::WMMAStoreOp>(op);
  NVVM::MMAFrag fragment = load ? load.getFrag() : NVVM::MMAFrag::c;
  int64_t rows = get(fragment == NVVM::MMAFrag::b ? "k" : "m");
  int64_t columns = get(fragment == NVVM::MMAFrag::a ? "k" : "n");
  if ((load ? load.getLayout() : store.getLayout()) == NVVM::MMALayout::col)
    std::swap(rows, columns);
  using enum NVVM::MMATypes;
  NVVM::MMATypes element = load ? load.getEltype() : store.getEltype();
  int64_t bytes = llvm::is_contained({s8, u8}, element)           ? 1
                  : llvm::is_contained({f16, bf16}, element)      ? 2
                  : llvm::is_contained({f32, tf32, s32}, element) ? 4
                  : element == f64                                ? 8
                                                                  : 0;
  access.maker = Access::Maker::Warp;
  Linear stride = model.get(op->getOperands().back());
  return bytes != 0 && setBytes(op->getOperand(0),
                                vars.multiply(addElement(rows), stride) * bytes,
                                columns * bytes);
}

/// For each 8 by 8 matrix of ldmatrix or stmatrix, 8 lanes name a row each.
bool Locator::locateMatrixRow() {
  constexpr int64_t rowBytes = 16, rowsOfMatrix = 8;
  int64_t matrices = op->getNumOperands() - 1;
  for (StringRef name : {"num", "numTiles"})
    if (auto count = op->getAttrOfType<IntegerAttr>(name))
      matrices = count.getInt();
  auto shape = op->getAttrOfType<NVVM::LdStMatrixShapeAttr>("shape");
  if (shape && (shape.getM() != rowsOfMatrix || shape.getN() != rowsOfMatrix))
    return false;
  if (auto launch = dyn_cast<gpu::LaunchOp>(model.getRoot()))
    access.conditions.push_back(
        Linear(matrices * rowsOfMatrix - 1) -
        vars.mod(model.getLinearThreadId(launch), model.getWarpSize()));
  else if (matrices * rowsOfMatrix < model.getWarpSize())
    access.isExact = false;
  if (op->getOperand(0) != shaped)
    return setBytes(op->getOperand(0), 0, rowBytes);
  std::optional<int64_t> bytes = getElementBytes(type);
  return bytes && *bytes <= rowBytes &&
         setSubscripts(getIndicesAfter(op, shaped)) &&
         spreadVector(VectorType::get(
             rowBytes / *bytes, getElementTypeOrSelf(type.getElementType()))) &&
         !isa<VectorType>(type.getElementType());
}

/// The hardware tests the offset into the whole buffer, and drops what fails.
bool Locator::locateRawBuffer() {
  auto memref = cast<MemRefType>(type);
  setSubscripts(getIndicesAfter(op, shaped));
  if (isa<VectorType>(type.getElementType()))
    return false;
  // Where the memref starts in its allocation, and how far its buffer spans.
  Linear start, span = 1;
  if (flatten()) {
    for (unsigned dim : llvm::seq(type.getRank()))
      span = vars.multiply(span, model.getSize(shaped, dim));
  } else if (auto first = getElementOffset(model, shaped);
             first && memref.isStrided()) {
    start = *first;
    span = 0;
    Linear flat = start;
    for (auto [dim, stride] :
         llvm::enumerate(memref.getStridesAndOffset().first)) {
      if (ShapedType::isDynamic(stride) || stride < 0)
        return false;
      flat.add(access.written.subscripts[dim], stride);
      span = vars.max(span, model.getSize(shaped, dim) * stride);
    }
    access.written = {shaped, {flat}, /*isFlat=*/true};
  } else {
    return false;
  }
  Linear &element = access.written.subscripts.front();
  if (auto offset = op->getAttrOfType<IntegerAttr>("indexOffset"))
    element.add(offset.getInt());
  Value data = access.writes ? op->getOperand(0) : op->getResult(0);
  if (auto vector = dyn_cast<VectorType>(data.getType()))
    element.add(addElement(vector.getNumElements()));

  if (mayWrapInBuffer(vars, element - start, type))
    return false;

  auto passesTest = [&] {
    return vars.min(element - start, span - 1 - (element - start));
  };
  Linear passes = passesTest();
  // Whether the test sees a last, scalar offset depends on the chip.
  if (op->getAttrOfType<DenseI32ArrayAttr>("operandSegmentSizes")
          .asArrayRef()
          .back() != 0) {
    element.add(model.get(op->getOperands().back()));
    access.isExact &= vars.getRange(vars.min(passes, passesTest())).lo >= 0;
    passes = vars.max(passes, passesTest());
  }
  if (auto isTested = op->getAttrOfType<BoolAttr>("boundsCheck");
      !isTested || isTested.getValue())
    vars.splitCondition(passes, access.conditions);
  return true;
}

bool Locator::locateOnGpu() {
  StringRef name = op->getName().getStringRef();
  if (isa<gpu::SubgroupMmaLoadMatrixOp, gpu::SubgroupMmaStoreMatrixOp>(op))
    return locateWarpMatrix();
  if (isa<NVVM::WMMALoadOp, NVVM::WMMAStoreOp>(op))
    return locateWarpMatrixThroughPointer();
  if (isa<NVVM::LdMatrixOp, NVVM::StMatrixOp>(op) || name == "nvgpu.ldmatrix")
    return locateMatrixRow();
  if (name == "nvgpu.warpgroup.mma.store")
    return locateAccumulator();
  if (name.starts_with("amdgpu.raw_buffer_"))
    return locateRawBuffer();
  if (name == "amdgpu.transpose_load") {
    Type result = op->getResult(0).getType();
    return getElementTypeOrSelf(result) == type.getElementType() &&
           setSubscripts(getIndicesAfter(op, shaped)) && spreadVector(result);
  }
  return name.starts_with("llvm.") ? locateThroughPointer() : locateOnXe();
}
