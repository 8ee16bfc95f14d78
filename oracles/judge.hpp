#pragma once

#include "warpcheck/outcome.hpp"

namespace warpcheck::oracles {

/// Judges what a device did with a case. Every reference is computed from the inputs that its
/// call really had.
Verdict judge(const Case& test, const Outcome& outcome);

}  // namespace warpcheck::oracles
