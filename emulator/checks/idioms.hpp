#pragma once

#include <functional>

#include "emulator/program.hpp"

// The idioms in which a read need not be ordered, told by what the code does with its value.
// docs/emulator.md lists them.
namespace warpcheck::emu {

/// Where the value of a load may go.
struct Uses {
  bool always_count = false;   ///< To a branch, or straight to memory.
  std::vector<u32> accesses;   ///< Those that store it, or take an address from it.
  bool crosses_lanes = false;  ///< On the way, it may pass to other lanes of the warp.
};
/// Whether the `selp` at `pc` may take its first (0) or second (1) source.
using MayTake = std::function<bool(u32 pc, u32 source)>;
Uses uses_of(const Program& program, const Instruction& load, const MayTake& may_take);

/// The value is the first guess of a compare-and-swap, which checks it.
bool feeds_compare_and_swap(const Program& program, const Instruction& load);

/// The value goes into a shuffle, a vote or the like, so the lanes that meet there have waited for
/// it.
bool feeds_collective(const Program& program, const Instruction& load);

/// The value is stored or shuffled ahead of the next barrier, so the block has waited for it there.
bool arrives_before_barrier(const Program& program, const Instruction& load);

/// The thread reads one address until it changes, and stores nothing meanwhile.
bool is_polling(const Program& program, const Instruction& load);

}  // namespace warpcheck::emu
