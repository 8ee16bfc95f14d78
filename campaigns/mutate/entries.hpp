#pragma once

#include "campaigns/mutate/run_mutants.hpp"

// From what the emulator lists and counts to the report's entries.
namespace warpcheck::campaigns {

report::KernelCoverage kernel_coverage(const device::KernelTrace& trace);

report::Survivor survivor_of(const Mutant& mutant, const Suite& suite, const MutantResult& result);

}  // namespace warpcheck::campaigns
