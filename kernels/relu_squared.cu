#include "bf16.cuh"
#include "operator.cuh"
#include "pack.cuh"

namespace warpcheck::kernels {
namespace {

__device__ wc_bf16 square_positive(wc_bf16 bits) {
  const float positive = fmaxf(from_bf16(bits), 0.0f);
  return to_bf16(positive * positive);
}

/// y = bf16(max(x, 0)^2).
///
/// Layout:    x and y are aligned to kWidth elements; y may be x.
/// Launch:    one thread for each pack; the first few also take the leftover elements.
/// Numerics:  exact: the square is taken in float32 and rounded to nearest even.
/// Edges:     NaN gives +0.
/// Reference: reference::relu_squared
template <int kWidth>
__global__ void relu_squared(const wc_bf16* x, wc_bf16* y, int64_t packs, int64_t count) {
  const int64_t pack = grid_thread();
  if (pack < packs) {
    auto values = load_pack<kWidth>(x + pack * kWidth);
#pragma unroll
    for (int e = 0; e < kWidth; ++e) values[e] = square_positive(values[e]);
    store_pack(y + pack * kWidth, values);
  }
  const int64_t leftover = packs * kWidth + pack;
  if (kWidth > 1 && leftover < count) y[leftover] = square_positive(x[leftover]);
}

Validation validate(const wc_relu_squared_args& p) {
  return Validation().tensors({p.x, p.y}, {p.count});
}

void enqueue(Queue& queue, const wc_relu_squared_args& p) {
  constexpr int kWide = kPackOf<wc_bf16>;
  const bool wide = pack_aligned(p.x, p.y);
  const int width = wide ? kWide : 1;
  queue.launch(wide ? relu_squared<kWide> : relu_squared<1>, grid_for(ceil_div(p.count, width)),
               p.x, p.y, p.count / width, p.count);
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(relu_squared)
