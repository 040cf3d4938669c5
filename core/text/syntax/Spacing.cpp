//===- Spacing.cpp - The blanks between the tokens of one op --------------===//

#include "core/text/syntax/Spacing.h"
#include "core/text/syntax/OpNames.h"

#include "llvm/ADT/StringSwitch.h"

using namespace loopmap;

/// Whether the printer of an op in its custom form keeps to `getPrintedWidth`.
static bool hasRegularPrinter(StringRef op) {
  auto [dialect, name] = op.split('.');
  auto isOneOf = [name = name](std::initializer_list<StringRef> names) {
    return llvm::is_contained(names, name);
  };
  if (name.empty())
    return llvm::is_contained({"return", "call", "module"}, op);
  if (llvm::is_contained({"arith", "math", "func", "index", "complex", "cf"},
                         dialect))
    return true;
  if (dialect == "memref")
    return !isOneOf({"alloca_scope", "dma_start", "dma_wait"});
  if (dialect == "scf")
    return !isOneOf({"index_switch", "execute_region"});
  if (dialect == "affine")
    return !isOneOf(
        {"dma_start", "dma_wait", "linearize_index", "delinearize_index"});
  if (dialect == "tensor")
    return !isOneOf({"generate", "from_elements"});
  if (dialect == "vector")
    return !isOneOf({"print", "create_mask", "mask"});
  if (dialect == "linalg")
    return isOneOf({"generic", "yield", "index", "fill", "copy", "matmul"});
  return dialect == "gpu" &&
         isOneOf({"launch", "func", "barrier", "terminator", "return"});
}

/// Their clauses leave a space each, whether or not they are there.
static bool printsRunsOfSpaces(StringRef op) {
  return op.starts_with("omp.") || op.starts_with("acc.");
}

static bool isOpener(const Token &token) {
  return token.is('(') || token.is('[') || token.is('{') || token.is('<');
}

Spacing::Spacing(const SyntaxTree &tree) : tree(tree), tokens(tree.tokens) {}

Spacing::Spacing(const SyntaxTree &tree, const Statement &statement)
    : tree(tree), tokens(tree.tokens), statement(&statement),
      name(tree.getName(statement)) {
  bool isAlias = tokens[statement.name].kind == Token::AliasName &&
                 tokens[statement.name + 1].is('=');
  if ((name.empty() && !isAlias) ||
      (tree.isGeneric(statement) && !tokens[statement.name + 1].is('(')))
    mode = Mode::Verbatim;
  else if (!isAlias && !tree.isGeneric(statement) && !hasRegularPrinter(name))
    mode = Mode::Lenient;
}

Spacing::Mode Spacing::getModeInside(size_t bracket) const {
  Mode outer = getMode();
  const Token &previous = tokens[bracket - (bracket > 0)];
  StringRef word = previous.range.in(tree.text);
  if (tokens[bracket].is('<') && previous.kind == Token::AliasName &&
      !llvm::binary_search(getUpstreamDialects(),
                           word.drop_front().split('.').first))
    return Mode::Opaque;
  if (outer >= Mode::Verbatim)
    return outer;
  if (!tree.findPartner(bracket))
    return Mode::Verbatim;
  if (tokens[bracket].is('<'))
    return llvm::is_contained({"memref", "tensor", "vector", "complex", "tuple",
                               "array", "dense", "strided", "affine_map",
                               "affine_set", "#gpu.loop_dim_map"},
                              word) ||
                   (tokens[bracket + 1].is('{') && statement &&
                    tree.isGeneric(*statement))
               ? Mode::Regular
               : Mode::Verbatim;
  // A complex element is printed as `(1.0,2.0)`.
  if (tokens[bracket].is('(') &&
      (word == "loc" || llvm::any_of(open, [&](const Bracket &each) {
         return each.token > 0 && tree.spell(each.token - 1) == "dense";
       })))
    return Mode::Verbatim;
  // The braces of other dialects need not hold a dictionary.
  if (tokens[bracket].is('{') && tokens[bracket + 2].is('=') &&
      !isDownstreamName(name) && !printsRunsOfSpaces(name))
    return Mode::Regular;
  return outer;
}

void Spacing::pass(size_t token) {
  const Token &each = tokens[token];
  if (each.kind != Token::Punctuation)
    return;
  hasType |=
      each.is(':') && open.empty() && statement && token > statement->name;
  std::optional<size_t> partner = tree.findPartner(token);
  if (partner && *partner < token) {
    while (!open.empty() && open.back().token >= *partner)
      open.pop_back();
  } else if (isOpener(each) && (partner || !tokens[token + 1].is('='))) {
    bool isAffine = !open.empty() && open.back().isAffine;
    if (each.is('<'))
      isAffine = token > 0 && tree.spell(token - 1).starts_with("affine_");
    else if (each.is('[') && open.empty())
      isAffine = name.starts_with("affine.");
    // Deeper brackets take the mode of those around them.
    constexpr size_t maxTracked = 64;
    if (open.size() < maxTracked)
      open.push_back({token, getModeInside(token), isAffine});
  }
}

/// Whether it is the `+`, `-` or `*` between two terms.
bool Spacing::isAffineOperator(size_t token) const {
  const Token &each = tokens[token], &previous = tokens[token - 1];
  if (!each.is('+') && !each.is('-') && !each.is('*'))
    return false;
  return previous.is(')') || previous.kind == Token::Number ||
         previous.kind == Token::ValueName ||
         (previous.kind == Token::Word &&
          !llvm::is_contained({"mod", "floordiv", "ceildiv"},
                              tree.spell(token - 1)));
}

std::optional<size_t> Spacing::getWidthBeforeColon(size_t token) const {
  const Token &previous = tokens[token - 1];
  if (!statement)
    return open.size() <= 1 ? std::optional<size_t>(0) : std::nullopt;
  if (token < statement->name)
    return 0;
  // A word may be a key, as in `offset: [0]`, and a block's name a label.
  if (previous.kind == Token::Word || previous.kind == Token::BlockName)
    return std::nullopt;
  if (open.empty() || isIn('{') || (isIn('<') && open.back().isAffine))
    return 1;
  if (!isIn('('))
    return std::nullopt;
  size_t before = open.back().token - 1;
  if (tokens[before].kind == Token::SymbolName && isFunctionName(name))
    return 0;
  if (tokens[before].kind == Token::BlockName ||
      llvm::is_contained({"ins", "outs", "scf.reduce"}, tree.spell(before)))
    return 1;
  return std::nullopt;
}

std::optional<size_t> Spacing::getWidthBeforeParenthesis(size_t token) const {
  const Token &previous = tokens[token - 1];
  if (previous.kind == Token::SymbolName || previous.kind == Token::BlockName ||
      (statement && tree.isGeneric(*statement) && token == statement->name + 1))
    return 0;
  if (previous.kind != Token::Word || !open.empty())
    return std::nullopt;
  return llvm::StringSwitch<std::optional<size_t>>(tree.spell(token - 1))
      .Cases({"scf.parallel", "scf.forall", "scf.while", "affine.parallel"}, 1)
      .Cases({"to", "step", "in", "init"}, 1)
      .Cases({"memref.alloc", "memref.alloca", "tensor.empty", "scf.reduce"}, 0)
      .Cases({"ins", "outs", "iter_args", "shared_outs", "blocks", "threads"},
             0)
      .Default(std::nullopt);
}

/// What a regular printer writes. Nothing where that may be no space or one.
std::optional<size_t> Spacing::getPrintedWidth(size_t token) const {
  const Token &next = tokens[token], &previous = tokens[token - 1];
  auto isPaired = [&](size_t bracket) { return tree.findPartner(bracket); };
  // `>=`, `<=` and `==` are two tokens each, and so is `::`.
  auto isComparing = [&](size_t index) {
    const Token &each = tokens[index];
    return each.is('=') || ((each.is('<') || each.is('>')) && !isPaired(index));
  };
  if ((next.is('=') && isComparing(token - 1)) ||
      (previous.is('<') && next.is('=')) || (previous.is('-') && next.is('>')))
    return std::nullopt;
  if (next.is(':') && (previous.is(':') || tokens[token + 1].is(':')))
    return std::nullopt;
  if (next.is(',') || next.is(')') || next.is(']') ||
      (next.is('>') && isPaired(token)) || previous.is('(') ||
      previous.is('[') || (previous.is('<') && isPaired(token - 1)))
    return 0;
  if ((previous.is('{') && !next.is('-')) || next.is('}'))
    return previous.is('-') ? std::nullopt : std::optional<size_t>(0);
  if (previous.is(':')) {
    if (token >= 2 && tokens[token - 2].is(':'))
      return std::nullopt;
    return statement && token < statement->name ? 0 : 1;
  }
  if (previous.is(',') || previous.is('=') || next.is('=') ||
      previous.kind == Token::Arrow || next.kind == Token::Arrow ||
      next.is('{'))
    return 1;
  if (next.is(':'))
    return getWidthBeforeColon(token);
  if (!open.empty() && open.back().isAffine &&
      (isAffineOperator(token) || isAffineOperator(token - 1) ||
       isComparing(token)))
    return 1;
  if (next.is('('))
    return getWidthBeforeParenthesis(token);
  if (next.is('[') && previous.kind == Token::ValueName &&
      (name.ends_with(".load") || name.ends_with(".store")))
    return 0;
  if (open.empty() && next.kind != Token::Punctuation &&
      (previous.kind != Token::Punctuation || isPaired(token - 1)))
    return 1;
  return std::nullopt;
}

/// Whether a printer that is not regular may have put `blanks` before `token`.
bool Spacing::mayBePrinted(size_t token, StringRef blanks) const {
  const Token &next = tokens[token], &previous = tokens[token - 1];
  if (printsRunsOfSpaces(name))
    return true;
  bool followsTerm = previous.kind == Token::ValueName ||
                     previous.kind == Token::Number || previous.is(')') ||
                     previous.is(']') || previous.is('}') || previous.is('>');
  if (blanks.empty())
    return !previous.is(',') &&
           !(open.empty() && (next.is(':') ? followsTerm : previous.is(':'))) &&
           !(open.empty() &&
             (next.kind == Token::Arrow || previous.kind == Token::Arrow));
  if (next.is(','))
    return !followsTerm;
  if (blanks.size() > 1 && next.kind != Token::Punctuation &&
      next.kind != Token::Arrow &&
      (previous.is(':') || previous.kind == Token::Arrow ||
       (previous.is(',') && next.kind == Token::ValueName)))
    return false;
  constexpr size_t mostSpaces = 3;
  return blanks.size() <= mostSpaces;
}

static bool holdsOnlySpaces(StringRef blanks) {
  return llvm::all_of(blanks, [](char c) { return c == ' '; });
}

std::optional<size_t> Spacing::getWidth(size_t token, bool opensRegion) const {
  Mode current = getMode();
  if (current >= Mode::Verbatim)
    return std::nullopt;
  StringRef blanks = tree.getTrivia(token).in(tree.text);
  if (current == Mode::Lenient && token > statement->name &&
      !(opensRegion && blanks.empty() && !tokens[token - 1].is('=')) &&
      holdsOnlySpaces(blanks) && mayBePrinted(token, blanks))
    return std::nullopt;
  if (blanks == "  " && ((name == "scf.for" && tokens[token].is(':')) ||
                         (name == "scf.reduce" && tree.spell(token) == "loc") ||
                         (name == "linalg.generic" && tokens[token].is('{') &&
                          tokens[token - 1].is('='))))
    return std::nullopt;
  return getPrintedWidth(token).value_or(!blanks.empty());
}

bool Spacing::keepsTrailing(size_t token, StringRef blanks) const {
  if (!statement || !holdsOnlySpaces(blanks) || tokens[token].is('{'))
    return false;
  if (name == "scf.reduce")
    return token == statement->name && blanks.size() == 1;
  if (mode != Mode::Lenient || printsRunsOfSpaces(name))
    return mode == Mode::Lenient;
  // Few printers go on after the types, but that of `llvm.insertvalue` does.
  bool endsWithTypes = isDownstreamName(name) || name.starts_with("linalg.") ||
                       (name.starts_with("gpu.") && name != "gpu.launch_func");
  return blanks.size() <= 2 && !(hasType && endsWithTypes);
}
