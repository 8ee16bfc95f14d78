#pragma once

#include <string>
#include <vector>

#include "warpcheck/errors.hpp"

// What is asked of a device, and what it says of itself.
namespace warpcheck::device {

struct Info;

struct Options {
  enum class Kind { automatic, cuda, emu };
  Kind kind = Kind::automatic;
  int ordinal = 0;  ///< Of the card; on `emu`, of the target in `emu::kTargets`.
  /// The shared library with the `wc_*` entry points; empty if every contract has its own launcher.
  std::string library;
  /// What starts a worker: a program that links the harness. By default, this one.
  std::vector<std::string> worker;
  std::vector<std::string> environment;  ///< NAME=VALUE, added for the workers.
  /// A sanitizer's command, which workers run under. Tensors on a GPU are then allocations of their
  /// exact size, and nothing is poisoned, so that the tool sees their ends and what was written.
  std::vector<std::string> wrapper;

  double load_seconds = 20;  ///< After which a library that is still loading counts as hung.
  bool times = false;        ///< The worker times cases, and reports no outcome.
  /// Whether a worker is sent further cases while it runs one.
  enum class Queueing { never, on_a_gpu, always };
  Queueing queueing = Queueing::on_a_gpu;

  /// Takes "auto", "emu", "emu:TARGET", "cuda" or "cuda:N". Throws InputError.
  static Options parse(const std::string& text);
  bool queues_on(const Info& device) const;
};

struct Info {
  std::string name;  ///< "emu", "emu:TARGET" or "cuda:N"
  std::string gpu, architecture, driver, toolkit;
  std::uint64_t memory_bytes = 0;
  bool records_calls = true;           ///< False for a library with a static runtime.
  std::vector<std::string> operators;  ///< Those that the implementation has.
  std::string code;                    ///< Which version of the kernels `emu` runs.
  std::string program;                 ///< The worker's executable.
  std::string other_code;              ///< The versions that it does not run, in words.

  bool is_emulated() const { return name.starts_with("emu"); }
  bool has(const std::string& op) const;
};

/// How long a case may run before it counts as endless. Shrinking a hang reruns it many times, so
/// it waits briefly, and confirms only its result in full.
enum class Timeout { full, brief };

/// The best that a card does. Rates are bytes, or float32 operations, in a microsecond.
struct Ceilings {
  double launch_microseconds = 0;
  double memory_rate = 0, cache_rate = 0, cache_bytes = 0;
  double operation_rate = 0;
};

struct Timing {
  std::vector<double> microseconds;  ///< Of one call.
  Ceilings ceilings;
};

/// There is no driver or no card, as opposed to one that does not work.
class NoGpu : public CannotCheck {
  using CannotCheck::CannotCheck;
};

/// A worker ended before it could take a case.
class WorkerFailed : public CannotCheck {
 public:
  WorkerFailed(const std::string& message, std::string printed)
      : CannotCheck(message), printed(std::move(printed)) {}
  std::string printed;
};

}  // namespace warpcheck::device
