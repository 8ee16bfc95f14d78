#pragma once

#include "tests/emu/card/trials.hpp"

namespace warpcheck::emu::card {

/// Returns whether the form is one of Hopper's that needs a kernel of its own kind.
bool write_hopper_trial(Trial& trial);
/// More tensor maps than the forms alone would try.
std::vector<Trial> tiling_trials();

}  // namespace warpcheck::emu::card
