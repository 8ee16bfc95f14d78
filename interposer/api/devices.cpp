// Devices and contexts.

#include <cstdio>

#include "interposer/api/entry.hpp"
#include "interposer/attributes.hpp"

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

void put_text(char* to, int room, const char* text) {
  require(to != nullptr && room > 0);
  std::snprintf(to, room, "%s", text);
}

std::size_t limit_of(const EmulatedGpu& gpu, int limit) {
  return gpu.limits.contains(limit) ? gpu.limits.at(limit) : default_limit(limit);
}

void set_limit(EmulatedGpu& gpu, int limit, std::size_t value) {
  default_limit(limit);
  gpu.limits[limit] = value;
}

void put_priorities(int* lowest, int* highest) {
  put_if_asked(lowest, 0);
  put_if_asked(highest, kHighestPriority);
}

/// Waits for the device, and forgets what has failed on it.
void wind_up(EmulatedGpu& gpu) {
  if (!gpu.runner.owns_device())
    throw emu::Unsupported(std::string(gpu.call) + " would take the device from under the check");
  gpu.streams.abandon_captures();
  try {
    gpu.streams.synchronise_device();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  gpu.sticky_error = last_error() = cudaSuccess;
}

void reset_device(EmulatedGpu& gpu) {
  wind_up(gpu);
  gpu.allocations.release_all();
  gpu.kernels.reload_registered();
  gpu.limits.clear();
}

void create_context(EmulatedGpu& gpu, CUcontext* context, CUdevice device) {
  require_device(device);
  put(context, gpu.contexts.all.add({}));
  gpu.contexts.push(*context);
}

}  // namespace

// The older versions, which programs that were built with earlier toolkits call.
extern "C" CUresult cuCtxCreate_v2(CUcontext*, unsigned, CUdevice);
extern "C" CUresult cuCtxCreate_v3(CUcontext*, CUexecAffinityParam*, int, unsigned, CUdevice);
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

// clang-format off
EARLY_ENTRY(cudaRuntimeGetVersion, (version), put(version, CUDART_VERSION))
EARLY_ENTRY(cudaDriverGetVersion, (version), put(version, CUDA_VERSION))
DEVICE_ENTRY(cudaGetDeviceCount, (count), put(count, 1))
DEVICE_ENTRY(cudaGetDevice, (device), put(device, 0))
DEVICE_ENTRY(cudaSetDevice, (device), require_device(device); gpu.contexts.bind_primary())
DEVICE_ENTRY(cudaInitDevice, (device, flags, options), require_device(device))
DEVICE_ENTRY(cudaChooseDevice, (device, wanted), put(device, 0))
DEVICE_ENTRY(cudaGetDeviceProperties, (card, device), require_device(device); put(card, properties_of(gpu.target)))
DEVICE_ENTRY(cudaDeviceGetAttribute, (value, attribute, device), require_device(device); put(value, attribute_of(gpu.target, attribute)))
DEVICE_ENTRY(cudaDeviceGetPCIBusId, (text, room, device), require_device(device); put_text(text, room, kBusId))
DEVICE_ENTRY(cudaDeviceCanAccessPeer, (can, device, peer), require_device(device); require_device(peer); put(can, 0))
DEVICE_ENTRY(cudaSetDeviceFlags, (flags), gpu.contexts.flags = flags)
DEVICE_ENTRY(cudaGetDeviceFlags, (flags), put(flags, gpu.contexts.flags | cudaDeviceMapHost))
DEVICE_ENTRY(cudaDeviceReset, (), reset_device(gpu))
ENTRY(cudaDeviceEnablePeerAccess, (peer, flags), require_device(peer); throw Error{cudaErrorPeerAccessUnsupported})
ENTRY(cudaDeviceGetLimit, (value, limit), put(value, limit_of(gpu, limit)))
ENTRY(cudaDeviceSetLimit, (limit, value), set_limit(gpu, limit, value))
ENTRY(cudaDeviceGetCacheConfig, (cache), put(cache, cudaFuncCachePreferNone))
ENTRY(cudaDeviceSetCacheConfig, (cache), no_effect())
ENTRY(cudaCtxResetPersistingL2Cache, (), no_effect())
ENTRY(cudaDeviceGetStreamPriorityRange, (lowest, highest), put_priorities(lowest, highest))
ENTRY(cudaProfilerStart, (), no_effect())
ENTRY(cudaProfilerStop, (), no_effect())
NOTED_ENTRY(cudaDeviceSynchronize, (), CallRecord::note_wait(call), gpu.streams.synchronise_device())

EARLY_ENTRY(cuInit, (flags), require(flags == 0); gpu.contexts.is_started = true)
EARLY_ENTRY(cuDriverGetVersion, (version), put(version, CUDA_VERSION))
DEVICE_ENTRY(cuDeviceGetCount, (count), put(count, 1))
DEVICE_ENTRY(cuDeviceGet, (device, ordinal), require_device(ordinal); put(device, 0))
DEVICE_ENTRY(cuDeviceGetName, (text, room, device), require_device(device); put_text(text, room, properties_of(gpu.target).name))
DEVICE_ENTRY(cuDeviceGetUuid, (uuid, device), require_device(device); put(uuid, properties_of(gpu.target).uuid))
DEVICE_ENTRY(cuDeviceGetPCIBusId, (text, room, device), require_device(device); put_text(text, room, kBusId))
DEVICE_ENTRY(cuDeviceTotalMem, (bytes, device), require_device(device); put(bytes, gpu.target.memory_bytes))
DEVICE_ENTRY(cuDeviceGetAttribute, (value, attribute, device), require_device(device); put(value, attribute_of(gpu.target, attribute)))
DEVICE_ENTRY(cuDeviceCanAccessPeer, (can, device, peer), require_device(device); require_device(peer); put(can, 0))
DEVICE_ENTRY(cuDevicePrimaryCtxRetain, (context, device), require_device(device); put(context, gpu.contexts.primary); ++gpu.contexts.primary_holders)
DEVICE_ENTRY(cuDevicePrimaryCtxRelease, (device), require_device(device);
             require(gpu.contexts.primary_holders > 0, cudaErrorDeviceUninitialized); --gpu.contexts.primary_holders)
DEVICE_ENTRY(cuDevicePrimaryCtxReset, (device), require_device(device); reset_device(gpu))
DEVICE_ENTRY(cuDevicePrimaryCtxSetFlags, (device, flags), require_device(device); gpu.contexts.flags = flags)
DEVICE_ENTRY(cuDevicePrimaryCtxGetState, (device, flags, is_active), require_device(device);
             put(flags, gpu.contexts.flags); put(is_active, gpu.contexts.primary_holders > 0))
DEVICE_ENTRY(cuCtxCreate, (context, parameters, flags, device), create_context(gpu, context, device))
DEVICE_ENTRY(cuCtxCreate_v2, (context, flags, device), create_context(gpu, context, device))
DEVICE_ENTRY(cuCtxCreate_v3, (context, affinities, count, flags, device), create_context(gpu, context, device))
DEVICE_ENTRY(cuCtxDestroy, (context), gpu.contexts.destroy(context); wind_up(gpu))
DEVICE_ENTRY(cuCtxGetCurrent, (context), put(context, Contexts::current()))
DEVICE_ENTRY(cuCtxSetCurrent, (context), gpu.contexts.set_current(context))
DEVICE_ENTRY(cuCtxPushCurrent, (context), gpu.contexts.push(context))
DEVICE_ENTRY(cuCtxPopCurrent, (context), put_if_asked(context, Contexts::pop()))
DEVICE_ENTRY(cuCtxGetApiVersion, (context, version), put(version, 3020))
ENTRY(cuCtxGetDevice, (device), put(device, 0))
ENTRY(cuCtxGetDevice_v2, (device, context), put(device, 0))
ENTRY(cuCtxGetFlags, (flags), put(flags, gpu.contexts.flags))
ENTRY(cuCtxGetLimit, (value, limit), put(value, limit_of(gpu, limit)))
ENTRY(cuCtxSetLimit, (limit, value), set_limit(gpu, limit, value))
ENTRY(cuCtxSetCacheConfig, (cache), no_effect())
ENTRY(cuCtxGetStreamPriorityRange, (lowest, highest), put_priorities(lowest, highest))
NOTED_ENTRY(cuCtxSynchronize, (), CallRecord::note_wait(call), gpu.streams.synchronise_device())
NOTED_ENTRY(cuCtxSynchronize_v2, (context), CallRecord::note_wait(call), gpu.streams.synchronise_device())
// clang-format on
