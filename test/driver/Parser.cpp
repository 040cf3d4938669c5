//===- Parser.cpp - Reads the PTX that LLVM and nvcc write ----------------===//

#include "test/driver/Ptx.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

using namespace standin;

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::count(modifiers, modifier);
}

static bool isWordCharacter(char c) {
  return std::isalnum(c) || std::strchr("_$%.:", c);
}

static std::vector<std::string> splitTokens(const std::string &text) {
  std::vector<std::string> tokens;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = at + 1;
    if (text.compare(at, 2, "//") == 0) {
      end = text.find('\n', at);
      continue;
    }
    while (isWordCharacter(text[at]) && end < text.size() &&
           isWordCharacter(text[end]))
      ++end;
    if (!std::isspace(text[at]))
      tokens.push_back(text.substr(at, end - at));
  }
  return tokens;
}

static std::optional<Type> readType(const std::string &word) {
  if (word == "pred")
    return Type{'b', 1};
  if (word == "bf16")
    return Type{'h', 16};
  if (word.size() < 2 || !std::strchr("busf", word[0]) ||
      word.find_first_not_of("0123456789", 1) != std::string::npos)
    return std::nullopt;
  return Type{word[0], unsigned(std::stoi(word.substr(1)))};
}

static uint64_t readNumber(const std::string &word) {
  bool isFloat = word.starts_with("0f") || word.starts_with("0d");
  return std::stoull(word.substr(isFloat ? 2 : 0), nullptr, isFloat ? 16 : 0);
}

namespace {
class Parser {
public:
  Parser(const std::string &text, Memory &memory)
      : tokens(splitTokens(text)), memory(memory) {}

  Program parse() {
    while (at < tokens.size()) {
      std::string word = take();
      if (word == ".target")
        program.target = std::stoi(take().substr(3));
      else if (word == ".entry")
        parseKernel();
      else if (word == ".func")
        skipFunction();
      else if (word == ".global" || word == ".const")
        parseGlobal();
      else if (word == ".shared")
        sharedOfModule.push_back(parseVariable());
    }
    return program;
  }

private:
  struct Variable {
    std::string name;
    size_t alignment = 1, elementBytes = 1, count = 1;
  };

  const std::string &take() {
    if (at == tokens.size())
      throw Fault{InvalidPtx, "the text ends too early"};
    return tokens[at++];
  }
  bool takeIf(const char *token) {
    bool isThere = at < tokens.size() && tokens[at] == token;
    at += isThere;
    return isThere;
  }

  void skipFunction() {
    while (tokens.at(at) != ";" && tokens.at(at) != "{")
      ++at;
    int depth = 0;
    do {
      depth += (tokens.at(at) == "{") - (tokens.at(at) == "}");
      ++at;
    } while (depth > 0);
  }

  Variable parseVariable() {
    Variable variable;
    bool isPointer = false;
    while ((variable.name = take())[0] == '.') {
      isPointer |= variable.name == ".ptr";
      if (std::optional<Type> type = readType(variable.name.substr(1)))
        variable.elementBytes = type->bits / 8;
      else if (variable.name == ".align")
        variable.alignment = isPointer ? (take(), 1) : readNumber(take());
    }
    if (takeIf("["))
      variable.count = takeIf("]") ? 0 : readNumber(take());
    takeIf("]");
    return variable;
  }

  /// Gives it the next place in a space that has `used` bytes so far.
  size_t place(const Variable &variable, size_t &used) {
    size_t alignment = std::max(variable.alignment, variable.elementBytes);
    size_t offset = (used + alignment - 1) / alignment * alignment;
    used = offset + variable.count * variable.elementBytes;
    return symbols[variable.name] = offset;
  }

  void parseGlobal() {
    Variable variable = parseVariable();
    size_t bytes = variable.count * variable.elementBytes;
    uint64_t address = symbols[variable.name] = memory.allocate(bytes);
    program.globals.push_back(address);
    char *data = memory.find(address, bytes);
    std::memset(data, 0, bytes);
    while (!takeIf(";")) {
      if (std::strchr("={},", tokens.at(at)[0])) {
        ++at;
        continue;
      }
      uint64_t value = parseOperand().constant;
      std::memcpy(data, &value, variable.elementBytes);
      data += variable.elementBytes;
    }
  }

  Operand parseOperand() {
    bool isNegative = takeIf("-");
    std::string word = take();
    Operand operand;
    if (std::isdigit(word[0]))
      operand.constant = isNegative ? -readNumber(word) : readNumber(word);
    else if (auto found = symbols.find(word); found != symbols.end())
      operand.constant = found->second;
    else if (auto shared =
                 std::ranges::find(sharedOfModule, word, &Variable::name);
             shared != sharedOfModule.end())
      operand.constant = shared->count == 0
                             ? dynamicSharedStart
                             : place(*shared, kernel->sharedBytes);
    else
      operand.reg =
          registers.try_emplace(word, registers.size() + 1).first->second;
    if (takeIf("+"))
      operand.constant += parseOperand().constant;
    return operand;
  }

  Instruction parseInstruction() {
    Instruction op;
    if (takeIf("@")) {
      op.isGuardNegated = takeIf("!");
      op.guard = parseOperand().reg;
    }
    op.text = take();
    for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
      std::string part =
          op.text.substr(start, (end = op.text.find('.', start)) - start);
      if (start == 0)
        op.name = part;
      else if (std::optional<Type> type = readType(part))
        op.types.push_back(*type);
      else
        op.modifiers.push_back(part);
    }
    for (bool isInList = false, isNew = true; !takeIf(";");) {
      char first = tokens.at(at)[0];
      if (std::strchr("{}[](),|", first)) {
        isInList = first == '{' || (isInList && first != '}');
        isNew |= first == ',' && !isInList;
        ++at;
        continue;
      }
      if (std::exchange(isNew, false))
        op.operands.emplace_back();
      op.operands.back().push_back(parseOperand());
    }
    return op;
  }

  void parseBody() {
    // A label reads as a register until all are known.
    std::map<unsigned, size_t> labels;
    for (int depth = 1; depth > 0;) {
      const std::string &word = tokens.at(at);
      if (word == "{" || word == "}") {
        depth += take() == "{" ? 1 : -1;
      } else if (word.back() == ':') {
        tokens[at].pop_back();
        labels[parseOperand().reg] = kernel->code.size();
      } else if (word == ".shared" || word == ".local") {
        size_t &used =
            take() == ".shared" ? kernel->sharedBytes : kernel->localBytes;
        place(parseVariable(), used);
        take();
      } else if (word[0] == '.') {
        while (take() != ";")
          ;
      } else {
        kernel->code.push_back(parseInstruction());
      }
    }
    for (Instruction &op : kernel->code)
      if (op.name == "bra")
        op.operands[0][0] = {0, labels.at(op.operands[0][0].reg)};
  }

  void parseKernel() {
    std::string name = take();
    kernel = &program.kernels[name];
    kernel->name = name;
    registers.clear();
    for (const char *special : specialRegisters)
      registers.try_emplace(special, registers.size() + 1);
    std::map<std::string, uint64_t> outer = symbols;
    while (!takeIf("{")) {
      std::string word = take();
      if (word == ".param") {
        Variable variable = parseVariable();
        size_t offset = place(variable, kernel->parameterBytes);
        kernel->parameters.emplace_back(offset,
                                        kernel->parameterBytes - offset);
      } else if (word == ".maxntid" || word == ".reqntid") {
        for (kernel->maxThreads = readNumber(take()); takeIf(",");)
          kernel->maxThreads *= readNumber(take());
      }
    }
    parseBody();
    kernel->registers = registers.size() + 1;
    symbols = outer;
  }

  std::vector<std::string> tokens;
  size_t at = 0;
  Memory &memory;
  Program program;
  Kernel *kernel = nullptr;
  std::vector<Variable> sharedOfModule;
  std::map<std::string, uint64_t> symbols;
  std::map<std::string, unsigned> registers;
};
} // namespace

Program standin::parsePtx(const std::string &text, Memory &memory) {
  return Parser(text, memory).parse();
}
