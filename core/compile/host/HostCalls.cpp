//===- HostCalls.cpp - The host's GPU ops, as calls of the runtime --------===//

#include "core/compile/host/HostCalls.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/base/ir/Builders.h"
#include "core/base/ir/NativeCode.h"
#include "core/compile/codegen/Rewrites.h"
#include "core/compile/host/HostCopies.h"
#include "core/compile/host/TensorMaps.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace loopmap;

bool loopmap::canPassBarePointers(ModuleOp module) {
  return !holdsOp(module, [](Operation *op) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    return function && isa<gpu::GPUModuleOp>(op->getParentOp()) &&
           llvm::any_of(
               llvm::concat<const Type>(function.getArgumentTypes(),
                                        function.getResultTypes()),
               [&](Type type) {
                 auto memref = dyn_cast<BaseMemRefType>(type);
                 // Only the host's side of the convention is ours to keep.
                 return memref &&
                        (!isa<gpu::GPUFuncOp>(op) ||
                         !LLVMTypeConverter::canConvertToBarePtr(memref));
               });
  });
}

namespace {
class HostRewriter {
public:
  HostRewriter(ModuleOp module, bool passesBarePointers)
      : module(module), passesBarePointers(passesBarePointers),
        builder(module) {}

  LogicalResult run();

  SmallVector<Location> sites;

private:
  Value countBytes(MemRefType type, ArrayRef<OpFoldResult> sizes);
  Value countBytes(Value memref) {
    return countBytes(cast<MemRefType>(memref.getType()),
                      memref::getMixedSizes(builder, builder.getLoc(), memref));
  }
  LogicalResult addParameters(Operation *launch, Value operand,
                              SmallVectorImpl<Value> &parameters);
  Value storeAll(ValueRange values);
  LogicalResult replaceLaunch(gpu::LaunchFuncOp launch);
  LogicalResult replaceTransfer(Operation *op);
  LogicalResult replace(Operation *op);

  ModuleOp module;
  bool passesBarePointers;
  RuntimeBuilder builder;
  /// For each launch, how often it goes over each of its memrefs.
  DenseMap<Operation *, SmallVector<int64_t>> passes;
};
} // namespace

Value HostRewriter::countBytes(MemRefType type, ArrayRef<OpFoldResult> sizes) {
  Value bytes = arith::ConstantIndexOp::create(
      builder,
      getSizeInBytes(MemRefType::get({}, type.getElementType())).value_or(0));
  for (OpFoldResult size : sizes)
    bytes = builder.createOrFold<arith::MulIOp>(
        bytes,
        getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size));
  return bytes;
}

LogicalResult HostRewriter::addParameters(Operation *launch, Value operand,
                                          SmallVectorImpl<Value> &parameters) {
  Type type = isa<nvgpu::TensorMapDescriptorType>(operand.getType())
                  ? builder.getPointerType()
                  : builder.convert(operand.getType());
  if (!type || isa<UnrankedMemRefType>(operand.getType()))
    return launch->emitError("no kernel can be passed a ") << operand.getType();
  auto memref = dyn_cast<MemRefType>(operand.getType());
  if (!memref || passesBarePointers) {
    parameters.push_back(memref ? builder.getPointer(operand)
                                : builder.castTo(type, operand));
    return success();
  }
  auto parts = memref::ExtractStridedMetadataOp::create(builder, operand);
  parameters.append(2, builder.getPointer(operand));
  for (Value part : parts.getResults().drop_front())
    parameters.push_back(builder.castTo(builder.getI64Type(), part));
  return success();
}

/// Gives an array of `values`, which have one type.
Value HostRewriter::storeAll(ValueRange values) {
  Type type =
      values.empty() ? builder.getPointerType() : values.front().getType();
  Value array = builder.allocate(type, int64_t(values.size()) + 1);
  for (auto [index, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(builder, value,
                          builder.getElement(array, type, int64_t(index)));
  return array;
}

LogicalResult HostRewriter::replaceLaunch(gpu::LaunchFuncOp launch) {
  if (launch.getAsyncObject())
    return launch.emitError("a launch on a stream of its own cannot be run");
  SmallVector<Value> parameters, shape;
  Value bytes = arith::ConstantIndexOp::create(builder, 0);
  ArrayRef<int64_t> counts = passes[launch];
  for (Value operand : launch.getKernelOperands()) {
    if (failed(addParameters(launch, operand, parameters)))
      return failure();
    if (!isa<MemRefType>(operand.getType()))
      continue;
    // What stands for the memory of a buffer has no size of its own.
    if (Value whole = getViewSource(operand);
        whole && cast<MemRefType>(operand.getType()).getRank() == 0 &&
        !operand.getDefiningOp<memref::SubViewOp>() &&
        isa<MemRefType>(whole.getType()))
      operand = whole;
    for (int64_t count = counts.consume_front(); count != 0; --count)
      bytes = builder.createOrFold<arith::AddIOp>(bytes, countBytes(operand));
  }
  // The spare element lets the driver read a narrow integer as a wider one.
  for (Value &parameter : parameters)
    parameter = storeAll(parameter);
  Value dynamicBytes = launch.getDynamicSharedMemorySize();
  for (Value size :
       launch->getOperands().slice(launch.getAsyncDependencies().size(), 6))
    shape.push_back(size);
  shape.push_back(dynamicBytes ? dynamicBytes : builder.getWord(0));
  for (Value size :
       std::array<Value, 3>{launch.getClusterSizeX(), launch.getClusterSizeY(),
                            launch.getClusterSizeZ()})
    shape.push_back(size ? size : builder.getWord(1));
  for (Value &size : shape)
    size = size.getType().isInteger(32)
               ? arith::ExtSIOp::create(builder, builder.getI64Type(), size)
               : builder.castTo(builder.getI64Type(), size);
  builder.call("loopmapLaunch",
               {builder.getString(launch.getKernelName()), storeAll(shape),
                storeAll(parameters), builder.getWord(int64_t(sites.size())),
                bytes});
  sites.push_back(launch.getLoc());
  return success();
}

/// Replaces an allocation, a copy or a fill.
LogicalResult HostRewriter::replaceTransfer(Operation *op) {
  for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                      llvm::to_vector(op->getResultTypes())))
    if (auto memref = dyn_cast<MemRefType>(type);
        memref &&
        (!memref.getLayout().isIdentity() ||
         !getSizeInBytes(MemRefType::get({}, memref.getElementType()))))
      return op->emitError("the driver cannot allocate or copy a ") << type;
  if (auto alloc = dyn_cast<gpu::AllocOp>(op)) {
    MemRefType type = alloc.getType();
    Value bytes =
        countBytes(type, getMixedValues(type.getShape(),
                                        alloc.getDynamicSizes(), builder));
    Value pointer =
        builder.call("loopmapAllocateDevice",
                     {bytes, builder.getWord(alloc.getHostShared())},
                     builder.getPointerType());
    alloc.getMemref().replaceAllUsesWith(
        builder.makeMemref(type, pointer, alloc.getDynamicSizes()));
  } else if (auto copy = dyn_cast<gpu::MemcpyOp>(op)) {
    builder.call("loopmapCopy", {builder.getPointer(copy.getDst()),
                                 builder.getPointer(copy.getSrc()),
                                 countBytes(copy.getDst())});
  } else {
    // The driver fills only with elements of a few widths.
    auto fill = cast<gpu::MemsetOp>(op);
    SmallVector<OpFoldResult> sizes =
        memref::getMixedSizes(builder, builder.getLoc(), fill.getDst());
    Value filled =
        memref::AllocOp::create(builder, sizes, fill.getValue().getType());
    writeCopyLoops(builder, fill.getValue(), filled);
    builder.call("loopmapCopy",
                 {builder.getPointer(fill.getDst()), builder.getPointer(filled),
                  countBytes(filled)});
    builder.call("loopmapWait", {});
    memref::DeallocOp::create(builder, filled);
  }
  return success();
}

LogicalResult HostRewriter::replace(Operation *op) {
  builder.moveTo(op);
  if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    auto branch =
        scf::IfOp::create(builder, assertion.getArg(), /*withElseRegion=*/true);
    builder.setInsertionPoint(branch.elseYield());
    builder.call("loopmapRefuse", builder.getString(assertion.getMsg()));
  } else if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op)) {
    if (failed(replaceLaunch(launch)))
      return failure();
  } else if (auto dealloc = dyn_cast<gpu::DeallocOp>(op)) {
    builder.call("loopmapFreeDevice", builder.getPointer(dealloc.getMemref()));
  } else if (isa<gpu::AllocOp, gpu::MemcpyOp, gpu::MemsetOp>(op)) {
    if (failed(replaceTransfer(op)))
      return failure();
  } else if (!isa<gpu::WaitOp, gpu::HostRegisterOp, gpu::HostUnregisterOp>(
                 op)) {
    return op->emitError("'") << op->getName() << "' cannot run on the host";
  }
  // On one stream a token means nothing, and an op without one is waited for.
  if (auto async = dyn_cast<gpu::AsyncOpInterface>(op);
      async && async.getAsyncToken())
    async.getAsyncToken().replaceAllUsesWith(
        arith::ConstantIndexOp::create(builder, 0));
  else if (async)
    builder.call("loopmapWait", {});
  op->erase();
  return success();
}

LogicalResult HostRewriter::run() {
  ProgramFacts program(module);
  UseFinder finder(program);
  module.walk([&](gpu::LaunchFuncOp launch) {
    for (MemoryUse use : llvm::make_second_range(finder.findLaunchUses(launch)))
      passes[launch].push_back(use.reads + use.writes);
  });
  for (Operation *kernels : collectOps<gpu::GPUModuleOp>(module))
    kernels->erase();
  eraseMemorySpaces(module);
  if (failed(replaceTensorMaps(module, builder)))
    return failure();
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    op->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
    if (isa<cf::AssertOp>(op) ||
        isa_and_present<gpu::GPUDialect>(op->getDialect()))
      ops.push_back(op);
  });
  // An op finds its operands by their types, so its tokens are replaced after
  // it.
  if (!llvm::all_of(llvm::reverse(ops),
                    [&](Operation *op) { return succeeded(replace(op)); }))
    return failure();
  AttrTypeReplacer tokens;
  tokens.addReplacement([](gpu::AsyncTokenType type) -> Type {
    return IndexType::get(type.getContext());
  });
  tokens.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                      /*replaceLocs=*/false,
                                      /*replaceTypes=*/true);
  return success();
}

FailureOr<SmallVector<Location>>
loopmap::replaceWithRuntimeCalls(ModuleOp module, bool passesBarePointers) {
  HostRewriter rewriter(module, passesBarePointers);
  if (failed(rewriter.run()))
    return failure();
  return std::move(rewriter.sites);
}
