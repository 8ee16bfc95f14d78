#pragma once

#include <cmath>

#include "emulator/isa/modes.hpp"

// The floating-point formats, and rounding into them with integers alone.
namespace warpcheck::emu {

struct Format {
  u32 exponent_bits, fraction_bits;

  constexpr u64 sign() const { return u64{1} << (exponent_bits + fraction_bits); }
  constexpr u64 infinity() const { return low_bits(exponent_bits) << fraction_bits; }
  /// The NaN that a card makes, in formats other than f64.
  constexpr u64 nan() const { return sign() - 1; }
  constexpr s32 bias() const { return static_cast<s32>(low_bits(exponent_bits - 1)); }
  constexpr u64 flushed(u64 bits) const { return (bits & infinity()) == 0 ? bits & sign() : bits; }
};

constexpr Format kHalf{5, 10}, kBfloat{8, 7}, kTf32{8, 10}, kSingle{8, 23}, kDouble{11, 52};

constexpr Format format_of(const Type& type) {
  if (type.kind == Type::Kind::bfloat) return kBfloat;
  if (type.kind == Type::Kind::tf32) return kTf32;
  return type.bits == 16 ? kHalf : type.bits == 32 ? kSingle : kDouble;
}

/// Exact. Bits above the format's are ignored.
double decode_float(Format format, u64 bits);
/// Rounds magnitude * 2^exponent.
u64 encode_float(Format format, bool negative, u64 magnitude, s32 exponent, Rounding rounding);
u64 encode_float(Format format, double value, Rounding rounding = Rounding::nearest_even);

double decode_fp8(const Type& type, u8 bits);
/// To the nearest finite value, as `.rn.satfinite`.
u8 encode_fp8(const Type& type, double value);

/// `.ftz`
inline float flush(float x, bool enabled) {
  const u32 bits = to_bits<u32>(x);
  const u32 dropped = enabled ? 0x007fffff : 0;
  return from_bits<float>((bits & 0x7f800000) == 0 ? bits & ~dropped : bits);
}

/// `.sat`: into [0, 1], with NaN and -0 going to 0.
template <typename T>
T saturate(T x) {
  const T positive = x > 0 ? x : 0;
  return positive < 1 ? positive : 1;
}

inline double quiet(double nan) { return from_bits<double>(to_bits(nan) | u64{1} << 51); }

inline float canonical(float x) {
  return from_bits<float>(std::isnan(x) ? u32{0x7fffffff} : to_bits<u32>(x));
}

}  // namespace warpcheck::emu
