#pragma once

#include <unordered_map>

#include "emulator/checks/ordering.hpp"

namespace warpcheck::emu {

/// Which barriers of other blocks a block has heard of, through flags with no fence before them.
/// That orders no store, but a load which had arrived by then is over.
class LookBack {
 public:
  void start_launch() {
    knowledge_.clear();
    search_ = {};
    flags_.clear();
  }

  void start_block(const Block& block) { heard_[block] = 0; }

  /// For a volatile or atomic load or store in global memory.
  void exchange(const Block& block, const Ordering::BlockState& state, const Access& access) {
    Knowledge::Set& heard = heard_[block];
    const auto address = [&](u32 lane) { return access.buffer.base + access.offsets[lane]; };
    if (access.kind == Access::Kind::read) {
      for (const u32 lane : LanesOf{access.lanes}) {
        if (const auto flag = flags_.find(address(lane)); flag != flags_.end())
          heard = knowledge_.join(heard, flag->second);
      }
    } else if (state.last_barrier != state.started) {
      const Knowledge::Set news =
          knowledge_.with_fact(heard, state.index, Knowledge::kWholeBlock, state.last_barrier);
      for (const u32 lane : LanesOf{access.lanes}) flags_[address(lane)] = news;
    }
  }

  /// Whether the block has heard of a barrier after that access.
  bool has_heard(const Block& block, const Stamp& earlier) {
    return search_.covers(knowledge_, heard_[block], earlier);
  }

 private:
  Knowledge knowledge_;
  Knowledge::Search search_;
  PerBlock<Knowledge::Set> heard_;
  std::unordered_map<Address, Knowledge::Set> flags_;
};

}  // namespace warpcheck::emu
