//===- ComputationDecoder.cpp - Decodes what works only on registers ------===//

#include "core/run/ptx/Arithmetic.h"
#include "core/run/ptx/Decoder.h"
#include "core/run/ptx/Module.h"

#include <utility>

using namespace loopmap;
using namespace loopmap::ptx;

static uint64_t computeBothHalves(const Instruction &op, uint64_t a, uint64_t b,
                                  uint64_t c) {
  unsigned bits = op.type.bits;
  uint64_t low = op.computePart(op, a, b, c);
  uint64_t high = op.computePart(op, a >> bits, b >> bits, c >> bits);
  return high << bits | (low & ((uint64_t(1) << bits) - 1));
}

bool ptx::chooseArithmetic(Mnemonic &mnemonic, Instruction &op) {
  if (op.type.bits == 0)
    return false;
  op.compute = op.type.isFloat() ? chooseFloatOp(mnemonic, op)
                                 : chooseIntegerOp(mnemonic, op);
  if (op.compute && op.type.isPair)
    op.computePart = std::exchange(op.compute, computeBothHalves);
  return op.compute;
}

/// As in `fma.rn.f32.f16`, where all inputs but the last are narrow.
static uint64_t computeMixed(const Instruction &op, uint64_t a, uint64_t b,
                             uint64_t c) {
  auto widen = [&](uint64_t bits) {
    return encodeFloat(decodeFloat(bits, op.sourceType), op.type);
  };
  return op.computePart(op, widen(a), op.operands.size() == 4 ? widen(b) : b,
                        c);
}

/// Gives both predicates of a `setp`, with the third input joined in.
static uint64_t compareAndCombine(const Instruction &op, uint64_t a, uint64_t b,
                                  uint64_t c) {
  unsigned bits = op.type.bits;
  uint64_t first = op.computePart(op, a, b, 0);
  uint64_t second =
      op.type.isPair ? op.computePart(op, a >> bits, b >> bits, 0) : !first;
  uint64_t both = second << 1 | first, other = c & 1 ? 3 : 0;
  return op.variant == Variant::All   ? both & other
         : op.variant == Variant::Any ? both | other
                                      : both ^ other;
}

static bool decodeComparison(Mnemonic &mnemonic, Instruction &op) {
  constexpr int ordered = Less | Equal | Greater;
  std::optional<int> orderings =
      mnemonic.takeOne<int>({{"eq", Equal},
                             {"ne", Less | Greater},
                             {"lt", Less},
                             {"lo", Less},
                             {"le", Less | Equal},
                             {"ls", Less | Equal},
                             {"gt", Greater},
                             {"hi", Greater},
                             {"ge", Greater | Equal},
                             {"hs", Greater | Equal},
                             {"equ", Unordered | Equal},
                             {"neu", Unordered | Less | Greater},
                             {"ltu", Unordered | Less},
                             {"leu", Unordered | Less | Equal},
                             {"gtu", Unordered | Greater},
                             {"geu", Unordered | Greater | Equal},
                             {"num", ordered},
                             {"nan", Unordered}});
  op.orderings = orderings.value_or(0);
  op.variant = mnemonic
                   .takeOne<Variant>({{"and", Variant::All},
                                      {"or", Variant::Any},
                                      {"xor", Variant::Odd}})
                   .value_or(Variant::None);
  op.compute = op.type.isFloat() ? chooseFloatComparison(mnemonic, op)
                                 : chooseIntegerComparison(op);
  if (!orderings || !op.compute)
    return false;
  if (op.operands[0].size() > 1)
    op.opcode = Opcode::ComputePredicates;
  if (op.operands[0].size() > 1 || op.variant != Variant::None)
    op.computePart = std::exchange(op.compute, compareAndCombine);
  return true;
}

static bool decodeCarry(Mnemonic &mnemonic, Instruction &op) {
  std::string_view name = mnemonic.name.substr(0, 3);
  op.opcode = Opcode::Carry;
  op.takesCarry = mnemonic.name != name;
  op.variant = name == "add"         ? Variant::Add
               : name == "sub"       ? Variant::Subtract
               : mnemonic.take("hi") ? Variant::MultiplyHigh
               : mnemonic.take("lo") ? Variant::MultiplyLow
                                     : Variant::None;
  return op.variant != Variant::None && op.type.bits >= 32;
}

static uint64_t copyInput(const Instruction &, uint64_t a, uint64_t, uint64_t) {
  return a;
}

static bool decodeMove(Instruction &op) {
  if (op.operands.size() != 2 || op.operands[0].empty() ||
      op.operands[1].empty() || op.type.bits == 0)
    return false;
  if (op.operands[0].size() > 1 || op.operands[1].size() > 1) {
    op.opcode = Opcode::Repack;
    return op.type.bits >=
           std::max(op.operands[0].size(), op.operands[1].size());
  }
  op.result = op.operands[0][0].reg;
  op.inputs[0] = op.operands[1][0];
  op.opcode = op.inputs[0].kind == Operand::Special ? Opcode::ReadSpecial
                                                    : Opcode::Compute;
  op.compute = copyInput;
  return op.inputs[0].kind != Operand::CallParameter;
}

/// `cvta` adds or subtracts the start of a window, and `isspacep` tests for it.
static bool decodeAddressOp(Mnemonic &mnemonic, Instruction &op) {
  Space space = takeSpace(mnemonic);
  uint64_t start = getStart(space == Space::Shared      ? Window::Shared
                            : space == Space::Local     ? Window::Local
                            : space == Space::Constant  ? Window::Constant
                            : space == Space::Parameter ? Window::Parameter
                                                        : Window::Host);
  if (mnemonic.name == "cvta") {
    op.inputs[0].constant += mnemonic.take("to") ? -start : start;
    op.compute = copyInput;
    return op.type.bits == 64;
  }
  op.inputs[1].constant = start;
  op.compute = [](const Instruction &, uint64_t address, uint64_t start,
                  uint64_t) -> uint64_t {
    return start == 0 ? getWindow(address) <= Window::Device
                      : getWindow(address) == getWindow(start);
  };
  return true;
}

bool ptx::decodeComputation(Mnemonic &mnemonic, Instruction &op) {
  std::string_view name = mnemonic.name;
  if (name == "mov")
    return decodeMove(op);
  op.opcode = Opcode::Compute;
  if (!takeResultAndInputs(op, 1))
    return false;
  if (name == "cvta" || name == "isspacep")
    return decodeAddressOp(mnemonic, op);
  if (name == "mapa") {
    takeSpace(mnemonic);
    return (op.compute = [](const Instruction &, uint64_t address,
                            uint64_t rank, uint64_t) {
      return SlotVariable::mapToBlock(address, uint32_t(rank));
    });
  }
  if (name == "setp")
    return decodeComparison(mnemonic, op);
  if (name == "cvt")
    return mnemonic.types.size() == 2 &&
           (op.compute = chooseConversion(mnemonic, op));
  if (name == "selp")
    return (op.compute = [](const Instruction &, uint64_t a, uint64_t b,
                            uint64_t c) { return c & 1 ? a : b; });
  op.givesCarry = mnemonic.take("cc");
  if (op.givesCarry || name == "addc" || name == "subc" || name == "madc")
    return decodeCarry(mnemonic, op);
  if (!chooseArithmetic(mnemonic, op))
    return false;
  if (mnemonic.types.size() == 1)
    return true;
  op.computePart = std::exchange(op.compute, computeMixed);
  return op.type.isFloat() && op.sourceType.isFloat() &&
         op.sourceType.bits == 16;
}
