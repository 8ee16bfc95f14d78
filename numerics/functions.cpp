// The scalar functions on double and on Bounded.

#include "warpcheck/functions.hpp"

#include <algorithm>
#include <numbers>

namespace warpcheck {
namespace {

/// One unit in the last place is at most two units of roundoff.
constexpr double kFunctionUnits = 2 * kFunctionUlps;

/// A function's own error: `units` roundoffs of the result, and `absolute` roundoffs of 1.
struct OwnError {
  double units;
  double absolute = 0;
};

Bounded with_rounding(double value, double carried, OwnError rounding) {
  const Arithmetic& rules = arithmetic();
  const double own = rounding.units * (std::abs(value) + carried) + rounding.absolute;
  return {value, carried + rules.unit * (1 + rounding.units * rules.unit) * own + rules.tiny};
}

/// What a function makes of an argument that is NaN or unknown.
Bounded unordered(const Bounded& x, double value) {
  const bool stays = x.kind() == Bounded::Kind::nan || x.kind() == Bounded::Kind::unset;
  return Bounded(stays ? x.kind() : Bounded::Kind::undecidable, value);
}

/// `function` is monotone, so the ends of the argument's interval bound the error it carries.
Bounded monotone(const Bounded& x, double (*function)(double), OwnError rounding) {
  const double value = function(x.value());
  if (!x.is_ordered()) return unordered(x, value);
  const double error = x.error();
  if (!x.is_finite()) return {value};
  if (error == 0) {
    // log(0) is an infinity by definition; exp(1000) is an overflow that wider arithmetic avoids.
    const bool defined = std::isnan(value) || (std::isinf(value) && std::abs(x.value()) <= 1);
    return defined ? Bounded(value) : with_rounding(value, 0, rounding);
  }
  const double low = function(x.value() - error), high = function(x.value() + error);
  if (std::isnan(low) && std::isnan(high)) return {value};
  if (std::isnan(low) || std::isnan(high)) return Bounded(Bounded::Kind::undecidable, value);
  return with_rounding(value, std::max(std::abs(high - value), std::abs(value - low)), rounding);
}

double size_of_argument(const Bounded& x) {
  return x.is_finite() ? std::abs(x.value()) + x.error() : 0;
}

/// `__expf` scales its argument in float32 first, which costs up to 1.173·|x| ulp.
double exp_units(const Bounded& x) {
  return kFunctionUnits +
         (arithmetic().has_fast_exp() ? 2 * 1.173 * std::min(size_of_argument(x), 128.0) : 0);
}

/// `__logf` is within 3 ulp, or 2^−21.41 near 1.
OwnError log_rounding() {
  return arithmetic().fast_math ? OwnError{7, 6.1} : OwnError{kFunctionUnits};
}

Bounded periodic(const Bounded& x, double (*function)(double)) {
  const double value = function(x.value());
  if (!x.is_ordered()) return unordered(x, value);
  if (!x.is_finite()) return {value};
  // The PTX manual gives `__sinf` and `__cosf` 2^−20.5 up to 2π, where an H100's cosine errs by
  // 2^−20.43, and 2^−14.7 up to 100π. Beyond that it promises nothing.
  const double turns = arithmetic().fast_math ? size_of_argument(x) / (2 * std::numbers::pi) : 0;
  if (turns > 50) return Bounded(Bounded::Kind::undecidable, value);
  const double absolute = arithmetic().fast_math ? std::exp2(24 + (turns <= 1 ? -20.4 : -14.7)) : 0;
  return with_rounding(value, std::min(x.error(), 2.0), {kFunctionUnits, absolute});
}

/// One correctly rounded operation that is monotone in each operand.
Bounded correctly_rounded(const Bounded& a, const Bounded& b, double (*operation)(double, double)) {
  const double value = operation(a.value(), b.value());
  if (a.kind() == Bounded::Kind::nan || b.kind() == Bounded::Kind::nan) return {value};
  if (!a.is_ordered() || !b.is_ordered()) return Bounded(Bounded::Kind::undecidable, value);
  double low = value, high = value;
  for (const double x : {a.lower(), a.upper()}) {
    for (const double y : {b.lower(), b.upper()}) {
      const double corner = operation(x, y);
      if (std::isnan(corner) != std::isnan(value))
        return Bounded(Bounded::Kind::undecidable, value);
      low = std::min(low, corner);
      high = std::max(high, corner);
    }
  }
  if (std::abs(value) < arithmetic().tiny) {
    low = std::min(low, 0.0);
    high = std::max(high, 0.0);
  }
  return std::isnan(value) || low == high ? Bounded(value) : Bounded::between(low, value, high);
}

}  // namespace

double rsqrt(double x) { return 1 / std::sqrt(x); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double elu(double x) { return x > 0 ? x : std::expm1(x); }
double softplus(double x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }
double exactly(double x) { return x; }
double verbatim(double x) { return x; }
double maximum(double a, double b) { return std::isnan(a) || a > b ? a : b; }
double minimum(double a, double b) { return std::isnan(a) || a < b ? a : b; }
double either(double a, double /*b*/) { return a; }
double float32_sum(double a, double b) { return rounded(DType::f32, a + b); }
double float32_product(double a, double b) { return rounded(DType::f32, a * b); }
double blend(double from, double to, double weight) { return (1 - weight) * from + weight * to; }

Bounded abs(const Bounded& x) {
  return (std::signbit(x.value()) ? -x.closed() : x.closed()).never_negative();
}
Bounded cos(const Bounded& x) { return periodic(x, std::cos); }
Bounded sin(const Bounded& x) { return periodic(x, std::sin); }
Bounded erf(const Bounded& x) { return monotone(x, std::erf, {kFunctionUnits}); }
Bounded exp(const Bounded& x) { return monotone(x, std::exp, {exp_units(x)}).never_negative(); }
Bounded expm1(const Bounded& x) { return monotone(x, std::expm1, {kFunctionUnits}); }
Bounded log(const Bounded& x) { return monotone(x, std::log, log_rounding()); }
Bounded exp2(const Bounded& x) { return monotone(x, std::exp2, {kFunctionUnits}).never_negative(); }
Bounded log2(const Bounded& x) { return monotone(x, std::log2, log_rounding()); }
Bounded log1p(const Bounded& x) { return monotone(x, std::log1p, {kFunctionUnits}); }

Bounded tanh(const Bounded& x) {
  // The hardware's tanh has a relative error of 2^−11.
  return monotone(x, std::tanh, {arithmetic().fast_math ? 0x1p13 : kFunctionUnits});
}

Bounded sqrt(const Bounded& x) {
  if (!x.is_finite() || x.may_be_negative()) return monotone(x, std::sqrt, {kFunctionUnits + 1});
  if (x.upper() == 0) return {x.value()};
  const auto root = [](double v) { return std::sqrt(std::max(v, 0.0)); };
  return monotone(x, root, {kFunctionUnits + 1}).never_negative();
}

Bounded rsqrt(const Bounded& x) { return reciprocal(sqrt(x)); }

Bounded sigmoid(const Bounded& x) {
  // An exponential, an addition, and a division by way of a reciprocal.
  return monotone(x, sigmoid, {exp_units(x) + 1 + kFunctionUnits + 1}).never_negative();
}

Bounded silu(const Bounded& x) { return (x.closed() * sigmoid(x)).closed(); }

Bounded elu(const Bounded& x) {
  if (x.is_ordered() && x.lower() > 0) return x.closed();
  const double exponential = x.is_finite() ? std::exp(std::min(x.upper(), 0.0)) : 0;
  return monotone(x, elu, {kFunctionUnits, exp_units(x) * exponential});
}

Bounded softplus(const Bounded& x) {
  const double slope = x.is_finite() ? sigmoid(x.upper()) : 0;
  const OwnError logarithm = log_rounding();
  // The 1 is the rounding of 1 + e^x in the form without log1p.
  return monotone(x, softplus,
                  {logarithm.units + 1, logarithm.absolute + exp_units(x) * slope + 1});
}

Bounded pow(const Bounded& base, const Bounded& exponent) {
  const double value = std::pow(base.value(), exponent.value());
  if (!base.is_finite() || !exponent.is_finite() || base.lower() < 0) {
    return Bounded(Bounded::Kind::undecidable, value);
  }
  double carried = 0;
  for (const double x : {base.lower(), base.upper()}) {
    for (const double y : {exponent.lower(), exponent.upper()}) {
      carried = maximum(carried, std::abs(std::pow(x, y) - value));
    }
  }
  // `__powf` is 2^(y·log₂ x), which for 0⁰ is NaN.
  if (arithmetic().fast_math && base.lower() == 0 && exponent.lower() <= 0)
    return Bounded(Bounded::Kind::undecidable, value);
  const Bounded accurate = with_rounding(value, carried, {2 * kPowUlps});
  return arithmetic().fast_math && base.value() > 0 ? either(accurate, exp(exponent * log(base)))
                                                    : accurate;
}

Bounded exactly(const Bounded& x) { return x.matching(Bounded::Match::exact); }
Bounded verbatim(const Bounded& x) { return x.matching(Bounded::Match::bits); }

Bounded maximum(const Bounded& a, const Bounded& b) {
  if (a.kind() == Bounded::Kind::nan || (a >= b).certain) return a.closed();
  if (b.kind() == Bounded::Kind::nan || (b >= a).certain) return b.closed();
  const double value = maximum(a.value(), b.value());
  if (!a.is_ordered() || !b.is_ordered()) return Bounded(Bounded::Kind::undecidable, value);
  return Bounded::between(std::max(a.lower(), b.lower()), value, std::max(a.upper(), b.upper()));
}

Bounded minimum(const Bounded& a, const Bounded& b) { return -maximum(-a, -b); }

Bounded either(const Bounded& a, const Bounded& b) {
  using Kind = Bounded::Kind;
  if (a.is_finite() && b.is_finite()) {
    return Bounded::between(std::min(a.lower(), b.lower()), a.value(),
                            std::max(a.upper(), b.upper()))
        .never_negative(!a.may_be_negative() && !b.may_be_negative());
  }
  if (a.kind() == b.kind() && (a.kind() != Kind::infinity || a.value() == b.value()))
    return a.closed();
  const auto never_finite = [](const Bounded& x) {
    return !x.is_finite() && x.kind() <= Kind::non_finite;
  };
  return Bounded(never_finite(a) && never_finite(b) ? Kind::non_finite : Kind::undecidable,
                 a.value());
}

Bounded float32_sum(const Bounded& a, const Bounded& b) {
  return correctly_rounded(a, b, float32_sum);
}
Bounded float32_product(const Bounded& a, const Bounded& b) {
  return correctly_rounded(a, b, float32_product);
}

Bounded blend(const Bounded& from, const Bounded& to, const Bounded& weight) {
  // With weight = 1 − β, an implementation holds β itself, and 1 − weight is then exact; the
  // bound of that subtraction covers it.
  // A product stays open, as in ((1 − β)·g)·g.
  const auto term = [](const Bounded& x) { return x.terms().count > 1 ? x.closed() : x; };
  const Bounded start = term(from), end = term(to), share = weight.closed();
  const bool keeps_sign = !start.may_be_negative() && !end.may_be_negative() &&
                          !share.may_be_negative() && share.upper() <= 1;
  return either((1 - share).closed() * start + share * end, start + share * (end - start))
      .never_negative(keeps_sign);
}

Bounded select(Truth condition, const Bounded& yes, const Bounded& no) {
  if (condition.certain == condition.possible) return condition.certain ? yes : no;
  return condition.nominal ? either(yes, no) : either(no, yes);
}

}  // namespace warpcheck
