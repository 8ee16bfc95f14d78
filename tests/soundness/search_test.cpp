#include "tests/soundness/search.hpp"

#include <gmock/gmock.h>

namespace warpcheck::soundness {
namespace {

TEST(SoundnessSearch, NoLegalEvaluationLeavesItsBound) {
  const Findings found = search(1, 1'000'000);
  EXPECT_THAT(found.shortest, testing::IsEmpty());
  EXPECT_LT(found.undecidable, found.evaluations / 2);
}

// AdamW's g·g may be exact where ((1 − β)·g)·g rounds twice.
TEST(SoundnessSearch, FindsABoundThatTakesAnExactProductForAnInput) {
  const Findings found = search(1, 200'000, [](const Bounded& a, const Bounded& b) {
    const Bounded product = a * b;
    return product.is_finite() && product.terms().count == 1 && product.error() == 0 &&
                   product.terms().gain == std::max(1.0, std::abs(product.value()))
               ? product.closed()
               : product;
  });
  EXPECT_GT(found.outside, 0);
}

}  // namespace
}  // namespace warpcheck::soundness
