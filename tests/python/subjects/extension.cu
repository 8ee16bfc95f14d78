// The sum of each row's positive part. It is right, until `fault` names a mistake.

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

namespace {

constexpr int kThreads = 128;
// In the order of extension.py.
enum Fault { none, no_barrier, unaligned_vectors, no_tail, default_stream, loses_nan, unset_lanes };

__device__ float positive_part(float x, int fault) {
  return fault == loses_nan ? fmaxf(x, 0) : x < 0 ? 0 : x;
}

__global__ void add_positives(const float* x, float* sums, int cols, int fault) {
  __shared__ float parts[kThreads];
  const float* row = x + std::int64_t{blockIdx.x} * cols;
  const bool is_aligned =
      fault == unaligned_vectors ? cols % 4 == 0 : reinterpret_cast<std::uintptr_t>(row) % 16 == 0;
  const int vectors = is_aligned ? cols / 4 : 0, lane = threadIdx.x;
  float sum = 0;
  for (int k = lane; k < vectors; k += kThreads) {
    const float4 four = reinterpret_cast<const float4*>(row)[k];
    for (const float one : {four.x, four.y, four.z, four.w}) sum += positive_part(one, fault);
  }
  for (int k = 4 * vectors + lane; k < cols && (fault != no_tail || !is_aligned); k += kThreads)
    sum += positive_part(row[k], fault);
  if (fault != unset_lanes || lane < cols) parts[lane] = sum;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (fault != no_barrier || half >= 32) __syncthreads();
    if (lane < half) parts[lane] += parts[lane + half];
  }
  if (lane == 0) sums[blockIdx.x] = parts[0];
}

at::Tensor positive_sums(const at::Tensor& given, std::int64_t fault) {
  const at::Tensor x = given.contiguous(), sums = at::empty({x.size(0)}, x.options());
  cudaStream_t stream =
      fault == default_stream ? nullptr : c10::cuda::getCurrentCUDAStream().stream();
  if (x.size(0) != 0)
    add_positives<<<x.size(0), kThreads, 0, stream>>>(x.data_ptr<float>(), sums.data_ptr<float>(),
                                                      x.size(1), fault);
  return sums;
}

}  // namespace

TORCH_LIBRARY(subjects, library) { library.def("positive_sums", positive_sums); }
