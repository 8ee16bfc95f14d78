#pragma once

#include <map>
#include <set>

#include "interposer/run_events.hpp"
#include "report/waivers.hpp"

namespace warpcheck::campaigns {

/// Folds the events of a program's processes into results: one for each finding, each refusal,
/// and each kernel without a finding.
class ProgramResults {
 public:
  ProgramResults(std::span<const report::Waiver> waivers, const report::Environment& run)
      : waivers_(waivers), run_(run) {}

  // Each returns the result if it is new, or else null.
  const report::Result* add(const interposer::RunEvent& event);
  const report::Result* add_error(const std::string& reason);

  bool has_launch() const { return !launches_.empty(); }
  bool is_empty() const { return problems_.empty(); }
  std::vector<report::Result> all() const;

 private:
  std::span<const report::Waiver> waivers_;
  const report::Environment& run_;
  std::map<std::string, std::int64_t> launches_;
  std::map<std::string, report::Result> problems_;
  std::set<report::CheckId> names_;
};

}  // namespace warpcheck::campaigns
