// Shuffles, votes, matches and reductions. The lanes of a member mask have met when these run.

#include <algorithm>
#include <functional>

#include "emulator/isa/lanes.hpp"
#include "emulator/run/launch.hpp"

namespace warpcheck::emu {
namespace collective {

/// The lanes that take part together with one.
Mask group_of(const Warp& warp, const Instruction& instruction, Mask lanes, u32 lane) {
  return lanes & (warp.lanes<u32>(instruction.operands.back())[lane] | lane_bit(lane));
}

enum class Shuffle { up, down, butterfly, index };

/// The lane to read, or a negative number if that is outside the segment.
template <Shuffle kMode>
constexpr s32 source_lane(s32 lane, u32 operand, u32 control) {
  const auto offset = static_cast<s32>(operand & 31);
  const auto segment = static_cast<s32>(control >> 8 & 31);
  const s32 start = lane & segment;
  const s32 limit = start | (static_cast<s32>(control & 31) & ~segment);
  if (kMode == Shuffle::up) return lane - offset >= limit ? lane - offset : -1;
  const s32 source = kMode == Shuffle::down        ? lane + offset
                     : kMode == Shuffle::butterfly ? lane ^ offset
                                                   : start | (offset & ~segment);
  return source <= limit ? source : -1;
}

template <Shuffle kMode>
void shuffle(Warp& warp, const Instruction& instruction, Mask lanes) {
  const std::span<const Operand> sources = instruction.sources();
  const u32* const values = warp.lanes<u32>(sources[0]);
  const u32* const operands = warp.lanes<u32>(sources[1]);
  const u32* const controls = warp.lanes<u32>(sources[2]);
  const u32* const members = warp.lanes<u32>(sources[3]);
  alignas(Slot) u32 from[kLanes], takes_part[kLanes], results[kLanes], in_range[kLanes];
  // The gather has a loop of its own, so that the others vectorise.
#pragma GCC unroll 1
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const s32 source = source_lane<kMode>(static_cast<s32>(lane), operands[lane], controls[lane]);
    from[lane] = source >= 0 ? source : lane;
    takes_part[lane] = (lanes & (from[lane] == lane ? kAllLanes : members[lane])) >> from[lane] & 1;
    in_range[lane] = source >= 0 ? 1 : 0;
  }
  WARPCHECK_EACH_LANE(lane) results[lane] = values[from[lane]] & -takes_part[lane];
  const Mask absent = ~mask_of(takes_part);
  if (lanes == kAllLanes) {
    std::copy_n(results, kLanes, warp.lanes<u32>(instruction.operands[0]));
  } else {
    blend_lanes(warp.lanes<u32>(instruction.operands[0]), results, lanes);
  }
  if (instruction.results == 2)
    blend_lanes(warp.lanes<u32>(instruction.operands[1]), in_range, lanes);
  if ((absent & lanes) == 0) return;
  for (Observer* observer : warp.launch.observers) {
    observer->read_absent_lane(warp, instruction, absent & lanes);
  }
}

constexpr u32 vote_all(Mask yes, Mask group) { return yes == group ? 1 : 0; }
constexpr u32 vote_any(Mask yes, Mask /*group*/) { return yes != 0 ? 1 : 0; }
constexpr u32 vote_uniform(Mask yes, Mask group) { return yes == group || yes == 0 ? 1 : 0; }
constexpr u32 vote_ballot(Mask yes, Mask /*group*/) { return yes; }

template <u32 (*count)(Mask, Mask)>
void vote(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask yes = warp.where(instruction.operands[1]);
  for (const u32 lane : LanesOf{lanes}) {
    const Mask group = group_of(warp, instruction, lanes, lane);
    warp.set(instruction.operands[0], lane, count(yes & group, group));
  }
}

template <bool kAll>
void match(Warp& warp, const Instruction& instruction, Mask lanes) {
  std::array<u64, kLanes> values{};
  for (const u32 lane : LanesOf{lanes}) values[lane] = warp.get(instruction.sources()[0], lane);
  for (const u32 lane : LanesOf{lanes}) {
    const Mask group = group_of(warp, instruction, lanes, lane);
    Mask equal = 0;
    for (const u32 other : LanesOf{group})
      equal |= values[other] == values[lane] ? lane_bit(other) : 0;
    warp.set(instruction.operands[0], lane, kAll && equal != group ? 0 : equal);
    if (instruction.results == 2) warp.set(instruction.operands[1], lane, equal == group ? 1 : 0);
  }
}

template <typename T, typename Fold>
void reduce(Warp& warp, const Instruction& instruction, Mask lanes) {
  while (lanes != 0) {
    const Mask group = group_of(warp, instruction, lanes, first_lane(lanes));
    const T* const values = warp.lanes<T>(instruction.operands[1]);
    T total = values[first_lane(group)];
    for (const u32 lane : LanesOf{group & (group - 1)}) total = Fold{}(total, values[lane]);
    for (const u32 lane : LanesOf{group}) warp.set(instruction.operands[0], lane, to_bits(total));
    lanes &= ~group;
  }
}

struct Least {
  auto operator()(auto a, auto b) const { return std::min(a, b); }
};
struct Greatest {
  auto operator()(auto a, auto b) const { return std::max(a, b); }
};

void active_mask(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (const u32 lane : LanesOf{lanes}) warp.set(instruction.operands[0], lane, lanes);
}

/// The leader is the first lane of the mask.
void elect(Warp& warp, const Instruction& instruction, Mask lanes) {
  std::array<u32, kLanes> leaders;
  for (const u32 lane : LanesOf{lanes})
    leaders[lane] = first_lane(group_of(warp, instruction, lanes, lane));
  for (const u32 lane : LanesOf{lanes}) {
    warp.set(instruction.operands[0], lane, leaders[lane]);
    warp.set(instruction.operands[1], lane, leaders[lane] == lane ? 1 : 0);
  }
}

/// Meeting is all that `__syncwarp` does.
void just_meet(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}

template <Shuffle kMode>
constexpr Semantics shuffles(std::string_view signature) {
  return {signature, on_best_unit<shuffle<kMode>>, Kind::collective};
}

constexpr Row kRows[] = {
    {"shfl.sync.up.b32", shuffles<Shuffle::up>("r=rrrw")},
    {"shfl.sync.up.b32", shuffles<Shuffle::up>("rp=rrrw")},
    {"shfl.sync.down.b32", shuffles<Shuffle::down>("r=rrrw")},
    {"shfl.sync.down.b32", shuffles<Shuffle::down>("rp=rrrw")},
    {"shfl.sync.bfly.b32", shuffles<Shuffle::butterfly>("r=rrrw")},
    {"shfl.sync.bfly.b32", shuffles<Shuffle::butterfly>("rp=rrrw")},
    {"shfl.sync.idx.b32", shuffles<Shuffle::index>("r=rrrw")},
    {"shfl.sync.idx.b32", shuffles<Shuffle::index>("rp=rrrw")},
    {"vote.sync.all.pred", {"p=pw", vote<vote_all>, Kind::collective}},
    {"vote.sync.any.pred", {"p=pw", vote<vote_any>, Kind::collective}},
    {"vote.sync.uni.pred", {"p=pw", vote<vote_uniform>, Kind::collective}},
    {"vote.sync.ballot.b32", {"r=pw", vote<vote_ballot>, Kind::collective}},
    {"match.any.sync.b{32,64}", {"r=xw", match<false>, Kind::collective}},
    {"match.all.sync.b{32,64}", {"r=xw", match<true>, Kind::collective}},
    {"match.all.sync.b{32,64}", {"rp=xw", match<true>, Kind::collective}},
    {"redux.sync.add.{s,u}32", {"r=rw", reduce<u32, std::plus<>>, Kind::collective}},
    {"redux.sync.min.s32", {"r=rw", reduce<s32, Least>, Kind::collective}},
    {"redux.sync.min.u32", {"r=rw", reduce<u32, Least>, Kind::collective}},
    {"redux.sync.max.s32", {"r=rw", reduce<s32, Greatest>, Kind::collective}},
    {"redux.sync.max.u32", {"r=rw", reduce<u32, Greatest>, Kind::collective}},
    {"redux.sync.and.b32", {"r=rw", reduce<u32, std::bit_and<>>, Kind::collective}},
    {"redux.sync.or.b32", {"r=rw", reduce<u32, std::bit_or<>>, Kind::collective}},
    {"redux.sync.xor.b32", {"r=rw", reduce<u32, std::bit_xor<>>, Kind::collective}},
    {"activemask.b32", {"r=", active_mask}},
    {"bar.warp.sync", {"=w", just_meet, Kind::collective_memory}},
};

constexpr Row kHopperRows[] = {{"elect.sync", {"rp=w", elect, Kind::collective}}};

}  // namespace collective

Rows warp_rows() { return {collective::kRows, collective::kHopperRows}; }

}  // namespace warpcheck::emu
