#pragma once

#include "campaigns/mutate/survey.hpp"

namespace warpcheck::campaigns {

/// However many are then taken from the front are a uniform sample.
template <typename T>
void shuffle_with(Random random, std::vector<T>& items) {
  for (std::size_t left = items.size(); left > 1; --left)
    std::swap(items[left - 1], items[random.below(left)]);
}

/// The cases of several operators as one test suite. Operators may share kernels, and a fault in
/// such a kernel is caught if any of them catches it.
class Suite {
 public:
  /// A case that launches a kernel, and what it runs of it.
  struct Visit {
    std::size_t position;  ///< In `cases()`.
    const std::vector<std::uint8_t>* coverage;
    /// Of the instructions and branch outcomes that it runs, how many earlier cases run the rarest.
    int earlier_runs = 0;
  };

  struct Kernel {
    device::KernelTrace trace;  ///< With its listing, and the coverage of all cases together.
    std::vector<const Contract*> launchers;
    std::vector<Visit> visits;  ///< In order of position.
  };

  /// Runs every operator's checks on its unmutated kernels.
  Suite(const std::vector<const Contract*>& contracts, const CheckOptions& options,
        device::Device& device, const ThreadPool& pool, Judging judging = Judging::every_case);
  Suite(const Suite&) = delete;
  Suite& operator=(const Suite&) = delete;

  const std::vector<Survey>& surveys() const { return surveys_; }
  /// Cheapest first, but the nth case of a property and a range of cost counts as n times as dear,
  /// so that they take turns.
  const std::vector<const KnownCase*>& cases() const { return cases_; }
  /// By key.
  const std::map<std::string, Kernel>& kernels() const { return kernels_; }

  /// An operator's mutants, reached or not, shuffled. Those of a shared kernel are dealt among its
  /// launchers, so that each is counted once.
  std::vector<Mutant> mutants_of(const Contract& contract, std::uint64_t seed) const;
  /// The names of the implementation's kernels that no case launches.
  std::vector<std::string> unlaunched() const;

 private:
  std::vector<Survey> surveys_;
  std::vector<const KnownCase*> cases_;
  std::map<std::string, Kernel> kernels_;
};

}  // namespace warpcheck::campaigns
