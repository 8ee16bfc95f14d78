#include "collectives.cuh"
#include "gemm.cuh"
#include "reduce.cuh"
#include "scan_chunked.cuh"
#include "scan_readout.cuh"

namespace warpcheck::kernels {
namespace {

/// y[i,j] = residual[i,j] + sum_s w[j,s] * x[i,steps-1,s].
///
/// Layout:    any alignment; the shape suits the tile.
/// Launch:    one block of kBlock for each sample. A warp reads 32 rows of w, a lane for each s.
/// Threads:   all reach every barrier.
/// Numerics:  those of StepRun.
/// Reference: reference::scan_fwd
__global__ void __launch_bounds__(kBlock) scan_fwd_tile(wc_scan_fwd_args p) {
  __shared__ float last_x[kTileState];
  const int hidden = static_cast<int>(p.hidden);
  const int state = static_cast<int>(p.state);
  const int64_t sample = blockIdx.x;
  SampleScan scan(p, sample);
  for (int pass = 0; pass < hidden; pass += kBlock) {
    const int first = pass + warp_id() * kWarp;
    const int channel = first + lane_id();
    const int rows = lane_id() < state ? hidden - first : 0;
    const float* w = p.w + first * state + lane_id();
    float terms[kWarp];
#pragma unroll
    for (int j = 0; j < kWarp; ++j) terms[j] = j < rows ? w[j * state] : 0.0f;
    const float residual = channel < hidden ? p.residual[sample * hidden + channel] : 0.0f;
    if (pass == 0) {  // Here, to hide the loads above.
      scan.finish([&](int t, float /*gate*/, float x) {
        if (t == static_cast<int>(p.steps) - 1) last_x[lane_id()] = x;
      });
    }
    if (first >= hidden) break;

    const float x = last_x[lane_id()];
#pragma unroll
    for (float& term : terms) term *= x;
    const float sum = warp_sum_each(terms);
    if (channel < hidden) p.y[sample * hidden + channel] = residual + sum;
  }
}

constexpr int kStepChannels = 4;  // Channels that share one evaluation of the gates.

/// x[i,j,s] <- sigmoid(a[i,s]) * x[i,j,s] + b[i,s], then y[i,j] = residual[i,j] + w[j] . x[i,j].
///
/// Layout:    rows of `state` elements are 16-byte aligned, and a team of at most a warp spans one.
/// Launch:    blocks of kBlock, with a team for kStepChannels channels; one layer for each sample
///            from `first_sample` on.
/// Reference: reference::scan_step
__global__ void __launch_bounds__(kBlock, 4)
    scan_step_packed(wc_scan_step_args p, int64_t first_sample, int team) {
  const int state = static_cast<int>(p.state);
  const int hidden = static_cast<int>(p.hidden);
  const int shift = __ffs(team) - 1;
  const int teams = kBlock >> shift;
  const int s = static_cast<int>(threadIdx.x & (team - 1)) * 4;
  const int first = static_cast<int>(blockIdx.x * teams * kStepChannels + (threadIdx.x >> shift));
  const int end = s < state ? hidden : 0;
  const int64_t sample = first_sample + blockIdx.y;
  float* states = p.x + sample * hidden * state + s;
  Float4 gate{};
  Float4 input{};
  if (s < state) {
    gate = load_pack<4>(p.a + sample * state + s);
    input = load_pack<4>(p.b + sample * state + s);
  }
  Float4 x[kStepChannels];
  Float4 w[kStepChannels];
  float sums[kStepChannels] = {};
#pragma unroll
  for (int c = 0; c < kStepChannels; ++c) {
    const int j = first + c * teams;
    if (j < end) x[c] = load_pack<4>(states + j * state);
    if (j < end) w[c] = load_pack<4>(p.w + j * state + s);
    if (j < end && s == 0) sums[c] = p.residual[sample * hidden + j];
  }
#pragma unroll
  for (int e = 0; e < 4; ++e) gate[e] = sigmoid(gate[e]);
#pragma unroll
  for (int c = 0; c < kStepChannels; ++c) {
    const int j = first + c * teams;
    if (j >= end) continue;
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      x[c][e] = fmaf(gate[e], x[c][e], input[e]);
      sums[c] = fmaf(w[c][e], x[c][e], sums[c]);
    }
    store_pack(states + j * state, x[c]);
  }
#pragma unroll 1
  for (int offset = team >> 1; offset != 0; offset >>= 1) {
#pragma unroll
    for (float& sum : sums) sum += __shfl_xor_sync(kAllLanes, sum, offset);
  }
#pragma unroll
  for (int c = 0; c < kStepChannels; ++c) {
    const int j = first + c * teams;
    if (j < end && s == 0) p.y[sample * hidden + j] = sums[c];
  }
}

/// scan_step for any sizes and alignment. readouts[i,j,c] is the readout of chunk c of the states,
/// with the residual in the first: with one chunk, that is y.
///
/// Launch:    one team of at most a warp for each sample, channel and chunk.
/// Reference: reference::scan_step
__global__ void scan_step_chunks(wc_scan_step_args p, float* readouts, Divisor hidden,
                                 Divisor chunks, int64_t chunk_states, int team) {
  const Member member = team_member(p.n * p.hidden * chunks.value(), team);
  const auto [row, chunk] = chunks.divide(member.item);
  const auto [sample, channel] = hidden.divide(row);
  const int64_t first = chunk * chunk_states;
  const int64_t last = member.live ? lesser(first + chunk_states, p.state) : 0;
  float sum = 0.0f;
#pragma unroll 1
  for (int64_t s = first + member.lane; s < last; s += team) {
    float& x = p.x[row * p.state + s];
    const float weight = p.w[channel * p.state + s];
    x = fmaf(sigmoid(p.a[sample * p.state + s]), x, p.b[sample * p.state + s]);
    sum = fmaf(weight, x, sum);
  }
  sum = lanes_reduce(sum, team, Plus{});
  if (!member.live || member.lane != 0) return;
  readouts[member.item] = chunk == 0 ? p.residual[row] + sum : sum;
}

/// x[t] = sigmoid(a[t]) * x[t-1] + b[t].
struct StateRecurrence {
  const float* a;
  const float* b;
  float* x;

  __device__ static int64_t time(int64_t position, int64_t /*steps*/) { return position; }
  __device__ Link link(int64_t at, int64_t /*t*/) const { return {sigmoid(a[at]), b[at]}; }
  __device__ void emit(int64_t at, int64_t /*t*/, float value) const { x[at] = value; }
};

/// y = residual + x w^T, with `rows_per_sample` rows of x for each sample.
template <typename Args>
void enqueue_readout(Queue& queue, const Args& p, const Rows<const float>& x,
                     int64_t rows_per_sample) {
  enqueue_product(
      queue, Transposed::b,
      {.a = x,
       .b = {p.w, p.state},
       .c = {p.y, p.hidden},
       .m = p.n * rows_per_sample,
       .n = p.hidden,
       .k = p.state,
       .epilogue = {.residual = p.residual, .rows_per_residual = Divisor(rows_per_sample)}});
}

Validation validate(const wc_scan_fwd_args& p) {
  return validate_scan(p).tensors({p.residual, p.y}, {p.n, p.hidden});
}

void enqueue(Queue& queue, const wc_scan_fwd_args& p) {
  if (p.n == 0 || p.hidden == 0) return;
  const auto shape = ScanShape::of(p);
  if (shape.suits_tile()) return queue.launch(scan_fwd_tile, {.blocks = p.n, .threads = kBlock}, p);
  const float* x = enqueue_states(queue, p.a, p.b, shape);
  enqueue_readout(queue, p, last_states(queue, x, shape), 1);
}

Validation validate(const wc_scan_seq_fwd_args& p) {
  return validate_scan(p)
      .tensors({p.residual}, {p.n, p.hidden})
      .tensors({p.y}, {p.n, p.steps, p.hidden});
}

void enqueue(Queue& queue, const wc_scan_seq_fwd_args& p) {
  if (p.n == 0 || p.steps == 0 || p.hidden == 0) return;
  const auto shape = ScanShape::of(p);
  if (shape.suits_tile()) return enqueue_sequence_tile(queue, p);
  enqueue_readout(queue, p, {enqueue_states(queue, p.a, p.b, shape), p.state}, p.steps);
}

Validation validate(const wc_scan_step_args& p) {
  return Validation()
      .tensors({p.a, p.b}, {p.n, p.state})
      .tensors({p.w}, {p.hidden, p.state})
      .tensors({p.residual, p.y}, {p.n, p.hidden})
      .tensors({p.x}, {p.n, p.hidden, p.state});
}

constexpr int64_t kStepChunk = 1024;

/// Whether a sample's states come in packs, give a block enough to do and fit a 32-bit index.
bool suits_packed_step(const wc_scan_step_args& p) {
  constexpr int64_t kMaxSampleStates = int64_t{1} << 28;
  const int64_t states = p.hidden * p.state;
  return p.state % 4 == 0 && p.state <= 4 * kWarp && states >= kBlock &&
         states <= kMaxSampleStates && pack_aligned(p.a, p.b, p.w, p.x);
}

void enqueue(Queue& queue, const wc_scan_step_args& p) {
  if (p.n == 0 || p.hidden == 0) return;
  if (suits_packed_step(p)) {
    const int team = power_of_two_for(p.state / 4, kWarp);
    const int64_t blocks = ceil_div(p.hidden, kBlock / team * kStepChannels);
    return queue.in_batches(p.n, kMaxLayers, [&](int64_t first, int64_t samples) {
      queue.launch(scan_step_packed, {.blocks = blocks, .threads = kBlock, .layers = samples}, p,
                   first, team);
    });
  }
  const Chunks chunks = cut(p.state, p.state / kStepChunk, kWarp);
  const int team = power_of_two_for(p.state, kWarp);
  const int64_t items = p.n * p.hidden * chunks.count;
  float* readouts = chunks.count == 1 ? p.y : queue.scratch<float>(items);
  queue.launch(scan_step_chunks, grid_for(items, team), p, readouts, Divisor(p.hidden),
               Divisor(chunks.count), chunks.length, team);
  if (chunks.count > 1) enqueue_row_sum(queue, readouts, p.y, p.n * p.hidden, chunks.count);
}

}  // namespace

const float* enqueue_states(Queue& queue, const float* a, const float* b, const ScanShape& shape) {
  auto* x = queue.scratch<float>(element_count({shape.n, shape.steps, shape.state}));
  enqueue_recurrence(queue, StateRecurrence{a, b, x}, shape);
  return x;
}

}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(scan_fwd)
WC_DEFINE_OPERATOR(scan_seq_fwd)
WC_DEFINE_OPERATOR(scan_step)
