#pragma once

#include <array>

#include "campaigns/audit/part.hpp"
#include "campaigns/audit/probe_args.hpp"

namespace warpcheck::audit {

struct SanitizerTool {
  const char* name;
  Function planted;  ///< An error that it must find before its silence counts.
  Failure::Kind finds;
};

inline constexpr std::array<SanitizerTool, 4> kSanitizerTools{{
    {"memcheck", Function::stray_read, Failure::Kind::memory},
    {"racecheck", Function::shared_race, Failure::Kind::race},
    {"initcheck", Function::unwritten_read, Failure::Kind::uninitialised},
    {"synccheck", Function::divergent_barrier, Failure::Kind::barrier},
}};

/// Runs each operator's first `memory` cases under one tool of compute-sanitizer. The part's probe
/// says whether the tool works here.
Part sanitize(const Subject& subject, const SanitizerTool& tool);

}  // namespace warpcheck::audit
