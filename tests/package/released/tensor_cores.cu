#include <cuda_fp16.h>
#include <mma.h>

namespace {

__global__ void multiply_tile(const __half* a, const __half* b, const float* bias, float* c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, b, 16);
  load_matrix_sync(sums, bias, 16, mem_row_major);
  mma_sync(sums, left, right, sums);
  store_matrix_sync(c, sums, 16, mem_row_major);
}

}  // namespace

/// c = a·b + bias, all 16 by 16, with the bias in the tensor core's accumulator.
void multiply(const __half* a, const __half* b, const float* bias, float* c, cudaStream_t stream) {
  multiply_tile<<<1, 32, 0, stream>>>(a, b, bias, c);
}
