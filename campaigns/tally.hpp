#pragma once

#include <map>
#include <set>

#include "properties/search.hpp"
#include "report/report.hpp"

namespace warpcheck::campaigns {

/// What is kept of one attempt. Only a failure keeps its case.
struct CaseResult {
  Verdict verdict;
  NamedSizes sizes;
  std::vector<report::Fingerprint> fingerprints;
  std::string error;  ///< Why the check cannot be made at all.
  std::optional<properties::Attempt> failing;

  static CaseResult of(properties::Attempt attempt, bool with_fingerprints);
};

/// The attempt's failure, with how its case was made and, where they are few, its inputs.
report::Counterexample counterexample_of(const properties::Attempt& attempt);

/// Adds the cases of one check up into its result.
class Tally {
 public:
  Tally(std::string op, std::string property, const properties::Plan& plan);

  void add(const CaseResult& found);
  void note(const std::string& not_checked);
  report::Result& result() { return result_; }
  /// Settles the status and the coverage.
  report::Result finish();

 private:
  report::Result result_;
  std::string skipped_;
  std::vector<std::pair<std::string, std::set<std::int64_t>>> sizes_;
};

}  // namespace warpcheck::campaigns
