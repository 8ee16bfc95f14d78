#include "campaigns/bench.hpp"

#include <algorithm>

#include "campaigns/tally.hpp"
#include "core/stretch.hpp"
#include "generate/sizes.hpp"
#include "properties/huge.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::campaigns {
namespace {

constexpr std::int64_t kMostJudgedWhole = 1 << 22;

/// One call whose indices are all valid, since a masked element costs a kernel nothing.
void write_production_call(Script& script) {
  const Contract::Spec& spec = script.contract().spec();
  Invocation call = script.draft(spec.name, properties::valid_indices(script));
  for (std::size_t i = 0; i < spec.tensors.size() && spec.timed.in_place; ++i) {
    if (spec.tensors[i].may_be >= 0)
      call.call.pointers[i] = call.call.pointers[spec.tensors[i].may_be];
  }
  script.run(call);
}

Measurement measure(const properties::Attempt& passed, const std::string& implementation,
                    device::Device& device) {
  const Contract& contract = passed.test.contract();
  const Sizes sizes = device_sizes(passed.test, passed.test.main_call());
  const device::Timing timing = device.time(passed.test);
  const auto [median, spread] = median_and_spread(timing.microseconds);
  return {{contract.name(), implementation, passed.sizes(), median, spread},
          floor_of(contract, sizes, timing.ceilings),
          timing.ceilings};
}

}  // namespace

double floor_of(const Contract& contract, const Sizes& sizes, const device::Ceilings& ceilings) {
  const double bytes = contract.traffic(sizes);
  const bool stays_in_cache = !contract.spec().timed.cold && bytes <= ceilings.cache_bytes;
  return ceilings.launch_microseconds +
         std::max(bytes / (stays_in_cache ? ceilings.cache_rate : ceilings.memory_rate),
                  contract.spec().timed.operations(sizes) / ceilings.operation_rate);
}

properties::Trial production_trial(const properties::Subject& subject, const Sizes& production) {
  const Contract& contract = subject.contract;
  int largest = -1;
  for (int i = 0; i < std::ssize(production) && contract.cost(production) > kMostJudgedWhole; ++i) {
    const bool is_independent = contract.spec().sizes[i].slicing == SizeSpec::Slicing::independent;
    if (is_independent && production[i] > (largest < 0 ? properties::kSlices : production[largest]))
      largest = i;
  }
  Sizes compact = production;
  if (largest >= 0) compact[largest] = properties::kSlices;
  const std::optional<Sizes> valid = generate::repaired(contract, compact, false);
  if (largest >= 0 && valid && (*valid)[largest] == properties::kSlices) {
    return properties::stretched_trial(subject, *valid, largest, production[largest],
                                       write_production_call);
  }
  return subject.trial(subject.recipe_at(production), "a production shape", write_production_call,
                       false);
}

std::pair<double, double> median_and_spread(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t last = samples.size() - 1;
  return {(samples[last / 2] + samples[last - last / 2]) / 2,
          samples[last - last / 4] - samples[last / 4]};
}

void bench(const std::vector<const Contract*>& operators, const properties::Settings& settings,
           const std::string& implementation, device::Device& device, report::Report& report,
           const std::function<void(const Measurement&)>& measured) {
  for (const Contract* contract : operators) {
    if (!device.info().has(contract->name())) continue;
    const properties::Subject subject{*contract, settings, device.info(), "reference"};
    const bool can_judge = contract->has_reference() && !contract->spec().production.empty();
    Tally tally(contract->name(), subject.property,
                {.skipped = can_judge ? "" : "timing needs a reference and a production shape"});
    for (const Sizes& production : can_judge ? contract->spec().production : std::vector<Sizes>{}) {
      try {
        const properties::Attempt tried =
            properties::attempt(production_trial(subject, production), device);
        tally.add({tried.verdict, tried.sizes()});
        if (tried.verdict.failed()) tally.result().counterexample = counterexample_of(tried);
        if (tried.verdict.kind != Verdict::Kind::pass) break;
        const Measurement measurement = measure(tried, implementation, device);
        report.benchmarks.push_back(measurement.benchmark);
        measured(measurement);
      } catch (const CannotCheck& error) {
        tally.add({.error = error.what()});
        break;
      }
    }
    report.results.push_back(tally.finish());
    report.results.back().variant = "bench-" + implementation;
  }
}

}  // namespace warpcheck::campaigns
