//===- Recovery.cpp - Reads what MLIR alone rejects -----------------------===//

#include "core/text/source/Recovery.h"
#include "core/text/recovery/LaterShapes.h"
#include "core/text/recovery/LaterSyntax.h"
#include "core/text/recovery/Releases.h"
#include "core/text/source/ForeignOps.h"
#include "core/text/source/TextFlaws.h"

#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

namespace {
class Recovery {
public:
  Recovery(const Attempt &first, const SyntaxTree &tree, MLIRContext &context,
           const DialectCatalog &catalog);

  /// Nothing if the first attempt says more.
  std::optional<Attempt> run(bool withSymbols, StartAttempt start);
  PatchedText write() const;

private:
  bool isOwn(const Statement &statement) const {
    return first.isOwn(tree.getRange(statement).begin);
  }
  void findExtensions();
  bool verify(Attempt &attempt, bool withSymbols) const;
  LogicalResult answerWrongType(const SyntaxError &error);
  LogicalResult answerUseOutOfScope(const Attempt &attempt,
                                    const SyntaxError &error);
  LogicalResult answerSwallowedName(const Attempt &attempt,
                                    const SyntaxError &error);
  LogicalResult answerLaterSyntax(const Attempt &attempt,
                                  const SyntaxError &error);
  LogicalResult answer(const Attempt &attempt, const SyntaxError &error);
  void report(const Attempt &attempt, const SyntaxError &error,
              const Statement &culprit);
  bool hasParsed(const OtherSyntax &other, const Attempt &attempt) const;
  Attempt complete(Attempt attempt) const;

  const Attempt &first;
  const SyntaxTree &tree;
  MLIRContext &context;
  const DialectCatalog &catalog;
  StandIns standIns;
  Blame blame;
  std::vector<OtherSyntax> otherSyntax;
  /// What makes ops of a later release those of ours, with no row to say so.
  DenseMap<const Statement *, Patch> laterSyntax;
  /// The ops that are given in the generic form, so that they end before the
  /// next.
  DenseSet<const Statement *> closedOps;
  /// Whether something in the text is surely of a later release.
  bool isOfLaterRelease = false;
  std::vector<Flaw> flaws;
  /// What the project's definitions found in the last attempt.
  std::vector<Flaw> foreignFlaws;
  std::vector<SyntaxError> errors;
  /// The values that were reported as undeclared.
  llvm::StringSet<> undeclared;
  /// Whether the last error that found no answer is the user's.
  bool isBlocked = false;
};
} // namespace

Recovery::Recovery(const Attempt &first, const SyntaxTree &tree,
                   MLIRContext &context, const DialectCatalog &catalog)
    : first(first), tree(tree), context(context), catalog(catalog),
      standIns(tree, context, catalog),
      blame(tree, standIns, first.getUnit().getLayout().isFragment),
      otherSyntax(
          findOtherSyntax(tree, context, [&](const Statement &statement) {
            return standIns.isForeign(statement) &&
                   !tree.getName(statement).contains('.');
          })) {
  for (const OtherSyntax &other : otherSyntax) {
    isOfLaterRelease |= other.acceptedBy.first > ownRelease;
    if (other.edits.empty() && !standIns.standsIn(*other.statement))
      (void)standIns.demote(*other.statement);
  }
  findExtensions();
  flaws = findTextFlaws(tree, first.getUnit().getLayout(), blame, standIns,
                        undeclared);
}

/// Projects add ops to MLIR's dialects, and so do its later releases.
void Recovery::findExtensions() {
  DenseSet<const Statement *> ofOtherRelease;
  for (const OtherSyntax &other : otherSyntax)
    ofOtherRelease.insert(other.statement);
  for (const Statement &statement : tree.all)
    if (standIns.getForm(statement) == StandIns::Form::Written &&
        !ofOtherRelease.contains(&statement) &&
        isExtension(tree, statement, catalog, context)) {
      standIns.adoptExtension(statement);
      isOfLaterRelease |= isOfGrowingDialect(tree.getName(statement));
    }
}

PatchedText Recovery::write() const {
  std::vector<Patch> patches;
  for (const OtherSyntax &other : otherSyntax) {
    for (const auto &[range, text] : other.edits)
      // A stand-in keeps only its types.
      if (!standIns.standsIn(*other.statement) ||
          range.in(tree.text).starts_with('<'))
        patches.push_back({range, text});
  }
  for (const auto &[statement, patch] : laterSyntax)
    if (!standIns.standsIn(*statement))
      patches.push_back(patch);
  for (const Statement *statement : closedOps)
    if (!standIns.standsIn(*statement))
      patches.push_back(
          {tree.getRange(*statement),
           ("\"" + tree.getName(*statement) + "\"() : () -> ()").str()});
  return standIns.write(std::move(patches));
}

bool Recovery::verify(Attempt &attempt, bool withSymbols) const {
  if (attempt.verify(withSymbols) || attempt.getUnit().hasCrashed())
    return attempt.getUnit().isValid();
  if (attempt.hasEarlyUses())
    return false;
  const SyntaxError &error = attempt.getErrors().front();
  const Statement *culprit = tree.findAt(error.offset);
  if (!first.getUnit().getLayout().isFragment && !blame.isTolerated(error) &&
      !(culprit && blame.restsOnGuess(*culprit, error.op)))
    return false;
  return attempt.verifyEach(
      [&](const SyntaxError &each) { return blame.isTolerated(each); });
}

static bool isOfValue(const SyntaxError &error) {
  StringRef message = error.message;
  return message.contains("SSA value") || message.contains("use of value");
}

static bool hasItsOperands(const SyntaxTree &tree, const Statement &statement) {
  return llvm::all_of(statement.uses, [&](size_t use) {
    return tree.findDefinition(use).has_value();
  });
}

/// A use wants another type than its value has.
LogicalResult Recovery::answerWrongType(const SyntaxError &error) {
  auto [wanted, actual] =
      StringRef(error.message)
          .split("expects different type than prior uses: '")
          .second.split("' vs '");
  if (wanted.empty())
    return failure();
  if (succeeded(standIns.learnType(error.offset, wanted)))
    return success();
  // While a definition is being typed, the lines below it keep quiet.
  const Statement *unfinished =
      blame.findUnfinishedDefinition(error.offset, wanted);
  if (!unfinished || !isOwn(*unfinished) || !blame.isInFunction(*unfinished))
    return failure();
  const Token &last = tree.tokens[unfinished->end - 1];
  TextEdit edit{last.range, wanted.str()};
  if (last.kind == Token::Number)
    edit = {{last.range.end, last.range.end}, (" : " + wanted).str()};
  TextRange use = getTokenRange(tree.text, error.offset);
  flaws.push_back(
      {{.rule = "syntax",
        .range = last.range,
        .message = llvm::formatv("this makes '{0}' an '{1}, but it is used as "
                                 "'{2}'",
                                 use.in(tree.text), actual, wanted),
        .notes = {{use, error.message, /*isRejection=*/true}},
        .fixes = {{("Give it the type " + wanted).str(),
                   /*safe=*/false,
                   {std::move(edit)}}}}});
  errors.push_back(error);
  return standIns.demote(*unfinished);
}

void Recovery::report(const Attempt &attempt, const SyntaxError &error,
                      const Statement &culprit) {
  if (StringRef(error.message).contains("undeclared SSA value") &&
      !undeclared.insert(getTokenRange(tree.text, error.offset).in(tree.text))
           .second)
    return;
  // The rest of a line that is broken need not be an op at all.
  if (!errors.empty() && !attempt.getUnit().getModule() &&
      errors.back().offset <= error.offset &&
      TextRange{errors.back().offset, tree.getRange(culprit).begin}
              .in(tree.text)
              .find_first_of("\r\n") == StringRef::npos &&
      !isOfValue(error))
    return;
  SyntaxError placed = error;
  if (attempt.getUnit().hasCrashed())
    placed.offset =
        tree.tokens[std::min(culprit.name, culprit.end - 1)].range.begin;
  if (!attempt.getUnit().getModule() && blame.isPastEnd(culprit, placed.offset))
    flaws.push_back({{.rule = "syntax",
                      .range = tree.tokens[culprit.end - 1].range,
                      .message = "this op is not complete"},
                     std::nullopt,
                     /*isOfSyntax=*/true});
  else
    flaws.push_back({.finding = attempt.describe(placed),
                     .isOfSyntax = !isOfValue(error),
                     .seemsLater = isOfLaterRelease && !isOfValue(error) &&
                                   !attempt.getUnit().hasCrashed() &&
                                   hasItsOperands(tree, culprit) &&
                                   isOfGrowingDialect(tree.getName(culprit))});
  placed.op = nullptr;
  if (!flaws.back().seemsLater)
    errors.push_back(std::move(placed));
}

/// MLIR takes an undeclared name for a use before its definition, and so blames
/// the next region that has an argument of that name.
LogicalResult Recovery::answerUseOutOfScope(const Attempt &attempt,
                                            const SyntaxError &error) {
  if (!StringRef(error.message).ends_with("is already in use"))
    return failure();
  StringRef name = getTokenRange(tree.text, error.offset).in(tree.text);
  bool isAnswered = false;
  for (const Statement &user : tree.all) {
    for (size_t use : user.uses) {
      size_t offset = tree.tokens[use].range.begin;
      if (offset >= error.offset || tree.spell(use) != name ||
          tree.findDefinition(use) || standIns.standsIn(user) || !isOwn(user))
        continue;
      if (!blame.mayBeDefinedAround(user, offset))
        report(attempt, {offset, "use of undeclared SSA value name"}, user);
      isAnswered |= succeeded(standIns.demote(user));
    }
  }
  return success(isAnswered);
}

/// An op that may end in an attribute, as `nvvm.barrier` may, takes the quoted
/// name of a stand-in after it for one. In the generic form it cannot.
LogicalResult Recovery::answerSwallowedName(const Attempt &attempt,
                                            const SyntaxError &error) {
  const Statement *next = tree.findAt(error.offset);
  if (attempt.getUnit().getModule() || !next || next->number == 0 ||
      !standIns.standsIn(*next) || !next->results.empty())
    return failure();
  const Statement &before = tree.all[next->number - 1];
  return success(before.end == next->first && before.first + 1 == before.end &&
                 standIns.getForm(before) == StandIns::Form::Written &&
                 context.isOperationRegistered(tree.getName(before)) &&
                 closedOps.insert(&before).second);
}

LogicalResult Recovery::answerLaterSyntax(const Attempt &attempt,
                                          const SyntaxError &error) {
  auto note = [&] {
    flaws.push_back({.finding = attempt.describe(error),
                     .isOfSyntax = true,
                     .seemsLater = true});
  };
  if (StringRef value = findLaterValue(tree, error.offset, error.message);
      !value.empty() && succeeded(standIns.adoptValue(value))) {
    note();
    isOfLaterRelease = true;
    return success();
  }
  const Statement *statement = tree.findAt(error.offset);
  if (!statement || standIns.getForm(*statement) != StandIns::Form::Written ||
      attempt.getUnit().hasCrashed() || isOfValue(error) ||
      !hasItsOperands(tree, *statement))
    return failure();
  if (hasLaterShape(tree, *statement, error.op, error.message)) {
    note();
    return standIns.demote(*statement);
  }
  // The patch may have the wrong place, or a number of the wrong type. Any
  // other fault is the user's.
  if (auto patch = laterSyntax.find(statement); patch != laterSyntax.end()) {
    bool isOfPatch = StringRef(error.message).contains("attribute '")
                         ? !StringRef(patch->second.text).contains('"')
                         : !attempt.getUnit().getModule();
    if (!isOfPatch)
      return failure();
    return standIns.demote(*statement);
  }
  if (attempt.getUnit().getModule() ||
      tree.tokens[statement->name].kind == Token::AliasName ||
      (!blame.isInFunction(*statement) && !statement->regions.empty()))
    return failure();
  std::optional<LaterSyntax> later =
      findLaterSyntax(tree, *statement, error.offset, error.message, context);
  if (!later)
    return failure();
  note();
  isOfLaterRelease = true;
  flaws.back().finding.range = later->range;
  flaws.back().finding.message = later->message;
  if (!later->patch)
    return standIns.demote(*statement);
  laterSyntax.try_emplace(statement, *later->patch);
  return success();
}

LogicalResult Recovery::answer(const Attempt &attempt,
                               const SyntaxError &error) {
  if (succeeded(answerWrongType(error)) ||
      succeeded(answerUseOutOfScope(attempt, error)) ||
      succeeded(answerSwallowedName(attempt, error)) ||
      succeeded(answerLaterSyntax(attempt, error)))
    return success();
  const Statement *culprit = blame.findCulprit(attempt, error);
  if (!culprit || (tree.tokens[culprit->name].kind == Token::AliasName &&
                   !blame.isInFunction(*culprit)))
    return failure();
  StringRef message = error.message;
  bool lacksTerminator =
      message.contains("no terminator") || message.starts_with("empty block");
  if (lacksTerminator && culprit->parent &&
      succeeded(standIns.addTerminator(*culprit->parent)))
    return success();
  if (message.starts_with("redefinition of SSA value") &&
      standIns.standsIn(*culprit) && tree.getName(*culprit).contains('.') &&
      isOwn(*culprit) && succeeded(standIns.renameResults(*culprit))) {
    report(attempt, error, *culprit);
    return success();
  }
  if (standIns.getForm(*culprit) != StandIns::Form::Written)
    return success(succeeded(standIns.demote(*culprit)) ||
                   succeeded(standIns.leaveOutRegionsAround(*culprit)));

  // These have findings of their own, which need the op as it is.
  bool isKept =
      lacksTerminator ||
      (message.contains("mapping") && tree.getName(*culprit) == "scf.forall" &&
       !standIns.holdsForeignValue(*culprit) && error.op);
  if (attempt.isLegalEarlyUse(error))
    return standIns.demote(*culprit);
  bool isUsers = message.contains("undeclared SSA value")
                     ? !blame.mayBeDefinedAround(*culprit, error.offset)
                     : !blame.restsOnGuess(*culprit, error.op);
  if (!isKept && !isUsers)
    return standIns.demote(*culprit);
  if (isKept || !blame.isInFunction(*culprit) || !isOwn(*culprit)) {
    isBlocked = true;
    return failure();
  }
  report(attempt, error, *culprit);
  return standIns.demote(*culprit);
}

/// Whether MLIR has read the op with its fix, and found no fault in it.
bool Recovery::hasParsed(const OtherSyntax &other,
                         const Attempt &attempt) const {
  TextRange range = tree.getRange(*other.statement);
  auto isAtFault = [&](const SyntaxError &error) {
    return range.touches(error.offset) &&
           tree.findAt(error.offset) == other.statement;
  };
  auto isInEdit = [&](const SyntaxError &error) {
    return llvm::any_of(other.edits, [&](const TextEdit &edit) {
      return edit.range.touches(error.offset);
    });
  };
  ArrayRef<SyntaxError> last = attempt.getErrors();
  if (!attempt.getUnit().getModule() &&
      (last.empty() || last.front().offset <= other.edits.back().range.end))
    return false;
  return !standIns.standsIn(*other.statement) &&
         llvm::none_of(errors, isInEdit) && llvm::none_of(last, isInEdit) &&
         llvm::none_of(last, isAtFault);
}

Attempt Recovery::complete(Attempt attempt) const {
  ParsedUnit::Storage &storage = attempt.getStorage();
  storage.flaws = flaws;
  storage.errors = errors;
  storage.hasForeignText = standIns.hasForeignText();
  storage.repairCount = flaws.size() + standIns.countRenamed();
  for (const OtherSyntax &other : otherSyntax) {
    Finding finding{"syntax", Severity::Error, other.range, other.message};
    if (!other.edits.empty() && !other.losesText)
      finding.fixes.push_back({other.title,
                               !other.acceptedBy.contains(newestRelease) &&
                                   hasParsed(other, attempt),
                               other.edits});
    storage.flaws.push_back({std::move(finding), other.acceptedBy});
  }
  llvm::append_range(storage.flaws, foreignFlaws);
  for (auto [name, range] : standIns.getDialects())
    storage.flaws.push_back({describeUnknownName(name, range, tree, catalog)});
  llvm::erase_if(storage.flaws, [&](const Flaw &flaw) {
    return !attempt.isOwn(flaw.finding.range.begin);
  });
  return attempt;
}

std::optional<Attempt> Recovery::run(bool withSymbols, StartAttempt start) {
  // Each error costs a parse.
  constexpr size_t mostBytes = 16 << 20, leastAttempts = 8, mostAttempts = 400,
                   mostErrors = 20;
  size_t attempts = std::clamp(mostBytes / (tree.text.size() + 1),
                               leastAttempts, mostAttempts);
  // With nothing to patch, the first attempt has the error to start from.
  if (!first.getUnit().getModule() && write().getText() == tree.text &&
      failed(answer(first, first.getErrors().front())))
    return std::nullopt;
  while (attempts-- > 0 && errors.size() <= mostErrors) {
    PatchedText patched = write();
    bool isSame = patched.getText() == tree.text;
    Attempt attempt =
        start(isSame ? std::nullopt : std::optional(std::move(patched)));
    if (attempt.parse() && !attempt.getUnit().runContained([&] {
          foreignFlaws = declareForeignOps(
              tree, standIns, catalog,
              connectStandIns(tree, standIns, attempt.getUnit(),
                              attempt.getStorage().asmState));
        }) &&
        verify(attempt, withSymbols))
      return complete(std::move(attempt));
    if (attempt.getErrors().empty())
      break;
    DenseSet<const Statement *> answered;
    for (const SyntaxError &error : attempt.getErrors()) {
      if (!answered.insert(tree.findAt(error.offset)).second ||
          succeeded(answer(attempt, error)))
        continue;
      // After a broken op or brace, an error may be only a consequence.
      if (isBlocked && tree.unclosedBraces.empty() &&
          (errors.empty() || attempt.getUnit().getModule()))
        return complete(std::move(attempt));
      return std::nullopt;
    }
  }
  return std::nullopt;
}

Attempt loopmap::recover(Attempt failed, MLIRContext &context,
                         const DialectCatalog &catalog, bool withSymbols,
                         StartAttempt start) {
  std::optional<Attempt> recovered;
  if (!failed.exceedsLimit() &&
      (!failed.getErrors().empty() || failed.getUnit().isValid()))
    // After a `}` too many, the ops that follow have lost their place.
    if (SyntaxTree tree(failed.getUnit().getText()); tree.strayBraces.empty())
      recovered =
          Recovery(failed, tree, context, catalog).run(withSymbols, start);
  return recovered ? std::move(*recovered) : std::move(failed);
}

std::string loopmap::recoverUpToCursor(const Attempt &failed,
                                       MLIRContext &context,
                                       const DialectCatalog &catalog,
                                       size_t cursor, StartAttempt start) {
  StringRef text = failed.getUnit().getText();
  SyntaxTree tree(text);
  if (!tree.strayBraces.empty() || failed.getErrors().empty())
    return text.take_front(cursor).str();
  Recovery recovery(failed, tree, context, catalog);
  (void)recovery.run(/*withSymbols=*/false, start);

  // The op that is being typed is given as it is, but MLIR would not get to
  // the operands of an unknown one.
  const Statement *typed = tree.findAt(cursor);
  size_t begin = cursor;
  if (typed && tree.getRange(*typed).touches(cursor) &&
      llvm::none_of(typed->regions, [&](const Statement::Region &region) {
        return tree.tokens[region.open].range.begin < cursor;
      }))
    begin = tree.getRange(*typed).begin;
  std::string rest = text.slice(begin, cursor).str();
  if (StringRef(rest).ends_with('%') && typed &&
      cursor > tree.tokens[typed->name].range.end &&
      !context.isOperationRegistered(tree.getName(*typed)) &&
      tree.getName(*typed).contains('.'))
    rest = "\"unread.op\"(%";
  return recovery.write().takeUpTo(begin).str() + rest;
}
