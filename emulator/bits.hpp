#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace warpcheck::emu {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

constexpr u32 kLanes = 32;

/// One bit for each lane of a warp.
using Mask = u32;
constexpr Mask kAllLanes = ~Mask{0};

constexpr Mask lane_bit(u32 lane) { return Mask{1} << lane; }
constexpr u32 first_lane(Mask lanes) { return std::countr_zero(lanes); }
constexpr bool has_lane(Mask lanes, u32 lane) { return ((lanes >> lane) & 1) != 0; }

/// `for (u32 lane : LanesOf{mask})`
struct LanesOf {
  Mask rest;
  constexpr LanesOf begin() const { return *this; }
  constexpr LanesOf end() const { return {0}; }
  constexpr u32 operator*() const { return first_lane(rest); }
  constexpr void operator++() { rest &= rest - 1; }
  constexpr bool operator==(const LanesOf&) const = default;
};

constexpr u64 low_bits(u32 count) { return count < 64 ? (u64{1} << count) - 1 : ~u64{0}; }

constexpr s64 sign_extend(u64 value, u32 bits) {
  return static_cast<s64>(value << (64 - bits)) >> (64 - bits);
}

constexpr u64 round_up(u64 value, u64 step) { return (value + step - 1) / step * step; }

/// What a lane of a register that holds a T is stored as.
template <typename T>
using Storage = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <typename T, typename Bits>
constexpr T from_bits(Bits bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<Storage<T>>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

/// Signed values are sign-extended, as PTX asks when a register is wider than its result.
template <typename Bits = u64, typename T>
constexpr Bits to_bits(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Storage<T>>(value);
  } else {
    return static_cast<Bits>(value);
  }
}

/// SplitMix64: the same numbers on every host.
class Random {
 public:
  explicit Random(u64 seed) : state_(seed) {}

  u64 next() {
    u64 z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  u32 below(u64 limit) { return static_cast<u32>(((next() >> 32) * limit) >> 32); }

 private:
  u64 state_;
};

}  // namespace warpcheck::emu
