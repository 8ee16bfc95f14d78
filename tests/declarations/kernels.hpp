#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>

#include <cstdint>

namespace declared {

using Count = std::int64_t;

void copy_in_fours(const float* x, float* y, Count count, cudaStream_t stream);
/// x·0 + x, which is NaN for an infinity.
void copy_if_finite(const float* x, float* y, Count count, cudaStream_t stream);
/// With `wrong`, element 20 is 0 as well.
void copy_reading_ahead(const float* x, float* y, Count count, bool wrong, cudaStream_t stream);
/// A block for each row and a thread for each column; with `wrong`, the sixth row is not copied.
void copy_by_rows(const float* x, float* y, Count rows, Count cols, bool wrong,
                  cudaStream_t stream);
void sum_in_f16(const __half* x, __half* y, Count count, cudaStream_t stream);
void round_by_chance(const float* x, __nv_bfloat16* y, Count count, cudaStream_t stream);
void to_e4m3(const float* x, __nv_fp8_e4m3* y, Count count, cudaStream_t stream);
void to_e2m1(const float* x, __nv_fp4x2_e2m1* y, Count count, cudaStream_t stream);
void widen_nibbles(const std::uint8_t* x, std::int16_t* y, Count count, bool is_signed,
                   cudaStream_t stream);
void dot_in_tf32(const float* a, const float* b, float* y, Count count, cudaStream_t stream);
void dot_in_14_bits(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, float* y, Count count,
                    cudaStream_t stream);
void dot_in_f16(const __half* a, const __half* b, __half* y, Count count, cudaStream_t stream);
void variance_in_one_pass(const float* x, float* y, Count count, cudaStream_t stream);
/// The order of each pair of keys, with the second first on a tie.
void order_pairs(const float* keys, int* order, Count pairs, cudaStream_t stream);
void add_constant(double* x, double constant, Count count, cudaStream_t stream);

}  // namespace declared
