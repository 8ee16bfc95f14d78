// Both backward passes sum over `hidden` first: u[t,s] = sum_j d_y[t,j] * w[j,s]. One reverse scan
// for each sample then gives the adjoint of the state, l[t] = u[t] + g[t+1] * l[t+1], and from it
// d_b = l and d_a = l[t] * x[t-1] * g[t] * (1 - g[t]).
#include "collectives.cuh"
#include "gemm.cuh"
#include "reduce.cuh"
#include "scan_chunked.cuh"
#include "scan_tile.cuh"

namespace warpcheck::kernels {
namespace {

constexpr int kTileWarps = kBlock / kWarp;

__device__ float gate_gradient(float adjoint, float previous_state, float gate) {
  return adjoint * previous_state * (gate * (1.0f - gate));
}

/// Turns u into the adjoint in place, and stores the sample's d_a and d_b. All kBlock threads call,
/// after a barrier that shows u to the first warp.
template <typename Args>
__device__ void finish_sample(const Args& p, int64_t sample, const SampleTile& tile, StepTile& u) {
  const int steps = static_cast<int>(p.steps);
  const int s = lane_id();
  if (warp_id() == 0) {
    float adjoint = u[steps - 1][s];
#pragma unroll 8
    for (int t = steps - 2; t >= 0; --t)
      u[t][s] = adjoint = fmaf(tile.gate[t + 1][s], adjoint, u[t][s]);
  }
  __syncthreads();
  if (s >= p.state) return;
#pragma unroll 4
  for (int t = warp_id(); t < steps; t += kTileWarps) {
    const int64_t at = (sample * steps + t) * p.state + s;
    p.d_a[at] = gate_gradient(u[t][s], t > 0 ? tile.x[t - 1][s] : 0.0f, tile.gate[t][s]);
    p.d_b[at] = u[t][s];
  }
}

/// d_a, d_b and d_residual of scan_fwd, and last_x[i,s] = x[i,steps-1,s] for d_w.
///
/// Layout:    any alignment; the shape suits the tile.
/// Launch:    one block of kBlock for each sample.
/// Threads:   all reach every barrier.
/// Numerics:  both recurrences are sequential.
/// Reference: reference::scan_bwd
__global__ void __launch_bounds__(kBlock) scan_bwd_tile(wc_scan_bwd_args p, float* last_x) {
  __shared__ SampleTile tile;
  __shared__ StepTile u;
  __shared__ float of_warp[kTileWarps][kTileState];
  const int steps = static_cast<int>(p.steps);
  const int hidden = static_cast<int>(p.hidden);
  const int state = static_cast<int>(p.state);
  const int s = lane_id();
  const int64_t sample = blockIdx.x;
  tile.start_copy(p, sample);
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
#pragma unroll 1
  for (int t = warp_id(); t < steps - 1; t += kTileWarps) u[t][s] = 0.0f;
  tile.scan(steps);
  if (warp_id() == 0) {
#pragma unroll
    for (int warp = 1; warp < kTileWarps; ++warp) sum += of_warp[warp][s];
    u[steps - 1][s] = sum;
    if (s < state) last_x[sample * state + s] = tile.x[steps - 1][s];
  }
  finish_sample(p, sample, tile, u);
}

constexpr int kPanelChannels = 64;
constexpr int kHalfBlock = kBlock / 2;
constexpr int kHalfWarp = kWarp / 2;
constexpr int kSeats = kHalfBlock / 2;

/// A thread's place in its half of the block. Two lanes share a seat, and take turns along the sum.
/// Each lists first the pack of sums that it keeps, so their exchange needs no selection.
struct PanelPlace {
  int turn = lane_id() / kHalfWarp;
  unsigned seat = threadIdx.x % kHalfBlock / kWarp * kHalfWarp + threadIdx.x % kHalfWarp;
};

__device__ Float4 with_partners(Float4 kept, const Float4& given) {
#pragma unroll
  for (int e = 0; e < 4; ++e) kept[e] += __shfl_xor_sync(kAllLanes, given[e], kHalfWarp);
  return kept;
}

/// d_y and w for kPanelChannels channels. Past `hidden` both are 0.
struct alignas(kPackBytes) ChannelPanel {
  float d_y[kTileSteps][kPanelChannels + 4];
  float w[kPanelChannels][kTileState];

  __device__ void start_copy(const wc_scan_seq_bwd_args& p, int64_t sample, int first) {
    const int64_t channels = p.hidden - first;
    start_tile_copy<kPanelChannels>(
        d_y, {p.d_y + sample * p.steps * p.hidden + first, p.hidden, p.steps, channels});
    start_tile_copy<kTileState>(w, {p.w + first * p.state, p.state, channels, p.state});
  }
};

struct SequenceShared {
  SampleTile tile;
  union {
    ChannelPanel panels[2];
    StepTile u;
  };
};

/// One seat's sums of u: some steps by eight states.
class Projection {
 public:
  __device__ void add(const ChannelPanel& panel, int channels) {
#pragma unroll 4
    for (int first = 0; first < channels; first += 8) {
      const int j = first + place_.turn * 4;
      Float4 d_y[kSteps];
#pragma unroll
      for (int t = 0; t < kSteps; ++t) d_y[t] = load_pack<4>(&panel.d_y[step(t)][j]);
#pragma unroll
      for (int c = 0; c < 4; ++c) {
#pragma unroll
        for (int pack = 0; pack < 2; ++pack) {
          const Float4 w = load_pack<4>(&panel.w[j + c][state(pack)]);
#pragma unroll
          for (int t = 0; t < kSteps; ++t) add_scaled(sums_[t][pack], d_y[t][c], w);
        }
      }
    }
  }

  __device__ void store(StepTile& u) const {
#pragma unroll
    for (int t = 0; t < kSteps; ++t) {
      store_shared(&u[step(t)][state(0)], with_partners(sums_[t][0], sums_[t][1]));
    }
  }

 private:
  static constexpr int kAcross = kTileState / 8;
  static constexpr int kDown = kSeats / kAcross;
  static constexpr int kSteps = kTileSteps / kDown;

  __device__ int step(int t) const { return t * kDown + seat_.row; }
  __device__ int state(int pack) const { return ((pack ^ place_.turn) * kAcross + seat_.col) * 4; }

  PanelPlace place_;
  Seat<kAcross> seat_{place_.seat};
  Float4 sums_[kSteps][2] = {};
};

/// Sums the panel over time. A seat has eight channels by four states of the sample's d_w, and one
/// channel of d_residual.
__device__ void sum_panel_over_time(const wc_scan_seq_bwd_args& p, const SampleTile& tile,
                                    const ChannelPanel& panel, int64_t first_row, int channels,
                                    float* sample_d_w) {
  const PanelPlace place;
  const Seat<kTileState / 4> seat(place.seat);
  const int kept = place.turn * (kPanelChannels / 2) + seat.row * 4;
  const int given = kept ^ (kPanelChannels / 2);
  const int s = seat.col * 4;
  Float4 d_w[2][4] = {};
  float d_residual = 0.0f;
#pragma unroll 16
  for (int t = place.turn; t < static_cast<int>(p.steps); t += 2) {
    const Float4 d_y[] = {load_pack<4>(&panel.d_y[t][kept]), load_pack<4>(&panel.d_y[t][given])};
    const Float4 x = load_pack<4>(&tile.x[t][s]);
    d_residual += panel.d_y[t][place.seat];
#pragma unroll
    for (int c = 0; c < 8; ++c) add_scaled(d_w[c / 4][c % 4], d_y[c / 4][c % 4], x);
  }
  d_residual += __shfl_xor_sync(kAllLanes, d_residual, kHalfWarp);
  if (place.turn == 0 && place.seat < channels) p.d_residual[first_row + place.seat] = d_residual;
#pragma unroll
  for (int c = 0; c < 4; ++c) {
    const Float4 sums = with_partners(d_w[0][c], d_w[1][c]);
    if (kept + c >= channels) continue;
    store_up_to_four(sample_d_w + (first_row + kept + c) * p.state + s, sums, p.state - s);
  }
}

/// d_a, d_b and d_residual of scan_seq_fwd, and each sample's term of d_w. d_y is read once: half
/// of the block projects each panel of it onto the states while the other half sums it over time.
///
/// Layout:    any alignment; the shape suits the tile; sample_d_w [n,hidden,state] is scratch.
/// Launch:    one block of kBlock for each sample, with SequenceShared as dynamic shared memory.
/// Threads:   all reach every barrier.
/// Numerics:  both recurrences are sequential.
/// Reference: reference::scan_seq_bwd
__global__ void __launch_bounds__(kBlock, 2)
    scan_seq_bwd_tile(wc_scan_seq_bwd_args p, float* sample_d_w) {
  auto& shared = dynamic_shared<SequenceShared>();
  const bool projects = threadIdx.x < kHalfBlock;
  const int hidden = static_cast<int>(p.hidden);
  const int64_t sample = blockIdx.x;
  shared.tile.start_copy(p, sample);
  shared.panels[0].start_copy(p, sample, 0);
  shared.tile.scan(static_cast<int>(p.steps));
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
  finish_sample(p, sample, shared.tile, shared.u);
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
    queue.launch(scan_seq_bwd_tile,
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
