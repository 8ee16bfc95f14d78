#pragma once

#include <utility>

#include "warpcheck/bounded.hpp"

namespace warpcheck {

/// The least and the greatest legal result of a conversion. One is NaN if some result is no number.
std::pair<double, double> rounded_ends(DType type, const Bounded& x, Conversion conversion);

}  // namespace warpcheck
