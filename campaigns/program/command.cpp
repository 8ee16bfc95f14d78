#include "campaigns/program/command.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "support/spawn.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::campaigns {
namespace {

constexpr std::chrono::milliseconds kMoment{10};
constexpr int kMomentsOfGrace = 200;

/// Those whose parent has ended are ours too.
void signal_children(int signal) {
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", gone)) {
    std::string stat;
    std::getline(std::ifstream(entry.path() / "stat"), stat, '\0');
    // "PID (NAME) STATE PARENT ..."
    const std::size_t name_end = stat.rfind(')');
    if (name_end != std::string::npos && std::stoi(stat.substr(name_end + 4)) == ::getpid())
      ::kill(std::stoi(stat), signal);
  }
}

}  // namespace

Command::Command(const std::vector<std::string>& words,
                 const std::map<std::string, std::string>& variables) {
  std::vector<std::string> settings;
  settings.reserve(variables.size());
  for (const auto& [name, value] : variables) settings.push_back(fmt::format("{}={}", name, value));
  const std::vector<std::string> environment = environment_with(settings);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the status would be lost.
  if (const int error = ::posix_spawnp(&process_, words[0].c_str(), nullptr, nullptr,
                                       c_strings(words).data(), c_strings(environment).data()))
    throw InputError(fmt::format("cannot run {}: {}", printable(words[0]), std::strerror(error)));
}

Command::~Command() {
  if (!status_) stop();
}

bool Command::reap() {
  for (int status = 0;;) {
    const pid_t ended = ::waitpid(-1, &status, WNOHANG);
    if (ended == process_) status_ = status;
    if (ended <= 0) return ended == 0;
  }
}

std::optional<int> Command::poll() {
  reap();
  if (!status_) std::this_thread::sleep_for(kMoment);
  return status_;
}

bool Command::has_survivors() {
  // Helpers such as a server of compilations end soon after their parent.
  for (int k = 0; k < kMomentsOfGrace && reap(); ++k) std::this_thread::sleep_for(kMoment);
  return reap();
}

void Command::stop() {
  signal_children(SIGINT);
  for (bool is_left = has_survivors(); is_left; is_left = reap()) {
    signal_children(SIGKILL);
    std::this_thread::sleep_for(kMoment);
  }
}

}  // namespace warpcheck::campaigns
