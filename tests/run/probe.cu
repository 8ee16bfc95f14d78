// Prints what the runtime and the driver answer, a line each, to be compared with a card's answers.

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

#define STATUS(...) print_status(#__VA_ARGS__, __VA_ARGS__)
#define VALUE(...) std::printf("%s: %lld\n", #__VA_ARGS__, static_cast<long long>(__VA_ARGS__))
#define ATTRIBUTE(name) (cudaDeviceGetAttribute(&number, name, 0), print_number(#name))
#define DRIVER(f) driver<decltype(&(f))>(#f)

__device__ int table[4];

namespace {

__global__ void nothing() {}
__global__ void __launch_bounds__(64) small() {}
__global__ void give_up() { __trap(); }

int number;
int* memory;
cudaStream_t stream, other;
cudaEvent_t event;

void print_number(const char* name) { std::printf("%s: %d\n", name, number); }

void print_status(const char* call, cudaError_t status) {
  std::printf("%s: %s (%s)\n", call, cudaGetErrorName(status), cudaGetErrorString(status));
  cudaGetLastError();
}

void print_status(const char* call, CUresult status) { std::printf("%s: %d\n", call, status); }

template <typename Function>
Function driver(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault);
  return reinterpret_cast<Function>(function);
}

cudaError_t launch(void (*kernel)(), dim3 grid, dim3 block, std::size_t shared_bytes = 0,
                   cudaStream_t on = nullptr) {
  kernel<<<grid, block, shared_bytes, on>>>();
  return cudaPeekAtLastError();
}

void probe_device() {
  STATUS(cudaSetDevice(-1));
  STATUS(cudaSetDevice(64));
  STATUS(cudaDeviceGetAttribute(&number, cudaDevAttrMax, 0));
  STATUS(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
  STATUS(cudaDeviceEnablePeerAccess(0, 0));
  ATTRIBUTE(cudaDevAttrWarpSize);
  ATTRIBUTE(cudaDevAttrMaxThreadsPerBlock);
  ATTRIBUTE(cudaDevAttrMaxBlockDimZ);
  ATTRIBUTE(cudaDevAttrMaxGridDimX);
  ATTRIBUTE(cudaDevAttrMaxGridDimY);
  ATTRIBUTE(cudaDevAttrMaxThreadsPerMultiProcessor);
  ATTRIBUTE(cudaDevAttrMaxBlocksPerMultiprocessor);
  ATTRIBUTE(cudaDevAttrMaxRegistersPerBlock);
  ATTRIBUTE(cudaDevAttrMaxSharedMemoryPerBlock);
  ATTRIBUTE(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  ATTRIBUTE(cudaDevAttrReservedSharedMemoryPerBlock);
  ATTRIBUTE(cudaDevAttrTotalConstantMemory);
  ATTRIBUTE(cudaDevAttrMaxPitch);
  ATTRIBUTE(cudaDevAttrMultiProcessorCount);
  ATTRIBUTE(cudaDevAttrComputeCapabilityMajor);
  ATTRIBUTE(cudaDevAttrUnifiedAddressing);
  ATTRIBUTE(cudaDevAttrManagedMemory);
  ATTRIBUTE(cudaDevAttrConcurrentManagedAccess);
  ATTRIBUTE(cudaDevAttrCanMapHostMemory);
  ATTRIBUTE(cudaDevAttrCooperativeLaunch);
  ATTRIBUTE(cudaDevAttrMemoryPoolsSupported);
  ATTRIBUTE(cudaDevAttrMaxTexture2DWidth);
  int highest = 0;
  cudaDeviceGetStreamPriorityRange(&number, &highest);
  VALUE(highest);
  std::size_t stack = 0, heap = 0;
  cudaDeviceGetLimit(&stack, cudaLimitStackSize);
  cudaDeviceGetLimit(&heap, cudaLimitMallocHeapSize);
  VALUE(stack);
  VALUE(heap);
}

cudaMemoryType type_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  cudaPointerGetAttributes(&attributes, pointer);
  return attributes.type;
}

void probe_memory() {
  int *spare = nullptr, *pinned = nullptr, *managed = nullptr;
  std::vector<int> host(1024);
  std::size_t pitch = 0;
  STATUS(cudaMalloc(&spare, 0));
  VALUE(spare == nullptr);
  STATUS(cudaMalloc(nullptr, 4));
  STATUS(cudaMalloc(&spare, std::size_t{1} << 50));
  STATUS(cudaMallocManaged(&managed, 0));
  STATUS(cudaMallocManaged(&managed, 4, 8));
  STATUS(cudaMallocManaged(&managed, 4));
  STATUS(cudaMallocHost(&pinned, 4));
  STATUS(cudaMallocPitch(&spare, &pitch, 513, 2));
  VALUE(pitch);
  VALUE(reinterpret_cast<std::size_t>(spare) % 256);
  VALUE(type_of(spare));
  VALUE(type_of(pinned));
  VALUE(type_of(managed));
  VALUE(type_of(host.data()));
  STATUS(cudaFree(nullptr));
  STATUS(cudaFree(spare + 1));
  STATUS(cudaFree(pinned));
  STATUS(cudaFree(host.data()));
  STATUS(cudaFreeHost(spare));
  STATUS(cudaFree(spare));
  print_status("a second cudaFree", cudaFree(spare));
  STATUS(cudaHostUnregister(host.data()));
  STATUS(cudaHostGetDevicePointer(&spare, host.data(), 0));
  STATUS(cudaHostRegister(host.data(), 4096, 0));
  STATUS(cudaHostRegister(host.data(), 2048, 0));
  print_status("cudaHostUnregister of registered memory", cudaHostUnregister(host.data()));
  STATUS(cudaMemPrefetchAsync(memory, 4, {cudaMemLocationTypeDevice, 0}, 0));

  STATUS(cudaMemcpy(memory, nullptr, 4, cudaMemcpyHostToDevice));
  STATUS(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  STATUS(cudaMemcpy(memory, host.data(), 4, static_cast<cudaMemcpyKind>(7)));
  STATUS(cudaMemcpy(host.data(), memory, 4, cudaMemcpyHostToDevice));
  STATUS(cudaMemcpy(memory, host.data(), 4, cudaMemcpyDeviceToHost));
  STATUS(cudaMemcpy(memory, host.data(), 4, cudaMemcpyDeviceToDevice));
  STATUS(cudaMemcpy(memory, memory + 1, 4, cudaMemcpyHostToDevice));
  STATUS(cudaMemcpy(memory, host.data(), 4096, cudaMemcpyHostToDevice));
  STATUS(cudaMemcpy2D(memory, 4, host.data(), 8, 8, 2, cudaMemcpyHostToDevice));
  STATUS(cudaMemset(host.data(), 0, 4));
  STATUS(cudaMemset(memory, 0, 4096));
  STATUS(cudaMemcpyToSymbol(table, host.data(), 20));
  STATUS(cudaMemcpyToSymbol(table, host.data(), 4, 0, cudaMemcpyDeviceToHost));
  STATUS(cudaMemcpyToSymbol(number, host.data(), 4));
}

void probe_launches() {
  STATUS(launch(nothing, 1, 1024));
  STATUS(launch(nothing, 1, 1025));
  STATUS(launch(nothing, 0, 1));
  STATUS(launch(nothing, {1, 65536}, 1));
  STATUS(launch(nothing, 1, {1, 1, 65}));
  STATUS(launch(small, 1, 65));
  STATUS(launch(nothing, 1, 1, 49153));
  STATUS(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  STATUS(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536));
  STATUS(launch(nothing, 1, 1, 65536));
  STATUS(cudaLaunchKernel(probe_device, 1, 1, nullptr));
  STATUS(cudaLaunchKernel(nullptr, 1, 1, nullptr, 0, nullptr));
  STATUS(cudaLaunchCooperativeKernel(nothing, 1 << 20, 1024, nullptr));
  int blocks_of_256 = 0, blocks_of_2048 = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_of_256, nothing, 256, 0);
  STATUS(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_of_2048, nothing, 2048, 0));
  VALUE(blocks_of_256);
  VALUE(blocks_of_2048);
  cudaFuncAttributes bounded{};
  cudaFuncGetAttributes(&bounded, small);
  VALUE(bounded.maxThreadsPerBlock);
  VALUE(bounded.maxDynamicSharedSizeBytes);
  VALUE(bounded.ptxVersion);
  launch(nothing, 1, 0);
  VALUE(cudaDeviceSynchronize());
  print_status("the last error after a success", cudaGetLastError());
}

void probe_streams() {
  cudaStream_t spare = nullptr;
  cudaEvent_t timed = nullptr;
  float milliseconds = 0;
  STATUS(cudaStreamCreateWithFlags(&spare, 4));
  STATUS(cudaStreamDestroy(nullptr));
  STATUS(cudaEventCreateWithFlags(&timed, cudaEventInterprocess));
  STATUS(cudaEventCreate(&timed));
  STATUS(cudaEventQuery(timed));
  STATUS(cudaStreamWaitEvent(stream, timed));
  STATUS(cudaEventElapsedTime(&milliseconds, timed, timed));
  STATUS(cudaEventRecord(event, stream));
  STATUS(cudaEventSynchronize(event));
  STATUS(cudaEventElapsedTime(&milliseconds, event, event));
  STATUS(cudaEventRecord(nullptr, stream));
}

/// Gives the status of `step` in a capture, and then that of the capture's end.
#define IN_CAPTURE(step)                                       \
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal); \
  launch(nothing, 1, 1, 0, stream);                            \
  print_status("in a capture, " #step, step);                  \
  print_status("a capture's end after " #step, cudaStreamEndCapture(stream, &graph))

cudaError_t fork_without_joining() {
  cudaEventRecord(event, stream);
  cudaStreamWaitEvent(other, event);
  return launch(nothing, 1, 1, 0, other);
}

void probe_captures() {
  cudaGraph_t graph = nullptr;
  void* spare = nullptr;
  STATUS(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
  STATUS(cudaStreamEndCapture(stream, &graph));
  IN_CAPTURE(cudaMemsetAsync(memory, 0, 4, stream));
  std::size_t nodes = 0;
  cudaGraphGetNodes(graph, nullptr, &nodes);
  VALUE(nodes);
  IN_CAPTURE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  IN_CAPTURE(cudaStreamSynchronize(stream));
  IN_CAPTURE(cudaStreamQuery(stream));
  IN_CAPTURE(cudaStreamSynchronize(other));
  IN_CAPTURE(cudaDeviceSynchronize());
  IN_CAPTURE(cudaMalloc(&spare, 4));
  IN_CAPTURE(cudaFree(nullptr));
  IN_CAPTURE(launch(nothing, 1, 1));
  IN_CAPTURE(cudaMemcpy(&number, memory, 4, cudaMemcpyDeviceToHost));
  IN_CAPTURE((cudaEventRecord(event, stream), cudaEventSynchronize(event)));
  IN_CAPTURE(fork_without_joining());
}

void probe_driver() {
  CUdeviceptr address = 0;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  const char* const ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }\n";
  VALUE(driver<void*>("cuNoSuchCall") == nullptr);
  STATUS(DRIVER(cuInit)(1));
  STATUS(DRIVER(cuDeviceGet)(&number, 64));
  STATUS(DRIVER(cuMemAlloc)(&address, 0));
  STATUS(DRIVER(cuMemFree)(reinterpret_cast<CUdeviceptr>(&number)));
  STATUS(DRIVER(cuMemsetD32)(reinterpret_cast<CUdeviceptr>(memory) + 1, 0, 1));
  STATUS(DRIVER(cuMemGetAddressRange)(&address, nullptr, reinterpret_cast<CUdeviceptr>(&number)));
  STATUS(DRIVER(cuModuleLoad)(&module, "no such file"));
  STATUS(DRIVER(cuModuleLoadData)(&module, ptx));
  STATUS(DRIVER(cuModuleGetFunction)(&function, module, "other"));
  STATUS(DRIVER(cuModuleGetGlobal)(&address, nullptr, module, "other"));
  STATUS(DRIVER(cuModuleGetFunction)(&function, module, "k"));
  STATUS(DRIVER(cuLaunchKernel)(function, 1, 1, 1, 2048, 1, 1, 0, nullptr, nullptr, nullptr));
  STATUS(DRIVER(cuLaunchKernel)(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  STATUS(DRIVER(cuCtxSetCurrent)(nullptr));
  STATUS(DRIVER(cuMemAlloc)(&address, 4));
}

void probe_sticky_errors() {
  STATUS(launch(give_up, 1, 1));
  STATUS(cudaDeviceSynchronize());
  STATUS(cudaGetLastError());
  STATUS(cudaMalloc(&memory, 8));
  STATUS(launch(nothing, 2, 2));
  STATUS(cudaGetDeviceCount(&number));
  STATUS(cudaDeviceReset());
}

}  // namespace

int main() {
  cudaMalloc(&memory, 1024);
  cudaStreamCreate(&stream);
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  probe_device();
  probe_memory();
  probe_launches();
  probe_streams();
  probe_captures();
  probe_driver();
  probe_sticky_errors();
}
