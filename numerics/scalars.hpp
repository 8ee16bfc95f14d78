#pragma once

#include "warpcheck/functions.hpp"

// For a primitive that is written once for the three scalars.
namespace warpcheck::scalars {

/// In every legal evaluation.
inline bool is_finite(double x) { return std::isfinite(x); }
inline bool is_finite(const Bounded& x) { return x.is_finite(); }
inline bool is_finite(const Dual& x) { return x.value.is_finite(); }
inline bool is_nan(double x) { return std::isnan(x); }
inline bool is_nan(const Bounded& x) { return x.kind() == Bounded::Kind::nan; }
inline bool is_nan(const Dual& x) { return is_nan(x.value); }

/// `x` as one term, which may be off by so much more.
inline double widened(double x, double /*by*/) { return x; }
inline Bounded widened(const Bounded& x, double by) {
  return x.is_finite() ? Bounded(x.value(), x.error() + by) : x;
}
inline Dual widened(const Dual& x, double by) { return {widened(x.value, by), x.tangent}; }

}  // namespace warpcheck::scalars
