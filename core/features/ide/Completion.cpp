//===- Completion.cpp - What may be typed at the cursor -------------------===//

#include "core/features/ide/Completion.h"

#include "core/features/ide/Documentation.h"
#include "core/features/ide/RunLines.h"
#include "core/text/source/Foreign.h"

#include "mlir/AsmParser/CodeComplete.h"

using namespace loopmap;

using Kind = Completion::Kind;

/// A file may have a location alias for every op.
static constexpr size_t maxScannedNames = 2000;

static void addDialect(StringRef prefix, StringRef dialect,
                       Completions &result) {
  std::optional<ReferenceEntry> entry = findReference(dialect);
  result.items.push_back(
      {.kind = Kind::Dialect,
       .label = (prefix + dialect).str(),
       .detail = "dialect",
       .documentation = entry ? describeReference(
                                    *entry, DocumentationLength::FirstParagraph)
                              : ""});
}

/// Their documentation would cost a parse of each.
static void addProjectDialects(StringRef prefix, const DialectCatalog &catalog,
                               Completions &result) {
  for (StringRef dialect : catalog.listDialects())
    if (!findReference(dialect))
      addDialect(prefix, dialect, result);
}

namespace {
/// Collects what MLIR's parser expects at the cursor.
class CompletionHooks : public AsmParserCodeCompleteContext {
public:
  CompletionHooks(MLIRContext &context, SMLoc cursor, const Document &document,
                  const DialectCatalog &catalog, Completions &result)
      : AsmParserCodeCompleteContext(cursor), context(context),
        document(document), catalog(catalog), result(result) {}

  void completeDialectName(StringRef prefix) override {
    for (StringRef dialect : context.getAvailableDialects())
      addDialect(prefix, dialect, result);
    addProjectDialects(prefix, catalog, result);
  }

  void completeOperationName(StringRef dialect) override {
    if (!context.getOrLoadDialect(dialect))
      return;
    size_t first = result.items.size();
    completeReferences(catalog, (dialect + ".").str(), result.items);
    if (result.items.size() > first)
      return;
    // A dialect that was linked in, or loaded, has only its names.
    for (RegisteredOperationName op : context.getRegisteredOperations())
      if (op.getDialectNamespace() == dialect)
        add(Kind::Operation, op.stripDialect(), "operation");
    std::ranges::sort(llvm::drop_begin(result.items, first), {},
                      &Completion::label);
  }

  void appendSSAValueCompletion(StringRef name, std::string type) override {
    add(Kind::Value, name.split(renamingMark).first, type);
  }

  void appendBlockCompletion(StringRef name) override {
    add(Kind::Block, name, "block");
  }

  void completeExpectedTokens(ArrayRef<StringRef> tokens,
                              bool optional) override {
    for (StringRef token : tokens)
      add(Kind::Keyword, token, optional ? "optional" : "");
  }

  // The parser knows only the aliases that the unit already uses.
  void completeAttribute(const llvm::StringMap<Attribute> &) override {
    for (StringRef keyword :
         {"affine_map", "affine_set", "array", "dense", "dense_resource",
          "false", "loc", "sparse", "strided", "true", "unit"})
      add(Kind::Keyword, keyword, "attribute");
    addAliases('#', /*withSigil=*/true);
    completeDialectName("#");
  }

  void
  completeDialectAttributeOrAlias(const llvm::StringMap<Attribute> &) override {
    addAliases('#', /*withSigil=*/false);
    completeDialectName("");
  }

  void completeType(const llvm::StringMap<Type> &) override {
    for (StringRef keyword : {"index", "i1", "i8", "i16", "i32", "i64", "bf16",
                              "f16", "f32", "f64", "f80", "f128", "memref",
                              "tensor", "vector", "complex", "tuple", "none"})
      add(Kind::Keyword, keyword, "type");
    for (StringRef prefix : {"i", "si", "ui"})
      result.items.push_back(
          {Kind::Keyword, (prefix + "<N>").str(), "type", prefix.str()});
    addAliases('!', /*withSigil=*/true);
    completeDialectName("!");
  }

  void completeDialectTypeOrAlias(const llvm::StringMap<Type> &) override {
    addAliases('!', /*withSigil=*/false);
    completeDialectName("");
  }

private:
  void add(Kind kind, const Twine &label, StringRef detail) {
    result.items.push_back({kind, label.str(), detail.str()});
  }
  void addAliases(char sigil, bool withSigil);

  MLIRContext &context;
  const Document &document;
  const DialectCatalog &catalog;
  Completions &result;
};
} // namespace

std::vector<AliasDefinition> loopmap::findAliases(const Document &document,
                                                  size_t offset, char sigil) {
  StringRef text = document.getText();
  std::vector<AliasDefinition> aliases;
  for (const Item &item : llvm::reverse(document.getItems().take_front(
           document.findItem(offset).value_or(0)))) {
    if (item.kind == Item::ChunkMarker || aliases.size() == maxScannedNames)
      break;
    TextRange name = item.getRange(item.name);
    if (item.kind == Item::Alias && text[name.begin] == sigil)
      aliases.push_back(
          {name.in(text),
           text.slice(name.end, item.range.end).ltrim(" \t\r\n=")});
  }
  return aliases;
}

void CompletionHooks::addAliases(char sigil, bool withSigil) {
  for (const AliasDefinition &alias :
       findAliases(document, result.replaced.begin, sigil))
    add(Kind::Alias, alias.name.drop_front(!withSigil), alias.getSummary());
}

/// The symbols of the cursor's scope or, after `@wrapper::`, of that wrapper.
static void completeSymbols(const Document &document, Completions &result) {
  StringRef text = document.getText();
  const UnitTable &table = document.getUnitTable();
  ArrayRef<Item> items = document.getItems();
  uint32_t current = *document.findItem(result.replaced.begin);
  const UnitTable::Scope *scope = &table.getScope(current);
  if (text.take_front(result.replaced.begin).ends_with("::")) {
    scope = nullptr;
    table.resolveReferences(current, [&](const Name &name, uint32_t wrapper) {
      if (wrapper != UnitTable::none &&
          items[current].getRange(name).end + 2 == result.replaced.begin)
        scope = table.getBody(wrapper);
    });
  }
  StringRef typed = result.replaced.in(text);
  for (auto [index, item] : llvm::enumerate(items)) {
    if (!item.name.isSymbol || &table.getScope(index) != scope ||
        item.getRange(item.name).begin == result.replaced.begin)
      continue;
    StringRef name = item.getRange(item.name).in(text);
    std::string label = name.starts_with('@') ? name.str() : "@" + name.str();
    if (result.items.size() < maxScannedNames ||
        (typed.size() > 1 && StringRef(label).starts_with(typed)))
      result.items.push_back(
          {Kind::Symbol, label,
           getTokenRange(text, item.range.begin + item.indent).in(text).str()});
  }
}

/// Whether the word at `begin` is the name of an op, or may become one.
static bool isAtOpName(Analysis &analysis, size_t begin) {
  std::shared_ptr<const UnitSyntax> syntax = analysis.findSyntax(begin);
  std::optional<size_t> token =
      syntax ? syntax->findToken(begin) : std::nullopt;
  if (!token)
    return false;
  const Token &word = syntax->tree.tokens[*token];
  const Statement *statement = syntax->tree.findAt(word.range.begin);
  return word.startsLine || syntax->tree.tokens[*token - 1].is('{') ||
         (statement && statement->name == *token);
}

Completions loopmap::complete(Analysis &analysis, size_t offset,
                              const IdeOptions &options) {
  if (Completions schedule = completeSchedule(analysis, offset);
      !schedule.items.empty())
    return schedule;
  const Document &document = analysis.getDocument();
  StringRef text = document.getText();
  const DialectCatalog &catalog = analysis.getParser().getDialects();
  Completions result{{offset, offset}};
  if (document.getRejection())
    return result;
  if (std::optional<TextRange> comment = findCommentAt(document, offset))
    return completeRunLine(text, *comment, offset);
  if (Completions mapping = completeMapping(analysis, offset, options);
      !mapping.items.empty())
    return mapping;

  // MLIR completes only at the start of a word, after a sigil and after a
  // dialect's dot, so the cursor moves back to there.
  size_t cursor = offset;
  std::optional<Token> token = findTokenAt(text.take_front(offset), offset);
  switch (token ? token->kind : Token::End) {
  case Token::Number:
    return result;
  case Token::SymbolName:
    result.replaced = token->range;
    completeSymbols(document, result);
    return result;
  case Token::ValueName:
  case Token::BlockName:
    result.replaced = token->range;
    cursor = token->range.begin + 1;
    break;
  case Token::AliasName:
    if (size_t dot = token->range.in(text).find('.'); dot != StringRef::npos) {
      result.replaced.begin = token->range.begin + dot + 1;
      completeReferences(catalog, token->range.in(text).take_front(dot + 1),
                         result.items);
      return result;
    }
    cursor = result.replaced.begin = token->range.begin + 1;
    break;
  case Token::String:
    if (token->range.in(text).drop_front().contains('"'))
      return result;
    if (!isAtOpName(analysis, token->range.begin))
      return {{token->range.begin + 1, offset},
              completeAttribute(analysis, token->range.begin)};
    [[fallthrough]];
  case Token::Word: {
    size_t dot = token->range.in(text).find('.');
    cursor = result.replaced.begin =
        token->range.begin +
        (dot == StringRef::npos ? token->kind == Token::String : dot + 1);
    if (dot != StringRef::npos && dot > 1 &&
        isAtOpName(analysis, token->range.begin))
      completeReferences(catalog,
                         text.slice(token->range.begin, cursor).ltrim('"'),
                         result.items);
    if (!result.items.empty())
      return result;
    break;
  }
  default:
    break;
  }

  if (!token || token->kind == Token::Word || token->kind == Token::Punctuation)
    result.items = completeAttribute(analysis, cursor);
  if (!result.items.empty())
    return result;

  std::optional<CompletionHooks> hooks;
  if (const Unit *unit = document.findUnit(cursor))
    analysis.getParser().complete(
        document, *unit, cursor,
        [&](MLIRContext &context, SMLoc at) -> AsmParserCodeCompleteContext & {
          return hooks.emplace(context, at, document, catalog, result);
        });

  // MLIR offers no op after `%x =`, and there is no unit in an empty chunk.
  StringRef line =
      text.slice(text.take_front(cursor).find_last_of("\r\n") + 1, cursor)
          .trim();
  if (result.items.empty() &&
      (line.empty() ||
       (line.starts_with('%') && line.find('=') == line.size() - 1))) {
    for (StringRef dialect :
         analysis.getParser().getRegistry().getDialectNames())
      addDialect("", dialect, result);
    addProjectDialects("", catalog, result);
  }
  return result;
}
