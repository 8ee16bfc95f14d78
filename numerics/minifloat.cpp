#include "numerics/minifloat.hpp"

#include <algorithm>
#include <cmath>

namespace warpcheck {
namespace {

constexpr int kScaleBias = 127;
constexpr std::uint64_t kScaleNan = 0xff, kE4m3Nan = 0x7f;
/// e5m2 is the upper byte of an f16, NaN payloads included.
constexpr int kBelowE5m2 = 8;

/// Codes count the steps from zero, and a step doubles with each binade past the subnormals.
std::uint64_t magnitude_code(const Format& format, double size) {
  const int exponent = std::ilogb(std::max(size, format.tiny));
  return ((exponent - std::ilogb(format.tiny)) << (format.digits - 1)) +
         static_cast<int>(std::ldexp(size, format.digits - 1 - exponent));
}

}  // namespace

double decode_minifloat(DType type, std::uint64_t code) {
  if (type == DType::f8e8m0)
    return code == kScaleNan ? NAN : std::ldexp(1, static_cast<int>(code) - kScaleBias);
  if (type == DType::f8e5m2) {
    code <<= kBelowE5m2;
    return load_real(DType::f16, reinterpret_cast<const std::byte*>(&code), 0);
  }
  const TypeTraits& traits = traits_of(type);
  const std::uint64_t sign = 1U << (traits.bits - 1), steps = code & (sign - 1);
  const int fraction_bits = traits.format.digits - 1;
  const int doublings = std::max(static_cast<int>(steps >> fraction_bits) - 1, 0);
  const double size = traits.has_nan && steps == kE4m3Nan
                          ? NAN
                          : std::ldexp((steps - (doublings << fraction_bits)) * traits.format.tiny,
                                       doublings - fraction_bits);
  return std::copysign(size, (code & sign) != 0 ? -1 : 1);
}

std::uint64_t encode_minifloat(DType type, double value) {
  const double held = round_to(type, value);
  if (type == DType::f8e8m0) return std::isnan(held) ? kScaleNan : std::ilogb(held) + kScaleBias;
  if (type == DType::f8e5m2) {
    std::uint64_t half = 0;
    store_real(DType::f16, reinterpret_cast<std::byte*>(&half), 0, held);
    const std::uint64_t code = half >> kBelowE5m2;
    return std::isnan(held) && code % 4 == 0 ? code | 1 : code;
  }
  const TypeTraits& traits = traits_of(type);
  return std::uint64_t{std::signbit(held)} << (traits.bits - 1) |
         (std::isnan(held) ? kE4m3Nan : magnitude_code(traits.format, std::abs(held)));
}

}  // namespace warpcheck
