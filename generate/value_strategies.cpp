#include <rapidcheck/gen/Tuple.h>

#include <set>

#include "generate/specials.hpp"
#include "generate/strategies.hpp"

namespace warpcheck::generate {
namespace {

using ValuesGen = Gen<Values>;
using ValueVariants = std::vector<ValuesGen>;

/// The numbers that `Planted::tensor` gives the real inputs for which `chosen` holds.
std::vector<std::int64_t> real_inputs(const Contract& contract,
                                      bool (*chosen)(const TensorSpec&) = nullptr) {
  std::vector<std::int64_t> numbers;
  for (std::int64_t number = 0; const int index : contract.value_tensors()) {
    const TensorSpec& tensor = contract.tensor(index);
    if (!tensor.is_real_input()) continue;
    if (chosen == nullptr || chosen(tensor)) numbers.push_back(number);
    ++number;
  }
  return numbers;
}

Gen<std::int64_t> any_word() { return between(0, UINT32_MAX); }

ValuesGen plain(ValueClass values) { return just(Values{values}); }

/// Adds one planting.
ValuesGen planting(ValuesGen base, Gen<std::int64_t> input, Gen<std::int64_t> what,
                   std::uint32_t every = 0) {
  // The first and last elements are where loops begin and end.
  const Gen<std::int64_t> where = one_in(3, one_of<std::int64_t>({0, UINT32_MAX}), any_word());
  return rc::gen::apply(
      [every](Values values, std::uint32_t input, std::uint32_t where, std::uint32_t what) {
        values.planted.push_back({input, where, what, every});
        return values;
      },
      std::move(base), std::move(input), where, std::move(what));
}

ValuesGen with_specials(ValuesGen base, std::int64_t least, std::int64_t most) {
  return then(between(least, most), [base = std::move(base)](std::int64_t count) {
    ValuesGen values = base;
    for (std::int64_t k = 0; k < count; ++k) values = planting(values, any_word(), any_word());
    return values;
  });
}

/// Fills one of those inputs, if there is any.
ValuesGen with_one_filled(const ValuesGen& base, const std::vector<std::int64_t>& inputs,
                          std::int64_t what) {
  return inputs.empty() ? base : planting(base, one_of(inputs), just(what), 1);
}

/// Multiplies the first planted value.
ValuesGen scaled(ValuesGen base, Gen<double> scale) {
  return rc::gen::apply(
      [](Values values, double by) {
        values.planted[0].scale = by;
        return values;
      },
      std::move(base), std::move(scale));
}

/// Its usual values lie around 0, and it is declared to reach those that saturate an exponential.
bool may_be_a_gate(const TensorSpec& tensor) {
  const Domain& domain = tensor.domain;
  return domain.ordinary && domain.ordinary->first <= -1 && domain.magnitudes &&
         domain.magnitudes->second >= 100;
}

template <ValueClass kValues>
ValueVariants alone(const Contract& /*contract*/) {
  return {plain(kValues)};
}

template <ValueClass kValues, int kLeast, int kMost>
ValueVariants among_specials(const Contract& /*contract*/) {
  return {with_specials(plain(kValues), kLeast, kMost)};
}

/// A shut gate cuts off all that came before it, so the sums after it have few terms too.
ValueVariants behind_shut_gates(const Contract& contract) {
  const std::vector<std::int64_t> gates = real_inputs(contract, may_be_a_gate);
  if (gates.empty()) return {};
  return {with_one_filled(plain(ValueClass::lone), gates, kUnderflowsExp)};
}

/// A gate that is nearly shut is a small number, and its relative error shows only where the terms
/// beside it are zero.
ValueVariants behind_gates_nearly_shut(const Contract& contract) {
  ValueVariants variants = behind_shut_gates(contract);
  const Gen<double> scale = rc::gen::apply(
      [](std::int64_t halvings) { return std::ldexp(1, -static_cast<int>(halvings)); },
      between(2, 4));
  for (ValuesGen& variant : variants) variant = scaled(variant, scale);
  return variants;
}

/// An input of zeros ties all that is computed from it.
ValueVariants tied(const Contract& contract) {
  const ValuesGen ties = plain(ValueClass::ties);
  return {
      with_specials(one_in(2, with_one_filled(ties, real_inputs(contract), kZero), ties), 0, 1)};
}

/// An input of zeros makes logits exact, and so keeps their errors out of the bound.
ValueVariants constant(const Contract& contract) {
  ValueVariants variants{plain(ValueClass::constant)};
  for (const std::int64_t input : real_inputs(contract))
    variants.push_back(with_one_filled(variants[0], {input}, kZero));
  return variants;
}

/// A mean of such values fits their type, and a sum of two does not.
ValueVariants each_near_overflow(const Contract& contract) {
  ValueVariants variants;
  for (const std::int64_t input : real_inputs(contract))
    variants.push_back(
        scaled(with_one_filled(plain(ValueClass::dense), {input}, kLargest), just(0.75)));
  return variants;
}

/// Filling an input reaches every lane of an elementwise kernel. In a reduction one NaN would hide
/// another, which a diagonal avoids.
ValueVariants each_special_everywhere(const Contract& contract) {
  constexpr int kRepeatsIfNotFinite = 8;
  ValueVariants variants;
  for (const std::int64_t input : real_inputs(contract)) {
    for (std::int64_t what = 0; what < Planted::kSpecials; ++what) {
      for (const std::uint32_t every : {1U, 3U, Planted::kOnADiagonal}) {
        variants.insert(variants.end(), what < Planted::kNonFinite ? kRepeatsIfNotFinite : 1,
                        planting(plain(ValueClass::dense), just(input), just(what), every));
      }
    }
  }
  return variants;
}

ValueVariants each_special(const Contract& contract) {
  ValueVariants variants;
  for (const std::int64_t input : real_inputs(contract)) {
    for (std::int64_t what = 0; what < Planted::kSpecials; ++what)
      variants.push_back(planting(plain(ValueClass::dense), just(input), just(what)));
  }
  return variants;
}

/// The real inputs that have one shape, and each pair of them.
std::set<std::vector<std::int64_t>> inputs_that_coincide(const Contract& contract) {
  std::vector<const TensorSpec*> inputs;
  for (const int index : contract.value_tensors()) {
    if (contract.tensor(index).is_real_input()) inputs.push_back(&contract.tensor(index));
  }
  std::set<std::vector<std::int64_t>> groups;
  for (std::int64_t first = 0; first < std::ssize(inputs); ++first) {
    std::vector<std::int64_t> alike;
    for (std::int64_t other = 0; other < std::ssize(inputs); ++other) {
      if (inputs[other]->shape != inputs[first]->shape) continue;
      alike.push_back(other);
      if (other > first) groups.insert({first, other});
    }
    if (alike.size() > 2) groups.insert(alike);
  }
  return groups;
}

ValueVariants same_special(const Contract& contract) {
  ValueVariants variants;
  for (const std::vector<std::int64_t>& group : inputs_that_coincide(contract)) {
    for (std::int64_t what = 0; what < Planted::kSpecials; ++what) {
      const ValuesGen first = planting(plain(ValueClass::dense), just(group[0]), just(what));
      variants.push_back(then(first, [group](Values values) {
        for (const std::int64_t input : std::span(group).subspan(1))
          values.planted.emplace_back(values.planted[0]).tensor = input;
        return just(std::move(values));
      }));
    }
  }
  return variants;
}

// docs/generators.md says what each adds.
// clang-format off
constexpr ValueStrategy kValueStrategies[] = {
    {"dense",               alone<ValueClass::dense>},                  // Wrong formulas and indices.
    {"exact",               alone<ValueClass::exact>},                  // One dropped term, at any length.
    {"lone",                alone<ValueClass::lone>},                   // A wrong rounding mode, a narrow accumulator.
    {"trailing",            alone<ValueClass::trailing>},               // The same, in a loop's remainder.
    {"lone, shut",          behind_shut_gates},                         // The same, after a recurrence.
    {"lone, nearly shut",   behind_gates_nearly_shut},                  // A function that is wrong in its tail.
    {"constant",            constant},                                  // A 16-bit accumulator that drifts.
    {"wide",                alone<ValueClass::wide>},                   // Cancellation, a misplaced epsilon.
    {"tied",                tied},                                      // Tie-breaking.
    {"extreme",             among_specials<ValueClass::extreme, 0, 1>}, // A missing shift, a narrow intermediate.
    {"each near overflow",  each_near_overflow},                        // One that overflows.
    {"few specials",        among_specials<ValueClass::dense, 1, 4>},   // NaN that is lost, or spreads.
    {"wide with a special", among_specials<ValueClass::wide, 0, 1>},
    {"each special",        each_special},
    {"same special",        same_special},                              // ∞ − ∞, and two empty states that meet.
    {"special everywhere",  each_special_everywhere},
};
// clang-format on

}  // namespace

std::span<const ValueStrategy> value_strategies() { return kValueStrategies; }

}  // namespace warpcheck::generate
