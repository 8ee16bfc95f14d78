// Programs with one fault each, or one thing that emu cannot run.

#include <unistd.h>

#include "tests/run/scenario.cuh"

namespace {

__global__ void reverse_without_barrier(int* values) {
  __shared__ int tile[kCount];
  tile[threadIdx.x] = threadIdx.x;                       // the early store
  values[threadIdx.x] = tile[kCount - 1 - threadIdx.x];  // the early load
}

__global__ void branch_on(const int* flags, int* values) {
  if (flags[threadIdx.x] != 0) values[threadIdx.x] = 1;  // the branch
}

__global__ void give_up() { __trap(); }

}  // namespace

SCENARIO(overrun) {
  int* values = zeros();
  for (int k = 0; k < 5; ++k) set_all<<<1, kCount + 1>>>(values, 1);  // the launch
  cudaDeviceSynchronize();
}

SCENARIO(shared_race) {
  for (int k = 0; k < 3; ++k) reverse_without_barrier<<<1, kCount>>>(zeros());
}

SCENARIO(uninitialised) {
  int* flags = nullptr;
  OK(cudaMalloc(&flags, kBytes));
  branch_on<<<1, kCount>>>(flags, zeros());
}

SCENARIO(use_after_free) {
  int* values = zeros();
  OK(cudaFree(values));  // the release
  zeros();
  set_all<<<1, kCount>>>(values, 1);
}

SCENARIO(unordered_kernels) {
  int *values = zeros(), *total = zeros();
  set_all<<<1, kCount, 0, new_stream()>>>(values, 1);
  add_into<<<1, kCount, 0, new_stream()>>>(total, values);
}

SCENARIO(unordered_copy) {
  int *values = zeros(), *pinned = nullptr;
  OK(cudaMallocHost(&pinned, kBytes));
  set_all<<<1, kCount, 0, new_stream()>>>(values, 1);
  OK(cudaMemcpyAsync(pinned, values, kBytes, cudaMemcpyDefault, new_stream()));  // the copy
}

SCENARIO(unordered_default_stream) {
  int *values = zeros(), *total = zeros();
  set_all<<<1, kCount, 0, new_stream()>>>(values, 1);
  add_into<<<1, kCount>>>(total, values);
}

SCENARIO(unordered_release) {
  cudaStream_t owner = new_stream(), borrower = new_stream();
  int* values = nullptr;
  OK(cudaMallocAsync(&values, kBytes, owner));
  wait_for(owner, borrower);
  set_all<<<1, kCount, 0, borrower>>>(values, 1);
  OK(cudaFreeAsync(values, owner));
}

SCENARIO(unordered_branches) {
  cudaStream_t stream = new_stream(), branch = new_stream();
  int *values = zeros(), *total = zeros();
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  wait_for(stream, branch);
  set_all<<<1, kCount, 0, stream>>>(values, 1);
  add_into<<<1, kCount, 0, branch>>>(total, values);
  wait_for(branch, stream);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, stream));
}

SCENARIO(sticky_error) {
  give_up<<<1, 1>>>();
  void* memory = nullptr;
  EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
  EXPECT(cudaGetLastError() == cudaErrorLaunchFailure);
  EXPECT(cudaMalloc(&memory, 4) == cudaErrorLaunchFailure);
  std::puts("it stuck");
}

SCENARIO(ignores_a_refusal) {
  cudaDestroyTextureObject(0);
  cudaGetLastError();
  set_all<<<1, kCount>>>(zeros(), 1);
}

SCENARIO(waits_for_ever) {
  if (::fork() == 0) ::setsid();
  std::printf("%d\n", ::getpid());
  std::fflush(stdout);
  for (;;) ::pause();
}
