#include <gmock/gmock.h>

#include <set>

#include "generate/recipes.hpp"
#include "generate/shape_pool.hpp"
#include "generate/shrinking.hpp"
#include "generate/sizes.hpp"
#include "generate/specials.hpp"
#include "generate/strategies.hpp"
#include "properties/mixes.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::properties {
namespace {

using namespace warpcheck::generate;
using testing::ElementsAre;
using testing::IsSupersetOf;

constexpr std::int64_t kMaxCost = 1 << 16;

class Generators : public testing::Test {
 protected:
  Generators() {
    const Size rows = op.size("rows"), cols = op.size("cols").tile(40).core(1, 700);
    const Size groups = op.size("groups").at_least(1);
    op.size("width").multiple_of(groups);
    op.size("stride").at_least(cols);
    op.parameter("slot").below(groups);
    op.output("y", {rows, cols});
  }

  /// One round if `count` is 0.
  std::vector<Recipe> draw(std::int64_t count, std::uint64_t seed = 1,
                           std::string_view sizes = kOrdinary,
                           std::string_view values = "dense") const {
    const Recipes source = recipes_of(op, sizes, {{values}}, kMaxCost, Random(seed));
    std::vector<Recipe> recipes(count == 0 ? source.round : count);
    for (std::size_t k = 0; k < recipes.size(); ++k) recipes[k] = source.draw(k).first;
    return recipes;
  }

  Contract op{"generated"};
};

TEST_F(Generators, SizesMeetEveryConstraintAndTheCostLimit) {
  for (const Recipe& recipe : draw(300)) {
    EXPECT_EQ(op.size_violation(recipe.sizes), "");
    EXPECT_LE(op.cost(recipe.sizes), kMaxCost);
  }
}

TEST_F(Generators, AListedSizeTakesEachOfItsValuesAndNoOther) {
  op.size_at(0).one_of({4096, 3, 50});
  std::set<std::int64_t> seen;
  for (const Recipe& recipe : draw(300)) {
    seen.insert(recipe.sizes[0]);
    EXPECT_LE(op.cost(recipe.sizes), kMaxCost);
  }
  EXPECT_THAT(seen, ElementsAre(3, 50, 4096));
  EXPECT_EQ(op.size_violation({4, 1, 1, 1, 1, 0}), "rows must be one of 3, 50, 4096");
}

TEST_F(Generators, APoolHasFewShapesAndNoneWithoutAResult) {
  const auto length = [](const Sizes& sizes) -> std::int64_t {
    return sizes[0] % 3 == 0 ? throw UndefinedAtSizes("a multiple of three") : sizes[0];
  };
  op.output("z", {Extent("z.shape[0]", length)});
  op.hosted({.cost = op.size_at(0) * op.size_at(1)});
  const std::vector<Sizes> pool = shape_pool(op, kMaxCost, 1);
  EXPECT_THAT(pool.size(), testing::AllOf(testing::Ge(12), testing::Le(20)));
  for (const Sizes& sizes : pool) EXPECT_NE(sizes[0] % 3, 0);
}

TEST_F(Generators, SizesFavourTheEdges) {
  std::set<std::int64_t> rows, cols;
  for (const Recipe& recipe : draw(1500)) {
    rows.insert(recipe.sizes[0]);
    cols.insert(recipe.sizes[1]);
  }
  EXPECT_THAT(rows, IsSupersetOf({0, 1, 7, 31, 32, 33, 97, 127, 128, 129}));
  EXPECT_THAT(cols, IsSupersetOf({39, 40, 41, 81, 699, 700}));
  EXPECT_GT(*rows.rbegin(), 4096);
}

TEST_F(Generators, BesideTilesEachAxisInTurnIsLong) {
  const std::vector<Recipe> recipes = draw(200, 1, "many tiles");
  int long_and_tiled = 0;
  for (std::size_t k = 0; k < recipes.size(); k += 5)
    long_and_tiled += recipes[k].sizes[0] > 150 && recipes[k].sizes[1] >= 16 ? 1 : 0;
  EXPECT_GE(long_and_tiled, 30);
}

TEST_F(Generators, EachAxisInTurnIsLongBesideSmallOnes) {
  const std::vector<Recipe> recipes = draw(100, 1, "long axis");
  int longest = 0;
  for (std::size_t k = 0; k < recipes.size(); k += 5) longest += recipes[k].sizes[0] > 1000 ? 1 : 0;
  EXPECT_GE(longest, 10);
}

TEST_F(Generators, ARoundFillsEachInputWithEachSpecialValue) {
  op.input("a", {Extent(3)});
  op.input<std::int32_t>("indices", {Extent(3)});
  op.input("b", {Extent(3)});
  std::set<std::pair<std::uint32_t, std::uint32_t>> filled;
  for (const Recipe& recipe : draw(0, 1, "small", "special everywhere")) {
    if (recipe.planted.at(0).every == 1)
      filled.emplace(recipe.planted[0].tensor, recipe.planted[0].what);
  }
  EXPECT_EQ(filled.size(), 2 * Planted::kSpecials);
}

TEST_F(Generators, LoneValuesShutWhatMayBeAGate) {
  op.input("x", {Extent(3)});
  op.input("gate", {Extent(3)}).values(-4, 6).magnitudes(1e-3, 100);
  for (const Recipe& recipe : draw(10, 1, kOrdinary, "lone, shut")) {
    EXPECT_THAT(recipe.planted,
                ElementsAre(Planted{1, recipe.planted.at(0).where, kUnderflowsExp, 1}));
  }
}

TEST_F(Generators, EveryStrategyIsUsedByTheStandardProfile) {
  op.input("x", {Extent(3)}).values(-4, 6).magnitudes(1e-3, 100);
  op.input("z", {Extent(3)});
  op.output<f16>("narrow", {Extent(3)});
  op.work(Extent(1));
  const Settings settings{Profile::named("standard")};
  const device::Info device;
  std::set<std::string_view> used;
  for (const char* property : {"reference", "special_values"}) {
    const Plan plan = plan_mix({op, settings, device, property}, {{"", nullptr}});
    for (std::int64_t k = 0; k < plan.size(); ++k) {
      const Origin origin = plan.trial(k).origin;
      used.insert({origin.sizes, origin.values});
    }
  }
  for (const SizeStrategy& strategy : size_strategies())
    EXPECT_TRUE(used.contains(strategy.name)) << strategy.name;
  for (const ValueStrategy& strategy : value_strategies())
    EXPECT_TRUE(used.contains(strategy.name)) << strategy.name;
}

TEST_F(Generators, OnlyNarrowSumsGetConstantValuesAtAThousandTerms) {
  op.input("x", {Extent(3)});
  op.work(Extent(1));
  const auto most_constant_rows = [this] {
    const Settings settings;
    const device::Info device;
    const Plan plan = plan_mix({op, settings, device, "reference"}, {{"", nullptr}});
    std::int64_t most = -1;
    for (std::int64_t k = 0; k < plan.size(); ++k) {
      const Recipe recipe = plan.trial(k).recipe;
      if (recipe.values == ValueClass::constant) most = std::max(most, recipe.sizes[0]);
    }
    return most;
  };
  EXPECT_EQ(most_constant_rows(), -1);
  op.precision(Precision::f16_products);
  EXPECT_EQ(most_constant_rows(), 1024);
  op.hosted({.cost = op.size_at(0) * op.size_at(1)});
  EXPECT_EQ(most_constant_rows(), 1024) << "beside a pool of shapes";
}

TEST_F(Generators, StandardBeginsWithTheCasesOfQuick) {
  const Settings quick, standard{Profile::named("standard")};
  const device::Info device;
  const Plan few = plan_mix({op, quick, device, "reference"}, {{"", nullptr}}),
             many = plan_mix({op, standard, device, "reference"}, {{"", nullptr}});
  ASSERT_EQ(few.size(), many.quick_size());
  for (std::int64_t k = 0; k < few.size(); ++k)
    ASSERT_EQ(few.trial(k).recipe, many.trial(k).recipe);
}

TEST_F(Generators, NoValueBreaksAPrecondition) {
  op.input<bf16>("x", {Extent(64)}).within(0.1, 0.3);
  for (const char* values :
       {"special everywhere", "tied", "extreme", "wide", "constant", "each near overflow"}) {
    for (const Recipe& recipe : draw(60, 1, "few elements", values)) {
      Script script(op, recipe);
      const Buffer& x = script.buffer(script.call()["x"]);
      for (std::int64_t k = 0; k < 64; ++k) {
        const double value = load_real(x.dtype, x.data.data(), k);
        ASSERT_TRUE(value >= 0.1 && value <= 0.3) << value << " among " << values;
      }
    }
  }
}

TEST_F(Generators, TheSeedAloneDecides) {
  EXPECT_EQ(draw(20, 7), draw(20, 7));
  EXPECT_NE(draw(20, 7), draw(20, 8));
}

TEST_F(Generators, ConstraintsThatNothingMeetsAreNamed) {
  op.require("never", [](const Arguments&) { return false; });
  EXPECT_THROW(draw(1), ContractError);
}

TEST_F(Generators, TheEndOfTheCoreIsACorner) {
  EXPECT_THAT(corner_sizes(op), ElementsAre(ElementsAre(1, 700, 1, 1, 700, 0)));
}

TEST_F(Generators, ARepeatedSpecialValueShrinksToOne) {
  const Recipe failing{{1, 1, 1, 1, 1, 0}, ValueClass::dense, 3, {{1, 2, 3, 1}}};
  const Recipe least =
      shrink_recipe(op, failing, [](const Recipe& r) { return !r.planted.empty(); });
  EXPECT_THAT(least.planted, ElementsAre(Planted{1, 2, 3, 0}));
}

TEST_F(Generators, ShrinkingFindsAThreshold) {
  const Recipe failing{{50, 613, 6, 36, 620, 5}, ValueClass::wide, 3, {{1, 2, 3}}, {9, 9}};
  const Recipe least = shrink_recipe(
      op, failing, [](const Recipe& r) { return r.sizes[0] > 0 && r.sizes[1] >= 77; });
  EXPECT_THAT(least.sizes, ElementsAre(1, 77, 1, 0, 77, 0));
  EXPECT_EQ(least.values, ValueClass::exact);
  EXPECT_TRUE(least.planted.empty());
}

}  // namespace
}  // namespace warpcheck::properties
