#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

/// table[slots[i]] += weights[i]·values[i]. A slot of −1 is padding, and `weights` may be null.
void scatter_add(const float* values, const float* weights, const std::int64_t* slots, float* table,
                 std::int64_t count, cudaStream_t stream);

inline constexpr int kPartialSums = 32;

/// The sum of squares of x, or with `root` its square root. `partial` holds kPartialSums doubles.
void squared_norm(const double* x, double* norm, double* partial, std::int64_t count, bool root,
                  cudaStream_t stream);

/// y[i] = e^(scale·(levels[i] − 128)) by the fast intrinsic, and whether the level is 128 or more.
/// `levels` is read at every `step`-th byte. Works on the default stream.
void decode(const std::uint8_t* levels, float* y, bool* is_high, std::int64_t count,
            std::int64_t step, float scale);

/// Sets one float to zero, from a library that has its own copy of the CUDA runtime.
cudaError_t clear_with_static_runtime(float* y);
