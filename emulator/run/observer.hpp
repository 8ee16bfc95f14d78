#pragma once

#include <span>

#include "emulator/memory.hpp"
#include "emulator/program.hpp"

namespace warpcheck::emu {

class Block;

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
};

}  // namespace warpcheck::emu
