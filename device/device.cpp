#include "device/device.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "device/heap.hpp"
#include "device/worker/worker.hpp"
#include "warpcheck/errors.hpp"
#include "warpcheck/text.hpp"

namespace warpcheck::device {
namespace {

std::atomic<bool> interruption{false};

/// Contexts take turns on a GPU, so more of them than this only add switching.
constexpr int kMostGpuWorkers = 4;

/// Huge cases fill the card, so they take turns with those of every other warpcheck on it.
class CardLock {
 public:
  explicit CardLock(int ordinal)
      : file_(::open(fmt::format("/tmp/warpcheck-{}-gpu{}.lock", ::getuid(), ordinal).c_str(),
                     O_CREAT | O_RDONLY | O_CLOEXEC | O_NOFOLLOW, 0600)) {
    while (file_ >= 0 && ::flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           !interrupted())
      ::usleep(5000);
  }
  CardLock(const CardLock&) = delete;
  CardLock& operator=(const CardLock&) = delete;
  ~CardLock() { ::close(file_); }

 private:
  int file_;
};

}  // namespace

void interrupt() { interruption = true; }
bool interrupted() { return interruption; }

Options Options::parse(const std::string& text) {
  if (text == "auto") return {};
  if (text == "emu") return {Kind::emu};
  if (text == "cuda") return {Kind::cuda};
  Options options{Kind::cuda};
  const char* end = text.data() + text.size();
  if (text.starts_with("cuda:")) {
    const auto [rest, error] = std::from_chars(text.data() + 5, end, options.ordinal);
    if (error == std::errc() && rest == end && options.ordinal >= 0) return options;
  }
  throw InputError(
      fmt::format("unknown device '{}'; it is auto, emu, cuda or cuda:N", printable(text)));
}

bool Info::has(const std::string& op) const {
  return std::ranges::find(operators, op) != operators.end();
}

Device::Device(Options options, int jobs) : options_(std::move(options)) {
  keep_freed_memory();
  info_ = idle_.emplace_back(std::make_unique<Worker>(options_))->info();
  options_.kind = info_.is_emulated() ? Options::Kind::emu : Options::Kind::cuda;
  unstarted_ = (info_.is_emulated() ? jobs : std::min(jobs, kMostGpuWorkers)) - 1;
}

Device::~Device() = default;

Timing Device::time(const Case& test) {
  Options timing = options_;
  timing.times = true;
  if (!timer_ || !timer_->usable()) timer_ = std::make_unique<Worker>(timing);
  const CardLock card(options_.ordinal);
  return timer_->time(test);
}

std::unique_ptr<Worker> Device::borrow() {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return !idle_.empty() || unstarted_ > 0; });
  if (idle_.empty()) {
    --unstarted_;
    return nullptr;
  }
  std::unique_ptr<Worker> worker = std::move(idle_.back());
  idle_.pop_back();
  return worker;
}

void Device::give_back(std::unique_ptr<Worker> worker) {
  if (worker && !worker->usable()) worker.reset();
  const std::lock_guard lock(mutex_);
  if (worker)
    idle_.push_back(std::move(worker));
  else
    ++unstarted_;
  returned_.notify_one();
}

std::string Device::retire_workers() {
  std::unique_lock lock(mutex_);
  const std::vector<std::unique_ptr<Worker>> retiring = std::exchange(idle_, {});
  unstarted_ += std::ssize(retiring);
  lock.unlock();
  std::string printed;
  for (const std::unique_ptr<Worker>& worker : retiring) printed += worker->retire();
  return printed;
}

Outcome Device::run(const Case& test, Patience patience, Experiment* experiment) {
  std::optional<CardLock> card;
  if (test.stretch && !info_.is_emulated()) card.emplace(options_.ordinal);
  std::unique_ptr<Worker> worker = borrow();
  try {
    if (!worker) worker = std::make_unique<Worker>(options_);
    Outcome outcome = worker->run(test, patience, experiment);
    give_back(std::move(worker));
    return outcome;
  } catch (...) {
    give_back(std::move(worker));
    throw;
  }
}

}  // namespace warpcheck::device
