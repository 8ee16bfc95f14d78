#pragma once

#include <functional>
#include <stop_token>

#include "report/waivers.hpp"

namespace warpcheck::campaigns {

struct ProgramOptions {
  std::vector<std::string> command;
  std::filesystem::path stand_in;  ///< The folder of the library that stands in for CUDA.
  int target = 0;                  ///< A place in emu::kTargets.
  std::uint64_t schedule = 0;
  int jobs = 1;  ///< Threads for one launch.
  std::vector<report::Waiver> waivers;
  /// Told of each finding and refusal when it first comes.
  std::function<void(const report::Result&)> found;
};

struct ProgramRun {
  report::Report report;
  /// 1 with a finding, 3 if the program could not be checked, and else the command's own.
  int exit_status;
};

/// Runs a command and its children on the emulator. It reaps every child of this process.
ProgramRun run_program(const ProgramOptions& options, const std::stop_token& stop);

}  // namespace warpcheck::campaigns
