#include "tests/plain/network.cuh"

namespace plain {
namespace {

template <typename Args>
bool trunk_sizes_valid(const Args& p) {
  return natural(p.batch, p.in_dim, p.dim1, p.dim2, p.out_dim);
}

/// The tensors that both passes of the trunk name.
template <typename Args>
bool trunk_tensors_present(const Args& p) {
  return given(p.x, p.batch, p.in_dim) && given(p.w2, p.dim1, p.dim2) &&
         given(p.w3, p.dim2, p.out_dim) && given(p.h1, p.batch, p.dim1) &&
         given(p.h2, p.batch, p.dim2);
}

template <typename Args>
Inspection inspect_head(const Args& p, bool others_present) {
  return {.valid = natural(p.batch, p.in_dim, p.hidden) && p.classes >= 1,
          .present = others_present && given(p.h, p.batch, p.in_dim) &&
                     given(p.w1, p.hidden, p.in_dim) && given(p.w2, p.hidden) &&
                     given(p.act, p.batch, p.hidden) && given(p.probs, p.batch)};
}

/// The gradients of a dense layer's weights and bias.
void layer_gradients(const float* input, const float* d_z, float* d_w, float* d_b, int64_t batch,
                     int64_t fan_in, int64_t fan_out, cudaStream_t stream) {
  multiply({d_w, fan_in, batch, fan_out, transposed(input, fan_in), row_major(d_z, fan_out)},
           stream);
  sum_axis(d_z, d_b, 1, batch, fan_out, stream);
}

__device__ float logit_error(const wc_head_bwd_args& p, int64_t row, int64_t c) {
  return p.probs[row * p.classes + c] - (p.labels[row] == c ? 1.0f : 0.0f);
}

/// Sums term(row) over the labelled rows, and divides by their number only then.
template <typename Term>
__device__ float labelled_mean(const wc_head_bwd_args& p, Term term) {
  bool any = false;
  const float total = sum(p.batch, [&](int64_t row) {
    if (!is_labelled(p, row)) return 0.0f;
    any = true;
    return term(row);
  });
  return any ? total * per_row(p) : 0.0f;
}

}  // namespace

void multiply(const Product& p, cudaStream_t stream) {
  for_each(p.rows, p.cols, stream, [=] __device__(int64_t row, int64_t col) {
    finish(p, row, col,
           dot(p.depth, p.left.data + row * p.left.row_stride, p.left.col_stride,
               p.right.data + col * p.right.col_stride, p.right.row_stride));
  });
}

Inspection inspect(const wc_trunk_fwd_args& p) {
  return {.valid = trunk_sizes_valid(p),
          .present = trunk_tensors_present(p) && given(p.w1, p.in_dim, p.dim1) &&
                     given(p.b1, p.dim1) && given(p.b2, p.dim2) && given(p.b3, p.out_dim) &&
                     given(p.y, p.batch, p.out_dim)};
}

void run(const wc_trunk_fwd_args& p, float*, cudaStream_t stream) {
  trunk_layers(p, stream, multiply);
}

Inspection inspect(const wc_trunk_bwd_args& p) {
  return {.valid = trunk_sizes_valid(p),
          .present = trunk_tensors_present(p) && given(p.d_y, p.batch, p.out_dim) &&
                     given(p.d_w1, p.in_dim, p.dim1) && given(p.d_b1, p.dim1) &&
                     given(p.d_w2, p.dim1, p.dim2) && given(p.d_b2, p.dim2) &&
                     given(p.d_w3, p.dim2, p.out_dim) && given(p.d_b3, p.out_dim),
          .scratch_floats = elements(p.batch, p.dim1) + elements(p.batch, p.dim2)};
}

Product upper_layer_gradients(const wc_trunk_bwd_args& p, float* scratch, cudaStream_t stream) {
  float* d_z2 = scratch + p.batch * p.dim1;
  multiply({d_z2, p.batch, p.out_dim, p.dim2, row_major(p.d_y, p.out_dim),
            transposed(p.w3, p.out_dim), nullptr, false, p.h2},
           stream);
  layer_gradients(p.h2, p.d_y, p.d_w3, p.d_b3, p.batch, p.dim2, p.out_dim, stream);
  layer_gradients(p.h1, d_z2, p.d_w2, p.d_b2, p.batch, p.dim1, p.dim2, stream);
  return {scratch, p.batch, p.dim2, p.dim1, row_major(d_z2, p.dim2), transposed(p.w2, p.dim2),
          nullptr, false,   p.h1};
}

void first_layer_gradients(const wc_trunk_bwd_args& p, const float* d_z1, cudaStream_t stream) {
  layer_gradients(p.x, d_z1, p.d_w1, p.d_b1, p.batch, p.in_dim, p.dim1, stream);
}

void run(const wc_trunk_bwd_args& p, float* scratch, cudaStream_t stream) {
  const Product d_z1 = upper_layer_gradients(p, scratch, stream);
  multiply(d_z1, stream);
  first_layer_gradients(p, d_z1.out, stream);
}

Inspection inspect(const wc_head_fwd_args& p) {
  return inspect_head(p, given(p.b1, p.hidden) && given(p.b2) && given(p.logits, p.batch));
}

void head_logits(const wc_head_fwd_args& p, cudaStream_t stream) {
  multiply({p.act, p.batch, p.in_dim, p.hidden, row_major(p.h, p.in_dim),
            transposed(p.w1, p.in_dim), p.b1, true},
           stream);
  multiply({p.logits, p.batch, p.hidden, p.classes, row_major(p.act, p.hidden),
            transposed(p.w2, p.hidden), p.b2},
           stream);
}

void run(const wc_head_fwd_args& p, float*, cudaStream_t stream) {
  head_logits(p, stream);
  for_each(p.batch, stream, [=] __device__(int64_t row) {
    softmax(p.logits + row * p.classes, p.probs + row * p.classes, p.classes, -INFINITY);
  });
}

Inspection inspect(const wc_head_loss_args& p) {
  return {.valid = natural(p.batch) && p.classes >= 1,
          .present = given(p.probs, p.batch) && given(p.labels, p.batch) && given(p.loss) &&
                     given(p.valid_count)};
}

void run(const wc_head_loss_args& p, float*, cudaStream_t stream) {
  for_each(1, stream, [=] __device__(int64_t) {
    average_loss(p, [&](int64_t row) {
      return is_labelled(p, row) ? surprise(p.probs[row * p.classes + p.labels[row]]) : 0.0f;
    });
  });
}

Inspection inspect(const wc_head_bwd_args& p) {
  Inspection call = inspect_head(p, given(p.labels, p.batch) && given(p.valid_count) &&
                                        given(p.d_w1, p.hidden, p.in_dim) &&
                                        given(p.d_b1, p.hidden) && given(p.d_w2, p.hidden) &&
                                        given(p.d_b2) && given(p.d_h, p.batch, p.in_dim));
  call.scratch_floats = elements(p.batch, p.hidden);
  return call;
}

void head_parameter_gradients(const wc_head_bwd_args& p, float* d_z, cudaStream_t stream) {
  for_each(p.batch, p.hidden, stream, [=] __device__(int64_t row, int64_t j) {
    if (!is_labelled(p, row)) return;
    const float d_act =
        sum(p.classes, [&](int64_t c) { return logit_error(p, row, c) * p.w2[c * p.hidden + j]; });
    d_z[row * p.hidden + j] = d_act * elu_slope(p.act[row * p.hidden + j]);
  });
  // The column after a weight's last is its bias, whose input is 1.
  for_each(p.classes, p.hidden + 1, stream, [=] __device__(int64_t c, int64_t j) {
    const bool bias = j == p.hidden;
    (bias ? p.d_b2[c] : p.d_w2[c * p.hidden + j]) = labelled_mean(p, [&](int64_t row) {
      return logit_error(p, row, c) * (bias ? 1.0f : p.act[row * p.hidden + j]);
    });
  });
  for_each(p.hidden, p.in_dim + 1, stream, [=] __device__(int64_t j, int64_t i) {
    const bool bias = i == p.in_dim;
    (bias ? p.d_b1[j] : p.d_w1[j * p.in_dim + i]) = labelled_mean(p, [&](int64_t row) {
      return d_z[row * p.hidden + j] * (bias ? 1.0f : p.h[row * p.in_dim + i]);
    });
  });
}

void run(const wc_head_bwd_args& p, float* scratch, cudaStream_t stream) {
  head_parameter_gradients(p, scratch, stream);
  for_each(p.batch, p.in_dim, stream, [=] __device__(int64_t row, int64_t i) {
    p.d_h[row * p.in_dim + i] =
        is_labelled(p, row) ? head_input_gradient(p, scratch, row, i) : 0.0f;
  });
}

}  // namespace plain
