#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace warpcheck::emu::card {

/// Looks a driver function up at run time, so that the tool also starts where there is no driver.
template <typename Function, typename... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error("there is no CUDA driver");
  const CUresult status = reinterpret_cast<Function*>(function)(arguments...);
  if (status != CUDA_SUCCESS) {
    throw std::runtime_error(std::string(name) + " failed with error " + std::to_string(status));
  }
}

// cuda.h maps many names to versioned ones, hence the two steps.
#define WARPCHECK_QUOTE(name) #name
#define WARPCHECK_DRIVER(name, ...) call_driver<decltype(name)>(WARPCHECK_QUOTE(name), __VA_ARGS__)

}  // namespace warpcheck::emu::card
