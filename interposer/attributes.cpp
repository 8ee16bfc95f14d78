#include "interposer/attributes.hpp"

#include <cuda.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "interposer/error.hpp"

namespace warpcheck::interposer {

cudaDeviceProp properties_of(const emu::Target& target) {
  cudaDeviceProp card{};
  std::strcpy(card.name, "warpcheck emu");
  std::strcpy(card.uuid.bytes, "warpcheck emu");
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
  card.memoryBusWidth = target.memory_bus_bits;
  card.l2CacheSize = static_cast<int>(target.l2_bytes);
  card.memPitch = INT_MAX;
  card.textureAlignment = card.surfaceAlignment = 512;
  card.texturePitchAlignment = 32;
  card.asyncEngineCount = 3;
  card.clusterLaunch = target.is_hopper() ? 1 : 0;
  card.unifiedAddressing = card.canMapHostMemory = card.concurrentKernels = card.ECCEnabled =
      card.streamPrioritiesSupported = card.globalL1CacheSupported = card.localL1CacheSupported =
          card.managedMemory = card.concurrentManagedAccess = card.computePreemptionSupported =
              card.canUseHostPointerForRegisteredMem = card.cooperativeLaunch =
                  card.hostRegisterSupported = card.memoryPoolsSupported = 1;
  return card;
}

int attribute_of(const emu::Target& target, int attribute) {
  require(attribute > 0 && attribute < cudaDevAttrMax);
  const cudaDeviceProp card = properties_of(target);
  const std::map<int, std::size_t> known{
      {cudaDevAttrMaxThreadsPerBlock, card.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, card.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, card.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, card.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, card.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, card.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, card.maxGridSize[2]},
      {cudaDevAttrComputeCapabilityMajor, card.major},
      {cudaDevAttrComputeCapabilityMinor, card.minor},
      {cudaDevAttrMultiProcessorCount, card.multiProcessorCount},
      {cudaDevAttrWarpSize, card.warpSize},
      {cudaDevAttrMaxThreadsPerMultiProcessor, card.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, card.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxRegistersPerBlock, card.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, card.regsPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, card.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, card.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, card.sharedMemPerMultiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, card.reservedSharedMemPerBlock},
      {cudaDevAttrTotalConstantMemory, card.totalConstMem},
      {cudaDevAttrL2CacheSize, card.l2CacheSize},
      {cudaDevAttrMaxPitch, card.memPitch},
      {cudaDevAttrTextureAlignment, card.textureAlignment},
      {cudaDevAttrTexturePitchAlignment, card.texturePitchAlignment},
      {cudaDevAttrSurfaceAlignment, card.surfaceAlignment},
      {cudaDevAttrClockRate, target.clock_khz},
      {cudaDevAttrMemoryClockRate, target.memory_clock_khz},
      {cudaDevAttrGlobalMemoryBusWidth, card.memoryBusWidth},
      {cudaDevAttrSingleToDoublePrecisionPerfRatio, target.minor == 0 ? 2 : 64},
      {cudaDevAttrAsyncEngineCount, card.asyncEngineCount},
      {cudaDevAttrMemSyncDomainCount, target.is_hopper() ? 4 : 1},
      {cudaDevAttrClusterLaunch, card.clusterLaunch},
      {CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, card.clusterLaunch},
      {cudaDevAttrGpuOverlap, 1},
      {cudaDevAttrUnifiedAddressing, card.unifiedAddressing},
      {cudaDevAttrCanMapHostMemory, card.canMapHostMemory},
      {cudaDevAttrConcurrentKernels, card.concurrentKernels},
      {cudaDevAttrEccEnabled, card.ECCEnabled},
      {cudaDevAttrStreamPrioritiesSupported, card.streamPrioritiesSupported},
      {cudaDevAttrGlobalL1CacheSupported, card.globalL1CacheSupported},
      {cudaDevAttrLocalL1CacheSupported, card.localL1CacheSupported},
      {cudaDevAttrManagedMemory, card.managedMemory},
      {cudaDevAttrConcurrentManagedAccess, card.concurrentManagedAccess},
      {cudaDevAttrComputePreemptionSupported, card.computePreemptionSupported},
      {cudaDevAttrCanUseHostPointerForRegisteredMem, card.canUseHostPointerForRegisteredMem},
      {cudaDevAttrCooperativeLaunch, card.cooperativeLaunch},
      {cudaDevAttrHostRegisterSupported, card.hostRegisterSupported},
      {cudaDevAttrMemoryPoolsSupported, card.memoryPoolsSupported}};
  return known.contains(attribute) ? static_cast<int>(known.at(attribute)) : 0;
}

std::size_t default_limit(int limit) {
  // In the order of cudaLimit.
  constexpr std::array<std::size_t, 7> kLimits{1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
  require(limit >= 0 && limit < std::ssize(kLimits), cudaErrorUnsupportedLimit);
  return kLimits[limit];
}

cudaFuncAttributes attributes_of(const Kernel& kernel, const emu::Target& target) {
  cudaFuncAttributes attributes{};
  attributes.sharedSizeBytes = kernel.signature.static_shared_bytes;
  attributes.maxThreadsPerBlock = kernel.most_threads();
  attributes.maxDynamicSharedSizeBytes = static_cast<int>(kernel.dynamic_shared_limit);
  attributes.ptxVersion = kernel.signature.architecture;
  attributes.binaryVersion = target.architecture();
  attributes.numRegs = kernel.registers;
  attributes.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  if (const auto& cluster = kernel.cluster) {
    attributes.requiredClusterWidth = static_cast<int>(cluster->x);
    attributes.requiredClusterHeight = static_cast<int>(cluster->y);
    attributes.requiredClusterDepth = static_cast<int>(cluster->z);
  }
  attributes.clusterDimMustBeSet = kernel.signature.needs_cluster ? 1 : 0;
  attributes.nonPortableClusterSizeAllowed = kernel.allows_large_clusters ? 1 : 0;
  return attributes;
}

int attribute_of(const Kernel& kernel, const emu::Target& target, int attribute) {
  require(attribute >= 0 && attribute < CU_FUNC_ATTRIBUTE_MAX);
  const cudaFuncAttributes all = attributes_of(kernel, target);
  const std::map<int, int> known{
      {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, all.maxThreadsPerBlock},
      {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, all.sharedSizeBytes},
      {CU_FUNC_ATTRIBUTE_NUM_REGS, all.numRegs},
      {CU_FUNC_ATTRIBUTE_PTX_VERSION, all.ptxVersion},
      {CU_FUNC_ATTRIBUTE_BINARY_VERSION, all.binaryVersion},
      {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, all.maxDynamicSharedSizeBytes},
      {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, all.preferredShmemCarveout},
      {CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, all.clusterDimMustBeSet},
      {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, all.requiredClusterWidth},
      {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, all.requiredClusterHeight},
      {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, all.requiredClusterDepth},
      {CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, all.nonPortableClusterSizeAllowed}};
  return known.contains(attribute) ? known.at(attribute) : 0;
}

}  // namespace warpcheck::interposer
