#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

// Doubles by their bits, in forms that vectorise where `ldexp` and `ilogb` are calls.
namespace warpcheck {

inline std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value); }
inline double from_bits(std::uint64_t bits) { return std::bit_cast<double>(bits); }

/// 0 below the normal numbers, and infinity above them.
inline double power_of_two(std::int64_t exponent) {
  return from_bits(std::clamp<std::int64_t>(exponent + 1023, 0, 2047) << 52);
}

/// To that many digits, ties to even, with no limit on the exponent.
inline double round_significand(double value, int digits) {
  const int dropped = 53 - digits;
  const std::uint64_t bits = bits_of(value);
  return from_bits((bits + (std::uint64_t{1} << (dropped - 1)) - 1 + (bits >> dropped & 1)) >>
                   dropped << dropped);
}

}  // namespace warpcheck
