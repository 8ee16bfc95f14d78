// Arrays, and the primitives over them, against formulas that are written out.

#include <numeric>

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

using Doubles = ArrayOf<double>;
using List = std::vector<double>;

Doubles counting(const Shape& shape) {
  Matrix<double> values(1, element_count(shape));
  std::iota(values.data(), values.data() + values.size(), 0);
  return {values, shape};
}

template <typename S = double>
ArrayOf<S> drawn(const Shape& shape, std::uint64_t seed) {
  Random random(seed);
  return counting(shape)
      .map([&](double) { return round_to(DType::f16, random.uniform(-1, 1)); })
      .template as<S>();
}

List list_of(const Doubles& array) {
  const Matrix<double> values = array.matrix();
  return {values.data(), values.data() + values.size()};
}

TEST(Arrays, ViewsAndCopies) {
  const Doubles x = counting({2, 3, 2});
  EXPECT_EQ(x(1, 2, 0), 10);
  EXPECT_EQ(list_of(x.at(-1, 1).slice(1, 2, 2, -2)), (List{5, 1, 11, 7}));
  EXPECT_EQ(list_of(x.transpose(0, 2).at(1, 0)), (List{0, 6, 1, 7}));
  EXPECT_EQ(x.move_axis(0, -1).shape(), (Shape{3, 2, 2}));
  EXPECT_EQ(list_of(x.merge(0).split(0, 2).at(0, 2)), (List{8, 9, 10, 11}));
  EXPECT_EQ(x.reshape({-1, 4}).shape(), (Shape{3, 4}));
  EXPECT_EQ(list_of(x.at(0, 0).take(
                0, counting({2}).map([](double k) { return 2 - k; }).as<std::int64_t>())),
            (List{4, 5, 2, 3}));
  EXPECT_EQ(counting({2, 0, 3}).sum(1).shape(), (Shape{2, 1, 3}));
}

TEST(Arrays, AssigningToAViewWritesAndToAVariableDoesNot) {
  const Doubles x = counting({2, 2});
  Doubles row = x.at(0, 0);
  row = row + 7;
  x.at(0, 1) = 5;
  EXPECT_EQ(list_of(x), (List{0, 1, 5, 5}));
  x.transpose(0, 1) = x;
  EXPECT_EQ(list_of(x), (List{0, 5, 1, 5}));
}

TEST(Arrays, ReductionsBroadcastAgainstTheirOperand) {
  const Doubles x = counting({2, 3});
  EXPECT_EQ(list_of(x - x.mean(0)), (List{-1.5, -1.5, -1.5, 1.5, 1.5, 1.5}));
  EXPECT_EQ(list_of(x.max(1) * x.min(0)), (List{0, 2, 4, 0, 5, 10}));
  EXPECT_EQ(list_of(x.cumsum(0)), (List{0, 1, 2, 3, 5, 7}));
  EXPECT_EQ(list_of(x.cumprod(1)), (List{0, 0, 0, 3, 12, 60}));
  EXPECT_EQ(list_of(x.variance(0)), (List{2.25, 2.25, 2.25}));
  EXPECT_NEAR((x + 1000).logsumexp(0)(0, 1), 1000 + std::log(std::exp(1) + std::exp(4)), 1e-12);
  EXPECT_EQ(Doubles(-INFINITY).broadcast({2}).logsumexp(0)(0), -INFINITY);
  EXPECT_NEAR(x.softmax(0)(1, 2), sigmoid(3.0), 1e-15);
  EXPECT_EQ(list_of(matmul(counting({2, 1, 2}), counting({2, 2}))), (List{2, 3, 6, 11}));
}

TEST(Arrays, AMisfitNamesItsShapes) {
  const Doubles x = counting({2, 3});
  EXPECT_TRUE(says(error_of([&] { x + counting({2}); }), "[2,3] cannot broadcast with [2]"));
  EXPECT_TRUE(says(error_of([&] { x.at(2, 0); }), "cannot have the axis [2]"));
  EXPECT_TRUE(says(error_of([&] { x.slice(1, 2, 2); }), "cut along axis 1"));
  EXPECT_TRUE(says(error_of([&] { x(0, 3); }), "be read at [0,3]"));
  EXPECT_TRUE(says(error_of([&] { x.reshape({4, -1}); }), "take the shape [4,-1]"));
  EXPECT_TRUE(says(error_of([&] { x.at(0, 0) = x; }), "cannot broadcast to [3]"));
  EXPECT_TRUE(says(error_of([&] { attention(x, x, x, 1); }), "attention takes q"));
  EXPECT_TRUE(says(error_of([&] { convolution(x, x); }), "a convolution takes"));
}

TEST(Primitives, GeluHasTwoForms) {
  EXPECT_NEAR(gelu(1.0, GeluForm::erf), 0.8413447461, 1e-10);
  EXPECT_NEAR(gelu(1.0, GeluForm::tanh), 0.8411919906, 1e-10);
  EXPECT_LT(gelu(Bounded(1), GeluForm::tanh).error(), 2e-6);
}

TEST(Primitives, ConvolutionWithStridesPaddingAndGroups) {
  const Doubles x = drawn({2, 4, 5, 6}, 1), w = drawn({6, 2, 2, 3}, 2);
  const Doubles y =
      convolution(x, w, {.stride = {2, 1}, .dilation = {1, 2}, .padding = {1}, .groups = 2});
  ASSERT_EQ(y.shape(), (Shape{2, 6, 3, 4}));
  for (Index k = 0; k < 2 * 6 * 3 * 4; ++k) {
    const Index n = k / 72, filter = k / 12 % 6, row = k / 4 % 3, col = k % 4;
    double sum = 0;
    for (Index tap = 0; tap < 12; ++tap) {
      const Index i = 2 * row + tap / 3 % 2 - 1, j = col + tap % 3 * 2 - 1;
      if (i >= 0 && i < 5 && j >= 0 && j < 6)
        sum += x(n, filter / 3 * 2 + tap / 6, i, j) * w(filter, tap / 6, tap / 3 % 2, tap % 3);
    }
    EXPECT_NEAR(y(n, filter, row, col), sum, 1e-14);
  }
  EXPECT_EQ(list_of(convolution(counting({1, 1, 3}) + 1, counting({1, 1, 2}) + 1,
                                {.padding = {1}, .padding_end = {0}})),
            (List{2, 5, 8}));
}

TEST(Primitives, PaddingMayBeSkippedBesideAnInfiniteWeight) {
  const auto w = drawn<Bounded>({1, 1, 3}, 2).abs();
  w(0, 0, 0) = INFINITY;
  const auto y = convolution(drawn<Bounded>({1, 1, 3}, 1), w, {.padding = {1}});
  EXPECT_EQ(y(0, 0, 0).kind(), Bounded::Kind::undecidable);
  EXPECT_EQ(y(0, 0, 1).kind(), Bounded::Kind::infinity);
}

TEST(Primitives, ScalesForATensorARowOrABlock) {
  const Doubles x = counting({2, 3}) - 3;
  EXPECT_EQ(list_of(block_absmax(x, ScaleBlock::tensor())), List{3});
  EXPECT_EQ(list_of(block_absmax(x, ScaleBlock::row())), (List{3, 2}));
  EXPECT_EQ(list_of(block_absmax(x, {1, 2})), (List{3, 1, 1, 2}));
  EXPECT_EQ(list_of(dequantise(x.as<std::int64_t>(), counting({2}) + 1, {2, 2})),
            (List{-3, -2, -2, 0, 1, 4}));
  EXPECT_TRUE(says(error_of([&] { dequantise(x, x, ScaleBlock::row()); }),
                   "needs [2,1] scales, and is given 6"));
  // Tiles of 512 scales, two of them across.
  const Doubles tiled = expand_scales(counting({256 * 8}), {130, 80}, ScaleBlock::nvfp4(true));
  EXPECT_EQ((List{tiled(0, 16), tiled(32, 0), tiled(1, 0), tiled(0, 64), tiled(129, 79)}),
            (List{1, 4, 16, 512, 3 * 512 + 16}));
}

TEST(Attention, FollowsItsMaskAndItsHeads) {
  const Doubles q = drawn({2, 5, 4, 3}, 1), k = drawn({2, 4, 2, 3}, 2), v = drawn({2, 4, 2, 2}, 3);
  for (const bool aligns_first : {false, true}) {
    const auto [out, lse] =
        attention(q, k, v, 0.5,
                  {.causal = true, .window = 2, .aligns_first = aligns_first, .empty_output = 7});
    for (Index at = 0; at < 2 * 5 * 4; ++at) {
      const Index batch = at / 20, query = at / 4 % 5, head = at % 4,
                  own = aligns_first ? query : query - 1;
      double total = 0, sum = 0;
      for (Index key = std::max<Index>(own - 1, 0); key <= std::min<Index>(own, 3); ++key) {
        double logit = 0;
        for (int d = 0; d < 3; ++d) logit += q(batch, query, head, d) * k(batch, key, head / 2, d);
        total += std::exp(logit / 2);
        sum += std::exp(logit / 2) * v(batch, key, head / 2, 1);
      }
      EXPECT_NEAR(out(batch, query, head, 1), total == 0 ? 7 : sum / total, 1e-14);
      EXPECT_NEAR(std::exp(lse(batch, query, head)), total, 1e-14);
    }
  }
}

TEST(Attention, AMaskedNanMayBeSkippedButOneThatIsSeenMayNot) {
  for (const bool in_keys : {false, true}) {
    const auto q = drawn<Bounded>({2, 1, 2}, 1), k = drawn<Bounded>({2, 1, 2}, 2),
               v = drawn<Bounded>({2, 1, 2}, 3);
    (in_keys ? k : v)(1, 0, 0) = NAN;
    const auto out = attention(q, k, v, 1, {.causal = true}).out;
    EXPECT_EQ(out(0, 0, 0).kind(), Bounded::Kind::undecidable);
    EXPECT_EQ(out(1, 0, 0).kind(), Bounded::Kind::nan);
    EXPECT_EQ(out(1, 0, 1).is_finite(), !in_keys);
  }
}

TEST(Attention, ItsBoundStaysSmallAtAThousandKeys) {
  const auto q = drawn<Bounded>({1, 1, 64}, 1), k = drawn<Bounded>({1024, 1, 64}, 2);
  const auto v = drawn<Bounded>({1024, 1, 1}, 3).abs();
  const auto share = [&] {
    const Bounded out = attention(q, k, v, 0.125).out(0, 0, 0);
    return out.error() / out.value();
  };
  EXPECT_LT(share(), 6e-4);
  EXPECT_LT(with_precision(Precision::f16_products, share), 2e-3);
}

}  // namespace
}  // namespace warpcheck::testing
