#pragma once

#include "device/backend.hpp"

namespace warpcheck::device {

/// Thrown by a launcher that has itself seen the implementation go wrong.
struct LauncherFault {
  Failure failure;
};

/// The sum of `Contract::cost` over a case's calls.
double cost_of(const Case& test);

/// Whether a case is now in a launcher or waiting for its kernels, and not being set up or read.
bool is_in_implementation();

/// Takes a case's steps on a device, in this process.
Outcome execute(const Case& test, Timeout timeout, Implementation& implementation,
                Backend& backend);

}  // namespace warpcheck::device
