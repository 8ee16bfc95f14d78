// `audit`.

#include "campaigns/audit/audit.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"

namespace warpcheck::cli {

int audit(const Flags& flags) {
  const campaigns::CheckOptions options = check_options_from(flags);
  device::Device device = start_run(flags, options.jobs);
  print_start(device.info(), options.settings);
  const std::filesystem::path probes =
      flags.probes.empty() ? installed("lib").string() : flags.probes;
  return finish_run(flags, audit::run(options, device, probes, terminal_observer()));
}

}  // namespace warpcheck::cli
