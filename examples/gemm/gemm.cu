#include <cuda_fp16.h>

#include "gemm.hpp"

namespace {

// A block computes 32×16 of c, and each of its four warps one 16×8 fragment of that.
constexpr int kTileM = 32, kTileN = 16, kTileK = 16, kThreads = 128;

/// One line for each row of a or column of b, in pairs along k, as mma.sync takes them.
using Line = __half2[kTileK / 2];

/// The whole block fills `tile` from `element(line, depth)`.
template <int kLines, typename Element>
__device__ void stage(Line (&tile)[kLines], Element element) {
  for (int pair = threadIdx.x; pair < kLines * kTileK / 2; pair += kThreads) {
    const int line = pair / (kTileK / 2), depth = pair % (kTileK / 2) * 2;
    tile[line][depth / 2] = __floats2half2_rn(element(line, depth), element(line, depth + 1));
  }
}

__device__ unsigned bits(const __half2& pair) {
  return __half_as_ushort(pair.x) | static_cast<unsigned>(__half_as_ushort(pair.y)) << 16;
}

/// A whole warp adds the product of 16 lines of a and 8 lines of b to its fragment.
__device__ void multiply(const Line* a, const Line* b, float (&sums)[4]) {
  const int line = threadIdx.x % 32 / 4, pair = threadIdx.x % 4;
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(bits(a[line][pair])), "r"(bits(a[line + 8][pair])), "r"(bits(a[line][pair + 4])),
        "r"(bits(a[line + 8][pair + 4])), "r"(bits(b[line][pair])), "r"(bits(b[line][pair + 4])));
}

__global__ void gemm_tiles(const float* a, const float* b, float* c, std::int64_t m, std::int64_t n,
                           std::int64_t k) {
  __shared__ Line a_tile[kTileM], b_tile[kTileN];
  const std::int64_t tiles_across = (n + kTileN - 1) / kTileN;
  const std::int64_t top = blockIdx.x / tiles_across * kTileM;
  const std::int64_t left = blockIdx.x % tiles_across * kTileN;
  const int warp_row = threadIdx.x / 64 * 16, warp_col = threadIdx.x / 32 % 2 * 8;

  float sums[4] = {};
  for (std::int64_t front = 0; front < k; front += kTileK) {
    stage(a_tile, [&](int row, int depth) {
      return top + row < m && front + depth < k ? a[(top + row) * k + front + depth] : 0;
    });
    stage(b_tile, [&](int col, int depth) {
      return left + col < n && front + depth < k ? b[(front + depth) * n + left + col] : 0;
    });
    __syncthreads();
    multiply(a_tile + warp_row, b_tile + warp_col, sums);
    __syncthreads();
  }

  for (int i = 0; i < 4; ++i) {
    const std::int64_t row = top + warp_row + threadIdx.x % 32 / 4 + i / 2 * 8;
    const std::int64_t col = left + warp_col + threadIdx.x % 4 * 2 + i % 2;
    if (row < m && col < n) c[row * n + col] = sums[i];
  }
}

}  // namespace

cudaError_t gemm_f16(const float* a, const float* b, float* c, std::int64_t m, std::int64_t n,
                     std::int64_t k, cudaStream_t stream) {
  if (m == 0 || n == 0) return cudaSuccess;
  const std::int64_t tiles = (m + kTileM - 1) / kTileM * ((n + kTileN - 1) / kTileN);
  gemm_tiles<<<static_cast<unsigned>(tiles), kThreads, 0, stream>>>(a, b, c, m, n, k);
  return cudaGetLastError();
}
