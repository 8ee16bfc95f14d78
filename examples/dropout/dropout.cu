#include "dropout.hpp"

namespace {

constexpr int kThreads = 128;

__global__ void drop(const float* x, float* y, std::uint8_t* mask, std::int64_t count, float rate,
                     std::uint32_t seed, const std::uint64_t* offset) {
  const std::int64_t k = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (k >= count) return;
  const bool kept = philox(*offset + k, seed) * 0x1p-32F >= rate;
  mask[k] = kept;
  y[k] = kept ? x[k] / (1 - rate) : 0;
}

__global__ void advance(std::uint64_t* offset, std::int64_t drawn) { *offset += drawn; }

}  // namespace

cudaError_t dropout(const float* x, float* y, std::uint8_t* mask, std::int64_t count, float rate,
                    std::uint32_t seed, std::uint64_t* offset, cudaStream_t stream) {
  if (count == 0) return cudaSuccess;
  drop<<<(count + kThreads - 1) / kThreads, kThreads, 0, stream>>>(x, y, mask, count, rate, seed,
                                                                   offset);
  advance<<<1, 1, 0, stream>>>(offset, count);
  return cudaGetLastError();
}
