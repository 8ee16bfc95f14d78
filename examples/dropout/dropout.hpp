#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

/// The first word of Philox2x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
__host__ __device__ inline std::uint32_t philox(std::uint64_t counter, std::uint32_t key) {
  std::uint32_t left = counter, right = counter >> 32;
  for (int round = 0; round < 10; ++round, key += 0x9e3779b9) {
    const std::uint64_t product = std::uint64_t{0xd256d193} * left;
    left = product >> 32 ^ key ^ right;
    right = product;
  }
  return left;
}

/// Drops element k if philox(offset + k, seed) is below rate·2³², so that a backward pass can draw
/// the same mask, and divides the others by 1 − rate. `mask` has 1 where one is kept. The call
/// advances `offset` past the numbers that it has used.
cudaError_t dropout(const float* x, float* y, std::uint8_t* mask, std::int64_t count, float rate,
                    std::uint32_t seed, std::uint64_t* offset, cudaStream_t stream);
