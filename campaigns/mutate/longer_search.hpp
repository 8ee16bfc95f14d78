#pragma once

#include "campaigns/mutate/mutate.hpp"
#include "campaigns/mutate/suite.hpp"

namespace warpcheck::campaigns {

/// A survivor, and its entry in the report.
struct Retry {
  Mutant mutant;
  report::Survivor* entry;
};

/// A further seed on which the unmutated kernels fail.
struct UnmutatedFailure {
  const Contract* contract;
  std::string property;
  CheckOptions options;
};

/// Tries survivors of `first` on the suites of further seeds, to learn how many a case could kill.
/// Their entries are brought up to date after each seed, so an interruption loses only that one.
std::optional<UnmutatedFailure> search_longer(std::vector<Retry> retries, const Suite& first,
                                              const MutateOptions& options, device::Device& device,
                                              const MutateObserver& observer);

}  // namespace warpcheck::campaigns
