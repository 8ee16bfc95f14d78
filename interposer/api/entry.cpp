#include "interposer/api/entry.hpp"

#include <dlfcn.h>

#include <utility>

#include "interposer/registry.hpp"

namespace warpcheck::interposer {
namespace {

void* driver_function(const std::string& name) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return driver == nullptr ? nullptr : ::dlsym(driver, name.c_str());
}

void prepare(EmulatedGpu& gpu, const EntryPoint& entry) {
  if (entry.needs == Needs::nothing) return;
  if (!entry.is_driver) gpu.contexts.is_started = true;
  require(gpu.contexts.is_started, cudaErrorInitializationError);
  if (entry.needs == Needs::driver) return;
  // A check's launchers may use threads, and have no context of their own to give them.
  if (!entry.is_driver || !gpu.runner.owns_device()) gpu.contexts.bind_primary();
  require(Contexts::current() != nullptr, cudaErrorDeviceUninitialized);
  require(gpu.sticky_error == cudaSuccess, gpu.sticky_error);
}

}  // namespace

void* real_function(EntryPoint& entry, int suffix) {
  if (void* const known = entry.real[suffix]) return known;
  const std::string name = std::string(entry.symbol) + kSuffixes[suffix];
  return entry.real[suffix] =
             entry.is_driver ? driver_function(name) : ::dlsym(RTLD_NEXT, name.c_str());
}

int serve(EmulatedGpu& gpu, const EntryPoint& entry, int suffix, const void* body,
          void (*invoke)(const void* body, EmulatedGpu&)) {
  const std::scoped_lock lock(registry().mutex);
  gpu.call = entry.name;
  gpu.streams.null_is_per_thread = suffix != 0;
  cudaError_t code = cudaSuccess;
  try {
    prepare(gpu, entry);
    invoke(body, gpu);
    return cudaSuccess;
  } catch (const Error& error) {
    code = error.code;
  } catch (const std::bad_alloc&) {
    code = cudaErrorMemoryAllocation;
  } catch (const std::exception& error) {
    gpu.runner.refuse(error.what());
    code = cudaErrorNotSupported;
  }
  if (entry.is_driver) return driver_result(code);
  return last_error() = code;
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

// The two APIs number their other errors alike.
CUresult driver_result(cudaError_t code) {
  switch (code) {
    case cudaErrorInvalidPitchValue:
    case cudaErrorInvalidMemcpyDirection:
      return CUDA_ERROR_INVALID_VALUE;
    case cudaErrorInvalidSymbol:
      return CUDA_ERROR_NOT_FOUND;
    case cudaErrorInvalidDeviceFunction:
      return CUDA_ERROR_INVALID_HANDLE;
    default:
      return static_cast<CUresult>(code);
  }
}

int refuse_call(const std::string& function) {
  const std::scoped_lock lock(registry().mutex);
  EmulatedGpu::serving()->runner.refuse("emu does not implement the call " + function +
                                        "; what needs it can be checked only on a card");
  return last_error() = cudaErrorNotSupported;
}

}  // namespace warpcheck::interposer

using namespace warpcheck::interposer;

extern "C" cudaError_t cudaPeekAtLastError() {
  static const auto real = reinterpret_cast<cudaError_t (*)()>(::dlsym(RTLD_NEXT, __func__));
  return EmulatedGpu::serving() == nullptr ? real() : last_error();
}

extern "C" cudaError_t cudaGetLastError() {
  static const auto real = reinterpret_cast<cudaError_t (*)()>(::dlsym(RTLD_NEXT, __func__));
  // It clears a sticky error too, until the next call that needs the context.
  return EmulatedGpu::serving() == nullptr ? real() : std::exchange(last_error(), cudaSuccess);
}
