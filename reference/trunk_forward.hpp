#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

/// x·w + bias
template <typename S, typename Weights>
Matrix<S> dense(const Matrix<S>& x, const Weights& w, const Matrix<S>& bias) {
  return add_to_rows(matmul(x, w), bias);
}

template <typename S, typename Weights>
Matrix<S> dense_elu(const Matrix<S>& x, const Weights& w, const Matrix<S>& bias) {
  return each(dense(x, w, bias), [](const S& z) { return elu(z); });
}

}  // namespace warpcheck::reference
