#include "bf16.cuh"
#include "operator.cuh"
#include "pack.cuh"

namespace warpcheck::kernels {
namespace {

constexpr int kReluPacksInFlight = 2;

__device__ wc_bf16 square_positive(wc_bf16 bits) {
  const float positive = fmaxf(from_bf16(bits), 0.0f);
  return to_bf16(positive * positive);
}

/// y = bf16(max(x, 0)^2).
///
/// Layout:    x and y are aligned to kWidth elements; y may be x.
/// Launch:    one thread for kReluPacksInFlight packs, a block apart.
/// Numerics:  exact: the square is taken in float32 and rounded to nearest even.
/// Edges:     NaN gives +0.
/// Reference: reference::relu_squared
template <int kWidth>
__global__ void relu_squared(const wc_bf16* x, wc_bf16* y, int64_t count) {
  const int64_t packs = count / kWidth;
  const int64_t span = int64_t{blockDim.x} * kReluPacksInFlight;
  for (int64_t first = blockIdx.x * span + threadIdx.x; first < packs; first += gridDim.x * span) {
    Pack<wc_bf16, kWidth> values[kReluPacksInFlight];
#pragma unroll
    for (int i = 0; i < kReluPacksInFlight; ++i) {
      const int64_t pack = first + i * blockDim.x;
      if (pack < packs) values[i] = load_pack<kWidth>(x + pack * kWidth);
    }
#pragma unroll
    for (int i = 0; i < kReluPacksInFlight; ++i) {
      const int64_t pack = first + i * blockDim.x;
      if (pack >= packs) break;
#pragma unroll
      for (int e = 0; e < kWidth; ++e) values[i][e] = square_positive(values[i][e]);
      store_pack(y + pack * kWidth, values[i]);
    }
  }
  const int64_t leftover = packs * kWidth + grid_thread();
  if (leftover < count) y[leftover] = square_positive(x[leftover]);
}

Validation validate(const wc_relu_squared_args& p) {
  return Validation().tensors({p.x, p.y}, {p.count});
}

void enqueue(Queue& queue, const wc_relu_squared_args& p) {
  constexpr int kWide = kPackOf<wc_bf16>;
  const bool wide = pack_aligned(p.x, p.y);
  const int64_t threads = ceil_div(p.count, (wide ? kWide : 1) * kReluPacksInFlight);
  queue.launch(wide ? relu_squared<kWide> : relu_squared<1>, grid_for(threads), p.x, p.y, p.count);
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(relu_squared)
