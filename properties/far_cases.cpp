#include "properties/far_cases.hpp"

#include "properties/sizes.hpp"

namespace warpcheck::properties {

std::vector<Recipe> far_recipes(const Subject& subject, const FarCases& far, Appetite appetite,
                                std::uint64_t seed, std::int64_t scripts) {
  const Contract& contract = subject.contract;
  const Profile& profile = subject.settings.profile;
  std::vector<Recipe> recipes;
  const auto add_at = [&](const Sizes& sizes) {
    recipes.push_back(draw_recipe(contract, appetite, seed, std::ssize(recipes)));
    recipes.back().sizes = sizes;
  };
  const auto add_reaching = [&](Appetite::Reach reach, int count, std::int64_t cost) {
    const Appetite reaching{appetite.classes, appetite.plants, cost, reach};
    for (int k = 0; k < count; ++k) {
      recipes.push_back(draw_recipe(contract, reaching, ~seed - recipes.size(), k));
      // The sizes take turns too, and must not keep step with the classes.
      recipes.back().values = Random(seed).at(recipes.size()).pick(appetite.classes);
    }
  };

  for (const Sizes& sizes : corner_sizes(contract)) {
    for (std::int64_t k = 0; k < scripts * (profile.thorough ? 4 : 1); ++k) add_at(sizes);
  }
  if (!profile.thorough || contract.spec().sizes.empty()) return recipes;
  add_reaching(Appetite::Reach::lengthy, far.lengthy, profile.max_cost);
  if (contract.spec().work) {
    add_reaching(Appetite::Reach::bulky, far.bulky, profile.max_cost * 4);
    add_reaching(Appetite::Reach::bulky, far.bulky / 5, profile.max_cost * 16);
    appetite.classes = {ValueClass::lone};
    add_reaching(Appetite::Reach::bulky, far.lone, profile.max_cost);
  }
  appetite.classes = {ValueClass::dense};
  for (const Sizes& sizes : far.sweeps ? swept_sizes(contract) : std::vector<Sizes>{})
    add_at(sizes);
  return recipes;
}

}  // namespace warpcheck::properties
