//===- NativeCode.cpp - Takes host code to the LLVM dialect ---------------===//

#include "core/base/ir/NativeCode.h"
#include "core/base/ir/Reshapes.h"
#include "core/base/ir/StockFaults.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/Vector/Transforms/Passes.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace loopmap;

void loopmap::eraseMemorySpaces(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> Type {
    return MemRefType::Builder(type).setMemorySpace(nullptr);
  });
  replacer.addReplacement([](UnrankedMemRefType type) -> Type {
    return UnrankedMemRefType::get(type.getElementType(), nullptr);
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  module.walk([](memref::MemorySpaceCastOp cast) {
    cast.replaceAllUsesWith(cast.getSource());
    cast.erase();
  });
}

namespace {

/// Runs only the passes that a module needs: most cost more than the run.
class PassSelection {
public:
  explicit PassSelection(ModuleOp module)
      : module(module), passes(module.getContext()) {
    passes.enableVerifier(false);
    module.walk([&](Operation *op) { names.insert(op->getName()); });
  }

  /// Whether the name of some op starts with one of `prefixes`.
  bool has(ArrayRef<StringRef> prefixes) const {
    return llvm::any_of(names, [&](OperationName name) {
      return llvm::any_of(prefixes, [&](StringRef prefix) {
        return name.getStringRef().starts_with(prefix);
      });
    });
  }
  void add(std::unique_ptr<Pass> pass) { passes.addPass(std::move(pass)); }
  void addForFunctions(std::unique_ptr<Pass> pass) {
    passes.addNestedPass<func::FuncOp>(std::move(pass));
  }
  LogicalResult run() { return passes.run(module); }

private:
  ModuleOp module;
  PassManager passes;
  DenseSet<OperationName> names;
};

} // namespace

LogicalResult loopmap::lowerToLoops(ModuleOp module) {
  PassSelection passes(module);
  if (passes.has({"vector.mask"}))
    passes.addForFunctions(vector::createLowerVectorMaskPass());
  if (passes.has({"vector.multi_reduction"}))
    passes.addForFunctions(vector::createLowerVectorMultiReductionPass());
  if (passes.has({"linalg."}))
    passes.add(createConvertLinalgToLoopsPass());
  if (passes.has({"affine.linearize_index", "affine.delinearize_index"}))
    passes.add(affine::createAffineExpandIndexOpsPass());
  if (passes.has({"affine.", "linalg."}))
    passes.add(createLowerAffinePass());
  return passes.run();
}

/// MLIR has no lowering of these two.
static void lowerClassTests(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isa<math::IsInfOp, math::IsNormalOp>(op))
      return;
    op->getContext()->loadDialect<LLVM::LLVMDialect>();
    OpBuilder builder(op);
    op->replaceAllUsesWith(LLVM::IsFPClass::create(
        builder, op->getLoc(), op->getResult(0).getType(), op->getOperand(0),
        isa<math::IsInfOp>(op) ? llvm::fcInf : llvm::fcNormal));
    op->erase();
  });
}

LogicalResult loopmap::lowerToLLVM(ModuleOp module) {
  renumberSwitchCases(module);
  unmaskFloatExtremes(module);
  lowerClassTests(module);
  bool hasNegativeStrides = mayHaveNegativeStrides(module);
  PassSelection passes(module);
  bool hasViews = passes.has(
      {"memref.subview", "memref.expand_shape", "memref.collapse_shape"});
  bool hasTransfers = passes.has({"vector.transfer"});
  if (hasTransfers)
    passes.add(createConvertVectorToSCFPass());
  if (hasViews) {
    restateDynamicReshapes(module);
    passes.add(memref::createExpandStridedMetadataPass());
  }
  if (hasViews || hasTransfers)
    passes.add(createLowerAffinePass());
  // To undo the split of a block, MLIR would note each op that follows it.
  passes.add(createSCFToControlFlowPass({.allowPatternRollback = false}));
  if (passes.has({"complex."})) {
    passes.add(createConvertComplexToStandardPass());
    passes.add(createConvertComplexToLLVMPass());
  }
  if (passes.has({"vector."}))
    passes.add(createConvertVectorToLLVMPass());
  if (passes.has({"math.", "complex."})) {
    passes.add(createConvertMathToLLVMPass());
    passes.add(createConvertMathToLibmPass());
    passes.add(createConvertVectorToLLVMPass());
  }
  if (passes.has({"index."}))
    passes.add(createConvertIndexToLLVMPass());
  passes.add(createFinalizeMemRefToLLVMConversionPass());
  passes.add(createArithToLLVMConversionPass());
  passes.add(createConvertFuncToLLVMPass());
  passes.add(createConvertControlFlowToLLVMPass());
  if (passes.has({"ub.", "vector.", "math."}))
    passes.add(createUBToLLVMConversionPass());
  passes.add(createReconcileUnrealizedCastsPass());
  LogicalResult result = passes.run();
  if (hasNegativeStrides)
    allowNegativeStrides(module);
  return result;
}

Operation *loopmap::findUnconvertedOp(ModuleOp module) {
  Operation *found = nullptr;
  module.walk([&](Operation *op) {
    // A cast that is left only shows that some other op is.
    if (op != module && !isa_and_present<LLVM::LLVMDialect>(op->getDialect()) &&
        (!found || isa<UnrealizedConversionCastOp>(found)))
      found = op;
  });
  return found;
}

void loopmap::hoistAllocas(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction :
         llvm::make_early_inc_range(llvm::instructions(function)))
      if (auto *alloca = dyn_cast<llvm::AllocaInst>(&instruction);
          alloca && isa<llvm::Constant>(alloca->getArraySize()) &&
          !alloca->getParent()->isEntryBlock())
        alloca->moveBefore(function.getEntryBlock().begin());
}
