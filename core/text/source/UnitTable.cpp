//===- UnitTable.cpp - Groups a document's items into units ---------------===//

#include "core/text/source/UnitTable.h"

#include "core/base/support/Containment.h"
#include "core/text/syntax/OpNames.h"

using namespace loopmap;

/// A run of aliases is cut before about one name in this many. Cutting by name
/// keeps the other runs as they are when an alias is added.
static constexpr uint64_t aliasRunLength = 64;

static bool isLongAlias(const Item &item) {
  return item.kind == Item::Alias && item.range.end - item.range.begin > 4096;
}

bool UnitTable::isAlias(uint32_t item) const {
  return items[item].kind == Item::Alias && getScope(item).parent == none;
}

const Unit *UnitTable::getOwner(uint32_t item) const {
  return links[item].owner == none ? nullptr : &units[links[item].owner];
}

const UnitTable::Scope *UnitTable::getBody(uint32_t item) const {
  return links[item].body == none ? nullptr : &scopes[links[item].body];
}

void UnitTable::findScopes(uint32_t first, uint32_t last,
                           bool hasSurplusBraces) {
  uint32_t root = scopes.size(), current = root, depth = 0;
  auto chunk = static_cast<uint32_t>(mappingScripts.size() - 1);
  scopes.push_back({.chunk = chunk, .lastItem = last});
  for (uint32_t i = first; i < last; ++i) {
    const Item &item = items[i];
    links[i].scope = current;
    if (item.kind == Item::WrapperBegin) {
      links[i].body = scopes.size();
      scopes.push_back({.parent = current, .chunk = chunk, .begin = i});
      current = links[i].body;
      links[i].isTooDeep = ++depth > maxWrapperNesting;
    } else if (item.kind == Item::WrapperEnd && current != root &&
               !(hasSurplusBraces &&
                 item.indent > items[scopes[current].begin].indent)) {
      scopes[current].end = scopes[current].lastItem = i;
      links[i].body = current;
      links[i].scope = current = scopes[current].parent;
      --depth;
    }
  }

  // A wrapper that is never closed ends before the aliases that trail it.
  uint32_t trailing = last;
  while (current != root && (items[trailing - 1].kind == Item::Alias ||
                             items[trailing - 1].kind == Item::Metadata))
    links[--trailing].scope = root;
  for (; current != root; current = scopes[current].parent)
    scopes[current].lastItem = trailing - 1;
}

void UnitTable::defineNames(uint32_t first, uint32_t last) {
  // What follows the name of an unknown op may be a use, so these come last.
  for (bool isGuess : {false, true}) {
    for (uint32_t i = first; i < last; ++i) {
      const Item &item = items[i];
      if (item.name && (item.kind == Item::Other) == isGuess)
        definitions.try_emplace({links[i].scope, item.name.hash}, i);
    }
  }
  for (uint32_t i = first; i < last; ++i) {
    for (const Name &result : items[i].results)
      definitions.try_emplace({links[i].scope, result.hash}, i);
    hasOuterValues |= !items[i].results.empty();
    if (items[i].hasMappingScript)
      mappingScripts.back().push_back(i);
    if (!isAlias(i))
      continue;
    resolveReferences(i, [&](const Name &name, uint32_t definition) {
      if (!name.isSymbol && definition < i)
        links[i].aliasChain =
            std::max(links[i].aliasChain, links[definition].aliasChain + 1);
    });
    links[i].isTooDeep = links[i].aliasChain > maxAliasChain;
  }
}

void UnitTable::addToUnit(uint32_t item, uint32_t &unit) {
  if (unit == none) {
    unit = units.size();
    units.push_back({.chunk = getScope(item).chunk});
  }
  units[unit].ownItems.push_back(item);
  links[item].owner = unit;
  for (uint32_t index : llvm::seq<uint32_t>(items[item].constants.size()))
    units.push_back(
        {.ownItems = {item}, .chunk = getScope(item).chunk, .constant = index});
}

void UnitTable::groupItems(uint32_t first, uint32_t last) {
  // A closing brace too many, or an opening brace too few, spills the end of a
  // function into its scope. Those ops go back to the function.
  uint32_t symbol = none;
  DenseMap<uint32_t, uint32_t> lastSpilled;
  for (uint32_t i = first; i < last; ++i) {
    if (items[i].kind == Item::WrapperEnd && !getBody(i)) {
      if (symbol != none)
        lastSpilled[symbol] = i;
    } else if (items[i].kind != Item::Other) {
      symbol = items[i].kind == Item::Symbol ? i : none;
    }
  }

  auto isUnknownModule = [&](uint32_t item) {
    size_t name = items[item].range.begin + items[item].indent;
    return !items[item].isGeneric &&
           isDownstreamName(getTokenRange(text, name).in(text));
  };
  DenseMap<uint32_t, uint32_t> restUnits;
  uint32_t aliasUnit = none;
  for (uint32_t i = first; i < last; ++i) {
    const Item &item = items[i];
    if (isAlias(i)) {
      if (i == first || !isAlias(i - 1) || isLongAlias(item) ||
          isLongAlias(items[i - 1]) || item.name.hash % aliasRunLength == 0)
        aliasUnit = none;
      addToUnit(i, aliasUnit);
    } else if (item.kind == Item::Symbol || item.kind == Item::Metadata) {
      uint32_t unit = none;
      addToUnit(i, unit);
      for (uint32_t end = lastSpilled.lookup(i); i < end;)
        addToUnit(++i, unit);
    } else {
      uint32_t scope = getBody(i) ? links[i].body : links[i].scope;
      // The ops in an unknown module may use the values around it.
      while (scopes[scope].begin != none &&
             isUnknownModule(scopes[scope].begin))
        scope = scopes[scope].parent;
      addToUnit(i, restUnits.try_emplace(scope, none).first->second);
    }
  }
}

/// A log's lines follow the IR, up to the next header. They may quote any code.
uint32_t UnitTable::findLog(uint32_t first, uint32_t end) const {
  int64_t depth = 0;
  for (; first < end && !(depth <= 0 && items[first].seemsLog); ++first)
    depth += items[first].braceBalance;
  return first;
}

void UnitTable::rebuild() {
  links.assign(items.size(), {});
  scopes.clear();
  units.clear();
  definitions.clear();
  hasOuterValues = false;
  mappingScripts.clear();

  dumpHeaders.clear();

  for (uint32_t first = 0, end = 0; first < items.size(); first = ++end) {
    while (end < items.size() && items[end].kind != Item::ChunkMarker)
      ++end;
    bool isDump = first > 0 && items[first - 1].isDumpHeader;
    dumpHeaders.push_back(isDump ? first - 1 : none);
    uint32_t last =
        isDump || (first == 0 && end < items.size() && items[end].isDumpHeader)
            ? findLog(first, end)
            : end;
    int64_t braceBalance = 0;
    bool usedIndentation = false;
    for (const Item &item : ArrayRef(items).slice(first, last - first)) {
      braceBalance += item.braceBalance;
      usedIndentation |= item.endsInsideBraces;
    }
    mappingScripts.emplace_back();
    findScopes(first, last, braceBalance < 0);
    defineNames(first, last);
    // Where the braces balance, it is the indentation that misleads.
    bool isWhole = usedIndentation && braceBalance == 0;
    isWhole |= llvm::any_of(llvm::seq(first, last), [&](uint32_t i) {
      return links[i].isTooDeep && !isAlias(i);
    });
    if (!isWhole) {
      groupItems(first, last);
      continue;
    }
    uint32_t unit = none;
    for (uint32_t i = first; i < last; ++i)
      addToUnit(i, unit);
  }
  constexpr size_t itemsPerWorker = 8192;
  size_t workers = countWorkers(items.size(), itemsPerWorker);
  runOnWorkers(workers, [&](size_t first) {
    for (size_t index = first; index < units.size(); index += workers)
      collectPieces(units[index]);
  });
}

bool UnitTable::doChunksNeedEachOther() const {
  if (dumpHeaders.size() < 2 ||
      llvm::any_of(dumpHeaders, [](uint32_t item) { return item != none; }))
    return false;
  DenseMap<uint64_t, uint32_t> definingChunks;
  std::vector<int64_t> balances(dumpHeaders.size());
  for (auto [index, item] : llvm::enumerate(items)) {
    if (item.kind == Item::Alias || item.kind == Item::Symbol)
      definingChunks.try_emplace(item.name.hash, getScope(index).chunk);
    balances[getScope(index).chunk] += item.braceBalance;
  }
  auto opening = llvm::find_if(balances, [](int64_t each) { return each > 0; });
  bool isNeeded = std::any_of(opening, balances.end(),
                              [](int64_t each) { return each < 0; });
  for (uint32_t item : llvm::seq<uint32_t>(items.size()))
    resolveReferences(item, [&](const Name &name, uint32_t definition) {
      uint32_t own = getScope(item).chunk;
      isNeeded |= definition == none && !name.isNested &&
                  definingChunks.lookup_or(name.hash, own) != own;
    });
  return isNeeded;
}

bool UnitTable::haveSameShape(const Item &a, const Item &b) {
  auto getShape = [](const Item &item) {
    return std::tuple(item.kind, item.name.hash, item.indent, item.braceBalance,
                      item.endsInsideBraces, item.hasMappingScript,
                      item.constants.size(), isLongAlias(item),
                      item.isDumpHeader, item.seemsLog);
  };
  auto areSame = [](ArrayRef<Name> some, ArrayRef<Name> others) {
    return std::ranges::equal(some, others, {}, &Name::hash, &Name::hash);
  };
  return getShape(a) == getShape(b) && areSame(a.results, b.results) &&
         (a.kind != Item::Alias || areSame(a.references, b.references));
}

void UnitTable::update(uint32_t first, uint32_t last) {
  for (Unit &unit : units) {
    auto piece = llvm::partition_point(
        unit.pieces, [&](Unit::Piece each) { return each.item < first; });
    if (piece != unit.pieces.end() && piece->item < last)
      collectPieces(unit);
  }
}

uint32_t UnitTable::lookUpFrom(uint32_t scope, const Name &name) const {
  for (size_t depth = 0; scope != none && depth <= maxWrapperNesting;
       scope = scopes[scope].parent, ++depth)
    if (auto found = definitions.find({scope, name.hash});
        found != definitions.end())
      return found->second;
  return none;
}

uint32_t UnitTable::resolve(uint32_t item, const Name &name,
                            uint32_t outer) const {
  if (!name.isNested)
    return lookUpFrom(getBody(item) ? links[item].body : links[item].scope,
                      name);
  return outer == none
             ? none
             : definitions.lookup_or({links[outer].body, name.hash}, none);
}

void UnitTable::resolveReferences(
    uint32_t item, function_ref<void(const Name &, uint32_t)> visit) const {
  uint32_t definition = none;
  for (const Name &name : items[item].references)
    visit(name, definition = resolve(item, name, definition));
}

void UnitTable::resolveThroughAliases(
    uint32_t item, function_ref<void(const Name &, uint32_t)> visit) const {
  resolveReferences(item, [&](const Name &name, uint32_t alias) {
    visit(name, alias);
    if (name.isSymbol || alias == none)
      return;
    uint32_t definition = none;
    for (Name inner : items[alias].references) {
      if (!inner.isSymbol)
        continue;
      inner.offset = name.offset;
      inner.length = 0;
      inner.isInKernel = name.isInKernel;
      visit(inner, definition = resolve(item, inner, definition));
    }
  });
}
