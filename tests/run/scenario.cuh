#pragma once

// `scenarios NAME` runs one small program. A line that a test looks for ends in a comment that
// names it.

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

inline std::map<std::string, void (*)()>& scenarios() {
  static std::map<std::string, void (*)()> all;
  return all;
}

#define SCENARIO(name)                                                      \
  static void name();                                                       \
  [[maybe_unused]] static const auto is_##name = scenarios()[#name] = name; \
  static void name()

#define EXPECT(...)                                                         \
  do {                                                                      \
    if (!(__VA_ARGS__)) {                                                   \
      std::printf("%s:%d: not so: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
      std::exit(42);                                                        \
    }                                                                       \
  } while (false)
#define OK(...) EXPECT((__VA_ARGS__) == cudaSuccess)

constexpr int kCount = 64;
constexpr std::size_t kBytes = kCount * sizeof(int);

static __global__ void set_all(int* to, int value) {
  to[threadIdx.x] = value;  // the store
}

static __global__ void add_into(int* to, const int* from) {
  to[threadIdx.x] += from[threadIdx.x];  // the sum
}

inline int* zeros() {
  int* values = nullptr;
  OK(cudaMalloc(&values, kBytes));  // the allocation
  OK(cudaMemset(values, 0, kBytes));
  OK(cudaDeviceSynchronize());
  return values;
}

inline bool all_are(const int* values, int wanted) {
  std::vector<int> seen(kCount);
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpy(seen.data(), values, kBytes, cudaMemcpyDefault));
  return seen == std::vector<int>(kCount, wanted);
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline void wait_for(cudaStream_t earlier, cudaStream_t later) {
  cudaEvent_t event = nullptr;
  OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  OK(cudaEventRecord(event, earlier));
  OK(cudaStreamWaitEvent(later, event));
  OK(cudaEventDestroy(event));
}
