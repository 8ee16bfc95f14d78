// Small kernels with and without faults. Each runs as 2 blocks of 64 threads on 128 elements:
// `x` is an input that holds 1 to 128, `y` an output, `w` uninitialised scratch, and `z` is zeroed.

#define HAZARD(name)                                                                      \
  extern "C" __global__ void name([[maybe_unused]] const int* x, [[maybe_unused]] int* y, \
                                  [[maybe_unused]] int* w, [[maybe_unused]] int* z)

constexpr unsigned kWarp = 0xffffffff;

__device__ __forceinline__ int here() { return threadIdx.x; }
__device__ __forceinline__ int item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __forceinline__ void start_copy(int* to, const int* from) {
  const auto shared = static_cast<unsigned>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared), "l"(from) : "memory");
}
__device__ __forceinline__ void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

HAZARD(copy) { y[item()] = x[item()]; }
HAZARD(read_past_end) { y[item()] = x[item() + 1]; }
HAZARD(write_before_start) { y[item() - 1] = x[item()]; }
HAZARD(write_input) { const_cast<int*>(x)[item()] = 0; }
HAZARD(null_pointer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a null that the compiler cannot see.
  y[item()] = reinterpret_cast<const int*>(static_cast<size_t>(z[0]))[item()];
}

HAZARD(misaligned_vector) {
  const int4 four = *reinterpret_cast<const int4*>(x + 1);
  y[item()] = four.x + four.y + four.z + four.w;
}

HAZARD(shared_overrun) {
  __shared__ int tile[64];
  tile[here() + 1024 * x[0]] = 1;
  __syncthreads();
  y[item()] = tile[here()];
}

HAZARD(overrun_into_next_array) {
  __shared__ int first[64], second[64];
  first[here()] = second[here()] = here();
  __syncthreads();
  y[item()] = first[here() + x[0]] + second[63 - here()];
}

HAZARD(local_overrun) {
  int values[8];
  for (int i = 0; i < 8; ++i) values[(i + here()) % 8] = i;
  y[item()] = values[4096 * x[0]];
}

HAZARD(uninitialised_scratch) { y[item()] = w[item()] + 1; }
HAZARD(uninitialised_index) { y[item()] = x[w[item()] & 127]; }
HAZARD(uninitialised_accumulator) { atomicAdd(&y[blockIdx.x], x[item()]); }

HAZARD(uninitialised_shared) {
  __shared__ int tile[64];
  if (here() < 63) tile[here()] = x[item()];
  __syncthreads();
  y[item()] = tile[63 - here()];
}

HAZARD(uninitialised_but_masked) {
  __shared__ int tile[64];
  auto* const halves = reinterpret_cast<short*>(tile);
  halves[2 * here()] = static_cast<short>(x[item()]);
  __syncthreads();
  y[item()] = static_cast<volatile int*>(tile)[63 - here()] & (0xffff * x[0]);
}

HAZARD(reverse) {
  __shared__ int tile[64];
  tile[here()] = x[item()];
  __syncthreads();
  y[item()] = tile[63 - here()];
}

HAZARD(missing_barrier) {
  __shared__ int tile[64];
  tile[here()] = x[item()];
  y[item()] = tile[63 - here()];
}

HAZARD(missing_second_barrier) {
  __shared__ int tile[64];
  int sum = 0;
  for (int round = 0; round < x[1]; ++round) {
    tile[here()] = x[item()] + round;
    __syncthreads();
    sum += tile[63 - here()];
  }
  y[item()] = sum;
}

HAZARD(warp_sum) {
  __shared__ int tile[64];
  tile[here()] = x[item()];
  for (int step = 16; step > 0; step /= 2) {
    __syncwarp();
    if (here() % 32 < step) tile[here()] += tile[here() + step];
  }
  y[item()] = tile[here()];
}

HAZARD(warp_sum_by_volatile) {
  __shared__ volatile int tile[64];
  tile[here()] = x[item()];
  __syncthreads();
  for (int step = 16; step > 0; step /= 2) {
    if (here() % 32 < step) tile[here()] = tile[here()] + tile[here() + step];
  }
  y[item()] = tile[here()];
}

HAZARD(sync_of_the_wrong_half) {
  __shared__ int tile[64];
  tile[here()] = x[item()];
  __syncwarp(here() % 32 < 16 ? 0x0000ffff : 0xffff0000);
  y[item()] = tile[here() ^ 1] + tile[here() ^ 16];
}

HAZARD(neighbouring_bytes) {
  __shared__ char bytes[64];
  bytes[here()] = static_cast<char>(here());
  __syncthreads();
  y[item()] = reinterpret_cast<const int*>(bytes)[here() / 4];
}

HAZARD(same_value_stores) {
  __shared__ volatile int flag;
  flag = x[0];
  z[0] = 7;
  y[item()] = flag;
}

HAZARD(different_value_stores) {
  __shared__ int last;
  last = x[item()];
  __syncthreads();
  y[item()] = last;
}

HAZARD(counter_cleared_late) {
  __shared__ int counter;
  if (here() == 0) counter = 0;
  atomicAdd(&counter, x[item()]);
  __syncthreads();
  y[item()] = counter;
}

HAZARD(atomic_sum) { atomicAdd(z, x[item()]); }

HAZARD(plain_sum_across_blocks) {
  if (here() == 0) z[0] += x[item()];
}

HAZARD(shift_in_place) { z[item()] = z[(item() + 1) % 128] + x[item()]; }

HAZARD(block_atomic_across_blocks) { atomicAdd_block(z, x[item()]); }

template <bool kFence>
__device__ __forceinline__ void finish_in_last_block(const int* x, int* y, int* w, int* z) {
  __shared__ bool is_last;
  w[item()] = x[item()];
  if (kFence) __threadfence();
  __syncthreads();
  if (here() == 0) is_last = atomicAdd(z, 1) == 1;
  __syncthreads();
  if (!is_last) return;
  y[here()] = w[here()] + w[64 + here()];
  if (here() == 1) *z = 0;
}

HAZARD(last_block) { finish_in_last_block<true>(x, y, w, z); }
HAZARD(last_block_without_fence) { finish_in_last_block<false>(x, y, w, z); }

HAZARD(async_copy) {
  __shared__ int tile[64];
  start_copy(&tile[here()], &x[item()]);
  await_copies();
  __syncthreads();
  y[item()] = tile[63 - here()];
}

HAZARD(async_copy_used_early) {
  __shared__ int tile[64];
  start_copy(&tile[here()], &x[item()]);
  __syncthreads();
  y[item()] = tile[63 - here()];
  await_copies();
}

HAZARD(own_async_copy_used_early) {
  __shared__ int tile[64];
  start_copy(&tile[here()], &x[item()]);
  y[item()] = tile[here()];
  await_copies();
}

HAZARD(exit_before_barrier) {
  __shared__ int tile[64];
  if (here() >= 40) return;
  tile[here()] = x[item()];
  __syncthreads();
  y[item()] = tile[39 - here()];
}

HAZARD(barrier_in_branch) {
  if (here() < 16 * x[0]) {
    w[item()] = 1;
    __syncthreads();
  }
  y[item()] = x[item()];
}

HAZARD(barriers_in_both_branches) {
  if (here() % 2 == 0) {
    y[item()] = 1;
    __syncthreads();
  } else {
    __syncthreads();
    w[item()] = 2;
  }
}

HAZARD(barrier_in_uneven_loop) {
  for (int i = here(); i < 80 * x[0]; i += 64) __syncthreads();
  y[item()] = 1;
}

HAZARD(shuffle_of_a_half) {
  if (here() % 32 < 16) y[item()] = __shfl_xor_sync(0xffff, x[item()], 1);
}

HAZARD(shuffle_from_absent_lane) {
  if (here() % 32 < 16) y[item()] = __shfl_down_sync(kWarp, x[item()], 8);
}

HAZARD(mask_without_the_caller) {
  if (here() % 32 <= 16) __syncwarp(0xffff * x[0]);
  y[item()] = 1;
}

// These would hang a card, and run on the emulator alone.

HAZARD(shuffle_against_barrier) {
  if (here() % 32 < 16) y[item()] = __shfl_sync(kWarp, x[item()], 0);
  __syncthreads();
}

HAZARD(endless_loop) {
  for (unsigned i = 0; i != static_cast<unsigned>(x[0]); i += 2) y[item()] = static_cast<int>(i);
}

HAZARD(wait_for_nothing) {
  while (atomicAdd(z, 0) == 0) continue;
}
