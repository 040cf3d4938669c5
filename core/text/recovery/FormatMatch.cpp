//===- FormatMatch.cpp - Reads an op by its assemblyFormat ----------------===//

#include "core/text/recovery/FormatMatch.h"
#include "core/text/recovery/FormatAutomaton.h"
#include "core/text/recovery/WrittenTypes.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

namespace {
class FormatMatcher {
public:
  FormatMatcher(const OpDefinition &definition, const SyntaxTree &tree,
                const Statement &statement, const Statement &last)
      : steps(compileFormat(definition)), tree(tree), statement(statement),
        end(tree.findLocation(last)) {}

  FormatMatch run();

private:
  /// A place in the format and in the text, and how much was captured by then.
  struct Thread {
    size_t step, token, operands, types, clauses;
  };

  /// The token after what a step takes, if it takes what is there.
  std::optional<size_t> take(const FormatStep &step, size_t token) const;
  std::optional<size_t> findWrongCaseAt(const FormatStep &step,
                                        size_t token) const;
  void noteMismatch(const FormatStep &step, size_t token);
  bool surelyEndsHere() const;
  FormatMatch finish();

  std::vector<FormatStep> steps;
  const SyntaxTree &tree;
  const Statement &statement;
  size_t end;
  FormatMatch match;
  /// The step and the token of each clause so far.
  SmallVector<std::pair<size_t, size_t>> clauses;
  /// The furthest place where an enum was wanted, and another word stood.
  struct {
    size_t start = 0, word = 0;
    StringRef cases;
  } wrongCase;
  bool isUnsure = false, wantsOptional = false;
};
} // namespace

std::optional<size_t> loopmap::findWrongCase(const SyntaxTree &tree,
                                             size_t first, size_t end,
                                             ArrayRef<StringRef> cases,
                                             bool areBits) {
  bool isEmpty = true;
  for (size_t token : llvm::seq(first, end)) {
    const Token &written = tree.tokens[token];
    StringRef word = tree.spell(token).trim('"');
    // A string may hold several bits, or a case with a comma.
    bool isOneWord =
        written.kind == Token::Word ||
        (written.kind == Token::String &&
         word.find_first_of(areBits ? "|," : ",") == StringRef::npos);
    if (isOneWord && !llvm::is_contained(cases, word))
      return token;
    if (isEmpty ? written.is('>')
                : !areBits && (written.is('|') || written.is(',')))
      return token;
    isEmpty &= written.is('<');
  }
  return std::nullopt;
}

std::optional<size_t> FormatMatcher::findWrongCaseAt(const FormatStep &step,
                                                     size_t token) const {
  if (step.kind != FormatStep::Case || token >= end ||
      tree.tokens[token].is('>'))
    return std::nullopt;
  return findWrongCase(
      tree, token,
      tree.tokens[token].is('<') ? tree.skipGroup(token) : token + 1,
      llvm::to_vector(llvm::split(step.text, ", ")), step.takesBits);
}

std::optional<size_t> FormatMatcher::take(const FormatStep &step,
                                          size_t token) const {
  if (token >= end)
    return std::nullopt;
  const Token &written = tree.tokens[token];
  size_t after = token + 1;
  bool fits = false;
  switch (step.kind) {
  case FormatStep::Literal:
  case FormatStep::Flag:
    fits = tree.spell(token) == step.text;
    break;
  case FormatStep::Operand:
    fits = written.kind == Token::ValueName;
    break;
  case FormatStep::Successor:
    fits = written.kind == Token::BlockName;
    break;
  case FormatStep::Type:
  case FormatStep::DialectType:
    after = skipType(tree, token);
    fits = after != token &&
           (step.kind == FormatStep::Type || written.kind == Token::AliasName);
    break;
  case FormatStep::Group:
    after = tree.skipGroup(token);
    fits = tree.spell(token) == step.text;
    break;
  case FormatStep::Case:
    after = tree.skipGroup(token + (written.kind == Token::AliasName &&
                                    tree.tokens[token + 1].is('<')));
    if (written.kind == Token::Number && tree.tokens[after].is(':') &&
        tree.spell(after + 1).starts_with('i'))
      after += 2;
    fits = written.kind != Token::ValueName &&
           (written.kind != Token::Punctuation || written.is('<')) &&
           !findWrongCaseAt(step, token);
    break;
  default:
    after = tree.skipGroup(token);
    fits = tree.findPartner(token).value_or(token) >= token &&
           llvm::none_of(llvm::seq(token, after), [&](size_t inner) {
             // The body of a dialect's attribute may hold
             // anything.
             return tree.tokens[inner].kind == Token::ValueName &&
                    !(written.is('<') &&
                      tree.tokens[token - 1].kind == Token::AliasName);
           });
  }
  return fits && after <= end ? std::optional(after) : std::nullopt;
}

/// Of what is wanted at the furthest token, the last to be tried is what cannot
/// be left out.
void FormatMatcher::noteMismatch(const FormatStep &step, size_t token) {
  if (step.kind == FormatStep::Flag)
    return;
  // An alias may stand for a function's type, and the tree may have taken the
  // next op for more of this one.
  if (token < end && step.kind == FormatStep::Literal && step.text == "(")
    isUnsure |=
        tree.spell(token).starts_with('!') && !tree.spell(token).contains('.');
  isUnsure |= step.kind == FormatStep::End && tree.tokens[token].startsLine &&
              !(tree.tokens[token + 1].is('=') &&
                tree.tokens[token + 2].kind == Token::ValueName);
  if (std::optional<size_t> word = findWrongCaseAt(step, token);
      word && token > wrongCase.start)
    wrongCase = {token, *word, step.text};
  bool isVague =
      step.kind == FormatStep::Filler || step.kind == FormatStep::Case;
  if (token < match.stop || (token == match.stop && isVague && !wantsOptional))
    return;
  match.stop = token;
  wantsOptional = isVague || step.kind == FormatStep::Group;
  if (step.kind == FormatStep::Literal || step.kind == FormatStep::Group)
    match.wanted = ("'" + step.text + "'").str();
  else if (step.kind == FormatStep::Operand)
    match.wanted = step.text.empty()
                       ? "an operand"
                       : ("the operand '" + step.text + "'").str();
  else if (step.kind == FormatStep::Successor)
    match.wanted = "a block";
  else if (step.kind == FormatStep::End)
    match.wanted = "";
  else if (step.kind == FormatStep::Case)
    match.wanted = ("one of " + step.text).str();
  else
    match.wanted = step.text.empty()
                       ? "a type"
                       : ("the attribute '" + step.text + "'").str();
}

bool FormatMatcher::surelyEndsHere() const {
  const Token &next = tree.tokens[statement.end];
  if (next.is('}') || next.kind == Token::End || next.kind == Token::BlockName)
    return true;
  const Statement &after = *tree.findAt(next.range.begin);
  return next.startsLine &&
         (!after.results.empty() || tree.getName(after).contains('.') ||
          tree.getName(after) == "return");
}

/// The automaton takes the clauses of an `oilist` any number of times.
FormatMatch FormatMatcher::finish() {
  DenseSet<size_t> seen;
  for (auto [step, token] : clauses)
    if (!seen.insert(step).second)
      return {.outcome = FormatMatch::Outcome::Differs,
              .stop = token,
              .isRepeated = true};
  match.outcome = FormatMatch::Outcome::Matches;
  return std::move(match);
}

FormatMatch FormatMatcher::run() {
  DenseSet<std::pair<size_t, size_t>> visited;
  SmallVector<Thread> pending = {{0, statement.name + 1, 0, 0, 0}};
  while (!pending.empty()) {
    auto [index, token, operands, types, clauseCount] = pending.pop_back_val();
    match.operands.truncate(operands);
    match.types.truncate(types);
    clauses.truncate(clauseCount);
    for (; visited.insert({index, token}).second; ++index) {
      const FormatStep &step = steps[index];
      if (step.kind == FormatStep::Fork) {
        pending.push_back({step.target, token, match.operands.size(),
                           match.types.size(), clauses.size()});
      } else if (step.kind == FormatStep::Clause) {
        clauses.emplace_back(index, token);
      } else if (step.kind == FormatStep::Jump) {
        index = step.target - 1;
      } else if (step.kind == FormatStep::OtherType) {
        match.types.push_back({step.variable, token, token});
      } else if (step.kind == FormatStep::NoType) {
        if (token < end && skipType(tree, token) != token)
          break;
      } else if (step.kind == FormatStep::GiveUp) {
        isUnsure = true;
        break;
      } else if (step.kind == FormatStep::End && token == end) {
        return finish();
      } else if (std::optional<size_t> after = step.kind == FormatStep::End
                                                   ? std::nullopt
                                                   : take(step, token)) {
        if (step.kind == FormatStep::Operand)
          match.operands.push_back({step.variable, token, *after});
        if (step.kind == FormatStep::Type ||
            step.kind == FormatStep::DialectType)
          match.types.push_back({step.variable, token, *after});
        token = *after;
      } else {
        noteMismatch(step, token);
        break;
      }
    }
  }
  if (isUnsure || (match.stop >= end && !surelyEndsHere()))
    return {};
  if (wrongCase.start != match.stop)
    wrongCase = {.word = match.stop};
  return {.outcome = FormatMatch::Outcome::Differs,
          .stop = wrongCase.word,
          .wanted = match.wanted,
          .cases = wrongCase.cases};
}

FormatMatch loopmap::matchFormat(const OpDefinition &definition,
                                 const SyntaxTree &tree,
                                 const Statement &statement,
                                 const Statement &last) {
  if (definition.format.empty() || tree.isGeneric(statement))
    return {};
  return FormatMatcher(definition, tree, statement, last).run();
}
