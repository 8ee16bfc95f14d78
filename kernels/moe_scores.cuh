// The first half of moe_route: scores = sigmoid(x w^T). The order of each sum depends on `width`
// alone, so a row's bits depend neither on the other rows nor on any alignment.
#pragma once

#include "activations.cuh"
#include "bf16.cuh"
#include "collectives.cuh"
#include "pack.cuh"
#include "queue.cuh"

namespace warpcheck::kernels::moe {

constexpr int kTileRows = 8;
constexpr int kTileExperts = 4;
static_assert(kTileRows * kTileExperts == kWarp, "warp_sum_each leaves one score in each lane");

constexpr int kRun = kPackOf<wc_bf16>;
constexpr int kRunsInFlight = 2;
constexpr int64_t kMinTiledWidth = 64;
constexpr int64_t kMinWidthChunk = 16384;
constexpr int64_t kMaxWidthChunks = 1024;

/// kRun neighbouring elements of a row, two in each word.
struct Run {
  Pack<uint32_t, kRun / 2> words;

  /// The run at `first`, with zeros from `last` on.
  template <bool kAligned>
  __device__ static Run load(const wc_bf16* row, int64_t first, int64_t last) {
    Run run{};
    if constexpr (kAligned) {
      if (first < last)
        run.words = load_pack<kRun / 2>(reinterpret_cast<const uint32_t*>(row + first));
    } else {
#pragma unroll
      for (int e = 0; e < kRun; ++e) {
        if (first + e < last) run.words[e / 2] |= uint32_t{row[first + e]} << (e % 2 * 16);
      }
    }
    return run;
  }

  __device__ float operator[](int e) const {
    return __uint_as_float(e % 2 == 0 ? words[e / 2] << 16 : words[e / 2] & 0xffff0000U);
  }
};

/// The rows, experts and columns of one block.
struct ScoreTile {
  const wc_bf16* x;
  const wc_bf16* w;
  int64_t width;
  int rows;
  int experts;
  int64_t last;

  /// Adds kRuns runs, a block's span apart, to sums[row * kTileExperts + expert].
  template <bool kAligned, int kRuns>
  __device__ void accumulate(int64_t first, float (&sums)[kWarp]) const {
    Run weights[kRuns][kTileExperts];
    Run inputs[kRuns][kTileRows];
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      const int64_t at = first + i * kRun * blockDim.x;
#pragma unroll
      for (int j = 0; j < kTileExperts; ++j) {
        weights[i][j] = Run::load<kAligned>(w + j * width, at, j < experts ? last : 0);
      }
#pragma unroll
      for (int r = 0; r < kTileRows; ++r) {
        inputs[i][r] = Run::load<kAligned>(x + r * width, at, r < rows ? last : 0);
      }
    }
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
#pragma unroll
      for (int r = 0; r < kTileRows; ++r) {
        if (r >= rows) break;
#pragma unroll
        for (int k = 0; k < kRun * kTileExperts; ++k) {
          float& sum = sums[r * kTileExperts + k % kTileExperts];
          sum = fmaf(inputs[i][r][k / kTileExperts], weights[i][k % kTileExperts][k / kTileExperts],
                     sum);
        }
      }
    }
  }
};

/// The scores, or with several chunks logits[row, expert, chunk], their partial dot products.
///
/// Layout:    kAligned says that every row of x and w is 16-byte aligned; it changes no bit.
/// Launch:    one block for kTileRows rows, kTileExperts experts and a chunk of the width.
/// Threads:   all reach both barriers.
/// Reference: reference::moe_route
template <bool kAligned>
__global__ void __launch_bounds__(kBlock)
    score_tiles(wc_moe_route_args p, Chunks chunks, float* logits) {
  constexpr int kRuns = kAligned ? kRunsInFlight : 1;
  __shared__ float of_warp[kBlock / kWarp][kWarp];
  const int64_t across = ceil_div(p.experts, kTileExperts);
  const int64_t items = ceil_div(p.rows, kTileRows) * across * chunks.count;
  for (int64_t item = blockIdx.x; item < items; item += gridDim.x) {
    const int64_t chunk = item % chunks.count;
    const int64_t expert = item / chunks.count % across * kTileExperts;
    const int64_t row = item / chunks.count / across * kTileRows;
    const ScoreTile tile{.x = p.x + row * p.width,
                         .w = p.w + expert * p.width,
                         .width = p.width,
                         .rows = static_cast<int>(lesser(p.rows - row, kTileRows)),
                         .experts = static_cast<int>(lesser(p.experts - expert, kTileExperts)),
                         .last = lesser((chunk + 1) * chunks.length, p.width)};
    float sums[kWarp] = {};
#pragma unroll 1
    for (int64_t first = chunk * chunks.length + threadIdx.x * kRun; first < tile.last;
         first += kRuns * kRun * blockDim.x) {
      tile.accumulate<kAligned, kRuns>(first, sums);
    }
    float sum = warp_sum_each(sums);
    of_warp[warp_id()][lane_id()] = sum;
    __syncthreads();
    const int r = lane_id() / kTileExperts;
    const int j = lane_id() % kTileExperts;
    if (warp_id() == 0 && r < tile.rows && j < tile.experts) {
      for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) sum += of_warp[warp][lane_id()];
      const int64_t at = (row + r) * p.experts + expert + j;
      if (chunks.count == 1) {
        p.scores[at] = sigmoid(sum);
      } else {
        logits[at * chunks.count + chunk] = sum;
      }
    }
    __syncthreads();
  }
}

/// The scores from the partial dot products of score_tiles.
///
/// Launch:    one thread for each score.
static __global__ void join_score_chunks(wc_moe_route_args p, int64_t chunks, const float* logits) {
  for (int64_t at = grid_thread(); at < p.rows * p.experts; at += grid_threads()) {
    float sum = 0.0f;
    for (int64_t chunk = 0; chunk < chunks; ++chunk) sum += logits[at * chunks + chunk];
    p.scores[at] = sigmoid(sum);
  }
}

/// The scores of rows too short to share among a warp.
///
/// Launch:    one thread for each score.
/// Edges:     width 0 gives 0.5.
/// Reference: reference::moe_route
static __global__ void score_short_rows(wc_moe_route_args p) {
  for (int64_t at = grid_thread(); at < p.rows * p.experts; at += grid_threads()) {
    const wc_bf16* x = p.x + at / p.experts * p.width;
    const wc_bf16* w = p.w + at % p.experts * p.width;
    float sum = 0.0f;
    for (int k = 0; k < p.width; ++k) sum = fmaf(from_bf16(x[k]), from_bf16(w[k]), sum);
    p.scores[at] = sigmoid(sum);
  }
}

inline void enqueue_scores(Queue& queue, const wc_moe_route_args& p) {
  const int64_t scores = p.rows * p.experts;
  if (p.width < kMinTiledWidth) return queue.launch(score_short_rows, grid_for(scores), p);
  const Chunks chunks = cut(p.width, lesser(p.width / kMinWidthChunk, kMaxWidthChunks), kRun);
  float* logits = chunks.count > 1 ? queue.scratch<float>(scores * chunks.count) : nullptr;
  const Grid grid{
      .blocks = ceil_div(p.rows, kTileRows) * ceil_div(p.experts, kTileExperts) * chunks.count,
      .threads = grid_for(ceil_div(p.width, kRun * kRunsInFlight)).threads};
  const bool aligned = p.width % kRun == 0 && pack_aligned(p.x, p.w);
  queue.launch(aligned ? score_tiles<true> : score_tiles<false>, grid, p, chunks, logits);
  if (chunks.count > 1) queue.launch(join_score_chunks, grid_for(scores), p, chunks.count, logits);
}

}  // namespace warpcheck::kernels::moe
