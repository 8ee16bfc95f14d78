#include "generate/generators.hpp"

#include <rapidcheck/Gen.h>
#include <rapidcheck/Random.h>
#include <rapidcheck/gen/Numeric.h>

#include <algorithm>
#include <bit>

#include "core/mistakes.hpp"
#include "generate/sizes.hpp"

namespace warpcheck::generate {
namespace {

/// Draws the parts of one recipe, each of which may depend on the ones before. `rc::gen::exec` does
/// that too, but through global state that threads cannot share.
class RecipeDraw {
 public:
  explicit RecipeDraw(const rc::Random& random) : random_(random) {}

  Recipe draw(const Contract& contract, const Appetite& appetite, std::int64_t index) {
    // Most cases are small, since most faults show in those, and small ones are many.
    const bool reaches = appetite.reach != Appetite::Reach::none;
    const int shift = reaches ? 0 : one_of<int>({0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7});
    std::optional<Sizes> sizes;
    for (int attempt = 0; attempt < 300 && !sizes; ++attempt) {
      SizePlan plan{draw_style(), appetite.max_cost >> shift};
      if (attempt < 20 && reaches) {
        plan.style = style_for(appetite.reach);
        plan.turn = index;
      } else if (attempt < 20 && index < 2) {
        plan.style = Style::tiny;
      }
      sizes = draw_sizes(contract, plan);
    }
    if (!sizes)
      throw MistakeIn(contract.name(), "no sizes were found that meet all its constraints");

    Recipe recipe{*sizes, appetite.classes[index % appetite.classes.size()],
                  static_cast<std::uint64_t>(between(0, INT32_MAX))};
    const auto word = [this] { return static_cast<std::uint32_t>(between(0, UINT32_MAX)); };
    const std::int64_t plantings = !appetite.plants                     ? 0
                                   : recipe.values == ValueClass::dense ? between(1, 4)
                                                                        : between(0, 1);
    for (std::int64_t k = 0; k < plantings; ++k) {
      recipe.planted.push_back(
          {word(), one_in(3) ? one_of<std::uint32_t>({0, UINT32_MAX}) : word(), word()});
    }
    Random choices(between(0, INT32_MAX));
    for (int k = 0; k < 24; ++k) recipe.choices.push_back(choices.bits() >> 40);
    return recipe;
  }

 private:
  enum class Style {
    tiny,
    edges,
    one_large,  ///< And the others tiny.
    one_alone,  ///< And the others 1, if they may be.
    broad,      ///< Every size fills a small tile, and one is large: kernels switch to tiles there.
    slender,    ///< The same with the least breadth, so that the large one is as long as can be.
  };

  static Style style_for(Appetite::Reach reach) {
    using enum Appetite::Reach;
    return reach == bulky     ? Style::broad
           : reach == slender ? Style::slender
           : reach == utmost  ? Style::one_alone
                              : Style::one_large;
  }

  struct SizePlan {
    Style style;
    std::int64_t max_cost;
    std::optional<std::int64_t> turn;  ///< Chooses a size to take all the cost.
  };

  /// Both ends included. Generators run at RapidCheck's nominal size, where ranges are not scaled.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return rc::gen::inRange(low, std::max(low, high) + 1)(random_.split(), rc::kNominalSize)
        .value();
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }

  template <typename T>
  T one_of(const std::vector<T>& values) {
    return values[between(0, std::ssize(values) - 1)];
  }

  std::int64_t edge_between(std::int64_t low, std::int64_t high) {
    const std::vector<std::int64_t>& edges = edge_sizes();
    const auto first = std::ranges::lower_bound(edges, low),
               end = std::ranges::upper_bound(edges, high);
    return first >= end || one_in(6) ? between(low, high) : first[between(0, end - first - 1)];
  }

  Style draw_style() {
    using enum Style;
    return one_of<Style>({tiny, tiny, edges, edges, edges, edges, edges, one_large, one_large,
                          one_large, broad, broad});
  }

  std::int64_t draw_size(const SizeSpec& spec, Style style, bool in_core) {
    if (style == Style::one_alone && !spec.is_parameter) return 1;
    if (style == Style::slender && !spec.is_parameter) return breadth_;
    if (!spec.favoured.empty() && one_in(3)) return one_of(spec.favoured);
    if (style == Style::broad && !spec.is_parameter) return between(16, breadth_);
    if (one_in(30)) return 0;
    if (style != Style::edges || spec.is_parameter)
      return between(1, style == Style::one_large ? 4 : 10);
    if (!spec.tiles.empty() && one_in(2))
      return one_of(spec.tiles) * between(1, 3) + between(-1, 1);
    const std::int64_t most = std::min(
        spec.core_most, spec.most && spec.most->is_constant() ? (*spec.most)({}) : kUnbounded);
    if (most != kUnbounded && one_in(4)) return most + (in_core ? -between(0, 1) : 1);
    return edge_between(
        1, std::min<std::int64_t>(in_core ? most : kUnbounded, one_in(3) ? 1025 : 131));
  }

  /// A size that other sizes bound is drawn again between those bounds, ends favoured.
  void draw_dependents(const Contract& contract, Sizes& sizes) {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const SizeSpec& spec = contract.spec().sizes[i];
      const std::int64_t least = spec.least(sizes);
      if (spec.most && (spec.is_parameter || !spec.most->is_constant())) {
        const std::int64_t most = (*spec.most)(sizes);
        const bool keeps = !spec.is_parameter && sizes[i] < most;
        if (!keeps)
          sizes[i] =
              one_in(3) ? one_of<std::int64_t>({least, most})
                        : between(least, spec.is_parameter ? most : std::min(most, spec.core_most));
      } else if (!spec.least.is_constant() && !one_in(4)) {
        sizes[i] = least + one_of<std::int64_t>({0, 0, 1, 2, 3, 8});
      }
    }
  }

  /// Raises one size, at most as far as the cost allows.
  void grow_one(const Contract& contract, Sizes& sizes, const SizePlan& plan) {
    std::vector<std::size_t> extents;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (!contract.spec().sizes[i].is_parameter) extents.push_back(i);
    }
    if (extents.empty()) return;
    const std::size_t large = plan.turn ? extents[*plan.turn % extents.size()] : one_of(extents);
    const std::int64_t before = sizes[large];
    std::int64_t most = before;
    for (; most <= plan.max_cost; most = sizes[large]) {
      sizes[large] = most + most / 4 + 1;
      if (contract.cost(sizes) > plan.max_cost) break;
    }
    const bool takes_all = plan.turn && plan.style != Style::one_large;
    sizes[large] = takes_all ? between(most - most / 4, most)
                             : edge_between(plan.turn ? most / 16 : before, most);
  }

  /// Wide accesses and whole tiles need several sizes to be round at once.
  void round_all(const Contract& contract, Sizes& sizes) {
    const auto multiple = one_of<std::int64_t>({4, 8, 8, 32, 64});
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (contract.spec().sizes[i].is_parameter || sizes[i] == 0 || one_in(8)) continue;
      const auto step =
          std::clamp<std::int64_t>(std::bit_floor<std::uint64_t>(sizes[i]), 4, multiple);
      sizes[i] = std::max(step, sizes[i] / step * step);
    }
  }

  std::optional<Sizes> draw_sizes(const Contract& contract, const SizePlan& plan) {
    const auto [style, max_cost, turn] = plan;
    const auto& specs = contract.spec().sizes;
    const bool in_core = !one_in(6);
    breadth_ = one_of<std::int64_t>({20, 40, 70, 140, 140});
    if (style == Style::slender) breadth_ = 16 + *turn / std::max(axis_count(contract), 1) % 2;
    Sizes sizes;
    for (const SizeSpec& spec : specs) {
      std::int64_t size = draw_size(spec, style, in_core);
      // Equal sizes hide a stride that uses the wrong one.
      if (std::ranges::count(sizes, size) != 0) size = draw_size(spec, style, in_core);
      sizes.push_back(size);
    }
    if (style == Style::broad && !sizes.empty() && one_in(3)) {
      // A batch of one or two leaves the cost to the other sizes.
      sizes[one_in(2) ? 0 : between(0, std::ssize(sizes) - 1)] = between(1, 2);
    }
    if (style == Style::one_large && !turn && !sizes.empty()) {
      const std::int64_t large = between(0, std::ssize(sizes) - 1);
      if (!specs[large].is_parameter)
        sizes[large] = edge_between(32, std::max<std::int64_t>(max_cost, 64));
    }
    const auto seed = static_cast<std::uint64_t>(between(0, INT32_MAX));
    if (const auto valid = repaired(contract, sizes, in_core))
      sizes = fitted(contract, *valid, max_cost, seed);
    if (style == Style::broad || turn) grow_one(contract, sizes, plan);
    const bool is_round = style == Style::slender
                              ? breadth_ == 16
                              : style != Style::tiny && one_in(style == Style::broad ? 2 : 5);
    if (is_round) round_all(contract, sizes);
    draw_dependents(contract, sizes);
    const std::optional<Sizes> valid = repaired(contract, sizes, in_core);
    return valid ? std::optional(fitted(contract, *valid, max_cost, seed)) : std::nullopt;
  }

  rc::Random random_;
  std::int64_t breadth_ = 0;  ///< The limit of a broad case's sizes, the large one aside.
};

}  // namespace

Recipe draw_recipe(const Contract& contract, const Appetite& appetite, std::uint64_t seed,
                   std::int64_t index) {
  return RecipeDraw(rc::Random(Random(seed).at(index).bits())).draw(contract, appetite, index);
}

}  // namespace warpcheck::generate
