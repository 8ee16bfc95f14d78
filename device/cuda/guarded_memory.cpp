#include "device/cuda/guarded_memory.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <bit>

#include "device/backend.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

constexpr std::size_t kLargestSpare = std::size_t{64} << 20, kMostSpare = std::size_t{1} << 30;

/// Looked up at run time: the executable must start where there is no driver.
void* driver_function(const char* name) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* function = driver == nullptr ? nullptr : ::dlsym(driver, name);
  if (function == nullptr) throw CannotCheck(fmt::format("the CUDA driver lacks {}", name));
  return function;
}

#define DRIVER(name) reinterpret_cast<decltype(&(name))>(driver_function(#name))

}  // namespace

GuardedMemory::GuardedMemory(int ordinal) {
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties_.location.id = ordinal;
  if (DRIVER(cuMemGetAllocationGranularity)(&page_, &properties_,
                                            CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) {
    throw CannotCheck("this GPU has no virtual memory management, which guard pages need");
  }
}

GuardedMemory::Block GuardedMemory::map(std::size_t bytes) {
  CUdeviceptr reserved = 0;
  CUmemGenericAllocationHandle memory = 0;
  if (DRIVER(cuMemCreate)(&memory, bytes, &properties_, 0) != CUDA_SUCCESS)
    throw OutOfMemory{bytes};
  const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const bool mapped =
      DRIVER(cuMemAddressReserve)(&reserved, bytes + 2 * page_, 0, 0, 0) == CUDA_SUCCESS &&
      DRIVER(cuMemMap)(reserved + page_, bytes, 0, memory, 0) == CUDA_SUCCESS &&
      DRIVER(cuMemSetAccess)(reserved + page_, bytes, &access, 1) == CUDA_SUCCESS;
  DRIVER(cuMemRelease)(memory);  // The mapping keeps it.
  if (!mapped) throw OutOfMemory{bytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<std::byte*>(reserved + page_), bytes};
}

GuardedMemory::Block GuardedMemory::take(std::size_t bytes, bool on_host) {
  bytes = bytes <= kLargestSpare
              ? std::bit_ceil(std::max(bytes, on_host ? std::size_t{1} << 16 : page_))
              : (bytes + page_ - 1) / page_ * page_;
  if (auto node = spare_.extract({on_host, bytes})) {
    spare_bytes_ -= bytes;
    return node.mapped();
  }
  if (!on_host) return map(bytes);
  void* pinned = nullptr;
  if (cudaHostAlloc(&pinned, bytes, cudaHostAllocMapped) != cudaSuccess) throw OutOfMemory{bytes};
  return {static_cast<std::byte*>(pinned), bytes, true};
}

void GuardedMemory::give_back(const Block& block) {
  if (block.bytes <= kLargestSpare && spare_bytes_ < kMostSpare) {
    spare_bytes_ += block.bytes;
    spare_.emplace(std::pair{block.on_host, block.bytes}, block);
  } else if (block.on_host) {
    cudaFreeHost(block.begin);
  } else {
    const auto begin = reinterpret_cast<CUdeviceptr>(block.begin);
    DRIVER(cuMemUnmap)(begin, block.bytes);
    DRIVER(cuMemAddressFree)(begin - page_, block.bytes + 2 * page_);
  }
}

}  // namespace warpcheck::device
