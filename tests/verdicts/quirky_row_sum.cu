// A row_sum with one quirk, which the variable QUIRK names. Without one it is correct.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "warpcheck/kernels.h"

namespace {

using Args = wc_row_sum_args;

bool has(std::string_view quirk) {
  const char* chosen = std::getenv("QUIRK");
  return chosen != nullptr && quirk == chosen;
}

__device__ float sum_of(const Args& p, int64_t start) {
  float sum = 0;
  for (int64_t col = 0; col < p.cols; ++col) sum += p.x[start + col];
  return sum;
}

__device__ int64_t first_row() { return blockIdx.x * int64_t{blockDim.x} + threadIdx.x; }

__global__ void sum_rows(Args p, float error) {
  for (int64_t row = first_row(); row < p.rows; row += gridDim.x * int64_t{blockDim.x})
    p.y[row] = sum_of(p, row * p.cols) + error;
}

template <typename Offset>
__global__ void sum_one_row_each(Args p) {
  const int64_t row = first_row();
  if (row < p.rows) p.y[row] = sum_of(p, static_cast<Offset>(row * p.cols));
}

/// One block stages each row in dynamic shared memory, beside 1 KiB of static.
__global__ void sum_staged(Args p) {
  extern __shared__ float staged[];
  __shared__ volatile float totals[256];
  for (int64_t row = 0; row < p.rows; ++row) {
    float sum = 0;
    for (int64_t col = 0; col < p.cols; ++col) staged[col] = p.x[row * p.cols + col];
    for (int64_t col = 0; col < p.cols; ++col) sum += staged[col];
    totals[row % 256] = sum;
    p.y[row] = totals[row % 256];
  }
}

__global__ void hold_many_values(volatile float* never) {
  if (never == nullptr) return;
  float held[100];
#pragma unroll
  for (int k = 0; k < 100; ++k) held[k] = never[k];
#pragma unroll
  for (int k = 0; k < 100; ++k) never[k] = held[99 - k];
}

__global__ void meet_in_the_grid(unsigned* arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) continue;
}

__device__ int has_been_wide;

/// Right only after a call with a wide row.
__global__ void rely_on_a_wide_call(Args p) {
  if (p.cols > 100) has_been_wide = 1;
  if (p.cols == 64 && has_been_wide == 0) p.y[0] += 1;
}

const bool is_loaded = [] {
  void* table = nullptr;
  if (has("allocates_at_load") && cudaMalloc(&table, 64) != cudaSuccess) std::abort();
  if (has("throws_at_load")) throw std::runtime_error("no settings");
  while (has("hangs_at_load")) ::sleep(1);
  return true;
}();

void misbehave_on_the_host() {
  if (has("rounds_upward")) std::fesetround(FE_UPWARD);
  if (has("dawdles")) ::usleep(200'000);
  while (has("prints_without_end")) std::puts("still waiting");
  if (has("crashes_beside_a_child")) {
    if (::fork() == 0) ::_exit(static_cast<int>(::sleep(500)));
    std::abort();
  }
}

/// Calls that leave the sums right, and that a card refuses or leaves undefined.
cudaError_t misuse_the_card(char* scratch, cudaStream_t stream) {
  constexpr auto kOptIn = cudaFuncAttributeMaxDynamicSharedMemorySize;
  if (has("too_many_registers")) hold_many_values<<<1, 1024, 0, stream>>>(nullptr);
  if (has("vast_grid")) hold_many_values<<<INT32_MAX, 32, 0, stream>>>(nullptr);
  if (has("too_much_shared")) return cudaFuncSetAttribute(sum_staged, kOptIn, 170 << 10);
  if (has("overlapping_copy"))
    return cudaMemcpyAsync(scratch + 8, scratch, 16, cudaMemcpyDefault, stream);
  if (has("width_past_pitch"))
    return cudaMemcpy2DAsync(scratch + 128, 8, scratch, 8, 16, 2, cudaMemcpyDefault, stream);
  if (has("resident_grid") || has("grid_past_residency")) {
    int blocks = 0, multiprocessors = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, meet_in_the_grid, 1, 40 << 10);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaMemsetAsync(scratch, 0, 4, stream);
    meet_in_the_grid<<<blocks * multiprocessors + (has("resident_grid") ? 0 : 1), 1, 40 << 10,
                       stream>>>(reinterpret_cast<unsigned*>(scratch));
  }
  if (has("uses_after_free") || has("frees_twice")) {
    void* own = nullptr;
    cudaMallocAsync(&own, 64, stream);
    cudaFreeAsync(own, stream);
    return has("frees_twice") ? cudaFreeAsync(own, stream) : cudaMemsetAsync(own, 0, 64, stream);
  }
  return cudaSuccess;
}

/// Whether the row goes through shared memory.
bool stage(const Args& p, cudaStream_t stream) {
  constexpr auto kOptIn = cudaFuncAttributeMaxDynamicSharedMemorySize;
  const int64_t bytes = 4 * p.cols;
  const bool raises_late = has("forgets_static_shared"), raises_once = has("raises_the_limit_once");
  if (!(raises_late || raises_once) || bytes > 96 << 10) return false;
  static bool is_raised = false;
  if (raises_late ? bytes > 48 << 10 : !is_raised)
    cudaFuncSetAttribute(sum_staged, kOptIn, 96 << 10);
  is_raised = true;
  sum_staged<<<1, 1, bytes, stream>>>(p);
  return true;
}

bool is_wrong_at(const Args& p) {
  static const int64_t first_rows = p.rows;
  static int calls = 0;
  return has("wrong") || (has("wrong_at_1024") && p.cols == 1024) ||
         (has("wrong_at_768") && p.cols == 768) ||
         (has("wrong_when_both_are_large") && std::min(p.rows, p.cols) >= 128) ||
         (has("wrong_past_65536_columns") && p.cols > 65'536) ||
         (has("wrong_past_65535_rows") && p.rows > 65'535 && p.cols != 0) ||
         (has("wrong_in_production") && p.cols >= 1 << 20) ||
         (has("keeps_its_first_size") && p.rows != first_rows) || (has("tires") && ++calls > 30);
}

}  // namespace

size_t wc_row_sum_workspace(const Args* p) {
  // It is not 0 for invalid arguments, which no caller needs.
  return has("vast_workspace") && p->cols < 16 ? SIZE_MAX - 3 : 256;
}

cudaError_t wc_row_sum(const Args* p, void* workspace, cudaStream_t stream) {
  if (p->rows < 0 || p->cols < 0 ||
      (p->rows != 0 && (p->y == nullptr || (p->cols != 0 && p->x == nullptr))))
    return cudaErrorInvalidValue;
  if (p->rows == 0) return cudaSuccess;
  misbehave_on_the_host();
  static auto* const first_stream = stream;
  if (has("keeps_its_first_stream")) stream = first_stream;
  if (const cudaError_t status = misuse_the_card(static_cast<char*>(workspace), stream))
    return status;
  const auto blocks = static_cast<unsigned>((p->rows + 127) / 128);
  if (has("offset_wraps")) {
    sum_one_row_each<uint32_t><<<blocks, 128, 0, stream>>>(*p);
  } else if (has("one_row_each")) {
    sum_one_row_each<int64_t><<<blocks, 128, 0, stream>>>(*p);
  } else if (!stage(*p, stream)) {
    sum_rows<<<std::min(blocks, 8U), 128, 0, stream>>>(*p, is_wrong_at(*p) ? 1 : 0);
  }
  if (has("relies_on_a_variable")) rely_on_a_wide_call<<<1, 1, 0, stream>>>(*p);
  return cudaGetLastError();
}
