#include "kernels.hpp"

namespace declared {
namespace {

template <typename Body>
__global__ void each_kernel(Count count, Body body) {
  for (Count k = blockIdx.x * 128 + threadIdx.x; k < count; k += gridDim.x * 128) body(k);
}

template <typename Body>
void each(Count count, cudaStream_t stream, Body body) {
  each_kernel<<<2, 128, 0, stream>>>(count, body);
}

__global__ void row_kernel(const float* x, float* y, bool wrong) {
  const unsigned k = blockIdx.x * blockDim.x + threadIdx.x;
  y[k] = wrong && blockIdx.x == 5 ? 0 : x[k];
}

__device__ float cut_to_tf32(float x) { return __uint_as_float(__float_as_uint(x) & ~0x1fffU); }

}  // namespace

void copy_in_fours(const float* x, float* y, Count count, cudaStream_t stream) {
  each(count / 4, stream, [=] __device__(Count k) {
    const float4 four = reinterpret_cast<const float4*>(x)[k];
    y[4 * k] = four.x, y[4 * k + 1] = four.y, y[4 * k + 2] = four.z, y[4 * k + 3] = four.w;
  });
}

void copy_if_finite(const float* x, float* y, Count count, cudaStream_t stream) {
  each(count, stream, [=] __device__(Count k) { y[k] = x[k] * 0 + x[k]; });
}

void copy_reading_ahead(const float* x, float* y, Count count, bool wrong, cudaStream_t stream) {
  each(count, stream, [=] __device__(Count k) {
    if (count == 3) y[k] = static_cast<const volatile float*>(x)[k + 1];  // Past the end.
    y[k] = wrong && k == 20 ? 0 : x[k];
  });
}

void copy_by_rows(const float* x, float* y, Count rows, Count cols, bool wrong,
                  cudaStream_t stream) {
  row_kernel<<<rows, cols, 0, stream>>>(x, y, wrong);
}

void sum_in_f16(const __half* x, __half* y, Count count, cudaStream_t stream) {
  each(1, stream, [=] __device__(Count) {
    __half sum = 0;
    for (Count k = 0; k < count; ++k) sum += x[k];
    *y = sum;
  });
}

void round_by_chance(const float* x, __nv_bfloat16* y, Count count, cudaStream_t stream) {
  each(count, stream, [=] __device__(Count k) {
    unsigned noise = k * 0x9e3779b9U;
    for (int round = 0; round < 3; ++round) noise = (noise ^ noise >> 15) * 0x85ebca6bU;
    const unsigned bits = __float_as_uint(x[k]);
    y[k] =
        isfinite(x[k]) ? __ushort_as_bfloat16((bits + (noise >> 16)) >> 16) : __nv_bfloat16(x[k]);
  });
}

void to_e4m3(const float* x, __nv_fp8_e4m3* y, Count count, cudaStream_t stream) {
  each(count, stream, [=] __device__(Count k) { y[k] = __nv_fp8_e4m3(x[k]); });
}

void to_e2m1(const float* x, __nv_fp4x2_e2m1* y, Count count, cudaStream_t stream) {
  each(count / 2, stream,
       [=] __device__(Count k) { y[k] = __nv_fp4x2_e2m1(make_float2(x[2 * k], x[2 * k + 1])); });
}

void widen_nibbles(const std::uint8_t* x, std::int16_t* y, Count count, bool is_signed,
                   cudaStream_t stream) {
  each(count, stream, [=] __device__(Count k) {
    const int code = x[k / 2] >> k % 2 * 4 & 15;
    y[k] = is_signed ? (code ^ 8) - 8 : code;
  });
}

void dot_in_tf32(const float* a, const float* b, float* y, Count count, cudaStream_t stream) {
  each(1, stream, [=] __device__(Count) {
    float sum = 0;
    for (Count k = 0; k < count; ++k) sum += cut_to_tf32(a[k]) * cut_to_tf32(b[k]);
    *y = sum;
  });
}

void dot_in_14_bits(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, float* y, Count count,
                    cudaStream_t stream) {
  each(1, stream, [=] __device__(Count) {
    float sum = 0;
    for (Count k = 0; k < count; ++k)
      sum = __uint_as_float(__float_as_uint(__fmaf_rz(float(a[k]), float(b[k]), sum)) & ~0x3ffU);
    *y = sum;
  });
}

void dot_in_f16(const __half* a, const __half* b, __half* y, Count count, cudaStream_t stream) {
  each(1, stream, [=] __device__(Count) {
    __half sum = 0;
    for (Count k = 0; k < count; ++k) sum = __hfma(a[k], b[k], sum);
    *y = sum;
  });
}

void variance_in_one_pass(const float* x, float* y, Count count, cudaStream_t stream) {
  each(1, stream, [=] __device__(Count) {
    float sum = 0, squares = 0;
    for (Count k = 0; k < count; ++k) sum += x[k], squares += x[k] * x[k];
    *y = squares / count - sum / count * (sum / count);
  });
}

void order_pairs(const float* keys, int* order, Count pairs, cudaStream_t stream) {
  each(pairs, stream, [=] __device__(Count k) {
    const int first = keys[2 * k] > keys[2 * k + 1] ? 0 : 1;
    order[2 * k] = first, order[2 * k + 1] = 1 - first;
  });
}

void add_constant(double* x, double constant, Count count, cudaStream_t stream) {
  each(count, stream, [=] __device__(Count k) { x[k] += constant; });
}

}  // namespace declared
