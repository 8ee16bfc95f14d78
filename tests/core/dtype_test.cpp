#include "warpcheck/dtype.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "warpcheck/random.hpp"

namespace warpcheck {
namespace {

double from_bits(DType type, std::uint64_t bits) {
  return load_real(type, reinterpret_cast<const std::byte*>(&bits), 0);
}

std::uint64_t to_bits(DType type, double value) {
  std::uint64_t bits = 0;
  store_real(type, reinterpret_cast<std::byte*>(&bits), 0, value);
  return bits;
}

TEST(DType, KnownEncodings) {
  EXPECT_EQ(from_bits(DType::f16, 0x3c00), 1);
  EXPECT_EQ(from_bits(DType::f16, 0x0001), 0x1p-24);
  EXPECT_EQ(from_bits(DType::f16, 0xfbff), -65504);
  EXPECT_EQ(from_bits(DType::bf16, 0x4049), 3.140625);
}

TEST(DType, RunsOfElementsGetTheBitsOfSingleOnes) {
  Random random(1);
  for (const DType type : {DType::f64, DType::f32, DType::f16, DType::bf16}) {
    for (const double odd_one : {0.0, -0.0, 0x1.01p0, 0x1.03p0, 0x1.ffp127, 1e39, 0x1.8p-133, 1e-60,
                                 -double{INFINITY}, random.nan()}) {
      std::vector<double> values(70), loaded(values.size());
      for (double& value : values) value = random.uniform(-4, 4);
      values[random.below(70)] = odd_one;
      std::vector<std::byte> singly(8 * 73), at_once(singly.size());
      for (int k = 0; k < 70; ++k) store_real(type, singly.data(), 3 + k, values[k]);
      store_reals(type, at_once.data(), 3, values);
      ASSERT_EQ(at_once, singly) << name_of(type) << ' ' << odd_one;
      load_reals(type, singly.data(), 3, loaded);
      for (int k = 0; k < 70; ++k)
        ASSERT_EQ(to_bits(DType::f64, loaded[k]),
                  to_bits(DType::f64, load_real(type, singly.data(), 3 + k)));
    }
  }
}

TEST(DType, Every16BitPatternSurvivesALoadAndAStore) {
  for (const DType type : {DType::f16, DType::bf16}) {
    for (std::uint64_t bits = 0; bits < 65536; ++bits)
      ASSERT_EQ(to_bits(type, from_bits(type, bits)), bits);
  }
}

TEST(DType, Every16BitMidpointRoundsToEven) {
  for (const DType type : {DType::f16, DType::bf16}) {
    for (std::uint64_t bits = 0; std::isfinite(from_bits(type, bits + 1)); ++bits) {
      const double middle = (from_bits(type, bits) + from_bits(type, bits + 1)) / 2;
      ASSERT_EQ(to_bits(type, middle), bits + bits % 2);
      ASSERT_EQ(to_bits(type, std::nextafter(middle, 0)), bits);
      ASSERT_EQ(to_bits(type, -std::nextafter(middle, INFINITY)), (bits + 1) | 0x8000);
    }
  }
}

TEST(DType, OverflowBeginsAtTheLastMidpoint) {
  EXPECT_EQ(round_to(DType::f16, 65519.9), 65504);
  EXPECT_EQ(round_to(DType::f16, -65520), -INFINITY);
  EXPECT_EQ(round_to(DType::f32, 0x1.ffffffp127), INFINITY);
}

TEST(DType, Float32RoundsAsTheProcessorDoes) {
  Random random(1);
  for (int trial = 0; trial < 50000; ++trial) {
    const double x = std::ldexp(random.uniform(-1, 1), 127 - random.below(285));
    ASSERT_EQ(round_to(DType::f32, x), static_cast<float>(x));
  }
}

TEST(DType, NanKeepsItsSignAndPayloadAndNeverBecomesAnInfinity) {
  for (const std::uint64_t bits : {0x7f800001U, 0xffc12345U, 0x7fbfffffU}) {
    const double nan = from_bits(DType::f32, bits);
    EXPECT_EQ(to_bits(DType::f32, nan), bits);
    for (const DType type : {DType::f16, DType::bf16})
      EXPECT_TRUE(std::isnan(from_bits(type, to_bits(type, nan))));
  }
}

TEST(DType, IntegersWrap) {
  EXPECT_EQ(from_bits(DType::i32, to_bits(DType::i32, 0x1p31)), -0x1p31);
  EXPECT_EQ(to_bits(DType::u8, 257), 1);
  EXPECT_EQ(to_bits(DType::boolean, 256), 1);
}

}  // namespace
}  // namespace warpcheck
