#include "q4_matvec.hpp"

namespace {

/// One warp for each row, and a lane for each weight of a block.
__global__ void multiply(const Q4Block* weights, const float* x, float* y, std::int64_t blocks) {
  float sum = 0;
#pragma unroll 1
  for (std::int64_t k = 0; k < blocks; ++k) {
    const Q4Block& block = weights[blockIdx.x * blocks + k];
    const int code = block.codes[threadIdx.x % 16] >> threadIdx.x / 16 * 4 & 15;
    sum += (code - 8) * x[k * 32 + threadIdx.x] * float(block.scale);
  }
  for (int lanes = 1; lanes < 32; lanes *= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

}  // namespace

cudaError_t q4_matvec(const Q4Block* weights, const float* x, float* y, std::int64_t rows,
                      std::int64_t blocks, cudaStream_t stream) {
  if (rows != 0) multiply<<<rows, 32, 0, stream>>>(weights, x, y, blocks);
  return cudaGetLastError();
}
