//===- StockFaults.cpp - Ways around the miscompiles of MLIR 22 -----------===//

#include "core/base/ir/StockFaults.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace loopmap;

static constexpr StringLiteral unsoundPatterns[] = {
    // A cast to a narrow integer and back loses its truncation.
    "IndexCastOfIndexCast", "IndexCastUIOfIndexCastUI",
    // Two roundings become one.
    "TruncFSIToFPToSIToFP", "TruncFUIToFPToUIToFP",
    // A value that scf.condition passes twice is wrong the second time.
    "WhileMoveIfDown"};

void loopmap::canonicalizeSoundly(Operation *root) {
  widenNarrowLoops(root);
  MLIRContext *context = root->getContext();
  RewritePatternSet patterns(context);
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    // Its pattern has no name, and takes `x - y > 0` for `x > y`.
    if (op.getStringRef() != "index.cmp")
      op.getCanonicalizationPatterns(patterns, context);
  // Each compiler spells an anonymous namespace in its own way.
  llvm::erase_if(patterns.getNativePatterns(), [](const auto &pattern) {
    return llvm::is_contained(unsoundPatterns,
                              pattern->getDebugName().rsplit(':').second);
  });
  (void)applyPatternsGreedily(
      root, std::move(patterns),
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Normal));
}

void loopmap::widenNarrowLoops(Operation *root) {
  root->walk([](scf::ForOp loop) {
    Value counter = loop.getInductionVar();
    auto type = dyn_cast<IntegerType>(counter.getType());
    bool isUnsigned = loop.getUnsignedCmp();
    if (!type || type.getWidth() >= 64 ||
        (!isUnsigned && getConstantIntValue(loop.getLowerBound()) >= 0))
      return;
    OpBuilder builder(loop);
    Location location = loop.getLoc();
    Type index = builder.getIndexType();
    for (OpOperand &bound :
         loop->getOpOperands().take_front(loop.getNumControlOperands()))
      bound.set(isUnsigned ? builder.createOrFold<arith::IndexCastUIOp>(
                                 location, index, bound.get())
                           : builder.createOrFold<arith::IndexCastOp>(
                                 location, index, bound.get()));
    loop.setUnsignedCmp(false);
    counter.setType(index);
    builder.setInsertionPointToStart(loop.getBody());
    auto narrow = arith::IndexCastOp::create(builder, location, type, counter);
    counter.replaceAllUsesExcept(narrow, narrow);
  });
}

void loopmap::renumberSwitchCases(Operation *root) {
  root->walk([](scf::IndexSwitchOp choice) {
    OpBuilder builder(choice);
    Location location = choice.getLoc();
    auto constant = [&](int64_t value) -> Value {
      return arith::ConstantIndexOp::create(builder, location, value);
    };
    Value chosen = constant(choice.getNumCases());
    for (auto [number, value] : llvm::enumerate(choice.getCases())) {
      Value matches =
          arith::CmpIOp::create(builder, location, arith::CmpIPredicate::eq,
                                choice.getArg(), constant(value));
      chosen = arith::SelectOp::create(builder, location, matches,
                                       constant(number), chosen);
    }
    choice.getArgMutable().assign(chosen);
    choice.setCases(llvm::to_vector(llvm::seq<int64_t>(choice.getNumCases())));
  });
}

void loopmap::unmaskFloatExtremes(Operation *root) {
  using Kind = vector::CombiningKind;
  root->walk([](vector::MaskOp masking) {
    auto reduction =
        dyn_cast_or_null<vector::ReductionOp>(masking.getMaskableOp());
    if (!reduction || !llvm::is_contained({Kind::MAXIMUMF, Kind::MINIMUMF},
                                          reduction.getKind()))
      return;
    ImplicitLocOpBuilder b(masking.getLoc(), masking);
    VectorType type = reduction.getSourceVectorType();
    APFloat neutral = APFloat::getInf(
        cast<FloatType>(type.getElementType()).getFloatSemantics(),
        /*Negative=*/reduction.getKind() == Kind::MAXIMUMF);
    reduction.getVectorMutable().assign(arith::SelectOp::create(
        b, masking.getMask(), reduction.getVector(),
        arith::ConstantOp::create(b, DenseElementsAttr::get(type, neutral))));
    reduction->moveBefore(masking);
    masking->replaceAllUsesWith(reduction);
    masking.erase();
  });
}

/// A dynamic stride is not negative if it comes from strides that are not.
static bool mayStrideBackwards(Value value) {
  auto type = dyn_cast<BaseMemRefType>(value.getType());
  if (!type)
    return false;
  if (!type.hasRank())
    return true;
  auto memref = cast<MemRefType>(type);
  SmallVector<int64_t> strides;
  if (int64_t offset; memref.getLayout().isIdentity() ||
                      failed(memref.getStridesAndOffset(strides, offset)) ||
                      llvm::all_of(strides, [](int64_t s) { return s >= 0; }))
    return false;
  if (auto view = value.getDefiningOp<OffsetSizeAndStrideOpInterface>())
    return llvm::any_of(view.getMixedStrides(), [](OpFoldResult stride) {
      return getConstantIntValue(stride).value_or(-1) < 0;
    });
  return !value.getDefiningOp<ViewLikeOpInterface>();
}

bool loopmap::mayHaveNegativeStrides(Operation *root) {
  WalkResult walk = root->walk([](Block *block) {
    bool found = llvm::any_of(block->getArguments(), mayStrideBackwards);
    for (Operation &op : *block)
      found |= llvm::any_of(op.getResults(), mayStrideBackwards);
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

void loopmap::allowNegativeStrides(Operation *root) {
  root->walk([](Operation *op) {
    auto drop = [](auto arithmetic) {
      arithmetic.setOverflowFlags(bitEnumClear(
          arithmetic.getOverflowFlags(), LLVM::IntegerOverflowFlags::nuw));
    };
    if (auto address = dyn_cast<LLVM::GEPOp>(op))
      address.setNoWrapFlags(
          bitEnumClear(address.getNoWrapFlags(), LLVM::GEPNoWrapFlags::nuw));
    else if (auto product = dyn_cast<LLVM::MulOp>(op))
      drop(product);
    else if (auto sum = dyn_cast<LLVM::AddOp>(op))
      drop(sum);
  });
}
