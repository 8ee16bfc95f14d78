#pragma once

#include "campaigns/check.hpp"

namespace warpcheck::campaigns {

struct MutateOptions {
  CheckOptions check;  ///< A shard takes whole operators, and each gets a share of the budget.
  std::optional<std::int64_t> sample;  ///< Mutants for each operator; all if not set.
  std::int64_t cap = 4000;             ///< The most cases for one mutant.
  std::int64_t longer = 0;             ///< Survivors to search longer, whatever the budget.
};

struct MutateObserver {
  std::function<void(const report::OperatorMutation&)> finished;  ///< For each operator in turn.
  /// After each round of the longer search, with the number that still survive.
  std::function<void(int, std::size_t)> searched;
  /// Now and then: the mutants that have been tried, those in all, and the time since the first.
  std::function<void(std::int64_t, std::int64_t, std::chrono::duration<double>)> progress;
};

/// Checks each operator on `emu`, then plants faults in its kernels, one at a time, and counts
/// those that the same cases catch. Without a budget the results do not depend on the number of
/// jobs.
report::Report mutate(const MutateOptions& options, device::Device& device,
                      const MutateObserver& observer);

}  // namespace warpcheck::campaigns
