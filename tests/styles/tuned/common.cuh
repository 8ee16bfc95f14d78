// Validation, grid sizing and vector access for the tuned operators.
#pragma once

#include <cuda_runtime.h>
#include <warpcheck/kernels.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>

namespace tuned {

inline constexpr int kThreads = 256;
inline constexpr int kWarps = kThreads / 32;
inline constexpr unsigned kAllLanes = 0xffffffffu;

__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return a / b + (a % b != 0);
}

// No size is negative, and the tensor is empty or else addressable and not null.
inline bool is_tensor(const void* data, std::initializer_list<int64_t> shape) {
  const int64_t smallest = std::min(shape);
  if (smallest <= 0) return smallest == 0;
  int64_t room = INT64_MAX / 4;
  for (const int64_t size : shape) room /= size;
  return room > 0 && data != nullptr;
}

template <class... T>
inline bool aligned(uintptr_t bytes, const T*... pointers) {
  return (reinterpret_cast<uintptr_t>(pointers) | ...) % bytes == 0;
}

// The log2 of the smallest team within a warp that has a lane for each item.
inline int team_shift(int64_t items) {
  int shift = 0;
  while (shift < 5 && (1 << shift) < items) ++shift;
  return shift;
}

// The blocks in one full wave. Cached, since the query costs about as much as a launch.
template <auto kKernel>
inline int64_t wave() {
  thread_local int cached_device = -1;
  thread_local int blocks = 1;
  int device = 0;
  if (cudaGetDevice(&device) != cudaSuccess || device == cached_device) return blocks;
  int sms = 0;
  int per_sm = 0;
  if (cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device) == cudaSuccess &&
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kKernel, kThreads, 0) == cudaSuccess) {
    blocks = std::max(1, sms * per_sm);
    cached_device = device;
  }
  return blocks;
}

// Launches at most one wave; the kernel strides over the rest.
template <auto kKernel, class... Args>
inline cudaError_t launch(int64_t blocks, cudaStream_t stream, Args... args) {
  const auto grid = static_cast<unsigned>(std::min(blocks, wave<kKernel>()));
  kKernel<<<grid, kThreads, 0, stream>>>(args...);
  return cudaGetLastError();
}

// The same in two dimensions, with x filled first.
template <auto kKernel, class... Args>
inline cudaError_t launch_2d(int64_t x, int64_t y, cudaStream_t stream, Args... args) {
  const int64_t blocks = wave<kKernel>();
  x = std::min(x, blocks);
  y = std::min(y, blocks / x);
  const dim3 grid(static_cast<unsigned>(x), static_cast<unsigned>(y));
  kKernel<<<grid, kThreads, 0, stream>>>(args...);
  return cudaGetLastError();
}

// A range cut into a scalar head, 16-byte packs and a scalar tail.
struct Peeled {
  int64_t head, packs, scalars;

  int64_t blocks() const { return ceil_div(std::max(packs, scalars), kThreads); }
};

// Tensors that disagree on their offset within 16 bytes get no packs. Null ones are ignored.
template <class T, class... Rest>
inline Peeled peel(int64_t count, const T* first, const Rest*... rest) {
  const auto offset = [](const void* p) { return reinterpret_cast<uintptr_t>(p) % 16; };
  if (((rest != nullptr && offset(rest) != offset(first)) || ...)) return {count, 0, count};
  constexpr int64_t kPack = 16 / sizeof(T);
  const int64_t head = std::min<int64_t>(count, (16 - offset(first)) % 16 / sizeof(T));
  const int64_t packs = (count - head) / kPack;
  return {head, packs, count - packs * kPack};
}

__device__ __forceinline__ int64_t grid_rank() {
  return int64_t{blockIdx.x} * kThreads + threadIdx.x;
}

__device__ __forceinline__ int64_t grid_threads() { return int64_t{gridDim.x} * kThreads; }

// Both callbacks take the index of an element.
template <int kPack, class Pack, class Scalar>
__device__ __forceinline__ void for_each(const Peeled& range, Pack pack, Scalar scalar) {
  for (int64_t i = grid_rank(); i < range.packs; i += grid_threads()) pack(range.head + i * kPack);
  for (int64_t i = grid_rank(); i < range.scalars; i += grid_threads()) {
    scalar(i < range.head ? i : i + range.packs * kPack);
  }
}

__device__ __forceinline__ float4* as_float4(float* p) { return reinterpret_cast<float4*>(p); }

__device__ __forceinline__ const float4* as_float4(const float* p) {
  return reinterpret_cast<const float4*>(p);
}

// Sums over each run of `lanes` lanes, a power of two. The whole warp must call it.
__device__ __forceinline__ float warp_sum(float value, int lanes = 32) {
#pragma unroll
  for (int offset = 16; offset > 0; offset >>= 1) {
    if (offset < lanes) value += __shfl_xor_sync(kAllLanes, value, offset);
  }
  return value;
}

// Every thread gets the total.
__device__ __forceinline__ float block_sum(float value) {
  __shared__ float totals[kWarps];
  value = warp_sum(value);
  if (threadIdx.x % 32 == 0) totals[threadIdx.x / 32] = value;
  __syncthreads();
  value = totals[threadIdx.x % kWarps];
  __syncthreads();  // The next call overwrites the totals.
  return warp_sum(value, kWarps);
}

__device__ __forceinline__ float sigmoid(float z) { return __frcp_rn(1.0f + expf(-z)); }

}  // namespace tuned
