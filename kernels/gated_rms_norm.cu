#include "gated_rms_norm.cuh"

#include "activations.cuh"
#include "bf16.cuh"
#include "collectives.cuh"
#include "divisor.cuh"
#include "operator.cuh"

namespace warpcheck::kernels {
namespace {

constexpr int64_t kMaxGroupChunks = 256;
constexpr int kNormPerLane = 4;

/// The widest group that one team holds in registers.
constexpr int64_t kNarrowGroup = kNormPerLane * kBlock;

struct GatedNorm {
  wc_gated_rms_norm_args args;
  int64_t group_width;
  Divisor groups;

  /// The same place in each tensor.
  struct Group {
    const wc_bf16* gate;
    const float* x;
    const float* weight;
    wc_bf16* y;

    __device__ float gated(int64_t i) const { return __fmul_rn(x[i], silu(from_bf16(gate[i]))); }
  };

  static GatedNorm of(const wc_gated_rms_norm_args& args) {
    return {.args = args, .group_width = args.width / args.groups, .groups = Divisor(args.groups)};
  }

  __host__ __device__ int64_t items() const { return args.rows * args.groups; }
  bool is_narrow() const { return group_width <= kNarrowGroup; }
  int team() const { return power_of_two_for(ceil_div(group_width, kNormPerLane), kBlock); }

  /// Group `item` of [rows,groups], from its element `first` on.
  __device__ Group group(int64_t item, int64_t first = 0) const {
    const auto [row, number] = groups.divide(item);
    const int64_t col = number * group_width + first;
    return {.gate = args.gate + row * args.gate_stride + col,
            .x = args.x + row * args.width + col,
            .weight = args.weight + col,
            .y = args.y + row * args.width + col};
  }
};

/// With z = x * silu(gate): y = bf16(z / sqrt(mean of z^2 over the group + epsilon) * weight).
///
/// Layout:    any alignment; groups are at most kNarrowGroup wide. Only the first `width` columns
///            of the gate are read.
/// Launch:    one team for each row and group.
/// Numerics:  float32 squares, summed in an order that the group's width fixes.
/// Reference: reference::gated_rms_norm
__global__ void normalise_narrow_groups(GatedNorm norm, int team) {
  const Member member = team_member(norm.items(), team);
  const GatedNorm::Group at = norm.group(member.item, member.lane);
  const int width = member.live ? static_cast<int>(norm.group_width) - member.lane : 0;
  wc_bf16 gate[kNormPerLane];
  float z[kNormPerLane];
  float weight[kNormPerLane];
#pragma unroll
  for (int e = 0; e < kNormPerLane; ++e) {
    gate[e] = e * team < width ? at.gate[e * team] : 0;
    z[e] = e * team < width ? at.x[e * team] : 0.0f;
    weight[e] = e * team < width ? at.weight[e * team] : 0.0f;
  }
  float squares = 0.0f;
#pragma unroll
  for (int e = 0; e < kNormPerLane; ++e) {
    z[e] = __fmul_rn(z[e], silu(from_bf16(gate[e])));
    squares = fmaf(z[e], z[e], squares);
  }
  const float scale = inverse_rms(team_sum(squares, team), norm.group_width, norm.args.epsilon);
#pragma unroll
  for (int e = 0; e < kNormPerLane; ++e) {
    const wc_bf16 y = to_bf16(z[e] * scale * weight[e]);
    if (e * team < width) at.y[e * team] = y;
  }
}

/// Wide groups, each cut into chunks that take a block.
struct ChunkedNorm {
  GatedNorm norm;
  Divisor chunks;
  int64_t chunk_length;

  /// Calls visit(group, i) for this thread's elements of its block's chunk.
  template <typename Visit>
  __device__ void for_each(Visit visit) const {
    const auto [item, chunk] = chunks.divide(blockIdx.x);
    const GatedNorm::Group group = norm.group(item);
    const int64_t first = chunk * chunk_length;
    const int64_t last = lesser(first + chunk_length, norm.group_width);
#pragma unroll 1
    for (int64_t i = first + threadIdx.x; i < last; i += kBlock) visit(group, i);
  }
};

/// squares[row, group, chunk] = the sum of z^2 over that chunk of a wide group.
///
/// Launch:    one block of kBlock for each chunk.
__global__ void square_group_chunks(ChunkedNorm wide, float* squares) {
  float sum = 0.0f;
  wide.for_each([&](const GatedNorm::Group& group, int64_t i) {
    const float z = group.gated(i);
    sum = fmaf(z, z, sum);
  });
  sum = team_sum(sum, kBlock);
  if (threadIdx.x == 0) squares[blockIdx.x] = sum;
}

/// Normalises wide groups by the sums of square_group_chunks.
///
/// Launch:    one block of kBlock for each chunk.
/// Reference: reference::gated_rms_norm
__global__ void normalise_group_chunks(ChunkedNorm wide, const float* squares) {
  const int64_t chunks = wide.chunks.value();
  const float sum = warp_sum_of(squares + wide.chunks.divide(blockIdx.x).quotient * chunks,
                                static_cast<int>(chunks));
  const float scale = inverse_rms(sum, wide.norm.group_width, wide.norm.args.epsilon);
  wide.for_each([&](const GatedNorm::Group& group, int64_t i) {
    group.y[i] = to_bf16(group.gated(i) * scale * group.weight[i]);
  });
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
  const ChunkedNorm wide{norm, Divisor(chunks.count), chunks.length};
  queue.launch(square_group_chunks, grid, wide, squares);
  queue.launch(normalise_group_chunks, grid, wide, squares);
}

}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(gated_rms_norm)
