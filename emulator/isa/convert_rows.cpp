// PTX ISA, "cvt". Four general functions serve every form, after vectorised ones for the common.

#include <algorithm>

#include "emulator/isa/formats.hpp"
#include "emulator/isa/lanes.hpp"

namespace warpcheck::emu {
namespace conversion {

__extension__ using s128 = __int128;

s128 value_of(const Type& type, u64 bits) {
  return type.is_signed() ? s128{sign_extend(bits, type.bits)} : s128{bits & low_bits(type.bits)};
}

s128 clamped(const Type& type, s128 value) {
  const s128 most = low_bits(type.is_signed() ? type.bits - 1 : type.bits);
  return std::clamp(value, type.is_signed() ? -most - 1 : 0, most);
}

/// `.ftz` applies to f32 alone, and a card ignores it on the way to f16.
u64 flushed(const Modes& modes, const Type& type, u64 bits) {
  const bool to_half = modes.types[0].is_float() && modes.types[0].bits == 16;
  return modes.ftz && type.bits == 32 && !to_half ? kSingle.flushed(bits) : bits;
}

double source_value(const Modes& modes, u64 bits) {
  const double value =
      decode_float(format_of(modes.types[1]), flushed(modes, modes.types[1], bits));
  if (!modes.to_integral) return value;
  switch (modes.rounding) {
    case Rounding::zero:
      return std::trunc(value);
    case Rounding::down:
      return std::floor(value);
    case Rounding::up:
      return std::ceil(value);
    default:
      return std::nearbyint(value);
  }
}

u64 integer_from_integer(const Modes& modes, u64 bits) {
  const s128 value = value_of(modes.types[1], bits);
  return modes.saturate ? clamped(modes.types[0], value) : value_of(modes.types[0], value);
}

u64 integer_from_float(const Modes& modes, u64 bits) {
  const Type& result = modes.types[0];
  const double value = source_value(modes, bits);
  if (std::isnan(value)) {
    const bool gives_top_bit = result.bits == 64 || modes.types[1].bits == 64;
    return gives_top_bit ? value_of(result, u64{1} << (result.bits - 1)) : 0;
  }
  return clamped(result, static_cast<s128>(std::clamp(value, -0x1p64, 0x1p64)));
}

u64 float_from_integer(const Modes& modes, u64 bits) {
  const s128 value = value_of(modes.types[1], bits);
  return encode_float(format_of(modes.types[0]), value < 0, value < 0 ? -value : value, 0,
                      modes.rounding);
}

/// To or from f64, a NaN keeps its sign and as much of its payload as fits.
u64 converted_nan(const Modes& modes, double nan) {
  const Format format = format_of(modes.types[0]);
  if (modes.types[1].bits != 64 && modes.types[0].bits != 64) return format.nan();
  if (modes.ftz && modes.types[1].bits == 32) nan = decode_float(kSingle, kSingle.nan());
  const u64 payload = (to_bits(quiet(nan)) & low_bits(52)) >> (52 - format.fraction_bits);
  return (std::signbit(nan) ? format.sign() : 0) | format.infinity() | payload;
}

u64 float_from_float(const Modes& modes, u64 bits) {
  const Type& result = modes.types[0];
  const Format format = format_of(result);
  const bool is_move = result.bits >= 32 && result.bits == modes.types[1].bits &&
                       !modes.to_integral && !modes.saturate && !modes.ftz;
  if (is_move) return bits;
  double value = source_value(modes, bits);
  if (modes.saturate) value = saturate(value);
  if (modes.relu && value <= 0) value = 0;
  if (std::isnan(value)) return converted_nan(modes, value);
  u64 encoded = flushed(modes, result, encode_float(format, value, modes.rounding));
  if (modes.finite && (encoded & ~format.sign()) == format.infinity()) --encoded;
  return encoded;
}

u32 pair_from_floats(const Modes& modes, float high, float low) {
  return float_from_float(modes, to_bits(high)) << 16 | float_from_float(modes, to_bits(low));
}

double rectified(const Modes& modes, double value) { return modes.relu && value <= 0 ? 0 : value; }

u16 fp8_pair_from_floats(const Modes& modes, float high, float low) {
  return encode_fp8(modes.types[0], rectified(modes, high)) << 8 |
         encode_fp8(modes.types[0], rectified(modes, low));
}

u16 fp8_pair_from_halves(const Modes& modes, u32 halves) {
  return fp8_pair_from_floats(modes, decode_float(kHalf, halves >> 16),
                              decode_float(kHalf, halves));
}

u32 halves_from_fp8_pair(const Modes& modes, u16 pair) {
  const auto half = [&](u8 bits) {
    return encode_float(kHalf, rectified(modes, decode_fp8(modes.types[1], bits)));
  };
  return half(pair >> 8) << 16 | half(pair);
}

u32 tf32_from_float(u32 bits) {
  const bool finite = (bits & kSingle.infinity()) != kSingle.infinity();
  return (finite ? bits + 0x1000 : bits) & ~u32{0x1fff};
}

u32 tf32_rounded(const Modes& modes, u32 bits) {
  return encode_float(kTf32, rectified(modes, decode_float(kSingle, bits)), modes.rounding) << 13;
}

template <typename To, typename From>
To cast(From value) {
  return static_cast<To>(value);
}

float saturated(const Modes& modes, float x) { return saturate(flush(x, modes.ftz)); }
float nearest_integer(float x) { return canonical(std::nearbyint(x)); }
u32 float_from_bfloat(u16 bits) { return u32{bits} << 16; }

u16 bfloat_from_float(float x) {
  const u32 bits = to_bits<u32>(x);
  return std::isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

u16 half_from_float(float x) {
  const u32 bits = to_bits<u32>(std::abs(x));
  const u32 normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  // Beside a half, a float's last place is that of a subnormal.
  const u32 subnormal = to_bits<u32>(std::abs(x) + 0.5F) - to_bits<u32>(0.5F);
  const u32 magnitude = bits < (113 << 23) ? subnormal : std::min(normal, 0x7c00U);
  return std::isnan(x) ? 0x7fff : magnitude | (to_bits<u32>(x) >> 16 & 0x8000);
}

template <auto narrow>
u32 nearest_pair(float high, float low) {
  return u32{narrow(high)} << 16 | narrow(low);
}

float float_from_half(u16 bits) {
  const u32 shifted = (bits & 0x7fffU) << 13;
  const u32 finite = to_bits<u32>(from_bits<float>(shifted) * 0x1p112F);
  const u32 magnitude = shifted >= 0x0f800000 ? shifted | 0x7f800000 : finite;
  return canonical(from_bits<float>(magnitude | (bits & 0x8000U) << 16));
}

#define WARPCHECK_WHOLE "{s,u}{8,16,32,64}"

constexpr Row kRows[] = {
    {"cvt.{s,u}64.s32", simd<cast<s64, s32>>},
    {"cvt.{s,u}64.u32", simd<cast<u64, u32>>},
    {"cvt.s32.{s,u}64", simd<cast<s32, u64>>},
    {"cvt.u32.{s,u}64", simd<cast<u32, u64>>},
    {"cvt.u16.{s,u}32", simd<cast<u16, u32>>},
    {"cvt.{s,u}32.u16", simd<cast<u16, u32>>},
    {"cvt.rn.f32.s32", simd<cast<float, s32>>},
    {"cvt.rn.f32.u32", simd<cast<float, u32>>},
    {"cvt.f64.f32", simd<cast<double, float>>},
    {"cvt.{rn,rz,rm,rp}.f32.f64", simd<cast<float, double>>},
    {"cvt{,.ftz}.sat.f32.f32", simd<saturated>},
    {"cvt.rni.f32.f32", simd<nearest_integer>},
    {"cvt.f32.f16", simd<float_from_half>},
    {"cvt.f32.bf16", simd<float_from_bfloat>},
    {"cvt.rn.bf16.f32", simd<bfloat_from_float>},
    {"cvt.rn.f16x2.f32", simd<nearest_pair<half_from_float>>},
    {"cvt.rn.bf16x2.f32", simd<nearest_pair<bfloat_from_float>>},
    {"cvt.rna.tf32.f32", simd<tf32_from_float>},

    {"cvt." WARPCHECK_WHOLE "." WARPCHECK_WHOLE, per_lane<integer_from_integer>},
    {"cvt.sat.{s,u}8.{s,u}{16,32,64}", per_lane<integer_from_integer>},
    {"cvt.sat.{s,u}16.{s,u}{32,64}", per_lane<integer_from_integer>},
    {"cvt.sat.{s,u}32.{s,u}64", per_lane<integer_from_integer>},
    {"cvt.sat.{s8.u8,s16.u16,s32.u32,s64.u64,u8.s8}", per_lane<integer_from_integer>},
    {"cvt.sat.{u16.s8,u16.s16,u32.s8,u32.s16,u32.s32}", per_lane<integer_from_integer>},
    {"cvt.sat.u64.s{8,16,32,64}", per_lane<integer_from_integer>},
    {"cvt.{rni,rzi,rmi,rpi}{,.sat}." WARPCHECK_WHOLE ".f{16,32,64}", per_lane<integer_from_float>},
    {"cvt.{rni,rzi,rmi,rpi}.ftz." WARPCHECK_WHOLE ".f32", per_lane<integer_from_float>},
    {"cvt.{rni,rzi,rmi,rpi}.{s,u}{16,32,64}.bf16", per_lane<integer_from_float>},
    {"cvt.{rn,rz,rm,rp}.f{16,32,64}." WARPCHECK_WHOLE, per_lane<float_from_integer>},
    {"cvt.{rn,rz,rm,rp}.bf16.{s,u}{16,32,64}", per_lane<float_from_integer>},
    {"cvt{,.rni,.rzi,.rmi,.rpi}{,.sat}.{f16.f16,f32.f32,ftz.f32.f32,f64.f64}",
     per_lane<float_from_float>},
    {"cvt.{rni,rzi,rmi,rpi}.bf16.bf16", per_lane<float_from_float>},
    {"cvt{,.sat}.{f32.f16,f64.f16,f64.f32,ftz.f32.f16,ftz.f64.f32}", per_lane<float_from_float>},
    {"cvt.{rn,rz,rm,rp}{,.sat}.{f16.f32,f16.f64,f32.f64,ftz.f16.f32,ftz.f32.f64}",
     per_lane<float_from_float>},
    {"cvt.{rm.bf16.f32,rp.bf16.f32,rn.bf16.f64,f64.bf16}", per_lane<float_from_float>},
    {"cvt.{rn,rz}{,.relu}{,.satfinite}.{,b}f16.f32", per_lane<float_from_float>},
    {"cvt.{rn,rz}{,.relu}{,.satfinite}.{,b}f16x2.f32", per_lane<pair_from_floats>},
    {"cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.f32", per_lane<fp8_pair_from_floats>},
    {"cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.f16x2", per_lane<fp8_pair_from_halves>},
    {"cvt.rn{,.relu}.f16x2.{e4m3,e5m2}x2", per_lane<halves_from_fp8_pair>},
};

constexpr Row kHopperRows[] = {
    {"cvt.{rn,rz}{,.relu}.tf32.f32", per_lane<tf32_rounded>},
    {"cvt{,.rn,.rz,.rm,.rp}.{bf16.f16,f16.bf16}", per_lane<float_from_float>},
    {"cvt.{rz,rm,rp}.bf16.f64", per_lane<float_from_float>},
    {"cvt.{rni,rzi,rmi,rpi}.{s,u}8.bf16", per_lane<integer_from_float>},
    {"cvt.{rn,rz,rm,rp}.bf16.{s,u}8", per_lane<float_from_integer>},
};

}  // namespace conversion

Rows convert_rows() { return {conversion::kRows, conversion::kHopperRows}; }

}  // namespace warpcheck::emu
