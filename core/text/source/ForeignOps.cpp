//===- ForeignOps.cpp - Applies what a project says of its ops ------------===//

#include "core/text/source/ForeignOps.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/text/recovery/ApplyMeaning.h"
#include "core/text/recovery/DefinedValues.h"
#include "core/text/recovery/SliceMeaning.h"
#include "core/text/source/Foreign.h"
#include "core/text/syntax/OpNames.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace loopmap;

bool loopmap::holdsKnownForeignOp(const ParsedUnit &unit,
                                  const DialectCatalog &catalog) {
  return llvm::any_of(unit.getAsmState().getOpDefs(), [&](const auto &each) {
    OperationName name = each.op->getName();
    return !name.isRegistered() &&
           (each.op->hasAttr(declaredAttrName) ||
            catalog.findMeaning(name.getStringRef()) ||
            catalog.findDialect(name.getDialectNamespace()));
  });
}

bool loopmap::isExtension(const SyntaxTree &tree, const Statement &statement,
                          const DialectCatalog &catalog, MLIRContext &context) {
  StringRef name = tree.getName(statement);
  auto [dialect, rest] = name.split('.');
  if (rest.empty() || !llvm::binary_search(getUpstreamDialects(), dialect) ||
      !context.getOrLoadDialect(dialect) || context.isOperationRegistered(name))
    return false;
  // A dialect may parse ops that it has not registered.
  if (context.getLoadedDialect(dialect)->allowsUnknownOperations() &&
      tree.isGeneric(statement))
    return false;
  if (catalog.findOp(name))
    return true;
  // getRegisteredOperationsByDialect misses most dialects' ops.
  SmallVector<StringRef> known;
  for (RegisteredOperationName op : context.getRegisteredOperations())
    if (op.getDialectNamespace() == dialect)
      known.push_back(op.getStringRef());
  // A name that is still being typed is no extension either.
  bool isCutShort = statement.end == statement.name + 1 &&
                    llvm::any_of(known, [&](StringRef each) {
                      return each.starts_with(name);
                    });
  return !isCutShort && findNearMiss(name, known).empty();
}

static Flaw toFlaw(DefinitionFault fault) {
  Finding finding{"syntax", Severity::Error, fault.range,
                  std::move(fault.message)};
  if (!fault.replacement.empty())
    finding.fixes.push_back({"Change to '" + fault.replacement + "'",
                             /*safe=*/false,
                             {{fault.range, fault.replacement}}});
  return {std::move(finding)};
}

static DenseSet<Value>
findGuessedValues(const SyntaxTree &tree, const StandIns &standIns,
                  const DenseMap<size_t, ValueRange> &values) {
  DenseSet<Value> guessed;
  for (auto [number, definition] : llvm::enumerate(tree.definitions))
    for (auto [index, value] : llvm::enumerate(
             values.lookup(tree.tokens[definition.token].range.begin)
                 .take_front(definition.count)))
      if (standIns.isGuessed(number, index))
        guessed.insert(value);
  return guessed;
}

/// The barrier was given to MLIR without that clause.
static void keepMemoryFence(Operation *op, const SyntaxTree &tree,
                            const Statement &statement) {
  if (tree.getName(statement) != "gpu.barrier" ||
      tree.spell(statement.name + 1) != "memfence")
    return;
  auto fences = [&](StringRef space) {
    return llvm::any_of(
        llvm::seq(statement.name, statement.end),
        [&](size_t token) { return tree.spell(token) == space; });
  };
  if (!fences("global") || !fences("workgroup"))
    op->setAttr(narrowFenceAttrName,
                BoolAttr::get(op->getContext(), fences("workgroup")));
}

static std::vector<Flaw> findWrongNames(const SyntaxTree &tree,
                                        const StandIns &standIns,
                                        const DialectCatalog &catalog) {
  std::vector<Flaw> flaws;
  for (auto [statement, meant] : standIns.getMisspelt()) {
    TextRange name = tree.tokens[statement->name].range;
    if (tree.isGeneric(*statement))
      name = {name.begin + 1, name.end - 1};
    flaws.push_back(
        toFlaw({name,
                llvm::formatv("there is no op '{0}'; did you mean '{1}'?",
                              tree.getName(*statement), meant),
                meant.str()}));
  }
  for (DefinitionFault &fault : findValueFaults(tree, catalog))
    flaws.push_back(toFlaw(std::move(fault)));
  for (auto [statement, token] : standIns.getQualified()) {
    StringRef name = tree.getName(*statement);
    flaws.push_back(
        {{"unknown-dialect", Severity::Info, tree.tokens[statement->name].range,
          llvm::formatv(
              "'{1}' may change what '{0}' means, so Loopmap takes it "
              "to do anything here; if it still acts like {2}, list "
              "all such words in `ops`, as in \"{2} with {1}\"",
              name, tree.spell(token).trim('"'),
              catalog.findMeaning(name)->like)}});
  }
  return flaws;
}

std::vector<Flaw> loopmap::declareForeignOps(const SyntaxTree &tree,
                                             const StandIns &standIns,
                                             const DialectCatalog &catalog,
                                             const WrittenOps &written) {
  std::vector<Flaw> flaws = findWrongNames(tree, standIns, catalog);
  std::optional<DenseSet<Value>> guessed;
  auto isSure = [&](Value value) {
    if (!guessed)
      guessed = findGuessedValues(tree, standIns, written.values);
    // A hint has the type of its operand, and an op of MLIR states each type.
    for (Operation *op;
         (op = value.getDefiningOp()) && guessed->contains(value);
         value = op->getOperand(0)) {
      if (llvm::any_of(value.getUsers(), [](Operation *user) {
            return user->isRegistered() && !isStandIn(user);
          }))
        return true;
      const OpMeaning *meaning =
          catalog.findMeaning(op->getName().getStringRef());
      if (!meaning || meaning->kind != OpMeaning::Kind::Identity ||
          op->getNumResults() != 1 || op->getNumOperands() == 0 ||
          op->getOperand(0).getType() != value.getType())
        return false;
    }
    return !guessed->contains(value);
  };
  // What is known of an op may rest on the ops in it.
  SmallVector<std::pair<const Statement *, Operation *>> sound;
  for (const Statement &statement : llvm::reverse(tree.all)) {
    const DefinedOp *defined = standIns.findDefined(statement);
    std::optional<DefinitionFault> fault =
        defined ? defined->findTextFault() : std::nullopt;
    Operation *op = written.ops.lookup(tree.tokens[statement.name].range.begin);
    if (op) {
      // The user's text may have the mark too.
      op->removeDiscardableAttr(declaredAttrName);
      keepMemoryFence(op, tree, statement);
      if (op->isRegistered() && standIns.standsIn(statement))
        op->setAttr(declaredAttrName,
                    StringAttr::get(op->getContext(), tree.getName(statement)));
    }
    bool isWhole = !(defined && defined->goesOn()) && op &&
                   !op->isRegistered() && !standIns.isHollow(statement) &&
                   op->getNumOperands() == statement.uses.size();
    if (op && standIns.isHollow(statement))
      flaws.push_back(
          {{"unknown-dialect", Severity::Info,
            tree.tokens[statement.name].range,
            llvm::formatv("Loopmap cannot read what is in the braces of '{0}', "
                          "so it takes the op to do anything",
                          tree.getName(statement))}});
    if (defined && isWhole && !fault)
      fault = defined->findTypeFault(op, isSure);
    if (fault)
      flaws.push_back(toFlaw(std::move(*fault)));
    else if (isWhole)
      sound.emplace_back(&statement, op);
  }
  for (Operation *op : llvm::make_second_range(sound))
    exposeShapeOfBuffer(op, catalog);
  for (auto [statement, op] : sound)
    if (const OpMeaning *meaning =
            catalog.findMeaning(tree.getName(*statement)))
      applyMeaning(*meaning, op, tree, *statement);
    else if (const DefinedOp *defined = standIns.findDefined(*statement))
      defined->applyTraits(op);
  return flaws;
}

Finding loopmap::describeUnknownName(StringRef name, TextRange range,
                                     const SyntaxTree &tree,
                                     const DialectCatalog &catalog) {
  bool isOp = name == range.in(tree.text).trim('"');
  Finding note{
      "unknown-dialect", Severity::Info, range,
      llvm::formatv("Loopmap does not know the {0} '{1}', so it takes "
                    "{2} to do anything, and checks the code around {3}",
                    isOp ? "op" : "dialect", name, isOp ? "it" : "its ops",
                    isOp ? "it" : "them")};
  if (const ProjectDialect *dialect =
          catalog.findDialect(name.split('.').first);
      dialect && !dialect->faults.empty())
    note.message +=
        llvm::formatv("; {0} has a fault",
                      llvm::sys::path::filename(dialect->faults.front().file));
  return note;
}
