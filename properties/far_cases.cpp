#include "properties/far_cases.hpp"

#include <algorithm>

#include "generate/sizes.hpp"

namespace warpcheck::properties {
namespace {

using Reach = generate::Appetite::Reach;
using Classes = std::vector<ValueClass>;

/// At most; the generator spreads costs far below it.
constexpr std::int64_t kCostOfSmallCase = 1 << 13;

class FarDraw {
 public:
  FarDraw(const Subject& subject, generate::Appetite appetite, std::uint64_t seed)
      : contract_(subject.contract),
        max_cost_(subject.settings.profile.max_cost),
        appetite_(std::move(appetite)),
        seed_(seed) {}

  void add_corners(std::int64_t repeats) {
    for (const Sizes& sizes : generate::corner_sizes(contract_)) {
      for (std::int64_t k = 0; k < repeats; ++k) add_at(sizes, appetite_);
    }
  }

  void add_lengthy(int count) {
    add(Reach::lengthy, count - count / 4, max_cost_, appetite_.classes);
    add(Reach::utmost, count / 4, max_cost_, appetite_.classes);
  }

  void add_small(int count) {
    if (!contract_.spec().work) add(Reach::none, count, kCostOfSmallCase, appetite_.classes);
  }

  void add_tiled(const FarCases& far) {
    if (!contract_.spec().work && generate::axis_count(contract_) < 2) return;
    // Multiplications are cheap for their number, and tiles grow only where there are many.
    const std::int64_t cost = contract_.spec().work ? max_cost_ : max_cost_ / 8;
    add(Reach::bulky, far.bulky, cost * 4, appetite_.classes);
    add(Reach::bulky, far.bulky / 5, cost * 16, appetite_.classes);
    // No other class shows a lost term of so long a sum.
    if (far.slender)
      add(Reach::slender, 2 * generate::axis_count(contract_), cost * 8, {ValueClass::exact});
    add(Reach::bulky, far.lone / 8, cost, {ValueClass::lone});
    add(Reach::bulky, far.lone, cost / 8, {ValueClass::lone});
  }

  void add_trailing(int count) {
    if (contract_.spec().work) add(Reach::bulky, count, max_cost_ / 8, {ValueClass::trailing});
  }

  void add_sweeps() {
    const generate::Appetite dense{{ValueClass::dense}, appetite_.plants, appetite_.max_cost};
    for (const Sizes& sizes : generate::swept_sizes(contract_)) add_at(sizes, dense);
  }

  /// Filling the tensor reaches every lane of an elementwise kernel. In a reduction one NaN would
  /// hide another, which a diagonal avoids.
  void add_specials() {
    const auto inputs = std::ranges::count_if(contract_.spec().tensors, &TensorSpec::is_real_input);
    Random random = Random(seed_).at("plantings");
    for (std::uint32_t tensor = 0; tensor < inputs; ++tensor) {
      for (std::uint32_t what = 0; what < Planted::kSpecials; ++what) {
        for (int repeat = what < Planted::kNonFinite ? 8 : 1; repeat > 0; --repeat) {
          for (const std::uint32_t every : {1U, 3U, Planted::kOnADiagonal}) {
            Recipe recipe =
                draw(Reach::none, std::ssize(recipes), kCostOfSmallCase, {ValueClass::dense});
            recipe.planted = {{tensor, static_cast<std::uint32_t>(random.bits()), what, every}};
            recipes.push_back(std::move(recipe));
          }
        }
      }
    }
  }

  /// A compiler gives the code around a loop of no turns a copy of its own.
  void add_hollow(int count) {
    if (count == 0 || generate::axis_count(contract_) < 2) return;
    for (std::size_t empty = 0; empty < contract_.spec().sizes.size(); ++empty) {
      if (contract_.spec().sizes[empty].is_parameter) continue;
      const auto add_emptied = [&](Reach reach, std::int64_t turn, std::int64_t cost) {
        Recipe recipe = draw(reach, turn, cost, appetite_.classes);
        const std::optional<Sizes> valid = generate::emptied(contract_, recipe.sizes, empty);
        if (!valid) return;
        recipe.sizes = *valid;
        recipes.push_back(std::move(recipe));
      };
      for (int k = 0; k < count; ++k) add_emptied(Reach::none, k, kCostOfSmallCase * 4);
      // A ladder of lengths, for each number of turns that a loop over the grid may take.
      for (const std::int64_t fifths : {10, 6, 4, 2}) {
        for (int k = 0; k < generate::axis_count(contract_); ++k)
          add_emptied(Reach::utmost, k, max_cost_ * fifths / 5);
      }
    }
  }

  std::vector<Recipe> recipes;

 private:
  Recipe draw(Reach reach, std::int64_t turn, std::int64_t cost, const Classes& classes) {
    ++draws_;
    Recipe recipe = generate::draw_recipe(contract_, {classes, appetite_.plants, cost, reach},
                                          ~seed_ - draws_, turn);
    // The sizes take turns too, and must not keep step with the classes.
    recipe.values = Random(seed_).at(draws_).pick(classes);
    return recipe;
  }

  void add(Reach reach, int count, std::int64_t cost, const Classes& classes) {
    for (int k = 0; k < count; ++k) recipes.push_back(draw(reach, k, cost, classes));
  }

  void add_at(const Sizes& sizes, const generate::Appetite& appetite) {
    recipes.push_back(generate::draw_recipe(contract_, appetite, seed_, std::ssize(recipes)));
    recipes.back().sizes = sizes;
  }

  const Contract& contract_;
  std::int64_t max_cost_;
  generate::Appetite appetite_;
  std::uint64_t seed_, draws_ = 0;
};

}  // namespace

std::vector<Recipe> far_recipes(const Subject& subject, const FarCases& far,
                                generate::Appetite appetite, std::uint64_t seed,
                                std::int64_t scripts) {
  const bool thorough = subject.settings.profile.thorough;
  FarDraw draw(subject, std::move(appetite), seed);
  draw.add_corners(scripts * (thorough ? 4 : 1));
  if (!thorough || subject.contract.spec().sizes.empty()) return std::move(draw.recipes);
  draw.add_lengthy(far.lengthy);
  draw.add_small(far.small);
  draw.add_tiled(far);
  draw.add_hollow(far.hollow);
  if (far.sweeps) draw.add_sweeps();
  if (far.specials) draw.add_specials();
  draw.add_trailing(far.lone);
  return std::move(draw.recipes);
}

}  // namespace warpcheck::properties
