// The types of eight bits and four, against the host code in CUDA's own headers.

#include <cuda_fp4.h>
#include <cuda_fp8.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "oracles/bounds.hpp"

namespace warpcheck {
namespace {

double decoded(DType type, int code) {
  const auto byte = static_cast<std::byte>(code);
  return load_real(type, &byte, 0);
}

int encoded(DType type, double value, Conversion conversion) {
  std::byte byte{};
  store_real(type, &byte, 0, round_to(type, value, conversion));
  return static_cast<int>(byte);
}

/// Each value, each midpoint and the floats beside both, and what lies beyond the range.
std::vector<float> boundaries_of(DType type) {
  std::vector<float> values{0, INFINITY, NAN, FLT_MAX, FLT_TRUE_MIN};
  const Format format = format_of(type);
  for (double value = 0; value <= std::min<double>(4 * format.largest, FLT_MAX);) {
    const auto single = static_cast<float>(value);
    values.insert(values.end(),
                  {std::nextafter(single, 0.0F), single, std::nextafter(single, INFINITY)});
    value += std::ldexp(1, std::ilogb(std::max(value, format.tiny)) - format.digits);
  }
  for (std::size_t k = values.size(); k-- > 0;) values.push_back(-values[k]);
  return values;
}

void expect_same_code(DType type, float value, Conversion conversion, int cudas) {
  const int ours = encoded(type, value, conversion);
  if (std::isnan(decoded(type, cudas)))
    EXPECT_TRUE(std::isnan(decoded(type, ours))) << name_of(type) << " " << value;
  else
    EXPECT_EQ(ours, cudas) << name_of(type) << " " << std::hexfloat << value;
}

TEST(Conversions, EveryCodeMeansWhatItDoesInCuda) {
  const auto expect_same = [](DType type, int code, float cudas) {
    const double ours = decoded(type, code);
    EXPECT_TRUE(std::isnan(cudas) ? std::isnan(ours)
                                  : ours == cudas && std::signbit(ours) == std::signbit(cudas))
        << name_of(type) << " " << code;
    EXPECT_EQ(encoded(type, ours, {}), code) << name_of(type);
  };
  for (int code = 0; code < 256; ++code) {
    expect_same(DType::f8e4m3, code, __half(__nv_cvt_fp8_to_halfraw(code, __NV_E4M3)));
    expect_same(DType::f8e5m2, code, __half(__nv_cvt_fp8_to_halfraw(code, __NV_E5M2)));
    expect_same(DType::f8e8m0, code, __nv_bfloat16(__nv_cvt_e8m0_to_bf16raw(code)));
    if (code < 16)
      expect_same(DType::f4e2m1, code, __half(__nv_cvt_fp4_to_halfraw(code, __NV_E2M1)));
  }
}

TEST(Conversions, EveryBoundaryRoundsAsItDoesInCuda) {
  for (const bool saturates : {false, true}) {
    const __nv_saturation_t mode = saturates ? __NV_SATFINITE : __NV_NOSAT;
    for (const auto& [type, kind] :
         {std::pair{DType::f8e4m3, __NV_E4M3}, std::pair{DType::f8e5m2, __NV_E5M2}}) {
      for (const float x : boundaries_of(type))
        expect_same_code(type, x, {.saturates = saturates}, __nv_cvt_float_to_fp8(x, mode, kind));
    }
    for (const float x : boundaries_of(DType::f8e8m0)) {
      expect_same_code(DType::f8e8m0, x, {Rounding::up, saturates},
                       __nv_cvt_float_to_e8m0(x, mode, cudaRoundPosInf));
      expect_same_code(DType::f8e8m0, x, {Rounding::toward_zero, saturates},
                       __nv_cvt_float_to_e8m0(x, mode, cudaRoundZero));
    }
  }
  for (const float x : boundaries_of(DType::f4e2m1)) {
    expect_same_code(DType::f4e2m1, x, {}, __nv_cvt_float_to_fp4(x, __NV_E2M1, cudaRoundNearest));
    expect_same_code(DType::f4e2m1, x, {Rounding::toward_zero},
                     __nv_cvt_float_to_fp4(x, __NV_E2M1, cudaRoundZero));
  }
}

TEST(Conversions, TwoElementsShareAByteWithTheFirstInItsLowBits) {
  std::array<std::byte, 2> bytes{};
  for (int k = 0; const int value : {-8, 7, -1, 2})
    store_integer(DType::i4, bytes.data(), k++, value);
  EXPECT_EQ(bytes, (std::array{std::byte{0x78}, std::byte{0x2f}}));
  EXPECT_EQ(load_integer(DType::i4, bytes.data(), 2), -1);
  EXPECT_EQ(load_integer(DType::u4, bytes.data(), 2), 15);
  const __nv_fp4x2_storage_t pair =
      __nv_cvt_float2_to_fp4x2({1.5F, -6}, __NV_E2M1, cudaRoundNearest);
  EXPECT_EQ(load_real(DType::f4e2m1, reinterpret_cast<const std::byte*>(&pair), 0), 1.5);
  EXPECT_EQ(load_real(DType::f4e2m1, reinterpret_cast<const std::byte*>(&pair), 1), -6);
}

TEST(Conversions, IntegersKeepTheEndsOfTheirRange) {
  for (const DType type : {DType::i16, DType::i8, DType::i4, DType::u32, DType::u16, DType::u4}) {
    for (const double end : {lowest_of(type), format_of(type).largest}) {
      std::array<std::byte, 8> bytes{};
      store_real(type, bytes.data(), 1, round_to(type, end * 3 - 1, {.saturates = true}));
      EXPECT_EQ(load_real(type, bytes.data(), 1), end) << name_of(type);
      EXPECT_TRUE(std::isnan(round_to(type, end * 3 - 1)));
    }
  }
  EXPECT_EQ(round_to(DType::i8, 2.5), 2);
  EXPECT_EQ(round_to(DType::i8, -2.5, {Rounding::nearest_away}), -3);
  EXPECT_EQ(round_to(DType::i8, -2.5, {Rounding::toward_zero}), -2);
}

TEST(Conversions, ANearTieAcceptsItsTwoNeighboursAndNoMore) {
  const auto accepted = [](DType type, const Bounded& x, Conversion conversion) {
    std::vector<double> values;
    for (int code = 0; code < 128; ++code) {
      const double value = decoded(type, code);
      if (oracles::accepts(rounded(type, x, conversion), DType::f32, value))
        values.push_back(value);
    }
    return values;
  };
  using Values = std::vector<double>;
  for (const double side : {-1e-8, 1e-8}) {
    EXPECT_EQ(accepted(DType::f8e4m3, Bounded(1.0625 + side, 1e-6), {}), (Values{1, 1.125}));
    EXPECT_EQ(accepted(DType::f8e4m3, Bounded(1.9375 + side, 1e-6), {}), (Values{1.875, 2}));
    EXPECT_EQ(accepted(DType::i8, Bounded(6.5 + side, 1e-6), {}), (Values{6, 7}));
  }
  EXPECT_EQ(accepted(DType::f8e4m3, Bounded(1.07, 1e-6), {}), Values{1.125});
  EXPECT_EQ(accepted(DType::f8e4m3, Bounded(1.01, 1e-6), {Rounding::stochastic}),
            (Values{1, 1.125}));
  EXPECT_EQ(accepted(DType::f8e4m3, Bounded(1), {Rounding::stochastic}), Values{1});
  EXPECT_EQ(accepted(DType::f8e4m3, Bounded(INFINITY), {.saturates = true}), Values{448});
  EXPECT_EQ(rounded(DType::f8e4m3, Bounded(500)).kind(), Bounded::Kind::nan);
  EXPECT_EQ(rounded(DType::f8e4m3, Bounded(464, 1)).kind(), Bounded::Kind::undecidable);
}

}  // namespace
}  // namespace warpcheck
