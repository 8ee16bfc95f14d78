// Built in several ways. It ignores every error, and races only if its default stream is a
// thread's own.

#include <cuda_runtime.h>

__global__ void set_to(int* value, int wanted) { *value = wanted; }

int main() {
  int* value = nullptr;
  cudaStream_t blocking = nullptr;
  cudaMalloc(&value, sizeof *value);
  cudaStreamCreate(&blocking);
  set_to<<<1, 1>>>(value, 1);
  set_to<<<1, 1, 0, blocking>>>(value, 2);
  cudaDeviceSynchronize();
}
