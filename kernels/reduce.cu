#include "reduce.cuh"

#include "collectives.cuh"
#include "divisor.cuh"
#include "operator.cuh"
#include "pack.cuh"

namespace warpcheck::kernels {
namespace {

// A fold says how a row collapses: `absorb` takes in an element, Combine joins two partial results
// and Rest is the fold that finishes a row of those.
template <typename T>
struct SumFold {
  using Value = T;
  using Combine = Plus;
  using Rest = SumFold;
  static constexpr T kEmpty = 0;
  __device__ static T absorb(T sum, T x) { return sum + x; }
};

struct SquareFold : SumFold<float> {
  __device__ static float absorb(float sum, float x) { return fmaf(x, x, sum); }
};

struct MaxFold {
  using Value = float;
  using Combine = Larger;
  using Rest = MaxFold;
  static constexpr float kEmpty = -INFINITY;
  __device__ static float absorb(float peak, float x) { return fmaxf(peak, x); }
};

constexpr int kFoldPacksInFlight = 4;
constexpr int64_t kMinRowChunk = 8192;
constexpr int64_t kRowChunksWanted = 4096;  // Over all rows: enough to fill the device.

/// One lane's share of x[0, count): the packs in the middle, then the unaligned ends.
template <typename Fold, typename T>
__device__ T fold_share(const T* x, int64_t count, int lane, int team) {
  constexpr int kWidth = kPackOf<T>;
  const int64_t head = lesser(count, -(reinterpret_cast<uintptr_t>(x) / sizeof(T)) % kWidth);
  const auto packs = static_cast<int64_t>(static_cast<uint64_t>(count - head) / kWidth);
  T result = Fold::kEmpty;
  const auto absorb_pack = [&](const Pack<T, kWidth>& values) {
#pragma unroll
    for (int e = 0; e < kWidth; ++e) result = Fold::absorb(result, values[e]);
  };
  const int stride = team * kWidth;
  const T* next = x + head + lane * kWidth;
  int64_t left = packs - lane;
#pragma unroll 1
  for (; left > (kFoldPacksInFlight - 1) * team; left -= kFoldPacksInFlight * team) {
    Pack<T, kWidth> batch[kFoldPacksInFlight];
#pragma unroll
    for (auto& values : batch) {
      values = load_pack<kWidth>(next);
      next += stride;
    }
#pragma unroll
    for (const auto& values : batch) absorb_pack(values);
  }
#pragma unroll 1
  for (; left > 0; left -= team, next += stride) absorb_pack(load_pack<kWidth>(next));
  const int ends = static_cast<int>(count - packs * kWidth);
#pragma unroll 1
  for (int i = lane; i < ends; i += team) {
    result = Fold::absorb(result, x[i < head ? i : i + packs * kWidth]);
  }
  return result;
}

/// y[r,c] = the fold of chunk c of row r.
///
/// Layout:    x [rows,cols] at any alignment; y [rows,chunks].
/// Launch:    one team for each chunk.
/// Numerics:  a fixed order for a given shape and alignment, so reruns match bit for bit.
/// Edges:     an empty row gives Fold::kEmpty.
/// Reference: reference::row_sum, row_sum_squares, row_sum_i32
template <typename Fold, typename T = typename Fold::Value>
__global__ void fold_rows(const T* x, T* y, int64_t rows, int64_t cols, Divisor chunks,
                          int64_t chunk_length, int team) {
  const Member member = team_member(rows * chunks.value(), team);
  T result = Fold::kEmpty;
  if (member.live) {
    const auto [row, chunk] = chunks.divide(member.item);
    const int64_t first = chunk * chunk_length;
    result = fold_share<Fold>(x + row * cols + first, lesser(chunk_length, cols - first),
                              member.lane, team);
  }
  result = team_reduce(result, team, typename Fold::Combine{});
  if (member.live && member.lane == 0) y[member.item] = result;
}

Chunks row_chunks(int64_t rows, int64_t cols) {
  return cut(cols, lesser(cols / kMinRowChunk, ceil_div(kRowChunksWanted, rows)), 4);
}

template <typename Fold, typename T>
void enqueue_chunk_folds(Queue& queue, const T* x, T* y, int64_t rows, int64_t cols,
                         const Chunks& chunks) {
  const int team =
      power_of_two_for(ceil_div(chunks.length, kFoldPacksInFlight * kPackOf<T>), kBlock);
  queue.launch(fold_rows<Fold>, grid_for(rows * chunks.count, team), x, y, rows, cols,
               Divisor(chunks.count), chunks.length, team);
}

template <typename Fold, typename T>
void enqueue_fold(Queue& queue, const T* x, T* y, int64_t rows, int64_t cols) {
  if (rows == 0) return;
  const Chunks chunks = row_chunks(rows, cols);
  if (chunks.count == 1) return enqueue_chunk_folds<Fold>(queue, x, y, rows, cols, chunks);
  T* partials = queue.scratch<T>(rows * chunks.count);
  enqueue_chunk_folds<Fold>(queue, x, partials, rows, cols, chunks);
  enqueue_chunk_folds<typename Fold::Rest, T>(queue, partials, y, rows, chunks.count,
                                              cut(chunks.count, 1, 1));
}

constexpr int kColumnLoadsInFlight = 8;
constexpr int64_t kMinColumnDepth = 256;
constexpr int64_t kColumnsWanted = int64_t{1} << 14;
constexpr int64_t kColumnThreadsWanted = int64_t{1} << 17;

/// y[o,c] = x[o,c] + x[o,c + period] + x[o,c + 2 period] + ... With period = inner that is the sum
/// over the axis; with a multiple of it, partial sums that are read coalesced however small inner
/// is.
///
/// Layout:    x [outer,extent], y [outer,period]; all aligned to kWidth elements.
/// Launch:    `depth` threads for each pack of y, spread over the warps of one block.
/// Threads:   all reach the barrier.
/// Numerics:  a fixed order for a given shape and alignment.
/// Reference: reference::axis_sum
template <int kWidth>
__global__ void sum_columns(const float* x, float* y, int64_t outer, int64_t extent, Divisor period,
                            int depth) {
  using Sum = Pack<float, kWidth>;
  __shared__ Sum of_thread[kBlock];
  const unsigned across = blockDim.x / depth;
  const unsigned level = threadIdx.x / across;
  const int64_t stride = depth * period.value();
  const int64_t column = (int64_t{blockIdx.x} * across + threadIdx.x % across) * kWidth;
  const auto [slab, first] = period.divide(column);
  const bool live = slab < outer;
  Sum sum{};
  for (int64_t at = first + level * period.value(); live && at < extent;) {
    Sum terms[kColumnLoadsInFlight] = {};
#pragma unroll
    for (Sum& term : terms) {
      if (at < extent) term = load_pack<kWidth>(x + slab * extent + at);
      at += stride;
    }
#pragma unroll
    for (const Sum& term : terms) sum += term;
  }
  of_thread[threadIdx.x] = sum;
  __syncthreads();
  if (!live || level != 0) return;
#pragma unroll 1
  for (unsigned other = threadIdx.x + across; other < blockDim.x; other += across) {
    sum += of_thread[other];
  }
  store_pack(y + column, sum);
}

/// Sums [outer,axis,inner] into [outer,groups,inner].
void enqueue_column_sums(Queue& queue, const float* x, float* y, int64_t outer, int64_t axis,
                         int64_t inner, int64_t groups) {
  const bool wide = inner % 4 == 0 && pack_aligned(x, y);
  const int64_t packs = outer * groups * inner / (wide ? 4 : 1);
  // No deeper than fills the device, because a deep block reads narrow strips.
  const int depth = power_of_two_for(
      lesser(axis / groups / (2 * kColumnLoadsInFlight), kColumnThreadsWanted / packs), kWarp);
  queue.launch(wide ? sum_columns<4> : sum_columns<1>, grid_for(packs, depth), x, y, outer,
               axis * inner, Divisor(groups * inner), depth);
}

constexpr int kShareLoadsInFlight = 16;
constexpr int kMaxShareWarps = 16;

struct ShareTargets {
  ShareTarget target[kMaxShareTargets];
};

/// Adds the shares' first `size` elements, and deals the sums out to the targets.
///
/// Launch:    a block of at most kMaxShareWarps warps for each kWarp elements.
/// Threads:   all reach the barrier.
__global__ void sum_shares(const Shares shares, const ShareTargets targets, int64_t size) {
  __shared__ float of_warp[kMaxShareWarps][kWarp];
  const int warps = static_cast<int>(blockDim.x / kWarp);
  int64_t at = int64_t{blockIdx.x} * kWarp + lane_id();
  const int count = at < size ? static_cast<int>(shares.count) : 0;
  float sum = 0.0f;
#pragma unroll 1
  for (int first = warp_id(); first < count; first += warps * kShareLoadsInFlight) {
    float terms[kShareLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kShareLoadsInFlight; ++i) {
      const int share = first + i * warps;
      terms[i] = share < count ? shares.data[share * shares.stride + at] : 0.0f;
    }
#pragma unroll
    for (const float term : terms) sum += term;
  }
  of_warp[warp_id()][lane_id()] = sum;
  __syncthreads();
  if (warp_id() != 0) return;
#pragma unroll 4
  for (int warp = 1; warp < warps; ++warp) sum += of_warp[warp][lane_id()];
#pragma unroll
  for (const ShareTarget& target : targets.target) {
    if (at >= 0 && at < target.size) target.data[at] = sum;
    at -= target.size;
  }
}

template <typename Args>
Validation validate_rows(const Args& p) {
  return Validation()
      .tensors(Pointers{p.x}, Shape{p.rows, p.cols})
      .tensors(Pointers{p.y}, Shape{p.rows});
}

Validation validate(const wc_row_sum_args& p) { return validate_rows(p); }
Validation validate(const wc_row_sum_squares_args& p) { return validate_rows(p); }
Validation validate(const wc_row_sum_i32_args& p) { return validate_rows(p); }

Validation validate(const wc_axis_sum_args& p) {
  return Validation().tensors({p.x}, {p.outer, p.axis, p.inner}).tensors({p.y}, {p.outer, p.inner});
}

void enqueue(Queue& queue, const wc_row_sum_args& p) {
  enqueue_row_sum(queue, p.x, p.y, p.rows, p.cols);
}

void enqueue(Queue& queue, const wc_row_sum_squares_args& p) {
  enqueue_row_sum_squares(queue, p.x, p.y, p.rows, p.cols);
}

void enqueue(Queue& queue, const wc_row_sum_i32_args& p) {
  // Unsigned, because only that sum is defined to wrap.
  enqueue_fold<SumFold<uint32_t>>(queue, reinterpret_cast<const uint32_t*>(p.x),
                                  reinterpret_cast<uint32_t*>(p.y), p.rows, p.cols);
}

void enqueue(Queue& queue, const wc_axis_sum_args& p) {
  enqueue_axis_sum(queue, p.x, p.y, p.outer, p.axis, p.inner);
}

}  // namespace

void enqueue_row_sum(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols) {
  enqueue_fold<SumFold<float>>(queue, x, y, rows, cols);
}

void enqueue_row_max(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols) {
  enqueue_fold<MaxFold>(queue, x, y, rows, cols);
}

void enqueue_axis_sum(Queue& queue, const float* x, float* y, int64_t outer, int64_t axis,
                      int64_t inner) {
  if (outer == 0 || inner == 0) return;
  if (inner == 1) return enqueue_row_sum(queue, x, y, outer, axis);
  while (axis > 2 * kMinColumnDepth && outer * inner < kColumnsWanted) {
    const int64_t groups = lesser(axis / kMinColumnDepth, ceil_div(kColumnsWanted, outer * inner));
    auto* partials = queue.scratch<float>(outer * groups * inner);
    enqueue_column_sums(queue, x, partials, outer, axis, inner, groups);
    x = partials;
    axis = groups;
  }
  enqueue_column_sums(queue, x, y, outer, axis, inner, 1);
}

void enqueue_share_sums(Queue& queue, const Shares& shares,
                        std::initializer_list<ShareTarget> targets) {
  ShareTargets all{};
  int64_t size = 0;
  ShareTarget* next = all.target;
  for (const ShareTarget& target : targets) {
    *next++ = target;
    size += target.size;
  }
  const int warps =
      power_of_two_for(ceil_div(shares.count, kShareLoadsInFlight / 2), kMaxShareWarps);
  queue.launch(sum_shares, {.blocks = ceil_div(size, kWarp), .threads = warps * kWarp}, shares, all,
               size);
}

void enqueue_row_sum_squares(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols) {
  enqueue_fold<SquareFold>(queue, x, y, rows, cols);
}

}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(axis_sum)
WC_DEFINE_OPERATOR(row_sum)
WC_DEFINE_OPERATOR(row_sum_squares)
WC_DEFINE_OPERATOR(row_sum_i32)
