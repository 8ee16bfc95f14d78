#include "features.hpp"

namespace {

constexpr int kThreads = 64;

unsigned blocks_over(std::int64_t count) { return count / kThreads + 1; }
__device__ std::int64_t thread_index() { return std::int64_t{blockIdx.x} * kThreads + threadIdx.x; }

__global__ void add_to_slots(const float* values, const float* weights, const std::int64_t* slots,
                             float* table, std::int64_t count) {
  const std::int64_t i = thread_index();
  if (i >= count || slots[i] < 0) return;
  atomicAdd(table + slots[i], weights == nullptr ? values[i] : weights[i] * values[i]);
}

__global__ void sum_squares(const double* x, double* partial, std::int64_t count) {
  double sum = 0;
  for (std::int64_t i = threadIdx.x; i < count; i += kPartialSums) sum += x[i] * x[i];
  partial[threadIdx.x] = sum;
}

__global__ void finish_norm(const double* partial, double* norm, bool root) {
  double sum = 0;
  for (int i = 0; i < kPartialSums; ++i) sum += partial[i];
  *norm = root ? sqrt(sum) : sum;
}

__global__ void decode_levels(const std::uint8_t* levels, float* y, bool* is_high,
                              std::int64_t count, std::int64_t step, float scale) {
  const std::int64_t i = thread_index();
  if (i >= count) return;
  const int level = levels[i * step] - 128;
  y[i] = __expf(scale * static_cast<float>(level));
  is_high[i] = level >= 0;
}

}  // namespace

void scatter_add(const float* values, const float* weights, const std::int64_t* slots, float* table,
                 std::int64_t count, cudaStream_t stream) {
  add_to_slots<<<blocks_over(count), kThreads, 0, stream>>>(values, weights, slots, table, count);
}

void squared_norm(const double* x, double* norm, double* partial, std::int64_t count, bool root,
                  cudaStream_t stream) {
  sum_squares<<<1, kPartialSums, 0, stream>>>(x, partial, count);
  finish_norm<<<1, 1, 0, stream>>>(partial, norm, root);
}

void decode(const std::uint8_t* levels, float* y, bool* is_high, std::int64_t count,
            std::int64_t step, float scale) {
  decode_levels<<<blocks_over(count), kThreads>>>(levels, y, is_high, count, step, scale);
}
