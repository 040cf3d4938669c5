//===- MatrixCores.h - The matrix products of AMD's waves -----------------===//
//
// The layouts are those of the CDNA3 and RDNA3 ISA guides.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_MATRIXCORES_H
#define LOOPMAP_CORE_RUN_EXECUTE_MATRIXCORES_H

#include "core/run/ptx/TensorCores.h"

namespace loopmap::execute {

/// An `amdgpu.mfma` or an `amdgpu.wmma`.
struct WaveProduct : ptx::MatrixProduct {
  bool isWmma = false;
  /// How many products of this shape it makes at once.
  unsigned blocks = 1;
  /// The op's `cbsz`, `abid` and `blgp`.
  unsigned broadcastBits = 0, broadcastBlock = 0, permutation = 0;
  bool negatesProduct = false, negatesSum = false;
  /// Of a `wmma` of 16-bit results: the half of each register that they are in.
  unsigned half = 0;
};

/// An `mfma` takes 64 lanes, and a `wmma` 32 or 64.
void multiplyInWave(const WaveProduct &product,
                    std::span<const ptx::LaneOperands> lanes);

/// The layout of `nvvm.wmma` is not specified. Here the lanes hold the elements
/// in the order of the rows, and again if they have room for more.
struct OpaqueFragment {
  int64_t rows, columns, elementBytes, inLane = 0;
  bool isByColumns, stores;
};

struct OpaqueProduct : ptx::MatrixProduct {
  unsigned lhsInLane = 0, rhsInLane = 0;
};

void multiplyOpaque(const OpaqueProduct &product,
                    std::span<const ptx::LaneOperands> lanes);

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_MATRIXCORES_H
