//===- Bufferize.cpp - Gives code on tensors a form that can be judged ----===//

#include "core/base/ir/Bufferize.h"
#include "core/base/ir/Edges.h"
#include "core/base/ir/TosaFaults.h"

#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace loopmap;

static bool holdsTensor(TypeRange types) {
  return llvm::any_of(types, llvm::IsaPred<TensorType>);
}

static bool hasOpOfDialect(ModuleOp module, StringRef dialect) {
  return module
      .walk([&](Operation *op) {
        return op->getName().getDialectNamespace() == dialect
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// These two have no bufferized form, but can be written as ops that have.
static void expandPacking(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto pack = dyn_cast<linalg::PackOp>(op))
      (void)linalg::lowerPack(rewriter, pack);
    else if (auto unpack = dyn_cast<linalg::UnPackOp>(op))
      (void)linalg::lowerUnPack(rewriter, unpack);
  });
}

/// MLIR takes only a buffer that no other tensor views, so each gets a copy.
static void copyViewedBuffers(ModuleOp module) {
  module.walk([](bufferization::ToTensorOp view) {
    auto type = dyn_cast<MemRefType>(view.getBuffer().getType());
    if (view.getRestrict() || !type)
      return;
    ImplicitLocOpBuilder builder(view.getLoc(), view);
    Value copy = memref::AllocOp::create(
        builder,
        memref::getMixedSizes(builder, view.getLoc(), view.getBuffer()),
        type.getElementType());
    memref::CopyOp::create(builder, view.getBuffer(), copy);
    view.getBufferMutable().assign(copy);
    view.setRestrict(true);
  });
}

static Value copyTensor(OpBuilder builder, Location place, Value tensor) {
  auto copy = bufferization::AllocTensorOp::create(
      builder, place, cast<RankedTensorType>(tensor.getType()), ValueRange(),
      tensor);
  // In a loop of blocks, the search for its source's space may go round.
  if (!copy->getParentRegion()->hasOneBlock())
    copy.setMemorySpaceAttr(builder.getI64IntegerAttr(0));
  return copy;
}

/// One-Shot Bufferize takes a slice of dynamic width for a dense buffer. It
/// also drops what an op leaves of an output that it does not read. With a copy
/// of each, the reference rests on neither guess.
static void copyDoubtfulTensors(ModuleOp module) {
  module.walk([&](linalg::LinalgOp op) {
    for (OpOperand &init : op.getDpsInitsMutable())
      if (isa<RankedTensorType>(init.get().getType()) &&
          !op.payloadUsesValueFromOperand(&init) &&
          !op.getMatchingIndexingMap(&init).isPermutation())
        init.set(copyTensor(OpBuilder(op), op.getLoc(), init.get()));
  });
  module.walk([&](tensor::ExtractSliceOp slice) {
    ArrayRef<int64_t> shape = slice.getType().getShape();
    if (shape.size() < 2 || ShapedType::isStaticShape(shape.drop_front()))
      return;
    Value copy =
        copyTensor(OpBuilder(slice->getNextNode()), slice.getLoc(), slice);
    slice.getResult().replaceAllUsesExcept(copy, copy.getDefiningOp());
  });
}

/// Whether `use` yields what its loop carries at that place, after updates.
static bool isUpdateOfCarried(OpOperand &use) {
  Value tensor = use.get();
  while (auto result = dyn_cast<OpResult>(tensor)) {
    OpOperand *start = nullptr;
    if (auto update = dyn_cast<DestinationStyleOpInterface>(result.getOwner()))
      start = update.getTiedOpOperand(result);
    else if (auto loop = dyn_cast<scf::ForOp>(result.getOwner()))
      start = loop.getTiedLoopInit(result);
    if (!start)
      return false;
    tensor = start->get();
  }
  Operation *exit = use.getOwner();
  return isa<scf::YieldOp, scf::ConditionOp>(exit) &&
         tensor.getParentBlock() == exit->getBlock() &&
         cast<BlockArgument>(tensor).getArgNumber() +
                 isa<scf::ConditionOp>(exit) ==
             use.getOperandNumber() + isa<scf::ForOp>(exit->getParentOp());
}

/// It also writes in place to what a loop, a switch or a call gives, though
/// that may be a constant, or share its buffer with another tensor.
static void copyPassedTensors(ModuleOp module) {
  DenseSet<StringAttr> called;
  module.walk([&](func::CallOp call) {
    called.insert(call.getCalleeAttr().getAttr());
  });
  module.walk([&](Operation *op) {
    Operation *parent = op->getParentOp();
    bool isDoubtful =
        isa<func::ReturnOp>(op)
            ? called.contains(SymbolTable::getSymbolName(parent))
            : isa<scf::YieldOp, scf::ConditionOp>(op) &&
                  isa<scf::ForOp, scf::WhileOp, scf::IndexSwitchOp>(parent);
    // Its analysis may never end on a loop of blocks.
    if (!isDoubtful && !isa<BranchOpInterface>(op))
      return;
    for (OpOperand &use : op->getOpOperands())
      if (isa<RankedTensorType>(use.get().getType()) && !isUpdateOfCarried(use))
        use.set(copyTensor(OpBuilder(op), op->getLoc(), use.get()));
  });
}

/// And it looks for the writes to a block's argument only within that block.
static void copyBlockArguments(ModuleOp module) {
  module.walk([](Block *block) {
    if (block->isEntryBlock())
      return;
    for (Value argument : block->getArguments())
      if (isa<RankedTensorType>(argument.getType())) {
        Value copy = copyTensor(OpBuilder::atBlockBegin(block),
                                argument.getLoc(), argument);
        argument.replaceAllUsesExcept(copy, copy.getDefiningOp());
      }
  });
}

static void addPassesToLinalg(ModuleOp module, PassManager &passes) {
  if (hasOpOfDialect(module, "tosa")) {
    passes.addNestedPass<func::FuncOp>(createTosaToSCFPass());
    tosa::addTosaToLinalgPasses(passes, {}, {}, std::nullopt);
    passes.addNestedPass<func::FuncOp>(
        createTosaToArithPass({.includeApplyRescale = true}));
    passes.addNestedPass<func::FuncOp>(createTosaToTensorPass());
    passes.addPass(createCanonicalizerPass());
  }
  passes.addPass(createConvertElementwiseToLinalgPass());
}

/// Such a tensor must be written in place.
static bool isNamedAsDestination(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
    auto write = dyn_cast<bufferization::MaterializeInDestinationOp>(user);
    return write && write.getDest() == tensor;
  });
}

llvm::Error loopmap::bufferizeAsReference(ModuleOp module) {
  MLIRContext *context = module.getContext();
  bool hasTensors = false;
  module.walk([&](Operation *op) {
    hasTensors |= holdsTensor(op->getResultTypes());
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function || !holdsTensor(function.getArgumentTypes()))
      return;
    hasTensors = true;
    for (auto [number, type] : llvm::enumerate(function.getArgumentTypes()))
      if (isa<TensorType>(type) && !function.isExternal() &&
          !isNamedAsDestination(function.getArgument(number)))
        function.setArgAttr(
            number, bufferization::BufferizationDialect::kWritableAttrName,
            BoolAttr::get(context, false));
  });
  if (!hasTensors && !hasOpOfDialect(module, "bufferization"))
    return llvm::Error::success();

  std::string firstError;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &found) {
    if (found.getSeverity() == DiagnosticSeverity::Error && firstError.empty())
      firstError = found.str();
  });
  auto fail = [&] {
    return llvm::createStringError("MLIR cannot bufferize it: " + firstError);
  };
  PassManager passes(context);
  if (hasTensors) {
    context->loadDialect<bufferization::BufferizationDialect,
                         memref::MemRefDialect>();
    expandPacking(module);
    copyViewedBuffers(module);
    PassManager toLinalg(context);
    addPassesToLinalg(module, toLinalg);
    if (failed(
            convertTosaSoundly(module, [&] { return toLinalg.run(module); })))
      return fail();
    copyDoubtfulTensors(module);
    splitRepeatedEdges(module);
    copyPassedTensors(module);
    copyBlockArguments(module);
    passes.addPass(bufferization::createOneShotBufferizePass(
        {.allowReturnAllocsFromLoops = true,
         .bufferizeFunctionBoundaries = true,
         .functionBoundaryTypeConversion =
             bufferization::LayoutMapOption::IdentityLayoutMap}));
  }
  passes.addPass(bufferization::createLowerDeallocationsPass());
  passes.addPass(createConvertBufferizationToMemRefPass());
  if (failed(passes.run(module)))
    return fail();
  return llvm::Error::success();
}
