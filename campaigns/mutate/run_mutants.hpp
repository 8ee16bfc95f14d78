#pragma once

#include "campaigns/mutate/suite.hpp"

namespace warpcheck::campaigns {

/// What the cases made of one mutant.
struct MutantResult {
  const KnownCase* killer = nullptr;     ///< Null if the mutant survived.
  std::int64_t cases = 0, reaching = 0;  ///< Those that it was due, of those that reach it.
  bool changed_bits = false;
};

/// Gives each mutant the cases that reach it, in the suite's order, until one fails; at most `cap`
/// of them. The mutants share a case's building and its references.
std::vector<MutantResult> run_mutants(
    std::span<const Mutant> mutants, const Suite& suite, std::int64_t cap, device::Device& device,
    int jobs, const std::function<bool(const KnownCase&)>& leaves_out = nullptr);

}  // namespace warpcheck::campaigns
