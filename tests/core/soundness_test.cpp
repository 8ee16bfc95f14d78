// No legal float32 evaluation may leave its bound.

#include <array>

#include "numerics/softmax.hpp"
#include "tests/core/float32.hpp"

namespace warpcheck::testing {
namespace {

constexpr int kStyles = 6;

Floats styled(Random& random, Index count, int style) {
  return floats(count, [&]() -> double {
    const double x = random.uniform(-1, 1);
    const std::array<double, kStyles> styles{
        x,
        0.1,  // Every rounding errs the same way.
        std::ldexp(x, random.below(40) - 20),
        random.below(count) < 8 ? x : 0,
        std::round(x * 100),
        std::ldexp(x, -60 - random.below(8))};  // Products lie on both sides of FLT_MIN.
    return styles[style];
  });
}

Floats dots_in_every_order(const Floats& a, const Floats& b) {
  Floats terms = products(a, b);
  std::array<float, 32> lanes{};
  float fused = 0, flushing = 0;
  double wide = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    lanes[k % 32] += terms[k];
    fused = std::fma(a[k], b[k], fused);
    flushing = flushed(flushing + flushed(terms[k]));
    wide += static_cast<double>(a[k]) * b[k];
  }
  Floats results{serial_sum(terms), pairwise_sum(terms),     pairwise_sum(lanes), fused,
                 flushing,          static_cast<float>(wide)};
  std::ranges::reverse(terms);
  results.push_back(serial_sum(terms));
  std::ranges::sort(terms);
  results.push_back(serial_sum(terms));
  return results;
}

TEST(Soundness, DotProductsInAnyOrder) {
  Random random(1);
  for (const Index count : {1, 2, 3, 7, 64, 1000, 65536}) {
    for (int trial = 0; trial < kStyles * (count > 1000 ? 1 : count > 7 ? 10 : 200); ++trial) {
      const Floats a = styled(random, count, trial % kStyles),
                   b = styled(random, count, trial % kStyles);
      const Bounded by_matrix = matrix_dot(a, b), by_scalars = scalar_dot(a, b);
      for (const float got : dots_in_every_order(a, b)) {
        ASSERT_TRUE(covers(by_matrix, got)) << count << " terms, trial " << trial;
        ASSERT_TRUE(covers(by_scalars, got)) << count << " terms, trial " << trial;
      }
    }
  }
}

TEST(Soundness, AFactorMayBeMovedAcrossASum) {
  Random random(2);
  for (int trial = 0; trial < 3000; ++trial) {
    const Index count = 1 + random.below(40);
    const Floats x = styled(random, count, trial % kStyles);
    const float factor = styled(random, 1, 2)[0];
    const Floats factors(count, factor);
    const Bounded outside = scalar_dot(x, Floats(count, 1)) * factor;
    for (const float got : {serial_sum(x) * factor, serial_sum(products(x, factors))}) {
      ASSERT_TRUE(covers(outside, got)) << trial;
      ASSERT_TRUE(covers(scalar_dot(x, factors), got)) << trial;
    }
  }
}

TEST(Soundness, AScaledSumMayJoinALargerValueTermByTerm) {
  for (const Index count : {2, 3, 100}) {
    // Each scaled term is just under half an ulp of 1, so all of them are lost.
    const Floats x(count, 0x1p-24F), factors(count, 0.99F);
    EXPECT_TRUE(
        covers(1 + 0.99F * scalar_dot(x, Floats(count, 1)), serial_sum(products(x, factors), 1)));
  }
}

TEST(Soundness, ProductsInAnyAssociationWithFlushing) {
  Random random(3);
  for (int trial = 0; trial < 20000; ++trial) {
    const Floats x =
        floats(3, [&] { return std::ldexp(random.uniform(-1, 1), 30 - random.below(160)); });
    const Bounded bound = Bounded(x[0]) * Bounded(x[1]) * Bounded(x[2]);
    for (int first = 0; first < 3; ++first) {
      const float a = x[first], b = x[(first + 1) % 3], c = x[(first + 2) % 3];
      ASSERT_TRUE(covers(bound, a * b * c)) << trial;
      ASSERT_TRUE(covers(bound, flushed(flushed(flushed(a) * flushed(b)) * flushed(c)))) << trial;
    }
  }
}

Floats serial_scan(const Floats& gate, Floats x, bool fused) {
  for (std::size_t t = 1; t < x.size(); ++t)
    x[t] = fused ? std::fma(gate[t], x[t - 1], x[t]) : flushed(flushed(gate[t] * x[t - 1]) + x[t]);
  return x;
}

/// Hillis and Steele's scan within each chunk, and a carry from one chunk to the next.
Floats prefix_scan(Floats gate, Floats x, std::size_t chunk) {
  for (std::size_t reach = 1; reach < chunk; reach *= 2) {
    for (std::size_t t = x.size(); t-- > 0;) {
      if (t % chunk < reach) continue;
      x[t] += gate[t] * x[t - reach];
      gate[t] = flushed(gate[t] * gate[t - reach]);
    }
  }
  for (std::size_t t = chunk; t < x.size(); ++t) x[t] += gate[t] * x[t - t % chunk - 1];
  return x;
}

Floats gates(Random& random, Index steps) {
  const double centre = random.pick(std::array{-30, -3, 0, 3, 8, 20});
  return floats(steps, [&] { return sigmoid(centre + random.uniform(-2, 2)); });
}

TEST(Soundness, RecurrenceSeriallyOrAsAPrefixScan) {
  Random random(4);
  for (int trial = 0; trial < 400; ++trial) {
    const Index steps = trial < 12 ? 4096 : 96;
    const Floats gate = gates(random, steps), input = styled(random, steps, trial % kStyles);
    const Matrix<Bounded> bound = recurrence(column(gate), column(input));
    for (const Floats& got : {serial_scan(gate, input, false), serial_scan(gate, input, true),
                              prefix_scan(gate, input, 32), prefix_scan(gate, input, steps)}) {
      for (Index t = 0; t < steps; ++t) ASSERT_TRUE(covers(bound(t), got[t])) << trial << ' ' << t;
    }
  }
}

TEST(Soundness, RecurrenceChannelByChannelWhereChannelsCancel) {
  constexpr Index kSteps = 48, kChannels = 4;
  Random random(5);
  for (int trial = 0; trial < 300; ++trial) {
    const Floats gate = gates(random, kSteps), common = styled(random, kSteps, trial % kStyles);
    Matrix<Bounded> input(kSteps, 1);
    Floats got(kSteps);
    for (Index channel = 0; channel < kChannels; ++channel) {
      const float weight = (channel % 2 == 0 ? 1 : -1) * random.uniform(0.999, 1.001);
      const Floats own = serial_scan(gate, products(common, Floats(kSteps, weight)), false);
      for (Index t = 0; t < kSteps; ++t) {
        input(t) += Bounded(common[t]) * Bounded(weight);
        got[t] += own[t];
      }
    }
    const Matrix<Bounded> bound = recurrence(column(gate), input, kChannels);
    for (Index t = 0; t < kSteps; ++t) ASSERT_TRUE(covers(bound(t), got[t])) << trial << ' ' << t;
  }
}

TEST(Soundness, SoftmaxInTwoPassesOrOnline) {
  Random random(6);
  for (int trial = 0; trial < 600; ++trial) {
    const double spread = random.pick(std::array{1e-3, 1.0, 20.0, 200.0});
    Floats logits = floats(1 + random.below(80), [&] { return 100 + random.uniform(0, spread); });
    if (trial % 2 == 0) std::ranges::sort(logits);  // Every step then rescales.
    if (trial % 5 == 0) logits.push_back(-INFINITY);
    float peak = -INFINITY, online = 0, total = 0;
    for (const float logit : logits) {
      const float raised = std::max(peak, logit);
      online = online * std::exp(peak - raised) + std::exp(logit - raised);
      peak = raised;
    }
    for (const float logit : logits) total += std::exp(logit - peak);
    Matrix<Bounded> row = column(logits);
    row.resize(1, row.size());
    const Matrix<Bounded> bound = softmax(row);
    for (Index k = 0; k < bound.size(); ++k) {
      const float weight = std::exp(logits[k] - peak);
      ASSERT_TRUE(covers(bound(k), weight / total)) << trial;
      ASSERT_TRUE(covers(bound(k), flushed(flushed(weight) * (1 / online)))) << trial;
    }
  }
}

/// `expf`, as far off as CUDA allows.
float rough_exp(float x, int ulps) {
  const float exact = std::exp(static_cast<double>(x));
  return std::isnormal(exact) ? std::bit_cast<float>(std::bit_cast<std::int32_t>(exact) + ulps)
                              : flushed(exact);
}

TEST(Soundness, ActivationsByEachUsualFormula) {
  Random random(7);
  for (int trial = 0; trial < 20000; ++trial) {
    const float x = std::ldexp(random.uniform(-1, 1), 7 - random.below(trial % 2 == 0 ? 8 : 40));
    const int ulps = random.below(5) - 2;
    const float small = rough_exp(-std::abs(x), ulps);
    const Bounded in = x;
    ASSERT_TRUE(covers(elu(in), x > 0 ? x : small - 1)) << x;
    ASSERT_TRUE(covers(elu(in), x > 0 ? x : std::expm1(x))) << x;
    ASSERT_TRUE(covers(sigmoid(in), 1 / (1 + rough_exp(-x, ulps)))) << x;
    ASSERT_TRUE(covers(sigmoid(in), (x > 0 ? 1 : small) * (1 / (1 + small)))) << x;
    ASSERT_TRUE(covers(silu(in), x / (1 + rough_exp(-x, ulps)))) << x;
    ASSERT_TRUE(covers(softplus(in), std::max(x, 0.0F) + std::log1p(small))) << x;
    ASSERT_TRUE(covers(softplus(in), x > 20 ? x : std::log(1 + rough_exp(x, ulps)))) << x;
    ASSERT_TRUE(covers(tanh(in), std::tanh(x))) << x;
    ASSERT_TRUE(covers(rsqrt(in * in + 1e-6), 1 / std::sqrt(x * x + 1e-6F))) << x;
    ASSERT_TRUE(covers(blend(in, small, 0.1F), 0.9F * x + 0.1F * small)) << x;
    ASSERT_TRUE(covers(blend(in, small, 0.1F), x + 0.1F * (small - x))) << x;
  }
}

TEST(Soundness, AnExactSquareMayBeTakenApartByAFactor) {
  const float g = 1e4F, share = 1 - 0.999F;
  Random random(8);
  for (int trial = 0; trial < 2000; ++trial) {
    const float weight = trial == 0 ? share : random.uniform(0, 1);
    const Bounded square = Bounded(g) * Bounded(g);
    ASSERT_EQ(square.error(), 0);
    ASSERT_TRUE(covers(Bounded(weight) * square, weight * g * g)) << weight;
    ASSERT_TRUE(covers(blend(0, square, weight), weight * g * g)) << weight;
  }
}

TEST(Soundness, AFactorMayBeTakenOutOfATermThatIsFreeToMultiply) {
  const float c = 0.16340047F, y = -0.61333936F;
  EXPECT_TRUE(covers(Bounded(c) * -1 + Bounded(c) * y, c * (y - 1)));
}

TEST(Soundness, ASumMayBeFlushedBeforeItIsScaledUp) {
  const float a = -1.1828412e-37F, b = 1.2048817e-37F, c = -9.220284e-38F, scale = 0x1p123F;
  EXPECT_TRUE(covers((Bounded(a) + b + c) * scale, (flushed(a + b) + c) * scale));
}

TEST(Soundness, FactorsThatOverflowMaySpoilAnInfiniteSum) {
  EXPECT_EQ(((Bounded(INFINITY) + 0) * 1e30 * 1e30).kind(), Bounded::Kind::non_finite);
}

TEST(Soundness, EveryLogitThatMayBeLargerCountsAsARescaling) {
  Random random(5);
  for (int round = 0; round < 40 * kStyles; ++round) {
    std::vector<Bounded> logits;
    for (const float x : styled(random, random.below(200), round % kStyles)) {
      const double error = random.one_in(3) ? std::abs(x) * random.unit() : 0;
      logits.push_back(random.one_in(20) ? Bounded(-INFINITY) : Bounded(x, error));
    }
    std::vector<Index> counted(logits.size());
    for (std::size_t k = 0; k < logits.size(); ++k) {
      for (const Bounded& other : logits) counted[k] += other.upper() > logits[k].lower() ? 1 : 0;
    }
    ASSERT_EQ(rescalings(logits.data(), std::ssize(logits)), counted) << round;
  }
}

TEST(Soundness, OnlyACertainOverflowMakesASoftmaxNan) {
  Matrix<Bounded> logits(1, 2);
  logits << Bounded::open_sum(FLT_MAX, {.error = 1e31, .magnitude = FLT_MAX, .count = 1}), 0;
  EXPECT_EQ(softmax(logits)(1).kind(), Bounded::Kind::undecidable);
  logits(0) = INFINITY;
  EXPECT_EQ(softmax(logits)(1).kind(), Bounded::Kind::nan);
}

TEST(Soundness, ARootIsUndecidableOnlyWhereItsArgumentMayComeOutNegative) {
  const Bounded near_zero = Bounded(0.1F) * 0.3F - Bounded(0.3F) * 0.1F;
  EXPECT_EQ(sqrt(near_zero).kind(), Bounded::Kind::undecidable);
  EXPECT_TRUE(covers(sqrt(near_zero * near_zero), 0));
}

TEST(Soundness, FastFunctionsGetWhatThePtxManualPromises) {
  const ArithmeticScope scope({.fast_math = true});
  EXPECT_FALSE(covers(sin(Bounded(6)), std::sin(6) + 0x1p-19));
  EXPECT_TRUE(covers(sin(Bounded(7)), std::sin(7) + 0x1p-15));
  EXPECT_EQ(cos(Bounded(315)).kind(), Bounded::Kind::undecidable);
  EXPECT_EQ(pow(Bounded(0), Bounded(0)).kind(), Bounded::Kind::undecidable);
}

TEST(Soundness, ANearTieMayGoEitherWay) {
  const Bounded near_one(1, 1e-6);
  const Bounded chosen = select(near_one > 1, Bounded(5), Bounded(7));
  EXPECT_TRUE(covers(chosen, 5));
  EXPECT_TRUE(covers(chosen, 7));
  EXPECT_FALSE(covers(select(near_one > 0.5, Bounded(5), Bounded(7)), 7));
}

TEST(Soundness, WhatMayOverflowOrDivideByZeroIsUndecidable) {
  using enum Bounded::Kind;
  const Bounded large = FLT_MAX, infinite = INFINITY;
  EXPECT_EQ((large + large - large).kind(), undecidable);
  EXPECT_EQ((Bounded(0x1p100) * Bounded(0x1p-100) * Bounded(0x1p100)).kind(), undecidable);
  EXPECT_EQ((1 / Bounded(1e-9, 1e-8)).kind(), undecidable);
  EXPECT_EQ((infinite + 1).kind(), infinity);
  EXPECT_EQ((infinite + -infinite).kind(), nan);
  EXPECT_EQ((infinite - large - large).kind(), non_finite);
}

}  // namespace
}  // namespace warpcheck::testing
