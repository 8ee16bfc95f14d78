#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

/// `w` is a Matrix or a Factor.
template <typename S>
Matrix<S> expert_scores(const Matrix<S>& x, const auto& w) {
  return each(matmul(x, w.transpose()), [](const S& z) { return sigmoid(z); });
}

/// The bias steers the choice, and nothing else.
template <typename S>
Matrix<S> expert_keys(Matrix<S> scores, const Matrix<S>& bias) {
  for (Index k = 0; k < scores.size(); ++k)
    scores(k) = float32_sum(scores(k), bias(k % scores.cols()));
  return scores;
}

template <typename S>
Matrix<S> expert_weights(const Matrix<S>& scores, const Integers& chosen, const S& scale) {
  Matrix<S> weights(chosen.rows(), chosen.cols());
  for (Index row = 0; row < chosen.rows(); ++row) {
    S total(1e-20);
    for (Index k = 0; k < chosen.cols(); ++k) total += scores(row, chosen(row, k));
    for (Index k = 0; k < chosen.cols(); ++k)
      weights(row, k) = scale * scores(row, chosen(row, k)) / total;
  }
  return weights;
}

}  // namespace warpcheck::reference
