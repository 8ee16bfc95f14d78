// The scan of one sample inside one block, for shapes whose gates and states fit shared memory.
#pragma once

#include "activations.cuh"
#include "operator.cuh"
#include "tile_copy.cuh"

namespace warpcheck::kernels {

constexpr int kTileSteps = 96;
constexpr int kTileState = kWarp;

struct ScanShape {
  int64_t n;
  int64_t steps;
  int64_t hidden;
  int64_t state;

  template <typename Args>
  static ScanShape of(const Args& p) {
    return {.n = p.n, .steps = p.steps, .hidden = p.hidden, .state = p.state};
  }

  /// Whether one block for each sample is a good split: a sample fits the tile, is not a mere
  /// handful of elements, and has few enough channels for one block to walk.
  bool suits_tile() const {
    constexpr int64_t kMinElements = 64;
    constexpr int64_t kMaxHidden = 4096;
    return steps <= kTileSteps && state <= kTileState && steps * state >= kMinElements &&
           hidden <= kMaxHidden;
  }
};

/// The inputs that all four whole-sequence scans have.
template <typename Args>
Validation validate_scan(const Args& p) {
  return Validation()
      .tensors(Pointers{p.a, p.b}, Shape{p.n, p.steps, p.state})
      .tensors(Pointers{p.w}, Shape{p.hidden, p.state});
}

/// value -> gate * value + input.
struct Link {
  float gate;
  float input;

  __device__ float operator()(float value) const { return fmaf(gate, value, input); }

  __device__ Link then(const Link& next) const { return {next.gate * gate, next(input)}; }
};

/// A recurrence of kTileSteps from 0, over a block of kThreads. A lane has one state, and each warp
/// a run of neighbouring steps: sequential within a run, a prefix scan across runs.
template <int kThreads = kBlock>
struct StepRun {
  static constexpr int kWarps = kThreads / kWarp;
  static constexpr int kSteps = kTileSteps / kWarps;

  Link links[kSteps];

  __device__ static int position(int i) { return warp_id() * kSteps + i; }

  /// Replaces each input by the value after its step. The whole block calls; two calls need a
  /// barrier between them.
  __device__ void solve() {
    __shared__ Link of_warp[kWarps][kTileState];
    Link whole = links[0];
#pragma unroll
    for (int i = 1; i < kSteps; ++i) whole = whole.then(links[i]);
    of_warp[warp_id()][lane_id()] = whole;
    __syncthreads();
    float value = 0.0f;
#pragma unroll
    for (int warp = 0; warp < kWarps - 1; ++warp) {
      if (warp < warp_id()) value = of_warp[warp][lane_id()](value);
    }
#pragma unroll
    for (int i = 0; i < kSteps; ++i) links[i].input = value = links[i](value);
  }
};

/// The states of one sample. Past `state` they are 0, and past `steps` of no use.
template <int kThreads = kBlock>
class SampleScan {
  using Run = StepRun<kThreads>;

 public:
  /// Starts the loads.
  template <typename Args>
  __device__ SampleScan(const Args& p, int64_t sample) {
    const int state = static_cast<int>(p.state);
    const int steps = lane_id() < state ? static_cast<int>(p.steps) - Run::position(0) : 0;
    const int64_t first = (sample * p.steps + Run::position(0)) * state + lane_id();
#pragma unroll
    for (int i = 0; i < Run::kSteps; ++i) {
      run_.links[i] = {};
      if (i < steps) run_.links[i] = {p.a[first + i * state], p.b[first + i * state]};
    }
  }

  /// Calls keep(t, gate, x) for this thread's steps, and then waits for the block.
  template <typename Keep>
  __device__ void finish(Keep keep) {
#pragma unroll
    for (int i = 0; i < Run::kSteps; ++i)
      run_.links[i].gate = branchless_sigmoid(run_.links[i].gate);
    run_.solve();
#pragma unroll
    for (int i = 0; i < Run::kSteps; ++i)
      keep(Run::position(i), run_.links[i].gate, run_.links[i].input);
    __syncthreads();
  }

 private:
  Run run_;
};

using StepTile = float[kTileSteps][kTileState];

struct alignas(kPackBytes) SampleTile {
  StepTile gate;
  StepTile x;

  __device__ void fill(SampleScan<>& scan) {
    scan.finish([&](int t, float step_gate, float step_x) {
      gate[t][lane_id()] = step_gate;
      x[t][lane_id()] = step_x;
    });
  }
};

}  // namespace warpcheck::kernels
