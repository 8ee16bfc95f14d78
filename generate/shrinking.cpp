#include "generate/shrinking.hpp"

#include <rapidcheck/seq/Create.h>
#include <rapidcheck/shrinkable/Create.h>
#include <rapidcheck/shrinkable/Operations.h>

#include <algorithm>
#include <bit>
#include <set>

#include "generate/sizes.hpp"

namespace warpcheck::generate {
namespace {

/// Valid sizes with one of them, or all that equal it, lowered to each of `values_below(size,
/// step)`.
std::vector<Sizes> smaller_sizes(const Contract& contract, const Sizes& current,
                                 auto values_below) {
  std::vector<Sizes> smaller;
  const auto offer = [&](const Sizes& wanted) {
    const std::optional<Sizes> sizes = repaired(contract, wanted, false);
    if (sizes && *sizes != current && std::ranges::equal(*sizes, current, std::less_equal()) &&
        std::ranges::count(smaller, *sizes) == 0) {
      smaller.push_back(*sizes);
    }
  };
  for (std::size_t i = 0; i < current.size(); ++i) {
    for (const std::int64_t value :
         values_below(current[i], contract.spec().sizes[i].core_multiple)) {
      if (value >= current[i]) continue;
      Sizes sizes = current;
      sizes[i] = value;
      offer(sizes);
      // Sizes that constrain each other can only fall together.
      std::ranges::replace(sizes, current[i], value);
      offer(sizes);
    }
  }
  return smaller;
}

/// Edges find the least size of a fault that comes and goes; halving finds a threshold.
std::set<std::int64_t> many_values_below(std::int64_t size, std::int64_t step) {
  std::set<std::int64_t> values{-1, step, size - step};
  for (const std::int64_t edge : edge_sizes()) {
    if (edge <= 5 || std::has_single_bit<std::uint64_t>(edge - 1)) values.insert(edge);
  }
  for (std::int64_t gap = size / 2; gap > 0; gap /= 2) values.insert(size - gap);
  return values;
}

std::set<std::int64_t> few_values_below(std::int64_t size, std::int64_t step) {
  return {step, std::max(step, size / 2), std::max(step, size - step)};
}

std::vector<Recipe> simpler_recipes(const Contract& contract, const Recipe& recipe,
                                    const Recipe& original) {
  std::vector<Recipe> candidates;
  const auto offer = [&](auto change) {
    Recipe candidate = recipe;
    change(candidate);
    if (candidate != recipe) candidates.push_back(std::move(candidate));
  };
  offer([](Recipe& r) { r.values = ValueClass::exact; });
  if (recipe.values != ValueClass::exact) offer([](Recipe& r) { r.values = ValueClass::dense; });
  for (const Sizes& sizes : smaller_sizes(contract, recipe.sizes, many_values_below))
    offer([&](Recipe& r) { r.sizes = sizes; });
  for (std::size_t k = 0; k < recipe.planted.size(); ++k) {
    offer([&](Recipe& r) { r.planted.erase(r.planted.begin() + k); });
    if (recipe.planted[k].every != 0) offer([&](Recipe& r) { r.planted[k].every = 0; });
  }
  offer([](Recipe& r) { std::ranges::fill(r.choices, 0); });
  for (std::size_t k = 0; k < recipe.choices.size(); ++k)
    offer([&](Recipe& r) { r.choices[k] = 0; });

  // A fault that needs lucky data loses it in a smaller case, and may find it with another seed.
  // A tiny case has the fewest chances of that luck, and is the cheapest to try again.
  const std::uint64_t rerolls = contract.cost(recipe.sizes) <= 64 ? 512 : 128;
  const std::vector<Sizes> nearby = smaller_sizes(contract, recipe.sizes, few_values_below);
  for (std::uint64_t reroll = 1; reroll <= rerolls; ++reroll) {
    for (const Sizes& sizes : nearby) {
      offer([&](Recipe& r) {
        if (reroll % 2 == 0) r = original;
        r.sizes = sizes;
        r.seed = recipe.seed + reroll;
      });
    }
  }
  return candidates;
}

}  // namespace

Recipe shrink_recipe(const Contract& contract, const Recipe& failing,
                     const std::function<bool(const Recipe&)>& still_fails) {
  const rc::Shrinkable<Recipe> tree =
      rc::shrinkable::shrinkRecur(failing, [&](const Recipe& recipe) {
        return rc::seq::fromContainer(simpler_recipes(contract, recipe, failing));
      });
  return rc::shrinkable::findLocalMin(tree, still_fails).first;
}

}  // namespace warpcheck::generate
