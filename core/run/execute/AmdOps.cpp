//===- AmdOps.cpp - AMD's buffer accesses and gathers ---------------------===//
//
// A fat buffer is a memref whose pointer to free, which nothing else uses,
// holds two counts of bytes: those that are valid in its low half, and those
// that exist in its high half.
//
//===----------------------------------------------------------------------===//

#include "core/run/execute/VendorOps.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;
using namespace loopmap::execute;

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

namespace {
/// An access through a buffer resource. What is not valid reads as zero, and is
/// not written.
struct BufferAccess {
  /// All elements that exist, in one dimension.
  TypedValue<MemRefType> elements;
  int64_t elementBytes;
  /// In bytes.
  Value offset, valid;
  /// Elements that are added after the check.
  Value lateOffset;
};
} // namespace

static Value keepLowHalf(Emitter &emitter, Value word) {
  return arith::AndIOp::create(emitter, word, emitter.index(UINT32_MAX));
}

/// The elements that a resource spans by default.
static Value getExtent(Emitter &emitter, Value memref) {
  auto layout = memref::ExtractStridedMetadataOp::create(emitter, memref);
  Value extent = emitter.index(layout.getSizes().empty());
  for (auto [size, stride] : llvm::zip(layout.getSizes(), layout.getStrides()))
    extent =
        arith::MaxUIOp::create(emitter, extent, emitter.multiply(size, stride));
  return extent;
}

static TypedValue<MemRefType> viewFlat(Emitter &emitter, Value memref,
                                       Value first, Value count) {
  auto type = MemRefType::get(
      ShapedType::kDynamic, cast<MemRefType>(memref.getType()).getElementType(),
      StridedLayoutAttr::get(emitter.getContext(), ShapedType::kDynamic, {1}));
  return memref::ReinterpretCastOp::create(
      emitter, type,
      memref::ExtractStridedMetadataOp::create(emitter, memref).getBaseBuffer(),
      OpFoldResult(first), ArrayRef<OpFoldResult>{count},
      ArrayRef<OpFoldResult>{emitter.getIndexAttr(1)});
}

static MemRefDescriptor getDescriptor(Emitter &emitter, Value memref) {
  return MemRefDescriptor(
      emitter.castTo(emitter.converter.convertType(memref.getType()), memref));
}

static bool expandFatCast(Emitter &emitter, amdgpu::FatRawBufferCastOp cast) {
  Value source = cast.getSource();
  std::optional<int64_t> bytes = getWholeBytes(cast.getSource().getType());
  if (!bytes)
    return false;
  auto toBytes = [&](Value count) {
    return emitter.multiply(count, emitter.index(*bytes));
  };
  auto toPointer = [&](Value word) -> Value {
    return LLVM::IntToPtrOp::create(
        emitter, emitter.getPointerType(),
        arith::IndexCastOp::create(emitter, emitter.getI64Type(), word)
            .getResult());
  };
  Value extent = toBytes(getExtent(emitter, source)), existing = extent;
  MemRefDescriptor fat = getDescriptor(emitter, source);
  if (cast.getResetOffset()) {
    fat.setAlignedPtr(emitter, cast.getLoc(),
                      toPointer(emitter.getElementAddress(source, {})));
    fat.setConstantOffset(emitter, cast.getLoc(), 0);
  } else {
    existing = emitter.add(extent, toBytes(emitter.getLinearIndex(source, {})));
  }
  Value valid = !cast.getBoundsCheck() ? emitter.index(UINT32_MAX)
                : cast.getValidBytes() ? emitter.toWord(cast.getValidBytes())
                                       : extent;
  fat.setAllocatedPtr(
      emitter, cast.getLoc(),
      toPointer(emitter.add(
          emitter.multiply(existing, emitter.index(int64_t(1) << 32)),
          keepLowHalf(emitter, valid))));
  emitter.replace(cast, emitter.castTo(cast.getType(), fat));
  return true;
}

bool execute::isFatBuffer(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  auto space = dyn_cast_if_present<amdgpu::AddressSpaceAttr>(
      memref ? memref.getMemorySpace() : Attribute());
  return space && space.getValue() == amdgpu::AddressSpace::FatRawBuffer;
}

static BufferAccess accessFatBuffer(Emitter &emitter, Value memref,
                                    ValueRange indices, int64_t elementBytes) {
  Value bytes = emitter.index(elementBytes);
  Value counts = emitter.toWord(
      getDescriptor(emitter, memref).allocatedPtr(emitter, emitter.getLoc()));
  // An argument of the function comes from no cast, and is valid to its end.
  Value own =
      emitter.multiply(emitter.add(emitter.getLinearIndex(memref, {}),
                                   getExtent(emitter, memref)),
                       emitter.index(elementBytes * ((int64_t(1) << 32) + 1)));
  counts = arith::SelectOp::create(
      emitter,
      arith::CmpIOp::create(emitter, arith::CmpIPredicate::eq, counts,
                            emitter.index(0)),
      own, counts);
  Value existing = arith::DivUIOp::create(emitter, counts,
                                          emitter.index(elementBytes << 32));
  return {viewFlat(emitter, memref, emitter.index(0), existing), elementBytes,
          keepLowHalf(
              emitter,
              emitter.multiply(emitter.getLinearIndex(memref, indices), bytes)),
          keepLowHalf(emitter, counts), emitter.index(0)};
}

template <typename Op>
static BufferAccess accessRawBuffer(Emitter &emitter, Op op,
                                    int64_t elementBytes) {
  Value memref = op.getMemref(), bytes = emitter.index(elementBytes);
  Value first = emitter.getLinearIndex(memref, {});
  Value extent = getExtent(emitter, memref);
  Value offset = arith::SubIOp::create(
      emitter,
      emitter.getLinearIndex(memref,
                             llvm::map_to_vector(op.getIndices(),
                                                 [&](Value index) {
                                                   return emitter.toWord(index);
                                                 })),
      first);
  offset = emitter.add(offset,
                       emitter.index(int32_t(op.getIndexOffset().value_or(0))));
  return {viewFlat(emitter, memref, first, extent), elementBytes,
          keepLowHalf(emitter, emitter.multiply(offset, bytes)),
          op.getBoundsCheck() ? emitter.multiply(extent, bytes)
                              : emitter.index(INT64_MAX),
          op.getSgprOffset() ? emitter.toWord(op.getSgprOffset())
                             : emitter.index(0)};
}

/// Replaces `op`, which loads unless it has a `stored` value. Each element is
/// checked for itself.
static void expandBufferAccess(Emitter &emitter, Operation *op,
                               const BufferAccess &access, Value stored,
                               std::optional<arith::AtomicRMWKind> atomic) {
  Type type = stored ? stored.getType() : op->getResult(0).getType();
  Type element = getElementTypeOrSelf(type);
  auto vector = dyn_cast<VectorType>(type);
  bool hasResult = !stored || atomic;
  SmallVector<Value> results;
  for (int64_t lane : llvm::seq(vector ? vector.getNumElements() : 1)) {
    Value offset =
        emitter.add(access.offset, emitter.index(lane * access.elementBytes));
    Value isValid = arith::CmpIOp::create(
        emitter, arith::CmpIPredicate::ule,
        emitter.add(offset, emitter.index(access.elementBytes)), access.valid);
    Value index =
        emitter.add(arith::DivUIOp::create(emitter, offset,
                                           emitter.index(access.elementBytes)),
                    access.lateOffset);
    Value value = stored && vector
                      ? vector::ExtractOp::create(emitter, stored, lane)
                      : stored;
    if (!hasResult) {
      OpBuilder::InsertionGuard guard(emitter);
      emitter.enterIf(isValid);
      memref::StoreOp::create(emitter, value, access.elements, index);
      continue;
    }
    auto branch =
        scf::IfOp::create(emitter, element, isValid, /*withElseRegion=*/true);
    results.push_back(branch.getResult(0));
    OpBuilder::InsertionGuard guard(emitter);
    emitter.setInsertionPointToStart(branch.elseBlock());
    Value zero =
        arith::ConstantOp::create(emitter, emitter.getZeroAttr(element));
    scf::YieldOp::create(emitter, zero);
    emitter.setInsertionPointToStart(branch.thenBlock());
    Value old = atomic
                    ? Value(memref::AtomicRMWOp::create(emitter, *atomic, value,
                                                        access.elements, index))
                    : memref::LoadOp::create(emitter, access.elements, index);
    // An atomic whose result is used counts as synchronisation.
    if (atomic && op->use_empty())
      old = arith::ConstantOp::create(emitter, emitter.getZeroAttr(element));
    scf::YieldOp::create(emitter, old);
  }
  if (hasResult && vector)
    results = {vector::FromElementsOp::create(emitter, vector, results)};
  emitter.replace(op, results);
}

/// Whether `value` is one element of `memref`, or a row of them.
static bool isRowOf(Type value, MemRefType memref) {
  auto vector = dyn_cast<VectorType>(value);
  return (!vector || (vector.getRank() == 1 && !vector.isScalable())) &&
         getElementTypeOrSelf(value) == memref.getElementType() &&
         memref.isStrided() && getWholeBytes(memref);
}

template <typename Op>
static bool expandRawBufferOp(Emitter &emitter, Op op,
                              std::optional<arith::AtomicRMWKind> atomic = {}) {
  MemRefType type = op.getMemref().getType();
  if (!isRowOf(op.getValue().getType(), type))
    return false;
  expandBufferAccess(emitter, op,
                     accessRawBuffer(emitter, op, *getWholeBytes(type)),
                     op->getNumResults() ? Value() : op.getValue(), atomic);
  return true;
}

/// Other ops on a fat buffer are held to its shape, as on any memref.
static bool expandFatBufferOp(Emitter &emitter, Operation *op) {
  auto expand = [&](Value memref, ValueRange indices, Value stored,
                    std::optional<arith::AtomicRMWKind> atomic = {}) {
    auto types = getOriginal(op)->getOperandTypes();
    auto type = dyn_cast<MemRefType>(memref.getType());
    if (llvm::count_if(types, llvm::IsaPred<MemRefType>) != 1 ||
        llvm::none_of(types, isFatBuffer) ||
        !isRowOf((stored ? stored : op->getResult(0)).getType(), type))
      return false;
    expandBufferAccess(
        emitter, op,
        accessFatBuffer(emitter, memref, indices, *getWholeBytes(type)), stored,
        atomic);
    return true;
  };
  auto isPlain = [](VectorTransferOpInterface transfer) {
    auto type = dyn_cast<MemRefType>(transfer.getShapedType());
    return type && type.isStrided() && type.isLastDimUnitStride() &&
           !transfer.getMask() && !transfer.hasOutOfBoundsDim() &&
           transfer.getPermutationMap().isMinorIdentity() &&
           !isa<vector::MaskOp>(transfer->getParentOp());
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case<memref::LoadOp, vector::LoadOp>([&](auto load) {
        return expand(op->getOperand(0), load.getIndices(), Value());
      })
      .Case<memref::StoreOp, vector::StoreOp>([&](auto store) {
        return expand(op->getOperand(1), store.getIndices(), op->getOperand(0));
      })
      .Case([&](memref::AtomicRMWOp rmw) {
        return expand(rmw.getMemref(), rmw.getIndices(), rmw.getValue(),
                      rmw.getKind());
      })
      .Case([&](vector::TransferReadOp read) {
        return isPlain(read) && expand(read.getBase(), read.getIndices(), {});
      })
      .Case([&](vector::TransferWriteOp write) {
        return isPlain(write) &&
               expand(write.getBase(), write.getIndices(), write.getVector());
      })
      .Default(false);
}

//===----------------------------------------------------------------------===//
// Gathers
//===----------------------------------------------------------------------===//

static bool expandGather(Emitter &emitter, amdgpu::GatherToLDSOp op) {
  MemRefType type = op.getSrc().getType();
  std::optional<int64_t> elementBytes = getWholeBytes(type);
  auto transfer = dyn_cast<VectorType>(op.getTransferType());
  Type scalar = getElementTypeOrSelf(op.getTransferType());
  if (!elementBytes || !scalar.isIntOrFloat() ||
      !op.getDst().getType().isStrided())
    return false;
  int64_t bytes = (transfer ? transfer.getNumElements() : 1) *
                  scalar.getIntOrFloatBitWidth() / 8;
  if (bytes > 16 || bytes % *elementBytes != 0)
    return false;
  std::string reads = "reads " + emitter.nameOperand(op, op.getSrc());
  std::string writes = "writes " + emitter.nameOperand(op, op.getDst());

  Value source = op.getSrc(), given = emitter.index(bytes);
  SmallVector<Value> indices = op.getSrcIndices();
  if (isFatBuffer(
          cast<amdgpu::GatherToLDSOp>(getOriginal(op)).getSrc().getType())) {
    BufferAccess access =
        accessFatBuffer(emitter, source, indices, *elementBytes);
    Value left = arith::SubIOp::create(
        emitter, arith::MaxUIOp::create(emitter, access.valid, access.offset),
        access.offset);
    given = arith::MinUIOp::create(emitter, given, left);
    source = access.elements;
    indices = {arith::DivUIOp::create(emitter, access.offset,
                                      emitter.index(*elementBytes))};
  }
  checkRow(emitter, source, indices,
           arith::DivUIOp::create(emitter, given, emitter.index(*elementBytes)),
           reads);

  // The lanes' slots may run on into the next rows. Only the first lane's
  // indices count, so the machine checks them.
  Value tile = op.getDst();
  Value end =
      emitter.add(emitter.getLinearIndex(tile, {}), getExtent(emitter, tile));
  Value first = emitter.getLinearIndex(tile, op.getDstIndices());
  Value isBefore =
      arith::CmpIOp::create(emitter, arith::CmpIPredicate::slt, first,
                            emitter.getLinearIndex(tile, {}));
  Value room = emitter.multiply(
      arith::SubIOp::create(
          emitter, arith::SelectOp::create(emitter, isBefore, first, end),
          first),
      emitter.index(*elementBytes));
  emitter.passPlace(writes, tile, op.getDstIndices());
  emitter.passPlace(reads, source, indices);
  emitter.call("gather", {emitter.index(bytes), given, room});
  emitter.replace(op);
  return true;
}

/// How many loads may be left after a wait. None if `op` is no such wait, and
/// very many if it waits for something else.
static std::optional<int64_t> getLoadsLeft(Operation *op) {
  if (auto wait = dyn_cast<amdgpu::MemoryCounterWaitOp>(op))
    return wait.getLoad().value_or(INT32_MAX);
  StringRef name = op->getName().getStringRef();
  if (!name.starts_with("rocdl.s.wait"))
    return std::nullopt;
  int64_t number =
      cast<IntegerAttr>(
          op->getAttr(name == "rocdl.s.waitcnt" ? "bitfield" : "count"))
          .getInt();
  // On gfx9, which has gathers, `vmcnt` is bits 0 to 3, 14 and 15.
  if (name == "rocdl.s.waitcnt")
    return (number & 15) | (number >> 10 & 48);
  return name == "rocdl.s.wait.loadcnt" ? number : INT32_MAX;
}

bool execute::expandAmdOp(Emitter &emitter, Operation *op) {
  if (std::optional<int64_t> left = getLoadsLeft(op)) {
    emitter.call("await_gathers", {emitter.addSite(), emitter.index(*left)});
    emitter.replace(op);
    return true;
  }
  using Kind = arith::AtomicRMWKind;
  return TypeSwitch<Operation *, bool>(op)
      .Case<amdgpu::RawBufferLoadOp, amdgpu::RawBufferStoreOp>(
          [&](auto access) { return expandRawBufferOp(emitter, access); })
      .Case([&](amdgpu::RawBufferAtomicFaddOp atomic) {
        return expandRawBufferOp(emitter, atomic, Kind::addf);
      })
      .Case([&](amdgpu::RawBufferAtomicFmaxOp atomic) {
        return expandRawBufferOp(emitter, atomic, Kind::maxnumf);
      })
      .Case([&](amdgpu::RawBufferAtomicSmaxOp atomic) {
        return expandRawBufferOp(emitter, atomic, Kind::maxs);
      })
      .Case([&](amdgpu::RawBufferAtomicUminOp atomic) {
        return expandRawBufferOp(emitter, atomic, Kind::minu);
      })
      .Case([&](amdgpu::FatRawBufferCastOp cast) {
        return expandFatCast(emitter, cast);
      })
      .Case([&](amdgpu::GatherToLDSOp gather) {
        return expandGather(emitter, gather);
      })
      .Default([&](Operation *) { return expandFatBufferOp(emitter, op); });
}
