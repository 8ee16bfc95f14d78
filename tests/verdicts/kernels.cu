#include <algorithm>

#include "kernels.hpp"

namespace {

unsigned blocks_for(std::int64_t count) { return std::max<std::int64_t>((count + 127) / 128, 1); }
__device__ std::int64_t element() { return blockIdx.x * 128LL + threadIdx.x; }

__device__ __forceinline__ float fetch(const float* from) { return *from; }  // The helper.

__global__ void copy_kernel(const float* x, float* y, std::int64_t count, std::int64_t overrun) {
  if (element() < count) y[element()] = fetch(x + element() + overrun);  // Its caller.
}

__global__ void add_kernel(const float* a, const float* b, float* y, std::int64_t count,
                           bool guarded) {
  const std::int64_t k = element();
  if (k >= count) return;
  const float peak = fmaxf(a[k], b[k]), shift = guarded && peak == -INFINITY ? 0 : peak;
  y[k] = shift + logf(expf(a[k] - shift) + expf(b[k] - shift));
}

__global__ void sine_kernel(const float* x, float* y, std::int64_t count, bool fast) {
  if (element() < count) y[element()] = fast ? __sinf(x[element()]) : sinf(x[element()]);
}

__global__ void gather_kernel(const float* table, const int* rows, float* y, std::int64_t count,
                              std::int64_t width, bool narrow) {
  const std::int64_t k = element();
  if (k >= count * width) return;
  const std::int64_t start = rows[k / width] * width;
  y[k] = table[(narrow ? static_cast<std::uint32_t>(start) : start) + k % width];
}

}  // namespace

void copy_through_a_helper(const float* x, float* y, std::int64_t count, std::int64_t overrun,
                           cudaStream_t stream) {
  copy_kernel<<<blocks_for(count), 128, 0, stream>>>(x, y, count, overrun);
}

void add_logarithms(const float* a, const float* b, float* y, std::int64_t count, bool guarded,
                    cudaStream_t stream) {
  add_kernel<<<blocks_for(count), 128, 0, stream>>>(a, b, y, count, guarded);
}

void sines(const float* x, float* y, std::int64_t count, bool fast, cudaStream_t stream) {
  sine_kernel<<<blocks_for(count), 128, 0, stream>>>(x, y, count, fast);
}

void gather_rows(const float* table, const int* rows, float* y, std::int64_t count,
                 std::int64_t width, bool narrow, cudaStream_t stream) {
  gather_kernel<<<blocks_for(count * width), 128, 0, stream>>>(table, rows, y, count, width,
                                                               narrow);
}
