// Launches, and what is asked of a kernel or set on it.

#include <cstring>

#include "interposer/api/requests.hpp"
#include "interposer/attributes.hpp"

namespace warpcheck::interposer {
namespace {

std::span<const std::byte> packed_arguments(void** list) {
  const void* start = nullptr;
  std::size_t bytes = 0;
  for (; *list != CU_LAUNCH_PARAM_END; list += 2) {
    if (*list == CU_LAUNCH_PARAM_BUFFER_POINTER) start = list[1];
    if (*list == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *static_cast<std::size_t*>(list[1]);
  }
  return {static_cast<const std::byte*>(start), start == nullptr ? 0 : bytes};
}

}  // namespace

KernelLaunch launch_of(EmulatedGpu& gpu, const void* function, emu::LaunchShape shape,
                       Arguments arguments, bool is_cooperative) {
  const Kernel& kernel = gpu.kernels.kernel(function);
  if (!shape.cluster) shape.cluster = kernel.cluster;
  gpu.kernels.check_launch(kernel, shape, is_cooperative);
  std::vector<std::byte> parameters(kernel.signature.parameter_bytes);
  if (arguments.packed != nullptr) {
    const std::span<const std::byte> packed = packed_arguments(arguments.packed);
    require(arguments.each == nullptr && packed.size() >= parameters.size());
    std::ranges::copy(packed.first(parameters.size()), parameters.begin());
  } else {
    require(arguments.each != nullptr || parameters.empty());
    for (const auto [offset, bytes] : kernel.signature.parameters)
      std::memcpy(parameters.data() + offset, *arguments.each++, bytes);
  }
  return {&kernel, shape, std::move(parameters), is_cooperative,
          gpu.kernels.resident_blocks(kernel, shape)};
}

}  // namespace warpcheck::interposer

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

/// What a launch with attributes asks for.
struct Configuration {
  emu::LaunchShape shape;
  cudaStream_t stream;
  bool is_cooperative = false, is_dependent = false;
};

void launch(EmulatedGpu& gpu, const void* function, const Configuration& asked,
            Arguments arguments) {
  KernelLaunch work = launch_of(gpu, function, asked.shape, arguments, asked.is_cooperative);
  work.is_dependent = asked.is_dependent;
  gpu.streams.enqueue(asked.stream, cudaGraphNodeTypeKernel, {std::move(work)});
}

/// The other attributes are hints. Both APIs lay them out alike.
Configuration with_attributes(Configuration asked, const void* attributes, unsigned count) {
  static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute));
  for (const auto& [id, padding, value] :
       std::span(static_cast<const cudaLaunchAttribute*>(attributes), count)) {
    if (id == cudaLaunchAttributeCooperative) asked.is_cooperative = value.cooperative != 0;
    if (id == cudaLaunchAttributeProgrammaticStreamSerialization)
      asked.is_dependent = value.programmaticStreamSerializationAllowed != 0;
    if (const auto [x, y, z] = value.clusterDim;
        id == cudaLaunchAttributeClusterDimension && (x | y | z) != 0)
      asked.shape.cluster = {x, y, z};
    if (id == cudaLaunchAttributeProgrammaticEvent ||
        id == cudaLaunchAttributeLaunchCompletionEvent)
      throw emu::Unsupported("emu does not implement a launch that records an event");
  }
  return asked;
}

Configuration configuration_of(const cudaLaunchConfig_t* config) {
  require(config != nullptr);
  return with_attributes(
      {shape_of(config->gridDim, config->blockDim, config->dynamicSmemBytes), config->stream},
      config->attrs, config->numAttrs);
}

Configuration configuration_of(const CUlaunchConfig* config) {
  require(config != nullptr);
  return with_attributes({{{config->gridDimX, config->gridDimY, config->gridDimZ},
                           {config->blockDimX, config->blockDimY, config->blockDimZ},
                           config->sharedMemBytes},
                          config->hStream},
                         config->attrs, config->numAttrs);
}

void set_attribute(EmulatedGpu& gpu, const void* function, int attribute, int value) {
  Kernel& kernel = gpu.kernels.kernel(function);
  require(attribute >= cudaFuncAttributeMaxDynamicSharedMemorySize &&
          attribute < cudaFuncAttributeMax);
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize)
    gpu.kernels.allow_shared_memory(kernel, value);
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed)
    kernel.allows_large_clusters = value != 0;
  if (const unsigned axis = attribute - cudaFuncAttributeRequiredClusterWidth; axis < 3) {
    require(!kernel.signature.cluster);
    if (!kernel.cluster) kernel.cluster.emplace();
    *std::array{&kernel.cluster->x, &kernel.cluster->y, &kernel.cluster->z}[axis] = value;
  }
}

void put_resident_clusters(EmulatedGpu& gpu, int* clusters, const void* function,
                           emu::LaunchShape shape) {
  const Kernel& kernel = gpu.kernels.kernel(function);
  if (!shape.cluster) shape.cluster = kernel.cluster;
  require(shape.cluster && gpu.kernels.cluster_flaw(kernel, shape).empty(),
          cudaErrorInvalidClusterSize);
  put(clusters,
      std::max<int>(1, gpu.kernels.resident_blocks(kernel, shape) / shape.cluster->volume()));
}

/// As on a card, `__launch_bounds__` limits a launch but not this answer.
void put_largest_cluster(EmulatedGpu& gpu, int* blocks, const void* function) {
  const Kernel& kernel = gpu.kernels.kernel(function);
  put(blocks, !gpu.target.is_hopper()        ? 0
              : kernel.allows_large_clusters ? emu::kLargestCluster
                                             : emu::kPortableCluster);
}

void put_parameter(const Kernel& kernel, std::size_t index, std::size_t* offset,
                   std::size_t* bytes) {
  require(index < kernel.signature.parameters.size());
  put_if_asked(offset, kernel.signature.parameters[index].offset);
  put_if_asked(bytes, kernel.signature.parameters[index].bytes);
}

void put_occupancy(EmulatedGpu& gpu, int* blocks, const void* function, int threads,
                   std::size_t shared_bytes) {
  require(threads > 0);
  put(blocks, gpu.kernels.occupancy(gpu.kernels.kernel(function), threads, shared_bytes));
}

/// The largest block with which a multiprocessor holds the most threads.
void put_best_block(EmulatedGpu& gpu, int* grid, int* block, const void* function,
                    CUoccupancyB2DSize shared_for, std::size_t shared_bytes, int limit) {
  const Kernel& kernel = gpu.kernels.kernel(function);
  int best_threads = 0, best_blocks = 0;
  for (int threads = limit > 0 ? std::min(limit, kernel.most_threads()) : kernel.most_threads();
       threads > 0; threads = (threads - 1) / 32 * 32) {
    const int blocks = gpu.kernels.occupancy(
        kernel, threads, shared_for != nullptr ? shared_for(threads) : shared_bytes);
    if (blocks * threads > best_blocks * best_threads)
      std::tie(best_threads, best_blocks) = std::pair(threads, blocks);
  }
  put(grid, best_blocks * gpu.target.multiprocessors);
  put(block, best_threads);
}

void put_spare_shared_memory(EmulatedGpu& gpu, std::size_t* bytes, const void* function, int blocks,
                             int threads) {
  const Kernel& kernel = gpu.kernels.kernel(function);
  require(blocks > 0 && gpu.kernels.occupancy(kernel, threads, 0) >= blocks);
  const std::size_t share = gpu.target.shared_per_multiprocessor / blocks / 128 * 128;
  put(bytes, std::min(kernel.dynamic_shared_limit,
                      share - emu::kSystemSharedBytes - kernel.signature.static_shared_bytes));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc's names.
extern "C" cudaError_t __cudaGetKernel(cudaKernel_t*, const void*);
extern "C" cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void**, size_t, cudaStream_t);

#define LAUNCH_ENTRY(f, names, stream, ...)                                                    \
  EXPAND_ENTRY(#f, f, Needs::context, names, CallRecord::note_work("a kernel launch", stream), \
               __VA_ARGS__)

// clang-format off
EARLY_ENTRY(__cudaGetKernel, (kernel, function), put(kernel, function))
LAUNCH_ENTRY(__cudaLaunchKernel, (kernel, grid, block, arguments, shared, stream), stream, launch(gpu, kernel, {shape_of(grid, block, shared), stream}, {arguments}))
// NOLINTEND(bugprone-reserved-identifier)
LAUNCH_ENTRY(cudaLaunchKernel, (function, grid, block, arguments, shared, stream), stream, launch(gpu, function, {shape_of(grid, block, shared), stream}, {arguments}))
LAUNCH_ENTRY(cudaLaunchCooperativeKernel, (function, grid, block, arguments, shared, stream), stream,
             launch(gpu, function, {shape_of(grid, block, shared), stream, true}, {arguments}))
LAUNCH_ENTRY(cudaLaunchKernelExC, (config, function, arguments), config->stream, launch(gpu, function, configuration_of(config), {arguments}))
ENTRY(cudaGetKernel, (kernel, function), put(kernel, &gpu.kernels.kernel(function)))
ENTRY(cudaGetFuncBySymbol, (kernel, function), put(kernel, &gpu.kernels.kernel(function)))
ENTRY(cudaFuncGetName, (name, function), put(name, gpu.kernels.kernel(function).name.c_str()))
ENTRY(cudaFuncGetParamInfo, (function, index, offset, bytes), put_parameter(gpu.kernels.kernel(function), index, offset, bytes))
ENTRY(cudaFuncGetAttributes, (attributes, function), put(attributes, attributes_of(gpu.kernels.kernel(function), gpu.target)))
ENTRY(cudaFuncSetAttribute, (function, attribute, value), set_attribute(gpu, function, attribute, value))
ENTRY(cudaKernelSetAttributeForDevice, (kernel, attribute, value, device), require_device(device); set_attribute(gpu, kernel, attribute, value))
ENTRY(cudaFuncSetCacheConfig, (function, cache), no_effect())
ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (blocks, function, threads, shared), put_occupancy(gpu, blocks, function, threads, shared))
ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (blocks, function, threads, shared, flags), put_occupancy(gpu, blocks, function, threads, shared))
ENTRY(cudaOccupancyMaxActiveClusters, (clusters, function, config), put_resident_clusters(gpu, clusters, function, configuration_of(config).shape))
ENTRY(cudaOccupancyMaxPotentialClusterSize, (blocks, function, config), put_largest_cluster(gpu, blocks, function))
ENTRY(cudaOccupancyAvailableDynamicSMemPerBlock, (bytes, function, blocks, threads), put_spare_shared_memory(gpu, bytes, function, blocks, threads))

LAUNCH_ENTRY(cuLaunchKernel, (function, gx, gy, gz, bx, by, bz, shared, stream, arguments, packed), stream,
             launch(gpu, function, {{{gx, gy, gz}, {bx, by, bz}, shared}, stream}, {arguments, packed}))
LAUNCH_ENTRY(cuLaunchCooperativeKernel, (function, gx, gy, gz, bx, by, bz, shared, stream, arguments), stream,
             launch(gpu, function, {{{gx, gy, gz}, {bx, by, bz}, shared}, stream, true}, {arguments}))
LAUNCH_ENTRY(cuLaunchKernelEx, (config, function, arguments, packed), config->hStream, launch(gpu, function, configuration_of(config), {arguments, packed}))
ENTRY(cuFuncGetName, (name, function), put(name, gpu.kernels.kernel(function).name.c_str()))
ENTRY(cuFuncGetModule, (module, function), put(module, &gpu.kernels.kernel(function).module))
ENTRY(cuFuncGetParamInfo, (function, index, offset, bytes), put_parameter(gpu.kernels.kernel(function), index, offset, bytes))
ENTRY(cuFuncGetAttribute, (value, attribute, function), put(value, attribute_of(gpu.kernels.kernel(function), gpu.target, attribute)))
ENTRY(cuFuncSetAttribute, (function, attribute, value), set_attribute(gpu, function, attribute, value))
ENTRY(cuFuncSetCacheConfig, (function, cache), no_effect())
ENTRY(cuKernelGetFunction, (function, kernel), put(function, &gpu.kernels.kernel(kernel)))
DEVICE_ENTRY(cuKernelGetName, (name, kernel), put(name, gpu.kernels.kernel(kernel).name.c_str()))
DEVICE_ENTRY(cuKernelGetParamInfo, (kernel, index, offset, bytes), put_parameter(gpu.kernels.kernel(kernel), index, offset, bytes))
DEVICE_ENTRY(cuKernelGetAttribute, (value, attribute, kernel, device), put(value, attribute_of(gpu.kernels.kernel(kernel), gpu.target, attribute)))
DEVICE_ENTRY(cuKernelSetAttribute, (attribute, value, kernel, device), set_attribute(gpu, kernel, attribute, value))
DEVICE_ENTRY(cuKernelSetCacheConfig, (kernel, cache, device), no_effect())
ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, (blocks, function, threads, shared), put_occupancy(gpu, blocks, function, threads, shared))
ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (blocks, function, threads, shared, flags), put_occupancy(gpu, blocks, function, threads, shared))
ENTRY(cuOccupancyMaxPotentialBlockSize, (grid, block, function, shared_for, shared, limit), put_best_block(gpu, grid, block, function, shared_for, shared, limit))
ENTRY(cuOccupancyMaxActiveClusters, (clusters, function, config), put_resident_clusters(gpu, clusters, function, configuration_of(config).shape))
ENTRY(cuOccupancyMaxPotentialClusterSize, (blocks, function, config), put_largest_cluster(gpu, blocks, function))
ENTRY(cuOccupancyAvailableDynamicSMemPerBlock, (bytes, function, blocks, threads), put_spare_shared_memory(gpu, bytes, function, blocks, threads))
// clang-format on
