//===- OpDefinition.cpp - What a project's TableGen says of an op ---------===//

#include "core/text/dialects/OpDefinition.h"
#include "core/text/dialects/Reference.h"

#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

SmallVector<const OpDefinition::Variable *>
OpDefinition::list(Variable::Kind kind) const {
  SmallVector<const Variable *> found;
  for (const Variable &variable : variables)
    if (variable.kind == kind)
      found.push_back(&variable);
  return found;
}

OpDefinition OpDefinition::getUnknown(StringRef name) {
  return {.name = name,
          .variables = {{Variable::Kind::Operand, Variable::Arity::Many},
                        {Variable::Kind::Result, Variable::Arity::Many},
                        {Variable::Kind::Region, Variable::Arity::Many},
                        {Variable::Kind::Successor, Variable::Arity::Many}}};
}

std::string OpDefinition::pack() const {
  std::string text;
  auto add = [&](StringRef field) {
    llvm::copy_if(field, std::back_inserter(text),
                  [](char c) { return c != fieldSeparator && c != '\0'; });
    text += fieldSeparator;
  };
  add(name);
  add(format);
  add(llvm::utostr(traits));
  add(llvm::utostr(effects));
  for (const Variable &each : variables) {
    for (unsigned number :
         {unsigned(each.kind), unsigned(each.arity), each.effects,
          each.typeGroup, unsigned(each.hasOwnSyntax),
          unsigned(each.takesBits)})
      add(llvm::utostr(number));
    for (StringRef field :
         {each.name, each.condition, each.summary, each.type, each.cases})
      add(field);
  }
  return text;
}

OpDefinition OpDefinition::unpack(StringRef text) {
  auto next = [&] {
    auto [field, after] = text.split(fieldSeparator);
    text = after;
    return field;
  };
  auto nextNumber = [&] {
    unsigned number = 0;
    llvm::to_integer(next(), number, 10);
    return number;
  };
  // The parts of a braced list are evaluated in order.
  OpDefinition op{next(), next(), nextNumber(), nextNumber()};
  while (!text.empty())
    op.variables.push_back({Variable::Kind(nextNumber()),
                            Variable::Arity(nextNumber()), nextNumber(),
                            nextNumber(), nextNumber() != 0, nextNumber() != 0,
                            next(), next(), next(), next(), next()});
  return op;
}
