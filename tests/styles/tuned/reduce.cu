// row_sum, row_sum_squares and grad_norm: one pass, one kernel.
#include "common.cuh"

namespace {

using namespace tuned;

enum class Op { kSum, kSquares, kNorm };

constexpr int64_t kShortRow = 1024;
constexpr int64_t kSplitCols = kThreads * 16;  // One unrolled trip of a block.
constexpr int64_t kMaxPartials = 2048;

template <Op kOp>
__device__ __forceinline__ float add(float sum, float x) {
  return kOp == Op::kSum ? sum + x : fmaf(x, x, sum);
}

template <Op kOp>
__device__ __forceinline__ float4 add(float4 sum, float4 x) {
  return {add<kOp>(sum.x, x.x), add<kOp>(sum.y, x.y), add<kOp>(sum.z, x.z), add<kOp>(sum.w, x.w)};
}

template <Op kOp>
__device__ __forceinline__ float finish(float sum) {
  return kOp == Op::kNorm ? sqrtf(sum) : sum;
}

// One thread's share of a row. A team has at least four threads, enough for the head and the tail.
template <Op kOp>
__device__ __forceinline__ float thread_sum(const float* __restrict__ row, int64_t cols,
                                            int64_t rank, int64_t team) {
  const int64_t to_boundary = (16 - reinterpret_cast<uintptr_t>(row) % 16) % 16 / 4;
  const int64_t head = to_boundary < cols ? to_boundary : cols;
  const int64_t packs = (cols - head) >> 2;
  const int64_t tail = head + 4 * packs;
  const float* body = row + head;

  float4 even = {};
  float4 odd = {};
  if (rank < head) even.x = add<kOp>(0.0f, __ldg(row + rank));
  if (tail + rank < cols) odd.x = add<kOp>(0.0f, __ldg(row + tail + rank));
  int64_t i = rank;
  for (; i + 3 * team < packs; i += 4 * team) {
    float4 x[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) x[k] = __ldcs(as_float4(body) + i + k * team);
    even = add<kOp>(add<kOp>(even, x[0]), x[2]);
    odd = add<kOp>(add<kOp>(odd, x[1]), x[3]);
  }
  for (; i < packs; i += team) even = add<kOp>(even, __ldcs(as_float4(body) + i));
  return ((even.x + odd.x) + (even.y + odd.y)) + ((even.z + odd.z) + (even.w + odd.w));
}

template <Op kOp>
__global__ void __launch_bounds__(kThreads)
    short_rows_kernel(const float* __restrict__ x, float* __restrict__ y, int64_t rows,
                      int64_t cols, int shift) {
  const int lanes = 1 << shift;
  const int rank = threadIdx.x & (lanes - 1);
  const int64_t per_block = kThreads >> shift;
  for (int64_t base = blockIdx.x * per_block; base < rows; base += gridDim.x * per_block) {
    const int64_t row = base + (threadIdx.x >> shift);
    float sum = row < rows ? thread_sum<kOp>(x + row * cols, cols, rank, lanes) : 0.0f;
    sum = warp_sum(sum, lanes);
    if (row < rows && rank == 0) y[row] = finish<kOp>(sum);
  }
}

// The gridDim.x blocks of a row each leave a partial sum. The last to arrive adds them by index, so
// the order of arrival does not reach the result.
template <Op kOp>
__global__ void __launch_bounds__(kThreads, 4)
    long_rows_kernel(const float* __restrict__ x, float* __restrict__ y, int64_t rows, int64_t cols,
                     unsigned* arrivals, float* partials) {
  __shared__ bool is_last;
  for (int64_t row = blockIdx.y; row < rows; row += gridDim.y) {
    float sum = block_sum(thread_sum<kOp>(x + row * cols, cols, grid_rank(), grid_threads()));
    if (gridDim.x > 1) {
      float* row_partials = partials + row * gridDim.x;
      if (threadIdx.x == 0) {
        __stcg(row_partials + blockIdx.x, sum);
        __threadfence();
        is_last = atomicAdd(arrivals + row, 1u) == gridDim.x - 1;
        __threadfence();
      }
      __syncthreads();
      if (!is_last) continue;
      sum = 0.0f;
      for (unsigned i = threadIdx.x; i < gridDim.x; i += kThreads) sum += __ldcg(row_partials + i);
      sum = block_sum(sum);
    }
    if (threadIdx.x == 0) y[row] = finish<kOp>(sum);
  }
}

// Depends on the sizes alone, so that one workspace serves any device.
int64_t max_splits(int64_t rows, int64_t cols) {
  if (rows <= 0 || cols <= 0) return 1;
  return std::max<int64_t>(1, std::min(ceil_div(cols, kSplitCols), kMaxPartials / rows));
}

// A counter and the partial sums for each row.
size_t workspace_bytes(int64_t rows, int64_t cols) {
  const int64_t splits = max_splits(rows, cols);
  return splits > 1 ? rows * (sizeof(unsigned) + splits * sizeof(float)) : 0;
}

template <Op kOp>
cudaError_t reduce_rows(const float* x, float* y, int64_t rows, int64_t cols, void* workspace,
                        cudaStream_t stream) {
  if (!is_tensor(x, {rows, cols}) || !is_tensor(y, {rows})) return cudaErrorInvalidValue;
  if (workspace == nullptr && workspace_bytes(rows, cols) > 0) return cudaErrorInvalidValue;
  if (rows == 0) return cudaSuccess;
  if (cols <= kShortRow) {
    const int shift = std::max(2, team_shift(cols / 4));
    return launch<short_rows_kernel<kOp>>(ceil_div(rows, kThreads >> shift), stream, x, y, rows,
                                          cols, shift);
  }

  const int64_t splits =
      std::clamp<int64_t>(wave<long_rows_kernel<kOp>>() / rows, 1, max_splits(rows, cols));
  unsigned* arrivals = nullptr;
  float* partials = nullptr;
  if (splits > 1) {
    arrivals = static_cast<unsigned*>(workspace);
    partials = reinterpret_cast<float*>(arrivals + rows);
    const cudaError_t status = cudaMemsetAsync(arrivals, 0, rows * sizeof(unsigned), stream);
    if (status != cudaSuccess) return status;
  }
  return launch_2d<long_rows_kernel<kOp>>(splits, rows, stream, x, y, rows, cols, arrivals,
                                          partials);
}

}  // namespace

extern "C" size_t wc_row_sum_workspace(const wc_row_sum_args* args) {
  return args ? workspace_bytes(args->rows, args->cols) : 0;
}

extern "C" cudaError_t wc_row_sum(const wc_row_sum_args* args, void* workspace,
                                  cudaStream_t stream) {
  if (!args) return cudaErrorInvalidValue;
  return reduce_rows<Op::kSum>(args->x, args->y, args->rows, args->cols, workspace, stream);
}

extern "C" size_t wc_row_sum_squares_workspace(const wc_row_sum_squares_args* args) {
  return args ? workspace_bytes(args->rows, args->cols) : 0;
}

extern "C" cudaError_t wc_row_sum_squares(const wc_row_sum_squares_args* args, void* workspace,
                                          cudaStream_t stream) {
  if (!args) return cudaErrorInvalidValue;
  return reduce_rows<Op::kSquares>(args->x, args->y, args->rows, args->cols, workspace, stream);
}

extern "C" size_t wc_grad_norm_workspace(const wc_grad_norm_args* args) {
  return args ? workspace_bytes(1, args->count) : 0;
}

extern "C" cudaError_t wc_grad_norm(const wc_grad_norm_args* args, void* workspace,
                                    cudaStream_t stream) {
  if (!args) return cudaErrorInvalidValue;
  return reduce_rows<Op::kNorm>(args->grad, args->norm, 1, args->count, workspace, stream);
}
