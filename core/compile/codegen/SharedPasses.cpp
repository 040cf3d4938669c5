//===- SharedPasses.cpp - The steps that all back ends take ---------------===//

#include "core/compile/codegen/SharedPasses.h"

#include "core/base/ir/Reshapes.h"
#include "core/base/ir/StockFaults.h"
#include "core/base/target/Vendor.h"
#include "core/compile/codegen/Rewrites.h"
#include "core/compile/lowering/Parameters.h"
#include "core/compile/transforms/Softmax.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"

using namespace loopmap;

void loopmap::prepareContext(MLIRContext &context) {
  registerBuiltinDialectTranslation(context);
  registerGPUDialectTranslation(context);
  registerLLVMDialectTranslation(context);
  for (StringRef dialect : {"arith", "cf", "index", "linalg", "llvm", "math",
                            "memref", "scf", "ub", "vector"})
    context.getOrLoadDialect(dialect);
}

LogicalResult loopmap::expandToLoops(ModuleOp module,
                                     gpu::GPUModuleOp kernels) {
  if (failed(tuneScheduledKernels(kernels)) ||
      failed(runInOrder(module, memref::createExpandReallocPass())))
    return failure();
  lowerCopies(kernels);
  restateDynamicReshapes(kernels);
  renumberSwitchCases(kernels);
  expandSoftmaxOps(kernels);
  expandArithmetic(kernels);
  if (failed(runInOrder(
          module, createConvertLinalgToLoopsPass(),
          affine::createAffineExpandIndexOpsPass(), createLowerAffinePass(),
          createConvertComplexToStandardPass(), createConvertMathToFuncs())))
    return failure();
  // The last pass puts the functions that it writes in the outermost module.
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
    function->moveBefore(kernels.getBody(), kernels.getBody()->end());
  return success();
}

UnaliasedPointers loopmap::takeUnaliasedPointers(gpu::GPUModuleOp kernels,
                                                 bool areBare) {
  UnaliasedPointers pointers;
  for (auto kernel : kernels.getOps<gpu::GPUFuncOp>()) {
    unsigned position = 0;
    for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
      auto memref = dyn_cast<MemRefType>(type);
      // A descriptor starts with the pointer to free, which no access uses.
      if (kernel.removeArgAttr(index, noAliasAttrName) && memref)
        pointers.emplace_back(kernel.getNameAttr(), position + !areBare);
      position += isa<UnrankedMemRefType>(type) ? 2
                  : memref && !areBare          ? 3 + 2 * memref.getRank()
                                                : 1;
    }
  }
  return pointers;
}

void loopmap::restoreUnaliasedPointers(gpu::GPUModuleOp kernels,
                                       const UnaliasedPointers &pointers) {
  SymbolTable symbols(kernels);
  for (auto [name, position] : pointers)
    symbols.lookup<LLVM::LLVMFuncOp>(name).setArgAttr(
        position, LLVM::LLVMDialect::getNoAliasAttrName(),
        UnitAttr::get(kernels.getContext()));
}

/// A cast is never blamed: it only shows that some other op is left.
LogicalResult loopmap::checkConverted(gpu::GPUModuleOp kernels,
                                      const Target &target) {
  WalkResult walk = kernels.getBody()->walk([&](Operation *op) -> WalkResult {
    if (llvm::is_contained<StringRef>(
            {"builtin", "llvm", getVendor(target).dialect},
            op->getName().getDialectNamespace()))
      return WalkResult::advance();
    return emitError(op->getLoc(), "it has no conversion for '")
           << op->getName() << "'";
  });
  return failure(walk.wasInterrupted());
}

FailureOr<std::string>
loopmap::serializeKernels(ModuleOp module, std::unique_ptr<Pass> attachTarget,
                          StringRef format, StringRef toolkitPath,
                          bool marksLines) {
  if (marksLines &&
      failed(
          runInOrder(module, LLVM::createDIScopeForLLVMFuncOpPass(
                                 {LLVM::DIEmissionKind::DebugDirectivesOnly}))))
    return failure();
  if (failed(runInOrder(
          module, std::move(attachTarget),
          createGpuModuleToBinaryPass({.toolkitPath = toolkitPath.str(),
                                       .compilationTarget = format.str()}))))
    return failure();
  auto binary = cast<gpu::BinaryOp>(module.getBody()->front());
  return cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject().str();
}

std::unique_ptr<llvm::Module> loopmap::readBitcode(StringRef bitcode,
                                                   llvm::LLVMContext &context) {
  return llvm::cantFail(llvm::parseBitcodeFile(
      llvm::MemoryBufferRef(bitcode, "kernels"), context));
}
