// The gated recurrence and the decoder's steps. None of them needs a workspace.
#include <cuda_bf16.h>

#include <cmath>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "common.cuh"

using namespace cub_style;

namespace {

using WarpSum = cub::WarpReduce<float>;

__device__ float sigmoid(float z) { return 1.0f / (1.0f + expf(-z)); }
__device__ float from_bf16(wc_bf16 bits) { return __bfloat162float(__ushort_as_bfloat16(bits)); }
__device__ wc_bf16 to_bf16(float value) { return __bfloat16_as_ushort(__float2bfloat16_rn(value)); }

// ---- The recurrence ----

constexpr int kMaxSteps = 96;
constexpr int kMaxState = 32;
constexpr int kHiddenTile = 4 * kMaxSteps;

// A step is an affine map of the state, and so is any run of steps.
struct Affine {
  float gain;
  float offset;
  __device__ float operator()(float x) const { return gain * x + offset; }
};

struct Compose {
  __device__ Affine operator()(const Affine& earlier, const Affine& later) const {
    return {later.gain * earlier.gain, later(earlier.offset)};
  }
};

// A block scans one sequence with a thread for each step, and then reads out one tile of hidden.
// y gets the steps from first_step on.
__global__ void __launch_bounds__(kMaxSteps) scan_kernel(wc_scan_seq_fwd_args p, int first_step) {
  using BlockScan = cub::BlockScan<Affine, kMaxSteps, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ BlockScan::TempStorage temp;
  __shared__ float x[kMaxSteps][kMaxState + 1];
  const auto block = cg::this_thread_block();
  const int rank = block.thread_rank();
  const int steps = static_cast<int>(p.steps);
  const int state = static_cast<int>(p.state);
  const int64_t tiles = ceil_div(p.hidden, kHiddenTile);

  for (int64_t job = blockIdx.x; job < p.n * tiles; job += gridDim.x) {
    const int64_t i = job / tiles;
    for (int s = 0; s < state; ++s) {
      Affine step{1.0f, 0.0f};
      if (rank < steps) {
        const int64_t at = (i * steps + rank) * state + s;
        step = {sigmoid(p.a[at]), p.b[at]};
      }
      Affine prefix;
      BlockScan(temp).InclusiveScan(step, prefix, Compose{});
      // The offset alone would lose a NaN in the first gate.
      x[rank][s] = prefix(0.0f);
      block.sync();
    }

    const int64_t first = job % tiles * kHiddenTile;
    const int64_t end = first + valid_items(p.hidden - first, kHiddenTile);
    for (int64_t j = first + rank; j < end; j += kMaxSteps) {
      float w[kMaxState];
#pragma unroll
      for (int s = 0; s < kMaxState; ++s) w[s] = s < state ? p.w[j * state + s] : 0.0f;
      const float residual = p.residual[i * p.hidden + j];
      for (int t = first_step; t < steps; ++t) {
        float dot = 0.0f;
#pragma unroll
        for (int s = 0; s < kMaxState; ++s) {
          if (s < state) dot += w[s] * x[t][s];
        }
        p.y[(i * (steps - first_step) + (t - first_step)) * p.hidden + j] = residual + dot;
      }
    }
    block.sync();
  }
}

// y is [n,out_steps,hidden], the last out_steps steps.
cudaError_t run_scan(const wc_scan_seq_fwd_args& p, int64_t out_steps, cudaStream_t stream) {
  if (!is_tensor(p.a, {p.n, p.steps, p.state}) || !is_tensor(p.b, {p.n, p.steps, p.state}) ||
      !is_tensor(p.w, {p.hidden, p.state}) || !is_tensor(p.residual, {p.n, p.hidden}) ||
      !is_tensor(p.y, {p.n, out_steps, p.hidden})) {
    return cudaErrorInvalidValue;
  }
  if (p.steps < 1 || p.steps > kMaxSteps || p.state > kMaxState) return cudaErrorNotSupported;
  if (p.n == 0 || p.hidden == 0) return cudaSuccess;
  const unsigned grid = grid_for(p.n * ceil_div(p.hidden, kHiddenTile));
  scan_kernel<<<grid, kMaxSteps, 0, stream>>>(p, static_cast<int>(p.steps - out_steps));
  return cudaGetLastError();
}

// A warp for each channel.
__global__ void __launch_bounds__(kThreads) step_kernel(wc_scan_step_args p) {
  __shared__ WarpSum::TempStorage temp[kWarps];
  const auto warp = cg::tiled_partition<kWarp>(cg::this_thread_block());

  for (int64_t channel = first_warp_job(); channel < p.n * p.hidden; channel += warp_job_stride()) {
    const int64_t i = channel / p.hidden;
    const int64_t j = channel % p.hidden;
    float dot = 0.0f;
    for (int64_t s = warp.thread_rank(); s < p.state; s += kWarp) {
      const Affine step{sigmoid(p.a[i * p.state + s]), p.b[i * p.state + s]};
      const float x = step(p.x[channel * p.state + s]);
      p.x[channel * p.state + s] = x;
      dot += p.w[j * p.state + s] * x;
    }
    dot = WarpSum(temp[warp.meta_group_rank()]).Sum(dot);
    if (warp.thread_rank() == 0) p.y[channel] = p.residual[channel] + dot;
    warp.sync();
  }
}

// ---- gated_rms_norm ----

constexpr int kNormThreads = 128;

struct Gated {
  const float* x;
  const wc_bf16* gate;
  __device__ float operator()(int64_t k) const {
    const float g = from_bf16(gate[k]);
    return x[k] * (g * sigmoid(g));
  }
};

// A block for each group. A group may have any width, so z is computed twice instead of kept.
__global__ void __launch_bounds__(kNormThreads) norm_kernel(wc_gated_rms_norm_args p) {
  using BlockReduce = cub::BlockReduce<float, kNormThreads>;
  __shared__ BlockReduce::TempStorage temp;
  __shared__ float inverse_rms;
  const auto block = cg::this_thread_block();
  const int64_t size = p.width / p.groups;

  for (int64_t job = blockIdx.x; job < p.rows * p.groups; job += gridDim.x) {
    const int64_t row = job / p.groups;
    const int64_t first = job % p.groups * size;
    const Gated gated{p.x + row * p.width, p.gate + row * p.gate_stride};

    float squares = 0.0f;
    for (int64_t k = first + block.thread_rank(); k < first + size; k += kNormThreads) {
      const float z = gated(k);
      squares += z * z;
    }
    squares = BlockReduce(temp).Sum(squares);
    if (block.thread_rank() == 0) {
      inverse_rms = rsqrtf(squares / static_cast<float>(size) + p.epsilon);
    }
    block.sync();

    for (int64_t k = first + block.thread_rank(); k < first + size; k += kNormThreads) {
      p.y[row * p.width + k] = to_bf16(gated(k) * inverse_rms * p.weight[k]);
    }
    block.sync();
  }
}

// ---- moe_route ----

constexpr int kSortThreads = 128;
constexpr int kSortItems = 4;
constexpr int kMaxExperts = kSortThreads * kSortItems;

// A warp for each score. The order of its sum depends on width alone, which keeps a row's bits
// independent of the batch and of alignment.
__global__ void __launch_bounds__(kThreads) score_kernel(wc_moe_route_args p) {
  __shared__ WarpSum::TempStorage temp[kWarps];
  const auto warp = cg::tiled_partition<kWarp>(cg::this_thread_block());

  for (int64_t job = first_warp_job(); job < p.rows * p.experts; job += warp_job_stride()) {
    const wc_bf16* x = p.x + job / p.experts * p.width;
    const wc_bf16* w = p.w + job % p.experts * p.width;
    float dot = 0.0f;
    for (int64_t k = warp.thread_rank(); k < p.width; k += kWarp) {
      dot = fmaf(from_bf16(x[k]), from_bf16(w[k]), dot);
    }
    dot = WarpSum(temp[warp.meta_group_rank()]).Sum(dot);
    if (warp.thread_rank() == 0) p.scores[job] = sigmoid(dot);
    warp.sync();
  }
}

// Maps a key to an integer of the same order. CUB's own order of floats splits the NaNs by sign;
// here they all tie below -infinity, with the padding below them.
struct Rank {
  static constexpr uint32_t kPadding = 0;
  static constexpr uint32_t kNan = 1;
  static constexpr uint32_t kSign = 0x80000000u;
  __device__ uint32_t operator()(float key) const {
    if (isnan(key)) return kNan;
    if (key == 0.0f) return kSign;
    const uint32_t bits = __float_as_uint(key);
    return bits & kSign ? ~bits : bits | kSign;
  }
};

// A block for each row. The sort is stable, so a tie goes to the lower id.
__global__ void __launch_bounds__(kSortThreads) select_kernel(wc_moe_route_args p) {
  using BlockLoad = cub::BlockLoad<float, kSortThreads, kSortItems, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using BlockSort = cub::BlockRadixSort<uint32_t, kSortThreads, kSortItems, int32_t>;
  __shared__ union {
    BlockLoad::TempStorage load;
    BlockSort::TempStorage sort;
    WarpSum::TempStorage sum;
  } temp;
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<kWarp>(block);
  const int rank = block.thread_rank();
  const int experts = static_cast<int>(p.experts);

  float bias[kSortItems];
  BlockLoad(temp.load).Load(p.bias, bias, experts, 0.0f);
  block.sync();

  for (int64_t row = blockIdx.x; row < p.rows; row += gridDim.x) {
    const float* row_scores = p.scores + row * experts;
    float scores[kSortItems];
    BlockLoad(temp.load).Load(row_scores, scores, experts, 0.0f);
    block.sync();

    uint32_t keys[kSortItems];
    int32_t ids[kSortItems];
#pragma unroll
    for (int k = 0; k < kSortItems; ++k) {
      ids[k] = rank * kSortItems + k;
      keys[k] = ids[k] < experts ? Rank{}(scores[k] + bias[k]) : Rank::kPadding;
    }
    BlockSort(temp.sort).SortDescendingBlockedToStriped(keys, ids);
    block.sync();

    // Striped, the best 32 are the first items of the first warp.
    if (warp.meta_group_rank() == 0) {
      const bool chosen = rank < p.topk;
      const float score = chosen ? row_scores[ids[0]] : 0.0f;
      const float total = warp.shfl(WarpSum(temp.sum).Sum(score), 0);
      if (chosen) {
        p.indices[row * p.topk + rank] = ids[0];
        p.weights[row * p.topk + rank] = p.scale * score / (total + 1e-20f);
      }
    }
    block.sync();
  }
}

// ---- relu_squared ----

constexpr int kReluItems = 8;
constexpr int kReluTile = kThreads * kReluItems;

struct ReluSquared {
  __device__ wc_bf16 operator()(wc_bf16 bits) const {
    const float x = from_bf16(bits);
    return to_bf16(x > 0.0f ? x * x : 0.0f);
  }
};

// A block loads its whole tile before it stores any of it, so y may be x.
__global__ void __launch_bounds__(kThreads) relu_kernel(wc_relu_squared_args p) {
  using BlockLoad = cub::BlockLoad<wc_bf16, kThreads, kReluItems, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using BlockStore =
      cub::BlockStore<wc_bf16, kThreads, kReluItems, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  __shared__ union {
    BlockLoad::TempStorage load;
    BlockStore::TempStorage store;
  } temp;
  const auto block = cg::this_thread_block();

  for (int64_t first = int64_t{blockIdx.x} * kReluTile; first < p.count;
       first += int64_t{gridDim.x} * kReluTile) {
    const int valid = valid_items(p.count - first, kReluTile);
    wc_bf16 items[kReluItems];
    BlockLoad(temp.load).Load(p.x + first, items, valid, wc_bf16{0});
    block.sync();
#pragma unroll
    for (wc_bf16& item : items) item = ReluSquared{}(item);
    BlockStore(temp.store).Store(p.y + first, items, valid);
    block.sync();
  }
}

}  // namespace

extern "C" {

cudaError_t wc_scan_fwd(const wc_scan_fwd_args* p, void*, cudaStream_t stream) {
  if (!p) return cudaErrorInvalidValue;
  return run_scan({p->a, p->b, p->w, p->residual, p->y, p->n, p->steps, p->hidden, p->state}, 1,
                  stream);
}

cudaError_t wc_scan_seq_fwd(const wc_scan_seq_fwd_args* p, void*, cudaStream_t stream) {
  return p ? run_scan(*p, p->steps, stream) : cudaErrorInvalidValue;
}

cudaError_t wc_scan_step(const wc_scan_step_args* p, void*, cudaStream_t stream) {
  if (!p || !is_tensor(p->a, {p->n, p->state}) || !is_tensor(p->b, {p->n, p->state}) ||
      !is_tensor(p->w, {p->hidden, p->state}) || !is_tensor(p->residual, {p->n, p->hidden}) ||
      !is_tensor(p->x, {p->n, p->hidden, p->state}) || !is_tensor(p->y, {p->n, p->hidden})) {
    return cudaErrorInvalidValue;
  }
  if (p->n == 0 || p->hidden == 0) return cudaSuccess;
  step_kernel<<<grid_for(p->n * p->hidden, kWarps), kThreads, 0, stream>>>(*p);
  return cudaGetLastError();
}

cudaError_t wc_gated_rms_norm(const wc_gated_rms_norm_args* p, void*, cudaStream_t stream) {
  if (!p || p->groups < 1 || p->width % p->groups != 0 || p->gate_stride < p->width ||
      !std::isfinite(p->epsilon) || p->epsilon <= 0.0f ||
      !is_tensor(p->gate, {p->rows, p->gate_stride}) || !is_tensor(p->x, {p->rows, p->width}) ||
      !is_tensor(p->weight, {p->width}) || !is_tensor(p->y, {p->rows, p->width})) {
    return cudaErrorInvalidValue;
  }
  if (p->rows == 0 || p->width == 0) return cudaSuccess;
  norm_kernel<<<grid_for(p->rows * p->groups), kNormThreads, 0, stream>>>(*p);
  return cudaGetLastError();
}

cudaError_t wc_moe_route(const wc_moe_route_args* p, void*, cudaStream_t stream) {
  if (!p || p->topk < 1 || p->topk > p->experts || !std::isfinite(p->scale) ||
      !is_tensor(p->x, {p->rows, p->width}) || !is_tensor(p->w, {p->experts, p->width}) ||
      !is_tensor(p->bias, {p->experts}) || !is_tensor(p->indices, {p->rows, p->topk}) ||
      !is_tensor(p->weights, {p->rows, p->topk}) || !is_tensor(p->scores, {p->rows, p->experts})) {
    return cudaErrorInvalidValue;
  }
  if (p->experts > kMaxExperts || p->topk > kWarp) return cudaErrorNotSupported;
  if (p->rows == 0) return cudaSuccess;
  score_kernel<<<grid_for(p->rows * p->experts, kWarps), kThreads, 0, stream>>>(*p);
  if (const auto error = cudaGetLastError()) return error;
  select_kernel<<<grid_for(p->rows), kSortThreads, 0, stream>>>(*p);
  return cudaGetLastError();
}

cudaError_t wc_relu_squared(const wc_relu_squared_args* p, void*, cudaStream_t stream) {
  if (!p || !is_tensor(p->x, {p->count}) || !is_tensor(p->y, {p->count})) {
    return cudaErrorInvalidValue;
  }
  if (p->count == 0) return cudaSuccess;
  relu_kernel<<<grid_for(p->count, kReluTile), kThreads, 0, stream>>>(*p);
  return cudaGetLastError();
}

}  // extern "C"
