#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "tests/emu/rig.hpp"

namespace warpcheck::emu {
namespace {

class EmuLibraries : public testing::Test {
 protected:
  EmuLibraries() {
    for (int i = 0; i < 256; ++i) x_.push_back(i * 7919 % 251 - 100);
  }

  int sum(int begin, int end) const { return std::accumulate(&x_[begin], x_.data() + end, 0); }

  /// With every check on, in order and under adversarial schedules.
  void expect_output(const char* kernel, const std::vector<int>& expected, int count = 0) {
    for (const std::uint64_t schedule : {0, 1, 2}) {
      rig_.options = {.deep_checks = true, .schedule = schedule};
      const Address x = rig_.upload(x_), y = rig_.allocate<int>(expected.size());
      ASSERT_EQ(count == 0 ? rig_.run(kernel, {{1}, {128}}, x, y)
                           : rig_.run(kernel, {{1}, {128}}, x, y, count),
                "");
      EXPECT_EQ(rig_.download<int>(y, expected.size()), expected);
    }
  }

  std::vector<int> x_;
  Rig rig_{built_file("libraries.ptx")};
};

TEST_F(EmuLibraries, CubReducesWholeAndPartialTiles) {
  for (const int count : {128, 70, 1})
    expect_output("cub_reduce", std::vector(3, sum(0, count)), count);
}

TEST_F(EmuLibraries, CubScans) {
  std::vector<int> expected(256);
  for (int i = 0; i < 256; ++i) expected[i] = sum(0, i % 128 + 1);
  expect_output("cub_scan", expected);
  expected.resize(7);
  expected.push_back(sum(0, 20));
  expect_output("cub_warps", expected);
}

TEST_F(EmuLibraries, CubSorts) {
  std::vector<int> sorted = x_;
  std::ranges::sort(sorted);
  std::vector<int> expected = sorted;
  expected.insert(expected.end(), sorted.rbegin(), sorted.rend());
  expect_output("cub_sort", expected);
}

TEST_F(EmuLibraries, CubCounts) {
  std::vector<int> expected(4);
  for (int i = 0; i < 128; ++i) ++expected[x_[i] & 3];
  expect_output("cub_histogram", expected);
}

TEST_F(EmuLibraries, CooperativeGroups) {
  std::vector<int> expected;
  for (int t = 0; t < 128; ++t) {
    expected.insert(expected.end(), {sum(t & ~7, (t | 7) + 1), sum(t & ~63, (t | 63) + 1),
                                     sum(t & ~31, t + 1), t % 4 == 0 ? 8 : 0});
  }
  expect_output("use_groups", expected);
}

TEST_F(EmuLibraries, TensorCores) {
  std::vector<int> expected(256);
  for (int i = 0; i < 256; ++i) {
    for (int k = 0; k < 16; ++k) expected[i] += x_[i / 16 * 16 + k] * x_[i % 16 * 16 + k];
  }
  expect_output("use_wmma", expected);
}

TEST_F(EmuLibraries, IntegerAndDoubleTensorCores) {
  for (const auto& [kernel, side, depth] :
       {std::tuple("use_integer_wmma", 16, 16), {"use_double_wmma", 8, 4}}) {
    std::vector<int> expected(side * side);
    for (int i = 0; i < side * side; ++i) {
      for (int k = 0; k < depth; ++k)
        expected[i] += (x_[i / side * depth + k] / 2) * (x_[i % side * depth + k] / 2);
    }
    expect_output(kernel, expected);
  }
}

TEST_F(EmuLibraries, BarriersAndPipelines) {
  std::vector<int> expected(x_.rbegin() + 128, x_.rend());
  expect_output("use_barrier", expected);
  expected.insert(expected.end(), x_.rbegin(), x_.rbegin() + 128);
  expect_output("use_pipeline", expected);
}

TEST_F(EmuLibraries, AnArrivalAloneOrdersNothing) {
  rig_.options.deep_checks = true;
  EXPECT_THAT(
      rig_.run("arrive_without_waiting", {{1}, {128}}, rig_.upload(x_), rig_.allocate<int>(128)),
      testing::HasSubstr("a race on"));
}

// Below sm_89, CUDA's header converts with integer arithmetic.
TEST(EmuFp8, ConversionsAgreeWithTheHeadersOwn) {
  Rig by_header(built_file("fp8_80.ptx")), by_instruction(built_file("fp8_89.ptx"), kTargets[1]);
  for (const int nudge : {-1, 0, 1}) {
    // Every float of 5 significant bits from 2^-20 to 2^20, which holds every tie, and its
    // neighbours.
    std::vector<std::uint32_t> x;
    for (std::uint32_t bits = 107 << 23; bits < 147 << 23; bits += 1 << 19)
      x.insert(x.end(), {bits + nudge, (bits + nudge) | 1U << 31});
    const auto converted = [&](Rig& rig) {
      const Address y = rig.allocate<std::uint32_t>(2 * x.size());
      EXPECT_EQ(rig.run("convert", {{1}, {640}}, rig.upload(x), y), "");
      return rig.download<std::uint32_t>(y, 2 * x.size());
    };
    EXPECT_EQ(converted(by_instruction), converted(by_header));
  }
}

TEST(EmuFp8, AnOlderTargetNamesTheOneThatHasIt) {
  Rig rig(built_file("fp8_89.ptx"));
  EXPECT_THAT([&] { rig.machine.kernel(rig.module, "convert"); },
              testing::ThrowsMessage<Unsupported>(testing::HasSubstr("needs --device emu:sm_89")));
}

TEST(EmuMathApi, EveryFunctionDecodes) {
  Rig rig(built_file("math_api.ptx"));
  EXPECT_EQ(
      rig.machine.signature(rig.machine.kernel(rig.module, "use_everything")).parameters.size(), 9);
  Rig hopper(built_file("math_api_90.ptx"), kTargets[2]);
  EXPECT_NO_THROW(hopper.machine.kernel(hopper.module, "use_everything"));
}

}  // namespace
}  // namespace warpcheck::emu
