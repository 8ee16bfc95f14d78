#pragma once

#include <map>
#include <string>

#include "emulator/memory.hpp"
#include "emulator/program.hpp"
#include "emulator/ptx/syntax.hpp"

namespace warpcheck::emu {

/// Parsed PTX, whose global and constant variables get memory when they are first named.
class Module {
 public:
  Module(std::string text, GlobalMemory& memory, u32 index);
  Module(const Module&) = delete;  // The syntax points into the text.
  Module& operator=(const Module&) = delete;

  const ptx::Module& syntax() const { return syntax_; }
  u32 index() const { return index_; }
  /// The files that are linked together, this one included.
  std::span<Module* const> group() const { return group_; }
  void link_with(std::vector<Module*> group) { group_ = std::move(group); }
  /// The file that defines what this one means by a name; this one if none does.
  Module& home_of(std::string_view name);
  /// Null if this file has no such kernel.
  const ptx::Function* kernel(std::string_view name) const;
  /// Of a function, or of a variable in global or constant memory.
  std::optional<Address> address_of(std::string_view name);
  void keep_variables();
  bool variables_have_changed() const;

 private:
  std::optional<Address> reserve(std::string_view name, std::vector<const ptx::Variable*>& fresh);
  bool declares(std::string_view name) const;
  bool defines(std::string_view name) const;
  std::string_view contents_at(Address variable) const;
  void initialise(const ptx::Variable& variable, std::vector<const ptx::Variable*>& fresh);

  std::string text_;
  ptx::Module syntax_;
  GlobalMemory& memory_;
  u32 index_;
  std::vector<Module*> group_;
  std::map<std::string_view, Address> addresses_;
  std::map<Address, std::string> initial_;
};

/// Decodes a kernel and all that it may call. Throws Unsupported.
Program decode(Module& module, std::string_view kernel, const Target& target);

/// The bits of a literal as a value of the given width.
u64 literal_bits(const ptx::Term& term, bool wide);

}  // namespace warpcheck::emu
