#pragma once

#include "device/worker/worker.hpp"

namespace warpcheck::device {

/// The workers of one device, each started when it is first needed.
class WorkerPool {
  struct Slot {
    std::shared_ptr<Worker> worker;
    int cases = 0;  ///< That have been given to it, and not answered.
    std::chrono::steady_clock::time_point moved;
  };

 public:
  /// A place for one case with one worker. Taking one waits until there is room.
  class Lease {
   public:
    explicit Lease(WorkerPool& pool);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Worker& worker(const std::stop_token& stop);

   private:
    WorkerPool& pool_;
    Slot* slot_ = nullptr;
    std::shared_ptr<Worker> worker_;
  };

  WorkerPool(Catalogue catalogue, Options options, int jobs, const std::stop_token& stop);

  const Catalogue& catalogue() const { return catalogue_; }
  const Options& options() const { return options_; }
  const Info& info() const { return info_; }

  /// A further worker, which times cases.
  Worker& timer(const std::stop_token& stop);
  /// Returns what they printed last.
  std::string retire_idle();

 private:
  Slot* slot_for_a_case();

  Catalogue catalogue_;
  Options options_;
  Info info_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Slot> slots_;
  std::unique_ptr<Worker> timer_;
};

}  // namespace warpcheck::device
