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
    if (node.op == Op::closed) return held(node);
    if (node.op <= Op::to_f16) return of_one(node.op, value(*node.operands[0]));
    std::vector<double> x;
    x.reserve(node.operands.size());
    for (const Node* operand : node.operands) x.push_back(value(*operand));
    return of_several(node.op, x);
  }

 private:
  /// A value that a formula uses twice is computed once.
  double held(const Node& node) {
    for (const auto& [known, result] : held_) {
      if (known == &node) return result;
    }
    const double result = value(*node.operands[0]);
    return held_.emplace_back(&node, result).second;
  }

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
    return function(
        std::exp, x,
        arithmetic().has_fast_exp() ? 2.5 + std::floor(std::abs(1.173 * x)) : kFunctionUlps);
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

  double binary_logarithm(double x) {
    if (!arithmetic().fast_math) return function(std::log2, x);
    return x >= 0.5 && x <= 2 ? off_by(std::log2(x), 0x1p-22) : function(std::log2, x);
  }

  double gelu_by_erf(double x) {
    const double argument = random_.one_in(2) ? step(x * to_float(std::sqrt(0.5)))
                                              : divided(x, to_float(std::numbers::sqrt2));
    const double error = function(std::erf, argument);
    return random_.one_in(2) ? step(step(0.5 * x) * step(1 + error))
                             : step(x * step(0.5 + 0.5 * error));
  }

  double gelu_by_tanh(double x) {
    const double slope = std::sqrt(2 / std::numbers::pi), cubic = 0.044715, square = step(x * x);
    const double argument =
        random_.one_in(2)
            ? step(to_float(slope) * step(x + step(step(to_float(cubic) * square) * x)))
            : step(x * step(to_float(slope) + to_float(slope * cubic) * square));
    if (random_.one_in(3)) return logistic(2 * argument, x);
    const double odd = random_.one_in(2)
                           ? of_one(Op::tanh, argument)
                           : step(1 - divided(2, step(exponential(2 * argument) + 1)));
    return step(step(0.5 * x) * step(1 + odd));
  }

  double either_bf16(double x) {
    const double cut = toward_zero(x, format_of(DType::bf16));
    if (cut == x || !std::isfinite(x) || random_.one_in(2)) return cut;
    return to_float(cut + std::copysign(ulp_of(x) * 0x1p16, x));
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
      case Op::exp2:     return function(std::exp2, x);
      case Op::log2:     return binary_logarithm(x);
      case Op::gelu_erf: return gelu_by_erf(x);
      case Op::gelu_tanh: return gelu_by_tanh(x);
      case Op::to_e4m3:  return round_to(DType::f8e4m3, x);
      case Op::to_i8:    return std::isnan(x) ? 0 : std::clamp(std::round(x), -128.0, 127.0);
      case Op::to_bf16_by_chance: return either_bf16(x);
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

  double narrowed(double value, const Format& format, bool rounds) {
    const double cut = toward_zero(value, format);
    const double result =
        rounds && std::isfinite(value) ? toward_zero(2 * value - cut, format) : cut;
    return std::abs(result) > format.largest ? result * INFINITY : result;
  }

  /// As an H200 adds a group: each term is cut to `bits` below the greatest exponent, and a
  /// product's
  /// exponent is the sum of its factors', which are no less than that of `tiny`.
  static double aligned_sum(const std::vector<double>& x, double total, double tiny, int bits) {
    const auto binade = [](double value, double least) {
      return value == 0 ? 0 : std::exp2(std::logb(std::max(std::abs(value), least)));
    };
    double top = binade(total, FLT_MIN);
    for (std::size_t k = 0; k < x.size(); k += 2)
      top = std::max(top, binade(x[k], tiny) * binade(x[k + 1], tiny));
    const double grid = std::ldexp(top, -bits);
    const auto cut = [&](double term) {
      return std::isnormal(grid) ? std::trunc(term / grid) * grid : term;
    };
    total = cut(total);
    for (std::size_t k = 0; k < x.size(); k += 2) total += cut(x[k] * x[k + 1]);
    return total;
  }

  /// Adds to `total`, which only attention starts from anything but 0.
  double dot(const std::vector<double>& x, double total = 0) {
    const std::optional<Format>&format = arithmetic().product_operands,
          &narrow = arithmetic().accumulator;
    if ((!format && !narrow) || random_.one_in(4)) {
      Few<double> terms;
      terms.add(total);
      for (std::size_t k = 0; k < x.size(); k += 2)
        terms.add(random_.one_in(2) ? x[k] * x[k + 1] : step(x[k] * x[k + 1]));
      return add_up(terms);
    }
    // Tensor cores cut their operands, or take them rounded, and truncate each addend and each sum.
    const bool rounds = random_.one_in(2);
    const auto operand = [&](double value) {
      return format ? narrowed(value, *format, rounds) : value;
    };
    const auto kept = [&](double value) {
      return to_float(narrow ? narrowed(value, *narrow, rounds)
                             : toward_zero(value, format_of(DType::f32)));
    };
    if (format && (!narrow || format->digits <= 4) && random_.one_in(2)) {
      std::vector<double> operands(x.size());
      std::ranges::transform(x, operands.begin(), operand);
      return kept(aligned_sum(operands, total, format->tiny, narrow ? narrow->digits - 1 : 24));
    }
    for (std::size_t k = 0; k < x.size(); k += 2)
      total = kept(total + kept(operand(x[k]) * operand(x[k + 1])));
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

  /// e^(scale·a − scale·b), in base e or as fused kernels take it.
  double weight_of(double a, double b, double scale, bool in_base_two) {
    if (!in_base_two) return exponential(step(step(a * scale) - step(b * scale)));
    const double factor = to_float(scale * to_float(std::numbers::log2e));
    return function(std::exp2, to_float(a * factor - to_float(b * factor)));
  }

  struct Attended {
    double out, logsumexp;
  };

  /// Online, in tiles of any length.
  Attended attend_to_part(std::span<const double> logits, std::span<const double> values,
                          double scale) {
    const bool in_base_two = scale != 1 && random_.one_in(2);
    double peak = -INFINITY, total = 0, sum = 0;
    for (std::size_t first = 0, end = 0; first < logits.size(); first = end) {
      end = first + 1 + random_.below(logits.size() - first);
      double raised = peak;
      for (std::size_t k = first; k < end; ++k) raised = maximum(raised, logits[k]);
      if (raised == -INFINITY) continue;
      const double rescale = raised == peak ? 1 : exponential(step(step(peak - raised) * scale));
      total = step(total * rescale);
      std::vector<double> pairs;
      for (std::size_t k = first; k < end; ++k) {
        pairs.insert(pairs.end(), {weight_of(logits[k], raised, scale, in_base_two), values[k]});
        total = step(total + pairs[pairs.size() - 2]);
      }
      sum = dot(pairs, step(sum * rescale));
      peak = raised;
    }
    return {divided(sum, total), step(step(peak * scale) + logarithm(total))};
  }

  /// Whole, or in two parts that are joined by their log-sum-exps.
  Attended attend(std::span<const double> logits, std::span<const double> values, double scale) {
    const std::size_t split = random_.below(logits.size());
    if (split == 0) return attend_to_part(logits, values, scale);
    const Attended a = attend_to_part(logits.first(split), values.first(split), scale),
                   b = attend_to_part(logits.subspan(split), values.subspan(split), scale);
    const double peak = maximum(a.logsumexp, b.logsumexp);
    if (peak == -INFINITY) return a;
    const auto share = [&](const Attended& part, double of) {
      return exponential(step(part.logsumexp - of));
    };
    const double both = step(peak + logarithm(step(share(a, peak) + share(b, peak))));
    return {step(step(share(a, both) * a.out) + share(b, both) * b.out), both};
  }

  double attention(const std::vector<double>& x) {
    std::vector<double> logits, values;
    for (std::size_t k = 0; k < x.size(); k += 2) {
      logits.push_back(dot({kQuery, x[k]}));
      values.push_back(x[k + 1]);
    }
    return attend(logits, values, kScale).out;
  }

  double logsumexp(std::vector<double> logits) {
    for (double& logit : logits) logit = to_float(logit);
    return attend(logits, logits, 1).logsumexp;
  }

  double query_gradient(const std::vector<double>& x) {
    const bool scales_first = random_.one_in(2);
    std::vector<double> pairs;
    for (std::size_t k = 2; k < x.size(); k += 2) {
      const double logit = dot({kQuery, x[k]}), log2e = to_float(std::numbers::log2e);
      const double weight = random_.one_in(2)
                                ? exponential(step(step(logit * kScale) - x[1]))
                                : function(std::exp2, to_float(logit * to_float(kScale * log2e) -
                                                               to_float(x[1] * log2e)));
      const double slope = step(weight * step(dot({x[0], x[k + 1]}) - step(x[0] * kSavedOutput)));
      pairs.insert(pairs.end(), {scales_first ? step(slope * kScale) : slope, x[k]});
    }
    return step(dot(pairs) * (scales_first ? 1 : kScale));
  }

  double variance(const std::vector<double>& x) {
    const auto mean_of = [&](auto term) {
      Few<double> terms;
      for (const double value : x) terms.add(term(value));
      return divided(add_up(terms), x.size());
    };
    const double mean = mean_of([](double value) { return value; });
    if (arithmetic().one_pass_variance && random_.one_in(2))
      return step(mean_of([&](double value) { return step(value * value); }) - step(mean * mean));
    return mean_of([&](double value) { return step(std::pow(step(value - mean), 2)); });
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
      case Op::attention:       return attention(x);
      case Op::query_gradient:  return query_gradient(x);
      case Op::logsumexp:       return logsumexp(x);
      case Op::variance:        return variance(x);
      default:                  return first_probability(x);
    }
    // clang-format on
  }

  std::vector<std::pair<const Node*, double>> held_;
  Random random_;
  bool flushes_, widens_;
  std::int64_t bias_;  ///< The side to which every function errs, or 0 for either.
};

}  // namespace

double evaluate_legally(const Node& node, Random random) {
  return static_cast<float>(Evaluator(random).value(node));
}

}  // namespace warpcheck::soundness
