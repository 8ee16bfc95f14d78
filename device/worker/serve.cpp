#include "device/worker/serve.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <mutex>
#include <thread>

#include "device/cuda/cuda_backend.hpp"
#include "device/emulated_backend.hpp"
#include "device/executor.hpp"
#include "device/timing.hpp"
#include "device/worker/wire.hpp"
#include "interposer/busy.hpp"
#include "support/heap.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

constexpr int kTickMilliseconds = 50;

/// Ticks that the current case has left; negative between cases.
std::atomic<std::int64_t> ticks_left{-1};
std::atomic<bool> is_loading{false};

/// Or a launcher that prints without end would fill the host's memory.
void trim_output() {
  constexpr off_t kMostOutput = 1 << 20;
  if (::lseek(STDOUT_FILENO, 0, SEEK_END) < kMostOutput) return;
  const std::string last = take_output(STDOUT_FILENO);
  std::ignore = ::write(STDOUT_FILENO, last.data(), last.size());
}

/// Ends the process when warpcheck has gone, or a case is out of time. It counts ticks, not the
/// clock, so a suspended or starved machine does not look like a hang. The emulator counts
/// instructions, so its time is free.
[[noreturn]] void keep_watch() {
  constexpr int kMostStalledTicks = 600'000 / kTickMilliseconds;
  for (int stalled = 0;;) {
    pollfd parent{kWorkerSocket, POLLRDHUP, 0};
    if (::poll(&parent, 1, kTickMilliseconds) > 0) ::_exit(0);
    trim_output();
    std::int64_t left = ticks_left;
    if (left == 0) ::_exit(kHungStatus);
    // A GPU that others hold up is no fault of the kernel's.
    stalled = left > 0 && !is_in_implementation() && !is_loading ? stalled + 1 : 0;
    if (stalled == kMostStalledTicks) ::_exit(kStalledStatus);
    if (left > 0 && stalled == 0 && !interposer::Busy::is_any())
      ticks_left.compare_exchange_strong(left, left - 1);
  }
}

std::int64_t ticks_for(const Case& test, Timeout timeout, const Options& options) {
  double seconds = 1 + 1e-6 * cost_of(test);
  if (test.contract().spec().hosted) seconds *= 3;  // It may yet have modules to load.
  if (timeout == Timeout::full) seconds *= 10;
  if (test.stretch) seconds = 30;
  if (!options.wrapper.empty()) seconds *= 20;
  return std::llround(std::min(seconds, 1e6) * 1000 / kTickMilliseconds);
}

Refusal refusal_from(auto action) {
  try {
    action();
    return {};
  } catch (const ContractError& error) {
    return {Refusal::Kind::contract, error.what()};
  } catch (const NoGpu& error) {
    return {Refusal::Kind::no_gpu, error.what()};
  } catch (const InputError& error) {
    return {Refusal::Kind::input, error.what()};
  } catch (const CannotCheck& error) {
    return {Refusal::Kind::cannot_check, error.what()};
  }
}

std::unique_ptr<Backend> open_backend(const Options& options) {
  if (options.kind == Options::Kind::emu)
    return std::make_unique<EmulatedBackend>(emu::kTargets.at(options.ordinal));
  try {
    return open_cuda(options.ordinal, !options.wrapper.empty());
  } catch (const NoGpu&) {
    if (options.kind == Options::Kind::cuda) throw;
    return std::make_unique<EmulatedBackend>(emu::kTargets[0]);
  }
}

/// A call crosses the wire with only the name of its contract.
const Case& bound_to(const Catalogue& catalogue, Case& test) {
  for (Step& step : test.steps) {
    if (auto* device = std::get_if<DeviceStep>(&step)) {
      for (Call& call : device->calls) call.declared_by = &catalogue.find(call.op);
    }
  }
  return test;
}

[[noreturn]] void serve_timings(Channel& channel, const Catalogue& catalogue,
                                Implementation& implementation, Backend& backend) {
  for (Case test; channel.receive(test); test = {}) {
    Timing timing;
    const Refusal refusal = refusal_from(
        [&] { timing = time_call(bound_to(catalogue, test), implementation, backend); });
    channel.send(refusal, timing);
  }
  ::_exit(0);
}

/// The process ends when warpcheck has gone.
Request receive_request(Channel& channel) {
  Request request;
  if (!channel.receive(request.test, request.timeout, request.experiment)) ::_exit(0);
  return request;
}

/// Takes requests off the socket while earlier ones run. Their senders bound how many there are.
class Inbox {
 public:
  explicit Inbox(Channel& channel) {
    std::thread([this, &channel] {
      for (;;) add(receive_request(channel));
    }).detach();
  }

  Request take() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return !requests_.empty(); });
    Request request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

 private:
  void add(Request request) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(std::move(request));
    arrived_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Request> requests_;
};

[[noreturn]] void serve_cases(Channel& channel, const Catalogue& catalogue, const Options& options,
                              const Info& info, Implementation& implementation, Backend& backend) {
  std::optional<Inbox> inbox;
  if (options.queues_on(info)) inbox.emplace(channel);
  if (!inbox && !info.is_emulated()) channel.stay_awake();
  backend.on_refusal([&channel](const std::string& reason) {
    channel.send(Reply{.refusal = {Refusal::Kind::cannot_check, reason}, .retires = true});
    ::_exit(0);
  });
  for (;;) {
    Request request = inbox ? inbox->take() : receive_request(channel);
    Reply reply{.experiment = std::move(request.experiment)};
    backend.set_experiment(reply.experiment ? &*reply.experiment : nullptr);
    reply.refusal = refusal_from([&] {
      ticks_left = ticks_for(bound_to(catalogue, request.test), request.timeout, options);
      reply.outcome = execute(request.test, request.timeout, implementation, backend);
    });
    ticks_left = -1;
    reply.retires = !backend.usable();
    reply.must_run_again = backend.must_run_again();
    std::fflush(stdout);
    // By the time that warpcheck looks, the next case may have printed too.
    if (inbox) reply.outcome.printed += take_output(STDOUT_FILENO);
    channel.send(reply);
  }
}

}  // namespace

void serve(const Host& host) {
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::unsetenv(kWorkerVariable);
  keep_freed_memory();
  std::thread(keep_watch).detach();

  Channel channel(kWorkerSocket);
  Options options;
  std::vector<SentDeclaration> declarations;
  std::optional<Catalogue> catalogue;
  std::unique_ptr<Backend> backend;
  std::optional<Implementation> implementation;
  Hello hello;
  if (!channel.send(kWireVersion) || !channel.receive(options, declarations)) ::_exit(0);
  hello.refusal = refusal_from([&] {
    // First, since a library's constructors may use the device.
    backend = open_backend(options);
    ticks_left = std::llround(options.load_seconds * (options.wrapper.empty() ? 1 : 20) * 1000 /
                              kTickMilliseconds);
    is_loading = true;
    implementation.emplace(options.library);
    ticks_left = -1;
    is_loading = false;
    catalogue = host ? host(*backend) : declare_again(declarations);
    const std::vector<std::string> operators = implementation->find_operators(*catalogue);
    if (host)
      backend->admit_framework();
    else
      backend->admit(*implementation);
    hello.info = backend->info();
    hello.info.operators = operators;
    hello.info.program = std::filesystem::read_symlink("/proc/self/exe");
    hello.info.records_calls = !implementation->has_static_runtime();
  });
  channel.send(hello);
  if (options.times && hello.refusal.kind == Refusal::Kind::none)
    serve_timings(channel, *catalogue, *implementation, *backend);
  if (hello.refusal.kind == Refusal::Kind::none)
    serve_cases(channel, *catalogue, options, hello.info, *implementation, *backend);
  ::_exit(0);
}

}  // namespace warpcheck::device
