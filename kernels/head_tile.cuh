// The head's passes over 32 rows in one block, for a narrow hidden layer and few classes.
#pragma once

#include "collectives.cuh"
#include "gemm_direct.cuh"
#include "gemm_tiled.cuh"
#include "operator.cuh"

namespace warpcheck::kernels {

constexpr int kHeadRows = 32;
constexpr int kHeadHidden = kWarp;
constexpr int kHeadClasses = kBlock / kHeadRows;  // Also the lanes that share a row.
constexpr int kHeadInputs = 256;                  // Columns of h in a block of the backward pass.

/// Longer sums are better split over blocks.
template <typename Args>
bool suits_head_tile(const Args& p) {
  constexpr int64_t kMaxInputs = 1024;
  return p.batch > 0 && p.in_dim > 0 && p.in_dim <= kMaxInputs && p.hidden > 0 &&
         p.hidden <= kHeadHidden && p.classes <= kHeadClasses;
}

__device__ inline bool is_labelled(int32_t label, int64_t classes) {
  return label >= 0 && label < classes;
}

/// A thread's row of the tile, in which it has one class and four hidden units.
struct HeadSeat {
  int row = static_cast<int>(threadIdx.x / kHeadClasses);
  int lane = static_cast<int>(threadIdx.x % kHeadClasses);
  int unit = lane * 4;
  int64_t sample = int64_t{blockIdx.x} * kHeadRows + row;
};

/// w2[warp, lane], or 0 past its edges.
template <typename Args>
__device__ float own_class_weight(const Args& p) {
  return warp_id() < p.classes && lane_id() < p.hidden ? p.w2[warp_id() * p.hidden + lane_id()]
                                                       : 0.0f;
}

using HeadTiling = Tiling<kHeadRows, kHeadHidden, LaneProduct<kHeadHidden, 8, 4>, 64, 5>;
using HeadProduct = TileProduct<HeadTiling, Transposed::b>;

/// Both layers and the softmax. `first_layer` is h w1^T, with k in one piece.
///
/// Layout:    any alignment; the shape suits the tile.
/// Launch:    a block of kBlock for each kHeadRows rows; FirstLayer::Shared as dynamic shared
///            memory.
/// Threads:   all reach every barrier and shuffle.
/// Edges:     those of softmax_rows.
/// Reference: reference::head_fwd
template <typename FirstLayer>
__global__ void __launch_bounds__(kBlock, 1)
    head_fwd_tile(const wc_head_fwd_args p, const Job first_layer) {
  alignas(kPackBytes) __shared__ float w2[kHeadClasses][kHeadHidden];
  const HeadSeat seat;
  const bool has_class = seat.lane < p.classes;
  // Fetched ahead of the product, which hides their latency.
  const float class_weight = own_class_weight(p);
  float logit = has_class ? p.b2[seat.lane] : -INFINITY;
  Float4 act = load_up_to_four(p.b1 + seat.unit, p.hidden - seat.unit);

  FirstLayer product(first_layer, 0, int64_t{blockIdx.x} * kHeadRows, 0);
  product.accumulate();
  w2[warp_id()][lane_id()] = class_weight;
  product.gather();
  act += product.template sums<4>(seat.row, seat.unit);
#pragma unroll
  for (int e = 0; e < 4; ++e) act[e] = seat.unit + e < p.hidden ? elu(act[e]) : 0.0f;
  if (seat.sample < p.batch) {
    store_up_to_four(p.act + seat.sample * p.hidden + seat.unit, act, p.hidden - seat.unit);
  }

#pragma unroll 1
  for (int c = 0; c < p.classes; ++c) {
    const Float4 weights = load_pack<4>(&w2[c][seat.unit]);
    float sum = 0.0f;
#pragma unroll
    for (int e = 0; e < 4; ++e) sum = fmaf(act[e], weights[e], sum);
    sum = lanes_reduce(sum, kHeadClasses, Plus{});
    if (c == seat.lane) logit += sum;
  }
  const float numerator = expf(logit - lanes_reduce(logit, kHeadClasses, Larger{}));
  const float total = lanes_reduce(numerator, kHeadClasses, Plus{});
  if (seat.sample >= p.batch || !has_class) return;
  p.logits[seat.sample * p.classes + seat.lane] = logit;
  p.probs[seat.sample * p.classes + seat.lane] = numerator / total;
}

/// Where a block's terms of the parameters' gradients lie in its share. Those of d_w1 are first.
struct HeadShare {
  int d_b1, d_w2, d_b2, size;

  explicit HeadShare(const wc_head_bwd_args& p)
      : d_b1(static_cast<int>(p.hidden * p.in_dim)),
        d_w2(d_b1 + static_cast<int>(p.hidden)),
        d_b2(d_w2 + static_cast<int>(p.classes * p.hidden)),
        size(static_cast<int>(round_up(d_b2 + p.classes, 4))) {}
};

/// The operands of the backward products, with zeros in masked rows and past the edges. Zeroing
/// d_logits alone would not do: 0 * NaN would still carry a masked row into the sums.
struct alignas(kPackBytes) HeadOperands {
  static_assert(kHeadRows == kHeadHidden);
  using Square = float[kHeadRows][kHeadRows + 4];
  using Wide = float[kHeadRows][kHeadInputs];

  Wide h;
  Wide w1;
  Square d_z;
  Square d_z_transposed;
  Square act;
  float w2[kHeadClasses][kHeadHidden];
  float d_logits[kHeadRows][kHeadClasses];
  bool labelled[kHeadRows];

  /// All kBlock threads call, and on return see every operand.
  __device__ void fetch(const wc_head_bwd_args& p, int first_col) {
    const HeadSeat seat;
    const int64_t first_row = seat.sample - seat.row;
    const int64_t cols = p.in_dim - first_col;
    start_tile_copy<kHeadInputs>(
        h, {p.h + first_row * p.in_dim + first_col, p.in_dim, p.batch - first_row, cols});
    start_tile_copy<kHeadInputs>(w1, {p.w1 + first_col, p.in_dim, p.hidden, cols});
    const bool exists = seat.sample < p.batch;
    const bool has_class = exists && seat.lane < p.classes;
    const int32_t label = exists ? p.labels[seat.sample] : -1;
    const float prob = has_class ? p.probs[seat.sample * p.classes + seat.lane] : 0.0f;
    const Float4 outputs = load_up_to_four(p.act + seat.sample * p.hidden + seat.unit,
                                           exists ? p.hidden - seat.unit : 0);
    const float count = at_least(*p.valid_count, 1.0f);
    w2[warp_id()][lane_id()] = own_class_weight(p);
    const bool kept = is_labelled(label, p.classes);
    d_logits[seat.row][seat.lane] =
        kept ? (prob - (seat.lane == label ? 1.0f : 0.0f)) / count : 0.0f;
    if (seat.lane == 0) labelled[seat.row] = kept;
    finish_tile_copies();

    Float4 sums{};
#pragma unroll 1
    for (int c = 0; c < p.classes; ++c) {
      const Float4 weights = load_pack<4>(&w2[c][seat.unit]);
#pragma unroll
      for (int e = 0; e < 4; ++e) sums[e] = fmaf(d_logits[seat.row][c], weights[e], sums[e]);
    }
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      sums[e] = kept && seat.unit + e < p.hidden ? sums[e] * elu_slope(outputs[e]) : 0.0f;
      d_z_transposed[seat.unit + e][seat.row] = sums[e];
    }
    store_shared(&d_z[seat.row][seat.unit], sums);
    store_shared(&act[seat.row][seat.unit], kept ? outputs : Float4{});
#pragma unroll 1
    for (int col = seat.unit; !kept && col < kHeadInputs; col += kHeadClasses * 4) {
      store_shared(&h[seat.row][col], {});
    }
    __syncthreads();
  }
};

/// The block's terms of d_b1, d_w2 and d_b2. A warp has a class, and a lane a hidden unit.
__device__ inline void sum_narrow_gradients(const wc_head_bwd_args& p, const HeadOperands& in,
                                            const HeadShare& at, float* share) {
  const int c = warp_id();
  const int unit = lane_id();
  if (c >= p.classes || unit >= p.hidden) return;
  float d_b1 = 0.0f;
  float d_w2 = 0.0f;
  float d_b2 = 0.0f;
#pragma unroll 8
  for (int row = 0; row < kHeadRows; ++row) {
    d_b1 += in.d_z[row][unit];
    d_w2 = fmaf(in.d_logits[row][c], in.act[row][unit], d_w2);
    d_b2 += in.d_logits[row][c];
  }
  if (c == 0) share[at.d_b1 + unit] = d_b1;
  share[at.d_w2 + c * p.hidden + unit] = d_w2;
  if (unit == 0) share[at.d_b2 + c] = d_b2;
}

/// d_h, and each block's share of the other gradients. d_h = d_z w1 and d_w1 = d_z^T h have one
/// shape here, so each half of the block takes one of them with the same code.
///
/// Layout:    any alignment; the shape suits the tile; shares [blocks, at.size] is scratch.
/// Launch:    a block of kBlock for each kHeadRows rows and a layer for each kHeadInputs columns;
///            HeadOperands as dynamic shared memory.
/// Threads:   all reach every barrier.
/// Reference: reference::head_bwd
static __global__ void __launch_bounds__(kBlock, 1)
    head_bwd_tile(const wc_head_bwd_args p, const HeadShare at, float* shares) {
  constexpr int kHalfWarps = kBlock / kWarp / 2;
  constexpr int kLines = kHeadRows / kHalfWarps;
  constexpr int kPacks = kHeadInputs / (4 * kWarp);
  auto& in = dynamic_shared<HeadOperands>();
  const int first_col = static_cast<int>(blockIdx.y) * kHeadInputs;
  const int64_t first_row = int64_t{blockIdx.x} * kHeadRows;
  float* share = shares + int64_t{blockIdx.x} * at.size;
  in.fetch(p, first_col);
  if (blockIdx.y == 0) sum_narrow_gradients(p, in, at, share);

  const bool weights = warp_id() >= kHalfWarps;
  const HeadOperands::Square& left = weights ? in.d_z : in.d_z_transposed;
  const HeadOperands::Wide& right = weights ? in.h : in.w1;
  const int rows = static_cast<int>(lesser(p.batch - first_row, kHeadRows));
  const int hidden = static_cast<int>(p.hidden);
  const int first_line = warp_id() % kHalfWarps * kLines;
  const int lines = (weights ? hidden : rows) - first_line;
  if (lines <= 0) return;
  Float4 sums[kLines][kPacks] = {};
#pragma unroll 4
  for (int k = 0; k < (weights ? rows : hidden); ++k) {
    const Float4 a[] = {load_pack<4>(&left[k][first_line]), load_pack<4>(&left[k][first_line + 4])};
#pragma unroll
    for (int pack = 0; pack < kPacks; ++pack) {
      const Float4 b = load_pack<4>(&right[k][(pack * kWarp + lane_id()) * 4]);
#pragma unroll
      for (int i = 0; i < kLines; ++i) add_scaled(sums[i][pack], a[i / 4][i % 4], b);
    }
  }
  float* target = (weights ? share : p.d_h + first_row * p.in_dim) + first_line * p.in_dim;
#pragma unroll
  for (int i = 0; i < kLines; ++i) {
    if (i >= lines) break;
    const bool kept = weights || in.labelled[first_line + i];
#pragma unroll
    for (int pack = 0; pack < kPacks; ++pack) {
      const int col = first_col + (pack * kWarp + lane_id()) * 4;
      store_up_to_four(target + i * p.in_dim + col, kept ? sums[i][pack] : Float4{},
                       p.in_dim - col);
    }
  }
}

}  // namespace warpcheck::kernels
