#pragma once

#include "tests/plain/common.cuh"

namespace plain {

inline bool is_finite(float x) { return x > -INFINITY && x < INFINITY; }

/// One group of one row of gated_rms_norm.
struct NormGroup {
  const wc_bf16* gate;
  const float* x;
  const float* weight;
  wc_bf16* y;
  int64_t size;
  float epsilon;

  __device__ NormGroup(const wc_gated_rms_norm_args& p, int64_t row, int64_t group)
      : size(p.width / p.groups), epsilon(p.epsilon) {
    gate = p.gate + row * p.gate_stride + group * size;
    x = p.x + row * p.width + group * size;
    weight = p.weight + group * size;
    y = p.y + row * p.width + group * size;
  }

  __device__ float gated(int64_t k) const { return x[k] * silu(widen(gate[k])); }

  __device__ float sum_squares() const {
    return sum(size, [&](int64_t k) { return square(gated(k)); });
  }

  __device__ float normalised(int64_t k, float squares) const {
    return gated(k) * rsqrtf(squares * reciprocal(size) + epsilon) * weight[k];
  }

  __device__ void write(float squares) const {
    for (int64_t k = 0; k < size; ++k) y[k] = to_bf16(normalised(k, squares));
  }
};

struct Expert {
  float key;
  int32_t id;
};

/// The router's total order: higher keys first, NaN last, and the lower id among equals.
struct BestFirst {
  __device__ bool operator()(Expert a, Expert b) const {
    if (isnan(a.key) != isnan(b.key)) return isnan(b.key);
    return isnan(a.key) || a.key == b.key ? a.id < b.id : a.key > b.key;
  }
};

__device__ inline Expert expert_of(const wc_moe_route_args& p, int64_t row, int32_t id) {
  return {p.scores[row * p.experts + id] + p.bias[id], id};
}

/// Each round takes the first expert that comes after the one before. `before` is a total order.
template <typename Order>
void choose_experts(const wc_moe_route_args& p, cudaStream_t stream, Order before) {
  for_each(p.rows, stream, [=] __device__(int64_t row) {
    Expert previous{};
    for (int64_t round = 0; round < p.topk; ++round) {
      Expert best{0, -1};
      for (int32_t id = 0; id < p.experts; ++id) {
        const Expert expert = expert_of(p, row, id);
        if (round > 0 && !before(previous, expert)) continue;
        if (best.id < 0 || before(expert, best)) best = expert;
      }
      p.indices[row * p.topk + round] = best.id;
      previous = best;
    }
  });
}

/// The steps of moe_route before and after the choice.
void score_experts(const wc_moe_route_args& p, cudaStream_t stream);
void weigh_experts(const wc_moe_route_args& p, cudaStream_t stream);

__device__ inline wc_bf16 relu_squared(wc_bf16 x) {
  return widen(x) > 0 ? to_bf16(square(widen(x))) : wc_bf16{0};
}

}  // namespace plain
