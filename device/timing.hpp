#pragma once

#include "device/backend.hpp"

namespace warpcheck::device {

/// Times a case of one call on the GPU, in this process.
Timing time_call(const Case& test, Implementation& implementation, Backend& backend);

}  // namespace warpcheck::device
