//===- Scalars.cpp - Arithmetic without a right conversion ----------------===//

#include "core/backend/Rewrites.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace loopmap;

/// `printf` reads at least an `int` for each argument.
static void promoteArguments(gpu::PrintfOp print) {
  ImplicitLocOpBuilder b(print.getLoc(), print);
  for (OpOperand &argument : print->getOpOperands()) {
    Value value = argument.get();
    if (Type type = value.getType(); type.isSignlessInteger(1))
      argument.set(arith::ExtUIOp::create(b, b.getI32Type(), value));
    else if (type.isSignlessInteger() && type.getIntOrFloatBitWidth() < 32)
      argument.set(arith::ExtSIOp::create(b, b.getI32Type(), value));
  }
}

LogicalResult loopmap::lowerScalars(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  module.walk(promoteArguments);
  RewritePatternSet expansions(context);
  arith::populateCeilFloorDivExpandOpsPatterns(expansions);
  math::populateExpansionPatterns(expansions, {"clampf"});
  (void)applyPatternsGreedily(module, std::move(expansions));

  // The conversion to NVVM would call libdevice for these instructions. It is
  // left `arith.remf`, since LLVM's own remainder is inexact.
  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addIllegalOp<arith::MaxNumFOp, arith::MinNumFOp>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  LLVMTypeConverter converter(context);
  RewritePatternSet conversions(context);
  arith::populateArithToLLVMConversionPatterns(converter, conversions);
  return applyPartialConversion(module, target, std::move(conversions));
}
