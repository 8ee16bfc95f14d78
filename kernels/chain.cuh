// Dense layers that feed each other.
#pragma once

#include "gemm.cuh"

namespace warpcheck::kernels {

/// Up to kMaxProducts products of dense matrices, each with the C of the one before as its A, in
/// one launch if their shapes and the device suit it. A forward pass is Transposed::neither, with a
/// bias and perhaps elu. A backward pass is Transposed::b, with `elu_output`.
void enqueue_chain(Queue& queue, Transposed transposed, std::initializer_list<Product> products);

}  // namespace warpcheck::kernels
