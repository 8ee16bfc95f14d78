#pragma once

// Real float32 evaluations on the host, in the orders that kernels use.

#include <gtest/gtest.h>

#include <bit>
#include <functional>
#include <span>
#include <vector>

#include "oracles/bounds.hpp"
#include "warpcheck/random.hpp"

namespace warpcheck::testing {

using Floats = std::vector<float>;

inline float flushed(float x) { return std::abs(x) < FLT_MIN ? std::copysign(0.0F, x) : x; }

/// Keeps the leading `digits` bits of the significand.
inline float truncated(float x, int digits) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) >> (24 - digits) << (24 - digits));
}

inline Floats floats(Index count, const std::function<double()>& draw) {
  Floats values(count);
  for (float& value : values) value = draw();
  return values;
}

inline float serial_sum(std::span<const float> terms, float sum = 0) {
  for (const float term : terms) sum += term;
  return sum;
}

inline float pairwise_sum(std::span<const float> terms) {
  const std::size_t half = terms.size() / 2;
  return half == 0 ? serial_sum(terms)
                   : pairwise_sum(terms.first(half)) + pairwise_sum(terms.subspan(half));
}

inline Floats products(Floats a, const Floats& b) {
  for (std::size_t k = 0; k < a.size(); ++k) a[k] *= b[k];
  return a;
}

inline Matrix<Bounded> column(const Floats& values) {
  Matrix<Bounded> matrix(values.size(), 1);
  std::ranges::copy(values, matrix.data());
  return matrix;
}

inline Bounded matrix_dot(const Floats& a, const Floats& b) {
  const Matrix<Bounded> left = column(a), right = column(b);
  return detail::multiply({left.data(), 1, left.size(), 0, 1},
                          detail::Strided<Bounded>{right.data(), right.size(), 1, 1, 0})(0);
}

inline Bounded scalar_dot(const Floats& a, const Floats& b) {
  Bounded sum;
  for (std::size_t k = 0; k < a.size(); ++k) sum += Bounded(a[k]) * Bounded(b[k]);
  return sum;
}

/// The bound says something, and holds `got`.
inline ::testing::AssertionResult covers(const Bounded& bound, double got,
                                         DType type = DType::f32) {
  if (bound.is_finite() && oracles::accepts(bound, type, got)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << got << " is " << got - bound.value() << " off, and the bound is " << bound.error();
}

}  // namespace warpcheck::testing
