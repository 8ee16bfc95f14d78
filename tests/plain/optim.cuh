#pragma once

#include "tests/plain/reduce.cuh"

namespace plain {

/// What the three optimisers take from different places.
struct StepSettings {
  float step, lr, grad_scale, weight_decay;
};

struct Moments {
  float m, v;
};

/// Advances both moments of element k, and returns them without their bias.
template <typename Args>
__device__ Moments advance_moments(const Args& p, int64_t k, const StepSettings& settings) {
  const float g = p.grad[k] * settings.grad_scale;
  const float m = p.m[k] = blend(p.m[k], g, 1.0f - p.beta1);
  const float v = p.v[k] = blend(p.v[k], square(g), 1.0f - p.beta2);
  return {m * reciprocal(1.0f - powf(p.beta1, settings.step)),
          v * reciprocal(1.0f - powf(p.beta2, settings.step))};
}

__device__ inline float descend(float param, float direction, const StepSettings& settings) {
  return param * (1.0f - settings.lr * settings.weight_decay) - settings.lr * direction;
}

/// Advances the moments of element k, and returns its new parameter.
template <typename Args>
__device__ float adamw(const Args& p, int64_t k, const StepSettings& settings) {
  const Moments unbiased = advance_moments(p, k, settings);
  return descend(p.param[k], unbiased.m * reciprocal(sqrtf(unbiased.v) + p.epsilon), settings);
}

__device__ inline StepSettings settings_of(const wc_adamw_step_args& p) {
  return {static_cast<float>(p.step), p.lr, p.grad_scale, p.weight_decay};
}

/// Updates element k, and tells whether the clamp changed it.
__device__ inline bool clipped_update(const wc_clipped_adam_step_args& p, int64_t k) {
  if (!isfinite(p.grad[k]) || !isfinite(*p.norm)) {
    if (p.nonfinite != nullptr) atomicExch(p.nonfinite, 1);
    return false;
  }
  const float scale = *p.clip > 0 && *p.norm > *p.clip ? *p.clip * reciprocal(*p.norm) : 1.0f;
  const float decay = p.decay_mask == nullptr ? p.weight_decay : p.weight_decay * p.decay_mask[k];
  float param = adamw(p, k, {static_cast<float>(*p.step), *p.lr, scale, decay});
  if (k < p.l1_count) param = copysignf(at_least(fabsf(param) - *p.lr * p.l1, 0.0f), param);
  const bool clamps = p.param_max > 0 && fabsf(param) > p.param_max;
  p.param[k] = clamps ? copysignf(p.param_max, param) : param;
  return clamps;
}

}  // namespace plain
