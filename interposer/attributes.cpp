#include "interposer/attributes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace warpcheck::interposer {
namespace {

std::optional<int> attribute_of(const emu::Target& target, int attribute) {
  const cudaDeviceProp card = properties_of(target);
  if (attribute >= cudaDevAttrMaxBlockDimX && attribute <= cudaDevAttrMaxBlockDimZ)
    return card.maxThreadsDim[attribute - cudaDevAttrMaxBlockDimX];
  if (attribute >= cudaDevAttrMaxGridDimX && attribute <= cudaDevAttrMaxGridDimZ)
    return card.maxGridSize[attribute - cudaDevAttrMaxGridDimX];
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
      return card.major;
    case cudaDevAttrComputeCapabilityMinor:
      return card.minor;
    case cudaDevAttrMultiProcessorCount:
      return card.multiProcessorCount;
    case cudaDevAttrWarpSize:
      return card.warpSize;
    case cudaDevAttrMaxThreadsPerBlock:
      return card.maxThreadsPerBlock;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      return card.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor:
      return card.maxBlocksPerMultiProcessor;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor:
      return card.regsPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      return card.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      return card.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
      return card.sharedMemPerMultiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock:
      return card.reservedSharedMemPerBlock;
    case cudaDevAttrTotalConstantMemory:
      return card.totalConstMem;
    case cudaDevAttrL2CacheSize:
      return card.l2CacheSize;
    case cudaDevAttrUnifiedAddressing:
      return card.unifiedAddressing;
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrClusterLaunch:
      return 0;
    default:
      return std::nullopt;
  }
}

}  // namespace

cudaDeviceProp properties_of(const emu::Target& target) {
  cudaDeviceProp card{};
  std::strcpy(card.name, "warpcheck emu");
  card.major = target.major;
  card.minor = target.minor;
  card.multiProcessorCount = target.multiprocessors;
  card.warpSize = 32;
  card.maxThreadsPerBlock = emu::kMostBlock[0];
  std::ranges::copy(emu::kMostBlock, card.maxThreadsDim);
  std::ranges::copy(emu::kMostGrid, card.maxGridSize);
  card.maxThreadsPerMultiProcessor = target.threads_per_multiprocessor;
  card.maxBlocksPerMultiProcessor = target.blocks_per_multiprocessor;
  card.regsPerBlock = card.regsPerMultiprocessor = emu::kRegistersPerMultiprocessor;
  card.reservedSharedMemPerBlock = emu::kSystemSharedBytes;
  card.sharedMemPerBlock = emu::kDefaultSharedBytes;
  card.sharedMemPerBlockOptin = target.shared_opt_in;
  card.sharedMemPerMultiprocessor = target.shared_per_multiprocessor;
  card.totalConstMem = 64 << 10;
  card.totalGlobalMem = target.memory_bytes;
  card.l2CacheSize = static_cast<int>(target.l2_bytes);
  card.unifiedAddressing = 1;
  return card;
}

Status query_attribute(EmulatedGpu& gpu, int* value, int attribute) {
  if (const std::optional<int> known = attribute_of(gpu.target(), attribute))
    return succeed_with(value, *known);
  return gpu.refuse(
      fmt::format("emu does not implement cudaDeviceGetAttribute for attribute {}", attribute));
}

}  // namespace warpcheck::interposer
