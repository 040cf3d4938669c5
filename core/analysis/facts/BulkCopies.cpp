//===- BulkCopies.cpp - What TMA and bulk copies read and write -----------===//

#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/SyncReader.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace loopmap;

using PointerBoxLoad = NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp;
using PointerBoxStore = NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp;

OpOperand *loopmap::getTmaDescriptor(Operation *op) {
  return llvm::TypeSwitch<Operation *, OpOperand *>(op)
      .Case<nvgpu::TmaAsyncLoadOp, nvgpu::TmaAsyncStoreOp>(
          [](auto copy) { return &copy.getTensorMapDescriptorMutable(); })
      .Case<PointerBoxLoad, PointerBoxStore>(
          [](auto copy) { return &copy.getTmaDescriptorMutable(); })
      .Default(nullptr);
}

/// The part of a tensor that a TMA op copies. Gives the bytes of the box.
std::optional<int64_t> SyncReader::addBox(Value descriptor,
                                          ValueRange coordinates, bool writes,
                                          Queue queue) {
  if (auto cast = descriptor.getDefiningOp<UnrealizedConversionCastOp>();
      cast && cast->getNumOperands() == 1)
    descriptor = cast->getOperand(0);
  auto type = dyn_cast<nvgpu::TensorMapDescriptorType>(descriptor.getType());
  if (!type || !type.getTensor().hasStaticShape() ||
      type.getInterleave() != nvgpu::TensorMapInterleaveKind::INTERLEAVE_NONE)
    return std::nullopt;
  MemRefType tile = type.getTensor();
  auto create = descriptor.getDefiningOp<nvgpu::TmaCreateDescriptorOp>();
  // The kernel is taken not to write a tensor that is out of sight.
  if (!create)
    return writes ? std::nullopt : getSizeInBytes(tile);

  auto cast = create.getTensor().getDefiningOp<memref::CastOp>();
  if (!cast || create.getBoxDimensions().size() != size_t(tile.getRank()))
    return std::nullopt;
  for (auto [size, stated] :
       llvm::zip(create.getBoxDimensions(), tile.getShape()))
    if (model.get(size) != stated)
      return std::nullopt;
  if (!addAccess(cast.getSource(), writes, queue, [&](Locator &locator) {
        return locator.locateBox(coordinates, tile.getShape());
      }))
    return std::nullopt;
  accesses.back().isExact &= !op->hasAttr(guessedBoxAttrName);
  return getSizeInBytes(tile);
}

/// Those of the memref that `pointer` is the start of, if that could be a box.
std::optional<int64_t> SyncReader::findTileBytes(Value pointer, size_t rank) {
  std::optional<Address> address = modelAddress(model, pointer);
  auto type =
      address ? dyn_cast<MemRefType>(address->origin.getType()) : nullptr;
  if (!type || !type.hasStaticShape() || size_t(type.getRank()) != rank)
    return std::nullopt;
  std::optional<int64_t> unit = getElementBytes(type);
  std::optional<Linear> first = getElementOffset(model, address->origin);
  if (!unit || !first || *first * *unit != address->offsets.front())
    return std::nullopt;
  return type.getNumElements() * *unit;
}

/// The box of a descriptor that is only a pointer is not in the IR. But the
/// loads that follow an announcement must bring its bytes, or the kernel hangs.
/// Several are taken to fill their tiles, if that adds up.
std::optional<int64_t> SyncReader::findAnnouncedBytes(Value mbarrier) {
  std::optional<ByteAddress> own = getByteAddress(model, mbarrier);
  if (!own)
    return std::nullopt;
  auto usesIt = [&](Operation &other) {
    return isGpuOpName(other.getName().getStringRef()) &&
           llvm::any_of(other.getOperands(), [&](Value operand) {
             std::optional<ByteAddress> address =
                 isa<LLVM::LLVMPointerType>(operand.getType())
                     ? getByteAddress(model, operand)
                     : std::nullopt;
             return address && isSameBuffer(address->origin, own->origin) &&
                    address->offset == own->offset;
           });
  };
  auto isCopy = [](Operation &other) {
    return other.getName().getStringRef().starts_with("nvvm.cp.");
  };
  auto runsAlike = [&](Value predicate) {
    return condition == (predicate ? model.getCondition(predicate) : 0);
  };
  Operation *first = op->getPrevNode();
  while (first && (isCopy(*first) || !usesIt(*first)))
    first = first->getPrevNode();
  auto expect = dyn_cast_if_present<NVVM::MBarrierArriveExpectTxOp>(first);
  if (!expect || !runsAlike(expect.getPredicate()))
    return std::nullopt;

  int64_t loads = 0, total = 0;
  std::optional<int64_t> ownBytes;
  bool areAllKnown = true;
  for (Operation *next = first->getNextNode(); next;
       next = next->getNextNode()) {
    if (!usesIt(*next))
      continue;
    if (!isCopy(*next))
      break;
    auto load = dyn_cast<PointerBoxLoad>(next);
    if (!load || load.getMulticastMask() || !runsAlike(load.getPredicate()))
      return std::nullopt;
    std::optional<int64_t> bytes =
        findTileBytes(load.getDstMem(), load.getCoordinates().size());
    ++loads;
    total += bytes.value_or(0);
    areAllKnown &= bytes.has_value();
    if (next == op)
      ownBytes = bytes;
  }
  std::optional<int64_t> announced =
      model.get(Value(expect.getTxcount())).getConstant();
  if (loads == 1)
    return announced;
  return areAllKnown && announced == total ? ownBytes : std::nullopt;
}

/// Of the transfer that was added last. `mask` may be null.
bool SyncReader::setMulticast(Value mask) {
  constexpr int64_t maskValues = 1 << 16;
  if (mask)
    syncOps.back().multicast = model.vars.mod(model.get(mask), maskValues);
  return !mask || model.getClusterSize();
}

bool SyncReader::readBoxLoad() {
  if (auto load = dyn_cast<nvgpu::TmaAsyncLoadOp>(op)) {
    setPredicate(load.getPredicate());
    std::optional<int64_t> bytes =
        addBox(load.getTensorMapDescriptor(), load.getCoordinates(),
               /*writes=*/false, Queue::Mbarrier);
    return bytes && addTile(load.getDst(), /*writes=*/true, Queue::Mbarrier) &&
           addTransfer(load.getBarriers(), load.getMbarId(), *bytes) &&
           setMulticast(load.getMulticastMask());
  }
  auto load = cast<PointerBoxLoad>(op);
  setPredicate(load.getPredicate());
  std::optional<int64_t> bytes =
      addBox(load.getTmaDescriptor(), load.getCoordinates(), /*writes=*/false,
             Queue::Mbarrier);
  bool guesses = !bytes || op->hasAttr(guessedBoxAttrName);
  if (guesses)
    bytes = findAnnouncedBytes(load.getMbar());
  if (!bytes || load.getGroup() || load.getMode() != NVVM::TMALoadMode::TILE ||
      !addBytes(load.getDstMem(), /*writes=*/true, Queue::Mbarrier, *bytes) ||
      !addTransfer(load.getMbar(), {}, *bytes))
    return false;
  syncOps.back().guessesBytes = guesses;
  return setMulticast(load.getMulticastMask());
}

bool SyncReader::readBoxStore() {
  if (auto store = dyn_cast<nvgpu::TmaAsyncStoreOp>(op)) {
    setPredicate(store.getPredicate());
    return addTile(store.getSrc(), /*writes=*/false, Queue::Bulk) &&
           addBox(store.getTensorMapDescriptor(), store.getCoordinates(),
                  /*writes=*/true, Queue::Bulk);
  }
  auto store = cast<PointerBoxStore>(op);
  setPredicate(store.getPredicate());
  std::optional<int64_t> bytes =
      addBox(store.getTmaDescriptor(), store.getCoordinates(), /*writes=*/true,
             Queue::Bulk);
  bool guesses = op->hasAttr(guessedBoxAttrName);
  if (!bytes || store.getMode() != NVVM::TMAStoreMode::TILE ||
      (guesses && bytes != findTileBytes(store.getSrcMem(),
                                         store.getCoordinates().size())) ||
      !addBytes(store.getSrcMem(), /*writes=*/false, Queue::Bulk, *bytes))
    return false;
  accesses.back().isExact &= !guesses;
  return true;
}

bool SyncReader::readBulkCopy() {
  if (auto copy = dyn_cast<NVVM::CpAsyncBulkGlobalToSharedClusterOp>(op)) {
    Linear size = model.get(Value(copy.getSize()));
    return addBytes(copy.getSrcMem(), /*writes=*/false, Queue::Mbarrier,
                    size) &&
           addBytes(copy.getDstMem(), /*writes=*/true, Queue::Mbarrier, size) &&
           addTransfer(copy.getMbar(), {}, size) &&
           setMulticast(copy.getMulticastMask());
  }
  if (auto copy = dyn_cast<NVVM::CpAsyncBulkSharedCTAToGlobalOp>(op)) {
    Linear size = model.get(Value(copy.getSize()));
    return !copy.getByteMask() &&
           addBytes(copy.getSrcMem(), /*writes=*/false, Queue::Bulk, size) &&
           addBytes(copy.getDstMem(), /*writes=*/true, Queue::Bulk, size);
  }
  return isa<nvgpu::TmaAsyncLoadOp, PointerBoxLoad>(op) ? readBoxLoad()
                                                        : readBoxStore();
}
