#pragma once

// Deprecated: forwards to the arithmetic of huge cases.

#include <optional>

#include "warpcheck/contract.hpp"
#include "warpcheck/deprecated.hpp"

namespace warpcheck {

WARPCHECK_DEPRECATED("internal to warpcheck")
std::optional<int> axis_of(const TensorSpec& tensor, int size);
WARPCHECK_DEPRECATED("internal to warpcheck")
std::int64_t stretched_index(const Stretch& stretch, std::int64_t index);
WARPCHECK_DEPRECATED("internal to warpcheck")
Sizes device_sizes(const Case& test, const Call& call);

}  // namespace warpcheck
