#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "emulator/bits.hpp"

// The f32 approximate instructions, with a card's errors. A card cuts the argument to a fraction of
// 23 bits, and evaluates the quadratic of the segment in which that lies.
namespace warpcheck::emu::approximate {

struct Quadratic {
  double constant, linear, square;
};

#include "emulator/isa/approximate_tables.inc"

constexpr u32 kOne = 1 << 23;

/// Each segment covers 2^kBits places.
template <u32 kBits, std::size_t kSegments>
double look_up(const Quadratic (&table)[kSegments], u32 place) {
  const Quadratic& segment = table[std::min<u32>(place >> kBits, kSegments - 1)];
  const double within = static_cast<s32>(place % (1 << kBits)) * (1.0 / (1 << kBits));
  return segment.constant + within * (segment.linear + within * segment.square);
}

/// A finite number that is not 0, as (1 + fraction / 2²³) · 2^exponent.
struct Parts {
  explicit Parts(double x)
      : exponent(static_cast<s32>(to_bits(x) >> 52 & 0x7ff) - 1023),
        fraction(to_bits(x) >> 29 & (kOne - 1)) {}
  s32 exponent;
  u32 fraction;
};

inline double power_of_two(s32 exponent) {
  return from_bits<double>(static_cast<u64>(exponent + 1023) << 52);
}

/// To 24 bits.
inline double toward_zero(double x) { return from_bits<double>(to_bits(x) & ~low_bits(29)); }

inline bool is_ordinary(float x) { return std::isfinite(x) && x != 0; }

/// Rounded to 24 bits, but with no limit on its exponent.
inline double wide_reciprocal(float x) {
  const Parts parts(x);
  const auto looked_up = static_cast<float>(look_up<16>(kReciprocal, parts.fraction));
  const float significand = parts.fraction == 0 ? 1 : looked_up;
  const double ordinary = std::copysign(significand * power_of_two(-parts.exponent), x);
  return is_ordinary(x) ? ordinary : 1 / x;
}

inline float reciprocal(float x) { return static_cast<float>(wide_reciprocal(x)); }
inline float divide_in_full(float a, float b) { return static_cast<float>(a * wide_reciprocal(b)); }
/// The reciprocal is zero beyond 2¹²⁶.
inline float divide(float a, float b) {
  return std::abs(b) > 0x1p126F ? a * (0 / b) : divide_in_full(a, b);
}

/// x^(kSign / 2), from a table for 1 to 4.
template <int kSign>
float half_power(const Quadratic (&table)[128], float x) {
  const Parts parts(x);
  const u32 place = (parts.exponent & 1) * kOne + parts.fraction;
  return static_cast<float>((place == 0 ? 1 : look_up<17>(table, place)) *
                            power_of_two(kSign * (parts.exponent >> 1)));
}

inline float root(float x) {
  return is_ordinary(x) && x > 0 ? half_power<1>(kRoot, x) : std::sqrt(x);
}
inline float reciprocal_root(float x) {
  return is_ordinary(x) && x > 0 ? half_power<-1>(kReciprocalRoot, x) : 1 / std::sqrt(x);
}

inline float exp_2(float x) {
  const float size = std::abs(x) < 200 ? std::abs(x) : 200;
  const auto cut = static_cast<s32>(size * kOne);
  // A negative fraction is complemented, not negated.
  const s32 fixed = x >= 0 ? cut : cut % kOne == 0 ? -cut : ~cut;
  const u32 fraction = fixed & (kOne - 1);
  const auto looked_up = static_cast<float>(look_up<17>(kExponential, fraction));
  const float significand = fraction == 0 ? 1 : looked_up;
  return std::isnan(x) ? x : static_cast<float>(significand * power_of_two(fixed >> 23));
}

/// Its error is absolute, so near 1 few digits are right.
inline float log_2(float x) {
  if (!is_ordinary(x) || x < 0) return std::log2(x);
  const Parts parts(x);
  const double fraction = parts.fraction == 0 ? 0 : look_up<17>(kLogarithm, parts.fraction);
  return static_cast<float>(parts.exponent == 0 ? fraction
                                                : toward_zero(parts.exponent + fraction));
}

/// The sine of |x| and so many quarter turns. The angle is first made turns in float32, toward
/// zero, which is what ruins a large one.
inline float sine_ahead(float x, u32 quarters) {
  if (!std::isfinite(x)) return NAN;
  constexpr auto kTurnsInARadian = static_cast<float>(std::numbers::inv_pi / 2);
  const double turns = toward_zero(std::abs(x) * double{kTurnsInARadian});
  const u32 place = static_cast<u32>((turns - std::floor(turns)) * 4 * kOne) + quarters * kOne;
  const u32 fraction = ((place & kOne) != 0 ? ~place : place) % kOne;
  const double size = fraction == 0 ? 0 : std::min(look_up<17>(kSine, fraction), 1.0);
  return static_cast<float>((place & 2 * kOne) != 0 ? -size : size);
}

inline float sine(float x) { return std::signbit(x) ? -sine_ahead(x, 0) : sine_ahead(x, 0); }
inline float cosine(float x) { return sine_ahead(x, 1); }

inline float hyperbolic_tangent(float x) {
  constexpr float kLeast = 0x1p-8F;
  if (!(std::abs(x) >= kLeast)) return x;
  const u32 place = to_bits<u32>(std::abs(x)) - to_bits<u32>(kLeast);
  const double size = std::abs(x) >= 8 ? 1 : std::min(look_up<19>(kHyperbolicTangent, place), 1.0);
  return std::copysign(static_cast<float>(size), x);
}

}  // namespace warpcheck::emu::approximate
