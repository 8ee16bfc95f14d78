#pragma once

#include "campaigns/check.hpp"
#include "campaigns/tally.hpp"

namespace warpcheck::campaigns {

/// One property of one operator, and how far its search has come.
struct Search {
  const Contract* contract;  ///< Null where there is only an error to report.
  properties::Plan plan;
  std::vector<properties::Trial> corpus;
  Tally tally;

  std::int64_t issued = 0, settled = 0;
  std::map<std::int64_t, CaseResult> early;  ///< Results that wait for an earlier one.
  std::optional<std::pair<std::int64_t, properties::Attempt>>
      deferred;  ///< The first, by its trial.
  bool stopped = false, reported = false;

  std::int64_t size() const { return std::ssize(corpus) + plan.size(); }
  /// 0 while it has quick cases left, 1 for the other fixed ones, and then 2.
  int stage() const {
    const std::int64_t beyond = issued - std::ssize(corpus) - plan.quick_size();
    return beyond < 0 ? 0 : beyond < std::ssize(plan.further_fixed) ? 1 : 2;
  }
  properties::Trial trial(std::int64_t k) const {
    return k < std::ssize(corpus) ? corpus[k] : plan.trial(k - std::ssize(corpus));
  }
};

/// Turns the first failure of a search into its counterexample. It runs outside any lock.
using Conclude = std::function<report::Counterexample(Search&, const properties::Trial&,
                                                      properties::Attempt, device::Device&)>;

/// Runs the searches' trials on `options.jobs` threads. Results count in the order of their
/// trials, up to the first failure that is not waived, so the order in which they finish never
/// shows.
report::Report run_searches(std::vector<Search>& searches, const CheckOptions& options,
                            device::Device& device, const report::Environment& environment,
                            const Conclude& conclude, const CheckObserver& observer);

}  // namespace warpcheck::campaigns
