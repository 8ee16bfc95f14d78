#pragma once

#include "interposer/api/entry.hpp"

// From a call's arguments to work, for a stream or a graph. Each throws the call's Error.
namespace warpcheck::interposer {

/// Either the address of each argument, or the driver's list that holds them packed.
struct Arguments {
  void** each;
  void** packed = nullptr;
};

KernelLaunch launch_of(EmulatedGpu& gpu, const void* function, emu::LaunchShape shape,
                       Arguments arguments, bool is_cooperative = false);

inline emu::LaunchShape shape_of(dim3 grid, dim3 block, std::size_t shared_bytes) {
  return {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes};
}

Copy copy_of(const EmulatedGpu& gpu, Pitched to, Pitched from, Box box, cudaMemcpyKind kind);
Copy copy_of(const EmulatedGpu& gpu, const cudaMemcpy3DParms* parameters);
Fill fill_of(const EmulatedGpu& gpu, Pitched to, std::uint32_t value, std::size_t value_bytes,
             Box box);

}  // namespace warpcheck::interposer
