//===- FormatAutomaton.cpp - An assemblyFormat as steps over tokens -------===//

#include "core/text/recovery/FormatAutomaton.h"
#include "core/text/recovery/FormatMatch.h"

#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

using FormatVariable = OpDefinition::Variable;
using Capture = FormatMatch::Capture;

namespace {
class FormatCompiler {
public:
  explicit FormatCompiler(const OpDefinition &definition)
      : definition(definition), rest(definition.format) {
    compileElements();
    add({rest.empty() ? FormatStep::End : FormatStep::GiveUp});
  }

  std::vector<FormatStep> steps;

private:
  size_t add(FormatStep step) {
    steps.push_back(step);
    return steps.size() - 1;
  }
  void land(size_t step) { steps[step].target = steps.size(); }
  bool consume(StringRef mark) {
    return (rest = rest.ltrim()).consume_front(mark);
  }
  StringRef takeWord();
  /// `$name`, `operands` or `results`, perhaps inside `qualified(...)`.
  std::optional<int> takeTyped();
  std::optional<int> findVariable(StringRef name) const;

  void addOptional(function_ref<void()> addOne);
  void addList(FormatVariable::Arity arity, function_ref<void()> addOne);
  void addFiller(StringRef name);
  void addCases(const FormatVariable &variable);
  void addType(int variable);
  void addTypes(std::optional<int> variable);
  void compileVariable();
  void compileGroup();
  void compileClauses();
  void compileDirective(StringRef name);
  void compileElements();

  const OpDefinition &definition;
  StringRef rest;
};
} // namespace

StringRef FormatCompiler::takeWord() {
  StringRef word = (rest = rest.ltrim()).take_while([](char c) {
    return llvm::isAlnum(c) || c == '_' || c == '-';
  });
  rest = rest.drop_front(word.size());
  return word;
}

std::optional<int> FormatCompiler::findVariable(StringRef name) const {
  for (auto [index, variable] : llvm::enumerate(definition.variables))
    if (variable.name == name)
      return index;
  return std::nullopt;
}

std::optional<int> FormatCompiler::takeTyped() {
  if (consume("$"))
    return findVariable(takeWord());
  StringRef word = takeWord();
  if (word == "operands" || word == "results")
    return word == "operands" ? Capture::allOperands : Capture::allResults;
  return std::nullopt;
}

void FormatCompiler::addOptional(function_ref<void()> addOne) {
  size_t fork = add({FormatStep::Fork});
  addOne();
  land(fork);
}

void FormatCompiler::addList(FormatVariable::Arity arity,
                             function_ref<void()> addOne) {
  using enum FormatVariable::Arity;
  if (arity == ManyLists)
    return (void)add({FormatStep::GiveUp});
  if (arity == One)
    return addOne();
  addOptional([&] {
    size_t start = steps.size();
    addOne();
    if (arity == Many)
      addOptional([&] {
        add({FormatStep::Literal, ","});
        add({.kind = FormatStep::Jump, .target = start});
      });
  });
}

/// One or more, and as few as will do.
void FormatCompiler::addFiller(StringRef name) {
  add({.kind = FormatStep::Fork, .target = add({FormatStep::Filler, name})});
}

/// One, or several bits of an enum, or the whole attribute.
void FormatCompiler::addCases(const FormatVariable &variable) {
  size_t start = add({.kind = FormatStep::Case,
                      .text = variable.cases,
                      .takesBits = variable.takesBits});
  if (!variable.takesBits)
    return;
  for (StringRef separator : {"|", ","})
    addOptional([&] {
      add({FormatStep::Literal, separator});
      add({.kind = FormatStep::Jump, .target = start});
    });
}

void FormatCompiler::addType(int variable) {
  size_t fork = add({FormatStep::Fork});
  bool hasOwnSyntax =
      variable >= 0 && definition.variables[variable].hasOwnSyntax;
  add({hasOwnSyntax ? FormatStep::DialectType : FormatStep::Type, "",
       variable});
  size_t jump = add({FormatStep::Jump});
  land(fork);
  if (!hasOwnSyntax)
    add({FormatStep::NoType});
  add({FormatStep::OtherType, "", variable});
  addFiller("");
  land(jump);
}

void FormatCompiler::addTypes(std::optional<int> variable) {
  if (!variable)
    return (void)add({FormatStep::GiveUp});
  addList(*variable < 0 ? FormatVariable::Arity::Many
                        : definition.variables[*variable].arity,
          [&] { addType(*variable); });
}

void FormatCompiler::compileVariable() {
  std::optional<int> index = findVariable(takeWord());
  if (!index)
    return (void)add({FormatStep::GiveUp});
  const FormatVariable &variable = definition.variables[*index];
  addList(variable.arity, [&] {
    switch (variable.kind) {
    case FormatVariable::Kind::Attribute:
      // A flag is written as nothing, or in full.
      if (variable.type == "unit")
        return (void)add({FormatStep::Flag, "unit"});
      if (variable.cases.empty())
        return addFiller(variable.name);
      return addCases(variable);
    case FormatVariable::Kind::Region:
      return (void)add({FormatStep::Group, "{"});
    case FormatVariable::Kind::Successor:
      return (void)add({FormatStep::Successor});
    default:
      add({FormatStep::Operand, variable.name, *index});
    }
  });
}

/// `(a)?` or `(a):(b)?`, after its first parenthesis.
void FormatCompiler::compileGroup() {
  size_t fork = add({FormatStep::Fork});
  compileElements();
  consume(")");
  if (consume(":") && consume("(")) {
    size_t jump = add({FormatStep::Jump});
    land(std::exchange(fork, jump));
    compileElements();
    consume(")");
  }
  land(fork);
  consume("?");
}

/// Those of an `oilist`, in any order.
void FormatCompiler::compileClauses() {
  size_t start = steps.size();
  do {
    addOptional([&] {
      add({FormatStep::Clause});
      compileElements();
      add({.kind = FormatStep::Jump, .target = start});
    });
  } while (consume("|"));
}

void FormatCompiler::compileDirective(StringRef name) {
  constexpr auto many = FormatVariable::Arity::Many;
  auto addLiteral = [&](StringRef text) { add({FormatStep::Literal, text}); };
  if (name == "attr-dict" || name == "prop-dict")
    return addOptional(
        [&] { add({FormatStep::Group, name == "attr-dict" ? "{" : "<"}); });
  if (name == "attr-dict-with-keyword")
    return addOptional([&] {
      addLiteral("attributes");
      add({FormatStep::Group, "{"});
    });
  if (name == "operands")
    return addList(
        many, [&] { add({FormatStep::Operand, "", Capture::allOperands}); });
  if (name == "regions")
    return addList(many, [&] { add({FormatStep::Group, "{"}); });
  if (name == "successors")
    return addList(many, [&] { add({FormatStep::Successor}); });

  if (name == "custom" && consume("<"))
    rest = rest.split('>').second;
  consume("(");
  if (name == "type") {
    addTypes(takeTyped());
  } else if (name == "qualified") {
    compileElements();
  } else if (name == "oilist") {
    compileClauses();
  } else if (name == "functional-type") {
    addLiteral("(");
    addTypes(takeTyped());
    addLiteral(")");
    addLiteral("->");
    consume(",");
    addOptional([&] { addLiteral("("); });
    addTypes(takeTyped());
    addOptional([&] { addLiteral(")"); });
  } else {
    add({FormatStep::GiveUp});
    for (int depth = 1; !rest.empty(); rest = rest.drop_front()) {
      depth += (rest.front() == '(') - (rest.front() == ')');
      if (depth == 0)
        break;
    }
  }
  if (!consume(")"))
    add({FormatStep::GiveUp});
}

/// Up to a `)`, a `|` or the end.
void FormatCompiler::compileElements() {
  while (!(rest = rest.ltrim()).empty() && !rest.starts_with(')') &&
         !rest.starts_with('|')) {
    if (consume("`")) {
      auto [literal, after] = rest.split('`');
      rest = after;
      // The lexer takes the `x` of `4x8` for a part of the number.
      if (literal == "x")
        add({FormatStep::GiveUp});
      else if (!literal.trim().empty() && literal != "\\n")
        add({FormatStep::Literal, literal});
    } else if (consume("$")) {
      compileVariable();
    } else if (consume("(")) {
      compileGroup();
    } else if (StringRef word = takeWord(); !word.empty()) {
      compileDirective(word);
    } else if (!consume("^")) {
      rest = rest.drop_front();
      add({FormatStep::GiveUp});
    }
  }
}

std::vector<FormatStep> loopmap::compileFormat(const OpDefinition &definition) {
  return FormatCompiler(definition).steps;
}
