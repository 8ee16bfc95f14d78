#pragma once

#include <deque>
#include <vector>

#include "emulator/program.hpp"

// `wgmma` in flight. A warp computes 16 of its 64 rows, as late as it may.
namespace warpcheck::emu {

constexpr u32 kGroupWarps = 4;

/// A matrix in shared memory, as pieces of 16 bytes.
struct SharedMatrix {
  static constexpr u32 kPieceBytes = 16;

  /// Their addresses; 0 for one that is out of bounds. Line after line, where a line is a row of A
  /// or a column of B, or if it is transposed, depth after depth.
  std::vector<u32> pieces;
  bool transposed = false, negated = false;
};

struct Product {
  const Instruction* instruction;
  SharedMatrix a, b;  ///< `a` has no pieces if it is in registers.
  bool keeps_sums;
  u64 number = 0;  ///< Among the warp's, from 1.

  std::span<const Operand> sums() const {
    return std::span(instruction->operands).first(instruction->results);
  }
  std::span<const Operand> a_registers() const {
    return instruction->sources().first(a.pieces.empty() ? 4 : 0);
  }
};

/// Of one warp. They complete in order.
class Products {
 public:
  void reset();
  void issue(Warp& warp, Product product);
  void commit() { groups_.push_back(issued_); }
  /// How many are complete once only `may_stay` groups are pending.
  u64 due(u64 may_stay) const {
    return groups_.size() > may_stay ? groups_[groups_.size() - 1 - may_stay] : awaited_;
  }
  void wait(Warp& warp, u64 may_stay);
  void land_until(Warp& warp, u64 number);
  void land_oldest(Warp& warp);
  u64 issued() const { return issued_; }

  /// Reports an instruction that touches the accumulators of a product that has not been waited
  /// for.
  void check_registers(Warp& warp, const Instruction& instruction, Mask lanes);

  bool has_fenced = false;

 private:
  /// The last product that has had to do with a register.
  struct Claim {
    enum class Kind : u8 { sum, factor, copy_of_sum };
    u64 number = 0;
    const Instruction* product = nullptr;
    Kind kind = Kind::sum;
  };

  const Claim* claim_on(const Operand& operand) const;

  std::deque<Product> pending_;
  std::deque<u64> groups_;     // How many had been issued when each was committed.
  std::vector<Claim> claims_;  // By slot.
  u64 issued_ = 0, awaited_ = 0;
};

/// Has the instructions that may touch a product's registers check them first.
void guard_product_registers(Program& program, const Function& function);

}  // namespace warpcheck::emu
