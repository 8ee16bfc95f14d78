// What reaches beyond a block on Hopper: a cluster's barrier and addresses, and dependent launch.

#include "emulator/footprint.hpp"
#include "emulator/isa/lanes.hpp"
#include "emulator/run/cluster.hpp"
#include "emulator/run/launch.hpp"

namespace warpcheck::emu {
namespace cluster {

void arrive(Warp& warp, const Instruction& instruction, Mask /*lanes*/) {
  warp.block.cluster->arrive(warp, instruction);
}

bool has_opened(const Warp& warp, const Instruction& /*instruction*/) {
  return warp.cluster_arrivals > warp.cluster_waits &&
         warp.block.cluster->phase >= warp.cluster_arrivals;
}

void wait(Warp& warp, const Instruction& /*instruction*/, Mask /*lanes*/) {
  warp.cluster_waits = warp.cluster_arrivals;
  for (Observer* observer : warp.launch.observers) observer->cluster_passed(warp);
}

/// A rank beyond the cluster is a fault only once the address is used.
template <typename T>
T in_block(T address, u32 rank) {
  return (address & ~T{0xff000000}) | rank_tag(std::min<u32>(rank, 2 * kLargestCluster));
}

void rank_of_address(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (const u32 lane : LanesOf{lanes}) {
    const u32 tag = static_cast<u32>(warp.get(instruction.operands[1], lane)) >> kRankShift;
    warp.set(instruction.operands[0], lane, tag == 0 ? warp.block.rank : tag - 1);
  }
}

void launch_dependents(Warp& warp, const Instruction& /*instruction*/, Mask /*lanes*/) {
  if (Footprint* const footprint = warp.launch.options.footprint)
    footprint->launches_dependents = true;
}

void wait_for_prerequisite(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  for (Observer* observer : warp.launch.observers) observer->prerequisite_awaited(warp, lanes);
}

constexpr Row kRows[] = {
    {"barrier.cluster.arrive{,.release,.relaxed}{,.aligned}",
     {"=", arrive, Kind::collective_memory}},
    {"barrier.cluster.wait{,.acquire}{,.aligned}",
     {.signature = "=", .execute = wait, .kind = Kind::collective_memory, .is_ready = has_opened}},
    {"mapa.shared::cluster.u32", simd<in_block<u32>>},
    {"mapa{,.shared::cluster}.u64", simd<in_block<u64>>},
    {"getctarank.shared::cluster.u32", {"r=r", rank_of_address}},
    {"getctarank{,.shared::cluster}.u64", {"r=l", rank_of_address}},
    {"griddepcontrol.launch_dependents", {"=", launch_dependents, Kind::effect}},
    {"griddepcontrol.wait", {"=", wait_for_prerequisite, Kind::effect}},
};

}  // namespace cluster

Rows cluster_rows() { return {.hopper = cluster::kRows}; }

}  // namespace warpcheck::emu
