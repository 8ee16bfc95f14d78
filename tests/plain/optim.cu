#include "tests/plain/optim.cuh"

namespace plain {
namespace {

template <typename Args>
Inspection inspect_adam(const Args& p, bool others_valid, bool others_present) {
  return {.valid = others_valid && natural(p.count) && p.beta1 >= 0 && p.beta1 < 1 &&
                   p.beta2 >= 0 && p.beta2 < 1,
          .present = others_present && given(p.grad, p.count) && given(p.param, p.count) &&
                     given(p.m, p.count) && given(p.v, p.count)};
}

}  // namespace

Inspection inspect(const wc_adamw_step_args& p) { return inspect_adam(p, p.step >= 1, true); }

void run(const wc_adamw_step_args& p, float*, cudaStream_t stream) {
  for_each(p.count, stream,
           [=] __device__(int64_t k) { p.param[k] = adamw(p, k, settings_of(p)); });
}

Inspection inspect(const wc_adamw_step_device_args& p) {
  return inspect_adam(p, true, given(p.grad_scale) && given(p.step));
}

void run(const wc_adamw_step_device_args& p, float*, cudaStream_t stream) {
  for_each(p.count, stream, [=] __device__(int64_t k) {
    p.param[k] = adamw(p, k, {static_cast<float>(*p.step), p.lr, *p.grad_scale, p.weight_decay});
  });
}

Inspection inspect(const wc_step_increment_args& p) {
  return {.valid = true, .present = given(p.step)};
}

void run(const wc_step_increment_args& p, float*, cudaStream_t stream) {
  for_each(1, stream, [=] __device__(int64_t) { *p.step = static_cast<uint32_t>(*p.step) + 1; });
}

Inspection inspect(const wc_grad_norm_args& p) {
  return {.valid = natural(p.count),
          .present = given(p.grad, p.count) && given(p.norm),
          .scratch_floats = elements(chunk_count(p.count))};
}

void run(const wc_grad_norm_args& p, float* scratch, cudaStream_t stream) {
  sum_squares_by_chunk(p.grad, p.count, scratch, stream);
  for_each(1, stream,
           [=] __device__(int64_t) { *p.norm = sqrtf(sum_of(scratch, chunk_count(p.count))); });
}

Inspection inspect(const wc_clipped_adam_step_args& p) {
  return inspect_adam(p, natural(p.l1_count) && p.l1_count <= p.count,
                      given(p.norm) && given(p.lr) && given(p.clip) && given(p.step));
}

void run(const wc_clipped_adam_step_args& p, float*, cudaStream_t stream) {
  for_each(p.count, stream, [=] __device__(int64_t k) {
    if (clipped_update(p, k) && p.clamped != nullptr) atomicAdd(p.clamped, 1);
  });
}

}  // namespace plain
