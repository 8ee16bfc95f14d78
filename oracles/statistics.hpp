#pragma once

#include "warpcheck/case.hpp"
#include "warpcheck/verdict.hpp"

namespace warpcheck::oracles {

/// The most that chance alone may fail one claim. Every test rests on a tail bound that holds at
/// any sample size, so a run of up to a million claims raises a false alarm once in 10⁹ at most.
inline constexpr double kFalseAlarmsPerClaim = 1e-15;

constexpr bool is_statistical(Claim::Kind kind) { return kind >= Claim::Kind::distributed; }

std::optional<Failure> judge_statistics(const Claim& claim, const std::vector<Buffer>& buffers,
                                        const Memory& memory);

}  // namespace warpcheck::oracles
