// The optimisers and the market operators, all bound by memory bandwidth.
#include "common.cuh"

namespace {

using namespace tuned;

// ---- optim ----

// What is left of the step once everything common to the elements is folded.
struct Adam {
  float beta1, beta2, rest1, rest2, epsilon;
  float grad_scale, step_size, inv_correction2;

  __device__ __forceinline__ void apply(float grad, float decay, float& p, float& m,
                                        float& v) const {
    const float g = grad * grad_scale;
    m = fmaf(beta1, m, rest1 * g);
    v = fmaf(rest2 * g, g, beta2 * v);
    const float inv_denominator = __frcp_rn(sqrtf(v * inv_correction2) + epsilon);
    p = fmaf(-step_size, m * inv_denominator, p * decay);
  }
};

template <class Args>
__host__ __device__ Adam fold(const Args& a, float grad_scale, float step_size,
                              float inv_correction2) {
  return {a.beta1,   a.beta2,    1.0f - a.beta1, 1.0f - a.beta2,
          a.epsilon, grad_scale, step_size,      inv_correction2};
}

template <class Args>
__device__ __forceinline__ Adam fold_on_device(const Args& a, float lr, float grad_scale) {
  const auto step = static_cast<float>(__ldg(a.step));
  return fold(a, grad_scale, lr * __frcp_rn(1.0f - powf(a.beta1, step)),
              __frcp_rn(1.0f - powf(a.beta2, step)));
}

template <class Args>
bool valid_adam(const Args* a) {
  return a && is_tensor(a->grad, {a->count}) && is_tensor(a->param, {a->count}) &&
         is_tensor(a->m, {a->count}) && is_tensor(a->v, {a->count}) && a->beta1 >= 0.0f &&
         a->beta1 < 1.0f && a->beta2 >= 0.0f && a->beta2 < 1.0f;
}

// Calls update(index, grad, mask, param, m, v) on every element. Only param is read again soon, so
// the other tensors stream past the cache.
template <class Update>
__device__ __forceinline__ void update_all(const Peeled& range, const float* __restrict__ grad,
                                           const float* __restrict__ mask,
                                           float* __restrict__ param, float* __restrict__ m,
                                           float* __restrict__ v, Update update) {
  for_each<4>(
      range,
      [&](int64_t i) {
        const float4 g4 = __ldcs(as_float4(grad + i));
        const float4 k4 = mask ? __ldcs(as_float4(mask + i)) : float4{1.0f, 1.0f, 1.0f, 1.0f};
        float4 p4 = *as_float4(param + i);
        float4 m4 = __ldcs(as_float4(m + i));
        float4 v4 = __ldcs(as_float4(v + i));
        update(i, g4.x, k4.x, p4.x, m4.x, v4.x);
        update(i + 1, g4.y, k4.y, p4.y, m4.y, v4.y);
        update(i + 2, g4.z, k4.z, p4.z, m4.z, v4.z);
        update(i + 3, g4.w, k4.w, p4.w, m4.w, v4.w);
        *as_float4(param + i) = p4;
        __stcs(as_float4(m + i), m4);
        __stcs(as_float4(v + i), v4);
      },
      [&](int64_t i) {
        float p1 = param[i];
        float m1 = __ldcs(m + i);
        float v1 = __ldcs(v + i);
        update(i, __ldcs(grad + i), mask ? __ldcs(mask + i) : 1.0f, p1, m1, v1);
        param[i] = p1;
        __stcs(m + i, m1);
        __stcs(v + i, v1);
      });
}

__global__ void __launch_bounds__(kThreads, 4)
    adamw_kernel(wc_adamw_step_args a, Peeled range, Adam adam, float decay) {
  update_all(range, a.grad, nullptr, a.param, a.m, a.v,
             [&](int64_t, float g, float, float& p, float& m, float& v) {
               adam.apply(g, decay, p, m, v);
             });
}

__global__ void __launch_bounds__(kThreads, 4)
    adamw_device_kernel(wc_adamw_step_device_args a, Peeled range, float decay) {
  const Adam adam = fold_on_device(a, a.lr, __ldg(a.grad_scale));
  update_all(range, a.grad, nullptr, a.param, a.m, a.v,
             [&](int64_t, float g, float, float& p, float& m, float& v) {
               adam.apply(g, decay, p, m, v);
             });
}

__global__ void __launch_bounds__(1) increment_kernel(uint32_t* step) { ++*step; }

__global__ void __launch_bounds__(kThreads, 4)
    clipped_adam_kernel(wc_clipped_adam_step_args a, Peeled range, float limit) {
  const float norm = __ldg(a.norm);
  if (!isfinite(norm)) {
    if (a.nonfinite && grid_rank() == 0) *a.nonfinite = 1;
    return;
  }
  const float lr = __ldg(a.lr);
  const float clip = __ldg(a.clip);
  const Adam adam = fold_on_device(a, lr, clip > 0.0f && norm > clip ? clip / norm : 1.0f);
  const float decay_rate = lr * a.weight_decay;
  const float shrink = lr * a.l1;

  bool skipped = false;
  unsigned clamped = 0;
  update_all(range, a.grad, a.decay_mask, a.param, a.m, a.v,
             [&](int64_t i, float g, float mask, float& p, float& m, float& v) {
               if (!isfinite(g)) {
                 skipped = true;
                 return;
               }
               adam.apply(g, fmaf(-decay_rate, mask, 1.0f), p, m, v);
               // Comparisons, since fmaxf and fminf would swallow a NaN.
               if (i < a.l1_count) {
                 const float left = fabsf(p) - shrink;
                 p = copysignf(left < 0.0f ? 0.0f : left, p);
               }
               if (fabsf(p) > limit) {
                 p = copysignf(limit, p);
                 ++clamped;
               }
             });

  // At most one atomic per warp and flag.
  skipped = __any_sync(kAllLanes, skipped);
  clamped = __reduce_add_sync(kAllLanes, clamped);
  if (threadIdx.x % 32 == 0) {
    if (skipped && a.nonfinite) atomicExch(a.nonfinite, 1);
    if (clamped != 0 && a.clamped) atomicAdd(reinterpret_cast<unsigned*>(a.clamped), clamped);
  }
}

// ---- market ----

struct Trade {
  float confidence, pnl;
};

__device__ __forceinline__ Trade trade(float prob, float start, float end, float cost) {
  const float d = prob - 0.5f;
  return {fabsf(d), fmaf(d > 0.0f ? 1.0f : -1.0f, end - start, -cost)};
}

// A thread prices its samples once and then only stores. gridDim.y shares out the thresholds when
// the samples alone cannot fill the device.
__global__ void __launch_bounds__(kThreads) backtest_kernel(wc_backtest_pnl_args a, Peeled range) {
  for_each<4>(
      range,
      [&](int64_t i) {
        const float4 prob = __ldg(as_float4(a.probs + i));
        const float4 start = __ldg(as_float4(a.price_start + i));
        const float4 end = __ldg(as_float4(a.price_end + i));
        const Trade x = trade(prob.x, start.x, end.x, a.cost);
        const Trade y = trade(prob.y, start.y, end.y, a.cost);
        const Trade z = trade(prob.z, start.z, end.z, a.cost);
        const Trade w = trade(prob.w, start.w, end.w, a.cost);
#pragma unroll 4
        for (int64_t s = blockIdx.y; s < a.sweeps; s += gridDim.y) {
          const float bar = __ldg(a.thresholds + s);
          const int4 on = make_int4(x.confidence > bar, y.confidence > bar, z.confidence > bar,
                                    w.confidence > bar);
          const int64_t at = s * a.samples + i;
          __stcs(reinterpret_cast<int4*>(a.traded + at), on);
          __stcs(as_float4(a.pnl + at), make_float4(on.x ? x.pnl : 0.0f, on.y ? y.pnl : 0.0f,
                                                    on.z ? z.pnl : 0.0f, on.w ? w.pnl : 0.0f));
        }
      },
      [&](int64_t i) {
        const Trade x =
            trade(__ldg(a.probs + i), __ldg(a.price_start + i), __ldg(a.price_end + i), a.cost);
        for (int64_t s = blockIdx.y; s < a.sweeps; s += gridDim.y) {
          const int on = x.confidence > __ldg(a.thresholds + s);
          __stcs(a.traded + s * a.samples + i, on);
          __stcs(a.pnl + s * a.samples + i, on ? x.pnl : 0.0f);
        }
      });
}

__global__ void __launch_bounds__(kThreads) sign_label_kernel(wc_sign_label_args a, Peeled range) {
  constexpr int64_t kColumns = 6;
  constexpr int64_t kClose = 2;
  const float signal = __ldg(a.signals + a.horizon_slot);
  const int64_t horizon = __float2int_rn(fminf(fmaxf(signal, 1.0f), 240.0f));
  // A NaN horizon empties the range of bars that have a label.
  const int64_t end = isnan(signal) ? 0 : a.bar_count - horizon;
  const auto label = [&](int64_t t) -> int {
    if (t < 0 || t >= end) return -1;
    const float* close = a.bars + t * kColumns + kClose;
    return __ldg(close + horizon * kColumns) > __ldg(close);
  };
  for_each<4>(
      range,
      [&](int64_t i) {
        const int4 t = __ldcs(reinterpret_cast<const int4*>(a.bar_index + i));
        __stcs(reinterpret_cast<int4*>(a.labels + i),
               make_int4(label(t.x), label(t.y), label(t.z), label(t.w)));
      },
      [&](int64_t i) { __stcs(a.labels + i, label(__ldcs(a.bar_index + i))); });
}

}  // namespace

extern "C" cudaError_t wc_adamw_step(const wc_adamw_step_args* args, void*, cudaStream_t stream) {
  if (!valid_adam(args) || args->step < 1) return cudaErrorInvalidValue;
  const auto& a = *args;
  if (a.count == 0) return cudaSuccess;
  const auto correction = [&](double beta) {
    return 1.0 - std::pow(beta, static_cast<double>(a.step));
  };
  const Adam adam = fold(a, a.grad_scale, static_cast<float>(a.lr / correction(a.beta1)),
                         static_cast<float>(1.0 / correction(a.beta2)));
  const Peeled range = peel(a.count, a.grad, a.param, a.m, a.v);
  return launch<adamw_kernel>(range.blocks(), stream, a, range, adam,
                              fmaf(-a.lr, a.weight_decay, 1.0f));
}

extern "C" cudaError_t wc_adamw_step_device(const wc_adamw_step_device_args* args, void*,
                                            cudaStream_t stream) {
  if (!valid_adam(args) || !args->grad_scale || !args->step) return cudaErrorInvalidValue;
  const auto& a = *args;
  if (a.count == 0) return cudaSuccess;
  const Peeled range = peel(a.count, a.grad, a.param, a.m, a.v);
  return launch<adamw_device_kernel>(range.blocks(), stream, a, range,
                                     fmaf(-a.lr, a.weight_decay, 1.0f));
}

extern "C" cudaError_t wc_step_increment(const wc_step_increment_args* args, void*,
                                         cudaStream_t stream) {
  if (!args || !args->step) return cudaErrorInvalidValue;
  increment_kernel<<<1, 1, 0, stream>>>(reinterpret_cast<uint32_t*>(args->step));
  return cudaGetLastError();
}

extern "C" cudaError_t wc_clipped_adam_step(const wc_clipped_adam_step_args* args, void*,
                                            cudaStream_t stream) {
  if (!valid_adam(args)) return cudaErrorInvalidValue;
  const auto& a = *args;
  if (!a.norm || !a.lr || !a.clip || !a.step || a.l1_count < 0 || a.l1_count > a.count) {
    return cudaErrorInvalidValue;
  }
  if (a.count == 0) return cudaSuccess;
  const Peeled range = peel(a.count, a.grad, a.decay_mask, a.param, a.m, a.v);
  return launch<clipped_adam_kernel>(range.blocks(), stream, a, range,
                                     a.param_max > 0.0f ? a.param_max : INFINITY);
}

extern "C" cudaError_t wc_backtest_pnl(const wc_backtest_pnl_args* args, void*,
                                       cudaStream_t stream) {
  if (!args) return cudaErrorInvalidValue;
  const auto& a = *args;
  if (!is_tensor(a.probs, {a.samples}) || !is_tensor(a.price_start, {a.samples}) ||
      !is_tensor(a.price_end, {a.samples}) || !is_tensor(a.thresholds, {a.sweeps}) ||
      !is_tensor(a.pnl, {a.sweeps, a.samples}) || !is_tensor(a.traded, {a.sweeps, a.samples})) {
    return cudaErrorInvalidValue;
  }
  if (a.samples == 0 || a.sweeps == 0) return cudaSuccess;
  // One peel serves all output rows only if they start at the same offset within 16 bytes.
  const Peeled range = a.samples % 4 == 0
                           ? peel(a.samples, a.probs, a.price_start, a.price_end, a.pnl, a.traded)
                           : Peeled{a.samples, 0, a.samples};
  return launch_2d<backtest_kernel>(range.blocks(), a.sweeps, stream, a, range);
}

extern "C" cudaError_t wc_sign_label(const wc_sign_label_args* args, void*, cudaStream_t stream) {
  if (!args) return cudaErrorInvalidValue;
  const auto& a = *args;
  if (!is_tensor(a.bars, {a.bar_count, 6}) || !is_tensor(a.bar_index, {a.count}) ||
      !is_tensor(a.signals, {a.slots}) || !is_tensor(a.labels, {a.count}) || a.horizon_slot < 0 ||
      a.horizon_slot >= a.slots) {
    return cudaErrorInvalidValue;
  }
  if (a.count == 0) return cudaSuccess;
  const Peeled range = peel(a.count, a.bar_index, a.labels);
  return launch<sign_label_kernel>(range.blocks(), stream, a, range);
}
