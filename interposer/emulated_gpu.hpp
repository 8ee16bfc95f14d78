#pragma once

#include "interposer/allocations.hpp"
#include "interposer/contexts.hpp"
#include "interposer/streams.hpp"

namespace warpcheck::interposer {

/// What the CUDA runtime and driver are served from on `emu`.
struct EmulatedGpu {
  /// While it lives, it serves this process's CUDA calls.
  EmulatedGpu(const emu::Target& card, Runner& its_runner);
  EmulatedGpu(const EmulatedGpu&) = delete;
  EmulatedGpu& operator=(const EmulatedGpu&) = delete;
  ~EmulatedGpu();
  /// Null if calls go to a card.
  static EmulatedGpu* serving();

  const emu::Target& target;
  Runner& runner;
  emu::Machine machine{target};
  Kernels kernels{machine, target};
  Allocations allocations{machine, target, runner};
  Streams streams{runner};
  Contexts contexts;
  std::map<int, std::size_t> limits;  ///< Those that the program has set. They change nothing.
  const char* call = "";              ///< The one that is being served.
  /// Every call that needs the device returns it.
  cudaError_t sticky_error = cudaSuccess;
};

/// Only the library that `warpcheck run` preloads has this. It makes the GPU at the first call.
[[gnu::weak]] EmulatedGpu* preloaded_gpu();

}  // namespace warpcheck::interposer
