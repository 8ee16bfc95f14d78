// The bounds and ordering oracles, and the faults that checkers are known to have.

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

/// The verdict on `y` as the sums of pairs of `x`.
Verdict summed(const std::vector<double>& x, const std::vector<float>& y) {
  Script script = script_for("sums", {std::ssize(y), 2});
  script.call({{"x", holding(script, {std::ssize(y), 2}, x)}});
  return verdict_of(script, [&](const HostCall& call) { std::ranges::copy(y, call.tensor("y")); });
}

TEST(Values, AnHonestKernelIsNeverFailed) {
  for (int kind = 0; kind <= static_cast<int>(ValueClass::constant); ++kind) {
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
      Script script(find_contract("sums"), {{3, 70}, static_cast<ValueClass>(kind), seed});
      script.call();
      const Verdict verdict = verdict_of(script);
      ASSERT_FALSE(verdict.failed()) << text_of(verdict.failure);
      ASSERT_EQ(verdict.evidence.elements + verdict.evidence.undecidable, 3);
    }
  }
}

/// In how many of 30 cases a sum over 40 columns fails, if it adds one column toward zero.
int cases_that_show_truncation(ValueClass values, Index faulty_column) {
  const auto truncate = [&](const HostCall& call) {
    for (Index row = 0; row < 2000; ++row) {
      float sum = 0;
      for (Index col = 0; col < 40; ++col) {
        const float term = call.tensor("x")[row * 40 + col];
        const double exact = double{sum} + term;
        sum += term;
        if (col == faulty_column && std::abs(sum) > std::abs(exact))
          sum = std::nextafter(sum, 0.0F);
      }
      call.tensor("y")[row] = sum;
    }
  };
  int failures = 0;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Script script(find_contract("sums"), {{2000, 40}, values, seed});
    script.call();
    failures += verdict_of(script, truncate).failed() ? 1 : 0;
  }
  return failures;
}

TEST(Values, LoneTermsShowOneAdditionThatRoundsTowardZero) {
  for (const Index column : {1, 17, 39}) {
    EXPECT_EQ(cases_that_show_truncation(ValueClass::dense, column), 0);
    EXPECT_GE(cases_that_show_truncation(ValueClass::lone, column), 3) << column;
  }
}

TEST(Values, TrailingValuesHaveOneTermNearTheEndOfEachLine) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Script script(find_contract("sums"), {{30, 40}, ValueClass::trailing, seed});
    const Buffer& x = script.buffer(script.call()["x"]);
    int terms = 0;
    for (Index k = 0; k < 1200; ++k) {
      if (load_real(x.dtype, x.data.data(), k) == 0) continue;
      ++terms;
      EXPECT_TRUE(k / 40 >= 26 || k % 40 >= 36) << k;
    }
    EXPECT_TRUE(terms == 30 || terms == 40) << terms;
  }
}

TEST(Values, ASpecialValueIsPlantedOnceOrAtItsDistance) {
  const auto nans = [](std::uint32_t every) {
    Script script(find_contract("sums"), {{3, 4}, ValueClass::dense, 1, {{0, 1U << 31, 0, every}}});
    const Buffer& x = script.buffer(script.call()["x"]);
    Shape positions;
    for (Index k = 0; k < 12; ++k) {
      if (std::isnan(load_real(x.dtype, x.data.data(), k))) positions.push_back(k);
    }
    return positions;
  };
  EXPECT_EQ(nans(0), (Shape{6}));
  EXPECT_EQ(nans(3), (Shape{0, 3, 6, 9}));
  EXPECT_EQ(nans(Planted::kOnADiagonal), (Shape{1, 6, 11}));
}

TEST(Values, AFailureSaysWhereAndHowFar) {
  const Verdict verdict = summed({1, 1, 2, 2, 3, 3}, {2, 4.5, 60});
  EXPECT_TRUE(fails(verdict, "2 of 3 outputs exceed their bounds"));
  EXPECT_TRUE(fails(verdict, "worst   y[2]: got 60, expected exactly 6"));
  EXPECT_TRUE(fails(verdict, "first   y[1]: got 4.5"));
  EXPECT_EQ(verdict.failure.kind, Failure::Kind::value);
  EXPECT_EQ(verdict.failure.worst,
            (Mismatch{{"y", {2}}, DType::f32, Mismatch::Rule::exactly, {60.0}, {6.0}}));
  EXPECT_EQ(verdict.failure.map.value().wrong, (Shape{0, 1, 1}));
}

TEST(Values, AllZerosFailHoweverSmallTheAnswer) {
  EXPECT_TRUE(fails(summed({1e-30, 1e-30, 1e-33, 1e-33}, {0, 0}), "2 of 2 outputs"));
}

TEST(Values, NanAndInfinityFailWhereANumberIsDue) {
  EXPECT_TRUE(fails(summed({0.1, 0.2}, {NAN}), "got nan"));
  EXPECT_TRUE(fails(summed({0.1, 0.2}, {INFINITY}), "got inf"));
}

TEST(Values, NanAndInfinityAreRequiredWhereExpected) {
  EXPECT_TRUE(passes(summed({NAN, 1, INFINITY, 1}, {NAN, INFINITY})));
  EXPECT_TRUE(fails(summed({NAN, 1}, {1}), "expected nan"));
  EXPECT_TRUE(fails(summed({INFINITY, 1}, {-INFINITY}), "expected inf"));
  EXPECT_TRUE(fails(summed({INFINITY, 1}, {NAN}), "expected inf"));
}

TEST(Values, AnOutputThatIsNeverWrittenFails) {
  Script script = script_for("sums", {2, 3});
  script.call();
  Outcome outcome = run_on_host(script.draft_case());
  outcome.steps[0].changed.clear();
  EXPECT_TRUE(fails(oracles::judge(script.draft_case(), outcome), "got nan (0xffffffff)"));
}

TEST(Values, ACaseThatAConstantWouldPassIsVacuous) {
  EXPECT_TRUE(summed({0, 0}, {0}).vacuous);
  EXPECT_TRUE(summed({1, 2, 2, 1}, {3, 3}).vacuous);
  EXPECT_FALSE(summed({1, 2}, {3}).vacuous);
  EXPECT_FALSE(summed({1, 2, 2, 2}, {3, 4}).vacuous);
}

TEST(Values, UndecidableElementsAreCountedApart) {
  const Verdict partly = summed({FLT_MAX, FLT_MAX, 1, 2}, {7, 3});
  EXPECT_TRUE(passes(partly));
  EXPECT_EQ(partly.evidence.elements, 1);
  EXPECT_EQ(partly.evidence.undecidable, 1);
  EXPECT_EQ(summed({FLT_MAX, FLT_MAX}, {7}).kind, Verdict::Kind::undecidable);
}

TEST(Values, ABranchOnANearTieMakesTheCallUndecidable) {
  Script script = script_for("slips", {static_cast<Index>(Slip::branches)});
  script.call();
  EXPECT_EQ(verdict_of(script).kind, Verdict::Kind::undecidable);
}

TEST(Values, WhatAnUpdateLeavesAloneKeepsItsBits) {
  Script script = script_for("bump", {});
  script.call({{"x", holding(script, {2}, {1, -0.0})}});
  EXPECT_TRUE(passes(verdict_of(script)));
  EXPECT_TRUE(fails(verdict_of(script, [](const HostCall& call) { call.tensor("x")[1] = 0; }),
                    "x[1]: got 0, expected the very bits of -0"));
}

Verdict ranked(const std::vector<double>& x, const std::vector<int>& ids, double scale = 1) {
  Script script = script_for("best", {std::ssize(x), std::ssize(ids)});
  script.call({{"x", holding(script, {std::ssize(x)}, x)}, {"scale", scale}});
  return verdict_of(script,
                    [&](const HostCall& call) { std::ranges::copy(ids, call.tensor<int>("ids")); });
}

TEST(Ordering, BestFirstTiesByIndexAndNanLast) {
  const std::vector<double> keys{NAN, 1, -INFINITY, 2, 1, NAN};
  EXPECT_TRUE(passes(ranked(keys, {3, 1, 4, 2, 0, 5})));
  EXPECT_TRUE(fails(ranked(keys, {1}), "got 1 with key 1, but 3 with key 2 comes before it"));
  EXPECT_TRUE(fails(ranked(keys, {3, 4}), "ids[0,1]: got 4"));
  EXPECT_TRUE(fails(ranked(keys, {3, 1, 4, 0}), "got 0 with key nan"));
  EXPECT_TRUE(fails(ranked(keys, {3, 1, 4, 2, 5}), "got 5 with key nan"));
  EXPECT_TRUE(fails(ranked(keys, {3, 3}), "got 3 a second time"));
  EXPECT_TRUE(fails(ranked(keys, {-1}), "expected 0 to 5"));
  EXPECT_TRUE(fails(ranked(keys, {6}), "expected 0 to 5"));
}

TEST(Ordering, KeysWithinTheirBoundsMayComeInEitherOrder) {
  const std::vector<double> keys{1.9F, std::nextafter(1.9F, 2.0F)};
  EXPECT_TRUE(passes(ranked(keys, {0, 1}, 0.1)));
  EXPECT_TRUE(passes(ranked(keys, {1, 0}, 0.1)));
  EXPECT_TRUE(fails(ranked(keys, {0, 1}), "out of order"));
}

TEST(Ordering, ARankingOfUndecidableKeysIsNoPass) {
  EXPECT_EQ(ranked({1e30, 2e30}, {0, 1}, 1e30).kind, Verdict::Kind::undecidable);
  EXPECT_TRUE(fails(ranked({1e30, 2e30}, {0, 0}, 1e30), "a second time"));
}

}  // namespace
}  // namespace warpcheck::testing
