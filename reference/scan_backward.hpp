#pragma once

#include "reference/scan_forward.hpp"

namespace warpcheck::reference {

template <typename S>
struct ScanGradients {
  Matrix<S> d_a, d_b, d_w, d_residual;
};

/// Runs the scan backwards. `drive` is what each step's output sends to its state: Σⱼ
/// d_y[j]·w[j,s].
///
///     d_b[t] = gate[t+1]·d_b[t+1] + drive[t]        d_a[t] = d_b[t]·x[t−1]·gate[t]·(1 − gate[t])
template <typename S>
ScanGradients<S> scan_adjoint(const Matrix<S>& gates, const Matrix<S>& x, const Matrix<S>& drive,
                              Index steps, Index hidden) {
  ScanGradients<S> out{Matrix<S>(x.rows(), x.cols()), Matrix<S>(x.rows(), x.cols())};
  Matrix<S> later_gates = Matrix<S>::Zero(steps, x.cols()), reversed(steps, x.cols());
  for (Index first = 0; first < x.rows(); first += steps) {
    const Index last = first + steps - 1;
    for (Index back = 0; back < steps; ++back) {
      reversed.row(back) = drive.row(last - back);
      if (back > 0) later_gates.row(back) = gates.row(last - back + 1);
    }
    const Matrix<S> adjoint = recurrence(later_gates, reversed, hidden);
    for (Index row = first; row <= last; ++row) {
      for (Index s = 0; s < x.cols(); ++s) {
        const S &gate = gates(row, s), &d_x = adjoint(last - row, s);
        const S d_a = d_x * (row == first ? S(0) : x(row - 1, s)) * (gate * (1 - gate));
        out.d_a(row, s) = row == first || hidden == 0 ? or_left_out(d_a) : d_a;
        out.d_b(row, s) = hidden == 0 ? or_left_out(d_x) : d_x;
      }
    }
  }
  return out;
}

template <typename S>
ScanGradients<S> scan_seq_bwd(const Matrix<S>& a, const Matrix<S>& b, const Matrix<S>& w,
                              const Matrix<S>& d_y, Index n, Index steps) {
  const Matrix<S> gates = scan_gates(a), x = scan_states(gates, b, steps);
  ScanGradients<S> out = scan_adjoint(gates, x, matmul(d_y, w), steps, w.rows());
  out.d_w = matmul(d_y.transpose(), x);
  out.d_residual = Matrix<S>::Zero(n, w.rows());
  for (Index row = 0; row < d_y.rows(); ++row) out.d_residual.row(row / steps) += d_y.row(row);
  return out;
}

template <typename S>
ScanGradients<S> scan_bwd(const Matrix<S>& a, const Matrix<S>& b, const Matrix<S>& w,
                          const Matrix<S>& d_y, Index n, Index steps) {
  const Matrix<S> gates = scan_gates(a), x = scan_states(gates, b, steps),
                  last_drive = matmul(d_y, w);
  Matrix<S> drive = Matrix<S>::Zero(x.rows(), x.cols());
  for (Index i = 0; i < n && steps > 0; ++i) drive.row(i * steps + steps - 1) = last_drive.row(i);
  ScanGradients<S> out = scan_adjoint(gates, x, drive, steps, w.rows());
  out.d_w = matmul(d_y.transpose(), last_states(x, n, steps));
  if (steps == 0) out.d_w = each(out.d_w, or_left_out<S>);
  out.d_residual = d_y;
  return out;
}

}  // namespace warpcheck::reference
