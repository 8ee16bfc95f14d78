// Uses of CUB, libcu++, cooperative groups and the tensor cores, each as one block of 128 threads.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <mma.h>

#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/barrier>
#include <cuda/pipeline>

#define KERNEL extern "C" __global__ void

namespace cg = cooperative_groups;

constexpr int kThreads = 128;

template <cub::BlockReduceAlgorithm kAlgorithm>
__device__ int block_sum(int value, int count) {
  using Reduce = cub::BlockReduce<int, kThreads, kAlgorithm>;
  __shared__ typename Reduce::TempStorage scratch;
  return Reduce(scratch).Sum(value, count);
}

KERNEL cub_reduce(const int* x, int* y, int count) {
  const int value = x[threadIdx.x];
  const int sums[] = {block_sum<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(value, count),
                      block_sum<cub::BLOCK_REDUCE_RAKING>(value, count),
                      block_sum<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(value, count)};
  if (threadIdx.x != 0) return;
  for (const int sum : sums) *y++ = sum;
}

template <cub::BlockScanAlgorithm kAlgorithm>
__device__ int block_scan(int value) {
  using Scan = cub::BlockScan<int, kThreads, kAlgorithm>;
  __shared__ typename Scan::TempStorage scratch;
  Scan(scratch).InclusiveSum(value, value);
  return value;
}

KERNEL cub_scan(const int* x, int* y) {
  y[threadIdx.x] = block_scan<cub::BLOCK_SCAN_RAKING>(x[threadIdx.x]);
  y[kThreads + threadIdx.x] = block_scan<cub::BLOCK_SCAN_WARP_SCANS>(x[threadIdx.x]);
}

/// A logical warp of 7 goes through shared memory; one of 32 shuffles.
KERNEL cub_warps(const int* x, int* y) {
  __shared__ cub::WarpScan<int, 7>::TempStorage scan;
  __shared__ cub::WarpReduce<float>::TempStorage reduce[kThreads / 32];
  if (threadIdx.x < 7) cub::WarpScan<int, 7>(scan).InclusiveSum(x[threadIdx.x], y[threadIdx.x]);
  const float sum =
      cub::WarpReduce<float>(reduce[threadIdx.x / 32]).Sum(static_cast<float>(x[threadIdx.x]), 20);
  if (threadIdx.x == 0) y[7] = static_cast<int>(sum);
}

KERNEL cub_sort(const int* x, int* y) {
  using Load = cub::BlockLoad<int, kThreads, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Radix = cub::BlockRadixSort<int, kThreads, 2>;
  using Merge = cub::BlockMergeSort<int, kThreads, 2>;
  using Store = cub::BlockStore<int, kThreads, 2, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union {
    Load::TempStorage load;
    Radix::TempStorage radix;
    Merge::TempStorage merge;
    Store::TempStorage store;
  } scratch;
  int items[2];
  Load(scratch.load).Load(x, items);
  __syncthreads();
  Radix(scratch.radix).Sort(items);
  __syncthreads();
  Store(scratch.store).Store(y, items);
  __syncthreads();
  Merge(scratch.merge).Sort(items, [](int a, int b) { return a > b; });
  __syncthreads();
  Store(scratch.store).Store(y + 2 * kThreads, items);
}

KERNEL cub_histogram(const int* x, int* y) {
  using Histogram = cub::BlockHistogram<int, kThreads, 1, 4>;
  __shared__ Histogram::TempStorage scratch;
  __shared__ int counts[4];
  int bins[] = {x[threadIdx.x] & 3};
  Histogram(scratch).Histogram(bins, counts);
  __syncthreads();
  if (threadIdx.x < 4) y[threadIdx.x] = counts[threadIdx.x];
}

KERNEL use_groups(const int* x, int* y) {
  __shared__ int tile[kThreads];
  const cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, tile, x, sizeof tile);
  cg::wait(block);
  const int value = tile[threadIdx.x];
  int* row = y + 4 * threadIdx.x;
  row[0] = cg::reduce(cg::tiled_partition<8>(block), value, cg::plus<int>());
  row[1] = cg::reduce(cg::tiled_partition<64>(block), value, cg::plus<int>());
  row[2] = cg::inclusive_scan(cg::tiled_partition<32>(block), value);
  row[3] = threadIdx.x % 4 == 0 ? static_cast<int>(cg::coalesced_threads().size()) : 0;
}

/// Multiplies a 16 x 16 matrix by its own transpose. The staging tile's rows are padded.
KERNEL use_wmma(const int* x, int* y) {
  namespace wmma = nvcuda::wmma;
  __shared__ __align__(32) half factor[16][24];
  __shared__ __align__(32) float product[256];
  for (unsigned i = threadIdx.x; i < 256; i += kThreads)
    factor[i / 16][i % 16] = __int2half_rn(x[i]);
  __syncthreads();
  if (threadIdx.x < 32) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0);
    wmma::load_matrix_sync(a, factor[0], 24);
    wmma::load_matrix_sync(b, factor[0], 24);
    wmma::mma_sync(sum, a, b, sum);
    wmma::store_matrix_sync(product, sum, 16, wmma::mem_row_major);
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < 256; i += kThreads) y[i] = static_cast<int>(product[i]);
}

template <typename Factor, typename Sum, int kSide, int kDepth>
__device__ void multiply_with_wmma(const int* x, int* y) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) Factor factors[kSide * kDepth];
  __shared__ __align__(32) Sum sums[kSide * kSide];
  if (threadIdx.x >= 32) return;
  for (int i = threadIdx.x; i < kSide * kDepth; i += 32)
    factors[i] = x[i] / 2;  // NOLINT(bugprone-integer-division)
  __syncwarp();
  fragment<matrix_a, kSide, kSide, kDepth, Factor, row_major> a;
  fragment<matrix_b, kSide, kSide, kDepth, Factor, col_major> b;
  fragment<accumulator, kSide, kSide, kDepth, Sum> c;
  fill_fragment(c, 0);
  load_matrix_sync(a, factors, kDepth);
  load_matrix_sync(b, factors, kDepth);
  mma_sync(c, a, b, c);
  store_matrix_sync(sums, c, kSide, mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < kSide * kSide; i += 32) y[i] = sums[i];
}

KERNEL use_integer_wmma(const int* x, int* y) {
  multiply_with_wmma<signed char, int, 16, 16>(x, y);
}
KERNEL use_double_wmma(const int* x, int* y) { multiply_with_wmma<double, double, 8, 4>(x, y); }

/// clang takes no `__shared__` variable that has a constructor.
template <typename T>
__device__ T& in_shared_memory() {
  __shared__ std::uint64_t storage[(sizeof(T) + 7) / 8];
  return *reinterpret_cast<T*>(storage);
}

template <bool kWaits>
__device__ void reverse_past_barrier(const int* x, int* y) {
  auto& barrier = in_shared_memory<cuda::barrier<cuda::thread_scope_block>>();
  __shared__ int tile[kThreads];
  if (threadIdx.x == 0) init(&barrier, kThreads);
  __syncthreads();
  tile[threadIdx.x] = x[threadIdx.x];
  auto token = barrier.arrive();
  if (kWaits) barrier.wait(std::move(token));  // NOLINT(performance-move-const-arg)
  y[threadIdx.x] = tile[kThreads - 1 - threadIdx.x];
}

KERNEL use_barrier(const int* x, int* y) { reverse_past_barrier<true>(x, y); }
KERNEL arrive_without_waiting(const int* x, int* y) { reverse_past_barrier<false>(x, y); }

KERNEL use_pipeline(const int* x, int* y) {
  auto& state = in_shared_memory<cuda::pipeline_shared_state<cuda::thread_scope_block, 2>>();
  __shared__ int tiles[2][kThreads];
  const auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  for (int stage = 0; stage < 2; ++stage) {
    pipeline.producer_acquire();
    cuda::memcpy_async(block, tiles[stage], x + stage * kThreads, sizeof tiles[0], pipeline);
    pipeline.producer_commit();
  }
  for (int stage = 0; stage < 2; ++stage) {
    pipeline.consumer_wait();
    y[stage * kThreads + threadIdx.x] = tiles[stage][kThreads - 1 - threadIdx.x];
    pipeline.consumer_release();
  }
}
