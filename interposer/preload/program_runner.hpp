#pragma once

#include <deque>

#include "interposer/emulated_gpu.hpp"
#include "interposer/preload/event_log.hpp"
#include "interposer/preload/pending_work.hpp"

namespace warpcheck::interposer {

/// Runs a whole program's work with every check on, and goes on wherever a card would.
class ProgramRunner final : public Runner {
 public:
  ProgramRunner(const emu::Target& target, std::uint64_t schedule, std::uint32_t jobs)
      : gpu_(target, *this), schedule_(schedule), jobs_(jobs) {}

  EmulatedGpu& gpu() { return gpu_; }
  void finish() { log_.flush(); }

  bool owns_device() const override { return true; }
  void admit(Work& work) override;
  void run(const Work& work, Timeline& timeline) override;
  void host_has_waited(const Clock& done) override;
  void refuse(const std::string& reason) override;
  emu::Region next_region(std::size_t bytes) override;
  void allocated(emu::Address start) override;
  void freed(emu::Address start) override;

 private:
  struct History {
    std::shared_ptr<const Origin> allocated, freed;
  };
  using Notes = decltype(RunEvent::notes);

  void stop(const Work& work, const emu::Finding& finding);
  void report(const Work& work, emu::Finding finding, const PendingWork::Access* other = nullptr);
  void report_race(const Work& work, const PendingWork::Race& race);
  void note_allocation(emu::Address address, Notes& notes) const;
  bool signals_the_host(const emu::Footprint& footprint) const;
  void print();

  EmulatedGpu gpu_;
  std::uint64_t schedule_;
  std::uint32_t jobs_;
  EventLog log_;
  PendingWork pending_;
  std::map<emu::Address, History> histories_;
  std::deque<emu::Address> freed_;
  std::int64_t allocations_ = 0;
  cudaError_t fault_ = cudaSuccess;  ///< The host hears of it when it next waits.
  bool has_refused_ = false;
};

}  // namespace warpcheck::interposer
