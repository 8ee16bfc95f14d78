#pragma once

#include "emulator/run/block.hpp"

namespace warpcheck::emu {

/// Whether every warp that can run has long done nothing but test an mbarrier.
bool only_spins(const Block& block);

/// Throws Stop with the places at which the block's cluster waits.
[[noreturn]] void report_deadlock(const Block& block);

}  // namespace warpcheck::emu
