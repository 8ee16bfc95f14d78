#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

/// Carries a gradient back through ELU. The slope comes from the saved output: 1, or h + 1.
template <typename S>
Matrix<S> through_elu(Matrix<S> gradient, const Matrix<S>& h) {
  for (Index k = 0; k < gradient.size(); ++k) gradient(k) *= select(h(k) > 0, S(1), h(k) + 1);
  return gradient;
}

template <typename S>
struct TrunkGradients {
  Matrix<S> d_w1, d_b1, d_w2, d_b2, d_w3, d_b3;
};

/// Stops at the first layer's weights: nothing flows back into `x`.
template <typename S>
TrunkGradients<S> trunk_bwd(const Matrix<S>& x, const Matrix<S>& w2, const Matrix<S>& w3,
                            const Matrix<S>& h1, const Matrix<S>& h2, const Matrix<S>& d_y) {
  const Matrix<S> d_z2 = through_elu(matmul(d_y, w3.transpose()), h2);
  const Matrix<S> d_z1 = through_elu(matmul(d_z2, w2.transpose()), h1);
  return {matmul(x.transpose(), d_z1), column_sums(d_z1),           matmul(h1.transpose(), d_z2),
          column_sums(d_z2),           matmul(h2.transpose(), d_y), column_sums(d_y)};
}

}  // namespace warpcheck::reference
