#include "mxfp8.hpp"

namespace {

constexpr int kBlock = 32;
constexpr float kLargestCode = 448;

/// The nearest e4m3 code, for a magnitude of at most 448. Cards from sm_89 on have an instruction
/// for this. Scaling by 2⁻¹²⁰ gives a float the exponent field of the code, subnormals included.
__device__ std::uint8_t nearest_code(float value) {
  const float size = fabsf(value);
  // Adding a number whose last bit is the code's step lets the adder round to that step.
  const unsigned binade = __float_as_uint(fmaxf(size, 0x1p-6F)) & 0x7f800000;
  const float large = __uint_as_float(binade + (20 << 23));
  const float rounded = __fsub_rn(__fadd_rn(size, large), large);
  return __float_as_uint(rounded * 0x1p-120F) >> 20 | (__float_as_uint(value) >> 24 & 0x80);
}

/// One warp for each block.
__global__ void quantise(const float* x, __nv_fp8_e4m3* codes, __nv_fp8_e8m0* scales,
                         std::int64_t cols, unsigned blocks_in_a_row) {
  const std::int64_t row = blockIdx.x / blocks_in_a_row;
  const std::int64_t col = std::int64_t{blockIdx.x % blocks_in_a_row} * kBlock + threadIdx.x;
  const float value = col < cols ? x[row * cols + col] : 0;
  // Magnitudes are ordered as their bits are.
  const float most = __uint_as_float(__reduce_max_sync(~0U, __float_as_uint(fabsf(value))));

  // Any bit of the fraction carries into the exponent.
  const unsigned exponent = (__float_as_uint(most / kLargestCode) + 0x7fffff) >> 23;
  if (threadIdx.x == 0) scales[blockIdx.x].__x = exponent;
  const float inverse = __uint_as_float((254 - exponent) << 23);
  if (col < cols) codes[row * cols + col].__x = nearest_code(value * inverse);
}

}  // namespace

cudaError_t quantise_mxfp8(const float* x, __nv_fp8_e4m3* codes, __nv_fp8_e8m0* scales,
                           std::int64_t rows, std::int64_t cols, cudaStream_t stream) {
  const std::int64_t across = (cols + kBlock - 1) / kBlock;
  if (rows * across != 0)
    quantise<<<rows * across, kBlock, 0, stream>>>(x, codes, scales, cols, across);
  return cudaGetLastError();
}
