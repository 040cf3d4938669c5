//===- Declarations.cpp - Reads the variables and functions of PTX --------===//

#include "core/run/ptx/ModuleParser.h"

#include <algorithm>
#include <cstring>

using namespace loopmap;
using namespace loopmap::ptx;

uint64_t ModuleParser::takeNumber() {
  std::string_view word = tokens.take();
  std::optional<uint64_t> number = parseNumber(word);
  if (!number)
    fail("'" + std::string(word) + "' is no number");
  return number.value_or(0);
}

Declaration ModuleParser::parseDeclaration() {
  constexpr size_t mostBytes = size_t(1) << 30;
  Declaration variable;
  bool isPointer = false;
  while ((variable.name = tokens.take()).starts_with('.')) {
    isPointer |= variable.name.starts_with(".ptr");
    if (auto type = ScalarType::parse(variable.name.substr(1)))
      variable.elementBytes = std::max(type->getBytes(), 1U);
    else if (variable.name.ends_with(".align"))
      // A pointer's is that of what it points to.
      if (uint64_t alignment = takeNumber(); !isPointer)
        variable.alignment = std::min<uint64_t>(alignment, 1 << 16);
  }
  variable.alignment = std::max(variable.alignment, variable.elementBytes);
  if (tokens.takeIf("<")) {
    variable.registers = std::min(takeNumber(), mostBytes);
    tokens.skipPast(">");
  }
  while (tokens.takeIf("[")) {
    variable.isOpen = tokens.peek() == "]";
    variable.count *= variable.isOpen ? 0 : std::min(takeNumber(), mostBytes);
    if (variable.getBytes() >= mostBytes) {
      fail(std::string(variable.name) + " takes 1 GiB or more",
           Fault::Kind::TooLarge);
      variable.count = 0;
    }
    tokens.skipPast("]");
  }
  return variable;
}

/// Reads to the end of the statement. What is not given is zero.
std::vector<char> ModuleParser::parseInitializer(const Declaration &variable) {
  std::vector<char> data;
  while (!endsWith(";")) {
    if (std::strchr("={},", tokens.peek()[0])) {
      tokens.take();
      continue;
    }
    std::optional<Operand> value = parseOperand();
    if (!value || tokens.peek() == "(" || variable.elementBytes > 8) {
      fail("the initial value of " + std::string(variable.name),
           Fault::Kind::Unsupported);
      break;
    }
    const char *bytes = reinterpret_cast<const char *>(&value->constant);
    data.insert(data.end(), bytes, bytes + variable.elementBytes);
  }
  if (!variable.isOpen)
    data.resize(variable.getBytes());
  return data;
}

size_t ModuleParser::addSlot(std::vector<SlotVariable> &slots,
                             const Declaration &variable) {
  uint64_t start = uint64_t(slots.size()) << SlotVariable::slotShift;
  if (start > UINT32_MAX ||
      (variable.alignment + variable.getBytes()) >> SlotVariable::slotShift)
    fail("there is no room for " + std::string(variable.name),
         Fault::Kind::TooLarge);
  slots.push_back({start + variable.alignment, variable.getBytes()});
  return slots.size() - 1;
}

/// A descriptor of `wgmma` keeps only the low bits of an address. So static
/// shared variables take ever lower offsets in their slots, and leave the
/// lowest to dynamic memory. Each offset is an odd multiple of the alignment.
void ModuleParser::moveApart(SlotVariable &variable, size_t alignment) {
  constexpr size_t top = size_t(1) << descriptorAddressBits;
  size_t room = variable.size + 2 * alignment;
  if (room > top || alignment == 0)
    return;
  if (lowestOffset < room)
    lowestOffset = top;
  lowestOffset =
      (((lowestOffset - variable.size) / alignment - 1) | 1) * alignment;
  variable.address += lowestOffset - alignment;
}

/// Gives it the next place in a space that has `used` bytes so far.
static size_t placeVariable(const Declaration &variable, size_t &used) {
  size_t alignment = variable.alignment;
  size_t offset = (used + alignment - 1) / alignment * alignment;
  used = offset + variable.getBytes();
  return offset;
}

void ModuleParser::parseVariable(std::string_view space) {
  Declaration variable = parseDeclaration();
  std::vector<char> data = parseInitializer(variable);
  Symbol symbol;
  uint64_t &address = symbol.operand.constant;
  if (space == ".global") {
    address = memory.allocate(data.size(), variable.alignment);
    module.globals.push_back(address);
    std::ranges::copy(data, memory.find(address, data.size()));
  } else if (space == ".const") {
    variable.count = data.size() / variable.elementBytes;
    SlotVariable &slot = module.constants[addSlot(module.constants, variable)];
    slot.data = std::move(data);
    address = slot.address;
  } else if (space == ".local") {
    symbol.operand.reg = FrameRegister;
    address = placeVariable(variable, function.localBytes);
    function.localAlignment =
        std::max(function.localAlignment, variable.alignment);
  } else if (variable.isOpen) {
    // All of these start at one address, which the first decides.
    SlotVariable &slot = module.shared[Module::dynamicSharedSlot];
    if (slot.address == 0)
      slot.address = (Module::dynamicSharedSlot << SlotVariable::slotShift) +
                     std::max<size_t>(variable.alignment, 16);
    address = slot.address;
  } else {
    symbol.sharedSlot = addSlot(module.shared, variable);
    moveApart(module.shared.back(), variable.alignment);
    address = module.shared[symbol.sharedSlot].address;
  }
  scopes.back().symbols[variable.name] = symbol;
}

Operand ModuleParser::declareRegisters(const Declaration &variable,
                                       Operand::Kind kind) {
  constexpr size_t mostRegisters = 1 << 20;
  Operand first{uint32_t(function.registers), uint32_t(variable.getBytes()),
                kind};
  function.registers +=
      std::max(variable.registers, (variable.getBytes() + 7) / 8);
  if (function.registers > mostRegisters)
    fail(function.name + " has too many registers", Fault::Kind::TooLarge);
  scopes.back().symbols[variable.name] = {first, variable.registers};
  return first;
}

OperandList ModuleParser::parseParameters(bool areOfKernel) {
  OperandList parameters;
  if (!tokens.takeIf("("))
    return parameters;
  while (!endsWith(")")) {
    Declaration variable = parseDeclaration();
    if (areOfKernel) {
      size_t offset = placeVariable(variable, function.parameterBytes);
      function.parameters.emplace_back(offset, variable.getBytes());
      scopes.back().symbols[variable.name] = {{.constant = offset}};
    } else {
      parameters.push_back(declareRegisters(variable, Operand::CallParameter));
    }
    tokens.takeIf(",");
  }
  return parameters;
}

/// Finds the loads that give a compare-and-swap its first guess.
static void markLoadsOfSwaps(std::vector<Instruction> &code) {
  std::set<std::pair<uint32_t, uint64_t>> swapped;
  for (const Instruction &op : code)
    if (op.mayWidenAtomic)
      swapped.emplace(op.inputs[0].reg, op.inputs[0].constant);
  for (Instruction &op : code)
    op.mayWidenAtomic |=
        op.opcode == Opcode::Load && op.type.bits == 32 &&
        op.operands[0].size() == 1 &&
        swapped.contains({op.inputs[0].reg, op.inputs[0].constant});
}

void ModuleParser::parseFunction(bool isKernel) {
  function = {.isKernel = isKernel};
  references = {};
  scopes.emplace_back();
  function.results = parseParameters(/*areOfKernel=*/false);
  std::string_view name = tokens.take();
  function.name = name;
  // A definition takes the number of its declaration.
  uint64_t address = getStart(Window::Code) + module.functions.size();
  auto [entry, isNew] =
      scopes.front().symbols.try_emplace(name, Symbol{{.constant = address}});
  if (isNew) {
    module.functions.emplace_back();
    referencesByFunction.emplace_back();
  }
  size_t number = entry->second.operand.constant - getStart(Window::Code);
  if (number >= module.functions.size())
    return fail(function.name + " is defined twice");

  function.arguments = parseParameters(isKernel);
  while (!endsWith(";")) {
    std::string_view word = tokens.take();
    if (word == ".maxntid" || word == ".reqntid") {
      for (function.maxThreads = takeNumber(); tokens.takeIf(",");)
        function.maxThreads *= takeNumber();
    } else if (word == ".pragma") {
      tokens.skipPast(";");
    } else if (word == "{") {
      parseScope();
      function.code.push_back({.opcode = Opcode::Return, .mnemonic = "ret"});
      break;
    }
  }
  if (!scopes.back().labelUses.empty())
    fail("there is no label " + std::string(scopes.back().labelUses[0].label));
  scopes.pop_back();
  markLoadsOfSwaps(function.code);
  module.functions[number] = std::move(function);
  referencesByFunction[number] = std::move(references);
}
