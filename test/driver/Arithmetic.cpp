//===- Arithmetic.cpp - The instructions that only compute a value --------===//

#include "test/driver/Ptx.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

using namespace standin;
using namespace std::string_view_literals;
using Wide = __int128;

uint64_t standin::extend(uint64_t value, Type type) {
  unsigned rest = 64 - type.bits;
  return type.kind == 's' ? int64_t(value << rest) >> rest
                          : value << rest >> rest;
}

static bool isFloat(Type type) { return type.kind == 'f' || type.kind == 'h'; }

static Wide toInteger(uint64_t value, Type type) {
  return type.kind == 's' ? Wide(int64_t(extend(value, type)))
                          : Wide(extend(value, type));
}

static long double toFloat(uint64_t value, Type type) {
  if (type.kind == 'h')
    return std::bit_cast<float>(uint32_t(value << 16));
  if (type.bits == 16)
    return std::bit_cast<_Float16>(uint16_t(value));
  return type.bits == 32 ? std::bit_cast<float>(uint32_t(value))
                         : std::bit_cast<double>(value);
}

static uint64_t fromFloat(long double value, Type type) {
  auto single = std::bit_cast<uint32_t>(float(value));
  if (type.kind == 'h')
    return (single + 0x7fff + (single >> 16 & 1)) >> 16;
  if (type.bits == 16)
    return std::bit_cast<uint16_t>(_Float16(value));
  return type.bits == 32 ? single : std::bit_cast<uint64_t>(double(value));
}

[[noreturn]] static void refuse(const Instruction &op) {
  throw Fault{NotSupported, "the stand-in does not know " + op.text};
}

template <typename Number>
static bool compare(std::string_view how, Number a, Number b) {
  bool isUnordered = !(a <= b) && !(a >= b);
  if (how == "nan" || how == "num")
    return isUnordered == (how == "nan");
  if (isUnordered)
    return how.size() == 3;
  how = how.substr(0, 2);
  if (a == b)
    return how == "eq" || how[1] == 's' || how == "le" || how == "ge";
  return how == "ne" ||
         (a < b ? how[0] == 'l' : how[0] == 'g' || how[0] == 'h');
}

static uint64_t convert(const Instruction &op, uint64_t input) {
  Type to = op.types[0], from = op.types[1];
  if (!isFloat(from) && !isFloat(to))
    return extend(extend(input, from), to);
  long double value = isFloat(from) ? toFloat(input, from)
                                    : (long double)toInteger(input, from);
  value = op.has("rzi")   ? std::trunc(value)
          : op.has("rmi") ? std::floor(value)
          : op.has("rpi") ? std::ceil(value)
          : op.has("rni") ? std::nearbyint(value)
                          : value;
  if (isFloat(to))
    return fromFloat(
        op.has("sat") ? std::fmin(std::fmax(value, 0.0L), 1.0L) : value, to);
  long double limit = std::ldexp(1.0L, int(to.bits) - (to.kind == 's'));
  return std::isnan(value)
             ? 0
             : uint64_t(Wide(
                   std::clamp(value, to.kind == 's' ? -limit : 0, limit - 1)));
}

static double computeFloat(const Instruction &op, double a, double b,
                           double c) {
  std::string_view name = op.name;
  if (name == "add" || name == "sub")
    return name == "add" ? a + b : a - b;
  if (name == "mul" || name == "div")
    return name == "mul" ? a * b : a / b;
  if (name == "fma")
    return op.types[0].bits == 32 ? std::fma(float(a), float(b), float(c))
                                  : std::fma(a, b, c);
  if (name == "neg" || name == "abs")
    return name == "neg" ? -a : std::fabs(a);
  if (name == "min" || name == "max") {
    if (op.has("NaN") && std::isunordered(a, b))
      return NAN;
    if (a == b)
      return std::signbit(a) == (name == "min") ? a : b;
    return name == "min" ? std::fmin(a, b) : std::fmax(a, b);
  }
  if (name == "sqrt" || name == "rsqrt")
    return name == "sqrt" ? std::sqrt(a) : 1 / std::sqrt(a);
  if (name == "ex2" || name == "lg2")
    return name == "ex2" ? std::exp2(a) : std::log2(a);
  if (name == "rcp" || name == "copysign")
    return name == "rcp" ? 1 / a : std::copysign(b, a);
  refuse(op);
}

static Wide computeBits(const Instruction &op, std::array<uint64_t, 4> in) {
  std::string_view name = op.name;
  Type type = op.types[0];
  Wide a = toInteger(in[0], type);
  uint64_t pair = in[1] << 32 | uint32_t(in[0]);
  unsigned shift = std::min(uint32_t(in[1]), type.bits);
  if (name == "and" || name == "or")
    return name == "and" ? in[0] & in[1] : in[0] | in[1];
  if (name == "xor" || name == "not")
    return name == "xor" ? in[0] ^ in[1] : ~in[0];
  if (name == "shl" || name == "shr")
    return name == "shl" ? a << shift : a >> shift;
  if (name == "popc" || name == "clz")
    return name == "popc" ? std::popcount(uint64_t(a))
                          : type.bits - std::bit_width(uint64_t(a));
  if (name == "bfe")
    return toInteger(uint64_t(a >> shift), {type.kind, unsigned(in[2])});
  if (name == "shf") {
    shift = op.has("wrap") ? in[2] & 31 : std::min(uint32_t(in[2]), 32U);
    return op.has("l") ? pair << shift >> 32 : pair >> shift;
  }
  if (name != "prmt")
    refuse(op);
  uint32_t result = 0;
  for (int byte = 0; byte < 4; ++byte) {
    unsigned choice = in[2] >> 4 * byte & 15;
    auto chosen = int8_t(pair >> 8 * (choice & 7));
    result |= uint32_t(uint8_t(choice & 8 ? chosen >> 7 : chosen)) << 8 * byte;
  }
  return result;
}

static Wide computeInteger(const Instruction &op, std::array<uint64_t, 4> in) {
  std::string_view name = op.name;
  Type type = op.types[0];
  Wide a = toInteger(in[0], type), b = toInteger(in[1], type);
  if (name == "add" || name == "sub")
    return name == "add" ? a + b : a - b;
  if (name == "mul" || name == "mad")
    return Wide((unsigned __int128)a * b >> (op.has("hi") ? type.bits : 0)) +
           in[2];
  if (name == "div" || name == "rem")
    return b == 0 ? -1 : name == "div" ? a / b : a % b;
  if (name == "min" || name == "max")
    return name == "min" ? std::min(a, b) : std::max(a, b);
  if (name == "neg" || name == "abs")
    return name == "neg" || a < 0 ? -a : a;
  return computeBits(op, in);
}

uint64_t standin::compute(const Instruction &op, std::array<uint64_t, 4> in) {
  if (op.types.empty() || op.has("cc") || op.has("f16x2") || op.has("bf16x2"))
    refuse(op);
  Type type = op.types[0];
  if (op.name == "selp"sv)
    return in[2] & 1 ? in[0] : in[1];
  if (op.name == "setp"sv)
    return isFloat(type) ? compare(op.modifiers[0], toFloat(in[0], type),
                                   toFloat(in[1], type))
                         : compare(op.modifiers[0], toInteger(in[0], type),
                                   toInteger(in[1], type));
  if (op.name != "cvt"sv && !isFloat(type))
    return uint64_t(computeInteger(op, in));
  int rounding = op.has("rz")   ? FE_TOWARDZERO
                 : op.has("rm") ? FE_DOWNWARD
                 : op.has("rp") ? FE_UPWARD
                                : FE_TONEAREST;
  if (rounding != FE_TONEAREST)
    std::fesetround(rounding);
  uint64_t result =
      op.name == "cvt"sv
          ? convert(op, in[0])
          : fromFloat(computeFloat(op, double(toFloat(in[0], type)),
                                   double(toFloat(in[1], type)),
                                   double(toFloat(in[2], type))),
                      type);
  if (rounding != FE_TONEAREST)
    std::fesetround(FE_TONEAREST);
  return result;
}
