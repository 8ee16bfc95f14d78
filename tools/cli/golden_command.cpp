// `golden generate` and `golden verify`.

#include <fmt/core.h>

#include "campaigns/golden.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::cli {

int golden_generate(const Flags& flags) {
  const std::uint64_t seed = settings_from(flags).seed;
  const campaigns::Generated generated =
      campaigns::generate_golden(default_catalogue(), flags.golden, flags.globs, seed,
                                 flags.cases > 0 ? flags.cases : campaigns::kGoldenCases);
  for (const std::string& line : generated.left_out) fmt::print("left out  {}\n", line);
  if (generated.files == 0) throw CannotCheck("no fixture was written");
  fmt::print("Wrote {} ({} bytes) to {}, seed {}\n", count_of(generated.files, "fixture"),
             generated.bytes, printable(flags.golden), seed);
  return kConforms;
}

int golden_verify(const Flags& flags) {
  campaigns::CheckOptions options = check_options_from(flags);
  const std::vector<std::string> stored =
      campaigns::golden_operators(default_catalogue(), flags.golden);
  if (stored.empty()) throw CannotCheck(printable(flags.golden) + " holds no fixtures");
  options.selection = {flags.globs.empty() ? stored : flags.globs, {"golden"}};
  device::Device device = start_run(flags, options.jobs);
  // The folder's fixtures are not a list of what the library must have.
  if (flags.globs.empty() &&
      std::ranges::any_of(stored, [&](auto& op) { return device.info().has(op); }))
    std::erase_if(options.selection.globs, [&](auto& op) { return !device.info().has(op); });
  print_start(device.info(), options.settings);
  if (flags.record) {
    fmt::print("Recorded the bits of {} for {}\n",
               count_of(campaigns::record_bits(options, device), "passing fixture"),
               device.info().architecture);
  }
  return finish_run(flags, campaigns::check(options, device, terminal_observer()));
}

}  // namespace warpcheck::cli
