#pragma once

#include <optional>

#include "warpcheck/contract.hpp"

namespace warpcheck {

/// A huge case goes on for so many slices beyond the offset that it is to pass.
inline constexpr std::int64_t kSlicesPastTheWrap = 1000;

/// The axis of a tensor's storage that is this size, if any.
std::optional<int> axis_of(const TensorSpec& tensor, int size);

/// Where a slice number, or an index that names one, lies on the device. Numbers outside the case's
/// slices stay outside the device's.
std::int64_t stretched_index(const Stretch& stretch, std::int64_t index);

/// The call's sizes as the device has them.
Sizes device_sizes(const Case& test, const Call& call);

}  // namespace warpcheck
