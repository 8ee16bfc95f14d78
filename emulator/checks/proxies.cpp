#include "emulator/checks/proxies.hpp"

#include <fmt/core.h>

#include "emulator/tensor_map.hpp"

namespace warpcheck::emu {

void ProxyFences::start_launch() {
  fences_.clear();
  search_ = {};
}

void ProxyFences::note(const Warp& warp, const Instruction& fence, Mask lanes) {
  Ordering& ordering = state_.ordering;
  ordering.tick();
  const Ordering::BlockState& block = ordering.of(warp.block);
  fences_.push_back({state_.stamp(warp, fence, 0, false), lanes, fence.modes.space,
                     block.last_barrier, block.synced[warp.index].all,
                     ordering.known_to(warp, lanes)});
}

bool ProxyFences::lies_between(const Fence& fence, const Stamp& store, const Stamp& read,
                               const Block& reader, Space space) {
  if (fence.first_lane.time <= store.time ||
      (fence.space != Space::generic && fence.space != space))
    return false;
  const auto is_in_its_warp = [&](const Stamp& stamp) {
    return stamp.block == fence.first_lane.block &&
           stamp.thread() / kLanes == fence.first_lane.thread() / kLanes;
  };
  const auto has_run_it = [&](const Stamp& stamp) {
    return is_in_its_warp(stamp) && has_lane(fence.lanes, stamp.thread() % kLanes);
  };
  const bool follows_store =
      has_run_it(store) || (is_in_its_warp(store) && store.time < fence.last_meeting) ||
      (store.block == fence.first_lane.block && store.time < fence.last_barrier) ||
      search_.covers(state_.ordering.knowledge(), fence.known, store);
  if (!follows_store) return false;
  if (has_run_it(read)) return true;
  Stamp stamp = fence.first_lane;
  stamp.site += has_run_it(store) ? store.thread() % kLanes : first_lane(fence.lanes);
  return state_.ordering.precedes(stamp, reader, read.thread());
}

void ProxyFences::check(const Stamp& store, const Stamp& read, const Block& reader,
                        const Buffer& buffer, Address address) {
  // That spares `cp.async` too, which Triton and CUTLASS never fence.
  if (state_.reports.code_of(store)->modes.asynchronous) return;
  const auto orders = [&](const Fence& fence) {
    return lies_between(fence, store, read, reader, buffer.space);
  };
  if (last_found_ < fences_.size() && orders(fences_[last_found_])) return;
  if (state_.reports.has(store, read)) return;
  const auto later = std::ranges::upper_bound(
      fences_, store.time, {}, [](const Fence& fence) { return fence.first_lane.time; });
  const auto found = std::find_if(later, fences_.end(), orders);
  if (found != fences_.end()) {
    last_found_ = found - fences_.begin();
    return;
  }
  state_.reports.add(store, read, address, [&] {
    return fmt::format(
        "a race on {}: no fence.proxy.async lies between a write and an asynchronous read",
        buffer.element_at(address));
  });
}

void ProxyFences::note_acquired(const Warp& warp, Address map) {
  acquired_[warp.block][map] = state_.ordering.tick();
}

void ProxyFences::check_map(const Stamp& use, const Block& user, const Buffer& buffer,
                            Address map) {
  if (buffer.space != Space::global) return;
  const u32 acquired = acquired_[user][map];
  state_.global.visit(map, sizeof(TensorMap), [&](const Cell& cell, Address address) {
    const Stamp& store = cell.last_store();
    if (store.time == 0 || store.time < acquired) return;
    state_.reports.add(store, use, address, [&] {
      return fmt::format(
          "the tensor map at {} is used with no fence.proxy.tensormap that acquires "
          "what the kernel has written there",
          buffer.element_at(map));
    });
  });
}

}  // namespace warpcheck::emu
