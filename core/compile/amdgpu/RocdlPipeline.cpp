//===- RocdlPipeline.cpp - The passes from a gpu.module to AMDGCN ---------===//

#include "core/compile/amdgpu/RocdlPipeline.h"

#include "core/base/ir/StockFaults.h"
#include "core/compile/codegen/Atomic.h"
#include "core/compile/codegen/Listing.h"
#include "core/compile/codegen/Rewrites.h"
#include "core/compile/codegen/SharedPasses.h"

#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVM/ROCDL/Utils.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Target/TargetMachine.h"

using namespace loopmap;

/// MLIR would call ROCm's library for a size. The runtime passes them after the
/// kernel's arguments: three counts of blocks, and then a block's three sizes.
static void lowerLaunchSizes(gpu::GPUModuleOp kernels) {
  constexpr unsigned constantSpace = 4;
  for (Operation *op : collectOps<gpu::BlockDimOp, gpu::GridDimOp>(kernels)) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    auto block = dyn_cast<gpu::BlockDimOp>(op);
    auto dim = int32_t(block ? block.getDimension()
                             : cast<gpu::GridDimOp>(op).getDimension());
    Type pointer = b.getType<LLVM::LLVMPointerType>(constantSpace);
    Value arguments =
        LLVM::CallIntrinsicOp::create(
            b, pointer, b.getStringAttr("llvm.amdgcn.implicitarg.ptr"),
            ValueRange())
            .getResult(0);
    Value size = LLVM::LoadOp::create(
        b, b.getIntegerType(block ? 16 : 32),
        LLVM::GEPOp::create(
            b, pointer, b.getI8Type(), arguments,
            ArrayRef<LLVM::GEPArg>{block ? 12 + 2 * dim : 4 * dim}));
    op->replaceAllUsesWith(
        arith::IndexCastUIOp::create(b, b.getIndexType(), size));
    op->erase();
  }
}

/// MLIR's reductions read all lanes of a wave, whether they take part or not.
static LogicalResult checkWholeWaves(Operation *reduction,
                                     const Target &target) {
  auto kernel = reduction->getParentOfType<gpu::GPUFuncOp>();
  auto block = kernel ? kernel.getKnownBlockSize() : std::nullopt;
  bool isUniform = isa<gpu::AllReduceOp>(reduction) ||
                   reduction->hasAttr("uniform") ||
                   (kernel && reduction->getBlock() == &kernel.front());
  if (block && llvm::product_of(*block) % target.warpSize == 0 && isUniform)
    return success();
  return emitError(reduction->getLoc())
         << "its '" << reduction->getName()
         << "' needs whole waves: a constant block of a multiple of "
         << target.warpSize << " threads, and 'uniform'";
}

/// MLIR masks a lane by the width, as if that were a power of two, and takes a
/// lane before the first for valid. This finds the source lane itself, and
/// reads it by its index in the whole wave.
static void shuffleInWholeWave(gpu::ShuffleOp shuffle, const Target &target) {
  Value width = shuffle.getWidth(), source = shuffle.getOffset();
  if (shuffle.getMode() != gpu::ShuffleMode::UP &&
      llvm::isPowerOf2_64(getConstantIntValue(width).value_or(0)))
    return;
  ImplicitLocOpBuilder b(shuffle.getLoc(), shuffle);
  Value lane = arith::IndexCastOp::create(
      b, b.getI32Type(), gpu::LaneIdOp::create(b, /*upper_bound=*/nullptr));
  if (shuffle.getMode() == gpu::ShuffleMode::XOR)
    source = arith::XOrIOp::create(b, lane, source);
  else if (shuffle.getMode() == gpu::ShuffleMode::DOWN)
    source = arith::AddIOp::create(b, lane, source);
  else if (shuffle.getMode() == gpu::ShuffleMode::UP)
    source = arith::SubIOp::create(b, lane, source);
  Value isValid =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ult, source, width);
  source = arith::SelectOp::create(b, isValid, source, lane);
  Value whole = arith::ConstantIntOp::create(b, target.warpSize, 32);
  Value moved = gpu::ShuffleOp::create(b, shuffle.getValue(), source, whole,
                                       gpu::ShuffleMode::IDX)
                    .getShuffleResult();
  shuffle->replaceAllUsesWith(ValueRange{moved, isValid});
  shuffle.erase();
}

static LogicalResult lowerWaveOps(gpu::GPUModuleOp kernels,
                                  const Target &target) {
  for (Operation *op :
       collectOps<gpu::SubgroupReduceOp, gpu::AllReduceOp>(kernels)) {
    if (failed(checkWholeWaves(op, target)))
      return failure();
    if (auto all = dyn_cast<gpu::AllReduceOp>(op))
      all.setUniform(true);
  }
  kernels.walk([&](gpu::NumSubgroupsOp count) {
    ImplicitLocOpBuilder b(count.getLoc(), count);
    Value threads = gpu::BlockDimOp::create(b, gpu::Dimension::x);
    for (gpu::Dimension dim : {gpu::Dimension::y, gpu::Dimension::z})
      threads =
          arith::MulIOp::create(b, threads, gpu::BlockDimOp::create(b, dim));
    count->replaceAllUsesWith(arith::DivUIOp::create(
        b,
        arith::AddIOp::create(
            b, threads, arith::ConstantIndexOp::create(b, target.warpSize - 1)),
        arith::ConstantIndexOp::create(b, target.warpSize)));
    count.erase();
  });
  RewritePatternSet patterns(kernels.getContext());
  populateGpuBreakDownSubgroupReducePatterns(patterns, 32, /*benefit=*/2);
  // A value takes the narrowest shuffle that holds it.
  for (unsigned bits : {32, 64}) {
    PatternBenefit benefit = bits == 32 ? 1 : 0;
    populateGpuLowerSubgroupReduceToShufflePatterns(patterns, target.warpSize,
                                                    bits, benefit);
    populateGpuLowerClusteredSubgroupReduceToShufflePatterns(
        patterns, target.warpSize, bits, benefit);
  }
  populateGpuSubgroupIdPatterns(patterns);
  return applyPatternsGreedily(kernels, std::move(patterns));
}

static void lowerAtomicUpdates(gpu::GPUModuleOp kernels) {
  LLVMTypeConverter converter(kernels.getContext());
  amdgpu::populateCommonGPUTypeAndAttributeConversions(converter);
  for (Operation *op :
       collectOps<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(kernels)) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    op->getResult(0).replaceAllUsesWith(Atomic(op).write(b, converter));
    op->erase();
  }
}

/// MLIR would call a function that only CUDA has.
static void trapUnlessHolds(cf::AssertOp assertion) {
  ImplicitLocOpBuilder b(assertion.getLoc(), assertion);
  auto test = scf::IfOp::create(b, assertion.getArg(), /*withElseRegion=*/true);
  b.setInsertionPointToStart(test.elseBlock());
  LLVM::Trap::create(b);
  assertion.erase();
}

/// Without a bound, LLVM compiles for blocks of at most 256 threads.
static void allowAnyBlock(gpu::GPUFuncOp kernel, const Target &target) {
  constexpr StringLiteral range = "rocdl.flat_work_group_size";
  if (kernel.isKernel() && !kernel.getKnownBlockSize() &&
      !kernel->hasAttr(range) &&
      !kernel->hasAttr("rocdl.max_flat_work_group_size"))
    kernel->setAttr(range, StringAttr::get(kernel.getContext(),
                                           "1," + Twine(target.maxThreads)));
}

/// The stack is in an address space of its own.
static void moveToPrivateSpace(memref::AllocaOp alloca) {
  MemRefType type = alloca.getType();
  if (type.getMemorySpace())
    return;
  OpBuilder builder(alloca->getNextNode());
  alloca.getResult().setType(
      MemRefType(MemRefType::Builder(type).setMemorySpace(
          builder.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Private))));
  auto cast =
      memref::MemorySpaceCastOp::create(builder, alloca.getLoc(), type, alloca);
  alloca.getResult().replaceAllUsesExcept(cast, cast);
}

static LogicalResult convertToRocdl(ModuleOp module, gpu::GPUModuleOp kernels,
                                    const Target &target) {
  if (failed(expandToLoops(module, kernels)) ||
      failed(lowerWaveOps(kernels, target)))
    return failure();
  prepareAllocations(kernels);
  kernels.walk(moveToPrivateSpace);
  kernels.walk(trapUnlessHolds);
  kernels.walk([&](gpu::GPUFuncOp kernel) { allowAnyBlock(kernel, target); });
  lowerVectors(kernels);
  lowerAtomicUpdates(kernels);
  bool hasNegativeStrides = mayHaveNegativeStrides(kernels);
  UnaliasedPointers unaliased =
      takeUnaliasedPointers(kernels, /*areBare=*/false);
  if (failed(convertExactArithmetic(kernels)) ||
      failed(runInOrder(module, memref::createExpandOpsPass(),
                        memref::createExpandStridedMetadataPass(),
                        createLowerAffinePass())) ||
      failed(narrowIndices(kernels)) ||
      failed(runInOrder(module, createSCFToControlFlowPass())))
    return failure();
  // The conversion would apply these too late for the sizes that they ask for.
  RewritePatternSet patterns(kernels.getContext());
  populateGpuRewritePatterns(patterns);
  (void)applyPatternsGreedily(kernels, std::move(patterns));
  kernels.walk([&](gpu::ShuffleOp op) { shuffleInWholeWave(op, target); });
  lowerLaunchSizes(kernels);
  if (failed(runInOrder(
          kernels, createCSEPass(),
          createConvertGpuOpsToROCDLOps({.chipset = target.name.str(),
                                         .runtime = gpu::amd::Runtime::HIP}),
          createCanonicalizerPass(), createCSEPass(),
          createReconcileUnrealizedCastsPass())) ||
      failed(checkConverted(kernels, target)))
    return failure();
  if (hasNegativeStrides)
    allowNegativeStrides(kernels);
  restoreUnaliasedPointers(kernels, unaliased);
  return verify(module);
}

/// Nothing but ROCm's device libraries is linked with a kernel.
static LogicalResult checkCallees(gpu::GPUModuleOp kernels) {
  bool hasLibraries =
      !ROCDL::getROCMPath().empty() &&
      llvm::sys::fs::exists(ROCDL::getROCMPath() + "/amdgcn/bitcode/ocml.bc");
  SymbolTable symbols(kernels);
  WalkResult walk = kernels.walk([&](LLVM::CallOp call) -> WalkResult {
    StringRef name = call.getCallee().value_or("");
    auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
    bool isOfRocm = name.starts_with("__ocml_") || name.starts_with("__ockl_");
    if (!callee || !callee.isExternal() || name.starts_with("llvm.") ||
        (isOfRocm && hasLibraries))
      return WalkResult::advance();
    return emitError(call.getLoc(), "the kernel calls ")
           << name
           << (isOfRocm ? ", which needs ROCm's device libraries; install "
                          "them, and set ROCM_PATH to the folder that holds "
                          "amdgcn/bitcode"
                        : ", which has no body on AMD's GPUs");
  });
  return failure(walk.wasInterrupted());
}

/// MLIR's own assembly lacks the comments in which LLVM gives its figures.
static std::string printAssembly(llvm::Module &code, const Target &target) {
  std::string unused;
  llvm::TargetOptions options;
  options.MCOptions.AsmVerbose = true;
  std::unique_ptr<llvm::TargetMachine> machine(
      llvm::TargetRegistry::lookupTarget(code.getTargetTriple(), unused)
          ->createTargetMachine(code.getTargetTriple(), target.name, "",
                                options, std::nullopt));
  SmallString<0> text;
  llvm::raw_svector_ostream os(text);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, os, nullptr,
                               llvm::CodeGenFileType::AssemblyFile);
  passes.run(code);
  return std::string(text);
}

FailureOr<std::string>
loopmap::compileThroughRocdl(ModuleOp module, CodeForm form,
                             const CompileOptions &options) {
  const Target &target = *options.target;
  prepareContext(*module.getContext());
  registerROCDLDialectTranslation(*module.getContext());
  auto kernels = cast<gpu::GPUModuleOp>(module.getBody()->front());
  if (failed(convertToRocdl(module, kernels, target)) ||
      failed(checkCallees(kernels)))
    return failure();
  FailureOr<std::string> bitcode = serializeKernels(
      module,
      createGpuROCDLAttachTarget(
          {.chip = target.name.str(), .wave64Flag = target.warpSize == 64}),
      "llvm", /*toolkitPath=*/"", options.marksLines);
  if (failed(bitcode))
    return failure();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code = readBitcode(*bitcode, context);
  return form == CodeForm::Llvm ? printLlvmIr(*code)
                                : printAssembly(*code, target);
}
