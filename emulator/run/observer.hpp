#pragma once

#include <span>

#include "emulator/memory.hpp"
#include "emulator/program.hpp"

namespace warpcheck::emu {

class Cluster;
struct Copy;
struct Product;

/// What some lanes of one instruction did to one buffer.
struct Access {
  enum class Kind { read, write, update };
  Kind kind;
  Buffer& buffer;
  const u64* offsets;  ///< For each lane.
  Mask lanes;
  u32 bytes;
  /// The registers loaded or stored, each with an equal share of the bytes, from `register_byte`.
  std::span<const Operand> registers;
  u32 register_byte = 0;
  Mask unchanged = 0;  ///< Lanes that wrote what was already there.
  Mask follows = 0;    ///< Lanes known to start where the lane before them ends.

  /// The first lane of each run of neighbours among some of the lanes.
  Mask run_starts(Mask some) const { return some & ~(follows & some << 1); }
  /// Calls `visit(first_lane, count)` for each such run.
  void for_each_run(Mask some, const auto& visit) const {
    const Mask starts = run_starts(some);
    for (const u32 first : LanesOf{starts})
      visit(first, 1 + static_cast<u32>(std::countr_one((some & ~starts) >> first >> 1)));
  }
};

/// Watches a launch, and never changes it but by stopping it with a finding.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void launch_started() {}
  virtual void launch_finished() {}
  virtual void block_started(Block& /*block*/) {}
  /// These two are called only for a warp that an observer has set to `watched`.
  /// `reached` has the lanes before the guard, and `before` those that pass it, if any do.
  virtual void reached(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}
  virtual void before(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}
  virtual void accessed(Warp& /*warp*/, const Instruction& /*instruction*/,
                        const Access& /*access*/) {}
  /// Of the lanes that run a `selp`, those that take its first source and its second.
  virtual void selected(Warp& /*warp*/, const Instruction& /*selp*/, Mask /*first*/,
                        Mask /*second*/) {}
  virtual void fenced(Warp& /*warp*/, const Instruction& /*fence*/, Mask /*lanes*/) {}
  /// Lanes have met for a collective instruction.
  virtual void lanes_met(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}
  /// A shuffle gave these lanes the value of a lane that took no part.
  virtual void read_absent_lane(Warp& /*warp*/, const Instruction& /*shuffle*/, Mask /*lanes*/) {}
  virtual void barrier_opened(Block& /*block*/, u32 /*barrier*/) {}
  /// Of the mbarrier at that address of the block's own.
  virtual void phase_ended(Block& /*owner*/, Address /*mbarrier*/) {}

  // On Hopper.
  virtual void product_issued(Warp& /*warp*/, const Product& /*product*/) {}
  virtual void product_landed(Warp& /*warp*/, const Product& /*product*/) {}
  /// The warp has waited for the first `count` products of its warpgroup.
  virtual void products_awaited(Warp& /*warp*/, u64 /*count*/) {}
  /// What it does to global memory has been shown as accesses by then.
  virtual void copy_issued(const Copy& /*copy*/) {}
  virtual void copy_landed(const Copy& /*copy*/) {}
  /// The thread has waited for its first bulk groups.
  virtual void copies_awaited(Warp& /*warp*/, u32 /*lane*/, u32 /*groups*/, bool /*only_reads*/) {}
  virtual void proxy_fenced(Warp& /*warp*/, const Instruction& /*fence*/, Mask /*lanes*/) {}
  virtual void tensor_map_acquired(Warp& /*warp*/, Address /*map*/) {}
  virtual void tensor_map_used(Warp& /*warp*/, const Instruction& /*copy*/, u32 /*lane*/,
                               const Buffer& /*buffer*/, Address /*map*/) {}
  virtual void cluster_arrived(Warp& /*warp*/, const Instruction& /*arrival*/) {}
  virtual void cluster_opened(Cluster& /*cluster*/) {}
  virtual void cluster_passed(Warp& /*warp*/) {}
  virtual void block_exited(Block& /*block*/) {}
  virtual void prerequisite_awaited(Warp& /*warp*/, Mask /*lanes*/) {}
};

}  // namespace warpcheck::emu
