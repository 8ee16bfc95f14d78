#pragma once

#include <memory>

#include "device/options.hpp"
#include "interposer/experiment.hpp"
#include "support/threads.hpp"
#include "warpcheck/catalogue.hpp"
#include "warpcheck/outcome.hpp"

namespace warpcheck::device {

using interposer::Experiment, interposer::KernelTrace;

class WorkerPool;

/// Runs cases in worker processes, so that a fault, a crash or a hang costs one case only. Copies
/// share the workers. Once its stop token is set, whatever waits for one throws Interrupted.
class Device {
 public:
  /// Starts the first worker. Throws InputError for a bad library, CannotCheck for no such device.
  Device(const Catalogue& catalogue, Options options, int jobs, std::stop_token stop = {});

  /// The same workers, under another stop token.
  Device until(std::stop_token stop) const;
  const std::stop_token& stop() const { return stop_; }

  const Catalogue& catalogue() const;
  const Info& info() const;
  const Options& options() const;
  /// The file that holds the kernels: the library, or else the worker itself.
  const std::string& binary() const {
    return options().library.empty() ? info().program : options().library;
  }

  /// May be called from many threads. Throws CannotCheck for what the emulator lacks.
  Outcome run(const Case& test, Timeout timeout = Timeout::full, Experiment* experiment = nullptr);
  /// Lets the idle workers end in good order, and returns what they and their wrappers printed
  /// last. Later cases get new ones.
  std::string retire_workers();

  /// For a case of one call that has passed, on a GPU, from one thread. Throws CannotCheck.
  Timing time(const Case& test);

 private:
  std::shared_ptr<WorkerPool> pool_;
  std::stop_token stop_;
};

}  // namespace warpcheck::device
