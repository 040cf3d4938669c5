//===- TypedPointers.cpp - LLVM's pointers as MLIR 17 writes them ---------===//
//
//   llvm.load %p : !llvm.ptr<f32, 3>
//
// becomes
//
//   llvm.load %p : !llvm.ptr<3> -> f32
//
//===----------------------------------------------------------------------===//

#include "core/text/recovery/MaskedText.h"
#include "core/text/recovery/OtherSyntaxFinder.h"

using namespace loopmap;

static constexpr unsigned opaquePointersSince = 18;

/// Leaves each pointer among the tokens only its address space.
std::vector<TextEdit> OtherSyntaxFinder::makePointersOpaque(size_t first,
                                                            size_t end) const {
  std::vector<TextEdit> edits;
  // The types in an LLVM type may leave out their `!llvm.`.
  size_t llvmTypeEnd = tree.tokens[first - 1].is('<') ? end : 0;
  for (size_t token = first; token < end; ++token) {
    if (size_t next = skipForeignValue(tree, token, context); next > token) {
      token = next - 1;
      continue;
    }
    StringRef word = tree.spell(token);
    size_t after = tree.skipGroup(token + 1);
    if (word.starts_with("!llvm."))
      llvmTypeEnd = std::max(llvmTypeEnd, after);
    if ((word != "!llvm.ptr" && (word != "ptr" || token >= llvmTypeEnd)) ||
        !tree.tokens[token + 1].is('<') || after < token + 4 ||
        tree.tokens[token + 2].kind == Token::Number)
      continue;
    edits.push_back({tree.getRange(token + 1, after),
                     tree.tokens[after - 3].is(',')
                         ? ("<" + tree.spell(after - 2) + ">").str()
                         : ""});
    token = after - 1;
  }
  return edits;
}

/// Whether the token is in the first type after the op's `:`.
bool OtherSyntaxFinder::isInFirstType(const Statement &statement,
                                      size_t token) const {
  size_t colon = statement.name;
  while (colon < statement.end && !tree.tokens[colon].is(':'))
    colon = tree.skipGroup(colon);
  size_t type = colon + (tree.tokens[colon + 1].is('(') ? 2 : 1);
  return type < token && token < tree.skipGroup(type + 1) &&
         tree.tokens[type + 1].is('<');
}

/// An op that took its element type from its pointer must then name it.
void OtherSyntaxFinder::eraseTypesOfPointers(const Statement &statement) {
  std::vector<TextEdit> edits;
  size_t first = statement.name + 1;
  for (const Statement::Region &region : statement.regions)
    llvm::append_range(
        edits,
        makePointersOpaque(std::exchange(first, region.close), region.open));
  llvm::append_range(edits, makePointersOpaque(first, statement.end));
  if (edits.empty())
    return;

  size_t open = tree.findToken(edits.front().range.begin),
         close = tree.skipGroup(open) - 1;
  StringRef name = tree.getName(statement),
            what = "an LLVM pointer has no element type";
  // If the address has an alias as its type, no other pointer tells what it
  // points to.
  if (llvm::is_contained({"llvm.load", "llvm.store", "llvm.getelementptr"},
                         name) &&
      !isInFirstType(statement, open))
    return add(statement, opaquePointersSince, what, {});
  size_t end = tree.tokens[close - 2].is(',') ? close - 2 : close;
  std::string element = applyInside(tree.getRange(open + 1, end),
                                    makePointersOpaque(open + 1, end));
  if (llvm::is_contained({"array", "func", "ptr", "struct"},
                         tree.spell(open + 1)))
    element.insert(0, "!llvm.");
  size_t pointer = tree.tokens[open - 1].range.begin;
  if (name == "llvm.load")
    edits.back().text += " -> " + element;
  else if (name == "llvm.store")
    edits.insert(edits.begin(), {{pointer, pointer}, element + ", "});
  else if (name == "llvm.getelementptr")
    edits.push_back(
        {{getHead(statement).end, getHead(statement).end}, ", " + element});
  add(statement, opaquePointersSince, what, std::move(edits));
  // The alias may be all that tells an op the element type of its address.
  if (tree.tokens[statement.name].kind == Token::AliasName &&
      !tree.spell(statement.name + 2).starts_with("!llvm.struct"))
    found.back().losesText = true;
}
