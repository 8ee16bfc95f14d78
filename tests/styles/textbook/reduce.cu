// Sums, norms and the running signals.
#include "common.cuh"

using namespace textbook;

namespace {

// One block per row.
__global__ void row_sum_kernel(const float* x, float* y, int64_t rows, int64_t cols) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    float sum = 0.0f;
    for (int64_t col = threadIdx.x; col < cols; col += blockDim.x) sum += x[row * cols + col];
    sum = block_sum(sum);
    if (threadIdx.x == 0) y[row] = sum;
  }
}

// One thread per output.
__global__ void axis_sum_kernel(const float* x, float* y, int64_t outer, int64_t axis,
                                int64_t inner) {
  for (int64_t i = thread_index(); i < outer * inner; i += thread_count()) {
    int64_t row = i / inner;
    int64_t col = i % inner;
    float sum = 0.0f;
    for (int64_t k = 0; k < axis; k++) sum += x[(row * axis + k) * inner + col];
    y[i] = sum;
  }
}

// Leaves one partial sum per block: adding them with atomics would not be deterministic.
__global__ void sum_squares_kernel(const float* x, float* partial, int64_t n) {
  float sum = 0.0f;
  for (int64_t i = thread_index(); i < n; i += thread_count()) sum += x[i] * x[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) partial[blockIdx.x] = sum;
}

// Few enough that one block adds them up with a thread for each.
int partial_count(int64_t n) { return std::min<int>(blocks_for(n), kThreads); }

__device__ float sum_partials(const float* partial, int count) {
  int tid = threadIdx.x;
  return block_sum(tid < count ? partial[tid] : 0.0f);
}

__global__ void norm_kernel(const float* partial, int count, float* norm) {
  float sum = sum_partials(partial, count);
  if (threadIdx.x == 0) *norm = sqrtf(sum);
}

__global__ void rms_ema_kernel(const float* partial, int count, int64_t n, float alpha,
                               float* slot) {
  float sum = sum_partials(partial, count);
  if (threadIdx.x != 0) return;
  float rms = sqrtf(sum / static_cast<float>(n));
  float old = *slot;
  *slot = old == 0.0f ? rms : (1.0f - alpha) * old + alpha * rms;
}

__device__ float clamp(float value, float low, float high) {
  return fminf(fmaxf(value, low), high);
}

__global__ void horizon_update_kernel(wc_horizon_update_args a) {
  float target = a.signals[a.target_slot];
  if (!(target > 0.0f)) return;  // Negated so that a NaN returns too.

  float goal = clamp(target, a.low, a.high);
  float h = a.signals[a.horizon_slot];
  if (h == a.sentinel) {
    a.signals[a.horizon_slot] = goal;
    return;
  }

  float alpha = 0.01f;
  if (a.variance_slot >= 0) {
    float delta = goal - h;
    float variance = fmaxf(a.signals[a.variance_slot], 0.0f);
    alpha = clamp(delta * delta / (delta * delta + variance + 1e-8f), 0.01f, 0.5f);
  }
  a.signals[a.horizon_slot] = clamp((1.0f - alpha) * h + alpha * goal, a.low, a.high);
}

bool slot_ok(int64_t slot, int64_t slots) { return slot >= 0 && slot < slots; }

bool parameters_ok(const wc_rms_ema_args* a) {
  return a && shape_ok({a->rows, a->cols}) && slot_ok(a->slot, a->slots) && a->alpha >= 0.0f &&
         a->alpha <= 1.0f;
}

}  // namespace

extern "C" cudaError_t wc_row_sum(const wc_row_sum_args* a, void*, cudaStream_t stream) {
  if (!a || !tensor_ok(a->x, {a->rows, a->cols}) || !tensor_ok(a->y, {a->rows})) {
    return cudaErrorInvalidValue;
  }
  if (a->rows == 0) return cudaSuccess;
  if (a->cols == 0) return cudaMemsetAsync(a->y, 0, a->rows * sizeof(float), stream);

  row_sum_kernel<<<blocks_for(a->rows, 1), kThreads, 0, stream>>>(a->x, a->y, a->rows, a->cols);
  return cudaGetLastError();
}

extern "C" cudaError_t wc_axis_sum(const wc_axis_sum_args* a, void*, cudaStream_t stream) {
  if (!a || !tensor_ok(a->x, {a->outer, a->axis, a->inner}) ||
      !tensor_ok(a->y, {a->outer, a->inner})) {
    return cudaErrorInvalidValue;
  }
  int64_t n = a->outer * a->inner;
  if (n == 0) return cudaSuccess;

  axis_sum_kernel<<<blocks_for(n), kThreads, 0, stream>>>(a->x, a->y, a->outer, a->axis, a->inner);
  return cudaGetLastError();
}

extern "C" size_t wc_grad_norm_workspace(const wc_grad_norm_args* a) {
  if (!a || !shape_ok({a->count})) return 0;
  return partial_count(a->count) * sizeof(float);
}

extern "C" cudaError_t wc_grad_norm(const wc_grad_norm_args* a, void* workspace,
                                    cudaStream_t stream) {
  if (!a || !tensor_ok(a->grad, {a->count}) || !a->norm) return cudaErrorInvalidValue;
  if (a->count == 0) return cudaMemsetAsync(a->norm, 0, sizeof(float), stream);
  if (!workspace) return cudaErrorInvalidValue;

  auto* partial = static_cast<float*>(workspace);
  int blocks = partial_count(a->count);
  sum_squares_kernel<<<blocks, kThreads, 0, stream>>>(a->grad, partial, a->count);
  norm_kernel<<<1, kThreads, 0, stream>>>(partial, blocks, a->norm);
  return cudaGetLastError();
}

extern "C" size_t wc_rms_ema_workspace(const wc_rms_ema_args* a) {
  if (!parameters_ok(a)) return 0;
  return partial_count(a->rows * a->cols) * sizeof(float);
}

extern "C" cudaError_t wc_rms_ema(const wc_rms_ema_args* a, void* workspace, cudaStream_t stream) {
  if (!parameters_ok(a) || !tensor_ok(a->x, {a->rows, a->cols}) || !a->signals) {
    return cudaErrorInvalidValue;
  }
  int64_t n = a->rows * a->cols;
  if (n == 0) return cudaSuccess;
  if (!workspace) return cudaErrorInvalidValue;

  auto* partial = static_cast<float*>(workspace);
  int blocks = partial_count(n);
  sum_squares_kernel<<<blocks, kThreads, 0, stream>>>(a->x, partial, n);
  rms_ema_kernel<<<1, kThreads, 0, stream>>>(partial, blocks, n, a->alpha, a->signals + a->slot);
  return cudaGetLastError();
}

extern "C" cudaError_t wc_horizon_update(const wc_horizon_update_args* a, void*,
                                         cudaStream_t stream) {
  if (!a || !a->signals || !(a->low <= a->high)) return cudaErrorInvalidValue;
  if (!slot_ok(a->horizon_slot, a->slots) || !slot_ok(a->target_slot, a->slots)) {
    return cudaErrorInvalidValue;
  }
  if (a->variance_slot != -1 && !slot_ok(a->variance_slot, a->slots)) return cudaErrorInvalidValue;
  if (a->horizon_slot == a->target_slot || a->horizon_slot == a->variance_slot ||
      a->target_slot == a->variance_slot) {
    return cudaErrorInvalidValue;
  }

  horizon_update_kernel<<<1, 1, 0, stream>>>(*a);
  return cudaGetLastError();
}
