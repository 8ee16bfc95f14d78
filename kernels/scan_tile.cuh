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

using StepTile = float[kTileSteps][kTileState];

/// Columns past `state` hold x = 0; rows past `steps` hold nothing of use.
struct alignas(kPackBytes) SampleTile {
  StepTile gate;
  StepTile x;

  /// Starts to fetch a and b of one sample. All kThreads of the block call.
  template <int kThreads = kBlock, typename Args>
  __device__ void start_copy(const Args& p, int64_t sample) {
    const int64_t first = sample * p.steps * p.state;
    start_tile_copy<kTileState, kThreads>(gate, {p.a + first, p.state, p.steps, p.state});
    start_tile_copy<kTileState, kThreads>(x, {p.b + first, p.state, p.steps, p.state});
  }

  /// Turns a into gates and b into states. All kThreads call, and on return see the tile and
  /// every other copy that was started. The sigmoids are the costly part and run in parallel; the
  /// recurrence is one FMA a step, so one warp walks it in order.
  template <int kThreads = kBlock>
  __device__ void scan(int steps) {
    finish_tile_copies();
#pragma unroll 1
    for (unsigned at = threadIdx.x * 4; at < steps * kTileState; at += kThreads * 4) {
      float* four = &gate[at / kTileState][at % kTileState];
      Float4 values = load_pack<4>(four);
#pragma unroll
      for (int e = 0; e < 4; ++e) values[e] = sigmoid(values[e]);
      store_shared(four, values);
    }
    __syncthreads();
    if (warp_id() == 0) walk(steps, lane_id());
    __syncthreads();
  }

 private:
  __device__ void walk(int steps, int s) {
    constexpr int kBatch = 16;  // Steps whose operands are read before the first is needed.
    static_assert(kTileSteps % kBatch == 0);
    float state = 0.0f;
#pragma unroll 1
    for (int first = 0; first < steps; first += kBatch) {
      float gates[kBatch];
      float inputs[kBatch];
#pragma unroll
      for (int t = 0; t < kBatch; ++t) {
        gates[t] = gate[first + t][s];
        inputs[t] = x[first + t][s];
      }
#pragma unroll
      for (int t = 0; t < kBatch; ++t) x[first + t][s] = state = fmaf(gates[t], state, inputs[t]);
    }
  }
};

}  // namespace warpcheck::kernels
