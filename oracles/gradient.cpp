#include "oracles/gradient.hpp"

#include <fmt/core.h>

#include "core/mistakes.hpp"
#include "oracles/mismatch.hpp"
#include "support/text.hpp"
#include "warpcheck/evaluation.hpp"
#include "warpcheck/gradient.hpp"
#include "warpcheck/random.hpp"

namespace warpcheck::oracles {
namespace {

/// A move of some inputs.
struct Move {
  const GradientCase::Input* input;
  Index element;
  double by;
};
using Direction = std::vector<Move>;

Failure wrong_gradient(std::string summary, Element element, double got, double expected,
                       double allowed) {
  Failure failure = Failure::of(Failure::Kind::gradient, std::move(summary));
  failure.first =
      mismatch_of(std::move(element), DType::f32, Mismatch::Rule::within, {got}, {expected});
  failure.first->allowed = allowed;
  return failure;
}

class GradientJudge {
 public:
  GradientJudge(const Case& test, const Memory& memory)
      : case_(test), memory_(memory), parts_(test) {}

  void confirm_reference(const GradientCase::Input& input, Evidence& evidence) const;
  std::optional<Failure> judge_directions(const GradientCase::Input& input,
                                          Evidence& evidence) const;
  std::optional<Failure> judge_kernel_differences(Evidence& evidence) const;
  const GradientCase& parts() const { return parts_; }

 private:
  double stored(const View& view, Index k) const {
    return load_real(case_.buffers[view.buffer].dtype, memory_[view.buffer].data(),
                     view.position(k));
  }

  template <typename S>
  static const S& simulated(const Simulation<S>& simulation, const View& view, Index k) {
    return simulation.buffer(view.buffer)[view.position(k)];
  }

  /// Calls `visit(output, k, weight)` for each term of the objective of a chain of forward calls.
  void for_each_term(const std::vector<const Call*>& chain, auto visit) const {
    for (const GradientCase::Upstream& upstream : parts_.upstreams) {
      const View output = GradientCase::find(chain, upstream.name);
      for (Index k = 0; k < output.count(); ++k)
        visit(output, k, upstream.gradient.is_null() ? 1 : stored(upstream.gradient, k));
    }
  }

  /// The forward reference's objective, after `move` has been applied along a direction.
  template <typename S>
  S objective(const Direction& direction, auto move) const {
    Simulation<S> simulation(case_);
    for (const auto& [input, element, by] : direction)
      move(simulation.buffer(input->value.buffer)[input->value.position(element)], by);
    for (const Call* call : parts_.forward) simulation.run(*call);
    S total(0);
    for_each_term(parts_.forward, [&](const View& output, Index k, double weight) {
      total += S(weight) * simulated(simulation, output, k);
    });
    return total;
  }

  Dual derivative(const Direction& direction) const {
    return objective<Dual>(direction, [](Dual& x, double by) { x.tangent = by; });
  }

  /// What a gradient that accumulates held before the call.
  double initial(const View& gradient, Index k) const {
    const Buffer& buffer = case_.buffers[gradient.buffer];
    return buffer.poison ? 0 : load_real(buffer.dtype, buffer.data.data(), gradient.position(k));
  }

  /// The backward kernel's derivative, and how much storing its gradients may have rounded that.
  /// Each of the terms of `slope` may have been added to the initial value.
  std::pair<double, double> kernel_derivative(const Direction& direction,
                                              const Bounded& slope) const {
    double total = 0, rounding = 0;
    for (const auto& [input, element, by] : direction) {
      const Contract& contract = parts_.contract;
      const TensorSpec& tensor = contract.tensor(contract.find_tensor("d_" + input->name));
      const Format format = format_of(tensor.dtype);
      const double gradient = stored(input->gradient, element),
                   before = initial(input->gradient, element);
      const double size = std::isfinite(gradient) ? std::abs(gradient) : 0;
      const Tolerance tolerance = tensor.tolerance.value_or(Tolerance());
      const bool to_nearest = tensor.conversion.rounding <= Rounding::nearest_away;
      total += (gradient - before) * by;
      rounding += std::abs(by) *
                  (std::ldexp(std::max(size, format.tiny), (to_nearest ? 0 : 1) - format.digits) +
                   slope.terms().count * arithmetic().unit * std::abs(before) + tolerance.absolute +
                   tolerance.relative * size);
    }
    return {total, rounding};
  }

  /// How far a backward kernel may be from a derivative of the forward reference.
  double allowance(const Bounded& slope) const {
    double saved_rounding = 0;
    // The forward reference never sees the rounding of a result that the backward kernel reads.
    for (const TensorSpec& tensor : parts_.contract.spec().tensors) {
      const View saved = GradientCase::find(parts_.forward, tensor.name);
      if (saved.is_null() || !is_narrow(tensor.dtype) || !is_forward_output(tensor.name)) continue;
      saved_rounding += 2 * std::ldexp(1, -format_of(tensor.dtype).digits);
    }
    return slope.is_finite() ? slope.distributed_error() + saved_rounding * slope.terms().magnitude
                             : INFINITY;
  }

  bool is_forward_output(const std::string& name) const {
    return std::ranges::any_of(parts_.forward, [&](const Call* call) {
      const Contract& contract = call->contract();
      const int index = contract.find_tensor(name);
      return index >= 0 && contract.spec().tensors[index].is_written();
    });
  }

  static Direction random_signs(const GradientCase::Input& input) {
    Random random = Random(input.value.count()).at(input.name);
    Direction direction;
    for (Index k = 0; k < input.value.count(); ++k) direction.push_back({&input, k, random.sign()});
    return direction;
  }

  const Case& case_;
  const Memory& memory_;
  GradientCase parts_;
};

void GradientJudge::confirm_reference(const GradientCase::Input& input, Evidence& evidence) const {
  const Direction direction = random_signs(input);
  const Dual exact = derivative(direction);
  if (direction.empty()) return;
  if (!exact.value.is_finite() || !exact.tangent.is_finite()) return void(++evidence.undecidable);

  Simulation<double> simulation(case_);
  for (const Call* call : parts_.forward) simulation.run(*call);
  // The upstream gradient may be a forward output; the objective holds it at the stored value.
  for (const GradientCase::Upstream& upstream : parts_.upstreams) {
    if (upstream.gradient.is_null()) continue;
    upstream.gradient.for_each([&](Index k, Index at) {
      simulation.buffer(upstream.gradient.buffer)[at] = stored(upstream.gradient, k);
    });
  }
  simulation.run(*parts_.backward);
  double claimed = 0, size = 0;
  for (const Move& move : direction) {
    claimed += (simulated(simulation, input.gradient, move.element) -
                initial(input.gradient, move.element)) *
               move.by;
    size += std::abs(simulated(simulation, input.gradient, move.element)) +
            std::abs(initial(input.gradient, move.element));
  }

  constexpr double kStep = 1e-7;
  const auto at = [&](double step) {
    return objective<double>(direction, [step](double& x, double by) { x += step * by; });
  };
  const double above = at(kStep), below = at(-kStep), centre = exact.value.value();
  const double richardson = (8 * (above - below) - (at(2 * kStep) - at(-2 * kStep))) / (12 * kStep);
  // The bounds, scaled to float64, measure its rounding; one-sided differences part at a kink.
  const double to_float64 = 16 * 0x1p-53 / arithmetic().unit;
  const double noise =
      to_float64 *
      (exact.value.distributed_error() + arithmetic().unit * exact.value.terms().magnitude) / kStep;
  const double kink = std::abs(above - 2 * centre + below) / kStep;
  const double slope = exact.tangent.value(),
               rounding = to_float64 * exact.tangent.distributed_error() + 1e-12 * size;
  const bool duals_agree =
      std::abs(claimed - slope) <= rounding + (kink > noise + 1e-4 * size ? kink : 0);
  const bool differences_agree =
      !std::isfinite(richardson) ||
      std::abs(claimed - richardson) <= rounding + noise + 2 * kink + 1e-6 * size;
  if (duals_agree && differences_agree) return;
  throw MistakeIn(
      case_.op,
      fmt::format("its reference for d_{} is not the gradient of the forward reference, at {}: "
                  "along one direction it gives "
                  "{:.12g}, dual numbers {:.12g}, finite differences {:.12g}",
                  input.name, to_string(parts_.contract.named(parts_.backward->arguments.sizes)),
                  claimed, slope, richardson));
}

std::optional<Failure> GradientJudge::judge_directions(const GradientCase::Input& input,
                                                       Evidence& evidence) const {
  // Single elements make the bound tight; the dense direction sees every element at once.
  constexpr Index kSingles = 6;
  const Index count = input.value.count();
  Random random = Random(count).at(input.name);
  std::vector<Direction> directions;
  directions.reserve(kSingles + 1);
  for (Index k = 0; k < std::min(count, kSingles); ++k) {
    directions.push_back({{&input,
                           count <= kSingles || k == 0 ? k
                           : k == 1                    ? count - 1
                                                       : random.below(count),
                           1}});
  }
  if (count > kSingles) directions.push_back(random_signs(input));

  for (const Direction& direction : directions) {
    const Bounded slope = derivative(direction).tangent;
    const auto [got, rounding] = kernel_derivative(direction, slope);
    const double allowed = allowance(slope) + rounding;
    const bool may_overflow = std::abs(slope.value()) + allowance(slope) >
                              format_of(case_.buffers[input.gradient.buffer].dtype).largest;
    ++(may_overflow || !slope.is_finite() ? evidence.undecidable : evidence.elements);
    if (may_overflow || !slope.is_finite() ||
        (std::isfinite(got) && std::abs(got - slope.value()) <= allowed))
      continue;
    const std::string name = "d_" + input.name;
    const Element element = direction.size() == 1
                                ? element_at(name, input.gradient.shape, direction[0].element)
                                : Element{name};
    return wrong_gradient(name + " is not the derivative of the forward reference", element, got,
                          slope.value(), allowed);
  }
  return std::nullopt;
}

std::optional<Failure> GradientJudge::judge_kernel_differences(Evidence& evidence) const {
  Simulation<Bounded> bounded(case_);
  for (const Call* call : case_.calls()) {
    if (call->contract().has_reference()) bounded.run(*call);
  }
  Direction direction;
  double gradient_error = 0;
  for (const GradientCase::Input& input : parts_.inputs) {
    const View above = GradientCase::find(parts_.above, input.name),
               below = GradientCase::find(parts_.below, input.name);
    if (above.is_null() || below.is_null() || above.count() != input.value.count() ||
        below.count() != above.count())
      continue;
    for (Index k = 0; k < above.count(); ++k) {
      direction.push_back({&input, k, stored(above, k) - stored(below, k)});
      if (parts_.contract.has_reference())
        gradient_error +=
            std::abs(direction.back().by) * simulated(bounded, input.gradient, k).error();
    }
  }
  double measured = 0, true_difference = 0, noise = 0;
  for (const auto& [chain, side] :
       {std::pair{&parts_.above, 1.0}, std::pair{&parts_.below, -1.0}}) {
    for_each_term(*chain, [&, side = side](const View& output, Index k, double weight) {
      measured += side * weight * stored(output, k);
      true_difference += side * weight * simulated(bounded, output, k).value();
      noise += std::abs(weight) *
               (simulated(bounded, output, k).error() + 0x1p-50 * std::abs(stored(output, k)));
    });
  }
  const Bounded slope = derivative(direction).tangent;
  const auto [predicted, rounding] = kernel_derivative(direction, slope);
  // The reference says how far a difference over this step is from the derivative itself.
  const double curvature = std::abs(true_difference - slope.value());
  const double allowed = noise + curvature + rounding + gradient_error + allowance(slope);
  // A gradient that is not finite has been judged element by element.
  const bool is_decidable = std::isfinite(allowed) && std::isfinite(predicted);
  if (!is_decidable) ++evidence.undecidable;
  if (!is_decidable || std::abs(measured - predicted) <= allowed) return std::nullopt;
  return wrong_gradient(
      "the backward kernel disagrees with finite differences of the forward kernel",
      {"the objective"}, predicted, measured, allowed);
}

}  // namespace

Verdict judge_gradient(const Case& test, const Memory& memory) {
  Arithmetic smooth = test.contract().legal_arithmetic();
  smooth.rounds = false;
  const ArithmeticScope scope(smooth);
  const GradientJudge judge(test, memory);
  Verdict verdict;
  for (const GradientCase::Input& input : judge.parts().inputs) {
    if (judge.parts().contract.has_reference()) {
      judge.confirm_reference(input, verdict.evidence);
    } else if (auto failure = judge.judge_directions(input, verdict.evidence)) {
      return Verdict::failing(std::move(*failure));
    }
  }
  if (!judge.parts().above.empty()) {
    if (auto failure = judge.judge_kernel_differences(verdict.evidence))
      return Verdict::failing(std::move(*failure));
  }
  verdict.vacuous = verdict.evidence.elements == 0;
  return verdict;
}

}  // namespace warpcheck::oracles
