// Another block's shared memory may be used only after that block has started, and before it exits.

#include <fmt/core.h>

#include "emulator/checks/races.hpp"
#include "emulator/run/access.hpp"
#include "emulator/run/copies.hpp"

namespace warpcheck::emu {
namespace {

class LifetimeCheck : public Observer {
 public:
  explicit LifetimeCheck(RaceState& state) : state_(state) {}

  void block_started(Block& block) override { visits_[block].clear(); }

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    const Buffer& buffer = access.buffer;
    if (buffer.tag == 0 || buffer.owner == &warp.block) return;
    const u32 lane = first_lane(access.lanes);
    const Address address = buffer.base + access.offsets[lane];
    require_started(warp, instruction, lane, buffer, address);
    std::vector<Visit>& visits = visits_[*buffer.owner];
    std::erase_if(visits, [&](Visit& visit) {
      return visit.warp == &warp && (visit.lanes &= ~access.lanes) == 0;
    });
    visits.push_back({&warp, access.lanes, state_.stamp(warp, instruction, 0, false),
                      warp.cluster_arrivals + 1, &buffer, address});
  }

  void copy_issued(const Copy& copy) override {
    if (copy.to.empty()) return;
    const Buffer& buffer = *copy.to[0].buffer;
    if (buffer.tag != 0 && buffer.owner != &copy.warp->block)
      require_started(*copy.warp, *copy.instruction, copy.lane, buffer,
                      buffer.base + copy.to[0].offset);
  }

  void block_exited(Block& block) override {
    const Knowledge::Set known = state_.ordering.known_to_any(block);
    Knowledge::Search search;
    for (const Visit& visit : visits_[block]) {
      if (phases_seen_by(block) >= visit.phase) continue;
      for (const u32 lane : LanesOf{visit.lanes}) {
        Stamp stamp = visit.first_lane;
        stamp.site += lane;
        if (search.covers(state_.ordering.knowledge(), known, stamp)) continue;
        report_use_after_exit(*visit.buffer, visit.address,
                              visit.warp->event(*state_.reports.code_of(stamp), lane));
      }
    }
  }

 private:
  /// The last access of some lanes.
  struct Visit {
    const Warp* warp;
    Mask lanes;
    Stamp first_lane;
    /// The phase of the cluster's barrier that follows it. Here a relaxed arrival is enough.
    u32 phase;
    const Buffer* buffer;
    Address address;
  };

  static u32 phases_seen_by(const Block& block) {
    u32 most = 0;
    for (const auto& warp : block.warps()) most = std::max(most, warp->cluster_waits);
    return most;
  }

  void require_started(const Warp& warp, const Instruction& instruction, u32 lane,
                       const Buffer& buffer, Address address) {
    if (warp.cluster_waits != 0 || phases_seen_by(warp.block) != 0 ||
        state_.ordering.known_to(warp, lane_bit(lane)) != 0)
      return;
    state_.launch.report(&instruction, nullptr, [&] {
      return Finding{
          Finding::Kind::race,
          fmt::format("{} is used in another block, which no barrier shows to have started",
                      buffer.element_at(address)),
          {warp.site("", instruction, lane)}};
    });
  }

  RaceState& state_;
  PerBlock<std::vector<Visit>> visits_;  ///< To its shared memory.
};

}  // namespace

std::unique_ptr<Observer> make_lifetime_check(RaceState& state) {
  return std::make_unique<LifetimeCheck>(state);
}

}  // namespace warpcheck::emu
