#include "properties/production.hpp"

#include <fmt/core.h>

#include <set>

#include "generate/sizes.hpp"

namespace warpcheck::properties {
namespace {

/// A reference of this cost takes a few tenths of a second, and a gradient case has a dozen.
constexpr std::int64_t kMostWhole = 5 << 20, kMostWholeGradient = 1 << 20;

/// The batch is cut first, so that the widths stay.
Sizes with_smaller_batch(const Contract& contract, Sizes sizes, std::int64_t max_cost) {
  if (sizes.empty() || contract.spec().sizes[0].slicing == SizeSpec::Slicing::none) return sizes;
  while (sizes[0] > 2 && contract.cost(sizes) > max_cost) sizes[0] /= 2;
  return generate::repaired(contract, sizes, false).value_or(sizes);
}

}  // namespace

void add_production_shapes(const Subject& subject, const Subject::Write& write, Plan& plan) {
  if (subject.settings.cases) return;
  const Contract& contract = subject.contract;
  std::set<Sizes> seen;
  const auto add = [&](std::vector<Trial>& trials, const Sizes& sizes) {
    if (!contract.size_violation(sizes).empty() || !seen.insert(sizes).second) return;
    Recipe recipe = subject.recipe_at(sizes);
    // The bound of a long dense sum would let a dropped term pass.
    if (std::ranges::any_of(sizes, [](std::int64_t size) { return size > 65'536; }))
      recipe.values = ValueClass::exact;
    trials.push_back(subject.trial(recipe, "", write, true));
  };
  const auto cut = [&](const Sizes& sizes, std::int64_t max_cost) {
    return generate::fitted(contract, with_smaller_batch(contract, sizes, max_cost), max_cost, 0);
  };
  for (const Sizes& sizes : contract.spec().production)
    add(plan.fixed, cut(sizes, 3 * Profile::named("quick").max_cost));
  if (!subject.settings.profile.thorough) return;

  const std::int64_t most = subject.property == "gradient" ? kMostWholeGradient : kMostWhole;
  for (const Sizes& sizes : contract.spec().production) {
    const Sizes nearest = cut(sizes, most);
    add(plan.further_fixed, nearest);
    if (nearest == sizes) continue;
    plan.not_checked.push_back(fmt::format("the production shape {}, which ran only cut down",
                                           to_string(contract.named(sizes))));
  }
}

}  // namespace warpcheck::properties
