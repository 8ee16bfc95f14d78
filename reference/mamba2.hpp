#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

struct Mamba2Layout {
  Index heads, groups, head_dim, state;

  Index inner() const { return heads * head_dim; }
  Index channels() const { return inner() + 2 * groups * state; }
  /// Where a head's B and C start in a row of `xbc`.
  Index b_of(Index head) const { return inner() + head / (heads / groups) * state; }
  Index c_of(Index head) const { return b_of(head) + groups * state; }
};

inline constexpr Index kConvHistory = 3;

/// Convolves one token with the three before it, and moves it into the window [channels,3].
template <typename S>
Matrix<S> convolve(Matrix<S>& window, const Matrix<S>& token, const Matrix<S>& weight,
                   const Matrix<S>& bias) {
  Matrix<S> xbc(1, token.size());
  for (Index c = 0; c < token.size(); ++c) {
    S sum = bias(c) + weight(c, kConvHistory) * token(c);
    for (Index tap = 0; tap < kConvHistory; ++tap) {
      sum += weight(c, tap) * window(c, tap);
      // A history that passes through float32 keeps every number, but not a NaN's payload.
      const S moved = tap + 1 < kConvHistory ? window(c, tap + 1) : token(c);
      window(c, tap) = std::isnan(value_of(moved)) ? S(NAN) : verbatim(moved);
    }
    xbc(c) = silu(sum);
  }
  return xbc;
}

/// S[h,n,p] ← e^(a·dt)·S[h,n,p] + dt·x[h,p]·B[n], for dt = max(softplus(raw dt + dt_bias), dt_min).
template <typename S>
void advance_state(Matrix<S>& ssm, const Mamba2Layout& layout, const Matrix<S>& xbc,
                   const Matrix<S>& raw_dt, const Matrix<S>& dt_bias, const Matrix<S>& a,
                   const S& dt_min) {
  for (Index h = 0; h < layout.heads; ++h) {
    const S dt = maximum(softplus(raw_dt(h) + dt_bias(h)), dt_min), decay = exp(a(h) * dt);
    for (Index n = 0; n < layout.state; ++n) {
      const S gain = dt * xbc(layout.b_of(h) + n);
      for (Index p = 0; p < layout.head_dim; ++p) {
        S& element = ssm(h * layout.state + n, p);
        element = decay * element + gain * xbc(h * layout.head_dim + p);
      }
    }
  }
}

/// readout[h,p] = skip[h]·x[h,p] + Σₙ C[n]·S[h,n,p]
template <typename S>
Matrix<S> read_state(const Matrix<S>& ssm, const Mamba2Layout& layout, const Matrix<S>& xbc,
                     const Matrix<S>& skip) {
  Matrix<S> readout(1, layout.inner());
  for (Index h = 0; h < layout.heads; ++h) {
    const Matrix<S> sums = matmul(xbc.middleCols(layout.c_of(h), layout.state),
                                  ssm.middleRows(h * layout.state, layout.state));
    for (Index p = 0; p < layout.head_dim; ++p) {
      readout(h * layout.head_dim + p) = skip(h) * xbc(h * layout.head_dim + p) + sums(p);
    }
  }
  return readout;
}

}  // namespace warpcheck::reference
