#include "campaigns/schedule.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "warpcheck/errors.hpp"

namespace warpcheck::campaigns {
namespace {

using Clock = std::chrono::steady_clock;

/// Enough for `diff` to say whether two devices agree in bits.
constexpr std::int64_t kFingerprintedCases = 8;

class Scheduler {
 public:
  Scheduler(std::vector<Search>& searches, const CheckOptions& options, device::Device& device,
            const report::Environment& environment, const Conclude& conclude,
            const CheckObserver& observer)
      : searches_(searches),
        options_(options),
        stop_(device.stop()),
        device_(device.until(stop_.token())),
        conclude_(conclude),
        observer_(observer) {
    report_.environment = environment;
  }

  report::Report run() {
    working_ = options_.jobs;
    run_threads(options_.jobs + 1, stop_, [this](int job) { job == 0 ? supervise() : work(); });
    report_.complete = out_of_time_ || !stop_.requested();
    for (Search& search : searches_) {
      if (search.reported) continue;
      if (!conclude_early_failure(search))
        search.tally.cut_short(out_of_time_ ? "the time budget ran out"
                                            : "the run was interrupted");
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
    const auto has_ended = [&] { return working_ == 0 || stop_.requested(); };
    std::unique_lock lock(mutex_);
    while (!idle_.wait_for(lock, stop_.token(), std::chrono::milliseconds(100), has_ended)) {
      out_of_time_ = options_.budget && Clock::now() - start > *options_.budget;
      if (out_of_time_) stop_.request();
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

  /// In order. Under a budget quick cases go first and fixed ones next, and among equals the search
  /// that is furthest behind, so that all get a share.
  Search* next_search() {
    const auto progress = [](const Search& search) {
      return std::pair(search.stage(), static_cast<double>(search.issued) / search.size());
    };
    Search* next = nullptr;
    for (Search& search : searches_) {
      if (search.stopped || search.issued == search.size()) continue;
      if (!options_.budget) return &search;
      if (next == nullptr || progress(search) < progress(*next)) next = &search;
    }
    return next;
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (Search* search = stop_.requested() ? nullptr : next_search()) step(*search, lock);
    --working_;
    idle_.notify_all();
  }

  CaseResult find(const Search& search, std::int64_t k, bool with_fingerprints) {
    try {
      return CaseResult::of(properties::attempt(search.trial(k), device_), with_fingerprints);
    } catch (const CannotCheck& error) {
      return {.error = error.what()};
    } catch (const ContractError& error) {
      return {.error = error.what(), .is_mistake = true};
    }
  }

  /// A waiver that names sizes is about the shrunk case, and each hang would cost its time limit.
  /// Those end the search, and are waived when it is published.
  const report::Waiver* waiver_of(const report::Result& check, const CaseResult& found) const {
    if (!found.failing || found.failing->outcome.has_hung()) return nullptr;
    const report::Result failed{.op = check.op,
                                .property = check.property,
                                .status = report::Status::fail,
                                .counterexample = {{.failure = found.verdict.failure}},
                                .variant = options_.variant};
    return report::waiver_for(options_.waivers, failed, report_.environment, today_);
  }

  void step(Search& search, std::unique_lock<std::mutex>& lock) {
    const std::int64_t k = search.issued++;
    report::Result& result = search.tally.result();
    current_ = result.op + " " + result.property;
    const bool with_fingerprints = result.property == "reference" && k < kFingerprintedCases;
    const Clock::time_point start = Clock::now();
    lock.unlock();
    CaseResult found = find(search, k, with_fingerprints);
    lock.lock();
    result.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    found.waiver = waiver_of(result, found);
    found.is_deferred =
        found.failing && found.waiver == nullptr && found.failing->refused_empty_axes() != 0;
    // Earlier trials are all under way, and later ones can no longer matter.
    search.stopped |= found.ends_the_search();
    search.early.emplace(k, std::move(found));
    settle(search, lock);
  }

  void settle(Search& search, std::unique_lock<std::mutex>& lock) {
    while (auto node = search.early.extract(search.settled)) {
      CaseResult& found = node.mapped();
      search.tally.add(found);
      if (found.is_deferred && !search.deferred)
        search.deferred.emplace(node.key(), *found.failing);
      if (!found.ends_the_search() && search.settled + 1 != search.size()) {
        ++search.settled;
        continue;
      }
      // `settled` stays at the trial that has left `early`, so no other thread goes past it.
      lock.unlock();
      std::optional<report::Counterexample> counterexample =
          found.is_the_failure() ? conclude(search, node.key(), std::move(*found.failing))
                                 : conclude_deferred(search);
      lock.lock();
      if (counterexample) search.tally.fail(std::move(*counterexample));
      return publish(search);
    }
  }

  std::optional<report::Counterexample> conclude(Search& search, std::int64_t k,
                                                 properties::Attempt failing) {
    return conclude_(search, search.trial(k), std::move(failing), device_);
  }

  std::optional<report::Counterexample> conclude_deferred(Search& search) {
    if (!search.deferred) return std::nullopt;
    return conclude(search, search.deferred->first, std::move(search.deferred->second));
  }

  /// A failure stands even if the run ended before the trials ahead of it did.
  bool conclude_early_failure(Search& search) {
    const auto early = std::ranges::find_if(search.early, [](const auto& entry) {
      return entry.second.is_the_failure() || entry.second.is_deferred;
    });
    if (early != search.early.end()) search.tally.add(early->second);
    std::optional<report::Counterexample> counterexample =
        early != search.early.end()
            ? conclude(search, early->first, std::move(*early->second.failing))
            : conclude_deferred(search);
    if (counterexample) search.tally.fail(std::move(*counterexample));
    return counterexample.has_value();
  }

  void publish(Search& search) {
    search.reported = true;
    report::Result& result = report_.results.emplace_back(search.tally.finish());
    result.variant = options_.variant;
    if (const auto* waiver =
            report::waiver_for(options_.waivers, result, report_.environment, today_)) {
      if (search.settled + 1 < search.size())
        result.not_checked.emplace_back("the cases after the one that is waived");
      report::waive(result, *waiver);
    }
    if (observer_.finished) observer_.finished(result);
  }

  std::vector<Search>& searches_;
  const CheckOptions& options_;
  NestedStop stop_;  ///< Also set when the budget runs out.
  device::Device device_;
  const Conclude& conclude_;
  const CheckObserver& observer_;
  report::Date today_ = report::Date::today();

  std::mutex mutex_;
  std::condition_variable_any idle_;
  int working_ = 0;
  bool out_of_time_ = false;
  std::string current_;
  report::Report report_;
};

}  // namespace

report::Report run_searches(std::vector<Search>& searches, const CheckOptions& options,
                            device::Device& device, const report::Environment& environment,
                            const Conclude& conclude, const CheckObserver& observer) {
  return Scheduler(searches, options, device, environment, conclude, observer).run();
}

}  // namespace warpcheck::campaigns
