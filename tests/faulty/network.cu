#include "tests/faulty/fault.cuh"
#include "tests/plain/network.cuh"

namespace faulty {
namespace {

/// Keeps ten bits of the fraction.
__device__ float to_tf32(float x) {
  return isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffU) : x;
}

void multiply_deep_in_tf32(const Product& p, cudaStream_t stream) {
  if (p.depth < 128) return multiply(p, stream);
  for_each(p.rows, p.cols, stream, [=] __device__(int64_t row, int64_t col) {
    finish(p, row, col, sum(p.depth, [&](int64_t k) {
             return to_tf32(p.left.data[row * p.left.row_stride + k * p.left.col_stride]) *
                    to_tf32(p.right.data[k * p.right.row_stride + col * p.right.col_stride]);
           }));
  });
}

}  // namespace

CORRECT(trunk_fwd)

/// A layer with 128 inputs or more rounds its operands to TF32, as a tensor core does.
/// Trigger: a long sum with few terms that are not zero; a dense one hides it in its bound.
FAULT(tf32_operands, trunk_fwd) { trunk_layers(p, stream, multiply_deep_in_tf32); }

/// The first layer alone takes the slope of ELU as e^h, as if h were its input.
/// Trigger: d_w1 or d_b1 compared, with h1 well below 0.
FAULT(first_layer_elu_slope, trunk_bwd) {
  Product d_z1 = upper_layer_gradients(p, scratch, stream);
  d_z1.saved = nullptr;
  multiply(d_z1, stream);
  for_each(p.batch * p.dim1, stream,
           [=] __device__(int64_t k) { d_z1.out[k] *= p.h1[k] > 0 ? 1.0f : expf(p.h1[k]); });
  first_layer_gradients(p, d_z1.out, stream);
}

/// After the six right gradients, the first layer's is also added to x, through the stop-gradient.
/// Trigger: the inputs compared after the call.
FAULT(gradient_written_to_x, trunk_bwd) {
  run(p, scratch, stream);
  for_each(p.batch, p.in_dim, stream, [=] __device__(int64_t row, int64_t i) {
    const_cast<float*>(p.x)[row * p.in_dim + i] += sum_of(scratch + row * p.dim1, p.dim1);
  });
}

/// The softmax's running maximum starts at 0. Trigger: a row whose logits are all below -88.
FAULT(softmax_peak_starts_at_zero, head_fwd) {
  head_logits(p, stream);
  for_each(p.batch, stream, [=] __device__(int64_t row) {
    softmax(p.logits + row * p.classes, p.probs + row * p.classes, p.classes, 0.0f);
  });
}

/// A row is masked by multiplying its loss by 0. Trigger: NaN in a masked row.
FAULT(masks_by_multiplying, head_loss) {
  for_each(1, stream, [=] __device__(int64_t) {
    average_loss(p, [&](int64_t row) {
      const bool labelled = is_labelled(p, row);
      const float loss = surprise(p.probs[row * p.classes + (labelled ? p.labels[row] : 0)]);
      return loss * (labelled ? 1.0f : 0.0f);
    });
  });
}

/// A masked row returns early, and leaves its d_h as it was. Trigger: a masked row, and an output
/// that is not zeroed first.
FAULT(masked_rows_unwritten, head_bwd) {
  head_parameter_gradients(p, scratch, stream);
  for_each(p.batch, p.in_dim, stream, [=] __device__(int64_t row, int64_t i) {
    if (is_labelled(p, row)) p.d_h[row * p.in_dim + i] = head_input_gradient(p, scratch, row, i);
  });
}

}  // namespace faulty
