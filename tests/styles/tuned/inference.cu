// mamba2_verify, gated_rms_norm and relu_squared.
//
// Alignment picks only the width of an access, never which thread holds an element, and every
// multiply-add is explicit. The packed and the scalar paths therefore give the same bits.
#include <cuda_bf16.h>

#include "common.cuh"

namespace {

using namespace tuned;

constexpr wc_bf16 kNanBf16 = 0x7fff;

__device__ __forceinline__ float low_half(uint32_t pair) { return __uint_as_float(pair << 16); }

__device__ __forceinline__ float high_half(uint32_t pair) {
  return __uint_as_float(pair & 0xffff0000u);
}

__device__ __forceinline__ float widen(wc_bf16 bits) { return low_half(bits); }

__device__ __forceinline__ wc_bf16 narrow(float x) {
  return __bfloat16_as_ushort(__float2bfloat16_rn(x));
}

__device__ __forceinline__ uint32_t narrow_pair(float low, float high) {
  const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
  return pair.x | uint32_t{pair.y} << 16;
}

__device__ __forceinline__ float silu(float z) { return z * sigmoid(z); }

// Four elements, of which `left` (at least 1) may exist. The missing ones read as 0.
template <bool kPacked>
__device__ __forceinline__ float4 load_quad(const float* p, int64_t left) {
  if constexpr (kPacked) {
    return __ldg(as_float4(p));
  } else {
    return {__ldg(p), left > 1 ? __ldg(p + 1) : 0.0f, left > 2 ? __ldg(p + 2) : 0.0f,
            left > 3 ? __ldg(p + 3) : 0.0f};
  }
}

template <bool kPacked>
__device__ __forceinline__ float4 load_quad(const wc_bf16* p, int64_t left) {
  if constexpr (kPacked) {
    const uint2 bits = __ldg(reinterpret_cast<const uint2*>(p));
    return {low_half(bits.x), high_half(bits.x), low_half(bits.y), high_half(bits.y)};
  } else {
    return {widen(__ldg(p)), left > 1 ? widen(__ldg(p + 1)) : 0.0f,
            left > 2 ? widen(__ldg(p + 2)) : 0.0f, left > 3 ? widen(__ldg(p + 3)) : 0.0f};
  }
}

template <bool kPacked>
__device__ __forceinline__ void store_quad(wc_bf16* p, int64_t left, float4 v) {
  if constexpr (kPacked) {
    *reinterpret_cast<uint2*>(p) = make_uint2(narrow_pair(v.x, v.y), narrow_pair(v.z, v.w));
  } else {
    p[0] = narrow(v.x);
    if (left > 1) p[1] = narrow(v.y);
    if (left > 2) p[2] = narrow(v.z);
    if (left > 3) p[3] = narrow(v.w);
  }
}

// ---- relu_squared ----

// fmaxf drops a NaN, and the square clears the sign of a zero.
__device__ __forceinline__ float relu_squared(float x) {
  const float positive = fmaxf(x, 0.0f);
  return positive * positive;
}

__device__ __forceinline__ uint32_t relu_squared_pair(uint32_t pair) {
  return narrow_pair(relu_squared(low_half(pair)), relu_squared(high_half(pair)));
}

// y may be x, so neither is restricted or read through the read-only cache.
__global__ void __launch_bounds__(kThreads)
    relu_squared_kernel(const wc_bf16* x, wc_bf16* y, Peeled range) {
  for_each<8>(
      range,
      [&](int64_t i) {
        const uint4 v = __ldcs(reinterpret_cast<const uint4*>(x + i));
        *reinterpret_cast<uint4*>(y + i) =
            make_uint4(relu_squared_pair(v.x), relu_squared_pair(v.y), relu_squared_pair(v.z),
                       relu_squared_pair(v.w));
      },
      [&](int64_t i) { y[i] = narrow(relu_squared(widen(x[i]))); });
}

// ---- gated_rms_norm ----

// A team of kTeam threads takes a group. Each thread's first quad stays in registers, which covers
// groups of up to 1,024; the rest of a wider group is computed twice.
template <int kTeam, bool kPacked>
__global__ void __launch_bounds__(kThreads)
    norm_kernel(wc_gated_rms_norm_args p, int64_t size, float inv_size) {
  constexpr int64_t kTeams = kThreads / kTeam;
  const int64_t total = p.rows * p.groups;
  const int64_t first = threadIdx.x % kTeam * 4;

  for (int64_t base = blockIdx.x * kTeams; base < total; base += gridDim.x * kTeams) {
    const int64_t group = base + threadIdx.x / kTeam;
    const int64_t row = group / p.groups;
    const int64_t column = (group - row * p.groups) * size;
    const bool active = group < total && first < size;

    const auto gated = [&](int64_t k) {
      const float4 x = load_quad<kPacked>(p.x + group * size + k, size - k);
      const float4 g = load_quad<kPacked>(p.gate + row * p.gate_stride + column + k, size - k);
      return make_float4(x.x * silu(g.x), x.y * silu(g.y), x.z * silu(g.z), x.w * silu(g.w));
    };
    float even = 0.0f;
    float odd = 0.0f;
    const auto accumulate = [&](float4 z) {
      even = fmaf(z.z, z.z, fmaf(z.x, z.x, even));
      odd = fmaf(z.w, z.w, fmaf(z.y, z.y, odd));
    };
    float4 kept = {};
    if (active) {
      kept = gated(first);
      accumulate(kept);
      for (int64_t k = first + 4 * kTeam; k < size; k += 4 * kTeam) accumulate(gated(k));
    }

    float sum = __fadd_rn(even, odd);
    if constexpr (kTeam == kThreads) {
      sum = block_sum(sum);
    } else {
      sum = warp_sum(sum, kTeam);
    }
    const float scale = rsqrtf(fmaf(sum, inv_size, p.epsilon));

    const auto emit = [&](int64_t k, float4 z) {
      const float4 w = load_quad<kPacked>(p.weight + column + k, size - k);
      store_quad<kPacked>(
          p.y + group * size + k, size - k,
          {z.x * scale * w.x, z.y * scale * w.y, z.z * scale * w.z, z.w * scale * w.w});
    };
    if (active) {
      emit(first, kept);
      for (int64_t k = first + 4 * kTeam; k < size; k += 4 * kTeam) emit(k, gated(k));
    }
  }
}

template <int kTeam>
cudaError_t launch_norm(const wc_gated_rms_norm_args& p, int64_t size, cudaStream_t stream) {
  const int64_t blocks = ceil_div(p.rows * p.groups, kThreads / kTeam);
  const auto inv_size = static_cast<float>(1.0 / static_cast<double>(size));
  const bool packed = size % 4 == 0 && p.gate_stride % 4 == 0 && aligned(16, p.x, p.weight) &&
                      aligned(8, p.gate, p.y);
  return packed ? launch<norm_kernel<kTeam, true>>(blocks, stream, p, size, inv_size)
                : launch<norm_kernel<kTeam, false>>(blocks, stream, p, size, inv_size);
}

// The team depends on the group's size alone, so the number of rows cannot change a bit.
cudaError_t normalize(const wc_gated_rms_norm_args& p, cudaStream_t stream) {
  const int64_t size = p.width / p.groups;
  if (size <= 32) return launch_norm<4>(p, size, stream);
  if (size <= 256) return launch_norm<32>(p, size, stream);
  return launch_norm<kThreads>(p, size, stream);
}

// ---- mamba2_verify ----

constexpr int kMaxRows = 16;
constexpr int kHeadDim = 64;
constexpr int kState = 128;
constexpr int kSlice = kHeadDim / 2;  // Two blocks per head, since heads alone underfill a device.

struct Layout {
  int64_t inner, channels, proj_width;
};

// A thread owns a channel in every slot and reads before it writes, so the update can be in place.
template <bool kPacked>
__global__ void __launch_bounds__(kThreads) conv_kernel(wc_mamba2_verify_args p, Layout layout) {
  const int64_t slot = __ldg(p.selector);
  const bool valid = slot >= 0 && slot < p.slots;
  const int rows = static_cast<int>(p.rows);
  for (int64_t c = grid_rank(); c < layout.channels; c += grid_threads()) {
    wc_bf16 window[3 + kMaxRows];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      window[k] = valid ? p.conv_state[(slot * layout.channels + c) * 3 + k] : kNanBf16;
    }
#pragma unroll
    for (int r = 0; r < kMaxRows; ++r) {
      window[3 + r] =
          valid && r < rows ? __ldg(p.proj + r * layout.proj_width + layout.inner + c) : kNanBf16;
    }
    const float4 taps = load_quad<kPacked>(p.conv_weight + 4 * c, 4);
    const float bias = widen(__ldg(p.conv_bias + c));
#pragma unroll
    for (int r = 0; r < kMaxRows; ++r) {
      if (r < rows) {
        float sum = fmaf(taps.x, widen(window[r]), bias);
        sum = fmaf(taps.y, widen(window[r + 1]), sum);
        sum = fmaf(taps.z, widen(window[r + 2]), sum);
        sum = fmaf(taps.w, widen(window[r + 3]), sum);
        const int64_t at = r * layout.channels + c;
        p.xbc[at] = narrow(silu(sum));
#pragma unroll
        for (int k = 0; k < 3; ++k) p.conv_out[at * 3 + k] = window[r + 1 + k];
      }
    }
  }
}

template <bool kPacked>
__device__ __forceinline__ float4 load_state(const float* p) {
  if constexpr (kPacked) {
    return __ldcs(as_float4(p));
  } else {
    return {p[0], p[1], p[2], p[3]};
  }
}

template <bool kPacked>
__device__ __forceinline__ void store_state(float* p, float4 v) {
  if constexpr (kPacked) {
    __stcs(as_float4(p), v);
  } else {
    p[0] = v.x;
    p[1] = v.y;
    p[2] = v.z;
    p[3] = v.w;
  }
}

// A thread keeps a 4 x 4 patch of S in registers for the whole draft. It owns that patch in every
// slot, so the update can be in place. A bad selector starts from NaN, which reaches every output.
template <bool kPacked>
__global__ void __launch_bounds__(kThreads, 2) ssm_kernel(wc_mamba2_verify_args p, Layout layout) {
  static_assert(kThreads * 16 == kState * kSlice && kThreads == 2 * kState);
  __shared__ __align__(16) float xs[kMaxRows][kSlice];
  __shared__ __align__(16) float bc[kMaxRows][2 * kState];
  __shared__ __align__(16) float partials[kMaxRows][kWarps][kSlice];
  __shared__ float2 rates[kMaxRows];

  const int tid = threadIdx.x;
  const int lane = tid % 32;
  const int warp = tid / 32;
  const int column = tid % 8 * 4;
  const int n = tid / 8 * 4;
  const int rows = static_cast<int>(p.rows);
  const int64_t slot = __ldg(p.selector);
  const bool valid = slot >= 0 && slot < p.slots;
  const int64_t slot_size = layout.inner * kState;
  const int64_t heads_per_group = p.heads / p.groups;

  for (int64_t slice = blockIdx.x; slice < 2 * p.heads; slice += gridDim.x) {
    const int64_t head = slice / 2;
    const int64_t patch = (head * kState + n) * kHeadDim + slice % 2 * kSlice + column;
    float4 s[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const float nan = widen(kNanBf16);
      s[k] = valid ? load_state<kPacked>(p.ssm_state + slot * slot_size + patch + k * kHeadDim)
                   : make_float4(nan, nan, nan, nan);
    }

    // The first half of the block stages B and the second C.
    const int64_t bc_channel =
        layout.inner + (tid / kState * p.groups + head / heads_per_group) * kState + tid % kState;
#pragma unroll 4
    for (int r = 0; r < rows; ++r)
      bc[r][tid] = widen(__ldg(p.xbc + r * layout.channels + bc_channel));
    for (int r = warp; r < rows; r += kWarps) {
      xs[r][lane] = widen(__ldg(p.xbc + r * layout.channels + slice * kSlice + lane));
    }
    if (tid < rows) {
      const wc_bf16* raw = p.proj + tid * layout.proj_width + layout.inner + layout.channels;
      const float z = widen(__ldg(raw + head)) + __ldg(p.dt_bias + head);
      const float softplus = __fadd_rn(fmaxf(z, 0.0f), log1pf(expf(-fabsf(z))));
      const float dt = softplus < p.dt_min ? p.dt_min : softplus;  // Keeps a NaN.
      rates[tid] = make_float2(dt, expf(__fmul_rn(__ldg(p.a + head), dt)));
    }
    __syncthreads();

    for (int r = 0; r < rows; ++r) {
      const float dt = rates[r].x;
      const float decay = rates[r].y;
      const float4 x = *as_float4(&xs[r][column]);
      const float4 b4 = *as_float4(&bc[r][n]);
      const float4 c4 = *as_float4(&bc[r][kState + n]);
      const float4 input = {dt * x.x, dt * x.y, dt * x.z, dt * x.w};
      const float b[4] = {b4.x, b4.y, b4.z, b4.w};
      const float c[4] = {c4.x, c4.y, c4.z, c4.w};
      float4 sum = {};
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        s[k] = {fmaf(decay, s[k].x, input.x * b[k]), fmaf(decay, s[k].y, input.y * b[k]),
                fmaf(decay, s[k].z, input.z * b[k]), fmaf(decay, s[k].w, input.w * b[k])};
        store_state<kPacked>(p.ssm_out + r * slot_size + patch + k * kHeadDim, s[k]);
        sum = {fmaf(c[k], s[k].x, sum.x), fmaf(c[k], s[k].y, sum.y), fmaf(c[k], s[k].z, sum.z),
               fmaf(c[k], s[k].w, sum.w)};
      }
#pragma unroll
      for (int offset = 8; offset < 32; offset *= 2) {
        sum.x += __shfl_xor_sync(kAllLanes, sum.x, offset);
        sum.y += __shfl_xor_sync(kAllLanes, sum.y, offset);
        sum.z += __shfl_xor_sync(kAllLanes, sum.z, offset);
        sum.w += __shfl_xor_sync(kAllLanes, sum.w, offset);
      }
      if (lane < 8) *as_float4(&partials[r][warp][column]) = sum;
    }
    __syncthreads();

    const float skip = __ldg(p.skip + head);
    for (int r = warp; r < rows; r += kWarps) {
      float sum = partials[r][0][lane];
#pragma unroll
      for (int w = 1; w < kWarps; ++w) sum += partials[r][w][lane];
      p.readout[r * layout.inner + slice * kSlice + lane] = fmaf(skip, xs[r][lane], sum);
    }
    __syncthreads();  // The next slice overwrites the staged rows.
  }
}

// Carries over the slots that the draft does not reach.
template <class T>
cudaError_t keep_slots(T* out, const T* in, int64_t first, int64_t slots, int64_t slot_size,
                       cudaStream_t stream) {
  if (out == in || first == slots) return cudaSuccess;
  return cudaMemcpyAsync(out + first * slot_size, in + first * slot_size,
                         (slots - first) * slot_size * sizeof(T), cudaMemcpyDeviceToDevice, stream);
}

bool valid_epsilon(float epsilon) { return epsilon > 0.0f && std::isfinite(epsilon); }

bool valid_mamba2(const wc_mamba2_verify_args& p) {
  return std::min({p.rows, p.heads, p.groups, p.head_dim, p.state}) >= 1 && p.rows <= kMaxRows &&
         p.slots >= p.rows && p.heads % p.groups == 0 && valid_epsilon(p.epsilon) &&
         p.dt_min >= 0.0f && std::isfinite(p.dt_min) &&
         is_tensor(p.ssm_state, {p.slots, p.heads, p.state, p.head_dim}) && p.proj &&
         p.conv_state && p.conv_weight && p.conv_bias && p.dt_bias && p.a && p.skip &&
         p.norm_weight && p.selector && p.y && p.conv_out && p.ssm_out && p.xbc && p.readout;
}

}  // namespace

extern "C" cudaError_t wc_relu_squared(const wc_relu_squared_args* args, void*,
                                       cudaStream_t stream) {
  if (!args || !is_tensor(args->x, {args->count}) || !is_tensor(args->y, {args->count})) {
    return cudaErrorInvalidValue;
  }
  if (args->count == 0) return cudaSuccess;
  const Peeled range = peel(args->count, args->x, args->y);
  return launch<relu_squared_kernel>(range.blocks(), stream, args->x, args->y, range);
}

extern "C" cudaError_t wc_gated_rms_norm(const wc_gated_rms_norm_args* args, void*,
                                         cudaStream_t stream) {
  if (!args) return cudaErrorInvalidValue;
  const auto& p = *args;
  if (!is_tensor(p.gate, {p.rows, p.gate_stride}) || !is_tensor(p.x, {p.rows, p.width}) ||
      !is_tensor(p.weight, {p.width}) || !is_tensor(p.y, {p.rows, p.width}) || p.groups < 1 ||
      p.width % p.groups != 0 || p.gate_stride < p.width || !valid_epsilon(p.epsilon)) {
    return cudaErrorInvalidValue;
  }
  if (p.rows == 0 || p.width == 0) return cudaSuccess;
  return normalize(p, stream);
}

extern "C" cudaError_t wc_mamba2_verify(const wc_mamba2_verify_args* args, void*,
                                        cudaStream_t stream) {
  if (!args || !valid_mamba2(*args)) return cudaErrorInvalidValue;
  const auto& p = *args;
  if (p.head_dim != kHeadDim || p.state != kState) return cudaErrorNotSupported;
  const int64_t inner = p.heads * kHeadDim;
  const int64_t channels = inner + 2 * p.groups * kState;
  const Layout layout = {inner, channels, inner + channels + p.heads};

  const int64_t conv_blocks = ceil_div(channels, kThreads);
  cudaError_t status = aligned(8, p.conv_weight)
                           ? launch<conv_kernel<true>>(conv_blocks, stream, p, layout)
                           : launch<conv_kernel<false>>(conv_blocks, stream, p, layout);
  if (status != cudaSuccess) return status;
  status = aligned(16, p.ssm_state, p.ssm_out)
               ? launch<ssm_kernel<true>>(2 * p.heads, stream, p, layout)
               : launch<ssm_kernel<false>>(2 * p.heads, stream, p, layout);
  if (status != cudaSuccess) return status;
  status = normalize({p.proj, p.readout, p.norm_weight, p.y, p.rows, inner, p.groups,
                      layout.proj_width, p.epsilon},
                     stream);
  if (status != cudaSuccess) return status;
  status = keep_slots(p.conv_out, p.conv_state, p.rows, p.slots, channels * 3, stream);
  if (status != cudaSuccess) return status;
  return keep_slots(p.ssm_out, p.ssm_state, p.rows, p.slots, inner * kState, stream);
}
