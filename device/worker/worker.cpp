#include "device/worker/worker.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "support/spawn.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

std::vector<std::string> command_for(const Options& options) {
  std::vector<std::string> command = options.wrapper;
  command.insert(command.end(), options.worker.begin(), options.worker.end());
  if (!options.worker.empty()) return command;
  // The link still names this program after a rebuild has replaced its file.
  command.push_back(command.empty() ? "/proc/self/exe"
                                    : std::filesystem::read_symlink("/proc/self/exe").string());
  return command;
}

void rethrow(const Refusal& refusal) {
  switch (refusal.kind) {
    case Refusal::Kind::none:
      return;
    case Refusal::Kind::input:
      throw InputError(refusal.message);
    case Refusal::Kind::contract:
      throw ContractError(refusal.message);
    case Refusal::Kind::cannot_check:
      throw CannotCheck(refusal.message);
    case Refusal::Kind::no_gpu:
      throw NoGpu(refusal.message);
  }
}

std::string last_line(std::string text) {
  text.erase(text.find_last_not_of('\n') + 1);
  return printable(text.substr(text.rfind('\n') + 1, 300));
}

std::string ending_of(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("crashed with SIG{} ({})", ::sigabbrev_np(WTERMSIG(status)),
                     ::sigdescr_np(WTERMSIG(status)));
}

}  // namespace

Worker::Process::Process(const Options& options)
    : output(::memfd_create("warpcheck-worker", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (output < 0 || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw CannotCheck(fmt::format("cannot start a worker: {}", std::strerror(errno)));
  }
  socket = ends[0];
  ::fcntl(output, F_SETFL, O_APPEND);

  std::vector<std::string> command = command_for(options);
  std::vector<std::string> settings = options.environment;
  settings.push_back(fmt::format("{}={}", kWorkerVariable, kWorkerSocket));
  const std::vector<std::string> environment = environment_with(settings);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, ends[1], kWorkerSocket);
  // In a group of its own, a worker does not mistake the user's Ctrl-C for a crash.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = ::posix_spawnp(&id, command[0].c_str(), &files, &attributes,
                                   c_strings(command).data(), c_strings(environment).data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  ::close(ends[1]);
  if (error == 0) return;
  ::close(socket);
  ::close(output);
  throw CannotCheck(fmt::format("cannot start {}: {}", command[0], std::strerror(error)));
}

Worker::Process::~Process() {
  if (id > 0) ::kill(-id, SIGKILL);
  reap();
  ::close(socket);
  ::close(output);
}

int Worker::Process::reap() {
  // What it has started goes with it.
  if (siginfo_t ended{}; id > 0 && ::waitid(P_PID, id, &ended, WEXITED | WNOWAIT) == 0)
    ::kill(-id, SIGKILL);
  int status = 0;
  while (id > 0 && ::waitpid(id, &status, 0) < 0 && errno == EINTR) continue;
  id = -1;
  return status;
}

Worker::Worker(const Catalogue& catalogue, const Options& options, const std::stop_token& stop)
    : process_(options), channel_(process_.socket), is_wrapped_(!options.wrapper.empty()) {
  channel_.stop_on(stop);
  channel_.watch(process_.id);
  std::uint64_t version = 0;
  if (channel_.receive(version) && version != kWireVersion)
    throw CannotCheck("the worker's program was built with another version of warpcheck");
  Hello hello;
  if (!channel_.send(options, to_send(catalogue)) || !channel_.receive(hello)) {
    const int status = process_.reap();
    const std::string ending = WIFEXITED(status) && WEXITSTATUS(status) == kHungStatus
                                   ? fmt::format("hung for {:g} s", options.load_seconds)
                                   : ending_of(status);
    const std::string printed = take_output(process_.output), said = last_line(printed);
    throw WorkerFailed(fmt::format("a worker {} while it loaded the implementation{}{}", ending,
                                   said.empty() ? "" : ": ", said),
                       printed);
  }
  rethrow(hello.refusal);
  info_ = std::move(hello.info);
  queues_ = options.queues_on(info_);
  if (!queues_ && !info_.is_emulated()) channel_.stay_awake();
}

std::string Worker::retire() {
  usable_ = false;
  ::shutdown(process_.socket, SHUT_RDWR);
  siginfo_t ended{};
  for (int tick = 0; tick < 1000 && ended.si_pid == 0; ++tick) {
    if (::waitid(P_PID, process_.id, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) break;
    ::usleep(10'000);
  }
  return take_output(process_.output);
}

std::optional<Outcome> Worker::run(const Case& test, Timeout timeout, Experiment* experiment,
                                   const std::stop_token& stop) {
  std::unique_lock sending(sending_);
  const std::uint64_t ticket = sent_++;
  // If this fails, so does the reply.
  channel_.send(test, timeout, experiment != nullptr ? std::optional(*experiment) : std::nullopt);
  sending.unlock();

  std::unique_lock receiving(receiving_);
  turn_.wait(receiving, [&] { return answered_ == ticket; });
  // The next in line cannot go on before the lock is released, however this one ends.
  ++answered_;
  turn_.notify_all();
  if (!usable_) return std::nullopt;
  return receive_outcome(experiment, stop);
}

std::optional<Outcome> Worker::receive_outcome(Experiment* experiment,
                                               const std::stop_token& stop) {
  channel_.stop_on(stop);
  Reply reply;
  bool has_replied = false;
  try {
    has_replied = channel_.receive(reply);
  } catch (...) {
    usable_ = false;
    throw;
  }
  usable_ = has_replied && !reply.retires;
  if (!has_replied) return outcome_of_its_end(stop);
  if (reply.must_run_again) return std::nullopt;
  rethrow(reply.refusal);
  if (experiment != nullptr) *experiment = std::move(*reply.experiment);
  if (queues_) return std::move(reply.outcome);
  // A wrapper may not have finished describing the fault.
  reply.outcome.printed += reply.retires && is_wrapped_ ? retire() : take_output(process_.output);
  return std::move(reply.outcome);
}

Outcome Worker::outcome_of_its_end(const std::stop_token& stop) {
  const int status = process_.reap();
  // Whoever stopped the run, or ran out of memory, may have reached the worker first.
  if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM)) {
    if (stop.stop_requested()) throw Interrupted{};
    throw CannotCheck("a worker was killed from outside, perhaps for want of memory");
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == kStalledStatus)
    throw CannotCheck("the device has not answered for ten minutes");
  Outcome outcome{.printed = take_output(process_.output)};
  outcome.fault = WIFEXITED(status) && WEXITSTATUS(status) == kHungStatus
                      ? Failure::of(Failure::Kind::hang,
                                    "the call did not finish: an endless loop or a deadlock")
                      : Failure::of(Failure::Kind::crash, "the launcher " + ending_of(status));
  if (!outcome.printed.empty())
    outcome.fault->notes.push_back({"said", last_line(outcome.printed)});
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV)
    outcome.fault->notes.push_back({"hint", "does it read device memory on the host?"});
  return outcome;
}

Timing Worker::time(const Case& test, const std::stop_token& stop) {
  channel_.stop_on(stop);
  Refusal refusal;
  Timing timing;
  usable_ = false;
  if (!channel_.send(test) || !channel_.receive(refusal, timing))
    throw CannotCheck("a worker " + ending_of(process_.reap()) + " while it timed " + test.op);
  rethrow(refusal);
  usable_ = true;
  return timing;
}

}  // namespace warpcheck::device
