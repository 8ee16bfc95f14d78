#include <cuda_fp8.h>

// Each thread takes a pair of floats to e4m3 and to e5m2, and both back to halves.
extern "C" __global__ void convert(const float2* x, uint4* y) {
  const unsigned narrow = __nv_cvt_float2_to_fp8x2(x[threadIdx.x], __NV_SATFINITE, __NV_E4M3);
  const unsigned wide = __nv_cvt_float2_to_fp8x2(x[threadIdx.x], __NV_SATFINITE, __NV_E5M2);
  const __half2_raw a = __nv_cvt_fp8x2_to_halfraw2(narrow, __NV_E4M3);
  const __half2_raw b = __nv_cvt_fp8x2_to_halfraw2(wide, __NV_E5M2);
  y[threadIdx.x] = {narrow, wide, a.x | unsigned{a.y} << 16, b.x | unsigned{b.y} << 16};
}
