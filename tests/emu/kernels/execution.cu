// Correct kernels that lean on control flow, calls and each kind of memory.

#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void

constexpr unsigned kWarp = 0xffffffff;

KERNEL thread_ids(int* out) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned index = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[index] = static_cast<int>(index);
}

KERNEL reverse_in_shared(int* out, int live) {
  extern __shared__ int tile[];
  const int t = threadIdx.x;
  if (t >= live) return;
  tile[t] = t;
  __syncthreads();
  out[t] = tile[live - 1 - t];
}

KERNEL reconverge(int* out) {
  unsigned n = threadIdx.x + 1;
  int steps = 0;
  for (; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  out[threadIdx.x] = steps;
  out[32 + threadIdx.x] = static_cast<int>(__activemask());
}

KERNEL shuffle_across_branches(int* out) {
  const int t = threadIdx.x;
  if (t % 2 == 0) {
    out[t] = __shfl_xor_sync(kWarp, 100 + t, 1);
  } else {
    out[t] = -__shfl_xor_sync(kWarp, 200 + t, 1);
  }
}

KERNEL count_votes(int* out) {
  const int count = __syncthreads_count(threadIdx.x % 3 == 0);
  out[threadIdx.x] = count + 1000 * __syncthreads_or(threadIdx.x == 70);
}

KERNEL hand_over(int* out) {
  __shared__ int box[32];
  if (threadIdx.x >= 32) {
    box[threadIdx.x - 32] = static_cast<int>(threadIdx.x);
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[threadIdx.x] = box[threadIdx.x];
  }
}

KERNEL count_under_lock(int* state) {
  while (atomicCAS(&state[0], 0, 1) != 0) continue;
  __threadfence();
  state[1] = state[1] + 1;
  __threadfence();
  atomicExch(&state[0], 0);
}

/// Each block waits for its neighbour's running total.
KERNEL chain_blocks(int* totals, volatile int* ready, int step) {
  if (threadIdx.x != 0) return;
  const int block = blockIdx.x, previous = block - step;
  const bool is_first = previous < 0 || previous >= static_cast<int>(gridDim.x);
  while (!is_first && ready[previous] == 0) continue;
  __threadfence();
  totals[block] = 1 + (is_first ? 0 : totals[previous]);
  __threadfence();
  ready[block] = 1;
}

KERNEL sum_by_last_block(int* partial, unsigned* done, int* total) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = static_cast<int>(blockIdx.x);
    __threadfence();
    is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x) atomicAdd(total, partial[i]);
}

KERNEL sum_floats(float* total) {
  atomicAdd(total, 1.0F / static_cast<float>(1 + blockIdx.x * blockDim.x + threadIdx.x));
}

struct Pair {
  int sum;
  double depth;
};

__device__ __noinline__ Pair fibonacci(int n) {
  if (n < 2) return {n, 0};
  const Pair a = fibonacci(n - 1), b = fibonacci(n - 2);
  return {a.sum + b.sum, a.depth + 1};
}
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int negated(int x) { return -x; }
__device__ int (*operations[2])(int) = {twice, negated};

KERNEL make_calls(int* out) {
  const int t = threadIdx.x;
  out[t] = operations[t % 2](fibonacci(t % 12).sum);
}

__constant__ int primes[4] = {2, 3, 5, 7};
__device__ int bias = 100;
__device__ int* bias_pointer = &bias;

struct Table {
  char pad;
  short values[4];
};

KERNEL read_every_space(int* out, const __grid_constant__ Table table) {
  __shared__ int shared[4];
  const int t = threadIdx.x;
  int local[8];
  for (int i = 0; i < 8; ++i) local[(i + t) % 8] = i;
  shared[t] = 10 * t;
  const int* volatile generic = t % 2 == 0 ? &shared[t] : &local[t + 1];
  out[t] = *generic + primes[t] + *bias_pointer + table.values[t];
}

KERNEL apply_mathematics(const float* x, float* out) {
  const float v = x[threadIdx.x];
  float* row = out + 8 * threadIdx.x;
  row[0] = expf(v);
  row[1] = logf(v);
  row[2] = sinf(v * 1e6F);
  row[3] = powf(v, 2.5F);
  row[4] = tanhf(v);
  row[5] = static_cast<float>(pow(static_cast<double>(v), 1.0 / 3));
  row[6] = static_cast<float>(cos(v * 1e20));
  row[7] = erff(v) / sqrtf(v);
}

KERNEL print_and_assert(int n) {
  printf("%d %5.2f %s %llx %c%%\n", -n, 1.5, "text", 1ULL << 40, 'z');
  assert(n < 3);
}

/// Odd lanes commit a second group, so that the same wait completes the first copy for them alone.
KERNEL copy_in_uneven_groups(const int* x, int* out, int reader_parity) {
  __shared__ int tile[32];
  const int t = threadIdx.x;
  const auto place = static_cast<unsigned>(__cvta_generic_to_shared(&tile[t]));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(place), "l"(x + t) : "memory");
  asm volatile("cp.async.commit_group;" ::: "memory");
  if (t % 2 == 1) asm volatile("cp.async.commit_group;" ::: "memory");
  __syncwarp();
  asm volatile("cp.async.wait_group 1;" ::: "memory");
  if (t % 2 == reader_parity) out[t] = tile[t];
  asm volatile("cp.async.wait_all;" ::: "memory");
  if (t % 2 != reader_parity) out[t] = tile[t];
}

KERNEL narrow_to_bfloat(float x, unsigned short* out) {
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(*out) : "f"(x));
}
