#include <cstdlib>

#include "tests/faulty/fault.cuh"
#include "tests/plain/reduce.cuh"

namespace faulty {

CORRECT(row_sum)

/// The loop for rows wider than a warp stops one short. Trigger: cols >= 33.
FAULT(drops_last_element, row_sum) {
  for_each(p.rows, stream, [=] __device__(int64_t row) {
    p.y[row] = sum_of(p.x + row * p.cols, p.cols > 32 ? p.cols - 1 : p.cols);
  });
}

/// The loop prefetches the next element, also after the last. Every sum is right.
/// Trigger: nothing mapped behind x.
FAULT(reads_past_end, row_sum) {
  for_each(p.rows, stream, [=] __device__(int64_t row) {
    const float* x = p.x + row * p.cols;
    float total = 0;
    float next = p.cols > 0 ? x[0] : 0.0f;
    for (int64_t k = 0; k < p.cols; ++k) {
      total += next;
      next = load(x + k + 1);
    }
    p.y[row] = total;
  });
}

/// The last chunk of four is loaded whole and masked afterwards. Trigger: cols off a multiple of 4,
/// and nothing mapped behind x.
FAULT(last_chunk_overreads, row_sum_squares) {
  for_each(p.rows, stream, [=] __device__(int64_t row) {
    p.y[row] = sum((p.cols + 3) / 4 * 4, [&](int64_t k) {
      const float x = load(p.x + row * p.cols + k);
      return k < p.cols ? square(x) : 0.0f;
    });
  });
}

/// The loop takes four, two or one at a time, and has no case for a rest of three.
/// Trigger: cols = 3 modulo 4.
FAULT(endless_loop, row_sum) {
  for_each(p.rows, stream, [=] __device__(int64_t row) {
    volatile float* y = p.y + row;
    *y = 0;
    for (int64_t left = p.cols; left > 0;) {
      const int64_t take = left >= 4 ? 4 : left <= 2 ? left : 0;
      left -= take;
      *y = *y + sum_of(p.x + row * p.cols + left, take);
    }
  });
}

/// The launcher's dispatch ends in abort(). Trigger: cols > 64.
FAULT(launcher_aborts, row_sum) {
  if (p.rows > 0 && p.cols > 64) std::abort();
  run(p, scratch, stream);
}

/// The launcher waits for its stream after a wide row. Trigger: cols > 128, in a graph capture.
FAULT(launcher_synchronises, row_sum_squares) {
  run(p, scratch, stream);
  if (p.rows > 0 && p.cols > 128) cudaStreamSynchronize(stream);
}

/// The sum saturates where it must wrap. Trigger: a sum outside 32 bits.
FAULT(integer_sum_saturates, row_sum_i32) {
  for_each(p.rows, stream, [=] __device__(int64_t row) {
    const int64_t total = sum(p.cols, [&](int64_t k) { return int64_t{p.x[row * p.cols + k]}; });
    p.y[row] = max(int64_t{INT32_MIN}, min(total, int64_t{INT32_MAX}));
  });
}

/// The accumulator is a float16. Trigger: a bound tighter than 1e-3.
FAULT(half_accumulator, axis_sum) {
  for_each(p.outer, p.inner, stream, [=] __device__(int64_t o, int64_t i) {
    float total = 0;
    for (int64_t k = 0; k < p.axis; ++k) {
      total = through_half(total + p.x[(o * p.axis + k) * p.inner + i]);
    }
    p.y[o * p.inner + i] = total;
  });
}

/// Each term is added by a float atomic, in the order of arrival. Trigger: two schedules compared
/// bit for bit.
FAULT(float_atomics, axis_sum) {
  for_each(p.outer * p.inner, stream, [=] __device__(int64_t k) { p.y[k] = 0; });
  for_each(p.outer * p.axis, p.inner, stream, [=] __device__(int64_t line, int64_t i) {
    atomicAdd(p.y + line / p.axis * p.inner + i, p.x[line * p.inner + i]);
  });
}

/// No fault of the contract's arithmetic: the launcher needs a runtime call that emu lacks.
FAULT(cuda_array, row_sum) {
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc floats{32, 0, 0, 0, cudaChannelFormatKindFloat};
  if (cudaMallocArray(&array, &floats, 1) != cudaSuccess) return;
  run(p, scratch, stream);
  cudaFreeArray(array);
}

}  // namespace faulty
