#include <fmt/core.h>

#include <algorithm>

#include "emulator/decoder.hpp"
#include "emulator/target.hpp"
#include "support/text.hpp"

namespace warpcheck::emu {
namespace {

constexpr u64 kMaxSharedBytes = 1 << 20;
constexpr u32 kReservedSharedBytes = 1024;
constexpr u64 kMaxStackBytes = 512 << 10;
/// A card gives recursion 1 KiB unless told otherwise, but keeps more of a frame in registers.
constexpr u64 kRecursionBytes = 32 << 10;

struct IdRegister {
  std::string_view name;
  Bank bank;
  u32 slot;
};
constexpr IdRegister kIdRegisters[] = {{"%tid", Bank::warp_ids, kThreadX},
                                       {"%ctaid", Bank::block_ids, kBlockX},
                                       {"%ntid", Bank::block_ids, kBlockSizeX},
                                       {"%nctaid", Bank::block_ids, kGridSizeX}};

struct LaneRegister {
  std::string_view name;
  u32 (*value)(u32 lane);
};
constexpr LaneRegister kLaneRegisters[] = {
    {"%laneid", [](u32 lane) { return lane; }},
    {"%lanemask_eq", [](u32 lane) { return lane_bit(lane); }},
    {"%lanemask_lt", [](u32 lane) { return lane_bit(lane) - 1; }},
    {"%lanemask_le", [](u32 lane) { return 2 * lane_bit(lane) - 1; }},
    {"%lanemask_gt", [](u32 lane) { return ~(2 * lane_bit(lane) - 1); }},
    {"%lanemask_ge", [](u32 lane) { return ~(lane_bit(lane) - 1); }},
    {"%nwarpid", [](u32) { return u32{64}; }},
    {"%smid", [](u32) { return u32{0}; }},
    {"%nsmid", [](u32) { return u32{kTargets[0].multiprocessors}; }}};

}  // namespace

Program decode(Module& module, std::string_view kernel, const Target& target) {
  return Linker(module, target).link(kernel);
}

Program Linker::link(std::string_view kernel) {
  const ptx::Function* const entry = module_->kernel(kernel);
  if (entry == nullptr)
    throw Unsupported(fmt::format("the PTX has no kernel '{}'", printable(kernel)));
  program_.signature.max_threads = entry->max_threads;
  program_.signature.architecture = module_->syntax().architecture;
  program_.register_slots = kReservedSlots;
  program_.shared.push_back({.name = "dynamic shared memory"});
  require(*entry, entry->line);
  for (u32 index = 0; index < functions_.size(); ++index) {
    const auto [module, function] = functions_[index];
    module_ = module;
    if (function->body) decode_function(*this, *function, index);
  }
  program_.stack_bytes = stack_bytes();
  program_.signature.blocks_may_communicate =
      std::ranges::any_of(program_.code, [](const Instruction& one) {
        return one.kind == Kind::memory && one.modes.order != Order::weak &&
               one.modes.space != Space::shared && one.modes.space != Space::local;
      });
  return std::move(program_);
}

u32 Linker::file(u32 number) {
  const auto [place, is_new] = files_.try_emplace({module_, number}, files_.size() + 1);
  const auto& paths = module_->syntax().files;
  if (is_new && paths.contains(number)) program_.files[place->second] = printable(paths.at(number));
  return place->second;
}

u32 Linker::require(const ptx::Function& function, u32 line) {
  return require(*module_, function, line);
}

u32 Linker::require(Module& module, const ptx::Function& declared, u32 line) {
  Module& home = module.home_of(declared.name);
  const auto defined = home.syntax().function_index.find(declared.name);
  if (defined == home.syntax().function_index.end())
    ptx::refuse(line, fmt::format("'{}' is a variable in another file", declared.name));
  const ptx::Function& function = home.syntax().functions[defined->second];
  const auto [place, is_new] = function_indices_.try_emplace(&function, functions_.size());
  if (!is_new) return place->second;
  if (!function.refused_directive.empty()) {
    ptx::refuse(function.line, fmt::format("clusters ('{}') are not supported by the emulator",
                                           function.refused_directive));
  }
  Function decoded{.name = readable_name(function.name),
                   .address = *home.address_of(function.name)};
  if (!function.body) {
    if (!function.is_kernel)
      decoded.builtin = find_builtin(function.name, function.parameters.size());
    if (function.name.starts_with("__cuda_syscall_cnp"))
      ptx::refuse(line, "emu does not implement launches from a kernel; check those on a card");
    if (decoded.builtin == nullptr) {
      ptx::refuse(line, fmt::format("the function '{}' is not supported by the emulator, and has "
                                    "no PTX",
                                    function.name));
    }
    decoded.parameters.resize(function.parameters.size());
  }
  functions_.emplace_back(&home, &function);
  program_.functions.push_back(std::move(decoded));
  return place->second;
}

void Linker::require_indirect_targets(const Call& call, u32 line) {
  for (Module* module : module_->group()) {
    for (const ptx::Function& function : module->syntax().functions) {
      if (function.address_taken && !function.is_kernel &&
          function.parameters.size() == call.arguments.size() &&
          (function.body || &module->home_of(function.name) != module)) {
        require(*module, function, line);
      }
    }
  }
}

Operand Linker::constant(u64 value, bool wide) {
  const auto [place, is_new] = constants_.try_emplace({value, wide});
  if (is_new) place->second = program_.add_constant(value, wide);
  return place->second;
}

std::optional<Operand> Linker::special_register(std::string_view name) {
  if (name == "%warpid") return Operand{kWarpIndex, Bank::warp_ids};
  if (name == "%dynamic_smem_size") return Operand{kDynamicShared, Bank::block_ids};
  if (name == "%envreg1") return Operand{kGridBarrierHigh, Bank::block_ids};
  if (name == "%envreg2") return Operand{kGridBarrierLow, Bank::block_ids};
  if (name == "%reserved_smem_offset_1") {  // Cooperative groups keep their scratch there.
    if (program_.reserved_shared == 0) {
      program_.reserved_shared = program_.shared.size();
      program_.shared.push_back({"reserved shared memory", kReservedSharedBytes});
    }
    return constant(shared_address(program_.reserved_shared), false);
  }
  for (const IdRegister& id : kIdRegisters) {
    const std::size_t axis = std::string_view("xyz").find(name.back());
    if (axis != std::string_view::npos && name == fmt::format("{}.{}", id.name, name.back())) {
      return Operand{static_cast<u32>(id.slot + axis), id.bank};
    }
  }
  for (const LaneRegister& special : kLaneRegisters) {
    if (special.name != name) continue;
    const auto [place, is_new] = lane_constants_.try_emplace(special.name);
    if (is_new) {
      place->second = program_.add_constant(0, false);
      Slot& slot = program_.constants.back();
      for (u32 lane = 0; lane < kLanes; ++lane) slot.lanes[lane] = special.value(lane);
    }
    return place->second;
  }
  return std::nullopt;
}

u32 Linker::place_shared(const ptx::Variable& variable) {
  if (variable.is_extern) return shared_address(0);
  const auto [place, is_new] = shared_addresses_.try_emplace(&variable);
  if (!is_new) return place->second;
  std::size_t& total = program_.signature.static_shared_bytes;
  total = round_up(total, variable.alignment) + variable.bytes;
  if (total > kMaxSharedBytes || program_.shared.size() > kMaxSharedVariables) {
    ptx::refuse(variable.line, "the kernel declares too much shared memory");
  }
  program_.shared.push_back({"shared " + readable_name(variable.name), variable.bytes});
  return place->second = shared_address(program_.shared.size() - 1);
}

/// Enough for every function to be active at once, and more where one may call itself.
u32 Linker::stack_bytes() const {
  u64 bytes = 0;
  for (const Function& function : program_.functions) bytes += function.frame_bytes;
  // Functions are numbered as they are first called, so each cycle has a call that goes back.
  const bool may_recurse = std::ranges::any_of(program_.code, [&](const Instruction& instruction) {
    return instruction.kind == Kind::call &&
           program_.calls[instruction.target].callee.value_or(0) <= instruction.function;
  });
  return std::min(bytes + (may_recurse ? kRecursionBytes : 0), kMaxStackBytes);
}

}  // namespace warpcheck::emu
