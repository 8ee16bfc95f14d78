#include "gated_rms_norm.cuh"

#include "operator.cuh"

namespace warpcheck::kernels {
namespace {

constexpr int64_t kMaxGroupChunks = 1024;

/// With z = x * silu(gate): y = bf16(z / sqrt(mean of z^2 over the group + epsilon) * weight).
///
/// Layout:    any alignment; groups are at most kNarrowGroup wide. Only the first `width` columns
///            of the gate are read.
/// Launch:    one team for each row and group.
/// Numerics:  float32 squares, summed in an order that the group's width fixes.
/// Reference: reference::gated_rms_norm
__global__ void normalise_narrow_groups(GatedNorm norm, int team) { norm.normalise_narrow(team); }

/// Calls visit(group, i) for this thread's elements of `item`, a chunk of a group.
template <typename Visit>
__device__ void for_each_in_chunk(const GatedNorm& norm, const Chunks& chunks, int64_t item,
                                  Visit visit) {
  const GatedNorm::Group group = norm.group(item / chunks.count);
  const int64_t first = item % chunks.count * chunks.length;
  const int64_t last = lesser(first + chunks.length, norm.group_width);
#pragma unroll 2
  for (int64_t i = first + threadIdx.x; i < last; i += kBlock) visit(group, i);
}

/// squares[row, group, chunk] = the sum of z^2 over that chunk of a wide group.
///
/// Launch:    one block of kBlock for each chunk.
__global__ void square_group_chunks(GatedNorm norm, Chunks chunks, float* squares) {
  for (int64_t item = blockIdx.x; item < norm.items() * chunks.count; item += gridDim.x) {
    float sum = 0.0f;
    for_each_in_chunk(norm, chunks, item, [&](const GatedNorm::Group& group, int64_t i) {
      const float z = group.gated(i);
      sum = fmaf(z, z, sum);
    });
    sum = block_sum(sum);
    if (threadIdx.x == 0) squares[item] = sum;
  }
}

/// Normalises wide groups by the sums of square_group_chunks.
///
/// Launch:    one block of kBlock for each chunk.
/// Reference: reference::gated_rms_norm
__global__ void normalise_group_chunks(GatedNorm norm, Chunks chunks, const float* squares) {
  for (int64_t item = blockIdx.x; item < norm.items() * chunks.count; item += gridDim.x) {
    const float scale =
        norm.inverse_rms(block_sum_of(squares + (item - item % chunks.count), chunks.count));
    for_each_in_chunk(norm, chunks, item, [&](const GatedNorm::Group& group, int64_t i) {
      group.y[i] = to_bf16(group.gated(i) * scale * group.weight[i]);
    });
  }
}

Validation validate(const wc_gated_rms_norm_args& p) {
  return Validation()
      .require(p.groups >= 1 && p.width % p.groups == 0 && p.gate_stride >= p.width)
      .require(p.epsilon > 0.0f && is_finite(p.epsilon))
      .tensors({p.gate}, {p.rows, p.gate_stride})
      .tensors({p.x, p.y}, {p.rows, p.width})
      .tensors({p.weight}, {p.width});
}

void enqueue(Queue& queue, const wc_gated_rms_norm_args& p) { enqueue_gated_rms_norm(queue, p); }

}  // namespace

void enqueue_gated_rms_norm(Queue& queue, const wc_gated_rms_norm_args& args) {
  if (args.width == 0) return;
  const auto norm = GatedNorm::of(args);
  if (norm.is_narrow()) {
    return queue.launch(normalise_narrow_groups, grid_for(norm.items(), norm.team()), norm,
                        norm.team());
  }
  const Chunks chunks = cut(norm.group_width, kMaxGroupChunks, kNarrowGroup);
  const Grid grid{.blocks = norm.items() * chunks.count, .threads = kBlock};
  auto* squares = queue.scratch<float>(grid.blocks);
  queue.launch(square_group_chunks, grid, norm, chunks, squares);
  queue.launch(normalise_group_chunks, grid, norm, chunks, squares);
}

}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(gated_rms_norm)
