// The first half of moe_route: scores = sigmoid(x w^T). The order of each sum depends on `width`
// alone, so a row's bits depend neither on the other rows nor on any alignment.
#pragma once

#include "activations.cuh"
#include "bf16.cuh"
#include "collectives.cuh"
#include "divisor.cuh"
#include "pack.cuh"
#include "queue.cuh"

namespace warpcheck::kernels::moe {

constexpr int kTileRows = 8;
constexpr int kTileExperts = 4;
static_assert(kTileRows * kTileExperts == kWarp, "warp_sum_each leaves one score in each lane");

constexpr int kRun = kPackOf<wc_bf16>;
constexpr int kScoreThreads = 512;
constexpr int64_t kMinTiledWidth = 64;
constexpr int64_t kMinWidthChunk = 16384;
constexpr int64_t kMaxWidthChunks = 1024;

/// kRun neighbouring elements of a row, two in each word.
struct Run {
  Pack<uint32_t, kRun / 2> words;

  /// Reads `length` elements, and zeros after them. An aligned run is always whole.
  template <bool kAligned>
  __device__ void load(const wc_bf16* source, int length) {
    if constexpr (kAligned) {
      words = load_pack<kRun / 2>(reinterpret_cast<const uint32_t*>(source));
    } else {
      words = {};
#pragma unroll
      for (int e = 0; e < kRun; ++e) {
        if (e < length) words[e / 2] |= uint32_t{source[e]} << (e % 2 * 16);
      }
    }
  }

  __device__ float operator[](int e) const {
    return __uint_as_float(e % 2 == 0 ? words[e / 2] << 16 : words[e / 2] & 0xffff0000U);
  }
};

/// The rows and experts of one block.
struct ScoreTile {
  int64_t first_row;
  int64_t first_expert;
  int rows;
  int experts;

  /// Adds the run at column `first` to sums[row * kTileExperts + expert].
  template <bool kAligned>
  __device__ void accumulate(const wc_moe_route_args& p, int64_t first,
                             float (&sums)[kWarp]) const {
    const int length = static_cast<int>(lesser(p.width - first, kRun));
    Run weights[kTileExperts] = {};
    const wc_bf16* w = p.w + first_expert * p.width + first;
#pragma unroll
    for (int j = 0; j < kTileExperts; ++j, w += p.width) {
      if (j < experts) weights[j].load<kAligned>(w, length);
    }
    Run inputs[kTileRows];
    const wc_bf16* x = p.x + first_row * p.width + first;
#pragma unroll
    for (int r = 0; r < kTileRows; ++r, x += p.width) {
      if (r < rows) inputs[r].load<kAligned>(x, length);
    }
#pragma unroll
    for (int r = 0; r < kTileRows; ++r) {
      if (r >= rows) break;
#pragma unroll
      for (int e = 0; e < kRun; ++e) {
#pragma unroll
        for (int j = 0; j < kTileExperts; ++j) {
          float& sum = sums[r * kTileExperts + j];
          sum = fmaf(inputs[r][e], weights[j][e], sum);
        }
      }
    }
  }

  /// The tile's dot products over the columns [first, last): lane row * kTileExperts + expert of
  /// the first warp gets one. The whole block calls.
  template <bool kAligned>
  __device__ float dot(const wc_moe_route_args& p, int64_t first, int64_t last) const {
    __shared__ float of_warp[kScoreThreads / kWarp][kWarp];
    float sums[kWarp] = {};
#pragma unroll 1
    for (first += threadIdx.x * kRun; first < last; first += blockDim.x * kRun) {
      accumulate<kAligned>(p, first, sums);
    }
    float sum = warp_sum_each(sums);
    of_warp[warp_id()][lane_id()] = sum;
    __syncthreads();
    if (warp_id() != 0) return 0.0f;
#pragma unroll 1
    for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) sum += of_warp[warp][lane_id()];
    return sum;
  }
};

/// The scores, or with several chunks logits[row, expert, chunk], their partial dot products.
///
/// Layout:    kAligned says that every row of x and w is 16-byte aligned; it changes no bit.
/// Launch:    a block for kTileExperts experts, a layer for kTileRows rows, a plane for a chunk of
///            the width.
/// Threads:   all reach the barrier.
/// Reference: reference::moe_route
template <bool kAligned>
__global__ void __launch_bounds__(kScoreThreads)
    score_tiles(wc_moe_route_args p, Chunks chunks, float* logits) {
  const int64_t first = blockIdx.z * chunks.length;
  const int64_t row = blockIdx.y * kTileRows;
  const int64_t expert = blockIdx.x * kTileExperts;
  const ScoreTile tile{.first_row = row,
                       .first_expert = expert,
                       .rows = static_cast<int>(lesser(p.rows - row, kTileRows)),
                       .experts = static_cast<int>(lesser(p.experts - expert, kTileExperts))};
  const float sum = tile.dot<kAligned>(p, first, lesser(first + chunks.length, p.width));
  const int r = static_cast<int>(threadIdx.x / kTileExperts);
  const int j = static_cast<int>(threadIdx.x % kTileExperts);
  if (r >= tile.rows || j >= tile.experts) return;
  const int64_t at = (row + r) * p.experts + expert + j;
  if (chunks.count == 1) {
    p.scores[at] = sigmoid(sum);
  } else {
    logits[at * chunks.count + blockIdx.z] = sum;
  }
}

/// The scores from the partial dot products of score_tiles.
///
/// Launch:    one thread for each score.
static __global__ void join_score_chunks(wc_moe_route_args p, int64_t chunks, const float* logits) {
  const int64_t at = grid_thread();
  if (at >= p.rows * p.experts) return;
  float sum = 0.0f;
#pragma unroll 1
  for (int64_t chunk = 0; chunk < chunks; ++chunk) sum += logits[at * chunks + chunk];
  p.scores[at] = sigmoid(sum);
}

/// The scores of rows too short to share among a warp.
///
/// Launch:    one thread for each score.
/// Edges:     width 0 gives 0.5.
/// Reference: reference::moe_route
static __global__ void score_short_rows(wc_moe_route_args p, Divisor experts) {
  const auto [row, expert] = experts.divide(grid_thread());
  if (row >= p.rows) return;
  const wc_bf16* x = p.x + row * p.width;
  const wc_bf16* w = p.w + expert * p.width;
  float sum = 0.0f;
#pragma unroll 1
  for (int k = 0; k < p.width; ++k) sum = fmaf(from_bf16(x[k]), from_bf16(w[k]), sum);
  p.scores[grid_thread()] = sigmoid(sum);
}

/// The most rows that one call of enqueue_scores takes.
constexpr int64_t kMaxBatchRows = kMaxLayers * kTileRows;

inline void enqueue_scores(Queue& queue, const wc_moe_route_args& p) {
  const int64_t scores = p.rows * p.experts;
  if (p.width < kMinTiledWidth)
    return queue.launch(score_short_rows, grid_for(scores), p, Divisor(p.experts));
  const Chunks chunks = cut(p.width, lesser(p.width / kMinWidthChunk, kMaxWidthChunks), kRun);
  float* logits = chunks.count > 1 ? queue.scratch<float>(scores * chunks.count) : nullptr;
  const Grid grid{.blocks = ceil_div(p.experts, kTileExperts),
                  .threads = power_of_two_for(greater(p.width / kRun, kWarp), kScoreThreads),
                  .layers = ceil_div(p.rows, kTileRows),
                  .planes = static_cast<int>(chunks.count)};
  const bool aligned = p.width % kRun == 0 && pack_aligned(p.x, p.w);
  queue.launch(aligned ? score_tiles<true> : score_tiles<false>, grid, p, chunks, logits);
  if (chunks.count > 1) queue.launch(join_score_chunks, grid_for(scores), p, chunks.count, logits);
}

}  // namespace warpcheck::kernels::moe
