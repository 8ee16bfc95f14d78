// `check` and `replay`.

#include <fmt/core.h>

#include <csignal>

#include "campaigns/tally.hpp"
#include "fixtures/case_file.hpp"
#include "report/write.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::cli {

void prepare_run(const Flags& flags) {
  struct sigaction action{};
  action.sa_handler = [](int) { device::interrupt(); };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  // Under nohup a hang-up must stay ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A file that is too large is then an error like a full disk.
  if (flags.report.empty()) return;
  const std::filesystem::path probe = std::filesystem::path(flags.report) / ".writable";
  write_file(probe, "");
  std::filesystem::remove(probe);
}

int finish_run(const Flags& flags, report::Report report) {
  report.environment.command = flags.command_line;
  print_summary(report);
  if (!flags.report.empty()) {
    report::write_report(report, flags.report);
    fmt::print("Report: {}\n",
               printable((std::filesystem::path(flags.report) / "report.html").string()));
  }
  return report::exit_status(report);
}

int check(const Flags& flags) {
  const campaigns::CheckOptions options = check_options_from(flags);
  device::Device device(device_options_from(flags), options.jobs);
  prepare_run(flags);
  print_start(device.info(), options.settings);
  return finish_run(flags, campaigns::check(options, device, terminal_observer()));
}

int replay(const Flags& flags) {
  Case test = fixtures::read_case(flags.files[0]);
  device::Device device(device_options_from(flags), 1);
  if (test.stretch && device.info().is_emulated())
    throw CannotCheck("this case has a huge tensor, which needs a GPU");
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
      result.counterexample = {.sizes = attempt.sizes(), .failure = attempt.explained()};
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
