#include "interposer/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "interposer/busy.hpp"
#include "interposer/error.hpp"
#include "interposer/record.hpp"
#include "interposer/registry.hpp"

namespace warpcheck::interposer {
namespace {

/// For a kernel that comes without machine code. It limits no launch.
constexpr int kAssumedRegisters = 32;

bool is_within(emu::Dim3 shape, const std::array<int, 3>& limits) {
  const auto fits = [](std::int64_t extent, int limit) { return extent >= 1 && extent <= limit; };
  return fits(shape.x, limits[0]) && fits(shape.y, limits[1]) && fits(shape.z, limits[2]);
}

}  // namespace

int Kernel::most_threads() const {
  return std::min<int>(signature.max_threads, emu::most_threads_with(registers));
}

std::uint64_t Kernel::largest_cluster() const {
  const std::uint32_t most = allows_large_clusters ? emu::kLargestCluster : emu::kPortableCluster;
  return signature.largest_cluster != 0 ? std::min(most, signature.largest_cluster) : most;
}

Module& Kernels::add(const std::string& label, Code code) {
  const emu::Machine::ModuleId id = machine_.link(std::move(code.files));
  Module& added = modules_[label] = {id, label, std::move(code.registers)};
  module_handles_.insert(&added);
  return added;
}

Module& Kernels::load(const void* image, bool afresh) {
  const Busy busy;
  Code code = code_in(image, target_);
  const std::string label =
      afresh ? fmt::format("image{}", modules_.size())
             : fmt::format("ptx{}",
                           std::hash<std::string>()(fmt::format("{}", fmt::join(code.files, ""))));
  return modules_.contains(label) ? modules_.at(label) : add(label, std::move(code));
}

Module& Kernels::registered(std::size_t image) {
  const std::string label = std::to_string(image) + generation_;
  if (const auto known = modules_.find(label); known != modules_.end()) return known->second;
  const Busy busy;
  Module& loaded = add(label, code_in(registry().images[image].fat_binaries, target_));
  for (const auto& [name, pointer] : registry().images[image].managed)
    *pointer = pointer_to(variable(loaded, name.c_str()).address);
  return loaded;
}

Module& Kernels::module(const void* handle) {
  require(module_handles_.contains(handle), cudaErrorInvalidResourceHandle);
  return *static_cast<Module*>(const_cast<void*>(handle));
}

void Kernels::reload_registered() {
  generation_ = fmt::format(".{}", modules_.size());
  for (std::size_t image = 0; image < registry().images.size(); ++image) {
    if (!registry().images[image].managed.empty()) registered(image);
  }
}

Kernel& Kernels::kernel(const Module& module, const char* name) {
  require(name != nullptr);
  const std::string key = kernel_key(name, module.label);
  if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
  const Busy busy;
  require(machine_.has_kernel(module.id, name), cudaErrorSymbolNotFound);
  const emu::Machine::KernelId id = machine_.kernel(module.id, name);
  const emu::KernelSignature& signature = machine_.signature(id);
  const auto counted = module.registers.find(name);
  const int registers = counted == module.registers.end() ? kAssumedRegisters : counted->second;
  const std::size_t limit =
      emu::kDefaultSharedBytes - std::min(emu::kDefaultSharedBytes, signature.static_shared_bytes);
  Kernel& added = kernels_.emplace(key, Kernel{id, signature, module, name, key, registers, limit})
                      .first->second;
  kernel_handles_.insert(&added);
  return added;
}

Kernel& Kernels::kernel(const void* function) {
  if (kernel_handles_.contains(function)) return *static_cast<Kernel*>(const_cast<void*>(function));
  const auto symbol = registry().kernels.find(function);
  require(symbol != registry().kernels.end(),
          function == nullptr ? cudaErrorInvalidDeviceFunction : cudaErrorInvalidResourceHandle);
  const auto& [image, name] = symbol->second;
  const Module& home = registered(image);
  // Another of the files that were linked may have PTX, and this one none.
  if (!kernels_.contains(kernel_key(name, home.label)) && !machine_.has_kernel(home.id, name))
    refuse_without_ptx(target_);
  return kernel(home, name.c_str());
}

Variable Kernels::variable(const Module& module, const char* name) {
  require(name != nullptr);
  const std::optional<emu::Address> address = machine_.variable(module.id, name);
  require(address.has_value(), cudaErrorSymbolNotFound);
  return {*address, machine_.contents(*address).size()};
}

Variable Kernels::variable(const void* symbol) {
  const auto known = registry().variables.find(symbol);
  if (known != registry().variables.end())
    return variable(registered(known->second.image), known->second.name.c_str());
  // A managed variable stands for itself.
  const std::optional<emu::Extent> extent = machine_.extent_near(address_of(symbol));
  require(extent && extent->is_on_host && extent->start == address_of(symbol),
          cudaErrorInvalidSymbol);
  return {extent->start, extent->bytes};
}

void Kernels::allow_shared_memory(Kernel& kernel, int dynamic_bytes) const {
  require(dynamic_bytes >= 0 &&
          dynamic_bytes + kernel.signature.static_shared_bytes <= target_.shared_opt_in);
  kernel.dynamic_shared_limit = dynamic_bytes;
  kernel.is_limit_set = true;
}

int Kernels::occupancy(const Kernel& kernel, int threads, std::size_t dynamic_bytes) const {
  if (threads < 1 || threads > kernel.most_threads() || dynamic_bytes > target_.shared_opt_in)
    return 0;
  return emu::occupancy(target_, threads, kernel.registers,
                        kernel.signature.static_shared_bytes + dynamic_bytes);
}

std::uint64_t Kernels::resident_blocks(const Kernel& kernel, const emu::LaunchShape& shape) const {
  const int each =
      occupancy(kernel, static_cast<int>(shape.block.volume()), shape.dynamic_shared_bytes);
  return static_cast<std::uint64_t>(target_.multiprocessors) * std::max(1, each);
}

std::string Kernels::cluster_flaw(const Kernel& kernel, const emu::LaunchShape& shape) const {
  if (!shape.cluster) return kernel.signature.needs_cluster ? "the kernel needs a cluster" : "";
  const auto [x, y, z] = *shape.cluster;
  if (!target_.is_hopper() && shape.cluster->volume() > 1)
    throw emu::Unsupported("a launch with clusters needs --device emu:sm_90a");
  if (kernel.cluster && kernel.cluster != shape.cluster) return "the kernel has another cluster";
  if (shape.cluster->volume() - 1 >= kernel.largest_cluster())
    return fmt::format("a cluster has from 1 to {} blocks", kernel.largest_cluster());
  if (shape.grid.x % x != 0 || shape.grid.y % y != 0 || shape.grid.z % z != 0)
    return fmt::format("the grid is no multiple of its cluster, ({},{},{})", x, y, z);
  return "";
}

void Kernels::check_launch(const Kernel& kernel, const emu::LaunchShape& shape,
                           bool is_cooperative) {
  const std::size_t dynamic = shape.dynamic_shared_bytes;
  most_shared_bytes_ = std::max(most_shared_bytes_, kernel.signature.static_shared_bytes + dynamic);
  const auto reject = [&](cudaError_t code, const std::string& limit) {
    const auto& [grid, block] = std::tie(shape.grid, shape.block);
    CallRecord::note_rejection(fmt::format("<<<({},{},{}), ({},{},{}), {}>>>: {}", grid.x, grid.y,
                                           grid.z, block.x, block.y, block.z, dynamic, limit));
    throw Error{code};
  };
  const auto range = [](const char* what, const auto& most) {
    return fmt::format("a {} has from (1,1,1) to ({},{},{})", what, most[0], most[1], most[2]);
  };
  // CUDA 13 says this where its manual has cudaErrorInvalidConfiguration.
  if (!is_within(shape.grid, emu::kMostGrid))
    reject(cudaErrorInvalidValue, range("grid", emu::kMostGrid));
  if (!is_within(shape.block, emu::kMostBlock))
    reject(cudaErrorInvalidValue, range("block", emu::kMostBlock));
  if (shape.block.volume() > kernel.signature.max_threads)
    reject(cudaErrorInvalidValue,
           fmt::format("the kernel takes at most {} threads", kernel.signature.max_threads));
  if (std::cmp_greater(shape.block.volume(), kernel.most_threads()))
    reject(cudaErrorLaunchOutOfResources,
           fmt::format("the kernel's registers allow {} threads", kernel.most_threads()));
  if (const std::string flaw = cluster_flaw(kernel, shape); !flaw.empty())
    reject(cudaErrorInvalidClusterSize, flaw);
  const bool fits = dynamic <= kernel.dynamic_shared_limit;
  has_used_old_limit_ |= !kernel.is_limit_set && fits != (dynamic <= kernel.initial_shared_limit);
  if (!fits && !has_used_old_limit_)
    reject(cudaErrorInvalidValue,
           fmt::format("the kernel may have {} bytes of dynamic shared memory",
                       kernel.dynamic_shared_limit));
  if (is_cooperative && shape.grid.volume() > resident_blocks(kernel, shape))
    reject(cudaErrorCooperativeLaunchTooLarge,
           fmt::format("the device holds {} such blocks at once", resident_blocks(kernel, shape)));
}

void Kernels::begin_case() {
  for (auto& entry : kernels_) entry.second.is_limit_set = false;
  most_shared_bytes_ = 0;
}

void Kernels::keep_limits() {
  for (auto& entry : kernels_)
    entry.second.initial_shared_limit = entry.second.dynamic_shared_limit;
}

}  // namespace warpcheck::interposer
