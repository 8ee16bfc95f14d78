#include "moe_scores.cuh"
#include "operator.cuh"

namespace warpcheck::kernels {
namespace {

/// Ids are int32, so no more experts than this can be named.
constexpr int64_t kMaxExperts = int64_t{1} << 31;
constexpr float kScoreFloor = 1e-20f;

/// An expert's key as an integer that grows with its merit: NaN is 0, below -inf, and -0 is +0.
__device__ uint32_t merit(float score, float bias) {
  const float key = score + bias;
  if (isnan(key)) return 0;
  const uint32_t bits = key == 0.0f ? 0 : __float_as_uint(key);
  return key < 0.0f ? ~bits : bits | 0x80000000U;
}

/// The merit above the complemented id: distinct within a row, and the larger one wins.
using Entry = uint64_t;

__device__ Entry make_entry(uint32_t merit, int64_t id) {
  return Entry{merit} << 32 | ~static_cast<uint32_t>(id);
}

__device__ int32_t id_of(Entry entry) {
  return static_cast<int32_t>(~static_cast<uint32_t>(entry));
}

__device__ float route_weight(float score, float total, float scale) {
  return scale * score / (total + kScoreFloor);
}

constexpr int kSelectThreads = 128;
constexpr int kExpertsPerThread = 4;
constexpr int kCoreExperts = kSelectThreads * kExpertsPerThread;
constexpr int kMinSelectExperts = 9;  // Fewer would leave most of a block idle.

struct SelectShared {
  uint32_t best_of_thread[kSelectThreads];
  Entry entries[kCoreExperts];
  float scores[kCoreExperts];
  int candidates;
  float chosen_scores[kWarp];
};

/// A merit that at least `topk` experts reach: the topk-th best of 32 groups' best. The whole warp
/// calls.
__device__ uint32_t entry_bar(const SelectShared& shared, int topk) {
  uint32_t best = 0;
#pragma unroll
  for (int first = 0; first < kSelectThreads; first += kWarp) {
    best = max(best, shared.best_of_thread[first + lane_id()]);
  }
  int better = 0;
#pragma unroll
  for (int lane = 0; lane < kWarp; ++lane)
    better += __shfl_sync(kAllLanes, best, lane) > best ? 1 : 0;
  return __reduce_min_sync(kAllLanes, better < topk ? best : UINT32_MAX);
}

/// Lists the experts of a row that clear the bar, in no fixed order. The whole block calls.
__device__ void list_candidates(const wc_moe_route_args& p, int64_t row, SelectShared& shared) {
  const int experts = static_cast<int>(p.experts);
  float scores[kExpertsPerThread];
  float biases[kExpertsPerThread];
#pragma unroll
  for (int i = 0; i < kExpertsPerThread; ++i) {
    const int id = i * kSelectThreads + static_cast<int>(threadIdx.x);
    scores[i] = id < experts ? p.scores[row * experts + id] : NAN;
    biases[i] = id < experts ? p.bias[id] : NAN;
  }
  uint32_t merits[kExpertsPerThread];
  uint32_t best = 0;
#pragma unroll
  for (int i = 0; i < kExpertsPerThread; ++i) {
    merits[i] = merit(scores[i], biases[i]);
    best = max(best, merits[i]);
  }
  shared.best_of_thread[threadIdx.x] = best;
  if (threadIdx.x == 0) shared.candidates = 0;
  __syncthreads();
  const uint32_t bar = entry_bar(shared, static_cast<int>(p.topk));
#pragma unroll
  for (int i = 0; i < kExpertsPerThread; ++i) {
    const int id = i * kSelectThreads + static_cast<int>(threadIdx.x);
    if (id >= experts || merits[i] < bar) continue;
    const int place = atomicAdd(&shared.candidates, 1);
    shared.entries[place] = make_entry(merits[i], id);
    shared.scores[place] = scores[i];
  }
  __syncthreads();
}

/// indices and weights for at most kCoreExperts experts and a topk of at most 32. A cheap bar
/// leaves a few dozen candidates, and each finds its rank by counting the better ones.
///
/// Launch:    one block of kSelectThreads for each row.
/// Threads:   all reach every barrier. The order of the candidates varies, but not their ranks.
/// Edges:     equal keys go to the lower id; NaN keys come last.
/// Reference: reference::moe_route
__global__ void __launch_bounds__(kSelectThreads) select_experts(wc_moe_route_args p) {
  __shared__ SelectShared shared;
  const int topk = static_cast<int>(p.topk);
  const int64_t row = blockIdx.x;
  list_candidates(p, row, shared);
  const int candidates = shared.candidates;
  __builtin_assume(candidates > 0);
#pragma unroll 1
  for (int mine = static_cast<int>(threadIdx.x); mine < candidates; mine += kSelectThreads) {
    const Entry entry = shared.entries[mine];
    int rank = 0;
#pragma unroll 8
    for (int other = 0; other < candidates; ++other) rank += shared.entries[other] > entry ? 1 : 0;
    if (rank >= topk) continue;
    p.indices[row * topk + rank] = id_of(entry);
    shared.chosen_scores[rank] = shared.scores[mine];
  }
  __syncthreads();
  if (warp_id() == 0) {
    const float score = lane_id() < topk ? shared.chosen_scores[lane_id()] : 0.0f;
    const float total = warp_sum(score);
    if (lane_id() < topk) p.weights[row * topk + lane_id()] = route_weight(score, total, p.scale);
  }
}

// For any other sizes, a merge sort that keeps the best topk of each run. The run that starts at an
// expert is stored at that expert's place in [rows,experts].

constexpr int64_t kFirstRun = 16;

/// Puts an entry at `rank` of the run that starts at `first`: into `indices` if `runs` is null,
/// which marks the last pass.
__device__ void place_entry(const wc_moe_route_args& p, Entry* runs, int64_t row, int64_t first,
                            int64_t rank, Entry entry) {
  if (rank >= p.topk) return;
  if (runs == nullptr) {
    p.indices[row * p.topk + rank] = id_of(entry);
  } else {
    runs[row * p.experts + first + rank] = entry;
  }
}

/// Sorts runs of kFirstRun experts by counting.
///
/// Launch:    one thread for each score.
__global__ void sort_first_runs(wc_moe_route_args p, Divisor experts, Entry* runs) {
  const Division at = experts.divide(grid_thread());
  const int64_t row = at.quotient;
  const int64_t id = at.remainder;
  if (row >= p.rows) return;
  const auto entry_of = [&](int64_t expert) {
    return make_entry(merit(p.scores[row * p.experts + expert], p.bias[expert]), expert);
  };
  const Entry entry = entry_of(id);
  const int64_t first = id & -kFirstRun;
  const int64_t last = lesser(first + kFirstRun, p.experts);
  int rank = 0;
#pragma unroll 1
  for (int64_t other = first; other < last; ++other) rank += entry_of(other) > entry ? 1 : 0;
  place_entry(p, runs, row, first, rank, entry);
}

/// How many entries of a descending run beat `entry`.
__device__ int64_t count_better(const Entry* run, int64_t length, Entry entry) {
  int64_t low = 0;
  for (int64_t high = length; low < high;) {
    const int64_t middle = (low + high) >> 1;
    if (run[middle] > entry) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// Merges neighbouring runs of `span` experts: an entry's new rank is its old one plus the count
/// of better entries in the other run.
///
/// Launch:    one thread for each kept entry.
__global__ void merge_runs(wc_moe_route_args p, int64_t span, Divisor kept, Divisor runs_in_row,
                           const Entry* runs, Entry* merged) {
  const auto [run, rank] = kept.divide(grid_thread());
  const auto [row, run_in_row] = runs_in_row.divide(run);
  const int64_t first = run_in_row * span;
  if (row >= p.rows || first + rank >= p.experts) return;
  const Entry* of_row = runs + row * p.experts;
  const Entry entry = of_row[first + rank];
  const int64_t other = first ^ span;
  const int64_t better =
      count_better(of_row + other, lesser(kept.value(), p.experts - other), entry);
  place_entry(p, merged, row, lesser(first, other), rank + better, entry);
}

/// weights from indices.
///
/// Launch:    one team of at most a warp for each row; its size depends on topk alone.
/// Reference: reference::moe_route
__global__ void weigh_experts(wc_moe_route_args p, int team) {
  const Member member = team_member(p.rows, team);
  const int64_t first = member.item * p.topk;
  const int64_t count = member.live ? p.topk : 0;
  const auto score = [&](int64_t k) {
    return __ldg(p.scores + member.item * p.experts + __ldg(p.indices + first + k));
  };
  float total = 0.0f;
#pragma unroll 1
  for (int64_t k = member.lane; k < count; k += team) total += score(k);
  total = lanes_reduce(total, team, Plus{});
#pragma unroll 1
  for (int64_t k = member.lane; k < count; k += team) {
    p.weights[first + k] = route_weight(score(k), total, p.scale);
  }
}

void enqueue_sorted_selection(Queue& queue, const wc_moe_route_args& p) {
  const int64_t scores = p.rows * p.experts;
  Entry* runs = p.experts > kFirstRun ? queue.scratch<Entry>(scores) : nullptr;
  Entry* spare = p.experts > 2 * kFirstRun ? queue.scratch<Entry>(scores) : nullptr;
  queue.launch(sort_first_runs, grid_for(scores), p, Divisor(p.experts), runs);
  for (int64_t span = kFirstRun; span < p.experts; span *= 2) {
    Entry* merged = 2 * span < p.experts ? spare : nullptr;
    const Divisor kept(lesser(span, p.topk));
    const Divisor runs_in_row(ceil_div(p.experts, span));
    queue.launch(merge_runs, grid_for(p.rows * runs_in_row.value() * kept.value()), p, span, kept,
                 runs_in_row, runs, merged);
    spare = runs;
    runs = merged;
  }
  const int team = power_of_two_for(p.topk / 4, kWarp);
  queue.launch(weigh_experts, grid_for(p.rows, team), p, team);
}

Validation validate(const wc_moe_route_args& p) {
  return Validation()
      .require(p.topk >= 1 && p.topk <= p.experts && p.experts <= kMaxExperts)
      .require(is_finite(p.scale))
      .tensors({p.x}, {p.rows, p.width})
      .tensors({p.w}, {p.experts, p.width})
      .tensors({p.bias}, {p.experts})
      .tensors({p.indices, p.weights}, {p.rows, p.topk})
      .tensors({p.scores}, {p.rows, p.experts});
}

void enqueue_batch(Queue& queue, const wc_moe_route_args& p) {
  moe::enqueue_scores(queue, p);
  if (p.experts >= kMinSelectExperts && p.experts <= kCoreExperts && p.topk <= kWarp) {
    queue.launch(select_experts, {.blocks = p.rows, .threads = kSelectThreads}, p);
  } else {
    enqueue_sorted_selection(queue, p);
  }
}

void enqueue(Queue& queue, const wc_moe_route_args& p) {
  queue.in_batches(p.rows, moe::kMaxBatchRows, [&](int64_t first, int64_t rows) {
    wc_moe_route_args batch = p;
    batch.rows = rows;
    batch.x = advance(p.x, first * p.width);
    batch.scores = advance(p.scores, first * p.experts);
    batch.indices = advance(p.indices, first * p.topk);
    batch.weights = advance(p.weights, first * p.topk);
    enqueue_batch(queue, batch);
  });
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(moe_route)
