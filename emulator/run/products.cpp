#include "emulator/run/products.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "emulator/isa/fragments.hpp"
#include "emulator/run/launch.hpp"

namespace warpcheck::emu {
namespace products {

bool is_product(const Instruction& instruction) { return instruction.form->results() == "a"; }

/// Compilers copy registers between a product and its wait, and `ptxas` folds those copies away.
bool is_move(const Instruction& instruction) {
  return instruction.form->mnemonic.starts_with("mov.");
}

template <typename T>
void unpack(Block& block, const SharedMatrix& from, bool is_b, const Matrix& into) {
  constexpr u32 kCount = SharedMatrix::kPieceBytes / sizeof(T);
  const bool along_rows = from.transposed == is_b;
  const u32 length = along_rows ? into.columns : into.rows;
  const u32 step = along_rows ? 1 : into.columns, line_step = along_rows ? into.columns : 1;
  const u32 sign = from.negated ? u32{1} << (8 * sizeof(T) - 1) : 0;
  const Buffer* buffer = nullptr;
  u32 line = 0, along = 0;
  for (const u32 piece : from.pieces) {
    std::array<T, kCount> elements{};
    if (piece != 0) {
      const Address address = kSharedWindow + piece;
      if (buffer == nullptr || !buffer->holds(address, sizeof elements))
        buffer = block.find(address);
      std::memcpy(elements.data(), buffer->data + (address - buffer->base), sizeof elements);
    }
    u32* const first = into.elements + line * line_step + along * step;
    for (u32 i = 0; i < kCount; ++i) first[i * step] = elements[i] ^ sign;
    along += kCount;
    if (along != length) continue;
    along = 0;
    ++line;
  }
}

Matrix unpacked(Block& block, const SharedMatrix& from, bool is_b, const Matrix& into) {
  (into.type.bits == 8    ? unpack<u8>
   : into.type.bits == 16 ? unpack<u16>
                          : unpack<u32>)(block, from, is_b, into);
  return into;
}

void land(Warp& warp, const Product& product) {
  constexpr u32 kRows = 16;
  const Modes& modes = product.instruction->modes;
  std::array<MatrixRoom, 3> rooms;
  const Matrix a{modes.types[1], kRows, modes.k, rooms[0].data()};
  if (product.a.pieces.empty()) {
    Fragment{Fragment::Role::a, a.type, kRows, modes.k, product.a_registers()}.gather(warp,
                                                                                      a.elements);
    for (u32 i = 0; product.a.negated && i < a.size(); ++i)
      a.elements[i] ^= 1U << (a.type.bits - 1);
  } else {
    unpacked(warp.block, product.a, false, a);
  }
  const Matrix b =
      unpacked(warp.block, product.b, true, {modes.types[2], modes.k, modes.n, rooms[1].data()});
  const Fragment held{Fragment::Role::accumulator, modes.types[0], kRows, modes.n, product.sums()};
  const Matrix sums = held.gather(warp, rooms[2].data());
  if (!product.keeps_sums) std::fill_n(sums.elements, sums.size(), 0);
  multiply_add(warp.launch.target.tensor_core, a, b, sums, modes.finite);
  held.scatter(warp, sums);
  for (Observer* observer : warp.launch.observers) observer->product_landed(warp, product);
}

void run_checked(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.products.check_registers(warp, instruction, lanes);
  instruction.unchecked(warp, instruction, lanes);
}

}  // namespace products

void Products::reset() {
  pending_.clear();
  groups_.clear();
  claims_.clear();
  issued_ = awaited_ = 0;
  has_fenced = false;
}

const Products::Claim* Products::claim_on(const Operand& operand) const {
  if (operand.bank != Bank::registers || claims_.empty()) return nullptr;
  return claims_[operand.slot].number > awaited_ ? &claims_[operand.slot] : nullptr;
}

void Products::issue(Warp& warp, Product product) {
  const Instruction& instruction = *product.instruction;
  check_registers(warp, instruction, kAllLanes);
  product.number = ++issued_;
  claims_.resize(warp.launch.program->register_slots);
  for (const Operand& factor : product.a_registers()) {
    if (factor.bank == Bank::registers)
      claims_[factor.slot] = {issued_, &instruction, Claim::Kind::factor};
  }
  for (const Operand& sum : product.sums()) claims_[sum.slot] = {issued_, &instruction};
  for (Observer* observer : warp.launch.observers) observer->product_issued(warp, product);
  pending_.push_back(std::move(product));
  ++warp.launch.progress;
}

void Products::land_oldest(Warp& warp) {
  if (pending_.empty()) return;
  products::land(warp, pending_.front());
  pending_.pop_front();
}

void Products::land_until(Warp& warp, u64 number) {
  while (!pending_.empty() && pending_.front().number <= number) land_oldest(warp);
}

void Products::wait(Warp& warp, u64 may_stay) {
  awaited_ = due(may_stay);
  while (groups_.size() > may_stay) groups_.pop_front();
  for (const auto& other : warp.block.warpgroup_of(warp))
    other->products.land_until(*other, awaited_);
  for (Observer* observer : warp.launch.observers) observer->products_awaited(warp, awaited_);
}

void Products::check_registers(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (issued_ == awaited_) return;
  const auto report = [&](const Claim& claim, bool writes) {
    warp.launch.report(claim.product, &instruction, [&] {
      return Finding{Finding::Kind::race,
                     fmt::format("a wgmma's accumulator is {} before the wgmma has been waited for",
                                 writes ? "overwritten" : "read"),
                     {warp.site("wgmma", *claim.product, first_lane(lanes)),
                      warp.site(writes ? "write" : "read", instruction, first_lane(lanes))}};
    });
  };
  const bool chains = products::is_product(instruction), moves = products::is_move(instruction);
  std::span<const Operand> sources = instruction.sources();
  if (chains) sources = sources.first(sources.size() - instruction.results);
  Claim copied;
  for (const Operand& source : sources) {
    const Claim* const claim = claim_on(source);
    if (claim == nullptr || claim->kind == Claim::Kind::factor) continue;
    land_until(warp, claim->number);
    if (moves) {
      copied = {claim->number, claim->product, Claim::Kind::copy_of_sum};
    } else {
      report(*claim, false);
    }
  }
  if (chains) return;
  for (const Operand& result : std::span(instruction.operands).first(instruction.results)) {
    const Claim* const claim = claim_on(result);
    if (claim != nullptr && claim->kind != Claim::Kind::copy_of_sum) {
      land_until(warp, claim->number);
      // Triton reloads the registers of A early, and leaves it to `ptxas` to rename them.
      if (claim->kind == Claim::Kind::sum && copied.number != 0) continue;
      if (claim->kind == Claim::Kind::sum) report(*claim, true);
    }
    claims_[result.slot] = copied;
  }
}

void guard_product_registers(Program& program, const Function& function) {
  const std::span<Instruction> code(&program.code[function.begin], function.end - function.begin);
  std::vector<bool> held(function.registers.size());
  const auto is_held = [&](const Operand& operand) {
    return operand.bank == Bank::registers && held[operand.slot];
  };
  const auto hold = [&](std::span<const Operand> operands) {
    bool any_new = false;
    for (const Operand& operand : operands) {
      if (operand.bank != Bank::registers || held[operand.slot]) continue;
      held[operand.slot] = any_new = true;
    }
    return any_new;
  };
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Instruction& instruction : code) {
      const auto results = std::span(instruction.operands).first(instruction.results);
      if (products::is_product(instruction)) {
        grew |= hold(results);
        grew |= hold(instruction.sources().first(instruction.form->sources()[0] == 'r' ? 4 : 0));
      } else if (products::is_move(instruction) &&
                 std::ranges::any_of(instruction.sources(), is_held)) {
        grew |= hold(results);
      }
    }
  }
  for (Instruction& instruction : code) {
    if (!products::is_product(instruction) && std::ranges::any_of(instruction.operands, is_held))
      instruction.unchecked = std::exchange(instruction.execute, products::run_checked);
  }
}

}  // namespace warpcheck::emu
