#pragma once

#include <cuda_runtime_api.h>

#include "interposer/emulated_gpu.hpp"

// A target, in the terms in which CUDA describes a card.
namespace warpcheck::interposer {

cudaDeviceProp properties_of(const emu::Target& target);
/// Refuses an attribute that is not served. The driver numbers them as the runtime does.
Status query_attribute(EmulatedGpu& gpu, int* value, int attribute);

}  // namespace warpcheck::interposer
