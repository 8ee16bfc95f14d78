// What nvcc's generated code calls. No device is open yet when most of it runs.

#include <dlfcn.h>

#include "interposer/api/entry.hpp"
#include "interposer/registry.hpp"

using namespace warpcheck::interposer;

namespace {

struct PendingLaunch {
  dim3 grid, block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};

/// Static destructors launch too, after a thread's own objects are gone.
std::vector<PendingLaunch>& pending_launches() {
  thread_local auto* const never_destroyed = new std::vector<PendingLaunch>;
  return *never_destroyed;
}

/// Passes a call on to the real runtime, if there is one that a card may need.
template <typename Result, typename... Parameters>
Result pass_on(Result (* /*self*/)(Parameters...), const char* name,
               std::type_identity_t<Parameters>... arguments) {
  if (preloaded_gpu != nullptr) return Result();
  return reinterpret_cast<Result (*)(Parameters...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc's names.

extern "C" void** __cudaRegisterFatBinary(void* wrapper) {
  void** handle = pass_on(__cudaRegisterFatBinary, __func__, wrapper);
  const std::scoped_lock lock(registry().mutex);
  if (handle == nullptr) handle = static_cast<void**>(new_handle());
  registry().image_of_handle[handle] = registry().images.size();
  registry().images.push_back({unwrap(wrapper)});
  return handle;
}

extern "C" void __cudaRegisterFatBinaryEnd(void** handle) {
  pass_on(__cudaRegisterFatBinaryEnd, __func__, handle);
}

extern "C" void __cudaUnregisterFatBinary(void** handle) {
  pass_on(__cudaUnregisterFatBinary, __func__, handle);
  const std::scoped_lock lock(registry().mutex);
  registry().images[registry().image_of_handle[handle]].managed.clear();
}

extern "C" void __cudaRegisterFunction(void** handle, const char* host, char* device,
                                       const char* name, int limit, uint3* thread, uint3* block,
                                       dim3* block_shape, dim3* grid_shape, int* warp) {
  pass_on(__cudaRegisterFunction, __func__, handle, host, device, name, limit, thread, block,
          block_shape, grid_shape, warp);
  const std::scoped_lock lock(registry().mutex);
  registry().kernels[host] = {registry().image_of_handle[handle], name};
}

extern "C" void __cudaRegisterVar(void** handle, char* host, char* device, const char* name,
                                  int external, size_t size, int constant, int global) {
  pass_on(__cudaRegisterVar, __func__, handle, host, device, name, external, size, constant,
          global);
  const std::scoped_lock lock(registry().mutex);
  registry().variables[host] = {registry().image_of_handle[handle], name};
}

extern "C" void __cudaRegisterManagedVar(void** handle, void** host, char* device, const char* name,
                                         int external, size_t size, int constant, int global) {
  pass_on(__cudaRegisterManagedVar, __func__, handle, host, device, name, external, size, constant,
          global);
  const std::scoped_lock lock(registry().mutex);
  registry().images[registry().image_of_handle[handle]].managed[name] = host;
}

/// Comes before the host first uses a managed variable.
extern "C" char __cudaInitModule(void** handle) {
  EmulatedGpu* const serving = EmulatedGpu::serving();
  if (serving == nullptr) return pass_on(__cudaInitModule, __func__, handle);
  static constinit EntryPoint entry{"a managed variable", "", Needs::driver, false};
  const int status = serve(
      *serving, entry, 0, static_cast<const void*>(&handle),
      [](const void* given, EmulatedGpu& gpu) {
        gpu.kernels.registered(registry().image_of_handle[*static_cast<void** const*>(given)]);
      });
  return status == cudaSuccess ? 1 : 0;
}

extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                                cudaStream_t stream) {
  pending_launches().push_back({grid, block, shared_bytes, stream});
  return 0;
}

extern "C" cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                                  void* stream) {
  if (pending_launches().empty()) return cudaErrorMissingConfiguration;
  const PendingLaunch launch = pending_launches().back();
  pending_launches().pop_back();
  std::tie(*grid, *block, *shared_bytes) = std::tie(launch.grid, launch.block, launch.shared_bytes);
  *static_cast<cudaStream_t*>(stream) = launch.stream;
  return cudaSuccess;
}

// NOLINTEND(bugprone-reserved-identifier)
