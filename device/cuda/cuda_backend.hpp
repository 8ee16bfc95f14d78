#pragma once

#include "device/backend.hpp"

namespace warpcheck::device {

/// The device `cuda`. Throws NoGpu or CannotCheck. For `sanitized`, see `Options::wrapper`.
std::unique_ptr<Backend> open_cuda(int ordinal, bool sanitized);

}  // namespace warpcheck::device
