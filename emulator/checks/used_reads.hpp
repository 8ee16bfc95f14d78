#pragma once

#include <algorithm>
#include <map>

#include "emulator/checks/idioms.hpp"
#include "emulator/checks/ordering.hpp"

namespace warpcheck::emu {

/// Tells whether what a thread read has mattered: the code leads its value to a branch, or to an
/// access that a thread of that index has made, through selections that such a thread has made.
/// Spare threads often repeat a load and drop it.
class UsedReads {
 public:
  void start_launch(const Program& program) {
    program_ = &program;
    for (const u32 event : touched_) made_by_[event] = {};
    touched_.clear();
    made_by_.resize(std::max(made_by_.size(), 2 * program.code.size()));
    known_.clear();
  }

  /// An access, or with a `source` the choice of a selection.
  void note(const Warp& warp, u32 pc, Mask lanes, u32 source = 0) {
    Mask& made = made_by_[2 * pc + source][warp.index];
    if (made == 0 && lanes != 0) touched_.push_back(2 * pc + source);
    made |= lanes;
  }

  /// Quick, since it follows no selection.
  bool is_plainly_used(const Stamp& read) { return has_any(known_of(read).plain, read); }

  bool is_used(const Stamp& read) {
    const Uses& possible = known_of(read).possible;
    const auto has_taken = [&](u32 pc, u32 source) {
      return has_made(read, possible.crosses_lanes, pc, source);
    };
    return has_any(possible, read) && has_any(uses_of(read, has_taken), read);
  }

 private:
  /// A load's uses through no selection, and through all. They are the same for every thread.
  struct Known {
    Uses plain, possible;
  };

  const Known& known_of(const Stamp& read) {
    const auto [known, is_new] = known_.try_emplace(read.pc());
    if (is_new) known->second = {uses_of(read, [](u32, u32) { return false; }), uses_of(read, {})};
    return known->second;
  }

  Uses uses_of(const Stamp& read, const MayTake& may_take) const {
    return emu::uses_of(*program_, program_->code[read.pc()], may_take);
  }

  bool has_made(const Stamp& read, bool in_any_lane, u32 pc, u32 source = 0) const {
    const Mask lanes = in_any_lane ? kAllLanes : lane_bit(read.thread() % kLanes);
    return (made_by_[2 * pc + source][read.thread() / kLanes] & lanes) != 0;
  }

  bool has_any(const Uses& uses, const Stamp& read) const {
    return uses.always_count || std::ranges::any_of(uses.accesses, [&](u32 pc) {
             return has_made(read, uses.crosses_lanes, pc);
           });
  }

  const Program* program_ = nullptr;
  std::vector<std::array<Mask, kLanes>> made_by_;  ///< For each instruction, source and warp.
  std::vector<u32> touched_;
  std::map<u32, Known> known_;
};

}  // namespace warpcheck::emu
