// Sums, norms and the loss. No atomics: the order of each sum is fixed, so calls repeat exactly.
#include <cfloat>
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/std/functional>

#include "common.cuh"

using namespace cub_style;

namespace {

// A long sum is split until about this many blocks have work.
constexpr int64_t kBusyBlocks = 1024;

struct Identity {
  template <class T>
  __host__ __device__ T operator()(T value) const {
    return value;
  }
};

struct Square {
  __host__ __device__ float operator()(float value) const { return value * value; }
};

// ---- Row sums ----

constexpr int kRowItems = 8;
constexpr int kRowTile = kThreads * kRowItems;
constexpr int kNarrowCols = 512;

template <class T, class Transform>
__global__ void __launch_bounds__(kThreads)
    warp_row_kernel(const T* x, T* y, int64_t rows, int64_t cols, Transform transform) {
  using WarpReduce = cub::WarpReduce<T>;
  __shared__ typename WarpReduce::TempStorage temp[kWarps];
  const auto warp = cg::tiled_partition<kWarp>(cg::this_thread_block());

  for (int64_t row = first_warp_job(); row < rows; row += warp_job_stride()) {
    T sum{};
    for (int64_t col = warp.thread_rank(); col < cols; col += kWarp) {
      sum += transform(x[row * cols + col]);
    }
    sum = WarpReduce(temp[warp.meta_group_rank()]).Sum(sum);
    if (warp.thread_rank() == 0) y[row] = sum;
    warp.sync();
  }
}

// Writes y [rows,splits]. A row's tiles are dealt to its splits in turn.
template <class T, class Transform>
__global__ void __launch_bounds__(kThreads)
    block_row_kernel(const T* x, T* y, int64_t rows, int64_t cols, int64_t splits,
                     Transform transform) {
  using BlockLoad = cub::BlockLoad<T, kThreads, kRowItems, cub::BLOCK_LOAD_STRIPED>;
  using BlockReduce = cub::BlockReduce<T, kThreads>;
  __shared__ union {
    typename BlockLoad::TempStorage load;
    typename BlockReduce::TempStorage reduce;
  } temp;
  const auto block = cg::this_thread_block();

  for (int64_t job = blockIdx.x; job < rows * splits; job += gridDim.x) {
    const T* row = x + job / splits * cols;
    T sums[kRowItems] = {};
    for (int64_t col = job % splits * kRowTile; col < cols; col += splits * kRowTile) {
      T items[kRowItems];
      BlockLoad(temp.load).Load(row + col, items, valid_items(cols - col, kRowTile), T{});
#pragma unroll
      for (int k = 0; k < kRowItems; ++k) sums[k] += transform(items[k]);
      block.sync();
    }
    const T sum = BlockReduce(temp.reduce).Sum(sums);
    if (block.thread_rank() == 0) y[job] = sum;
    block.sync();
  }
}

int64_t row_splits(int64_t rows, int64_t cols) {
  if (elements({rows, cols}) <= 0) return 1;
  return std::min(ceil_div(cols, kRowTile), ceil_div(kBusyBlocks, rows));
}

template <class T>
size_t row_bytes(int64_t rows, int64_t cols) {
  const int64_t splits = row_splits(rows, cols);
  return splits > 1 ? rows * splits * sizeof(T) : 0;
}

template <class T, class Transform>
cudaError_t reduce_rows(const T* x, T* y, int64_t rows, int64_t cols, Transform transform,
                        void* workspace, cudaStream_t stream) {
  if (!is_tensor(x, {rows, cols}) || !is_tensor(y, {rows})) return cudaErrorInvalidValue;
  if (rows == 0) return cudaSuccess;
  if (cols <= kNarrowCols) {
    warp_row_kernel<<<grid_for(rows, kWarps), kThreads, 0, stream>>>(x, y, rows, cols, transform);
    return cudaGetLastError();
  }

  const int64_t splits = row_splits(rows, cols);
  T* partials = splits > 1 ? static_cast<T*>(workspace) : y;
  if (!partials) return cudaErrorInvalidValue;
  block_row_kernel<<<grid_for(rows * splits), kThreads, 0, stream>>>(x, partials, rows, cols,
                                                                     splits, transform);
  if (const cudaError_t error = cudaGetLastError(); error || splits == 1) return error;
  warp_row_kernel<T>
      <<<grid_for(rows, kWarps), kThreads, 0, stream>>>(partials, y, rows, splits, Identity{});
  return cudaGetLastError();
}

// ---- axis_sum ----

constexpr int kAxisPerSplit = 256;

// Writes y [outer,splits,inner]. Lanes run along inner, so that the loads coalesce; the warps'
// sums are then transposed, so that a logical warp holds those of one column.
__global__ void __launch_bounds__(kThreads)
    axis_kernel(const float* x, float* y, int64_t outer, int64_t axis, int64_t inner,
                int64_t splits) {
  using ColumnReduce = cub::WarpReduce<float, kWarps>;
  __shared__ ColumnReduce::TempStorage temp[kWarp];
  __shared__ float sums[kWarps][kWarp + 1];
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<kWarp>(block);
  const auto team = cg::tiled_partition<kWarps>(block);
  const int64_t tiles = ceil_div(inner, kWarp);

  for (int64_t job = blockIdx.x; job < outer * splits * tiles; job += gridDim.x) {
    const int64_t out_row = job / tiles;
    const int64_t first_col = job % tiles * kWarp;

    float sum = 0.0f;
    if (const int64_t col = first_col + warp.thread_rank(); col < inner) {
      const int64_t base = out_row / splits * axis;
      for (int64_t k = out_row % splits * kWarps + warp.meta_group_rank(); k < axis;
           k += splits * kWarps) {
        sum += x[(base + k) * inner + col];
      }
    }
    sums[warp.meta_group_rank()][warp.thread_rank()] = sum;
    block.sync();

    const int column = team.meta_group_rank();
    sum = ColumnReduce(temp[column]).Sum(sums[team.thread_rank()][column]);
    if (team.thread_rank() == 0 && first_col + column < inner) {
      y[out_row * inner + first_col + column] = sum;
    }
    block.sync();
  }
}

int64_t axis_splits(const wc_axis_sum_args& p) {
  if (elements({p.outer, p.axis, p.inner}) <= 0) return 1;
  return std::min(ceil_div(p.axis, kAxisPerSplit),
                  ceil_div(kBusyBlocks, p.outer * ceil_div(p.inner, kWarp)));
}

cudaError_t launch_axis(const float* x, float* y, int64_t outer, int64_t axis, int64_t inner,
                        int64_t splits, cudaStream_t stream) {
  const unsigned grid = grid_for(outer * splits * ceil_div(inner, kWarp));
  axis_kernel<<<grid, kThreads, 0, stream>>>(x, y, outer, axis, inner, splits);
  return cudaGetLastError();
}

// ---- grad_norm and rms_ema ----

// The workspace starts with the sum. CUB's storage follows at the next aligned address.
constexpr size_t kSumBytes = 256;

cudaError_t device_squares(void* temp, size_t& temp_bytes, const float* x, float* sum,
                           int64_t count, cudaStream_t stream) {
  return cub::DeviceReduce::TransformReduce(temp, temp_bytes, x, sum, count, cuda::std::plus<>{},
                                            Square{}, 0.0f, stream);
}

size_t squares_bytes(int64_t count) {
  size_t temp_bytes = 0;
  if (count <= 0 || device_squares(nullptr, temp_bytes, nullptr, nullptr, count, nullptr)) return 0;
  return kSumBytes + temp_bytes;
}

template <class Epilogue>
__global__ void epilogue_kernel(const float* sum, Epilogue epilogue) {
  epilogue(*sum);
}

// Hands the sum of the squares of a non-empty x to the epilogue, on the device.
template <class Epilogue>
cudaError_t reduce_squares(const float* x, int64_t count, Epilogue epilogue, void* workspace,
                           cudaStream_t stream) {
  if (!workspace) return cudaErrorInvalidValue;
  auto* sum = static_cast<float*>(workspace);
  void* temp = static_cast<char*>(workspace) + kSumBytes;
  size_t temp_bytes = 0;
  if (const auto error = device_squares(nullptr, temp_bytes, x, sum, count, stream)) return error;
  if (const auto error = device_squares(temp, temp_bytes, x, sum, count, stream)) return error;
  epilogue_kernel<<<1, 1, 0, stream>>>(sum, epilogue);
  return cudaGetLastError();
}

struct StoreNorm {
  float* norm;
  __device__ void operator()(float squares) const { *norm = sqrtf(squares); }
};

struct BlendRms {
  float* slot;
  float count;
  float alpha;
  __device__ void operator()(float squares) const {
    const float rms = sqrtf(squares / count);
    const float old = *slot;
    *slot = old == 0.0f ? rms : (1.0f - alpha) * old + alpha * rms;
  }
};

bool valid_parameters(const wc_rms_ema_args& p) {
  return p.slot >= 0 && p.slot < p.slots && p.alpha >= 0.0f && p.alpha <= 1.0f;
}

// ---- head_loss ----

struct Tally {
  double loss;
  int64_t rows;
};

struct AddTallies {
  __device__ Tally operator()(const Tally& a, const Tally& b) const {
    return {a.loss + b.loss, a.rows + b.rows};
  }
};

using TallyReduce = cub::BlockReduce<Tally, kThreads>;

__global__ void __launch_bounds__(kThreads) tally_kernel(wc_head_loss_args p, Tally* tallies) {
  __shared__ TallyReduce::TempStorage temp;
  Tally tally{};
  for (int64_t row = int64_t{blockIdx.x} * kThreads + threadIdx.x; row < p.batch;
       row += int64_t{gridDim.x} * kThreads) {
    const int32_t label = p.labels[row];
    if (label < 0 || label >= p.classes) continue;
    const float prob = p.probs[row * p.classes + label];
    // fmaxf would drop a NaN.
    tally.loss -= logf(prob < FLT_MIN ? FLT_MIN : prob);
    ++tally.rows;
  }
  tally = TallyReduce(temp).Reduce(tally, AddTallies{});
  if (threadIdx.x == 0) tallies[blockIdx.x] = tally;
}

__global__ void __launch_bounds__(kThreads)
    mean_loss_kernel(wc_head_loss_args p, const Tally* tallies, unsigned count) {
  __shared__ TallyReduce::TempStorage temp;
  const Tally mine = threadIdx.x < count ? tallies[threadIdx.x] : Tally{};
  const Tally total = TallyReduce(temp).Reduce(mine, AddTallies{});
  if (threadIdx.x == 0) {
    *p.loss = total.rows > 0 ? static_cast<float>(total.loss / total.rows) : 0.0f;
    *p.valid_count = static_cast<float>(total.rows);
  }
}

// At most one tally for each thread of the second pass.
unsigned tally_count(int64_t batch) {
  return static_cast<unsigned>(std::min<int64_t>(ceil_div(batch, kThreads), kThreads));
}

}  // namespace

extern "C" {

size_t wc_row_sum_workspace(const wc_row_sum_args* p) {
  return p ? row_bytes<float>(p->rows, p->cols) : 0;
}

cudaError_t wc_row_sum(const wc_row_sum_args* p, void* workspace, cudaStream_t stream) {
  if (!p) return cudaErrorInvalidValue;
  return reduce_rows(p->x, p->y, p->rows, p->cols, Identity{}, workspace, stream);
}

size_t wc_row_sum_squares_workspace(const wc_row_sum_squares_args* p) {
  return p ? row_bytes<float>(p->rows, p->cols) : 0;
}

cudaError_t wc_row_sum_squares(const wc_row_sum_squares_args* p, void* workspace,
                               cudaStream_t stream) {
  if (!p) return cudaErrorInvalidValue;
  return reduce_rows(p->x, p->y, p->rows, p->cols, Square{}, workspace, stream);
}

size_t wc_row_sum_i32_workspace(const wc_row_sum_i32_args* p) {
  return p ? row_bytes<uint32_t>(p->rows, p->cols) : 0;
}

cudaError_t wc_row_sum_i32(const wc_row_sum_i32_args* p, void* workspace, cudaStream_t stream) {
  if (!p) return cudaErrorInvalidValue;
  // Only unsigned sums are defined to wrap.
  return reduce_rows(reinterpret_cast<const uint32_t*>(p->x), reinterpret_cast<uint32_t*>(p->y),
                     p->rows, p->cols, Identity{}, workspace, stream);
}

size_t wc_axis_sum_workspace(const wc_axis_sum_args* p) {
  if (!p) return 0;
  if (p->inner == 1) return row_bytes<float>(p->outer, p->axis);
  const int64_t splits = axis_splits(*p);
  return splits > 1 ? p->outer * splits * p->inner * sizeof(float) : 0;
}

cudaError_t wc_axis_sum(const wc_axis_sum_args* p, void* workspace, cudaStream_t stream) {
  if (!p || !is_tensor(p->x, {p->outer, p->axis, p->inner}) ||
      !is_tensor(p->y, {p->outer, p->inner})) {
    return cudaErrorInvalidValue;
  }
  if (p->outer == 0 || p->inner == 0) return cudaSuccess;
  if (p->inner == 1) {
    return reduce_rows(p->x, p->y, p->outer, p->axis, Identity{}, workspace, stream);
  }

  const int64_t splits = axis_splits(*p);
  float* partials = splits > 1 ? static_cast<float*>(workspace) : p->y;
  if (!partials) return cudaErrorInvalidValue;
  const auto error = launch_axis(p->x, partials, p->outer, p->axis, p->inner, splits, stream);
  if (error || splits == 1) return error;
  return launch_axis(partials, p->y, p->outer, splits, p->inner, 1, stream);
}

size_t wc_grad_norm_workspace(const wc_grad_norm_args* p) {
  return p ? squares_bytes(elements({p->count})) : 0;
}

cudaError_t wc_grad_norm(const wc_grad_norm_args* p, void* workspace, cudaStream_t stream) {
  if (!p || !is_tensor(p->grad, {p->count}) || !p->norm) return cudaErrorInvalidValue;
  if (p->count == 0) return cudaMemsetAsync(p->norm, 0, sizeof(float), stream);
  return reduce_squares(p->grad, p->count, StoreNorm{p->norm}, workspace, stream);
}

size_t wc_rms_ema_workspace(const wc_rms_ema_args* p) {
  return p && valid_parameters(*p) ? squares_bytes(elements({p->rows, p->cols})) : 0;
}

cudaError_t wc_rms_ema(const wc_rms_ema_args* p, void* workspace, cudaStream_t stream) {
  if (!p || !valid_parameters(*p) || !is_tensor(p->x, {p->rows, p->cols}) || !p->signals) {
    return cudaErrorInvalidValue;
  }
  const int64_t count = p->rows * p->cols;
  if (count == 0) return cudaSuccess;
  const BlendRms blend{p->signals + p->slot, static_cast<float>(count), p->alpha};
  return reduce_squares(p->x, count, blend, workspace, stream);
}

size_t wc_head_loss_workspace(const wc_head_loss_args* p) {
  if (!p || elements({p->batch, p->classes}) <= 0) return 0;
  return tally_count(p->batch) * sizeof(Tally);
}

cudaError_t wc_head_loss(const wc_head_loss_args* p, void* workspace, cudaStream_t stream) {
  if (!p || p->classes < 1 || !is_tensor(p->probs, {p->batch, p->classes}) ||
      !is_tensor(p->labels, {p->batch}) || !p->loss || !p->valid_count) {
    return cudaErrorInvalidValue;
  }
  auto* tallies = static_cast<Tally*>(workspace);
  const unsigned count = tally_count(p->batch);
  if (count > 0) {
    if (!tallies) return cudaErrorInvalidValue;
    tally_kernel<<<count, kThreads, 0, stream>>>(*p, tallies);
    if (const auto error = cudaGetLastError()) return error;
  }
  mean_loss_kernel<<<1, kThreads, 0, stream>>>(*p, tallies, count);
  return cudaGetLastError();
}

}  // extern "C"
