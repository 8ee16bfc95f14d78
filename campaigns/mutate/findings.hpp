#pragma once

#include "campaigns/mutate/hunt.hpp"

// From what the emulator lists and counts to the report's entries.
namespace warpcheck::campaigns {

report::KernelCoverage kernel_coverage(const device::KernelTrace& trace);

report::Survivor survivor_of(const Mutant& mutant, const Suite& suite, const Fate& fate);

}  // namespace warpcheck::campaigns
