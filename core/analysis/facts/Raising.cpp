//===- Raising.cpp - LLVM's arithmetic and calls, as arith and gpu --------===//

#include "core/analysis/facts/Raising.h"
#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/facts/SyncOps.h"
#include "core/base/ir/InlinePtx.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/Mem2Reg.h"
#include "llvm/ADT/StringSwitch.h"

using namespace loopmap;

/// The op of `arith` with the same operands and meaning, or nothing.
static StringRef getArithName(Operation *op) {
  // Bits that do not overlap add up.
  if (auto either = dyn_cast<LLVM::OrOp>(op);
      either && either.getIsDisjoint() && !either.getType().isInteger(1))
    return "arith.addi";
  return llvm::StringSwitch<StringRef>(op->getName().stripDialect())
      .Case("add", "arith.addi")
      .Case("sub", "arith.subi")
      .Case("mul", "arith.muli")
      .Case("sdiv", "arith.divsi")
      .Case("udiv", "arith.divui")
      .Case("srem", "arith.remsi")
      .Case("urem", "arith.remui")
      .Case("and", "arith.andi")
      .Case("or", "arith.ori")
      .Case("xor", "arith.xori")
      .Case("shl", "arith.shli")
      .Case("ashr", "arith.shrsi")
      .Case("lshr", "arith.shrui")
      .Case("sext", "arith.extsi")
      .Case("zext", "arith.extui")
      .Case("trunc", "arith.trunci")
      .Case("intr.smin", "arith.minsi")
      .Case("intr.smax", "arith.maxsi")
      .Case("intr.umin", "arith.minui")
      .Case("intr.umax", "arith.maxui")
      .Default("");
}

/// A cast that a partial conversion has left.
static Value raiseCast(OpBuilder &builder, UnrealizedConversionCastOp cast) {
  if (cast->getNumOperands() != 1)
    return {};
  Value source = cast->getOperand(0);
  Type type = cast->getResult(0).getType();
  // There and back again. The first cast has been raised if it is of integers.
  Operation *first = source.getDefiningOp();
  if (isa_and_present<UnrealizedConversionCastOp, arith::IndexCastOp>(first) &&
      first->getNumOperands() == 1 && first->getNumResults() == 1 &&
      first->getOperand(0).getType() == type &&
      (!source.getType().isInteger() || source.getType().isInteger(64)))
    return first->getOperand(0);
  if ((source.getType().isIndex() && type.isSignlessInteger()) ||
      (source.getType().isSignlessInteger() && type.isIndex()))
    return arith::IndexCastOp::create(builder, cast.getLoc(), type, source);
  return {};
}

/// LLVM writes the size of a type as the address of the second in an array at
/// 0.
static std::optional<int64_t> matchSizeOf(Operation *op) {
  auto address = isa<LLVM::PtrToIntOp>(op)
                     ? op->getOperand(0).getDefiningOp<LLVM::GEPOp>()
                     : nullptr;
  if (!address || !address.getBase().getDefiningOp<LLVM::ZeroOp>() ||
      address.getRawConstantIndices() != ArrayRef<int32_t>(1) ||
      !op->getResult(0).getType().isInteger(64))
    return std::nullopt;
  return getAllocatedBytes(address.getElemType());
}

/// What takes the place of the one result of `op`, or null.
static Value raiseValue(OpBuilder &builder, Operation *op) {
  if (auto cast = dyn_cast<UnrealizedConversionCastOp>(op))
    return raiseCast(builder, cast);
  if (!isa_and_present<LLVM::LLVMDialect>(op->getDialect()))
    return {};
  Location location = op->getLoc();
  Type type = op->getResult(0).getType();
  if (isa<LLVM::FreezeOp, LLVM::ExpectOp, LLVM::ExpectWithProbabilityOp>(op))
    return op->getOperand(0);
  if (isa<LLVM::PoisonOp, LLVM::UndefOp>(op) &&
      isa<LLVM::LLVMPointerType>(type))
    return ub::PoisonOp::create(builder, location, type);
  if (isa<LLVM::SelectOp>(op) && op->getOperand(0).getType().isInteger(1)) {
    // LLVM writes `a && b` and `a || b` so.
    if (type.isInteger(1) && isZeroInteger(op->getOperand(2)))
      return arith::AndIOp::create(builder, location, op->getOperand(0),
                                   op->getOperand(1));
    if (type.isInteger(1) &&
        getConstantIntValue(op->getOperand(1)).value_or(0) != 0)
      return arith::OrIOp::create(builder, location, op->getOperand(0),
                                  op->getOperand(2));
    return arith::SelectOp::create(builder, location, op->getOperand(0),
                                   op->getOperand(1), op->getOperand(2));
  }
  if (!type.isSignlessInteger())
    return {};
  if (auto constant = dyn_cast<LLVM::ConstantOp>(op)) {
    auto value = dyn_cast<IntegerAttr>(constant.getValue());
    unsigned width = type.getIntOrFloatBitWidth();
    // The attribute may have another type, and LLVM extends only signed ones.
    if (!value || (value.getValue().getBitWidth() < width &&
                   value.getValue().isNegative()))
      return {};
    return arith::ConstantOp::create(
        builder, location,
        IntegerAttr::get(type, value.getValue().sextOrTrunc(width)));
  }
  if (std::optional<int64_t> bytes = matchSizeOf(op))
    return arith::ConstantIntOp::create(builder, location, type, *bytes);
  if (auto test = dyn_cast<LLVM::ICmpOp>(op);
      test && test.getLhs().getType().isSignlessInteger())
    return arith::CmpIOp::create(
        builder, location,
        *arith::symbolizeCmpIPredicate(stringifyEnum(test.getPredicate())),
        test.getLhs(), test.getRhs());
  StringRef name = getArithName(op);
  if (name.empty())
    return {};
  Operation *raised = builder.create(location, builder.getStringAttr(name),
                                     op->getOperands(), type);
  if (auto flags = dyn_cast<LLVM::IntegerOverflowFlagsInterface>(op)) {
    using enum arith::IntegerOverflowFlags;
    raised->setAttr(
        "overflowFlags",
        arith::IntegerOverflowFlagsAttr::get(
            op->getContext(), (flags.hasNoSignedWrap() ? nsw : none) |
                                  (flags.hasNoUnsignedWrap() ? nuw : none)));
  }
  return raised->getResult(0);
}

/// ROCm's library gives the ids and sizes of a launch.
static Value raiseLaunchQuery(OpBuilder &builder, LLVM::CallOp call,
                              StringRef callee) {
  StringRef name = llvm::StringSwitch<StringRef>(callee)
                       .Case("__ockl_get_local_id", "gpu.thread_id")
                       .Case("__ockl_get_local_size", "gpu.block_dim")
                       .Case("__ockl_get_group_id", "gpu.block_id")
                       .Case("__ockl_get_num_groups", "gpu.grid_dim")
                       .Default("");
  if (name.empty() || call->getNumOperands() != 1 ||
      call->getNumResults() != 1 || !call.getResult().getType().isInteger())
    return {};
  int64_t dim = getConstantIntValue(call->getOperand(0)).value_or(-1);
  if (dim < 0 || dim > 2)
    return {};
  Operation *query = builder.create(
      call.getLoc(), builder.getStringAttr(name), {}, builder.getIndexType(),
      builder.getNamedAttr(
          "dimension",
          gpu::DimensionAttr::get(call.getContext(), gpu::Dimension(dim))));
  return arith::IndexCastOp::create(
      builder, call.getLoc(), call.getResult().getType(), query->getResult(0));
}

/// Whether `op` calls one of C's functions from floats to a float, whose names
/// are reserved.
static bool callsCMath(Operation *op) {
  constexpr StringLiteral names =
      "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf "
      "erfc exp exp2 expm1 fabs floor fma fmax fmin fmod hypot log log10 log1p "
      "log2 pow rint round sin sinh sqrt tan tanh trunc";
  auto written = op->getName().getStringRef() == "emitc.call_opaque"
                     ? op->getAttrOfType<StringAttr>("callee")
                     : nullptr;
  if (!written || op->getNumResults() != 1 ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<FloatType>) ||
      op->hasAttr("args"))
    return false;
  StringRef callee = written.getValue();
  callee.consume_front("std::");
  return llvm::any_of(llvm::split(names, ' '), [&](StringRef name) {
    return callee == name || callee == (name + "f").str();
  });
}

/// A cast has no effects, and nothing is known of its result.
static void replaceByCast(OpBuilder &builder, Operation *call) {
  call->replaceAllUsesWith(UnrealizedConversionCastOp::create(
      builder, call->getLoc(), call->getResultTypes(), call->getOperands()));
}

static void raiseCall(OpBuilder &builder, LLVM::CallOp call) {
  StringRef callee = call.getCallee().value_or("");
  bool hasPointer = llvm::any_of(call->getOperandTypes(),
                                 llvm::IsaPred<LLVM::LLVMPointerType>) ||
                    llvm::any_of(call->getResultTypes(),
                                 llvm::IsaPred<LLVM::LLVMPointerType>);
  bool isMath =
      (callee.starts_with("__nv_") || callee.starts_with("__ocml_")) &&
      !hasPointer && call->getNumOperands() != 0 && call->getNumResults() == 1;
  if (Value id = raiseLaunchQuery(builder, call, callee)) {
    call->replaceAllUsesWith(ValueRange(id));
  } else if (isMath || callee == "vprintf" ||
             callee.starts_with("__ockl_printf_")) {
    replaceByCast(builder, call);
  } else if (call->getNumResults() == 0 &&
             (callee == "llvm.nvvm.barrier0" ||
              (callee == "llvm.nvvm.barrier.cta.sync.aligned.all" &&
               call->getNumOperands() == 1 &&
               isZeroInteger(call->getOperand(0))))) {
    gpu::BarrierOp::create(builder, call.getLoc());
  } else {
    return;
  }
  call.erase();
}

void loopmap::raiseArithmetic(const RaisedCopy &copy) {
  SmallVector<LLVM::CallOp> calls;
  copy.holder->walk([&](Operation *op) {
    bool isInside = copy.root->isAncestor(op);
    if (auto call = dyn_cast<LLVM::CallOp>(op); call && isInside)
      return calls.push_back(call);
    if (isa<LLVM::LifetimeStartOp, LLVM::LifetimeEndOp>(op))
      return op->erase();
    OpBuilder builder(op);
    if (isInside && callsCMath(op)) {
      replaceByCast(builder, op);
      return op->erase();
    }
    Value raised = op->getNumResults() == 1 ? raiseValue(builder, op) : Value();
    if (!raised)
      return;
    op->getResult(0).replaceAllUsesWith(raised);
    if (isInside)
      op->erase();
    else
      copy.onReplace(op->getResult(0), raised);
  });
  for (LLVM::CallOp call : calls) {
    OpBuilder builder(call);
    raiseCall(builder, call);
  }
}

bool loopmap::isLoweredOp(Operation *op) {
  if (OpOperand *descriptor = getTmaDescriptor(op))
    return !descriptor->get().getDefiningOp<nvgpu::TmaCreateDescriptorOp>();
  return op->hasSuccessors() || op->getName().getStringRef() == "nvvm.exit" ||
         isa<UnrealizedConversionCastOp>(op) || callsCMath(op) ||
         isa_and_present<LLVM::LLVMDialect>(op->getDialect());
}

/// Code that was not optimised keeps each variable in an alloca.
static void promoteVariables(Operation *root) {
  SmallVector<PromotableAllocationOpInterface> variables;
  root->walk([&](LLVM::AllocaOp variable) {
    // The accesses to one that may be empty, or shared, need their proofs.
    if (getConstantIntValue(variable.getArraySize()) >= 1 &&
        getSpace(variable.getType()) != Space::Workgroup)
      variables.push_back(variable);
  });
  if (variables.empty())
    return;
  OpBuilder builder(root->getContext());
  DominanceInfo dominance;
  // It fails if no variable can be promoted.
  (void)tryToPromoteMemorySlots(variables, builder, DataLayout(), dominance);
}

void loopmap::raiseKernel(const RaisedCopy &copy) {
  copy.root->getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect,
                    gpu::GPUDialect, memref::MemRefDialect, scf::SCFDialect,
                    ub::UBDialect>();
  promoteVariables(copy.root);
  raiseArithmetic(copy);
  raiseBranches(copy.root);
  raiseExits(copy.root);
  raiseInlinePtx(copy.root);
  raiseVariables(copy.root);
  raiseFields(copy);
  raiseDescriptors(copy);
  raisePointers(copy);
}
