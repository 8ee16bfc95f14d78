#pragma once

#include "emulator/machine.hpp"
#include "warpcheck/verdict.hpp"

namespace warpcheck::device {

Failure failure_of(const emu::Finding& finding);

}  // namespace warpcheck::device
