#include <gmock/gmock.h>

#include <map>
#include <numeric>
#include <set>
#include <sstream>

#include "tests/emu/rig.hpp"

namespace warpcheck::emu {
namespace {

using Fault = Finding::Kind;

struct Hazard {
  std::string kernel;
  std::optional<Fault> kind;
  std::string summary;  ///< A part of it, when blocks and warps run in order.
};

const std::vector<Hazard>& hazards() {
  static const std::vector<Hazard> all = {
      {"copy"},
      {"read_past_end", Fault::out_of_bounds,
       "a read of 4 bytes at x[128], past the end of its 128 elements"},
      {"write_before_start", Fault::out_of_bounds, "y[-1], before the start"},
      {"write_input", Fault::input_written, "x[0], which is an input"},
      {"null_pointer", Fault::out_of_bounds, "null pointer"},
      {"misaligned_vector", Fault::misaligned, "16 bytes at x[1]"},
      {"shared_overrun", Fault::out_of_bounds, "byte 4096 of shared tile"},
      {"overrun_into_next_array", Fault::out_of_bounds, "byte 256 of shared first"},
      {"local_overrun", Fault::out_of_bounds, "local memory"},
      {"uninitialised_scratch", Fault::uninitialised, "the uninitialised w[0] reaches y[0]"},
      {"uninitialised_index", Fault::uninitialised, "w[0] is used as an address"},
      {"uninitialised_accumulator", Fault::uninitialised, "y[0] reaches y[0]"},
      {"uninitialised_shared", Fault::uninitialised, "byte 252 of shared tile reaches y[0]"},
      {"uninitialised_but_masked"},
      {"reverse"},
      {"missing_barrier", Fault::race, "two warps of one block"},
      {"missing_second_barrier", Fault::race, "two warps of one block"},
      {"warp_sum"},
      {"warp_sum_by_volatile", Fault::race, "two lanes of one warp"},
      {"sync_of_the_wrong_half", Fault::race, "two lanes of one warp"},
      {"neighbouring_bytes"},
      {"same_value_stores"},
      {"different_value_stores", Fault::race, "a write and a write"},
      {"counter_cleared_late", Fault::race, "shared counter"},
      {"atomic_sum"},
      {"plain_sum_across_blocks", Fault::race, "a race on z[0]"},
      {"shift_in_place", Fault::race, "a race on z["},
      {"block_atomic_across_blocks", Fault::race, "two blocks"},
      {"last_block"},
      {"last_block_without_fence", Fault::race, "a race on w[0]"},
      {"async_copy"},
      {"async_copy_used_early", Fault::race, "shared tile"},
      {"own_async_copy_used_early", Fault::uninitialised, "before its cp.async was waited for"},
      {"exit_before_barrier"},
      {"barrier_in_branch", Fault::barrier, "in a branch"},
      {"barriers_in_both_branches", Fault::barrier, "different barriers"},
      {"barrier_in_uneven_loop", Fault::barrier, "in a branch"},
      {"shuffle_of_a_half"},
      {"shuffle_from_absent_lane", Fault::barrier, "a lane that takes no part reaches y[8]"},
      {"mask_without_the_caller", Fault::barrier, "a mask that leaves it out"},
      {"shuffle_against_barrier", Fault::barrier, "deadlock"},
      {"endless_loop", Fault::endless_loop, "more than 20000 instructions"},
      {"wait_for_nothing", Fault::endless_loop, "endless loop"},
  };
  return all;
}

std::optional<Finding> run_hazard(Rig& rig, const std::string& kernel, std::uint64_t schedule = 0) {
  std::vector<int> values(128);
  std::iota(values.begin(), values.end(), 1);
  const Address x = rig.upload(values);
  rig.machine.set_role(x, Role::input);
  rig.options = {.deep_checks = true, .schedule = schedule, .warp_budget = 20'000};
  return rig.launch(kernel, {{2}, {64}}, x, rig.allocate<int>(128),
                    rig.allocate<int>(128, "w", Role::scratch),
                    rig.upload(std::vector<int>(128), "z"));
}

TEST(EmuHazards, EachFaultIsNamedAndNothingElse) {
  Rig rig(built_file("hazards.ptx"));
  for (const Hazard& hazard : hazards()) {
    SCOPED_TRACE(hazard.kernel);
    const std::optional<Finding> finding = run_hazard(rig, hazard.kernel);
    EXPECT_EQ(finding ? std::optional(finding->kind) : std::nullopt, hazard.kind)
        << (finding ? finding->summary : "");
    if (!finding) continue;
    EXPECT_THAT(finding->summary, testing::HasSubstr(hazard.summary));
    EXPECT_TRUE(std::ranges::any_of(finding->sites, [&](const Site& site) {
      return site.kernel == hazard.kernel && site.file.ends_with("hazards.cu") && site.line > 0;
    }));
  }
}

TEST(EmuHazards, VerdictsDoNotDependOnTheSchedule) {
  Rig rig(built_file("hazards.ptx"));
  for (const Hazard& hazard : hazards()) {
    for (std::uint64_t schedule = 1; schedule <= 20; ++schedule) {
      const std::optional<Finding> finding = run_hazard(rig, hazard.kernel, schedule);
      EXPECT_EQ(finding.has_value(), hazard.kind.has_value())
          << hazard.kernel << " under " << schedule << (finding ? finding->summary : "");
    }
  }
}

TEST(EmuHazards, FindsAllThatComputeSanitizerFound) {
  const std::map<std::string, std::set<Fault>> kinds = {
      {"memcheck", {Fault::out_of_bounds, Fault::misaligned, Fault::barrier}},
      {"initcheck", {Fault::uninitialised, Fault::out_of_bounds}},
      {"racecheck", {Fault::race, Fault::uninitialised}},
      {"synccheck", {Fault::barrier}}};
  std::istringstream lines(read_file(EMU_SOURCE_DIR "/card/sanitizer.txt", 1 << 16));
  std::string line, kernel, tool;
  std::getline(lines, line);
  ASSERT_EQ(line, "warpcheck sanitizer results, version 1");
  std::getline(lines, line);
  Rig rig(built_file("hazards.ptx"));
  std::size_t kernels = 0;
  for (; std::getline(lines, line); ++kernels) {
    std::istringstream words(line);
    words >> kernel;
    if (kernel == "same_value_stores") continue;  // racecheck objects to this harmless race.
    const std::optional<Finding> finding = run_hazard(rig, kernel);
    while (words >> tool) EXPECT_TRUE(finding && kinds.at(tool).contains(finding->kind)) << line;
  }
  EXPECT_EQ(kernels + 3, hazards().size()) << "only the kernels that hang a card are left out";
}

/// Every thread stores `value` at y[thread], so whole warps of different blocks collide.
std::string store_from_each_block(const std::string& value) {
  Rig rig(
      ".version 8.0\n.entry k(.param .u64 y) { .reg .b64 %a; .reg .b32 %v; ld.param.u64 %a, [y];"
      "mad.wide.u32 %a, %tid.x, 4, %a; mov.u32 %v, " +
      value + "; st.global.u32 [%a], %v; }");
  rig.options.deep_checks = true;
  return rig.run("k", {{3}, {64}}, rig.allocate<int>(64));
}

TEST(EmuHazards, WholeWarpsRaceOnlyIfTheirValuesDiffer) {
  EXPECT_EQ(store_from_each_block("%tid.x"), "");
  EXPECT_EQ(store_from_each_block("%ctaid.x"),
            "a race on y[0]: nothing orders a write and a write by two blocks\n"
            "write: k, block (0,0,0), thread (0,0,0), PTX line 2\n"
            "write: k, block (1,0,0), thread (0,0,0), PTX line 2");
}

TEST(EmuHazards, WithoutChecksUnsetSharedMemoryIsANanThatVaries) {
  Rig rig(built_file("hazards.ptx"));
  const auto first_output = [&](std::uint64_t schedule) {
    const Address x = rig.upload(std::vector<int>(128)), y = rig.allocate<float>(128);
    rig.options.schedule = schedule;
    EXPECT_EQ(rig.run("uninitialised_shared", {{2}, {64}}, x, y, x, x), "");
    EXPECT_THAT(rig.download<float>(y, 1)[0], testing::IsNan());
    return rig.download<int>(y, 1)[0];
  };
  EXPECT_NE(first_output(0), first_output(1));
}

}  // namespace
}  // namespace warpcheck::emu
