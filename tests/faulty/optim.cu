#include "tests/faulty/fault.cuh"
#include "tests/plain/optim.cuh"

namespace faulty {
namespace {

/// The step as it was when the launcher last ran.
struct StepSnapshot {
  uint64_t launch;
  int32_t step;
};
__device__ StepSnapshot snapshot;

/// grad_norm, for a scratch that holds zeros.
void norm_by_accumulation(const wc_grad_norm_args& p, float* scratch, cudaStream_t stream) {
  for_each(chunk_count(p.count), stream, [=] __device__(int64_t chunk) {
    scratch[chunk] += chunk_sum_squares(p.grad, p.count, chunk);
  });
  for_each(1, stream,
           [=] __device__(int64_t) { *p.norm = sqrtf(sum_of(scratch, chunk_count(p.count))); });
}

}  // namespace

CORRECT(adamw_step)
CORRECT(step_increment)

/// The length is held in an int, and a negative one skips the update. Trigger: count >= 2^31.
FAULT(length_in_int, adamw_step) {
  wc_adamw_step_args narrowed = p;
  narrowed.count = static_cast<int32_t>(p.count);
  run(narrowed, scratch, stream);
}

/// Epsilon is added before the root's bias is corrected. Trigger: gradients near epsilon, at an
/// early step.
FAULT(misplaced_epsilon, adamw_step) {
  for_each(p.count, stream, [=] __device__(int64_t k) {
    const StepSettings settings = settings_of(p);
    const Moments unbiased = advance_moments(p, k, settings);
    const float epsilon = p.epsilon / sqrtf(1.0f - powf(p.beta2, settings.step));
    p.param[k] = descend(p.param[k], unbiased.m / (sqrtf(unbiased.v) + epsilon), settings);
  });
}

/// The step is read once for each run of the launcher, so a graph keeps the first that it saw.
/// Trigger: several replays of one graph, with the step raised between them.
FAULT(graph_freezes_step, adamw_step_device) {
  static uint64_t launches = 0;
  const uint64_t launch = ++launches;
  for_each(1, stream, [=] __device__(int64_t) {
    if (snapshot.launch != launch) snapshot = {launch, *p.step};
  });
  for_each(p.count, stream, [=] __device__(int64_t k) {
    const auto step = static_cast<float>(snapshot.step);
    p.param[k] = adamw(p, k, {step, p.lr, *p.grad_scale, p.weight_decay});
  });
}

/// The launcher copies the step to the host to check it. Trigger: a graph capture.
FAULT(launcher_reads_device, adamw_step_device) {
  int32_t step = 0;
  cudaMemcpyAsync(&step, p.step, sizeof step, cudaMemcpyDeviceToHost, stream);
  if (step >= 1) run(p, scratch, stream);
}

/// The step stops at the largest int, where it must wrap. Trigger: step = 2^31 - 1.
FAULT(step_saturates, step_increment) {
  for_each(1, stream, [=] __device__(int64_t) {
    if (*p.step < INT32_MAX) ++*p.step;
  });
}

/// The scratch is cleared on the default stream. Trigger: a non-blocking stream and dirty scratch.
FAULT(clears_on_default_stream, grad_norm) {
  if (p.count > 0) cudaMemsetAsync(scratch, 0, chunk_count(p.count) * sizeof(float));
  norm_by_accumulation(p, scratch, stream);
}

/// The scratch is taken to hold zeros, as fresh memory often does. Trigger: dirty scratch.
FAULT(scratch_never_cleared, grad_norm) { norm_by_accumulation(p, scratch, stream); }

/// The launcher allocates its partial sums when there are several. Trigger: count > 1,000, in a
/// graph capture.
FAULT(launcher_allocates, grad_norm) {
  if (p.count <= kChunk) return run(p, scratch, stream);
  float* partials = nullptr;
  if (cudaMalloc(&partials, chunk_count(p.count) * sizeof(float)) != cudaSuccess) return;
  run(p, partials, stream);
  cudaFree(partials);
}

/// The output is zeroed before the arguments are checked. Trigger: an invalid call whose outputs
/// are looked at afterwards.
FAULTY_ENTRY(writes_before_rejecting, grad_norm) {
  if (args != nullptr && args->norm != nullptr) {
    cudaMemsetAsync(args->norm, 0, sizeof(float), stream);
  }
  return enter(args, workspace, stream);
}

/// The last, partial warp adds to `clamped` without testing it for null. Trigger: a null counter
/// and a count off a multiple of 32.
FAULT(null_counter_written, clipped_adam_step) {
  for_each(p.count, stream, [=] __device__(int64_t k) {
    const int32_t clamped = clipped_update(p, k) ? 1 : 0;
    if (k >= p.count / 32 * 32 || p.clamped != nullptr) atomicAdd(p.clamped, clamped);
  });
}

/// The flag is cleared on every call, where it must keep its value. Trigger: a flag that is already
/// set, and finite gradients.
FAULT(sticky_flag_cleared, clipped_adam_step) {
  if (p.nonfinite != nullptr) cudaMemsetAsync(p.nonfinite, 0, sizeof(int32_t), stream);
  run(p, scratch, stream);
}

}  // namespace faulty
