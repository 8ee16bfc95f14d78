#pragma once

#include <chrono>

#include "campaigns/selection.hpp"
#include "properties/property.hpp"
#include "report/report.hpp"
#include "report/waivers.hpp"

namespace warpcheck::campaigns {

/// Whether a test runner may count a missing GPU as a skip: unless WARPCHECK_REQUIRE_GPU is 1.
bool may_skip_without_gpu();

struct CheckOptions {
  Selection selection;
  properties::Settings settings;
  int jobs = 1;
  std::optional<std::chrono::duration<double>> budget;
  std::optional<report::Shard> shard;
  std::filesystem::path report_dir;  ///< Failing cases go under failures/ in it.
  std::filesystem::path corpus;  ///< Its cases run first, and new failures join them. May be empty.
  std::string program = "warpcheck";               ///< For replay commands.
  bool names_library = false;                      ///< Whether those need --impl.
  std::string variant;                             ///< Marks the results; see `report::Result`.
  std::function<void(properties::Trial&)> adjust;  ///< If set, it may change each planned trial.
  std::vector<report::Waiver> waivers;
};

/// Told of a run's progress, one call at a time.
struct CheckObserver {
  std::function<void(std::int64_t done, std::int64_t total, const std::string& current)> progress;
  std::function<void(const report::Result&)> finished;
};

/// Searches every selected property of every selected operator for a failure, and shrinks it. The
/// results do not depend on the number of jobs. If the device is stopped, the report is incomplete.
report::Report check(const CheckOptions& options, device::Device& device,
                     const CheckObserver& observer = {});

/// The version and the time alone.
report::Environment environment_now();
/// The facts of a run on that device.
report::Environment environment_of(const device::Device& device,
                                   const properties::Settings& settings);

}  // namespace warpcheck::campaigns
