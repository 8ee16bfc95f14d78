#pragma once

#include <functional>

#include "warpcheck/contract.hpp"
#include "warpcheck/recipe.hpp"

namespace warpcheck::generate {

/// A value strategy, and how many turns it takes beside others.
struct Share {
  std::string_view name;
  int weight = 1;
};

/// The strategies that a recipe came from.
struct Origin {
  std::string_view sizes, values;
};

/// An endless list of recipes. Each depends on nothing but its number, and any thread may draw it.
struct Recipes {
  /// So many try each variant of the strategies once. It is 0 if they do not apply.
  std::int64_t round = 0;
  /// Throws ContractError if no sizes meet the contract's constraints.
  std::function<std::pair<Recipe, Origin>(std::int64_t number)> draw;
};

/// In place of a size strategy: those that have a weight, by their weights. The first few are tiny.
inline constexpr std::string_view kOrdinary = "ordinary";

/// Pairs a size strategy with value strategies, which take turns.
Recipes recipes_of(const Contract& contract, std::string_view sizes,
                   const std::vector<Share>& values, std::int64_t max_cost, Random seed);

}  // namespace warpcheck::generate
