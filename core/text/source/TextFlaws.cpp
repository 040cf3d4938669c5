//===- TextFlaws.cpp - Faults that show without a parse -------------------===//

#include "core/text/source/TextFlaws.h"
#include "core/text/source/SyntaxErrors.h"

#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

namespace {
struct FlawFinder {
  void findLaunchesWithResults();
  void findUnclosedBraces();
  void findUndefinedOperands();
  void findBrokenValues();

  const SyntaxTree &tree;
  const Blame &blame;
  StandIns &standIns;
  llvm::StringSet<> &undeclared;
  std::vector<Flaw> flaws;
};
} // namespace

/// What such an op holds is a guess, so nothing is claimed of it.
void FlawFinder::findUnclosedBraces() {
  for (size_t brace : tree.unclosedBraces) {
    flaws.push_back({describeUnclosedBrace(tree, brace)});
    const Statement &owner = *tree.findAt(tree.tokens[brace].range.begin);
    if (blame.isInFunction(owner) && !standIns.standsIn(owner))
      (void)standIns.demote(owner);
  }
}

/// Whatever an op's syntax is, it can define a value only as a result or in a
/// region. MLIR never sees the operands of a stand-in.
void FlawFinder::findUndefinedOperands() {
  for (const Statement &statement : tree.all) {
    if (!standIns.isForeign(statement) || !standIns.standsIn(statement) ||
        !blame.isInFunction(statement))
      continue;
    // The tree takes braces on one line for attributes unless it is sure.
    size_t lastDoubt = 0;
    tree.forEachOwnToken(statement, [&](size_t token) {
      if (tree.tokens[token].is('{') && !tree.tokens[token + 2].is('='))
        lastDoubt = tree.skipGroup(token);
      // `%a = %b` names an argument, though the region may be left out.
      if (tree.tokens[token].kind == Token::ValueName &&
          tree.tokens[token + 1].is('='))
        lastDoubt = std::max(lastDoubt, token + 1);
    });
    if (!statement.regions.empty())
      lastDoubt = std::max(lastDoubt, statement.regions.back().open);
    for (size_t use : statement.uses) {
      TextRange range = tree.tokens[use].range;
      if ((use < lastDoubt && !tree.tokens[use - 1].is('=')) ||
          tree.findDefinition(use) ||
          blame.mayBeDefinedAround(statement, range.begin) ||
          !undeclared.insert(tree.spell(use)).second)
        continue;
      flaws.push_back({{.rule = "syntax",
                        .range = range,
                        .message = "use of undeclared SSA value name"}});
    }
  }
}

/// `name =` in a dictionary, with nothing after it.
static bool lacksValue(const SyntaxTree &tree, const Statement &statement,
                       size_t token) {
  ArrayRef<Token> tokens = tree.tokens;
  if (!tokens[token].is('=') || tokens[token - 1].kind != Token::Word ||
      !(tokens[token + 1].is('}') || tokens[token + 1].is(',')))
    return false;
  std::optional<size_t> opener = tree.findOpener(token, statement.name);
  return opener && tokens[*opener].is('{');
}

/// An op's own parser can read `#name` and `!name` only as aliases. MLIR never
/// sees those of a stand-in, nor its attributes.
void FlawFinder::findBrokenValues() {
  std::optional<llvm::StringSet<>> aliases;
  auto isNewlyUndefined = [&](StringRef name) {
    if (!aliases) {
      aliases.emplace();
      for (auto [index, token] : llvm::enumerate(tree.tokens))
        if (token.kind == Token::AliasName && tree.tokens[index + 1].is('='))
          aliases->insert(tree.spell(index));
    }
    return aliases->insert(name).second;
  };
  for (const Statement &statement : tree.all) {
    if (!standIns.isForeign(statement) || !standIns.standsIn(statement))
      continue;
    // The parser of a dialect's attribute or type may take any text.
    size_t bodyEnd = 0;
    tree.forEachOwnToken(statement, [&](size_t token) {
      if (token < bodyEnd)
        return;
      StringRef name = tree.spell(token);
      auto add = [&](const Twine &message) {
        flaws.push_back({{.rule = "syntax",
                          .range = tree.tokens[token].range,
                          .message = message.str()}});
      };
      if (lacksValue(tree, statement, token))
        add("expected attribute value");
      if (tree.tokens[token].kind != Token::AliasName)
        return;
      if (tree.tokens[token + 1].is('<'))
        bodyEnd = tree.skipGroup(token + 1);
      else if (name.size() > 1 && llvm::isAlpha(name[1]) &&
               name.find_first_of(".<") == StringRef::npos &&
               isNewlyUndefined(name))
        add("undefined symbol alias id '" + name.drop_front() + "'");
    });
  }
}

/// MLIR's parser crashes on these.
void FlawFinder::findLaunchesWithResults() {
  for (const Statement &statement : tree.all) {
    if (tree.isGeneric(statement) || tree.getName(statement) != "gpu.launch" ||
        tree.spell(statement.name + 1) == "async")
      continue;
    if (statement.results.empty()) {
      // To MLIR, a `%x =` that ends the line above belongs to the launch.
      const Statement &above = tree.all[std::max(statement.number, 1U) - 1];
      if (!above.results.empty() && above.name == statement.first) {
        (void)standIns.demote(above);
        flaws.push_back({{.rule = "syntax",
                          .range = tree.tokens[above.end - 1].range,
                          .message = "this op is not complete"},
                         std::nullopt,
                         /*isOfSyntax=*/true});
      }
      continue;
    }
    (void)standIns.demote(statement);
    TextRange name = tree.tokens[statement.name].range;
    flaws.push_back(
        {{.rule = "syntax",
          .range = name,
          .message = "a gpu.launch has a result only if it is async",
          .fixes = {{"Add async",
                     /*safe=*/false,
                     {{{name.end, name.end}, " async"}}}}}});
  }
}

std::vector<Flaw> loopmap::findTextFlaws(const SyntaxTree &tree,
                                         const UnitLayout &layout,
                                         const Blame &blame, StandIns &standIns,
                                         llvm::StringSet<> &undeclared) {
  FlawFinder finder{tree, blame, standIns, undeclared};
  finder.findLaunchesWithResults();
  finder.findUnclosedBraces();
  if (!layout.has(Role::OuterValue))
    finder.findUndefinedOperands();
  if (!layout.isFragment)
    finder.findBrokenValues();
  return std::move(finder.flaws);
}
