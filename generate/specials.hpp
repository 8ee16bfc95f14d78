#pragma once

#include "warpcheck/recipe.hpp"

namespace warpcheck::generate {

/// What `Planted::what` means. NaN and the infinities come first.
enum Special : std::uint32_t {
  kQuietNan,
  kInfinity,
  kNegativeInfinity,
  kNegativeZero,
  kZero,
  kSmallestSubnormal,
  kNegativeSubnormal,
  kSmallestNormal,
  kLargest,
  kMostNegative,
  kOverflowsExp,   ///< 100
  kUnderflowsExp,  ///< −100
  kLargestToSquare,
  kNanWithPayload,
};
static_assert(kNanWithPayload + 1 == Planted::kSpecials && kNegativeZero == Planted::kNonFinite);

/// `what` counts modulo the number of specials.
double special_value(DType type, std::uint32_t what);

}  // namespace warpcheck::generate
