#pragma once

#include "tests/emu/card/trials.hpp"

namespace warpcheck::emu::card {

/// These give a trial its body, draws and result.
void write_mma(Trial& trial);
void write_wmma(Trial& trial);

}  // namespace warpcheck::emu::card
