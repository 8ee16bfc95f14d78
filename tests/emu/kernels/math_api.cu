// Calls each function of the CUDA math API and each half and bf16 intrinsic, so that the PTX holds
// every instruction that they use. It is decoded, and not run.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

/// Stores a call's result, if it has one, so that the call is not optimised away.
template <typename Call>
__device__ __forceinline__ void keep(long long*& out, const Call& call) {
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
  } else {
    *reinterpret_cast<decltype(call())*>(out++) = call();
  }
}

#define USE(function) keep(out, [&] { return function ARGUMENTS; });

extern "C" __global__ void use_everything(long long* out, float* fp, double* dp, int* ip, bool* bp,
                                          __half* hp, __half2* h2p, __nv_bfloat16* bp16,
                                          __nv_bfloat162* b2p) {
  const float f = fp[0];
  const float2 f2{fp[1], fp[2]};
  const double d = dp[0];
  const int i = ip[0];
  const auto u = static_cast<unsigned>(ip[1]);
  const auto s = static_cast<short>(ip[2]);
  const auto us = static_cast<unsigned short>(ip[3]);
  const long l = out[0];
  const long long ll = out[1];
  const auto ul = static_cast<unsigned long>(out[2]);
  const auto ull = static_cast<unsigned long long>(out[3]);
  const __half h = hp[0];
  const __half2 h2 = h2p[0];
  const __nv_bfloat16 b = bp16[0];
  const __nv_bfloat162 b2 = b2p[0];
  // clang-format off
#define ARGUMENTS (b)
  USE(__bfloat162bfloat162) USE(__bfloat162char_rz) USE(__bfloat162float) USE(__bfloat162int_rd)
  USE(__bfloat162int_rn) USE(__bfloat162int_ru) USE(__bfloat162int_rz) USE(__bfloat162ll_rd)
  USE(__bfloat162ll_rn) USE(__bfloat162ll_ru) USE(__bfloat162ll_rz) USE(__bfloat162short_rd)
  USE(__bfloat162short_rn) USE(__bfloat162short_ru) USE(__bfloat162short_rz)
  USE(__bfloat162uchar_rz) USE(__bfloat162uint_rd) USE(__bfloat162uint_rn) USE(__bfloat162uint_ru)
  USE(__bfloat162uint_rz) USE(__bfloat162ull_rd) USE(__bfloat162ull_rn) USE(__bfloat162ull_ru)
  USE(__bfloat162ull_rz) USE(__bfloat162ushort_rd) USE(__bfloat162ushort_rn)
  USE(__bfloat162ushort_ru) USE(__bfloat162ushort_rz) USE(__bfloat16_as_short)
  USE(__bfloat16_as_ushort) USE(__habs) USE(__half) USE(__hisinf) USE(__hisnan) USE(__hneg)
  USE(hceil) USE(hcos) USE(hexp) USE(hexp10) USE(hexp2) USE(hfloor) USE(hlog) USE(hlog10) USE(hlog2)
  USE(hrcp) USE(hrint) USE(hrsqrt) USE(hsin) USE(hsqrt) USE(htanh) USE(htanh_approx) USE(htrunc)
#undef ARGUMENTS
#define ARGUMENTS (b, bp16[3])
  USE(__hadd) USE(__hadd_rn) USE(__hadd_sat) USE(__halves2bfloat162) USE(__hdiv) USE(__heq)
  USE(__hequ) USE(__hge) USE(__hgeu) USE(__hgt) USE(__hgtu) USE(__hle) USE(__hleu) USE(__hlt)
  USE(__hltu) USE(__hmax) USE(__hmax_nan) USE(__hmin) USE(__hmin_nan) USE(__hmul) USE(__hmul_rn)
  USE(__hmul_sat) USE(__hne) USE(__hneu) USE(__hsub) USE(__hsub_rn) USE(__hsub_sat)
  USE(make_bfloat162)
#undef ARGUMENTS
#define ARGUMENTS (b, bp16[3], bp16[5])
  USE(__hfma) USE(__hfma_relu) USE(__hfma_sat)
#undef ARGUMENTS
#define ARGUMENTS (b2)
  USE(__bfloat1622float2) USE(__habs2) USE(__high2bfloat16) USE(__high2bfloat162) USE(__high2float)
  USE(__hisnan2) USE(__hneg2) USE(__low2bfloat16) USE(__low2bfloat162) USE(__low2float)
  USE(__lowhigh2highlow) USE(h2ceil) USE(h2cos) USE(h2exp) USE(h2exp10) USE(h2exp2) USE(h2floor)
  USE(h2log) USE(h2log10) USE(h2log2) USE(h2rcp) USE(h2rint) USE(h2rsqrt) USE(h2sin) USE(h2sqrt)
  USE(h2tanh) USE(h2tanh_approx) USE(h2trunc)
#undef ARGUMENTS
#define ARGUMENTS (b2, b2p[3])
  USE(__h2div) USE(__hadd2) USE(__hadd2_rn) USE(__hadd2_sat) USE(__hbeq2) USE(__hbequ2) USE(__hbge2)
  USE(__hbgeu2) USE(__hbgt2) USE(__hbgtu2) USE(__hble2) USE(__hbleu2) USE(__hblt2) USE(__hbltu2)
  USE(__hbne2) USE(__hbneu2) USE(__heq2) USE(__heq2_mask) USE(__hequ2) USE(__hequ2_mask) USE(__hge2)
  USE(__hge2_mask) USE(__hgeu2) USE(__hgeu2_mask) USE(__hgt2) USE(__hgt2_mask) USE(__hgtu2)
  USE(__hgtu2_mask) USE(__highs2bfloat162) USE(__hle2) USE(__hle2_mask) USE(__hleu2)
  USE(__hleu2_mask) USE(__hlt2) USE(__hlt2_mask) USE(__hltu2) USE(__hltu2_mask) USE(__hmax2)
  USE(__hmax2_nan) USE(__hmin2) USE(__hmin2_nan) USE(__hmul2) USE(__hmul2_rn) USE(__hmul2_sat)
  USE(__hne2) USE(__hne2_mask) USE(__hneu2) USE(__hneu2_mask) USE(__hsub2) USE(__hsub2_rn)
  USE(__hsub2_sat) USE(__lows2bfloat162)
#undef ARGUMENTS
#define ARGUMENTS (b2, b2p[3], b2p[5])
  USE(__hcmadd) USE(__hfma2) USE(__hfma2_relu) USE(__hfma2_sat)
#undef ARGUMENTS
#define ARGUMENTS (b2p)
  USE(__ldca) USE(__ldcg) USE(__ldcs) USE(__ldcv) USE(__ldg) USE(__ldlu)
#undef ARGUMENTS
#define ARGUMENTS (b2p, b2)
  USE(__stcg) USE(__stcs) USE(__stwb) USE(__stwt) USE(atomicAdd)
#undef ARGUMENTS
#define ARGUMENTS (bp16)
  USE(__ldca) USE(__ldcg) USE(__ldcs) USE(__ldcv) USE(__ldg) USE(__ldlu)
#undef ARGUMENTS
#define ARGUMENTS (bp16, b)
  USE(__stcg) USE(__stcs) USE(__stwb) USE(__stwt) USE(atomicAdd)
#undef ARGUMENTS
#define ARGUMENTS (d)
  USE(__double2bfloat16) USE(__double2float_rd) USE(__double2float_rn) USE(__double2float_ru)
  USE(__double2float_rz) USE(__double2half) USE(__double2hiint) USE(__double2int_rd)
  USE(__double2int_rn) USE(__double2int_ru) USE(__double2int_rz) USE(__double2ll_rd)
  USE(__double2ll_rn) USE(__double2ll_ru) USE(__double2ll_rz) USE(__double2loint)
  USE(__double2uint_rd) USE(__double2uint_rn) USE(__double2uint_ru) USE(__double2uint_rz)
  USE(__double2ull_rd) USE(__double2ull_rn) USE(__double2ull_ru) USE(__double2ull_rz)
  USE(__double_as_longlong) USE(__drcp_rd) USE(__drcp_rn) USE(__drcp_ru) USE(__drcp_rz)
  USE(__dsqrt_rd) USE(__dsqrt_rn) USE(__dsqrt_ru) USE(__dsqrt_rz) USE(acos) USE(acosh) USE(asin)
  USE(asinh) USE(atan) USE(atanh) USE(cbrt) USE(ceil) USE(cos) USE(cosh) USE(cospi)
  USE(cyl_bessel_i0) USE(cyl_bessel_i1) USE(erf) USE(erfc) USE(erfcinv) USE(erfcx) USE(erfinv)
  USE(exp) USE(exp10) USE(exp2) USE(expm1) USE(fabs) USE(floor) USE(ilogb) USE(isfinite) USE(isinf)
  USE(isnan) USE(j0) USE(j1) USE(lgamma) USE(llrint) USE(llround) USE(log) USE(log10) USE(log1p)
  USE(log2) USE(logb) USE(lrint) USE(lround) USE(nearbyint) USE(normcdf) USE(normcdfinv) USE(rcbrt)
  USE(rint) USE(round) USE(rsqrt) USE(signbit) USE(sin) USE(sinh) USE(sinpi) USE(sqrt) USE(tan)
  USE(tanh) USE(tgamma) USE(trunc) USE(y0) USE(y1)
#undef ARGUMENTS
#define ARGUMENTS (d, dp[3])
  USE(__dadd_rd) USE(__dadd_rn) USE(__dadd_ru) USE(__dadd_rz) USE(__ddiv_rd) USE(__ddiv_rn)
  USE(__ddiv_ru) USE(__ddiv_rz) USE(__dmul_rd) USE(__dmul_rn) USE(__dmul_ru) USE(__dmul_rz)
  USE(__dsub_rd) USE(__dsub_rn) USE(__dsub_ru) USE(__dsub_rz) USE(atan2) USE(copysign) USE(fdim)
  USE(fdivide) USE(fmin) USE(fmod) USE(hypot) USE(max) USE(min) USE(nextafter) USE(pow)
  USE(remainder) USE(rhypot)
#undef ARGUMENTS
#define ARGUMENTS (d, dp[3], dp[5])
  USE(__fma_rd) USE(__fma_rn) USE(__fma_ru) USE(__fma_rz) USE(fma) USE(norm3d) USE(rnorm3d)
#undef ARGUMENTS
#define ARGUMENTS (d, dp[3], dp[5], dp[7])
  USE(norm4d) USE(rnorm4d)
#undef ARGUMENTS
#define ARGUMENTS (d, dp[3], ip)
  USE(remquo)
#undef ARGUMENTS
#define ARGUMENTS (d, dp)
  USE(modf)
#undef ARGUMENTS
#define ARGUMENTS (d, dp, dp)
  USE(sincos) USE(sincospi)
#undef ARGUMENTS
#define ARGUMENTS (d, f)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (d, i)
  USE(ldexp) USE(scalbn)
#undef ARGUMENTS
#define ARGUMENTS (d, ip)
  USE(frexp)
#undef ARGUMENTS
#define ARGUMENTS (d, l)
  USE(scalbln)
#undef ARGUMENTS
#define ARGUMENTS (f)
  USE(__cosf) USE(__exp10f) USE(__expf) USE(__float2bfloat16) USE(__float2bfloat162_rn)
  USE(__float2bfloat16_rd) USE(__float2bfloat16_rn) USE(__float2bfloat16_ru)
  USE(__float2bfloat16_rz) USE(__float2half) USE(__float2half2_rn) USE(__float2half_rd)
  USE(__float2half_rn) USE(__float2half_ru) USE(__float2half_rz) USE(__float2int_rd)
  USE(__float2int_rn) USE(__float2int_rz) USE(__float2ll_rd) USE(__float2ll_rn) USE(__float2ll_ru)
  USE(__float2ll_rz) USE(__float2uint_rd) USE(__float2uint_rn) USE(__float2uint_ru)
  USE(__float2uint_rz) USE(__float2ull_rd) USE(__float2ull_rn) USE(__float2ull_ru)
  USE(__float2ull_rz) USE(__float_as_int) USE(__float_as_uint) USE(__frcp_rd) USE(__frcp_rn)
  USE(__frcp_ru) USE(__frcp_rz) USE(__frsqrt_rn) USE(__fsqrt_rd) USE(__fsqrt_rn) USE(__fsqrt_ru)
  USE(__fsqrt_rz) USE(__log10f) USE(__log2f) USE(__logf) USE(__saturatef) USE(__sinf) USE(__tanf)
  USE(__tanhf) USE(acosf) USE(acoshf) USE(asinf) USE(asinhf) USE(atanf) USE(atanhf) USE(cbrtf)
  USE(ceilf) USE(cosf) USE(coshf) USE(cospif) USE(cyl_bessel_i0f) USE(cyl_bessel_i1f) USE(erfcf)
  USE(erfcinvf) USE(erfcxf) USE(erff) USE(erfinvf) USE(exp10f) USE(exp2f) USE(expf) USE(expm1f)
  USE(fabsf) USE(floorf) USE(ilogbf) USE(isfinite) USE(isinf) USE(isnan) USE(j0f) USE(j1f)
  USE(lgammaf) USE(llrintf) USE(llroundf) USE(log10f) USE(log1pf) USE(log2f) USE(logbf) USE(logf)
  USE(lrintf) USE(lroundf) USE(nearbyintf) USE(normcdff) USE(normcdfinvf) USE(rcbrtf) USE(rintf)
  USE(roundf) USE(rsqrtf) USE(sinf) USE(sinhf) USE(sinpif) USE(sqrtf) USE(tanf) USE(tanhf)
  USE(tgammaf) USE(truncf) USE(y0f) USE(y1f)
#undef ARGUMENTS
#define ARGUMENTS (f, d)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (f, fp[3])
  USE(__fadd_rd) USE(__fadd_rn) USE(__fadd_ru) USE(__fadd_rz) USE(__fdiv_rd) USE(__fdiv_rn)
  USE(__fdiv_ru) USE(__fdiv_rz) USE(__fdividef) USE(__floats2bfloat162_rn) USE(__floats2half2_rn)
  USE(__fmul_rd) USE(__fmul_rn) USE(__fmul_ru) USE(__fmul_rz) USE(__fsub_rd) USE(__fsub_rn)
  USE(__fsub_ru) USE(__fsub_rz) USE(__powf) USE(atan2f) USE(copysignf) USE(fdimf) USE(fdividef)
  USE(fmaxf) USE(fminf) USE(fmodf) USE(hypotf) USE(max) USE(min) USE(nextafterf) USE(powf)
  USE(remainderf) USE(rhypotf)
#undef ARGUMENTS
#define ARGUMENTS (f, fp[3], fp[5])
  USE(__fmaf_ieee_rd) USE(__fmaf_ieee_rn) USE(__fmaf_ieee_ru) USE(__fmaf_ieee_rz) USE(__fmaf_rd)
  USE(__fmaf_rn) USE(__fmaf_ru) USE(__fmaf_rz) USE(fmaf) USE(norm3df) USE(rnorm3df)
#undef ARGUMENTS
#define ARGUMENTS (f, fp[3], fp[5], fp[7])
  USE(norm4df) USE(rnorm4df)
#undef ARGUMENTS
#define ARGUMENTS (f, fp[3], ip)
  USE(remquof)
#undef ARGUMENTS
#define ARGUMENTS (f, fp)
  USE(modff)
#undef ARGUMENTS
#define ARGUMENTS (f, fp, fp)
  USE(__sincosf) USE(sincosf) USE(sincospif)
#undef ARGUMENTS
#define ARGUMENTS (f, i)
  USE(ldexpf) USE(scalbnf)
#undef ARGUMENTS
#define ARGUMENTS (f, ip)
  USE(frexpf)
#undef ARGUMENTS
#define ARGUMENTS (f, l)
  USE(scalblnf)
#undef ARGUMENTS
#define ARGUMENTS (f2)
  USE(__float22bfloat162_rn) USE(__float22half2_rn)
#undef ARGUMENTS
#define ARGUMENTS (h)
  USE(__habs) USE(__half2char_rz) USE(__half2float) USE(__half2half2) USE(__half2int_rd)
  USE(__half2int_rn) USE(__half2int_ru) USE(__half2int_rz) USE(__half2ll_rd) USE(__half2ll_rn)
  USE(__half2ll_ru) USE(__half2ll_rz) USE(__half2short_rd) USE(__half2short_rn) USE(__half2short_ru)
  USE(__half2short_rz) USE(__half2uchar_rz) USE(__half2uint_rd) USE(__half2uint_rn)
  USE(__half2uint_ru) USE(__half2uint_rz) USE(__half2ull_rd) USE(__half2ull_rn) USE(__half2ull_ru)
  USE(__half2ull_rz) USE(__half2ushort_rd) USE(__half2ushort_rn) USE(__half2ushort_ru)
  USE(__half2ushort_rz) USE(__half_as_short) USE(__half_as_ushort) USE(__hisinf) USE(__hisnan)
  USE(__hneg) USE(hceil) USE(hcos) USE(hexp) USE(hexp10) USE(hexp2) USE(hfloor) USE(hlog)
  USE(hlog10) USE(hlog2) USE(hrcp) USE(hrint) USE(hrsqrt) USE(hsin) USE(hsqrt) USE(htanh)
  USE(htanh_approx) USE(htrunc)
#undef ARGUMENTS
#define ARGUMENTS (h, hp[3])
  USE(__hadd) USE(__hadd_rn) USE(__hadd_sat) USE(__halves2half2) USE(__hdiv) USE(__heq) USE(__hequ)
  USE(__hge) USE(__hgeu) USE(__hgt) USE(__hgtu) USE(__hle) USE(__hleu) USE(__hlt) USE(__hltu)
  USE(__hmax) USE(__hmax_nan) USE(__hmin) USE(__hmin_nan) USE(__hmul) USE(__hmul_rn) USE(__hmul_sat)
  USE(__hne) USE(__hneu) USE(__hsub) USE(__hsub_rn) USE(__hsub_sat) USE(make_half2)
#undef ARGUMENTS
#define ARGUMENTS (h, hp[3], hp[5])
  USE(__hfma) USE(__hfma_relu) USE(__hfma_sat)
#undef ARGUMENTS
#define ARGUMENTS (h2)
  USE(__habs2) USE(__half22float2) USE(__high2float) USE(__high2half) USE(__high2half2)
  USE(__hisnan2) USE(__hneg2) USE(__low2float) USE(__low2half) USE(__low2half2)
  USE(__lowhigh2highlow) USE(h2ceil) USE(h2cos) USE(h2exp) USE(h2exp10) USE(h2exp2) USE(h2floor)
  USE(h2log) USE(h2log10) USE(h2log2) USE(h2rcp) USE(h2rint) USE(h2rsqrt) USE(h2sin) USE(h2sqrt)
  USE(h2tanh) USE(h2tanh_approx) USE(h2trunc)
#undef ARGUMENTS
#define ARGUMENTS (h2, h2p[3])
  USE(__h2div) USE(__hadd2) USE(__hadd2_rn) USE(__hadd2_sat) USE(__hbeq2) USE(__hbequ2) USE(__hbge2)
  USE(__hbgeu2) USE(__hbgt2) USE(__hbgtu2) USE(__hble2) USE(__hbleu2) USE(__hblt2) USE(__hbltu2)
  USE(__hbne2) USE(__hbneu2) USE(__heq2) USE(__heq2_mask) USE(__hequ2) USE(__hequ2_mask) USE(__hge2)
  USE(__hge2_mask) USE(__hgeu2) USE(__hgeu2_mask) USE(__hgt2) USE(__hgt2_mask) USE(__hgtu2)
  USE(__hgtu2_mask) USE(__highs2half2) USE(__hle2) USE(__hle2_mask) USE(__hleu2) USE(__hleu2_mask)
  USE(__hlt2) USE(__hlt2_mask) USE(__hltu2) USE(__hltu2_mask) USE(__hmax2) USE(__hmax2_nan)
  USE(__hmin2) USE(__hmin2_nan) USE(__hmul2) USE(__hmul2_rn) USE(__hmul2_sat) USE(__hne2)
  USE(__hne2_mask) USE(__hneu2) USE(__hneu2_mask) USE(__hsub2) USE(__hsub2_rn) USE(__hsub2_sat)
  USE(__lows2half2)
#undef ARGUMENTS
#define ARGUMENTS (h2, h2p[3], h2p[5])
  USE(__hcmadd) USE(__hfma2) USE(__hfma2_relu) USE(__hfma2_sat)
#undef ARGUMENTS
#define ARGUMENTS (h2p)
  USE(__ldca) USE(__ldcg) USE(__ldcs) USE(__ldcv) USE(__ldg) USE(__ldlu)
#undef ARGUMENTS
#define ARGUMENTS (h2p, h2)
  USE(__stcg) USE(__stcs) USE(__stwb) USE(__stwt) USE(atomicAdd)
#undef ARGUMENTS
#define ARGUMENTS (hp)
  USE(__ldca) USE(__ldcg) USE(__ldcs) USE(__ldcv) USE(__ldg) USE(__ldlu)
#undef ARGUMENTS
#define ARGUMENTS (hp, h)
  USE(__stcg) USE(__stcs) USE(__stwb) USE(__stwt) USE(atomicAdd)
#undef ARGUMENTS
#define ARGUMENTS (i)
  USE(__clz) USE(__ffs) USE(__int2bfloat16_rd) USE(__int2bfloat16_rn) USE(__int2bfloat16_ru)
  USE(__int2bfloat16_rz) USE(__int2double_rn) USE(__int2float_rd) USE(__int2float_rn)
  USE(__int2float_ru) USE(__int2float_rz) USE(__int2half_rd) USE(__int2half_rn) USE(__int2half_ru)
  USE(__int2half_rz) USE(__int_as_float)
#undef ARGUMENTS
#define ARGUMENTS (i, d)
  USE(jn) USE(yn)
#undef ARGUMENTS
#define ARGUMENTS (i, dp)
  USE(norm) USE(rnorm)
#undef ARGUMENTS
#define ARGUMENTS (i, f)
  USE(jnf) USE(ynf)
#undef ARGUMENTS
#define ARGUMENTS (i, fp)
  USE(normf) USE(rnormf)
#undef ARGUMENTS
#define ARGUMENTS (i, ip[3])
  USE(__hadd) USE(__hiloint2double) USE(__mul24) USE(__rhadd) USE(__vimax_s32_relu)
  USE(__vimin_s32_relu) USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (i, ip[3], bp)
  USE(__vibmax_s32) USE(__vibmin_s32)
#undef ARGUMENTS
#define ARGUMENTS (i, ip[3], ip[5])
  USE(__dp2a_hi) USE(__dp2a_lo) USE(__dp4a) USE(__viaddmax_s32) USE(__viaddmax_s32_relu)
  USE(__viaddmin_s32) USE(__viaddmin_s32_relu) USE(__vimax3_s32) USE(__vimax3_s32_relu)
  USE(__vimin3_s32) USE(__vimin3_s32_relu)
#undef ARGUMENTS
#define ARGUMENTS (i, ip[3], u)
  USE(__sad)
#undef ARGUMENTS
#define ARGUMENTS (i, u)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (l)
  USE(abs) USE(labs)
#undef ARGUMENTS
#define ARGUMENTS (l, l)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (l, ul)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (ll)
  USE(__clzll) USE(__ffsll) USE(__ll2bfloat16_rd) USE(__ll2bfloat16_rn) USE(__ll2bfloat16_ru)
  USE(__ll2bfloat16_rz) USE(__ll2double_rd) USE(__ll2double_rn) USE(__ll2double_ru)
  USE(__ll2double_rz) USE(__ll2float_rd) USE(__ll2float_rn) USE(__ll2float_ru) USE(__ll2float_rz)
  USE(__ll2half_rd) USE(__ll2half_rn) USE(__ll2half_ru) USE(__ll2half_rz) USE(__longlong_as_double)
  USE(llabs)
#undef ARGUMENTS
#define ARGUMENTS (ll, ll * 3)
  USE(__mul64hi) USE(llmax) USE(llmin) USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (ll, ull)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (s)
  USE(__short2bfloat16_rd) USE(__short2bfloat16_rn) USE(__short2bfloat16_ru)
  USE(__short2bfloat16_rz) USE(__short2half_rd) USE(__short2half_rn) USE(__short2half_ru)
  USE(__short2half_rz) USE(__short_as_bfloat16) USE(__short_as_half)
#undef ARGUMENTS
#define ARGUMENTS (u)
  USE(__brev) USE(__popc) USE(__uint2bfloat16_rd) USE(__uint2bfloat16_rn) USE(__uint2bfloat16_ru)
  USE(__uint2bfloat16_rz) USE(__uint2double_rn) USE(__uint2float_rd) USE(__uint2float_rn)
  USE(__uint2float_ru) USE(__uint2float_rz) USE(__uint2half_rd) USE(__uint2half_rn)
  USE(__uint2half_ru) USE(__uint2half_rz) USE(__uint_as_float) USE(__vabs2) USE(__vabs4)
  USE(__vabsss2) USE(__vabsss4) USE(__vneg2) USE(__vneg4) USE(__vnegss2) USE(__vnegss4)
#undef ARGUMENTS
#define ARGUMENTS (u, b, i, ip[3])
  USE(__shfl_sync) USE(__shfl_xor_sync)
#undef ARGUMENTS
#define ARGUMENTS (u, b, u * 3U, i)
  USE(__shfl_down_sync) USE(__shfl_up_sync)
#undef ARGUMENTS
#define ARGUMENTS (u, b2, i, ip[3])
  USE(__shfl_sync) USE(__shfl_xor_sync)
#undef ARGUMENTS
#define ARGUMENTS (u, b2, u * 3U, i)
  USE(__shfl_down_sync) USE(__shfl_up_sync)
#undef ARGUMENTS
#define ARGUMENTS (u, h, i, ip[3])
  USE(__shfl_sync) USE(__shfl_xor_sync)
#undef ARGUMENTS
#define ARGUMENTS (u, h, u * 3U, i)
  USE(__shfl_down_sync) USE(__shfl_up_sync)
#undef ARGUMENTS
#define ARGUMENTS (u, h2, i, ip[3])
  USE(__shfl_sync) USE(__shfl_xor_sync)
#undef ARGUMENTS
#define ARGUMENTS (u, h2, u * 3U, i)
  USE(__shfl_down_sync) USE(__shfl_up_sync)
#undef ARGUMENTS
#define ARGUMENTS (u, i)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (u, u * 3U)
  USE(__uhadd) USE(__umul24) USE(__umulhi) USE(__urhadd) USE(__vabsdiffs2) USE(__vabsdiffs4)
  USE(__vabsdiffu2) USE(__vabsdiffu4) USE(__vadd2) USE(__vadd4) USE(__vaddss2) USE(__vaddss4)
  USE(__vaddus2) USE(__vaddus4) USE(__vavgs2) USE(__vavgs4) USE(__vavgu2) USE(__vavgu4)
  USE(__vcmpeq2) USE(__vcmpeq4) USE(__vcmpges2) USE(__vcmpges4) USE(__vcmpgeu2) USE(__vcmpgeu4)
  USE(__vcmpgts2) USE(__vcmpgts4) USE(__vcmpgtu2) USE(__vcmpgtu4) USE(__vcmples2) USE(__vcmples4)
  USE(__vcmpleu2) USE(__vcmpleu4) USE(__vcmplts2) USE(__vcmplts4) USE(__vcmpltu2) USE(__vcmpltu4)
  USE(__vcmpne2) USE(__vcmpne4) USE(__vhaddu2) USE(__vhaddu4) USE(__vimax_s16x2_relu)
  USE(__vimin_s16x2_relu) USE(__vmaxs2) USE(__vmaxs4) USE(__vmaxu2) USE(__vmaxu4) USE(__vmins2)
  USE(__vmins4) USE(__vminu2) USE(__vminu4) USE(__vsads2) USE(__vsads4) USE(__vsadu2) USE(__vsadu4)
  USE(__vseteq2) USE(__vseteq4) USE(__vsetges2) USE(__vsetges4) USE(__vsetgeu2) USE(__vsetgeu4)
  USE(__vsetgts2) USE(__vsetgts4) USE(__vsetgtu2) USE(__vsetgtu4) USE(__vsetles2) USE(__vsetles4)
  USE(__vsetleu2) USE(__vsetleu4) USE(__vsetlts2) USE(__vsetlts4) USE(__vsetltu2) USE(__vsetltu4)
  USE(__vsetne2) USE(__vsetne4) USE(__vsub2) USE(__vsub4) USE(__vsubss2) USE(__vsubss4)
  USE(__vsubus2) USE(__vsubus4) USE(max) USE(min) USE(umax) USE(umin)
#undef ARGUMENTS
#define ARGUMENTS (u, u * 3U, bp)
  USE(__vibmax_u32) USE(__vibmin_u32)
#undef ARGUMENTS
#define ARGUMENTS (u, u * 3U, bp, bp)
  USE(__vibmax_s16x2) USE(__vibmax_u16x2) USE(__vibmin_s16x2) USE(__vibmin_u16x2)
#undef ARGUMENTS
#define ARGUMENTS (u, u * 3U, u * 5U)
  USE(__byte_perm) USE(__dp2a_hi) USE(__dp2a_lo) USE(__dp4a) USE(__funnelshift_l)
  USE(__funnelshift_lc) USE(__funnelshift_r) USE(__funnelshift_rc) USE(__usad) USE(__viaddmax_s16x2)
  USE(__viaddmax_s16x2_relu) USE(__viaddmax_u16x2) USE(__viaddmax_u32) USE(__viaddmin_s16x2)
  USE(__viaddmin_s16x2_relu) USE(__viaddmin_u16x2) USE(__viaddmin_u32) USE(__vimax3_s16x2)
  USE(__vimax3_s16x2_relu) USE(__vimax3_u16x2) USE(__vimax3_u32) USE(__vimin3_s16x2)
  USE(__vimin3_s16x2_relu) USE(__vimin3_u16x2) USE(__vimin3_u32)
#undef ARGUMENTS
#define ARGUMENTS (ul, l)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (ul, ul)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (ull)
  USE(__brevll) USE(__popcll) USE(__ull2bfloat16_rd) USE(__ull2bfloat16_rn) USE(__ull2bfloat16_ru)
  USE(__ull2bfloat16_rz) USE(__ull2double_rd) USE(__ull2double_rn) USE(__ull2double_ru)
  USE(__ull2double_rz) USE(__ull2float_rd) USE(__ull2float_rn) USE(__ull2float_ru)
  USE(__ull2float_rz) USE(__ull2half_rd) USE(__ull2half_rn) USE(__ull2half_ru) USE(__ull2half_rz)
#undef ARGUMENTS
#define ARGUMENTS (ull, ll)
  USE(max) USE(min)
#undef ARGUMENTS
#define ARGUMENTS (ull, ull * 3)
  USE(__umul64hi) USE(max) USE(min) USE(ullmax) USE(ullmin)
#undef ARGUMENTS
#define ARGUMENTS (us)
  USE(__ushort2bfloat16_rd) USE(__ushort2bfloat16_rn) USE(__ushort2bfloat16_ru)
  USE(__ushort2bfloat16_rz) USE(__ushort2half_rd) USE(__ushort2half_rn) USE(__ushort2half_ru)
  USE(__ushort2half_rz) USE(__ushort_as_bfloat16) USE(__ushort_as_half)
#undef ARGUMENTS
  // clang-format on
}
