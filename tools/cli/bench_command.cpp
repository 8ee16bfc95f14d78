#include <fmt/core.h>

#include <algorithm>

#include "campaigns/bench.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::cli {
namespace {

/// Each implementation to time, by name: this program's own, then `plain`, then the user's.
std::vector<std::pair<std::string, device::Options>> implementations(const Flags& flags) {
  Flags own = flags;
  own.impl.clear();
  std::vector<std::pair<std::string, device::Options>> all{{"shipped", device_options_from(own)}};
  own.impl = installed("lib/libwarpcheck_plain.so").string();
  if (!all[0].second.library.empty() && std::filesystem::exists(own.impl))
    all.emplace_back("plain", device_options_from(own));
  if (!flags.impl.empty())
    all.emplace_back(std::filesystem::path(flags.impl).filename().string(),
                     device_options_from(flags));
  return all;
}

void print_measurement(const campaigns::Measurement& measurement) {
  const report::Benchmark& timed = measurement.benchmark;
  fmt::print("{:18} {:>12.2f} {:>8.2f} {:>8.1f}%  {}\n", timed.op, timed.microseconds,
             timed.spread_microseconds, 100 * measurement.floor_microseconds / timed.microseconds,
             to_string(timed.sizes));
  std::fflush(stdout);
}

}  // namespace

int bench(const Flags& flags) {
  std::vector<const Contract*> operators =
      campaigns::select_operators(default_catalogue(), flags.globs);
  const properties::Settings settings = settings_from(flags);
  const device::Device chosen = start_run(flags, 1);
  if (chosen.info().is_emulated())
    throw CannotCheck("no CUDA GPU is in use, and emu models no timing");
  std::erase_if(operators,
                [&](const Contract* contract) { return !chosen.info().has(contract->name()); });
  if (operators.empty())
    throw CannotCheck("nothing selected: the implementation has none of these operators");

  report::Report report{campaigns::environment_of(chosen, settings)};
  try {
    for (const auto& [name, options] : implementations(flags)) {
      device::Device device = open_device(options, 1);
      fmt::print("\n{} on {}\n{:18} {:>12} {:>8} {:>9}  sizes\n", printable(name),
                 device.info().gpu, "operator", "microseconds", "spread", "of floor");
      std::optional<campaigns::Measurement> last;
      campaigns::bench(operators, settings, name, device, report,
                       [&](const campaigns::Measurement& measurement) {
                         last = measurement;
                         print_measurement(measurement);
                       });
      if (!last) continue;
      const device::Ceilings& best = last->ceilings;
      fmt::print(
          "A launch takes {:.2f} microseconds. Memory moves {:.2f} TB/s and the L2 cache {:.2f}.\n"
          "Float32 multiply-adds reach {:.1f} TFLOP/s.\n",
          best.launch_microseconds, best.memory_rate / 1e6, best.cache_rate / 1e6,
          best.operation_rate / 1e6);
    }
  } catch (const Interrupted&) {
    report.complete = false;
  }
  for (const report::Result& result : report.results) {
    if (result.counterexample) print_failure(result, chosen.info().name);
  }
  std::ranges::stable_sort(report.results, {}, &report::Result::op);
  return finish_run(flags, std::move(report));
}

}  // namespace warpcheck::cli
