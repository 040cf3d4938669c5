//===- Releases.cpp - How other releases of MLIR write an op --------------===//

#include "core/text/recovery/Releases.h"
#include "core/text/recovery/MaskedText.h"
#include "core/text/recovery/OtherSyntaxFinder.h"

#include "mlir/IR/MLIRContext.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace loopmap;

using llvm::formatv;

namespace {
struct ChangedOp {
  unsigned release;
  StringRef ops, what, pattern, update, unless, newPattern, downgrade;
};

} // namespace

static constexpr RenamedOp renamedOps[] = {
#define RENAMED(...) {__VA_ARGS__},
#include "core/text/recovery/Releases.def"
};

static constexpr ChangedOp changedOps[] = {
#define CHANGED(...) {__VA_ARGS__},
#include "core/text/recovery/Releases.def"
};

/// These take more than a pattern.
static constexpr unsigned outputShapeSince = 19, alignedViewSince = 21,
                          noElementAccessSince = 22;

/// Replaces every match, which is one for a pattern that starts with `^`.
static std::string replaceMatches(std::string text, StringRef pattern,
                                  StringRef replacement) {
  int maxMatches = pattern.starts_with('^') ? 1 : 64;
  llvm::Regex regex(pattern);
  for (int count = 0; count < maxMatches && regex.match(text); ++count)
    text = regex.sub(replacement, text);
  return text;
}

size_t OtherSyntaxFinder::findHeadEnd(const Statement &statement) const {
  return statement.regions.empty() ? tree.findLocation(statement)
                                   : statement.regions.front().open;
}

TextRange OtherSyntaxFinder::getHead(const Statement &statement) const {
  return tree.getRange(statement.name, findHeadEnd(statement));
}

/// Whether the edits change a comment, or take out a comment, a location,
/// attributes or a region that they do not put back.
bool OtherSyntaxFinder::losesText(ArrayRef<TextEdit> edits) const {
  auto countAdded = [&](StringRef mark) {
    int64_t count = 0;
    for (const TextEdit &edit : edits)
      count += int64_t(StringRef(edit.text).count(mark)) -
               int64_t(edit.range.in(text).count(mark));
    return count;
  };
  return countAdded("//") != 0 || countAdded("loc(") < 0 ||
         countAdded("{") < 0 ||
         llvm::any_of(
             edits,
             [&](const TextEdit &edit) {
               std::optional<TextRange> comment =
                   tree.findComment(edit.range.begin);
               return comment && edit.range.begin < comment->end;
             });
}

std::string OtherSyntaxFinder::applyInside(TextRange range,
                                           std::vector<TextEdit> edits) const {
  for (TextEdit &edit : edits)
    edit.range = {edit.range.begin - range.begin, edit.range.end - range.begin};
  return applyEdits(range.in(text), edits);
}

void OtherSyntaxFinder::add(const Statement &statement, unsigned release,
                            const Twine &what, std::vector<TextEdit> edits) {
  bool isNewer = release > ownRelease;
  std::string message = formatv("{0} since MLIR {1}", what.str(), release);
  if (isNewer)
    message += formatv(", which is newer than Loopmap's {0}", ownRelease);
  bool isLossy = losesText(edits);
  found.push_back(
      {&statement,
       isNewer ? Releases{release, newestRelease} : Releases{0, release - 1},
       tree.tokens[statement.name].range, std::move(message), std::move(edits),
       formatv("Write it as MLIR {0} does", ownRelease), isLossy});
}

/// `name` holds the current name of an op that was of `std` or `loop`.
std::optional<RenamedOp>
OtherSyntaxFinder::findRename(const Statement &statement, std::string &name) {
  StringRef op = tree.getName(statement), parent;
  if (statement.parent)
    parent = tree.getName(*statement.parent);
  // In a function's own body, MLIR still takes these for ops of `func`.
  bool namesSymbol = tree.tokens[statement.name + 1].kind == Token::SymbolName;
  if (op == "return" || (op == "constant" && namesSymbol) ||
      (op.starts_with("call") && parent.ends_with("func")))
    return std::nullopt;
  op.consume_front("std.");
  for (const RenamedOp &row : renamedOps)
    if (row.old == op)
      return row;

  SmallVector<std::pair<StringRef, unsigned>> dialects;
  if (op.consume_front("loop."))
    dialects = {{"scf", 11}};
  else if (!op.empty() && !op.contains('.'))
    dialects = {{"func", 15},
                {"arith", op == "select" ? 15 : 14},
                {"memref", 13},
                {"cf", 15},
                {"math", 13}};
  for (auto [dialect, release] : dialects) {
    context.getOrLoadDialect(dialect);
    name = (dialect + "." + op).str();
    if (context.isOperationRegistered(name))
      return RenamedOp{release, op, name};
  }
  return std::nullopt;
}

void OtherSyntaxFinder::matchRows(const Statement &statement, StringRef name) {
  TextRange head = getHead(statement);
  StringRef written = head.in(text);
  std::optional<MaskedText> masked;
  bool hasMatched = false;
  for (const ChangedOp &row : changedOps) {
    // Few ops get as far as a regular expression.
    if (!(row.ops == "*"
              ? written.contains("dl_entry<") || written.contains("opaque<") ||
                    written.contains("<constant>")
              : llvm::is_contained(llvm::split(row.ops, ' '), name)))
      continue;
    if (!masked)
      masked.emplace(tree, statement.name, findHeadEnd(statement), context);
    StringRef syntax = masked->getText();
    if ((!row.unless.empty() && syntax.contains(row.unless)) ||
        (row.update.empty() && hasMatched) ||
        !llvm::Regex(row.pattern).match(syntax))
      continue;
    hasMatched = true;
    if (row.update.empty())
      return add(statement, row.release, row.what, {});
    std::optional<std::string> updated =
        masked->unmask(replaceMatches(syntax.str(), row.pattern, row.update));
    if (!updated)
      return add(statement, row.release, row.what, {});
    auto [range, replacement] = findDifference(written, *updated);
    add(statement, row.release, row.what,
        {{{head.begin + range.begin, head.begin + range.end},
          replacement.str()}});
  }
}

void OtherSyntaxFinder::addOutputShape(const Statement &statement) {
  TextRange head = getHead(statement);
  StringRef written = head.in(text);
  size_t groupsEnd = written.take_front(written.find(':')).rfind(']');
  if (written.contains("output_shape") || groupsEnd == StringRef::npos ||
      !written.contains("into"))
    return;
  SmallVector<StringRef> sizes;
  StringRef shape = written.rsplit("into").second.split('<').second;
  for (; !shape.empty() && llvm::isDigit(shape.front());
       shape = shape.split('x').second)
    sizes.push_back(shape.split('x').first);
  std::vector<TextEdit> edits;
  // A dynamic size would take ops to compute, and an alias hides the shape.
  if (size_t at = head.begin + groupsEnd + 1;
      !sizes.empty() && !shape.starts_with('?'))
    edits = {{{at, at}, " output_shape [" + llvm::join(sizes, ", ") + "]"}};
  add(statement, outputShapeSince, "expand_shape needs an output_shape",
      std::move(edits));
}

/// A name like that of `value`, which no other value has.
std::string OtherSyntaxFinder::makeName(StringRef value, StringRef suffix) {
  if (valueNames.empty())
    for (const ValueDefinition &definition : tree.definitions)
      valueNames.insert(tree.spell(definition.token));
  value = value.split('#').first.drop_front();
  // A name that starts with a digit must be all digits.
  std::string stem = (value.empty() || llvm::isDigit(value.front())
                          ? "%" + suffix + value
                          : "%" + value + "_" + suffix)
                         .str();
  std::string name = stem;
  for (unsigned number = 1; !valueNames.insert(name).second; ++number)
    name = stem + "_" + std::to_string(number);
  return name;
}

StringRef OtherSyntaxFinder::resolveTypeAlias(StringRef type) const {
  for (const Statement *alias : llvm::reverse(tree.top.body))
    if (tree.spell(alias->name) == type && alias->name + 2 < alias->end)
      type = tree.getRange(alias->name + 2, alias->end).in(text);
  return type;
}

/// `vector.extractelement %v[%i : i32] : vector<4xf32>` becomes a cast of `%i`,
/// and `vector.extract %v[%i_index] : f32 from vector<4xf32>`.
void OtherSyntaxFinder::replaceElementAccess(const Statement &statement,
                                             bool isInsertion) {
  StringRef current = isInsertion ? "vector.insert" : "vector.extract";
  std::string what = formatv("'{0}' takes the place of '{0}element'", current);
  size_t open = statement.name + (isInsertion ? 4 : 2),
         end = tree.findLocation(statement);
  if (tree.isGeneric(statement) || open >= end || !tree.tokens[open].is('['))
    return add(statement, noElementAccessSince, what, {});
  size_t close = tree.skipGroup(open) - 1, colon = close + 1;
  if (tree.tokens[colon].is('{'))
    colon = tree.skipGroup(colon);
  StringRef element = resolveTypeAlias(tree.getRange(colon + 1, end).in(text));
  bool hasPosition = close == open + 4 && tree.tokens[open + 2].is(':');
  if (!tree.tokens[colon].is(':') || (!hasPosition && close != open + 1) ||
      !element.consume_front("vector<") || !element.consume_back(">"))
    return add(statement, noElementAccessSince, what, {});
  if (hasPosition)
    element = element.split('x').second.trim();

  std::vector<TextEdit> edits;
  std::string position = hasPosition ? tree.spell(open + 1).str() : "";
  if (StringRef type = tree.spell(open + 3); hasPosition && type != "index") {
    // A position is never negative, and a narrow one may use its highest bit.
    std::string cast = makeName(position, "index");
    size_t begin = tree.getRange(statement).begin;
    const Token &first = tree.tokens[statement.first];
    edits.push_back(
        {{begin, begin},
         formatv("{0} = arith.index_castui {1} : {2} to index{3}{4}", cast,
                 position, type, first.startsLine ? "\n" : " ",
                 text.slice(begin - first.indent, begin))});
    position = cast;
  }
  edits.push_back({tree.tokens[statement.name].range, current.str()});
  if (hasPosition)
    edits.push_back({tree.getRange(open + 1, close), position});
  size_t type = tree.tokens[colon + 1].range.begin;
  edits.push_back(
      {{type, type}, (element + (isInsertion ? " into " : " from ")).str()});
  add(statement, noElementAccessSince, what, std::move(edits));
}

void OtherSyntaxFinder::visit(const Statement &statement) {
  if (statement.name == statement.end)
    return;
  std::string storage;
  StringRef written = tree.getName(statement), name = written;
  if (std::optional<RenamedOp> row = findRename(statement, storage)) {
    size_t begin = written.data() - text.data();
    add(statement, row->release,
        formatv("'{0}' is called '{1}'", written, row->current),
        {{{begin, begin + written.size()}, row->current.str()}});
    found.back().title = ("Rename to " + row->current).str();
    name = row->current;
  }
  written.consume_front("std.");
  matchRows(statement, written);
  eraseTypesOfPointers(statement);
  if (name == "vector.extractelement" || name == "vector.insertelement")
    replaceElementAccess(statement, name == "vector.insertelement");
  if (tree.isGeneric(statement))
    return;
  if (name.ends_with(".expand_shape"))
    addOutputShape(statement);
  else if (name == "scf.parallel")
    mergeReductions(statement);
}

std::vector<OtherSyntax>
loopmap::findOtherSyntax(const SyntaxTree &tree, MLIRContext &context,
                         function_ref<bool(const Statement &)> isForeign) {
  OtherSyntaxFinder finder(tree, context);
  // A loop comes after what it holds.
  for (const Statement &statement : llvm::reverse(tree.all))
    if (!isForeign(statement))
      finder.visit(statement);
  llvm::stable_sort(finder.found,
                    [](const OtherSyntax &a, const OtherSyntax &b) {
                      return a.range < b.range;
                    });
  return std::move(finder.found);
}

std::string loopmap::writeForRelease(StringRef printed, unsigned release) {
  if (release >= ownRelease)
    return printed.str();
  SmallVector<std::string> lines(llvm::split(printed, '\n'));
  auto replace = [&](StringRef pattern, StringRef replacement) {
    llvm::Regex regex(pattern);
    for (std::string &line : lines)
      line = regex.sub(replacement, line);
  };
  for (const ChangedOp &row : changedOps)
    if (release < row.release && !row.newPattern.empty())
      replace(row.newPattern, row.downgrade);
  for (const RenamedOp &row : renamedOps)
    if (release < row.release)
      replace("^( *(%[^=]*= )?)" + llvm::Regex::escape(row.current) + " ",
              ("\\1" + row.old + " ").str());
  if (release < outputShapeSince)
    replace(R"((expand_shape .*) output_shape \[[^]]*\])", R"(\1)");
  // The op had no result. Its line must stay one line.
  if (release < alignedViewSince)
    replace(
        R"(^( *)(%[^ ]+) = (memref.assume_alignment (%[^,]+),[^:]*: (.*))$)",
        R"(\1\3  \2 = memref.cast \4 : \5 to \5)");
  return llvm::join(lines, "\n");
}
