#include "tests/faulty/fault.cuh"
#include "tests/plain/inference.cuh"

namespace faulty {
namespace {

struct HigherIdAmongEquals {
  __device__ bool operator()(Expert a, Expert b) const {
    return a.key == b.key ? a.id > b.id : BestFirst{}(a, b);
  }
};

struct NanFirst {
  __device__ bool operator()(Expert a, Expert b) const {
    return isnan(a.key) != isnan(b.key) ? isnan(a.key) : BestFirst{}(a, b);
  }
};

struct NanNeverRetired {
  __device__ bool operator()(Expert a, Expert b) const {
    return (isnan(a.key) && a.id == b.id) || BestFirst{}(a, b);
  }
};

template <typename Order>
void route(const wc_moe_route_args& p, cudaStream_t stream, Order before) {
  score_experts(p, stream);
  choose_experts(p, stream, before);
  weigh_experts(p, stream);
}

bool is_aligned(const void* pointer, std::size_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

}  // namespace

/// Equal keys go to the higher id. Trigger: a tie, which random scores never give.
FAULT(ties_to_higher_id, moe_route) { route(p, stream, HigherIdAmongEquals{}); }

/// A NaN key beats every number. Trigger: a row with both.
FAULT(nan_key_wins, moe_route) { route(p, stream, NanFirst{}); }

/// An expert with a NaN key is not struck off once chosen, and wins every later round.
/// Trigger: two NaN keys inside the top k, as in an all-NaN row.
FAULT(nan_wins_every_round, moe_route) { route(p, stream, NanNeverRetired{}); }

/// The path for an unaligned x sums in another order. Each result is within its bound.
/// Trigger: one row at two alignments, compared bit for bit.
FAULT(order_follows_alignment, moe_route) {
  if (is_aligned(p.x, 16)) return run(p, scratch, stream);
  for_each(p.rows, p.experts, stream, [=] __device__(int64_t row, int64_t expert) {
    float logit = 0;
    for (int64_t k = 0; k < p.width; ++k) {
      logit += widen(p.x[row * p.width + k]) * widen(p.w[expert * p.width + k]);
    }
    p.scores[row * p.experts + expert] = sigmoid(logit);
  });
  choose_experts(p, stream, BestFirst{});
  weigh_experts(p, stream);
}

/// The sum of squares is kept in a float16. Its rounding mostly vanishes in the bf16 output.
/// Trigger: a sum above 65,504.
FAULT(squares_in_half, gated_rms_norm) {
  for_each(p.rows, p.width > 0 ? p.groups : 0, stream, [=] __device__(int64_t row, int64_t g) {
    const NormGroup group(p, row, g);
    group.write(through_half(group.sum_squares()));
  });
}

/// The output is cut to bf16 and not rounded. Trigger: a check to the last bit of a bf16.
FAULT(bf16_truncation, gated_rms_norm) {
  for_each(p.rows, p.width > 0 ? p.groups : 0, stream, [=] __device__(int64_t row, int64_t g) {
    const NormGroup group(p, row, g);
    const float squares = group.sum_squares();
    for (int64_t k = 0; k < group.size; ++k) {
      group.y[k] = __float_as_uint(group.normalised(k, squares)) >> 16;
    }
  });
}

/// The gate's rows are taken to be `width` apart. Trigger: two rows, and gate_stride > width.
FAULT(width_used_as_stride, gated_rms_norm) {
  wc_gated_rms_norm_args packed = p;
  packed.gate_stride = p.width;
  run(packed, scratch, stream);
}

/// Pairs are loaded and stored as one word whenever x is aligned. Trigger: an aligned x with an
/// unaligned y.
FAULT(alignment_assumed, relu_squared) {
  const int64_t pairs = is_aligned(p.x, 4) ? p.count / 2 : 0;
  for_each(pairs, stream, [=] __device__(int64_t k) {
    const uint32_t pair = reinterpret_cast<const uint32_t*>(p.x)[k];
    reinterpret_cast<uint32_t*>(p.y)[k] =
        relu_squared(pair & 0xffff) | (uint32_t{relu_squared(pair >> 16)} << 16);
  });
  run(wc_relu_squared_args{p.x + 2 * pairs, p.y + 2 * pairs, p.count - 2 * pairs}, scratch, stream);
}

/// The input offset is unsigned, so it wraps and stays inside the tensor. Trigger: count > 2^32,
/// with values that depend on position.
FAULT(unsigned_offset_wraps, relu_squared) {
  for_each(p.count, stream,
           [=] __device__(int64_t k) { p.y[k] = relu_squared(p.x[static_cast<uint32_t>(k)]); });
}

/// The sign bit alone decides, so a positive NaN stays NaN. Trigger: such a NaN.
FAULT(relu_keeps_nan, relu_squared) {
  for_each(p.count, stream, [=] __device__(int64_t k) {
    p.y[k] = (p.x[k] & 0x8000) != 0 ? wc_bf16{0} : to_bf16(square(widen(p.x[k])));
  });
}

}  // namespace faulty
