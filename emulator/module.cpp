#include "emulator/module.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace warpcheck::emu {

Module::Module(std::string text, GlobalMemory& memory, u32 index)
    : text_(std::move(text)), syntax_(ptx::parse_module(text_)), memory_(memory), index_(index) {}

bool Module::declares(std::string_view name) const {
  return syntax_.function_index.contains(name) || syntax_.variables.contains(name);
}

bool Module::defines(std::string_view name) const {
  if (const auto found = syntax_.function_index.find(name); found != syntax_.function_index.end())
    return syntax_.functions[found->second].body.has_value();
  return declares(name) && !syntax_.variables.at(name).is_extern;
}

// Of several weak definitions, the first serves all. The host may name what a file keeps to itself.
Module& Module::home_of(std::string_view name) {
  if (defines(name) && !syntax_.exported.contains(name)) return *this;
  for (Module* other : group_) {
    if (other->syntax_.exported.contains(name) || (!declares(name) && other->defines(name)))
      return *other;
  }
  return *this;
}

const ptx::Function* Module::kernel(std::string_view name) const {
  const auto found = syntax_.function_index.find(name);
  if (found == syntax_.function_index.end()) return nullptr;
  return syntax_.functions[found->second].is_kernel ? &syntax_.functions[found->second] : nullptr;
}

std::optional<Address> Module::address_of(std::string_view name) {
  std::vector<const ptx::Variable*> fresh;
  try {
    const std::optional<Address> address = reserve(name, fresh);
    // An initial value may name further variables, which join the list.
    for (std::size_t next = 0; next < fresh.size();) initialise(*fresh[next++], fresh);
    for (const ptx::Variable* variable : fresh)
      initial_[addresses_.at(variable->name)] = contents_at(addresses_.at(variable->name));
    return address;
  } catch (const Unsupported&) {
    for (const ptx::Variable* variable : fresh) {
      memory_.release(addresses_.extract(variable->name).mapped());
    }
    throw;
  }
}

std::string_view Module::contents_at(Address variable) const {
  const Buffer& buffer = *memory_.find(variable);
  // Only its first MiB: more would be dear to compare after every case.
  return {reinterpret_cast<const char*>(buffer.data), std::min<u64>(buffer.bytes, 1 << 20)};
}

void Module::keep_variables() {
  for (auto& [variable, contents] : initial_) contents = contents_at(variable);
}

bool Module::variables_have_changed() const {
  return std::ranges::any_of(
      initial_, [this](const auto& kept) { return kept.second != contents_at(kept.first); });
}

std::optional<Address> Module::reserve(std::string_view name,
                                       std::vector<const ptx::Variable*>& fresh) {
  if (Module& home = home_of(name); &home != this) return home.address_of(name);
  if (const auto known = addresses_.find(name); known != addresses_.end()) return known->second;
  if (const auto found = syntax_.function_index.find(name); found != syntax_.function_index.end()) {
    return kFunctionWindow + (u64{index_} << 28) + u64{found->second} * 16;
  }
  const auto found = syntax_.variables.find(name);
  if (found == syntax_.variables.end()) return std::nullopt;
  const ptx::Variable& variable = found->second;
  if (variable.space != ".global" && variable.space != ".const") return std::nullopt;
  if (variable.is_extern) {
    ptx::refuse(variable.line,
                fmt::format("'{}' is defined in a file that has no PTX, or is not linked", name));
  }
  Buffer& buffer = memory_.allocate(
      {.name = readable_name(name), .bytes = variable.bytes, .is_on_host = variable.is_managed});
  buffer.space = variable.space == ".const" ? Space::constant : Space::global;
  std::memset(buffer.defined, 0xff, buffer.bytes);
  fresh.push_back(&variable);
  return addresses_[variable.name] = buffer.base;
}

void Module::initialise(const ptx::Variable& variable, std::vector<const ptx::Variable*>& fresh) {
  u8* place = memory_.find(addresses_.at(variable.name))->data;
  for (const ptx::Initialiser& element : variable.initial) {
    u64 value = literal_bits(element.term, variable.element_bytes >= 8);
    if (element.term.kind == ptx::Term::Kind::name) {
      const std::optional<Address> address = reserve(element.term.name, fresh);
      if (!address) {
        ptx::refuse(variable.line, fmt::format("'{}' has no global address", element.term.name));
      }
      value += *address;
    }
    value >>= element.shift;
    std::memcpy(place, &value, std::min<u64>(variable.element_bytes, sizeof value));
    place += variable.element_bytes;
  }
}

u64 literal_bits(const ptx::Term& term, bool wide) {
  if (term.kind == ptx::Term::Kind::f32 && wide) {
    return to_bits(static_cast<double>(from_bits<float>(term.value)));
  }
  if (term.kind == ptx::Term::Kind::f64 && !wide) {
    return to_bits(static_cast<float>(from_bits<double>(term.value)));
  }
  return term.value;
}

}  // namespace warpcheck::emu
