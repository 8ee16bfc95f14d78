#include "campaigns/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "warpcheck/errors.hpp"

namespace warpcheck::campaigns {
namespace {

using Clock = std::chrono::steady_clock;

/// Enough for `diff` to say whether two devices agree in bits.
constexpr std::int64_t kFingerprintedCases = 8;

class Scheduler {
 public:
  Scheduler(std::vector<Search>& searches, const CheckOptions& options, device::Device& device,
            const Conclude& conclude, const CheckObserver& observer)
      : searches_(searches),
        options_(options),
        device_(device),
        conclude_(conclude),
        observer_(observer) {}

  report::Report run() {
    supervise();
    if (mistake_) std::rethrow_exception(mistake_);
    report_.complete = out_of_time_ || !device::interrupted();
    for (Search& search : searches_) {
      if (search.reported) continue;
      if (!conclude_early_failure(search) && search.settled < search.size()) {
        search.tally.note(
            fmt::format("{} of {} cases: {}", search.size() - search.settled, search.size(),
                        out_of_time_ ? "the time budget ran out" : "the run was interrupted"));
      }
      publish(search);
    }
    std::ranges::sort(report_.results, {}, [](const report::Result& result) {
      return std::tie(result.op, result.property);
    });
    return std::move(report_);
  }

 private:
  void supervise() {
    const Clock::time_point start = Clock::now();
    working_ = options_.jobs;
    std::vector<std::jthread> threads;
    threads.reserve(options_.jobs);
    for (int job = 0; job < options_.jobs; ++job) threads.emplace_back([this] { work(); });
    std::unique_lock lock(mutex_);
    while (!idle_.wait_for(lock, std::chrono::milliseconds(100), [&] { return working_ == 0; })) {
      if (options_.budget && Clock::now() - start > *options_.budget && !device::interrupted()) {
        out_of_time_ = true;
        device::interrupt();
      }
      show_progress();
    }
  }

  void show_progress() const {
    std::int64_t done = 0, total = 0;
    for (const Search& search : searches_) {
      total += search.size();
      done += search.reported ? search.size() : search.settled;
    }
    if (observer_.progress) observer_.progress(done, total, current_);
  }

  /// In order; but under a budget the one that is furthest behind, so that all get a share.
  Search* next_search() {
    Search* next = nullptr;
    for (Search& search : searches_) {
      if (search.stopped || search.issued == search.size()) continue;
      if (!options_.budget) return &search;
      if (next == nullptr || search.issued * next->size() < next->issued * search.size())
        next = &search;
    }
    return next;
  }

  void work() {
    std::unique_lock lock(mutex_);
    try {
      while (Search* search = mistake_ || device::interrupted() ? nullptr : next_search())
        step(*search, lock);
    } catch (const device::Interrupted&) {  // NOLINT(bugprone-empty-catch): `run` reports it.
    } catch (...) {
      if (!lock) lock.lock();
      if (!mistake_) mistake_ = std::current_exception();
    }
    if (!lock) lock.lock();
    --working_;
    idle_.notify_all();
  }

  Finding find(const Search& search, std::int64_t k, bool with_fingerprints) {
    try {
      return Finding::of(properties::attempt(search.trial(k), device_), with_fingerprints);
    } catch (const CannotCheck& error) {
      return {.error = error.what()};
    }
  }

  void step(Search& search, std::unique_lock<std::mutex>& lock) {
    const std::int64_t k = search.issued++;
    report::Result& result = search.tally.result();
    current_ = result.op + " " + result.property;
    const bool with_fingerprints = result.property == "reference" && k < kFingerprintedCases;
    const Clock::time_point start = Clock::now();
    lock.unlock();
    Finding finding = find(search, k, with_fingerprints);
    lock.lock();
    result.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    // Earlier trials are all under way, and later ones can no longer matter.
    search.stopped |= finding.failing || !finding.error.empty();
    search.early.emplace(k, std::move(finding));
    settle(search, lock);
  }

  void settle(Search& search, std::unique_lock<std::mutex>& lock) {
    while (auto node = search.early.extract(search.settled)) {
      Finding& finding = node.mapped();
      search.tally.add(finding);
      if (finding.failing) {
        // `settled` stays at the trial that has left `early`, so no other thread goes past it.
        lock.unlock();
        report::Counterexample counterexample =
            conclude_(search, search.trial(node.key()), std::move(*finding.failing));
        lock.lock();
        search.tally.result().counterexample = std::move(counterexample);
      }
      if (finding.failing || !finding.error.empty() || ++search.settled == search.size())
        return publish(search);
    }
  }

  /// A failure stands even if the run ended before the trials ahead of it did.
  bool conclude_early_failure(Search& search) {
    for (auto& [k, finding] : search.early) {
      if (!finding.failing) continue;
      search.tally.add(finding);
      search.tally.result().counterexample =
          conclude_(search, search.trial(k), std::move(*finding.failing));
      return true;
    }
    return false;
  }

  void publish(Search& search) {
    search.reported = true;
    report_.results.push_back(search.tally.finish());
    report_.results.back().variant = options_.variant;
    if (observer_.finished) observer_.finished(report_.results.back());
  }

  std::vector<Search>& searches_;
  const CheckOptions& options_;
  device::Device& device_;
  const Conclude& conclude_;
  const CheckObserver& observer_;

  std::mutex mutex_;
  std::condition_variable idle_;
  int working_ = 0;
  bool out_of_time_ = false;
  std::exception_ptr mistake_;
  std::string current_;
  report::Report report_;
};

}  // namespace

report::Report run_searches(std::vector<Search>& searches, const CheckOptions& options,
                            device::Device& device, const Conclude& conclude,
                            const CheckObserver& observer) {
  return Scheduler(searches, options, device, conclude, observer).run();
}

}  // namespace warpcheck::campaigns
