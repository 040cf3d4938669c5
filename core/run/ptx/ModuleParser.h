//===- ModuleParser.h - What the parts of the parser of PTX share ---------===//

#ifndef LOOPMAP_CORE_RUN_PTX_MODULEPARSER_H
#define LOOPMAP_CORE_RUN_PTX_MODULEPARSER_H

#include "core/run/ptx/Lexer.h"
#include "core/run/ptx/Module.h"

#include <set>
#include <unordered_map>

namespace loopmap::ptx {

/// As in `.align 4 .b8 name[16]` or `.b32 %r<7>`.
struct Declaration {
  std::string_view name;
  size_t alignment = 1, elementBytes = 1, count = 1;
  /// How many numbered registers it declares, if it does.
  size_t registers = 0;
  bool isOpen = false;

  size_t getBytes() const { return elementBytes * count; }
};

struct Symbol {
  Operand operand;
  /// For the stem of numbered registers: how many there are.
  size_t registers = 0;
  /// For a shared variable: its slot.
  size_t sharedSlot = 0;
};

/// An operand that names a label, which may come later.
struct LabelUse {
  std::string_view label;
  size_t instruction, list, position;
};

/// What a pair of braces, or the whole file, declares.
struct Scope {
  std::unordered_map<std::string_view, Symbol> symbols;
  std::unordered_map<std::string_view, size_t> labels;
  std::unordered_map<std::string_view, std::vector<std::string_view>> tables;
  std::vector<LabelUse> labelUses;
};

/// What a function names, for the sum of a kernel's shared memory.
struct References {
  std::set<size_t> sharedSlots, functions;
};

/// After the first fault, the rest of the text is dropped, which ends every
/// loop.
class ModuleParser {
public:
  ModuleParser(std::string_view text, Memory &memory)
      : tokens(text), memory(memory), scopes(1) {}

  std::variant<Module, Fault> parse();

private:
  void fail(const std::string &why,
            Fault::Kind kind = Fault::Kind::InvalidText) {
    if (!fault)
      fault = {kind, why};
    tokens = Lexer("");
  }
  /// Takes `last` if it is next. Otherwise the text must go on.
  bool endsWith(std::string_view last) {
    if (tokens.peek().empty())
      fail("the text ends before '" + std::string(last) + "'");
    return fault || tokens.takeIf(last);
  }

  // Declarations.cpp
  uint64_t takeNumber();
  Declaration parseDeclaration();
  std::vector<char> parseInitializer(const Declaration &variable);
  size_t addSlot(std::vector<SlotVariable> &slots, const Declaration &variable);
  void moveApart(SlotVariable &variable, size_t alignment);
  void parseVariable(std::string_view space);
  Operand declareRegisters(const Declaration &variable, Operand::Kind kind);
  OperandList parseParameters(bool areOfKernel);
  void parseFunction(bool isKernel);

  // Parser.cpp
  std::optional<Operand> lookUp(std::string_view name);
  std::optional<Operand> parseOperand();
  void parseInstruction(std::string_view first);
  void parseScope();
  void sumSharedMemory(size_t kernel);

  Lexer tokens;
  Memory &memory;
  Module module;
  std::optional<Fault> fault;
  std::vector<Scope> scopes;
  /// The offset, in its slot, of the last static shared variable.
  size_t lowestOffset = 0;
  /// The one that is being read.
  Function function;
  References references;
  std::vector<References> referencesByFunction;
};

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_MODULEPARSER_H
