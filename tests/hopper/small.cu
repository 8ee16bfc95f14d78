// Small kernels, each of which has one way to go wrong or a few.

#include <cooperative_groups.h>

#include "tests/hopper/planted.cuh"

namespace {

using namespace hopper;

constexpr int kThreads = 128;

__device__ unsigned place() { return blockIdx.x * kThreads + threadIdx.x; }

std::vector<float> numbers(int blocks, const auto& at) {
  std::vector<float> values(blocks * kThreads);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = at(i);
  return values;
}

/// The kernel gets the result, and 1 + i at each place i.
template <auto kKernel, unsigned kFlipped = 0>
Program passing_on(int blocks) {
  Program program = expecting(numbers(blocks, [](unsigned i) { return 1 + (i ^ kFlipped); }));
  program.enqueue = [=, to = program.result,
                     from = upload(numbers(blocks, [](unsigned i) { return 1 + i; }))] {
    kKernel<<<blocks, kThreads>>>(to, from);
  };
  return program;
}

template <bool kWaitsFirst>
__global__ void bulk_load(float* to, const float* from) {
  alignas(16) __shared__ float staged[kThreads];
  __shared__ Mbarrier filled;
  if (threadIdx.x == 0) {
    filled.init(1);
    filled.arrive_and_expect(sizeof staged);
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(staged)),
        "l"(from + place()), "n"(sizeof staged), "r"(filled.address())
        : "memory");
  }
  __syncthreads();
  if (kWaitsFirst) filled.wait(0);
  to[place()] = staged[threadIdx.x];
  filled.wait(0);
}
PLANTED(correct_bulk_load, passing_on<bulk_load<true>>);
PLANTED(load_before_phase, passing_on<bulk_load<false>>);

template <bool kWaitsToLand>
__global__ void store_and_read_back(float* to, const float* from) {
  alignas(16) __shared__ float staged[kThreads];
  staged[threadIdx.x] = -from[place()];
  __syncthreads();
  fence_proxy();
  if (threadIdx.x == 0) {
    start_store(to + place(), staged, sizeof staged);
    wait_until_stores_have_read();
    if (kWaitsToLand) asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  }
  __syncthreads();
  to[place()] = -to[place()];
}
PLANTED(correct_read_back, passing_on<store_and_read_back<true>>);
PLANTED(read_back_before_landing, passing_on<store_and_read_back<false>>);

enum class Exchange { correct, no_start, relaxed, no_end };

/// Each block pushes its numbers to the other, and also reads them back from there.
template <Exchange kHow>
__global__ void __cluster_dims__(2) exchange(float* to, const float* from) {
  __shared__ float inbox[kThreads];
  const auto cluster = cooperative_groups::this_cluster();
  float* const other = cluster.map_shared_rank(inbox, cluster.block_rank() ^ 1);
  if (kHow != Exchange::no_start) cluster.sync();
  other[threadIdx.x] = from[place()];
  if (kHow == Exchange::relaxed) {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  } else {
    cluster.sync();
  }
  to[place()] = inbox[threadIdx.x] + other[threadIdx.x] - from[place()];
  if (kHow != Exchange::no_end)
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}
PLANTED(correct_exchange, passing_on<exchange<Exchange::correct>, kThreads>);
PLANTED(store_before_start, passing_on<exchange<Exchange::no_start>, kThreads>);
PLANTED(relaxed_arrival, passing_on<exchange<Exchange::relaxed>, kThreads>);
PLANTED(exit_during_read, passing_on<exchange<Exchange::no_end>, kThreads>);

enum class Feed { correct, fence_after_barrier, no_fence, registers_reused };

/// Multiplies ones from registers by a tile that the threads have written.
template <Feed kHow>
__global__ void feed(float* to, const float* from) {
  __shared__ Tile<8> b;
  for (int i = threadIdx.x; i < 8 * kTileDepth; i += kThreads)
    (&b.values[0][0])[i] = 1 + blockIdx.x % 4;
  if (kHow == Feed::correct || kHow == Feed::registers_reused) fence_proxy();
  __syncthreads();
  if (kHow == Feed::fence_after_barrier) fence_proxy();
  float sums[4] = {};
  const int turns = from[0] + 3;
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    const unsigned ones = turn == 0 ? 0x3f803f80 : 0;
    fence_registers();
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, "
        "%5, 1, 1, 1, 0;"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(ones), "l"(descriptor(&b, 0))
        : "memory");
    commit_products();
    wait_for_products<kHow == Feed::registers_reused ? 1 : 0>();
  }
  wait_for_products<0>();
  asm volatile("" : "+f"(sums[0])::"memory");
  to[place()] = from[place()] + sums[0] - 16 * (1 + blockIdx.x % 4);
}
PLANTED(correct_feed, passing_on<feed<Feed::correct>>);
PLANTED(correct_feed_with_late_fence, passing_on<feed<Feed::fence_after_barrier>>);
PLANTED(no_fence_before_wgmma, passing_on<feed<Feed::no_fence>>);
PLANTED(correct_feed_with_registers_reused, passing_on<feed<Feed::registers_reused>>);

/// Points a copy of a tensor map at the block's own row.
template <bool kAcquires>
__global__ void own_map(float* to, const __grid_constant__ CUtensorMap model, CUtensorMap* maps,
                        const __nv_bfloat16* from) {
  __shared__ Tile<8> tile;
  __shared__ Mbarrier filled;
  if (threadIdx.x == 0) {
    CUtensorMap* const map = &(maps[blockIdx.x] = model);
    asm volatile(
        "tensormap.replace.tile.global_address.b1024.b64 [%0], %1; "
        "fence.proxy.tensormap::generic.release.gpu;" ::"l"(map),
        "l"(from + blockIdx.x * kTileDepth)
        : "memory");
    if (kAcquires)
      asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
    filled.init(1);
    filled.arrive_and_expect(sizeof tile.values[0]);
    load_tile(&tile, *map, 0, 0, filled);
  }
  __syncthreads();
  filled.wait(0);
  to[place()] = tile.values[0][threadIdx.x % kTileDepth];
}

template <bool kAcquires>
Program with_own_map(int blocks) {
  std::vector<__nv_bfloat16> rows(blocks * kTileDepth);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = small_number(i);
  Program program = expecting(numbers(
      blocks, [](unsigned i) { return small_number(i / kThreads * kTileDepth + i % kTileDepth); }));
  CUtensorMap model;
  const __nv_bfloat16* const from = upload(rows);
  make_tile_map(model, from, 1, kTileDepth, 1);
  program.enqueue = [=, to = program.result, maps = upload(std::vector(blocks, model))] {
    own_map<kAcquires><<<blocks, kThreads>>>(to, model, maps, from);
  };
  return program;
}
PLANTED(correct_own_map, with_own_map<true>);
PLANTED(map_not_acquired, with_own_map<false>);

enum class Dependent { correct, waits_in_one_thread, reads_early, writes_early };

__global__ void primary(float* to, const float* from) {
  cudaTriggerProgrammaticLaunchCompletion();
  to[place()] = from[place()];
}

template <Dependent kHow>
__global__ void dependent(float* values, float* source) {
  if (kHow == Dependent::writes_early) source[place()] = 0;
  const bool waits =
      kHow == Dependent::waits_in_one_thread ? threadIdx.x == 0 : kHow != Dependent::reads_early;
  if (waits) cudaGridDependencySynchronize();
  __syncthreads();
  const float value = values[place()];
  cudaGridDependencySynchronize();
  values[place()] = 2 * value;
  source[place()] = 1 + place();
}

template <Dependent kHow>
Program in_a_row(int blocks) {
  Program program = expecting(numbers(blocks, [](unsigned i) { return 2 + 2 * i; }));
  program.enqueue = [=, to = program.result,
                     from = upload(numbers(blocks, [](unsigned i) { return 1 + i; }))] {
    primary<<<blocks, kThreads>>>(to, from);
    cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{dim3(blocks), dim3(kThreads), 0, nullptr, &early, 1};
    cudaLaunchKernelEx(&config, dependent<kHow>, to, from);
  };
  return program;
}
PLANTED(correct_dependent, in_a_row<Dependent::correct>);
PLANTED(correct_dependent_by_one_thread, in_a_row<Dependent::waits_in_one_thread>);
PLANTED(read_ahead_of_wait, in_a_row<Dependent::reads_early>);
PLANTED(write_ahead_of_wait, in_a_row<Dependent::writes_early>);

}  // namespace
