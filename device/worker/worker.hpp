#pragma once

#include <sys/types.h>

#include "device/worker/wire.hpp"

namespace warpcheck::device {

/// One worker process, seen from outside: this executable, started again.
class Worker {
 public:
  explicit Worker(const Options& options);

  const Info& info() const { return info_; }
  Timing time(const Case& test);
  bool usable() const { return usable_; }
  Outcome run(const Case& test, Patience patience, Experiment* experiment);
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
    /// What it has printed since the last call.
    std::string take_output() const;
  };

  Process process_;
  Channel channel_;
  Info info_;
  bool usable_ = true, is_wrapped_;
};

}  // namespace warpcheck::device
