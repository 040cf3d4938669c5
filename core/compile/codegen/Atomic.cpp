//===- Atomic.cpp - An atomic update of any kind and width ----------------===//

#include "core/compile/codegen/Atomic.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace loopmap;

Atomic::Atomic(Operation *op) : op(op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>([&](auto rmw) {
        buffer = rmw.getMemref();
        indices = rmw.getIndices();
      });
}

Value Atomic::update(ImplicitLocOpBuilder &b, Value old) const {
  if (auto simple = dyn_cast<memref::AtomicRMWOp>(op))
    return simple.getKind() == arith::AtomicRMWKind::assign
               ? simple.getValue()
               : arith::getReductionOp(simple.getKind(), b, b.getLoc(), old,
                                       simple.getValue());
  Block &body = op->getRegion(0).front();
  IRMapping values;
  values.map(body.getArgument(0), old);
  for (Operation &step : body.without_terminator())
    b.clone(step, values);
  return values.lookupOrDefault(body.getTerminator()->getOperand(0));
}

static bool hasLlvmInstruction(const Atomic &atomic) {
  auto simple = dyn_cast<memref::AtomicRMWOp>(atomic.op);
  return simple && simple.getKind() != arith::AtomicRMWKind::mulf &&
         simple.getKind() != arith::AtomicRMWKind::muli &&
         llvm::is_contained({8U, 16U, 32U, 64U},
                            atomic.getType().getIntOrFloatBitWidth());
}

Value Atomic::getElementPointer(ImplicitLocOpBuilder &b,
                                const LLVMTypeConverter &converter) const {
  auto convert = [&](Value value) -> Value {
    return UnrealizedConversionCastOp::create(
               b, converter.convertType(value.getType()), value)
        .getResult(0);
  };
  return LLVM::getStridedElementPtr(b, b.getLoc(), converter, buffer.getType(),
                                    convert(buffer),
                                    llvm::map_to_vector(indices, convert));
}

/// Compares bits, not values, since a NaN would never equal itself.
static Value updateBySwapping(ImplicitLocOpBuilder &b, const Atomic &atomic,
                              Value pointer) {
  Type type = atomic.getType();
  unsigned width = type.getIntOrFloatBitWidth();
  unsigned bytes = llvm::PowerOf2Ceil(llvm::divideCeil(width, 8));
  Type exact = b.getIntegerType(width), cell = b.getIntegerType(8 * bytes);
  auto fromCell = [&](Value bits) {
    if (exact != cell)
      bits = arith::TruncIOp::create(b, exact, bits);
    return b.createOrFold<arith::BitcastOp>(type, bits);
  };
  auto toCell = [&](Value value) -> Value {
    Value bits = b.createOrFold<arith::BitcastOp>(exact, value);
    return exact == cell ? bits : arith::ExtUIOp::create(b, cell, bits);
  };

  auto first = LLVM::LoadOp::create(b, cell, pointer, bytes);
  first.setOrdering(LLVM::AtomicOrdering::monotonic);
  auto loop = scf::WhileOp::create(b, cell, first.getResult());
  Value expected =
      b.createBlock(&loop.getBefore(), {}, cell, b.getLoc())->getArgument(0);
  Value swap = LLVM::AtomicCmpXchgOp::create(
      b, pointer, expected, toCell(atomic.update(b, fromCell(expected))),
      LLVM::AtomicOrdering::acq_rel, LLVM::AtomicOrdering::monotonic);
  Value seen = LLVM::ExtractValueOp::create(b, swap, ArrayRef<int64_t>{0});
  scf::ConditionOp::create(
      b, arith::CmpIOp::create(b, arith::CmpIPredicate::ne, seen, expected),
      seen);
  scf::YieldOp::create(
      b, b.createBlock(&loop.getAfter(), {}, cell, b.getLoc())->getArguments());
  b.setInsertionPointAfter(loop);
  return fromCell(loop.getResult(0));
}

Value Atomic::write(ImplicitLocOpBuilder &b,
                    const LLVMTypeConverter &converter) const {
  return hasLlvmInstruction(*this)
             ? b.clone(*op)->getResult(0)
             : updateBySwapping(b, *this, getElementPointer(b, converter));
}
