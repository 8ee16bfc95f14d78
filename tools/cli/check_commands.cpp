// `check` and `replay`.

#include <fmt/core.h>

#include "campaigns/tally.hpp"
#include "fixtures/case_file.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::cli {

int check(const Flags& flags) {
  const campaigns::CheckOptions options = check_options_from(flags);
  try {
    device::Device device = start_run(flags, options.jobs);
    print_start(device.info(), options.settings);
    for (const std::string& notice : report::expiry_notices(options.waivers, report::Date::today()))
      fmt::print("expired      {}\n", notice);
    return finish_run(flags, campaigns::check(options, device, terminal_observer()));
  } catch (const device::NoGpu& error) {
    print_error(error.what());
    return campaigns::may_skip_without_gpu() ? flags.skip_status : kNotChecked;
  } catch (const campaigns::NotImplemented& error) {
    print_error(error.what());
    return flags.skip_status;
  }
}

int replay(const Flags& flags) {
  Case test = fixtures::read_case(flags.files[0], default_catalogue());
  device::Device device = open_device(device_options_from(flags), 1);
  print_tolerances(test.contract());
  report::Result result{test.op, test.property};
  const properties::Attempt attempt =
      properties::attempt(properties::trial_of(std::move(test)), device);
  std::fputs(attempt.outcome.printed.c_str(), stdout);
  switch (attempt.verdict.kind) {
    case Verdict::Kind::pass:
      fmt::print("PASS {} {}: {} on {}\n", result.op, printable(result.property),
                 to_string(attempt.sizes()), device.info().name);
      return kConforms;
    case Verdict::Kind::fail:
      result.counterexample = campaigns::counterexample_of(attempt);
      print_failure(result, device.info().name);
      return kDoesNotConform;
    case Verdict::Kind::declined:
      throw CannotCheck(
          "the implementation declined these sizes, which lie outside the operator's core");
    case Verdict::Kind::undecidable:
      throw CannotCheck("any output would be legal for this case");
    case Verdict::Kind::not_run:
      break;
  }
  throw CannotCheck(attempt.verdict.reason);
}

}  // namespace warpcheck::cli
