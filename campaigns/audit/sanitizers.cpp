#include "campaigns/audit/sanitizers.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "campaigns/audit/probe_device.hpp"
#include "campaigns/audit/sanitizer_log.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::audit {
namespace {

using report::Status;

constexpr std::int64_t kSanitizedCases = 16;

/// On the PATH, or else in the toolkit's usual place. Empty if it is in neither.
std::string find_sanitizer() {
  const char* path = std::getenv("PATH");
  const std::string folders = fmt::format("{}:/usr/local/cuda/bin:", path == nullptr ? "" : path);
  for (std::size_t start = 0, end = 0; start < folders.size(); start = end + 1) {
    end = folders.find(':', start);
    std::string program = folders.substr(start, end - start) + "/compute-sanitizer";
    if (end > start && ::access(program.c_str(), X_OK) == 0) return program;
  }
  return "";
}

std::vector<std::string> command_for(const std::string& program, const std::string& tool) {
  // With a print limit the tool would fall silent, and later operators would seem clean.
  std::vector<std::string> command{program, "--tool", tool, "--print-limit", "0"};
  // The harness reads back padding that no kernel writes, and provokes some API errors itself.
  command.insert(command.end(), {"--check-api-memory-access", "no", "--report-api-errors", "no",
                                 "--show-backtrace", "no"});
  return command;
}

SanitizerLog log_of(const SanitizerTool& tool, std::string_view printed) {
  SanitizerLog log = read_sanitizer_log(printed);
  if (log.finding) log.finding->kind = tool.finds;
  return log;
}

/// Values are for the plain suite to judge: under a tool, outputs are not poisoned.
Verdict judge_sanitized(const SanitizerTool& tool, const Outcome& outcome, device::Device& device) {
  SanitizerLog log = log_of(tool, outcome.printed);
  const bool is_quiet = !log.finding && log.complaint.empty() && !outcome.fault;
  // The rest of what the tool has to say about this case must not reach the next one.
  if (!is_quiet) log = log_of(tool, outcome.printed + device.retire_workers());
  if (log.finding) return Verdict::failing(*log.finding);
  if (outcome.fault) return Verdict::failing(*outcome.fault);
  if (!log.complaint.empty()) throw CannotCheck("compute-sanitizer said: " + log.complaint);
  if (!outcome.not_run.empty()) return {.kind = Verdict::Kind::not_run, .reason = outcome.not_run};
  const bool launched = std::ranges::all_of(outcome.steps, [](const Outcome::StepResult& step) {
    return step.calls.empty() || step.calls.back().code == 0;
  });
  return {launched ? Verdict::Kind::pass : Verdict::Kind::declined};
}

/// A tool prints from a process of its own, so its last words may follow the last case.
void add_last_words(std::vector<report::Result>& results, const SanitizerLog& log,
                    const campaigns::CheckObserver& observer) {
  report::Result& last = results.back();
  if (last.status == Status::fail) return;
  if (log.finding) {
    last.status = Status::fail;
    last.counterexample = {.failure = *log.finding};
    if (observer.finished) observer.finished(last);
  } else if (!log.complaint.empty()) {
    for (report::Result& result : results) {
      if (result.status != Status::pass) continue;
      result.status = Status::error;
      result.reason = "compute-sanitizer said: " + log.complaint;
    }
  }
}

std::vector<report::Result> run_sanitized(const Subject& subject, const device::Options& wrapped,
                                          const SanitizerTool& tool) {
  device::Device device(subject.device.catalogue(), wrapped, 1, subject.device.stop());
  campaigns::CheckOptions options = subject.check;
  options.variant = tool.name;
  options.jobs = 1;
  options.selection.properties = {"memory"};
  options.settings.profile = properties::Profile::named("quick");
  options.settings.cases = options.settings.cases.value_or(kSanitizedCases);
  options.adjust = [&device, &tool](properties::Trial& trial) {
    trial.shrinks = false;  // Each failure costs a new worker, and seconds to attach to it.
    trial.judge = [&device, &tool](const Case& /*test*/, const Outcome& outcome) {
      return judge_sanitized(tool, outcome, device);
    };
  };
  std::vector<report::Result> results = campaigns::check(options, device, subject.observer).results;
  add_last_words(results, log_of(tool, device.retire_workers()), subject.observer);
  return results;
}

}  // namespace

Part sanitize(const Subject& subject, const SanitizerTool& tool) {
  const std::string name = fmt::format("compute-sanitizer {}", tool.name);
  if (subject.device.info().is_emulated())
    return left_out(name, Status::skipped,
                    "it needs a GPU; on emu, `memory` covers the same ground");
  const std::string program = find_sanitizer();
  if (program.empty())
    return left_out(name, Status::skipped, "it is not installed, or not on PATH");

  device::Options wrapped = subject.device.options();
  wrapped.wrapper = command_for(program, tool.name);
  const auto cannot_run = [&](bool is_unsupported, const std::string& cause) {
    return left_out(name, is_unsupported ? Status::skipped : Status::error,
                    "it cannot run here: " + cause);
  };
  try {
    const SanitizerLog log = read_sanitizer_log(
        ProbeDevice(wrapped, subject.probes, subject.device.stop()).printed_by({tool.planted}));
    if (!log.finding)
      return cannot_run(log.is_unsupported,
                        log.complaint.empty() ? "it missed a planted error" : log.complaint);
    return {{{.name = name,
              .status = Status::pass,
              .measured = "finds a planted error",
              .inputs = 1,
              .note = fmt::format("its verdicts on the kernels are `memory [{}]`", tool.name)}},
            run_sanitized(subject, wrapped, tool)};
  } catch (const device::WorkerFailed& error) {
    return cannot_run(read_sanitizer_log(error.printed).is_unsupported, error.what());
  } catch (const CannotCheck& error) {
    return cannot_run(false, error.what());
  }
}

}  // namespace warpcheck::audit
