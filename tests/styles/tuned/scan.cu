// scan_fwd and scan_step, for states that fit in a warp.
#include <cuda_pipeline_primitives.h>

#include "common.cuh"

namespace {

using namespace tuned;

constexpr int kMaxState = 32;
constexpr int kMaxSteps = 96;
constexpr int kSegment = kMaxSteps / kWarps;
constexpr int kRowsInFlight = 4;

template <int kVec>
struct alignas(4 * kVec) Pack {
  float at[kVec];
};

template <int kVec>
__device__ __forceinline__ Pack<kVec> load_readonly(const float* p) {
  if constexpr (kVec == 4) {
    const float4 v = __ldg(as_float4(p));
    return {{v.x, v.y, v.z, v.w}};
  } else {
    return {{__ldg(p)}};
  }
}

// A block keeps a tile of w in shared memory and walks over sequences. Each warp reduces a segment
// of time to a map x -> gain * x + offset, with one state per lane, while the tile is in flight.
template <int kVec>
__global__ void __launch_bounds__(kThreads, 4) scan_fwd_kernel(wc_scan_fwd_args p) {
  constexpr int kPitch = kMaxState + kVec;  // Padded, so a thread per row has no bank conflicts.
  __shared__ __align__(16) float tile[kThreads * kPitch];
  __shared__ __align__(16) float last[kMaxState];
  __shared__ float2 maps[kWarps][kMaxState];

  const int tid = threadIdx.x;
  const int lane = tid % 32;
  const int warp = tid / 32;
  const int state = static_cast<int>(p.state);
  const int steps = static_cast<int>(p.steps);
  const int segment = (steps + kWarps - 1) / kWarps;
  const int begin = warp * segment;
  const int length = lane < state ? min(segment, steps - begin) : 0;

  for (int64_t first = int64_t{blockIdx.y} * kThreads; first < p.hidden;
       first += int64_t{gridDim.y} * kThreads) {
    const int rows = p.hidden - first < kThreads ? static_cast<int>(p.hidden - first) : kThreads;
    for (int e = tid * kVec; e < rows * state; e += kThreads * kVec) {
      __pipeline_memcpy_async(tile + e / state * kPitch + e % state, p.w + first * state + e,
                              sizeof(Pack<kVec>));
    }
    __pipeline_commit();

    for (int64_t i = blockIdx.x; i < p.n; i += gridDim.x) {
      const int64_t start = (i * steps + begin) * state + lane;
      float a[kSegment];
      float b[kSegment];
#pragma unroll
      for (int t = 0; t < kSegment; ++t) {
        a[t] = t < length ? __ldg(p.a + start + t * state) : 0.0f;
        b[t] = t < length ? __ldg(p.b + start + t * state) : 0.0f;
      }
      float gain = 1.0f;
      float offset = 0.0f;
#pragma unroll
      for (int t = 0; t < kSegment; ++t) {
        if (t < length) {
          const float gate = sigmoid(a[t]);
          gain *= gate;
          offset = fmaf(gate, offset, b[t]);
        }
      }
      maps[warp][lane] = make_float2(gain, offset);
      __syncthreads();

      if (warp == 0) {
        float x = maps[0][lane].y;
#pragma unroll
        for (int k = 1; k < kWarps; ++k) x = fmaf(maps[k][lane].x, x, maps[k][lane].y);
        last[lane] = x;
      }
      __pipeline_wait_prior(0);
      __syncthreads();

      if (tid < rows) {
        const int64_t at = i * p.hidden + first + tid;
        float sum[4] = {__ldcs(p.residual + at), 0.0f, 0.0f, 0.0f};
#pragma unroll
        for (int s = 0; s < kMaxState; s += kVec) {
          if (s < state) {
            const auto w = *reinterpret_cast<const Pack<kVec>*>(tile + tid * kPitch + s);
            const auto x = *reinterpret_cast<const Pack<kVec>*>(last + s);
#pragma unroll
            for (int k = 0; k < kVec; ++k) {
              sum[(s + k) % 4] = fmaf(w.at[k], x.at[k], sum[(s + k) % 4]);
            }
          }
        }
        p.y[at] = (sum[0] + sum[1]) + (sum[2] + sum[3]);
      }
    }
    __syncthreads();  // The next tile overwrites this one.
  }
}

// A team of 2^shift lanes holds one channel's state. Each thread takes several channels of one
// stream, which reuses its gates and keeps more loads in flight.
template <int kVec>
__global__ void __launch_bounds__(kThreads, 4) scan_step_kernel(wc_scan_step_args p, int shift) {
  const int lanes = 1 << shift;
  const int teams = kThreads >> shift;
  const int s = (threadIdx.x & (lanes - 1)) * kVec;
  const bool has_state = s < p.state;
  const int64_t per_block = teams * kRowsInFlight;

  for (int64_t i = blockIdx.y; i < p.n; i += gridDim.y) {
    float gate[kVec] = {};
    float input[kVec] = {};
    if (has_state) {
#pragma unroll
      for (int k = 0; k < kVec; ++k) {
        gate[k] = sigmoid(__ldg(p.a + i * p.state + s + k));
        input[k] = __ldg(p.b + i * p.state + s + k);
      }
    }
    for (int64_t base = blockIdx.x * per_block; base < p.hidden; base += gridDim.x * per_block) {
      const int64_t first = base + (threadIdx.x >> shift);
      const auto state_of = [&](int64_t j) {
        return reinterpret_cast<Pack<kVec>*>(p.x + (i * p.hidden + j) * p.state + s);
      };
      Pack<kVec> x[kRowsInFlight] = {};
#pragma unroll
      for (int r = 0; r < kRowsInFlight; ++r) {
        const int64_t j = first + r * teams;
        if (has_state && j < p.hidden) x[r] = *state_of(j);
      }
#pragma unroll
      for (int r = 0; r < kRowsInFlight; ++r) {
        const int64_t j = first + r * teams;
        float sum = 0.0f;
        if (has_state && j < p.hidden) {
          const Pack<kVec> w = load_readonly<kVec>(p.w + j * p.state + s);
#pragma unroll
          for (int k = 0; k < kVec; ++k) {
            x[r].at[k] = fmaf(gate[k], x[r].at[k], input[k]);
            sum = fmaf(w.at[k], x[r].at[k], sum);
          }
          *state_of(j) = x[r];
        }
        sum = warp_sum(sum, lanes);
        if (s == 0 && j < p.hidden) {
          p.y[i * p.hidden + j] = __ldg(p.residual + i * p.hidden + j) + sum;
        }
      }
    }
  }
}

template <int kVec>
cudaError_t launch_step(const wc_scan_step_args& p, cudaStream_t stream) {
  const int shift = team_shift(p.state / kVec);
  const int64_t tiles = ceil_div(p.hidden, (kThreads >> shift) * kRowsInFlight);
  return launch_2d<scan_step_kernel<kVec>>(tiles, p.n, stream, p, shift);
}

template <class Args>
bool valid_readout(const Args& p) {
  return is_tensor(p.w, {p.hidden, p.state}) && is_tensor(p.residual, {p.n, p.hidden}) &&
         is_tensor(p.y, {p.n, p.hidden});
}

}  // namespace

extern "C" cudaError_t wc_scan_fwd(const wc_scan_fwd_args* args, void*, cudaStream_t stream) {
  if (!args) return cudaErrorInvalidValue;
  const auto& p = *args;
  if (!is_tensor(p.a, {p.n, p.steps, p.state}) || !is_tensor(p.b, {p.n, p.steps, p.state}) ||
      !valid_readout(p)) {
    return cudaErrorInvalidValue;
  }
  if (p.n == 0 || p.hidden == 0) return cudaSuccess;
  if (p.steps > kMaxSteps || p.state > kMaxState) return cudaErrorNotSupported;
  const int64_t tiles = ceil_div(p.hidden, kThreads);
  return p.state % 4 == 0 && aligned(16, p.w)
             ? launch_2d<scan_fwd_kernel<4>>(p.n, tiles, stream, p)
             : launch_2d<scan_fwd_kernel<1>>(p.n, tiles, stream, p);
}

extern "C" cudaError_t wc_scan_step(const wc_scan_step_args* args, void*, cudaStream_t stream) {
  if (!args) return cudaErrorInvalidValue;
  const auto& p = *args;
  if (!is_tensor(p.a, {p.n, p.state}) || !is_tensor(p.b, {p.n, p.state}) ||
      !is_tensor(p.x, {p.n, p.hidden, p.state}) || !valid_readout(p)) {
    return cudaErrorInvalidValue;
  }
  if (p.n == 0 || p.hidden == 0) return cudaSuccess;
  if (p.state > kMaxState) return cudaErrorNotSupported;
  return p.state % 4 == 0 && aligned(16, p.w, p.x) ? launch_step<4>(p, stream)
                                                   : launch_step<1>(p, stream);
}
