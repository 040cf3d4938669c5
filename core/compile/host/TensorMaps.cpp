//===- TensorMaps.cpp - The TMA descriptors that the host makes -----------===//

#include "core/compile/host/TensorMaps.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/base/ir/Builders.h"
#include "core/compile/host/HostCalls.h"
#include "core/run/runtime/Driver.h"
#include "core/run/runtime/Runtime.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;

using MakeTensorMap = nvgpu::TmaCreateDescriptorOp;

/// The cast that takes the rank from the tensor, or null.
static memref::CastOp findRankedTensor(MakeTensorMap create) {
  auto cast = create.getTensor().getDefiningOp<memref::CastOp>();
  return cast && isa<MemRefType>(cast.getSource().getType()) ? cast : nullptr;
}

void loopmap::sinkTensorMaps(Operation *root) {
  SmallVector<MakeTensorMap> found;
  root->walk([&](MakeTensorMap create) {
    if (findRankedTensor(create) && !create->getParentOfType<gpu::LaunchOp>())
      found.push_back(create);
  });
  for (MakeTensorMap create : found) {
    memref::CastOp cast = findRankedTensor(create);
    SetVector<Operation *> launches;
    for (Operation *user : create->getUsers())
      if (auto launch = user->getParentOfType<gpu::LaunchOp>())
        launches.insert(launch);
    for (Operation *launch : launches) {
      auto builder = OpBuilder::atBlockBegin(&launch->getRegion(0).front());
      IRMapping copies;
      builder.clone(*cast, copies);
      replaceAllUsesInRegionWith(create,
                                 builder.clone(*create, copies)->getResult(0),
                                 launch->getRegion(0));
    }
    for (Operation *op : {create.getOperation(), cast.getOperation()})
      if (op->use_empty())
        op->erase();
  }
}

void loopmap::hoistTensorMaps(Operation *root) {
  root->walk([&](gpu::LaunchOp launch) {
    for (MakeTensorMap create :
         llvm::to_vector(launch.getBody().getOps<MakeTensorMap>())) {
      SetVector<Operation *> needed;
      needed.insert(create);
      for (size_t next = 0; next != needed.size(); ++next)
        for (Value operand : needed[next]->getOperands())
          if (Operation *op = operand.getDefiningOp();
              op && op->getParentOp() == launch)
            needed.insert(op);
      SmallVector<Operation *> ops = needed.takeVector();
      llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
      for (Operation *op : ops)
        op->moveBefore(launch);
    }
  });
}

MemoryUse loopmap::findTensorUse(Value descriptor, ProgramFacts &program) {
  MemoryUse found;
  llvm::SmallSetVector<Value, 4> names;
  names.insert(descriptor);
  for (size_t next = 0; next != names.size(); ++next) {
    for (OpOperand &use : Value(names[next]).getUses()) {
      Operation *user = use.getOwner();
      auto callee =
          isa<CallOpInterface>(user)
              ? dyn_cast_if_present<FunctionOpInterface>(program.resolve(user))
              : nullptr;
      if (callee && !callee.isExternal() &&
          use.getOperandNumber() < callee.getNumArguments())
        names.insert(callee.getArgument(use.getOperandNumber()));
      else if (isa<nvgpu::TmaAsyncLoadOp>(user))
        found.reads = true;
      // What a store leaves out must keep its values.
      else if (!isa<nvgpu::TmaPrefetchOp, nvgpu::TmaFenceOp,
                    nvgpu::WarpgroupGenerateDescriptorOp>(user))
        found = {true, true};
    }
  }
  return found;
}

static cuda::CUtensorMapDataType getDriverType(Type element, int64_t bytes) {
  using enum cuda::CUtensorMapDataType;
  if (element.isF16() || element.isBF16())
    return element.isF16() ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                           : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  if (element.isF32() || element.isF64())
    return element.isF32() ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
                           : CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
  return bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
         : bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
         : bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                      : CU_TENSOR_MAP_DATA_TYPE_UINT64;
}

static LogicalResult replaceTensorMap(MakeTensorMap create,
                                      RuntimeBuilder &builder) {
  memref::CastOp ranked = findRankedTensor(create);
  auto type = ranked ? cast<MemRefType>(ranked.getSource().getType()) : nullptr;
  int64_t bytes = type ? getElementBytes(ShapedType(type)).value_or(0) : 0;
  if (bytes == 0 || bytes > 8 || !type.isStrided() || type.getRank() == 0 ||
      type.getRank() > runtime::TensorMapRequest::maxRank ||
      size_t(type.getRank()) != create.getBoxDimensions().size())
    return create.emitError(
        "a descriptor needs a cast of a strided memref with the rank of its "
        "box, and elements of 1 to 8 bytes");
  builder.moveTo(create);
  nvgpu::TensorMapDescriptorType map = create.getType();
  SmallVector<Value> words;
  for (int64_t number : {int64_t(getDriverType(type.getElementType(), bytes)),
                         int64_t(map.getInterleave()),
                         int64_t(map.getSwizzle()), int64_t(map.getL2promo()),
                         int64_t(map.getOob()), type.getRank(), bytes})
    words.push_back(builder.getWord(number));
  Type word = builder.getI64Type();
  auto parts =
      memref::ExtractStridedMetadataOp::create(builder, ranked.getSource());
  for (int64_t dim : llvm::reverse(llvm::seq(type.getRank())))
    for (Value number :
         std::array<Value, 3>{parts.getSizes()[dim], parts.getStrides()[dim],
                              create.getBoxDimensions()[dim]})
      words.push_back(builder.castTo(word, number));
  Value request = builder.allocate(word, sizeof(runtime::TensorMapRequest) /
                                             sizeof(int64_t));
  for (auto [index, value] : llvm::enumerate(words))
    LLVM::StoreOp::create(builder, value,
                          builder.getElement(request, word, int64_t(index)));
  Value first = LLVM::GEPOp::create(
      builder, builder.getPointerType(), builder.getIntegerType(8 * bytes),
      builder.getPointer(ranked.getSource()),
      ValueRange(builder.castTo(word, parts.getOffset())));
  Value made = builder.call("loopmapMakeTensorMap", {first, request},
                            builder.getPointerType());
  // Any other goes when the run ends.
  if (Operation *launch = create->hasOneUse() ? *create->user_begin() : nullptr;
      isa_and_present<gpu::LaunchFuncOp>(launch) &&
      launch->getBlock() == create->getBlock()) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(launch);
    builder.call("loopmapFreeDevice", made);
  }
  create.replaceAllUsesWith(builder.castTo(map, made));
  create.erase();
  return success();
}

LogicalResult loopmap::replaceTensorMaps(ModuleOp module,
                                         RuntimeBuilder &builder) {
  WalkResult result = module.walk([&](MakeTensorMap create) {
    return WalkResult(replaceTensorMap(create, builder));
  });
  return failure(result.wasInterrupted());
}
