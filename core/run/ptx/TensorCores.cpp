//===- TensorCores.cpp - Which lane holds which element, and products -----===//

#include "core/run/ptx/TensorCores.h"

#include "core/run/ptx/Arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

using namespace loopmap;
using namespace loopmap::ptx;

static double decodeFloat8(uint8_t bits, ScalarType::Kind kind) {
  bool isAmds = kind >= ScalarType::E4M3Fnuz;
  int width = kind == ScalarType::E4M3 || kind == ScalarType::E4M3Fnuz ? 3 : 2;
  int bias = (64 >> width) - (isAmds ? 0 : 1);
  int magnitude = bits & 0x7f, exponent = magnitude >> width,
      fraction = magnitude % (1 << width);
  double value = std::ldexp(fraction + (exponent == 0 ? 0 : 1 << width),
                            std::max(exponent, 1) - bias - width);
  if (kind == ScalarType::E5M2 && exponent == 31)
    value = fraction == 0 ? INFINITY : NAN;
  if (isAmds ? bits == 0x80 : magnitude == 0x7f)
    value = NAN;
  return bits & 0x80 ? -value : value;
}

double ptx::readNumber(const char *data, size_t index, ScalarType type) {
  uint64_t bits = 0;
  size_t first = index * type.bits;
  std::memcpy(&bits, data + first / 8, (type.bits + 7) / 8);
  bits = type.extend(bits >> first % 8);
  if (type.kind >= ScalarType::E4M3)
    return decodeFloat8(uint8_t(bits), type.kind);
  if (type.kind == ScalarType::TensorFloat)
    bits &= ~uint64_t(0x1fff);
  return type.isFloat() ? decodeFloat(bits, type) : double(int64_t(bits));
}

void ptx::writeNumber(char *data, size_t index, ScalarType type, double value,
                      bool saturates) {
  if (saturates && !type.isFloat())
    value = std::clamp<double>(value, INT32_MIN, INT32_MAX);
  uint64_t bits = type.isFloat() ? encodeFloat(value, type) : int64_t(value);
  std::memcpy(data + index * type.getBytes(), &bits, type.getBytes());
}

bool ptx::isWarpProduct(const MatrixProduct &product) {
  unsigned bits = product.a.bits;
  if (product.isSparse &&
      (product.m != 16 || bits > 32 ||
       (product.k * bits != 256 && product.k * bits != 512)))
    return false;
  // The m8n8k4 of f16 is four products, each of a quarter of the warp.
  return (product.m == 8 || product.m == 16) && product.n == 8 && bits >= 4 &&
         bits == product.b.bits && product.c.bits >= 16 &&
         product.d.bits >= 16 && product.k > 0 && product.k * bits <= 1024 &&
         product.k * bits % (4 * std::max(bits, 32U)) == 0;
}

/// Four neighbouring lanes share a row. Each holds one register of it, and
/// then one of the next four.
static unsigned getDepthOfElement(unsigned lane, unsigned reg, unsigned element,
                                  unsigned inRegister) {
  return (4 * reg + lane % 4) * inRegister + element;
}

/// Of A's rows or B's columns, which come in bands of 8.
static std::vector<double> gatherFactor(std::span<const LaneOperands> lanes,
                                        const char *LaneOperands::*factor,
                                        unsigned bands, unsigned depth,
                                        ScalarType type) {
  unsigned inRegister = std::max(32 / type.bits, 1);
  std::vector<double> numbers(size_t(8) * bands * depth);
  for (unsigned lane = 0; lane < warpLanes; ++lane)
    for (unsigned index = 0; index < numbers.size() / warpLanes; ++index) {
      unsigned reg = index / inRegister, row = lane / 4 + 8 * (reg % bands);
      numbers[row * depth + getDepthOfElement(lane, reg / bands,
                                              index % inRegister, inRegister)] =
          readNumber(lanes[lane].*factor, index, type);
    }
  return numbers;
}

/// A row comes in chunks of four units, of which two are kept. Four bits of
/// metadata name those. A unit is half a tf32, two int4, or else one element.
static std::vector<double>
gatherSparseRows(const MatrixProduct &product,
                 std::span<const LaneOperands> lanes) {
  unsigned bits = product.a.bits, unitBits = std::clamp(bits, 8U, 16U);
  unsigned inChunk = 4 * unitBits / bits, chunks = product.k / inChunk;
  unsigned holders = chunks / 4, first = lanes[0].selector * holders % 4;
  std::vector<double> kept =
      gatherFactor(lanes, &LaneOperands::a, 2, product.k / 2, product.a);
  std::vector<double> numbers(2 * kept.size());
  for (unsigned index = 0; index < kept.size(); ++index) {
    unsigned row = index / (product.k / 2), band = row / 8;
    unsigned chunk = index / (inChunk / 2) % chunks;
    // A lane has four chunks of two rows, or eight of one if they are narrow.
    unsigned lane = unitBits == 16 ? chunk / 4 : chunk / 8 * 2 + band;
    unsigned field = unitBits == 16 ? band * 4 + chunk % 4 : chunk % 8;
    unsigned bit = index % (inChunk / 2) * bits;
    unsigned unit = lanes[row % 8 * 4 + first + lane].metadata >>
                        (4 * field + bit / unitBits * 2) &
                    3;
    numbers[row * product.k + chunk * inChunk +
            (unit * unitBits + bit % unitBits) / bits] += kept[index];
  }
  return numbers;
}

std::vector<double> ptx::gatherRows(const MatrixProduct &product,
                                    std::span<const LaneOperands> lanes) {
  if (product.isSparse)
    return gatherSparseRows(product, lanes);
  return gatherFactor(lanes, &LaneOperands::a, std::min(product.m / 8, 2U),
                      product.k, product.a);
}

MatrixCell ptx::getAccumulatorCell(unsigned thread, unsigned element) {
  return {thread / warpLanes * 16 + thread % warpLanes / 4 +
              8 * (element / 2 % 2),
          element / 4 * 8 + thread % 4 * 2 + element % 2};
}

static double multiplyRows(std::span<const double> a, std::span<const double> b,
                           MatrixCell cell, size_t depth) {
  const double *row = &a[cell.row * depth];
  return std::inner_product(row, row + depth, &b[cell.column * depth], 0.0);
}

void ptx::multiplyInWarp(const MatrixProduct &product,
                         std::span<const LaneOperands> lanes) {
  std::vector<double> a = gatherRows(product, lanes);
  std::vector<double> b =
      gatherFactor(lanes, &LaneOperands::b, 1, product.k, product.b);
  for (unsigned lane = 0; lane < warpLanes; ++lane)
    for (unsigned element = 0; element < product.m / 4; ++element)
      writeNumber(
          lanes[lane].d, element, product.d,
          readNumber(lanes[lane].c, element, product.c) +
              multiplyRows(a, b, getAccumulatorCell(lane, element), product.k),
          product.saturates);
}

MatrixCell ptx::getCellOfLane(unsigned lane, unsigned half, bool isTransposed) {
  unsigned major = lane / 4, minor = lane % 4 * 2 + half;
  return isTransposed ? MatrixCell{minor, major} : MatrixCell{major, minor};
}

std::vector<double>
ptx::readSharedMatrix(uint64_t descriptor, bool isTransposed, unsigned rows,
                      unsigned depth, ScalarType type,
                      const std::function<const char *(uint32_t)> &fetch) {
  auto getField = [&](unsigned bit) {
    return uint32_t(descriptor >> bit & 0x3fff) * chunkBytes;
  };
  uint32_t start = getField(0), leading = getField(16), stride = getField(32);
  unsigned mode = descriptor >> 62, width = mode ? 256 >> mode : chunkBytes;
  uint32_t phase = uint32_t(descriptor >> 49 & 7) << 7;
  if (isTransposed && mode == 0)
    std::swap(leading, stride);

  // Memory holds groups of 8 lines of `width` bytes. A line runs along k, or
  // across it if the matrix is transposed.
  unsigned inChunk = chunkBytes * 8 / type.bits;
  unsigned lines = isTransposed ? depth : rows;
  unsigned chunks = (isTransposed ? rows : depth) / inChunk;
  std::vector<double> numbers(size_t(rows) * depth);
  for (unsigned line = 0; line < lines; ++line)
    for (unsigned chunk = 0; chunk < chunks; ++chunk) {
      uint32_t along = chunk * chunkBytes;
      uint32_t address = start + line / 8 * stride + line % 8 * width +
                         along / width * leading + along % width;
      const char *data = fetch(swizzle(address - phase, width) + phase);
      if (!data)
        return {};
      for (unsigned index = 0; index < inChunk; ++index) {
        unsigned other = chunk * inChunk + index;
        numbers[isTransposed ? other * depth + line : line * depth + other] =
            readNumber(data, index, type);
      }
    }
  return numbers;
}

void ptx::multiplyInWarpgroup(const MatrixProduct &product,
                              std::span<const double> a,
                              std::span<const double> b, double scale,
                              bool accumulates, unsigned thread,
                              char *accumulator) {
  for (unsigned element = 0; element < product.n / 2; ++element) {
    double sum = scale * multiplyRows(a, b, getAccumulatorCell(thread, element),
                                      product.k);
    if (accumulates)
      sum += readNumber(accumulator, element, product.d);
    writeNumber(accumulator, element, product.d, sum, product.saturates);
  }
}
