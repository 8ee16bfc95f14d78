#include <gmock/gmock.h>

#include <numeric>

#include "tests/emu/rig.hpp"

namespace warpcheck::emu {
namespace {

TEST(EmuIdioms, AnExemptionCoversItsIdiomAndNoMore) {
  const std::vector<std::pair<std::string, std::string>> findings{
      {"maximum_by_compare_and_swap", ""},
      {"read_beside_compare_and_swap", "a race on z[0]"},
      {"flag_between_warps", ""},
      {"flag_within_a_warp", ""},
      {"volatile_sum_beside_a_fence", "two lanes of one warp"},
      {"store_after_shuffling_the_load", ""},
      {"store_after_another_shuffle", "a read and a write by two lanes"},
      {"flag_after_storing_the_load", ""},
      {"flag_before_the_load_is_used", "a read and a write by two blocks"},
      {"racing_read_passed_over", ""},
      {"racing_read_selected", "two warps of one block"},
      {"racing_read_picks_a_dropped_value", ""},
      {"racing_read_picks_a_stored_value", "a race on z[0]"},
      {"racing_read_picks_a_constant", "a race on z[0]"},
      {"racing_read_skips_a_store", "a race on z[0]"},
      {"read_only_load_then_store", ""},
      {"store_then_read_only_load", "read-only cache"},
      {"message_through_the_read_only_cache", "read-only cache"},
      {"spare_warp_stores_and_leaves", ""},
      {"disjoint_masks", ""},
      {"overlapping_masks", "a mask that overlaps another's"},
      {"async_copy_that_ignores_its_source", ""},
      {"matrix_at_half_its_alignment", "not aligned to 32"},
      {"wild_address", "an address that is in no allocation"}};
  Rig rig(built_file("idioms.ptx"));
  std::vector<int> values(128);
  std::iota(values.begin(), values.end(), 1);
  for (const auto& [kernel, finding] : findings) {
    for (std::uint64_t schedule = 0; schedule < 10; ++schedule) {
      const Address x = rig.upload(values);
      rig.machine.set_role(x, Role::input);
      rig.options = {.deep_checks = true, .schedule = schedule, .warp_budget = 20'000};
      const std::string found = rig.run(kernel, {{2}, {64}}, x, rig.allocate<int>(128),
                                        rig.allocate<int>(128, "w", Role::scratch),
                                        rig.upload(std::vector<int>(128), "z"));
      EXPECT_EQ(found.empty(), finding.empty()) << kernel << " under " << schedule << ": " << found;
      if (schedule == 0) {
        EXPECT_THAT(found, testing::HasSubstr(finding)) << kernel;
      }
    }
  }
}

}  // namespace
}  // namespace warpcheck::emu
