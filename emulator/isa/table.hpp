#pragma once

#include <span>
#include <string>
#include <string_view>

#include "emulator/isa/modes.hpp"

namespace warpcheck::emu {

class Warp;
struct Instruction;

using Execute = void (*)(Warp& warp, const Instruction& instruction, Mask lanes);
using Readiness = bool (*)(const Warp& warp, const Instruction& instruction);
/// A pure function on the bits of one lane's operands.
using LaneFunction = void (*)(const Modes& modes, const u64* sources, u64* results);

/// All that the scheduler and the observers know of an instruction.
enum class Kind : u8 {
  compute,            ///< Its results depend on its sources alone.
  memory,             ///< It tells the observers what it accesses.
  effect,             ///< It changes state that is neither registers nor memory.
  collective,         ///< Like compute, once the lanes named by the last operand, or all, have met.
  collective_memory,  ///< Like memory, once they have met; it also orders their accesses.
  barrier,
  call,
  branch,
  indexed_branch,
  leave,
};

constexpr bool transfers_control(Kind kind) { return kind >= Kind::branch; }
constexpr bool is_collective(Kind kind) {
  return kind == Kind::collective || kind == Kind::collective_memory;
}

struct Semantics {
  /// Results, '=', sources. p: predicate; h, r, l: 16, 32, 64 bits; f, d: float, double; x: as the
  /// mnemonic's type, in a register that may be wider; c: the carry flag, which is not written;
  /// m: address; w: member mask; t: label; a: all the accumulators of a `wgmma`, which are its
  /// results and also its last sources.
  std::string_view signature;
  Execute execute = nullptr;  ///< For a lane function, its vectorised loop if it has one.
  Kind kind = Kind::compute;
  LaneFunction lane = nullptr;
  Readiness is_ready = nullptr;  ///< What else a collective waits for, once its lanes have met.
};

/// `{a,b}` in a pattern stands for each alternative, and `{,a}` for an optional part. Where two
/// rows give the same form the first wins, so a fast special case goes before the general one.
struct Row {
  std::string_view pattern;
  Semantics semantics;
};

struct Rows {
  std::span<const Row> common = {}, hopper = {};
};

/// One mnemonic with one number of operands.
struct Form {
  std::string mnemonic;
  const Semantics* semantics;
  bool needs_hopper = false;

  std::string_view results() const;
  std::string_view sources() const;
  bool has_as_many_operands_as(const Form& other) const {
    return results().size() == other.results().size() && sources().size() == other.sources().size();
  }
};

/// Every form that the emulator runs.
std::span<const Form> all_forms();
/// Those with a key from `read_mnemonic`.
std::span<const Form* const> forms_with_key(const std::string& key);
/// Gives an instruction whose operands and modes are set all else that follows from its form.
void bind(Instruction& instruction, const Form& form);

Rows integer_rows();
Rows bit_rows();
Rows float_rows();
Rows compare_rows();
Rows convert_rows();
Rows memory_rows();
Rows atomic_rows();
Rows mbarrier_rows();
Rows warp_rows();
Rows matrix_rows();
Rows control_rows();
Rows warpgroup_rows();
Rows bulk_rows();
Rows tensor_map_rows();
Rows cluster_rows();

}  // namespace warpcheck::emu
