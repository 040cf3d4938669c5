//===- StockFaults.cpp - Ways around the miscompiles of MLIR 22 -----------===//

#include "core/base/ir/StockFaults.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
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
