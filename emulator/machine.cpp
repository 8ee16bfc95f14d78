#include "emulator/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "emulator/executor.hpp"
#include "emulator/faults.hpp"
#include "emulator/module.hpp"
#include "emulator/pages.hpp"

namespace warpcheck::emu {
namespace {

/// The bytes of a transfer, or why they cannot be had.
struct Bytes {
  u8* data = nullptr;
  u8* defined = nullptr;
  bool is_on_host = false;
  std::optional<Finding> finding;
};

Bytes bytes_at(const GlobalMemory& memory, Address address, std::size_t bytes,
               std::string_view action) {
  const Buffer* const buffer = memory.find(address);
  if (buffer != nullptr && buffer->holds(address, bytes)) {
    return {buffer->data + (address - buffer->base), buffer->defined + (address - buffer->base),
            buffer->is_on_host()};
  }
  const std::string what = buffer != nullptr && buffer->is_near(address)
                               ? buffer->describe_overrun(address, bytes)
                               : describe_stray(memory, address, bytes);
  return {.finding = Finding{
              Finding::Kind::out_of_bounds, fmt::format("{} of {}", action, what), {}, address}};
}

}  // namespace

bool is_device_address(Address address) { return window_of(address) < kWindowCount; }

struct Machine::State {
  const Target& target;
  GlobalMemory memory;
  std::deque<Module> modules;
  std::deque<Program> programs;
  std::map<std::pair<ModuleId, std::string>, KernelId> kernels;
  Executor executor{memory, target};
};

Machine::Machine(const Target& target) : state_(new State{target}) {}
Machine::~Machine() = default;

Machine::ModuleId Machine::load(std::string ptx) {
  std::vector<std::string> files;
  files.push_back(std::move(ptx));
  return link(std::move(files));
}

Machine::ModuleId Machine::link(std::vector<std::string> files) {
  std::vector<Module*> group;
  group.reserve(files.size());
  for (std::string& ptx : files)
    group.push_back(
        &state_->modules.emplace_back(std::move(ptx), state_->memory, state_->modules.size()));
  for (Module* module : group) module->link_with(group);
  return state_->modules.size() - files.size();
}

bool Machine::has_kernel(ModuleId module, std::string_view mangled_name) const {
  return state_->modules.at(module).home_of(mangled_name).kernel(mangled_name) != nullptr;
}

Machine::KernelId Machine::kernel(ModuleId module, std::string_view mangled_name) {
  const std::pair key{module, std::string(mangled_name)};
  if (const auto known = state_->kernels.find(key); known != state_->kernels.end()) {
    return known->second;
  }
  state_->programs.push_back(
      decode(state_->modules.at(module).home_of(mangled_name), mangled_name, state_->target));
  return state_->kernels[key] = state_->programs.size() - 1;
}

const KernelSignature& Machine::signature(KernelId kernel) const {
  return state_->programs.at(kernel).signature;
}

Listing Machine::listing(KernelId kernel) const { return listing_of(state_->programs.at(kernel)); }

std::optional<Address> Machine::variable(ModuleId module, std::string_view mangled_name) {
  return state_->modules.at(module).home_of(mangled_name).address_of(mangled_name);
}

Address Machine::allocate(const Region& region) { return state_->memory.allocate(region).base; }

void Machine::adopt(const Region& region, void* memory) {
  state_->memory.adopt(region, static_cast<u8*>(memory));
}

void Machine::release(Address region) { state_->memory.release(region); }

void Machine::set_role(Address region, Role role) {
  if (Buffer* const buffer = state_->memory.find(region)) buffer->role = role;
}

void Machine::mark_uninitialised(Address address, std::size_t bytes) {
  const Bytes marked = bytes_at(state_->memory, address, bytes, "a mark");
  if (!marked.finding && !marked.is_on_host && bytes < kHugeBytes)
    std::memset(marked.defined, 0, bytes);
}

bool Machine::contains(Address address) const {
  if (is_device_address(address)) return true;
  const std::optional<Extent> extent = extent_near(address);
  return extent && address - extent->start < extent->bytes;
}

std::optional<Extent> Machine::extent_near(Address address) const {
  const Buffer* const live = state_->memory.find(address);
  const Buffer* const buffer = live != nullptr ? live : state_->memory.find_freed(address);
  if (buffer == nullptr) return std::nullopt;
  return Extent{buffer->base, buffer->bytes, buffer->region->name, buffer->is_on_host(),
                buffer->is_freed};
}

std::span<const std::byte> Machine::contents(Address region) const {
  const Buffer* const buffer = state_->memory.find(region);
  if (buffer == nullptr) return {};
  return {reinterpret_cast<const std::byte*>(buffer->data), buffer->bytes};
}

std::array<std::span<std::byte>, 2> Machine::storage_at(Address address) {
  const Buffer* const buffer = state_->memory.find(address);
  if (buffer == nullptr || !buffer->holds(address, 0)) return {};
  const auto rest_of = [&](u8* bytes) {
    return std::as_writable_bytes(std::span(bytes, buffer->bytes)).subspan(address - buffer->base);
  };
  return {rest_of(buffer->data), rest_of(buffer->defined)};
}

void Machine::describe(Address address, const Region& region) {
  const Buffer* const buffer = state_->memory.find(address);
  if (buffer == nullptr) return;
  Region& known = state_->memory.region_of(*buffer);
  known.name = region.name;
  known.element_bytes = region.element_bytes;
  known.shape = region.shape;
}

void Machine::pass_on_spoiled(Address to, Address from) {
  const Buffer *const target = state_->memory.find(to), *const source = state_->memory.find(from);
  if (target == nullptr || source == nullptr || target == source) return;
  const std::vector<Spoiled>& causes = state_->memory.spoiled(*source);
  std::vector<Spoiled>& effects = state_->memory.spoiled(*target);
  if (!causes.empty() && effects.empty())
    effects.push_back({causes[0].instruction, 0, target->bytes, causes[0].finding});
}

std::optional<Finding> Machine::write(Address to, std::span<const std::byte> from) {
  if (from.empty()) return std::nullopt;
  const Bytes target = bytes_at(state_->memory, to, from.size(), "a copy's write");
  if (target.finding) return target.finding;
  std::memcpy(target.data, from.data(), from.size());
  std::memset(target.defined, 0xff, from.size());
  return std::nullopt;
}

std::optional<Finding> Machine::read(std::span<std::byte> to, Address from) const {
  if (to.empty()) return std::nullopt;
  const Bytes source = bytes_at(state_->memory, from, to.size(), "a copy's read");
  if (!source.finding) std::memcpy(to.data(), source.data, to.size());
  return source.finding;
}

std::optional<Finding> Machine::find_spoiled(Address from, std::size_t bytes) const {
  const Buffer* const buffer = state_->memory.find(from);
  if (buffer == nullptr || !buffer->holds(from, bytes)) return std::nullopt;
  const u64 offset = from - buffer->base;
  for (const Spoiled& stretch : state_->memory.spoiled(*buffer)) {
    const u64 start = std::max(stretch.start, offset), end = std::min(stretch.end, offset + bytes);
    if (start < end && std::any_of(
                           buffer->defined + start, buffer->defined + end,
                           [](u8 defined) { return defined != 0xff; }))
      return stretch.finding;
  }
  return std::nullopt;
}

std::optional<Finding> Machine::copy(Address to, Address from, std::size_t bytes) {
  if (bytes == 0) return std::nullopt;
  const Bytes source = bytes_at(state_->memory, from, bytes, "a copy's read");
  if (source.finding) return source.finding;
  const Bytes target = bytes_at(state_->memory, to, bytes, "a copy's write");
  if (target.finding) return target.finding;
  std::memmove(target.data, source.data, bytes);
  if (!target.is_on_host) std::memmove(target.defined, source.defined, bytes);
  return std::nullopt;
}

std::optional<Finding> Machine::fill(Address to, std::byte value, std::size_t bytes) {
  return repeat(to, {&value, 1}, bytes);
}

std::optional<Finding> Machine::repeat(Address to, std::span<const std::byte> pattern,
                                       std::size_t bytes) {
  if (bytes == 0) return std::nullopt;
  const Bytes target = bytes_at(state_->memory, to, bytes, "a memset");
  if (target.finding) return target.finding;
  write_pattern(target.data, bytes, pattern);
  const std::byte defined{0xff};
  write_pattern(target.defined, bytes, {&defined, 1});
  return std::nullopt;
}

void Machine::keep_variables() {
  for (Module& module : state_->modules) module.keep_variables();
}

bool Machine::variables_have_changed() const {
  return std::ranges::any_of(state_->modules, &Module::variables_have_changed);
}

std::optional<Finding> Machine::launch(KernelId kernel, const LaunchShape& shape,
                                       std::span<const std::byte> parameters,
                                       const RunOptions& options) {
  Program& program = state_->programs.at(kernel);
  if (parameters.size() < program.signature.parameter_bytes) {
    throw std::invalid_argument(fmt::format("{} takes {} bytes of parameters, not {}",
                                            program.functions[0].name,
                                            program.signature.parameter_bytes, parameters.size()));
  }
  std::optional<PlantedFault> planted;
  if (options.fault) planted.emplace(program, *options.fault);
  if (options.coverage != nullptr) options.coverage->resize(program.code.size());
  try {
    state_->executor.run(program, shape, parameters, options);
  } catch (Stop& stop) {
    return std::move(stop.finding);
  }
  return std::nullopt;
}

std::string Machine::take_printed() { return std::exchange(state_->executor.launch.printed, {}); }

std::uint64_t Machine::warp_instructions() const {
  return state_->executor.launch.warp_instructions;
}

std::uint64_t Machine::blocks_shared_out() const { return state_->executor.blocks_shared_out; }

}  // namespace warpcheck::emu
