// Programs with no fault. Each checks its own results, and passes on a card too.

#include <cooperative_groups.h>

#include <cuda/barrier>
#include <cuda/pipeline>
#include <numeric>
#include <thread>

#include "tests/run/scenario.cuh"

namespace cg = cooperative_groups;

__constant__ int factor;
__device__ int table[kCount];
__managed__ int managed_total = 5;

namespace {

__global__ void use_symbols() {
  table[threadIdx.x] *= factor;
  atomicAdd(&managed_total, 1);
}

__global__ void rotate_blocks(int* values, int* rotated) {
  const cg::grid_group grid = cg::this_grid();
  values[grid.thread_rank()] = 7;
  grid.sync();
  rotated[grid.thread_rank()] = values[(grid.thread_rank() + 32) % kCount];
}

/// clang takes no `__shared__` variable that has a constructor.
template <typename T>
__device__ T& in_shared_memory() {
  __shared__ std::uint64_t storage[(sizeof(T) + 7) / 8];
  return *reinterpret_cast<T*>(storage);
}

__global__ void reverse_by_barrier(int* to, const int* from) {
  auto& barrier = in_shared_memory<cuda::barrier<cuda::thread_scope_block>>();
  __shared__ int tile[kCount];
  const cg::thread_block block = cg::this_thread_block();
  if (block.thread_rank() == 0) init(&barrier, block.size());
  block.sync();
  cuda::memcpy_async(block, tile, from, kBytes, barrier);
  barrier.arrive_and_wait();
  to[threadIdx.x] = tile[kCount - 1 - threadIdx.x];
}

__global__ void sum_by_pipeline(int* to, const int* from) {
  auto& state = in_shared_memory<cuda::pipeline_shared_state<cuda::thread_scope_block, 1>>();
  __shared__ int tile[kCount];
  const cg::thread_block block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  for (int round = 0; round < 3; ++round) {
    pipeline.producer_acquire();
    cuda::memcpy_async(block, tile, from, kBytes, pipeline);
    pipeline.producer_commit();
    pipeline.consumer_wait();
    to[threadIdx.x] += tile[kCount - 1 - threadIdx.x];
    pipeline.consumer_release();
  }
}

__global__ void count(int* total) { atomicAdd(total + threadIdx.x, 1); }

__global__ void greet() { printf("from thread %d\n", threadIdx.x); }

struct Early {
  Early() {
    if (std::getenv("LAUNCH_EARLY") != nullptr) values = zeros();
  }
  ~Early() {
    if (values != nullptr) cudaFree(values);
  }
  int* values = nullptr;
} early;

}  // namespace

SCENARIO(host_memory) {
  int *pinned = nullptr, *managed = nullptr, *mapped = nullptr;
  OK(cudaMallocHost(&pinned, kBytes));
  OK(cudaMallocManaged(&managed, kBytes));
  std::vector<int> own(kCount, 4);
  OK(cudaHostRegister(own.data(), kBytes, cudaHostRegisterMapped));
  OK(cudaHostGetDevicePointer(&mapped, own.data(), 0));
  std::fill_n(pinned, kCount, 1);
  std::fill_n(managed, kCount, 2);
  add_into<<<1, kCount>>>(managed, pinned);
  add_into<<<1, kCount>>>(mapped, managed);
  OK(cudaDeviceSynchronize());
  EXPECT(managed[9] == 3 && own[9] == 7);
  OK(cudaHostUnregister(own.data()));
  OK(cudaFreeHost(pinned));
  OK(cudaFree(managed));
}

SCENARIO(pools) {
  cudaStream_t first = new_stream(), second = new_stream();
  int *values = nullptr, *total = zeros();
  OK(cudaMallocAsync(&values, kBytes, first));
  wait_for(first, second);
  set_all<<<1, kCount, 0, second>>>(values, 3);
  add_into<<<1, kCount, 0, second>>>(total, values);
  OK(cudaFreeAsync(values, second));
  EXPECT(all_are(total, 3));
}

SCENARIO(rows_and_planes) {
  const cudaExtent box{kBytes, 3, 2};
  cudaPitchedPtr planes{};
  OK(cudaMalloc3D(&planes, box));
  std::vector<int> values(6 * kCount);
  std::iota(values.begin(), values.end(), 0);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {values.data(), kBytes, kBytes, 3};
  copy.dstPtr = planes;
  copy.extent = box;
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  OK(cudaMemset2D(planes.ptr, planes.pitch, 0, sizeof(int), 2));
  set_all<<<1, 1>>>(static_cast<int*>(planes.ptr), -1);
  std::vector<int> column(6);
  OK(cudaMemcpy2D(column.data(), sizeof(int), planes.ptr, planes.pitch, sizeof(int), 6,
                  cudaMemcpyDeviceToHost));
  EXPECT(column == std::vector<int>{-1, 0, 128, 192, 256, 320});
}

SCENARIO(symbols) {
  const int three = 3;
  int* values = nullptr;
  OK(cudaMemcpyToSymbol(factor, &three, sizeof three));
  OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&values), table));
  set_all<<<1, kCount>>>(values, 2);
  use_symbols<<<1, kCount>>>();
  EXPECT(all_are(values, 6) && managed_total == 5 + kCount);
}

SCENARIO(ordered_streams) {
  cudaStream_t first = new_stream(), second = new_stream(), blocking = new_stream(0);
  int *values = zeros(), *total = zeros();
  set_all<<<1, kCount, 0, first>>>(values, 1);
  wait_for(first, second);
  add_into<<<1, kCount, 0, second>>>(total, values);
  OK(cudaStreamSynchronize(second));
  add_into<<<1, kCount, 0, blocking>>>(total, values);
  add_into<<<1, kCount>>>(total, values);
  add_into<<<1, kCount, 0, blocking>>>(total, values);
  EXPECT(all_are(total, 4));
}

SCENARIO(streams_that_share_safely) {
  int *values = zeros(), *total = zeros(), *halves = zeros();
  for (int k = 0; k < 2; ++k) {
    cudaStream_t stream = new_stream();
    count<<<1, kCount, 0, stream>>>(total);
    add_into<<<1, 32, 0, stream>>>(halves + 32 * k, values);
  }
  EXPECT(all_are(total, 2));
}

SCENARIO(host_function) {
  cudaStream_t stream = new_stream();
  int* pinned = nullptr;
  OK(cudaMallocHost(&pinned, kBytes));
  set_all<<<1, kCount, 0, stream>>>(pinned, 1);
  OK(cudaLaunchHostFunc(stream, [](void* values) { *static_cast<int*>(values) += 1; }, pinned));
  add_into<<<1, 1, 0, stream>>>(pinned, pinned);
  OK(cudaStreamSynchronize(stream));
  EXPECT(pinned[0] == 4);
}

SCENARIO(captured_graph) {
  cudaStream_t stream = new_stream(), branch = new_stream();
  int *a = zeros(), *b = zeros(), *total = zeros();
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  wait_for(stream, branch);
  set_all<<<1, kCount, 0, stream>>>(a, 1);
  set_all<<<1, kCount, 0, branch>>>(b, 2);
  wait_for(branch, stream);
  for (int* part : {a, b}) add_into<<<1, kCount, 0, stream>>>(total, part);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  EXPECT(all_are(total, 0));
  for (int k = 0; k < 2; ++k) OK(cudaGraphLaunch(executable, stream));
  EXPECT(all_are(total, 6));
}

SCENARIO(grid_sync) {
  int *values = zeros(), *rotated = zeros();
  void* arguments[] = {static_cast<void*>(&values), static_cast<void*>(&rotated)};
  OK(cudaLaunchCooperativeKernel(rotate_blocks, 2, 32, arguments));
  EXPECT(all_are(rotated, 7));
}

SCENARIO(barrier_and_pipeline) {
  int *a = zeros(), *b = zeros(), *total = zeros();
  set_all<<<1, kCount>>>(a, 2);
  reverse_by_barrier<<<1, kCount>>>(b, a);
  sum_by_pipeline<<<1, kCount>>>(total, b);
  EXPECT(all_are(total, 6));
}

SCENARIO(threads) {
  int* total = zeros();
  std::vector<std::thread> all(4);
  for (std::thread& thread : all) {
    thread = std::thread([=] {
      for (int round = 0; round < 10; ++round) count<<<1, kCount, 0, cudaStreamPerThread>>>(total);
      OK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }
  for (std::thread& thread : all) thread.join();
  EXPECT(all_are(total, 40));
}

SCENARIO(static_constructor) {
  set_all<<<1, kCount>>>(early.values, 1);
  EXPECT(all_are(early.values, 1));
}

SCENARIO(prints) {
  std::puts("before");
  greet<<<1, 1>>>();
  OK(cudaDeviceSynchronize());
  std::puts("after");
  std::fputs("aside\n", stderr);
}

SCENARIO(describes_the_device) {
  cudaDeviceProp card{};
  OK(cudaGetDeviceProperties(&card, 0));
  std::printf("sm_%d%d %zu\n", card.major, card.minor, card.sharedMemPerBlockOptin);
  set_all<<<1, kCount>>>(zeros(), 1);
}

int main(int count, char** words) {
  for (int k = 1; k < count; ++k) scenarios().at(words[k])();
}
