#include "tools/cli/terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "report/failure_text.hpp"
#include "report/summary.hpp"
#include "support/text.hpp"

namespace warpcheck::cli {
namespace {

using report::Status;

std::string device_in_use;

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::string painted(Status status, const std::string& text) {
  const char* no_colour = std::getenv("NO_COLOR");
  if (!is_terminal() || (no_colour != nullptr && *no_colour != '\0')) return text;
  return fmt::format("\033[{}m{}\033[0m",
                     status == Status::pass   ? "32"
                     : status == Status::fail ? "1;31"
                                              : "33",
                     text);
}

void clear_progress() {
  if (is_terminal()) fmt::print("\r\033[K");
}

void show_progress(std::int64_t done, std::int64_t total, const std::string& current) {
  winsize window{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  const std::string line =
      fmt::format("{:3}%  {} of {} cases  {}", done * 100 / std::max<std::int64_t>(total, 1), done,
                  total, current);
  fmt::print("\r\033[K{}", line.substr(0, window.ws_col > 1 ? window.ws_col - 1 : 79));
  std::fflush(stdout);
}

/// A row for each operator, with its properties named where they did not pass.
void print_table(const report::Report& report) {
  std::map<std::string, std::vector<const report::Result*>> by_operator;
  std::size_t width = 8;
  for (const report::Result& result : report.results) {
    by_operator[result.op].push_back(&result);
    width = std::max(width, result.op.size());
  }
  fmt::print("\n{:{}}  {:>7} {:>8} {:>7} {:>11}  properties\n", "operator", width, "cases",
             "declined", "vacuous", "undecidable");
  for (const auto& [op, results] : by_operator) {
    report::Result sum;
    std::map<Status, std::vector<std::string>> by_status;
    for (const report::Result* result : results) {
      sum.cases += result->cases;
      sum.declined += result->declined;
      sum.vacuous += result->vacuous;
      sum.undecidable += result->undecidable;
      by_status[result->status].push_back(report::property_label(*result));
    }
    std::vector<std::string> parts;
    parts.reserve(by_status.size());
    for (const auto& [status, names] : by_status) {
      parts.push_back(painted(status, status == Status::pass
                                          ? fmt::format("{} pass", names.size())
                                          : fmt::format("{}: {}", report::status_name(status),
                                                        fmt::join(names, ", "))));
    }
    fmt::print("{:{}}  {:>7} {:>8} {:>7} {:>11}  {}\n", op, width, sum.cases, sum.declined,
               sum.vacuous, sum.undecidable, fmt::join(parts, "; "));
  }
}

void print_probes(const report::Audit& audit) {
  fmt::print("\n{:7}  {:27}  {:22}  {:18}  inputs\n", "", "probe", "measured", "allowed");
  for (const report::Probe& probe : audit.probes) {
    fmt::print("{}  {:27}  ",
               painted(probe.status, fmt::format("{:7}", report::status_name(probe.status))),
               probe.name);
    if (!report::was_checked(probe.status)) {
      fmt::print("{}\n", printable(probe.note));
      continue;
    }
    fmt::print("{:22}  {:18}  {}{}\n", probe.measured, probe.allowed, probe.inputs,
               probe.sampled ? " (sampled)" : "");
    if (probe.status == Status::fail) fmt::print("{:11}{}\n", "", printable(probe.note));
  }
  fmt::print("\nThe device loads {}.\n", printable(audit.loaded_code));
}

/// Each reason once, with the checks that it touches.
void print_omissions(const report::Report& report) {
  std::map<std::string, std::vector<std::string>> omissions;
  for (const report::Result& result : report.results) {
    const std::string label = report::property_label(result);
    if (result.status == Status::skipped)
      omissions[fmt::format("skipped      {}: {}", label, result.reason)].push_back(result.op);
    if (result.status == Status::waived)
      omissions[fmt::format("waived       {}: {}", label, report::cause_of(result))].push_back(
          result.op);
    for (const std::string& part : result.not_checked) {
      const bool is_count = std::isdigit(static_cast<unsigned char>(part[0])) != 0;
      omissions[is_count ? "not checked  some cases" + part.substr(part.find(':'))
                         : fmt::format("not checked  {}: {}", label, part)]
          .push_back(result.op);
    }
  }
  if (!omissions.empty() || !report.environment.left_out.empty()) fmt::print("\n");
  for (const std::string& part : report.environment.left_out)
    fmt::print("{}\n", painted(Status::skipped, printable("not checked  " + part)));
  for (const auto& [line, touched] : omissions) {
    const std::set<std::string> ops(touched.begin(), touched.end());
    fmt::print("{} ({})\n", painted(Status::skipped, printable(line)),
               ops.size() > 4 ? count_of(std::ssize(ops), "operator")
                              : fmt::format("{}", fmt::join(ops, ", ")));
  }
}

void print_shared_failures(const report::Report& report) {
  const char* gap = "\n";
  for (const std::vector<const report::Result*>& group : report::failures_by_cause(report)) {
    if (group.size() < 2) continue;
    std::vector<std::string> labels;
    labels.reserve(group.size());
    for (const report::Result* result : group) labels.push_back(report::property_label(*result));
    fmt::print("{}shown once   {} fails alike under {}\n", std::exchange(gap, ""),
               printable(group[0]->op), fmt::join(labels, ", "));
  }
}

/// Each reason once, with the checks that it stopped.
void print_errors(const report::Report& report) {
  std::map<std::string, std::vector<std::string>> errors;
  for (const report::Result& result : report.results) {
    if (result.status == Status::error) errors[result.reason].push_back(report::name_of(result));
  }
  for (const auto& [reason, checks] : errors) {
    print_error(fmt::format("{} ({})", reason,
                            checks.size() > 2 ? count_of(std::ssize(checks), "check")
                                              : fmt::format("{}", fmt::join(checks, ", "))));
  }
}

}  // namespace

void print_start(const device::Info& device, const properties::Settings& settings) {
  device_in_use = device.name;
  fmt::print("Checking on {} ({}), {} profile, seed {}\n", device.name,
             device.is_emulated() ? "the PTX emulator" : device.gpu, settings.profile.name,
             settings.seed);
  std::fflush(stdout);
}

campaigns::CheckObserver terminal_observer() {
  campaigns::CheckObserver observer;
  if (is_terminal()) observer.progress = show_progress;
  observer.finished = [shown = std::set<std::string>()](const report::Result& result) mutable {
    if (result.status == Status::fail && result.counterexample &&
        shown.insert(report::failure_key(result)).second)
      print_failure(result, device_in_use);
  };
  return observer;
}

void print_failure(const report::Result& result, const std::string& device) {
  const report::Counterexample& found = *result.counterexample;
  clear_progress();
  fmt::print("\n{} {}", painted(Status::fail, "FAIL"), printable(report::name_of(result)));
  if (!found.sizes.empty()) fmt::print(": {}", to_string(found.sizes));
  if (!device.empty()) fmt::print(" on {}", device);
  if (!found.shrunk_from.empty() && found.shrunk_from != found.sizes)
    fmt::print(" (shrunk from {})", to_string(found.shrunk_from));
  fmt::print("\n  {}\n", printable(found.failure.summary));
  for (const std::string& line : report::aligned(report::lines_of(found)))
    fmt::print("  {}\n", printable(line));
  if (!found.replay.empty()) fmt::print("  replay  {}\n", printable(found.replay));
  std::fflush(stdout);
}

void print_tolerances(const Contract& contract) {
  for (const std::string& line : campaigns::tolerances_of(contract))
    fmt::print("{}\n", painted(Status::skipped, printable("not checked  " + line)));
}

void print_summary(const report::Report& report) {
  clear_progress();
  if (!report.results.empty()) print_table(report);
  print_shared_failures(report);
  print_omissions(report);
  if (report.audit) print_probes(*report.audit);
  const report::Headline headline = report::headline_of(report);
  const int status = report::exit_status(report);
  fmt::print("\n{}. {}\n",
             painted(status == 0   ? Status::pass
                     : status == 1 ? Status::fail
                                   : Status::error,
                     std::string(headline.verdict)),
             headline.counts);
  std::fflush(stdout);

  if (report.complete) print_errors(report);
  std::set<std::string> errors;
  const report::Audit audit = report.audit.value_or(report::Audit());
  for (const report::Probe& probe : audit.probes) {
    if (probe.status == Status::error) errors.insert(probe.name + ": " + probe.note);
  }
  if (!report.complete) errors.emplace("the run was interrupted");
  if (status == 3 && errors.empty() && report.mutation && report.mutation->score.mutants == 0)
    errors.emplace("no mutant was tried");
  const std::vector<std::string> unchecked = report::unchecked_operators(report);
  if (status == 3 && errors.empty() && !unchecked.empty())
    errors.insert(fmt::format("nothing was checked of {}", fmt::join(unchecked, ", ")));
  for (const std::string& error : errors) print_error(error);
}

void print_error(std::string_view message) {
  clear_progress();
  std::fflush(stdout);
  std::fputs(fmt::format("warpcheck: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace warpcheck::cli
