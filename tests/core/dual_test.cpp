#include <gtest/gtest.h>

#include "warpcheck/matrix.hpp"

namespace warpcheck {
namespace {

void expect_slope(const char* name, double (*plain)(double), Dual (*dual)(Dual)) {
  constexpr double kStep = 1e-6;
  for (const double x : {-1.75, -0.3125, 0.4375, 2.25}) {
    const Dual got = dual(Dual(x, 1));
    const double slope = (plain(x + kStep) - plain(x - kStep)) / (2 * kStep);
    ASSERT_TRUE(got.tangent.is_finite()) << name << " at " << x;
    EXPECT_NEAR(got.value.value(), plain(x), 1e-12) << name << " at " << x;
    EXPECT_NEAR(got.tangent.value(), slope, 1e-7 * (1 + std::abs(slope))) << name << " at " << x;
  }
}

#define EXPECT_SLOPE(formula) \
  expect_slope(#formula, [](double x) { return formula; }, [](Dual x) { return formula; })

TEST(Duals, FunctionsAgreeWithFiniteDifferences) {
  EXPECT_SLOPE((x * x - 3) / (x + 5));
  EXPECT_SLOPE(abs(x));
  EXPECT_SLOPE(sin(x) + 3 * cos(x));
  EXPECT_SLOPE(erf(x));
  EXPECT_SLOPE(exp(x) + 3 * expm1(x));
  EXPECT_SLOPE(log(x + 2) + 3 * log1p(x + 2));
  EXPECT_SLOPE(sqrt(x + 2) + 3 * rsqrt(x + 2));
  EXPECT_SLOPE(tanh(x));
  EXPECT_SLOPE(sigmoid(x));
  EXPECT_SLOPE(silu(x));
  EXPECT_SLOPE(elu(x));
  EXPECT_SLOPE(softplus(x));
  EXPECT_SLOPE(pow(x + 2, x));
  EXPECT_SLOPE(clamp(x, -1, 1));
  EXPECT_SLOPE(select(x > 0, x * x, -x));
  EXPECT_SLOPE(blend(x, x * x, sigmoid(x)));
}

template <typename S>
Matrix<S> square_of(const S& x) {
  Matrix<S> matrix(3, 3);
  for (int k = 0; k < 9; ++k) matrix(k) = sin(x * (k + 1));
  return matrix;
}

TEST(Duals, MatrixPrimitivesAgreeWithFiniteDifferences) {
  EXPECT_SLOPE(matmul(square_of(x), square_of(x * x))(1, 2));
  EXPECT_SLOPE(recurrence(square_of(x), square_of(x * x))(2, 1));
  EXPECT_SLOPE(softmax(square_of(x))(1, 1));
}

TEST(Duals, AtAKinkEverySubgradientIsLegal) {
  const Bounded slope = maximum(Dual(0, 1), Dual(0)).tangent;
  EXPECT_LE(slope.lower(), 0);
  EXPECT_GE(slope.upper(), 1);
}

TEST(Duals, AConstantStaysConstantBesideAnInfiniteSlope) {
  EXPECT_EQ(sqrt(Dual(0)).tangent.error(), 0);
  EXPECT_FALSE(sqrt(Dual(0, 1)).tangent.is_finite());
}

}  // namespace
}  // namespace warpcheck
