#pragma once

#include "campaigns/check.hpp"

namespace warpcheck::audit {

/// Probes the device's arithmetic, and runs the suite plainly, compiled from PTX and under each
/// sanitizer. `probe_folder` holds the probe libraries. What cannot run is a skipped probe.
report::Report run(const campaigns::CheckOptions& options, device::Device& device,
                   const std::filesystem::path& probe_folder,
                   const campaigns::CheckObserver& observer = {});

}  // namespace warpcheck::audit
