#include "emulator/run/block.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "emulator/run/cluster.hpp"
#include "emulator/run/deadlock.hpp"
#include "emulator/run/launch.hpp"

namespace warpcheck::emu {
namespace {

constexpr u64 kEndlessSlice = ~u64{0} / 2;
constexpr u64 kLongestAdversarialSlice = 200;

}  // namespace

void Block::prepare_for_launch() {
  warp_count_ = (launch.threads_per_block + kLanes - 1) / kLanes;
  while (warps_.size() < warp_count_) {
    warps_.push_back(std::make_unique<Warp>(launch, *this, warps_.size()));
  }
  order_.resize(warp_count_);
  std::iota(order_.begin(), order_.end(), 0);

  const auto& [grid, block, dynamic_bytes, asked] = launch.shape;
  const Dim3 group = launch.cluster_size;
  u32 id = kBlockSizeX;
  for (const u64 size :
       std::array<u64, 17>{block.x, block.y, block.z, grid.x, grid.y, grid.z, dynamic_bytes,
                           launch.options.grid_barrier >> 32, launch.options.grid_barrier, group.x,
                           group.y, group.z, grid.x / group.x, grid.y / group.y, grid.z / group.z,
                           group.volume(), asked ? 1U : 0U}) {
    ids[id++].lanes.fill(size);
  }
  lay_out_memory();
  for (const auto& warp : warps()) warp->prepare_for_launch();
}

void Block::lay_out_memory() {
  static const Region kStacks{.name = "local memory"};
  const u64 stack_bytes = u64{launch.program->stack_bytes} * launch.threads_per_block;
  u64 total = round_up(stack_bytes, 16);
  for (const Region& variable : launch.shared_variables) total += round_up(variable.bytes, 16);
  if (memory_.size() <= 2 * total) memory_ = Pages(2 * total + 1);
  u8* next = memory_.data();
  const auto take = [&](Address base, u64 bytes, Space space, const Region& name) {
    u8* const data = std::exchange(next, next + round_up(bytes, 16));
    return Buffer{base, bytes, data, data + total, space, Role::scratch, &name};
  };
  stacks = take(kLocalWindow, stack_bytes, Space::local, kStacks);
  shared_.clear();
  for (const Region& variable : launch.shared_variables) {
    shared_.push_back(take(kSharedWindow + launch.program->shared_addresses[shared_.size()],
                           variable.bytes, Space::shared, variable));
    shared_.back().owner = this;
  }
}

void Block::take_place_in_cluster() {
  const Dim3 size = launch.cluster_size;
  const auto place = coordinates(index, launch.shape.grid), within = coordinates(rank, size);
  const std::array extents{size.x, size.y, size.z};
  for (u32 axis = 0; axis < 3; ++axis) {
    ids[kClusterX + axis].lanes.fill(place[axis] / extents[axis]);
    ids[kInClusterX + axis].lanes.fill(within[axis]);
  }
  ids[kClusterRank].lanes.fill(rank);
  tagged_ = shared_;
  for (Buffer& buffer : tagged_) buffer.base += buffer.tag = rank_tag(rank);
  is_gone = false;
}

void Block::start(u64 block_index) {
  index = block_index;
  u32 id = kBlockX;
  for (const u32 coordinate : coordinates(index, launch.shape.grid))
    ids[id++].lanes.fill(coordinate);
  for (const Buffer& buffer : shared_) poison(buffer, 0, buffer.bytes);
  if (launch.program->reserved_shared != 0) {  // Its barriers are made to work from any value.
    const Buffer& reserved = shared_[launch.program->reserved_shared];
    std::memset(reserved.data, 0, reserved.bytes);
    std::memset(reserved.defined, 0xff, reserved.bytes);
  }
  for (const u32 barrier : LanesOf{barriers_in_use_}) barriers[barrier] = {};
  barriers_in_use_ = 0;
  polled = false;
  if (!mbarriers.empty()) mbarriers.clear();
  if (cluster) take_place_in_cluster();
  live_warps_ = low_bits(warp_count_);
  for (const auto& warp : warps()) warp->start();
  for (Observer* observer : launch.observers) observer->block_started(*this);
}

void Block::poison(const Buffer& buffer, u64 offset, u64 bytes) const {
  // A NaN as f16, bf16, f32 and f64.
  const u64 pattern = Random(launch.options.schedule).next() | 0x7ff8'7ff8'7ff8'7ff8;
  u8* const data = buffer.data + offset;
  const u64 whole = bytes & ~u64{7};
  for (u64 at = 0; at < whole; at += 8) std::memcpy(data + at, &pattern, 8);
  std::memcpy(data + whole, &pattern, bytes - whole);
  std::memset(buffer.defined + offset, 0, bytes);
}

Buffer* Block::find(Address address) {
  if (Buffer* const global = launch.memory.find(address)) return global;
  if (window_of(address) == window_of(kLocalWindow)) return &stacks;
  if (window_of(address) == window_of(kParameterWindow)) return &launch.parameters;
  if (cluster) return (address - kSharedWindow) >> 32 == 0 ? find_packed(address) : nullptr;
  const u64 variable = (address - kSharedWindow) >> kSharedVariableBits;
  return variable < shared_.size() ? &shared_[variable] : nullptr;
}

/// The nearest variable.
Buffer* Block::find_packed(u32 address) {
  const u32 tag = address >> kRankShift;
  if (tag > cluster->blocks.size()) return nullptr;
  const auto distance = [&](const Buffer& buffer) -> u64 {
    const auto start = static_cast<u32>(buffer.base);
    if (address < start) return start - address;
    return address - start < buffer.bytes ? 0 : address - start - buffer.bytes + 1;
  };
  return &*std::ranges::min_element(tag == 0 ? shared_ : cluster->blocks[tag - 1]->tagged_, {},
                                    distance);
}

bool Block::run_round() {
  if (launch.is_adversarial()) launch.shuffle(order_);
  bool ran = false;
  for (const u32 next : order_) {
    Warp& warp = *warps_[next];
    if (cluster && launch.is_adversarial()) cluster->land_some(warp);
    if (!warp.can_run()) continue;
    warp.run(launch.is_adversarial() ? launch.random.below(kLongestAdversarialSlice)
                                     : kEndlessSlice);
    ran = true;
  }
  if (cluster ? cluster->has_exited() : has_exited()) return true;
  if (!ran && !(cluster && cluster->can_run())) report_deadlock(*this);
  polled |= !ran;
  return false;
}

void Block::arrive(Warp& warp, const Instruction& instruction, Mask lanes, u32 barrier) {
  barriers_in_use_ |= lane_bit(barrier);
  barriers[barrier].arrivals.push_back({&warp, &instruction, lanes});
  barriers[barrier].arrived[warp.index] |= lanes;
  open_if_complete(warp, barrier);
}

void Block::note_exit(Warp& warp, const Instruction& instruction, Mask lanes) {
  ++launch.progress;
  if (warp.live == 0) live_warps_ &= ~lane_bit(warp.index);
  for (const u32 barrier : LanesOf{barriers_in_use_}) open_if_complete(warp, barrier);
  if (!cluster || warp.live != 0) return;
  last_exit = warp.event(instruction, first_lane(lanes));
  cluster->note_exit(*this);
}

// A card counts warps: one has arrived when all its lanes that have not exited have.
void Block::open_if_complete(Warp& warp, u32 barrier) {
  Barrier& state = barriers[barrier];
  const Mask arrived = state.arrived[warp.index];
  if (arrived != 0 && (warp.live & ~arrived) == 0) state.complete_warps |= lane_bit(warp.index);
  const bool complete =
      state.expected_threads == 0
          ? (live_warps_ & ~state.complete_warps) == 0
          : std::popcount(state.complete_warps) * kLanes >= state.expected_threads;
  if (!complete || state.complete_warps == 0) return;

  for (Observer* observer : launch.observers) observer->barrier_opened(*this, barrier);
  std::erase_if(state.arrivals, [&](const Barrier::Arrival& arrival) {
    if (!has_lane(state.complete_warps, arrival.warp->index)) return false;
    if (arrival.instruction->results == 0) return true;
    for (const u32 lane : LanesOf{arrival.lanes}) {
      arrival.warp->set(arrival.instruction->operands[0], lane,
                        state.reduce(state.votes, state.voters));
    }
    return true;
  });
  for (const u32 passing : LanesOf{state.complete_warps}) {
    state.arrived[passing] = 0;
    warps_[passing]->pass_barrier(barrier);
  }
  state.complete_warps = state.votes = state.voters = 0;
}

}  // namespace warpcheck::emu
