#pragma once

#include "device/backend.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {

/// There is no driver or no card, as opposed to one that does not work.
class NoGpu : public CannotCheck {
  using CannotCheck::CannotCheck;
};

/// The device `cuda`. Throws NoGpu or CannotCheck. For `sanitized`, see `Options::wrapper`.
std::unique_ptr<Backend> open_cuda(int ordinal, bool sanitized);

}  // namespace warpcheck::device
