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
  /// Of a function, or of a variable in global or constant memory.
  std::optional<Address> address_of(std::string_view name);
  void keep_variables();
  bool variables_have_changed() const;

 private:
  std::optional<Address> reserve(std::string_view name, std::vector<const ptx::Variable*>& fresh);
  std::string_view contents_at(Address variable) const;
  void initialise(const ptx::Variable& variable, std::vector<const ptx::Variable*>& fresh);

  std::string text_;
  ptx::Module syntax_;
  GlobalMemory& memory_;
  u32 index_;
  std::map<std::string_view, Address> addresses_;
  std::map<Address, std::string> initial_;
};

/// Decodes a kernel and all that it may call. Throws Unsupported.
Program decode(Module& module, std::string_view kernel);

/// The bits of a literal as a value of the given width.
u64 literal_bits(const ptx::Term& term, bool wide);

}  // namespace warpcheck::emu
