#pragma once

#include <functional>
#include <set>

#include "emulator/machine.hpp"
#include "interposer/images.hpp"

namespace warpcheck::interposer {

struct Module {
  emu::Machine::ModuleId id;
  std::string label;  ///< The same in every process.
  std::map<std::string, int> registers;
};

struct Kernel {
  emu::Machine::KernelId id;
  const emu::KernelSignature& signature;
  const Module& module;
  std::string name;  ///< Mangled.
  std::string key;   ///< See `kernel_key`.
  int registers;
  std::size_t dynamic_shared_limit;
  std::size_t initial_shared_limit = dynamic_shared_limit;
  bool is_limit_set = false;                             ///< Since `begin_case`.
  std::optional<emu::Dim3> cluster = signature.cluster;  ///< That every launch has.
  bool allows_large_clusters = false;

  int most_threads() const;
  std::uint64_t largest_cluster() const;
};

struct Variable {
  emu::Address address;
  std::size_t bytes;
};

/// Two modules may each have a kernel of one name.
inline std::string kernel_key(const std::string& name, const std::string& module_label) {
  return name + " " + module_label;
}

/// The loaded modules and their kernels, and the limits of a launch. Their addresses are their
/// handles, in both APIs.
class Kernels {
 public:
  Kernels(emu::Machine& machine, const emu::Target& target) : machine_(machine), target_(target) {}

  /// Unless `afresh`, the same code gives the same module.
  Module& load(const void* image, bool afresh);
  /// Of an image in the registry. Loading it tells the host where its managed variables are.
  Module& registered(std::size_t image);
  Module& module(const void* handle);
  /// Their variables get their initial values again.
  void reload_registered();

  Kernel& kernel(const Module& module, const char* name);
  /// Takes a handle, or the address of a `__global__` function.
  Kernel& kernel(const void* function);
  Variable variable(const Module& module, const char* name);
  /// Takes the address of a `__device__` variable's stand-in.
  Variable variable(const void* symbol);

  void allow_shared_memory(Kernel& kernel, int dynamic_bytes) const;
  /// The blocks that one multiprocessor holds.
  int occupancy(const Kernel& kernel, int threads, std::size_t dynamic_bytes) const;
  /// The blocks that the device holds.
  std::uint64_t resident_blocks(const Kernel& kernel, const emu::LaunchShape& shape) const;
  /// Why a launch cannot have that cluster, or nothing.
  std::string cluster_flaw(const Kernel& kernel, const emu::LaunchShape& shape) const;
  /// Throws the Error of a launch that is past a limit.
  void check_launch(const Kernel& kernel, const emu::LaunchShape& shape, bool is_cooperative);

  // ---- For a device that serves one case after another ----

  void begin_case();
  /// Takes the limits as they are for those which a fresh process has.
  void keep_limits();
  std::size_t most_shared_bytes() const { return most_shared_bytes_; }
  /// Whether a launch has met a limit on shared memory that an earlier case has set.
  bool has_used_old_limit() const { return has_used_old_limit_; }

 private:
  Module& add(const std::string& label, Code code);

  emu::Machine& machine_;
  const emu::Target& target_;
  std::map<std::string, Module> modules_;
  std::map<std::string, Kernel> kernels_;
  std::set<const void*> module_handles_, kernel_handles_;
  std::string generation_;  ///< Ends the labels of registered modules that were loaded again.
  std::size_t most_shared_bytes_ = 0;
  bool has_used_old_limit_ = false;
};

}  // namespace warpcheck::interposer
