// The trunk and the classifier head, built from one tiled matrix product.
#include <cfloat>

#include "common.cuh"

using namespace textbook;

namespace {

constexpr int kTile = 16;

enum Layout { kPlain, kTransposed };
enum Activation { kLinear, kElu };

__device__ float elu(float z) { return z > 0.0f ? z : expf(z) - 1.0f; }

__device__ bool is_valid(int32_t label, int64_t classes) { return label >= 0 && label < classes; }

// c [m,n] = activation(a [m,k] * b [k,n] + bias). A transposed operand is stored as [k,m] or [n,k].
template <Layout kLayoutA, Layout kLayoutB>
__global__ void matmul_kernel(const float* a, const float* b, float* c, int64_t m, int64_t n,
                              int64_t k, const float* bias, Activation activation) {
  __shared__ float tile_a[kTile][kTile];
  __shared__ float tile_b[kTile][kTile];
  int tx = threadIdx.x;
  int ty = threadIdx.y;

  for (int64_t tile_row = blockIdx.y; tile_row * kTile < m; tile_row += gridDim.y) {
    for (int64_t tile_col = blockIdx.x; tile_col * kTile < n; tile_col += gridDim.x) {
      int64_t row = tile_row * kTile + ty;
      int64_t col = tile_col * kTile + tx;
      float sum = 0.0f;

      for (int64_t t = 0; t < k; t += kTile) {
        if (row < m && t + tx < k) {
          tile_a[ty][tx] = kLayoutA == kPlain ? a[row * k + t + tx] : a[(t + tx) * m + row];
        } else {
          tile_a[ty][tx] = 0.0f;
        }
        if (col < n && t + ty < k) {
          tile_b[ty][tx] = kLayoutB == kPlain ? b[(t + ty) * n + col] : b[col * k + t + ty];
        } else {
          tile_b[ty][tx] = 0.0f;
        }
        __syncthreads();
        for (int i = 0; i < kTile; i++) sum += tile_a[ty][i] * tile_b[i][tx];
        __syncthreads();
      }

      if (row < m && col < n) {
        if (bias) sum += bias[col];
        c[row * n + col] = activation == kElu ? elu(sum) : sum;
      }
    }
  }
}

__global__ void column_sum_kernel(const float* in, float* out, int64_t rows, int64_t cols) {
  for (int64_t col = thread_index(); col < cols; col += thread_count()) {
    float sum = 0.0f;
    for (int64_t row = 0; row < rows; row++) sum += in[row * cols + col];
    out[col] = sum;
  }
}

__global__ void elu_backward_kernel(const float* h, float* grad, int64_t n) {
  for (int64_t i = thread_index(); i < n; i += thread_count()) {
    grad[i] *= h[i] > 0.0f ? 1.0f : h[i] + 1.0f;
  }
}

// Copies the valid rows and zeroes the masked ones. `out` may be `in`.
__global__ void mask_rows_kernel(const float* in, float* out, int64_t rows, int64_t cols,
                                 const int32_t* labels, int64_t classes) {
  for (int64_t i = thread_index(); i < rows * cols; i += thread_count()) {
    out[i] = is_valid(labels[i / cols], classes) ? in[i] : 0.0f;
  }
}

// One thread per row. Subtracting the largest logit keeps expf from overflowing.
__global__ void softmax_kernel(const float* logits, float* probs, int64_t batch, int64_t classes) {
  for (int64_t row = thread_index(); row < batch; row += thread_count()) {
    const float* z = logits + row * classes;
    float* p = probs + row * classes;

    float largest = z[0];
    for (int64_t c = 1; c < classes; c++) largest = fmaxf(largest, z[c]);
    float sum = 0.0f;
    for (int64_t c = 0; c < classes; c++) {
      p[c] = expf(z[c] - largest);
      sum += p[c];
    }
    for (int64_t c = 0; c < classes; c++) p[c] /= sum;
  }
}

// Runs as a single block.
__global__ void loss_kernel(wc_head_loss_args a) {
  float sum = 0.0f;
  int64_t count = 0;
  for (int64_t row = threadIdx.x; row < a.batch; row += blockDim.x) {
    int32_t label = a.labels[row];
    if (!is_valid(label, a.classes)) continue;
    float p = a.probs[row * a.classes + label];
    if (p < FLT_MIN) p = FLT_MIN;  // fmaxf would hide a NaN.
    sum += -logf(p);
    count++;
  }
  sum = block_sum(sum);
  count = block_sum(count);

  if (threadIdx.x == 0) {
    *a.loss = count > 0 ? sum / static_cast<float>(count) : 0.0f;
    *a.valid_count = static_cast<float>(count);
  }
}

__global__ void loss_backward_kernel(wc_head_bwd_args a, float* d_logits) {
  float count = *a.valid_count;
  if (count < 1.0f) count = 1.0f;
  for (int64_t i = thread_index(); i < a.batch * a.classes; i += thread_count()) {
    int32_t label = a.labels[i / a.classes];
    float onehot = i % a.classes == label ? 1.0f : 0.0f;
    d_logits[i] = is_valid(label, a.classes) ? (a.probs[i] - onehot) / count : 0.0f;
  }
}

// The launchers skip empty outputs, because a grid of no blocks is an error.

template <Layout kLayoutA, Layout kLayoutB>
void matmul(cudaStream_t stream, const float* a, const float* b, float* c, int64_t m, int64_t n,
            int64_t k, const float* bias = nullptr, Activation activation = kLinear) {
  if (m == 0 || n == 0) return;
  dim3 grid(blocks_for(n, kTile), blocks_for(m, kTile));
  dim3 block(kTile, kTile);
  matmul_kernel<kLayoutA, kLayoutB><<<grid, block, 0, stream>>>(a, b, c, m, n, k, bias, activation);
}

void column_sum(cudaStream_t stream, const float* in, float* out, int64_t rows, int64_t cols) {
  if (cols == 0) return;
  column_sum_kernel<<<blocks_for(cols), kThreads, 0, stream>>>(in, out, rows, cols);
}

void elu_backward(cudaStream_t stream, const float* h, float* grad, int64_t n) {
  if (n == 0) return;
  elu_backward_kernel<<<blocks_for(n), kThreads, 0, stream>>>(h, grad, n);
}

void mask_rows(cudaStream_t stream, const wc_head_bwd_args* a, const float* in, float* out,
               int64_t cols) {
  int64_t n = a->batch * cols;
  if (n == 0) return;
  mask_rows_kernel<<<blocks_for(n), kThreads, 0, stream>>>(in, out, a->batch, cols, a->labels,
                                                           a->classes);
}

bool sizes_ok(const wc_trunk_bwd_args* a) {
  return a && shape_ok({a->batch, a->in_dim}) && shape_ok({a->batch, a->dim1}) &&
         shape_ok({a->batch, a->dim2}) && shape_ok({a->batch, a->out_dim});
}

bool sizes_ok(const wc_head_bwd_args* a) {
  return a && a->classes >= 1 && shape_ok({a->batch, a->in_dim}) &&
         shape_ok({a->batch, a->hidden}) && shape_ok({a->batch, a->classes});
}

}  // namespace

extern "C" cudaError_t wc_trunk_fwd(const wc_trunk_fwd_args* a, void*, cudaStream_t stream) {
  if (!a) return cudaErrorInvalidValue;
  int64_t batch = a->batch, in_dim = a->in_dim, dim1 = a->dim1, dim2 = a->dim2,
          out_dim = a->out_dim;
  bool ok = tensor_ok(a->x, {batch, in_dim}) && tensor_ok(a->w1, {in_dim, dim1}) &&
            tensor_ok(a->b1, {dim1}) && tensor_ok(a->w2, {dim1, dim2}) &&
            tensor_ok(a->b2, {dim2}) && tensor_ok(a->w3, {dim2, out_dim}) &&
            tensor_ok(a->b3, {out_dim}) && tensor_ok(a->h1, {batch, dim1}) &&
            tensor_ok(a->h2, {batch, dim2}) && tensor_ok(a->y, {batch, out_dim});
  if (!ok) return cudaErrorInvalidValue;

  matmul<kPlain, kPlain>(stream, a->x, a->w1, a->h1, batch, dim1, in_dim, a->b1, kElu);
  matmul<kPlain, kPlain>(stream, a->h1, a->w2, a->h2, batch, dim2, dim1, a->b2, kElu);
  matmul<kPlain, kPlain>(stream, a->h2, a->w3, a->y, batch, out_dim, dim2, a->b3);
  return cudaGetLastError();
}

extern "C" size_t wc_trunk_bwd_workspace(const wc_trunk_bwd_args* a) {
  if (!sizes_ok(a)) return 0;
  return (a->batch * a->dim1 + a->batch * a->dim2) * sizeof(float);
}

extern "C" cudaError_t wc_trunk_bwd(const wc_trunk_bwd_args* a, void* workspace,
                                    cudaStream_t stream) {
  if (!sizes_ok(a)) return cudaErrorInvalidValue;
  int64_t batch = a->batch, in_dim = a->in_dim, dim1 = a->dim1, dim2 = a->dim2,
          out_dim = a->out_dim;
  bool ok = tensor_ok(a->x, {batch, in_dim}) && tensor_ok(a->w2, {dim1, dim2}) &&
            tensor_ok(a->w3, {dim2, out_dim}) && tensor_ok(a->h1, {batch, dim1}) &&
            tensor_ok(a->h2, {batch, dim2}) && tensor_ok(a->d_y, {batch, out_dim}) &&
            tensor_ok(a->d_w1, {in_dim, dim1}) && tensor_ok(a->d_b1, {dim1}) &&
            tensor_ok(a->d_w2, {dim1, dim2}) && tensor_ok(a->d_b2, {dim2}) &&
            tensor_ok(a->d_w3, {dim2, out_dim}) && tensor_ok(a->d_b3, {out_dim});
  if (!ok || (!workspace && wc_trunk_bwd_workspace(a) > 0)) return cudaErrorInvalidValue;

  // The gradients of the two hidden layers before their ELU.
  auto* d_z1 = static_cast<float*>(workspace);
  float* d_z2 = d_z1 + batch * dim1;

  matmul<kTransposed, kPlain>(stream, a->h2, a->d_y, a->d_w3, dim2, out_dim, batch);
  column_sum(stream, a->d_y, a->d_b3, batch, out_dim);

  matmul<kPlain, kTransposed>(stream, a->d_y, a->w3, d_z2, batch, dim2, out_dim);
  elu_backward(stream, a->h2, d_z2, batch * dim2);
  matmul<kTransposed, kPlain>(stream, a->h1, d_z2, a->d_w2, dim1, dim2, batch);
  column_sum(stream, d_z2, a->d_b2, batch, dim2);

  matmul<kPlain, kTransposed>(stream, d_z2, a->w2, d_z1, batch, dim1, dim2);
  elu_backward(stream, a->h1, d_z1, batch * dim1);
  matmul<kTransposed, kPlain>(stream, a->x, d_z1, a->d_w1, in_dim, dim1, batch);
  column_sum(stream, d_z1, a->d_b1, batch, dim1);
  return cudaGetLastError();
}

extern "C" cudaError_t wc_head_fwd(const wc_head_fwd_args* a, void*, cudaStream_t stream) {
  if (!a || a->classes < 1) return cudaErrorInvalidValue;
  int64_t batch = a->batch, in_dim = a->in_dim, hidden = a->hidden, classes = a->classes;
  bool ok = tensor_ok(a->h, {batch, in_dim}) && tensor_ok(a->w1, {hidden, in_dim}) &&
            tensor_ok(a->b1, {hidden}) && tensor_ok(a->w2, {classes, hidden}) &&
            tensor_ok(a->b2, {classes}) && tensor_ok(a->act, {batch, hidden}) &&
            tensor_ok(a->logits, {batch, classes}) && tensor_ok(a->probs, {batch, classes});
  if (!ok) return cudaErrorInvalidValue;
  if (batch == 0) return cudaSuccess;

  matmul<kPlain, kTransposed>(stream, a->h, a->w1, a->act, batch, hidden, in_dim, a->b1, kElu);
  matmul<kPlain, kTransposed>(stream, a->act, a->w2, a->logits, batch, classes, hidden, a->b2);
  softmax_kernel<<<blocks_for(batch), kThreads, 0, stream>>>(a->logits, a->probs, batch, classes);
  return cudaGetLastError();
}

extern "C" cudaError_t wc_head_loss(const wc_head_loss_args* a, void*, cudaStream_t stream) {
  if (!a || a->classes < 1 || !tensor_ok(a->probs, {a->batch, a->classes}) ||
      !tensor_ok(a->labels, {a->batch}) || !a->loss || !a->valid_count) {
    return cudaErrorInvalidValue;
  }

  loss_kernel<<<1, kThreads, 0, stream>>>(*a);
  return cudaGetLastError();
}

extern "C" size_t wc_head_bwd_workspace(const wc_head_bwd_args* a) {
  if (!sizes_ok(a)) return 0;
  return (a->batch * a->classes + 2 * (a->batch * a->hidden) + a->batch * a->in_dim) *
         sizeof(float);
}

extern "C" cudaError_t wc_head_bwd(const wc_head_bwd_args* a, void* workspace,
                                   cudaStream_t stream) {
  if (!sizes_ok(a)) return cudaErrorInvalidValue;
  int64_t batch = a->batch, in_dim = a->in_dim, hidden = a->hidden, classes = a->classes;
  bool ok = tensor_ok(a->h, {batch, in_dim}) && tensor_ok(a->w1, {hidden, in_dim}) &&
            tensor_ok(a->w2, {classes, hidden}) && tensor_ok(a->act, {batch, hidden}) &&
            tensor_ok(a->probs, {batch, classes}) && tensor_ok(a->labels, {batch}) &&
            a->valid_count && tensor_ok(a->d_w1, {hidden, in_dim}) &&
            tensor_ok(a->d_b1, {hidden}) && tensor_ok(a->d_w2, {classes, hidden}) &&
            tensor_ok(a->d_b2, {classes}) && tensor_ok(a->d_h, {batch, in_dim});
  if (!ok || (!workspace && wc_head_bwd_workspace(a) > 0)) return cudaErrorInvalidValue;

  auto* d_logits = static_cast<float*>(workspace);
  float* d_z = d_logits + batch * classes;
  float* masked_act = d_z + batch * hidden;
  float* masked_h = masked_act + batch * hidden;

  // A zero gradient does not mask a row on its own, because 0 * NaN is NaN.
  mask_rows(stream, a, a->act, masked_act, hidden);
  mask_rows(stream, a, a->h, masked_h, in_dim);

  if (batch > 0) {
    loss_backward_kernel<<<blocks_for(batch * classes), kThreads, 0, stream>>>(*a, d_logits);
  }
  matmul<kTransposed, kPlain>(stream, d_logits, masked_act, a->d_w2, classes, hidden, batch);
  column_sum(stream, d_logits, a->d_b2, batch, classes);

  // Products with weights are masked again, since a weight can be NaN too.
  matmul<kPlain, kPlain>(stream, d_logits, a->w2, d_z, batch, hidden, classes);
  elu_backward(stream, masked_act, d_z, batch * hidden);
  mask_rows(stream, a, d_z, d_z, hidden);
  matmul<kTransposed, kPlain>(stream, d_z, masked_h, a->d_w1, hidden, in_dim, batch);
  column_sum(stream, d_z, a->d_b1, batch, hidden);

  matmul<kPlain, kPlain>(stream, d_z, a->w1, a->d_h, batch, in_dim, hidden);
  mask_rows(stream, a, a->d_h, a->d_h, in_dim);
  return cudaGetLastError();
}
