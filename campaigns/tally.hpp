#pragma once

#include <map>
#include <set>

#include "properties/search.hpp"
#include "report/waivers.hpp"

namespace warpcheck::campaigns {

/// What is kept of one attempt. Only a failure keeps its case.
struct CaseResult {
  Verdict verdict;
  NamedSizes sizes;
  std::vector<report::Fingerprint> fingerprints;
  std::string error;  ///< Why the check cannot be made at all.
  std::optional<properties::Attempt> failing;
  bool is_mistake = false;  ///< The error is in the contract.
  /// It did not run, and need not have: it calls another operator, or its launcher cannot be tried
  /// without running it.
  bool is_excused = false;
  /// It covers the failure, so the search goes on.
  const report::Waiver* waiver = nullptr;
  /// The failure is an empty launch, which stands only if the search finds no other.
  bool is_deferred = false;

  bool is_the_failure() const { return failing && waiver == nullptr && !is_deferred; }
  bool ends_the_search() const { return is_the_failure() || !error.empty(); }
  static CaseResult of(properties::Attempt attempt, bool with_fingerprints);
};

/// The attempt's failure, with how its case was made and, where they are few, its inputs.
report::Counterexample counterexample_of(const properties::Attempt& attempt);

/// Adds the cases of one check up into its result.
class Tally {
 public:
  Tally(std::string op, std::string property, const properties::Plan& plan);

  void add(const CaseResult& found);
  void fail(report::Counterexample counterexample);
  void note(const std::string& not_checked);
  /// The search has ended, for that reason, after the cases that were added.
  void cut_short(const std::string& reason);
  /// So many cases come ahead of the plan's.
  void expect_first(std::int64_t cases) { planned_ += cases, quick_ += cases; }
  report::Result& result() { return result_; }
  /// Settles the status and the coverage.
  report::Result finish();

 private:
  report::Result result_;
  std::string skipped_;
  std::int64_t planned_, quick_, added_ = 0;
  std::int64_t quick_missing_ = 0;
  std::string why_missing_;
  std::int64_t waived_ = 0;
  const report::Waiver* first_waiver_ = nullptr;
  std::vector<std::pair<std::string, std::set<std::int64_t>>> sizes_;
};

}  // namespace warpcheck::campaigns
