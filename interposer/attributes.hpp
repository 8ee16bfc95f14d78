#pragma once

#include <driver_types.h>

#include "interposer/kernels.hpp"

// A target and a kernel, in the terms in which CUDA describes them. The driver numbers attributes
// as the runtime does.
namespace warpcheck::interposer {

cudaDeviceProp properties_of(const emu::Target& target);
/// 0 for a feature that `emu` lacks, such as textures.
int attribute_of(const emu::Target& target, int attribute);
std::size_t default_limit(int limit);

cudaFuncAttributes attributes_of(const Kernel& kernel, const emu::Target& target);
int attribute_of(const Kernel& kernel, const emu::Target& target, int attribute);

inline constexpr char kBusId[] = "0000:00:00.0";
inline constexpr int kHighestPriority = -5;

}  // namespace warpcheck::interposer
