#pragma once

#include <algorithm>
#include <map>

#include "emulator/checks/idioms.hpp"
#include "emulator/checks/ordering.hpp"

namespace warpcheck::emu {

/// Tells whether what a thread read has mattered: the code leads its value to a branch, or to an
/// access that a thread of that index has made. Spare threads often repeat a load and drop it.
class UsedReads {
 public:
  void start_launch(const Program& program) {
    program_ = &program;
    for (const u32 pc : touched_) made_by_[pc] = {};
    touched_.clear();
    made_by_.resize(std::max(made_by_.size(), program.code.size()));
    uses_.clear();
  }

  void note_access(const Warp& warp, u32 pc, Mask lanes) {
    Mask& made = made_by_[pc][warp.index];
    if (made == 0) touched_.push_back(pc);
    made |= lanes;
  }

  bool is_used(const Stamp& read) {
    const auto [known, is_new] = uses_.try_emplace(read.pc());
    Uses& uses = known->second;
    if (is_new) uses = uses_of(*program_, program_->code[read.pc()]);
    const Mask lanes = uses.crosses_lanes ? kAllLanes : lane_bit(read.thread() % kLanes);
    return uses.always_count || std::ranges::any_of(uses.accesses, [&](u32 pc) {
             return (made_by_[pc][read.thread() / kLanes] & lanes) != 0;
           });
  }

 private:
  const Program* program_ = nullptr;
  std::vector<std::array<Mask, kLanes>> made_by_;  ///< For each instruction and warp.
  std::vector<u32> touched_;
  std::map<u32, Uses> uses_;
};

}  // namespace warpcheck::emu
