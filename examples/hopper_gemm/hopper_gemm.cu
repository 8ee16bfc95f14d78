#include "hopper.cuh"
#include "hopper_gemm.hpp"

namespace {

using namespace hopper;

constexpr int kStages = 3, kConsumers = 128, kThreads = kConsumers + 32;

struct Stage {
  Tile<Sums::kRows> a;
  Tile<Sums::kColumns> b;
};

/// One block for each 64 × 32 tile of c.
///
/// Threads:  a warpgroup multiplies, while one more thread keeps the stages filled.
/// Barriers: `full` ends a phase when a stage has landed, and `empty` when it has been read.
__global__ void __launch_bounds__(kThreads)
    multiply(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* c,
             int m, int n, int tiles) {
  __shared__ Stage stages[kStages];
  __shared__ Mbarrier full[kStages], empty[kStages];
  const int blocks_across = (n + Sums::kColumns - 1) / Sums::kColumns;
  const int top = blockIdx.x / blocks_across * Sums::kRows;
  const int left = blockIdx.x % blocks_across * Sums::kColumns;
  if (threadIdx.x < kStages) {
    full[threadIdx.x].init(1);
    empty[threadIdx.x].init(kConsumers);
  }
  __syncthreads();

  if (threadIdx.x >= kConsumers) {
    for (int tile = 0; tile < tiles && threadIdx.x == kConsumers; ++tile) {
      const int slot = tile % kStages;
      if (tile >= kStages) empty[slot].wait(tile / kStages - 1);
      full[slot].arrive_and_expect(sizeof(Stage));
      load_tile(&stages[slot].a, a, top, tile * kTileDepth, full[slot]);
      load_tile(&stages[slot].b, b, left, tile * kTileDepth, full[slot]);
    }
    return;
  }

  Sums sums;
  sums.pin();
  for (int tile = 0; tile < tiles; ++tile) {
    const int slot = tile % kStages;
    full[slot].wait(tile / kStages);
    fence_registers();
    sums.add_product(&stages[slot].a, &stages[slot].b);
    commit_products();
    // This tile's products stay in flight, so only the stage before it is free.
    wait_for_products<1>();
    if (tile > 0) empty[(tile - 1) % kStages].arrive();
  }
  wait_for_products<0>();
  sums.pin();
#pragma unroll
  for (int i = 0; i < Sums::kCount; ++i) {
    const int row = top + Sums::row(i), column = left + Sums::column(i);
    if (row < m && column < n) c[std::int64_t{row} * n + column] = sums.at[i];
  }
}

}  // namespace

cudaError_t hopper_gemm(const __nv_bfloat16* a, const __nv_bfloat16* b, float* c, int m, int n,
                        int k, cudaStream_t stream) {
  if (m == 0 || n == 0) return cudaSuccess;
  CUtensorMap a_map{}, b_map{};
  if (k != 0 && !(make_tile_map(a_map, a, m, k, Sums::kRows) &&
                  make_tile_map(b_map, b, n, k, Sums::kColumns)))
    return cudaErrorInvalidValue;
  const auto tiles = [](int size, int tile) { return (size + tile - 1) / tile; };
  multiply<<<tiles(m, Sums::kRows) * tiles(n, Sums::kColumns), kThreads, 0, stream>>>(
      a_map, b_map, c, m, n, tiles(k, kTileDepth));
  return cudaGetLastError();
}
