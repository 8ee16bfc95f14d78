// A dependent launch runs beside the kernel before it, until `griddepcontrol.wait`.

#include <fmt/core.h>

#include "emulator/checks/races.hpp"
#include "emulator/footprint.hpp"

namespace warpcheck::emu {
namespace {

class PrerequisiteCheck : public Observer {
 public:
  explicit PrerequisiteCheck(RaceState& state) : state_(state), launch_(state.launch) {}

  void launch_started() override { before_first_wait_ = 0; }
  void block_started(Block& block) override { informed_[block] = {}; }

  void prerequisite_awaited(Warp& warp, Mask lanes) override {
    if (launch_.options.prerequisite == nullptr) return;
    Ordering& ordering = state_.ordering;
    if (before_first_wait_ == 0) before_first_wait_ = ordering.now();
    informed_[warp.block][warp.index] |= lanes;
    ordering.learn(warp, lanes, ordering.with_event(0, kFinished));
  }

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    if (launch_.options.prerequisite == nullptr || access.buffer.space != Space::global) return;
    Mask& informed = informed_[warp.block][warp.index];
    for (const u32 lane : LanesOf{access.lanes & ~informed & ~access.unchanged}) {
      const Address address = access.buffer.base + access.offsets[lane];
      const Footprint::Part* const part = conflict_at(address, instruction, access);
      if (part == nullptr) continue;
      if (before_first_wait_ != 0 &&
          state_.ordering.has_heard_of(kFinished, before_first_wait_, warp.block,
                                       warp.thread_index(lane))) {
        informed |= lane_bit(lane);
        continue;
      }
      const char* const verb = access.kind == Access::Kind::read ? "read" : "write";
      launch_.report(nullptr, &instruction, [&] {
        Site earlier = *part->site;
        earlier.action = changes(*part) ? "write" : "read";
        return Finding{
            Finding::Kind::race,
            fmt::format("a race on {}: a {} comes ahead of griddepcontrol.wait, while the "
                        "kernel before may still {} it",
                        access.buffer.element_at(address), verb, earlier.action),
            {earlier, warp.site(verb, instruction, lane)},
            address};
      });
    }
  }

 private:
  /// An event that is no copy's.
  static constexpr u64 kFinished = 0;

  static bool changes(const Footprint::Part& part) {
    return part.use == Footprint::Use::write || part.use == Footprint::Use::atomic_write;
  }

  /// A kernel that never lets its dependents start has made its last read when they do.
  const Footprint::Part* conflict_at(Address address, const Instruction& instruction,
                                     const Access& access) const {
    const Footprint& earlier = *launch_.options.prerequisite;
    const auto page = earlier.pages.find(address / Footprint::kPageBytes);
    if (page == earlier.pages.end()) return nullptr;
    const bool reads_count = earlier.launches_dependents && access.kind != Access::Kind::read;
    const u64 offset = address % Footprint::kPageBytes;
    for (const Footprint::Part& part : page->second) {
      const bool both_atomic =
          part.use >= Footprint::Use::atomic_read && instruction.modes.order != Order::weak;
      if ((changes(part) || reads_count) && !both_atomic &&
          (part.bytes[offset / 64] >> offset % 64 & low_bits(access.bytes)) != 0)
        return &part;
    }
    return nullptr;
  }

  RaceState& state_;
  Launch& launch_;
  u32 before_first_wait_ = 0;
  PerBlock<std::array<Mask, kLanes>> informed_;  ///< The threads that know it to have finished.
};

}  // namespace

std::unique_ptr<Observer> make_prerequisite_check(RaceState& state) {
  return std::make_unique<PrerequisiteCheck>(state);
}

}  // namespace warpcheck::emu
