#pragma once

#include <string>
#include <vector>

#include "interposer/emulated_gpu.hpp"

// What the runtime knows of the kernels that nvcc's start-up code has registered with it.
namespace warpcheck::interposer {

/// Makes every CUDA function that is imported, and not defined here, a refusal that names it.
void refuse_unserved_calls();

/// Throws emu::Unsupported if there are kernels, and none has PTX.
void require_ptx(const EmulatedGpu& gpu);

/// What the PTX that the target runs was compiled for, ascending: 80 for compute_80.
std::vector<int> ptx_architectures(const emu::Target& target);
/// The other architectures that the kernels have code for, as "sm_90".
std::vector<std::string> codes_not_run(const emu::Target& target);

/// The key of each kernel, launched or not.
std::vector<std::string> registered_kernels();

}  // namespace warpcheck::interposer
