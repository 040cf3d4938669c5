//===- Blame.cpp - Which op an error of MLIR is about ---------------------===//

#include "core/text/source/Blame.h"
#include "core/text/source/Foreign.h"

using namespace loopmap;

bool Blame::isInFunction(const Statement &statement) const {
  for (const Statement *around = statement.parent; around;
       around = around->parent)
    if (!tree.getName(*around).ends_with("module") &&
        standIns.getForm(*around) != StandIns::Form::Module)
      return true;
  return false;
}

static bool namesUnknownSymbol(Operation *op) {
  return isa<SymbolUserOpInterface>(op) &&
         op->getAttrDictionary()
             .walk([&](SymbolRefAttr name) {
               Operation *symbol =
                   SymbolTable::lookupNearestSymbolFrom(op, name);
               return symbol && symbol->isRegistered()
                          ? WalkResult::skip()
                          : WalkResult::interrupt();
             })
             .wasInterrupted();
}

bool Blame::isTolerated(const SyntaxError &error) const {
  auto says = [&](StringRef part) {
    return StringRef(error.message).contains(part);
  };
  if (!error.op)
    return false;
  if (says("can only contain spirv.* ops"))
    return error.op->getName().getStringRef().starts_with("unread.spirv.");
  if (isFragment &&
      (says("closest surrounding module") ||
       says("expected to belong to a module") ||
       (says("expects parent op") && isa<ModuleOp>(error.op->getParentOp()))))
    return true;
  // The symbol may be another project's, or left out of a dump.
  if (namesUnknownSymbol(error.op) &&
      (isFragment || llvm::any_of(tree.all, [&](const Statement &each) {
         return standIns.standsIn(each) && !isInFunction(each);
       })))
    return true;
  // MLIR ends its search for a symbol at an unknown op with one region.
  if (namesUnknownSymbol(error.op))
    for (Operation *around = error.op; (around = around->getParentOp());)
      if (!around->isRegistered() && around->getNumRegions() == 1)
        return true;
  // An unknown op may be pure, or start a scope of its own for affine values.
  if (!says("valid dimension or symbol") && !says("as a dimension id") &&
      !says("as a symbol"))
    return false;
  return error.op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()
      ->walk([](Operation *op) {
        return op->isRegistered() ? WalkResult::advance()
                                  : WalkResult::interrupt();
      })
      .wasInterrupted();
}

bool Blame::restsOnGuess(const Statement &statement, Operation *op) const {
  if (standIns.holdsForeignValue(statement))
    return true;
  // The braces of an unknown op need not hold ops at all, and a `return` in
  // them may be of its own dialect.
  if (!op)
    return statement.parent && standIns.isForeign(*statement.parent) &&
           (standIns.standsIn(*statement.parent)
                ? !tree.getName(statement).contains('.')
                : tree.getName(statement) == "return");
  auto isGuessed = [&](const Statement *other) {
    return other && standIns.getForm(*other) != StandIns::Form::Written;
  };
  bool isAffected = op->hasTrait<OpTrait::IsTerminator>() &&
                    op->getNextNode() && isStandIn(op->getNextNode());
  isAffected |=
      isGuessed(statement.parent) && (standIns.standsIn(*statement.parent) ||
                                      op->hasTrait<OpTrait::IsTerminator>());
  for (Value operand : op->getOperands())
    isAffected |= isStandIn(operand.getDefiningOp()
                                ? operand.getDefiningOp()
                                : operand.getParentBlock()->getParentOp());
  for (const Statement::Region &region : statement.regions)
    isAffected |= llvm::any_of(region.body, isGuessed);
  return isAffected;
}

bool Blame::mayBeDefinedAround(const Statement &user, size_t offset) const {
  StringRef name = getTokenRange(tree.text, offset).in(tree.text);
  bool isMentioned = false;
  for (const Statement *around = user.parent; around; around = around->parent)
    if (standIns.standsIn(*around))
      tree.forEachOwnToken(*around, [&](size_t token) {
        isMentioned |= tree.spell(token) == name;
      });
  return isMentioned;
}

const Statement *Blame::findCulprit(const Attempt &attempt,
                                    const SyntaxError &error) const {
  auto getBegin = [&](const Statement &statement) {
    return tree.getRange(statement).begin;
  };
  auto next = llvm::partition_point(tree.all, [&](const Statement &each) {
    return getBegin(each) < attempt.getProgress();
  });
  while (next != tree.all.end() &&
         tree.tokens[next->name].kind == Token::AliasName &&
         tree.getRange(*next).end < error.offset)
    ++next;
  if (attempt.getUnit().getModule() || next == tree.all.end() ||
      getBegin(*next) > error.offset)
    return tree.findAt(error.offset);
  for (auto inner = std::next(next);
       inner != tree.all.end() && inner->parent == &*next &&
       getBegin(*inner) <= error.offset;
       ++inner)
    next = inner;
  return &*next;
}

bool Blame::isPastEnd(const Statement &statement, size_t offset) const {
  if (offset < tree.tokens[statement.end].range.begin)
    return false;
  const Statement &next = *tree.findAt(tree.tokens[statement.end].range.begin);
  return next.first != statement.end || !next.results.empty() ||
         tree.getName(next).contains('.') || tree.getName(next) == "return" ||
         tree.getName(next) == "call";
}

const Statement *Blame::findUnfinishedDefinition(size_t offset,
                                                 StringRef wanted) const {
  auto found = tree.definitionAt.find(offset);
  if (found == tree.definitionAt.end())
    return nullptr;
  const ValueDefinition &value = tree.definitions[found->second];
  if (!value.isResult || value.owner->results.size() != 1 || value.count != 1 ||
      standIns.getForm(*value.owner) != StandIns::Form::Written)
    return nullptr;
  const Statement &owner = *value.owner;
  size_t last = owner.end - 1;
  // `0` is on its way to `0 : index`, and `i3` to `i32`.
  bool lacksType = tree.getName(owner) == "arith.constant" &&
                   tree.tokens[last].kind == Token::Number;
  if (!lacksType &&
      (wanted == tree.spell(last) || !wanted.starts_with(tree.spell(last))))
    return nullptr;
  // An earlier use has taken it as it is.
  StringRef name = tree.spell(value.token);
  bool isUsed =
      llvm::any_of(llvm::seq(std::min(owner.end, tree.findToken(offset)),
                             tree.findToken(offset)),
                   [&](size_t token) { return tree.spell(token) == name; });
  return isUsed ? nullptr : &owner;
}
