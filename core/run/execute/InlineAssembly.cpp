//===- InlineAssembly.cpp - Inline PTX that only computes -----------------===//

#include "core/run/execute/MachineState.h"
#include "core/run/execute/VendorOps.h"
#include "core/run/ptx/Computation.h"

using namespace loopmap;
using namespace loopmap::execute;

static SmallVector<Type> getOutputTypes(LLVM::InlineAsmOp op) {
  auto fields = op.getRes()
                    ? dyn_cast<LLVM::LLVMStructType>(op.getRes().getType())
                    : nullptr;
  return fields ? SmallVector<Type>(fields.getBody())
                : SmallVector<Type>(op->getResultTypes());
}

static std::optional<ptx::Function> parseAssembly(LLVM::InlineAsmOp op) {
  auto fitsRegister = [](Type type) {
    return getElementTypeOrSelf(type).isIntOrFloat() &&
           DataLayout().getTypeSizeInBits(type) <= 64;
  };
  SmallVector<Type> outputs = getOutputTypes(op);
  if (!llvm::all_of(outputs, fitsRegister) ||
      !llvm::all_of(op->getOperandTypes(), fitsRegister))
    return std::nullopt;
  return ptx::parseComputation(op.getAsmString(),
                               outputs.size() + op->getNumOperands());
}

bool execute::onlyComputes(LLVM::InlineAsmOp op) {
  return parseAssembly(op).has_value();
}

bool execute::expandAssembly(Emitter &emitter, Operation *op) {
  auto assembly = dyn_cast<LLVM::InlineAsmOp>(op);
  std::optional<ptx::Function> code =
      assembly ? parseAssembly(assembly) : std::nullopt;
  if (!code)
    return false;
  SmallVector<Type> outputs = getOutputTypes(assembly);
  size_t count = outputs.size() + op->getNumOperands();
  Type word = emitter.getI64Type();
  Value registers = emitter.allocate(LLVM::LLVMArrayType::get(word, count));
  auto getRegister = [&](size_t number) -> Value {
    return LLVM::GEPOp::create(emitter, registers.getType(), word, registers,
                               ArrayRef<LLVM::GEPArg>{int32_t(number)});
  };
  SmallVector<StringRef> constraints;
  assembly.getConstraints().split(constraints, ',');
  for (auto [index, input] : llvm::enumerate(op->getOperands())) {
    size_t number = outputs.size() + index, tied = 0;
    emitter.store(input, getRegister(number));
    // A constraint that is a number puts the input in that output's register.
    if (number < constraints.size() &&
        !constraints[number].getAsInteger(10, tied) && tied < outputs.size())
      emitter.store(input, getRegister(tied));
  }
  Value site = emitter.addSite();
  emitter.sites.back().detail = std::move(*code);
  emitter.call("compute", {site, registers, emitter.index(int64_t(count))});
  SmallVector<Value> results;
  for (auto [number, type] : llvm::enumerate(outputs))
    results.push_back(
        type.isInteger(1)
            ? arith::TruncIOp::create(emitter, type,
                                      emitter.load(word, getRegister(number)))
            : emitter.load(type, getRegister(number)));
  if (!results.empty() &&
      results.front().getType() != assembly.getRes().getType())
    results = {
        emitter.load(assembly.getRes().getType(), emitter.spill(results))};
  emitter.replace(op, results);
  return true;
}

static void onCompute(int64_t site, uint64_t *registers, size_t count) {
  ptx::runComputation(
      std::any_cast<const ptx::Function &>(machine->sites[site].detail),
      {registers, count});
}

Functions execute::getAssemblyFunctions() {
  return {provide("loopmap.compute", onCompute)};
}
