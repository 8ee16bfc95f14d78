#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

/// NaN fails the comparison, and so gives +0.
template <typename S>
Matrix<S> relu_squared(const Matrix<S>& x) {
  return each(x, [](const S& v) { return exactly(select(v > 0, float32_product(v, v), S(0))); });
}

}  // namespace warpcheck::reference
