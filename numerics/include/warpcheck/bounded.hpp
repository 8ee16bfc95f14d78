#pragma once

#include <algorithm>
#include <cfloat>
#include <cstdint>
#include <optional>

#include "warpcheck/dtype.hpp"

namespace warpcheck {

/// Cheaper arithmetic that a kernel may use. Each widens the bounds by rule.
enum class Precision {
  tf32_products,  ///< `matmul` on tensor cores: operands cut to that type, sums truncated.
  f16_products,
  bf16_products,
  fast_math,  ///< nvcc's --use_fast_math, or intrinsics such as __expf.
  float32,    ///< For an operator with f64 tensors, which is otherwise held to float64.
  e4m3_products,
  e5m2_products,
  f16_accumulator,  ///< `matmul` and an array's `sum` add their terms in that type.
  bf16_accumulator,
  one_pass_variance,  ///< `variance` as E[x²] − E[x]².
  fp8_accumulator,    ///< The fp8 tensor cores of Hopper, whose sums keep 13 bits of fraction.
  fast_exp,           ///< Of `fast_math`, only `__expf`, which is also Triton's `exp`.
};

/// The arithmetic that an implementation may use, which every bound is derived from.
struct Arithmetic {
  int digits = 24;
  double unit = 0x1p-24;  ///< The relative error of one operation.
  double tiny = FLT_MIN;  ///< Anything smaller may be flushed to zero.
  double largest = FLT_MAX;
  /// What tensor cores may narrow the operands of a product to.
  std::optional<Format> product_operands;
  bool fast_math = false;
  /// Off while differentiating: a rounding step has no useful derivative.
  bool rounds = true;
  /// What a product's terms may be added in, where that is narrower than the rest.
  std::optional<Format> accumulator = {};
  bool one_pass_variance = false;
  bool fast_exp = false;

  bool has_fast_exp() const { return fast_math || fast_exp; }
};

/// `rules`, and that as well.
Arithmetic allowing(Arithmetic rules, Precision precision);

namespace detail {
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Arithmetic current_rules;
}

/// The arithmetic in force on this thread.
inline const Arithmetic& arithmetic() { return detail::current_rules; }

/// Tensor cores truncate each addend and each partial sum, where other units round one of them.
inline constexpr double kTruncationUnits = 4;

/// Puts an arithmetic in force while a reference runs.
class ArithmeticScope {
 public:
  explicit ArithmeticScope(const Arithmetic& rules);
  ArithmeticScope(const ArithmeticScope&) = delete;
  ArithmeticScope& operator=(const ArithmeticScope&) = delete;
  ~ArithmeticScope();

  /// Whether an `if` has followed a comparison that could have gone either way.
  static bool guessed();

 private:
  Arithmetic previous_;
  bool previously_guessed_;
};

namespace detail {
class PrecisionScope {
 public:
  explicit PrecisionScope(Precision precision);
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;
  ~PrecisionScope() { current_rules = previous_; }

 private:
  Arithmetic previous_;
};
}  // namespace detail

/// Allows a precision in the operations that `compute()` makes, and in no others. It must return
/// values, not an Eigen expression that is yet to be evaluated.
template <typename Compute>
auto with_precision(Precision precision, Compute compute) {
  const detail::PrecisionScope scope(precision);
  return compute();
}

/// The outcome of comparing bounded values. Hand it to `select`, which covers both outcomes of a
/// near tie. An `if` on a near tie makes the whole call undecidable.
struct Truth {
  bool certain, possible;
  bool nominal;  ///< In exact arithmetic.

  operator bool() const;
  friend Truth operator!(Truth a) { return {!a.possible, !a.certain, !a.nominal}; }
  friend Truth operator&&(Truth a, Truth b) {
    return {a.certain && b.certain, a.possible && b.possible, a.nominal && b.nominal};
  }
  friend Truth operator||(Truth a, Truth b) { return !(!a && !b); }
};

/// A float64 value with a bound on how far any legal evaluation can be from it.
///
/// Additions stay open: a chain of them is bounded as one sum in any order, so Eigen's own `sum()`
/// and `dot()` are sound. Products likewise cover any association, and a factor moved across a sum.
/// docs/bounds.md derives the rules.
class Bounded {
 public:
  enum class Kind : std::uint8_t {
    finite,
    infinity,
    nan,
    non_finite,   ///< Legal orders disagree on which.
    undecidable,  ///< Anything is legal.
    unset,        ///< An output that the reference has not written yet.
  };
  enum class Match : std::uint8_t { value, exact, bits };

  /// What is known of the terms while a value is still a sum.
  struct Terms {
    double error = 0;      ///< Of the terms themselves, before they are added.
    double magnitude = 0;  ///< Σ|term|, with their errors.
    /// The sum with every factor below 1 left out. It bounds any partial result, and how far one
    /// that is flushed can be scaled up again. Only a sum of no terms has 0.
    double gain = 1;
    std::uint32_t count = 0;      ///< Terms that are not zero.
    std::int16_t quantum = 2048;  ///< Exact terms are multiples of 2^quantum.
    bool truncates = false;       ///< Tensor cores may add them, and any that join them.
    /// The terms are exact products. `error` is what they may come to once they are multiplied by
    /// something that is not, since that may be applied to any of their factors first.
    bool is_latent = false;
    bool never_negative = false;  ///< In any legal evaluation, wherever the bound may reach.

    bool are_exact() const { return error == 0 || is_latent; }
  };

  Bounded() = default;
  /// An input or a constant. It is exact if the arithmetic can hold it.
  Bounded(double constant);
  Bounded(double value, double error);
  explicit Bounded(Kind kind, double value = 0) : value_(value), kind_(kind) {}
  static Bounded between(double low, double nominal, double high);
  static Bounded open_sum(double value, const Terms& terms) { return {value, terms, true, 0}; }

  Kind kind() const { return kind_; }
  bool is_finite() const { return kind_ == Kind::finite; }
  /// Finite or one definite infinity, so that `lower` and `upper` mean something.
  bool is_ordered() const { return kind_ <= Kind::infinity; }
  double value() const { return value_; }
  double error() const;
  double lower() const { return value_ - error(); }
  double upper() const { return value_ + error(); }

  Terms terms() const {
    return {error_,
            magnitude_,
            gain_,
            count_,
            quantum_,
            truncates_ != 0,
            is_inexact_ == 0 && error_ != 0,
            may_be_negative_ == 0};
  }
  /// The error when a factor may be applied to each term before they are added.
  double distributed_error() const;
  /// The same value as a single term: later operations may not reach into its sum.
  Bounded closed() const;
  /// Whether some legal evaluation may be below zero. A sum of squares is not, though its bound may
  /// reach there.
  bool may_be_negative() const { return may_be_negative_ != 0 && lower() < 0; }
  /// The same value, if `known`, with the knowledge that none is.
  Bounded never_negative(bool known = true) const {
    Bounded same = *this;
    if (known) same.may_be_negative_ = 0;
    return same;
  }

  Match match() const { return static_cast<Match>(match_); }
  Bounded matching(Match match) const;

  friend Bounded operator+(const Bounded& a, const Bounded& b);
  friend Bounded operator*(const Bounded& a, const Bounded& b);
  friend Bounded operator-(const Bounded& a);

 private:
  Bounded(double value, const Terms& terms, bool is_sum, std::uint8_t products);

  bool is_exact() const;
  /// The relative error of one of its additions.
  double addition_unit() const;
  static Bounded add_non_finite(const Bounded& a, const Bounded& b);
  static Bounded multiply_non_finite(const Bounded& a, const Bounded& b);
  template <bool kHasSum>
  static Bounded multiply_finite(const Bounded& a, const Bounded& b);
  Bounded scaled(const Bounded& power_of_two, bool truncates) const;
  /// What the factors in it may err by with each term of a sum that they are moved into.
  double error_of_factors() const;

  /// The kinds of multiplication among its terms, as bits.
  static constexpr std::uint8_t kMayRound = 1, kByPowerOfTwo = 2;

  double value_ = 0;
  double error_ = 0, magnitude_ = 0, gain_ = 1;
  std::uint32_t count_ = 0;
  std::int16_t quantum_ = 2048;
  Kind kind_ = Kind::finite;
  std::uint8_t match_ : 2 = 0;
  std::uint8_t is_sum_ : 1 = 0;
  std::uint8_t truncates_ : 1 = 0;
  std::uint8_t is_inexact_ : 1 = 0;  ///< Some term is, as it stands.
  std::uint8_t may_be_negative_ : 1 = 0;
  std::uint8_t products_ : 2 = 0;
};

// Inline, since sums are most of what references do. With no product in them, no flag of the
// caller's can contract them and so change their bits.
inline Bounded::Bounded(double value, const Terms& terms, bool is_sum, std::uint8_t products)
    : value_(value),
      error_(terms.error),
      magnitude_(terms.magnitude),
      gain_(terms.gain),
      count_(terms.count),
      quantum_(terms.quantum),
      kind_(std::max(terms.magnitude, terms.gain) <= arithmetic().largest ? Kind::finite
                                                                          : Kind::undecidable),
      is_sum_(is_sum ? 1 : 0),
      truncates_(terms.truncates ? 1 : 0),
      is_inexact_(terms.are_exact() ? 0 : 1),
      may_be_negative_(terms.never_negative ? 0 : 1),
      products_(products) {}

inline Bounded operator-(const Bounded& a) {
  Bounded negated = a;
  negated.value_ = -a.value_;
  negated.match_ = 0;
  negated.may_be_negative_ = a.magnitude_ != 0 ? 1 : 0;
  return negated;
}

inline Bounded operator+(const Bounded& a, const Bounded& b) {
  if (!a.is_finite() || !b.is_finite()) return Bounded::add_non_finite(a, b);
  return Bounded(
      a.value_ + b.value_,
      {a.error_ + b.error_, a.magnitude_ + b.magnitude_, a.gain_ + b.gain_, a.count_ + b.count_,
       std::min(a.quantum_, b.quantum_), (a.truncates_ | b.truncates_) != 0,
       (a.is_inexact_ | b.is_inexact_) == 0, (a.may_be_negative_ | b.may_be_negative_) == 0},
      true, a.products_ | b.products_);
}

Bounded reciprocal(const Bounded& x);
inline Bounded operator-(const Bounded& a, const Bounded& b) { return a + -b; }
inline Bounded operator/(const Bounded& a, const Bounded& b) { return a * reciprocal(b); }
inline Bounded& operator+=(Bounded& a, const Bounded& b) { return a = a + b; }
inline Bounded& operator-=(Bounded& a, const Bounded& b) { return a = a - b; }
inline Bounded& operator*=(Bounded& a, const Bounded& b) { return a = a * b; }
inline Bounded& operator/=(Bounded& a, const Bounded& b) { return a = a / b; }

Truth operator<(const Bounded& a, const Bounded& b);
Truth operator<=(const Bounded& a, const Bounded& b);
inline Truth operator>(const Bounded& a, const Bounded& b) { return b < a; }
inline Truth operator>=(const Bounded& a, const Bounded& b) { return b <= a; }
inline Truth operator==(const Bounded& a, const Bounded& b) { return a <= b && b <= a; }
inline Truth operator!=(const Bounded& a, const Bounded& b) { return !(a == b); }

}  // namespace warpcheck
