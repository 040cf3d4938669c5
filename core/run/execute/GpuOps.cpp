//===- GpuOps.cpp - The GPU dialect, as calls of the machine --------------===//

#include "core/run/execute/Emitter.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"

#include "core/run/execute/ShadowMemory.h"

using namespace loopmap;
using namespace loopmap::execute;

namespace {

class GpuOpReplacer {
public:
  explicit GpuOpReplacer(Emitter &emitter) : emitter(emitter) {}
  void visit(Operation *op);

private:
  void scramble(Value memref, std::optional<Allocations::Reach> reach = {});
  void markFreed(Operation *op, Value memref);
  Value getWorkgroupBuffer(const void *key, MemRefType type, Value bytes);
  Value getStaticWorkgroupBuffer(const void *key, Type type);
  void replaceLaunch(gpu::LaunchOp launch);
  void replaceReduction(Operation *op, std::optional<gpu::AllReduceOperation>,
                        int64_t clusterSize, int64_t clusterStride);
  void replaceShuffle(Operation *op, Shuffle mode, Value offset, Value width);
  bool replaceId(Operation *op);
  bool replaceMeeting(Operation *op);

  Emitter &emitter;
};

} // namespace

static constexpr uint64_t widestVectorBytes = 64;

static int64_t getStaticBytes(Type type) {
  auto memref = cast<MemRefType>(type);
  if (!memref.hasStaticShape())
    return 0;
  int64_t elements = memref.getNumElements();
  // A padded tile spans more than its elements.
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (elements && succeeded(memref.getStridesAndOffset(strides, offset)) &&
      ShapedType::isStaticShape(strides) && ShapedType::isStatic(offset)) {
    elements = offset + 1;
    for (auto [size, stride] : llvm::zip(memref.getShape(), strides))
      elements += (size - 1) * stride;
  }
  return elements * getStorageBytes(memref.getElementType()).value_or(0);
}

bool execute::isInWorkgroupSpace(MemRefType type) {
  auto number = dyn_cast_if_present<IntegerAttr>(type.getMemorySpace());
  constexpr int64_t sharedAddressSpace = 3;
  return number ? number.getValue() == sharedAddressSpace
                : gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(type);
}

static bool isWorkgroupGlobal(memref::GetGlobalOp original) {
  return original && isInWorkgroupSpace(original.getType());
}

static bool isConstantTable(memref::GetGlobalOp original) {
  return bool(SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
                  original, original.getNameAttr())
                  .getConstantInitValue());
}

bool execute::isRunnerCall(Operation *op) {
  auto call = dyn_cast_if_present<func::CallOp>(op);
  if (!call || !cast<func::FuncOp>(cast<CallOpInterface>(op).resolveCallable())
                    .isExternal())
    return false;
  if (call.getCallee() == "rtclock")
    return call.getNumResults() == 1 && call.getType(0).isF64();
  return call.getCallee().starts_with("print") && call.getNumResults() == 0;
}

/// The workgroup memory that a launch declares or names.
static int64_t getStaticSharedBytes(gpu::LaunchOp launch) {
  Operation *original = getOriginal(launch);
  if (auto call = dyn_cast<gpu::LaunchFuncOp>(original))
    original = SymbolTable::lookupNearestSymbolFrom(call, call.getKernel());
  int64_t bytes = 0;
  for (Value buffer : launch.getWorkgroupAttributions())
    bytes += getStaticBytes(buffer.getType());
  DenseSet<StringRef> names;
  original->walk([&](memref::GetGlobalOp global) {
    if (isWorkgroupGlobal(global) && names.insert(global.getName()).second)
      bytes += getStaticBytes(global.getType());
  });
  return bytes;
}

/// With a `reach`, it is a new buffer.
void GpuOpReplacer::scramble(Value memref,
                             std::optional<Allocations::Reach> reach) {
  auto type = dyn_cast<MemRefType>(memref.getType());
  if (!type || !type.getLayout().isIdentity())
    return;
  Value bytes = emitter.multiply(
      emitter.getElementCount(memref),
      emitter.index(getStorageBytes(type.getElementType()).value_or(0)));
  Value data = emitter.getData(memref);
  emitter.call("scramble", {data, bytes});
  if (reach)
    emitter.call("allocated", {data, bytes, emitter.index(int64_t(*reach))});
}

void GpuOpReplacer::markFreed(Operation *op, Value memref) {
  emitter.call(
      "free",
      {emitter.addSite("frees " + emitter.nameBuffer(op, /*isWritten=*/true),
                       memref),
       emitter.getData(memref)});
}

/// `type` must be static. `key` tells one buffer from another.
Value GpuOpReplacer::getWorkgroupBuffer(const void *key, MemRefType type,
                                        Value bytes) {
  Value data = emitter.getWorkgroupData(key, bytes);
  return emitter.castTo(
      type, MemRefDescriptor::fromStaticShape(emitter, emitter.getLoc(),
                                              emitter.converter, type, data));
}

Value GpuOpReplacer::getStaticWorkgroupBuffer(const void *key, Type type) {
  return getWorkgroupBuffer(key, cast<MemRefType>(type),
                            emitter.index(getStaticBytes(type)));
}

void GpuOpReplacer::replaceLaunch(gpu::LaunchOp launch) {
  int64_t sharedBytes = getStaticSharedBytes(launch);
  Block &body = launch.getBody().front();
  emitter.setInsertionPointToStart(&body);
  SmallVector<std::pair<gpu::KernelDim3, Query>> ids{
      {launch.getThreadIds(), Query::ThreadId},
      {launch.getBlockIds(), Query::BlockId},
      {launch.getBlockSize(), Query::BlockSize},
      {launch.getGridSize(), Query::GridSize}};
  if (launch.hasClusterSize())
    ids.append({{*launch.getClusterIds(), Query::ClusterId},
                {*launch.getClusterSize(), Query::ClusterSize}});
  for (auto [values, what] : ids) {
    std::array byDim{values.x, values.y, values.z};
    for (auto [dim, value] : llvm::enumerate(byDim))
      if (!value.use_empty())
        value.replaceAllUsesWith(emitter.query(what, dim));
  }
  for (Value buffer : launch.getWorkgroupAttributions())
    buffer.replaceAllUsesWith(getStaticWorkgroupBuffer(
        buffer.getAsOpaquePointer(), buffer.getType()));
  for (Value buffer : launch.getPrivateAttributions()) {
    auto local =
        memref::AllocaOp::create(emitter, cast<MemRefType>(buffer.getType()));
    local.setAlignment(emitter.promisedAlignment);
    scramble(local);
    buffer.replaceAllUsesWith(local);
  }
  body.eraseArguments(0, body.getNumArguments());

  emitter.moveTo(launch);
  auto [routine, captures] = emitter.outline(launch.getBody());
  Value dynamicBytes = launch.getDynamicSharedMemorySize();
  Value one = emitter.index(1);
  SmallVector<Value> shape;
  for (auto [x, y, z] :
       {launch.getGridSizeOperandValues(), launch.getBlockSizeOperandValues(),
        launch.getClusterSizeOperandValues().value_or(
            gpu::KernelDim3{one, one, one})})
    shape.append({x, y, z});
  emitter.call("launch", {emitter.addSite(), routine, captures,
                          emitter.spill(shape), emitter.index(sharedBytes),
                          dynamicBytes ? emitter.toIndex(dynamicBytes)
                                       : emitter.index(0)});
  emitter.replace(launch);
}

/// Without a `kind`, the op's region combines two values.
void GpuOpReplacer::replaceReduction(
    Operation *op, std::optional<gpu::AllReduceOperation> kind,
    int64_t clusterSize, int64_t clusterStride) {
  Type type = op->getResult(0).getType();
  Type pointer = emitter.getPointerType();
  func::FuncOp combine =
      emitter.addFunction("loopmap.combine", {pointer, pointer});
  emitter.setInsertionPointToEnd(&combine.front());
  Value lhs = emitter.load(type, combine.getArgument(0));
  Value rhs = emitter.load(type, combine.getArgument(1));
  auto finish = [&](Value result) {
    emitter.store(result, combine.getArgument(0));
    func::ReturnOp::create(emitter);
  };
  if (kind) {
    finish(vector::makeArithReduction(
        emitter, op->getLoc(), gpu::convertReductionKind(*kind), lhs, rhs));
  } else {
    Region &region = op->getRegion(0);
    cf::BranchOp::create(emitter, &region.front(), ValueRange{lhs, rhs});
    combine.getBlocks().splice(combine.end(), region.getBlocks());
    combine.walk([&](gpu::YieldOp yield) {
      emitter.setInsertionPoint(yield);
      finish(yield.getOperand(0));
      yield.erase();
    });
  }

  emitter.moveTo(op);
  Value slot = emitter.allocate(type);
  emitter.store(op->getOperand(0), slot);
  emitter.call("reduce",
               {emitter.addSite(), slot, emitter.index(*getStorageBytes(type)),
                emitter.getAddress(combine), emitter.index(clusterSize),
                emitter.index(clusterStride)});
  emitter.replace(op, emitter.load(type, slot));
}

void GpuOpReplacer::replaceShuffle(Operation *op, Shuffle mode, Value offset,
                                   Value width) {
  Type type = op->getResult(0).getType();
  std::optional<int64_t> bytes = getStorageBytes(type);
  if (!bytes)
    return;
  Value slot = emitter.allocate(type);
  emitter.store(op->getOperand(0), slot);
  Value valid = emitter.call("shuffle",
                             {emitter.addSite(), slot, emitter.index(*bytes),
                              emitter.index(int64_t(mode)), offset, width},
                             emitter.getIndexType());
  emitter.replace(
      op, {emitter.load(type, slot),
           arith::IndexCastOp::create(emitter, emitter.getI1Type(), valid)});
}

bool GpuOpReplacer::replaceId(Operation *op) {
  auto along = [&](Query what) {
    return [this, what](auto id) {
      return emitter.query(what, int64_t(id.getDimension()));
    };
  };
  Value value =
      TypeSwitch<Operation *, Value>(op)
          .Case<gpu::ThreadIdOp>(along(Query::ThreadId))
          .Case<gpu::BlockIdOp>(along(Query::BlockId))
          .Case<gpu::BlockDimOp>(along(Query::BlockSize))
          .Case<gpu::GridDimOp>(along(Query::GridSize))
          .Case<gpu::ClusterIdOp>(along(Query::ClusterId))
          .Case<gpu::ClusterDimOp>(along(Query::ClusterCount))
          .Case<gpu::ClusterBlockIdOp>(along(Query::BlockInCluster))
          .Case<gpu::ClusterDimBlocksOp>(along(Query::ClusterSize))
          .Case([&](gpu::GlobalIdOp id) {
            Value first = emitter.multiply(along(Query::BlockId)(id),
                                           along(Query::BlockSize)(id));
            return emitter.add(first, along(Query::ThreadId)(id));
          })
          .Case([&](gpu::LaneIdOp) { return emitter.query(Query::LaneId); })
          .Case([&](gpu::SubgroupIdOp) {
            return emitter.query(Query::SubgroupId);
          })
          .Case([&](gpu::NumSubgroupsOp) {
            return emitter.query(Query::SubgroupCount);
          })
          .Case([&](gpu::SubgroupSizeOp) {
            return emitter.index(emitter.options.target->warpSize);
          })
          .Default(Value());
  if (value)
    emitter.replace(op, value);
  return bool(value);
}

static Shuffle getShuffle(gpu::ShuffleMode mode) {
  switch (mode) {
  case gpu::ShuffleMode::XOR:
    return Shuffle::Xor;
  case gpu::ShuffleMode::UP:
    return Shuffle::Up;
  case gpu::ShuffleMode::DOWN:
    return Shuffle::Down;
  case gpu::ShuffleMode::IDX:
    return Shuffle::Lane;
  }
  llvm_unreachable("unknown shuffle mode");
}

bool GpuOpReplacer::replaceMeeting(Operation *op) {
  int64_t warpSize = emitter.options.target->warpSize;
  if (std::optional<int64_t> effects = getBarrierEffects(op)) {
    if (*effects & MeetsOtherOps)
      emitter.call("aligned", emitter.addSite());
    emitter.call("barrier", {emitter.addSite(), emitter.index(*effects)});
    emitter.replace(op);
  } else if (auto reduce = dyn_cast<gpu::AllReduceOp>(op)) {
    replaceReduction(op, reduce.getOp(), /*clusterSize=*/0, 1);
  } else if (auto reduce = dyn_cast<gpu::SubgroupReduceOp>(op)) {
    replaceReduction(op, reduce.getOp(),
                     reduce.getClusterSize().value_or(warpSize),
                     reduce.getClusterStride());
  } else if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op)) {
    replaceShuffle(op, getShuffle(shuffle.getMode()),
                   emitter.toIndex(shuffle.getOffset()),
                   emitter.toIndex(shuffle.getWidth()));
  } else if (auto rotate = dyn_cast<gpu::RotateOp>(op)) {
    replaceShuffle(op, Shuffle::Rotate, emitter.index(rotate.getOffset()),
                   emitter.index(rotate.getWidth()));
  } else if (auto broadcast = dyn_cast<gpu::SubgroupBroadcastOp>(op)) {
    Value lane = broadcast.getLane();
    replaceShuffle(op, lane ? Shuffle::Lane : Shuffle::FirstActive,
                   lane ? emitter.toIndex(lane) : emitter.index(0),
                   emitter.index(warpSize));
  } else {
    return false;
  }
  return true;
}

void GpuOpReplacer::visit(Operation *op) {
  emitter.moveTo(op);
  if (replaceId(op) || replaceMeeting(op))
    return;
  TypeSwitch<Operation *>(op)
      .Case([&](gpu::LaunchOp launch) { replaceLaunch(launch); })
      .Case([&](gpu::TerminatorOp) {
        func::ReturnOp::create(emitter);
        emitter.replace(op);
      })
      .Case([&](gpu::AllocOp alloc) {
        Value buffer = memref::AllocOp::create(
            emitter, alloc.getType(), alloc.getDynamicSizes(),
            alloc.getSymbolOperands(), emitter.getI64IntegerAttr(256));
        scramble(buffer, alloc.getHostShared() ? Allocations::Reach::Both
                                               : Allocations::Reach::Device);
        emitter.replace(op, buffer);
      })
      .Case([&](gpu::DeallocOp dealloc) {
        markFreed(op, dealloc.getMemref());
        memref::DeallocOp::create(emitter, dealloc.getMemref());
        emitter.replace(op);
      })
      .Case([&](memref::DeallocOp dealloc) {
        markFreed(op, dealloc.getMemref());
      })
      .Case<gpu::HostRegisterOp, gpu::HostUnregisterOp>([&](auto) {
        auto reach = isa<gpu::HostRegisterOp>(op) ? Allocations::Reach::Both
                                                  : Allocations::Reach::Host;
        emitter.call("registered", {emitter.getData(op->getOperand(0)),
                                    emitter.index(int64_t(reach))});
        emitter.replace(op);
      })
      .Case<gpu::WaitOp, gpu::MemcpyOp, gpu::MemsetOp, gpu::SetDefaultDeviceOp>(
          [&](auto) { emitter.replace(op); })
      .Case<memref::AllocOp, memref::AllocaOp>([&](auto alloc) {
        // Bytes may be viewed as vectors, which the CPU wants aligned.
        bool isBytes = alloc.getType().getElementType().isInteger(8);
        if (uint64_t wanted = std::max(emitter.promisedAlignment.value_or(0),
                                       isBytes ? widestVectorBytes : 0))
          alloc.setAlignment(
              std::max(alloc.getAlignment().value_or(0), wanted));
        emitter.setInsertionPointAfter(op);
        auto original = dyn_cast_if_present<decltype(alloc)>(getOriginal(op));
        scramble(op->getResult(0),
                 original && !original.getType().getMemorySpace()
                     ? Allocations::Reach::Host
                     : Allocations::Reach::Both);
      })
      .Case([&](memref::GlobalOp global) {
        global.setAlignment(
            std::max(global.getAlignment(), emitter.promisedAlignment));
      })
      .Case([&](memref::GetGlobalOp global) {
        // To loops a constant is what it says. A GPU has no way to set it.
        auto original =
            dyn_cast_if_present<memref::GetGlobalOp>(getOriginal(op));
        if (isWorkgroupGlobal(original) &&
            (emitter.isKernel || !isConstantTable(original)))
          emitter.replace(op, getStaticWorkgroupBuffer(
                                  global.getNameAttr().getAsOpaquePointer(),
                                  global.getType()));
      })
      .Case([&](gpu::DynamicSharedMemoryOp) {
        Value bytes =
            emitter.call("dynamic_shared_size", {}, emitter.getIndexType());
        auto type = cast<MemRefType>(op->getResult(0).getType());
        Value base = getWorkgroupBuffer(
            nullptr, MemRefType::get({}, emitter.getI8Type()), bytes);
        emitter.replace(op, memref::ReinterpretCastOp::create(
                                emitter, type, base, emitter.getIndexAttr(0),
                                ArrayRef<OpFoldResult>{bytes},
                                ArrayRef<OpFoldResult>{emitter.getIndexAttr(1)})
                                .getResult());
      })
      .Case([&](gpu::PrintfOp print) {
        emitter.call("print", emitter.addSite(print.getFormat().str()));
        emitter.replace(op);
      })
      .Case([&](vector::PrintOp) {
        emitter.call("print", emitter.addSite("vector.print"));
        emitter.replace(op);
      })
      .Case([&](func::CallOp call) {
        if (!isRunnerCall(getOriginal(op)))
          return;
        if (call.getNumResults())
          return emitter.replace(
              op, arith::ConstantOp::create(emitter, emitter.getF64FloatAttr(0))
                      .getResult());
        emitter.call("print", emitter.addSite(call.getCallee().str()));
        emitter.replace(op);
      })
      .Case([&](cf::AssertOp check) {
        emitter.call("assert", {emitter.addSite(check.getMsg().str()),
                                emitter.toIndex(check.getArg())});
        emitter.replace(op);
      });
}

void execute::replaceGpuOps(Emitter &emitter) {
  // Inner ops come first, so a launch is outlined with its body finished.
  std::vector<Operation *> ops;
  emitter.module.walk([&](Operation *op) { ops.push_back(op); });
  GpuOpReplacer replacer(emitter);
  for (Operation *op : ops)
    replacer.visit(op);

  AttrTypeReplacer types;
  types.addReplacement([&](Type type) -> std::optional<Type> {
    if (Type carrier = getCarrierType(type))
      return carrier;
    return std::nullopt;
  });
  types.recursivelyReplaceElementsIn(emitter.module, /*replaceAttrs=*/true,
                                     /*replaceLocs=*/false,
                                     /*replaceTypes=*/true);
}
