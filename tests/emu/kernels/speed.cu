// The benchmark's kernels. benchmark.cpp has the same loops in scalar C++.

#define KERNEL extern "C" __global__ void

KERNEL iterate(const float* x, float* y, int steps) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  float a = x[i], b = a + 1, c = a + 2, d = a + 3;
  for (int step = 0; step < steps; ++step) {
    a = a * 0.5F + b;
    b = b * 0.25F + 1;
    c = c * 0.5F + d;
    d = d * 0.25F + 2;
  }
  y[i] = a + b + c + d;
}

KERNEL saxpy(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i] + y[i];
}

/// y = x x for an n x n matrix, in tiles of 16.
KERNEL square(const float* x, float* y, int n) {
  __shared__ float a[16][16], b[16][16];
  const unsigned row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int k0 = 0; k0 < n; k0 += 16) {
    a[threadIdx.y][threadIdx.x] = x[row * n + k0 + threadIdx.x];
    b[threadIdx.y][threadIdx.x] = x[(k0 + threadIdx.y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += a[threadIdx.y][k] * b[k][threadIdx.x];
    __syncthreads();
  }
  y[row * n + column] = sum;
}
