// The rules of differentiation.

#include "warpcheck/dual.hpp"

#include <numbers>

#include "warpcheck/functions.hpp"

namespace warpcheck {
namespace {

bool is_constant(const Dual& x) {
  return x.tangent.is_finite() && x.tangent.terms().magnitude == 0;
}

/// A constant contributes nothing, even beside an infinite slope.
Bounded along(const Dual& x, const Bounded& slope) {
  return is_constant(x) ? Bounded() : slope * x.tangent;
}

Dual chain(const Dual& x, const Bounded& value, const Bounded& slope) {
  return {value, along(x, slope)};
}

}  // namespace

Dual operator+(const Dual& a, const Dual& b) { return {a.value + b.value, a.tangent + b.tangent}; }
Dual operator-(const Dual& a) { return {-a.value, -a.tangent}; }

Dual operator*(const Dual& a, const Dual& b) {
  return {a.value * b.value, along(a, b.value) + along(b, a.value)};
}

Dual operator/(const Dual& a, const Dual& b) {
  const Bounded inverse = reciprocal(b.value);
  const Bounded quotient = a.value * inverse;
  return {quotient, along(a, inverse) - along(b, quotient * inverse)};
}

Dual abs(const Dual& x) {
  const Bounded slope =
      select(x.value > 0, Bounded(1), select(x.value < 0, Bounded(-1), Bounded(0, 1)));
  return chain(x, abs(x.value), slope);
}

Dual cos(const Dual& x) { return chain(x, cos(x.value), -sin(x.value)); }
Dual sin(const Dual& x) { return chain(x, sin(x.value), cos(x.value)); }
Dual erf(const Dual& x) {
  return chain(x, erf(x.value), 2 * std::numbers::inv_sqrtpi * exp(-x.value * x.value));
}
Dual expm1(const Dual& x) { return chain(x, expm1(x.value), exp(x.value)); }
Dual log(const Dual& x) { return chain(x, log(x.value), reciprocal(x.value)); }
Dual log1p(const Dual& x) { return chain(x, log1p(x.value), reciprocal(1 + x.value)); }
Dual log2(const Dual& x) { return chain(x, log2(x.value), std::numbers::log2e / x.value); }
Dual softplus(const Dual& x) { return chain(x, softplus(x.value), sigmoid(x.value)); }
Dual silu(const Dual& x) { return x * sigmoid(x); }

Dual exp(const Dual& x) {
  const Bounded value = exp(x.value);
  return chain(x, value, value);
}

Dual exp2(const Dual& x) {
  const Bounded value = exp2(x.value);
  return chain(x, value, std::numbers::ln2 * value);
}

Dual sqrt(const Dual& x) {
  const Bounded root = sqrt(x.value);
  return chain(x, root, 0.5 / root);
}

Dual rsqrt(const Dual& x) {
  const Bounded value = rsqrt(x.value);
  return chain(x, value, -0.5 * value * value * value);
}

Dual tanh(const Dual& x) {
  const Bounded value = tanh(x.value);
  return chain(x, value, 1 - value * value);
}

Dual sigmoid(const Dual& x) {
  const Bounded gate = sigmoid(x.value);
  return chain(x, gate, gate * (1 - gate));
}

Dual elu(const Dual& x) {
  const Bounded value = elu(x.value);
  return chain(x, value, minimum(value, Bounded(0)) + 1);
}

Dual pow(const Dual& base, const Dual& exponent) {
  const Bounded value = pow(base.value, exponent.value);
  return {value, along(base, exponent.value * pow(base.value, exponent.value - 1)) +
                     along(exponent, value * log(base.value))};
}

Dual exactly(const Dual& x) { return x; }
Dual verbatim(const Dual& x) { return x; }

Dual select(Truth condition, const Dual& yes, const Dual& no) {
  return {select(condition, yes.value, no.value), select(condition, yes.tangent, no.tangent)};
}

Dual maximum(const Dual& a, const Dual& b) {
  // On a tie either side's slope is a valid subgradient.
  const Truth above = a.value > b.value;
  const Truth takes_a{above.certain, (a.value >= b.value).possible, above.nominal};
  return {maximum(a.value, b.value), select(takes_a, a.tangent, b.tangent)};
}

Dual minimum(const Dual& a, const Dual& b) { return -maximum(-a, -b); }
Dual either(const Dual& a, const Dual& b) {
  return {either(a.value, b.value), either(a.tangent, b.tangent)};
}
Dual float32_sum(const Dual& a, const Dual& b) { return a + b; }
Dual float32_product(const Dual& a, const Dual& b) { return a * b; }

Dual blend(const Dual& from, const Dual& to, const Dual& weight) {
  return {blend(from.value, to.value, weight.value), (from + weight * (to - from)).tangent};
}

}  // namespace warpcheck
