// PTX ISA, "Floating-Point Instructions" and "Half Precision Floating-Point Instructions". The
// approximate instructions of f32 have a card's errors; the others are correctly rounded.

#include "emulator/isa/approximate.hpp"
#include "emulator/isa/arithmetic.hpp"
#include "emulator/isa/lanes.hpp"

namespace warpcheck::emu {
namespace real {

double exp_2(double x) { return std::exp2(x); }
double hyperbolic_tangent(double x) { return std::tanh(x); }
double reciprocal_root(double x) { return 1 / std::sqrt(x); }

/// The `.ftz` approximations of f64 use and give only the upper 32 bits.
template <double (*operation)(double)>
double on_upper_word(double x) {
  constexpr u64 kUpper = ~low_bits(32);
  const double result = operation(from_bits<double>(kDouble.flushed(to_bits(x)) & kUpper));
  return from_bits<double>(std::isnan(result) ? 0x7fffffff00000000
                                              : kDouble.flushed(to_bits(result)) & kUpper);
}

template <typename T>
T copy_sign(T sign, T magnitude) {
  return std::copysign(magnitude, sign);
}

constexpr Row kRows[] = {
    {"add{,.rn,.rz,.rm,.rp}.f32", simd<Lift<add<float>>::plain>},
    {"sub{,.rn,.rz,.rm,.rp}.f32", simd<Lift<subtract<float>>::plain>},
    {"mul{,.rn,.rz,.rm,.rp}.f32", simd<Lift<multiply<float>>::plain>},
    {"{fma,mad}.{rn,rz,rm,rp}.f32", simd<Lift<fuse<float>>::plain>},
    {"add{,.rn,.rz,.rm,.rp}{,.ftz}{,.sat}.f32", simd<Lift<add<float>>::single>},
    {"sub{,.rn,.rz,.rm,.rp}{,.ftz}{,.sat}.f32", simd<Lift<subtract<float>>::single>},
    {"mul{,.rn,.rz,.rm,.rp}{,.ftz}{,.sat}.f32",
     simd<Lift<multiply<float>>::single_or_tiny<multiply>>},
    {"{fma,mad}.{rn,rz,rm,rp}{,.ftz}{,.sat}.f32", simd<Lift<fuse<float>>::single_or_tiny<fuse>>},
    {"div.{rn,rz,rm,rp}.f32", simd<Lift<divide<float>>::plain>},
    {"div.{rn,rz,rm,rp}.ftz.f32", simd<Lift<divide<float>>::single_or_tiny<divide>>},
    {"rcp.{rn,rz,rm,rp}{,.ftz}.f32", simd<Lift<reciprocal<float>>::single>},
    {"sqrt.{rn,rz,rm,rp}{,.ftz}.f32", simd<Lift<root<float>>::single>},
    {"div.full{,.ftz}.f32", simd<Lift<approximate::divide_in_full>::single>},
    {"div.approx{,.ftz}.f32", simd<Lift<approximate::divide>::single>},
    {"rcp.approx{,.ftz}.f32", simd<Lift<approximate::reciprocal>::single>},
    {"sqrt.approx{,.ftz}.f32", simd<Lift<approximate::root>::single>},
    {"rsqrt.approx{,.ftz}.f32", simd<Lift<approximate::reciprocal_root>::single>},
    {"ex2.approx{,.ftz}.f32", simd<Lift<approximate::exp_2>::single>},
    {"lg2.approx{,.ftz}.f32", per_lane<Lift<approximate::log_2>::single>},
    {"sin.approx{,.ftz}.f32", per_lane<Lift<approximate::sine>::single>},
    {"cos.approx{,.ftz}.f32", per_lane<Lift<approximate::cosine>::single>},
    {"tanh.approx.f32", per_lane<Lift<approximate::hyperbolic_tangent>::plain>},
    {"neg{,.ftz}.f32", simd<Lift<negate<float>>::single>},
    {"abs{,.ftz}.f32", simd<Lift<absolute<float>>::single>},
    {"min{,.ftz}.f32", simd<Lift<minimum<float>>::single>},
    {"max{,.ftz}.f32", simd<Lift<maximum<float>>::single>},
    {"min{,.ftz}.NaN.f32", per_lane<Lift<keeping_nan<float, minimum>>::single>},
    {"max{,.ftz}.NaN.f32", per_lane<Lift<keeping_nan<float, maximum>>::single>},
    {"copysign.f32", simd<copy_sign<float>>},

    {"add{,.rn,.rz,.rm,.rp}.f64", simd<Lift<add<double>>::wide<1, 0>>},
    {"sub{,.rn,.rz,.rm,.rp}.f64", simd<Lift<subtract<double>>::wide<1, 0>>},
    {"mul{,.rn,.rz,.rm,.rp}.f64", simd<Lift<multiply<double>>::wide<1, 0>>},
    {"{fma,mad}.{rn,rz,rm,rp}.f64", simd<Lift<fuse<double>>::wide<1, 2, 0>>},
    {"div.{rn,rz,rm,rp}.f64", simd<Lift<divide<double>>::wide<0, 1>>},
    {"rcp.{rn,rz,rm,rp}.f64", simd<Lift<reciprocal<double>>::wide<0>>},
    {"sqrt.{rn,rz,rm,rp}.f64", simd<Lift<root<double>>::wide<0>>},
    {"rsqrt.approx.f64", per_lane<reciprocal_root>},
    {"rcp.approx.ftz.f64", per_lane<on_upper_word<reciprocal<double>>>},
    {"rsqrt.approx.ftz.f64", per_lane<on_upper_word<reciprocal_root>>},
    {"neg.f64", simd<Lift<negate<double>>::wide<0>>},
    {"abs.f64", simd<Lift<absolute<double>>::wide<0>>},
    {"min.f64", per_lane<Lift<minimum<double>>::wide<1, 0>>},
    {"max.f64", per_lane<Lift<maximum<double>>::wide<1, 0>>},
    {"copysign.f64", per_lane<copy_sign<double>>},

    {"add{,.rn}{,.ftz}{,.sat}.f16{,x2}", per_lane<Lift<add<double>>::narrow>},
    {"sub{,.rn}{,.ftz}{,.sat}.f16{,x2}", per_lane<Lift<subtract<double>>::narrow>},
    {"mul{,.rn}{,.ftz}{,.sat}.f16{,x2}", per_lane<Lift<multiply<double>>::narrow>},
    {"fma.rn{,.ftz}{,.sat,.relu}.f16{,x2}", per_lane<Lift<fuse_to_odd>::narrow>},
    {"add{,.rn}.bf16{,x2}", per_lane<Lift<add_to_odd>::narrow>},
    {"sub{,.rn}.bf16{,x2}", per_lane<Lift<subtract<double>>::narrow>},
    {"mul{,.rn}.bf16{,x2}", per_lane<Lift<multiply<double>>::narrow>},
    {"fma.rn{,.relu}.bf16{,x2}", per_lane<Lift<fuse_to_odd>::narrow>},
    {"neg.{,ftz.,b}f16{,x2}", per_lane<Lift<negate<double>>::narrow>},
    {"abs.{,ftz.,b}f16{,x2}", per_lane<Lift<absolute<double>>::narrow>},
    {"min.{,ftz.,b}f16{,x2}", per_lane<Lift<minimum<double>>::narrow>},
    {"max.{,ftz.,b}f16{,x2}", per_lane<Lift<maximum<double>>::narrow>},
    {"min.{NaN.,ftz.NaN.,NaN.b}f16{,x2}", per_lane<Lift<keeping_nan<double, minimum>>::narrow>},
    {"max.{NaN.,ftz.NaN.,NaN.b}f16{,x2}", per_lane<Lift<keeping_nan<double, maximum>>::narrow>},
    {"ex2.approx.{,ftz.b}f16{,x2}", per_lane<Lift<exp_2>::narrow>},
    {"tanh.approx.{,b}f16{,x2}", per_lane<Lift<hyperbolic_tangent>::narrow>},
};

}  // namespace real

Rows float_rows() { return {real::kRows}; }

}  // namespace warpcheck::emu
