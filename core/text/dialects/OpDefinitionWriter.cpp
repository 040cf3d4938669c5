//===- OpDefinitionWriter.cpp - An op's definition from its record --------===//

#include "core/text/dialects/OpDefinition.h"
#include "core/text/dialects/Records.h"
#include "core/text/dialects/TypePredicate.h"

#include "mlir/TableGen/Predicate.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/StringSaver.h"

using namespace loopmap;
using namespace loopmap::records;

using llvm::Record;
using VariableKind = OpDefinition::Variable::Kind;
using Arity = OpDefinition::Variable::Arity;

namespace {
class DefinitionWriter {
public:
  explicit DefinitionWriter(const Record &op) : op(op) {}

  std::string run();

private:
  unsigned readEffects(ArrayRef<const Record *> effects);
  void addVariable(const Variable &variable, VariableKind kind);
  void addTrait(const Record &trait);
  void joinTypes(function_ref<bool(const OpDefinition::Variable &)> isJoined);

  const Record &op;
  OpDefinition definition;
  bool declaresEffects = false, hasOtherEffects = false;
  unsigned typeGroups = 0;
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver strings{allocator};
};
} // namespace

/// The type that a `builderCall` makes, if it is a plain one.
static std::string spellBuiltType(StringRef call) {
  if (!call.consume_front("$_builder.get"))
    return "";
  unsigned width = 0;
  if (StringRef rest = call; rest.consume_front("IntegerType(") &&
                             !rest.consumeInteger(10, width) && rest == ")")
    return "i" + llvm::utostr(width);
  if (StringRef rest = call;
      (rest.consume_front("F") || rest.consume_front("I")) &&
      !rest.consumeInteger(10, width) && rest == "Type()")
    return llvm::toLower(call.front()) + llvm::utostr(width);
  return llvm::StringSwitch<const char *>(call)
      .Case("IndexType()", "index")
      .Case("Type<BFloat16Type>()", "bf16")
      .Default("");
}

/// Null unless the generated parser takes just the keywords of this enum.
static const Record *findKeywordEnum(const Record &attribute) {
  const Record *values =
      attribute.isSubClassOf("EnumAttrInfo") ? &attribute : nullptr;
  std::string format = getString(attribute, "assemblyFormat").str();
  llvm::erase_if(format, llvm::isSpace);
  if (attribute.isSubClassOf("EnumAttr") &&
      !isSet(attribute, "hasCustomAssemblyFormat") &&
      (format == "$value" || format == "`<`$value`>`"))
    values = getRecord(attribute, "enum");
  return values;
}

static std::string listKeywords(const Record &values) {
  return llvm::join(llvm::map_range(values.getValueAsListOfDefs("enumerants"),
                                    [](const Record *each) {
                                      return getString(*each, "str");
                                    }),
                    ", ");
}

/// A format lets the class of a type parse it, if the constraint names one.
static bool hasOwnSyntax(const Record &constraint) {
  if (!constraint.isSubClassOf("TypeDef")) {
    StringRef name = getString(constraint, "cppType");
    name.consume_front("::");
    return !name.consume_front("mlir::") || name.contains(':');
  }
  StringRef format = getString(constraint, "assemblyFormat").trim();
  return getString(constraint, "mnemonic").empty() ||
         isSet(constraint, "hasCustomAssemblyFormat") ||
         !(format.empty() || format.starts_with("`<`"));
}

unsigned DefinitionWriter::readEffects(ArrayRef<const Record *> effects) {
  unsigned bits = 0;
  for (const Record *effect : effects) {
    if (!effect->isSubClassOf("MemoryEffect"))
      continue;
    declaresEffects = true;
    StringRef name = getString(*effect, "effect");
    // Running such an op twice gives two buffers.
    hasOtherEffects |= name.ends_with("Allocate");
    bits |= name.ends_with("Read") ? OpDefinition::Reads : OpDefinition::Writes;
  }
  return bits;
}

void DefinitionWriter::addVariable(const Variable &variable,
                                   VariableKind kind) {
  OpDefinition::Variable &added = definition.variables.emplace_back();
  added.kind = kind;
  added.name = variable.name;
  (kind == VariableKind::Operand ? added.effects : definition.effects) |=
      readEffects(variable.decorators);
  if (!variable.constraint)
    return;
  const Record *constraint = variable.constraint;
  if (kind == VariableKind::Attribute) {
    const Record &base = getBase(*constraint);
    // Their own parsers may take nothing.
    if (!base.isSubClassOf("Attr") || base.isSubClassOf("DialectAttr") ||
        base.getName() == "UnitAttr" || isSet(*constraint, "isOptional"))
      added.arity = Arity::Optional;
    if (base.getName() == "UnitAttr")
      added.type = "unit";
    if (const Record *values = findKeywordEnum(base)) {
      added.cases = strings.save(listKeywords(*values));
      added.takesBits = isBitEnum(*values);
    }
    return;
  }
  if (variable.is("VariadicOfVariadic"))
    added.arity = Arity::ManyLists;
  else if (variable.is("Variadic") || variable.is("VariadicRegion") ||
           variable.is("VariadicSuccessor"))
    added.arity = Arity::Many;
  else if (variable.is("Optional"))
    added.arity = Arity::Optional;
  if (!variable.is("TypeConstraint"))
    return;
  if (const Record *base = getRecord(*constraint, "baseType");
      base && added.arity != Arity::One)
    constraint = base;
  added.hasOwnSyntax = hasOwnSyntax(*constraint);
  added.summary = strings.save(joinLines(getString(*constraint, "summary")));
  added.type =
      strings.save(spellBuiltType(getString(*constraint, "builderCall")));
  if (constraint->isSubClassOf("TypeDef") &&
      getDialectName(*constraint) != "builtin") {
    added.condition = "isOfDialect($_self)";
    if (StringRef mnemonic = getString(*constraint, "mnemonic");
        !mnemonic.empty())
      added.summary =
          strings.save("!" + getDialectName(*constraint) + "." + mnemonic);
  } else if (const Record *predicate = getRecord(*constraint, "predicate")) {
    added.condition = strings.save(
        simplifyCondition(mlir::tblgen::Pred(predicate).getCondition()));
  }
}

void DefinitionWriter::joinTypes(
    function_ref<bool(const OpDefinition::Variable &)> isJoined) {
  ++typeGroups;
  for (OpDefinition::Variable &variable : definition.variables)
    if (variable.kind <= VariableKind::Result && isJoined(variable))
      variable.typeGroup = typeGroups;
}

void DefinitionWriter::addTrait(const Record &trait) {
  StringRef name = getString(trait, "cppInterfaceName");
  if (name.empty())
    name = getString(trait, "trait");
  if (trait.isSubClassOf("MemoryEffects")) {
    declaresEffects = true;
    definition.effects |= readEffects(trait.getValueAsListOfDefs("effects"));
  } else if (trait.isSubClassOf("AllTypesMatch")) {
    std::vector<StringRef> names = trait.getValueAsListOfStrings("values");
    joinTypes([&](const OpDefinition::Variable &variable) {
      return llvm::is_contained(names, variable.name);
    });
  } else if (name == "SameOperandsAndResultType") {
    joinTypes([](const OpDefinition::Variable &) { return true; });
  }
  declaresEffects |= name == "HasRecursiveMemoryEffects";
  // The op's C++ then says what they are.
  hasOtherEffects |= name == "MemoryEffectOpInterface";
  definition.traits |=
      llvm::StringSwitch<unsigned>(name)
          .Case("FunctionOpInterface", OpDefinition::IsFunction)
          .Case("ViewLikeOpInterface", OpDefinition::IsView)
          .Case("IsTerminator", OpDefinition::IsTerminator)
          .Case("ConstantLike", OpDefinition::IsConstant)
          .Case("OffsetSizeAndStrideOpInterface", OpDefinition::IsSlice)
          .Case("SymbolTable", OpDefinition::IsSymbolTable)
          .Case("NoTerminator", OpDefinition::MayLackTerminator)
          .StartsWith("SingleBlockImplicitTerminator",
                      OpDefinition::MayLackTerminator)
          .Default(0);
}

std::string DefinitionWriter::run() {
  definition.name =
      strings.save(getDialectName(op) + "." + getString(op, "opName"));
  definition.format = getString(op, "assemblyFormat").trim();
  for (const Variable &argument : listVariables(op, "arguments"))
    addVariable(argument, argument.is("TypeConstraint")
                              ? VariableKind::Operand
                              : VariableKind::Attribute);
  for (auto [field, kind] : {std::pair("results", VariableKind::Result),
                             std::pair("regions", VariableKind::Region),
                             std::pair("successors", VariableKind::Successor)})
    for (const Variable &variable : listVariables(op, field))
      addVariable(variable, kind);
  for (const Record *trait : listTraits(op))
    addTrait(*trait);
  if (declaresEffects && !hasOtherEffects)
    definition.traits |= OpDefinition::HasKnownEffects;
  return definition.pack();
}

std::string loopmap::packOpDefinition(const Record &op) {
  return DefinitionWriter(op).run();
}
