// Launches that are long enough to be shared among threads, and reads that the race check puts off.

#include <cstdio>

#define KERNEL extern "C" __global__ void

/// Updates y in place, so that a block which ran twice shows. Block `odd` also does `deed`.
KERNEL with_odd_block(float* y, int* flag, int odd, int deed) {
  __shared__ float unset[32];
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  float value = y[at];
#pragma unroll 1
  for (int step = 0; step < 200; ++step) value = value * 0.5f + 1;
  y[at] += value;
  if (deed == 1) *flag = 7;
  if (blockIdx.x != odd || threadIdx.x != 0) return;
  if (deed == 2) y[0] = -1;
  if (deed == 3) *flag = static_cast<int>(y[at - 40 * blockDim.x]);
  if (deed == 4) y[gridDim.x * blockDim.x] = 0;
  if (deed == 5) printf("block %d\n", blockIdx.x);
  if (deed == 6) y[at] = 2 * *static_cast<volatile float*>(unset);
  if (deed == 7) __trap();
}

/// The second warp overwrites what the first has read, however often.
KERNEL overwrite_after_reads(int* y, int reads, int waits) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  int sum = 0;
#pragma unroll 1
  for (int i = 0; i < reads && threadIdx.x < 32; ++i)
    sum += tile[i == 0 ? 63 : (i + threadIdx.x) % 32];
  if (waits != 0) __syncthreads();
  if (threadIdx.x == 63) tile[63] = -1;
  __syncthreads();
  y[threadIdx.x] = sum + tile[63];
}

/// Lane 2 has met only the later of two readers, which meets the earlier one after that.
KERNEL overwrite_after_one_reader(int* y) {
  __shared__ int cell;
  const unsigned lane = threadIdx.x;
  if (lane == 0) cell = 1;
  __syncthreads();
  if (lane < 2) y[lane] = cell;
  if (lane == 1 || lane == 2) __syncwarp(0b110);
  if (lane < 2) __syncwarp(0b011);
  if (lane == 2) cell = 2;
  __syncthreads();
  y[lane] += cell;
}

/// Rows start anywhere. Each block stores `count` elements of its own.
KERNEL store_rows(int* y, int pitch, int count) {
  if (threadIdx.x < count) y[blockIdx.x * pitch + threadIdx.x] = blockIdx.x + 1;
}
