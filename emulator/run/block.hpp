#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "emulator/run/warp.hpp"

namespace warpcheck::emu {

constexpr u32 kBarrierCount = 16;

struct Barrier {
  struct Arrival {
    Warp* warp;
    const Instruction* instruction;
    Mask lanes;
  };
  std::vector<Arrival> arrivals;
  std::array<Mask, kLanes> arrived{};  ///< For each warp.
  u32 complete_warps = 0;              ///< A bit for each warp whose live lanes have all arrived.
  u32 expected_threads = 0;            ///< 0 for the whole block.
  u32 votes = 0, voters = 0;
  /// Gives the threads of a reducing barrier their result.
  u32 (*reduce)(u32 votes, u32 voters) = nullptr;
};

/// What an mbarrier has beside its eight bytes.
struct MbarrierNotes {
  s64 bytes = 0;  ///< That its phase still expects.
  Event initialised, expected = {};
};

/// The room for one resident block. It serves block after block, and launch after launch.
class Block {
 public:
  Block(Launch& launch, u32 slot) : launch(launch), slot(slot) {}

  void prepare_for_launch();
  void start(u64 block_index);
  /// Gives each warp a turn. Returns whether all have exited, in the whole cluster.
  bool run_round();

  void arrive(Warp& warp, const Instruction& instruction, Mask lanes, u32 barrier);
  void note_exit(Warp& warp, const Instruction& instruction, Mask lanes);
  bool has_exited() const { return live_warps_ == 0; }

  std::span<const std::unique_ptr<Warp>> warps() const { return {warps_.data(), warp_count_}; }
  std::span<const std::unique_ptr<Warp>> warpgroup_of(const Warp& warp) const {
    const u32 first = warp.index / kGroupWarps * kGroupWarps;
    return warps().subspan(first, std::min(kGroupWarps, warp_count_ - first));
  }
  Buffer* find(Address address);
  /// Counts the bytes as never written, and fills them with a NaN that depends on the schedule.
  void poison(const Buffer& buffer, u64 offset, u64 bytes) const;

  Launch& launch;
  const u32 slot;
  u64 index = 0;
  bool polled = false;  ///< A warp has given way, to wait for a store.
  std::array<Slot, kBlockIdCount> ids{};
  std::array<Barrier, kBarrierCount> barriers;
  Buffer stacks;
  std::unordered_map<Address, MbarrierNotes> mbarriers;

  // On Hopper.
  std::shared_ptr<Cluster> cluster;
  u32 rank = 0;
  Event last_exit;
  bool is_gone = false;  ///< It has exited, and its last copies have landed.

 private:
  void lay_out_memory();
  void open_if_complete(Warp& warp, u32 barrier);
  void take_place_in_cluster();
  Buffer* find_packed(u32 address);

  std::vector<std::unique_ptr<Warp>> warps_;
  std::vector<u32> order_;
  u32 warp_count_ = 0, live_warps_ = 0, barriers_in_use_ = 0;
  std::vector<Buffer> shared_, tagged_;  // The second has the addresses that the cluster uses.
  Pages memory_;
};

}  // namespace warpcheck::emu
