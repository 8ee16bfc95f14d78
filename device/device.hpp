#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "interposer/experiment.hpp"
#include "warpcheck/outcome.hpp"

namespace warpcheck::device {

using interposer::Experiment, interposer::KernelTrace;

struct Info;

struct Options {
  enum class Kind { automatic, cuda, emu };
  Kind kind = Kind::automatic;
  int ordinal = 0;  ///< Of the card; on `emu`, of the target in `emu::kTargets`.
  /// The shared library with the `wc_*` entry points; empty if every contract has its own launcher.
  std::string library;
  std::vector<std::string> environment;  ///< NAME=VALUE, added for the workers.
  /// A sanitizer's command, which workers run under. Tensors on a GPU are then allocations of their
  /// exact size, and nothing is poisoned, so that the tool sees their ends and what was written.
  std::vector<std::string> wrapper;

  bool times = false;  ///< The worker times cases, and reports no outcome.
  /// Whether a worker is sent further cases while it runs one.
  enum class Queueing { never, on_a_gpu, always };
  Queueing queueing = Queueing::on_a_gpu;

  /// Takes "auto", "emu", "emu:TARGET", "cuda" or "cuda:N". Throws InputError.
  static Options parse(const std::string& text);
  bool queues_on(const Info& device) const;
};

struct Info {
  std::string name;  ///< "emu" or "cuda:N"
  std::string gpu, architecture, driver, toolkit;
  std::uint64_t memory_bytes = 0;
  bool records_calls = true;           ///< False for a library with a static runtime.
  std::vector<std::string> operators;  ///< Those that the implementation has.
  std::string code;                    ///< Which version of the kernels `emu` runs.

  bool is_emulated() const { return name == "emu"; }
  bool has(const std::string& op) const;
};

/// How long a case may run before it counts as endless. Shrinking a hang reruns it many times, so
/// it is hasty, and confirms only its result with full patience.
enum class Patience { full, hasty };

/// Times of one call, and the card's ceilings.
struct Timing {
  std::vector<double> microseconds;
  double bytes_per_microsecond = 0, operations_per_microsecond = 0;
};

/// Thrown out of `Device::run` once `interrupt` has been called.
struct Interrupted {};
/// Safe to call from a signal handler.
void interrupt();
bool interrupted();

class Worker;

/// Runs cases in worker processes, so that a fault, a crash or a hang costs one case only.
class Device {
 public:
  /// Starts the first worker. Throws InputError for a bad library, CannotCheck for no such device.
  Device(Options options, int jobs);
  ~Device();

  const Info& info() const { return info_; }
  const Options& options() const { return options_; }
  /// May be called from many threads. Throws CannotCheck for what the emulator lacks.
  Outcome run(const Case& test, Patience patience = Patience::full,
              Experiment* experiment = nullptr);
  /// Lets the idle workers end in good order, and returns what they and their wrappers printed
  /// last. Later cases get new ones.
  std::string retire_workers();

  /// For a case of one call that has passed, on a GPU, from one thread. Throws CannotCheck.
  Timing time(const Case& test);

 private:
  /// The place of one worker, which is started when it is first needed.
  struct Seat {
    std::shared_ptr<Worker> worker;
    int cases = 0;  ///< That have been given to it, and not answered.
    std::chrono::steady_clock::time_point moved;
  };
  class Loan;

  Seat* seat_for_a_case();

  Options options_;
  Info info_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Seat> seats_;
  std::unique_ptr<Worker> timer_;
};

}  // namespace warpcheck::device
