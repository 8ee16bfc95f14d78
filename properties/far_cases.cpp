#include "properties/far_cases.hpp"

#include <algorithm>

#include "properties/sizes.hpp"

namespace warpcheck::properties {
namespace {

/// At most; the generator spreads costs far below it.
constexpr std::int64_t kCostOfSmallCase = 1 << 13;

/// Filling the tensor reaches every lane of an elementwise kernel. In a reduction one NaN would
/// hide another, which a diagonal avoids.
std::vector<Planted> every_planting(const Contract& contract, Random random) {
  const auto inputs = std::ranges::count_if(contract.spec().tensors, [](const TensorSpec& tensor) {
    return tensor.is_read() && is_real(tensor.dtype);
  });
  std::vector<Planted> plantings;
  for (std::uint32_t tensor = 0; tensor < inputs; ++tensor) {
    for (std::uint32_t what = 0; what < Planted::kSpecials; ++what) {
      for (int repeat = what < Planted::kNonFinite ? 8 : 1; repeat > 0; --repeat) {
        for (const std::uint32_t every : {1U, 3U, Planted::kOnADiagonal})
          plantings.push_back({tensor, static_cast<std::uint32_t>(random.bits()), what, every});
      }
    }
  }
  return plantings;
}

}  // namespace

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
  add_reaching(Appetite::Reach::lengthy, far.lengthy - far.lengthy / 4, profile.max_cost);
  add_reaching(Appetite::Reach::utmost, far.lengthy / 4, profile.max_cost);
  // Multiplications are cheap for their number, and tiles grow only where there are many.
  const bool multiplies = contract.spec().work.has_value();
  if (!multiplies) add_reaching(Appetite::Reach::none, far.small, kCostOfSmallCase);
  if (multiplies || axis_count(contract) >= 2) {
    const std::int64_t cost = multiplies ? profile.max_cost : profile.max_cost / 8;
    add_reaching(Appetite::Reach::bulky, far.bulky, cost * 4);
    add_reaching(Appetite::Reach::bulky, far.bulky / 5, cost * 16);
    appetite.classes = {ValueClass::exact};  // No other class shows a lost term of so long a sum.
    if (far.slender) add_reaching(Appetite::Reach::slender, 2 * axis_count(contract), cost * 8);
    appetite.classes = {ValueClass::lone};
    add_reaching(Appetite::Reach::bulky, far.lone / 8, cost);
    add_reaching(Appetite::Reach::bulky, far.lone, cost / 8);
  }
  appetite.classes = {ValueClass::dense};
  for (const Sizes& sizes : far.sweeps ? swept_sizes(contract) : std::vector<Sizes>{})
    add_at(sizes);
  if (!far.specials) return recipes;
  appetite.max_cost = kCostOfSmallCase;
  for (const Planted& planted : every_planting(contract, Random(seed).at("plantings"))) {
    recipes.push_back(draw_recipe(contract, appetite, ~seed, std::ssize(recipes)));
    recipes.back().planted = {planted};
  }
  return recipes;
}

}  // namespace warpcheck::properties
