//===- UnitTable.h - Groups a document's items into units -----------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_UNITTABLE_H
#define LOOPMAP_CORE_TEXT_SOURCE_UNITTABLE_H

#include "core/text/source/UnitLayout.h"

#include "llvm/ADT/DenseMap.h"

namespace loopmap {

/// What is parsed and checked at once: a function or global, a run of aliases,
/// a metadata section, a wrapper with its remaining ops, or a whole chunk that
/// the scan cannot split. Every item has one unit as owner, but for chunk
/// markers and the log between IR dumps.
struct Unit {
  struct Piece {
    uint32_t item;
    Role role;
    bool isElided;
  };

  SmallVector<uint32_t, 1> ownItems;
  /// The own items and all that they need, in the document's order.
  std::vector<Piece> pieces;
  /// Units with equal keys have equal texts.
  uint64_t key = 0;
  uint32_t chunk = 0;
  /// If set, the unit is only this one of its item's `constants`.
  std::optional<uint32_t> constant;
  /// Ranges of the document, in order, that `UnitTable::omit` left out.
  std::vector<TextRange> omitted;
  /// What `UnitTable::link` added.
  std::shared_ptr<const Linkage> linkage;
  /// Whether the scan alone shows that there is nothing to report.
  bool isPlainlyValid = false;
};

/// Items are named by their index. The table holds no offsets, so an edit that
/// keeps the items' shape leaves all but the edited units as they are.
class UnitTable {
public:
  static constexpr uint32_t none = ~0U;

  /// A chunk, or the body of a wrapper.
  struct Scope {
    uint32_t parent = none;
    uint32_t chunk = 0;
    /// The wrapper's items. `end` is `none` if it is never closed.
    uint32_t begin = none;
    uint32_t end = none;
    uint32_t lastItem = 0;
  };

  UnitTable(const std::string &text, const std::vector<Item> &items)
      : text(text), items(items) {}

  void rebuild();
  /// Whether `update` is enough when one item takes the other's place.
  static bool haveSameShape(const Item &a, const Item &b);
  /// Follows a change to the items from `first` up to `last`.
  void update(uint32_t first, uint32_t last);

  /// Whether a chunk closes a brace of another, or names what only another
  /// defines. The chunks of a dump never do.
  bool doChunksNeedEachOther() const;

  ArrayRef<Unit> getUnits() const { return units; }
  /// Null for a chunk marker, and for a log.
  const Unit *getOwner(uint32_t item) const;
  /// The item that starts a chunk, if that is an IR dump, or else `none`.
  uint32_t getDumpHeader(uint32_t chunk) const {
    return chunk < dumpHeaders.size() ? dumpHeaders[chunk] : none;
  }
  /// The scope that an item is in. A wrapper's items are in the outer one.
  const Scope &getScope(uint32_t item) const {
    return scopes[links[item].scope];
  }
  /// The scope that a wrapper's item begins or ends, or null.
  const Scope *getBody(uint32_t item) const;
  /// A unit like `unit` without `ranges` of its own text, and without what only
  /// they need. They must be whole ops that nothing else uses. It has no key.
  Unit omit(const Unit &unit, std::vector<TextRange> ranges) const;

  /// A unit like `unit`, with more of the document in its text.
  Unit link(const Unit &unit, Linkage linkage) const;

  UnitLayout getLayout(const Unit &unit) const;
  /// Records where the items in `range`, which `layout` holds, pass a limit.
  void addExceededLimits(TextRange range, UnitLayout &layout) const;

  /// The item that defines `name` in the scope of `item` or one around it.
  uint32_t lookUp(uint32_t item, const Name &name) const {
    return lookUpFrom(links[item].scope, name);
  }
  /// Calls `visit` with each name that an item uses and the item that defines
  /// it, if there is one.
  void resolveReferences(
      uint32_t item,
      function_ref<void(const Name &name, uint32_t definition)> visit) const;
  /// The same, with the symbols that stand in its aliases, which are looked up
  /// where the alias is used. Each has the place of that use, and no length.
  void
  resolveThroughAliases(uint32_t item,
                        function_ref<void(const Name &, uint32_t)> visit) const;

private:
  struct Link {
    uint32_t scope = 0;
    uint32_t body = none;
    uint32_t owner = none;
    uint32_t aliasChain = 0;
    /// Past the limit on nested wrappers, or on chained aliases.
    bool isTooDeep = false;
  };

  uint32_t findLog(uint32_t first, uint32_t end) const;
  void findScopes(uint32_t first, uint32_t last, bool hasSurplusBraces);
  void defineNames(uint32_t first, uint32_t last);
  void groupItems(uint32_t first, uint32_t last);
  void addToUnit(uint32_t item, uint32_t &unit);
  /// `outer` is the definition of the name before.
  uint32_t resolve(uint32_t item, const Name &name, uint32_t outer) const;
  uint32_t lookUpFrom(uint32_t scope, const Name &name) const;
  bool isAlias(uint32_t item) const;

  // In UnitPieces.cpp, with `omit`, `link` and `getLayout`.
  void collectPieces(Unit &unit) const;
  void findOuterValues(uint32_t item, SmallVectorImpl<uint32_t> &found) const;
  Excess getExcess(const Unit::Piece &piece) const;
  void addExceededLimit(const Unit::Piece &piece, UnitLayout &layout) const;

  const std::string &text;
  const std::vector<Item> &items;
  std::vector<Link> links;
  std::vector<Scope> scopes;
  std::vector<Unit> units;
  /// By scope and name.
  DenseMap<std::pair<uint32_t, uint64_t>, uint32_t> definitions;
  bool hasOuterValues = false;
  /// For each chunk, the items that map `scf.forall` ops.
  std::vector<SmallVector<uint32_t, 1>> mappingScripts;
  std::vector<uint32_t> dumpHeaders;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_UNITTABLE_H
