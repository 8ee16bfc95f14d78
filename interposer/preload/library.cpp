// The GPU of a program under `warpcheck run`. Calls may come before the library's static
// constructors and after its destructors, so it has neither.

#include <cstdlib>

#include "interposer/preload/program_runner.hpp"
#include "interposer/registry.hpp"

namespace warpcheck::interposer {
namespace {

ProgramRunner* started_runner = nullptr;

std::uint64_t setting(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? 0 : std::strtoull(text, nullptr, 10);
}

[[gnu::destructor]] void finish() {
  if (started_runner == nullptr) return;
  // Another thread may be deep in a kernel.
  if (const std::unique_lock lock(registry().mutex, std::try_to_lock); lock)
    started_runner->finish();
}

}  // namespace

EmulatedGpu* preloaded_gpu() {
  static ProgramRunner* const runner = started_runner =
      new ProgramRunner(emu::kTargets.at(setting(kTargetVariable)), setting(kScheduleVariable),
                        setting(kJobsVariable));
  return &runner->gpu();
}

}  // namespace warpcheck::interposer
