#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "warpcheck/case.hpp"
#include "warpcheck/verdict.hpp"

namespace warpcheck {

/// What happened when a device ran a case.
struct Outcome {
  struct Status {
    int code = 0;  ///< A cudaError_t.
    std::string name;
    std::uint64_t workspace_bytes = 0;
    /// Runtime calls that the stream rules forbid, such as "cudaMalloc allocates".
    std::vector<std::string> stream_breaches;
    std::string rejected_launch = {};  ///< The limit that it breaks, where that is known.

    std::vector<Note> breaches() const {
      std::vector<Note> notes;
      notes.reserve(stream_breaches.size());
      for (const std::string& breach : stream_breaches) notes.push_back({"call", breach});
      return notes;
    }
  };
  /// One for each step that was taken. A call that does not succeed is the last.
  struct StepResult {
    std::vector<Status> calls;
    std::vector<std::pair<int, Bytes>> changed;  ///< Buffers, with their new contents.
  };

  std::vector<StepResult> steps;
  std::optional<Failure> fault;  ///< A bad access, a crash or a hang ended the case.
  bool hung = false;             ///< Deprecated, and never set; see `has_hung`.
  std::string not_run;           ///< Why the device could not hold the case.
  std::string printed;
  /// On `emu`: the most shared memory that a launch asked for, static and dynamic together.
  std::uint64_t most_shared_bytes = 0;
  /// In a huge case on `emu`, copies of one slice may differ. Each of these stands for the step.
  std::vector<StepResult> further_samples = {};

  bool has_hung() const { return fault && fault->kind == Failure::Kind::hang; }
};

}  // namespace warpcheck
