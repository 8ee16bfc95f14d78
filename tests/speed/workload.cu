// A program for `warpcheck run`. It prints the seconds that its launches take, the bytes that it
// allocates, and its peak memory. Usage: workload stream|stencil|product SIDE LAUNCHES

#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <string>

namespace {

constexpr int kTile = 16;

__global__ void stream(const float* x, float* y, int /*side*/) {
  const unsigned at = (blockIdx.y * gridDim.x + blockIdx.x) * kTile * kTile + threadIdx.x;
  y[at] += 2 * x[at];
}

/// Its warps read runs that overlap, so the race check needs a cell for each element of x.
__global__ void stencil(const float* x, float* y, int side) {
  const int at = (blockIdx.y * gridDim.x + blockIdx.x) * kTile * kTile + threadIdx.x;
  y[at] += x[max(at - 1, 0)] + x[min(at + 1, side * side - 1)];
}

__global__ void product(const float* x, float* y, int side) {
  __shared__ float a[kTile][kTile], b[kTile][kTile];
  const unsigned down = threadIdx.x / kTile, across = threadIdx.x % kTile;
  const unsigned row = blockIdx.y * kTile + down, column = blockIdx.x * kTile + across;
  float sum = 0;
  for (int first = 0; first < side; first += kTile) {
    a[down][across] = x[row * side + first + across];
    b[down][across] = x[(first + down) * side + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a[down][k] * b[k][across];
    __syncthreads();
  }
  y[row * side + column] += sum;
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) return 2;
  const std::string name = words[1];
  const auto kernel = name == "stream" ? stream : name == "stencil" ? stencil : product;
  const int side = std::stoi(words[2]), launches = std::stoi(words[3]);
  const size_t bytes = sizeof(float) * side * side;
  float *x = nullptr, *y = nullptr;
  for (float** tensor : {&x, &y}) {
    if (cudaMalloc(tensor, bytes) != cudaSuccess || cudaMemset(*tensor, 0x3c, bytes) != cudaSuccess)
      return 1;
  }
  const auto start = std::chrono::steady_clock::now();
  for (int launch = 0; launch < launches; ++launch)
    kernel<<<dim3(side / kTile, side / kTile), kTile * kTile>>>(x, y, side);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%g %zu %ld\n", seconds.count(), 2 * bytes, 1024 * usage.ru_maxrss);
}
