#include "campaigns/bench.hpp"

#include <gtest/gtest.h>

#include "core/stretch.hpp"
#include "properties/search.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck::campaigns {
namespace {

WARPCHECK_CONTRACT(lookup) {
  const Size count = op.size("count").independent(), entries = op.size("entries");
  const auto index = op.input<std::int32_t>("index", {count}).indexes(entries).strays();
  op.inout("table", {entries});
  const auto y = op.output<std::int32_t>("y", {count});
  op.reference([=](auto& call) { call[y] = call[index]; });
}

Case production_case(const Sizes& sizes) {
  const properties::Settings settings;
  const device::Info device{.operators = {"lookup"}};
  const properties::Trial trial =
      production_trial({find_contract("lookup"), settings, device, "reference"}, sizes);
  return trial.build(trial.recipe);
}

TEST(Bench, TheSpreadIsTheInterquartileRange) {
  EXPECT_EQ(median_and_spread({9, 1, 100, 3, 5}), std::pair(5.0, 6.0));
  EXPECT_EQ(median_and_spread({4, 2}), std::pair(3.0, 2.0));
}

TEST(Bench, StateIsMovedTwice) {
  EXPECT_EQ(find_contract("lookup").traffic({10, 3}), 40 + 24 + 40);
}

TEST(Bench, TheFloorIsALaunchAndTheBytesAtTheRateOfWhereTheyFit) {
  const device::Ceilings card{.launch_microseconds = 1,
                              .memory_rate = 2,
                              .cache_rate = 4,
                              .cache_bytes = 104,
                              .operation_rate = 1};
  const Contract& contract = find_contract("lookup");
  EXPECT_EQ(floor_of(contract, {0, 0}, card), 1);
  EXPECT_EQ(floor_of(contract, {10, 3}, card), 1 + 104 / 4);
  EXPECT_EQ(floor_of(contract, {11, 3}, card), 1 + 112 / 2);
}

TEST(Bench, ALargeShapeIsJudgedOnSlicesAndRunWhole) {
  const Case large = production_case({1 << 24, 5});
  EXPECT_EQ(device_sizes(large, large.main_call()), (Sizes{1 << 24, 5}));
  EXPECT_LT(large.buffers[0].byte_count(), 1000);
  EXPECT_FALSE(production_case({1000, 5}).stretch);
}

TEST(Bench, NoIndexIsMasked) {
  const Buffer index = production_case({1000, 5}).buffers[0];
  for (int k = 0; k < 1000; ++k) {
    const std::int64_t entry = load_integer(index.dtype, index.data.data(), k);
    ASSERT_TRUE(entry >= 0 && entry < 5) << entry;
  }
}

}  // namespace
}  // namespace warpcheck::campaigns
