// PTX ISA, "Comparison and Selection Instructions".

#include "emulator/isa/formats.hpp"
#include "emulator/isa/lanes.hpp"

namespace warpcheck::emu {
namespace comparison {

template <typename T>
Predicate compare(const Modes& modes, T a, T b) {
  const auto accepts = [&](Relation relation) -> u32 { return (modes.relations / relation) & 1; };
  const u32 less = a < b, equal = a == b, greater = a > b;
  const u32 unordered = std::is_floating_point_v<T> ? (less | equal | greater) ^ 1 : 0;
  return Predicate{(less & accepts(kLess)) | (equal & accepts(kEqual)) |
                   (greater & accepts(kGreater)) | (unordered & accepts(kUnordered))};
}

/// Operands of the mnemonic's last type.
bool holds(const Modes& modes, u64 a, u64 b) {
  const Type& type = modes.last_type();
  const auto value = [&](u64 bits) {
    return decode_float(format_of(type), modes.ftz ? format_of(type).flushed(bits) : bits);
  };
  const u64 mask = low_bits(type.bits);
  return Predicate{0} != (type.is_float() ? compare(modes, value(a), value(b))
                          : type.is_signed()
                              ? compare(modes, sign_extend(a, type.bits), sign_extend(b, type.bits))
                              : compare(modes, a & mask, b & mask));
}

bool combined(const Modes& modes, bool result, bool other) {
  if (modes.combine == Combine::both) return result && other;
  return modes.combine == Combine::differ ? result != other : result || other;
}

/// The second result is the opposite of the first, or for a pair that of the upper halves.
std::pair<bool, bool> two_combined(const Modes& modes, u64 a, u64 b, bool other) {
  const bool first = holds(modes, a, b);
  const bool second = modes.last_type().pair ? holds(modes, a >> 16, b >> 16) : !first;
  return {combined(modes, first, other), combined(modes, second, other)};
}

std::pair<bool, bool> two(const Modes& modes, u64 a, u64 b) {
  return two_combined(modes, a, b, false);
}

bool one_combined(const Modes& modes, u64 a, u64 b, bool other) {
  return combined(modes, holds(modes, a, b), other);
}

/// True is 1.0 in a floating-point result, and all ones in an integer.
u32 set_combined(const Modes& modes, u64 a, u64 b, bool other) {
  const Type& result = modes.types[0];
  const bool pair = modes.last_type().pair;
  const u32 truth =
      result.is_float() ? encode_float(format_of(result), 1.0) : low_bits(pair ? 16 : 32);
  const auto [low, high] = two_combined(modes, a, b, other);
  return (low ? truth : 0) | (pair && high ? truth << 16 : 0);
}

u32 set(const Modes& modes, u64 a, u64 b) { return set_combined(modes, a, b, false); }

template <typename Sign>
u64 select_by_sign(const Modes& modes, u64 a, u64 b, Sign sign) {
  if constexpr (std::is_floating_point_v<Sign>) sign = flush(sign, modes.ftz);
  return sign >= 0 ? a : b;
}

template <typename T, int... kClasses>
bool is_in_class(T a) {
  return ((std::fpclassify(a) == kClasses) || ...);
}

#define WARPCHECK_ORDERS "{eq,ne,lt,le,gt,ge}"
#define WARPCHECK_UNSIGNED_ORDERS "{eq,ne,lt,le,gt,ge,lo,ls,hi,hs}"
#define WARPCHECK_FLOAT_ORDERS "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"
#define WARPCHECK_INTEGERS "{s16,u16,s32,u32,s64,u64}"

constexpr Row kRows[] = {
    {"setp." WARPCHECK_ORDERS ".s16", simd<compare<s16>>},
    {"setp." WARPCHECK_ORDERS ".s32", simd<compare<s32>>},
    {"setp." WARPCHECK_ORDERS ".s64", simd<compare<s64>>},
    {"setp." WARPCHECK_UNSIGNED_ORDERS ".u16", simd<compare<u16>>},
    {"setp." WARPCHECK_UNSIGNED_ORDERS ".u32", simd<compare<u32>>},
    {"setp." WARPCHECK_UNSIGNED_ORDERS ".u64", simd<compare<u64>>},
    {"setp.{eq,ne}.b16", simd<compare<u16>>},
    {"setp.{eq,ne}.b32", simd<compare<u32>>},
    {"setp.{eq,ne}.b64", simd<compare<u64>>},
    {"setp." WARPCHECK_FLOAT_ORDERS ".f32", simd<compare<float>>},
    {"setp." WARPCHECK_FLOAT_ORDERS ".f64", simd<compare<double>>},
    {"setp." WARPCHECK_FLOAT_ORDERS ".{ftz.f32,f16,ftz.f16,bf16}", per_lane<holds>},
    {"setp." WARPCHECK_ORDERS "." WARPCHECK_INTEGERS, per_lane<two>},
    {"setp." WARPCHECK_FLOAT_ORDERS ".{f32,f64,f16x2,ftz.f16x2,bf16x2}", per_lane<two>},
    {"setp." WARPCHECK_ORDERS ".{and,or,xor}." WARPCHECK_INTEGERS, per_lane<one_combined>},
    {"setp." WARPCHECK_FLOAT_ORDERS ".{and,or,xor}.{f32,f64}", per_lane<one_combined>},
    {"setp." WARPCHECK_ORDERS ".{and,or,xor}.{s32,u32,f32}", per_lane<two_combined>},
    {"set." WARPCHECK_ORDERS ".{u32,s32,f32}.{s32,u32,s64,u64}", per_lane<set>},
    {"set." WARPCHECK_FLOAT_ORDERS ".{u32,s32,f32}.{f32,f64}", per_lane<set>},
    {"set." WARPCHECK_FLOAT_ORDERS ".{f16.f16,bf16.bf16,u32.f16,f16x2.f16x2,u32.f16x2}",
     per_lane<set>},
    {"set." WARPCHECK_FLOAT_ORDERS ".{bf16x2,u32}.bf16x2", per_lane<set>},
    {"set." WARPCHECK_ORDERS ".{and,or,xor}.u32.{s32,u32,f32}", per_lane<set_combined>},
    {"slct.{b,u,s,f}{32,64}.s32", per_lane<select_by_sign<s32>>},
    {"slct{,.ftz}.{b,u,s,f}{32,64}.f32", per_lane<select_by_sign<float>>},
    {"testp.finite.f32", per_lane<is_in_class<float, FP_ZERO, FP_SUBNORMAL, FP_NORMAL>>},
    {"testp.infinite.f32", per_lane<is_in_class<float, FP_INFINITE>>},
    {"testp.number.f32",
     per_lane<is_in_class<float, FP_ZERO, FP_SUBNORMAL, FP_NORMAL, FP_INFINITE>>},
    {"testp.notanumber.f32", per_lane<is_in_class<float, FP_NAN>>},
    {"testp.normal.f32", per_lane<is_in_class<float, FP_ZERO, FP_NORMAL>>},
    {"testp.subnormal.f32", per_lane<is_in_class<float, FP_SUBNORMAL>>},
    {"testp.finite.f64", per_lane<is_in_class<double, FP_ZERO, FP_SUBNORMAL, FP_NORMAL>>},
    {"testp.infinite.f64", per_lane<is_in_class<double, FP_INFINITE>>},
    {"testp.number.f64",
     per_lane<is_in_class<double, FP_ZERO, FP_SUBNORMAL, FP_NORMAL, FP_INFINITE>>},
    {"testp.notanumber.f64", per_lane<is_in_class<double, FP_NAN>>},
    {"testp.normal.f64", per_lane<is_in_class<double, FP_ZERO, FP_NORMAL>>},
    {"testp.subnormal.f64", per_lane<is_in_class<double, FP_SUBNORMAL>>},
};

}  // namespace comparison

Rows compare_rows() { return {comparison::kRows}; }

}  // namespace warpcheck::emu
