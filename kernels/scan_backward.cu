// Both backward passes sum over `hidden` first: u[t,s] = sum_j d_y[t,j] * w[j,s]. One reverse scan
// for each sample then gives the adjoint of the state, l[t] = u[t] + g[t+1] * l[t+1], and from it
// d_b = l and d_a = l[t] * x[t-1] * g[t] * (1 - g[t]).
#include "collectives.cuh"
#include "gemm.cuh"
#include "reduce.cuh"
#include "scan_chunked.cuh"
#include "scan_panel.cuh"

namespace warpcheck::kernels {
namespace {

constexpr int kTileWarps = kBlock / kWarp;

__device__ float gate_gradient(float adjoint, float previous_state, float gate) {
  return adjoint * previous_state * (gate * (1.0f - gate));
}

/// Stores the sample's d_a and d_b, given u(t) for this lane's state. All kBlock threads call.
template <typename Args, typename U>
__device__ void finish_sample(const Args& p, int64_t sample, const SampleTile& tile, U u) {
  using Run = StepRun<>;
  const int steps = static_cast<int>(p.steps);
  const int state = static_cast<int>(p.state);
  const int s = lane_id();
  const int last = steps - 1 - Run::position(0);
  Run adjoint;
#pragma unroll
  for (int i = 0; i < Run::kSteps; ++i) {
    const int t = last - i;
    adjoint.links[i] = {};
    if (t >= 0) adjoint.links[i] = {t + 1 < steps ? tile.gate[t + 1][s] : 0.0f, u(t)};
  }
  adjoint.solve();
  if (s >= state) return;
  float* d_a = p.d_a + sample * steps * state + s;
  float* d_b = p.d_b + sample * steps * state + s;
#pragma unroll
  for (int i = 0; i < Run::kSteps; ++i) {
    const int t = last - i;
    if (t < 0) break;
    const float value = adjoint.links[i].input;
    d_a[t * state] = gate_gradient(value, t > 0 ? tile.x[t - 1][s] : 0.0f, tile.gate[t][s]);
    d_b[t * state] = value;
  }
}

/// d_a, d_b and d_residual of scan_fwd, and last_x[i,s] = x[i,steps-1,s] for d_w.
///
/// Layout:    any alignment; the shape suits the tile.
/// Launch:    one block of kBlock for each sample.
/// Threads:   all reach every barrier.
/// Numerics:  those of StepRun, in both directions.
/// Reference: reference::scan_bwd
__global__ void __launch_bounds__(kBlock) scan_bwd_tile(wc_scan_bwd_args p, float* last_x) {
  __shared__ SampleTile tile;
  __shared__ float of_warp[kTileWarps][kTileState];
  const int steps = static_cast<int>(p.steps);
  const int hidden = static_cast<int>(p.hidden);
  const int state = static_cast<int>(p.state);
  const int s = lane_id();
  const int64_t sample = blockIdx.x;
  SampleScan scan(p, sample);
  const float* d_y = p.d_y + sample * hidden;
  float sum = 0.0f;
  if (s < state) {
#pragma unroll 16
    for (int j = warp_id(); j < hidden; j += kTileWarps)
      sum = fmaf(d_y[j], p.w[j * state + s], sum);
  }
  of_warp[warp_id()][s] = sum;
#pragma unroll 1
  for (int j = static_cast<int>(threadIdx.x); j < hidden; j += kBlock) {
    p.d_residual[sample * hidden + j] = d_y[j];
  }
  tile.fill(scan);
  if (warp_id() == 0) {
#pragma unroll
    for (int warp = 1; warp < kTileWarps; ++warp) sum += of_warp[warp][s];
    if (s < state) last_x[sample * state + s] = tile.x[steps - 1][s];
  }
  finish_sample(p, sample, tile, [&](int t) { return t == steps - 1 ? sum : 0.0f; });
}

struct SequenceShared {
  SampleTile tile;
  union {
    ChannelPanel panels[2];
    StepTile u;
  };
};

/// d_a, d_b and d_residual of scan_seq_fwd, and each sample's term of d_w. d_y is read once: half
/// of the block projects each panel of it onto the states while the other half sums it over time.
///
/// Layout:    any alignment; the shape suits the tile; sample_d_w [n,hidden,state] is scratch.
/// Launch:    one block of kBlock for each sample, with SequenceShared as dynamic shared memory.
/// Threads:   all reach every barrier.
/// Numerics:  those of StepRun, in both directions.
/// Reference: reference::scan_seq_bwd
template <typename Projection>
__global__ void __launch_bounds__(kBlock, 2)
    scan_seq_bwd_tile(wc_scan_seq_bwd_args p, float* sample_d_w) {
  auto& shared = dynamic_shared<SequenceShared>();
  const bool projects = threadIdx.x < kHalfBlock;
  const int hidden = static_cast<int>(p.hidden);
  const int64_t sample = blockIdx.x;
  SampleScan scan(p, sample);
  shared.panels[0].start_copy(p, sample, 0);
  shared.tile.fill(scan);
  finish_tile_copies();
  Projection u;
  for (int first = 0, current = 0; first < hidden; first += kPanelChannels, current ^= 1) {
    const int next = first + kPanelChannels;
    if (next < hidden) shared.panels[current ^ 1].start_copy(p, sample, next);
    const int channels = min(hidden - first, kPanelChannels);
    if (projects) {
      u.add(shared.panels[current], channels);
    } else {
      sum_panel_over_time(p, shared.tile, shared.panels[current], sample * hidden + first, channels,
                          sample_d_w);
    }
    finish_tile_copies();
  }
  if (projects) u.store(shared.u);
  __syncthreads();
  finish_sample(p, sample, shared.tile, [&](int t) { return shared.u[t][lane_id()]; });
}

/// The reverse scan in global memory. d_b holds u on entry.
struct AdjointRecurrence {
  const float* a;
  const float* x;
  float* d_a;
  float* d_b;
  int64_t steps;
  int64_t state;

  __device__ static int64_t time(int64_t position, int64_t steps) { return steps - 1 - position; }

  __device__ Link link(int64_t at, int64_t t) const {
    return {t + 1 < steps ? sigmoid(a[at + state]) : 0.0f, d_b[at]};
  }

  __device__ void emit(int64_t at, int64_t t, float adjoint) const {
    d_a[at] = gate_gradient(adjoint, t > 0 ? x[at - state] : 0.0f, sigmoid(a[at]));
    d_b[at] = adjoint;
  }
};

/// d_w = d_y^T x over `rows` rows of both.
template <typename Args>
void enqueue_weight_gradient(Queue& queue, const Args& p, const Rows<const float>& x,
                             int64_t rows) {
  enqueue_product(queue, Transposed::a,
                  {.a = {p.d_y, p.hidden},
                   .b = x,
                   .c = {p.d_w, p.state},
                   .m = p.hidden,
                   .n = p.state,
                   .k = rows});
}

/// d_a and d_b for any shape. The `rows` rows of d_y feed the rows `u` of d_b, whose others are 0.
template <typename Args>
void enqueue_adjoint(Queue& queue, const Args& p, const float* x, const Rows<float>& u,
                     int64_t rows) {
  enqueue_product(queue, Transposed::neither,
                  {.a = {p.d_y, p.hidden},
                   .b = {p.w, p.state},
                   .c = u,
                   .m = rows,
                   .n = p.state,
                   .k = p.hidden});
  enqueue_recurrence(queue, AdjointRecurrence{p.a, x, p.d_a, p.d_b, p.steps, p.state},
                     ScanShape::of(p));
}

template <typename Args>
Validation validate_scan_gradients(const Args& p) {
  return validate_scan(p)
      .tensors(Pointers{p.d_a, p.d_b}, Shape{p.n, p.steps, p.state})
      .tensors(Pointers{p.d_w}, Shape{p.hidden, p.state})
      .tensors(Pointers{p.d_residual}, Shape{p.n, p.hidden});
}

Validation validate(const wc_scan_bwd_args& p) {
  return validate_scan_gradients(p).tensors({p.d_y}, {p.n, p.hidden});
}

void enqueue(Queue& queue, const wc_scan_bwd_args& p) {
  if (p.n == 0) return queue.zero(p.d_w, p.hidden * p.state);
  const auto shape = ScanShape::of(p);
  if (shape.suits_tile()) {
    auto* last_x = queue.scratch<float>(p.n * p.state);
    queue.launch(scan_bwd_tile, {.blocks = p.n, .threads = kBlock}, p, last_x);
    return enqueue_weight_gradient(queue, p, {last_x, p.state}, p.n);
  }
  queue.copy(p.d_residual, p.d_y, 0, p.n * p.hidden);
  const float* x = enqueue_states(queue, p.a, p.b, shape);
  if (p.hidden > 0) enqueue_weight_gradient(queue, p, last_states(queue, x, shape), p.n);
  const int64_t sample_size = p.steps * p.state;
  if (sample_size == 0) return;
  queue.zero(p.d_b, p.n * sample_size);
  enqueue_adjoint(queue, p, x, {advance(p.d_b, sample_size - p.state), sample_size}, p.n);
}

Validation validate(const wc_scan_seq_bwd_args& p) {
  return validate_scan_gradients(p).tensors({p.d_y}, {p.n, p.steps, p.hidden});
}

void enqueue(Queue& queue, const wc_scan_seq_bwd_args& p) {
  if (p.n == 0) return queue.zero(p.d_w, p.hidden * p.state);
  const auto shape = ScanShape::of(p);
  // The second condition keeps the samples' terms of d_w within twice the size of d_y.
  if (shape.suits_tile() && p.state <= 2 * p.steps) {
    auto* sample_d_w = queue.scratch<float>(p.n * p.hidden * p.state);
    queue.launch(queue.device().has_fast_doubles ? scan_seq_bwd_tile<TensorProjection>
                                                 : scan_seq_bwd_tile<LaneProjection>,
                 {.blocks = p.n, .threads = kBlock, .shared_bytes = sizeof(SequenceShared)}, p,
                 sample_d_w);
    const int64_t size = p.hidden * p.state;
    if (p.n > kMaxShares) return enqueue_axis_sum(queue, sample_d_w, p.d_w, 1, p.n, size);
    return enqueue_share_sums(queue, {sample_d_w, p.n, size}, {{p.d_w, size}});
  }
  enqueue_axis_sum(queue, p.d_y, p.d_residual, p.n, p.steps, p.hidden);
  if (p.state == 0) return;
  const float* x = enqueue_states(queue, p.a, p.b, shape);
  enqueue_weight_gradient(queue, p, {x, p.state}, p.n * p.steps);
  enqueue_adjoint(queue, p, x, {p.d_b, p.state}, p.n * p.steps);
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(scan_bwd)
WC_DEFINE_OPERATOR(scan_seq_bwd)
