// PTX ISA, "Integer Arithmetic Instructions" and their extended-precision forms. Sums and low
// products do not depend on the sign, so they share the unsigned function.

#include <algorithm>
#include <limits>

#include "emulator/isa/lanes.hpp"

namespace warpcheck::emu {
namespace integer {

__extension__ using u128 = unsigned __int128;
__extension__ using s128 = __int128;

template <typename T>
using Unsigned = std::make_unsigned_t<T>;
template <typename T>
using Wider = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 8, s128, std::conditional_t<sizeof(T) == 4, s64, s32>>,
    std::conditional_t<sizeof(T) == 8, u128, std::conditional_t<sizeof(T) == 4, u64, u32>>>;

template <typename T>
T add(T a, T b) {
  return a + b;
}
template <typename T>
T subtract(T a, T b) {
  return a - b;
}
template <typename T>
T negate(T a) {
  return T{0} - a;
}
template <typename T>
T minimum(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
T maximum(T a, T b) {
  return a < b ? b : a;
}
template <typename T>
T absolute(T a) {
  return a < 0 ? negate<Unsigned<T>>(a) : a;
}

template <typename T>
T multiply_low(T a, T b) {
  return Storage<T>{a} * b;
}
template <typename T>
Wider<T> multiply_wide(T a, T b) {
  return Wider<T>{a} * b;
}
template <typename T>
T multiply_high(T a, T b) {
  return multiply_wide(a, b) >> (8 * sizeof(T));
}
template <typename T>
T multiply_add_low(T a, T b, T c) {
  return multiply_low(a, b) + c;
}

template <typename T>
T multiply_add_high(T a, T b, T c) {
  return add<Unsigned<T>>(multiply_high(a, b), c);
}

template <typename T>
Wider<T> multiply_add_wide(T a, T b, Wider<T> c) {
  return add<Unsigned<Wider<T>>>(multiply_wide(a, b), c);
}

constexpr s32 saturated(s64 value) {
  return std::clamp<s64>(value, std::numeric_limits<s32>::min(), std::numeric_limits<s32>::max());
}
s32 add_saturated(s32 a, s32 b) { return saturated(s64{a} + b); }
s32 subtract_saturated(s32 a, s32 b) { return saturated(s64{a} - b); }
s32 multiply_add_saturated(s32 a, s32 b, s32 c) { return add_saturated(multiply_high(a, b), c); }

/// The low or high 32 bits of a product of 48.
template <u32 kShift>
u32 multiply_24(const Modes& modes, u32 a, u32 b) {
  const auto low_24 = [&](u32 x) {
    return modes.types[0].is_signed() ? sign_extend(x, 24) : s64{x & 0xffffff};
  };
  return low_24(a) * low_24(b) >> kShift;
}

template <u32 kShift>
u32 multiply_add_24(const Modes& modes, u32 a, u32 b, u32 c) {
  const u32 product = multiply_24<kShift>(modes, a, b);
  return modes.saturate ? add_saturated(product, c) : product + c;
}

template <typename T>
T add_difference(T a, T b, T c) {
  return add<Unsigned<T>>(subtract<Unsigned<T>>(maximum(a, b), minimum(a, b)), c);
}

/// The manual leaves a zero divisor open; a card gives all ones.
template <typename T>
T divide(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? negate<Unsigned<T>>(a) : a / b;
}

template <typename T>
T remainder(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b;
}

/// `dp4a` takes 8-bit parts of `a`; `dp2a` takes 16-bit parts, and two of the bytes of `b`.
template <u32 kBits, u32 kFirstByte>
u32 dot_product(const Modes& modes, u32 a, u32 b, u32 c) {
  const auto part = [](const Type& type, u32 value, u32 bits) -> u32 {
    return type.is_signed() ? sign_extend(value, bits) : value & low_bits(bits);
  };
  for (u32 i = 0; i < 32 / kBits; ++i) {
    c += part(modes.types[0], a >> (i * kBits), kBits) *
         part(modes.types[1], b >> ((kFirstByte + i) * 8), 8);
  }
  return c;
}

/// The video instruction behind `__vabsdiffu4` and `__vsadu4`, without selectors.
template <u32 kBits, bool kAccumulate>
u32 part_differences(const Modes& modes, u32 a, u32 b, u32 c) {
  u32 result = kAccumulate ? c : 0;
  for (u32 at = 0; at < 32; at += kBits) {
    const auto part = [&](const Type& type, u32 value) -> s64 {
      return type.is_signed() ? sign_extend(value >> at, kBits) : value >> at & low_bits(kBits);
    };
    u64 difference = absolute(part(modes.types[1], a) - part(modes.types[2], b));
    if (modes.saturate) {
      difference = minimum(difference, low_bits(modes.types[0].is_signed() ? kBits - 1 : kBits));
    }
    result += kAccumulate ? difference : (difference & low_bits(kBits)) << at;
  }
  return result;
}

template <typename T>
using WithCarry = std::pair<T, Carry>;

template <typename T>
WithCarry<T> add_carry(T a, T b, Carry carry) {
  const Wider<T> sum = Wider<T>{a} + b + static_cast<u32>(carry);
  return {static_cast<T>(sum), static_cast<Carry>(sum >> (8 * sizeof(T)))};
}

/// A card's flag is clear after a borrow, and set otherwise.
template <typename T>
WithCarry<T> subtract_carry(T a, T b, Carry carry) {
  return add_carry<T>(a, ~b, carry);
}

template <typename T>
WithCarry<T> add_first(T a, T b) {
  return add_carry(a, b, Carry{0});
}
template <typename T>
T add_last(T a, T b, Carry carry) {
  return add_carry(a, b, carry).first;
}
template <typename T>
WithCarry<T> subtract_first(T a, T b) {
  return subtract_carry(a, b, Carry{1});
}
template <typename T>
T subtract_last(T a, T b, Carry carry) {
  return subtract_carry(a, b, carry).first;
}

template <typename T, bool kHigh>
WithCarry<T> multiply_carry(const Modes& modes, T a, T b, T c, Carry carry) {
  const T high =
      modes.types[0].is_signed() ? multiply_high<std::make_signed_t<T>>(a, b) : multiply_high(a, b);
  return add_carry<T>(kHigh ? high : a * b, c, carry);
}

template <typename T, bool kHigh>
WithCarry<T> multiply_first(const Modes& modes, T a, T b, T c) {
  return multiply_carry<T, kHigh>(modes, a, b, c, Carry{0});
}

template <typename T, bool kHigh>
T multiply_last(const Modes& modes, T a, T b, T c, Carry carry) {
  return multiply_carry<T, kHigh>(modes, a, b, c, carry).first;
}

/// On each half of a pair of 16-bit integers.
template <typename T, T (*operation)(T, T)>
u32 on_halves(const Modes& modes, u32 a, u32 b) {
  const auto half = [&](u32 shift) -> u32 {
    const T result = operation(static_cast<T>(a >> shift), static_cast<T>(b >> shift));
    return static_cast<u16>(modes.relu ? maximum<T>(result, 0) : result);
  };
  return half(16) << 16 | half(0);
}

template <s32 (*operation)(s32, s32)>
s32 rectified(s32 a, s32 b) {
  return maximum(operation(a, b), 0);
}

constexpr Row kHopperRows[] = {
    {"add.{s,u}16x2", per_lane<on_halves<u16, add>>},
    {"min.u16x2", per_lane<on_halves<u16, minimum>>},
    {"max.u16x2", per_lane<on_halves<u16, maximum>>},
    {"min{,.relu}.s16x2", per_lane<on_halves<s16, minimum>>},
    {"max{,.relu}.s16x2", per_lane<on_halves<s16, maximum>>},
    {"min.relu.s32", per_lane<rectified<minimum>>},
    {"max.relu.s32", per_lane<rectified<maximum>>},
};

constexpr Row kRows[] = {
    {"add.{s,u}{16,32}", simd<add<u32>>},
    {"add.{s,u}64", simd<add<u64>>},
    {"add.sat.s32", per_lane<add_saturated>},
    {"sub.{s,u}{16,32}", simd<subtract<u32>>},
    {"sub.{s,u}64", simd<subtract<u64>>},
    {"sub.sat.s32", per_lane<subtract_saturated>},
    {"neg.s{16,32}", simd<negate<u32>>},
    {"neg.s64", simd<negate<u64>>},
    {"abs.s16", per_lane<absolute<s16>>},
    {"abs.s32", simd<absolute<s32>>},
    {"abs.s64", per_lane<absolute<s64>>},
    {"mul.lo.{s,u}{16,32}", simd<multiply_low<u32>>},
    {"mul.lo.{s,u}64", simd<multiply_low<u64>>},
    {"mad.lo.{s,u}{16,32}", simd<multiply_add_low<u32>>},
    {"mad.lo.{s,u}64", simd<multiply_add_low<u64>>},
    {"mad.hi.sat.s32", per_lane<multiply_add_saturated>},
    {"mul.wide.s16", per_lane<multiply_wide<s16>>},
    {"mul.wide.u16", per_lane<multiply_wide<u16>>},
    {"mul.wide.s32", simd<multiply_wide<s32>>},
    {"mul.wide.u32", simd<multiply_wide<u32>>},
    {"mad.wide.s16", per_lane<multiply_add_wide<s16>>},
    {"mad.wide.u16", per_lane<multiply_add_wide<u16>>},
    {"mad.wide.s32", simd<multiply_add_wide<s32>>},
    {"mad.wide.u32", simd<multiply_add_wide<u32>>},
    {"mul24.lo.{s,u}32", per_lane<multiply_24<0>>},
    {"mul24.hi.{s,u}32", per_lane<multiply_24<16>>},
    {"mad24.lo.{s,u}32", per_lane<multiply_add_24<0>>},
    {"mad24.hi.{s,u,sat.s}32", per_lane<multiply_add_24<16>>},
    {"mul.hi.s16", per_lane<multiply_high<s16>>},
    {"mul.hi.u16", per_lane<multiply_high<u16>>},
    {"mul.hi.s32", simd<multiply_high<s32>>},
    {"mul.hi.u32", simd<multiply_high<u32>>},
    {"mul.hi.s64", simd<multiply_high<s64>>},
    {"mul.hi.u64", simd<multiply_high<u64>>},
    {"mad.hi.s16", per_lane<multiply_add_high<s16>>},
    {"mad.hi.u16", per_lane<multiply_add_high<u16>>},
    {"mad.hi.s32", per_lane<multiply_add_high<s32>>},
    {"mad.hi.u32", per_lane<multiply_add_high<u32>>},
    {"mad.hi.s64", per_lane<multiply_add_high<s64>>},
    {"mad.hi.u64", per_lane<multiply_add_high<u64>>},
    {"div.s16", per_lane<divide<s16>>},
    {"div.u16", per_lane<divide<u16>>},
    {"div.s32", simd<divide<s32>>},
    {"div.u32", simd<divide<u32>>},
    {"div.s64", simd<divide<s64>>},
    {"div.u64", simd<divide<u64>>},
    {"rem.s16", per_lane<remainder<s16>>},
    {"rem.u16", per_lane<remainder<u16>>},
    {"rem.s32", simd<remainder<s32>>},
    {"rem.u32", simd<remainder<u32>>},
    {"rem.s64", simd<remainder<s64>>},
    {"rem.u64", simd<remainder<u64>>},
    {"min.s16", per_lane<minimum<s16>>},
    {"min.u16", per_lane<minimum<u16>>},
    {"min.s32", simd<minimum<s32>>},
    {"min.u32", simd<minimum<u32>>},
    {"min.s64", simd<minimum<s64>>},
    {"min.u64", simd<minimum<u64>>},
    {"max.s16", per_lane<maximum<s16>>},
    {"max.u16", per_lane<maximum<u16>>},
    {"max.s32", simd<maximum<s32>>},
    {"max.u32", simd<maximum<u32>>},
    {"max.s64", simd<maximum<s64>>},
    {"max.u64", simd<maximum<u64>>},
    {"sad.s16", per_lane<add_difference<s16>>},
    {"sad.u16", per_lane<add_difference<u16>>},
    {"sad.s32", per_lane<add_difference<s32>>},
    {"sad.u32", per_lane<add_difference<u32>>},
    {"sad.s64", per_lane<add_difference<s64>>},
    {"sad.u64", per_lane<add_difference<u64>>},
    {"dp4a.{s,u}32.{s,u}32", per_lane<dot_product<8, 0>>},
    {"dp2a.lo.{s,u}32.{s,u}32", per_lane<dot_product<16, 0>>},
    {"dp2a.hi.{s,u}32.{s,u}32", per_lane<dot_product<16, 2>>},
    {"vabsdiff4.{s32.s32.s32,u32.u32.u32}{,.sat}", per_lane<part_differences<8, false>>},
    {"vabsdiff4.{s32.s32.s32,u32.u32.u32}.add", per_lane<part_differences<8, true>>},
    {"vabsdiff2.{s32.s32.s32,u32.u32.u32}{,.sat}", per_lane<part_differences<16, false>>},
    {"vabsdiff2.{s32.s32.s32,u32.u32.u32}.add", per_lane<part_differences<16, true>>},
    {"add.cc.{s,u}32", per_lane<add_first<u32>>},
    {"addc.cc.{s,u}32", per_lane<add_carry<u32>>},
    {"addc.{s,u}32", per_lane<add_last<u32>>},
    {"sub.cc.{s,u}32", per_lane<subtract_first<u32>>},
    {"subc.cc.{s,u}32", per_lane<subtract_carry<u32>>},
    {"subc.{s,u}32", per_lane<subtract_last<u32>>},
    {"mad.lo.cc.{s,u}32", per_lane<multiply_first<u32, false>>},
    {"madc.lo.cc.{s,u}32", per_lane<multiply_carry<u32, false>>},
    {"madc.lo.{s,u}32", per_lane<multiply_last<u32, false>>},
    {"mad.hi.cc.{s,u}32", per_lane<multiply_first<u32, true>>},
    {"madc.hi.cc.{s,u}32", per_lane<multiply_carry<u32, true>>},
    {"madc.hi.{s,u}32", per_lane<multiply_last<u32, true>>},
    {"add.cc.{s,u}64", per_lane<add_first<u64>>},
    {"addc.cc.{s,u}64", per_lane<add_carry<u64>>},
    {"addc.{s,u}64", per_lane<add_last<u64>>},
    {"sub.cc.{s,u}64", per_lane<subtract_first<u64>>},
    {"subc.cc.{s,u}64", per_lane<subtract_carry<u64>>},
    {"subc.{s,u}64", per_lane<subtract_last<u64>>},
    {"mad.lo.cc.{s,u}64", per_lane<multiply_first<u64, false>>},
    {"madc.lo.cc.{s,u}64", per_lane<multiply_carry<u64, false>>},
    {"madc.lo.{s,u}64", per_lane<multiply_last<u64, false>>},
    {"mad.hi.cc.{s,u}64", per_lane<multiply_first<u64, true>>},
    {"madc.hi.cc.{s,u}64", per_lane<multiply_carry<u64, true>>},
    {"madc.hi.{s,u}64", per_lane<multiply_last<u64, true>>},
};

}  // namespace integer

Rows integer_rows() { return {integer::kRows, integer::kHopperRows}; }

}  // namespace warpcheck::emu
