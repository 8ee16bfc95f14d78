#include "tests/soundness/legal.hpp"

#include <array>
#include <numbers>
#include <span>
#include <utility>

namespace warpcheck::soundness {
namespace {

/// A list that allocates nothing, since the search makes billions of them.
template <typename T>
class Few {
 public:
  void add(const T& item) { items_.at(size_++) = item; }
  std::size_t size() const { return size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return items_.data() + size_; }
  T take(Random& random) {
    T& taken = items_[random.below(size_)];
    return std::exchange(taken, T(items_[--size_]));
  }

 private:
  std::array<T, 32> items_;
  std::size_t size_ = 0;
};

struct Factor {
  double value;
  bool divides;
};
using Factors = Few<Factor>;

double ulp_of(double x) {
  return std::exp2(std::logb(std::max<double>(std::abs(x), FLT_MIN)) - 23);
}

double toward_zero(double x, const Format& format) {
  if (!std::isfinite(x)) return x;
  const double step =
      std::ldexp(1, std::ilogb(std::max(std::abs(x), format.tiny)) + 1 - format.digits);
  return std::trunc(x / step) * step;
}

class Evaluator {
 public:
  explicit Evaluator(Random random)
      : random_(random),
        flushes_(random_.one_in(2)),
        widens_(random_.one_in(8)),
        bias_(random_.below(3) - 1) {}

  double value(const Node& node) {
    if (node.op == Op::input) return flushed(node.value);
    if (node.op == Op::blend) return value(*random_.pick(node.forms));
    if (node.op <= Op::negated || node.op == Op::common_factor) {
      Few<double> terms;
      add_terms(node, {}, terms);
      return add_up(terms);
    }
    if (node.op <= Op::to_f16) return of_one(node.op, value(*node.operands[0]));
    std::vector<double> x;
    x.reserve(node.operands.size());
    for (const Node* operand : node.operands) x.push_back(value(*operand));
    return of_several(node.op, x);
  }

 private:
  // ---- One operation ----

  double flushed(double x) const {
    return flushes_ && std::abs(x) < FLT_MIN ? std::copysign(0.0, x) : x;
  }
  double to_float(double x) const { return flushed(static_cast<float>(x)); }
  double step(double x) { return widens_ && random_.one_in(2) ? x : to_float(x); }

  /// The float that is farthest from a true value within that error.
  double off_by(double truth, double error) {
    if (!std::isfinite(truth) || truth == 0) return truth;
    const double side = bias_ != 0 ? bias_ : random_.sign(), edge = truth + side * error;
    auto result = static_cast<float>(edge);
    if (side * (result - edge) > 0)
      result = std::nextafter(result, static_cast<float>(-side * INFINITY));
    return std::abs(result - truth) <= error && std::signbit(result) == std::signbit(truth)
               ? flushed(result)
               : to_float(truth);
  }

  double function(double (*exact)(double), double x, double ulps = kFunctionUlps) {
    return std::isfinite(x) ? off_by(exact(x), ulps * ulp_of(exact(x))) : exact(x);
  }

  double divided(double a, double b) {
    int exponent = 0;
    if (!std::isfinite(b) || b == 0 || std::abs(std::frexp(b, &exponent)) == 0.5)
      return step(a / b);
    return random_.one_in(2) ? off_by(a / b, 2 * ulp_of(a / b))
                             : step(a * off_by(1 / b, 2 * ulp_of(1 / b)));
  }

  // The fast functions are as far off as the CUDA programming guide and the PTX manual allow.

  double exponential(double x) {
    if (x == 0) return 1;  // As CUDA documents it.
    return function(std::exp, x,
                    arithmetic().fast_math ? 2.5 + std::floor(std::abs(1.173 * x)) : kFunctionUlps);
  }

  double logarithm(double x) {
    if (!arithmetic().fast_math) return function(std::log, x);
    return x >= 0.5 && x <= 2 ? off_by(std::log(x), std::exp2(-21.41)) : function(std::log, x, 3.5);
  }

  double periodic(double (*exact)(double), double x) {
    if (!arithmetic().fast_math || !std::isfinite(x)) return function(exact, x);
    const double turns = std::abs(x) / (2 * std::numbers::pi);
    return turns > 50 ? random_.uniform(-1, 1)
                      : off_by(exact(x), std::exp2(turns <= 1 ? -20.4 : -14.7));
  }

  double power(double base, double exponent) {
    if (arithmetic().fast_math && random_.one_in(2)) {
      const double logarithm = base >= 0.5 && base <= 2 ? off_by(std::log2(base), 0x1p-22)
                                                        : function(std::log2, base, 2);
      return function(std::exp2, to_float(exponent * logarithm));
    }
    const double truth = std::pow(base, exponent);
    return off_by(truth, kPowUlps * ulp_of(truth));
  }

  double logistic(double x, double scale) {
    if (x >= 0 || random_.one_in(2)) return divided(scale, step(1 + exponential(-x)));
    const double small = exponential(x);
    return step(scale * divided(small, step(1 + small)));
  }

  double soft_plus(double x) {
    if (random_.one_in(2))
      return step(maximum(x, 0.0) + function(std::log1p, exponential(-std::abs(x))));
    return x > 20 ? x : logarithm(step(1 + exponential(x)));
  }

  double of_one(Op op, double x) {
    // clang-format off
    switch (op) {
      case Op::abs:      return std::abs(x);
      case Op::cos:      return periodic(std::cos, x);
      case Op::sin:      return periodic(std::sin, x);
      case Op::erf:      return function(std::erf, x);
      case Op::exp:      return exponential(x);
      case Op::expm1:    return function(std::expm1, x);
      case Op::log:      return logarithm(x);
      case Op::log1p:    return function(std::log1p, x);
      case Op::sqrt:     return function(std::sqrt, x);
      case Op::rsqrt:    return random_.one_in(2) ? function(rsqrt, x) : divided(1, function(std::sqrt, x));
      case Op::sigmoid:  return logistic(x, 1);
      case Op::silu:     return logistic(x, x);
      case Op::softplus: return soft_plus(x);
      case Op::to_bf16:  return round_to(DType::bf16, x);
      case Op::to_f16:   return round_to(DType::f16, x);
      case Op::elu:      return x > 0 ? x : random_.one_in(2) ? function(std::expm1, x) : step(exponential(x) - 1);
      case Op::tanh:
        if (!arithmetic().fast_math || !std::isfinite(x)) return function(std::tanh, x);
        return off_by(std::tanh(x), 0x1p-11 * std::abs(std::tanh(x)));
      default:           return x;
    }
    // clang-format on
  }

  // ---- Sums and products ----

  double add_up(Few<double> terms) {
    const bool is_serial = random_.one_in(2);
    double total = terms.take(random_);
    while (terms.size() != 0) {
      total = step(total + terms.take(random_));
      if (is_serial) continue;
      terms.add(total);
      total = terms.take(random_);
    }
    return step(total);
  }

  /// The last product may be left for a multiply-add.
  double multiply_out(Factors factors) {
    while (factors.size() > 1) {
      Factor a = factors.take(random_), b = factors.take(random_);
      if (a.divides && b.divides) a = {divided(1, a.value), false};
      if (a.divides) std::swap(a, b);
      const bool fuses = factors.size() == 0 && !b.divides && random_.one_in(2);
      if (fuses) return a.value * b.value;
      factors.add({b.divides ? divided(a.value, b.value) : step(a.value * b.value), false});
    }
    return factors.begin()->value;
  }

  static void flatten(const Node& node, Few<const Node*>& factors) {
    if (node.op == Op::common_factor) return flatten(*node.forms[0], factors);
    if (node.op != Op::product) return factors.add(&node);
    for (const Node* operand : node.operands) flatten(*operand, factors);
  }

  /// Adds the terms of `node`, each times those factors.
  void add_terms(const Node& node, Factors factors, Few<double>& terms) {
    if (node.op == Op::negated) {
      Few<double> inner;
      add_terms(*node.operands[0], factors, inner);
      for (const double term : inner) terms.add(-term);
    } else if (node.op == Op::sum) {
      for (const Node* operand : node.operands) add_terms(*operand, factors, terms);
    } else if (node.op == Op::product || node.op == Op::common_factor) {
      add_product(node, factors, terms);
    } else {
      factors.add({value(node), false});
      terms.add(multiply_out(factors));
    }
  }

  /// Moves some factors into one of the sums among them. Two sums are never multiplied out.
  void add_product(const Node& node, const Factors& outer, Few<double>& terms) {
    Few<const Node*> all;
    flatten(node, all);
    const auto is_sum = [](const Node* one) { return one->op == Op::sum || one->op == Op::dot; };
    const bool joins = std::ranges::count_if(all, is_sum) == 1 && random_.one_in(2);
    const Node* opened = nullptr;
    Factors inside, outside;
    for (const Factor& factor : outer) (joins ? inside : outside).add(factor);
    while (all.size() != 0) {
      const Node* next = all.take(random_);
      if (next->op == Op::sum && opened == nullptr) {
        opened = next;
        continue;
      }
      const bool divides = next->op == Op::inverted;
      (joins || random_.one_in(3) ? inside : outside)
          .add({value(divides ? *next->operands[0] : *next), divides});
    }
    if (opened != nullptr && joins) return add_terms(*opened, inside, terms);
    if (opened != nullptr) {
      Few<double> inner;
      add_terms(*opened, std::exchange(inside, {}), inner);
      inside.add({to_float(add_up(inner)), false});
    }
    for (const Factor& factor : inside) outside.add(factor);
    terms.add(multiply_out(outside));
  }

  // ---- Primitives on lists ----

  double dot(const std::vector<double>& x) {
    const std::optional<Format>& format = arithmetic().product_operands;
    Few<double> terms;
    if (!format || random_.one_in(4)) {
      for (std::size_t k = 0; k < x.size(); k += 2)
        terms.add(random_.one_in(2) ? x[k] * x[k + 1] : step(x[k] * x[k + 1]));
      return add_up(terms);
    }
    // Tensor cores cut their operands, or take them rounded, and truncate each addend and each sum.
    const auto operand = [&, rounds = random_.one_in(2)](double value) {
      const double cut = toward_zero(value, *format);
      return rounds && std::isfinite(value) ? toward_zero(2 * value - cut, *format) : cut;
    };
    double total = 0;
    for (std::size_t k = 0; k < x.size(); k += 2) {
      const Format single = format_of(DType::f32);
      total = to_float(
          toward_zero(total + toward_zero(operand(x[k]) * operand(x[k + 1]), single), single));
    }
    return total;
  }

  /// The gate and the input of some steps together, in any bracketing.
  std::pair<double, double> scan(std::span<const double> x) {
    if (x.size() == 2) return {x[0], x[1]};
    const std::size_t split = 2 * (1 + random_.below(x.size() / 2 - 1));
    const auto [first_gate, first_input] = scan(x.first(split));
    const auto [gate, input] = scan(x.subspan(split));
    return {step(first_gate * gate),
            step((random_.one_in(2) ? gate * first_input : step(gate * first_input)) + input)};
  }

  double first_probability(const std::vector<double>& logits) {
    double peak = -INFINITY, total = 0;
    const bool is_online = random_.one_in(2);
    for (const double logit : logits) {
      const double raised = maximum(peak, logit);
      if (raised != -INFINITY)
        total = step(step(total * exponential(step(peak - raised))) +
                     exponential(step(logit - raised)));
      peak = raised;
    }
    Few<double> weights;
    for (const double logit : logits) weights.add(exponential(step(logit - peak)));
    const double first = *weights.begin();
    return divided(first, is_online ? total : add_up(weights));
  }

  double of_several(Op op, const std::vector<double>& x) {
    // clang-format off
    switch (op) {
      case Op::maximum:         return maximum(x[0], x[1]);
      case Op::minimum:         return minimum(x[0], x[1]);
      case Op::pow:             return power(x[0], x[1]);
      case Op::float32_sum:     return to_float(x[0] + x[1]);
      case Op::float32_product: return to_float(x[0] * x[1]);
      case Op::select:          return x[0] < x[1] ? x[2] : x[3];
      case Op::dot:             return dot(x);
      case Op::recurrence:      return scan(x).second;
      default:                  return first_probability(x);
    }
    // clang-format on
  }

  Random random_;
  bool flushes_, widens_;
  std::int64_t bias_;  ///< The side to which every function errs, or 0 for either.
};

}  // namespace

double evaluate_legally(const Node& node, Random random) {
  return static_cast<float>(Evaluator(random).value(node));
}

}  // namespace warpcheck::soundness
