//===- Bindings.cpp - Finds the definition of each value ------------------===//

#include "core/text/syntax/OpNames.h"
#include "core/text/syntax/SyntaxTree.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace loopmap;

namespace {
class ValueBinder {
public:
  explicit ValueBinder(SyntaxTree &tree) : tree(tree), tokens(tree.tokens) {}

  void bindRegion(Statement::Region &region, Statement *owner);

private:
  /// What a name is, if a region follows it in its op.
  enum class Role { Use, Argument, GuessedArgument };
  struct Candidate {
    size_t token;
    bool isGuess;
  };

  StringRef getValueName(size_t token) const {
    return tree.spell(token).split('#').first;
  }
  Role findRole(const Statement &statement, size_t token,
                std::optional<size_t> bracket) const;
  unsigned define(size_t token, const Statement *owner);
  void bringIntoScope(unsigned definition);
  bool resolve(size_t token, Statement &user);
  void addUse(size_t token, Statement &user) {
    user.uses.push_back(token);
    if (!resolve(token, user))
      unresolved.emplace_back(token, &user);
  }
  void defineResults(Statement &statement);
  void defineArguments(Statement &statement, Statement::Region &region,
                       SmallVector<Candidate> &candidates);
  void bindStatement(Statement &statement);

  SyntaxTree &tree;
  ArrayRef<Token> tokens;
  llvm::StringMap<unsigned> scope;
  /// The definitions in scope, in their order.
  SmallVector<unsigned> defined;
  /// Uses that a later definition may still answer.
  SmallVector<std::pair<size_t, Statement *>> unresolved;
};
} // namespace

/// `%i = 0`, `(%i, %j) in (` and `(%a: f32)` declare arguments. Any other name
/// that is not in scope may be one, unless it stands where operands do.
ValueBinder::Role ValueBinder::findRole(const Statement &statement,
                                        size_t token,
                                        std::optional<size_t> bracket) const {
  if (tree.isGeneric(statement) || tree.spell(token).contains('#'))
    return Role::Use;
  if (tokens[token + 1].is('='))
    return Role::Argument;
  if (bracket) {
    size_t after = tree.skipGroup(*bracket);
    if (tokens[token + 1].is(':')
            ? tokens[*bracket - 1].kind != Token::Word &&
                  tokens[token + 1].range.begin == tokens[token].range.end
            : (tree.spell(after) == "in" || tokens[after].is('=')) &&
                  tokens[after + 1].is('('))
      return Role::Argument;
  }
  auto introducesOperands = [&](size_t before) {
    return llvm::is_contained({"=", "to", "step", "in", "init", "ins", "outs"},
                              tree.spell(before));
  };
  StringRef op = tree.getName(statement);
  bool isOperand =
      tokens[token - 1].is('=') || op.starts_with("affine.") ||
      op.starts_with("scf.") || op.starts_with("tensor.") ||
      (!isDownstreamName(op) &&
       (introducesOperands(bracket.value_or(token) - 1) ||
        (token == statement.name + 1 && tree.spell(token + 1) != "in")));
  return isOperand || scope.contains(getValueName(token))
             ? Role::Use
             : Role::GuessedArgument;
}

unsigned ValueBinder::define(size_t token, const Statement *owner) {
  tree.definitionAt[tokens[token].range.begin] = tree.definitions.size();
  tree.definitions.push_back({.token = token, .owner = owner});
  return tree.definitions.size() - 1;
}

void ValueBinder::bringIntoScope(unsigned definition) {
  ValueDefinition &value = tree.definitions[definition];
  auto [entry, isNew] = scope.try_emplace(tree.spell(value.token), definition);
  if (!isNew)
    value.shadowed = std::exchange(entry->second, definition);
  defined.push_back(definition);
}

bool ValueBinder::resolve(size_t token, Statement &user) {
  auto found = scope.find(getValueName(token));
  if (found == scope.end())
    return false;
  tree.definitionAt[tokens[token].range.begin] = found->second;
  size_t definition = tree.definitions[found->second].token;
  for (Statement *around = &user; around && definition < around->first;
       around = around->parent)
    around->captures = true;
  return true;
}

void ValueBinder::defineResults(Statement &statement) {
  for (size_t token : llvm::seq(statement.first, statement.name)) {
    if (tokens[token].kind == Token::ValueName) {
      statement.results.push_back(define(token, &statement));
      tree.definitions.back().isResult = true;
    } else if (tokens[token].kind == Token::Number) {
      constexpr unsigned maxResults = 4096;
      unsigned &count = tree.definitions.back().count;
      llvm::to_integer(tree.spell(token), count);
      count = std::clamp(count, 1U, maxResults);
    }
  }
}

/// `candidates` are the names since the region before.
void ValueBinder::defineArguments(Statement &statement,
                                  Statement::Region &region,
                                  SmallVector<Candidate> &candidates) {
  if (!region.labels.empty() && region.labels.front() == region.open + 1)
    return;
  // A region with nothing before it has the arguments of the one before.
  if (candidates.empty() && &region != statement.regions.begin())
    for (unsigned argument : std::prev(&region)->arguments)
      candidates.push_back({tree.definitions[argument].token,
                            tree.definitions[argument].isGuess});
  llvm::StringMap<unsigned> named;
  for (auto [token, isGuess] : std::exchange(candidates, {})) {
    // As in `(%a: f32) -> %a`, an argument may be named again.
    auto [first, isNew] =
        named.try_emplace(tree.spell(token), tree.definitions.size());
    if (!isNew) {
      tree.definitionAt[tokens[token].range.begin] = first->second;
      continue;
    }
    region.arguments.push_back(define(token, &statement));
    tree.definitions.back().isGuess = isGuess;
  }
}

void ValueBinder::bindStatement(Statement &statement) {
  defineResults(statement);
  SmallVector<size_t> brackets;
  SmallVector<Candidate> candidates;
  MutableArrayRef<Statement::Region> regions = statement.regions;
  // The names in braces that are no region are all uses.
  size_t bracesEnd = 0;
  for (size_t at = statement.name; at < statement.end; ++at) {
    const Token &token = tokens[at];
    if (!regions.empty() && regions.front().open == at) {
      defineArguments(statement, regions.front(), candidates);
      bindRegion(regions.front(), &statement);
      at = regions.front().close;
      regions = regions.drop_front();
    } else if (token.is('{')) {
      bracesEnd = std::max(bracesEnd, tree.skipGroup(at));
    } else if ((token.is('(') || token.is('[')) && at > statement.name) {
      brackets.push_back(at);
    } else if ((token.is(')') || token.is(']')) && !brackets.empty()) {
      brackets.pop_back();
    } else if (token.kind == Token::ValueName) {
      Role role = Role::Use;
      if (!regions.empty() && at >= bracesEnd && at > statement.name)
        role = findRole(statement, at,
                        brackets.empty() ? std::nullopt
                                         : std::optional(brackets.back()));
      if (role == Role::Use)
        addUse(at, statement);
      else
        candidates.push_back({at, role == Role::GuessedArgument});
    }
  }
  // No region took them, so they were uses after all.
  for (Candidate candidate : candidates)
    addUse(candidate.token, statement);
  llvm::sort(statement.uses);
  for (unsigned result : statement.results)
    bringIntoScope(result);
}

void ValueBinder::bindRegion(Statement::Region &region, Statement *owner) {
  size_t outerDefinitions = defined.size(), outerUses = unresolved.size();
  for (unsigned argument : region.arguments)
    bringIntoScope(argument);
  ArrayRef<size_t> labels = region.labels;
  auto defineLabelsBefore = [&](size_t end) {
    while (!labels.empty() && labels.front() < end) {
      size_t list = labels.consume_front() + 1;
      for (size_t token : llvm::seq(list, tree.skipGroup(list)))
        if (tokens[token].kind == Token::ValueName)
          bringIntoScope(define(token, owner));
    }
  };
  for (Statement *statement : region.body) {
    defineLabelsBefore(statement->first);
    bindStatement(*statement);
  }
  defineLabelsBefore(SIZE_MAX);

  unresolved.erase(
      std::remove_if(unresolved.begin() + outerUses, unresolved.end(),
                     [&](auto use) { return resolve(use.first, *use.second); }),
      unresolved.end());
  while (defined.size() > outerDefinitions) {
    const ValueDefinition &value = tree.definitions[defined.pop_back_val()];
    if (value.shadowed)
      scope[tree.spell(value.token)] = *value.shadowed;
    else
      scope.erase(tree.spell(value.token));
  }
}

void SyntaxTree::bindValues() { ValueBinder(*this).bindRegion(top, nullptr); }
