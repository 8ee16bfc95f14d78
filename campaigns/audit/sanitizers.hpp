#pragma once

#include <array>

#include "campaigns/audit/part.hpp"
#include "campaigns/audit/probe_args.hpp"

namespace warpcheck::audit {

struct SanitizerTool {
  const char* name;
  Function planted;  ///< An error that it must find before its silence counts.
};

inline constexpr std::array<SanitizerTool, 4> kSanitizerTools{{
    {"memcheck", Function::stray_read},
    {"racecheck", Function::shared_race},
    {"initcheck", Function::unwritten_read},
    {"synccheck", Function::divergent_barrier},
}};

/// Runs each operator's first `memory` cases under one tool of compute-sanitizer. The part's probe
/// says whether the tool works here.
Part sanitize(const Subject& subject, const SanitizerTool& tool);

}  // namespace warpcheck::audit
