// Each exemption from the memory model: its idiom, and a near miss. They run as hazards.cu's do.

#include <mma.h>

#define KERNEL(name)                                                                      \
  extern "C" __global__ void name([[maybe_unused]] const int* x, [[maybe_unused]] int* y, \
                                  [[maybe_unused]] int* w, [[maybe_unused]] int* z)

constexpr unsigned kWarp = 0xffffffff;

__device__ __forceinline__ int here() { return threadIdx.x; }
__device__ __forceinline__ int item() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL(maximum_by_compare_and_swap) {
  for (int seen = *z, assumed = seen + 1; seen != assumed && seen < x[item()];) {
    assumed = seen;
    seen = atomicCAS(z, assumed, x[item()]);
  }
}

KERNEL(read_beside_compare_and_swap) {
  if (item() == 0) atomicCAS(z, 0, 5);
  if (item() == 40) y[0] = *z;
}

template <int kWaiter>
__device__ __forceinline__ void wait_for_a_flag(int* y) {
  __shared__ volatile int ready;
  if (here() == 1) ready = 0;
  __syncthreads();
  if (here() == 1) ready = 1;
  while (here() == kWaiter && ready == 0) continue;
  y[item()] = 1;
}

KERNEL(flag_between_warps) { wait_for_a_flag<40>(y); }
KERNEL(flag_within_a_warp) { wait_for_a_flag<2>(y); }

KERNEL(volatile_sum_beside_a_fence) {
  __shared__ volatile int tile[64];
  tile[here()] = x[item()];
  __syncthreads();
  if (here() < 8) tile[here()] = tile[here()] + tile[here() + 8];
  if (here() < 4) y[item()] = tile[here()] + tile[here() + 4];
  __threadfence();
}

template <bool kShufflesTheLoad>
__device__ __forceinline__ void overwrite_after_a_shuffle(const int* x, int* y) {
  __shared__ int tile[64];
  tile[here()] = x[item()];
  __syncwarp();
  const int neighbour = tile[here() ^ 1];
  tile[here()] = 1000 + __shfl_xor_sync(kWarp, kShufflesTheLoad ? neighbour : here(), 4);
  __syncwarp();
  y[item()] = neighbour + tile[here() ^ 2];
}

KERNEL(store_after_shuffling_the_load) { overwrite_after_a_shuffle<true>(x, y); }
KERNEL(store_after_another_shuffle) { overwrite_after_a_shuffle<false>(x, y); }

// Block 1 overwrites what block 0 has read, once it sees a flag that has no fence.
template <bool kStoresTheLoad>
__device__ __forceinline__ void overwrite_after_a_flag(int* y, int* z) {
  __shared__ int tile[64];
  volatile int* const flag = z + 64;
  if (blockIdx.x == 1) {
    while (*flag == 0) continue;
    z[here()] = 5;
    return;
  }
  const int old = z[here()];
  tile[here()] = kStoresTheLoad ? old : here();
  __syncthreads();
  if (here() == 0) *flag = 1;
  y[here()] = old + tile[63 - here()];
}

KERNEL(flag_after_storing_the_load) { overwrite_after_a_flag<true>(y, z); }
KERNEL(flag_before_the_load_is_used) { overwrite_after_a_flag<false>(y, z); }

__device__ __forceinline__ void select_a_racing_read(int* y, bool keeps) {
  __shared__ int tile[64];
  tile[here()] = here();
  int other = 0;
  asm volatile("ld.shared.b32 %0, [%1];"
               : "=r"(other)
               : "l"(__cvta_generic_to_shared(&tile[here() ^ 32])));
  y[item()] = keeps ? other : 1;
}

KERNEL(racing_read_passed_over) { select_a_racing_read(y, x[0] == 0); }
KERNEL(racing_read_selected) { select_a_racing_read(y, x[0] != 0 && here() == 9); }

// Spare threads repeat the load of one that stores, as Triton's do. `sinf` branches on its
// argument.
__device__ __forceinline__ void branch_on_a_racing_read(int* z, int* y, int storing) {
  if (item() >= 64) return;
  const int result = 1000 * sinf(z[0] + 1);
  if (here() < storing) (here() == 0 ? z : y)[here()] = result;
}

KERNEL(racing_read_picks_a_dropped_value) { branch_on_a_racing_read(z, y, x[0]); }
KERNEL(racing_read_picks_a_stored_value) { branch_on_a_racing_read(z, y, x[63]); }

// Only the branch carries the value to the store.
KERNEL(racing_read_picks_a_constant) {
  if (item() == 0) z[0] = 1;
  int picked = 7;
  asm volatile("{ .reg .pred p; setp.eq.s32 p, %1, 0; @p bra over; mov.b32 %0, 8; over: }"
               : "+r"(picked)
               : "r"(z[0]));
  y[item()] = picked;
}

KERNEL(racing_read_skips_a_store) {
  if (item() == 0) z[0] = 1;
  if (z[0] == 5) y[item()] = 1;
}

KERNEL(read_only_load_then_store) { z[item()] = __ldg(&z[item()]) + 1; }

KERNEL(store_then_read_only_load) {
  w[item()] = x[item()];
  __syncthreads();
  y[item()] = __ldg(&w[item() ^ 32]);
}

KERNEL(message_through_the_read_only_cache) {
  if (item() == 0) {
    w[0] = 9;
    __threadfence();
    atomicExch(z, 1);
  }
  if (item() != 64) return;
  while (atomicAdd(z, 0) == 0) continue;
  y[0] = __ldg(w);
}

KERNEL(spare_warp_stores_and_leaves) {
  __shared__ int tile[32];
  if (here() >= 32) {
    y[item()] = 0;
    return;
  }
  tile[here()] = x[item()];
  __syncthreads();
  y[item()] = tile[31 - here()];
}

KERNEL(disjoint_masks) { y[item()] = __shfl_xor_sync(here() % 32 < 8 ? 0xff : ~0xffU, here(), 1); }
KERNEL(overlapping_masks) {
  y[item()] = __shfl_xor_sync(here() % 32 < 8 ? 0xff : kWarp, here(), 1);
}

// Odd threads ignore their source, which lies far outside `x`.
KERNEL(async_copy_that_ignores_its_source) {
  __shared__ int tile[64];
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(&tile[here()]));
  const int is_odd = here() % 2;
  asm volatile(
      "{ .reg .pred skip; setp.eq.u32 skip, %2, 1;"
      "cp.async.ca.shared.global [%0], [%1], 4, skip; cp.async.wait_all; }" ::"r"(to),
      "l"(&x[item() + 4096 * is_odd]), "r"(is_odd)
      : "memory");
  if (tile[here()] != (is_odd != 0 ? 0 : x[item()])) __trap();
}

KERNEL(matrix_at_half_its_alignment) {
  __shared__ __align__(32) float tile[16 * 16 + 4];
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> zeros;
  nvcuda::wmma::fill_fragment(zeros, 0);
  nvcuda::wmma::store_matrix_sync(&tile[4], zeros, 16, nvcuda::wmma::mem_row_major);
}

KERNEL(wild_address) { y[item()] = x[static_cast<long long>(x[0]) << 37]; }
