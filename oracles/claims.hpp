#pragma once

#include "warpcheck/case.hpp"
#include "warpcheck/verdict.hpp"

namespace warpcheck::oracles {

/// Holds the buffers after a case's last step to its claims.
Verdict judge_claims(const Case& test, const Memory& memory);

}  // namespace warpcheck::oracles
