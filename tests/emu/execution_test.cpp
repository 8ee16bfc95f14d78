#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "tests/emu/rig.hpp"

namespace warpcheck::emu {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// Optimised and -G code, in order and under adversarial schedules, with and without the checks.
template <typename Body>
void in_every_way(const Body& body) {
  for (const char* file : {"execution.ptx", "execution_debug.ptx"}) {
    Rig rig(built_file(file));
    for (const RunOptions& options : {RunOptions{false, 0}, {true, 0}, {false, 1}, {true, 2}}) {
      SCOPED_TRACE(testing::Message() << file << ", schedule " << options.schedule << ", deep "
                                      << options.deep_checks);
      rig.options = options;
      body(rig);
    }
  }
}

std::vector<int> counting(int count, int first = 0, int step = 1) {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = first + i * step;
  return values;
}

TEST(EmuExecution, NumbersThreadsInThreeDimensions) {
  in_every_way([](Rig& rig) {
    const Address out = rig.allocate<int>(90 * 45);
    ASSERT_EQ(rig.run("thread_ids", {{5, 6, 3}, {3, 5, 3}}, out), "");
    EXPECT_EQ(rig.download<int>(out, 90 * 45), counting(90 * 45));
  });
}

TEST(EmuExecution, BarriersDoNotWaitForThreadsThatExited) {
  in_every_way([](Rig& rig) {
    const Address out = rig.allocate<int>(45);
    ASSERT_EQ(rig.run("reverse_in_shared", {{1}, {128}, 45 * sizeof(int)}, out, 45), "");
    EXPECT_EQ(rig.download<int>(out, 45), counting(45, 44, -1));
  });
}

TEST(EmuExecution, LanesReconvergeAfterALoop) {
  in_every_way([](Rig& rig) {
    const Address out = rig.allocate<int>(64);
    ASSERT_EQ(rig.run("reconverge", {{1}, {32}}, out), "");
    EXPECT_EQ(rig.download<int>(out, 32)[26], 111);
    EXPECT_THAT(rig.download<int>(out + 32 * sizeof(int), 32), Each(-1));
  });
}

TEST(EmuExecution, ShufflesMeetAcrossBranches) {
  in_every_way([](Rig& rig) {
    const Address out = rig.allocate<int>(32);
    ASSERT_EQ(rig.run("shuffle_across_branches", {{1}, {32}}, out), "");
    EXPECT_THAT(rig.download<int>(out, 4), ElementsAre(201, -100, 203, -102));
  });
}

TEST(EmuExecution, BarriersReduceAndHandOver) {
  in_every_way([](Rig& rig) {
    const Address out = rig.allocate<int>(80);
    ASSERT_EQ(rig.run("count_votes", {{2}, {80}}, out), "");
    EXPECT_THAT(rig.download<int>(out, 80), Each(1027));
    ASSERT_EQ(rig.run("hand_over", {{1}, {64}}, out), "");
    EXPECT_EQ(rig.download<int>(out, 32), counting(32, 32));
  });
}

TEST(EmuExecution, SpinLocksWorkWithinAndBetweenWarps) {
  in_every_way([](Rig& rig) {
    const Address state = rig.upload<int>({0, 0});
    ASSERT_EQ(rig.run("count_under_lock", {{3}, {70}}, state), "");
    EXPECT_THAT(rig.download<int>(state, 2), ElementsAre(0, 210));
  });
}

TEST(EmuExecution, ABlockMayWaitForAnEarlierOrALaterOne) {
  in_every_way([](Rig& rig) {
    for (const int step : {1, -1}) {
      const Address totals = rig.allocate<int>(100), ready = rig.upload(std::vector<int>(100));
      ASSERT_EQ(rig.run("chain_blocks", {{100}, {32}}, totals, ready, step), "");
      EXPECT_EQ(rig.download<int>(totals, 100), counting(100, step > 0 ? 1 : 100, step));
    }
  });
}

TEST(EmuExecution, TheLastBlockSeesEveryOther) {
  in_every_way([](Rig& rig) {
    const Address total = rig.upload<int>({0});
    ASSERT_EQ(rig.run("sum_by_last_block", {{2000}, {64}}, rig.allocate<int>(2000),
                      rig.upload<int>({0}), total),
              "");
    EXPECT_THAT(rig.download<int>(total, 1), ElementsAre(1999 * 1000));
  });
}

TEST(EmuExecution, SchedulesChangeFloatAtomicsAndRepeatThemselves) {
  Rig rig(built_file("execution.ptx"));
  const auto sum_under = [&](std::uint64_t schedule, LaunchShape shape) {
    const Address total = rig.upload<float>({0});
    rig.options.schedule = schedule;
    EXPECT_EQ(rig.run("sum_floats", shape, total), "");
    return rig.download<float>(total, 1)[0];
  };
  for (const LaunchShape shape : {LaunchShape{{1}, {32}}, {{40}, {1}}, {{8}, {128}}}) {
    std::set<float> sums;
    for (std::uint64_t schedule = 0; schedule < 8; ++schedule)
      sums.insert(sum_under(schedule, shape));
    EXPECT_GT(sums.size(), 1);
    EXPECT_EQ(sum_under(5, shape), sum_under(5, shape));
  }
}

TEST(EmuExecution, CallsMayBeRecursiveAndIndirect) {
  in_every_way([](Rig& rig) {
    const Address out = rig.allocate<int>(40);
    ASSERT_EQ(rig.run("make_calls", {{1}, {40}}, out), "");
    EXPECT_THAT(rig.download<int>(out, 13),
                ElementsAre(0, -1, 2, -2, 6, -5, 16, -13, 42, -34, 110, -89, 0));
  });
}

TEST(EmuExecution, ReadsEveryStateSpace) {
  in_every_way([](Rig& rig) {
    const Address out = rig.allocate<int>(4);
    const std::array<short, 5> table{0, -1000, 2000, 3000, 4000};
    ASSERT_EQ(rig.run("read_every_space", {{1}, {4}}, out, table), "");
    EXPECT_THAT(rig.download<int>(out, 4), ElementsAre(-898, 2104, 3125, 4108));
    EXPECT_THAT(rig.download<int>(*rig.machine.variable(rig.module, "primes"), 4),
                ElementsAre(2, 3, 5, 7));
  });
}

TEST(EmuExecution, LibdeviceAgreesWithTheHost) {
  in_every_way([](Rig& rig) {
    std::vector<float> x(50);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = 0.01F + 0.37F * static_cast<float>(i);
    const Address out = rig.allocate<float>(8 * x.size());
    ASSERT_EQ(rig.run("apply_mathematics", {{1}, {50}}, rig.upload(x), out), "");
    const std::vector<float> got = rig.download<float>(out, 8 * x.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double v = x[i / 8];
      const double expected[] = {std::exp(v),
                                 std::log(v),
                                 std::sin(double{x[i / 8] * 1e6F}),
                                 std::pow(v, 2.5),
                                 std::tanh(v),
                                 std::cbrt(v),
                                 std::cos(v * 1e20),
                                 std::erf(v) / std::sqrt(v)};
      EXPECT_FLOAT_EQ(got[i], static_cast<float>(expected[i % 8]))
          << "function " << i % 8 << " of " << v;
    }
  });
}

TEST(EmuExecution, EachLaneWaitsForItsOwnGroupsOfCopies) {
  in_every_way([](Rig& rig) {
    const Address x = rig.upload(counting(32, 5)), out = rig.allocate<int>(32);
    ASSERT_EQ(rig.run("copy_in_uneven_groups", {{1}, {32}}, x, out, 1), "");
    EXPECT_EQ(rig.download<int>(out, 32), counting(32, 5));
    if (!rig.options.deep_checks) return;
    EXPECT_THAT(rig.run("copy_in_uneven_groups", {{1}, {32}}, x, out, 0),
                HasSubstr("before its cp.async was waited for"));
  });
}

// The two forms have rows of their own, whose functions take different types.
TEST(EmuExecution, AMutantTruncatesToBfloat) {
  Rig rig(built_file("execution.ptx"));
  const Address out = rig.allocate<std::uint16_t>(1);
  const auto narrowed = [&] {
    EXPECT_EQ(rig.run("narrow_to_bfloat", {}, 1.999F, out), "");
    return rig.download<std::uint16_t>(out, 1)[0];
  };
  EXPECT_EQ(narrowed(), 0x4000);
  const Listing listing = rig.machine.listing(rig.machine.kernel(rig.module, "narrow_to_bfloat"));
  for (std::uint32_t pc = 0; pc < listing.code.size(); ++pc) {
    const std::vector<Change>& changes = listing.code[pc].changes;
    for (std::uint32_t k = 0; k < changes.size(); ++k) {
      if (changes[k].text == "cvt.rn.bf16.f32 becomes cvt.rz.bf16.f32") rig.options.fault = {pc, k};
    }
  }
  EXPECT_EQ(narrowed(), 0x3fff);
}

TEST(EmuExecution, PrintsAndAsserts) {
  in_every_way([](Rig& rig) {
    EXPECT_EQ(rig.run("print_and_assert", {}, 2), "");
    EXPECT_EQ(rig.machine.take_printed(), "-2  1.50 text 10000000000 z%\n");
    EXPECT_THAT(rig.run("print_and_assert", {}, 3), HasSubstr("the assertion `n < 3` failed"));
    rig.machine.take_printed();
  });
}

}  // namespace
}  // namespace warpcheck::emu
