#pragma once

#include <map>
#include <vector>

#include "emulator/module.hpp"

namespace warpcheck::emu {

/// What the functions of one program share while they are decoded.
class Linker {
 public:
  Linker(Module& module, const Target& target) : module_(&module), target_(target) {}

  Program link(std::string_view kernel);

  /// That of the function which is being decoded.
  Module& module() { return *module_; }
  const Target& target() const { return target_; }
  /// The program's number for a source file of that module.
  u32 file(u32 number);
  Program& program() { return program_; }
  /// The function's index in the program. It will be decoded in its turn.
  u32 require(const ptx::Function& function, u32 line);
  void require_indirect_targets(const Call& call, u32 line);
  Operand constant(u64 value, bool wide);
  std::optional<Operand> special_register(std::string_view name, u32 line);
  /// Refuses what only Hopper has, on another target or in PTX for another.
  void require_hopper(std::string_view what, u32 line) const;
  /// Its address in the shared state space.
  u32 place_shared(const ptx::Variable& variable);

 private:
  u32 require(Module& module, const ptx::Function& declared, u32 line);
  u32 stack_bytes() const;
  /// Returns its index in the program's list.
  u32 add_shared(Region region, u64 alignment, u32 line);

  Module* module_;
  const Target& target_;
  Program program_;
  std::vector<std::pair<Module*, const ptx::Function*>> functions_;
  std::map<std::pair<const Module*, u32>, u32> files_;
  std::map<const ptx::Function*, u32> function_indices_;
  std::map<std::pair<u64, bool>, Operand> constants_;
  std::map<std::string_view, Operand> lane_constants_;
  std::map<const ptx::Variable*, u32> shared_indices_;
  u32 packed_floor_ = kPackedSharedBytes, spare_bytes_ = 0;
};

void decode_function(Linker& linker, const ptx::Function& syntax, u32 index);

/// Nothing if the emulator lacks it.
Builtin find_builtin(std::string_view name, std::size_t parameters);

}  // namespace warpcheck::emu
