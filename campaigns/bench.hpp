#pragma once

#include "campaigns/check.hpp"

namespace warpcheck::campaigns {

/// A benchmark, with the least time that this card allows.
struct Measurement {
  report::Benchmark benchmark;
  double floor_microseconds = 0;
  device::Ceilings ceilings;
};

/// One launch, and the longer of the times that the operator's bytes and its operations take.
double floor_of(const Contract& contract, const Sizes& sizes, const device::Ceilings& ceilings);

/// The case that is checked and then timed: ordinary values at one production shape. If that is too
/// large to judge whole, it is judged on slices along its largest independent size.
properties::Trial production_trial(const properties::Subject& subject, const Sizes& production);

/// The median and the interquartile range.
std::pair<double, double> median_and_spread(std::vector<double> samples);

/// Times each operator that the device's implementation has, at each production shape at which it
/// passes. The results and benchmarks are added to `report`, under the name `implementation`.
void bench(const std::vector<const Contract*>& operators, const properties::Settings& settings,
           const std::string& implementation, device::Device& device, report::Report& report,
           const std::function<void(const Measurement&)>& measured);

}  // namespace warpcheck::campaigns
