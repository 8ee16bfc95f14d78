#pragma once

#include "properties/search.hpp"

namespace warpcheck::properties {

/// The weakest declarations that were found to let a failing check pass whole, in words and as a
/// line to paste. There are no notes if none do, or if the run ends first.
std::vector<Note> excuses_for(const Subject& subject, const Trial& trial, const Attempt& shrunk,
                              device::Device& device);

}  // namespace warpcheck::properties
