// Branches, calls, block barriers, and what else steers a thread.

#include <algorithm>

#include "emulator/run/launch.hpp"

namespace warpcheck::emu {
namespace control {

void branch(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.jump(lanes, instruction.target);
}

/// Calls `visit(value, lanes)` for each value that an operand has.
template <typename Visit>
void for_each_value(const Warp& warp, const Operand& operand, Mask lanes, const Visit& visit) {
  while (lanes != 0) {
    const u64 value = warp.get(operand, first_lane(lanes));
    Mask same = lanes;
    if (operand.bank != Bank::constants || operand.wide) {
      for (const u32 lane : LanesOf{lanes})
        same &= warp.get(operand, lane) == value ? kAllLanes : ~lane_bit(lane);
    }
    visit(value, same);
    lanes &= ~same;
  }
}

void branch_by_index(Warp& warp, const Instruction& instruction, Mask lanes) {
  const std::vector<u32>& table = warp.launch.program->branch_tables[instruction.target];
  for_each_value(warp, instruction.operands[0], lanes, [&](u64 index, Mask same) {
    if (index >= table.size()) {
      warp.stop(Finding::Kind::trap, "a branch's index is outside its table", instruction,
                first_lane(same));
    }
    warp.jump(same, table[index]);
  });
}

void call(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Program& program = *warp.launch.program;
  const Call& site = program.calls[instruction.target];
  if (site.callee) return warp.call(instruction, lanes, *site.callee);
  for_each_value(warp, instruction.operands[0], lanes, [&](Address address, Mask same) {
    const auto callee = std::ranges::find(program.functions, address, &Function::address);
    if (callee == program.functions.end() || callee == program.functions.begin() ||
        callee->parameters.size() != site.arguments.size()) {
      warp.stop(Finding::Kind::trap, "a call through a pointer to no function of its type",
                instruction, first_lane(same));
    }
    warp.call(instruction, same, callee - program.functions.begin());
  });
}

void leave(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.leave(instruction, lanes);
}
void exit_thread(Warp& warp, const Instruction& /*instruction*/, Mask lanes) { warp.exit(lanes); }

void trap(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.stop(Finding::Kind::trap, "the kernel ran a trap", instruction, first_lane(lanes));
}

void sleep_briefly(Warp& warp, const Instruction& /*instruction*/, Mask /*lanes*/) {
  warp.note_poll(kIdlePoll);
}

/// There is no timing: a clock counts the warp's instructions, so that a delay comes to an end.
void read_clock(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr u64 kTicksPerInstruction = 1000;
  for (const u32 lane : LanesOf{lanes}) {
    warp.set(instruction.operands[0], lane, warp.executed * kTicksPerInstruction);
  }
}

constexpr u32 count_votes(u32 votes, u32 /*voters*/) { return votes; }
constexpr u32 all_voted(u32 votes, u32 voters) { return votes == voters ? 1 : 0; }
constexpr u32 any_voted(u32 votes, u32 /*voters*/) { return votes != 0 ? 1 : 0; }

/// The sources are the barrier, perhaps a number of threads, and for a reduction a predicate.
template <bool kWaits, u32 (*reduce)(u32, u32) = nullptr>
void barrier(Warp& warp, const Instruction& instruction, Mask lanes) {
  const std::span<const Operand> sources = instruction.sources();
  const bool counted = sources.size() - instruction.results == 2;
  for_each_value(warp, sources[0], lanes, [&](u64 id, Mask same) {
    const u32 threads = counted ? warp.get(sources[1], first_lane(same)) : 0;
    if (id >= kBarrierCount || threads % kLanes != 0) {
      warp.stop(Finding::Kind::barrier,
                "a barrier's number is over 15, or its count of threads is not a multiple of 32",
                instruction, first_lane(same));
    }
    Barrier& state = warp.block.barriers[id];
    state.expected_threads = threads;
    if (instruction.results != 0) {
      state.reduce = reduce;
      state.votes += std::popcount(warp.where(sources.back()) & same);
      state.voters += std::popcount(same);
    }
    if (kWaits) warp.wait_at_barrier(same, id);
    warp.block.arrive(warp, instruction, same, id);
  });
}

#define WARPCHECK_BAR(action)                                                                    \
  "{bar." action ",bar.cta." action ",barrier." action ",barrier.cta." action ",barrier." action \
  ".aligned,barrier.cta." action ".aligned}"

constexpr Row kRows[] = {
    {"bra{,.uni}", {"=t", branch, Kind::branch}},
    {"brx.idx{,.uni}", {"=rt", branch_by_index, Kind::indexed_branch}},
    {"call{,.uni}", {"=", call, Kind::call}},
    {"ret{,.uni}", {"=", leave, Kind::leave}},
    {"exit", {"=", exit_thread, Kind::leave}},
    {"{trap,brkpt}", {"=", trap, Kind::leave}},
    {"nanosleep.u32", {"=r", sleep_briefly, Kind::effect}},
    {"%clock", {"x=", read_clock}},
    {WARPCHECK_BAR("sync"), {"=r", barrier<true>, Kind::barrier}},
    {WARPCHECK_BAR("sync"), {"=rr", barrier<true>, Kind::barrier}},
    {WARPCHECK_BAR("arrive"), {"=rr", barrier<false>, Kind::barrier}},
    {WARPCHECK_BAR("red.popc") ".u32", {"r=rp", barrier<true, count_votes>, Kind::barrier}},
    {WARPCHECK_BAR("red.popc") ".u32", {"r=rrp", barrier<true, count_votes>, Kind::barrier}},
    {WARPCHECK_BAR("red.and") ".pred", {"p=rp", barrier<true, all_voted>, Kind::barrier}},
    {WARPCHECK_BAR("red.and") ".pred", {"p=rrp", barrier<true, all_voted>, Kind::barrier}},
    {WARPCHECK_BAR("red.or") ".pred", {"p=rp", barrier<true, any_voted>, Kind::barrier}},
    {WARPCHECK_BAR("red.or") ".pred", {"p=rrp", barrier<true, any_voted>, Kind::barrier}},
};

}  // namespace control

Rows control_rows() { return {control::kRows}; }

}  // namespace warpcheck::emu
