// PTX ISA, "Logic and Shift Instructions", the bit fields, and moves between registers.

#include <algorithm>
#include <limits>

#include "emulator/isa/lanes.hpp"
#include "emulator/memory.hpp"

namespace warpcheck::emu {
namespace bitwise {

template <typename T>
constexpr u32 kBits = 8 * sizeof(T);

template <typename T>
T same(T a) {
  return a;
}
template <typename T>
T both(T a, T b) {
  return a & b;
}
template <typename T>
T either(T a, T b) {
  return a | b;
}
template <typename T>
T differ(T a, T b) {
  return a ^ b;
}
template <typename T>
T invert(T a) {
  return ~a;
}
template <typename T>
T is_zero(T a) {
  return a == 0 ? 1 : 0;
}
template <typename T>
u32 count_ones(T a) {
  return std::popcount(a);
}
template <typename T>
u32 leading_zeros(T a) {
  return std::countl_zero(a);
}

template <typename T>
T select(T a, T b, Predicate first) {
  const T mask = T{0} - static_cast<T>(first);
  return (a & mask) | (b & ~mask);
}

Predicate predicate_same(Predicate a) { return a; }
Predicate predicate_not(Predicate a) { return Predicate{static_cast<u32>(a) ^ 1}; }
template <u32 (*combine)(u32, u32)>
Predicate on_predicates(Predicate a, Predicate b) {
  return Predicate{combine(static_cast<u32>(a), static_cast<u32>(b))};
}

u32 look_up_3(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (const u32 entry : LanesOf{table & 0xff}) {
    result |=
        ((entry & 4) != 0 ? a : ~a) & ((entry & 2) != 0 ? b : ~b) & ((entry & 1) != 0 ? c : ~c);
  }
  return result;
}

/// Counts past the width shift everything out, where C++ is undefined.
template <typename T>
T shift_left(T value, u32 count) {
  return count < kBits<T> ? value << static_cast<Storage<T>>(count) : 0;
}

template <typename T>
T shift_right(T value, u32 count) {
  if (std::is_signed_v<T>) return value >> std::min(count, kBits<T> - 1);
  return count < kBits<T> ? value >> static_cast<Storage<T>>(count) : 0;
}

template <bool kClamp>
u32 limited(u32 count) {
  return kClamp ? std::min<u32>(count, 32) : count & 31;
}

u64 pack_words(u32 low, u32 high) { return u64{high} << 32 | low; }
u32 pack_halves(u16 low, u16 high) { return u32{high} << 16 | low; }
u64 pack_quarters(u16 a, u16 b, u16 c, u16 d) {
  return pack_words(pack_halves(a, b), pack_halves(c, d));
}
u16 pack_two_bytes(u8 low, u8 high) { return high << 8 | low; }
u32 pack_bytes(u8 a, u8 b, u8 c, u8 d) { return std::bit_cast<u32>(std::array{a, b, c, d}); }
std::pair<u8, u8> unpack_two_bytes(u16 a) { return {a, a >> 8}; }
std::array<u8, 4> unpack_bytes(u32 a) { return std::bit_cast<std::array<u8, 4>>(a); }
std::pair<u32, u32> unpack_words(u64 a) { return {a, a >> 32}; }
std::pair<u16, u16> unpack_halves(u32 a) { return {a, a >> 16}; }
std::array<u16, 4> unpack_quarters(u64 a) { return std::bit_cast<std::array<u16, 4>>(a); }

template <bool kClamp>
u32 funnel_left(u32 low, u32 high, u32 count) {
  return pack_words(low, high) << limited<kClamp>(count) >> 32;
}

template <bool kClamp>
u32 funnel_right(u32 low, u32 high, u32 count) {
  return pack_words(low, high) >> limited<kClamp>(count);
}

template <typename T>
T reverse(T a) {
  T low_halves = ~T{0};
#pragma GCC unroll 6
  for (u32 width = kBits<T> / 2; width != 0; width /= 2) {
    low_halves ^= low_halves << width;
    a = (a >> width & low_halves) | (a & low_halves) << width;
  }
  return a;
}

/// The highest bit that differs from the sign, or the shift that brings it to the top.
template <typename T, bool kAsShift>
u32 find_top(const Modes& modes, T a) {
  if (modes.types[0].is_signed() && a >> (kBits<T> - 1) != 0) a = ~a;
  if (a == 0) return ~u32{0};
  return kAsShift ? leading_zeros(a) : kBits<T> - 1 - leading_zeros(a);
}

u32 find_nth_one(u32 mask, u32 base, s32 offset) {
  if (offset == 0) return base < 32 && has_lane(mask, base) ? base : ~u32{0};
  if (offset == std::numeric_limits<s32>::min()) return 0;  // As a card does.
  const s32 step = offset > 0 ? 1 : -1;
  for (u32 at = base; at < 32; at += step) {
    if (has_lane(mask, at)) offset -= step;
    if (offset == 0) return at;
  }
  return ~u32{0};
}

/// The manual takes a field's start and length modulo 256. For 64 bits, a card does not.
template <typename T>
u32 field_operand(u32 value) {
  return sizeof(T) == 8 ? std::min<u32>(value, 0xff) : value & 0xff;
}

template <typename T>
T extract_field(const Modes& modes, T a, u32 start, u32 length) {
  start = field_operand<T>(start);
  length = field_operand<T>(length);
  if (length == 0) return 0;
  const u32 taken = start < kBits<T> ? std::min(length, kBits<T> - start) : 0;
  const u32 top = std::min(start + length, kBits<T>) - 1;
  const T fill = modes.types[0].is_signed() && (a >> top & 1) != 0 ? ~low_bits(taken) : 0;
  return (shift_right(a, start) & low_bits(taken)) | fill;
}

template <typename T>
T insert_field(T field, T into, u32 start, u32 length) {
  start = field_operand<T>(start);
  const T mask = shift_left<T>(low_bits(field_operand<T>(length)), start);
  return (into & ~mask) | (shift_left(field, start) & mask);
}

template <bool kClamp>
u32 extend_field(const Modes& modes, u32 a, u32 length) {
  return extract_field(modes, a, 0, limited<kClamp>(length));
}

template <bool kClamp>
u32 field_mask(u32 start, u32 length) {
  return low_bits(limited<kClamp>(length)) << limited<kClamp>(start);
}

u32 permute(u32 a, u32 b, u32 selectors) {
  u32 result = 0;
  for (u32 i = 0; i < 4; ++i) {
    const u32 selector = selectors >> (4 * i);
    const u32 byte = pack_words(a, b) >> (8 * (selector & 7)) & 0xff;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
  }
  return result;
}

/// The named modes of `prmt` are four fixed sets of selectors each.
template <u64 kSelectors>
u32 permute_by_mode(u32 a, u32 b, u32 choice) {
  return permute(a, b, kSelectors >> (16 * (choice & 3)));
}

constexpr u64 local_to_generic(u64 address) { return kLocalWindow + static_cast<u32>(address); }
u64 shared_to_generic(u64 address) { return kSharedWindow + static_cast<u32>(address); }
u64 generic_to_shared(u64 address) { return static_cast<u32>(address); }

constexpr Row kRows[] = {
    {"mov.{b16,u16,s16,b32,u32,s32,f32}", simd<same<u32>>},
    {"mov.{b,u,s,f}64", simd<same<u64>>},
    {"mov.pred", simd<predicate_same>},
    {"mov.b16", per_lane<pack_two_bytes>},
    {"mov.b16", per_lane<unpack_two_bytes>},
    {"mov.b32", per_lane<pack_bytes>},
    {"mov.b32", per_lane<unpack_bytes>},
    {"mov.b32", simd<pack_halves>},
    {"mov.b32", per_lane<unpack_halves>},
    {"mov.b64", simd<pack_words>},
    {"mov.b64", per_lane<unpack_words>},
    {"mov.b64", per_lane<pack_quarters>},
    {"mov.b64", per_lane<unpack_quarters>},
    {"selp.{b16,u16,s16,b32,u32,s32,f32}", simd<select<u32>>},
    {"selp.{b,u,s,f}64", simd<select<u64>>},
    {"cvta{,.to}.{global,const,param}.u64", simd<same<u64>>},
    {"cvta.local.u64", simd<local_to_generic>},
    {"cvta.to.local.u64", simd<same<u64>>},
    {"cvta.shared.u64", simd<shared_to_generic>},
    {"cvta.to.shared.u64", simd<generic_to_shared>},
    {"and.b{16,32}", simd<both<u32>>},
    {"and.b64", simd<both<u64>>},
    {"and.pred", simd<on_predicates<both>>},
    {"or.b{16,32}", simd<either<u32>>},
    {"or.b64", simd<either<u64>>},
    {"or.pred", simd<on_predicates<either>>},
    {"xor.b{16,32}", simd<differ<u32>>},
    {"xor.b64", simd<differ<u64>>},
    {"xor.pred", simd<on_predicates<differ>>},
    {"not.b{16,32}", simd<invert<u32>>},
    {"not.b64", simd<invert<u64>>},
    {"not.pred", simd<predicate_not>},
    {"cnot.b16", per_lane<is_zero<u16>>},
    {"cnot.b32", per_lane<is_zero<u32>>},
    {"cnot.b64", per_lane<is_zero<u64>>},
    {"lop3.b32", per_lane<look_up_3>},
    {"shl.b{16,32}", simd<shift_left<u32>>},
    {"shl.b64", simd<shift_left<u64>>},
    {"shr.{b,u}16", per_lane<shift_right<u16>>},
    {"shr.{b,u}32", simd<shift_right<u32>>},
    {"shr.{b,u}64", simd<shift_right<u64>>},
    {"shr.s16", per_lane<shift_right<s16>>},
    {"shr.s32", simd<shift_right<s32>>},
    {"shr.s64", simd<shift_right<s64>>},
    {"shf.l.wrap.b32", per_lane<funnel_left<false>>},
    {"shf.l.clamp.b32", per_lane<funnel_left<true>>},
    {"shf.r.wrap.b32", per_lane<funnel_right<false>>},
    {"shf.r.clamp.b32", per_lane<funnel_right<true>>},
    {"popc.b32", per_lane<count_ones<u32>>},
    {"popc.b64", per_lane<count_ones<u64>>},
    {"clz.b32", per_lane<leading_zeros<u32>>},
    {"clz.b64", per_lane<leading_zeros<u64>>},
    {"brev.b32", simd<reverse<u32>>},
    {"brev.b64", per_lane<reverse<u64>>},
    {"bfind.{s,u}32", per_lane<find_top<u32, false>>},
    {"bfind.{s,u}64", per_lane<find_top<u64, false>>},
    {"bfind.shiftamt.{s,u}32", per_lane<find_top<u32, true>>},
    {"bfind.shiftamt.{s,u}64", per_lane<find_top<u64, true>>},
    {"fns.b32", per_lane<find_nth_one>},
    {"bfe.{s,u}32", per_lane<extract_field<u32>>},
    {"bfe.{s,u}64", per_lane<extract_field<u64>>},
    {"bfi.b32", simd<insert_field<u32>>},
    {"bfi.b64", simd<insert_field<u64>>},
    {"szext.wrap.{s,u}32", per_lane<extend_field<false>>},
    {"szext.clamp.{s,u}32", per_lane<extend_field<true>>},
    {"bmsk.wrap.b32", per_lane<field_mask<false>>},
    {"bmsk.clamp.b32", per_lane<field_mask<true>>},
    {"prmt.b32", per_lane<permute>},
    {"prmt.b32.f4e", per_lane<permute_by_mode<0x6543'5432'4321'3210>>},
    {"prmt.b32.b4e", per_lane<permute_by_mode<0x0123'7012'6701'5670>>},
    {"prmt.b32.rc8", per_lane<permute_by_mode<0x3333'2222'1111'0000>>},
    {"prmt.b32.ecl", per_lane<permute_by_mode<0x3333'3222'3211'3210>>},
    {"prmt.b32.ecr", per_lane<permute_by_mode<0x3210'2210'1110'0000>>},
    {"prmt.b32.rc16", per_lane<permute_by_mode<0x3232'1010'3232'1010>>},
};

}  // namespace bitwise

Rows bit_rows() { return {bitwise::kRows}; }

}  // namespace warpcheck::emu
