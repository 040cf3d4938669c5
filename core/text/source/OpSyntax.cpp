//===- OpSyntax.cpp - The parts of an op's text, and edits to them --------===//
//
// AsmParserState records only names, so the rest is found in the syntax tree of
// the op's text. That text has parsed, so its brackets match.
//
//===----------------------------------------------------------------------===//

#include "core/text/source/OpSyntax.h"

#include "core/text/source/Insertion.h"
#include "core/text/syntax/SyntaxTree.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

/// Tokens in a row. A bracket with all that it encloses is one token.
using TokenRow = SmallVector<TextRange>;

namespace {

/// The `key = value` of a dictionary. A unit attribute has no value.
struct KeyedEntry {
  TextRange key;
  TokenRow value;
};

/// One op's text, from its name on.
class WrittenOp {
public:
  WrittenOp(const ParsedUnit &unit, Operation *op)
      : text(unit.getText()), name(unit.getNameRange(op)),
        tree(unit.getAsmState().getOpDef(op)
                 ? text.slice(name.end, unit.getRange(op).end)
                 : "",
             SyntaxTree::Values::Unbound),
        tokens(getRow({name.end, name.end + tree.text.size()})) {
    for (Region &region : op->getRegions())
      if (!region.getOps().empty() &&
          unit.getAsmState().getOpDef(&*region.op_begin()))
        firstOps.push_back(unit.getNameRange(&*region.op_begin()).begin);
  }

  TokenRow getRow(TextRange range) const {
    TokenRow row;
    for (size_t token = tree.findToken(range.begin - name.end);
         name.end + tree.tokens[token].range.begin < range.end;
         token = tree.skipGroup(token)) {
      TextRange group = tree.getRange(token, tree.skipGroup(token));
      row.push_back({name.end + group.begin, name.end + group.end});
    }
    return row;
  }

  bool isGeneric() const { return opensWith(name, '"'); }
  bool opensWith(TextRange token, char c) const {
    return token.in(text).starts_with(c);
  }
  bool isGroup(TextRange token) const {
    return token.end - token.begin > 1 &&
           StringRef("([{<").contains(text[token.begin]);
  }

  TokenRow getInside(TextRange group) const {
    return getRow({group.begin + 1, group.end - 1});
  }

  /// What stands between the commas of a group.
  SmallVector<TokenRow> getItems(TextRange group) const {
    SmallVector<TokenRow> items;
    for (TextRange token : getInside(group)) {
      bool isComma = token.in(text) == ",";
      if (items.empty() || isComma)
        items.emplace_back();
      if (!isComma)
        items.back().push_back(token);
    }
    llvm::erase_if(items, [](const TokenRow &item) { return item.empty(); });
    return items;
  }

  std::optional<KeyedEntry> findKey(TextRange group, StringRef key) const {
    for (ArrayRef<TextRange> item : getItems(group))
      if (item.front().in(text).trim('"') == key)
        return KeyedEntry{item.front(), TokenRow(item.drop_front(
                                            std::min<size_t>(2, item.size())))};
    return std::nullopt;
  }

  /// The dictionary in a generic op's `<{...}>`.
  std::optional<TextRange> getProperties() const {
    if (isGeneric())
      for (TextRange token : tokens)
        if (opensWith(token, '<') && isGroup(token))
          if (TokenRow inside = getInside(token);
              inside.size() == 1 && opensWith(inside[0], '{'))
            return inside[0];
    return std::nullopt;
  }

  /// The token of a loop that its attribute dictionary follows.
  const TextRange *getBody() const {
    if (!isGeneric())
      return llvm::find_if(tokens,
                           [&](TextRange t) { return opensWith(t, '{'); });
    return std::find_if(tokens.begin() + !tokens.empty(), tokens.end(),
                        [&](TextRange t) { return opensWith(t, '('); });
  }

  std::optional<TextRange> getLoopDictionary() const {
    const TextRange *body = getBody();
    if (tokens.end() - body > 1 && opensWith(body[1], '{'))
      return body[1];
    return std::nullopt;
  }

  std::optional<KeyedEntry> findLoopAttribute(StringRef key) const {
    for (std::optional<TextRange> group :
         {getProperties(), getLoopDictionary()})
      if (group)
        if (std::optional<KeyedEntry> entry = findKey(*group, key))
          return entry;
    return std::nullopt;
  }

  /// The entries of a mapping that is written out as a list.
  std::optional<SmallVector<TokenRow>>
  getEntries(const KeyedEntry &mapping) const {
    if (mapping.value.size() != 1 || !opensWith(mapping.value[0], '['))
      return std::nullopt;
    return getItems(mapping.value[0]);
  }

  /// A field of `#gpu.loop_dim_map<...>`, `#gpu<loop_dim_map<...>>` or `{...}`.
  TokenRow findField(ArrayRef<TextRange> entry, StringRef field) const {
    if (entry.empty() || !isGroup(entry.back()))
      return {};
    if (std::optional<KeyedEntry> found = findKey(entry.back(), field))
      return found->value;
    TokenRow inside = getInside(entry.back());
    return inside.size() == 2 ? findField(inside, field) : TokenRow();
  }

  bool holdsOp(TextRange group) const {
    return llvm::any_of(firstOps, [&](size_t op) { return group.touches(op); });
  }

  /// Adds the uses of values in `row`, outside regions.
  void collectUses(ArrayRef<TextRange> row, TokenRow &uses) const {
    for (TextRange token : row) {
      if (opensWith(token, '%'))
        uses.push_back(token);
      else if (isGroup(token) && !(opensWith(token, '{') && holdsOp(token)))
        collectUses(getInside(token), uses);
    }
  }

  StringRef text;
  TextRange name;
  /// Of the text after the name.
  SyntaxTree tree;
  TokenRow tokens;
  /// Where the first op of each region is written.
  SmallVector<size_t, 2> firstOps;
};

} // namespace

static constexpr StringLiteral mappingKey = "mapping";

static TextRange spanOf(ArrayRef<TextRange> row, TextRange fallback = {}) {
  return row.empty() ? fallback : TextRange{row.front().begin, row.back().end};
}

//===----------------------------------------------------------------------===//
// Operands and bounds
//===----------------------------------------------------------------------===//

static TokenRow findUsesIn(const ParsedUnit &unit, Operation *op, Value value) {
  // `%r` and `%r#0` are the same value.
  auto canonical = [](StringRef name) {
    name.consume_back("#0");
    return name;
  };
  WrittenOp written(unit, op);
  std::string name = unit.getName(value);
  TokenRow uses;
  written.collectUses(written.tokens, uses);
  llvm::erase_if(uses, [&](TextRange use) {
    return canonical(use.in(written.text)) != canonical(name);
  });
  return uses;
}

SmallVector<TextRange>
loopmap::findUses(const ParsedUnit &unit, Value value,
                  function_ref<bool(Operation *)> isWanted) {
  SmallVector<TextRange> uses;
  for (Operation *user :
       SetVector<Operation *>(llvm::from_range, value.getUsers()))
    if (isWanted(user))
      uses.append(findUsesIn(unit, user, value));
  return uses;
}

TextRange loopmap::getOperandRange(const ParsedUnit &unit, OpOperand &operand) {
  Operation *op = operand.getOwner();
  TokenRow uses = findUsesIn(unit, op, operand.get());
  if (uses.empty())
    return unit.getNameRange(op);
  size_t earlier = llvm::count(
      op->getOperands().take_front(operand.getOperandNumber()), operand.get());
  return uses[std::min(earlier, uses.size() - 1)];
}

static TokenRow findGenericBound(const WrittenOp &written, Operation *loop,
                                 unsigned dim, BoundKind kind) {
  auto findProperty = [&](std::array<StringRef, 3> keys) {
    std::optional<KeyedEntry> entry =
        written.findLoopAttribute(keys[llvm::to_underlying(kind)]);
    return entry ? entry->value : TokenRow();
  };
  if (isa<affine::AffineParallelOp>(loop))
    return findProperty({"lowerBoundsMap", "upperBoundsMap", "steps"});
  if (isa<affine::AffineForOp>(loop))
    return findProperty({"lowerBoundMap", "upperBoundMap", "step"});

  // The bounds that are values come first among the operands, in this order.
  auto loopLike = cast<LoopLikeOpInterface>(loop);
  SmallVector<OpFoldResult> bounds = *loopLike.getLoopLowerBounds();
  size_t position = llvm::to_underlying(kind) * bounds.size() + dim;
  bounds.append(*loopLike.getLoopUpperBounds());
  bounds.append(*loopLike.getLoopSteps());
  if (position >= bounds.size() || written.tokens.empty())
    return {};
  if (!isa<Value>(bounds[position]))
    return findProperty({"staticLowerBound", "staticUpperBound", "staticStep"});
  size_t operand = llvm::count_if(ArrayRef(bounds).take_front(position),
                                  llvm::IsaPred<Value>);
  SmallVector<TokenRow> operands = written.getItems(written.tokens.front());
  return operand < operands.size() ? operands[operand] : TokenRow();
}

static TokenRow findCustomBound(const WrittenOp &written, Operation *loop,
                                unsigned dim, BoundKind kind) {
  auto isOneOf = [&](TextRange token, std::initializer_list<StringRef> words) {
    return llvm::is_contained(words, token.in(written.text));
  };
  ArrayRef<TextRange> rest(written.tokens.begin(), written.getBody());
  rest = rest.drop_until([&](TextRange token) {
    if (kind == BoundKind::Upper)
      return isOneOf(token, {"to", "in"});
    return isOneOf(token, {kind == BoundKind::Lower ? "=" : "step"});
  });
  if (rest.size() < 2)
    return {};
  if (isa<scf::ForOp, affine::AffineForOp>(loop))
    return TokenRow(rest.drop_front().take_until([&](TextRange token) {
      return isOneOf(token, {"to", "step", "iter_args", ":"});
    }));
  SmallVector<TokenRow> items = written.getItems(rest[1]);
  return dim < items.size() ? items[dim] : TokenRow();
}

TextRange loopmap::getBoundRange(const ParsedUnit &unit, Operation *loop,
                                 unsigned dim, BoundKind kind) {
  WrittenOp written(unit, loop);
  return spanOf(written.isGeneric() ? findGenericBound(written, loop, dim, kind)
                                    : findCustomBound(written, loop, dim, kind),
                written.name);
}

//===----------------------------------------------------------------------===//
// Mappings
//===----------------------------------------------------------------------===//

/// Goes as far towards a field of an entry as is asked for and written.
static TextRange findMappingPart(const WrittenOp &written,
                                 std::optional<unsigned> index,
                                 StringRef field) {
  std::optional<KeyedEntry> mapping = written.findLoopAttribute(mappingKey);
  if (!mapping)
    return written.name;
  auto entries = written.getEntries(*mapping);
  if (!index || !entries || *index >= entries->size())
    return spanOf(mapping->value, mapping->key);
  const TokenRow &entry = (*entries)[*index];
  if (field.empty())
    return spanOf(entry);
  return spanOf(written.findField(entry, field), spanOf(entry));
}

TextRange loopmap::getMappingRange(const ParsedUnit &unit, Operation *loop) {
  return findMappingPart({unit, loop}, std::nullopt, "");
}

TextRange loopmap::getMappingEntryRange(const ParsedUnit &unit, Operation *loop,
                                        unsigned index) {
  return findMappingPart({unit, loop}, index, "");
}

TextRange loopmap::getMappingFieldRange(const ParsedUnit &unit, Operation *loop,
                                        unsigned index, StringRef field) {
  return findMappingPart({unit, loop}, index, field);
}

template <typename Printable>
static std::string spell(Printable printable) {
  std::string text;
  llvm::raw_string_ostream(text) << printable;
  return text;
}

static TextEdit insertAt(size_t offset, const Twine &text) {
  return {{offset, offset}, text.str()};
}

static TextEdit addMapping(const WrittenOp &written, Operation *loop,
                           ArrayAttr mapping) {
  std::string entry = (mappingKey + " = " + spell(mapping)).str();
  std::optional<TextRange> dictionary;
  if (isa<scf::ForallOp>(loop))
    dictionary = written.getProperties();
  if (!dictionary)
    dictionary = written.getLoopDictionary();
  if (!dictionary)
    return insertAt(written.getBody()->end, " {" + entry + "}");
  TokenRow others = written.getInside(*dictionary);
  if (others.empty())
    return insertAt(dictionary->begin + 1, entry);
  return insertAt(others.back().end, ", " + entry);
}

/// Changes only the fields that differ, where they are written out.
static void changeEntry(const WrittenOp &written, ArrayRef<TextRange> entry,
                        Attribute from, Attribute to,
                        std::vector<TextEdit> &edits) {
  if (from == to)
    return;
  auto before = dyn_cast<gpu::ParallelLoopDimMappingAttr>(from);
  auto after = dyn_cast<gpu::ParallelLoopDimMappingAttr>(to);
  if (!before || !after || written.findField(entry, "processor").empty()) {
    edits.push_back({spanOf(entry), spell(to)});
    return;
  }
  auto change = [&](StringRef field, auto oldValue, auto newValue) {
    if (oldValue != newValue)
      edits.push_back(
          {spanOf(written.findField(entry, field)), spell(newValue)});
  };
  change("processor", gpu::stringifyProcessor(before.getProcessor()),
         gpu::stringifyProcessor(after.getProcessor()));
  change("map", before.getMap(), after.getMap());
  change("bound", before.getBound(), after.getBound());
}

/// Both mappings have entries, and `entries` is where those of `from` stand.
static std::vector<TextEdit> changeEntries(const WrittenOp &written,
                                           ArrayRef<TokenRow> entries,
                                           ArrayRef<Attribute> from,
                                           ArrayRef<Attribute> to) {
  // With a common tail aside, entries pair up from the front.
  while (!from.empty() && !to.empty() && from.back() == to.back()) {
    from = from.drop_back();
    to = to.drop_back();
  }
  size_t paired = std::min(from.size(), to.size());
  std::vector<TextEdit> edits;
  for (size_t i = 0; i < paired; ++i)
    changeEntry(written, entries[i], from[i], to[i], edits);

  auto beginOf = [&](size_t i) { return entries[i].front().begin; };
  auto endOf = [&](size_t i) { return entries[i].back().end; };
  if (from.size() > paired) {
    edits.push_back({paired
                         ? TextRange{endOf(paired - 1), endOf(from.size() - 1)}
                         : TextRange{beginOf(0), beginOf(from.size())},
                     ""});
  } else if (to.size() > paired) {
    std::string added = llvm::join(
        llvm::map_range(to.drop_front(paired), spell<Attribute>), ", ");
    edits.push_back(paired ? insertAt(endOf(paired - 1), ", " + added)
                           : insertAt(beginOf(0), added + ", "));
  }
  return edits;
}

static std::vector<TextEdit> writeMapping(const ParsedUnit &unit,
                                          Operation *loop, ArrayAttr mapping) {
  WrittenOp written(unit, loop);
  if (written.getBody() == written.tokens.end())
    return {};
  std::optional<KeyedEntry> old = written.findLoopAttribute(mappingKey);
  if (!old)
    return {addMapping(written, loop, mapping)};
  if (old->value.empty())
    return {insertAt(old->key.end, " = " + spell(mapping))};

  auto from = loop->getAttrOfType<ArrayAttr>(mappingKey);
  if (from == mapping)
    return {};
  auto entries = written.getEntries(*old);
  if (!from || from.empty() || mapping.empty() || !entries ||
      entries->size() != from.size())
    return {{spanOf(old->value), spell(mapping)}};
  return changeEntries(written, *entries, from.getValue(), mapping.getValue());
}

/// Puts the comments of the text that `edit` replaces before the new text.
static void keepComments(StringRef text, TextEdit &edit) {
  SyntaxTree old(edit.range.in(text), SyntaxTree::Values::Unbound);
  StringRef indent = LineStyle::at(text, edit.range.begin).indent;
  std::string comments;
  for (size_t token : llvm::seq(old.tokens.size()))
    old.forEachComment(token, [&](TextRange comment) {
      comments += (comment.in(old.text) + "\n" + indent).str();
    });
  edit.text.insert(0, comments);
}

std::vector<TextEdit> loopmap::setMapping(const ParsedUnit &unit,
                                          Operation *loop, ArrayAttr mapping) {
  std::vector<TextEdit> edits = writeMapping(unit, loop, mapping);
  for (TextEdit &edit : edits)
    keepComments(unit.getText(), edit);
  return edits;
}
