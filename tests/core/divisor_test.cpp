// The kernels' division by a reciprocal, at sizes that no case can hold.

#include "kernels/divisor.cuh"

#include <gtest/gtest.h>

#include "warpcheck/random.hpp"

namespace warpcheck::kernels {
namespace {

void expect_exact(int64_t dividend, int64_t divisor) {
  const Division got = Divisor(divisor).divide(dividend);
  EXPECT_EQ(got.quotient, dividend / divisor) << dividend << " / " << divisor;
  EXPECT_EQ(got.remainder, dividend % divisor) << dividend << " % " << divisor;
}

TEST(Divisor, IsExactBesideTheLargestMultiples) {
  Random random(1);
  for (int bits = 0; bits < 63; ++bits) {
    const int64_t power = int64_t{1} << bits;
    for (const int64_t divisor :
         {power, power + 1, power + (power - 1), power + random.below(power)}) {
      const int64_t last = INT64_MAX / divisor * divisor;
      for (const int64_t dividend : {int64_t{0}, divisor - 1, divisor, last - 1, last, INT64_MAX})
        expect_exact(dividend, divisor);
    }
  }
}

TEST(Divisor, AnEmptyAxisDividesByOne) {
  EXPECT_EQ(Divisor(0).divide(5).quotient, 5);
  EXPECT_EQ(Divisor().divide(INT64_MAX).quotient, INT64_MAX);
}

}  // namespace
}  // namespace warpcheck::kernels
