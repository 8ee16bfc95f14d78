#include "generate/specials.hpp"

#include <array>

namespace warpcheck::generate {

double special_value(DType type, std::uint32_t what) {
  const Format format = format_of(type);
  std::array<double, Planted::kSpecials> values{};
  values[kQuietNan] = NAN;
  values[kInfinity] = INFINITY;
  values[kNegativeInfinity] = -INFINITY;
  values[kNegativeZero] = -0.0;
  values[kZero] = 0;
  values[kSmallestSubnormal] = std::ldexp(format.tiny, 1 - format.digits);
  values[kNegativeSubnormal] = -format.tiny / 2;
  values[kSmallestNormal] = format.tiny;
  values[kLargest] = format.largest;
  values[kMostNegative] = -format.largest;
  values[kOverflowsExp] = 100;
  values[kUnderflowsExp] = -100;
  values[kLargestToSquare] = std::sqrt(format.largest) / 2;
  values[kNanWithPayload] = Random(what).nan();
  return values[what % values.size()];
}

}  // namespace warpcheck::generate
