#pragma once

#include <cstddef>
#include <cstdint>

#include "warpcheck/kernels.h"

// clang-format off
#define PLAIN_OPERATORS(X)                                                                   \
  X(scan_fwd) X(scan_bwd) X(scan_seq_fwd) X(scan_seq_bwd) X(scan_step)                       \
  X(axis_sum) X(row_sum) X(row_sum_squares) X(row_sum_i32)                                   \
  X(backtest_pnl) X(sign_label) X(horizon_update) X(rms_ema)                                 \
  X(adamw_step) X(adamw_step_device) X(step_increment) X(grad_norm) X(clipped_adam_step)     \
  X(trunk_fwd) X(trunk_bwd) X(head_fwd) X(head_loss) X(head_bwd)                             \
  X(mamba2_verify) X(gated_rms_norm) X(moe_route) X(relu_squared)
// clang-format on

namespace plain {

/// What the host can tell about a call before it runs.
struct Inspection {
  bool valid;    ///< The sizes and scalars meet their constraints.
  bool present;  ///< No tensor that has elements is null.
  bool core = true;
  std::size_t scratch_floats = 0;
};

/// `run` enqueues a call that has passed inspection. Launch errors stay in the runtime.
#define PLAIN_DECLARE(name)                      \
  Inspection inspect(const wc_##name##_args& p); \
  void run(const wc_##name##_args& p, float* scratch, cudaStream_t stream);
PLAIN_OPERATORS(PLAIN_DECLARE)
#undef PLAIN_DECLARE

template <typename... Sizes>
bool natural(Sizes... sizes) {
  return ((sizes >= 0) && ...);
}

/// Whether a tensor of this shape has the memory that it needs.
template <typename... Sizes>
bool given(const void* tensor, Sizes... shape) {
  return tensor != nullptr || ((shape == 0) || ...);
}

/// Unsigned, because inspection multiplies sizes that may turn out to be invalid.
template <typename... Sizes>
std::size_t elements(Sizes... shape) {
  return (static_cast<std::size_t>(shape) * ...);
}

template <typename Args>
std::size_t workspace_bytes(const Args* args) {
  if (args == nullptr) return 0;
  const Inspection call = inspect(*args);
  return call.valid && call.core ? call.scratch_floats * sizeof(float) : 0;
}

/// The frame of every entry point: reject, decline, or enqueue `body`.
template <typename Args>
cudaError_t enter(const Args* args, void* workspace, cudaStream_t stream,
                  void (*body)(const Args&, float*, cudaStream_t) = run) {
  if (args == nullptr) return cudaErrorInvalidValue;
  const Inspection call = inspect(*args);
  if (!call.valid || !call.present) return cudaErrorInvalidValue;
  if (!call.core) return cudaErrorNotSupported;
  if (call.scratch_floats > 0 && workspace == nullptr) return cudaErrorInvalidValue;
  body(*args, static_cast<float*>(workspace), stream);
  return cudaGetLastError();
}

}  // namespace plain
