#include "emulator/run/deadlock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "emulator/run/cluster.hpp"
#include "emulator/run/mbarrier.hpp"

namespace warpcheck::emu {
namespace {

constexpr std::size_t kMostPlaces = 4;

Mbarrier awaited_by(Warp& warp) {
  const FailedWaits& waits = warp.failed_waits;
  return {warp, *waits.instruction, waits.lane, waits.mbarrier};
}

/// The others most likely wait because of the mbarrier that lacks only bytes, or has some arrivals.
Warp* nearest_to_passing(const std::vector<Warp*>& warps) {
  const auto promise = [](Warp* warp) {
    if (!warp->is_spinning()) return 0;
    const Mbarrier::State state = awaited_by(*warp).read();
    return state.pending == 0 ? 3 : state.pending != state.expected ? 2 : 1;
  };
  Warp* const best = *std::ranges::max_element(warps, {}, promise);
  return best->is_spinning() ? best : nullptr;
}

}  // namespace

bool only_spins(const Block& block) {
  return std::ranges::all_of(
      block.warps(), [](const auto& warp) { return !warp->can_run() || warp->is_spinning(); });
}

void report_deadlock(const Block& block) {
  std::vector<Warp*> warps;
  for (const Block* peer : block.cluster ? std::vector<const Block*>(block.cluster->blocks.begin(),
                                                                     block.cluster->blocks.end())
                                         : std::vector{&block}) {
    for (const auto& warp : peer->warps()) warps.push_back(warp.get());
  }
  Finding finding{
      Finding::Kind::barrier,
      "deadlock: threads wait at a barrier or warp instruction that others never reach"};
  std::set<const Instruction*> places;
  const auto add = [&](const Warp& warp, const std::string& action, const Instruction& instruction,
                       u32 lane) {
    if (places.size() < kMostPlaces && places.insert(&instruction).second)
      finding.sites.push_back(warp.site(action, instruction, lane));
  };
  if (Warp* const first = nearest_to_passing(warps)) {
    const Mbarrier mbarrier = awaited_by(*first);
    finding.summary = fmt::format("deadlock: the mbarrier at {} waits for {}, in vain",
                                  mbarrier.name(), mbarrier.shortfall());
    if (std::optional<Site> site = mbarrier.expectation()) finding.sites.push_back(*site);
    add(*first, "waits", *first->failed_waits.instruction, first->failed_waits.lane);
  }
  for (const Warp* warp : warps) {
    if (warp->is_spinning())
      add(*warp, "waits", *warp->failed_waits.instruction, warp->failed_waits.lane);
    for (const Path& path : warp->parked()) {
      if (path.state <= Path::State::yielded) continue;
      const Instruction& instruction = block.launch.program->code[path.pc - 1];
      add(*warp, "waits in " + instruction.form->mnemonic, instruction, first_lane(path.lanes));
    }
  }
  throw Stop{std::move(finding)};
}

}  // namespace warpcheck::emu
