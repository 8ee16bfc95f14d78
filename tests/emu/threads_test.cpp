// The quick ways through a checked launch must find what the slow ones find.

#include <gmock/gmock.h>

#include "emulator/footprint.hpp"
#include "tests/emu/rig.hpp"

namespace warpcheck::emu {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::uint32_t kBlocks = 256, kThreads = 64, kOddBlock = 200;

struct Seen {
  std::vector<std::string> findings;
  std::vector<float> y;
  std::string printed;
  std::uint64_t instructions = 0;
  std::size_t bytes_in_footprint = 0;

  bool operator==(const Seen&) const = default;
};

/// And how many blocks ran side by side.
std::pair<Seen, std::uint64_t> run_with(std::uint32_t threads, int deed) {
  Rig rig(built_file("threads.ptx"));
  Seen seen;
  Footprint footprint;
  rig.options = {.deep_checks = true,
                 .on_finding = [&](const Finding& one) { seen.findings.push_back(one.summary); },
                 .footprint = &footprint,
                 .threads = threads};
  const Address y = rig.upload(std::vector<float>(std::size_t{kBlocks} * kThreads, 3), "y");
  const Address flag = rig.allocate<int>(1, "flag", Role::scratch);
  if (const auto stopped =
          rig.launch("with_odd_block", {{kBlocks}, {kThreads}}, y, flag, kOddBlock, deed))
    seen.findings.push_back(stopped->summary);
  if (const auto spoiled = rig.machine.find_spoiled(y, sizeof(float) * kBlocks * kThreads))
    seen.findings.push_back(spoiled->summary);
  seen.y = rig.download<float>(y, std::size_t{kBlocks} * kThreads);
  std::erase_if(seen.y, [](float value) { return std::isnan(value); });
  seen.printed = rig.machine.take_printed();
  seen.instructions = rig.machine.warp_instructions();
  for (const auto& [page, parts] : footprint.pages) {
    for (const Footprint::Part& part : parts) {
      for (const u64 word : part.bytes) seen.bytes_in_footprint += std::popcount(word);
    }
  }
  return {seen, rig.machine.blocks_shared_out()};
}

TEST(EmuThreads, IndependentBlocksRunSideBySide) {
  const auto [seen, shared_out] = run_with(4, 0);
  EXPECT_GT(shared_out, kBlocks / 2);
  EXPECT_THAT(seen.findings, IsEmpty());
  EXPECT_THAT(seen.y, testing::Each(5));
  EXPECT_EQ(run_with(1, 0), std::pair(seen, std::uint64_t{0}));
}

TEST(EmuThreads, WhatDependsOnTheOrderOfBlocksIsUndoneAndRunInOrder) {
  const std::vector<std::string> findings = {"", "race",          "race", "past the end",
                                             "", "uninitialised", "trap"};
  for (int deed = 1; const std::string& finding : findings) {
    const auto [seen, shared_out] = run_with(4, deed);
    EXPECT_EQ(shared_out, 0) << deed;
    EXPECT_EQ(seen, run_with(1, deed).first) << deed;
    ASSERT_EQ(seen.findings.empty(), finding.empty()) << deed;
    EXPECT_THAT(seen.findings, testing::Each(HasSubstr(finding))) << deed;
    EXPECT_EQ(seen.printed, deed++ == 5 ? "block 200\n" : "");
  }
}

class EmuQuickChecks : public testing::Test {
 protected:
  EmuQuickChecks() { rig_.options.deep_checks = true; }

  Rig rig_{built_file("threads.ptx")};
  Address y_ = rig_.allocate<int>(4096);
};

TEST_F(EmuQuickChecks, AReadThatWasPutOffStillRacesWithALaterStore) {
  for (const int reads : {1, 100, 20'000}) {
    EXPECT_THAT(rig_.run("overwrite_after_reads", {{1}, {64}}, y_, reads, 0),
                HasSubstr("a race on byte 252"));
    EXPECT_EQ(rig_.run("overwrite_after_reads", {{1}, {64}}, y_, reads, 1), "");
  }
}

TEST_F(EmuQuickChecks, ALaterMeetingDoesNotHideAReader) {
  EXPECT_THAT(rig_.run("overwrite_after_one_reader", {{1}, {32}}, y_),
              testing::AllOf(HasSubstr("lanes of one warp"), HasSubstr("thread (0,0,0)")));
}

TEST_F(EmuQuickChecks, RunsOfLanesMeetAtTheirEdges) {
  EXPECT_EQ(rig_.run("store_rows", {{40}, {64}}, y_, 45, 45), "");
  EXPECT_THAT(
      rig_.run("store_rows", {{40}, {64}}, y_, 44, 45),
      testing::AllOf(HasSubstr("a race on y[44]"), HasSubstr("block (0,0,0), thread (44,0,0)")));
}

}  // namespace
}  // namespace warpcheck::emu
