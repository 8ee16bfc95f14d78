#pragma once

#include <vector>
#include "reference/trunk_backward.hpp"

namespace warpcheck::reference {

/// The rows that a label in [0, classes) leaves unmasked.
inline std::vector<Index> valid_rows(const Integers& labels, Index classes) {
  std::vector<Index> rows;
  for (Index row = 0; row < labels.size(); ++row) {
    if (labels(row) >= 0 && labels(row) < classes) rows.push_back(row);
  }
  return rows;
}

template <typename S>
Matrix<S> rows_of(const Matrix<S>& matrix, const std::vector<Index>& rows) {
  Matrix<S> kept(rows.size(), matrix.cols());
  for (Index k = 0; k < kept.rows(); ++k) kept.row(k) = matrix.row(rows[k]);
  return kept;
}

template <typename S>
S head_loss(const Matrix<S>& probs, const Integers& labels) {
  const std::vector<Index> rows = valid_rows(labels, probs.cols());
  S total(0);
  for (const Index row : rows) total -= log(maximum(probs(row, labels(row)), S(0x1p-126)));
  return rows.empty() ? total : total / S(rows.size());
}

template <typename S>
struct HeadGradients {
  Matrix<S> d_w1, d_b1, d_w2, d_b2, d_h;
};

template <typename S>
HeadGradients<S> head_bwd(const Matrix<S>& h, const Matrix<S>& w1, const Matrix<S>& w2,
                          const Matrix<S>& act, const Matrix<S>& probs, const Integers& labels,
                          const S& valid_count) {
  const std::vector<Index> rows = valid_rows(labels, probs.cols());
  Matrix<S> errors = rows_of(probs, rows);
  for (Index k = 0; k < errors.rows(); ++k) errors(k, labels(rows[k])) -= 1;
  const Matrix<S> d_logits =
      each(errors, [&](const S& error) { return error / maximum(valid_count, S(1)); });

  const Matrix<S> valid_act = rows_of(act, rows);
  const Matrix<S> d_z = through_elu(matmul(d_logits, w2), valid_act), valid_d_h = matmul(d_z, w1);
  Matrix<S> d_h = Matrix<S>::Zero(h.rows(), h.cols());
  for (Index k = 0; k < valid_d_h.rows(); ++k) d_h.row(rows[k]) = valid_d_h.row(k);
  return {matmul(d_z.transpose(), rows_of(h, rows)), column_sums(d_z),
          matmul(d_logits.transpose(), valid_act), column_sums(d_logits), d_h};
}

}  // namespace warpcheck::reference
