#include "gemm.cuh"

#include "collectives.cuh"
#include "gemm_tiled.cuh"
#include "reduce.cuh"

namespace warpcheck::kernels {
namespace {

using LargeTiling = Tiling<64, 64, LaneProduct<64, 8, 4>, 32, 3>;
using TensorTiling = Tiling<64, 64, TensorProduct<64>, 64, 2>;
using SmallTiling = Tiling<32, 16, LaneProduct<16, 4, 4>, 128, 3>;

constexpr int64_t kMinTileSplitDepth = 256;
constexpr int64_t kTileBlocksWanted = 256;  // Two for each multiprocessor of a large device.
constexpr int64_t kMinLargeBlocks = 96;
constexpr int64_t kThinThreadsWanted = int64_t{1} << 18;
constexpr int64_t kThinTermsPerLane = 8;
constexpr int64_t kMinThinSplitDepth = 32;  // For each lane.

/// C = epilogue(A B) for shapes too thin to fill a tile, or its partial sums where k is split.
///
/// Launch:    one team for each element of C and split of k.
/// Numerics:  float32 FMAs in an order that the shape fixes.
/// Edges:     k = 0 gives epilogue(0).
__global__ void multiply_thin(const Job job, Transposed transposed, Divisor rows, int team) {
  const Product& p = job.product;
  const int64_t a_line = transposed == Transposed::a ? 1 : p.a.stride;
  const int64_t a_step = transposed == Transposed::a ? p.a.stride : 1;
  const int64_t b_line = transposed == Transposed::b ? p.b.stride : 1;
  const int64_t b_step = transposed == Transposed::b ? 1 : p.b.stride;
  const Member member = team_member(job.splits.count * p.m * p.n, team);
  const auto [line, col] = job.cols.divide(member.item);
  const auto [split, row] = rows.divide(line);
  const int64_t first = split * job.splits.length;
  const int64_t last = lesser(first + job.splits.length, p.k);
  float sum = 0.0f;
#pragma unroll 1
  for (int64_t k = first + member.lane; k < last; k += team) {
    sum = fmaf(p.a.data[row * a_line + k * a_step], p.b.data[col * b_line + k * b_step], sum);
  }
  sum = team_sum(sum, team);
  if (member.live && member.lane == 0) store_split<1>(job, split, row, col, {sum});
}

template <int kWidth>
__device__ void join_splits_by(const Job& job) {
  constexpr int kLoadsInFlight = 4;
  const Product& p = job.product;
  const auto [row, col] = job.cols.divide(grid_thread() * kWidth);
  if (row >= job.partial_rows()) return;
  Pack<float, kWidth> sums{};
#pragma unroll 1
  for (int first = 0; first < job.splits.count; first += kLoadsInFlight) {
    Pack<float, kWidth> terms[kLoadsInFlight] = {};
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (first + i < job.splits.count)
        terms[i] = load_pack<kWidth>(job.partial(first + i, row, col));
    }
#pragma unroll
    for (const auto& term : terms) sums += term;
  }
  if (row < p.m) {
    store_result(p, row, col, sums);
  } else {
    store_pack(p.column_sums + col, sums);
  }
}

/// Adds the partial sums of the splits of k in order, and applies the epilogue.
///
/// Launch:    a thread for each access to C and a layer for each job. A job that is not split is
///            left alone.
__global__ void join_splits(const Jobs jobs) {
  const Job& job = jobs.job[blockIdx.y];
  if (job.splits.count == 1) return;
  if (job.packed) {
    join_splits_by<4>(job);
  } else {
    join_splits_by<1>(job);
  }
}

Job make_job(Queue& queue, const Product& p, const Chunks& splits) {
  const Epilogue& then = p.epilogue;
  Job job{
      .product = p,
      .splits = splits,
      .partials = nullptr,
      .cols = Divisor(p.n),
      .row_tiles = {},
      .packed = p.n % 4 == 0 && p.c.stride % 4 == 0 &&
                pack_aligned(p.c.data, p.column_sums, then.bias, then.residual, then.elu_output)};
  if (splits.count > 1)
    job.partials = queue.scratch<float>(splits.count * job.partial_rows() * p.n);
  return job;
}

void enqueue_join(Queue& queue, const Jobs& jobs) {
  int64_t accesses = 0;
  for (int i = 0; i < jobs.count; ++i) {
    const Job& job = jobs.job[i];
    if (job.splits.count > 1)
      accesses = greater(accesses, job.partial_rows() * job.product.n / (job.packed ? 4 : 1));
  }
  Grid grid = grid_for(accesses);
  grid.layers = jobs.count;
  queue.launch(join_splits, grid, jobs);
}

void enqueue_thin(Queue& queue, Transposed transposed, Product p) {
  if (p.sums_columns) enqueue_axis_sum(queue, p.b.data, p.column_sums, 1, p.k, p.n);
  p.sums_columns = false;
  const int64_t outputs = p.m * p.n;
  if (outputs == 0) return;
  // Lanes along k read coalesced only where k is contiguous, so elsewhere they only add threads.
  const int64_t lanes_wanted = ceil_div(kThinThreadsWanted, outputs);
  const int64_t lanes = transposed == Transposed::a ? lanes_wanted : greater(lanes_wanted, kWarp);
  const int team = power_of_two_for(lesser(lanes, p.k / kThinTermsPerLane), kBlock);
  const Chunks splits = cut(p.k, lesser(lanes_wanted, p.k / kMinThinSplitDepth) / team, team);
  const Jobs jobs{.job = {make_job(queue, p, splits)}, .count = 1};
  queue.launch(multiply_thin, grid_for(splits.count * outputs, team), jobs.job[0], transposed,
               Divisor(p.m), team);
  enqueue_join(queue, jobs);
}

template <typename T, Transposed kTransposed>
void enqueue_tiles(Queue& queue, std::initializer_list<Product> products) {
  int64_t tiles = 0;
  for (const Product& p : products) tiles += T::tiles(p);
  Jobs jobs{};
  Grid grid{.blocks = 0,
            .threads = T::kThreads,
            .shared_bytes = sizeof(typename TileProduct<T, kTransposed>::Shared)};
  for (const Product& p : products) {
    const int64_t wanted = lesser(p.k / kMinTileSplitDepth, kTileBlocksWanted / tiles);
    // Both large tilings split alike, so that the scratch does not depend on the device.
    const Chunks splits = cut(p.k, greater(wanted, ceil_div(p.k, kMaxTileSplitDepth)),
                              greater(T::kDepth, TensorTiling::kDepth));
    Job& job = jobs.job[jobs.count++] = make_job(queue, p, splits);
    job.row_tiles = Divisor(ceil_div(p.m, T::kRows));
    grid.blocks = greater(grid.blocks, T::tiles(p));
    grid.layers = greater(grid.layers, splits.count);
  }
  grid.planes = jobs.count;
  queue.launch(multiply_tiles<T, kTransposed>, grid, jobs);
  enqueue_join(queue, jobs);
}

/// Large tiles are the faster ones, once there are enough of them to fill the device, or where
/// k is so short that a small tile's deep stage would multiply mostly zeros.
template <Transposed kTransposed>
void enqueue_best_tiles(Queue& queue, std::initializer_list<Product> products) {
  int64_t large_blocks = 0;
  bool shallow = true;
  for (const Product& p : products) {
    const int64_t splits = greater(p.k / kMinTileSplitDepth, 1);
    large_blocks += lesser(LargeTiling::tiles(p), kMinLargeBlocks) * splits;
    shallow = shallow && p.k <= SmallTiling::kDepth / 2;
  }
  if (!shallow && large_blocks < kMinLargeBlocks) {
    enqueue_tiles<SmallTiling, kTransposed>(queue, products);
  } else if (kTransposed == Transposed::a && queue.device().has_fast_doubles) {
    enqueue_tiles<TensorTiling, Transposed::a>(queue, products);
  } else {
    enqueue_tiles<LargeTiling, kTransposed>(queue, products);
  }
}

}  // namespace

void enqueue_product(Queue& queue, Transposed transposed, const Product& product) {
  if (is_thin(product)) return enqueue_thin(queue, transposed, product);
  switch (transposed) {
    case Transposed::neither:
      return enqueue_best_tiles<Transposed::neither>(queue, {product});
    case Transposed::a:
      return enqueue_best_tiles<Transposed::a>(queue, {product});
    case Transposed::b:
      return enqueue_best_tiles<Transposed::b>(queue, {product});
  }
}

void enqueue_weight_gradients(Queue& queue, std::initializer_list<Product> products) {
  bool any_thin = false;
  for (const Product& p : products) any_thin = any_thin || is_thin(p);
  if (!any_thin) return enqueue_best_tiles<Transposed::a>(queue, products);
  for (const Product& p : products) enqueue_product(queue, Transposed::a, p);
}

}  // namespace warpcheck::kernels
