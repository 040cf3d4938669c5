//===- Scalars.cpp - Arithmetic without a right conversion ----------------===//

#include "core/compile/codegen/Rewrites.h"

#include "mlir/Conversion/ArithCommon/AttrToLLVMConverter.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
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

/// For `math.isnan`, `isinf`, `isfinite` and `isnormal`.
static Value expandClassTest(ImplicitLocOpBuilder &b, Operation *op) {
  Value operand = op->getOperand(0);
  if (isa<math::IsNaNOp>(op))
    return arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, operand,
                                 operand);
  Type type = operand.getType();
  auto element = cast<FloatType>(getElementTypeOrSelf(type));
  Value size = math::AbsFOp::create(b, operand);
  auto compare = [&](arith::CmpFPredicate predicate, const APFloat &limit) {
    TypedAttr value = FloatAttr::get(element, limit);
    if (auto vector = dyn_cast<VectorType>(type))
      value = DenseElementsAttr::get(vector, Attribute(value));
    return arith::CmpFOp::create(b, predicate, size,
                                 arith::ConstantOp::create(b, value));
  };
  const llvm::fltSemantics &format = element.getFloatSemantics();
  APFloat largest = APFloat::getLargest(format);
  if (isa<math::IsInfOp>(op))
    return compare(arith::CmpFPredicate::OGT, largest);
  Value isFinite = compare(arith::CmpFPredicate::OLE, largest);
  if (isa<math::IsFiniteOp>(op))
    return isFinite;
  return arith::AndIOp::create(b, isFinite,
                               compare(arith::CmpFPredicate::OGE,
                                       APFloat::getSmallestNormalized(format)));
}

/// MLIR converts the op only for scalars, and only to NVVM.
static void splitSincos(math::SincosOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value sine = math::SinOp::create(b, op.getOperand(), op.getFastmathAttr());
  Value cosine = math::CosOp::create(b, op.getOperand(), op.getFastmathAttr());
  op->replaceAllUsesWith(ValueRange{sine, cosine});
  op.erase();
}

/// From sm_90 on, LLVM converts a true `i1` to a bf16 of 1, and not of -1.
static Value expandSignOfBit(ImplicitLocOpBuilder &b, arith::SIToFPOp op) {
  Value size = arith::UIToFPOp::create(b, op.getType(), op.getIn());
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(op.getType()));
  return arith::SelectOp::create(b, op.getIn(), arith::NegFOp::create(b, size),
                                 zero);
}

/// MLIR expands a power only for a type with a width.
static Value expandIndexPower(ImplicitLocOpBuilder &b, math::IPowIOp op) {
  Type wide = b.getI64Type();
  if (auto vector = dyn_cast<VectorType>(op.getType()))
    wide = vector.clone(wide);
  Value base = arith::IndexCastOp::create(b, wide, op.getLhs());
  Value exponent = arith::IndexCastOp::create(b, wide, op.getRhs());
  return arith::IndexCastOp::create(b, op.getType(),
                                    math::IPowIOp::create(b, base, exponent));
}

/// The real part has the low bits.
static Value expandComplexBitcast(ImplicitLocOpBuilder &b,
                                  complex::BitcastOp op) {
  Value source = op.getOperand();
  auto complex = dyn_cast<ComplexType>(op.getType());
  Type part = (complex ? complex : cast<ComplexType>(source.getType()))
                  .getElementType();
  auto pairType = VectorType::get(2, part);
  if (!complex) {
    Value real = complex::ReOp::create(b, part, source);
    Value imaginary = complex::ImOp::create(b, part, source);
    return LLVM::BitcastOp::create(
        b, op.getType(),
        vector::FromElementsOp::create(b, pairType,
                                       ValueRange{real, imaginary}));
  }
  auto pair = vector::ToElementsOp::create(
      b, LLVM::BitcastOp::create(b, pairType, source));
  return complex::CreateOp::create(b, complex, pair.getResult(0),
                                   pair.getResult(1));
}

/// MLIR converts the op only for vectors of one dimension.
static Value expandOnFlatVector(ImplicitLocOpBuilder &b, Operation *op) {
  auto type = dyn_cast<VectorType>(op->getResult(0).getType());
  if (!type || type.getRank() == 1)
    return {};
  auto flat = VectorType::get(type.getNumElements(), type.getElementType());
  Value operand = vector::ShapeCastOp::create(b, flat, op->getOperand(0));
  return vector::ShapeCastOp::create(
      b, type,
      b.OpBuilder::create(b.getLoc(), op->getName().getIdentifier(), operand,
                          flat)
          ->getResult(0));
}

/// Calls LLVM's intrinsic for an op that the conversion to NVVM would send to
/// libdevice. That takes halves by way of f32, which rounds an fma twice and
/// loses the sign of a NaN, and it has one square root whatever the fastmath
/// flags say.
static Value callIntrinsic(ImplicitLocOpBuilder &b, Operation *op,
                           StringRef name, arith::FastMathFlags flags) {
  Type type = op->getResult(0).getType(), flat = type;
  if (auto vector = dyn_cast<VectorType>(type))
    flat = VectorType::get(vector.getNumElements(), vector.getElementType());
  auto reshape = [&](Type to, Value value) {
    return to == value.getType() ? value
                                 : vector::ShapeCastOp::create(b, to, value);
  };
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return reshape(flat, operand); });
  auto call = LLVM::CallIntrinsicOp::create(
      b, flat, b.getStringAttr(name), operands,
      b.getAttr<LLVM::FastmathFlagsAttr>(
          arith::convertArithFastMathFlagsToLLVM(flags)));
  return reshape(type, call.getResult(0));
}

/// Subtracts and negates matrices by way of a product with -1, which is exact.
static Value expandMatrixSign(ImplicitLocOpBuilder &b,
                              gpu::SubgroupMmaElementwiseOp op) {
  using Kind = gpu::MMAElementwiseOp;
  if (op.getOpType() != Kind::SUBF && op.getOpType() != Kind::NEGATEF)
    return {};
  auto type = cast<gpu::MMAMatrixType>(op.getType());
  auto apply = [&](Kind kind, Value left, Value right) -> Value {
    return gpu::SubgroupMmaElementwiseOp::create(b, type,
                                                 ValueRange{left, right}, kind);
  };
  Value minusOne = gpu::SubgroupMmaConstantMatrixOp::create(
      b, type,
      arith::ConstantOp::create(b, b.getFloatAttr(type.getElementType(), -1)));
  Value negated = apply(Kind::MULF, op.getArgs().back(), minusOne);
  return op.getOpType() == Kind::NEGATEF
             ? negated
             : apply(Kind::ADDF, op.getArgs().front(), negated);
}

void loopmap::expandArithmetic(gpu::GPUModuleOp module) {
  module.walk(promoteArguments);
  module.walk(splitSincos);
  module.walk([](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value result;
    if (isa<math::IsNaNOp, math::IsInfOp, math::IsFiniteOp, math::IsNormalOp>(
            op))
      result = expandClassTest(b, op);
    else if (auto power = dyn_cast<math::IPowIOp>(op);
             power && getElementTypeOrSelf(power.getType()).isIndex())
      result = expandIndexPower(b, power);
    else if (auto bitcast = dyn_cast<complex::BitcastOp>(op);
             bitcast && bitcast.getType() != bitcast.getOperand().getType())
      result = expandComplexBitcast(b, bitcast);
    else if (auto matrix = dyn_cast<gpu::SubgroupMmaElementwiseOp>(op))
      result = expandMatrixSign(b, matrix);
    else if (auto conversion = dyn_cast<arith::SIToFPOp>(op);
             conversion &&
             getElementTypeOrSelf(conversion.getIn()).isInteger(1))
      result = expandSignOfBit(b, conversion);
    else if (auto sign = dyn_cast<math::CopySignOp>(op))
      result = callIntrinsic(b, op, "llvm.copysign", sign.getFastmath());
    else if (auto root = dyn_cast<math::SqrtOp>(op))
      result = callIntrinsic(b, op, "llvm.sqrt", root.getFastmath());
    else if (auto fma = dyn_cast<math::FmaOp>(op))
      result = callIntrinsic(b, op, "llvm.fma", fma.getFastmath());
    else if (isa<math::AbsIOp, math::CountLeadingZerosOp,
                 math::CountTrailingZerosOp>(op))
      result = expandOnFlatVector(b, op);
    if (result) {
      op->getResult(0).replaceAllUsesWith(result);
      op->erase();
    }
  });
  RewritePatternSet expansions(module.getContext());
  arith::populateCeilFloorDivExpandOpsPatterns(expansions);
  math::populateExpansionPatterns(expansions, {"clampf"});
  (void)applyPatternsGreedily(module, std::move(expansions));
}

LogicalResult loopmap::convertExactArithmetic(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  // `arith.remf` is left to libdevice, since LLVM's remainder is inexact.
  target.addIllegalOp<arith::MaxNumFOp, arith::MinNumFOp, math::AbsIOp,
                      math::CountLeadingZerosOp, math::CountTrailingZerosOp,
                      math::CtPopOp, math::TruncOp>();
  // An op that calls libdevice must find the user's declaration converted.
  target.addDynamicallyLegalOp<func::FuncOp>(
      [](func::FuncOp function) { return !function.isExternal(); });
  LLVMTypeConverter converter(context);
  RewritePatternSet conversions(context);
  arith::populateArithToLLVMConversionPatterns(converter, conversions);
  populateMathToLLVMConversionPatterns(converter, conversions);
  populateFuncToLLVMFuncOpConversionPattern(converter, conversions);
  return applyPartialConversion(module, target, std::move(conversions));
}
