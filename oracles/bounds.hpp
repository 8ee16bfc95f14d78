#pragma once

#include "warpcheck/evaluation.hpp"

namespace warpcheck::oracles {

/// Whether `got`, stored as `type`, is a legal result. NaN passes only where it is expected.
bool accepts(const Bounded& expected, DType type, double got);

/// The farthest that a legal result of that type lies from the expected value.
double allowed_error(const Bounded& expected, DType type);

/// Holds every output of a call to its reference.
Verdict judge_values(const Case& test, const Call& call, const Memory& before, const Memory& after);

}  // namespace warpcheck::oracles
