//===- Bufferization.cpp - Brings functions on tensors to memrefs ---------===//

#include "core/compile/tensors/Bufferization.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/Inliner.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/base/ir/Edges.h"
#include "core/base/ir/Reshapes.h"
#include "core/compile/fusion/KernelBuilder.h"
#include "core/compile/fusion/ScheduleAttr.h"
#include "core/compile/fusion/Untiling.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;
using bufferization::BufferizationDialect;

/// While MLIR's rewrites run: the number of a fused nest, and the mark of an
/// allocation or a cast that the user wrote.
static constexpr StringLiteral nestMarkName = "loopmap.nest",
                               ownMarkName = "loopmap.own";

static bool hasTensorType(TypeRange types) {
  return llvm::any_of(types, llvm::IsaPred<TensorType>);
}

static bool worksOnTensors(Operation *op) {
  auto function = dyn_cast<func::FuncOp>(op);
  return function ? hasTensorType(function.getArgumentTypes()) ||
                        hasTensorType(function.getResultTypes())
                  : hasTensorType(op->getOperandTypes()) ||
                        hasTensorType(op->getResultTypes());
}

bool loopmap::holdsTensors(Operation *op) {
  return holdsOp(op, worksOnTensors);
}

bool loopmap::hasKernelOnTensors(func::FuncOp function,
                                 const PlanOptions &options,
                                 function_ref<bool(Operation *)> isMapped) {
  if (isDeviceCode(function) || !holdsTensors(function))
    return false;
  return holdsOp(function, [&](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    if (options.schedules() && op->isRegistered() &&
        (mayBeScheduled(op)
             ? holdsTensors(op)
             : hasTensorType(op->getResultTypes()) &&
                   !op->hasTrait<OpTrait::ConstantLike>() &&
                   llvm::is_contained({"arith", "math", "tensor", "tosa"},
                                      dialect)))
      return true;
    return isa<LoopLikeOpInterface>(op) && isMapped(op) && holdsTensors(op);
  });
}

/// So that the ops of a layer can fuse with those around its call. In a kernel,
/// no callee may get launches or buffers as the host's code does. Each round
/// takes one level of calls.
static void inlineTensorCalls(func::FuncOp function, bool fuses,
                              SymbolTableCollection &symbols) {
  constexpr int maxDepth = 8;
  int64_t room = 16 * maxScheduledOps;
  for (int depth = 0; depth < maxDepth; ++depth) {
    SmallVector<func::CallOp> calls;
    function.walk([&](func::CallOp call) { calls.push_back(call); });
    for (func::CallOp call : calls) {
      auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
          call, call.getCalleeAttr());
      if (!worksOnTensors(call) || !callee || callee == function ||
          callee.isExternal())
        continue;
      if (!isInParallelCode(call) &&
          (!fuses || callee.getNoInline() || call.getNoInline() ||
           !callee.getBody().hasOneBlock() ||
           !isa<func::ReturnOp>(callee.front().back())))
        continue;
      room -= int64_t(callee.front().getOperations().size());
      if (room < 0)
        continue;
      OpBuilder builder(call);
      call.replaceAllUsesWith(
          inlineFunction(builder, call.getLoc(), callee, call.getOperands(),
                         call.getResultTypes(), [](const IRMapping &) {}));
      call.erase();
    }
  }
}

/// MLIR takes a tensor from a memref only with a promise that no other is taken
/// from there. That does not matter where nothing is written. Elsewhere the
/// tensor gets a copy.
static void restrictTensorViews(func::FuncOp function) {
  bool writes = holdsOp(function, [](Operation *op) {
    return !isa<func::FuncOp>(op) &&
           (isa<CallOpInterface>(op) || !op->isRegistered() ||
            hasEffect<MemoryEffects::Write>(op));
  });
  function.walk([&](bufferization::ToTensorOp view) {
    auto type = dyn_cast<MemRefType>(view.getBuffer().getType());
    if (view.getRestrict() || !type)
      return;
    view.setRestrict(true);
    view.setWritable(writes);
    if (!writes)
      return;
    ImplicitLocOpBuilder b(view.getLoc(), view);
    Value copy = memref::AllocOp::create(
        b, memref::getMixedSizes(b, b.getLoc(), view.getBuffer()),
        type.getElementType(), type.getMemorySpace());
    copy.getDefiningOp<memref::AllocOp>().setAlignment(widestVector);
    memref::CopyOp::create(b, view.getBuffer(), copy);
    view.getBufferMutable().set(copy);
  });
}

/// Whether a tensor may lie in memory that somebody else has placed.
static bool hasUnalignedTensors(func::FuncOp function) {
  return holdsOp(function, [](Operation *op) {
    if (auto view = dyn_cast<bufferization::ToTensorOp>(op))
      return getKnownAlignment(view.getBuffer()) < widestVector;
    return !op->isRegistered() && hasTensorType(op->getResultTypes());
  });
}

/// A loop then has one buffer for what it carries, and not one for each turn.
static void copyIntoCarried(scf::ForOp loop) {
  Operation *yield = loop.getBody()->getTerminator();
  OpBuilder builder(yield);
  for (auto [carried, next] :
       llvm::zip(loop.getRegionIterArgs(), yield->getOpOperands())) {
    auto type = dyn_cast<RankedTensorType>(carried.getType());
    if (!type || !next.get().getDefiningOp<bufferization::ToTensorOp>())
      continue;
    auto buffer = next.get()
                      .getDefiningOp<bufferization::ToTensorOp>()
                      .getBuffer()
                      .getDefiningOp<memref::AllocOp>();
    if (buffer && type.hasStaticShape())
      next.set(linalg::CopyOp::create(builder, next.get().getLoc(), next.get(),
                                      carried)
                   .getResult(0));
  }
}

static void fuse(func::FuncOp function, const PlanOptions &options,
                 bool areTensorsAligned, FusedCode &code) {
  // Inner blocks come first, as they use what the outer ones give.
  SmallVector<Block *> blocks;
  function.walk([&](Block *block) {
    if (!block->empty() && !isInParallelCode(&block->front()) &&
        isa<func::FuncOp, scf::ForOp, scf::IfOp, scf::WhileOp,
            scf::ExecuteRegionOp, scf::IndexSwitchOp>(block->getParentOp()))
      blocks.push_back(block);
  });
  size_t first = code.nests.size();
  for (Block *block : blocks) {
    writeFusedKernels(*block, options, areTensorsAligned, code);
    llvm::for_each(llvm::to_vector(block->getOps<tensor::PadOp>()),
                   restatePadding);
    if (auto loop = dyn_cast<scf::ForOp>(block->getParentOp()))
      copyIntoCarried(loop);
  }
  Builder builder(function.getContext());
  for (size_t index = first; index < code.nests.size(); ++index)
    std::exchange(code.nests[index].root, nullptr)
        ->setAttr(nestMarkName, builder.getIndexAttr(int64_t(index)));
}

/// One-Shot Bufferize takes an output that the body does not read to be written
/// in full, though its map may reach only a diagonal or a row. A use, which the
/// next cleanup erases, keeps the other elements.
static void keepUnwrittenElements(func::FuncOp function) {
  function.walk([](linalg::LinalgOp op) {
    for (OpOperand &init : op.getDpsInitsMutable()) {
      if (!isa<TensorType>(init.get().getType()) ||
          op.payloadUsesValueFromOperand(&init) ||
          op.getMatchingIndexingMap(&init).isPermutation())
        continue;
      auto builder = OpBuilder::atBlockBegin(op.getBlock());
      Value old = op.getMatchingBlockArgument(&init);
      UnrealizedConversionCastOp::create(builder, op.getLoc(),
                                         builder.getNoneType(), old);
    }
  });
}

static LogicalResult runOneShot(ArrayRef<func::FuncOp> functions,
                                Signatures signatures) {
  DenseSet<Operation *> chosen(llvm::from_range, functions);
  bufferization::OneShotBufferizationOptions options;
  options.allowUnknownOps = true;
  options.allowReturnAllocsFromLoops = true;
  options.bufferizeFunctionBoundaries = signatures == Signatures::Converted;
  options.setFunctionBoundaryTypeConversion(
      bufferization::LayoutMapOption::IdentityLayoutMap);
  options.unknownTypeConverterFn = [](TensorType type, Attribute space,
                                      const auto &) {
    return bufferization::getMemRefTypeWithStaticIdentityLayout(type, space);
  };
  options.opFilter.allowOperation([&](Operation *op) {
    return chosen.contains(
        isa<func::FuncOp>(op) ? op : op->getParentOfType<func::FuncOp>());
  });
  // A constant would become a global, outside of the function.
  if (signatures == Signatures::Kept)
    options.opFilter.denyOperation<arith::ConstantOp>();
  bufferization::BufferizationState state;
  IRRewriter rewriter(functions.front()->getContext());
  DenseSet<StringAttr> called;
  for (func::FuncOp function : functions)
    function.walk([&](func::CallOp call) {
      called.insert(call.getCalleeAttr().getAttr());
    });
  for (func::FuncOp function : functions) {
    if (signatures == Signatures::Converted && !function.isExternal())
      for (BlockArgument argument : function.getArguments())
        if (unsigned index = argument.getArgNumber();
            isa<TensorType>(argument.getType()) &&
            !function.getArgAttr(index,
                                 BufferizationDialect::kWritableAttrName))
          function.setArgAttr(index, BufferizationDialect::kWritableAttrName,
                              rewriter.getBoolAttr(false));
    keepUnwrittenElements(function);
    splitRepeatedEdges(function);
    copyHiddenAliases(function, called.contains(function.getSymNameAttr()));
    // An op in a loop then writes its slice of the result, with no buffer.
    if (holdsOp(function, llvm::IsaPred<tensor::ParallelInsertSliceOp>) &&
        failed(bufferization::eliminateEmptyTensors(rewriter, function)))
      return failure();
    if (signatures == Signatures::Kept &&
        failed(bufferization::runOneShotBufferize(function, options, state)))
      return failure();
  }
  return signatures == Signatures::Kept
             ? success()
             : bufferization::runOneShotModuleBufferize(
                   functions.front()->getParentOp(), options, state);
}

/// One-Shot Bufferize casts a slice to a dense type if that leaves its strides
/// open, though its rows still lie as far apart as those of its source.
static void copySlicesThatAreNotDense(func::FuncOp function) {
  function.walk([](memref::CastOp view) {
    auto from = dyn_cast<MemRefType>(view.getSource().getType()),
         to = dyn_cast<MemRefType>(view.getType());
    if (view->removeAttr(ownMarkName) || !from || !to ||
        from.getLayout().isIdentity() || !to.getLayout().isIdentity() ||
        to.getRank() < 2 ||
        ShapedType::isStaticShape(to.getShape().drop_front()))
      return;
    ImplicitLocOpBuilder builder(view.getLoc(), view);
    SmallVector<Value> sizes;
    for (int64_t dim : llvm::seq(to.getRank()))
      if (to.isDynamicDim(dim))
        sizes.push_back(
            builder.createOrFold<memref::DimOp>(view.getSource(), dim));
    Value dense = memref::AllocOp::create(
        builder, to, sizes, builder.getI64IntegerAttr(widestVector));
    memref::CopyOp::create(builder, view.getSource(), dense);
    view.replaceAllUsesWith(dense);
    view.erase();
  });
}

/// Removes the copies of a slice onto itself, and the tests that always hold.
static void simplifyBuffers(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  RewritePatternSet patterns(context);
  cf::AssertOp::getCanonicalizationPatterns(patterns, context);
  memref::AllocOp::getCanonicalizationPatterns(patterns, context);
  memref::CopyOp::getCanonicalizationPatterns(patterns, context);
  memref::DimOp::getCanonicalizationPatterns(patterns, context);
  scf::ForOp::getCanonicalizationPatterns(patterns, context);
  FrozenRewritePatternSet frozen(std::move(patterns));
  IRRewriter rewriter(context);
  for (int round = 0; round < 2; ++round) {
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
    SmallVector<Operation *> ops;
    // A loop without results may be one that the user's flags map.
    function.walk([&](Operation *op) {
      if (op != function &&
          (!isa<scf::ForOp>(op) ||
           llvm::any_of(op->getResultTypes(), llvm::IsaPred<BaseMemRefType>)))
        ops.push_back(op);
    });
    (void)applyOpPatternsGreedily(
        ops, frozen,
        GreedyRewriteConfig()
            .setScope(&function.getBody())
            .setStrictness(GreedyRewriteStrictness::ExistingOps));
  }
}

/// Says what One-Shot Bufferize has seen to, so that the next need copy
/// nothing.
static void markBoundaries(func::FuncOp function) {
  function.walk([](bufferization::ToBufferOp view) { view.setReadOnly(true); });
  function.walk([](bufferization::ToTensorOp view) { view.setRestrict(true); });
}

/// As linalg ops, the copies that bufferization has added become launches.
static void restateHostCopies(func::FuncOp function) {
  function.walk([](memref::CopyOp copy) {
    if (isInParallelCode(copy) || !isPlainCopy(copy))
      return;
    OpBuilder builder(copy);
    linalg::CopyOp::create(builder, copy.getLoc(), copy.getSource(),
                           copy.getTarget());
    copy.erase();
  });
}

/// The reasons for a schedule speak of buffers and counters by their names.
static void nameNewValues(func::FuncOp function) {
  auto name = [](Value value, StringRef stem) {
    if (getStem(value).empty())
      value.setLoc(nameAfter(stem, "", value.getLoc()));
  };
  function.walk([&](Operation *op) {
    if (op->hasAttr(newBufferAttrName) && isa<memref::AllocOp>(op))
      name(op->getResult(0), "buffer");
    if (auto loop = dyn_cast<scf::ForallOp>(op))
      for (auto [dim, iv] : llvm::enumerate(loop.getInductionVars()))
        name(iv, "i" + llvm::utostr(dim));
  });
}

static void noteJoinedTiles(FusedNest &nest,
                            const DenseMap<Location, Location> &joined) {
  for (Location place : nest.places)
    if (auto loop = joined.find(place); loop != joined.end()) {
      nest.reasons.insert(nest.reasons.begin(), joinedTilesReason.str());
      return nest.places.push_back(loop->second);
    }
}

LogicalResult loopmap::bufferize(ArrayRef<func::FuncOp> functions,
                                 const PlanOptions &options,
                                 Signatures signatures, FusedCode &code) {
  MLIRContext *context = functions.front()->getContext();
  context->loadDialect<BufferizationDialect, cf::ControlFlowDialect,
                       linalg::LinalgDialect, memref::MemRefDialect,
                       scf::SCFDialect, tensor::TensorDialect>();
  auto defined = llvm::filter_to_vector(
      functions, [](func::FuncOp function) { return !function.isExternal(); });
  SymbolTableCollection symbols;
  DenseMap<Location, Location> joined;
  for (func::FuncOp function : defined)
    inlineTensorCalls(function, options.schedules(), symbols);
  for (func::FuncOp function : defined) {
    function.walk([&](Operation *op) {
      auto buffer = dyn_cast<memref::AllocOp>(op);
      if (buffer ? !isLeftToTensor(buffer) : isa<memref::CastOp>(op))
        op->setAttr(ownMarkName, UnitAttr::get(context));
    });
    markGivenBuffers(function);
    restrictTensorViews(function);
    if (failed(prepareTensorOps(function, options.schedules(), joined)))
      return failure();
    if (options.schedules() && findMmaShape(*options.target, FactorType::I8))
      splitOffZeroPoints(function);
  }
  bool areAligned = llvm::none_of(defined, hasUnalignedTensors);
  if (options.schedules())
    for (func::FuncOp function : defined)
      fuse(function, options, areAligned, code);
  if (failed(runOneShot(functions, signatures)))
    return failure();

  for (func::FuncOp function : defined) {
    copySlicesThatAreNotDense(function);
    function.walk([](memref::ExpandShapeOp reshape) {
      if (!isInParallelCode(reshape))
        assertExpandedSizes(reshape);
    });
    simplifyBuffers(function);
    allocateAsReturned(function);
    if (signatures == Signatures::Kept)
      markBoundaries(function);
    function.walk([&](Operation *op) {
      if (auto number = cast_or_null<IntegerAttr>(op->removeAttr(nestMarkName)))
        code.nests[number.getInt()].root = op;
      // Workgroup memory needs no end.
      if (isa<memref::AllocOp>(op) && !op->removeAttr(ownMarkName) &&
          !isWorkgroupMemory(op->getResult(0).getType()))
        op->setAttr(newBufferAttrName, UnitAttr::get(context));
    });
  }
  if (failed(freeNewBuffers(defined)))
    return failure();
  if (options.schedules())
    for (func::FuncOp function : defined) {
      restateHostCopies(function);
      nameNewValues(function);
    }
  llvm::erase_if(code.nests, [](const FusedNest &nest) { return !nest.root; });
  for (FusedNest &nest : code.nests)
    noteJoinedTiles(nest, joined);
  // A TOSA op leaves its attribute on each of the ops that it becomes.
  llvm::erase_if(code.faults, [&](const ScheduleFault &fault) {
    return !fault.isError && llvm::any_of(code.nests, [&](FusedNest &nest) {
      return (!nest.schedule.empty() || nest.root->hasAttr(scheduleAttrName)) &&
             nest.places.front() == fault.place;
    });
  });
  return success();
}
