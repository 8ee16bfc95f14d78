// What every command that runs cases does before and after.

#include <fmt/core.h>
#include <semaphore.h>

#include <csignal>
#include <thread>

#include "report/folder.hpp"
#include "report/summary.hpp"
#include "report/write.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"

namespace warpcheck::cli {
namespace {

std::stop_source interruption;
sem_t signalled;
std::optional<report::FolderClaim> claim;

/// A handler may post a semaphore, but may not run a stop token's callbacks.
void stop_on_signals() {
  ::sem_init(&signalled, 0, 0);
  std::thread([source = interruption] {
    while (::sem_wait(&signalled) != 0) continue;
    source.request_stop();
  }).detach();
  struct sigaction action{};
  action.sa_handler = [](int) { ::sem_post(&signalled); };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  // Under nohup a hang-up must stay ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);
}

}  // namespace

device::Device open_device(device::Options options, int jobs) {
  return {default_catalogue(), std::move(options), jobs, interruption.get_token()};
}

std::stop_token claim_run(const Flags& flags) {
  if (!flags.report.empty() && !claim.emplace(flags.report, "*", flags.corpus).is_held())
    throw InputError(printable(flags.report) + ": another run is writing its report there");
  stop_on_signals();
  return interruption.get_token();
}

device::Device start_run(const Flags& flags, int jobs) {
  claim_run(flags);
  std::signal(SIGXFSZ, SIG_IGN);  // A file that is too large is then an error like a full disk.
  return open_device(device_options_from(flags), jobs);
}

int finish_run(const Flags& flags, report::Report report) {
  report.environment.command = flags.command_line;
  print_summary(report);
  if (!flags.report.empty()) {
    report::write_report(report, flags.report);
    fmt::print("Report: {}\n",
               printable((std::filesystem::path(flags.report) / "report.html").string()));
  }
  const int status = report::exit_status(report);
  return status == kNotChecked && report::is_all_skipped(report) ? flags.skip_status : status;
}

}  // namespace warpcheck::cli
