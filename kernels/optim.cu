#include "activations.cuh"
#include "collectives.cuh"
#include "operator.cuh"
#include "pack.cuh"
#include "reduce.cuh"

namespace warpcheck::kernels {
namespace {

/// The tensors that every optimiser walks.
struct AdamTensors {
  const float* grad;
  float* param;
  float* m;
  float* v;
  int64_t count;
  int64_t packed;  ///< How many of them the alignment lets move in packs.
};

/// One element of them.
struct AdamElement {
  float grad;
  float& param;
  float& m;
  float& v;
};

/// 1 / (1 - beta^step). In float32 the subtraction would cancel most of the power's digits.
__host__ __device__ float bias_correction(float beta, int64_t step) {
  double power = 1.0;
  double square = beta;
  for (auto left = static_cast<uint64_t>(greater(step, 0)); left != 0; left /= 2) {
    if (left % 2 == 1) power *= square;
    square *= square;
  }
  return 1.0f / static_cast<float>(1.0 - power);
}

/// What one AdamW step holds the same for every element.
struct AdamRule {
  float lr;
  float beta1;
  float beta2;
  float epsilon;
  float grad_scale;
  float correction1;
  float correction2;

  template <typename Args>
  __host__ __device__ static AdamRule of(const Args& p, float lr, float grad_scale, int64_t step) {
    return {.lr = lr,
            .beta1 = p.beta1,
            .beta2 = p.beta2,
            .epsilon = p.epsilon,
            .grad_scale = grad_scale,
            .correction1 = bias_correction(p.beta1, step),
            .correction2 = bias_correction(p.beta2, step)};
  }

  __device__ void apply(const AdamElement& e, float weight_decay) const {
    const float g = e.grad * grad_scale;
    e.m = beta1 * e.m + (1.0f - beta1) * g;
    e.v = beta2 * e.v + (1.0f - beta2) * (g * g);
    const float update = e.m * correction1 / (sqrtf(e.v * correction2) + epsilon);
    e.param = e.param * (1.0f - lr * weight_decay) - lr * update;
  }
};

/// Has one thread work out the rule for its block: float64 is slow on most devices.
template <typename MakeRule>
__device__ AdamRule share_rule(MakeRule make_rule) {
  __shared__ AdamRule rule;
  if (threadIdx.x == 0) rule = make_rule();
  __syncthreads();
  return rule;
}

/// Calls update(index, element, mask[index]) for the pack at `first`. A null mask is all ones.
template <int kWidth, typename Update>
__device__ void update_pack(const AdamTensors& t, const float* mask, int64_t first, Update update) {
  const auto grad = load_pack<kWidth>(t.grad + first);
  auto param = load_pack<kWidth>(t.param + first);
  auto m = load_pack<kWidth>(t.m + first);
  auto v = load_pack<kWidth>(t.v + first);
  Pack<float, kWidth> masks{};
  if (mask != nullptr) masks = load_pack<kWidth>(mask + first);
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    update(first + e, AdamElement{grad[e], param[e], m[e], v[e]},
           mask != nullptr ? masks[e] : 1.0f);
  }
  store_pack(t.param + first, param);
  store_pack(t.m + first, m);
  store_pack(t.v + first, v);
}

/// Updates every element: in packs as far as the alignment allows, then one by one.
template <typename Update>
__device__ void update_all(const AdamTensors& t, const float* mask, Update update) {
#pragma unroll 1
  for (int64_t k = grid_thread() * 4; k < t.packed; k += grid_threads() * 4) {
    update_pack<4>(t, mask, k, update);
  }
#pragma unroll 1
  for (int64_t k = t.packed + grid_thread(); k < t.count; k += grid_threads()) {
    update_pack<1>(t, mask, k, update);
  }
}

__device__ void adamw_all(const AdamTensors& t, const AdamRule& rule, float weight_decay) {
  update_all(t, nullptr,
             [&](int64_t, const AdamElement& e, float) { rule.apply(e, weight_decay); });
}

/// One AdamW step.
///
/// Layout:    any alignment; 16-byte accesses when all four tensors allow them.
/// Launch:    any grid.
/// Numerics:  the bias corrections come from float64 powers, and multiply as reciprocals.
/// Reference: reference::adamw_step
__global__ void adamw_step(AdamTensors tensors, AdamRule rule, float weight_decay) {
  adamw_all(tensors, rule, weight_decay);
}

/// adamw_step with the step and the gradient's scale read from device memory.
///
/// Threads:   all reach the barrier.
/// Reference: reference::adamw_step_device
__global__ void adamw_step_device(AdamTensors tensors, wc_adamw_step_device_args p) {
  const AdamRule rule = share_rule([&] { return AdamRule::of(p, p.lr, *p.grad_scale, *p.step); });
  adamw_all(tensors, rule, p.weight_decay);
}

/// AdamW on a clipped gradient, then an L1 shrink of the first l1_count, then a clamp.
///
/// Launch:    any grid of power-of-two blocks.
/// Threads:   all reach the barriers. The two counters take integer atomics, whose order cannot
///            show.
/// Edges:     an element whose gradient or `norm` is not finite keeps its bits and sets the flag.
/// Reference: reference::clipped_adam_step
__global__ void clipped_adam_step(AdamTensors tensors, wc_clipped_adam_step_args p) {
  const float norm = *p.norm;
  const AdamRule rule = share_rule([&] {
    const float clip = *p.clip;
    return AdamRule::of(p, *p.lr, clip > 0.0f && norm > clip ? clip / norm : 1.0f, *p.step);
  });
  bool skipped = false;
  uint32_t clamped = 0;
  update_all(tensors, p.decay_mask, [&](int64_t index, const AdamElement& e, float mask) {
    if (!isfinite(e.grad) || !isfinite(norm)) {
      skipped = true;
      return;
    }
    rule.apply(e, p.weight_decay * mask);
    if (index < p.l1_count) {
      e.param = copysignf(at_least(fabsf(e.param) - rule.lr * p.l1, 0.0f), e.param);
    }
    if (p.param_max > 0.0f && fabsf(e.param) > p.param_max) {
      e.param = copysignf(p.param_max, e.param);
      ++clamped;
    }
  });
  clamped = block_sum(clamped);
  skipped = __syncthreads_or(skipped) != 0;
  if (threadIdx.x != 0) return;
  if (skipped && p.nonfinite != nullptr) atomicExch(p.nonfinite, 1);
  if (clamped != 0 && p.clamped != nullptr) atomicAdd(p.clamped, static_cast<int32_t>(clamped));
}

/// Raises *step by 1 modulo 2^32.
///
/// Launch:    one thread.
/// Reference: reference::step_increment
__global__ void step_increment(int32_t* step) {
  *step = static_cast<int32_t>(static_cast<uint32_t>(*step) + 1U);
}

/// *norm = sqrt(*squares).
///
/// Launch:    one thread.
/// Reference: reference::grad_norm
__global__ void take_root(const float* squares, float* norm) { *norm = sqrtf(*squares); }

template <typename Args>
Validation validate_adam(const Args& p) {
  return Validation()
      .require(p.beta1 >= 0.0f && p.beta1 < 1.0f && p.beta2 >= 0.0f && p.beta2 < 1.0f)
      .tensors(Pointers{p.grad, p.param, p.m, p.v}, Shape{p.count});
}

template <typename Args>
AdamTensors adam_tensors(const Args& p, const float* mask = nullptr) {
  const int64_t packed = pack_aligned(p.grad, p.param, p.m, p.v, mask) ? p.count / 4 * 4 : 0;
  return {.grad = p.grad, .param = p.param, .m = p.m, .v = p.v, .count = p.count, .packed = packed};
}

// A block that reads its rule from device memory takes more elements, to spread that wait.
constexpr int64_t kElementsWithHostRule = 4;
constexpr int64_t kElementsWithDeviceRule = 16;

Validation validate(const wc_adamw_step_args& p) { return validate_adam(p).require(p.step >= 1); }

void enqueue(Queue& queue, const wc_adamw_step_args& p) {
  queue.launch(adamw_step, grid_for(ceil_div(p.count, kElementsWithHostRule)), adam_tensors(p),
               AdamRule::of(p, p.lr, p.grad_scale, p.step), p.weight_decay);
}

Validation validate(const wc_adamw_step_device_args& p) {
  return validate_adam(p).tensors({p.grad_scale, p.step}, {1});
}

void enqueue(Queue& queue, const wc_adamw_step_device_args& p) {
  queue.launch(adamw_step_device, grid_for(ceil_div(p.count, kElementsWithDeviceRule)),
               adam_tensors(p), p);
}

Validation validate(const wc_clipped_adam_step_args& p) {
  return validate_adam(p)
      .require(p.l1_count >= 0 && p.l1_count <= p.count)
      .tensors({p.norm, p.lr, p.clip, p.step}, {1});
}

void enqueue(Queue& queue, const wc_clipped_adam_step_args& p) {
  queue.launch(clipped_adam_step, grid_for(ceil_div(p.count, kElementsWithDeviceRule)),
               adam_tensors(p, p.decay_mask), p);
}

Validation validate(const wc_step_increment_args& p) { return Validation().tensors({p.step}, {1}); }

void enqueue(Queue& queue, const wc_step_increment_args& p) {
  queue.launch(step_increment, kOneThread, p.step);
}

Validation validate(const wc_grad_norm_args& p) {
  return Validation().tensors({p.grad}, {p.count}).tensors({p.norm}, {1});
}

void enqueue(Queue& queue, const wc_grad_norm_args& p) {
  auto* squares = queue.scratch<float>(1);
  enqueue_row_sum_squares(queue, p.grad, squares, 1, p.count);
  queue.launch(take_root, kOneThread, squares, p.norm);
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(adamw_step)
WC_DEFINE_OPERATOR(adamw_step_device)
WC_DEFINE_OPERATOR(step_increment)
WC_DEFINE_OPERATOR(grad_norm)
WC_DEFINE_OPERATOR(clipped_adam_step)
