#include "device/worker/pool.hpp"

namespace warpcheck::device {
namespace {

using Clock = std::chrono::steady_clock;

/// Contexts take turns on a GPU, and a switch costs more than most cases. So cases queue for one
/// worker, and the others serve only while it is held up by a long case or a restart.
constexpr int kMostGpuWorkers = 4, kLongestQueue = 4;
constexpr std::chrono::milliseconds kHeldUp{10};

}  // namespace

WorkerPool::WorkerPool(Catalogue catalogue, Options options, int jobs, const std::stop_token& stop)
    : catalogue_(std::move(catalogue)), options_(std::move(options)) {
  if (jobs == 1 || !options_.wrapper.empty()) options_.queueing = Options::Queueing::never;
  slots_.push_back({std::make_shared<Worker>(catalogue_, options_, stop)});
  info_ = slots_[0].worker->info();
  options_.kind = info_.is_emulated() ? Options::Kind::emu : Options::Kind::cuda;
  slots_.resize(info_.is_emulated() ? jobs : std::min(jobs, kMostGpuWorkers));
}

Worker& WorkerPool::timer(const std::stop_token& stop) {
  Options timing = options_;
  timing.times = true;
  if (!timer_ || !timer_->usable()) timer_ = std::make_unique<Worker>(catalogue_, timing, stop);
  return *timer_;
}

WorkerPool::Slot* WorkerPool::slot_for_a_case() {
  for (Slot& slot : slots_) {
    if (slot.cases == 0) return &slot;
    if (options_.queues_on(info_) && slot.worker && Clock::now() - slot.moved < kHeldUp)
      return slot.cases < kLongestQueue ? &slot : nullptr;
  }
  return nullptr;
}

WorkerPool::Lease::Lease(WorkerPool& pool) : pool_(pool) {
  std::unique_lock lock(pool.mutex_);
  while ((slot_ = pool.slot_for_a_case()) == nullptr) pool.returned_.wait_for(lock, kHeldUp);
  if (slot_->cases++ == 0) slot_->moved = Clock::now();
  worker_ = slot_->worker;
}

WorkerPool::Lease::~Lease() {
  std::unique_lock lock(pool_.mutex_);
  if (worker_ && !worker_->usable()) {
    slot_->worker.reset();
    lock.unlock();
    worker_.reset();  // Its memory is free before another takes the slot.
    lock.lock();
  }
  --slot_->cases;
  slot_->moved = Clock::now();
  pool_.returned_.notify_one();
}

Worker& WorkerPool::Lease::worker(const std::stop_token& stop) {
  if (worker_) return *worker_;
  worker_ = std::make_shared<Worker>(pool_.catalogue_, pool_.options_, stop);
  const std::lock_guard lock(pool_.mutex_);
  return *(slot_->worker = worker_);
}

std::string WorkerPool::retire_idle() {
  std::vector<std::shared_ptr<Worker>> retiring;
  std::unique_lock lock(mutex_);
  for (Slot& slot : slots_) {
    if (slot.worker && slot.cases == 0) retiring.push_back(std::move(slot.worker));
  }
  lock.unlock();
  std::string printed;
  for (const std::shared_ptr<Worker>& worker : retiring) printed += worker->retire();
  return printed;
}

}  // namespace warpcheck::device
