#include "device/device.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "device/worker/pool.hpp"

namespace warpcheck::device {
namespace {

/// Huge cases fill the card, so they take turns with those of every other warpcheck on it.
class CardLock {
 public:
  CardLock(int ordinal, const std::stop_token& stop)
      : file_(::open(fmt::format("/tmp/warpcheck-{}-gpu{}.lock", ::getuid(), ordinal).c_str(),
                     O_CREAT | O_RDONLY | O_CLOEXEC | O_NOFOLLOW, 0600)) {
    while (file_ >= 0 && ::flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           !stop.stop_requested())
      ::usleep(5000);
  }
  CardLock(const CardLock&) = delete;
  CardLock& operator=(const CardLock&) = delete;
  ~CardLock() { ::close(file_); }

 private:
  int file_;
};

}  // namespace

Device::Device(const Catalogue& catalogue, Options options, int jobs, std::stop_token stop)
    : pool_(std::make_shared<WorkerPool>(catalogue, std::move(options), jobs, stop)),
      stop_(std::move(stop)) {}

Device Device::until(std::stop_token stop) const {
  Device same = *this;
  same.stop_ = std::move(stop);
  return same;
}

const Catalogue& Device::catalogue() const { return pool_->catalogue(); }
const Info& Device::info() const { return pool_->info(); }
const Options& Device::options() const { return pool_->options(); }
std::string Device::retire_workers() { return pool_->retire_idle(); }

Timing Device::time(const Case& test) {
  Worker& timer = pool_->timer(stop_);
  const CardLock card(options().ordinal, stop_);
  return timer.time(test, stop_);
}

Outcome Device::run(const Case& test, Timeout timeout, Experiment* experiment) {
  std::optional<CardLock> card;
  if (test.stretch && !info().is_emulated()) card.emplace(options().ordinal, stop_);
  for (;;) {
    if (stop_.stop_requested()) throw Interrupted{};
    WorkerPool::Lease lease(*pool_);
    if (std::optional<Outcome> outcome = lease.worker(stop_).run(test, timeout, experiment, stop_))
      return std::move(*outcome);
  }
}

}  // namespace warpcheck::device
