#pragma once

#include "tests/plain/reduce.cuh"

namespace plain {

/// A matrix in memory, or its transpose.
struct Matrix {
  const float* data;
  int64_t row_stride, col_stride;
};

inline Matrix row_major(const float* data, int64_t cols) { return {data, cols, 1}; }
inline Matrix transposed(const float* data, int64_t cols) { return {data, 1, cols}; }

/// out [rows,cols] = left [rows,depth] * right [depth,cols], then each step that is asked for.
struct Product {
  float* out;
  int64_t rows, depth, cols;
  Matrix left, right;
  const float* bias = nullptr;   ///< Adds this to each row.
  bool elu = false;              ///< Applies ELU.
  const float* saved = nullptr;  ///< Multiplies by the slope of the ELU that gave these outputs.
};

__device__ inline float elu(float z) { return z > 0 ? z : expf(z) - 1.0f; }
__device__ inline float elu_slope(float output) { return output > 0 ? 1.0f : output + 1.0f; }

__device__ inline void finish(const Product& p, int64_t row, int64_t col, float value) {
  if (p.bias != nullptr) value += p.bias[col];
  if (p.elu) value = elu(value);
  if (p.saved != nullptr) value *= elu_slope(p.saved[row * p.cols + col]);
  p.out[row * p.cols + col] = value;
}

void multiply(const Product& p, cudaStream_t stream);

/// The three layers of trunk_fwd, each through apply(product, stream).
template <typename Apply>
void trunk_layers(const wc_trunk_fwd_args& p, cudaStream_t stream, Apply apply) {
  apply(Product{p.h1, p.batch, p.in_dim, p.dim1, row_major(p.x, p.in_dim), row_major(p.w1, p.dim1),
                p.b1, true},
        stream);
  apply(Product{p.h2, p.batch, p.dim1, p.dim2, row_major(p.h1, p.dim1), row_major(p.w2, p.dim2),
                p.b2, true},
        stream);
  apply(Product{p.y, p.batch, p.dim2, p.out_dim, row_major(p.h2, p.dim2),
                row_major(p.w3, p.out_dim), p.b3},
        stream);
}

/// The two halves of trunk_bwd. The first returns the product that joins them: it gives the
/// gradient before the first ELU, [batch,dim1], at the start of the scratch.
Product upper_layer_gradients(const wc_trunk_bwd_args& p, float* scratch, cudaStream_t stream);
void first_layer_gradients(const wc_trunk_bwd_args& p, const float* d_z1, cudaStream_t stream);

template <typename Args>
__device__ bool is_labelled(const Args& p, int64_t row) {
  return p.labels[row] >= 0 && p.labels[row] < p.classes;
}

__device__ inline float surprise(float probability) {
  return -logf(at_least(probability, 0x1p-126f));
}

/// head_loss, where row_loss(row) is 0 for a masked row.
template <typename RowLoss>
__device__ void average_loss(const wc_head_loss_args& p, RowLoss row_loss) {
  const float count = sum(p.batch, [&](int64_t row) { return int64_t{is_labelled(p, row)}; });
  *p.valid_count = count;
  *p.loss = count > 0 ? sum(p.batch, row_loss) * reciprocal(count) : 0.0f;
}

/// The steps of head_fwd before its softmax.
void head_logits(const wc_head_fwd_args& p, cudaStream_t stream);

/// Online softmax of one row. The running maximum starts at `peak`.
__device__ inline void softmax(const float* logits, float* probs, int64_t classes, float peak) {
  float total = 0;
  for (int64_t c = 0; c < classes; ++c) {
    if (logits[c] == -INFINITY) continue;  // It adds nothing, and would meet an equal peak.
    const float higher = fmaxf(peak, logits[c]);
    total = total * expf(peak - higher) + expf(logits[c] - higher);
    peak = higher;
  }
  for (int64_t c = 0; c < classes; ++c) probs[c] = expf(logits[c] - peak) * reciprocal(total);
}

/// The steps of head_bwd before d_h. Leaves in d_z [batch,hidden] the gradient before the ELU, for
/// labelled rows only and not yet divided by their number.
void head_parameter_gradients(const wc_head_bwd_args& p, float* d_z, cudaStream_t stream);

__device__ inline float per_row(const wc_head_bwd_args& p) {
  return reciprocal(at_least(*p.valid_count, 1.0f));
}

/// d_h[row,i] of a labelled row.
__device__ inline float head_input_gradient(const wc_head_bwd_args& p, const float* d_z,
                                            int64_t row, int64_t i) {
  return dot(p.hidden, d_z + row * p.hidden, 1, p.w1 + i, p.in_dim) * per_row(p);
}

}  // namespace plain
