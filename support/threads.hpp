#pragma once

#include <chrono>
#include <functional>
#include <stop_token>

namespace warpcheck {

/// Those that this process may run on.
int usable_cores();

/// Thrown by work whose stop token has been set.
struct Interrupted {};

/// Stops part of a run. It is also set when the whole run is stopped.
class NestedStop {
 public:
  explicit NestedStop(const std::stop_token& outer) : link_(outer, [this] { request(); }) {}

  void request() { source_.request_stop(); }
  bool requested() const { return source_.stop_requested(); }
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> link_;
};

/// Runs `job(0)` to `job(count − 1)`, each on a thread, and waits for them. The first error
/// requests `stop`, and is rethrown; `Interrupted` only ends its job.
void run_threads(int count, NestedStop& stop, const std::function<void(int)>& job);

/// Threads for a list of tasks, and the time that they may take.
struct ThreadPool {
  using Deadline =
      std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

  int threads = 1;
  std::stop_token stop;
  Deadline deadline = Deadline::max();

  /// The same threads, for one of `parts` equal parts of the time that is left.
  ThreadPool share(std::size_t parts) const;

  /// Starts tasks 0, 1, ... in turn, until one returns false or the time is up, and finishes those
  /// that it started. Returns how many those are. Throws Interrupted.
  std::size_t run(std::size_t count, const std::function<bool(std::size_t)>& task) const;
};

}  // namespace warpcheck
