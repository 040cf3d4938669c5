//===- UnitPieces.cpp - What goes into a unit's text ----------------------===//

#include "core/text/source/UnitTable.h"

#include "llvm/ADT/DenseSet.h"

using namespace loopmap;

Excess UnitTable::getExcess(const Unit::Piece &piece) const {
  const Item &item = items[piece.item];
  if (links[piece.item].isTooDeep)
    return isAlias(piece.item) ? Excess::AliasChain : Excess::WrapperNesting;
  return piece.isElided && item.isElided(item.excessOffset) ? Excess::None
                                                            : item.excess;
}

void UnitTable::addExceededLimit(const Unit::Piece &piece,
                                 UnitLayout &layout) const {
  const Item &item = items[piece.item];
  if (Excess excess = getExcess(piece); excess != Excess::None)
    layout.exceedLimit(item.range.begin + (links[piece.item].isTooDeep
                                               ? item.indent
                                               : item.excessOffset),
                       excess);
}

void UnitTable::addExceededLimits(TextRange range, UnitLayout &layout) const {
  auto first = llvm::partition_point(
      items, [&](const Item &item) { return item.range.begin < range.begin; });
  for (uint32_t i = first - items.begin();
       i < items.size() && items[i].range.begin < range.end; ++i)
    addExceededLimit({i, Role::Own, /*isElided=*/false}, layout);
}

void UnitTable::findOuterValues(uint32_t item,
                                SmallVectorImpl<uint32_t> &found) const {
  TextRange range = items[item].range;
  Lexer lexer(StringRef(text).take_front(range.end), range.begin);
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next()) {
    if (token.kind != Token::ValueName)
      continue;
    Name name = Name::get(token.range.in(text));
    for (uint32_t scope = links[item].scope; scope != none;
         scope = scopes[scope].parent)
      if (uint32_t other = definitions.lookup_or({scope, name.hash}, none);
          other < item)
        found.push_back(other);
  }
}

static bool isOmitted(const Unit &unit, size_t offset) {
  auto range = llvm::partition_point(
      unit.omitted, [&](TextRange each) { return each.end <= offset; });
  return range != unit.omitted.end() && range->begin <= offset;
}

void UnitTable::collectPieces(Unit &unit) const {
  // DenseMap reserves the highest values, so a key loses one bit.
  if (unit.constant) {
    unit.pieces = {{unit.ownItems[0], Role::Own, /*isElided=*/false}};
    unit.key = items[unit.ownItems[0]].constants[*unit.constant].hash >> 1;
    return;
  }
  // An item takes the first role in which it is needed.
  std::array<SmallVector<uint32_t>, 4> needed;
  auto need = [&](uint32_t item, Role role) {
    if (item != none)
      needed[llvm::to_underlying(role)].push_back(item);
  };
  needed.front().assign(unit.ownItems);
  llvm::SmallDenseSet<uint32_t, 64> taken;
  SmallVector<uint32_t> outerValues;
  unit.pieces.clear();

  for (Role role : {Role::Own, Role::Alias, Role::Wrapper, Role::Declaration}) {
    auto &pending = needed[llvm::to_underlying(role)];
    while (!pending.empty()) {
      uint32_t index = pending.pop_back_val();
      if (!taken.insert(index).second)
        continue;
      const Item &item = items[index];
      bool isElided =
          role != Role::Own && item.elision != Item::Nothing &&
          !item.hasMappingScript &&
          !(unit.linkage && llvm::binary_search(unit.linkage->bodies, index));
      unit.pieces.push_back({index, role, isElided});
      if (links[index].isTooDeep)
        continue;

      need(getScope(index).begin, std::max(role, Role::Wrapper));
      if (const Scope *body = getBody(index)) {
        need(body->begin, role);
        need(body->end, role);
      }
      auto needDefinition = [&](const Name &name, uint32_t definition) {
        if (isElided ? !item.isElided(name.offset)
                     : !isOmitted(unit, item.range.begin + name.offset))
          need(definition,
               name.isSymbol ? Role::Declaration : std::max(role, Role::Alias));
      };
      resolveThroughAliases(index, needDefinition);
      if (role != Role::Own)
        continue;
      // With the first definition of its own name, MLIR sees a redefinition.
      if (item.name)
        needDefinition(item.name, lookUp(index, item.name));
      // An op beside its module may export a function, with its launch.
      if (uint32_t outer = getScope(index).parent;
          outer != none && item.isFunction())
        if (uint32_t other =
                definitions.lookup_or({outer, item.name.hash}, none);
            other != none && items[other].kind == Item::Other)
          need(other, Role::Declaration);
      if (hasOuterValues)
        findOuterValues(index, outerValues);
      if (item.hasForall)
        for (uint32_t script : mappingScripts[unit.chunk])
          need(script, Role::Declaration);
    }
  }

  for (uint32_t index : outerValues)
    if (taken.insert(index).second)
      unit.pieces.push_back({index, Role::OuterValue, /*isElided=*/false});

  llvm::sort(unit.pieces,
             [](Unit::Piece a, Unit::Piece b) { return a.item < b.item; });
  llvm::hash_code key(getDumpHeader(unit.chunk) != none);
  for (const Unit::Piece &piece : unit.pieces) {
    const Item &item = items[piece.item];
    const Scope *body = getBody(piece.item);
    key = llvm::hash_combine(
        key, piece.isElided ? item.declarationHash : item.hash, piece.role,
        getExcess(piece), getScope(piece.item).parent == none,
        body && body->end == none, body && body->end == body->begin + 1);
  }
  unit.key = key >> 1;
  unit.isPlainlyValid = llvm::all_of(unit.pieces, [&](Unit::Piece piece) {
    const Item &item = items[piece.item];
    return item.isFileLocation && isAlias(piece.item) &&
           lookUp(piece.item, item.name) == piece.item;
  });
}

Unit UnitTable::omit(const Unit &unit, std::vector<TextRange> ranges) const {
  Unit part{.ownItems = unit.ownItems,
            .chunk = unit.chunk,
            .omitted = std::move(ranges)};
  collectPieces(part);
  part.key = 0;
  return part;
}

Unit UnitTable::link(const Unit &unit, Linkage linkage) const {
  Unit linked{.ownItems = unit.ownItems,
              .chunk = unit.chunk,
              .linkage = std::make_shared<Linkage>(std::move(linkage))};
  collectPieces(linked);
  llvm::hash_code key =
      llvm::hash_combine(linked.key, linked.linkage->factsHash);
  for (const Linkage::Place &place : linked.linkage->places)
    key = llvm::hash_combine(
        key, llvm::count_if(linked.pieces, [&](Unit::Piece piece) {
          return piece.item <= place.item;
        }));
  linked.key = key >> 1;
  return linked;
}

static StringRef getReplacement(Item::Elision elision) {
  // An unregistered op may be a terminator, so any function accepts this body.
  if (elision == Item::Body)
    return R"( "loopmap.elided"() : () -> () )";
  if (elision == Item::UnclosedBody)
    return R"( "loopmap.elided"() : () -> () })";
  return "dense_resource<__elided__>";
}

static UnitLayout getConstantLayout(const Item &item, uint32_t index) {
  const InlineConstant &constant = item.constants[index];
  size_t begin = item.range.begin + constant.value.begin;
  UnitLayout layout;
  layout.append({begin, begin}, Role::Own);
  layout.appendGlue("#constant = ", Role::Own);
  layout.append({begin, item.range.begin + constant.typeEnd}, Role::Own);
  return layout;
}

UnitLayout UnitTable::getLayout(const Unit &unit) const {
  if (unit.constant)
    return getConstantLayout(items[unit.ownItems[0]], *unit.constant);
  UnitLayout layout;
  SmallVector<Unit::Piece> unclosed;
  auto closeWrappersBefore = [&](uint32_t item) {
    while (!unclosed.empty() &&
           getBody(unclosed.back().item)->lastItem < item) {
      Unit::Piece wrapper = unclosed.pop_back_val();
      layout.appendGlue(items[wrapper.item].isGeneric ? "}) : () -> ()\n"
                                                      : "}\n",
                        wrapper.role);
    }
  };

  ArrayRef<TextRange> omitted = unit.omitted;
  layout.linkage = unit.linkage;
  layout.isFragment = getDumpHeader(unit.chunk) != none;
  ArrayRef<Linkage::Place> places;
  if (unit.linkage)
    places = unit.linkage->places;
  auto appendPlacesBefore = [&](uint32_t item) {
    while (!places.empty() && places.front().item < item)
      layout.appendPlace(places.consume_front().range);
  };

  uint32_t previous = none;
  for (const Unit::Piece &piece : unit.pieces) {
    closeWrappersBefore(piece.item);
    appendPlacesBefore(piece.item);
    const Item &item = items[piece.item];
    if (piece.role == Role::OuterValue) {
      for (const Name &result : item.results) {
        layout.append(item.getRange(result), piece.role);
        layout.appendGlue(" = \"loopmap.elided\"() : () -> i1\n", piece.role);
      }
      continue;
    }
    const Scope *body = getBody(piece.item);
    // In the generic form, a body with no ops has no block, which is an error.
    if (body && previous == body->begin && items[previous].isGeneric &&
        piece.item == body->end && piece.item != previous + 1)
      layout.appendGlue(getReplacement(Item::Body), piece.role);

    size_t rest = item.range.begin;
    auto appendUpTo = [&](size_t end) {
      for (; !omitted.empty() && omitted.front().begin < end;
           rest = omitted.consume_front().end)
        layout.append({rest, omitted.front().begin}, piece.role);
      layout.append({rest, end}, piece.role);
    };
    auto elide = [&](TextRange range, Item::Elision elision) {
      appendUpTo(item.range.begin + range.begin);
      layout.appendGlue(getReplacement(elision), piece.role);
      rest = item.range.begin + range.end;
    };
    if (piece.isElided)
      elide(item.elided, item.elision);
    else
      for (const InlineConstant &constant : item.constants)
        elide(constant.value, Item::LargeConstant);
    appendUpTo(item.range.end);
    addExceededLimit(piece, layout);
    layout.appendGlue("\n", piece.role);

    if (body && body->end == none && piece.role != Role::Own)
      unclosed.push_back(piece);
    previous = piece.item;
  }
  closeWrappersBefore(none);
  appendPlacesBefore(none);
  return layout;
}
