//===- Accesses.h - The elements that ops read and write ------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_ACCESSES_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_ACCESSES_H

#include "core/analysis/facts/IndexModel.h"
#include "core/analysis/facts/Valuation.h"

namespace loopmap {

struct Place {
  /// Or a tensor.
  Value memref;
  SmallVector<Linear, 2> subscripts;
  /// The one subscript counts elements from the start of the allocation.
  bool isFlat = false;
};

/// What one op does to one of its memrefs.
struct Access {
  Operation *op;
  const Scope *scope;
  bool reads = false, writes = false, isAtomic = false;
  /// The buffer behind all views. Null if the op may touch any.
  Value buffer;
  /// As the op names it, and behind the views that can be seen through. Both
  /// are empty if the op may touch any part of the buffer.
  Place written, resolved;
  /// The positions within an access of many elements.
  SmallVector<Linear, 0> elements;
  /// What holds for each element that it touches.
  SmallVector<Linear, 0> conditions;
  /// Whether it touches every such element, and not just some.
  bool isExact = true;
  /// The threads that make the access together, each for some of the elements.
  enum class Maker : uint8_t { Thread, Warp, Block } maker = Maker::Thread;
  /// If set, this and an element's position decide which of them touches it.
  Attribute layout;
  /// If set, it goes on in the background, until a wait on this queue or the
  /// end of an mbarrier's phase.
  enum class Queue : uint8_t {
    None,
    Copies,
    Bulk,
    Matrices,
    Gathers,
    Mbarrier
  } queue = Queue::None;

  bool isAsync() const { return queue != Queue::None; }
  bool isLocated() const { return bool(resolved.memref); }
  bool isWorkgroup() const;
  /// Those of its scopes, and its own.
  void collectConditions(SmallVectorImpl<Linear> &all) const;
};

/// Appends the accesses of `op` itself.
void collectOwnAccesses(IndexModel &model, Operation *op,
                        std::vector<Access> &accesses);
/// Appends the accesses of `op` and of all that it holds, in source order.
void collectAccesses(IndexModel &model, Operation *op,
                     std::vector<Access> &accesses);

/// Appends the accesses of `op` that have bounds and cannot race: those to
/// tensors and vectors, and those that test whether shapes agree.
void collectUnsharedAccesses(IndexModel &model, Operation *op,
                             std::vector<Access> &accesses);

/// An access by `op` to every element of `memref`.
Access getWholeAccess(IndexModel &model, Operation *op, Value memref);

/// `%out[0, 3]`. A subscript that is not known is a `?`.
std::string describeElement(const Place &place, Valuation &valuation,
                            const ValueNames &names);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_ACCESSES_H
