#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

/// y = z / √(mean of z² over the group + epsilon) · weight, for z = x·silu(gate).
template <typename S>
Matrix<S> gated_rms_norm(const Matrix<S>& gate, const Matrix<S>& x, const Matrix<S>& weight,
                         Index groups, const S& epsilon) {
  const Index group_width = x.cols() / groups;
  Matrix<S> y(x.rows(), x.cols());
  for (Index first = 0; first < y.size(); first += group_width) {
    S squares(0);
    for (Index k = first; k < first + group_width; ++k) {
      y(k) = x(k) * silu(gate(k));
      squares += y(k) * y(k);
    }
    const S scale = rsqrt(squares / S(group_width) + epsilon);
    for (Index k = first; k < first + group_width; ++k) y(k) = y(k) * scale * weight(k % y.cols());
  }
  return y;
}

}  // namespace warpcheck::reference
