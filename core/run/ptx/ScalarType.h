//===- ScalarType.h - The types of PTX ------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_PTX_SCALARTYPE_H
#define LOOPMAP_CORE_RUN_PTX_SCALARTYPE_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace loopmap::ptx {

inline constexpr unsigned warpLanes = 32;

struct ScalarType {
  enum Kind : uint8_t {
    Bits,
    Unsigned,
    Signed,
    Float,
    BFloat,
    TensorFloat,
    /// Floats of 8 bits, which only tensor cores read. The last two are AMD's.
    E4M3,
    E5M2,
    E4M3Fnuz,
    E5M2Fnuz
  };

  Kind kind = Bits;
  uint8_t bits = 0;
  /// Whether a register holds two of these, as with `f16x2`.
  bool isPair = false;

  /// Reads `u32`, `bf16x2`, `pred` and the like.
  static std::optional<ScalarType> parse(std::string_view word);
  bool isFloat() const { return kind >= Float; }
  unsigned getBytes() const { return bits * (isPair ? 2 : 1) / 8; }
  /// The low bits of `value`, extended by the sign if the type has one.
  uint64_t extend(uint64_t value) const {
    unsigned rest = 64 - bits * (isPair ? 2 : 1);
    return kind == Signed ? int64_t(value << rest) >> rest
                          : value << rest >> rest;
  }
};

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_SCALARTYPE_H
