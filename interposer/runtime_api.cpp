// The CUDA runtime's entry points, defined in the executable so that every launcher binds to them.
// On `cuda` each notes what was asked and forwards it; on `emu` it is served here.

#include "interposer/runtime_api.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "emulator/fat_binary.hpp"
#include "interposer/attributes.hpp"
#include "interposer/imports.hpp"
#include "interposer/record.hpp"
#include "interposer/registry.hpp"

namespace warpcheck::interposer {
namespace {

struct LaunchConfiguration {
  dim3 grid, block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};
thread_local std::vector<LaunchConfiguration> pending_launches;

cudaError_t last_error = cudaSuccess;

/// A status as the runtime returns it, and keeps it for cudaGetLastError.
cudaError_t reported(Status status) {
  switch (status) {
    case Status::success:
      return cudaSuccess;
    case Status::invalid_value:
      return last_error = cudaErrorInvalidValue;
    case Status::invalid_shape:
      return last_error = cudaErrorInvalidConfiguration;
    case Status::invalid_pitch:
      return last_error = cudaErrorInvalidPitchValue;
    case Status::out_of_registers:
      return last_error = cudaErrorLaunchOutOfResources;
    case Status::out_of_memory:
      return last_error = cudaErrorMemoryAllocation;
    case Status::no_such_device:
      return last_error = cudaErrorInvalidDevice;
    case Status::no_such_symbol:
      return last_error = cudaErrorInvalidSymbol;
    case Status::not_in_capture:
      return last_error = cudaErrorStreamCaptureUnsupported;
    case Status::unsupported:
      break;
  }
  return last_error = cudaErrorNotSupported;
}

template <typename Handle>
Status new_handle(Handle* handle) {
  static std::uintptr_t last = 0x1000;
  return succeed_with(handle,
                      reinterpret_cast<Handle>(++last));  // NOLINT(performance-no-int-to-ptr)
}

EmulatedGpu::Module& module_of(EmulatedGpu& gpu, const Registry::Symbol& symbol) {
  return gpu.module(std::to_string(symbol.image), registry().images[symbol.image]);
}

EmulatedGpu::Kernel& kernel_of(EmulatedGpu& gpu, const void* function) {
  const auto symbol = registry().kernels.find(function);
  if (symbol == registry().kernels.end())
    throw emu::Unsupported("emu cannot run a kernel that nvcc did not register");
  return gpu.kernel(module_of(gpu, symbol->second), symbol->second.name);
}

Status launch(EmulatedGpu& gpu, const void* function, const LaunchConfiguration& launch,
              void** arguments) {
  const auto [grid, block, shared_bytes, stream] = launch;
  return gpu.launch(kernel_of(gpu, function),
                    {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes},
                    arguments, stream);
}

Status function_attributes(EmulatedGpu& gpu, cudaFuncAttributes* attributes, const void* function) {
  const EmulatedGpu::Kernel& kernel = kernel_of(gpu, function);
  const emu::KernelSignature& signature = gpu.machine().signature(kernel.id);
  *attributes = {};
  attributes->sharedSizeBytes = signature.static_shared_bytes;
  attributes->maxThreadsPerBlock = gpu.most_threads(kernel);
  attributes->maxDynamicSharedSizeBytes = kernel.dynamic_shared_limit;
  attributes->ptxVersion = attributes->binaryVersion = gpu.target().architecture();
  attributes->numRegs = kernel.registers;
  return Status::success;
}

Status set_attribute(EmulatedGpu& gpu, const void* function, cudaFuncAttribute attribute,
                     int value) {
  EmulatedGpu::Kernel& kernel = kernel_of(gpu, function);
  return attribute == cudaFuncAttributeMaxDynamicSharedMemorySize
             ? gpu.allow_shared_memory(kernel, value)
             : Status::success;
}

Status symbol_address(EmulatedGpu& gpu, void** pointer, const void* symbol) {
  const auto variable = registry().variables.find(symbol);
  if (variable == registry().variables.end()) return Status::no_such_symbol;
  const auto address =
      gpu.machine().variable(module_of(gpu, variable->second).id, variable->second.name);
  *pointer = reinterpret_cast<void*>(address.value_or(0));  // NOLINT(performance-no-int-to-ptr)
  return address ? Status::success : Status::no_such_symbol;
}

void note_copy(const char* call, void* to, cudaMemcpyKind kind, cudaStream_t stream) {
  CallRecord::note_work(call, stream);
  bool to_host = kind == cudaMemcpyDeviceToHost;
  if (kind == cudaMemcpyDefault && EmulatedGpu::serving() != nullptr) {
    to_host = !EmulatedGpu::serving()->holds(to);
  } else if (cudaPointerAttributes target{}; kind == cudaMemcpyDefault) {
    to_host = cudaPointerGetAttributes(&target, to) == cudaSuccess &&
              target.type == cudaMemoryTypeUnregistered;
  }
  if (to_host) CallRecord::note(call, "copies to the host");
}

Status symbol_copy(EmulatedGpu& gpu, const void* symbol, std::size_t offset, auto copy) {
  void* address = nullptr;
  const Status status = symbol_address(gpu, &address, symbol);
  return status != Status::success ? status : copy(static_cast<char*>(address) + offset);
}

Status extended_launch(EmulatedGpu& gpu, const cudaLaunchConfig_t& config, const void* function,
                       void** arguments) {
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == cudaLaunchAttributeClusterDimension ||
        attribute.id == cudaLaunchAttributeCooperative) {
      return gpu.refuse(
          "emu does not implement cudaLaunchKernelEx with clusters or a cooperative grid");
    }
  }
  return launch(gpu, function,
                {config.gridDim, config.blockDim, config.dynamicSmemBytes, config.stream},
                arguments);
}

cudaStream_t per_thread(cudaStream_t stream) {
  return stream == nullptr ? cudaStreamPerThread : stream;
}

}  // namespace

Registry& registry() {
  static auto* const never_destroyed = new Registry;
  return *never_destroyed;
}

void refuse_unserved_calls() {
  trap_unserved_imports([](const std::string& function) {
    reported(EmulatedGpu::serving()->refuse("emu does not implement the runtime call " + function));
  });
}

void require_ptx(const EmulatedGpu& gpu) {
  const auto image_of = [](const auto& kernel) { return registry().images[kernel.second.image]; };
  const auto has_ptx = [&](const auto& kernel) {
    return emu::extract_ptx(emu::fat_binary_at(image_of(kernel)), gpu.target()).has_value();
  };
  if (!registry().kernels.empty() && std::ranges::none_of(registry().kernels, has_ptx))
    gpu.ptx_in(image_of(*registry().kernels.begin()));
}

std::vector<int> ptx_architectures(const emu::Target& target) {
  std::set<int> architectures;
  for (const void* image : registry().images) {
    try {
      if (const auto architecture = emu::ptx_architecture(emu::fat_binary_at(image), target))
        architectures.insert(*architecture);
    } catch (const emu::Unsupported&) {
      continue;  // The first launch from this image reports it.
    }
  }
  return {architectures.begin(), architectures.end()};
}

std::vector<std::string> codes_not_run(const emu::Target& target) {
  std::set<std::pair<int, std::string>> others;
  for (const void* image : registry().images) {
    try {
      const std::optional<int> run = emu::ptx_architecture(emu::fat_binary_at(image), target);
      for (const emu::FatCode& code : emu::list_codes(emu::fat_binary_at(image))) {
        if (run && code.architecture != *run) others.emplace(code.architecture, code.suffix);
      }
    } catch (const emu::Unsupported&) {
      continue;
    }
  }
  std::vector<std::string> names;
  names.reserve(others.size());
  for (const auto& [architecture, suffix] : others)
    names.push_back(fmt::format("sm_{}{}", architecture, suffix));
  return names;
}

std::vector<std::string> registered_kernels() {
  std::vector<std::string> keys;
  for (const auto& [function, symbol] : registry().kernels)
    keys.push_back(kernel_key(symbol.name, std::to_string(symbol.image)));
  return keys;
}

}  // namespace warpcheck::interposer

using namespace warpcheck::interposer;

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): nvcc's names.

/// The real runtime's function of that name.
#define REAL(name)                                                                         \
  [] {                                                                                     \
    static const auto real = reinterpret_cast<decltype(&name)>(::dlsym(RTLD_NEXT, #name)); \
    return real;                                                                           \
  }()

/// Defines an entry point: its parameters, their names, what it notes, and what it does on `emu`.
#define ENTRY(name, parameters, arguments, noted, emulated)             \
  extern "C" cudaError_t name parameters {                              \
    [[maybe_unused]] const char* const call = #name;                    \
    noted;                                                              \
    if (EmulatedGpu::serving() == nullptr) return REAL(name) arguments; \
    EmulatedGpu& gpu = *EmulatedGpu::serving();                         \
    return reported(gpu.serve([&] { return emulated; }));               \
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
  *static_cast<cudaStream_t*>(stream) = launch.stream;
  return cudaSuccess;
}

// clang-format off
ENTRY(__cudaGetKernel, (cudaKernel_t* kernel, const void* function), (kernel, function), ,
      succeed_with(kernel, static_cast<cudaKernel_t>(const_cast<void*>(function))))
ENTRY(__cudaLaunchKernel, (cudaKernel_t kernel, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream),
      (kernel, grid, block, args, shared, stream), CallRecord::note_work("a kernel launch", stream),
      launch(gpu, kernel, {grid, block, shared, stream}, args))

// ---- Work on a stream ----

ENTRY(cudaLaunchKernel, (const void* function, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream),
      (function, grid, block, args, shared, stream), CallRecord::note_work("a kernel launch", stream),
      launch(gpu, function, {grid, block, shared, stream}, args))
ENTRY(cudaLaunchKernelExC, (const cudaLaunchConfig_t* config, const void* function, void** args), (config, function, args),
      CallRecord::note_work("a kernel launch", config->stream), extended_launch(gpu, *config, function, args))
ENTRY(cudaMemsetAsync, (void* to, int value, size_t bytes, cudaStream_t stream), (to, value, bytes, stream),
      CallRecord::note_work(call, stream), gpu.fill(to, value, {bytes}, stream))
ENTRY(cudaMemset2DAsync, (void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream),
      (to, pitch, value, width, height, stream), CallRecord::note_work(call, stream),
      gpu.fill(to, value, {width, height, pitch}, stream))
ENTRY(cudaMemset, (void* to, int value, size_t bytes), (to, value, bytes),
      CallRecord::note_work(call, nullptr), gpu.fill(to, value, {bytes}, nullptr))
ENTRY(cudaMemcpyAsync, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream),
      (to, from, bytes, kind, stream), note_copy(call, to, kind, stream), gpu.copy(to, from, {bytes}, stream))
ENTRY(cudaMemcpy2DAsync, (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream),
      (to, to_pitch, from, from_pitch, width, height, kind, stream), note_copy(call, to, kind, stream),
      gpu.copy(to, from, {width, height, to_pitch, from_pitch}, stream))
ENTRY(cudaMemcpy, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind), (to, from, bytes, kind),
      note_copy(call, to, kind, nullptr), gpu.copy(to, from, {bytes}, nullptr))
ENTRY(cudaMemcpyToSymbolAsync, (const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind, cudaStream_t stream),
      (symbol, from, bytes, offset, kind, stream), CallRecord::note_work(call, stream),
      symbol_copy(gpu, symbol, offset, [&](void* to) { return gpu.copy(to, from, {bytes}, stream); }))
ENTRY(cudaMemcpyToSymbol, (const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind),
      (symbol, from, bytes, offset, kind), CallRecord::note_work(call, nullptr),
      symbol_copy(gpu, symbol, offset, [&](void* to) { return gpu.copy(to, from, {bytes}, nullptr); }))
ENTRY(cudaMemcpyFromSymbol, (void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind),
      (to, symbol, bytes, offset, kind), note_copy(call, to, kind, nullptr),
      symbol_copy(gpu, symbol, offset, [&](void* from) { return gpu.copy(to, from, {bytes}, nullptr); }))

// ---- Waiting and allocating ----

ENTRY(cudaDeviceSynchronize, (), (), CallRecord::note_wait(call), gpu.synchronise())
ENTRY(cudaStreamSynchronize, (cudaStream_t stream), (stream), CallRecord::note_wait(call), gpu.synchronise())
ENTRY(cudaEventSynchronize, (cudaEvent_t event), (event), CallRecord::note_wait(call), gpu.synchronise())
ENTRY(cudaStreamQuery, (cudaStream_t stream), (stream), CallRecord::note_wait(call), gpu.synchronise())
ENTRY(cudaMalloc, (void** pointer, size_t bytes), (pointer, bytes), CallRecord::note_allocation(call),
      gpu.synchronise() != Status::success ? Status::not_in_capture : gpu.allocate(pointer, bytes))
ENTRY(cudaMallocAsync, (void** pointer, size_t bytes, cudaStream_t stream), (pointer, bytes, stream), CallRecord::note_allocation(call),
      gpu.allocate(pointer, bytes))
ENTRY(cudaFree, (void* pointer), (pointer), CallRecord::note_allocation(call),
      gpu.synchronise() != Status::success ? Status::not_in_capture : gpu.free(pointer, nullptr))
ENTRY(cudaFreeAsync, (void* pointer, cudaStream_t stream), (pointer, stream), CallRecord::note_allocation(call), gpu.free(pointer, stream))
ENTRY(cudaMallocHost, (void** pointer, size_t bytes), (pointer, bytes), CallRecord::note_allocation(call), gpu.refuse("emu does not implement the runtime call cudaMallocHost"))
ENTRY(cudaHostAlloc, (void** pointer, size_t bytes, unsigned flags), (pointer, bytes, flags), CallRecord::note_allocation(call), gpu.refuse("emu does not implement the runtime call cudaHostAlloc"))
ENTRY(cudaMallocManaged, (void** pointer, size_t bytes, unsigned flags), (pointer, bytes, flags), CallRecord::note_allocation(call), gpu.refuse("emu does not implement the runtime call cudaMallocManaged"))

// ---- Streams and events, which order nothing where work runs at once ----

ENTRY(cudaStreamCreate, (cudaStream_t* stream), (stream), , new_handle(stream))
ENTRY(cudaStreamCreateWithFlags, (cudaStream_t* stream, unsigned flags), (stream, flags), , new_handle(stream))
ENTRY(cudaStreamDestroy, (cudaStream_t stream), (stream), , Status::success)
ENTRY(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags), (stream, event, flags), , Status::success)
ENTRY(cudaStreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus* status), (stream, status), ,
      succeed_with(status, gpu.is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone))
ENTRY(cudaEventCreate, (cudaEvent_t* event), (event), , new_handle(event))
ENTRY(cudaEventCreateWithFlags, (cudaEvent_t* event, unsigned flags), (event, flags), , new_handle(event))
ENTRY(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), (event, stream), , Status::success)
ENTRY(cudaEventDestroy, (cudaEvent_t event), (event), , Status::success)

// ---- Questions ----

ENTRY(cudaGetDevice, (int* device), (device), , succeed_with(device, 0))
ENTRY(cudaGetDeviceCount, (int* count), (count), , succeed_with(count, 1))
ENTRY(cudaSetDevice, (int device), (device), , device == 0 ? Status::success : Status::no_such_device)
ENTRY(cudaGetDeviceProperties, (cudaDeviceProp* card, int device), (card, device), , succeed_with(card, properties_of(gpu.target())))
ENTRY(cudaDeviceGetAttribute, (int* value, cudaDeviceAttr attribute, int device), (value, attribute, device), ,
      query_attribute(gpu, value, attribute))
ENTRY(cudaGetSymbolAddress, (void** pointer, const void* symbol), (pointer, symbol), , symbol_address(gpu, pointer, symbol))
ENTRY(cudaFuncSetAttribute, (const void* function, cudaFuncAttribute attribute, int value), (function, attribute, value), ,
      set_attribute(gpu, function, attribute, value))
ENTRY(cudaFuncSetCacheConfig, (const void* function, cudaFuncCache cache), (function, cache), , Status::success)
ENTRY(cudaFuncGetAttributes, (cudaFuncAttributes* attributes, const void* function), (attributes, function), ,
      function_attributes(gpu, attributes, function))
ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (int* blocks, const void* function, int threads, size_t shared, unsigned flags),
      (blocks, function, threads, shared, flags), , succeed_with(blocks, gpu.occupancy(kernel_of(gpu, function), threads, shared)))
ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int* blocks, const void* function, int threads, size_t shared),
      (blocks, function, threads, shared), , succeed_with(blocks, gpu.occupancy(kernel_of(gpu, function), threads, shared)))
// clang-format on

extern "C" cudaError_t cudaGetLastError() {
  return EmulatedGpu::serving() == nullptr ? REAL(cudaGetLastError)()
                                           : std::exchange(last_error, cudaSuccess);
}

extern "C" cudaError_t cudaPeekAtLastError() {
  return EmulatedGpu::serving() == nullptr ? REAL(cudaPeekAtLastError)() : last_error;
}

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
