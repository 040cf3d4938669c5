//===- TensorCores.h - Which lane holds which element, and their products -===//
//
// The layouts of the PTX ISA, on plain bytes. The interpreter and the machine
// that runs launches both use them, so PTX from other compilers tests both.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_PTX_TENSORCORES_H
#define LOOPMAP_CORE_RUN_PTX_TENSORCORES_H

#include "core/run/ptx/ScalarType.h"

#include <functional>
#include <span>
#include <vector>

namespace loopmap::ptx {

inline constexpr unsigned warpgroupThreads = 4 * warpLanes;
/// A row of an 8x8 matrix, and the unit that swizzles move.
inline constexpr unsigned chunkBytes = 16;

/// Element `index` of packed elements. A tf32 loses its low 13 bits.
double readNumber(const char *data, size_t index, ScalarType type);
/// An integer wraps, unless it `saturates`.
void writeNumber(char *data, size_t index, ScalarType type, double value,
                 bool saturates);

/// D = A * B + C, where A is m x k and B is k x n.
struct MatrixProduct {
  unsigned m = 0, n = 0, k = 0;
  ScalarType a, b, c, d;
  bool saturates = false;
  /// Whether the lanes hold only half of A, and metadata says where that goes.
  bool isSparse = false;
};

/// The registers of one lane, packed.
struct LaneOperands {
  const char *a, *b, *c;
  char *d;
  /// Of a sparse product. The selector says whose metadata counts.
  uint32_t metadata = 0, selector = 0;
};

/// Whether `mma.sync` spreads it over a whole warp, in the one usual way.
bool isWarpProduct(const MatrixProduct &product);
void multiplyInWarp(const MatrixProduct &product,
                    std::span<const LaneOperands> lanes);

struct MatrixCell {
  unsigned row, column;
};

/// For `ldmatrix` and `stmatrix`: the cell of an 8x8 matrix that is the low or
/// the high `half` of a lane's register.
MatrixCell getCellOfLane(unsigned lane, unsigned half, bool isTransposed);

/// Where the 16 bytes that belong at `address` lie, if rows of `swizzleBytes`
/// are swizzled. With 16 they stay.
inline uint64_t swizzle(uint64_t address, unsigned swizzleBytes) {
  return address ^ (address >> 3 & (swizzleBytes - chunkBytes));
}

/// A descriptor of `wgmma` keeps this many bits of a shared address.
inline constexpr unsigned descriptorAddressBits = 18;

/// Reads the factor that a descriptor of `wgmma` points to, as `rows` rows of
/// `depth` numbers. `fetch` gives the chunk at a shared address; if that is
/// null, the result is empty.
std::vector<double>
readSharedMatrix(uint64_t descriptor, bool isTransposed, unsigned rows,
                 unsigned depth, ScalarType type,
                 const std::function<const char *(uint32_t)> &fetch);

/// The cell of a warpgroup's accumulator that is `element` of a thread.
MatrixCell getAccumulatorCell(unsigned thread, unsigned element);

/// Gives one thread's part of `scale * A * B`, plus its accumulator if it
/// `accumulates`. `a` has m rows and `b` has n, each of k numbers.
void multiplyInWarpgroup(const MatrixProduct &product,
                         std::span<const double> a, std::span<const double> b,
                         double scale, bool accumulates, unsigned thread,
                         char *accumulator);

/// The rows that `lanes` hold of the A of an `mma.sync` or a `wgmma`.
std::vector<double> gatherRows(const MatrixProduct &product,
                               std::span<const LaneOperands> lanes);

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_TENSORCORES_H
