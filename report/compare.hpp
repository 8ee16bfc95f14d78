#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

// What `gate` and `diff` share.
namespace warpcheck::report {

/// The same thing in two reports. Either side is null where a report lacks it.
template <typename T>
struct Counterparts {
  const T* before = nullptr;
  const T* after = nullptr;
  const T& either() const { return after != nullptr ? *after : *before; }
};

std::vector<Counterparts<Result>> pair_results(const Report& before, const Report& after);
std::vector<Counterparts<Benchmark>> pair_benchmarks(const Report& before, const Report& after);
std::vector<Counterparts<Probe>> pair_probes(const Report& before, const Report& after);

/// Whether times from the two runs can be compared.
bool is_same_card(const Environment& left, const Environment& right);

/// Whether the medians differ by more than both interquartile ranges together, and by more than 5%.
bool differs_beyond_noise(const Benchmark& before, const Benchmark& after);

/// "10.00 -> 12.50 us (+25.0%, noise 0.50 us)"
std::string time_change(const Benchmark& before, const Benchmark& after);

}  // namespace warpcheck::report
