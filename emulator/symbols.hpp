#pragma once

#include <map>

#include "emulator/decoder.hpp"

namespace warpcheck::emu {

/// Gives the names of one function their registers, frame offsets and addresses. Until
/// `assign_slots`, a register's slot is its number in `Function::registers`.
class Symbols {
 public:
  Symbols(Linker& linker, const ptx::Function& syntax, const ptx::Body& body, Function& function);

  /// Names are looked up, and errors reported, as from this statement.
  void move_to(const ptx::Statement& statement) { statement_ = &statement; }
  [[noreturn]] void refuse(std::string_view why) const;

  Operand new_register(bool wide);
  Operand carry();
  std::optional<Operand> find_register(const ptx::Term& term);
  /// A variable's or function's address, as an operand and a displacement.
  Operand address_of(const ptx::Term& term);
  bool is_predicate(const ptx::Term& term) const;
  bool is_in_frame(const ptx::Term& term) const;
  FrameSpan frame_span(const ptx::Term& term);
  /// The index of a statement.
  u32 label(const ptx::Term& term) const;
  const std::vector<ptx::Term>& branch_targets(const ptx::Term& term) const;

 private:
  template <typename Value>
  const Value* find_in_scopes(std::map<std::string_view, Value> ptx::Scope::* table,
                              std::string_view name) const;
  const ptx::Variable* find_variable(std::string_view name) const;
  /// What declares a name within the function, and its number if that is a range of registers.
  std::pair<const ptx::Variable*, u64> declaration_of(const ptx::Term& term) const;
  FrameSpan place_in_frame(const ptx::Variable& variable);
  void place_kernel_parameters();

  Linker& linker_;
  const ptx::Function& syntax_;
  const ptx::Body& body_;
  Function& function_;
  const ptx::Statement* statement_;
  std::map<std::pair<const ptx::Variable*, u64>, Operand> registers_;
  std::map<const ptx::Variable*, FrameSpan> frame_;
  std::map<const ptx::Variable*, Address> kernel_parameters_;
  std::optional<Operand> carry_;
};

}  // namespace warpcheck::emu
