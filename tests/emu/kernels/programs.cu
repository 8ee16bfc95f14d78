// What whole programs need, beyond a kernel with a contract.

#include <cooperative_groups.h>

#define KERNEL extern "C" __global__ void

KERNEL two_overruns(const int* x, int* y) {
  y[threadIdx.x] = x[threadIdx.x + 1] + 1;
  y[threadIdx.x + 40] = 0;
}

KERNEL add_one(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x] + 1; }
KERNEL move(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x]; }

// The last thread reads what the first writes. Only `count` threads use what they have read.
KERNEL shift_down(int* x, int* y, int count) {
  int value;
  asm volatile("ld.global.b32 %0, [%1];" : "=r"(value) : "l"(x + (threadIdx.x + 1) % blockDim.x));
  if (threadIdx.x == 0) x[0] = 7;
  if (threadIdx.x < count) y[threadIdx.x] = value;
}

KERNEL allocate_cell(int** cell) {
  *cell = static_cast<int*>(malloc(sizeof(int)));
  **cell = 5;
}
KERNEL read_cell(int* const* cell, int* y) { *y = **cell; }
KERNEL free_cell(int* const* cell) { free(*cell); }

KERNEL reverse_across_grid(int* x, int* y) {
  const auto grid = cooperative_groups::this_grid();
  x[grid.thread_rank()] = grid.thread_rank();
  grid.sync();
  y[grid.thread_rank()] = x[grid.size() - 1 - grid.thread_rank()];
}

KERNEL wait_for_host(const volatile int* flag) {
  while (*flag == 0) {
  }
}
