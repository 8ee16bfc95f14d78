#pragma once

#include "warpcheck/dtype.hpp"

// The codes of the real types of eight bits and four.
namespace warpcheck {

double decode_minifloat(DType type, std::uint64_t code);
/// It rounds to nearest, and does not saturate unless the type always does.
std::uint64_t encode_minifloat(DType type, double value);

}  // namespace warpcheck
