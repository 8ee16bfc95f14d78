#pragma once

// What the benchmarks of the harness share: the real `check`, on sizes of their choosing.

#include <atomic>
#include <chrono>

#include "campaigns/check.hpp"

namespace warpcheck::speed {

inline device::Options with_shipped_kernels(const std::string& device_name) {
  device::Options options = device::Options::parse(device_name);
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  options.library = program.parent_path().parent_path() / "lib" / SHIPPED_KERNELS;
  return options;
}

/// Throws unless every case was judged and passed: a refused one would cost next to nothing.
inline void require_passes(const report::Report& report) {
  for (const report::Result& result : report.results) {
    if (result.status != report::Status::pass || result.declined != 0)
      throw std::runtime_error(result.op + " did not pass every case; see `warpcheck check`");
  }
}

struct Seconds {
  double wall;
  double in_cases;  ///< Without what a run does once, such as hashing the library.
};

/// Checks the property `reference` on generated cases that take these sizes in turn.
inline Seconds time_check(device::Device& device, const std::string& op,
                          const std::vector<Sizes>& sizes, std::int64_t cases, int jobs) {
  std::atomic<std::size_t> turn = 0;
  const campaigns::CheckOptions options{
      .selection = {{op}, {"reference"}},
      .settings = {.cases = cases},
      .jobs = jobs,
      .report_dir = std::filesystem::temp_directory_path() / "warpcheck-benchmark",
      .adjust = [&](properties::Trial& trial) {
        trial.recipe.sizes = sizes[turn++ % sizes.size()];
      }};
  const auto start = std::chrono::steady_clock::now();
  const report::Report report = campaigns::check(options, device);
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  require_passes(report);
  return {wall.count(), report.results.at(0).seconds};
}

}  // namespace warpcheck::speed
