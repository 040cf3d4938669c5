//===- CopyOps.cpp - Async copies and TMA, as calls of the machine --------===//

#include "core/run/execute/CopiesInFlight.h"
#include "core/run/execute/VendorOps.h"
#include "core/run/ptx/TensorMap.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace loopmap;
using namespace loopmap::execute;

/// Elements past those of the source are zeros.
static bool expandAsyncCopy(Emitter &emitter, nvgpu::DeviceAsyncCopyOp copy) {
  std::optional<int64_t> bytes = getWholeBytes(copy.getDst().getType());
  if (!bytes)
    return false;
  std::string reads = "reads " + emitter.nameOperand(copy, copy.getSrc());
  std::string writes = "writes " + emitter.nameOperand(copy, copy.getDst());
  int64_t elements = copy.getDstElements().getSExtValue();
  Value all = emitter.index(elements);
  Value given = copy.getSrcElements() ? Value(copy.getSrcElements()) : all;
  checkRow(emitter, copy.getSrc(), copy.getSrcIndices(),
           arith::MinUIOp::create(emitter, given, all), reads);
  checkRow(emitter, copy.getDst(), copy.getDstIndices(), all, writes);
  emitter.passPlace(writes, copy.getDst(), copy.getDstIndices());
  emitter.passPlace(reads, copy.getSrc(), copy.getSrcIndices());
  emitter.call("copy_async", {emitter.index(elements * *bytes),
                              emitter.multiply(given, emitter.index(*bytes))});
  return true;
}

static void expandPointerCopy(Emitter &emitter, NVVM::CpAsyncOp copy) {
  Value bytes = emitter.index(copy.getSize());
  emitter.passPlace("writes workgroup memory", copy.getDst());
  emitter.passPlace("reads global memory", copy.getSrc());
  emitter.call(
      "copy_async",
      {bytes, copy.getCpSize() ? emitter.toWord(copy.getCpSize()) : bytes});
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

static Value spillWords(Emitter &emitter, ValueRange numbers) {
  return emitter.toWord(emitter.spill(llvm::map_to_vector(
      numbers, [&](Value number) { return emitter.toWord(number); })));
}

/// `tensor` points to an unranked memref, and `box` to `rank` words.
static void replaceWithTensorMap(Emitter &emitter, Operation *op,
                                 int64_t elementBytes, unsigned swizzle,
                                 bool fillsWithNaN, Value tensor, Value box,
                                 Value rank) {
  ptx::TensorMap map;
  map.elementBytes = elementBytes;
  map.swizzleBytes = ptx::chunkBytes << swizzle;
  map.fill = fillsWithNaN ? ptx::TensorMap::nanPattern : 0;
  Value site = emitter.addSite();
  emitter.sites.back().detail = map;
  emitter.replace(op, emitter.call("tensor_map", {site, tensor, box, rank},
                                   emitter.getPointerType()));
}

static bool expandTensorMap(Emitter &emitter,
                            nvgpu::TmaCreateDescriptorOp create) {
  nvgpu::TensorMapDescriptorType type = create.getType();
  std::optional<int64_t> bytes = getWholeBytes(create.getTensor().getType());
  if (!bytes ||
      type.getInterleave() != nvgpu::TensorMapInterleaveKind::INTERLEAVE_NONE)
    return false;
  replaceWithTensorMap(
      emitter, create, *bytes, unsigned(type.getSwizzle()),
      type.getOob() == nvgpu::TensorMapOOBKind::OOB_NAN,
      emitter.spill(create.getTensor()),
      spillWords(emitter, create.getBoxDimensions()),
      emitter.index(int64_t(create.getBoxDimensions().size())));
  return true;
}

/// In the order of the driver's `CUtensorMapDataType`.
static constexpr std::array<uint8_t, 10> bytesOfDataTypes{1, 2, 4, 4, 8,
                                                          8, 2, 4, 8, 2};

namespace {
enum EncodingOperand {
  TensorRank,
  TensorFields,
  DataType,
  Interleave,
  SwizzleMode,
  Promotion,
  Fill,
  BoxSizes,
  EncodingOperands
};
} // namespace

/// Of any other value it is negative.
static int64_t getEncoded(Operation *call, EncodingOperand which) {
  return getConstantIntValue(call->getOperand(which)).value_or(-1);
}

bool execute::encodesTensorMap(Operation *op) {
  auto call = dyn_cast<LLVM::CallOp>(op);
  return call && call.getCallee() == "mgpuTensorMapEncodeTiledMemref" &&
         op->getNumOperands() == EncodingOperands && op->getNumResults() == 1 &&
         uint64_t(getEncoded(op, DataType)) < bytesOfDataTypes.size() &&
         getEncoded(op, Interleave) == 0 &&
         uint64_t(getEncoded(op, SwizzleMode)) < 4 && getEncoded(op, Fill) >= 0;
}

static void expandEncoding(Emitter &emitter, Operation *call) {
  replaceWithTensorMap(
      emitter, call, bytesOfDataTypes[getEncoded(call, DataType)],
      getEncoded(call, SwizzleMode), getEncoded(call, Fill) != 0,
      emitter.spill(call->getOperands().take_front(DataType)),
      emitter.toWord(call->getOperand(BoxSizes)),
      emitter.toWord(call->getOperand(TensorRank)));
}

namespace {
/// What the forms of a bulk copy have in common.
struct BulkCopy {
  /// A memref or a pointer, in workgroup memory.
  Value tile;
  /// A tensor map, or with a `size` a pointer.
  Value far;
  SmallVector<Value> coordinates;
  Value size, predicate;
  /// Of a load.
  Value barrier, barrierId, multicast;
};
} // namespace

/// Passes the tile, and gives the bytes that it has room for.
static Value passTile(Emitter &emitter, Value tile, const std::string &text) {
  auto type = dyn_cast<MemRefType>(tile.getType());
  if (!type) {
    emitter.passPlace(text, tile);
    return emitter.index(INT64_MAX);
  }
  SmallVector<Value> last;
  for (int64_t dim : llvm::seq(type.getRank()))
    last.push_back(emitter.add(emitter.getSize(tile, dim), emitter.index(-1)));
  checkElement(emitter, tile, SmallVector<Value>(last.size(), emitter.index(0)),
               text);
  checkElement(emitter, tile, last, text);
  emitter.passPlace(text, emitter.getElementAddress(tile, {}));
  return emitter.multiply(emitter.getElementCount(tile),
                          emitter.index(getWholeBytes(type).value_or(0)));
}

static void expandBulkCopy(Emitter &emitter, Operation *op,
                           const BulkCopy &copy) {
  if (copy.predicate)
    emitter.enterIf(copy.predicate);
  bool isLoad = bool(copy.barrier);
  SmallVector<Value> arguments{
      passTile(emitter, copy.tile,
               (isLoad ? "writes " : "reads ") +
                   emitter.nameOperand(op, copy.tile, "workgroup memory")),
      copy.size ? emitter.index(0) : spillWords(emitter, copy.coordinates),
      copy.size ? emitter.toWord(copy.size)
                : emitter.index(int64_t(copy.coordinates.size()))};
  emitter.passPlace(
      (isLoad ? "reads " : "writes ") +
          (copy.size ? "global memory"
                     : "the tensor of " +
                           emitter.nameOperand(op, copy.far, "a descriptor")),
      copy.far);
  if (isLoad) {
    passMBarrier(emitter, op, "completes a copy on", copy.barrier,
                 copy.barrierId);
    arguments.push_back(
        copy.multicast ? arith::IndexCastUIOp::create(
                             emitter, emitter.getIndexType(), copy.multicast)
                       : emitter.index(-1));
  }
  emitter.call(isLoad ? "load_bulk" : "store_bulk", arguments);
}

static std::optional<BulkCopy> getBulkCopy(Operation *op) {
  using Result = std::optional<BulkCopy>;
  return TypeSwitch<Operation *, Result>(op)
      .Case([](nvgpu::TmaAsyncLoadOp load) {
        return BulkCopy{load.getDst(),         load.getTensorMapDescriptor(),
                        load.getCoordinates(), Value(),
                        load.getPredicate(),   load.getBarriers(),
                        load.getMbarId(),      load.getMulticastMask()};
      })
      .Case([](nvgpu::TmaAsyncStoreOp store) {
        return BulkCopy{store.getSrc(), store.getTensorMapDescriptor(),
                        store.getCoordinates(), Value(), store.getPredicate()};
      })
      .Case([](NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp load) -> Result {
        if (load.getMode() != NVVM::TMALoadMode::TILE ||
            !load.getIm2colOffsets().empty() || load.getGroup())
          return std::nullopt;
        return BulkCopy{
            load.getDstMem(), load.getTmaDescriptor(), load.getCoordinates(),
            Value(),          load.getPredicate(),     load.getMbar(),
            Value(),          load.getMulticastMask()};
      })
      .Case([](NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp store) -> Result {
        if (store.getMode() != NVVM::TMAStoreMode::TILE)
          return std::nullopt;
        return BulkCopy{store.getSrcMem(), store.getTmaDescriptor(),
                        store.getCoordinates(), Value(), store.getPredicate()};
      })
      .Case([](NVVM::CpAsyncBulkGlobalToSharedClusterOp load) {
        return BulkCopy{.tile = load.getDstMem(),
                        .far = load.getSrcMem(),
                        .size = load.getSize(),
                        .barrier = load.getMbar(),
                        .multicast = load.getMulticastMask()};
      })
      .Case([](NVVM::CpAsyncBulkSharedCTAToSharedClusterOp load) {
        return BulkCopy{.tile = load.getDstMem(),
                        .far = load.getSrcMem(),
                        .size = load.getSize(),
                        .barrier = load.getMbar()};
      })
      .Case([](NVVM::CpAsyncBulkSharedCTAToGlobalOp store) -> Result {
        if (store.getByteMask())
          return std::nullopt;
        return BulkCopy{.tile = store.getSrcMem(),
                        .far = store.getDstMem(),
                        .size = store.getSize()};
      })
      .Default(std::nullopt);
}

//===----------------------------------------------------------------------===//
// Groups and waits
//===----------------------------------------------------------------------===//

static bool expandGroupOp(Emitter &emitter, Operation *op) {
  auto commit = [&](CopyKind kind) {
    emitter.call("commit_copies", emitter.index(int64_t(kind)));
    return true;
  };
  auto await = [&](CopyKind kind, int64_t groupsLeft) {
    emitter.call("await_copies",
                 {emitter.index(int64_t(kind)), emitter.index(groupsLeft)});
    return true;
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case<nvgpu::DeviceAsyncCreateGroupOp, NVVM::CpAsyncCommitGroupOp>(
          [&](auto) { return commit(CopyKind::Async); })
      .Case([&](nvgpu::DeviceAsyncWaitOp wait) {
        return await(CopyKind::Async, wait.getNumGroups().value_or(0));
      })
      .Case([&](NVVM::CpAsyncWaitGroupOp wait) {
        return await(CopyKind::Async, wait.getN());
      })
      .Case([&](NVVM::CpAsyncBulkCommitGroupOp) {
        return commit(CopyKind::BulkStore);
      })
      .Case([&](NVVM::CpAsyncBulkWaitGroupOp wait) {
        if (!wait.getRead())
          return await(CopyKind::BulkStore, wait.getGroup());
        emitter.call("await_sources", emitter.index(wait.getGroup()));
        return true;
      })
      .Case([&](NVVM::WgmmaGroupSyncAlignedOp) {
        return commit(CopyKind::WarpgroupProduct);
      })
      .Case([&](NVVM::WgmmaWaitGroupSyncOp wait) {
        return await(CopyKind::WarpgroupProduct, int64_t(wait.getGroup()));
      })
      .Default(false);
}

bool execute::expandCopyOp(Emitter &emitter, Operation *op) {
  if (auto create = dyn_cast<nvgpu::TmaCreateDescriptorOp>(op))
    return expandTensorMap(emitter, create);
  if (encodesTensorMap(op)) {
    expandEncoding(emitter, op);
    return true;
  }
  if (auto copy = dyn_cast<nvgpu::DeviceAsyncCopyOp>(op)) {
    if (!expandAsyncCopy(emitter, copy))
      return false;
  } else if (auto copy = dyn_cast<NVVM::CpAsyncOp>(op)) {
    expandPointerCopy(emitter, copy);
  } else if (std::optional<BulkCopy> copy = getBulkCopy(op)) {
    expandBulkCopy(emitter, op, *copy);
  } else if (!expandGroupOp(emitter, op)) {
    return false;
  }
  emitter.replace(op);
  return true;
}
