#pragma once

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

// Hopper's asynchronous instructions, for tiles of bf16 whose rows are 128 bytes long and swizzled.
namespace hopper {

constexpr int kTileDepth = 64;

template <int kRows>
struct alignas(1024) Tile {
  __nv_bfloat16 values[kRows][kTileDepth];
};

/// Of a dense matrix. Copies take boxes of `box_rows` rows, and fill with zeros beyond its edges.
inline bool make_tile_map(CUtensorMap& map, const __nv_bfloat16* matrix, std::uint64_t rows,
                          std::uint64_t columns, std::uint32_t box_rows) {
  void* encode = nullptr;
  if (cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000,
                                       cudaEnableDefault) != cudaSuccess)
    return false;
  const cuuint64_t sizes[] = {columns, rows}, strides[] = {columns * sizeof *matrix};
  const cuuint32_t box[] = {kTileDepth, box_rows}, steps[] = {1, 1};
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
             &map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, const_cast<__nv_bfloat16*>(matrix), sizes,
             strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

__device__ inline unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

class Mbarrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  /// The phase then ends only once copies have brought so many bytes.
  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes)
                 : "memory");
  }

  /// Phases count from 0.
  __device__ void wait(int phase) const {
    for (int has_ended = 0; has_ended == 0;) {  // NOLINT(bugprone-infinite-loop): asm sets it.
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
          : "=r"(has_ended)
          : "r"(address()), "r"(phase % 2)
          : "memory");
    }
  }

  __device__ unsigned address() const { return shared_address(&state_); }

 private:
  std::uint64_t state_;
};

__device__ inline void load_tile(void* tile, const CUtensorMap& map, int row, int column,
                                 Mbarrier& filled) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(tile)),
      "l"(&map), "r"(column), "r"(row), "r"(filled.address())
      : "memory");
}

/// Of 16 columns of a tile, from the `step`th such on.
__device__ inline std::uint64_t descriptor(const void* tile, int step) {
  constexpr std::uint64_t kSwizzled = std::uint64_t{1} << 62, kEightRows = std::uint64_t{64} << 32;
  return kSwizzled | kEightRows | (shared_address(tile) + 32 * step) % (1 << 18) / 16;
}

/// A warpgroup's 64 × 32 sums. Thread t has pairs of neighbours in two rows.
struct Sums {
  static constexpr int kRows = 64, kColumns = 32, kCount = 16;

  __device__ static int row(int i) {
    return threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 % 2 * 8;
  }
  __device__ static int column(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

  /// Starts to add a·bᵀ.
  __device__ void add_product(const void* a, const void* b) {
#pragma unroll
    for (int step = 0; step < kTileDepth / 16; ++step) {
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16 "
          "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, "
          "%16, %17, 1, 1, 1, 0, 0;"
          : "+f"(at[0]), "+f"(at[1]), "+f"(at[2]), "+f"(at[3]), "+f"(at[4]), "+f"(at[5]),
            "+f"(at[6]), "+f"(at[7]), "+f"(at[8]), "+f"(at[9]), "+f"(at[10]), "+f"(at[11]),
            "+f"(at[12]), "+f"(at[13]), "+f"(at[14]), "+f"(at[15])
          : "l"(descriptor(a, step)), "l"(descriptor(b, step))
          : "memory");
    }
  }

  /// Keeps the compiler from moving a use of the sums across this place.
  __device__ void pin() {
#pragma unroll
    for (float& sum : at) asm volatile("" : "+f"(sum)::"memory");
  }

  float at[kCount] = {};
};

__device__ inline void fence_registers() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kPendingGroups>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPendingGroups) : "memory");
}

}  // namespace hopper
