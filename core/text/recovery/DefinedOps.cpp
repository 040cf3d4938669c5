//===- DefinedOps.cpp - Holds an op to its project's TableGen -------------===//

#include "core/text/recovery/DefinedOps.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/text/dialects/TypePredicate.h"
#include "core/text/recovery/ApplyMeaning.h"
#include "core/text/recovery/ForeignNames.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

using DefinedVariable = OpDefinition::Variable;

StringRef loopmap::findNearMiss(StringRef name, ArrayRef<StringRef> known) {
  StringRef own = name.substr(name.find('.') + 1), nearest;
  unsigned least = own.size() < 6 ? 2 : 3;
  for (StringRef each : known) {
    unsigned distance = name.edit_distance(each, /*AllowReplacements=*/true,
                                           /*MaxEditDistance=*/2);
    // Two letters that changed places are one slip.
    if (distance == 2 && std::ranges::is_permutation(name, each))
      distance = 1;
    if (distance < least)
      std::tie(least, nearest) = std::pair(distance, each);
  }
  return nearest;
}

DefinitionFault loopmap::describeWrongCase(const SyntaxTree &tree, size_t token,
                                           StringRef owner,
                                           ArrayRef<StringRef> cases) {
  constexpr size_t mostShown = 12;
  std::string listed = llvm::join(cases.take_front(mostShown), ", ") +
                       (cases.size() > mostShown ? " and more" : "");
  if (const Token &mark = tree.tokens[token]; mark.kind == Token::Punctuation)
    return {mark.range,
            llvm::formatv("'{0}' {1} one of {2}", owner,
                          mark.is('>') ? "needs" : "takes only", listed)};
  StringRef word = tree.spell(token).trim('"');
  size_t begin = word.data() - tree.text.data();
  std::string meant = findNearMiss(word, cases).str();
  // A case that is no keyword needs quotes.
  if (!meant.empty() && tree.tokens[token].kind == Token::Word &&
      (llvm::isDigit(meant.front()) ||
       getTokenRange(meant, 0).end != meant.size()))
    meant = '"' + meant + '"';
  return {{begin, begin + word.size()},
          llvm::formatv("'{0}' has no case '{1}'; it takes {2}", owner, word,
                        listed),
          meant};
}

/// The statement after `statement`, if it does not look like an op.
static const Statement *findLooseText(const SyntaxTree &tree,
                                      const Statement &statement) {
  const Token &token = tree.tokens[statement.end];
  const Statement *next = tree.findAt(token.range.begin);
  if (!next || next->first != statement.end || !next->results.empty() ||
      !next->regions.empty() || tree.isGeneric(*next))
    return nullptr;
  StringRef name = tree.getName(*next);
  return llvm::is_contained({"return", "call"}, name) ||
                 (token.startsLine && name.contains('.'))
             ? nullptr
             : next;
}

DefinedOp::DefinedOp(const OpDefinition &definition, const SyntaxTree &tree,
                     const Statement &statement)
    : definition(definition), tree(tree), statement(statement),
      match(matchFormat(definition, tree, statement, statement)) {
  constexpr size_t maxLines = 16;
  SmallVector<const Statement *> loose;
  for (const Statement *last = &statement;
       !definition.format.empty() && loose.size() < maxLines &&
       (last = findLooseText(tree, *last));) {
    loose.push_back(last);
    if (FormatMatch longer = matchFormat(definition, tree, statement, *last);
        longer.outcome == FormatMatch::Outcome::Matches) {
      match = std::move(longer);
      rest.assign(loose);
    }
  }
}

size_t DefinedOp::countResults() const {
  size_t count = 0;
  for (unsigned result : statement.results)
    count += tree.definitions[result].count;
  return count;
}

static bool isSingle(const DefinedVariable *variable) {
  return variable->arity == DefinedVariable::Arity::One;
}

/// Deals `count` values out to `variables`, if only one can take several.
static SmallVector<const DefinedVariable *>
dealOut(ArrayRef<const DefinedVariable *> variables, size_t count) {
  size_t singles = llvm::count_if(variables, isSingle);
  SmallVector<const DefinedVariable *> dealt;
  if (count < singles || (count > singles && singles + 1 != variables.size()))
    return dealt;
  for (const DefinedVariable *variable : variables)
    dealt.append(isSingle(variable) ? 1 : count - singles, variable);
  return dealt;
}

DefinedOp::Variables DefinedOp::findOperandVariables() const {
  if (!tree.isGeneric(statement) &&
      (match.outcome != FormatMatch::Outcome::Matches ||
       match.operands.size() != statement.uses.size()))
    return {};
  if (match.operands.empty() || match.operands.front().variable < 0)
    return dealOut(definition.list(DefinedVariable::Kind::Operand),
                   statement.uses.size());
  Variables variables;
  for (const FormatMatch::Capture &operand : match.operands)
    variables.push_back(&definition.variables[operand.variable]);
  return variables;
}

DefinedOp::Variables DefinedOp::findResultVariables() const {
  return dealOut(definition.list(DefinedVariable::Kind::Result),
                 countResults());
}

SmallVector<TextRange> DefinedOp::findWrittenTypes(int variable) const {
  SmallVector<TextRange> types;
  for (const FormatMatch::Capture &type : match.types)
    if (type.variable == variable)
      types.push_back(type.first == type.end
                          ? TextRange()
                          : tree.getRange(type.first, type.end));
  return types;
}

SmallVector<DefinedOp::ResultType> DefinedOp::findResultTypes() const {
  SmallVector<ResultType> types(countResults());
  SmallVector<TextRange> all =
      findWrittenTypes(FormatMatch::Capture::allResults);
  Variables variables = findResultVariables();
  for (auto [index, type] : llvm::enumerate(types)) {
    if (all.size() == types.size())
      type.written = all[index];
    if (variables.empty() || type.written != TextRange())
      continue;
    const DefinedVariable *own = variables[index];
    size_t place = index - (llvm::find(variables, own) - variables.begin());
    type.built = own->type;
    // Its own type if that is written, and else one that must be the same.
    for (bool isOwn : {true, false})
      for (auto [number, other] : llvm::enumerate(definition.variables)) {
        SmallVector<TextRange> written = findWrittenTypes(int(number));
        if (type.written == TextRange() &&
            written.size() == size_t(llvm::count(variables, own)) &&
            (isOwn ? &other == own
                   : own->typeGroup != 0 && other.typeGroup == own->typeGroup))
          type.written = written[place];
      }
    if (type.written != TextRange())
      type.built = "";
  }
  return types;
}

/// `2 operands`, `at least 1 result` or `1 to 2 operands`, if `count` is not
/// so.
static std::string describeWantedCount(ArrayRef<const DefinedVariable *> all,
                                       size_t count, StringRef noun) {
  size_t least = llvm::count_if(all, isSingle);
  bool isOpen = llvm::any_of(all, [](const DefinedVariable *variable) {
    return variable->arity >= DefinedVariable::Arity::Many;
  });
  if (least <= count && (isOpen || count <= all.size()))
    return "";
  size_t last = isOpen ? least : all.size();
  return (isOpen          ? "at least "
          : least != last ? llvm::utostr(least) + " to "
                          : "") +
         llvm::formatv("{0} {1}{2}", last, noun,
                       last == 1 && (isOpen || least == 1) ? "" : "s")
             .str();
}

std::optional<DefinitionFault> DefinedOp::findTextFault() const {
  TextRange name = tree.tokens[statement.name].range;
  bool differs = match.outcome == FormatMatch::Outcome::Differs;
  if (match.isRepeated)
    return DefinitionFault{
        tree.tokens[match.stop].range,
        llvm::formatv("'{0}' takes its clause '{1}' only once", definition.name,
                      tree.spell(match.stop))};
  auto compareOperands = [&](size_t count) -> std::optional<DefinitionFault> {
    std::string wanted = describeWantedCount(
        definition.list(DefinedVariable::Kind::Operand), count, "operand");
    if (wanted.empty())
      return std::nullopt;
    return DefinitionFault{name,
                           llvm::formatv("'{0}' takes {1}, and is given {2}",
                                         definition.name, wanted, count)};
  };
  if (differs ? statement.regions.empty() : tree.isGeneric(statement))
    if (auto fault = compareOperands(statement.uses.size()))
      return fault;
  // The directive `operands` takes any number.
  if (llvm::any_of(match.operands, [](const FormatMatch::Capture &operand) {
        return operand.variable == FormatMatch::Capture::allOperands;
      }))
    if (auto fault = compareOperands(match.operands.size()))
      return fault;
  if (differs && !match.cases.empty()) {
    DefinitionFault fault =
        describeWrongCase(tree, match.stop, definition.name,
                          llvm::to_vector(llvm::split(match.cases, ", ")));
    // A keyword of the format may have been meant instead.
    if (!fault.replacement.empty() || match.wanted.size() < 2 ||
        !match.wanted.starts_with('\'') || !llvm::isAlpha(match.wanted[1]))
      return fault;
  }
  if (differs) {
    bool isAtEnd = match.stop >= tree.findLocation(statement);
    DefinitionFault fault{
        tree.tokens[match.stop - isAtEnd].range,
        match.wanted.empty()
            ? llvm::formatv("'{0}' ends before this", definition.name).str()
            : llvm::formatv("'{0}' expects {1} {2}", definition.name,
                            match.wanted, isAtEnd ? "after this" : "here")
                  .str()};
    if (StringRef keyword = StringRef(match.wanted).trim('\'');
        !isAtEnd && tree.tokens[match.stop].kind == Token::Word &&
        keyword.size() != match.wanted.size() && !keyword.contains(' ') &&
        llvm::isAlpha(keyword.front()))
      fault.replacement = keyword;
    return fault;
  }
  // Results need not be named.
  if (std::string wanted =
          describeWantedCount(definition.list(DefinedVariable::Kind::Result),
                              countResults(), "result");
      !wanted.empty() && !statement.results.empty())
    return DefinitionFault{
        name, llvm::formatv("'{0}' has {1}, and is given {2}", definition.name,
                            wanted, countResults())};
  return std::nullopt;
}

/// A list of values and the list of their types must be as long.
std::optional<DefinitionFault> DefinedOp::findWrongTypeCount() const {
  auto compare = [&](int variable, size_t count,
                     StringRef noun) -> std::optional<DefinitionFault> {
    SmallVector<TextRange> types = findWrittenTypes(variable);
    if (count == 0 || types.empty() || types.size() == count ||
        llvm::is_contained(types, TextRange()))
      return std::nullopt;
    return DefinitionFault{
        types.back(),
        llvm::formatv(
            "'{0}' needs a type for each of its {1} {2}, and is given {3}",
            definition.name, count, noun, types.size())};
  };
  Variables operands = findOperandVariables(), results = findResultVariables();
  // With two lists, the match may have cut their types at another comma.
  if (llvm::count_if(definition.variables, [](const DefinedVariable &each) {
        return each.kind == DefinedVariable::Kind::Operand && !isSingle(&each);
      }) > 1)
    operands.clear();
  for (auto [number, variable] : llvm::enumerate(definition.variables)) {
    bool isOperand = variable.kind == DefinedVariable::Kind::Operand;
    if (auto fault = compare(
            int(number), llvm::count(isOperand ? operands : results, &variable),
            isOperand ? "operands" : "results"))
      return fault;
  }
  return compare(FormatMatch::Capture::allResults, countResults(), "results");
}

/// The generic form states all parts of an op, named or not.
std::optional<DefinitionFault> DefinedOp::findWrongCount(Operation *op) const {
  using enum DefinedVariable::Kind;
  if (!tree.isGeneric(statement))
    return findWrongTypeCount();
  if (op->hasAttr(standInAttrName))
    return std::nullopt;
  for (auto [kind, count, noun] :
       {std::tuple(Result, op->getNumResults(), "result"),
        std::tuple(Region, op->getNumRegions(), "region"),
        std::tuple(Successor, op->getNumSuccessors(), "successor")})
    if (std::string wanted =
            describeWantedCount(definition.list(kind), count, noun);
        !wanted.empty())
      return DefinitionFault{tree.tokens[statement.name].range,
                             llvm::formatv("'{0}' has {1}, and is given {2}",
                                           definition.name, wanted, count)};
  return std::nullopt;
}

/// Of two spellings that differ. Only a plain type has just one, and it is no
/// dialect's type.
static bool areSurelyApart(StringRef a, StringRef b) {
  auto isPlain = [](StringRef type) {
    return type.find_first_of("!#,/(\"") == StringRef::npos &&
           !type.contains("<0");
  };
  auto isOfDialect = [](StringRef type) {
    return type.starts_with('!') && type.split('<').first.contains('.') &&
           !type.starts_with("!builtin.");
  };
  return isPlain(a) ? isPlain(b) || isOfDialect(b)
                    : isOfDialect(a) && isPlain(b);
}

std::optional<DefinitionFault>
DefinedOp::findWrongWrittenType(Operation *op,
                                function_ref<bool(Value)> isSure) const {
  SmallVector<TextRange> all =
      findWrittenTypes(FormatMatch::Capture::allOperands);
  if (!all.empty() && all.size() != op->getNumOperands() &&
      !llvm::is_contained(all, TextRange()))
    return DefinitionFault{
        all.back(),
        llvm::formatv(
            "'{0}' needs a type for each of its {1} operands, and is given {2}",
            definition.name, op->getNumOperands(), all.size())};
  Variables variables = findOperandVariables();
  for (auto [index, operand, own] : llvm::enumerate(
           op->getOperands().take_front(variables.size()), variables)) {
    TextRange written =
        all.size() == variables.size() ? all[index] : TextRange();
    size_t place = llvm::count(ArrayRef(variables).take_front(index), own);
    // Its own type if that is written, and else the one that it must share.
    for (bool isOwn : {false, true})
      for (auto [number, other] : llvm::enumerate(definition.variables))
        if (SmallVector<TextRange> types = findWrittenTypes(int(number));
            types.size() == size_t(llvm::count(variables, own)) &&
            (isOwn ? &other == own
                   : all.empty() && own->typeGroup != 0 &&
                         other.typeGroup == own->typeGroup))
          written = types[place];
    std::string stated, actual;
    llvm::copy_if(written.in(tree.text), std::back_inserter(stated),
                  [](char c) { return !llvm::isSpace(c); });
    llvm::raw_string_ostream(actual) << operand.getType();
    if (!stated.empty() && stated != actual && areSurelyApart(stated, actual) &&
        isSure(operand))
      return DefinitionFault{
          tree.tokens[statement.uses[index]].range,
          llvm::formatv(
              "'{0}' is written to take '{1}' here, but this is '{2}'",
              definition.name, stated, actual)};
  }
  return std::nullopt;
}

std::optional<DefinitionFault>
DefinedOp::findTypeFault(Operation *op,
                         function_ref<bool(Value)> isSure) const {
  auto check = [&](Value value, const DefinedVariable *variable, StringRef role,
                   size_t token) -> std::optional<DefinitionFault> {
    if (!breaksCondition(value.getType(), variable->condition) ||
        !isSure(value))
      return std::nullopt;
    std::string type;
    llvm::raw_string_ostream(type) << value.getType();
    return DefinitionFault{
        tree.tokens[token].range,
        llvm::formatv(
            "the {0} {1}of '{2}' must be {3}, but is '{4}'", role,
            variable->name.empty() ? "" : "'" + variable->name.str() + "' ",
            definition.name, variable->summary, type)};
  };
  if (auto fault = findWrongCount(op))
    return fault;
  for (auto [operand, variable, use] :
       llvm::zip(op->getOperands(), findOperandVariables(), statement.uses))
    if (auto fault = check(operand, variable, "operand", use))
      return fault;
  for (auto [result, variable] :
       llvm::zip(op->getResults(), findResultVariables()))
    if (auto fault = check(result, variable, "result", statement.name))
      return fault;
  return findWrongWrittenType(op, isSure);
}

void DefinedOp::applyTraits(Operation *op) const {
  auto isMemref = [](Type type) { return isa<BaseMemRefType>(type); };
  // Many projects leave their `return` without effects.
  if (definition.has(OpDefinition::IsTerminator) &&
      !definition.has(OpDefinition::HasKnownEffects) &&
      isa<FunctionOpInterface>(op->getParentOp()) && !op->hasSuccessors() &&
      op->getNumRegions() == 0 &&
      llvm::all_of(op->getOperandTypes(),
                   [](Type type) { return type.isIntOrIndexOrFloat(); }))
    return DeclaredOp{DeclaredOp::Kind::Pure}.attachTo(op);
  // Nothing would hold a slice of a type that is not known to its bounds.
  if (!definition.has(OpDefinition::HasKnownEffects) ||
      (definition.has(OpDefinition::IsSlice) &&
       llvm::any_of(op->getOperandTypes(), llvm::IsaPred<OpaqueType>)) ||
      (op->getNumRegions() != 0 && !hasPlainRegions(op)))
    return;
  static_assert(int(OpDefinition::Reads) == int(DeclaredOp::Reads) &&
                int(OpDefinition::Writes) == int(DeclaredOp::Writes));
  unsigned onOperands = 0;
  for (const DefinedVariable &variable : definition.variables)
    onOperands |= variable.effects;

  if (onOperands == 0 && definition.effects == 0) {
    SmallVector<int64_t, 1> viewed;
    if (definition.has(OpDefinition::IsView) &&
        llvm::count_if(op->getOperandTypes(), isMemref) == 1 &&
        llvm::count_if(op->getResultTypes(), isMemref) == 1)
      viewed.push_back(llvm::find_if(op->getOperandTypes(), isMemref) -
                       op->getOperandTypes().begin());
    return DeclaredOp{.kind = definition.has(OpDefinition::IsConstant)
                                  ? DeclaredOp::Kind::Uniform
                                  : DeclaredOp::Kind::Pure,
                      .numbers = viewed}
        .attachTo(op);
  }
  if (op->getNumRegions() != 0)
    return;
  // If it is not known which operand is which, each may have any of them.
  Variables variables = findOperandVariables();
  SmallVector<int64_t> effects;
  for (auto [index, type] : llvm::enumerate(op->getOperandTypes()))
    effects.push_back(!variables.empty()           ? variables[index]->effects
                      : type.isIntOrIndexOrFloat() ? 0
                                                   : onOperands);
  // An address may also be an integer.
  bool isPlaced =
      !variables.empty() ||
      llvm::all_of(definition.variables, [&](const auto &variable) {
        return variable.effects == 0 ||
               breaksCondition(IntegerType::get(op->getContext(), 64),
                               variable.condition);
      });
  effects.push_back(definition.effects | (isPlaced ? 0 : onOperands));
  DeclaredOp{.kind = DeclaredOp::Kind::Effects, .numbers = effects}.attachTo(
      op);
}
