#include "chain.cuh"
#include "operator.cuh"

namespace warpcheck::kernels {
namespace {

Validation validate(const wc_trunk_bwd_args& p) {
  return Validation()
      .tensors({p.x}, {p.batch, p.in_dim})
      .tensors({p.h1}, {p.batch, p.dim1})
      .tensors({p.h2}, {p.batch, p.dim2})
      .tensors({p.d_y}, {p.batch, p.out_dim})
      .tensors({p.d_w1}, {p.in_dim, p.dim1})
      .tensors({p.d_b1}, {p.dim1})
      .tensors({p.w2, p.d_w2}, {p.dim1, p.dim2})
      .tensors({p.d_b2}, {p.dim2})
      .tensors({p.w3, p.d_w3}, {p.dim2, p.out_dim})
      .tensors({p.d_b3}, {p.out_dim});
}

/// The gradients of the trunk's weights and biases.
///
/// The chain stops at the first layer: x belongs to an encoder that this loss must not train.
///
/// Launch:    two products carry the gradient back to the pre-activations, which live in scratch.
///            One more launch takes all six parameter gradients.
/// Reference: reference::trunk_bwd
void enqueue(Queue& queue, const wc_trunk_bwd_args& p) {
  const auto through_layer = [&](const float* d_output, int64_t fan_out, const float* weights,
                                 const float* input, int64_t fan_in, float* d_preactivation) {
    return dense_product(Transposed::b, d_output, weights, d_preactivation, p.batch, fan_in,
                         fan_out, {.elu_output = input});
  };
  const auto parameters = [&](const float* input, int64_t fan_in, const float* d_output,
                              int64_t fan_out, float* d_weights, float* d_bias) {
    Product product =
        dense_product(Transposed::a, input, d_output, d_weights, fan_in, fan_out, p.batch);
    product.sums_columns = true;
    product.column_sums = d_bias;
    return product;
  };
  auto* d_z2 = queue.scratch<float>(p.batch * p.dim2);
  auto* d_z1 = queue.scratch<float>(p.batch * p.dim1);
  enqueue_chain(queue, Transposed::b,
                {through_layer(p.d_y, p.out_dim, p.w3, p.h2, p.dim2, d_z2),
                 through_layer(d_z2, p.dim2, p.w2, p.h1, p.dim1, d_z1)});
  enqueue_weight_gradients(queue, {parameters(p.x, p.in_dim, d_z1, p.dim1, p.d_w1, p.d_b1),
                                   parameters(p.h1, p.dim1, d_z2, p.dim2, p.d_w2, p.d_b2),
                                   parameters(p.h2, p.dim2, p.d_y, p.out_dim, p.d_w3, p.d_b3)});
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(trunk_bwd)
