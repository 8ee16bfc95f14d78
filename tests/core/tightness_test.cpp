// On the inputs that are chosen for it, a bound rejects what is only slightly wrong.

#include <numbers>

#include "tests/core/float32.hpp"
#include "warpcheck/contract.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::testing {
namespace {

Floats eight_non_zero(Random& random, Index count) {
  Floats values(count);
  for (int k = 0; k < 8; ++k) values[random.below(count)] = random.uniform(0.5, 1);
  return values;
}

float dot_of_truncated(Floats a, const Floats& b, int digits) {
  for (float& x : a) x = truncated(x, digits);
  return serial_sum(products(a, b));
}

TEST(Tightness, OneTermDroppedFrom65536ExactOnes) {
  Random random(1);
  const auto small = [&] { return random.sign() * (1 + random.below(3)); };
  const Floats a = floats(65536, small), b = floats(65536, small), terms = products(a, b);
  for (const Bounded& bound : {matrix_dot(a, b), scalar_dot(a, b)}) {
    EXPECT_EQ(bound.error(), 0);
    EXPECT_TRUE(covers(bound, pairwise_sum(terms)));
    EXPECT_FALSE(covers(bound, serial_sum(std::span(terms).first(65535))));
  }
}

TEST(Tightness, ASumIsExactOnlyWhileEveryPartialSumFits) {
  EXPECT_EQ((Bounded(0x1p23) + 1 + 1).error(), 0);
  EXPECT_TRUE(covers(Bounded(0x1p24) + 1 + 1, 0x1p24));
}

TEST(Tightness, Tf32OperandsOnSparseInputsUnlessDeclared) {
  Contract tensor_cores("tensor_cores");
  tensor_cores.precision(Precision::tf32_products);
  Random random(2);
  for (int trial = 0; trial < 20; ++trial) {
    const Floats a = eight_non_zero(random, 4096),
                 b = floats(4096, [&] { return random.uniform(0.5, 1); });
    const Bounded strict = matrix_dot(a, b);
    EXPECT_FALSE(covers(strict, dot_of_truncated(a, b, 11)));
    EXPECT_FALSE(covers(strict, strict.value() * (1 + 1e-6)));

    const ArithmeticScope scope(tensor_cores.legal_arithmetic());
    EXPECT_TRUE(covers(matrix_dot(a, b), dot_of_truncated(a, b, 11)));
    EXPECT_FALSE(covers(matrix_dot(a, b), dot_of_truncated(a, b, 6)));
  }
}

TEST(Tightness, TensorCoresLoosenTheirOwnSumsAlone) {
  const auto elsewhere = [] { return exp(Bounded(0.3F) * 0.7F + 0.9F + 0.1F).error(); };
  const Floats spread{0x1.004p0F, 0x1.004p-20F, 0x1.004p-30F};
  const auto looped = [&] { return (scalar_dot(spread, Floats(3, 3)) + 0.1F).error(); };
  const auto with_bias = [&] { return (matrix_dot(spread, Floats(3, 3)) + 0.1F).error(); };
  const double strict = elsewhere(), strict_sum = looped();

  const ArithmeticScope scope(allowing({}, Precision::f16_products));
  EXPECT_EQ(elsewhere(), strict);
  EXPECT_NEAR(looped(), 3.5 * strict_sum, strict_sum / 2);
  EXPECT_GT(with_bias(), 3 * strict_sum);
}

TEST(Tightness, APrecisionHoldsForItsOperationAlone) {
  const Matrix<Bounded> a = column(Floats(8, 0.3F)).transpose(), b = column(Floats(8, 0.7F));
  const float cut = dot_of_truncated(Floats(8, 0.3F), Floats(8, 0.7F), 11);
  EXPECT_TRUE(covers(matmul(a, b, Precision::tf32_products)(0), cut));
  EXPECT_FALSE(covers(matmul(a, b)(0), cut));

  const float x = 60.3F, fast = std::exp2(x * std::numbers::log2e_v<float>);
  EXPECT_TRUE(covers(with_precision(Precision::fast_math, [&] { return exp(Bounded(x)); }), fast));
  EXPECT_FALSE(covers(exp(Bounded(x)), fast));
  EXPECT_THROW(with_precision(Precision::float32, [] { return 0; }), ContractError);
}

TEST(Tightness, RoundingTowardZeroOnTwoTermsWithPowersOfTwo) {
  Random random(4);
  int caught = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Floats a = floats(2, [&] { return random.uniform(0.5, 1); }), b{0.25F, 2};
    const Bounded bound = matrix_dot(a, b);
    const float nearest = serial_sum(products(a, b));
    ASSERT_TRUE(covers(bound, nearest));
    const float cut = nearest > bound.value() ? std::nextafter(nearest, 0.0F) : nearest;
    caught += covers(bound, cut) ? 0 : 1;
  }
  EXPECT_GT(caught, 50);
}

TEST(Tightness, ScalingASumDoesNotChargeItsAdditionsTwice) {
  const Bounded sum = matrix_dot(Floats(1000, 0.1F), Floats(1000, 0.3F));
  EXPECT_LT((sum * 0.7F).error(), 1.01 * 0.7 * sum.error());
  EXPECT_GT((sum * 0.7F).error(), 0.7 * sum.error());
}

TEST(Tightness, TruncationToBf16) {
  Random random(3);
  int rounded_up = 0, caught = 0;
  for (const float x : floats(1000, [&] { return random.uniform(1, 100); })) {
    const Bounded square = Bounded(x) * Bounded(x);
    const double nearest = round_to(DType::bf16, x * x), cut = truncated(x * x, 8);
    ASSERT_TRUE(covers(square, nearest, DType::bf16));
    rounded_up += nearest != cut ? 1 : 0;
    caught += covers(square, cut, DType::bf16) ? 0 : 1;
  }
  EXPECT_GT(rounded_up, 400);
  EXPECT_EQ(caught, rounded_up);
}

TEST(Tightness, ARecurrenceOffByOnePartIn100000) {
  const Matrix<Bounded> x = recurrence(column(Floats(4096, 0.6F)), column(Floats(4096, 0.3F)));
  EXPECT_FALSE(covers(x(4095), x(4095).value() * (1 + 1e-5)));
}

TEST(Tightness, SigmoidThroughTanh) {
  EXPECT_FALSE(covers(sigmoid(Bounded(-12)), 0.5F + 0.5F * std::tanh(-6.0F)));
}

TEST(Tightness, FastExponentialUnlessDeclared) {
  const float x = 60.3F, fast = std::exp2(x * std::numbers::log2e_v<float>);
  EXPECT_FALSE(covers(exp(Bounded(x)), fast));
  const ArithmeticScope scope({.fast_math = true});
  EXPECT_TRUE(covers(exp(Bounded(x)), fast));
}

TEST(Tightness, ExactlyFixesTheSignOfZeroAndVerbatimThePayload) {
  EXPECT_TRUE(covers(Bounded(0), -0.0));
  EXPECT_FALSE(covers(exactly(Bounded(0)), -0.0));
  EXPECT_TRUE(covers(exactly(Bounded(0x1p-140)), 0));
  EXPECT_FALSE(covers(verbatim(Bounded(0x1p-140)), 0));
  const double nan = Random(4).nan();
  EXPECT_TRUE(oracles::accepts(verbatim(Bounded(nan)), DType::f64, nan));
  EXPECT_FALSE(oracles::accepts(verbatim(Bounded(nan)), DType::f64, NAN));
}

}  // namespace
}  // namespace warpcheck::testing
