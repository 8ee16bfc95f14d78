#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

template <typename S>
Matrix<S> scan_gates(const Matrix<S>& a) {
  return each(a, [](const S& z) { return sigmoid(z); });
}

/// x[i,t] = gate[i,t]·x[i,t−1] + b[i,t], with a row for each sample and step.
template <typename S>
Matrix<S> scan_states(const Matrix<S>& gates, const Matrix<S>& b, Index steps) {
  Matrix<S> x(b.rows(), b.cols());
  for (Index first = 0; first < x.rows(); first += steps) {
    x.middleRows(first, steps) = recurrence(Matrix<S>(gates.middleRows(first, steps)),
                                            Matrix<S>(b.middleRows(first, steps)));
  }
  return x;
}

/// Each sample's row after its last step: the initial zeros, if there are no steps.
template <typename S>
Matrix<S> last_states(const Matrix<S>& x, Index n, Index steps) {
  Matrix<S> last = Matrix<S>::Zero(n, x.cols());
  for (Index i = 0; i < n && steps > 0; ++i) last.row(i) = x.row(i * steps + steps - 1);
  return last;
}

/// A product with the initial state, which an implementation may form or leave out. The two differ
/// only where the other factor is not finite.
template <typename S>
S or_left_out(const S& product) {
  return either(product, S(0));
}

/// y[i,t,j] = residual[i,j] + Σₛ w[j,s]·x[i,t,s]
template <typename S>
Matrix<S> scan_seq_fwd(const Matrix<S>& a, const Matrix<S>& b, const Matrix<S>& w,
                       const Matrix<S>& residual, Index steps) {
  Matrix<S> y = matmul(scan_states(scan_gates(a), b, steps), w.transpose());
  for (Index row = 0; row < y.rows(); ++row) y.row(row) += residual.row(row / steps);
  return y;
}

/// The last step of `scan_seq_fwd`.
template <typename S>
Matrix<S> scan_fwd(const Matrix<S>& a, const Matrix<S>& b, const Matrix<S>& w,
                   const Matrix<S>& residual, Index steps) {
  const Matrix<S> x = last_states(scan_states(scan_gates(a), b, steps), residual.rows(), steps);
  const Matrix<S> readout = matmul(x, w.transpose());
  return residual + (steps == 0 ? each(readout, or_left_out<S>) : readout);
}

/// x[i,j,s] ← σ(a[i,s])·x[i,j,s] + b[i,s]
template <typename S>
void scan_step(const Matrix<S>& a, const Matrix<S>& b, Matrix<S>& x, Index hidden) {
  const Matrix<S> gates = scan_gates(a);
  for (Index row = 0; row < x.rows(); ++row) {
    for (Index s = 0; s < x.cols(); ++s)
      x(row, s) = gates(row / hidden, s) * x(row, s) + b(row / hidden, s);
  }
}

/// y[i,j] = residual[i,j] + Σₛ w[j,s]·x[i,j,s]
template <typename S>
Matrix<S> scan_step_readout(const Matrix<S>& x, const Matrix<S>& w, const Matrix<S>& residual) {
  Matrix<S> y = residual;
  for (Index row = 0; row < x.rows(); ++row) {
    for (Index s = 0; s < x.cols(); ++s) y(row) += w(row % w.rows(), s) * x(row, s);
  }
  return y;
}

}  // namespace warpcheck::reference
