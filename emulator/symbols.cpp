#include "emulator/symbols.hpp"

#include <fmt/core.h>

#include <charconv>

namespace warpcheck::emu {
namespace {

constexpr u64 kMaxFrameBytes = 512 << 10;
constexpr u64 kMaxParameterBytes = 32764;
constexpr u64 kFrameAlignment = 16;

}  // namespace

Symbols::Symbols(Linker& linker, const ptx::Function& syntax, const ptx::Body& body,
                 Function& function)
    : linker_(linker),
      syntax_(syntax),
      body_(body),
      function_(function),
      statement_(&body.statements.front()) {
  function_.frame = new_register(true);
  if (syntax.is_kernel) {
    place_kernel_parameters();
    return;
  }
  for (const ptx::Variable& one : syntax.results) function_.results.push_back(place_in_frame(one));
  for (const ptx::Variable& one : syntax.parameters) {
    function_.parameters.push_back(place_in_frame(one));
  }
}

void Symbols::refuse(std::string_view why) const { ptx::refuse(statement_->line, why); }

void Symbols::place_kernel_parameters() {
  KernelSignature& signature = linker_.program().signature;
  for (const ptx::Variable& parameter : syntax_.parameters) {
    const u64 offset = round_up(signature.parameter_bytes, parameter.alignment);
    signature.parameters.push_back({offset, parameter.bytes});
    signature.parameter_bytes = offset + parameter.bytes;
    if (signature.parameter_bytes > kMaxParameterBytes) {
      ptx::refuse(parameter.line, "the kernel's parameters are too large");
    }
    kernel_parameters_[&parameter] = kParameterWindow + offset;
  }
}

FrameSpan Symbols::place_in_frame(const ptx::Variable& variable) {
  if (variable.space != ".param" && variable.space != ".local") {
    refuse(fmt::format("'{}' must be passed in the .param space", variable.name));
  }
  const auto [place, is_new] = frame_.try_emplace(&variable);
  if (is_new) {
    const u64 end = round_up(function_.frame_bytes + variable.bytes, kFrameAlignment);
    if (end > kMaxFrameBytes) refuse("the function needs more than 512 KiB of local memory");
    place->second = {function_.frame_bytes, static_cast<u32>(variable.bytes)};
    function_.frame_bytes = end;
  }
  return place->second;
}

template <typename Value>
const Value* Symbols::find_in_scopes(std::map<std::string_view, Value> ptx::Scope::* table,
                                     std::string_view name) const {
  for (u32 scope = statement_->scope;; scope = body_.scopes[scope].parent) {
    const auto& names = body_.scopes[scope].*table;
    if (const auto found = names.find(name); found != names.end()) return &found->second;
    if (scope == 0) return nullptr;
  }
}

const ptx::Variable* Symbols::find_variable(std::string_view name) const {
  if (const ptx::Variable* local = find_in_scopes(&ptx::Scope::variables, name)) return local;
  for (const auto* list : {&syntax_.parameters, &syntax_.results}) {
    for (const ptx::Variable& variable : *list) {
      if (variable.name == name) return &variable;
    }
  }
  const auto& globals = linker_.module().syntax().variables;
  const auto found = globals.find(name);
  return found == globals.end() ? nullptr : &found->second;
}

Operand Symbols::new_register(bool wide) {
  const Operand operand{.slot = static_cast<u32>(function_.registers.size()), .wide = wide};
  return function_.registers.emplace_back(operand);
}

Operand Symbols::carry() {
  if (!carry_) carry_ = new_register(false);
  return *carry_;
}

std::pair<const ptx::Variable*, u64> Symbols::declaration_of(const ptx::Term& term) const {
  if (term.kind != ptx::Term::Kind::name) return {};
  u64 number = 0;
  const ptx::Variable* variable = find_in_scopes(&ptx::Scope::variables, term.name);
  if (variable == nullptr || variable->range != 0) {  // "%r12" is declared by "%r<13>".
    const std::size_t stem = term.name.find_last_not_of("0123456789") + 1;
    const auto parsed =
        std::from_chars(term.name.data() + stem, term.name.data() + term.name.size(), number);
    variable = find_in_scopes(&ptx::Scope::variables, term.name.substr(0, stem));
    if (parsed.ec != std::errc{} || variable == nullptr || number >= variable->range) return {};
  }
  return {variable, number};
}

bool Symbols::is_predicate(const ptx::Term& term) const {
  const ptx::Variable* variable = declaration_of(term).first;
  return variable != nullptr && variable->type == ".pred";
}

std::optional<Operand> Symbols::find_register(const ptx::Term& term) {
  const auto [variable, number] = declaration_of(term);
  if (variable == nullptr || variable->space != ".reg") return std::nullopt;
  if (variable->is_vector || variable->bytes > 8) {
    refuse(fmt::format("'{}': vector and 128-bit registers are not supported", term.name));
  }
  const auto [place, is_new] = registers_.try_emplace({variable, number});
  if (is_new) place->second = new_register(variable->bytes == 8);
  Operand operand = place->second;
  operand.negated = term.negated;
  return operand;
}

bool Symbols::is_in_frame(const ptx::Term& term) const {
  const ptx::Variable* variable = find_variable(term.name);
  return variable != nullptr && !kernel_parameters_.contains(variable) &&
         (variable->space == ".local" || variable->space == ".param");
}

FrameSpan Symbols::frame_span(const ptx::Term& term) {
  if (!is_in_frame(term)) refuse("a call's operands must be variables in the .param space");
  return place_in_frame(*find_variable(term.name));
}

Operand Symbols::address_of(const ptx::Term& term) {
  const ptx::Variable* variable = find_variable(term.name);
  Operand operand = linker_.constant(0, true);
  if (is_in_frame(term)) {
    operand = function_.frame;
    operand.displacement = frame_span(term).offset;
  } else if (kernel_parameters_.contains(variable)) {
    operand.displacement = kernel_parameters_[variable];
  } else if (variable != nullptr && variable->space == ".shared") {
    operand.displacement = linker_.place_shared(*variable);
  } else if (const std::optional<Address> address = linker_.module().address_of(term.name)) {
    operand.displacement = *address;
  } else if (term.name.starts_with('%')) {
    refuse(fmt::format("the register '{}' is not declared, or not supported by the emulator",
                       term.name));
  } else {
    refuse(fmt::format("'{}' is not declared", term.name));
  }
  operand.displacement += term.value;
  return operand;
}

u32 Symbols::label(const ptx::Term& term) const {
  const u32* statement = find_in_scopes(&ptx::Scope::labels, term.name);
  if (statement == nullptr) refuse(fmt::format("there is no label '{}'", term.name));
  return *statement;
}

const std::vector<ptx::Term>& Symbols::branch_targets(const ptx::Term& term) const {
  const auto* targets = find_in_scopes(&ptx::Scope::branch_targets, term.name);
  if (targets == nullptr) refuse(fmt::format("there is no list of targets '{}'", term.name));
  return *targets;
}

}  // namespace warpcheck::emu
