#pragma once

#include <functional>

#include "warpcheck/contract.hpp"
#include "warpcheck/recipe.hpp"

namespace warpcheck::generate {

/// What a property wants of its recipes.
struct Appetite {
  std::vector<ValueClass> classes;
  bool plants = false;  ///< Write special values over some elements.
  std::int64_t max_cost = 0;
  /// With a reach, the sizes take turns at being as large as the cost allows.
  enum class Reach {
    none,
    lengthy,  ///< The others are tiny.
    utmost,   ///< The others are as small as they can be, and leave it all the cost.
    bulky,    ///< The others each fill a small tile.
    slender,  ///< The others just fill the smallest tile, or pass it by one.
  } reach = Reach::none;
};

/// Recipe number `index` of a search. Early ones are small. Throws ContractError if no sizes meet
/// the contract's constraints.
Recipe draw_recipe(const Contract& contract, const Appetite& appetite, std::uint64_t seed,
                   std::int64_t index);

/// The simplest recipe near `failing` that `still_fails`, which is called for every candidate.
Recipe shrink_recipe(const Contract& contract, const Recipe& failing,
                     const std::function<bool(const Recipe&)>& still_fails);

}  // namespace warpcheck::generate
