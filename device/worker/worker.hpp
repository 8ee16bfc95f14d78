#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "device/worker/wire.hpp"

namespace warpcheck::device {

/// One worker process, seen from outside.
class Worker {
 public:
  Worker(const Catalogue& catalogue, const Options& options, const std::stop_token& stop);

  const Info& info() const { return info_; }
  Timing time(const Case& test, const std::stop_token& stop);
  bool usable() const { return usable_; }
  /// From many threads, if it queues. Cases are run and answered in order, so a crash or
  /// a hang is that of the first without an answer. Those behind it get nothing: they never ran.
  /// Nor does a case that must run again in a fresh worker.
  std::optional<Outcome> run(const Case& test, Timeout timeout, Experiment* experiment,
                             const std::stop_token& stop);
  /// Tells it to end, waits some seconds for that, and returns what it has printed meanwhile.
  std::string retire();

 private:
  struct Process {
    pid_t id = -1;
    int socket = -1, output = -1;

    explicit Process(const Options& options);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();
    /// Waits for it, and returns its wait status.
    int reap();
  };

  std::optional<Outcome> receive_outcome(Experiment* experiment, const std::stop_token& stop);
  Outcome outcome_of_its_end(const std::stop_token& stop);

  Process process_;
  Channel channel_;
  Info info_;
  std::atomic<bool> usable_ = true;
  bool is_wrapped_, queues_ = false;
  std::mutex sending_, receiving_;
  std::condition_variable turn_;
  std::uint64_t sent_ = 0, answered_ = 0;
};

}  // namespace warpcheck::device
