#pragma once

// The scalar functions that references are written in. Each exists for double, Bounded and Dual,
// and its bound covers every legal way to compute it.

#include <cmath>

#include "warpcheck/bounded.hpp"
#include "warpcheck/dual.hpp"

namespace warpcheck {

using std::abs, std::cos, std::erf, std::exp, std::exp2, std::expm1, std::log, std::log1p,
    std::log2, std::pow, std::sin, std::sqrt, std::tanh;

#define WARPCHECK_STANDARD_FUNCTION(name) \
  Bounded name(const Bounded& x);         \
  Dual name(const Dual& x)
#define WARPCHECK_FUNCTION(name) \
  double name(double x);         \
  WARPCHECK_STANDARD_FUNCTION(name)
#define WARPCHECK_BINARY_FUNCTION(name)             \
  double name(double a, double b);                  \
  Bounded name(const Bounded& a, const Bounded& b); \
  Dual name(const Dual& a, const Dual& b)

WARPCHECK_STANDARD_FUNCTION(abs);
WARPCHECK_STANDARD_FUNCTION(cos);
WARPCHECK_STANDARD_FUNCTION(erf);
WARPCHECK_STANDARD_FUNCTION(exp);
WARPCHECK_STANDARD_FUNCTION(exp2);
WARPCHECK_STANDARD_FUNCTION(expm1);
WARPCHECK_STANDARD_FUNCTION(log);
WARPCHECK_STANDARD_FUNCTION(log1p);
WARPCHECK_STANDARD_FUNCTION(log2);
WARPCHECK_STANDARD_FUNCTION(sin);
WARPCHECK_STANDARD_FUNCTION(sqrt);
WARPCHECK_STANDARD_FUNCTION(tanh);
WARPCHECK_FUNCTION(rsqrt);
/// 1 / (1 + e^−x). The form through tanh is not covered: it loses the small values.
WARPCHECK_FUNCTION(sigmoid);
WARPCHECK_FUNCTION(silu);
/// x for x > 0, else e^x − 1, by `expm1` or by subtraction.
WARPCHECK_FUNCTION(elu);
/// log(1 + e^x), with or without `log1p`, and with no overflow.
WARPCHECK_FUNCTION(softplus);

/// Marks a result that is fixed, down to the sign of a zero. A subnormal may still be flushed.
WARPCHECK_FUNCTION(exactly);
/// Marks an input that must arrive bit for bit: NaN payload, subnormal and all.
WARPCHECK_FUNCTION(verbatim);

/// A sum, as a declared 16-bit accumulator may leave it. Without one it is the same sum.
WARPCHECK_FUNCTION(accumulated);

/// NaN if either is.
WARPCHECK_BINARY_FUNCTION(maximum);
WARPCHECK_BINARY_FUNCTION(minimum);
/// `a`, where `b` would be just as legal.
WARPCHECK_BINARY_FUNCTION(either);
/// One float32 operation, correctly rounded, for contracts that fix the rounding.
WARPCHECK_BINARY_FUNCTION(float32_sum);
WARPCHECK_BINARY_FUNCTION(float32_product);

#undef WARPCHECK_STANDARD_FUNCTION
#undef WARPCHECK_FUNCTION
#undef WARPCHECK_BINARY_FUNCTION

/// x·Φ(x), with Φ by `erf` or approximated by `tanh`. The two differ by far more than rounding.
enum class GeluForm { erf, tanh };
double gelu(double x, GeluForm form);
Bounded gelu(const Bounded& x, GeluForm form);
Dual gelu(const Dual& x, GeluForm form);

/// For a base of 0 or more.
Bounded pow(const Bounded& base, const Bounded& exponent);
Dual pow(const Dual& base, const Dual& exponent);

/// (1 − weight)·from + weight·to, or from + weight·(to − from).
double blend(double from, double to, double weight);
Bounded blend(const Bounded& from, const Bounded& to, const Bounded& weight);
Dual blend(const Dual& from, const Dual& to, const Dual& weight);

/// The conditional that accepts both outcomes of a near tie.
inline double select(bool condition, double yes, double no) { return condition ? yes : no; }
Bounded select(Truth condition, const Bounded& yes, const Bounded& no);
Dual select(Truth condition, const Dual& yes, const Dual& no);

/// Rounding to an integer or a narrower type inside a computation. A near tie covers both
/// neighbours. Outputs are rounded by the judge.
double rounded(DType type, double x);
Bounded rounded(DType type, const Bounded& x);
Dual rounded(DType type, const Dual& x);
double rounded(DType type, double x, Conversion conversion);
Bounded rounded(DType type, const Bounded& x, Conversion conversion);
Dual rounded(DType type, const Dual& x, Conversion conversion);

/// The value in exact arithmetic, for decisions that rest on inputs alone.
inline double value_of(double x) { return x; }
inline double value_of(const Bounded& x) { return x.value(); }
inline double value_of(const Dual& x) { return x.value.value(); }

/// Whether a comparison holds in every legal evaluation, and whether in some.
inline bool certainly(bool condition) { return condition; }
inline bool certainly(Truth condition) { return condition.certain; }
inline bool possibly(bool condition) { return condition; }
inline bool possibly(Truth condition) { return condition.possible; }

/// `x`, in a situation that the contract leaves open: any result is legal.
template <typename S>
S unspecified(const S& x) {
  return either(either(x, S(0)), S(NAN));
}

template <typename S>
S clamp(const S& x, const std::type_identity_t<S>& low, const std::type_identity_t<S>& high) {
  return minimum(maximum(x, low), high);
}

/// The error that the bounds allow each math function, in units in the last place of the true
/// value. CUDA documents 2 and 4, counted from the correctly rounded result. `audit` holds a device
/// to these.
inline constexpr double kFunctionUlps = 2.5;
inline constexpr double kPowUlps = 4.5;

}  // namespace warpcheck
