#pragma once

#include "campaigns/audit/probe_device.hpp"
#include "report/report.hpp"

namespace warpcheck::audit {

/// Measures everything that the bounds assume of float32 arithmetic. A probe that cannot run is an
/// error of its own.
std::vector<report::Probe> measure_arithmetic(ProbeDevice& device);

}  // namespace warpcheck::audit
