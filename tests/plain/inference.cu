#include "tests/plain/inference.cuh"

namespace plain {

Inspection inspect(const wc_gated_rms_norm_args& p) {
  return {.valid = natural(p.rows, p.width) && p.groups >= 1 && p.width % p.groups == 0 &&
                   p.gate_stride >= p.width && p.epsilon > 0 && is_finite(p.epsilon),
          .present = given(p.gate, p.rows, p.gate_stride) && given(p.x, p.rows, p.width) &&
                     given(p.weight, p.width) && given(p.y, p.rows, p.width)};
}

void run(const wc_gated_rms_norm_args& p, float*, cudaStream_t stream) {
  if (p.width == 0) return;
  for_each(p.rows, p.groups, stream, [=] __device__(int64_t row, int64_t g) {
    const NormGroup group(p, row, g);
    group.write(group.sum_squares());
  });
}

Inspection inspect(const wc_moe_route_args& p) {
  return {
      .valid = natural(p.rows, p.width) && p.topk >= 1 && p.topk <= p.experts && is_finite(p.scale),
      .present = given(p.x, p.rows, p.width) && given(p.w, p.width) && given(p.bias) &&
                 given(p.indices, p.rows) && given(p.weights, p.rows) && given(p.scores, p.rows),
      .core = p.width > 0 && p.width % 256 == 0 && p.experts <= 512 && p.topk <= 32};
}

void score_experts(const wc_moe_route_args& p, cudaStream_t stream) {
  for_each(p.rows, p.experts, stream, [=] __device__(int64_t row, int64_t expert) {
    p.scores[row * p.experts + expert] = sigmoid(sum(p.width, [&](int64_t k) {
      return widen(p.x[row * p.width + k]) * widen(p.w[expert * p.width + k]);
    }));
  });
}

void weigh_experts(const wc_moe_route_args& p, cudaStream_t stream) {
  for_each(p.rows, p.topk, stream, [=] __device__(int64_t row, int64_t rank) {
    const auto chosen = [&](int64_t k) {
      return p.scores[row * p.experts + p.indices[row * p.topk + k]];
    };
    p.weights[row * p.topk + rank] =
        p.scale * chosen(rank) * reciprocal(sum(p.topk, chosen) + 1e-20f);
  });
}

void run(const wc_moe_route_args& p, float*, cudaStream_t stream) {
  score_experts(p, stream);
  choose_experts(p, stream, BestFirst{});
  weigh_experts(p, stream);
}

Inspection inspect(const wc_relu_squared_args& p) {
  return {.valid = natural(p.count), .present = given(p.x, p.count) && given(p.y, p.count)};
}

void run(const wc_relu_squared_args& p, float*, cudaStream_t stream) {
  for_each(p.count, stream, [=] __device__(int64_t k) { p.y[k] = relu_squared(p.x[k]); });
}

}  // namespace plain
