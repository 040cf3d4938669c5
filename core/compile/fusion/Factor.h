//===- Factor.h - How one side of a contraction is copied -----------------===//

#ifndef LOOPMAP_CORE_COMPILE_FUSION_FACTOR_H
#define LOOPMAP_CORE_COMPILE_FUSION_FACTOR_H

#include "core/compile/fusion/KernelBuilder.h"

namespace loopmap {

struct Factor {
  Factor(const Alignments &alignments, const Contraction &contraction,
         bool isRight);

  const Term &term;
  const MmaShape &shape;
  bool isRight;
  /// `m` or `n`, and `k`.
  ArrayRef<unsigned> outer, depth;
  /// Which of the two the rows of its tile run along.
  bool isDepthMinor = true;
  /// The elements of one copy.
  int64_t width = 1;
  /// Set if it is only read from memory.
  std::optional<Element> source;
  /// Whether `source` is read past its edges, where a tensor.pad had zeros.
  SmallVector<bool, 4> isPadded;
  /// How many of the last dimensions of `source` are read as one row.
  unsigned joinedDims = 1;
  /// ldmatrix cannot transpose bytes, so each copy of such a left factor
  /// gathers its elements from as many rows.
  bool isGathered = false;
  /// For a right factor: how many of a thread's sums lie side by side. A quad
  /// of threads should store whole sectors.
  int64_t neighbours = 2;

  int64_t getBytes() const { return getElementBytes(term.value.getType()); }
  int64_t getReadWidth() const { return isGathered ? 1 : width; }
  /// Whether it comes in pieces that cp.async takes.
  bool isAsync() const;
  ArrayRef<unsigned> getMinor() const { return isDepthMinor ? depth : outer; }
  /// From such a right factor, threads read words of four columns. Byte t of a
  /// word goes to the t-th instruction.
  bool isInterleaved() const { return getBytes() == 1 && !isDepthMinor; }

private:
  void chooseCopies(const Alignments &alignments);
  void joinDims(const Alignments &alignments);
  void chooseNeighbours(const Alignments &alignments);
};

/// A sentence on how a factor reaches workgroup memory.
std::string describeCopies(const Factor &factor);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_FUSION_FACTOR_H
