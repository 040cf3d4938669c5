//===- TensorMap.h - What a bulk copy of a tensor's box moves -------------===//

#ifndef LOOPMAP_CORE_RUN_PTX_TENSORMAP_H
#define LOOPMAP_CORE_RUN_PTX_TENSORMAP_H

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace loopmap::ptx {

/// Stands for the driver's opaque `CUtensorMap`, in its tiled mode. Dimensions
/// count from the innermost.
struct TensorMap {
  static constexpr size_t maxRank = 5;
  /// Two bytes that repeat into a NaN of any type.
  static constexpr uint16_t nanPattern = 0x7ff7;
  static constexpr uint64_t validMark = 0x70616d726f736e74;

  /// 16 bytes of a box. Those past `bytesInTensor` are out of bounds.
  struct Chunk {
    uint64_t shared, global;
    size_t bytesInTensor;
  };

  /// What the driver would hold against it. Empty if nothing.
  std::string findError() const;
  size_t getBoxBytes() const;
  /// What the shared side of a copy must be aligned to.
  size_t getBoxAlignment() const;
  /// Of the box that starts at `coordinates`, and lies at the address `shared`.
  std::vector<Chunk> getChunks(std::span<const int32_t> coordinates,
                               uint64_t shared) const;

  uint64_t mark = validMark;
  uint64_t address = 0;
  /// In bytes.
  std::array<uint64_t, maxRank> strides{};
  std::array<uint32_t, maxRank> sizes{}, box{};
  uint8_t rank = 0, elementBytes = 0;
  /// 16 if there is no swizzle.
  uint8_t swizzleBytes = 16;
  /// What a load gives out of bounds.
  uint16_t fill = 0;
};

static_assert(sizeof(TensorMap) <= 128);

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_TENSORMAP_H
