//===- Documentation.cpp - MLIR's own documentation, at the cursor --------===//

#include "core/features/ide/Documentation.h"
#include "core/features/ide/Markdown.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace loopmap;

using ReferencePart = ReferenceEntry::Part;

std::optional<ReferenceEntry>
loopmap::findOpReference(const DialectCatalog &catalog, StringRef name) {
  if (name.contains('.'))
    return catalog.findReference(name);
  return findReference(
      ((name == "module" ? "builtin." : "func.") + name).str());
}

//===----------------------------------------------------------------------===//
// Markdown
//===----------------------------------------------------------------------===//

/// A summary has code spans, but its angle brackets are no HTML.
static std::string escapeSummary(StringRef summary) {
  std::string escaped;
  bool isCode = false;
  for (char c : summary) {
    isCode ^= c == '`';
    if (!isCode && (c == '<' || c == '*'))
      escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string loopmap::describePart(const ReferencePart &part) {
  constexpr size_t mostCases = 24;
  // Such a summary only lists the numbers of the cases.
  std::string text = part.summary.starts_with("allowed ") && !part.cases.empty()
                         ? ""
                         : escapeSummary(part.summary.rtrim('.'));
  if (!part.cases.empty())
    text += (text.empty() ? "`" : ": `") +
            llvm::join(ArrayRef(part.cases).take_front(mostCases), "`, `") +
            (part.cases.size() > mostCases ? "`, …" : "`");
  return text;
}

std::string loopmap::describeReference(const ReferenceEntry &entry,
                                       DocumentationLength length) {
  std::string name = entry.name.str();
  if (entry.name.drop_front().starts_with("builtin."))
    name = entry.name.split('.').second;
  SmallVector<std::string> blocks{"**" + codeSpan(name) + "**"};
  if (!entry.summary.empty())
    blocks.back() += ": " + escapeSummary(entry.summary);
  if (!entry.syntax.empty())
    blocks.push_back(codeBlock(entry.syntax));
  bool isWhole = length == DocumentationLength::Whole;
  StringRef description =
      isWhole ? entry.description
              : entry.description.split("\n\n").first.split("```").first;
  if (!description.empty())
    blocks.push_back(description.str() +
                     (description.count("```") % 2 == 1 ? "\n```" : ""));
  std::string list;
  for (const ReferencePart &part : entry.parts) {
    bool isValue = part.kind == ReferencePart::Kind::Operand ||
                   part.kind == ReferencePart::Kind::Result;
    if (std::string about = describePart(part); isWhole && !about.empty())
      list += llvm::formatv("- `{0}{1}`: {2}\n", isValue ? "%" : "",
                            part.name.empty() ? "result" : part.name, about);
  }
  if (!list.empty())
    blocks.push_back(StringRef(list).rtrim().str());
  return llvm::join(blocks, "\n\n");
}

//===----------------------------------------------------------------------===//
// Hover
//===----------------------------------------------------------------------===//

/// For a builtin type or attribute, which is written as a plain word.
static std::optional<ReferenceEntry> findBuiltinReference(StringRef word) {
  StringRef attribute = llvm::StringSwitch<StringRef>(word)
                            .Cases({"affine_map", "unit"}, word)
                            .Case("affine_set", "integer_set")
                            .Case("array", "dense_array")
                            .Case("dense", "dense_int_or_fp_elements")
                            .Case("dense_resource", "dense_resource_elements")
                            .Case("sparse", "sparse_elements")
                            .Case("strided", "strided_layout")
                            .Case("loc", "file_line_range")
                            .Case("callsite", "call_site_loc")
                            .Case("fused", "fused_loc")
                            .Default("");
  if (!attribute.empty())
    return findReference(("#builtin." + attribute).str());
  if (llvm::is_contained({"function", "graph", "integer", "opaque"}, word))
    return std::nullopt;
  StringRef bits =
      word.drop_front(word.starts_with("si") || word.starts_with("ui"));
  if (bits.consume_front("i") && !bits.empty() &&
      llvm::all_of(bits, llvm::isDigit))
    word = "integer";
  return findReference(("!builtin." + word).str());
}

/// For `#gpu.thread`, and for both words of `#gpu<dim x>`.
static std::optional<ReferenceEntry>
findValueReference(const DialectCatalog &catalog, const SyntaxTree &tree,
                   size_t token) {
  if (token >= 2 && tree.tokens[token].kind == Token::Word)
    token -= 2;
  StringRef name = tree.spell(token);
  if (tree.tokens[token].kind != Token::AliasName)
    return std::nullopt;
  if (name.contains('.'))
    return catalog.findReference(name);
  if (!tree.tokens[token + 1].is('<'))
    return std::nullopt;
  return catalog.findReference((name + "." + tree.spell(token + 2)).str());
}

std::optional<ReferenceEntry> loopmap::findReferenceAt(Analysis &analysis,
                                                       size_t offset) {
  std::optional<Token> written =
      findTokenAt(analysis.getDocument().getText(), offset);
  std::shared_ptr<const UnitSyntax> syntax =
      written ? analysis.findSyntax(offset) : nullptr;
  std::optional<size_t> token =
      syntax ? syntax->findToken(written->range.begin) : std::nullopt;
  if (!token)
    return std::nullopt;
  const SyntaxTree &tree = syntax->tree;
  const DialectCatalog &catalog = analysis.getParser().getDialects();
  const Statement *statement = tree.findAt(tree.tokens[*token].range.begin);
  if (written->kind == Token::AliasName)
    return findValueReference(catalog, tree, *token);
  if (statement && statement->name == *token)
    return findOpReference(catalog, tree.getName(*statement));
  return std::nullopt;
}

std::optional<Hover> loopmap::findDocumentation(Analysis &analysis,
                                                size_t offset) {
  std::optional<Token> written =
      findTokenAt(analysis.getDocument().getText(), offset);
  if (!written ||
      !llvm::is_contained({Token::Word, Token::String, Token::AliasName},
                          written->kind))
    return std::nullopt;
  std::shared_ptr<const UnitSyntax> syntax = analysis.findSyntax(offset);
  std::optional<size_t> token =
      syntax ? syntax->findToken(written->range.begin) : std::nullopt;
  if (!token)
    return std::nullopt;
  const SyntaxTree &tree = syntax->tree;
  const Statement *statement = tree.findAt(tree.tokens[*token].range.begin);
  std::optional<ReferenceEntry> entry =
      statement ? findOpReference(analysis.getParser().getDialects(),
                                  tree.getName(*statement))
                : std::nullopt;
  StringRef word = tree.spell(*token);
  if (!statement || statement->name != *token) {
    const ReferencePart *part = entry ? entry->findPart(word) : nullptr;
    if (part && part->kind == ReferencePart::Kind::Attribute)
      return Hover{written->range,
                   llvm::formatv("Attribute `{0}` of `{1}`: {2}", word,
                                 entry->name, describePart(*part))};
    entry = written->kind == Token::Word ? findBuiltinReference(word)
                                         : std::nullopt;
    if (!entry && (written->kind == Token::AliasName ||
                   (*token > 0 && tree.tokens[*token - 1].is('<'))))
      entry =
          findValueReference(analysis.getParser().getDialects(), tree, *token);
  }
  if (!entry)
    return std::nullopt;
  return Hover{written->range,
               describeReference(*entry, DocumentationLength::Whole)};
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

namespace {
/// What stands before a value: a literal, and the word before a bracket.
struct ValueLead {
  StringRef literal, keyword;

  static ValueLead before(const SyntaxTree &tree, size_t token, size_t name);
};

struct OperandSlot {
  ValueLead lead;
  bool isVariadic;
};
} // namespace

ValueLead ValueLead::before(const SyntaxTree &tree, size_t token, size_t name) {
  auto stepBack = [&] {
    // That passes over the marks of what is optional.
    while (token > name + 1 && !llvm::isASCII(tree.spell(token - 1)))
      --token;
    return token > name + 1 ? tree.spell(--token) : "";
  };
  ValueLead lead{stepBack()};
  // `iter_args(%a = ` leads as `iter_args(` does.
  if (lead.literal == "=" && tree.tokens[token - 1].kind == Token::ValueName &&
      (tree.tokens[token - 2].is('(') || tree.tokens[token - 2].is(','))) {
    stepBack();
    lead.literal = stepBack();
  }
  if (lead.literal == "(" || lead.literal == "[")
    lead.keyword = stepBack();
  return lead;
}

/// The slot of a value that follows one in the slot before `next`.
static size_t findSlot(ArrayRef<OperandSlot> slots, size_t next, ValueLead lead,
                       bool isInBrackets) {
  auto findNext = [&](auto matches) {
    return llvm::find_if(slots.drop_front(next), matches) - slots.begin();
  };
  size_t found = findNext([&](const OperandSlot &slot) {
    return slot.lead.literal == lead.literal &&
           slot.lead.keyword == lead.keyword;
  });
  if (found == slots.size())
    found = findNext([&](const OperandSlot &slot) {
      return slot.lead.literal == lead.literal;
    });
  if (next > 0 && slots[next - 1].isVariadic && lead.literal == "," &&
      (isInBrackets || found == slots.size()))
    return next - 1;
  return found == slots.size() ? next : found;
}

std::optional<Signature> loopmap::getSignature(Analysis &analysis,
                                               size_t offset) {
  std::optional<TypedOp> typed = analysis.findTypedOp(offset);
  if (!typed || findCommentAt(analysis.getDocument(), offset))
    return std::nullopt;
  const SyntaxTree &tree = typed->syntax->tree;
  const Statement &statement = *typed->statement;
  std::optional<ReferenceEntry> op = findOpReference(
      analysis.getParser().getDialects(), tree.getName(statement));
  if (!op || (!statement.regions.empty() &&
              typed->next > statement.regions.front().open))
    return std::nullopt;

  Signature signature{op->syntax, op->summary};
  SmallVector<OperandSlot> slots;
  SyntaxTree format(op->syntax, SyntaxTree::Values::Unbound);
  size_t opName = format.findToken(op->syntax.find(op->name));
  for (size_t token : llvm::seq(opName, format.tokens.size())) {
    StringRef value = format.spell(token);
    const ReferencePart *part = op->findPart(value.drop_front().rtrim('.'));
    if (!value.starts_with('%') || !part ||
        part->kind != ReferencePart::Kind::Operand)
      continue;
    slots.push_back(
        {ValueLead::before(format, token, opName), value.ends_with("...")});
    signature.parameters.push_back(
        {format.tokens[token].range, describePart(*part)});
  }

  // The cursor is in a value, or else where the next may start.
  size_t cursor = typed->next;
  if (tree.tokens[cursor - 1].kind == Token::ValueName &&
      typed->syntax->toDocument(cursor - 1).end == offset)
    --cursor;
  size_t next = 0;
  for (size_t token : llvm::seq_inclusive(
           statement.name + 1, std::max(cursor, statement.name + 1))) {
    if (token < cursor && tree.tokens[token].kind != Token::ValueName &&
        !tree.tokens[token].is(':'))
      continue;
    std::optional<size_t> bracket = tree.findOpener(token, statement.name);
    bool isInBrackets = bracket.has_value();
    if (token < cursor && tree.tokens[token].is(':') && !isInBrackets &&
        tree.tokens[token - 1].kind != Token::Word)
      return signature;
    // `%i =` and `(%i, %j) in` name the arguments of a region.
    StringRef after = bracket ? tree.spell(tree.skipGroup(*bracket)) : "";
    bool isOperand = tree.tokens[token].kind == Token::ValueName &&
                     !tree.tokens[token + 1].is('=') && after != "=" &&
                     after != "in";
    if (token == cursor || isOperand)
      next = std::min(slots.size(),
                      findSlot(slots, std::min(next, slots.size()),
                               ValueLead::before(tree, token, statement.name),
                               isInBrackets)) +
             1;
  }
  if (next <= slots.size())
    signature.active = next - 1;
  return signature;
}

//===----------------------------------------------------------------------===//
// Completion
//===----------------------------------------------------------------------===//

void loopmap::completeReferences(const DialectCatalog &catalog,
                                 StringRef prefix,
                                 std::vector<Completion> &items) {
  bool isOp = llvm::isAlpha(prefix.front());
  for (const ReferenceEntry &entry : catalog.listReferences(prefix))
    // `#gpu<dim x>` has no form with a dot.
    if (isOp || entry.syntax.empty() || entry.syntax.starts_with(entry.name))
      items.push_back({.kind = isOp ? Completion::Kind::Operation
                                    : Completion::Kind::Keyword,
                       .label = entry.name.drop_front(prefix.size()).str(),
                       .detail = entry.summary.str(),
                       .documentation = describeReference(
                           entry, DocumentationLength::FirstParagraph)});
}

static void addCases(const ReferencePart &part, StringRef prefix,
                     std::vector<Completion> &items) {
  for (StringRef each : part.cases)
    items.push_back({Completion::Kind::EnumCase,
                     (prefix + each + (prefix.empty() ? "" : ">")).str(),
                     part.name.str()});
}

/// The parts of one kind that are not yet among the keys in a bracket.
static void addKeys(const ReferenceEntry &entry, ReferencePart::Kind kind,
                    const SyntaxTree &tree, size_t bracket, size_t cursor,
                    std::vector<Completion> &items) {
  size_t end = std::max(cursor, tree.skipGroup(bracket));
  for (const ReferencePart &part : entry.parts) {
    auto isWritten = [&](size_t token) {
      return token != cursor && tree.spell(token) == part.name;
    };
    if (part.kind == kind && llvm::none_of(llvm::seq(bracket, end), isWritten))
      items.push_back({.kind = Completion::Kind::Keyword,
                       .label = part.name.str(),
                       .detail = part.summary.str(),
                       .documentation = describePart(part)});
  }
}

/// Inside `#gpu.thread<`, `#gpu<dim ` or `#nvvm.target<chip = `.
static void completeParameter(const DialectCatalog &catalog,
                              const SyntaxTree &tree, size_t bracket,
                              size_t cursor, std::vector<Completion> &items) {
  std::optional<ReferenceEntry> entry =
      findValueReference(catalog, tree, bracket - 1);
  if (!entry)
    return;
  const Token &previous = tree.tokens[cursor - 1];
  if (previous.is('=')) {
    if (const ReferencePart *part = entry->findPart(tree.spell(cursor - 2)))
      addCases(*part, "", items);
  } else if (entry->syntax.contains(" = ...")) {
    if (previous.is('<') || previous.is(','))
      addKeys(*entry, ReferencePart::Kind::Parameter, tree, bracket, cursor,
              items);
  } else if (entry->parts.size() == 1 ||
             (previous.is('<') && !entry->parts.empty())) {
    addCases(entry->parts.front(), "", items);
  }
}

/// The values of an enum that is written as a string: `llvm.icmp "slt"`, or
/// `iterator_types = ["parallel"]`.
static void completeString(const ReferenceEntry &op, const TypedOp &typed,
                           std::vector<Completion> &items) {
  const SyntaxTree &tree = typed.syntax->tree;
  // The generic form has attributes in place of these strings.
  if (tree.isGeneric(*typed.statement))
    return;
  StringRef name;
  if (typed.next == typed.statement->name + 1)
    name = op.syntax.split((op.name + " \"").str()).second.split('"').first;
  else if (std::optional<size_t> list =
               tree.findOpener(typed.next, typed.statement->name + 2);
           list && tree.tokens[*list].is('[') && tree.tokens[*list - 1].is('='))
    name = tree.spell(*list - 2);
  if (const ReferencePart *part = op.findPart(name))
    addCases(*part, "", items);
}

std::vector<Completion> loopmap::completeAttribute(Analysis &analysis,
                                                   size_t offset) {
  std::vector<Completion> items;
  std::optional<TypedOp> typed = analysis.findTypedOp(offset);
  if (!typed)
    return items;
  const SyntaxTree &tree = typed->syntax->tree;
  const Statement &statement = *typed->statement;
  size_t cursor = typed->next;
  std::optional<size_t> bracket = tree.findOpener(cursor, statement.name + 1);
  bool isInString =
      analysis.getDocument().getText().substr(offset).starts_with('"');
  if (!isInString && bracket && tree.tokens[*bracket].is('<') &&
      tree.tokens[*bracket - 1].kind == Token::AliasName) {
    completeParameter(analysis.getParser().getDialects(), tree, *bracket,
                      cursor, items);
    return items;
  }
  std::optional<ReferenceEntry> op = findOpReference(
      analysis.getParser().getDialects(), tree.getName(statement));
  if (!op)
    return items;
  if (isInString) {
    completeString(*op, *typed, items);
    return items;
  }

  const Token &previous = tree.tokens[cursor - 1];
  if (bracket && tree.tokens[*bracket].is('{')) {
    // Before its body, the brace of an op with a region is that region's.
    bool opensBody = op->syntax.contains("{ ... }") &&
                     statement.regions.empty() && previous.is('{') &&
                     !tree.isGeneric(statement) &&
                     *bracket != statement.name + 1;
    if ((previous.is('{') || previous.is(',')) && !opensBody)
      addKeys(*op, ReferencePart::Kind::Attribute, tree, *bracket, cursor,
              items);
    const ReferencePart *part = op->findPart(tree.spell(cursor - 2));
    if (previous.is('=') && part && !part->casePrefix.empty())
      addCases(*part, part->casePrefix, items);
    return items;
  }

  // The syntax has the enum's name where its value goes: `overflow<flags>`,
  // `arith.cmpi predicate` or `vector.reduction <kind>`.
  bool isInAngles = bracket && tree.tokens[*bracket].is('<');
  size_t first = isInAngles ? *bracket : cursor;
  SyntaxTree format(op->syntax, SyntaxTree::Values::Unbound);
  size_t opName = format.findToken(op->syntax.find(op->name));
  StringRef lead = ValueLead::before(tree, first, statement.name).literal;
  for (size_t token : llvm::seq(opName + 1, format.tokens.size())) {
    const ReferencePart *part = op->findPart(format.spell(token));
    if (!part || format.tokens[token - 1].is('<') != isInAngles ||
        format.tokens[token + 1].is('<'))
      continue;
    StringRef wanted =
        ValueLead::before(format, token - isInAngles, opName).literal;
    if (wanted == lead && (isInAngles || wanted != ","))
      addCases(*part, "", items);
  }
  return items;
}
