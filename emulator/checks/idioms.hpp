#pragma once

#include "emulator/program.hpp"

// The idioms in which a read need not be ordered, told by what the code does with its value.
// docs/emulator.md lists them.
namespace warpcheck::emu {

/// The value is the first guess of a compare-and-swap, which checks it.
bool feeds_compare_and_swap(const Program& program, const Instruction& load);

/// The value goes into a shuffle, a vote or the like, so the lanes that meet there have waited for
/// it.
bool feeds_collective(const Program& program, const Instruction& load);

/// The thread reads one address until it changes, and stores nothing meanwhile.
bool is_polling(const Program& program, const Instruction& load);

}  // namespace warpcheck::emu
