//===- Parser.cpp - Reads the PTX that LLVM and nvcc write ----------------===//

#include "core/run/ptx/ModuleParser.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

using namespace loopmap;
using namespace loopmap::ptx;

const Function *Module::findKernel(std::string_view name) const {
  auto found = std::ranges::find(functions, name, &Function::name);
  return found != functions.end() && found->isKernel ? &*found : nullptr;
}

static std::optional<Operand> findSpecialRegister(std::string_view name) {
  // In the order of `SpecialRegister`.
  static constexpr std::string_view names[] = {"%tid.x",
                                               "%tid.y",
                                               "%tid.z",
                                               "%ntid.x",
                                               "%ntid.y",
                                               "%ntid.z",
                                               "%ctaid.x",
                                               "%ctaid.y",
                                               "%ctaid.z",
                                               "%nctaid.x",
                                               "%nctaid.y",
                                               "%nctaid.z",
                                               "%laneid",
                                               "%warpid",
                                               "%lanemask_eq",
                                               "%lanemask_lt",
                                               "%lanemask_le",
                                               "%lanemask_gt",
                                               "%lanemask_ge",
                                               "%dynamic_smem_size",
                                               "%globaltimer",
                                               "%clusterid.x",
                                               "%clusterid.y",
                                               "%clusterid.z",
                                               "%nclusterid.x",
                                               "%nclusterid.y",
                                               "%nclusterid.z",
                                               "%cluster_ctaid.x",
                                               "%cluster_ctaid.y",
                                               "%cluster_ctaid.z",
                                               "%cluster_nctaid.x",
                                               "%cluster_nctaid.y",
                                               "%cluster_nctaid.z",
                                               "%cluster_ctarank",
                                               "%cluster_nctarank"};
  if (name == "WARP_SZ")
    return Operand{.constant = warpLanes};
  const auto *found = std::ranges::find(names, name);
  if (found == std::end(names))
    return std::nullopt;
  return Operand{.kind = Operand::Special, .constant = uint64_t(found - names)};
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

std::optional<Operand> ModuleParser::lookUp(std::string_view name) {
  if (name == "_")
    return Operand{SinkRegister};
  std::string_view stem =
      name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::optional<uint64_t> number = parseNumber(name.substr(stem.size()));
  for (Scope &scope : std::views::reverse(scopes)) {
    if (auto found = scope.symbols.find(name); found != scope.symbols.end()) {
      const Symbol &symbol = found->second;
      if (symbol.sharedSlot)
        references.sharedSlots.insert(symbol.sharedSlot);
      if (uint64_t address = symbol.operand.constant;
          getWindow(address) == Window::Code)
        references.functions.insert(address - getStart(Window::Code));
      return symbol.operand;
    }
    if (auto found = scope.symbols.find(stem);
        found != scope.symbols.end() && number &&
        *number < found->second.registers) {
      Operand operand = found->second.operand;
      operand.reg += *number;
      return operand;
    }
  }
  return findSpecialRegister(name);
}

/// None for one that is not known.
std::optional<Operand> ModuleParser::parseOperand() {
  std::optional<Operand> sum;
  do {
    bool isInverted = tokens.takeIf("!"), isNegative = tokens.takeIf("-");
    std::string_view word = tokens.take();
    std::optional<Operand> term;
    if (std::optional<uint64_t> number = parseNumber(word))
      term = Operand{.constant = isNegative ? -*number : *number};
    else
      term = lookUp(word);
    if (!term)
      return std::nullopt;
    // Adding one flips the lowest bit.
    term->constant += isInverted;
    if (sum)
      sum->constant += term->constant;
    else
      sum = term;
  } while (tokens.takeIf("+") || tokens.peek() == "-");
  return sum;
}

void ModuleParser::parseInstruction(std::string_view first) {
  Instruction op;
  if (first == "@") {
    op.runsIf = !tokens.takeIf("!");
    std::optional<Operand> guard = lookUp(tokens.take());
    if (!guard)
      return fail("a guard in " + function.name + " is no register");
    op.guard = guard->reg;
    first = tokens.take();
  }
  op.mnemonic = first;
  auto addLabel = [&](std::string_view label) {
    scopes.back().labelUses.push_back({label, function.code.size(),
                                       op.operands.size() - 1,
                                       op.operands.back().size()});
    op.operands.back().emplace_back();
  };

  bool isKnown = true, isInList = false;
  for (bool startsOperand = true; !endsWith(";");) {
    char mark = tokens.peek()[0];
    if (mark != ',' && std::exchange(startsOperand, false))
      op.operands.emplace_back();
    if (std::strchr("{}()[],|", mark)) {
      isInList = std::strchr("{(", mark) || (isInList && mark == ',');
      startsOperand = mark == ',' && !isInList;
      tokens.take();
    } else if (first == "bra" || first == "bra.uni") {
      addLabel(tokens.take());
    } else if (auto table = std::ranges::find_if(scopes,
                                                 [&](Scope &in) {
                                                   return in.tables.contains(
                                                       tokens.peek());
                                                 });
               table != scopes.end()) {
      std::ranges::for_each(table->tables[tokens.take()], addLabel);
    } else if (std::optional<Operand> operand = parseOperand()) {
      op.operands.back().push_back(*operand);
    } else {
      isKnown = false;
    }
  }
  if (isKnown)
    decode(op);
  module.hasNonCoherentLoads |= op.isNonCoherent;
  function.code.push_back(std::move(op));
}

/// Reads up to the closing brace. A label becomes a distance, in instructions.
void ModuleParser::parseScope() {
  constexpr size_t deepest = 256;
  if (scopes.size() > deepest)
    return fail("braces are nested too deeply", Fault::Kind::TooLarge);
  scopes.emplace_back();
  while (!endsWith("}")) {
    std::string_view word = tokens.take();
    if (word == "{") {
      parseScope();
    } else if (tokens.takeIf(":")) {
      if (tokens.takeIf(".callprototype")) {
        scopes.back().symbols[word] = {};
        tokens.skipPast(";");
      } else if (tokens.takeIf(".branchtargets")) {
        for (; !endsWith(";"); tokens.takeIf(","))
          scopes.back().tables[word].push_back(tokens.take());
      } else {
        scopes.back().labels[word] = function.code.size();
      }
    } else if (word == ".reg" || word.starts_with(".reg.") ||
               word == ".param") {
      Operand::Kind kind =
          word == ".param" ? Operand::CallParameter : Operand::Value;
      // In `.reg .b32 a, b;` the type comes once.
      for (size_t bytes = 1; !endsWith(";"); tokens.takeIf(",")) {
        Declaration variable = parseDeclaration();
        variable.elementBytes = bytes = std::max(bytes, variable.elementBytes);
        declareRegisters(variable, kind);
      }
    } else if (word == ".shared" || word == ".local") {
      parseVariable(word);
    } else if (word.starts_with('.')) {
      tokens.skipPast(";");
    } else if (word != ";") {
      parseInstruction(word);
    }
  }
  Scope scope = std::move(scopes.back());
  scopes.pop_back();
  for (const LabelUse &use : scope.labelUses)
    if (auto found = scope.labels.find(use.label); found == scope.labels.end())
      scopes.back().labelUses.push_back(use);
    else if (!fault)
      function.code[use.instruction].operands[use.list][use.position].constant =
          found->second - use.instruction;
}

//===----------------------------------------------------------------------===//
// The file
//===----------------------------------------------------------------------===//

void ModuleParser::sumSharedMemory(size_t kernel) {
  References all;
  for (std::vector<size_t> pending{kernel}; !pending.empty();) {
    const References &own = referencesByFunction[pending.back()];
    pending.pop_back();
    all.sharedSlots.insert(own.sharedSlots.begin(), own.sharedSlots.end());
    for (size_t callee : own.functions)
      if (all.functions.insert(callee).second)
        pending.push_back(callee);
  }
  for (size_t slot : all.sharedSlots)
    module.functions[kernel].sharedBytes += module.shared[slot].size;
}

std::variant<Module, Fault> ModuleParser::parse() {
  module.shared.resize(Module::dynamicSharedSlot + 1);
  module.constants.resize(1);
  while (!tokens.peek().empty()) {
    std::string_view word = tokens.take();
    if (word == ".target") {
      std::string_view chip = tokens.take();
      chip = chip.substr(chip.find('_') + 1);
      module.target = int(
          parseNumber(chip.substr(0, chip.find_first_of("af"))).value_or(0));
    } else if (word == ".entry" || word == ".func") {
      parseFunction(word == ".entry");
    } else if (word == ".global" || word == ".const" || word == ".shared") {
      parseVariable(word);
    } else if (word == ".local") {
      fail("a .local variable stands outside any function");
    } else if (word == ".section") {
      tokens.skipPast("}");
    }
  }
  if (module.target == 0)
    fail("the text names no target");
  if (fault) {
    for (uint64_t address : module.globals)
      memory.release(address);
    return *fault;
  }
  for (size_t number = 0; number < module.functions.size(); ++number)
    if (module.functions[number].isKernel)
      sumSharedMemory(number);
  return std::move(module);
}

std::variant<Module, Fault> ptx::parseModule(std::string_view text,
                                             Memory &memory) {
  return ModuleParser(text, memory).parse();
}
