// Claims about chance: an honest source passes, and each usual fault does not.

#include <numbers>

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

constexpr Index kSamples = 1 << 14;
using Source = std::function<double(Index)>;

/// Number k of the stream of a seed, in [0, 1).
double unit_at(Index k, std::uint64_t seed = 1) { return Random(seed).at(k).unit(); }

View sampled(Script& script, const Source& source, DType type = DType::f32) {
  return script.tensor("sample", type, {kSamples}, source);
}

Verdict claiming(const std::function<void(Script&)>& claim) {
  Script script = script_for("sums", {1, 1});
  script.call();
  claim(script);
  return verdict_of(script);
}

Verdict as_random(const Cdf& cdf, const Source& source) {
  return claiming(
      [&](Script& script) { script.expect_random(sampled(script, source), cdf, "it is random"); });
}

double normal_at(Index k, std::uint64_t seed = 1) {
  return std::sqrt(-2 * std::log1p(-unit_at(2 * k, seed))) *
         std::cos(2 * std::numbers::pi * unit_at(2 * k + 1, seed));
}

TEST(Statistics, HonestSourcesPass) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    for (const double keep : {0.0, 0.001, 0.5, 0.9, 1.0})
      EXPECT_TRUE(passes(
          as_random(Cdf::bernoulli(keep), [&](Index k) { return unit_at(k, seed) < keep; })));
    EXPECT_TRUE(
        passes(as_random(Cdf::uniform(2, 4), [&](Index k) { return 2 + 2 * unit_at(k, seed); })));
    EXPECT_TRUE(
        passes(as_random(Cdf::normal(1, 3), [&](Index k) { return 1 + 3 * normal_at(k, seed); })));
  }
}

TEST(Statistics, AWrongKeepRateOrABiasedSamplerFails) {
  EXPECT_TRUE(fails(as_random(Cdf::bernoulli(0.9), [](Index k) { return unit_at(k) < 0.87; }),
                    "where 10% are due"));
  // A byte modulo 100 favours the first 56 values.
  EXPECT_TRUE(fails(as_random(Cdf::categorical(std::vector(100, 1.0)),
                              [](Index k) { return static_cast<int>(256 * unit_at(k)) % 100; }),
                    "are at most 55"));
  EXPECT_TRUE(fails(as_random(Cdf::categorical({1, 0, 1}),
                              [](Index k) { return k == 5 ? 3 : 2 * (unit_at(k) < 0.5); }),
                    "at most 2"));
  EXPECT_TRUE(
      fails(as_random(Cdf::normal(0, 1), [](Index k) { return 1.2 * normal_at(k); }), "are due"));
  EXPECT_TRUE(fails(
      as_random(Cdf::uniform(0, 1), [](Index k) { return k == 5 ? NAN : unit_at(k); }), "NaN"));
}

TEST(Statistics, ElementsThatShareTheirNumbersFail) {
  const Cdf uniform = Cdf::uniform(0, 1);
  EXPECT_TRUE(
      fails(as_random(uniform, [](Index k) { return unit_at(k / 2); }), "element k + 1 have"));
  EXPECT_TRUE(fails(as_random(uniform, [](Index k) { return unit_at(k % 9973); }),
                    "element k + 9973 have"));
}

TEST(Statistics, AnOffsetThatAdvancesTooLittleFails) {
  const auto after = [](Index advance) {
    return claiming([&](Script& script) {
      const auto mask = [&](Index from) {
        return sampled(script, [&](Index k) { return unit_at(from + k) < 0.75; });
      };
      const View first = mask(0), second = mask(advance);
      script.expect_independent(first, second, Cdf::bernoulli(0.75), "calls are independent");
    });
  };
  EXPECT_TRUE(passes(after(kSamples)));
  EXPECT_TRUE(fails(after(0), "k + 0 of the other"));
  EXPECT_TRUE(fails(after(1), "k - 1 of the other"));
  EXPECT_TRUE(fails(after(kSamples * 3 / 4), "k - 12288 of the other"));
}

TEST(Statistics, OnlyRoundingInProportionIsUnbiased) {
  const auto rounding = [](const std::function<double(double, double)>& round) {
    const auto exact = [](Index k) { return round_to(DType::f32, 200 * unit_at(k, 7) - 100); };
    return claiming([&](Script& script) {
      const View results =
          sampled(script, [&](Index k) { return round(exact(k), unit_at(k)); }, DType::i8);
      script.expect_unbiased(results, sampled(script, exact), "no bias");
    });
  };
  EXPECT_TRUE(passes(rounding([](double x, double u) { return std::floor(x + u); })));
  EXPECT_TRUE(fails(rounding([](double x, double) { return std::round(x); }), "of a step"));
  EXPECT_TRUE(
      fails(rounding([](double x, double u) { return std::floor(x) + (u < 0.5); }), "of a step"));
  EXPECT_TRUE(
      fails(rounding([](double x, double u) { return std::trunc(x + u); }), "negative values"));
}

TEST(Statistics, TooFewSamplesAreAMistake) {
  const auto claim = [](Script& script) {
    script.expect_random(script.constant("few", {100}, 0), Cdf::bernoulli(0.5), "fair");
  };
  EXPECT_TRUE(says(error_of([&] { claiming(claim); }), "'fair' needs 1024 elements"));
}

}  // namespace
}  // namespace warpcheck::testing
