"""One extension for all the answers, so that it is built once."""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <torch/extension.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_fp16.h>

enum Fault { kNone, kNoBarrier, kNoTail, kHalves, kNoStore };
constexpr int kThreads = 64;

__global__ void dots_kernel(const float* x, const float* w, float* y, int cols, int fault) {
  __shared__ float sums[kThreads];
  const int end = fault == kNoTail ? cols - cols % kThreads : cols;
  float sum = 0;
  for (int k = threadIdx.x; k < end; k += kThreads) {
    const float value = x[blockIdx.x * cols + k];
    sum += (fault == kHalves ? __half2float(__float2half(value)) : value) * w[k];
  }
  sums[threadIdx.x] = sum;
  if (fault != kNoBarrier) __syncthreads();
  if (threadIdx.x != kThreads - 1 || fault == kNoStore) return;
  for (int k = 0; k < kThreads - 1; ++k) sum += sums[k];
  y[blockIdx.x] = sum;
}

torch::Tensor dots(torch::Tensor x, torch::Tensor w, int fault) {
  auto y = torch::empty({x.size(0)}, x.options());
  dots_kernel<<<x.size(0), kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), w.data_ptr<float>(), y.data_ptr<float>(), x.size(1), fault);
  return y;
}
"""
NONE, NO_BARRIER, NO_TAIL, HALVES, NO_STORE = range(5)

extension = load_inline(
    name="dots",
    cpp_sources="torch::Tensor dots(torch::Tensor x, torch::Tensor w, int fault);",
    cuda_sources=SOURCE,
    functions=["dots"],
)


class Base(torch.nn.Module):
    """Its weights have other names and shapes than the problem's."""

    fault = NONE

    def __init__(self, features):
        super().__init__()
        self.w = torch.nn.Parameter(torch.randn(1, features))
        self.g = torch.nn.Parameter(torch.ones(1))

    def dots(self, x):
        return extension.dots(x, self.w, self.fault)

    def forward(self, x):
        return self.dots(x) * self.g
