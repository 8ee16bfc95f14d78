// A warp-specialised product in clusters of two. Each block loads its own A and half of B, which it
// multicasts. The sums leave through shared memory, half at a time.

#include "tests/hopper/planted.cuh"

namespace {

using namespace hopper;

enum class Fault {
  none,
  no_wait_for_full,
  stale_parity,
  no_wait_for_empty,
  release_before_wait,
  one_group_too_many,
  release_to_own_block,
  no_commit,
  no_last_wait,
  scale_in_flight,
  no_register_fence,
  too_few_bytes,
  too_many_bytes,
  too_few_arrivals,
  too_many_arrivals,
  no_sync_after_init,
  no_sync_before_exit,
  no_fence_before_store,
  no_barrier_before_store,
  staging_reused_early,
  exit_during_store,
  too_many_registers,
};

constexpr int kStages = 2, kTiles = 6, kDepth = kTiles * kTileDepth, kHalf = Sums::kColumns / 2;
constexpr int kGroup = 128, kThreads = 3 * kGroup, kRows = 2 * Sums::kRows;

struct Stage {
  Tile<kRows> a;
  Tile<Sums::kColumns> b;
};

struct Shared {
  Stage stages[kStages];
  float staging[2][Sums::kRows][kHalf];
  Mbarrier full[kStages], empty[kStages];
};

__device__ void multicast_tile(void* tile, const CUtensorMap& map, int row, int column,
                               Mbarrier& filled) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], 3;" ::"r"(shared_address(tile)),
      "l"(&map), "r"(column), "r"(row), "r"(filled.address())
      : "memory");
}

__device__ void arrive_in_block(Mbarrier& mbarrier, unsigned rank) {
  asm volatile(
      "mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(mbarrier.address(), rank))
      : "memory");
}

__device__ void sync_group(int group) {
  asm volatile("bar.sync %0, 128;" ::"r"(group + 1) : "memory");
}

template <Fault kFault>
__device__ void produce(Shared& shared, const CUtensorMap& a, const CUtensorMap& b) {
  const int rank = blockIdx.x % 2;
  for (int tile = 0; tile < kTiles; ++tile) {
    const int slot = tile % kStages, column = tile * kTileDepth;
    if (tile >= kStages && kFault != Fault::no_wait_for_empty)
      shared.empty[slot].wait(tile / kStages - 1);
    shared.full[slot].arrive_and_expect(kFault == Fault::too_few_bytes    ? sizeof(Stage::a)
                                        : kFault == Fault::too_many_bytes ? sizeof(Stage) + 2048
                                                                          : sizeof(Stage));
    load_tile(&shared.stages[slot].a, a, blockIdx.x * kRows, column, shared.full[slot]);
    multicast_tile(shared.stages[slot].b.values[rank * kHalf], b, rank * kHalf, column,
                   shared.full[slot]);
  }
}

/// As in CUTLASS, one thread tells each block for its whole warpgroup.
template <Fault kFault>
__device__ void release(Shared& shared, int slot) {
  if (kFault == Fault::release_to_own_block) {
    if (threadIdx.x % 64 == 0) shared.empty[slot].arrive();
  } else if (threadIdx.x % 64 == 0) {
    arrive_in_block(shared.empty[slot], threadIdx.x / 64 % 2);
  }
}

template <Fault kFault>
__device__ Sums consume(Shared& shared, int group) {
  Sums sums;
  sums.pin();
#pragma unroll 1
  for (int tile = 0; tile < kTiles; ++tile) {
    const int slot = tile % kStages;
    if (kFault != Fault::no_wait_for_full)
      shared.full[slot].wait(kFault == Fault::stale_parity && tile == kStages ? 0 : tile / kStages);
    if (kFault != Fault::no_register_fence) fence_registers();
    sums.add_product(shared.stages[slot].a.values[group * Sums::kRows], &shared.stages[slot].b);
    if (kFault != Fault::no_commit) commit_products();
    if (kFault == Fault::scale_in_flight && tile == 2) {
      for (float& sum : sums.at) sum += 1;
    }
    if (kFault == Fault::release_before_wait && tile > 0) release<kFault>(shared, 1 - slot);
    wait_for_products<kFault == Fault::one_group_too_many ? 2 : 1>();
    if (kFault != Fault::release_before_wait && tile > 0) release<kFault>(shared, 1 - slot);
  }
  if (kFault != Fault::no_last_wait) wait_for_products<0>();
  sums.pin();
  for (float& sum : sums.at) sum -= kFault == Fault::scale_in_flight ? 1 : 0;
  return sums;
}

template <Fault kFault>
__device__ void store(Shared& shared, int group, const Sums& sums, float* c) {
  auto& staging = shared.staging[group];
  const bool leads = threadIdx.x % kGroup < 32;  // A whole warp, as in CUTLASS.
#pragma unroll
  for (int half = 0; half < 2; ++half) {
#pragma unroll
    for (int i = 0; i < Sums::kCount / 2; ++i)
      staging[Sums::row(i)][Sums::column(i)] = sums.at[half * Sums::kCount / 2 + i];
    if (kFault != Fault::no_fence_before_store) fence_proxy();
    if (kFault != Fault::no_barrier_before_store) sync_group(group);
    if (leads)
      start_store(c + ((blockIdx.x * 2 + group) * 2 + half) * Sums::kRows * kHalf, staging,
                  sizeof staging);
    if (leads && kFault != (half == 0 ? Fault::staging_reused_early : Fault::exit_during_store))
      wait_until_stores_have_read();
    sync_group(group);
  }
}

template <Fault kFault>
__global__ void __cluster_dims__(2) __launch_bounds__(kThreads, 1)
    pipeline(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
             float* c) {
  extern __shared__ Tile<8> memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  if (threadIdx.x < kStages) {
    shared.full[threadIdx.x].init(1);
    shared.empty[threadIdx.x].init(kFault == Fault::too_few_arrivals    ? 3
                                   : kFault == Fault::too_many_arrivals ? 5
                                                                        : 4);
  }
  kFault == Fault::no_sync_after_init ? __syncthreads() : sync_cluster();
  const int group = threadIdx.x / kGroup;
  if (group == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 2 * kGroup) produce<kFault>(shared, a, b);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(
        kFault == Fault::too_many_registers ? 240 : 232));
    store<kFault>(shared, group, consume<kFault>(shared, group), c);
  }
  if (kFault != Fault::no_sync_before_exit) sync_cluster();
}

template <Fault kFault>
Program product(int blocks) {
  constexpr int kPeriod = 3;  // In blocks, after which A repeats.
  std::vector<__nv_bfloat16> a(blocks * kRows * kDepth), b(Sums::kColumns * kDepth);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = small_number(i % (kPeriod * kRows * kDepth));
  for (std::size_t i = 0; i < b.size(); ++i) b[i] = small_number(~i);
  std::vector<float> sums;
  for (int part = 0; part < 4 * kPeriod; ++part) {
    for (int i = 0; i < Sums::kRows * kHalf; ++i) {
      const unsigned row = part / 2 * Sums::kRows + i / kHalf,
                     column = part % 2 * kHalf + i % kHalf;
      float& sum = sums.emplace_back();
      for (unsigned k = 0; k < kDepth; ++k)
        sum += small_number(row * kDepth + k) * small_number(~(column * kDepth + k));
    }
  }
  const std::size_t period = sums.size();
  sums.resize(blocks * kRows * Sums::kColumns);
  for (std::size_t i = period; i < sums.size(); ++i) sums[i] = sums[i - period];
  Program program = expecting(sums);
  CUtensorMap a_map, b_map;
  make_tile_map(a_map, upload(a), blocks * kRows, kDepth, kRows);
  make_tile_map(b_map, upload(b), Sums::kColumns, kDepth, kHalf);
  cudaFuncSetAttribute(pipeline<kFault>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                       sizeof(Shared));
  program.enqueue = [=, c = program.result] {
    pipeline<kFault><<<blocks, kThreads, sizeof(Shared)>>>(a_map, b_map, c);
  };
  return program;
}

#define IN_PIPELINE(name) PLANTED(name, product<Fault::name>)

PLANTED(correct_pipeline, product<Fault::none>);
IN_PIPELINE(no_wait_for_full);
IN_PIPELINE(stale_parity);
IN_PIPELINE(no_wait_for_empty);
IN_PIPELINE(release_before_wait);
IN_PIPELINE(one_group_too_many);
IN_PIPELINE(release_to_own_block);
IN_PIPELINE(no_commit);
IN_PIPELINE(no_last_wait);
IN_PIPELINE(scale_in_flight);
IN_PIPELINE(no_register_fence);
IN_PIPELINE(too_few_bytes);
IN_PIPELINE(too_many_bytes);
IN_PIPELINE(too_few_arrivals);
IN_PIPELINE(too_many_arrivals);
IN_PIPELINE(no_sync_after_init);
IN_PIPELINE(no_sync_before_exit);
IN_PIPELINE(no_fence_before_store);
IN_PIPELINE(no_barrier_before_store);
IN_PIPELINE(staging_reused_early);
IN_PIPELINE(exit_during_store);
IN_PIPELINE(too_many_registers);

}  // namespace
