//===- StandIns.cpp - Generic ops in place of unreadable ones -------------===//

#include "core/text/recovery/StandIns.h"
#include "core/text/recovery/ApplyMeaning.h"
#include "core/text/recovery/ForeignNames.h"
#include "core/text/recovery/WrittenTypes.h"
#include "core/text/syntax/OpNames.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

//===----------------------------------------------------------------------===//
// Choosing a form
//===----------------------------------------------------------------------===//

bool StandIns::isForeignOp(const Statement &statement) {
  StringRef name = tree.getName(statement);
  if (name.empty() || name.starts_with("std.") || name.starts_with("loop.") ||
      name.starts_with("loopmap."))
    return false;
  // An op may let those in its regions leave out its dialect.
  if (const Statement *parent = statement.parent;
      parent && !tree.isGeneric(statement)) {
    if (!name.contains('.') && isForeign(*parent))
      return !llvm::is_contained({"module", "func", "call"}, name) &&
             (name != "return" || getForm(*parent) != Form::Function);
    if (context.isOperationRegistered(
            (tree.getName(*parent).split('.').first + "." + name).str()))
      return false;
  }
  StringRef prefix = context.isOperationRegistered(name)
                         ? ""
                         : getForeignPrefix(name, context);
  if (prefix.empty())
    return false;
  const OpMeaning *meaning = catalog.findMeaning(name);
  lookUp(statement, prefix);
  if (meaning &&
      !(findDefined(statement) && findDefined(statement)->goesOn()) &&
      becomesUpstreamOp(*meaning, tree, statement, context)) {
    if (std::optional<size_t> token = findQualifier(*meaning, tree, statement))
      qualified.emplace_back(&statement, *token);
    else
      upstreamNames[statement.number] = meaning->like;
    return true;
  }
  // MLIR reads the generic form of an unknown dialect by itself.
  return !tree.isGeneric(statement) || prefix.contains('.');
}

/// Finds what the project says of an op, or notes that it says nothing.
void StandIns::lookUp(const Statement &statement, StringRef prefix) {
  StringRef name = tree.getName(statement);
  if (const OpDefinition *definition = catalog.findOp(name)) {
    absorbed.insert_range(
        defined.try_emplace(statement.number, *definition, tree, statement)
            .first->second.getRest());
    return;
  }
  if (catalog.findMeaning(name))
    return;
  const ProjectDialect *dialect = catalog.findDialect(name.split('.').first);
  // A faulty file may be the one that has it.
  if (dialect && dialect->faults.empty()) {
    auto known = llvm::to_vector(llvm::make_first_range(dialect->ops));
    for (const auto &declared : catalog.getSettings().ops)
      known.push_back(declared.first);
    if (StringRef meant = findNearMiss(name, known);
        !meant.empty() && !catalog.mayDefine(name))
      return (void)misspelt.emplace_back(&statement, meant);
  }
  if (dialect || !tree.isGeneric(statement) || prefix.contains('.'))
    dialects.try_emplace(dialect && !dialect->ops.empty() ? name : prefix,
                         tree.tokens[statement.name].range);
}

void StandIns::adoptExtension(const Statement &statement) {
  StringRef name = tree.getName(statement);
  if (const OpDefinition *definition = catalog.findOp(name))
    defined.try_emplace(statement.number, *definition, tree, statement);
  else
    dialects.try_emplace(name, tree.tokens[statement.name].range);
  holdsForeignText = true;
  (void)demote(statement);
}

LogicalResult StandIns::adoptValue(StringRef name) {
  if (!adoptedValues.insert(name).second)
    return failure();
  holdsForeignText = true;
  findForeignValues();
  return success();
}

/// Those in a module are asked about before they are looked up.
const OpDefinition *StandIns::findDefinition(const Statement &statement) const {
  StringRef name = tree.getName(statement);
  return isDownstreamName(name) ? catalog.findOp(name) : nullptr;
}

/// `acme.func private @f(%a: i32)`
bool StandIns::looksLikeFunction(const Statement &statement) const {
  size_t token = statement.name + 1;
  while (tree.tokens[token].kind == Token::Word)
    ++token;
  if (!statement.results.empty() || statement.captures ||
      token + 1 >= statement.end ||
      tree.tokens[token].kind != Token::SymbolName ||
      !tree.tokens[token + 1].is('('))
    return false;
  const OpDefinition *definition = findDefinition(statement);
  return (definition && definition->has(OpDefinition::IsFunction)) ||
         tree.getName(statement).ends_with("func") ||
         (statement.regions.size() == 1 &&
          (tree.tokens[token + 2].is(')') || tree.tokens[token + 3].is(':')));
}

bool StandIns::looksLikeModule(const Statement &statement) const {
  if (!statement.results.empty() || statement.captures ||
      statement.regions.size() != 1 ||
      !statement.regions.front().arguments.empty())
    return false;
  const Statement::Region &region = statement.regions.front();
  // Its one block may have a name, but no arguments.
  if (!region.labels.empty() && (region.labels.back() != region.open + 1 ||
                                 tree.tokens[region.open + 2].is('(')))
    return false;
  if (const OpDefinition *definition = findDefinition(statement);
      definition && definition->has(OpDefinition::IsSymbolTable))
    return true;
  return llvm::any_of(region.body, [&](const Statement *inner) {
    return looksLikeFunction(*inner) || looksLikeModule(*inner);
  });
}

void StandIns::noteForeignValue(size_t token) {
  holdsForeignText = true;
  if (StringRef dialect = foreignValues.lookup(token);
      !llvm::binary_search(getUpstreamDialects(), dialect) &&
      !catalog.hasDialect(dialect))
    dialects.try_emplace(dialect, tree.tokens[token].range);
}

void StandIns::replaceMemorySpaces(size_t memref) {
  size_t close = tree.skipGroup(memref + 1) - 1;
  for (size_t token = memref + 2; token < close;
       token = tree.skipGroup(token)) {
    if (!tree.tokens[token - 1].is(',') || !foreignValues.contains(token))
      continue;
    // After a layout, the string holds the memory space too.
    TextRange range = tree.getRange(token, close);
    noteForeignValue(token);
    return valuePatches.push_back(
        {range, quoteMemorySpace(range.in(tree.text))});
  }
}

void StandIns::findForeignValues() {
  llvm::StringMap<StringRef> aliases;
  auto findDialect = [&](size_t token) -> StringRef {
    if (tree.tokens[token].kind != Token::AliasName)
      return "";
    StringRef name = tree.spell(token);
    if (adoptedValues.contains(name))
      return name.drop_front().split('.').first;
    if (StringRef dialect = aliases.lookup(name); !dialect.empty())
      return dialect;
    return getForeignDialect(tree.text.substr(tree.tokens[token].range.begin),
                             context);
  };
  // The alias of a location may come after its uses.
  for (const Statement *alias : tree.top.body)
    if (tree.tokens[alias->name].kind == Token::AliasName)
      for (size_t token : llvm::seq(alias->name + 1, alias->end))
        if (StringRef dialect = findDialect(token); !dialect.empty())
          aliases[tree.spell(alias->name)] = dialect;
  for (size_t token : llvm::seq(tree.tokens.size()))
    if (StringRef dialect = findDialect(token); !dialect.empty())
      foreignValues[token] = dialect;
  if (foreignValues.empty())
    return;

  valuePatches.clear();
  for (size_t token : llvm::seq(tree.tokens.size() - 1)) {
    StringRef word = tree.spell(token);
    if (word == "memref" && tree.tokens[token + 1].is('<'))
      replaceMemorySpaces(token);
    else if (word == "loc" && tree.tokens[token + 1].is('(') &&
             foreignValues.contains(token + 2) &&
             tree.tokens[token + 3].is(')'))
      valuePatches.push_back({tree.tokens[token + 2].range, "unknown"});
    else if (adoptedValues.contains(word))
      valuePatches.push_back({tree.tokens[token].range, disguiseValue(word)});
  }
}

StandIns::StandIns(const SyntaxTree &tree, MLIRContext &context,
                   const DialectCatalog &catalog)
    : tree(tree), context(context), catalog(catalog), forms(tree.all.size()),
      foreign(tree.all.size()) {
  if (!catalog.getSettings().paths.empty()) {
    llvm::SmallSetVector<StringRef, 8> named;
    for (const Statement &statement : tree.all)
      if (StringRef name = tree.getName(statement);
          isDownstreamName(name) && llvm::isAlpha(name.front()))
        named.insert(name.split('.').first);
    catalog.load(named.getArrayRef());
  }
  for (const Statement &statement : tree.all) {
    if (absorbed.contains(&statement)) {
      forms[statement.number] = Form::BareStandIn;
      continue;
    }
    if (!isForeignOp(statement))
      continue;
    foreign[statement.number] = true;
    const Statement *parent = statement.parent;
    bool holdsSymbols = !parent || getForm(*parent) == Form::Module ||
                        tree.getName(*parent).ends_with("module");
    if (holdsSymbols && looksLikeFunction(statement))
      forms[statement.number] = Form::Function;
    else if (holdsSymbols && looksLikeModule(statement))
      forms[statement.number] = Form::Module;
    else
      (void)demote(statement);
  }
  findForeignValues();
}

bool StandIns::holdsForeignValue(const Statement &statement) const {
  bool holds = false;
  tree.forEachOwnToken(
      statement, [&](size_t token) { holds |= foreignValues.contains(token); });
  return holds;
}

LogicalResult StandIns::demote(const Statement &statement) {
  Form &form = forms[statement.number];
  if (form == Form::BareStandIn)
    return failure();
  // It does not fit the op that it was said to act like.
  if (form == Form::StandIn && upstreamNames.erase(statement.number))
    return success();
  form = form == Form::StandIn ? Form::BareStandIn : Form::StandIn;
  if (form == Form::StandIn)
    guessTypes(statement);
  tree.forEachOwnToken(statement, [&](size_t token) {
    if (!isForeign(statement) && foreignValues.contains(token))
      noteForeignValue(token);
  });
  return success();
}

LogicalResult StandIns::addTerminator(const Statement &function) {
  if (getForm(function) != Form::Function)
    return failure();
  const OpDefinition *definition = findDefinition(function);
  bool mayLackIt = definition ? definition->has(OpDefinition::MayLackTerminator)
                              : !tree.getName(function).ends_with("func");
  return success(mayLackIt && unterminated.insert(&function).second);
}

LogicalResult StandIns::leaveOutRegionsAround(const Statement &statement) {
  auto holdsUpstreamOp = [&](const Statement::Region &region) {
    if (region.body.empty())
      return false;
    for (auto inner = tree.all.begin() + region.body.front()->number;
         inner != tree.all.end() && inner->first < region.close; ++inner)
      if (StringRef name = tree.getName(*inner);
          name.contains('.') && !isDownstreamName(name))
        return true;
    return false;
  };
  for (const Statement *around = &statement; around; around = around->parent) {
    bool hasChanged = false;
    for (const Statement::Region &region : around->regions)
      if (isForeign(*around) && standsIn(*around) && !holdsUpstreamOp(region))
        hasChanged |= leftOut.insert(&region).second;
    if (hasChanged)
      return success();
  }
  return failure();
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

void StandIns::guessTypes(const Statement &statement) {
  SmallVector<ValueKey> values;
  for (unsigned result : statement.results)
    for (unsigned index : llvm::seq(tree.definitions[result].count))
      values.emplace_back(result, index);
  WrittenTypes written(tree, statement);
  SmallVector<TextRange> guesses = written.guessResults(values.size());
  for (const Statement::Region &region : statement.regions) {
    for (unsigned argument : region.arguments)
      values.emplace_back(argument, 0);
    guesses.append(written.guessArguments(region));
  }
  for (auto [place, value, guess] : llvm::enumerate(values, guesses))
    types[value] = {guess, {tree.getName(statement), place}};

  const DefinedOp *op = findDefined(statement);
  if (!op)
    return;
  for (auto [value, known] : llvm::zip(values, op->findResultTypes())) {
    ValueType &type = types[value];
    type.learnt = known.built;
    if (known.written != TextRange())
      type.written = known.written;
    // One type of another project may have two spellings.
    type.isSure =
        !known.built.empty() ||
        (known.written != TextRange() &&
         known.written.in(tree.text).find_first_of("!#") == StringRef::npos);
  }
}

bool StandIns::isGuessed(unsigned definition, unsigned index) const {
  auto found = types.find({definition, index});
  return found != types.end() &&
         (!found->second.isSure ||
          getForm(*tree.definitions[definition].owner) == Form::BareStandIn);
}

LogicalResult StandIns::learnType(size_t offset, StringRef type) {
  auto definition = tree.definitionAt.find(offset);
  if (definition == tree.definitionAt.end())
    return failure();
  unsigned index = 0;
  llvm::to_integer(
      getTokenRange(tree.text, offset).in(tree.text).split('#').second, index);
  auto value = types.find({definition->second, index});
  if (value == types.end() || !value->second.learnt.empty() ||
      !isGuessed(definition->second, index))
    return failure();
  value->second.learnt = type;
  typesByKind.try_emplace(value->second.kind, type);
  return success();
}
