// AdamW and its variants, with one thread per parameter.
#include "common.cuh"

using namespace textbook;

namespace {

// Updates the two moments and returns the new parameter.
__device__ float adamw(float param, float g, float& m, float& v, float step, float lr, float beta1,
                       float beta2, float epsilon, float weight_decay) {
  m = beta1 * m + (1.0f - beta1) * g;
  v = beta2 * v + (1.0f - beta2) * g * g;
  float m_hat = m / (1.0f - powf(beta1, step));
  float v_hat = v / (1.0f - powf(beta2, step));
  return param * (1.0f - lr * weight_decay) - lr * m_hat / (sqrtf(v_hat) + epsilon);
}

__global__ void adamw_kernel(wc_adamw_step_args a) {
  auto step = static_cast<float>(a.step);
  for (int64_t i = thread_index(); i < a.count; i += thread_count()) {
    float g = a.grad[i] * a.grad_scale;
    a.param[i] = adamw(a.param[i], g, a.m[i], a.v[i], step, a.lr, a.beta1, a.beta2, a.epsilon,
                       a.weight_decay);
  }
}

__global__ void adamw_device_kernel(wc_adamw_step_device_args a) {
  auto step = static_cast<float>(*a.step);
  float grad_scale = *a.grad_scale;
  for (int64_t i = thread_index(); i < a.count; i += thread_count()) {
    float g = a.grad[i] * grad_scale;
    a.param[i] = adamw(a.param[i], g, a.m[i], a.v[i], step, a.lr, a.beta1, a.beta2, a.epsilon,
                       a.weight_decay);
  }
}

// Unsigned, because signed overflow is undefined.
__global__ void step_increment_kernel(int32_t* step) {
  *step = static_cast<int32_t>(static_cast<uint32_t>(*step) + 1u);
}

__global__ void clipped_adam_kernel(wc_clipped_adam_step_args a) {
  auto step = static_cast<float>(*a.step);
  float norm = *a.norm;
  float lr = *a.lr;
  float clip = *a.clip;
  float grad_scale = clip > 0.0f && norm > clip ? clip / norm : 1.0f;

  for (int64_t i = thread_index(); i < a.count; i += thread_count()) {
    float grad = a.grad[i];
    if (!isfinite(grad) || !isfinite(norm)) {
      if (a.nonfinite) atomicExch(a.nonfinite, 1);
      continue;
    }

    float decay = a.decay_mask ? a.weight_decay * a.decay_mask[i] : a.weight_decay;
    float p = adamw(a.param[i], grad * grad_scale, a.m[i], a.v[i], step, lr, a.beta1, a.beta2,
                    a.epsilon, decay);

    // Both stages compare, because fmaxf and fminf would hide a NaN.
    if (i < a.l1_count) {
      float magnitude = fabsf(p) - lr * a.l1;
      p = magnitude < 0.0f ? 0.0f : copysignf(magnitude, p);
    }
    if (a.param_max > 0.0f && fabsf(p) > a.param_max) {
      p = copysignf(a.param_max, p);
      if (a.clamped) atomicAdd(a.clamped, 1);
    }
    a.param[i] = p;
  }
}

bool beta_ok(float beta) { return beta >= 0.0f && beta < 1.0f; }

// The checks that the three optimisers share.
template <typename Args>
bool adam_ok(const Args* a) {
  return a && tensor_ok(a->grad, {a->count}) && tensor_ok(a->param, {a->count}) &&
         tensor_ok(a->m, {a->count}) && tensor_ok(a->v, {a->count}) && beta_ok(a->beta1) &&
         beta_ok(a->beta2);
}

}  // namespace

extern "C" cudaError_t wc_adamw_step(const wc_adamw_step_args* a, void*, cudaStream_t stream) {
  if (!adam_ok(a) || a->step < 1) return cudaErrorInvalidValue;
  if (a->count == 0) return cudaSuccess;

  adamw_kernel<<<blocks_for(a->count), kThreads, 0, stream>>>(*a);
  return cudaGetLastError();
}

extern "C" cudaError_t wc_adamw_step_device(const wc_adamw_step_device_args* a, void*,
                                            cudaStream_t stream) {
  if (!adam_ok(a) || !a->grad_scale || !a->step) return cudaErrorInvalidValue;
  if (a->count == 0) return cudaSuccess;

  adamw_device_kernel<<<blocks_for(a->count), kThreads, 0, stream>>>(*a);
  return cudaGetLastError();
}

extern "C" cudaError_t wc_step_increment(const wc_step_increment_args* a, void*,
                                         cudaStream_t stream) {
  if (!a || !a->step) return cudaErrorInvalidValue;

  step_increment_kernel<<<1, 1, 0, stream>>>(a->step);
  return cudaGetLastError();
}

extern "C" cudaError_t wc_clipped_adam_step(const wc_clipped_adam_step_args* a, void*,
                                            cudaStream_t stream) {
  if (!adam_ok(a) || !a->norm || !a->lr || !a->clip || !a->step) return cudaErrorInvalidValue;
  if (a->l1_count < 0 || a->l1_count > a->count) return cudaErrorInvalidValue;
  if (a->count == 0) return cudaSuccess;

  clipped_adam_kernel<<<blocks_for(a->count), kThreads, 0, stream>>>(*a);
  return cudaGetLastError();
}
