//===- ProgramCopy.cpp - One flat module to compile -----------------------===//

#include "core/base/ir/InlinePtx.h"
#include "core/run/execute/VendorOps.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using namespace loopmap::execute;

/// Why `op` cannot run, whatever is done to it. Empty if it may.
static std::string findObstacle(Operation *op, bool isOnMachine) {
  StringRef name = op->getName().getStringRef();
  if (!op->isRegistered())
    return llvm::formatv("'{0}' is an unknown op", name);
  if (isa<gpu::LaunchFuncOp>(op))
    return "only a kernel whose body takes these arguments can run";
  if (auto assembly = dyn_cast<LLVM::InlineAsmOp>(op);
      assembly && !(isOnMachine && onlyComputes(assembly)))
    return "this inline assembly cannot run";
  if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
    return llvm::formatv("'{0}' gives a tensor that MLIR cannot bufferize",
                         name);
  return "";
}

static void pointToOriginals(const IRMapping &copies) {
  for (auto [original, copy] : copies.getOperationMap())
    copy->setLoc(OpaqueLoc::get(original, copy->getContext()));
}

/// What `kernel` takes for the operands of `call`. If it is lowered, a memref
/// has become the fields of its descriptor, or a bare pointer.
static std::optional<SmallVector<Value>>
passOperands(gpu::LaunchFuncOp call, FunctionOpInterface kernel,
             ImplicitLocOpBuilder &builder) {
  ArrayRef<Type> types = kernel.getArgumentTypes();
  SmallVector<Value> passed;
  for (Value operand : call.getKernelOperands()) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    if (!type || !type.isStrided() || !isa<LLVM::LLVMFuncOp>(*kernel)) {
      passed.push_back(operand);
      continue;
    }
    Value start =
        memref::ExtractAlignedPointerAsIndexOp::create(builder, operand);
    passed.push_back(start);
    if (types.size() == call.getNumKernelOperands())
      continue;
    auto parts = memref::ExtractStridedMetadataOp::create(builder, operand);
    passed.append({start, parts.getOffset()});
    llvm::append_range(passed, parts.getSizes());
    llvm::append_range(passed, parts.getStrides());
  }
  if (passed.size() != types.size())
    return std::nullopt;
  for (auto [value, type] : llvm::zip(passed, types)) {
    if (value.getType().isIndex() && type.isInteger())
      value = arith::IndexCastOp::create(builder, type, value);
    else if (value.getType().isIndex() && isa<LLVM::LLVMPointerType>(type))
      value = LLVM::IntToPtrOp::create(
          builder, type,
          arith::IndexCastOp::create(builder, builder.getI64Type(), value)
              .getResult());
    else if (value.getType() != type)
      return std::nullopt;
  }
  return passed;
}

/// Leaves `call` if its kernel cannot take its place.
static void inlineKernel(gpu::LaunchFuncOp call) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<FunctionOpInterface>(
      getOriginal(call), call.getKernel());
  if (!kernel || kernel.isExternal() || call.getAsyncObject() ||
      !call.getGridSizeX().getType().isIndex())
    return;
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  std::optional<SmallVector<Value>> operands =
      passOperands(call, kernel, builder);
  if (!operands)
    return;
  Value token = call.getAsyncToken();
  auto launch = gpu::LaunchOp::create(
      builder, call.getGridSizeX(), call.getGridSizeY(), call.getGridSizeZ(),
      call.getBlockSizeX(), call.getBlockSizeY(), call.getBlockSizeZ(),
      call.getDynamicSharedMemorySize(), token ? token.getType() : Type(),
      call.getAsyncDependencies());
  if (call.hasClusterSize()) {
    launch.getClusterSizeXMutable().assign(call.getClusterSizeX());
    launch.getClusterSizeYMutable().assign(call.getClusterSizeY());
    launch.getClusterSizeZMutable().assign(call.getClusterSizeZ());
    for (Block &entry = launch.getBody().front();
         entry.getNumArguments() < launch.getNumConfigRegionAttributes();)
      entry.addArgument(builder.getIndexType(), call.getLoc());
  }
  IRMapping copies;
  copies.map(kernel.getArguments().take_front(kernel.getNumArguments()),
             *operands);
  if (auto function = dyn_cast<gpu::GPUFuncOp>(kernel.getOperation())) {
    for (Value buffer : function.getWorkgroupAttributions())
      copies.map(buffer, launch.addWorkgroupAttribution(buffer.getType(),
                                                        call.getLoc()));
    for (Value buffer : function.getPrivateAttributions())
      copies.map(buffer,
                 launch.addPrivateAttribution(buffer.getType(), call.getLoc()));
  }
  Region &body = launch.getBody();
  kernel.getFunctionBody().cloneInto(&body, copies);
  pointToOriginals(copies);
  Block *first = body.front().getNextNode();
  body.front().getOperations().splice(body.front().end(),
                                      first->getOperations());
  first->erase();
  for (Block &block : body) {
    if (block.back().hasSuccessors())
      continue;
    block.back().erase();
    builder.setInsertionPointToEnd(&block);
    gpu::TerminatorOp::create(builder);
  }
  call->replaceAllUsesWith(launch);
  call.erase();
}

std::optional<Fault> execute::copyWithCallees(func::FuncOp function,
                                              ModuleOp module,
                                              const CompileSettings &settings) {
  Functions provided =
      settings.device ? settings.device->getFunctions() : Functions();
  // The host and each gpu.module may have a symbol of one name.
  llvm::MapVector<Operation *, StringAttr> names;
  llvm::StringSet<> taken;
  auto getName = [&](Operation *symbol) {
    StringAttr &name = names[symbol];
    for (std::string wanted = SymbolTable::getSymbolName(symbol).str(); !name;
         wanted += "'")
      if (taken.insert(wanted).second)
        name = StringAttr::get(module.getContext(), wanted);
    return name;
  };
  getName(function);
  // One that only the other side names is compared too.
  for (auto global : function->getBlock()->getOps<memref::GlobalOp>())
    getName(global);

  std::optional<Fault> fault;
  auto addReferences = [&](Operation *copy) {
    if (settings.launchesPtx && isa<gpu::LaunchFuncOp>(copy))
      return;
    Operation *op = getOriginal(copy);
    if (std::string obstacle = findObstacle(copy, !settings.device);
        !obstacle.empty() && !fault)
      fault = {VerifyVerdict::CannotRun, op, obstacle};
    if (isa<gpu::LaunchOp, gpu::TerminatorOp>(copy) || isRunnerCall(op) ||
        (!settings.device && encodesTensorMap(copy)))
      return;
    for (NamedAttribute attribute : copy->getAttrDictionary()) {
      auto reference = dyn_cast<FlatSymbolRefAttr>(attribute.getValue());
      Operation *symbol =
          reference ? SymbolTable::lookupNearestSymbolFrom(op, reference)
                    : nullptr;
      if (!symbol)
        continue;
      // The JIT would bind the name to any function of this process.
      if (auto callee = dyn_cast<FunctionOpInterface>(symbol);
          callee && callee.isExternal() && !fault &&
          !llvm::is_contained(llvm::make_first_range(provided),
                              callee.getName()))
        fault = {VerifyVerdict::CannotRun, op,
                 ("@" + reference.getValue() + " has no body").str()};
      copy->setAttr(attribute.getName(),
                    FlatSymbolRefAttr::get(getName(symbol)));
    }
  };

  auto builder = OpBuilder::atBlockEnd(module.getBody());
  for (size_t next = 0; next < names.size() && !fault; ++next) {
    auto [symbol, name] = names.begin()[next];
    IRMapping copies;
    Operation *copy = builder.clone(*symbol, copies);
    SymbolTable::setSymbolName(copy, name);
    pointToOriginals(copies);
    SmallVector<gpu::LaunchFuncOp> calls;
    copy->walk([&](gpu::LaunchFuncOp call) { calls.push_back(call); });
    if (!settings.launchesPtx)
      llvm::for_each(calls, inlineKernel);
    raiseInlinePtx(copy);
    copy->walk(addReferences);
  }
  return fault;
}
