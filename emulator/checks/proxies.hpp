#pragma once

#include "emulator/checks/races.hpp"

namespace warpcheck::emu {

/// Copies and `wgmma` read through another proxy than threads write through, and so does a copy
/// read its tensor map. A proxy fence must lie between the two, in any thread.
class ProxyFences {
 public:
  explicit ProxyFences(RaceState& state) : state_(state) {}

  void start_launch();
  void start_block(const Block& block) { acquired_[block].clear(); }
  void note(const Warp& warp, const Instruction& fence, Mask lanes);
  /// For a store that is ordered before the read in every other way.
  void check(const Stamp& store, const Stamp& read, const Block& reader, const Buffer& buffer,
             Address address);

  void note_acquired(const Warp& warp, Address map);
  void check_map(const Stamp& use, const Block& user, const Buffer& buffer, Address map);

 private:
  struct Fence {
    Stamp first_lane;
    Mask lanes;
    Space space;  ///< Generic for all.
    u32 last_barrier, last_meeting;
    Knowledge::Set known;
  };

  bool lies_between(const Fence& fence, const Stamp& store, const Stamp& read, const Block& reader,
                    Space space);

  RaceState& state_;
  std::vector<Fence> fences_;
  std::size_t last_found_ = 0;
  Knowledge::Search search_;
  PerBlock<std::map<Address, u32>> acquired_;  ///< When each tensor map last was.
};

}  // namespace warpcheck::emu
