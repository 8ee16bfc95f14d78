#pragma once

// A decoded kernel as mutation testing sees it: its instructions, and the faults that fit each.

#include <cstdint>
#include <string>
#include <vector>

namespace warpcheck::emu {

/// A fault that can be planted in one instruction.
struct Change {
  std::string kind;  ///< "comparison"
  std::string text;  ///< "setp.lt.s32 becomes setp.le.s32"
};

struct ListedInstruction {
  std::uint32_t file = 0, line = 0;  ///< Into `Listing::files`; the line is 0 without `-lineinfo`.
  std::uint32_t ptx_line = 0;
  bool guarded = false, branches = false;
  std::vector<Change> changes;
};

struct Listing {
  std::string name;
  std::vector<std::string> files;
  std::vector<ListedInstruction> code;
};

/// Positions in a listing's code, and in that instruction's changes.
struct Fault {
  std::uint32_t instruction = 0, change = 0;
};

/// What lanes have done at an instruction. It was reached if either bit is set.
enum CoverageBit : std::uint8_t { kExecuted = 1, kGuardedOff = 2 };

}  // namespace warpcheck::emu
