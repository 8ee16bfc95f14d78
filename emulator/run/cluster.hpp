#pragma once

#include <vector>

#include "emulator/run/copies.hpp"

namespace warpcheck::emu {

/// Blocks that are resident together, and reach each other's shared memory. On Hopper every block
/// is in one, if only by itself.
class Cluster {
 public:
  /// `barrier.cluster`. A warp arrives as a whole.
  void arrive(Warp& warp, const Instruction& instruction);
  void note_exit(Block& block);
  /// Has every warp that waits look again.
  void wake() const;

  bool can_run() const;
  bool has_exited() const;
  /// Under a seeded schedule, lets some asynchronous work land ahead of a warp's turn.
  void land_some(Warp& warp);

  std::vector<Block*> blocks;  ///< By rank.
  Copies copies;
  u32 phase = 0;  ///< How often the barrier has opened.

 private:
  void open_if_complete();
};

}  // namespace warpcheck::emu
