#include "tests/plain/reduce.cuh"

namespace plain {
namespace {

template <typename Args>
Inspection inspect_rows(const Args& p) {
  return {.valid = natural(p.rows, p.cols),
          .present = given(p.x, p.rows, p.cols) && given(p.y, p.rows)};
}

}  // namespace

void sum_squares_by_chunk(const float* x, int64_t count, float* partials, cudaStream_t stream) {
  for_each(chunk_count(count), stream,
           [=] __device__(int64_t chunk) { partials[chunk] = chunk_sum_squares(x, count, chunk); });
}

Inspection inspect(const wc_axis_sum_args& p) {
  return {.valid = natural(p.outer, p.axis, p.inner),
          .present = given(p.x, p.outer, p.axis, p.inner) && given(p.y, p.outer, p.inner)};
}

void run(const wc_axis_sum_args& p, float*, cudaStream_t stream) {
  for_each(p.outer, p.inner, stream, [=] __device__(int64_t o, int64_t i) {
    p.y[o * p.inner + i] =
        sum(p.axis, [&](int64_t k) { return p.x[(o * p.axis + k) * p.inner + i]; });
  });
}

Inspection inspect(const wc_row_sum_args& p) { return inspect_rows(p); }

void run(const wc_row_sum_args& p, float*, cudaStream_t stream) {
  sum_axis(p.x, p.y, p.rows, p.cols, 1, stream);
}

Inspection inspect(const wc_row_sum_squares_args& p) { return inspect_rows(p); }

void run(const wc_row_sum_squares_args& p, float*, cudaStream_t stream) {
  for_each(p.rows, stream, [=] __device__(int64_t row) {
    p.y[row] = sum(p.cols, [&](int64_t k) { return square(p.x[row * p.cols + k]); });
  });
}

Inspection inspect(const wc_row_sum_i32_args& p) { return inspect_rows(p); }

void run(const wc_row_sum_i32_args& p, float*, cudaStream_t stream) {
  for_each(p.rows, stream, [=] __device__(int64_t row) {
    p.y[row] = sum(p.cols, [&](int64_t k) { return static_cast<uint32_t>(p.x[row * p.cols + k]); });
  });
}

}  // namespace plain
