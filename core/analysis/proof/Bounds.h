//===- Bounds.h - Accesses outside their memrefs --------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_PROOF_BOUNDS_H
#define LOOPMAP_CORE_ANALYSIS_PROOF_BOUNDS_H

#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/Kernel.h"
#include "core/analysis/proof/Solver.h"
#include "core/analysis/proof/UnknownReason.h"

namespace loopmap {

struct OutOfBounds {
  Operation *op;
  /// `block 62, thread 4 reads row 500 of %A, which has 500 rows`
  std::string witness;

  /// A loop that runs over a whole tile, where the last tile is cut short.
  struct RaggedTile {
    /// The loop over tiles, and the one within a tile, with their dimensions.
    Operation *outer, *inner;
    unsigned outerDim, innerDim;

    bool operator==(const RaggedTile &) const = default;
  };
  /// Set if ending the tile at the outer loop's upper bound cures the access.
  std::optional<RaggedTile> tile;
  /// Whether it happens only at some sizes of the buffer.
  bool dependsOnSize = false;
  bool isInFirstBlock = true;
};

struct BoundsReport {
  /// The accesses that are proven to leave their memref if they run at all:
  /// whatever the caller passes, or at some size of a buffer that also decides
  /// how far they go. Only the first few.
  std::vector<OutOfBounds> faults;
  /// Why there may be others. A search leaves it open.
  UnknownReason doubt;
  /// The views from elsewhere that are taken to lie within their buffers.
  SmallVector<Value, 0> assumedInside;
};

/// `findFit` tells how a memref that the kernel's function did not make lies in
/// its buffer.
BoundsReport
findOutOfBounds(Kernel &kernel, const ValueNames &names,
                Budget budget = Budget(),
                function_ref<ViewFit(Value)> findFit = getPassedFit);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_PROOF_BOUNDS_H
