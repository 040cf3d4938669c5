//===- Origins.h - What scheduled ops inherit from written ones -----------===//

#ifndef LOOPMAP_CORE_FEATURES_EDITS_ORIGINS_H
#define LOOPMAP_CORE_FEATURES_EDITS_ORIGINS_H

#include "core/text/source/ParsedUnit.h"

#include <map>

namespace loopmap {

/// Follows the ops of new code back to the written ops that they come from, so
/// that the user's attributes and `loc(...)`s outlast a schedule.
class Origins {
public:
  /// `code` stands for `written`, or for its body if that is a function. An
  /// affine op's attributes are put on the ops that restate it.
  Origins(const ParsedUnit &unit, Operation *written, Region &code);

  /// The written op that `op` comes from. Null if there is none.
  Operation *find(Operation *op) const;
  /// The `loc(...)` of all that `op` comes from. Empty if none of it has one.
  std::string spellLocation(Operation *op) const;

  struct Comment {
    std::string text;
    /// The written text that it holds.
    std::optional<TextRange> quoted = std::nullopt;
  };
  /// Comments that keep the unused ops, and the attributes that no new op can
  /// take, by the offset of the op's name.
  const std::map<size_t, Comment> &getComments() const { return comments; }

private:
  void link(Operation *op, Operation *original);
  void linkMergedLoop(Operation *loop);
  DenseSet<Operation *> keepUnusedOps(ArrayRef<Operation *> originals,
                                      bool mayLackResults);
  void carryAttributes(Operation *original);

  const ParsedUnit &unit;
  DenseMap<Operation *, SmallVector<Operation *, 1>> originsOf, heirsOf;
  /// The text of each written `loc(...)`.
  DenseMap<Operation *, StringRef> locations;
  std::map<size_t, Comment> comments;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_EDITS_ORIGINS_H
