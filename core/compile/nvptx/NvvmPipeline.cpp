//===- NvvmPipeline.cpp - The passes from a gpu.module to PTX -------------===//

#include "core/compile/nvptx/NvvmPipeline.h"

#include "core/analysis/facts/Buffers.h"
#include "core/base/ir/StockFaults.h"
#include "core/compile/codegen/Listing.h"
#include "core/compile/codegen/SharedPasses.h"
#include "core/compile/nvptx/NvvmRewrites.h"
#include "core/compile/nvptx/PtxSupport.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CommandLine.h"

using namespace loopmap;

/// Leaves ops that the conversion to NVVM takes, and gets right.
static LogicalResult simplifyKernels(ModuleOp module, gpu::GPUModuleOp kernels,
                                     const Target &target) {
  if (failed(expandToLoops(module, kernels)))
    return failure();
  prepareTensorCoreOps(kernels);
  lowerWarpOps(kernels, target);
  lowerAtomics(kernels);
  prepareAllocations(kernels);
  lowerVectors(kernels);
  return convertExactArithmetic(kernels);
}

/// The conversion of `nvgpu` rejects a loop that carries a `!gpu.mma_matrix`.
static LogicalResult convertCarriedMatrices(gpu::GPUModuleOp kernels) {
  TypeConverter converter;
  converter.addConversion([](Type type) {
    auto matrix = dyn_cast<gpu::MMAMatrixType>(type);
    return matrix ? convertMMAToLLVMType(matrix) : type;
  });
  auto bridge = [](OpBuilder &builder, Type type, ValueRange inputs,
                   Location location) -> Value {
    return UnrealizedConversionCastOp::create(builder, location, type, inputs)
        .getResult(0);
  };
  converter.addSourceMaterialization(bridge);
  converter.addTargetMaterialization(bridge);
  RewritePatternSet patterns(kernels.getContext());
  ConversionTarget target(*kernels.getContext());
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       target);
  return applyPartialConversion(kernels, target, std::move(patterns));
}

/// LLVM may read three neighbours as an aligned vector of four.
static void padWorkgroupBuffers(gpu::GPUModuleOp kernels) {
  constexpr uint64_t widestAccess = 16;
  DataLayout layout(kernels);
  for (LLVM::GlobalOp global : kernels.getOps<LLVM::GlobalOp>()) {
    if (global.getAddrSpace() != unsigned(NVVM::NVVMMemorySpace::Shared) ||
        global.getAlignment() < widestAccess ||
        !global.getInitializerRegion().empty() || global.getValue())
      continue;
    if (uint64_t bytes = layout.getTypeSize(global.getType());
        bytes % widestAccess != 0)
      global.setGlobalType(
          LLVM::LLVMArrayType::get(IntegerType::get(global.getContext(), 8),
                                   llvm::alignTo(bytes, widestAccess)));
  }
}

static LogicalResult convertToNvvm(ModuleOp module, gpu::GPUModuleOp kernels,
                                   const Target &target) {
  SmallVector<Value> dynamicMemory;
  kernels.walk([&](gpu::DynamicSharedMemoryOp memory) {
    dynamicMemory.push_back(memory);
  });
  uint64_t dynamicAlignment =
      std::max<uint64_t>(getNeededAlignment(dynamicMemory), 16);

  bool hasNegativeStrides = mayHaveNegativeStrides(kernels);
  bool areBare = module->hasAttr(barePointersAttrName);
  auto unaliased = takeUnaliasedPointers(kernels, areBare);
  if (failed(convertCarriedMatrices(kernels)) ||
      failed(runInOrder(module, createConvertNVGPUToNVVMPass(),
                        memref::createExpandStridedMetadataPass(),
                        createLowerAffinePass())) ||
      failed(narrowIndices(kernels)) ||
      failed(runInOrder(module, createSCFToControlFlowPass(),
                        createConvertNVVMToLLVMPass(), createCSEPass())) ||
      failed(runInOrder(
          kernels,
          createConvertGpuOpsToNVVMOps({.useBarePtrCallConv = areBare}),
          createCanonicalizerPass(), createCSEPass(),
          createReconcileUnrealizedCastsPass())) ||
      failed(checkConverted(kernels, target)))
    return failure();

  if (hasNegativeStrides)
    allowNegativeStrides(kernels);
  widenOddIntegers(kernels);
  padWorkgroupBuffers(kernels);
  restoreUnaliasedPointers(kernels, unaliased);
  // By default LLVM aligns an i64 to four bytes, and so loads it in halves.
  kernels->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                   StringAttr::get(module.getContext(), "e-i64:64"));
  // MLIR defines dynamic shared memory as a variable of no size, which others
  // may follow. In PTX it is an import.
  for (LLVM::GlobalOp global : kernels.getOps<LLVM::GlobalOp>())
    if (global.getSymName().starts_with("__dynamic_shmem_")) {
      global.setAlignment(dynamicAlignment);
      global.setLinkage(LLVM::Linkage::External);
    }
  return verify(module);
}

/// Libdevice asks the compiler whether square roots must be rounded correctly.
/// nvcc says yes by default, and LLVM says no unless it has this option.
static void askForPreciseSquareRoots() {
  llvm::cl::getRegisteredOptions()
      .lookup("nvvm-reflect-add")
      ->addOccurrence(0, "", "__CUDA_PREC_SQRT=1");
}

FailureOr<std::string>
loopmap::compileThroughNvvm(ModuleOp module, CodeForm form,
                            const CompileOptions &options) {
  const Target &target = *options.target;
  prepareContext(*module.getContext());
  registerNVVMDialectTranslation(*module.getContext());
  module.getContext()->loadDialect<NVVM::NVVMDialect>();
  askForPreciseSquareRoots();

  auto kernels = cast<gpu::GPUModuleOp>(module.getBody()->front());
  PtxArchitecture architecture = chooseArchitecture(kernels, target);
  if (failed(simplifyKernels(module, kernels, target)) ||
      failed(convertToNvvm(module, kernels, target)))
    return failure();
  FailureOr<std::string> code = serializeKernels(
      module,
      createGpuNVVMAttachTarget(
          {.chip = architecture.chip,
           .features = "+ptx" + std::to_string(architecture.version)}),
      form == CodeForm::Llvm ? "llvm" : "isa", options.toolkit.root,
      options.marksLines);
  if (failed(code))
    return failure();
  if (form != CodeForm::Llvm)
    return StringRef(*code).rtrim('\0').str();
  llvm::LLVMContext context;
  return printLlvmIr(*readBitcode(*code, context));
}
