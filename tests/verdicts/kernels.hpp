#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

// Each works on `count` elements.
#pragma GCC visibility push(default)
void copy_through_a_helper(const float* x, float* y, std::int64_t count, std::int64_t overrun,
                           cudaStream_t stream);
/// log(eᵃ + eᵇ). Without the guard it gives NaN where both are −∞.
void add_logarithms(const float* a, const float* b, float* y, std::int64_t count, bool guarded,
                    cudaStream_t stream);
void sines(const float* x, float* y, std::int64_t count, bool fast, cudaStream_t stream);
void gather_rows(const float* table, const int* rows, float* y, std::int64_t count,
                 std::int64_t width, bool narrow, cudaStream_t stream);
#pragma GCC visibility pop
