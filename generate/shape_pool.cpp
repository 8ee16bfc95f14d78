#include "generate/shape_pool.hpp"

#include <algorithm>

#include "generate/recipes.hpp"
#include "generate/sizes.hpp"
#include "warpcheck/script.hpp"

namespace warpcheck::generate {
namespace {

/// How many shapes a strategy gives, and at what part of the cost.
struct Source {
  std::string_view strategy;
  std::int64_t count, divisor;
};

// clang-format off
constexpr Source kSources[] = {
    {"all large", 2, 32},  // Every axis round, and every axis one past that.
    {"broad", 2, 4},
    {"few elements", 1, 1},
    {"tiny", 2, 1},
    {"edges", 4, 1},
    {"long axis", 4, 8},
    {"powers of two", 1, 8},
    {"model widths", 1, 8},
    {"limits", 2, 1},
    {"all large", 1, 4},
};
// clang-format on

/// Empty tensors are for `limits`.
bool has_results(const Contract& contract, const Sizes& sizes) {
  try {
    return std::ranges::all_of(contract.spec().tensors, [&](const TensorSpec& tensor) {
      return element_count(evaluate(tensor.shape, sizes)) != 0 || tensor.is_read();
    });
  } catch (const UndefinedAtSizes&) {
    return false;
  }
}

}  // namespace

std::vector<Sizes> shape_pool(const Contract& contract, std::int64_t max_cost, std::uint64_t seed) {
  constexpr int kSpareDraws = 4;
  std::vector<Sizes> pool;
  for (const auto& [strategy, count, divisor] : kSources) {
    Random random = Random(seed).at(strategy);
    const Recipes recipes = recipes_of(contract, strategy, {{"dense"}}, max_cost / divisor, random);
    const std::size_t wanted = pool.size() + count;
    const std::int64_t first = count == 1 && recipes.round != 0 ? random.below(recipes.round) : 0;
    for (int k = 0; k < count + kSpareDraws && recipes.round != 0 && pool.size() < wanted; ++k) {
      const Sizes sizes = recipes.draw(first + k).first.sizes;
      if (std::ranges::count(pool, sizes) == 0 && has_results(contract, sizes))
        pool.push_back(sizes);
    }
  }
  return pool;
}

}  // namespace warpcheck::generate
