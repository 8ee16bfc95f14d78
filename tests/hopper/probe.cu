// Prints what CUDA answers about clusters and tensor maps, to be compared with a card's answers.

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>

#define STATUS(...) print_status(#__VA_ARGS__, __VA_ARGS__)
#define VALUE(...) std::printf("%s: %d\n", #__VA_ARGS__, static_cast<int>(__VA_ARGS__))
#define ENCODE(...)                                    \
  do {                                                 \
    Tiling t;                                          \
    __VA_ARGS__;                                       \
    std::printf("%s: %d\n", #__VA_ARGS__, t.encode()); \
  } while (false)

namespace {

__global__ void any() {}
__global__ void __cluster_dims__(2) paired() {}
__global__ void __launch_bounds__(32, 1, 2) bounded() {}
__global__ void large() {}

char* memory;
CUtensorMap maps[2];

void print_status(const char* call, cudaError_t status) {
  std::printf("%s: %s (%s)\n", call, cudaGetErrorName(status), cudaGetErrorString(status));
  cudaGetLastError();
}

void* driver(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault);
  return function;
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  cudaDeviceGetAttribute(&value, which, 0);
  return value;
}

const cudaLaunchConfig_t* configured(dim3 grid, dim3 cluster) {
  static cudaLaunchAttribute size{cudaLaunchAttributeClusterDimension};
  static cudaLaunchConfig_t config;
  size.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  return &(config = {grid, dim3(32), 0, nullptr, &size, 1});
}

cudaError_t launch(void (*kernel)(), dim3 grid, dim3 cluster) {
  return cudaLaunchKernelEx(configured(grid, cluster), kernel);
}

cudaError_t launch(void (*kernel)(), dim3 grid) {
  kernel<<<grid, 32>>>();
  return cudaGetLastError();
}

int largest_cluster(void (*kernel)()) {
  int blocks = -1;
  const cudaLaunchConfig_t config{dim3(16), dim3(32)};
  cudaOccupancyMaxPotentialClusterSize(&blocks, kernel, &config);
  return blocks;
}

void probe_clusters() {
  VALUE(attribute(cudaDevAttrClusterLaunch));
  VALUE(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
  VALUE(attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor));
  VALUE(attribute(cudaDevAttrMaxBlocksPerMultiprocessor));
  VALUE(attribute(cudaDevAttrMemSyncDomainCount));
  VALUE(attribute(static_cast<cudaDeviceAttr>(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED)));
  STATUS(launch(any, 8, 8));
  STATUS(launch(any, {4, 2, 2}, {2, 2, 2}));
  STATUS(launch(any, 6, 3));
  STATUS(launch(any, 7, 2));
  STATUS(launch(any, 9, 9));
  STATUS(launch(any, 4, {0, 0, 0}));
  STATUS(launch(any, 4, {2, 0, 1}));
  STATUS(launch(paired, 4));
  STATUS(launch(paired, 3));
  STATUS(launch(paired, 4, 2));
  STATUS(launch(paired, 4, 4));
  STATUS(launch(bounded, 4, 2));
  STATUS(launch(bounded, 4, 4));
  VALUE(largest_cluster(any));
  VALUE(largest_cluster(paired));
  VALUE(largest_cluster(bounded));
  STATUS(cudaFuncSetAttribute(large, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  VALUE(largest_cluster(large));
  STATUS(launch(large, 16, 16));
  STATUS(launch(large, 17, 17));
  STATUS(cudaFuncSetAttribute(paired, cudaFuncAttributeRequiredClusterWidth, 4));
  int clusters = 0;
  STATUS(cudaOccupancyMaxActiveClusters(&clusters, any, configured(4, 2)));
  VALUE(clusters > 0);
  STATUS(cudaOccupancyMaxActiveClusters(&clusters, any, configured(9, 9)));
  STATUS(cudaOccupancyMaxActiveClusters(&clusters, any, configured(3, 2)));
  cudaFuncAttributes of_paired;
  cudaFuncGetAttributes(&of_paired, paired);
  VALUE(of_paired.requiredClusterWidth);
  VALUE(of_paired.requiredClusterHeight);
  VALUE(of_paired.clusterDimMustBeSet);
  STATUS(cudaDeviceSynchronize());
}

struct Tiling {
  void* map = maps;
  int type = CU_TENSOR_MAP_DATA_TYPE_FLOAT16, rank = 2, swizzle = 0, promotion = 0, fill = 0;
  void* address = memory;
  cuuint64_t sizes[6] = {64, 64, 2, 2, 2, 2}, stride_list[5] = {128, 8192, 16384, 32768, 65536};
  cuuint64_t* strides = stride_list;
  cuuint32_t box[6] = {16, 8, 1, 1, 1, 1}, steps[6] = {1, 1, 1, 1, 1, 1};

  int encode() const {
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(driver("cuTensorMapEncodeTiled"))(
        static_cast<CUtensorMap*>(map), static_cast<CUtensorMapDataType>(type), rank, address,
        sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        static_cast<CUtensorMapSwizzle>(swizzle), static_cast<CUtensorMapL2promotion>(promotion),
        static_cast<CUtensorMapFloatOOBfill>(fill));
  }
};

void probe_tensor_maps() {
  ENCODE(t.rank = 5);
  ENCODE(t.rank = 6);
  ENCODE(t.rank = 0);
  ENCODE(t.rank = 1);
  ENCODE(t.rank = 1, t.strides = nullptr);
  ENCODE(t.map = nullptr);
  ENCODE(t.map = reinterpret_cast<char*>(maps) + 32);
  ENCODE(t.type = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ);
  ENCODE(t.type = CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, t.box[0] = 32);
  ENCODE(t.type = 16);
  ENCODE(t.address = memory + 16);
  ENCODE(t.address = memory + 8);
  ENCODE(t.address = nullptr);
  ENCODE(t.sizes[1] = 0);
  ENCODE(t.sizes[1] = 1ULL << 32);
  ENCODE(t.sizes[1] = (1ULL << 32) + 1);
  ENCODE(t.strides[0] = 136);
  ENCODE(t.strides[0] = 0);
  ENCODE(t.strides[0] = 16);
  ENCODE(t.strides[0] = (1ULL << 40) - 16);
  ENCODE(t.strides[0] = 1ULL << 40);
  ENCODE(t.box[1] = 0);
  ENCODE(t.box[1] = 256);
  ENCODE(t.box[1] = 257);
  ENCODE(t.box[0] = 4);
  ENCODE(t.box[0] = 128);
  ENCODE(t.box[0] = t.box[1] = 256);
  ENCODE(t.rank = 3, t.box[0] = 256, t.box[1] = 228, t.box[2] = 2);
  ENCODE(t.rank = 3, t.box[0] = 256, t.box[1] = 229, t.box[2] = 2);
  ENCODE(t.steps[1] = 0);
  ENCODE(t.steps[1] = 8);
  ENCODE(t.steps[1] = 9);
  ENCODE(t.steps[0] = 2);
  ENCODE(t.steps[0] = 4);
  ENCODE(t.steps[0] = 0);
  ENCODE(t.swizzle = CU_TENSOR_MAP_SWIZZLE_32B);
  ENCODE(t.swizzle = CU_TENSOR_MAP_SWIZZLE_32B, t.box[0] = 24);
  ENCODE(t.swizzle = CU_TENSOR_MAP_SWIZZLE_128B, t.box[0] = 24);
  ENCODE(t.swizzle = CU_TENSOR_MAP_SWIZZLE_128B, t.box[0] = 72);
  ENCODE(t.swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B);
  ENCODE(t.promotion = 3);
  ENCODE(t.promotion = 4);
  ENCODE(t.fill = 1);
  ENCODE(t.fill = 2);
  ENCODE(t.fill = 1, t.type = CU_TENSOR_MAP_DATA_TYPE_UINT16);
  const auto replace =
      reinterpret_cast<decltype(&cuTensorMapReplaceAddress)>(driver("cuTensorMapReplaceAddress"));
  VALUE(replace(maps, memory + 16));
  VALUE(replace(maps, memory + 8));
}

}  // namespace

int main() {
  cudaMalloc(&memory, 1 << 20);
  probe_clusters();
  probe_tensor_maps();
}
