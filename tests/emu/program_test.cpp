#include <gmock/gmock.h>

#include "emulator/footprint.hpp"
#include "tests/emu/rig.hpp"

namespace warpcheck::emu {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr LaunchShape kThread{{1}, {1}}, kWarp{{1}, {32}};

// Such instructions run once for all blocks, and their temporaries share registers.
TEST(EmuInvariants, ALongRunOfThemGivesEveryBlockTheSameResult) {
  constexpr int kSteps = 600, kBlocks = 64;
  std::string ptx = fmt::format(
      ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry count(.param .u64 y) {{"
      ".reg .b32 %r<{}>; .reg .b32 %block; .reg .b64 %y; mov.u32 %r0, %tid.x;",
      kSteps + 1);
  for (int k = 0; k < kSteps; ++k) ptx += fmt::format("add.s32 %r{}, %r{}, 1;\n", k + 1, k);
  ptx += fmt::format(
      "mov.u32 %block, %ctaid.x; ld.param.u64 %y, [y]; mad.wide.u32 %y, %block, 4, %y;"
      "st.global.u32 [%y], %r{}; ret; }}",
      kSteps);
  Rig rig(ptx);
  const Address y = rig.allocate<int>(kBlocks);
  EXPECT_EQ(rig.run("count", {{kBlocks}, {1}}, y), "");
  EXPECT_THAT(rig.download<int>(y, kBlocks), testing::Each(kSteps));
}

TEST(EmuLocalMemory, ThirtyTwoBitsAreAWholeAddress) {
  Rig rig(R"(.version 8.0
    .target sm_80
    .address_size 64
    .visible .entry keep(.param .u64 y) {
      .local .align 4 .b8 depot[8];
      .reg .b32 %short, %value;
      .reg .b64 %long, %y;
      mov.u64 %long, depot;
      cvt.u32.u64 %short, %long;
      mov.u32 %value, %tid.x;
      st.local.u32 [%short + 4], %value;
      cvt.u64.u32 %long, %short;
      cvta.local.u64 %long, %long;
      ld.param.u64 %y, [y];
      mad.wide.u32 %y, %value, 4, %y;
      ld.u32 %value, [%long + 4];
      st.global.u32 [%y], %value;
      ret;
    })");
  const Address y = rig.allocate<int>(3);
  EXPECT_EQ(rig.run("keep", {{1}, {3}}, y), "");
  EXPECT_THAT(rig.download<int>(y, 3), ElementsAre(0, 1, 2));
}

class EmuPrograms : public testing::Test {
 protected:
  EmuPrograms() { rig_.options.deep_checks = true; }

  void go_on_after_findings() {
    rig_.options.on_finding = [this](const Finding& finding) {
      findings_.push_back(finding.summary);
    };
  }
  Address scratch(std::size_t count, const std::string& name) {
    return rig_.allocate<int>(count, name, Role::scratch);
  }
  Address ones(std::size_t count) { return rig_.upload(std::vector(count, 1)); }

  Rig rig_{built_file("programs.ptx")};
  std::vector<std::string> findings_;
};

TEST_F(EmuPrograms, ALaunchCanGoOnAndTellOfEachFaultOnce) {
  go_on_after_findings();
  const Address y = scratch(32, "y");
  EXPECT_EQ(rig_.run("two_overruns", kWarp, ones(32), y), "");
  EXPECT_THAT(findings_, ElementsAre(HasSubstr("a read of 4 bytes at x[32]"),
                                     HasSubstr("a write of 4 bytes at y[40]")));
  EXPECT_EQ(rig_.download<int>(y, 32)[30], 2);
}

TEST_F(EmuPrograms, ANullPointerStillEndsIt) {
  go_on_after_findings();
  EXPECT_THAT(rig_.run("add_one", kWarp, Address{0}, scratch(32, "y")), HasSubstr("null pointer"));
}

TEST_F(EmuPrograms, AUseAfterFreeNamesTheMemory) {
  const Address x = ones(32);
  rig_.machine.release(x);
  EXPECT_THAT(rig_.run("add_one", kWarp, x, scratch(32, "y")),
              HasSubstr("x[0], which has been freed"));
}

TEST_F(EmuPrograms, UninitialisedMemoryMayBeMovedButNotComputedWith) {
  go_on_after_findings();
  const Address x = scratch(32, "x"), y = scratch(32, "y");
  ASSERT_EQ(rig_.run("move", kWarp, x, y), "");
  EXPECT_FALSE(rig_.machine.find_spoiled(y, 128));
  ASSERT_EQ(rig_.run("add_one", kWarp, x, y), "");
  EXPECT_THAT(rig_.machine.find_spoiled(y, 128).value().summary, HasSubstr("x[0] reaches y[0]"));
  rig_.machine.fill(y, std::byte{0}, 128);
  EXPECT_FALSE(rig_.machine.find_spoiled(y, 128));
}

TEST_F(EmuPrograms, ARacingReadCountsOnlyIfItsValueIsUsed) {
  EXPECT_EQ(rig_.run("shift_down", {{1}, {64}}, ones(64), scratch(64, "y"), 63), "");
  EXPECT_THAT(rig_.run("shift_down", {{1}, {64}}, ones(64), scratch(64, "y"), 64),
              HasSubstr("a race on x[0]"));
}

TEST_F(EmuPrograms, AKernelMayAllocateAndFree) {
  const Address cell = scratch(2, "cell"), y = scratch(1, "y");
  ASSERT_EQ(rig_.run("allocate_cell", kThread, cell), "");
  ASSERT_EQ(rig_.run("read_cell", kThread, cell, y), "");
  EXPECT_THAT(rig_.download<int>(y, 1), ElementsAre(5));
  ASSERT_EQ(rig_.run("free_cell", kThread, cell), "");
  EXPECT_THAT(rig_.run("read_cell", kThread, cell, y), HasSubstr("which has been freed"));
  EXPECT_THAT(rig_.run("free_cell", kThread, cell), HasSubstr("a free of"));
}

TEST_F(EmuPrograms, AGridBarrierOrdersBlocks) {
  for (const std::uint64_t schedule : {0, 1}) {
    rig_.options.schedule = schedule;
    rig_.options.grid_barrier = rig_.upload(std::vector(2, 0), "the grid's barrier");
    const Address y = scratch(256, "y");
    ASSERT_EQ(rig_.run("reverse_across_grid", {{4}, {64}}, scratch(256, "x"), y), "");
    EXPECT_EQ(rig_.download<int>(y, 256)[3], 252);
  }
}

TEST_F(EmuPrograms, KernelsUseTheHostsMemoryInPlace) {
  std::vector<int> x(32, 4);
  rig_.machine.adopt({"x", 128, 4}, x.data());
  ASSERT_EQ(rig_.run("add_one", kWarp, x.data(), x.data()), "");
  EXPECT_EQ(x, std::vector(32, 5));
  EXPECT_THAT(rig_.run("add_one", {{1}, {33}}, x.data(), x.data()),
              HasSubstr("x[32], past the end"));
}

TEST_F(EmuPrograms, WaitingForTheHostIsRefusedAndNoFinding) {
  rig_.options.warp_budget = 10'000;
  int flag = 0;
  rig_.machine.adopt({"flag", 4, 4}, &flag);
  EXPECT_THAT([&] { rig_.run("wait_for_host", kThread, &flag); },
              testing::ThrowsMessage<Unsupported>(HasSubstr("waits for the host")));
}

TEST_F(EmuPrograms, AFootprintHasTheBytesOfEachUse) {
  Footprint footprint;
  rig_.options.footprint = &footprint;
  const Address x = ones(32), y = scratch(32, "y");
  ASSERT_EQ(rig_.run("add_one", {{1}, {5}}, x, y), "");
  for (const auto& [region, use] :
       {std::pair(x, Footprint::Use::read), {y, Footprint::Use::write}}) {
    const auto& parts = footprint.pages.at(region / Footprint::kPageBytes);
    ASSERT_EQ(parts.size(), 1);
    EXPECT_EQ(parts[0].use, use);
    EXPECT_EQ(parts[0].bytes[region % Footprint::kPageBytes / 64], low_bits(20));
  }
}

TEST(EmuLinking, FilesThatWereCompiledApartUseEachOther) {
  Rig rig(built_file("apart_user.ptx"));
  EXPECT_THROW(rig.machine.kernel(rig.module, "use_other_file"), Unsupported);
  rig.module = rig.machine.link({built_file("apart_definer.ptx"), built_file("apart_user.ptx")});
  const Address y = rig.allocate<int>(3);
  ASSERT_EQ(rig.run("use_other_file", {{1}, {3}}, y), "");
  EXPECT_THAT(rig.download<int>(y, 3), ElementsAre(40, 42, 44));
}

}  // namespace
}  // namespace warpcheck::emu
