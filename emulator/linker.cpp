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
                                       {"%nctaid", Bank::block_ids, kGridSizeX},
                                       {"%cluster_nctaid", Bank::block_ids, kClusterSizeX},
                                       {"%nclusterid", Bank::block_ids, kClusterCountX},
                                       {"%clusterid", Bank::block_ids, kClusterX},
                                       {"%cluster_ctaid", Bank::block_ids, kInClusterX}};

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
    {"%smid", [](u32) { return u32{0}; }}};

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
  program_.is_for_hopper = target_.is_hopper() && program_.signature.architecture >= 90;
  program_.shared.push_back({.name = "dynamic shared memory"});
  program_.shared_addresses = {program_.is_for_hopper ? u32{kSystemSharedBytes}
                                                      : shared_address(0)};
  spare_bytes_ = kPackedSharedBytes - target_.shared_per_multiprocessor - kReservedSharedBytes;
  if (entry->cluster || entry->needs_cluster) require_hopper("a kernel with clusters", entry->line);
  if (const auto& size = entry->cluster)
    program_.signature.cluster = {(*size)[0], (*size)[1], (*size)[2]};
  program_.signature.largest_cluster = entry->largest_cluster;
  program_.signature.needs_cluster = entry->needs_cluster;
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
               !one.modes.on_mbarrier && one.modes.space != Space::shared &&
               one.modes.space != Space::local;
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
    ptx::refuse(function.line, fmt::format("the directive '{}' is not supported by the emulator",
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

void Linker::require_hopper(std::string_view what, u32 line) const {
  if (program_.is_for_hopper) return;
  ptx::refuse(line, fmt::format("{} needs {}", what,
                                target_.is_hopper() ? "PTX for compute_90 or compute_90a"
                                                    : "--device emu:sm_90a"));
}

std::optional<Operand> Linker::special_register(std::string_view name, u32 line) {
  if (name.starts_with("%cluster") || name.starts_with("%ncluster"))
    require_hopper(fmt::format("the register '{}'", name), line);
  if (name == "%cluster_ctarank") return Operand{kClusterRank, Bank::block_ids};
  if (name == "%cluster_nctarank") return Operand{kClusterBlocks, Bank::block_ids};
  if (name == "%is_explicit_cluster") return Operand{kIsExplicitCluster, Bank::block_ids};
  if (name == "%nsmid") return constant(target_.multiprocessors, false);
  if (name == "%warpid") return Operand{kWarpIndex, Bank::warp_ids};
  if (name == "%dynamic_smem_size") return Operand{kDynamicShared, Bank::block_ids};
  if (name == "%envreg1") return Operand{kGridBarrierHigh, Bank::block_ids};
  if (name == "%envreg2") return Operand{kGridBarrierLow, Bank::block_ids};
  if (name == "%reserved_smem_offset_1") {  // Cooperative groups keep their scratch there.
    if (program_.reserved_shared == 0)
      program_.reserved_shared =
          add_shared({"reserved shared memory", kReservedSharedBytes}, 1, line);
    return constant(program_.shared_addresses[program_.reserved_shared], false);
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
  const auto [place, is_new] = shared_indices_.try_emplace(&variable);
  if (is_new && !variable.is_extern) {
    std::size_t& total = program_.signature.static_shared_bytes;
    total = round_up(total, variable.alignment) + variable.bytes;
    place->second = add_shared({"shared " + readable_name(variable.name), variable.bytes},
                               variable.alignment, variable.line);
  }
  return program_.shared_addresses[place->second];
}

// Packed variables go down from the top, since the size of the dynamic part is not known yet. The
// range has more room than a block may use, and that goes into gaps which show an overrun.
u32 Linker::add_shared(Region region, u64 alignment, u32 line) {
  constexpr u64 kWidestGap = 4096, kSwizzlePeriod = 1024;
  const u32 index = program_.shared.size();
  const u64 most = program_.is_for_hopper ? target_.shared_opt_in : kMaxSharedBytes;
  if (program_.signature.static_shared_bytes > most || index > kMaxSharedVariables)
    ptx::refuse(line, "the kernel declares too much shared memory");
  u32 address = shared_address(index);
  if (program_.is_for_hopper) {
    const u64 gap = std::min<u64>(kWidestGap, spare_bytes_ / 8);
    alignment = std::max(alignment, std::min(std::bit_floor(gap | 16), kSwizzlePeriod));
    address = (packed_floor_ - gap - region.bytes) & ~(alignment - 1);
    if (address > packed_floor_) ptx::refuse(line, "the kernel declares too much shared memory");
    spare_bytes_ -= std::min<u64>(spare_bytes_, packed_floor_ - address - region.bytes);
    packed_floor_ = address;
  }
  program_.shared.push_back(std::move(region));
  program_.shared_addresses.push_back(address);
  return index;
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
