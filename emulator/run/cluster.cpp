#include "emulator/run/cluster.hpp"

#include <algorithm>

#include "emulator/run/launch.hpp"

namespace warpcheck::emu {

void Cluster::arrive(Warp& warp, const Instruction& instruction) {
  if (warp.cluster_arrivals > phase) {
    warp.stop(Finding::Kind::barrier, "a warp arrives twice at its cluster's barrier in one phase",
              instruction, first_lane(warp.live));
  }
  warp.cluster_arrivals = phase + 1;
  for (Observer* observer : warp.launch.observers) observer->cluster_arrived(warp, instruction);
  open_if_complete();
}

void Cluster::open_if_complete() {
  bool any = false;
  for (const Block* block : blocks) {
    for (const auto& warp : block->warps()) {
      if (warp->cluster_arrivals > phase) {
        any = true;
      } else if (warp->live != 0) {
        return;
      }
    }
  }
  if (!any) return;
  ++phase;
  for (Observer* observer : blocks[0]->launch.observers) observer->cluster_opened(*this);
  wake();
}

void Cluster::note_exit(Block& block) {
  if (block.has_exited()) {
    for (Observer* observer : block.launch.observers) observer->block_exited(block);
    copies.land_all_of(block);
    block.is_gone = true;
  }
  open_if_complete();
  wake();
}

void Cluster::wake() const {
  for (const Block* block : blocks) {
    for (const auto& warp : block->warps()) warp->wake();
  }
}

bool Cluster::can_run() const {
  return std::ranges::any_of(blocks, [](const Block* block) {
    return std::ranges::any_of(block->warps(), &Warp::can_run);
  });
}

bool Cluster::has_exited() const { return std::ranges::all_of(blocks, &Block::has_exited); }

void Cluster::land_some(Warp& warp) {
  Random& random = warp.launch.random;
  if (warp.live != 0 && random.below(4) == 0) warp.products.land_oldest(warp);
  if (random.below(8) == 0) copies.land_any(random);
}

}  // namespace warpcheck::emu
