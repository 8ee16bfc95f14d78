#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

/// `x` has a row for each outer and middle index.
template <typename S>
Matrix<S> axis_sum(const Matrix<S>& x, Index outer, Index axis) {
  Matrix<S> y = Matrix<S>::Zero(outer, x.cols());
  for (Index row = 0; row < x.rows(); ++row) y.row(row / axis) += x.row(row);
  return y;
}

template <typename S>
Matrix<S> row_sum(const Matrix<S>& x) {
  return x.rowwise().sum();
}

template <typename S>
Matrix<S> row_sum_squares(const Matrix<S>& x) {
  return x.cwiseProduct(x).rowwise().sum();
}

template <typename S>
S sum_of_squares(const Matrix<S>& x) {
  return x.cwiseProduct(x).sum();
}

/// Modulo 2³², as a signed number.
inline Integers wrapped_to_i32(const Integers& x) {
  return x.cast<std::int32_t>().cast<std::int64_t>();
}

}  // namespace warpcheck::reference
