#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "device/device.hpp"

namespace warpcheck::campaigns {

/// Threads, and the time that they may take.
struct Crew {
  using Deadline =
      std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

  int jobs = 1;
  Deadline deadline = Deadline::max();

  /// The same threads, for one of `parts` equal parts of the time that is left.
  Crew share(std::size_t parts) const {
    if (deadline == Deadline::max()) return *this;
    const Deadline now = std::chrono::steady_clock::now();
    return {jobs, now + (deadline - now) / static_cast<double>(parts)};
  }

  /// Starts tasks 0, 1, ... in turn, until one returns false or the time is up, and finishes those
  /// that it started. Returns how many those are.
  std::size_t run(std::size_t count, const std::function<bool(std::size_t)>& task) const {
    std::mutex mutex;
    std::size_t started = 0;
    bool stopped = false;
    std::exception_ptr thrown;
    const auto work = [&] {
      std::unique_lock lock(mutex);
      while (started < count && !stopped && !thrown && !device::interrupted() &&
             std::chrono::steady_clock::now() < deadline) {
        const std::size_t k = started++;
        lock.unlock();
        try {
          const bool goes_on = task(k);
          lock.lock();
          stopped |= !goes_on;
        } catch (...) {
          lock.lock();
          thrown = std::current_exception();
        }
      }
    };
    std::vector<std::jthread> threads(jobs);
    for (std::jthread& thread : threads) thread = std::jthread(work);
    threads.clear();
    if (thrown) std::rethrow_exception(thrown);
    if (device::interrupted()) throw device::Interrupted{};
    return started;
  }
};

}  // namespace warpcheck::campaigns
