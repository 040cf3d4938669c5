//===- Computation.cpp - PTX that works only on registers -----------------===//

#include "core/run/ptx/Computation.h"

#include "core/run/ptx/Arithmetic.h"

using namespace loopmap;
using namespace loopmap::ptx;

static void repack(const Instruction &op, uint64_t *registers) {
  const OperandList &targets = op.operands[0], &sources = op.operands[1];
  ScalarType part{ScalarType::Bits, uint8_t(op.type.bits / sources.size())};
  uint64_t whole = 0;
  for (size_t index = 0; index < sources.size(); ++index)
    whole |=
        part.extend(registers[sources[index].reg] + sources[index].constant)
        << index * part.bits;
  for (size_t index = 0; index < targets.size(); ++index)
    registers[targets[index].reg] =
        whole >> index * op.type.bits / targets.size();
}

void ptx::computeInRegisters(const Instruction &op, uint64_t *registers,
                             bool &carry) {
  if (op.opcode == Opcode::Repack)
    return repack(op, registers);
  auto input = [&](size_t index) {
    return registers[op.inputs[index].reg] + op.inputs[index].constant;
  };
  uint64_t &result = registers[op.result];
  result = op.opcode == Opcode::Carry
               ? computeWithCarry(op, input(0), input(1), input(2), carry)
               : op.compute(op, input(0), input(1), input(2));
  if (op.opcode == Opcode::ComputePredicates)
    registers[op.operands[0][1].reg] = result >> 1;
}

std::optional<Function> ptx::parseComputation(std::string_view text,
                                              size_t operands) {
  // With its `$`, an operand is a name as it stands. These come first, and so
  // take the first free registers.
  std::string whole = ".target sm_90 .func f() { .reg .b64 $<" +
                      std::to_string(operands + 1) + ">; " + std::string(text) +
                      "\n; }";
  Memory memory;
  auto parsed = parseModule(whole, memory);
  auto *module = std::get_if<Module>(&parsed);
  if (!module || module->functions.size() != 1)
    return std::nullopt;
  Function &function = module->functions.front();
  function.code.pop_back();
  for (const Instruction &op : function.code)
    if (op.opcode < Opcode::Compute || op.opcode > Opcode::Repack)
      return std::nullopt;
  return std::move(function);
}

void ptx::runComputation(const Function &function,
                         std::span<uint64_t> operands) {
  std::vector<uint64_t> registers(function.registers);
  std::ranges::copy(operands, &registers[FirstFreeRegister]);
  bool carry = false;
  for (const Instruction &op : function.code)
    if ((registers[op.guard] & 1) == op.runsIf)
      computeInRegisters(op, registers.data(), carry);
  std::copy_n(&registers[FirstFreeRegister], operands.size(), operands.begin());
}
