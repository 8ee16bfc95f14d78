#pragma once

#include "campaigns/mutate/survey.hpp"

namespace warpcheck::campaigns {

/// What the cases made of one mutant.
struct Fate {
  std::string killer;  ///< The property; empty if the mutant survived.
  std::int64_t cases = 0, reaching = 0;
  bool changed_bits = false;
  bool baseline_killed = false;
};

/// Runs cases that reach the mutant until one fails, and at most `cap` of them.
Fate hunt(const Mutant& mutant, const Survey& survey, std::int64_t cap, device::Device& device);

}  // namespace warpcheck::campaigns
