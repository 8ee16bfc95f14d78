#include "generate/recipes.hpp"

#include <algorithm>
#include <map>

#include "core/mistakes.hpp"
#include "generate/sizes.hpp"
#include "generate/strategies.hpp"

namespace warpcheck::generate {
namespace {

constexpr int kChoices = 24;
/// A failure in the first cases is then quick to shrink.
constexpr std::int64_t kTinyAtFirst = 2;
/// Draws from the strategy that was asked for, and then from the ordinary ones as well.
constexpr int kOwnAttempts = 20, kAttempts = 300;

template <typename Strategy>
const Strategy& named(std::span<const Strategy> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Strategy::name);
  if (found == table.end())
    throw std::logic_error("there is no strategy '" + std::string(name) + "'");
  return *found;
}

class RecipeSource {
 public:
  RecipeSource(const Contract& contract, std::string_view sizes, const std::vector<Share>& values,
               std::int64_t max_cost, Random seed)
      : contract_(contract),
        asked_(sizes == kOrdinary ? nullptr : &named(size_strategies(), sizes)),
        seed_(seed) {
    for (const SizeStrategy& strategy : size_strategies()) {
      if (&strategy == asked_ || strategy.weight > 0)
        sizes_[&strategy] = strategy.variants(
            contract, std::llround(max_cost * (asked_ == nullptr ? 1 : asked_->cost)));
    }
    // Strategies alternate, so that a short run has them all.
    for (int turn = 0; turn < std::ranges::max(values, {}, &Share::weight).weight; ++turn) {
      for (const Share& share : values) {
        if (turn >= share.weight) continue;
        const ValueStrategy& strategy = named(value_strategies(), share.name);
        const std::vector<Gen<Values>> variants = strategy.variants(contract);
        value_variants_ = std::max(value_variants_, std::ssize(variants));
        for (const Gen<Values>& variant : variants) values_.emplace_back(strategy.name, variant);
      }
    }
  }

  std::int64_t round() const { return size_variants() * value_variants_; }

  std::pair<Recipe, Origin> draw(std::int64_t number) const {
    Random stream = seed_.at(number);
    rc::Random random(stream.bits());
    // Values move on within a round and between rounds, so they never keep step with the axes.
    const std::int64_t variant = number % size_variants();
    const auto& [values_name, values_gen] =
        values_[(number / size_variants() + variant) % values_.size()];
    Values values = sample(values_gen, random);
    Recipe recipe{{}, values.values, stream.bits() >> 33, std::move(values.planted)};
    for (int k = 0; k < kChoices; ++k) recipe.choices.push_back(stream.bits() >> 40);

    const SizeStrategy* first =
        asked_ == nullptr && number < kTinyAtFirst ? &named(size_strategies(), "tiny") : asked_;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const SizeStrategy* strategy =
          first != nullptr && attempt < kOwnAttempts ? first : sample(ordinary_, random);
      if (auto sizes = sample(sizes_.at(strategy)[strategy == asked_ ? variant : 0], random)) {
        recipe.sizes =
            strategy == asked_ ? std::move(*sizes) : off_the_least(std::move(*sizes), stream);
        return {std::move(recipe), Origin{strategy->name, values_name}};
      }
    }
    throw MistakeIn(contract_.name(), "no sizes were found that meet all its constraints");
  }

 private:
  /// Most draws fall below a large least value, and so would all be that value.
  Sizes off_the_least(Sizes sizes, Random& random) const {
    constexpr std::int64_t kLarge = 16, kReach = 70;
    Sizes moved = sizes;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const Extent& least = contract_.spec().sizes[i].least;
      if (least.is_constant() && sizes[i] > kLarge && sizes[i] == least({}) && !random.one_in(4))
        moved[i] += random.below(kReach);
    }
    if (moved == sizes) return sizes;
    return repaired(contract_, moved, contract_.in_core(sizes)).value_or(sizes);
  }

  std::int64_t size_variants() const {
    return asked_ == nullptr ? 1 : std::ssize(sizes_.at(asked_));
  }

  const Contract& contract_;
  const SizeStrategy* asked_;  ///< Null for the ordinary ones.
  Random seed_;
  Gen<const SizeStrategy*> ordinary_ = ordinary_strategy();
  std::map<const SizeStrategy*, std::vector<SizesGen>> sizes_;
  std::vector<std::pair<std::string_view, Gen<Values>>> values_;
  std::int64_t value_variants_ = 0;
};

}  // namespace

Recipes recipes_of(const Contract& contract, std::string_view sizes,
                   const std::vector<Share>& values, std::int64_t max_cost, Random seed) {
  const auto source = std::make_shared<const RecipeSource>(contract, sizes, values, max_cost, seed);
  return {source->round(), [source](std::int64_t number) { return source->draw(number); }};
}

}  // namespace warpcheck::generate
