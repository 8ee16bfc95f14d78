// `run`. Its own words go to the standard error, and there are none if all is well.

#include <fmt/core.h>

#include "campaigns/program/program.hpp"
#include "report/failure_text.hpp"
#include "report/write.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "support/threads.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"

namespace warpcheck::cli {
namespace {

void print_problem(const report::Result& result) {
  if (result.status == report::Status::waived) return;
  if (!result.counterexample) return print_error(result.reason);
  std::string text = fmt::format("warpcheck: {} {}\n  {}\n",
                                 result.status == report::Status::fail ? "FAIL" : "UNSURE",
                                 printable(result.op), printable(report::cause_of(result)));
  for (const std::string& line : report::details_of(*result.counterexample))
    text += fmt::format("  {}\n", printable(line));
  std::fputs(text.c_str(), stderr);
}

void print_totals(const report::Report& report) {
  std::int64_t findings = 0, times = 0, waived = 0;
  for (const report::Result& result : report.results) {
    waived += result.status == report::Status::waived ? 1 : 0;
    if (result.status != report::Status::fail) continue;
    ++findings;
    times += result.cases;
  }
  if (findings > 0)
    print_error(fmt::format("{}, met {}", count_of(findings, "finding"), count_of(times, "time")));
  if (waived > 0) print_error(fmt::format("{} waived", count_of(waived, "problem")));
  if (!report.complete) print_error("the run was interrupted");
}

}  // namespace

int run(const Flags& flags) {
  if (flags.files.empty()) throw InputError("run needs a command, as in: warpcheck run -- ./tests");
  const device::Options device = device::Options::parse(flags.device);
  if (device.kind == device::Options::Kind::cuda)
    throw InputError("run works on the emulator alone; on a card, use compute-sanitizer");
  campaigns::ProgramOptions options{.command = flags.files,
                                    .stand_in = installed("lib/warpcheck/emu"),
                                    .target = device.ordinal,
                                    .schedule = static_cast<std::uint64_t>(flags.schedule),
                                    .jobs = flags.jobs != 0 ? flags.jobs : usable_cores(),
                                    .found = print_problem};
  if (!flags.waivers.empty()) options.waivers = report::read_waivers(flags.waivers);
  for (const std::string& notice : report::expiry_notices(options.waivers, report::Date::today()))
    print_error(notice);
  auto [report, status] = campaigns::run_program(options, claim_run(flags));
  report.environment.command = flags.command_line;
  print_totals(report);
  if (!flags.report.empty()) report::write_report(report, flags.report);
  return status;
}

}  // namespace warpcheck::cli
