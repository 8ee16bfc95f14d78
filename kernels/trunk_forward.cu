#include "chain.cuh"
#include "operator.cuh"

namespace warpcheck::kernels {
namespace {

Validation validate(const wc_trunk_fwd_args& p) {
  return Validation()
      .tensors({p.x}, {p.batch, p.in_dim})
      .tensors({p.w1}, {p.in_dim, p.dim1})
      .tensors({p.b1}, {p.dim1})
      .tensors({p.w2}, {p.dim1, p.dim2})
      .tensors({p.b2}, {p.dim2})
      .tensors({p.w3}, {p.dim2, p.out_dim})
      .tensors({p.b3}, {p.out_dim})
      .tensors({p.h1}, {p.batch, p.dim1})
      .tensors({p.h2}, {p.batch, p.dim2})
      .tensors({p.y}, {p.batch, p.out_dim});
}

/// h1 = elu(x w1 + b1), h2 = elu(h1 w2 + b2), y = h2 w3 + b3.
///
/// Launch:    a chain of three products, with the biases and the activations in their epilogues.
/// Reference: reference::trunk_fwd
void enqueue(Queue& queue, const wc_trunk_fwd_args& p) {
  const auto layer = [&](const float* input, int64_t fan_in, const float* weights, float* output,
                         int64_t fan_out, const Epilogue& epilogue) {
    return dense_product(Transposed::neither, input, weights, output, p.batch, fan_out, fan_in,
                         epilogue);
  };
  enqueue_chain(queue, Transposed::neither,
                {layer(p.x, p.in_dim, p.w1, p.h1, p.dim1, {.bias = p.b1, .apply_elu = true}),
                 layer(p.h1, p.dim1, p.w2, p.h2, p.dim2, {.bias = p.b2, .apply_elu = true}),
                 layer(p.h2, p.dim2, p.w3, p.y, p.out_dim, {.bias = p.b3})});
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(trunk_fwd)
