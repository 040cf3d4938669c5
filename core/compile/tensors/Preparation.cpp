//===- Preparation.cpp - Restates ops on tensors as linalg ----------------===//

#include "core/analysis/nest/LoopNest.h"
#include "core/compile/fusion/Terms.h"
#include "core/compile/fusion/Untiling.h"
#include "core/compile/tensors/Bufferization.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace loopmap;

bool loopmap::isInParallelCode(Operation *op) {
  for (Operation *around = op->getParentOp(); around;
       around = around->getParentOp())
    if (isParallelLoop(around) || isa<linalg::LinalgOp>(around))
      return true;
  return isDeviceCode(op);
}

static void decomposeOps(func::FuncOp function, bool fuses) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](Operation *op) {
    if (op->getNumResults() == 0)
      return;
    rewriter.setInsertionPoint(op);
    if (auto pack = dyn_cast<linalg::PackOp>(op)) {
      (void)linalg::lowerPack(rewriter, pack);
    } else if (auto unpack = dyn_cast<linalg::UnPackOp>(op)) {
      (void)linalg::lowerUnPack(rewriter, unpack);
    } else if (!fuses || isInParallelCode(op)) {
      return;
    } else if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op)) {
      if (auto results = softmax.decomposeOperation(rewriter);
          succeeded(results))
        rewriter.replaceOp(op, *results);
    }
  });
}

/// An output that is not read gives only its shape, and should tie nothing. In
/// parallel code it is the user's choice of a buffer, unless it is an input
/// too.
static void detachOutputs(func::FuncOp function, bool fuses) {
  function.walk([&](linalg::LinalgOp op) {
    if (!op.hasPureTensorSemantics() || !isFusable(op) ||
        op.getNumReductionLoops() != 0)
      return;
    OpBuilder builder(op);
    for (OpOperand &init : op.getDpsInitsMutable())
      if (((fuses && !isInParallelCode(op)) ||
           llvm::is_contained(op.getDpsInputs(), init.get())) &&
          !op.payloadUsesValueFromOperand(&init) &&
          !init.get().getDefiningOp<tensor::EmptyOp>())
        init.set(tensor::EmptyOp::create(
            builder, op.getLoc(),
            tensor::getMixedSizes(builder, op.getLoc(), init.get()),
            getElementTypeOrSelf(init.get())));
  });
}

/// The patterns for reshapes and unit dimensions take only linalg.generic.
static void generalizeOps(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](linalg::LinalgOp op) {
    if (!op.hasPureTensorSemantics() || isInParallelCode(op) ||
        isa<linalg::FillOp>(op))
      return;
    rewriter.setInsertionPoint(op);
    (void)linalg::generalizeNamedOp(rewriter, op);
  });
}

void loopmap::applyToFunction(func::FuncOp function,
                              RewritePatternSet patterns) {
  // What has not converged is still right.
  (void)applyPatternsGreedily(
      function, std::move(patterns),
      GreedyRewriteConfig().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
}

void loopmap::addSizePatterns(RewritePatternSet &patterns) {
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  memref::populateResolveShapedTypeResultDimsPatterns(patterns);
}

/// PyTorch's softmax finds the place of each maximum too, which would tie the
/// order of the search.
static void dropUnusedResults(func::FuncOp function) {
  RewritePatternSet patterns(function.getContext());
  linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
  SmallVector<Operation *> ops;
  function.walk([&](linalg::GenericOp op) {
    if (isFusable(op) && !isInParallelCode(op) &&
        llvm::any_of(op->getResults(), std::mem_fn(&Value::use_empty)))
      op->walk([&](Operation *inner) { ops.push_back(inner); });
  });
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

/// Whether moving the reshape at `use` past its linalg op joins two such ops,
/// and parts no others.
static bool isWorthExpanding(OpOperand *use) {
  Operation *producer = use->get().getDefiningOp(), *consumer = use->getOwner();
  // Beyond a batch, the sizes would become quotients that no proof follows.
  auto isStatic = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return !shaped ||
           (shaped.hasRank() &&
            (shaped.getRank() == 0 ||
             ShapedType::isStaticShape(shaped.getShape().drop_front())));
  };
  if (!producer || isInParallelCode(consumer) ||
      !llvm::all_of(producer->getOperandTypes(), isStatic) ||
      !llvm::all_of(consumer->getOperandTypes(), isStatic))
    return false;
  if (isa<tensor::CollapseShapeOp>(producer))
    return bool(producer->getOperand(0).getDefiningOp<linalg::GenericOp>());
  // A contraction reads a factor that others use too from memory in any case.
  auto structured = dyn_cast<linalg::LinalgOp>(producer);
  return producer->hasOneUse() &&
         llvm::any_of(consumer->getUsers(), llvm::IsaPred<linalg::GenericOp>) &&
         ((structured && reusesOperands(structured)) ||
          llvm::all_of(producer->getOperands(), [](Value operand) {
            return !operand.getDefiningOp<linalg::GenericOp>() ||
                   operand.hasOneUse();
          }));
}

/// Without such a loop, `2 * o + k` would become `k`, which then takes its
/// extent from an operand that is larger than the window.
static bool reachesPartOfOperand(linalg::LinalgOp op, unsigned loop) {
  SmallVector<int64_t> lasts = op.getStaticLoopRanges();
  bool isStatic = ShapedType::isStaticShape(lasts);
  for (int64_t &last : lasts)
    last = isStatic ? last - 1 : 0;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    for (auto [subscript, last, size] :
         llvm::zip(map.getResults(), map.compose(lasts), op.getShape(&operand)))
      if (isa<AffineBinaryOpExpr>(subscript) &&
          subscript.isFunctionOfDim(loop) && (!isStatic || size != last + 1))
        return true;
  }
  return false;
}

/// One of MLIR's patterns moves a pad's source into a fill, and forgets the
/// strides of the slice.
static void addFillPatterns(RewritePatternSet &patterns) {
  RewritePatternSet all(patterns.getContext());
  linalg::FillOp::getCanonicalizationPatterns(all, all.getContext());
  OperationName slice(tensor::InsertSliceOp::getOperationName(),
                      all.getContext());
  for (std::unique_ptr<RewritePattern> &pattern : all.getNativePatterns())
    if (pattern->getRootKind() != slice)
      patterns.add(std::move(pattern));
}

/// A reshape between two ops would keep them apart, and TOSA has one around
/// each reduction. The canonicalizer is not run, as it drops mappings.
static void removeReshapes(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  linalg::ControlDropUnitDims units;
  units.controlFn = [all = units.controlFn](Operation *op) {
    SmallVector<unsigned> loops;
    if (!isInParallelCode(op) && op->getNumResults() != 0)
      loops = all(op);
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      llvm::erase_if(loops, [&](unsigned loop) {
        return reachesPartOfOperand(structured, loop);
      });
    return loops;
  };
  RewritePatternSet folds(context);
  linalg::populateFoldUnitExtentDimsPatterns(folds, units);
  applyToFunction(function, std::move(folds));

  RewritePatternSet moves(context);
  addFillPatterns(moves);
  tensor::CastOp::getCanonicalizationPatterns(moves, context);
  tensor::CollapseShapeOp::getCanonicalizationPatterns(moves, context);
  tensor::EmptyOp::getCanonicalizationPatterns(moves, context);
  tensor::ExpandShapeOp::getCanonicalizationPatterns(moves, context);
  tensor::PadOp::getCanonicalizationPatterns(moves, context);
  tensor::populateFoldTensorEmptyPatterns(moves);
  addSizePatterns(moves);
  applyToFunction(function, std::move(moves));

  RewritePatternSet expansions(context);
  linalg::populateFoldReshapeOpsByExpansionPatterns(expansions,
                                                    isWorthExpanding);
  addFillPatterns(expansions);
  tensor::CollapseShapeOp::getCanonicalizationPatterns(expansions, context);
  tensor::ExpandShapeOp::getCanonicalizationPatterns(expansions, context);
  tensor::populateFoldTensorEmptyPatterns(expansions);
  addSizePatterns(expansions);
  applyToFunction(function, std::move(expansions));
}

void loopmap::restatePadding(tensor::PadOp pad) {
  Value border = pad.getConstantPaddingValue();
  if (!border || pad.getResultType().getEncoding())
    return;
  ImplicitLocOpBuilder b(pad.getLoc(), pad);
  if (pad.getRegion().isAncestor(border.getParentRegion()))
    border = b.clone(*border.getDefiningOp())->getResult(0);
  ReifiedRankedShapedTypeDims sizes;
  if (failed(reifyResultShapes(b, pad, sizes)))
    return;
  RankedTensorType type = pad.getResultType();
  SmallVector<Value> dynamicSizes;
  for (auto [dim, size] : llvm::enumerate(sizes.front()))
    if (type.isDynamicDim(dim))
      dynamicSizes.push_back(
          getValueOrCreateConstantIndexOp(b, b.getLoc(), size));
  SmallVector<Value> lows =
      getValueOrCreateConstantIndexOp(b, b.getLoc(), pad.getMixedLowPad());
  SmallVector<Value> extents = getValueOrCreateConstantIndexOp(
      b, b.getLoc(), tensor::getMixedSizes(b, b.getLoc(), pad.getSource()));
  Value empty = tensor::EmptyOp::create(b, type, dynamicSizes);
  auto whole = linalg::GenericOp::create(
      b, TypeRange{type}, ValueRange(), ValueRange{empty},
      ArrayRef{b.getMultiDimIdentityMap(type.getRank())},
      SmallVector<utils::IteratorType>(type.getRank(),
                                       utils::IteratorType::parallel));
  b.createBlock(&whole.getRegion(), {}, type.getElementType(), b.getLoc());
  Value zero = arith::ConstantIndexOp::create(b, 0);
  Value isInside = arith::ConstantIntOp::create(b, 1, 1);
  SmallVector<Value> indices;
  for (auto [dim, low, extent] : llvm::enumerate(lows, extents)) {
    Value index =
        b.createOrFold<arith::SubIOp>(linalg::IndexOp::create(b, dim), low);
    indices.push_back(index);
    if (isZeroInteger(pad.getMixedLowPad()[dim]) &&
        isZeroInteger(pad.getMixedHighPad()[dim]))
      continue;
    for (auto [predicate, limit] : {std::pair(arith::CmpIPredicate::sge, zero),
                                    {arith::CmpIPredicate::slt, extent}})
      isInside = b.createOrFold<arith::AndIOp>(
          arith::CmpIOp::create(b, predicate, index, limit), isInside);
  }
  auto choice = scf::IfOp::create(b, type.getElementType(), isInside,
                                  /*withElseRegion=*/true);
  linalg::YieldOp::create(b, choice.getResults());
  b.setInsertionPointToStart(choice.thenBlock());
  scf::YieldOp::create(
      b, tensor::ExtractOp::create(b, pad.getSource(), indices).getResult());
  b.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(b, border);
  pad->replaceAllUsesWith(whole);
  pad.erase();
}

static void joinTiledLoops(func::FuncOp function,
                           DenseMap<Location, Location> &joined) {
  function.walk([&](scf::ForallOp loop) {
    SmallVector<std::pair<Location, Location>> places;
    loop.walk([&](DestinationStyleOpInterface op) {
      places.emplace_back(getPlace(op.getLoc()), getPlace(loop.getLoc()));
    });
    if (loop.getNumResults() != 0 && succeeded(joinTiles(loop)))
      joined.insert_range(places);
  });
}

LogicalResult loopmap::prepareTensorOps(func::FuncOp function, bool fuses,
                                        DenseMap<Location, Location> &joined) {
  if (fuses)
    protectScheduleAttrs(function);
  if (failed(convertTosa(function)))
    return failure();
  RewritePatternSet patterns(function.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  tensor::populateDecomposeTensorConcatPatterns(patterns);
  applyToFunction(function, std::move(patterns));
  if (fuses)
    joinTiledLoops(function, joined);
  decomposeOps(function, fuses);
  detachOutputs(function, fuses);
  if (fuses) {
    generalizeOps(function);
    dropUnusedResults(function);
    removeReshapes(function);
  }
  return success();
}
