//===- Outline.cpp - The symbols of a document, as a tree -----------------===//

#include "core/features/ide/Outline.h"

#include "core/features/ide/Navigation.h"
#include "core/text/syntax/OpNames.h"

using namespace loopmap;

using Symbols = std::vector<OutlineSymbol>;

/// For the ops of an item that starts at `offset`.
static void addWrittenSymbols(const SyntaxTree &tree,
                              const DialectCatalog &catalog,
                              const Statement::Region &region, size_t offset,
                              Symbols &symbols) {
  auto place = [&](TextRange range) {
    return TextRange{offset + range.begin, offset + range.end};
  };
  for (const Statement *op : region.body) {
    std::optional<size_t> symbol = findDefinedSymbol(tree, *op, catalog);
    Symbols children;
    for (const Statement::Region &inner : op->regions)
      addWrittenSymbols(tree, catalog, inner, offset,
                        symbol ? children : symbols);
    if (!symbol)
      continue;
    StringRef opName = tree.getName(*op);
    auto kind = OutlineSymbol::Kind::Other;
    if (isFunctionName(opName) || tree.tokens[*symbol + 1].is('('))
      kind = OutlineSymbol::Kind::Function;
    else if (!children.empty() || opName.ends_with("module"))
      kind = OutlineSymbol::Kind::Module;
    TextRange name = tree.tokens[*symbol].range;
    symbols.push_back({kind, getBareName(tree.text, name).in(tree.text).str(),
                       opName.str(), place(tree.getRange(*op)), place(name),
                       std::move(children)});
  }
}

OutlineSymbol loopmap::describeItem(StringRef text, const Item &item) {
  TextRange op = getTokenRange(text, item.range.begin + item.indent);
  StringRef opName = op.in(text).trim('"');
  auto kind = OutlineSymbol::Kind::Other;
  if (item.kind == Item::WrapperBegin)
    kind = OutlineSymbol::Kind::Module;
  else if (item.kind == Item::Symbol)
    kind = opName.ends_with(".global") ? OutlineSymbol::Kind::Global
                                       : OutlineSymbol::Kind::Function;
  TextRange name = item.name ? item.getRange(item.name) : op;
  return {kind,
          item.name ? getBareName(text, name).in(text).str() : opName.str(),
          opName.str(),
          {op.begin, item.range.end},
          name};
}

/// Adds the symbols of the items from `first` up to `last`.
static void addScannedSymbols(const Document &document,
                              const DialectCatalog &catalog, uint32_t first,
                              uint32_t last, size_t depth, Symbols &symbols) {
  ArrayRef<Item> items = document.getItems();
  for (uint32_t i = first; i < last; ++i) {
    const Item &item = items[i];
    if (!document.getUnitTable().getOwner(i))
      break;
    if (item.kind == Item::WrapperBegin && depth < maxWrapperNesting) {
      uint32_t end = document.getUnitTable().getBody(i)->lastItem;
      OutlineSymbol wrapper = describeItem(document.getText(), item);
      wrapper.range.end = items[end].range.end;
      addScannedSymbols(document, catalog, i + 1, end + 1, depth + 1,
                        item.name ? wrapper.children : symbols);
      if (item.name)
        symbols.push_back(std::move(wrapper));
      i = end;
    } else if (item.kind == Item::Symbol && item.name) {
      symbols.push_back(describeItem(document.getText(), item));
    } else if (item.kind == Item::Other &&
               (item.name || !item.references.empty())) {
      SyntaxTree tree(item.range.in(document.getText()));
      addWrittenSymbols(tree, catalog, tree.top, item.range.begin, symbols);
    }
  }
}

Symbols loopmap::getOutline(const Document &document,
                            const DialectCatalog &catalog) {
  ArrayRef<Item> items = document.getItems();
  Symbols chunks;
  uint32_t last = 0;
  for (TextRange range : document.getChunks()) {
    uint32_t first = last;
    while (last < items.size() && items[last].kind != Item::ChunkMarker)
      ++last;
    std::optional<DumpHeader> dump = document.findDump(range.begin);
    chunks.push_back(
        {OutlineSymbol::Kind::Chunk,
         dump ? dump->str() : "chunk " + llvm::utostr(chunks.size() + 1),
         "",
         range,
         {range.begin, range.begin}});
    addScannedSymbols(document, catalog, first, last++, 0,
                      chunks.back().children);
  }
  // What precedes the first dump is seldom IR.
  if (chunks.size() > 1 && chunks.front().children.empty() &&
      document.findDump(chunks[1].range.begin))
    return {chunks.begin() + 1, chunks.end()};
  return chunks.size() == 1 ? std::move(chunks.front().children) : chunks;
}
