#include "campaigns/program/program.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "campaigns/check.hpp"
#include "campaigns/program/command.hpp"
#include "campaigns/program/findings.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace warpcheck::campaigns {
namespace {

/// A folder for the run, with the file that its processes append to.
class Scratch {
 public:
  explicit Scratch(const std::filesystem::path& stand_in) {
    write_file(events(), "");
    file_.open(events());
    // The loader's lists cannot hold a path with a space or a colon, which an installation may
    // have.
    std::filesystem::create_directory(libraries());
    for (const char* name : {"libcuda.so", "libcuda.so.1", "libcudart.so", "libcudart.so.13"})
      std::filesystem::create_symlink(std::filesystem::absolute(stand_in / "libcuda.so.1"),
                                      libraries() / name);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::filesystem::path events() const { return folder_ / "events"; }
  std::filesystem::path libraries() const { return folder_ / "lib"; }

  /// Nothing until a line is whole.
  std::optional<interposer::RunEvent> next_event() {
    std::string part;
    file_.clear();
    std::getline(file_, part);
    line_ += part;
    if (file_.eof()) return std::nullopt;
    return interposer::parse_event(std::exchange(line_, {}));
  }

 private:
  std::filesystem::path folder_ = std::filesystem::absolute(temporary_folder());
  std::ifstream file_;
  std::string line_;
};

std::map<std::string, std::string> variables_for(const ProgramOptions& options,
                                                 const Scratch& scratch) {
  const auto leading = [](const char* name, const std::string& first) {
    const char* rest = std::getenv(name);
    return std::pair(name, rest == nullptr || *rest == '\0' ? first : first + ":" + rest);
  };
  return {leading("LD_PRELOAD", scratch.libraries() / "libcuda.so.1"),
          leading("LD_LIBRARY_PATH", scratch.libraries()),
          // AddressSanitizer would insist on being loaded first.
          leading("ASAN_OPTIONS", "verify_asan_link_order=0"),
          {interposer::kEventsVariable, scratch.events()},
          {interposer::kTargetVariable, std::to_string(options.target)},
          {interposer::kScheduleVariable, std::to_string(options.schedule)},
          {interposer::kJobsVariable, std::to_string(options.jobs)}};
}

report::Environment environment_for(const ProgramOptions& options) {
  report::Environment run = environment_now();
  run.device = emu::kTargets.at(options.target).device_name();
  run.architecture = "emu";
  run.seed = options.schedule;
  run.code = fmt::format("the PTX that suits {}", emu::kTargets.at(options.target).name);
  run.left_out = {"whether the results are right, and what the host does to memory"};
  return run;
}

/// As a shell gives it.
int shell_status(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

ProgramRun run_program(const ProgramOptions& options, const std::stop_token& stop) {
  if (!std::filesystem::exists(options.stand_in / "libcuda.so.1"))
    throw CannotCheck(printable(options.stand_in.string()) +
                      " lacks the library that stands in for CUDA; use the warpcheck command");
  report::Report report{environment_for(options)};
  ProgramResults results(options.waivers, report.environment);
  const auto show = [&](const report::Result* result) {
    if (result != nullptr && options.found) options.found(*result);
  };
  Scratch scratch(options.stand_in);
  if (scratch.libraries().string().find_first_of(" :") != std::string::npos)
    throw InputError("TMPDIR has a space or a colon, which the loader cannot take");
  const auto read_events = [&] {
    while (const auto event = scratch.next_event()) show(results.add(*event));
  };

  Command command(options.command, variables_for(options, scratch));
  std::optional<int> status;
  while (!stop.stop_requested() && !(status = command.poll())) read_events();
  const bool has_survivors = status && command.has_survivors();
  report.complete = status && !stop.stop_requested() && shell_status(*status) != 128 + SIGINT;
  if (!report.complete) command.stop();
  read_events();

  const int own_status = report.complete ? shell_status(*status) : 0;
  if (report.complete && has_survivors)
    report.environment.left_out.emplace_back("what the processes that outlive the command do next");
  if (report.complete && own_status == 0 && !results.has_launch() && results.is_empty())
    show(results.add_error("the command launched no kernel, so nothing was checked"));
  report.results = results.all();
  const int verdict = report::exit_status(report);
  if (own_status == 0 || (verdict != 0 && !report::is_empty_run(report))) return {report, verdict};
  // The program has said why itself, but its report must not read as a pass.
  results.add_error(fmt::format("the command ended with status {}", own_status));
  report.results = results.all();
  return {report, own_status};
}

}  // namespace warpcheck::campaigns
