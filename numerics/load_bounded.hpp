#pragma once

#include <span>

#include "warpcheck/bounded.hpp"

namespace warpcheck {

/// Constructs `values` from neighbouring elements, faster than one at a time.
void load_bounded(DType type, const std::byte* data, std::int64_t first, std::span<Bounded> values);

}  // namespace warpcheck
