#pragma once

#include <span>

#include "generate/combinators.hpp"
#include "warpcheck/contract.hpp"
#include "warpcheck/recipe.hpp"

// A strategy is a named way to draw one part of a recipe. For a contract it gives a generator for
// each of its variants, such as one for each axis, or none if it does not apply.
namespace warpcheck::generate {

/// Nothing where a draw cannot be made to meet the contract's constraints.
using SizesGen = Gen<std::optional<Sizes>>;

struct SizeStrategy {
  std::string_view name;
  int weight = 0;   ///< Its share of the ordinary cases. With none, a property must ask for it.
  double cost = 1;  ///< The most that a case costs, as a multiple of the limit that it is given.
  std::vector<SizesGen> (*variants)(const Contract& contract, std::int64_t max_cost);
};

struct Values {
  ValueClass values;
  std::vector<Planted> planted;
};

struct ValueStrategy {
  std::string_view name;
  std::vector<Gen<Values>> (*variants)(const Contract& contract);
};

std::span<const SizeStrategy> size_strategies();
std::span<const ValueStrategy> value_strategies();

/// A size strategy, by the weights.
Gen<const SizeStrategy*> ordinary_strategy();

}  // namespace warpcheck::generate
