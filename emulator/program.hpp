#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "emulator/isa/table.hpp"
#include "emulator/machine.hpp"
#include "emulator/ptx/syntax.hpp"

namespace warpcheck::emu {

/// The 32 lanes of a register of up to 32 bits. A 64-bit register takes two slots, as u64[32].
struct alignas(64) Slot {
  std::array<u32, kLanes> lanes;
};

/// Immediates and special registers are slots too, so that no instruction tells them apart.
enum class Bank : u8 { registers, constants, warp_ids, block_ids, undefined };
enum WarpId : u32 { kThreadX, kThreadY, kThreadZ, kWarpIndex, kWarpIdCount };
enum BlockId : u32 {
  kBlockX = 0,
  kBlockSizeX = 3,
  kGridSizeX = 6,
  kDynamicShared = 9,
  kGridBarrierHigh,
  kGridBarrierLow,
  kClusterSizeX,
  kClusterCountX = kClusterSizeX + 3,
  kClusterBlocks = kClusterCountX + 3,
  kIsExplicitCluster,
  kClusterX,  // From here on they differ between blocks again.
  kInClusterX = kClusterX + 3,
  kClusterRank = kInClusterX + 3,
  kBlockIdCount
};

struct Operand {
  u32 slot = 0;
  Bank bank = Bank::registers;
  bool wide = false;
  bool negated = false;
  u64 displacement = 0;  ///< Of an address.
};

struct Instruction {
  Execute execute = nullptr;
  Execute wrapped = nullptr;  ///< What `execute` was, where a planted fault runs it first.
  /// What `execute` was, where that first looks whether a `wgmma` is still using the registers.
  Execute unchecked = nullptr;
  std::vector<Operand> operands;  ///< As in the row's signature: results, then sources.
  Operand guard;
  bool guarded = false;
  bool ends_run = false;  ///< Lanes may part or meet after it.
  bool selects = false;   ///< It is a `selp`.
  Kind kind = Kind::compute;
  u8 results = 0;
  /// How many instructions from this one on, up to 255, give a warp the same results in every
  /// block.
  u8 invariants = 0;
  Modes modes;
  u32 target = 0;  ///< An index into Program's code, branch tables or calls.
  /// Of a warp's divergent paths, the one at the lowest rank runs, and so catches up.
  u32 rank = 0;
  u32 function = 0;
  const Form* form = nullptr;
  u32 ptx_line = 0, source_file = 0, source_line = 0;
  u32 source_caller = 0;  ///< See `ptx::Location`.

  std::span<const Operand> sources() const { return std::span(operands).subspan(results); }
};

/// A part of a function's frame in local memory.
struct FrameSpan {
  u32 offset = 0, bytes = 0;
};

/// Runs a function of the CUDA runtime for one lane, and gives its result.
using Builtin = u64 (*)(Warp& warp, const Instruction& call, u32 lane, std::span<const u64> values);

/// Each function owns its registers: only recursion has to save them.
struct Function {
  std::string name;
  Address address = 0;
  Builtin builtin = nullptr;
  u32 begin = 0, end = 0;  ///< In Program::code.
  Operand frame;           ///< Holds the address of its frame.
  u32 frame_bytes = 0;
  std::vector<FrameSpan> results, parameters;
  std::vector<Operand> registers;
  std::vector<ptx::Location> callers;  ///< Of the code that is inlined in it.
};

struct Call {
  std::optional<u32> callee;  ///< Or else the only operand holds its address.
  std::vector<FrameSpan> results, arguments;
};

/// A kernel and all that it calls, ready to run.
struct Program {
  KernelSignature signature;
  std::vector<Instruction> code;
  std::vector<Function> functions;  ///< The kernel comes first.
  std::vector<Call> calls;
  std::vector<u32> invariant_code;  ///< In an order in which it can run.
  std::vector<std::vector<u32>> branch_tables;
  std::vector<Slot> constants;
  std::vector<Region> shared;  ///< Dynamic shared memory comes first.
  std::vector<u32> shared_addresses;
  bool is_for_hopper = false;  ///< Its shared memory is packed, and its blocks form clusters.
  std::map<u32, std::string> files;
  u32 reserved_shared = 0;  ///< The index of what cooperative groups use, if they do.
  u32 register_slots = 0;
  u32 stack_bytes = 0;  ///< For each thread.
  /// For footprints: the line of each access. The first launch that needs them fills them in.
  mutable std::vector<std::shared_ptr<const Site>> line_sites;

  /// The operand that holds a value in every lane.
  Operand add_constant(u64 value, bool wide);
  /// Where control may go from an instruction, within its function.
  std::vector<u32> successors(u32 pc) const;
  u32 pc_of(const Instruction& instruction) const { return &instruction - code.data(); }
};

/// The first slots of every program are room to bring together the operands of lanes that meet at
/// different instructions.
constexpr u32 kReservedSlots = 2 * 6;

/// Orders a function's code so that paths reconverge, and marks where they may.
void rank_instructions(Program& program, const Function& function);
/// Finds what a kernel computes from its parameters, its shape and the thread's index alone.
void mark_invariants(Program& program, const Function& kernel);
/// Turns the numbers of a function's PTX registers into slots.
void assign_slots(Program& program, Function& function);

}  // namespace warpcheck::emu
