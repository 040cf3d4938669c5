//===- SeparateReductions.cpp - scf.reduce as MLIR 17 writes it -----------===//
//
//   scf.reduce(%a) : f32 { ... }
//   scf.reduce(%b) : i32 { ... }
//   scf.yield
//
// becomes
//
//   scf.reduce(%a, %b : f32, i32) { ... }, { ... }
//
//===----------------------------------------------------------------------===//

#include "core/text/recovery/OtherSyntaxFinder.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

using llvm::formatv;

static constexpr unsigned mergedReductionsSince = 18;

/// Gives new names to those values of a reduction that the rest of its loop
/// defines again, since the reduction will move below them.
std::vector<TextEdit>
OtherSyntaxFinder::renameClashes(const Statement &reduce) {
  llvm::StringSet<> later;
  for (const Statement *each : reduce.parent->regions.front().body)
    if (each->first > reduce.first)
      for (unsigned result : each->results)
        later.insert(tree.spell(tree.definitions[result].token));
  llvm::StringMap<std::string> names;
  std::vector<TextEdit> edits;
  for (size_t token : llvm::seq(reduce.regions.front().open, reduce.end)) {
    StringRef name = tree.spell(token).split('#').first;
    if (!later.contains(name))
      continue;
    auto [entry, isNew] = names.try_emplace(name);
    if (isNew)
      entry->second = makeName(name, "reduced");
    size_t begin = tree.tokens[token].range.begin;
    edits.push_back({{begin, begin + name.size()}, entry->second});
  }
  return edits;
}

/// An scf.reduce for each value, anywhere in the body, and then an scf.yield,
/// became one scf.reduce that ends the body.
void OtherSyntaxFinder::mergeReductions(const Statement &loop) {
  if (loop.regions.size() != 1 || loop.regions.front().body.empty())
    return;
  ArrayRef<Statement *> body = loop.regions.front().body;
  auto isCalled = [&](const Statement *each, StringRef name) {
    auto [dialect, op] = tree.getName(*each).split('.');
    return op == name && (dialect == "scf" || dialect == "loop");
  };
  const Statement *yield =
      isCalled(body.back(), "yield") ? body.consume_back() : nullptr;
  auto reductions = llvm::filter_to_vector(body, [&](const Statement *each) {
    return isCalled(each, "reduce") && each->regions.size() == 1 &&
           each->regions.front().open > each->name + 5 &&
           tree.tokens[each->name + 4].is(':');
  });
  if (reductions.empty() && yield)
    add(*yield, mergedReductionsSince,
        "scf.reduce ends an scf.parallel, and not scf.yield,",
        {{tree.tokens[yield->name].range, "scf.reduce"}});
  if (reductions.empty())
    return;

  std::vector<TextEdit> edits;
  auto getRestOfLine = [&](size_t offset) {
    return text.slice(offset, text.find_first_of("\r\n", offset));
  };
  auto remove = [&](const Statement &statement) {
    TextRange range = tree.getRange(statement);
    // What follows must not join the line above, which may end in a comment.
    if (!getRestOfLine(range.end).trim().empty())
      return edits.push_back({range, ""});
    StringRef before = text.take_front(range.begin).rtrim(" \t");
    before.consume_back("\n");
    before.consume_back("\r");
    edits.push_back({{before.size(), range.end}, ""});
  };
  const Statement *kept =
      reductions.back() == body.back() ? body.back() : nullptr;
  SmallVector<StringRef> values, types;
  std::string moved;
  // The new op has no place for whatever else the old ones hold.
  bool holdsMore =
      yield && (!yield->uses.empty() ||
                (!tree.isGeneric(*yield) && yield->end > yield->first + 1));
  for (const Statement *reduce : reductions) {
    const Statement::Region &region = reduce->regions.front();
    values.push_back(tree.spell(reduce->name + 2));
    types.push_back(tree.getRange(reduce->name + 5, region.open).in(text));
    if (reduce == kept)
      break;
    holdsMore |= reduce->first < reduce->name || region.close + 1 < reduce->end;
    // What moves takes the fixes inside it along.
    TextRange range = tree.getRange(region.open, region.close + 1);
    std::vector<TextEdit> inner = renameClashes(*reduce);
    for (const OtherSyntax &other : found)
      if (reduce->holds(*other.statement)) {
        llvm::append_range(inner, other.edits);
        holdsMore |= other.losesText;
      }
    moved += (moved.empty() ? "" : ", ") + applyInside(range, inner);
    remove(*reduce);
  }
  std::string head = formatv("({0} : {1}) {2}", llvm::join(values, ", "),
                             llvm::join(types, ", "), moved);
  if (kept) {
    edits.push_back({{tree.tokens[kept->name].range.end,
                      tree.tokens[kept->regions.front().open].range.begin},
                     head + (moved.empty() ? "" : ", ")});
    if (yield)
      remove(*yield);
  } else if (yield) {
    edits.push_back({tree.getRange(*yield), "scf.reduce" + head});
  } else {
    size_t end = tree.getRange(*body.back()).end;
    std::string separator = " ";
    // A comment stays with its op.
    if (StringRef rest = getRestOfLine(end); rest.ltrim().starts_with("//")) {
      end += rest.size();
      separator = text.substr(end).starts_with("\r\n") ? "\r\n" : "\n";
      separator.append(tree.tokens[body.back()->first].indent, ' ');
    }
    edits.push_back({{end, end}, separator + "scf.reduce" + head});
  }
  add(*reductions.front(), mergedReductionsSince,
      "one scf.reduce takes all values, and ends the scf.parallel,",
      std::move(edits));
  found.back().losesText |= holdsMore;
}
