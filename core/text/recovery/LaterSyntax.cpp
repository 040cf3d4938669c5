//===- LaterSyntax.cpp - Errors that look like a later release ------------===//

#include "core/text/recovery/LaterSyntax.h"
#include "core/text/dialects/Reference.h"
#include "core/text/recovery/DefinedOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

bool loopmap::isOfGrowingDialect(StringRef name) {
  return llvm::is_contained({"acc", "amdgpu", "llvm", "nvgpu", "nvvm", "omp",
                             "rocdl", "spirv", "tosa", "xegpu", "xevm"},
                            name.ltrim("#!").split('.').first);
}

/// Whether `word` is neither a slip for one of `known`, nor still being typed.
static bool isUnlikeAll(StringRef word, ArrayRef<StringRef> known) {
  return findNearMiss(word, known).empty() &&
         llvm::none_of(known, [&](StringRef each) {
           return each.starts_with_insensitive(word);
         });
}

StringRef loopmap::findLaterValue(const SyntaxTree &tree, size_t offset,
                                  StringRef message) {
  if (!message.contains("unknown ") ||
      !(message.contains(" type") || message.contains(" attribute")))
    return "";
  // The error is at the name or just after it.
  size_t token = tree.findToken(offset);
  if (token > 0 && tree.tokens[token].kind != Token::AliasName)
    --token;
  StringRef name = tree.spell(token);
  auto [dialect, mnemonic] = name.split('.');
  if (tree.tokens[token].kind != Token::AliasName || mnemonic.empty() ||
      !(isOfGrowingDialect(name) || name == "!gpu.named_barrier") ||
      !message.contains(mnemonic))
    return "";
  SmallVector<StringRef> known;
  for (const ReferenceEntry &entry : listReferences((dialect + ".").str()))
    known.push_back(entry.name);
  return isUnlikeAll(name, known) ? name : "";
}

static bool isLaterCase(StringRef word, StringRef op, StringRef message) {
  auto [before, list] = message.split(" to be one of: ");
  if (list.empty())
    list = message.split("following enum values").second.split('[').second;
  // `expected ::mlir::NVVM::MemScopeKind`
  std::string owner = before.split("::mlir::").second.split(':').first.lower();
  return !list.empty() && isOfGrowingDialect(owner.empty() ? op : owner) &&
         isUnlikeAll(word, llvm::to_vector(llvm::split(list.rtrim(']'), ", ")));
}

/// The attribute of `op` that a keyword stands for, in either style of name.
static StringRef findOwnAttribute(RegisteredOperationName op, StringRef word) {
  auto fold = [](StringRef name) {
    std::string folded = name.lower();
    llvm::erase(folded, '_');
    return folded;
  };
  for (StringAttr name : op.getAttributeNames())
    if (fold(name) == fold(word))
      return name;
  return "";
}

/// Whether MLIR 22 wants `true` where a later release has the bare name.
static bool isBooleanAttribute(RegisteredOperationName op, StringRef name) {
  std::optional<ReferenceEntry> entry = findReference(op.getStringRef());
  const ReferenceEntry::Part *part = entry ? entry->findPart(name) : nullptr;
  return part && (part->summary.starts_with("bool") ||
                  part->summary.starts_with("1-bit"));
}

/// Puts `a = 1, flag b([2])`, or the same between `<` and `>`, in braces.
static std::optional<Patch> putInBraces(const SyntaxTree &tree, size_t first,
                                        size_t end,
                                        RegisteredOperationName op) {
  bool isBracketed = tree.tokens[first].is('<');
  if (isBracketed && tree.tokens[first + 1].is('{'))
    return Patch{tree.getRange(first, tree.skipGroup(first)),
                 tree.getRange(first + 1, tree.skipGroup(first + 1))
                     .in(tree.text)
                     .str()};
  SmallVector<std::string> entries;
  size_t done = first + isBracketed;
  while (done < end) {
    size_t key = done + tree.tokens[done].is(',');
    StringRef name = findOwnAttribute(op, tree.spell(key));
    if (key >= end || name.empty())
      break;
    done = key + 1;
    if (tree.tokens[done].is('(')) {
      done = tree.skipGroup(done);
      entries.push_back(
          (name + " = " +
           tree.getRange(key + 2, std::max(key + 2, done - 1)).in(tree.text))
              .str());
      continue;
    }
    if (tree.tokens[done].is('=')) {
      done = tree.skipGroup(done + 1 + tree.tokens[done + 1].is('-'));
      if (tree.tokens[done].is('<') && !tree.tokens[done - 1].is('>'))
        done = tree.skipGroup(done);
    }
    StringRef value = tree.getRange(key + 1, done).in(tree.text);
    if (value.empty() && isBooleanAttribute(op, name))
      value = "= true";
    entries.push_back((name + " " + value).str());
  }
  if (done > end || (isBracketed && done + 1 != tree.skipGroup(first)))
    return std::nullopt;
  done += isBracketed;
  // The op's other attributes.
  if (done + 1 < end && tree.tokens[done].is('{') &&
      tree.tokens[done + 2].is('=')) {
    entries.push_back(
        tree.getRange(done + 1, tree.skipGroup(done) - 1).in(tree.text).str());
    done = tree.skipGroup(done);
  }
  return Patch{tree.getRange(first, done),
               " {" + llvm::join(entries, ", ") + "}"};
}

/// Whether the clause at `key` is whole: a flag, or a name with a value.
static bool isWholeClause(const SyntaxTree &tree, const Statement &statement,
                          size_t key) {
  const Token &next = tree.tokens[key + 1], &value = tree.tokens[key + 2];
  // A lone name right after the op's is a placeholder, as in a signature.
  if (!next.is('=') && !next.is('('))
    return key > statement.name + 1 || !(next.is(',') || next.is(':'));
  return key + 2 < statement.end &&
         (next.is('=') || tree.findPartner(key + 1)) &&
         (value.kind != Token::Punctuation ||
          StringRef("-[<{(").contains(value.character));
}

std::optional<LaterSyntax> loopmap::findLaterSyntax(const SyntaxTree &tree,
                                                    const Statement &statement,
                                                    size_t offset,
                                                    StringRef message,
                                                    MLIRContext &context) {
  StringRef name = tree.getName(statement);
  std::optional<RegisteredOperationName> op =
      RegisteredOperationName::lookup(name, &context);
  size_t first = tree.findToken(offset), end = tree.findLocation(statement);
  if (!op || first <= statement.name || first >= end)
    return std::nullopt;
  if (tree.tokens[first].kind == Token::Word &&
      isLaterCase(tree.spell(first), name, message))
    return LaterSyntax{tree.tokens[first].range, message.str()};

  size_t key =
      first + (tree.tokens[first].is('<') || tree.tokens[first].is(','));
  key += key > first && tree.tokens[key].is('{');
  if (tree.isGeneric(statement) || key >= end ||
      tree.findOpener(first, statement.name) ||
      tree.tokens[key].kind != Token::Word ||
      findOwnAttribute(*op, tree.spell(key)).empty() ||
      !isWholeClause(tree, statement, key))
    return std::nullopt;
  return LaterSyntax{
      tree.tokens[key].range,
      llvm::formatv("'{0}' takes its '{1}' in braces, and not like this", name,
                    findOwnAttribute(*op, tree.spell(key))),
      putInBraces(tree, first, end, *op)};
}
