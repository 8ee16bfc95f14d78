#include "emulator/isa/formats.hpp"

#include <algorithm>

namespace warpcheck::emu {

double decode_float(Format format, u64 bits) {
  if (format.fraction_bits == kDouble.fraction_bits) return from_bits<double>(bits);
  const u64 sign = (bits & format.sign()) != 0 ? kDouble.sign() : 0;
  const u64 magnitude = bits & (format.sign() - 1);
  const u64 aligned = magnitude << (kDouble.fraction_bits - format.fraction_bits);
  if (magnitude >= format.infinity()) return from_bits<double>(sign | kDouble.infinity() | aligned);
  const u64 rebias = static_cast<u64>(kDouble.bias() - format.bias()) << kDouble.fraction_bits;
  if (magnitude >> format.fraction_bits != 0) return from_bits<double>(sign | (aligned + rebias));
  const auto unit = from_bits<double>(rebias - (u64{format.fraction_bits - 1} << 52));
  return from_bits<double>(sign | to_bits(static_cast<s32>(magnitude) * unit));
}

u64 encode_float(Format format, bool negative, u64 magnitude, s32 exponent, Rounding rounding) {
  const u64 sign = negative ? format.sign() : 0;
  if (magnitude == 0) return sign;
  const s32 zeros = std::countl_zero(magnitude);
  magnitude <<= zeros;
  const s32 biased = exponent + 63 - zeros + format.bias();
  const u32 dropped = 63 - format.fraction_bits + std::max(1 - biased, 0);
  const u64 kept = dropped < 64 ? magnitude >> dropped : 0;
  // What is dropped, as a fraction of the last place.
  const u64 rest = dropped <= 64 ? magnitude << (64 - dropped) : 1;
  constexpr u64 kOneHalf = u64{1} << 63;
  const bool outwards = rounding == (negative ? Rounding::down : Rounding::up);
  const bool nearest = rounding == Rounding::nearest_even || rounding == Rounding::nearest_away;
  const bool tie_goes_up = rounding == Rounding::nearest_away || (kept & 1) != 0;
  const bool increment =
      nearest ? rest > kOneHalf || (rest == kOneHalf && tie_goes_up) : outwards && rest != 0;
  const u64 bits = (static_cast<u64>(std::max(biased - 1, 0)) << format.fraction_bits) + kept +
                   (increment ? 1 : 0);
  return sign | std::min(bits, format.infinity() - (nearest || outwards ? 0 : 1));
}

u64 encode_float(Format format, double value, Rounding rounding) {
  if (format.fraction_bits == kDouble.fraction_bits) return to_bits(value);
  if (std::isnan(value)) return format.nan();
  if (std::isinf(value)) return (value < 0 ? format.sign() : 0) | format.infinity();
  const auto biased = static_cast<s32>(to_bits(value) >> 52 & 0x7ff);
  const u64 magnitude = (to_bits(value) & low_bits(52)) | (biased != 0 ? u64{1} << 52 : 0);
  return encode_float(format, std::signbit(value), magnitude, std::max(biased, 1) - 1075, rounding);
}

// e4m3 uses its last exponent for numbers, so it is taken as the low end of a format with one more
// bit, whose bias is greater by 8.
constexpr Format kE5m2{5, 2}, kWiderE4m3{5, 3};

double decode_fp8(const Type& type, u8 bits) {
  if (type.kind == Type::Kind::e5m2) return decode_float(kE5m2, bits);
  const u32 magnitude = bits & 0x7f;
  if (magnitude == 0x7f) return NAN;
  return decode_float(kWiderE4m3, magnitude) * (bits == magnitude ? 0x1p8 : -0x1p8);
}

u8 encode_fp8(const Type& type, double value) {
  if (std::isnan(value)) return 0x7f;
  const u64 magnitude =
      type.kind == Type::Kind::e5m2
          ? std::min(encode_float(kE5m2, std::abs(value)), kE5m2.infinity() - 1)
          : std::min<u64>(encode_float(kWiderE4m3, std::abs(value) * 0x1p-8), 0x7e);
  return (std::signbit(value) ? 0x80 : 0) | magnitude;
}

}  // namespace warpcheck::emu
