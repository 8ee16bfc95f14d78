#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "emulator/target.hpp"

namespace warpcheck::interposer {

/// What nvcc's start-up code has told the runtime, kept for the emulator.
struct Registry {
  struct Image {
    std::vector<const void*> fat_binaries;  ///< Several if they were compiled apart (`-rdc`).
    /// Where the host keeps the address of each `__managed__` variable.
    std::map<std::string, void**> managed;
  };
  struct Symbol {
    std::size_t image;
    std::string name;
  };
  std::vector<Image> images;
  std::map<void**, std::size_t> image_of_handle;
  std::map<const void*, Symbol> kernels, variables;  ///< By the address of their host stand-ins.
  /// Held through every call that `emu` serves, since libraries may load meanwhile.
  std::recursive_mutex mutex;
};

Registry& registry();

/// Throws emu::Unsupported if there are kernels, and none has PTX.
void require_ptx(const emu::Target& target);

/// What the PTX that the target runs was compiled for, ascending: 80 for compute_80.
std::vector<int> ptx_architectures(const emu::Target& target);
/// The other architectures that the kernels have code for, as "sm_90".
std::vector<std::string> codes_not_run(const emu::Target& target);

/// The key of each kernel, launched or not.
std::vector<std::string> registered_kernels();

}  // namespace warpcheck::interposer
