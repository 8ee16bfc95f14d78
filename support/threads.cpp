#include "support/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace warpcheck {

int usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_threads(int count, NestedStop& stop, const std::function<void(int)>& job) {
  std::once_flag first;
  std::exception_ptr error;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      try {
        job(number);
      } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the token says so.
      } catch (...) {
        std::call_once(first, [&] { error = std::current_exception(); });
        stop.request();
      }
    });
  }
  threads.clear();
  if (error) std::rethrow_exception(error);
}

ThreadPool ThreadPool::share(std::size_t parts) const {
  if (deadline == Deadline::max()) return *this;
  const Deadline now = std::chrono::steady_clock::now();
  return {threads, stop, now + (deadline - now) / static_cast<double>(parts)};
}

std::size_t ThreadPool::run(std::size_t count, const std::function<bool(std::size_t)>& task) const {
  NestedStop ending(stop);
  std::atomic<std::size_t> next = 0;
  run_threads(threads, ending, [&](int /*thread*/) {
    while (!ending.requested() && std::chrono::steady_clock::now() < deadline) {
      const std::size_t k = next++;
      if (k >= count || !task(k)) ending.request();
    }
  });
  if (stop.stop_requested()) throw Interrupted{};
  return std::min(next.load(), count);
}

}  // namespace warpcheck
