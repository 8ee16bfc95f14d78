// Allocations, pools, and what a pointer points to.

#include "interposer/api/entry.hpp"

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

using Kind = Allocation::Kind;

void allocate_now(EmulatedGpu& gpu, auto* pointer, const Allocation& allocation) {
  require(pointer != nullptr);
  gpu.streams.forbid_in_capture();
  put(pointer, gpu.allocations.allocate(allocation));
}

void allocate_managed(EmulatedGpu& gpu, auto* pointer, std::size_t bytes, unsigned flags) {
  require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost);
  allocate_now(gpu, pointer, {Kind::managed, bytes});
}

void allocate_rows(EmulatedGpu& gpu, auto* pointer, std::size_t* pitch, std::size_t width,
                   std::size_t rows) {
  put(pitch, (width + 511) / 512 * 512);
  std::size_t bytes = 0;
  require(!__builtin_mul_overflow(*pitch, rows, &bytes), cudaErrorMemoryAllocation);
  allocate_now(gpu, pointer, {Kind::device, bytes});
}

void allocate_planes(EmulatedGpu& gpu, cudaPitchedPtr* planes, cudaExtent extent) {
  put(planes, cudaPitchedPtr{.xsize = extent.width, .ysize = extent.height});
  allocate_rows(gpu, &planes->ptr, &planes->pitch, extent.width, extent.height * extent.depth);
}

void allocate_in_order(EmulatedGpu& gpu, auto* pointer, std::size_t bytes, const void* pool,
                       cudaStream_t stream) {
  require(pointer != nullptr);
  gpu.streams.at(stream);
  put(pointer, gpu.allocations.allocate({.kind = Kind::device, .bytes = bytes, .pool = pool}));
  gpu.streams.enqueue(stream, cudaGraphNodeTypeMemAlloc, {PoolChange{address_of(*pointer), bytes}});
}

/// A card waits for all its work first. A launcher cannot count on that: its framework would keep
/// the memory for later.
void free_now(EmulatedGpu& gpu, const void* pointer, std::initializer_list<Kind> kinds) {
  gpu.streams.forbid_in_capture();
  if (pointer == nullptr) return;
  if (gpu.runner.owns_device() && !gpu.streams.has_captures()) gpu.streams.synchronise_device();
  gpu.allocations.take(pointer, kinds);
  gpu.allocations.release(address_of(pointer));
}

void free_in_order(EmulatedGpu& gpu, void* pointer, cudaStream_t stream) {
  if (pointer == nullptr) return;
  gpu.streams.at(stream);
  const std::size_t bytes = gpu.allocations.take(pointer, {Kind::device, Kind::managed}).bytes;
  std::shared_ptr<void> keeper(
      pointer, [&gpu](const void* start) { gpu.allocations.release(address_of(start)); });
  gpu.streams.enqueue(stream, cudaGraphNodeTypeMemFree,
                      {PoolChange{address_of(pointer), bytes, std::move(keeper)}});
}

void unregister(EmulatedGpu& gpu, const void* pointer) {
  require(pointer != nullptr);
  require(gpu.allocations.find(pointer).has_value(), cudaErrorHostMemoryNotRegistered);
  free_now(gpu, pointer, {Kind::registered});
}

Allocations::Found allocation_at(const EmulatedGpu& gpu, const void* pointer,
                                 cudaError_t otherwise = cudaErrorInvalidValue) {
  const std::optional<Allocations::Found> found = gpu.allocations.find(pointer);
  require(found.has_value(), otherwise);
  return *found;
}

unsigned host_flags(const EmulatedGpu& gpu, const void* pointer) {
  const Allocation allocation = allocation_at(gpu, pointer).allocation;
  require(allocation.kind != Kind::device);
  return allocation.flags | cudaHostAllocMapped;
}

void require_managed(const EmulatedGpu& gpu, const void* pointer) {
  require(allocation_at(gpu, pointer).allocation.kind == Kind::managed);
}

cudaPointerAttributes describe_pointer(const EmulatedGpu& gpu, const void* pointer) {
  void* const same = const_cast<void*>(pointer);
  const std::optional<Allocations::Found> found = gpu.allocations.find(pointer);
  if (!found) return {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same};
  const Kind kind = found->allocation.kind;
  if (kind == Kind::device) return {cudaMemoryTypeDevice, 0, same, nullptr};
  return {kind == Kind::managed ? cudaMemoryTypeManaged : cudaMemoryTypeHost, 0, same, same};
}

/// Of pageable memory, each is 0.
void put_pointer_attribute(const EmulatedGpu& gpu, void* value, int attribute,
                           CUdeviceptr address) {
  const std::optional<Allocations::Found> found = gpu.allocations.find(pointer_to(address));
  const cudaPointerAttributes facts = describe_pointer(gpu, pointer_to(address));
  const auto as_int = [&](int number) { put(static_cast<int*>(value), number); };
  const auto as_word = [&](auto word) { put(static_cast<std::uint64_t*>(value), word); };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return as_word(found ? Contexts::current() : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return as_int(facts.type == cudaMemoryTypeManaged ? cudaMemoryTypeDevice : facts.type);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return as_word(facts.devicePointer);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return as_word(facts.hostPointer);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return put(static_cast<bool*>(value), facts.type == cudaMemoryTypeManaged);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return as_int(facts.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return as_word(found ? found->start : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return as_word(found ? found->allocation.bytes : 0);
    default:
      throw emu::Unsupported("emu does not implement pointer attribute " +
                             std::to_string(attribute));
  }
}

void put_address_range(const EmulatedGpu& gpu, CUdeviceptr* start, std::size_t* bytes,
                       CUdeviceptr address) {
  const Allocations::Found found = allocation_at(gpu, pointer_to(address), cudaErrorSymbolNotFound);
  put_if_asked(start, found.start);
  put_if_asked(bytes, found.allocation.bytes);
}

void put_memory_info(const EmulatedGpu& gpu, std::size_t* free, std::size_t* total) {
  put_if_asked(free, gpu.allocations.free_bytes());
  put_if_asked(total, gpu.target.memory_bytes);
}

void put_pool_attribute(Pool& pool, int attribute, void* value) {
  if (attribute < cudaMemPoolAttrReleaseThreshold)
    return put(static_cast<int*>(value), pool.settings.try_emplace(attribute, 1).first->second);
  const bool is_peak =
      attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh;
  put(static_cast<std::uint64_t*>(value), attribute == cudaMemPoolAttrReleaseThreshold
                                              ? pool.settings[attribute]
                                          : is_peak ? pool.most_used_bytes
                                                    : pool.used_bytes);
}

void set_pool_attribute(Pool& pool, int attribute, const void* value) {
  require(value != nullptr);
  if (attribute > cudaMemPoolAttrReleaseThreshold) pool.most_used_bytes = pool.used_bytes;
  pool.settings[attribute] = attribute < cudaMemPoolAttrReleaseThreshold
                                 ? *static_cast<const int*>(value)
                                 : *static_cast<const std::uint64_t*>(value);
}

void create_pool(EmulatedGpu& gpu, cudaMemPool_t* pool, const auto* properties) {
  require(properties != nullptr);
  if (static_cast<int>(properties->location.type) != cudaMemLocationTypeDevice)
    throw emu::Unsupported("emu does not implement pools of host memory");
  put(pool, gpu.allocations.pools.add({}));
}

void destroy_pool(Allocations& allocations, const void* pool) {
  require(pool != allocations.default_pool);
  allocations.pools.erase(pool);
  if (allocations.current_pool == pool) allocations.current_pool = allocations.default_pool;
}

}  // namespace

/// One that allocates or frees.
#define MEMORY_ENTRY(f, names, ...) \
  EXPAND_ENTRY(#f, f, Needs::context, names, CallRecord::note_allocation(call), __VA_ARGS__)

// clang-format off
MEMORY_ENTRY(cudaMalloc, (pointer, bytes), allocate_now(gpu, pointer, {Kind::device, bytes}))
MEMORY_ENTRY(cudaMallocPitch, (pointer, pitch, width, rows), allocate_rows(gpu, pointer, pitch, width, rows))
MEMORY_ENTRY(cudaMalloc3D, (planes, extent), allocate_planes(gpu, planes, extent))
MEMORY_ENTRY(cudaMallocManaged, (pointer, bytes, flags), allocate_managed(gpu, pointer, bytes, flags))
MEMORY_ENTRY(cudaMallocHost, (pointer, bytes), allocate_now(gpu, pointer, {Kind::pinned, bytes}))
MEMORY_ENTRY(cudaHostAlloc, (pointer, bytes, flags), allocate_now(gpu, pointer, {Kind::pinned, bytes, flags}))
MEMORY_ENTRY(cudaMallocAsync, (pointer, bytes, stream), allocate_in_order(gpu, pointer, bytes, gpu.allocations.current_pool, stream))
MEMORY_ENTRY(cudaMallocFromPoolAsync, (pointer, bytes, pool, stream), allocate_in_order(gpu, pointer, bytes, pool, stream))
MEMORY_ENTRY(cudaFree, (pointer), free_now(gpu, pointer, {Kind::device, Kind::managed}))
MEMORY_ENTRY(cudaFreeHost, (pointer), free_now(gpu, pointer, {Kind::pinned}))
MEMORY_ENTRY(cudaFreeAsync, (pointer, stream), free_in_order(gpu, pointer, stream))
ENTRY(cudaHostRegister, (pointer, bytes, flags), gpu.allocations.adopt(pointer, bytes, flags))
ENTRY(cudaHostUnregister, (pointer), unregister(gpu, pointer))
ENTRY(cudaHostGetDevicePointer, (mapped, pointer, flags), host_flags(gpu, pointer); put(mapped, pointer))
ENTRY(cudaHostGetFlags, (flags, pointer), put(flags, host_flags(gpu, pointer)))
DEVICE_ENTRY(cudaPointerGetAttributes, (attributes, pointer), put(attributes, describe_pointer(gpu, pointer)))
ENTRY(cudaMemGetInfo, (free, total), put_memory_info(gpu, free, total))
ENTRY(cudaMemAdvise, (pointer, bytes, advice, place), require_managed(gpu, pointer))
ENTRY(cudaMemPrefetchAsync, (pointer, bytes, place, flags, stream), require_managed(gpu, pointer))
ENTRY(cudaStreamAttachMemAsync, (stream, pointer, bytes, flags), require_managed(gpu, pointer))
ENTRY(cudaDeviceGetDefaultMemPool, (pool, device), require_device(device); put(pool, gpu.allocations.default_pool))
ENTRY(cudaDeviceGetMemPool, (pool, device), require_device(device); put(pool, gpu.allocations.current_pool))
ENTRY(cudaDeviceSetMemPool, (device, pool), require_device(device); gpu.allocations.pools.at(pool); gpu.allocations.current_pool = pool)
ENTRY(cudaMemPoolCreate, (pool, properties), create_pool(gpu, pool, properties))
ENTRY(cudaMemPoolDestroy, (pool), destroy_pool(gpu.allocations, pool))
ENTRY(cudaMemPoolGetAttribute, (pool, attribute, value), put_pool_attribute(gpu.allocations.pools.at(pool), attribute, value))
ENTRY(cudaMemPoolSetAttribute, (pool, attribute, value), set_pool_attribute(gpu.allocations.pools.at(pool), attribute, value))
ENTRY(cudaMemPoolSetAccess, (pool, accesses, count), gpu.allocations.pools.at(pool))
ENTRY(cudaMemPoolTrimTo, (pool, bytes), gpu.allocations.pools.at(pool))

MEMORY_ENTRY(cuMemAlloc, (pointer, bytes), require(bytes != 0); allocate_now(gpu, pointer, {Kind::device, bytes}))
MEMORY_ENTRY(cuMemAllocPitch, (pointer, pitch, width, rows, element_bytes), allocate_rows(gpu, pointer, pitch, width, rows))
MEMORY_ENTRY(cuMemAllocManaged, (pointer, bytes, flags), require(bytes != 0); allocate_managed(gpu, pointer, bytes, flags))
MEMORY_ENTRY(cuMemAllocHost, (pointer, bytes), allocate_now(gpu, pointer, {Kind::pinned, bytes}))
MEMORY_ENTRY(cuMemHostAlloc, (pointer, bytes, flags), allocate_now(gpu, pointer, {Kind::pinned, bytes, flags}))
MEMORY_ENTRY(cuMemAllocAsync, (pointer, bytes, stream), allocate_in_order(gpu, pointer, bytes, gpu.allocations.current_pool, stream))
MEMORY_ENTRY(cuMemAllocFromPoolAsync, (pointer, bytes, pool, stream), allocate_in_order(gpu, pointer, bytes, pool, stream))
MEMORY_ENTRY(cuMemFree, (address), free_now(gpu, pointer_to(address), {Kind::device, Kind::managed}))
MEMORY_ENTRY(cuMemFreeHost, (pointer), free_now(gpu, pointer, {Kind::pinned}))
MEMORY_ENTRY(cuMemFreeAsync, (address, stream), free_in_order(gpu, pointer_to(address), stream))
ENTRY(cuMemHostRegister, (pointer, bytes, flags), gpu.allocations.adopt(pointer, bytes, flags))
ENTRY(cuMemHostUnregister, (pointer), unregister(gpu, pointer))
ENTRY(cuMemHostGetDevicePointer, (mapped, pointer, flags), host_flags(gpu, pointer); put(mapped, pointer))
ENTRY(cuMemHostGetFlags, (flags, pointer), put(flags, host_flags(gpu, pointer)))
DEVICE_ENTRY(cuPointerGetAttribute, (value, attribute, address), allocation_at(gpu, pointer_to(address)); put_pointer_attribute(gpu, value, attribute, address))
DEVICE_ENTRY(cuPointerGetAttributes, (count, attributes, values, address),
             for (unsigned k = 0; k < count; ++k) put_pointer_attribute(gpu, values[k], attributes[k], address))
ENTRY(cuMemGetAddressRange, (start, bytes, address), put_address_range(gpu, start, bytes, address))
ENTRY(cuMemGetInfo, (free, total), put_memory_info(gpu, free, total))
ENTRY(cuMemAdvise, (address, bytes, advice, place), require_managed(gpu, pointer_to(address)))
ENTRY(cuMemPrefetchAsync, (address, bytes, place, flags, stream), require_managed(gpu, pointer_to(address)))
ENTRY(cuDeviceGetDefaultMemPool, (pool, device), require_device(device); put(pool, gpu.allocations.default_pool))
ENTRY(cuDeviceGetMemPool, (pool, device), require_device(device); put(pool, gpu.allocations.current_pool))
ENTRY(cuMemPoolCreate, (pool, properties), create_pool(gpu, pool, properties))
ENTRY(cuMemPoolDestroy, (pool), destroy_pool(gpu.allocations, pool))
ENTRY(cuMemPoolGetAttribute, (pool, attribute, value), put_pool_attribute(gpu.allocations.pools.at(pool), attribute, value))
ENTRY(cuMemPoolSetAttribute, (pool, attribute, value), set_pool_attribute(gpu.allocations.pools.at(pool), attribute, value))
ENTRY(cuMemPoolTrimTo, (pool, bytes), gpu.allocations.pools.at(pool))
// clang-format on
