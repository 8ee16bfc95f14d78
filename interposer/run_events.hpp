#pragma once

#include <string>

#include "emulator/machine.hpp"

// What the processes under `warpcheck run` tell it: they append lines to a file.
namespace warpcheck::interposer {

// The variables through which it tells them.
inline constexpr char kEventsVariable[] = "WARPCHECK_RUN_EVENTS";
inline constexpr char kTargetVariable[] = "WARPCHECK_RUN_TARGET";  ///< A place in emu::kTargets.
inline constexpr char kScheduleVariable[] = "WARPCHECK_RUN_SCHEDULE";
inline constexpr char kJobsVariable[] = "WARPCHECK_RUN_JOBS";

struct RunEvent {
  enum class Kind { launch, finding, refusal };
  Kind kind = Kind::launch;
  std::string subject;  ///< A kernel, or a CUDA call.
  std::string key;      ///< Equal for repeats.
  std::int64_t count = 0;
  emu::Finding finding = {};
  std::vector<std::pair<std::string, std::string>> notes = {};
  std::string reason = {};  ///< Of a refusal, or why a finding cannot be trusted.
};

std::string to_line(const RunEvent& event);
/// Throws if it is no such line.
RunEvent parse_event(const std::string& line);

}  // namespace warpcheck::interposer
