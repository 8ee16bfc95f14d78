#pragma once

// Checks one operator from inside a test, whatever the framework.

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace warpcheck {

class Catalogue;

/// The flags of the `check` command, and what only a library needs.
struct RunOptions {
  std::string device = "auto";
  std::vector<std::string> properties = {};  ///< All if empty.
  std::string profile = {};                  ///< If empty, WARPCHECK_PROFILE or else quick.
  std::uint64_t seed = 1;
  std::optional<std::int64_t> cases = {};
  int jobs = 1;
  std::string report = {};  ///< A folder for reports and failing cases.
  std::string corpus = {};  ///< A folder whose cases run first, and that new failures join.
  std::string impl = {};    ///< A library whose `wc_*` entry points stand in for the launchers.
  const Catalogue* catalogue = nullptr;  ///< The default one if null.
  std::stop_token stop = {};             ///< Cancels the run, which then ends as an error.
  /// The command that starts a worker: a program that links the harness. By default, this one.
  std::vector<std::string> worker = {};
  std::string waivers = {};  ///< A file of known problems.
};

struct RunResult {
  /// `skipped` is for a missing GPU, or when every selected property was skipped.
  enum class Kind { pass, fail, skipped, error };
  Kind kind;
  std::string text;  ///< The verdict, each failure, and what was not checked.
};

/// Checks the contracts that match the glob `op`. Mistakes come back as errors, and never throw.
/// It leaves the process's signals, malloc and floating-point state alone, and may run on several
/// threads at once.
RunResult run_checks(const std::string& op, const RunOptions& options = {});

}  // namespace warpcheck
