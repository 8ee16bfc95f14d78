#include "report/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "report/summary.hpp"

namespace warpcheck::report {
namespace {

template <typename T, typename Key>
std::vector<Counterparts<T>> pair_by(std::span<const T> before, std::span<const T> after,
                                     Key (*key_of)(const T&)) {
  // Where a key is repeated, the nth meets the nth, so that none hides another.
  std::map<std::pair<Key, int>, Counterparts<T>> by_key;
  for (std::map<Key, int> seen; const T& item : before) {
    by_key[{key_of(item), seen[key_of(item)]++}].before = &item;
  }
  for (std::map<Key, int> seen; const T& item : after) {
    by_key[{key_of(item), seen[key_of(item)]++}].after = &item;
  }
  std::vector<Counterparts<T>> pairs;
  pairs.reserve(by_key.size());
  for (const auto& entry : by_key) pairs.push_back(entry.second);
  return pairs;
}

std::span<const Probe> probes_of(const Report& report) {
  return report.audit ? report.audit->probes : std::span<const Probe>();
}

/// Clocks and temperature move a whole run by a few percent, which its own spread cannot show.
double noise_of(const Benchmark& before, const Benchmark& after) {
  return std::max(before.spread_microseconds + after.spread_microseconds,
                  0.05 * before.microseconds);
}

}  // namespace

std::vector<Counterparts<Result>> pair_results(const Report& before, const Report& after) {
  return pair_by<Result>(before.results, after.results, id_of);
}

std::vector<Counterparts<Benchmark>> pair_benchmarks(const Report& before, const Report& after) {
  return pair_by<Benchmark, std::string>(before.benchmarks, after.benchmarks, name_of);
}

std::vector<Counterparts<Probe>> pair_probes(const Report& before, const Report& after) {
  return pair_by<Probe, std::string>(probes_of(before), probes_of(after),
                                     [](const Probe& probe) { return probe.name; });
}

bool is_same_card(const Environment& left, const Environment& right) {
  return left.gpu == right.gpu && (!left.gpu.empty() || left.device == right.device);
}

bool differs_beyond_noise(const Benchmark& before, const Benchmark& after) {
  return std::abs(after.microseconds - before.microseconds) > noise_of(before, after);
}

std::string time_change(const Benchmark& before, const Benchmark& after) {
  return fmt::format("{:.2f} -> {:.2f} us ({:+.1f}%, noise {:.2f} us)", before.microseconds,
                     after.microseconds, 100 * (after.microseconds / before.microseconds - 1),
                     noise_of(before, after));
}

}  // namespace warpcheck::report
