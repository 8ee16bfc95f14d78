#pragma once

// Programs with one asynchronous fault each, beside the same programs without.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "examples/hopper_gemm/hopper.cuh"

/// Enqueues one run, which must leave `expected` in `result`.
struct Program {
  std::function<void()> enqueue;
  float* result;
  std::vector<float> expected;
};

using MakeProgram = Program (*)(int blocks);

inline std::map<std::string, MakeProgram>& programs() {
  static std::map<std::string, MakeProgram> all;
  return all;
}

#define PLANTED(name, ...) \
  [[maybe_unused]] static const auto is_##name = programs()[#name] = __VA_ARGS__

template <typename T>
T* upload(const std::vector<T>& values) {
  T* memory = nullptr;
  cudaMalloc(&memory, values.size() * sizeof(T));
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyDefault);
  return memory;
}

inline Program expecting(std::vector<float> expected) {
  return {{}, upload(expected), std::move(expected)};
}

/// From -2 to 2, so that every sum is exact.
__host__ __device__ inline float small_number(unsigned index) {
  return static_cast<float>((index * 2654435761U >> 13) % 5) - 2;
}

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ inline void fence_proxy() { asm volatile("fence.proxy.async;" ::: "memory"); }

__device__ inline unsigned in_block(unsigned address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ inline void start_store(void* to, const void* from, int bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::
          "l"(to),
      "r"(hopper::shared_address(from)), "r"(bytes)
      : "memory");
}

__device__ inline void wait_until_stores_have_read() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}
