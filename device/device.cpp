#include "device/device.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "device/worker/worker.hpp"
#include "emulator/target.hpp"
#include "support/heap.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

std::atomic<bool> interruption{false};

using Clock = std::chrono::steady_clock;

/// Contexts take turns on a GPU, and a switch costs more than most cases. So cases queue for one
/// worker, and the others serve only while it is held up by a long case or a restart.
constexpr int kMostGpuWorkers = 4, kLongestQueue = 4;
constexpr std::chrono::milliseconds kHeldUp{10};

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
  std::string targets;
  for (int k = 0; k < std::ssize(emu::kTargets); ++k) {
    const std::string name = fmt::format("emu:{}", emu::kTargets[k].name);
    if (text == name) return {Kind::emu, k};
    targets += name + ", ";
  }
  if (text == "cuda") return {Kind::cuda};
  Options options{Kind::cuda};
  const char* end = text.data() + text.size();
  if (text.starts_with("cuda:")) {
    const auto [rest, error] = std::from_chars(text.data() + 5, end, options.ordinal);
    if (error == std::errc() && rest == end && options.ordinal >= 0) return options;
  }
  throw InputError(fmt::format("unknown device '{}'; it is auto, emu, {}cuda or cuda:N",
                               printable(text), targets));
}

bool Options::queues_on(const Info& device) const {
  return queueing == Queueing::always || (queueing == Queueing::on_a_gpu && !device.is_emulated());
}

bool Info::has(const std::string& op) const {
  return std::ranges::find(operators, op) != operators.end();
}

Device::Device(Options options, int jobs) : options_(std::move(options)) {
  keep_freed_memory();
  if (jobs == 1 || !options_.wrapper.empty()) options_.queueing = Options::Queueing::never;
  seats_.push_back({std::make_shared<Worker>(options_)});
  info_ = seats_[0].worker->info();
  options_.kind = info_.is_emulated() ? Options::Kind::emu : Options::Kind::cuda;
  seats_.resize(info_.is_emulated() ? jobs : std::min(jobs, kMostGpuWorkers));
}

Device::~Device() = default;

Timing Device::time(const Case& test) {
  Options timing = options_;
  timing.times = true;
  if (!timer_ || !timer_->usable()) timer_ = std::make_unique<Worker>(timing);
  const CardLock card(options_.ordinal);
  return timer_->time(test);
}

Device::Seat* Device::seat_for_a_case() {
  for (Seat& seat : seats_) {
    if (seat.cases == 0) return &seat;
    if (options_.queues_on(info_) && seat.worker && Clock::now() - seat.moved < kHeldUp)
      return seat.cases < kLongestQueue ? &seat : nullptr;
  }
  return nullptr;
}

/// A place for one case with one worker.
class Device::Loan {
 public:
  explicit Loan(Device& device) : device_(device) {
    std::unique_lock lock(device.mutex_);
    while ((seat_ = device.seat_for_a_case()) == nullptr) device.returned_.wait_for(lock, kHeldUp);
    if (seat_->cases++ == 0) seat_->moved = Clock::now();
    worker_ = seat_->worker;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() {
    std::unique_lock lock(device_.mutex_);
    if (worker_ && !worker_->usable()) {
      seat_->worker.reset();
      lock.unlock();
      worker_.reset();  // Its memory is free before another takes the seat.
      lock.lock();
    }
    --seat_->cases;
    seat_->moved = Clock::now();
    device_.returned_.notify_one();
  }

  Worker& worker() {
    if (worker_) return *worker_;
    worker_ = std::make_shared<Worker>(device_.options_);
    const std::lock_guard lock(device_.mutex_);
    return *(seat_->worker = worker_);
  }

 private:
  Device& device_;
  Seat* seat_ = nullptr;
  std::shared_ptr<Worker> worker_;
};

std::string Device::retire_workers() {
  std::vector<std::shared_ptr<Worker>> retiring;
  std::unique_lock lock(mutex_);
  for (Seat& seat : seats_) {
    if (seat.worker && seat.cases == 0) retiring.push_back(std::move(seat.worker));
  }
  lock.unlock();
  std::string printed;
  for (const std::shared_ptr<Worker>& worker : retiring) printed += worker->retire();
  return printed;
}

Outcome Device::run(const Case& test, Patience patience, Experiment* experiment) {
  std::optional<CardLock> card;
  if (test.stretch && !info_.is_emulated()) card.emplace(options_.ordinal);
  for (;;) {
    if (interrupted()) throw Interrupted{};
    if (std::optional<Outcome> outcome = Loan(*this).worker().run(test, patience, experiment))
      return std::move(*outcome);
  }
}

}  // namespace warpcheck::device
