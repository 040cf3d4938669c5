//===- MatrixCores.cpp - The matrix products of AMD's waves ---------------===//

#include "core/run/execute/MatrixCores.h"

#include <algorithm>

using namespace loopmap;
using namespace loopmap::execute;

using WaveLanes = std::span<const ptx::LaneOperands>;

/// The lane whose part of B stands in for that of `lane`.
static unsigned permuteLane(unsigned lane, unsigned permutation) {
  switch (permutation) {
  case 0:
    return lane;
  case 1:
  case 2:
    return lane % 32 + 32 * (permutation - 1);
  case 3:
    return (lane + 16) % 64;
  default:
    return lane % 16 + 16 * (permutation - 4);
  }
}

static void accumulate(const WaveProduct &product,
                       const ptx::LaneOperands &lane, unsigned element,
                       double sum) {
  double old = ptx::readNumber(lane.c, element, product.c);
  ptx::writeNumber(lane.d, element, product.d,
                   (product.negatesProduct ? -sum : sum) +
                       (product.negatesSum ? -old : old),
                   product.saturates);
}

/// Lanes run along a row of A or a column of B first, then through the blocks,
/// and then along k. A lane holds four neighbouring rows of D, or one of f64.
static void multiplyAsMfma(const WaveProduct &product, WaveLanes lanes) {
  unsigned size = product.m, blocks = product.blocks, count = lanes.size();
  unsigned inLane = product.k * size * blocks / count;
  unsigned height = product.d.bits == 64 ? 1 : 4;
  unsigned blocksInWave = std::max(count * height / (size * size), 1U);
  unsigned bandsInWave = count / blocksInWave / size;
  unsigned groups = size / (height * bandsInWave);
  for (unsigned block = 0; block < blocks; ++block) {
    unsigned blockOfA =
        (block >> product.broadcastBits << product.broadcastBits) +
        product.broadcastBlock;
    std::vector<double> a, b;
    for (unsigned line = 0; line < size; ++line)
      for (unsigned k = 0; k < product.k; ++k) {
        unsigned first = line + size * blocks * (k / inLane);
        a.push_back(ptx::readNumber(lanes[first + size * (blockOfA % blocks)].a,
                                    k % inLane, product.a));
        b.push_back(ptx::readNumber(
            lanes[permuteLane(first + size * block, product.permutation)].b,
            k % inLane, product.b));
      }
    for (unsigned row = 0; row < size; ++row)
      for (unsigned column = 0; column < size; ++column) {
        double sum = 0;
        for (unsigned k = 0; k < product.k; ++k)
          sum += a[row * product.k + k] * b[column * product.k + k];
        unsigned band = row / height;
        accumulate(
            product,
            lanes[column + size * (band % bandsInWave +
                                   bandsInWave * (block % blocksInWave))],
            row % height +
                height * (band / bandsInWave + groups * (block / blocksInWave)),
            sum);
      }
  }
}

/// Each 16 lanes hold their own copy of A and B, and get every second or
/// fourth row of D.
static void multiplyAsWmma(const WaveProduct &product, WaveLanes lanes) {
  constexpr unsigned size = 16;
  unsigned copies = lanes.size() / size;
  for (unsigned lane = 0; lane < lanes.size(); ++lane)
    for (unsigned row = lane / size; row < size; row += copies) {
      const char *ownRow = lanes[lane / size * size + row].a;
      double sum = 0;
      for (unsigned k = 0; k < product.k; ++k)
        sum += ptx::readNumber(ownRow, k, product.a) *
               ptx::readNumber(lanes[lane].b, k, product.b);
      accumulate(product, lanes[lane],
                 row / copies * (32 / product.d.bits) + product.half, sum);
    }
}

void execute::multiplyInWave(const WaveProduct &product, WaveLanes lanes) {
  (product.isWmma ? multiplyAsWmma : multiplyAsMfma)(product, lanes);
}

void execute::multiplyOpaque(const OpaqueProduct &product, WaveLanes lanes) {
  unsigned inLane = product.m * product.n / lanes.size();
  for (unsigned cell = 0; cell < product.m * product.n; ++cell) {
    const ptx::LaneOperands &own = lanes[cell / inLane];
    double sum = ptx::readNumber(own.c, cell % inLane, product.c);
    for (unsigned k = 0; k < product.k; ++k) {
      unsigned left = cell / product.n * product.k + k,
               right = k * product.n + cell % product.n;
      sum += ptx::readNumber(lanes[left / product.lhsInLane].a,
                             left % product.lhsInLane, product.a) *
             ptx::readNumber(lanes[right / product.rhsInLane].b,
                             right % product.rhsInLane, product.b);
    }
    ptx::writeNumber(own.d, cell % inLane, product.d, sum, product.saturates);
  }
}
