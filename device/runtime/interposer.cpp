// The CUDA runtime's entry points, defined in the executable so that every launcher binds to them.
// On `cuda` each notes what was asked and forwards it; on `emu` it is served here.

#include <dlfcn.h>
#include <fmt/core.h>

#include "device/runtime/emulated_backend.hpp"
#include "device/runtime/record.hpp"
#include "device/runtime/registry.hpp"

namespace warpcheck::device {

Registry& registry() {
  static auto* const never_destroyed = new Registry;
  return *never_destroyed;
}

namespace {

struct LaunchConfiguration {
  dim3 grid, block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};
thread_local std::vector<LaunchConfiguration> pending_launches;

cudaError_t succeed_with(auto* result, auto value) {
  *result = value;
  return cudaSuccess;
}

template <typename Handle>
cudaError_t new_handle(Handle* handle) {
  static std::uintptr_t last = 0x1000;
  return succeed_with(handle,
                      reinterpret_cast<Handle>(++last));  // NOLINT(performance-no-int-to-ptr)
}

void note_blocking(const char* call) { CallRecord::note(call, "waits for the device"); }
void note_allocation(const char* call) { CallRecord::note(call, "allocates or frees memory"); }

void note_copy(const char* call, void* to, cudaMemcpyKind kind, cudaStream_t stream) {
  CallRecord::note_work(call, stream);
  bool to_host = kind == cudaMemcpyDeviceToHost;
  if (kind == cudaMemcpyDefault && EmulatedBackend::serving() != nullptr) {
    to_host = !EmulatedBackend::serving()->holds(to);
  } else if (cudaPointerAttributes target{}; kind == cudaMemcpyDefault) {
    to_host = cudaPointerGetAttributes(&target, to) == cudaSuccess &&
              target.type == cudaMemoryTypeUnregistered;
  }
  if (to_host) CallRecord::note(call, "copies to the host");
}

cudaError_t symbol_copy(EmulatedBackend& emu, const void* symbol, std::size_t offset, auto copy) {
  void* address = nullptr;
  const cudaError_t status = emu.symbol_address(&address, symbol);
  return status != cudaSuccess ? status : copy(static_cast<char*>(address) + offset);
}

cudaError_t device_attribute(EmulatedBackend& emu, int* value, cudaDeviceAttr attribute) {
  if (const std::optional<int> known = emulated_attribute(attribute))
    return succeed_with(value, *known);
  return emu.refuse(fmt::format("emu does not implement cudaDeviceGetAttribute for attribute {}",
                                static_cast<int>(attribute)));
}

cudaError_t extended_launch(EmulatedBackend& emu, const cudaLaunchConfig_t& config,
                            const void* function, void** arguments) {
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == cudaLaunchAttributeClusterDimension ||
        attribute.id == cudaLaunchAttributeCooperative) {
      return emu.refuse(
          "emu does not implement cudaLaunchKernelEx with clusters or a cooperative grid");
    }
  }
  return emu.launch(function, config.gridDim, config.blockDim, arguments, config.dynamicSmemBytes,
                    config.stream);
}

cudaStream_t per_thread(cudaStream_t stream) {
  return stream == nullptr ? cudaStreamPerThread : stream;
}

}  // namespace
}  // namespace warpcheck::device

using namespace warpcheck::device;

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): nvcc's names.

/// The real runtime's function of that name.
#define REAL(name)                                                                         \
  [] {                                                                                     \
    static const auto real = reinterpret_cast<decltype(&name)>(::dlsym(RTLD_NEXT, #name)); \
    return real;                                                                           \
  }()

/// Defines an entry point: its parameters, their names, what it notes, and what it does on `emu`.
#define ENTRY(name, parameters, arguments, noted, emulated)                 \
  extern "C" cudaError_t name parameters {                                  \
    [[maybe_unused]] const char* const call = #name;                        \
    noted;                                                                  \
    if (EmulatedBackend::serving() == nullptr) return REAL(name) arguments; \
    [[maybe_unused]] EmulatedBackend& emu = *EmulatedBackend::serving();    \
    return emulated;                                                        \
  }

// ---- What nvcc's generated code calls ----

extern "C" void** __cudaRegisterFatBinary(void* wrapper) {
  struct Wrapper {
    int magic, version;
    const void* image;
  };
  void** handle = REAL(__cudaRegisterFatBinary)(wrapper);
  registry().image_of_handle[handle] = registry().images.size();
  registry().images.push_back(static_cast<const Wrapper*>(wrapper)->image);
  return handle;
}

extern "C" void __cudaRegisterFunction(void** handle, const char* host, char* device,
                                       const char* name, int limit, uint3* thread, uint3* block,
                                       dim3* block_shape, dim3* grid_shape, int* warp) {
  registry().kernels[host] = {registry().image_of_handle[handle], name};
  REAL(__cudaRegisterFunction)(handle, host, device, name, limit, thread, block, block_shape,
                               grid_shape, warp);
}

extern "C" void __cudaRegisterVar(void** handle, char* host, char* device, const char* name,
                                  int external, size_t size, int constant, int global) {
  registry().variables[host] = {registry().image_of_handle[handle], name};
  REAL(__cudaRegisterVar)(handle, host, device, name, external, size, constant, global);
}

extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                                cudaStream_t stream) {
  pending_launches.push_back({grid, block, shared_bytes, stream});
  return 0;
}

extern "C" cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                                  void* stream) {
  if (pending_launches.empty()) return cudaErrorMissingConfiguration;
  const LaunchConfiguration launch = pending_launches.back();
  pending_launches.pop_back();
  std::tie(*grid, *block, *shared_bytes) = std::tie(launch.grid, launch.block, launch.shared_bytes);
  return succeed_with(static_cast<cudaStream_t*>(stream), launch.stream);
}

// clang-format off
ENTRY(__cudaGetKernel, (cudaKernel_t* kernel, const void* function), (kernel, function), ,
      succeed_with(kernel, static_cast<cudaKernel_t>(const_cast<void*>(function))))
ENTRY(__cudaLaunchKernel, (cudaKernel_t kernel, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream),
      (kernel, grid, block, args, shared, stream), CallRecord::note_work("a kernel launch", stream),
      emu.launch(kernel, grid, block, args, shared, stream))

// ---- Work on a stream ----

ENTRY(cudaLaunchKernel, (const void* function, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream),
      (function, grid, block, args, shared, stream), CallRecord::note_work("a kernel launch", stream),
      emu.launch(function, grid, block, args, shared, stream))
ENTRY(cudaLaunchKernelExC, (const cudaLaunchConfig_t* config, const void* function, void** args), (config, function, args),
      CallRecord::note_work("a kernel launch", config->stream), extended_launch(emu, *config, function, args))
ENTRY(cudaMemsetAsync, (void* to, int value, size_t bytes, cudaStream_t stream), (to, value, bytes, stream),
      CallRecord::note_work(call, stream), emu.fill(to, value, {bytes}, stream))
ENTRY(cudaMemset2DAsync, (void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream),
      (to, pitch, value, width, height, stream), CallRecord::note_work(call, stream),
      emu.fill(to, value, {width, height, pitch}, stream))
ENTRY(cudaMemset, (void* to, int value, size_t bytes), (to, value, bytes),
      CallRecord::note_work(call, nullptr), emu.fill(to, value, {bytes}, nullptr))
ENTRY(cudaMemcpyAsync, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream),
      (to, from, bytes, kind, stream), note_copy(call, to, kind, stream), emu.transfer(to, from, {bytes}, stream))
ENTRY(cudaMemcpy2DAsync, (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream),
      (to, to_pitch, from, from_pitch, width, height, kind, stream), note_copy(call, to, kind, stream),
      emu.transfer(to, from, {width, height, to_pitch, from_pitch}, stream))
ENTRY(cudaMemcpy, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind), (to, from, bytes, kind),
      note_copy(call, to, kind, nullptr), emu.transfer(to, from, {bytes}, nullptr))
ENTRY(cudaMemcpyToSymbolAsync, (const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind, cudaStream_t stream),
      (symbol, from, bytes, offset, kind, stream), CallRecord::note_work(call, stream),
      symbol_copy(emu, symbol, offset, [&](void* to) { return emu.transfer(to, from, {bytes}, stream); }))
ENTRY(cudaMemcpyToSymbol, (const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind),
      (symbol, from, bytes, offset, kind), CallRecord::note_work(call, nullptr),
      symbol_copy(emu, symbol, offset, [&](void* to) { return emu.transfer(to, from, {bytes}, nullptr); }))
ENTRY(cudaMemcpyFromSymbol, (void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind),
      (to, symbol, bytes, offset, kind), note_copy(call, to, kind, nullptr),
      symbol_copy(emu, symbol, offset, [&](void* from) { return emu.transfer(to, from, {bytes}, nullptr); }))

// ---- Waiting and allocating ----

ENTRY(cudaDeviceSynchronize, (), (), note_blocking(call), emu.block())
ENTRY(cudaStreamSynchronize, (cudaStream_t stream), (stream), note_blocking(call), emu.block())
ENTRY(cudaEventSynchronize, (cudaEvent_t event), (event), note_blocking(call), emu.block())
ENTRY(cudaStreamQuery, (cudaStream_t stream), (stream), note_blocking(call), emu.block())
ENTRY(cudaMalloc, (void** pointer, size_t bytes), (pointer, bytes), note_allocation(call),
      emu.block() != cudaSuccess ? emu.last_error(false) : emu.allocate_for_launcher(pointer, bytes))
ENTRY(cudaMallocAsync, (void** pointer, size_t bytes, cudaStream_t stream), (pointer, bytes, stream), note_allocation(call),
      emu.allocate_for_launcher(pointer, bytes))
ENTRY(cudaFree, (void* pointer), (pointer), note_allocation(call), emu.free_for_launcher(pointer))
ENTRY(cudaFreeAsync, (void* pointer, cudaStream_t stream), (pointer, stream), note_allocation(call), emu.free_for_launcher(pointer))
ENTRY(cudaMallocHost, (void** pointer, size_t bytes), (pointer, bytes), note_allocation(call), emu.refuse("emu does not implement the runtime call cudaMallocHost"))
ENTRY(cudaHostAlloc, (void** pointer, size_t bytes, unsigned flags), (pointer, bytes, flags), note_allocation(call), emu.refuse("emu does not implement the runtime call cudaHostAlloc"))
ENTRY(cudaMallocManaged, (void** pointer, size_t bytes, unsigned flags), (pointer, bytes, flags), note_allocation(call), emu.refuse("emu does not implement the runtime call cudaMallocManaged"))

// ---- Streams and events, which order nothing where work runs at once ----

ENTRY(cudaStreamCreate, (cudaStream_t* stream), (stream), , new_handle(stream))
ENTRY(cudaStreamCreateWithFlags, (cudaStream_t* stream, unsigned flags), (stream, flags), , new_handle(stream))
ENTRY(cudaStreamDestroy, (cudaStream_t stream), (stream), , cudaSuccess)
ENTRY(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags), (stream, event, flags), , cudaSuccess)
ENTRY(cudaStreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus* status), (stream, status), ,
      succeed_with(status, emu.is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone))
ENTRY(cudaEventCreate, (cudaEvent_t* event), (event), , new_handle(event))
ENTRY(cudaEventCreateWithFlags, (cudaEvent_t* event, unsigned flags), (event, flags), , new_handle(event))
ENTRY(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), (event, stream), , cudaSuccess)
ENTRY(cudaEventDestroy, (cudaEvent_t event), (event), , cudaSuccess)

// ---- Questions ----

ENTRY(cudaGetLastError, (), (), , emu.last_error(true))
ENTRY(cudaPeekAtLastError, (), (), , emu.last_error(false))
ENTRY(cudaGetDevice, (int* device), (device), , succeed_with(device, 0))
ENTRY(cudaGetDeviceCount, (int* count), (count), , succeed_with(count, 1))
ENTRY(cudaSetDevice, (int device), (device), , device == 0 ? cudaSuccess : emu.fail(cudaErrorInvalidDevice))
ENTRY(cudaGetDeviceProperties, (cudaDeviceProp* card, int device), (card, device), , succeed_with(card, emulated_properties()))
ENTRY(cudaDeviceGetAttribute, (int* value, cudaDeviceAttr attribute, int device), (value, attribute, device), ,
      device_attribute(emu, value, attribute))
ENTRY(cudaGetSymbolAddress, (void** pointer, const void* symbol), (pointer, symbol), , emu.symbol_address(pointer, symbol))
ENTRY(cudaFuncSetAttribute, (const void* function, cudaFuncAttribute attribute, int value), (function, attribute, value), ,
      emu.set_attribute(function, attribute, value))
ENTRY(cudaFuncSetCacheConfig, (const void* function, cudaFuncCache cache), (function, cache), , cudaSuccess)
ENTRY(cudaFuncGetAttributes, (cudaFuncAttributes* attributes, const void* function), (attributes, function), ,
      emu.attributes(attributes, function))
ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (int* blocks, const void* function, int threads, size_t shared, unsigned flags),
      (blocks, function, threads, shared, flags), , succeed_with(blocks, 2))
ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int* blocks, const void* function, int threads, size_t shared),
      (blocks, function, threads, shared), , succeed_with(blocks, 2))
// clang-format on

// ---- The names under nvcc --default-stream per-thread ----

extern "C" cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block,
                                               void** args, size_t shared, cudaStream_t stream) {
  return __cudaLaunchKernel(kernel, grid, block, args, shared, per_thread(stream));
}

extern "C" cudaError_t cudaLaunchKernel_ptsz(const void* function, dim3 grid, dim3 block,
                                             void** args, size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(function, grid, block, args, shared, per_thread(stream));
}

extern "C" cudaError_t cudaMemsetAsync_ptsz(void* to, int value, size_t bytes,
                                            cudaStream_t stream) {
  return cudaMemsetAsync(to, value, bytes, per_thread(stream));
}

extern "C" cudaError_t cudaMemcpyAsync_ptsz(void* to, const void* from, size_t bytes,
                                            cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, kind, per_thread(stream));
}

// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
