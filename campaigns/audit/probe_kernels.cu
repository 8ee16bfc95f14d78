// The kernels behind `audit`'s probes: float32 arithmetic against float64, on the device.

#include <cuda_runtime.h>

#include <cfloat>

#include "probe_args.hpp"

namespace warpcheck::audit {
namespace {

struct Operands {
  float x, y, z;
};

__device__ unsigned scramble(unsigned bits) {
  bits = (bits ^ bits >> 16) * 0x9e3779b1U;
  bits = (bits ^ bits >> 15) * 0x9e3779b1U;
  return bits ^ bits >> 16;
}

/// A cast would flush subnormals under -ftz=true, and the true values must not depend on flags.
__device__ double widen(float x) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
  return wide;
}

__device__ float flushed(float x) {
  const unsigned bits = __float_as_uint(x);
  return __uint_as_float((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
}

/// The spacing near `value` of a format with `digits` bits, whose smallest normal is `tiny`.
__device__ double spacing(double value, int digits, double tiny) {
  const int exponent = __double2hiint(fmax(fabs(value), tiny)) & 0x7ff00000;
  return __hiloint2double(exponent - ((digits - 1) << 20), 0);
}

__device__ double nearest(double x, int digits, double tiny, double overflow) {
  if (!isfinite(x)) return x;
  const double step = spacing(x, digits, tiny), rounded = rint(x / step) * step;
  return fabs(rounded) < overflow ? rounded : x * INFINITY;
}

__device__ float through_bf16(float x) {
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return __uint_as_float(unsigned{bits} << 16);
}

__device__ float through_f16(float x) {
  asm("{ .reg .b16 half; cvt.rn.f16.f32 half, %0; cvt.f32.f16 %0, half; }" : "+f"(x));
  return x;
}

/// Some samples end in zeros, so that they include the ties of the 16-bit formats.
__device__ unsigned input_bits(std::int64_t k, std::int64_t stride) {
  const unsigned kept = (stride - 1) & (k % 4 == 0 ? ~0xfffU : ~0U);
  return k * stride + (scramble(k) & kept);
}

__device__ Operands operands_for(Function function, unsigned bits, float operand) {
  const float x = __uint_as_float(bits);
  const unsigned noise = scramble(bits);
  // A partner within a factor of 2^16 keeps the roundings in play.
  const float near_x = __uint_as_float(bits ^ (noise & 0x87ffffff));
  const float near_one = __uint_as_float(0x3c000000 + (noise & 0x87ffffff));
  if (function == Function::add) return {x, near_x, 0};
  if (function == Function::multiply) return {x, near_one, 0};
  // Cancelling the rounded product leaves only what an unfused multiplication would lose.
  if (function == Function::fma)
    return {x, near_one, noise % 2 == 0 ? -__fmul_rn(x, near_one) : near_x};
  return {x, operand, 0};
}

// clang-format off
__device__ float computed(Function function, const Operands& in) {
  const auto [x, y, z] = in;
  switch (function) {
    case Function::exp:        return expf(x);
    case Function::expm1:      return expm1f(x);
    case Function::log:        return logf(x);
    case Function::log1p:      return log1pf(x);
    case Function::sin:        return sinf(x);
    case Function::cos:        return cosf(x);
    case Function::tanh:       return tanhf(x);
    case Function::erf:        return erff(x);
    case Function::sqrt:       return sqrtf(x);
    case Function::rsqrt:      return rsqrtf(x);
    case Function::pow:        return powf(x, y);
    case Function::reciprocal: return 1.0f / x;
    case Function::divide:     return y / x;
    case Function::add:        return x + y;
    case Function::fma:        return fmaf(x, y, z);
    case Function::to_bf16:    return through_bf16(x);
    case Function::to_f16:     return through_f16(x);
    case Function::minimum:    return fminf(y, fminf(x, y));
    case Function::maximum:    return fmaxf(y, fmaxf(x, y));
    default:                   return x * y;
  }
}

__device__ __noinline__ double true_value(Function function, double x, double y, double z) {
  switch (function) {
    case Function::exp:        return exp(x);
    case Function::expm1:      return expm1(x);
    case Function::log:        return log(x);
    case Function::log1p:      return log1p(x);
    case Function::sin:        return sin(x);
    case Function::cos:        return cos(x);
    case Function::tanh:       return tanh(x);
    case Function::erf:        return erf(x);
    case Function::sqrt:       return sqrt(x);
    case Function::rsqrt:      return 1 / sqrt(x);
    case Function::pow:        return pow(x, y);
    case Function::reciprocal: return 1 / x;
    case Function::divide:     return y / x;
    case Function::add:        return x + y;
    case Function::fma:        return fma(x, y, z);
    case Function::to_bf16:    return nearest(x, 8, 0x1p-126, 0x1p128);
    case Function::to_f16:     return nearest(x, 11, 0x1p-14, 0x1p16);
    case Function::minimum:
    case Function::maximum:    return x;  // y is NaN.
    default:                   return x * y;
  }
}
// clang-format on

/// The error in ulps of the true value, less the `slack` that the bounds leave for flushing.
__device__ double ulps_off(double got, double truth, double slack) {
  if (isnan(got) || isnan(truth)) return isnan(got) && isnan(truth) ? 0 : INFINITY;
  if (isinf(truth)) return got == truth ? 0 : INFINITY;
  const auto saturated = [](double value) { return fmin(fmax(value, -0x1p128), 0x1p128); };
  const double distance = fabs(saturated(got) - saturated(truth));
  return fmax(distance - slack, 0.0) / spacing(fmin(fabs(truth), 0x1p127), 24, 0x1p-126);
}

__device__ double slack_for(const ProbeArgs& p, const Operands& in, double got, double truth) {
  constexpr double kTiny = 0x1p-126;
  if (p.allowed_ulps == 0) return 0;
  // A quotient may be taken through a reciprocal, which may itself be flushed.
  if (static_cast<Function>(p.function) == Function::divide && fabs(widen(in.x)) > 1 / kTiny)
    return kTiny * fmax(1.0, fabs(widen(in.y)));
  return fmin(fabs(got), fabs(truth)) < kTiny ? kTiny : 0;
}

/// Tries every input, and adds what it saw to `p.words`.
///
/// Launch:    any grid; the result does not depend on it.
/// Edges:     subnormal operands may count as zeros, and NaN must meet NaN.
__global__ void measure(ProbeArgs p) {
  const auto function = static_cast<Function>(p.function);
  unsigned long long worst = 0, seen = 0, beyond = 0, zeroed = 0;
  for (std::int64_t k = blockIdx.x * blockDim.x + threadIdx.x; k < p.count;
       k += gridDim.x * blockDim.x) {
    const unsigned bits = input_bits(k, p.stride);
    const Operands in = operands_for(function, bits, p.operand);
    const double got = widen(computed(function, in));
    const double truth = true_value(function, widen(in.x), widen(in.y), widen(in.z));
    double error = ulps_off(got, truth, slack_for(p, in, got, truth));
    const double x = widen(flushed(in.x)), y = widen(flushed(in.y)), z = widen(flushed(in.z));
    const auto differs = [](double a, float b) { return a == 0 && widen(b) != 0; };
    if (error != 0 && (differs(x, in.x) || differs(y, in.y) || differs(z, in.z))) {
      const double other = true_value(function, x, y, z);
      error = fmin(error, ulps_off(got, other, slack_for(p, in, got, other)));
    }
    worst = max(worst, 1ULL * __float_as_uint(__double2float_ru(error)) << 32 | bits);
    ++seen;
    beyond += error > widen(p.allowed_ulps) ? 1 : 0;
    zeroed += got == 0 && truth != 0 ? 1 : 0;
  }
  atomicMax(p.words + kWorst, worst);
  atomicAdd(p.words + kSeen, seen);
  atomicAdd(p.words + kBeyond, beyond);
  atomicAdd(p.words + kZeroed, zeroed);
#ifdef __CUDA_ARCH__
  if (blockIdx.x == 0 && threadIdx.x == 0) p.words[kCompiledFor] = __CUDA_ARCH__;
#endif
}

/// Commits one planted error. A sanitizer that misses it is not watching.
///
/// Launch:    one block of 64 threads, with `p.count` = 16.
__global__ void misbehave(ProbeArgs p) {
  __shared__ volatile unsigned cells[64];
  const auto function = static_cast<Function>(p.function);
  cells[threadIdx.x] = threadIdx.x;
  unsigned value = 0;
  if (function == Function::stray_read) value = p.scratch[1];
  if (function == Function::unwritten_read) value = p.scratch[0];
  if (function == Function::shared_race) value = cells[63 - threadIdx.x];
  if (function == Function::divergent_barrier && threadIdx.x < p.count) {
    cells[threadIdx.x] = 0;
    __syncthreads();
  }
  atomicAdd(p.words + kSeen, value + 1ULL);
}

}  // namespace

extern "C" __attribute__((visibility("default"))) cudaError_t wc_audit_probe(const ProbeArgs* args,
                                                                             void* /*workspace*/,
                                                                             cudaStream_t stream) {
  constexpr int kThreads = 128;
  const int blocks = args->count > 1'000'000 ? 8192 : 1;
  if (static_cast<Function>(args->function) >= Function::stray_read)
    misbehave<<<1, 64, 0, stream>>>(*args);
  else
    measure<<<blocks, kThreads, 0, stream>>>(*args);
  return cudaGetLastError();
}

}  // namespace warpcheck::audit
