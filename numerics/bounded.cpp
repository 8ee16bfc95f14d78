#include "warpcheck/bounded.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>

#include "numerics/binary64.hpp"
#include "numerics/load_bounded.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {

[[gnu::tls_model("initial-exec")]] constinit thread_local Arithmetic detail::current_rules;

namespace {

using Kind = Bounded::Kind;
using detail::current_rules;

constinit thread_local bool has_guessed = false;

/// The significand's extent: the exponent of its lowest set bit, and its width from there.
struct Digits {
  int quantum, width;
};

Digits digits_of(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const int zeros = std::countr_zero(bits | std::uint64_t{1} << 52);
  return {static_cast<int>(bits >> 52 & 0x7ff) - 1075 + zeros, 53 - zeros};
}

/// Whether every partial result over multiples of 2^quantum can be held without rounding.
bool holds_exactly(double magnitude, int quantum) {
  return magnitude < power_of_two(current_rules.digits + quantum) &&
         power_of_two(quantum) >= current_rules.tiny;
}

/// Whether a product of exact factors, which has that quantum, is flushed in no association.
bool never_flushes(int quantum, double gain) {
  return power_of_two(quantum) >= current_rules.tiny * gain;
}

/// Tensor cores can take such a product as it is, however the reference writes it.
bool suits_tensor_cores(double a, double b) {
  const std::optional<Format>& format = current_rules.product_operands;
  return format && std::max(digits_of(a).width, digits_of(b).width) <= format->digits;
}

Truth compare(const Bounded& a, const Bounded& b, auto before) {
  if (a.kind() == Kind::nan || b.kind() == Kind::nan) return {false, false, false};
  const bool nominal = before(a.value(), b.value());
  if (!a.is_ordered() || !b.is_ordered()) return {false, true, nominal};
  return {before(a.upper(), b.lower()), before(a.lower(), b.upper()), nominal};
}

}  // namespace

Arithmetic allowing(Arithmetic rules, Precision precision) {
  switch (precision) {
    case Precision::tf32_products:
      rules.product_operands = Format{11, FLT_MIN, FLT_MAX};
      break;
    case Precision::f16_products:
      rules.product_operands = format_of(DType::f16);
      break;
    case Precision::bf16_products:
      rules.product_operands = format_of(DType::bf16);
      break;
    case Precision::e4m3_products:
      rules.product_operands = format_of(DType::f8e4m3);
      break;
    case Precision::e5m2_products:
      rules.product_operands = format_of(DType::f8e5m2);
      break;
    case Precision::f16_accumulator:
      rules.accumulator = format_of(DType::f16);
      break;
    case Precision::bf16_accumulator:
      rules.accumulator = format_of(DType::bf16);
      break;
    case Precision::fp8_accumulator:
      rules.accumulator = Format{.digits = 14, .tiny = FLT_MIN, .largest = FLT_MAX};
      break;
    case Precision::one_pass_variance:
      rules.one_pass_variance = true;
      break;
    case Precision::fast_math:
      rules.fast_math = true;
      break;
    case Precision::fast_exp:
      rules.fast_exp = true;
      break;
    case Precision::float32:
      return {.product_operands = rules.product_operands,
              .fast_math = rules.fast_math,
              .rounds = rules.rounds,
              .accumulator = rules.accumulator,
              .one_pass_variance = rules.one_pass_variance,
              .fast_exp = rules.fast_exp};
  }
  return rules;
}

detail::PrecisionScope::PrecisionScope(Precision precision) : previous_(current_rules) {
  // A sum is charged when it is used, which may be after the scope has ended.
  if (precision == Precision::float32)
    throw ContractError("float32 is for a whole operator: use op.precision");
  current_rules = allowing(current_rules, precision);
}

ArithmeticScope::ArithmeticScope(const Arithmetic& rules)
    : previous_(current_rules), previously_guessed_(has_guessed) {
  current_rules = rules;
  has_guessed = false;
}

ArithmeticScope::~ArithmeticScope() {
  current_rules = previous_;
  has_guessed = previously_guessed_;
}

bool ArithmeticScope::guessed() { return has_guessed; }

Truth::operator bool() const {
  if (certain != possible) has_guessed = true;
  return nominal;
}

Bounded::Bounded(double constant) : value_(constant) {
  const double size = std::abs(constant);
  if (size == 0) return;
  if (!(size <= current_rules.largest)) {
    kind_ = std::isnan(size) ? Kind::nan : std::isinf(size) ? Kind::infinity : Kind::undecidable;
    return;
  }
  const Digits digits = digits_of(constant);
  if (size < current_rules.tiny) {
    error_ = size;
  } else if (digits.width > current_rules.digits) {
    error_ = current_rules.unit * size;
  }
  is_inexact_ = error_ != 0 ? 1 : 0;
  may_be_negative_ = constant < 0 ? 1 : 0;
  magnitude_ = size + error_;
  gain_ = std::max(1.0, size);
  count_ = 1;
  quantum_ = digits.quantum;
}

[[gnu::flatten]] void load_bounded(DType type, const std::byte* data, std::int64_t first,
                                   std::span<Bounded> values) {
  std::array<double, 512> piece;
  for (std::size_t done = 0; done < values.size(); done += piece.size()) {
    const std::span<double> reals(piece.data(), std::min(piece.size(), values.size() - done));
    load_reals(type, data, first + done, reals);
    for (std::size_t k = 0; k < reals.size(); ++k) std::construct_at(&values[done + k], reals[k]);
  }
}

Bounded::Bounded(double value, double error)
    : value_(value), error_(error), is_inexact_(1), may_be_negative_(value < error ? 1 : 0) {
  magnitude_ = std::abs(value) + error;
  if (error == 0) {
    *this = Bounded(value);
  } else if (!(magnitude_ <= current_rules.largest)) {
    kind_ = Kind::undecidable;
  } else if (magnitude_ <= 4 * current_rules.tiny) {
    // Adding a term never rounds by more than the term, which here is less than counting it.
    error_ += magnitude_;
  } else {
    gain_ = std::max(1.0, magnitude_);
    count_ = 1;
  }
}

Bounded Bounded::between(double low, double nominal, double high) {
  if (low == high) return {low};
  // Where the ends lie far apart, the subtraction may round inwards.
  const double error = std::max(nominal - low, high - nominal);
  const bool falls_short = nominal - error > low || nominal + error < high;
  return Bounded(nominal, falls_short ? error * (1 + 0x1p-51) : error).never_negative(low >= 0);
}

bool Bounded::is_exact() const {
  return is_inexact_ == 0 && (count_ <= 1 || holds_exactly(magnitude_, quantum_));
}

double Bounded::addition_unit() const {
  return truncates_ != 0 ? kTruncationUnits * current_rules.unit : current_rules.unit;
}

double Bounded::distributed_error() const {
  if (count_ <= 1) return error_;
  const double unit = addition_unit();
  return error_ + count_ * (unit * (1 + unit) * magnitude_ + 2 * current_rules.tiny);
}

double Bounded::error() const {
  if (kind_ != Kind::finite) return kind_ <= Kind::nan ? 0 : INFINITY;
  if (is_exact()) return 0;
  if (count_ != 2) return distributed_error();
  // Two terms have only one order, and one rounding. But 2·c + y·c may be done as (2 + y)·c, where
  // the term that was free to multiply rounds with the other.
  const double unit = addition_unit() * (products_ == (kMayRound | kByPowerOfTwo) ? 2 : 1);
  return error_ + unit * (1 + unit) * (std::abs(value_) + error_) + current_rules.tiny;
}

[[gnu::flatten]] Bounded Bounded::closed() const {
  return is_finite() ? Bounded(value_, error()).never_negative(may_be_negative_ == 0)
                     : Bounded(kind_, value_);
}

Bounded Bounded::matching(Match match) const {
  Bounded same = *this;
  same.match_ = static_cast<std::uint8_t>(match);
  return same;
}

Bounded Bounded::add_non_finite(const Bounded& a, const Bounded& b) {
  const double value = a.value_ + b.value_;
  const auto either_is = [&](Kind kind) { return a.kind_ == kind || b.kind_ == kind; };
  if (either_is(Kind::unset)) return Bounded(Kind::unset);
  if (either_is(Kind::nan)) return Bounded(Kind::nan, value);
  if (either_is(Kind::non_finite)) return Bounded(Kind::non_finite, value);
  if (!either_is(Kind::infinity)) return Bounded(Kind::undecidable, value);
  if (either_is(Kind::undecidable)) return Bounded(Kind::non_finite, value);
  // ∞·x + ∞·y is NaN where ∞·(x + y), which is as legal, is not.
  if (std::isnan(value))
    return Bounded(a.products_ != 0 && b.products_ != 0 ? Kind::non_finite : Kind::nan, value);

  Bounded sum = a.is_finite() ? b : a;
  sum.match_ = 0;
  sum.is_sum_ = 1;
  if (!a.is_finite() && !b.is_finite()) sum.gain_ = std::min(a.gain_, b.gain_);
  // The finite terms may overflow on their own, or meet factors that have, and so spoil the
  // infinity.
  const auto reach = [](const Bounded& x) {
    return x.is_finite() ? std::max(x.magnitude_, x.gain_) : x.magnitude_;
  };
  sum.magnitude_ = reach(a) + reach(b);
  return sum.magnitude_ <= current_rules.largest ? sum : Bounded(Kind::non_finite, value);
}

[[gnu::noinline]] Bounded Bounded::multiply_non_finite(const Bounded& a, const Bounded& b) {
  const double value = a.value_ * b.value_;
  const auto either_is = [&](Kind kind) { return a.kind_ == kind || b.kind_ == kind; };
  if (either_is(Kind::unset)) return Bounded(Kind::unset);
  // A factor that is moved into an empty sum is never met.
  if (a.gain_ == 0 || b.gain_ == 0) return Bounded(Kind::undecidable, value);
  if (either_is(Kind::nan)) return Bounded(Kind::nan, value);
  if (either_is(Kind::non_finite)) return Bounded(Kind::non_finite, value);
  if (!either_is(Kind::infinity)) return Bounded(Kind::undecidable, value);

  const Bounded& infinite = a.kind_ == Kind::infinity ? a : b;
  const Bounded& factor = a.kind_ == Kind::infinity ? b : a;
  const bool meets_terms = factor.is_sum_ || (factor.kind_ == Kind::infinity && infinite.is_sum_);
  if (factor.kind_ == Kind::undecidable || meets_terms) return Bounded(Kind::non_finite, value);
  Bounded product(Kind::infinity, value);
  product.products_ = kMayRound;
  product.is_sum_ = infinite.is_sum_;
  // An infinity's gain is the smallest partial product that it may meet: flushed, that gives NaN.
  product.gain_ =
      infinite.gain_ *
      (factor.is_finite() ? std::min(1.0, (std::abs(factor.value_) - factor.error()) / factor.gain_)
                          : factor.gain_);
  product.magnitude_ = infinite.magnitude_ == 0
                           ? 0
                           : infinite.magnitude_ * std::max(std::abs(factor.value_), factor.gain_);
  const bool definite =
      product.gain_ >= current_rules.tiny && product.magnitude_ <= current_rules.largest;
  return definite ? product : Bounded(Kind::non_finite, value);
}

Bounded Bounded::scaled(const Bounded& power_of_two, bool truncates) const {
  const double size = std::abs(power_of_two.value_);
  Terms terms{error_ * size,
              magnitude_ * size,
              gain_ * power_of_two.gain_,
              count_,
              static_cast<std::int16_t>(std::min(quantum_ + power_of_two.quantum_, 2048)),
              truncates,
              is_inexact_ == 0,
              may_be_negative_ == 0 && power_of_two.value_ > 0};
  // A power of two that is itself a product may have a factor below 1.
  const bool may_shrink = size < power_of_two.gain_;
  const bool term_may_flush =
      may_shrink && (is_inexact_ != 0 || !never_flushes(terms.quantum, terms.gain));
  const bool sum_may_flush = count_ > 1 && (is_inexact_ != 0 || !never_flushes(quantum_, 1));
  if (term_may_flush || sum_may_flush) {
    terms.error += (count_ + 1) * current_rules.tiny * terms.gain;
    terms.is_latent = false;
  }
  const std::uint8_t products = products_ | (count_ == 1 ? kByPowerOfTwo : 0);
  return {value_ * power_of_two.value_, terms, (is_sum_ | power_of_two.is_sum_) != 0, products};
}

double Bounded::error_of_factors() const {
  if (count_ <= 1) return error_;
  return (products_ & kMayRound) != 0 ? std::abs(value_) * (error_ / magnitude_) : 0;
}

template <bool kHasSum>
Bounded Bounded::multiply_finite(const Bounded& a, const Bounded& b) {
  const auto is_power_of_two = [](const Bounded& x) {
    return x.error_ == 0 && x.count_ == 1 && x.magnitude_ == power_of_two(x.quantum_);
  };
  const bool truncates =
      (a.truncates_ | b.truncates_) != 0 || suits_tensor_cores(a.value_, b.value_);
  if (is_power_of_two(b)) return a.scaled(b, truncates);
  if (is_power_of_two(a)) return b.scaled(a, truncates);

  const Arithmetic& rules = current_rules;
  const double size_a = std::abs(a.value_), size_b = std::abs(b.value_);
  Bounded::Terms terms{.gain = a.gain_ * b.gain_, .truncates = truncates};
  const bool is_square =
      &a == &b || (a.value_ == b.value_ && a.error_ == b.error_ && a.count_ <= 1 && b.count_ <= 1);
  terms.never_negative = is_square || (a.may_be_negative_ | b.may_be_negative_) == 0 ||
                         a.magnitude_ == 0 || b.magnitude_ == 0;
  if (a.magnitude_ != 0 && b.magnitude_ != 0) {
    // A scaled sum keeps its terms: they may join an enclosing sum one by one, as in split-K.
    terms.count = std::min(a.count_, b.count_) <= 1 ? std::max({a.count_, b.count_, 1U}) : 1;
    terms.quantum = std::min(a.quantum_ + b.quantum_, 2048);
    terms.magnitude = a.magnitude_ * b.magnitude_;
    terms.is_latent = (a.is_inexact_ | b.is_inexact_) == 0 &&
                      holds_exactly(terms.magnitude, terms.quantum) &&
                      never_flushes(terms.quantum, terms.gain);
    const double error_a = a.distributed_error(), error_b = b.distributed_error();
    // A factor that is applied to each term may err differently with each, as a division does.
    const auto across_terms = [](const Bounded& sum, const Bounded& factor) {
      return kHasSum && sum.is_sum_ != 0
                 ? (sum.magnitude_ - std::abs(sum.value_)) * factor.error_of_factors()
                 : 0;
    };
    const double shared = error_a * error_b + across_terms(a, b) + across_terms(b, a);
    const double carried = size_a * error_b + size_b * error_a + shared;
    const double spread = std::max(a.magnitude_ * size_b, size_a * b.magnitude_) + carried;
    // Additions that the count now stands for are not charged twice.
    const auto uncounted = [&](const Bounded& x, double error) {
      return terms.count > 2 && x.count_ > 1 ? x.error_ : error;
    };
    terms.error = size_a * uncounted(b, error_b) + size_b * uncounted(a, error_a) + shared +
                  rules.unit * (1 + rules.unit) * spread +
                  std::max({a.count_, b.count_, 1U}) * rules.tiny * terms.gain;
    if (!terms.is_latent) terms.magnitude = spread * (1 + rules.unit) + rules.tiny;
  }
  const std::uint8_t products = terms.count == 0 ? 0 : a.products_ | b.products_ | kMayRound;
  return {a.value_ * b.value_, terms, (a.is_sum_ | b.is_sum_) != 0, products};
}

[[gnu::flatten]] Bounded operator*(const Bounded& a, const Bounded& b) {
  if (!a.is_finite() || !b.is_finite()) return Bounded::multiply_non_finite(a, b);
  // The usual case gets a copy of its own, from which the compiler drops the rules for sums.
  if (a.count_ == 1 && b.count_ == 1 && a.is_sum_ == 0 && b.is_sum_ == 0)
    return Bounded::multiply_finite<false>(a, b);
  return Bounded::multiply_finite<true>(a, b);
}

[[gnu::flatten]] Bounded reciprocal(const Bounded& x) {
  const double value = 1 / x.value();
  if (x.kind() == Kind::nan || x.kind() == Kind::unset) return Bounded(x.kind(), value);
  if (x.kind() == Kind::infinity) return {value};
  const double size = std::abs(x.value()), error = x.error();
  if (size == 0 && error == 0) return Bounded(Kind::non_finite, value);
  if (!(size - error >= current_rules.tiny)) return Bounded(Kind::undecidable, value);
  if (error == 0 && digits_of(size).width == 1) return {value};
  const double carried = error / size / (size - error);
  return Bounded(value, carried + 4 * current_rules.unit * (std::abs(value) + carried) +
                            current_rules.tiny)
      .never_negative(value > 0);
}

Truth operator<(const Bounded& a, const Bounded& b) {
  return compare(a, b, [](double x, double y) { return x < y; });
}

Truth operator<=(const Bounded& a, const Bounded& b) {
  return compare(a, b, [](double x, double y) { return x <= y; });
}

}  // namespace warpcheck
