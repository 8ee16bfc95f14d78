/* The C interface of warpcheck's kernels. docs/operators.md is the contract behind each entry.
 *
 * Every call enqueues its work on `stream` and returns; `args` may be gone afterwards. Pointers are
 * device pointers to dense row-major tensors, aligned to their element. `workspace` is 256-byte
 * aligned and holds at least wc_NAME_workspace(args) bytes of any content. Invalid arguments give
 * cudaErrorInvalidValue, and nothing is written. */
#ifndef WARPCHECK_KERNELS_H
#define WARPCHECK_KERNELS_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <cuda_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The bits of a bfloat16. */
typedef uint16_t wc_bf16;

/* Declares wc_NAME and wc_NAME_workspace. */
#define WC_OPERATOR(name)                                                  \
  __attribute__((visibility("default"))) cudaError_t wc_##name(            \
      const wc_##name##_args* args, void* workspace, cudaStream_t stream); \
  __attribute__((visibility("default"))) size_t wc_##name##_workspace(const wc_##name##_args* args)

/* ---- scan: x[i,t,s] = sigmoid(a[i,t,s]) * x[i,t-1,s] + b[i,t,s], from x = 0 ---- */

/* y[i,j] = residual[i,j] + sum_s w[j,s] * x[i,steps-1,s]. */
typedef struct {
  const float* a;
  const float* b;
  const float* w;
  const float* residual;
  float* y;
  int64_t n, steps, hidden, state;
} wc_scan_fwd_args;
WC_OPERATOR(scan_fwd);

/* The gradients of scan_fwd. */
typedef struct {
  const float* a;
  const float* b;
  const float* w;
  const float* d_y;
  float* d_a;
  float* d_b;
  float* d_w;
  float* d_residual;
  int64_t n, steps, hidden, state;
} wc_scan_bwd_args;
WC_OPERATOR(scan_bwd);

/* y[i,t,j] = residual[i,j] + sum_s w[j,s] * x[i,t,s]. */
typedef struct {
  const float* a;
  const float* b;
  const float* w;
  const float* residual;
  float* y;
  int64_t n, steps, hidden, state;
} wc_scan_seq_fwd_args;
WC_OPERATOR(scan_seq_fwd);

/* The gradients of scan_seq_fwd. */
typedef struct {
  const float* a;
  const float* b;
  const float* w;
  const float* d_y;
  float* d_a;
  float* d_b;
  float* d_w;
  float* d_residual;
  int64_t n, steps, hidden, state;
} wc_scan_seq_bwd_args;
WC_OPERATOR(scan_seq_bwd);

/* Advances the state x [n,hidden,state] by one step, then reads it out. */
typedef struct {
  const float* a;
  const float* b;
  const float* w;
  const float* residual;
  float* x;
  float* y;
  int64_t n, hidden, state;
} wc_scan_step_args;
WC_OPERATOR(scan_step);

/* ---- reduce ---- */

/* Sums x [outer,axis,inner] over its middle axis. */
typedef struct {
  const float* x;
  float* y;
  int64_t outer, axis, inner;
} wc_axis_sum_args;
WC_OPERATOR(axis_sum);

/* Sums each row. */
typedef struct {
  const float* x;
  float* y;
  int64_t rows, cols;
} wc_row_sum_args;
WC_OPERATOR(row_sum);

/* Sums the squares of each row. */
typedef struct {
  const float* x;
  float* y;
  int64_t rows, cols;
} wc_row_sum_squares_args;
WC_OPERATOR(row_sum_squares);

/* Sums each row modulo 2^32. */
typedef struct {
  const int32_t* x;
  int32_t* y;
  int64_t rows, cols;
} wc_row_sum_i32_args;
WC_OPERATOR(row_sum_i32);

/* ---- market ---- */

/* Profit and trade flag [sweeps,samples] for each confidence threshold. */
typedef struct {
  const float* probs;
  const float* price_start;
  const float* price_end;
  const float* thresholds;
  float* pnl;
  int32_t* traded;
  int64_t samples, sweeps;
  float cost;
} wc_backtest_pnl_args;
WC_OPERATOR(backtest_pnl);

/* Labels each bar by the move of its close over the horizon: 1, 0, or -1 for unknown. */
typedef struct {
  const float* bars;
  const int32_t* bar_index;
  const float* signals;
  int32_t* labels;
  int64_t count, bar_count, slots, horizon_slot;
} wc_sign_label_args;
WC_OPERATOR(sign_label);

/* Moves the horizon slot toward the target slot. variance_slot may be -1. */
typedef struct {
  float* signals;
  int64_t slots, horizon_slot, target_slot, variance_slot;
  float low, high, sentinel;
} wc_horizon_update_args;
WC_OPERATOR(horizon_update);

/* Blends the root mean square of x into one slot. */
typedef struct {
  const float* x;
  float* signals;
  int64_t rows, cols, slots, slot;
  float alpha;
} wc_rms_ema_args;
WC_OPERATOR(rms_ema);

/* ---- optim ---- */

/* One AdamW update of param, m and v. */
typedef struct {
  const float* grad;
  float* param;
  float* m;
  float* v;
  int64_t count, step;
  float lr, beta1, beta2, epsilon, weight_decay, grad_scale;
} wc_adamw_step_args;
WC_OPERATOR(adamw_step);

/* adamw_step with grad_scale and step in device memory, for captured graphs. */
typedef struct {
  const float* grad;
  const float* grad_scale;
  const int32_t* step;
  float* param;
  float* m;
  float* v;
  int64_t count;
  float lr, beta1, beta2, epsilon, weight_decay;
} wc_adamw_step_device_args;
WC_OPERATOR(adamw_step_device);

/* Raises step by 1 modulo 2^32. */
typedef struct {
  int32_t* step;
} wc_step_increment_args;
WC_OPERATOR(step_increment);

/* The Euclidean norm of grad. */
typedef struct {
  const float* grad;
  float* norm;
  int64_t count;
} wc_grad_norm_args;
WC_OPERATOR(grad_norm);

/* AdamW with clipping, L1 and a clamp. decay_mask, nonfinite and clamped may be null. */
typedef struct {
  const float* grad;
  const float* norm;
  const float* lr;
  const float* clip;
  const int32_t* step;
  const float* decay_mask;
  float* param;
  float* m;
  float* v;
  int32_t* nonfinite;
  int32_t* clamped;
  int64_t count, l1_count;
  float beta1, beta2, epsilon, weight_decay, l1, param_max;
} wc_clipped_adam_step_args;
WC_OPERATOR(clipped_adam_step);

/* ---- aux: an auxiliary network behind a stop-gradient ---- */

/* Three dense layers, with ELU after the first two. */
typedef struct {
  const float* x;
  const float* w1;
  const float* b1;
  const float* w2;
  const float* b2;
  const float* w3;
  const float* b3;
  float* h1;
  float* h2;
  float* y;
  int64_t batch, in_dim, dim1, dim2, out_dim;
} wc_trunk_fwd_args;
WC_OPERATOR(trunk_fwd);

/* The parameter gradients of trunk_fwd. It takes no gradient of x. */
typedef struct {
  const float* x;
  const float* w2;
  const float* w3;
  const float* h1;
  const float* h2;
  const float* d_y;
  float* d_w1;
  float* d_b1;
  float* d_w2;
  float* d_b2;
  float* d_w3;
  float* d_b3;
  int64_t batch, in_dim, dim1, dim2, out_dim;
} wc_trunk_bwd_args;
WC_OPERATOR(trunk_bwd);

/* A two-layer classifier with a softmax. */
typedef struct {
  const float* h;
  const float* w1;
  const float* b1;
  const float* w2;
  const float* b2;
  float* act;
  float* logits;
  float* probs;
  int64_t batch, in_dim, hidden, classes;
} wc_head_fwd_args;
WC_OPERATOR(head_fwd);

/* Mean cross-entropy over the rows whose label is in [0, classes). */
typedef struct {
  const float* probs;
  const int32_t* labels;
  float* loss;
  float* valid_count;
  int64_t batch, classes;
} wc_head_loss_args;
WC_OPERATOR(head_loss);

/* The gradients of head_fwd followed by head_loss. */
typedef struct {
  const float* h;
  const float* w1;
  const float* w2;
  const float* act;
  const float* probs;
  const int32_t* labels;
  const float* valid_count;
  float* d_w1;
  float* d_b1;
  float* d_w2;
  float* d_b2;
  float* d_h;
  int64_t batch, in_dim, hidden, classes;
} wc_head_bwd_args;
WC_OPERATOR(head_bwd);

/* ---- inference: a Mamba2 and mixture-of-experts decoder ---- */

/* Runs draft tokens from one saved state. Each state output may be its input. */
typedef struct {
  const wc_bf16* proj;
  const wc_bf16* conv_state;
  const float* ssm_state;
  const wc_bf16* conv_weight;
  const wc_bf16* conv_bias;
  const float* dt_bias;
  const float* a;
  const float* skip;
  const float* norm_weight;
  const int32_t* selector;
  wc_bf16* y;
  wc_bf16* conv_out;
  float* ssm_out;
  wc_bf16* xbc;
  float* readout;
  int64_t rows, slots, heads, groups, head_dim, state;
  float epsilon, dt_min;
} wc_mamba2_verify_args;
WC_OPERATOR(mamba2_verify);

/* RMS-normalises x * silu(gate) within each group. */
typedef struct {
  const wc_bf16* gate;
  const float* x;
  const float* weight;
  wc_bf16* y;
  int64_t rows, width, groups, gate_stride;
  float epsilon;
} wc_gated_rms_norm_args;
WC_OPERATOR(gated_rms_norm);

/* Scores the experts and picks the best topk of each row. */
typedef struct {
  const wc_bf16* x;
  const wc_bf16* w;
  const float* bias;
  int32_t* indices;
  float* weights;
  float* scores;
  int64_t rows, width, experts, topk;
  float scale;
} wc_moe_route_args;
WC_OPERATOR(moe_route);

/* y = max(x, 0)^2, and +0 for NaN. y may be x. */
typedef struct {
  const wc_bf16* x;
  wc_bf16* y;
  int64_t count;
} wc_relu_squared_args;
WC_OPERATOR(relu_squared);

#undef WC_OPERATOR

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
