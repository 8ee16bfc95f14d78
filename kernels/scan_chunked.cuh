// A linear recurrence of any shape, in global memory. Where there are too few series to fill the
// device, time is cut into chunks: each is summarised as an affine map, the maps are chained, and
// each chunk is then walked from its true starting value.
//
// A recurrence is a type with three device functions, over offsets into [n,steps,state]:
//   Link link(int64_t at, int64_t t)                      the step at time t
//   void emit(int64_t at, int64_t t, float value)         takes the value after that step
//   static int64_t time(int64_t position, int64_t steps)  the order in which times are visited
#pragma once

#include "divisor.cuh"
#include "gemm.cuh"
#include "scan_tile.cuh"

namespace warpcheck::kernels {

/// The series of a scan, each cut into chunks of time. Its items are [sample, chunk, s].
struct ChunkedSeries {
  int64_t items;
  int64_t steps;
  int64_t chunk_steps;
  Divisor chunks;
  Divisor state;

  /// Calls visit(at, t) for the steps of an item, in the recurrence's order.
  template <typename Recurrence, typename Visit>
  __device__ void walk(int64_t item, Visit visit) const {
    const auto [row, s] = state.divide(item);
    const auto [sample, chunk] = chunks.divide(row);
    const int64_t first = chunk * chunk_steps;
    const int64_t last = lesser(first + chunk_steps, steps);
#pragma unroll 1
    for (int64_t position = first; position < last; ++position) {
      const int64_t t = Recurrence::time(position, steps);
      visit((sample * steps + t) * state.value() + s, t);
    }
  }
};

/// maps[sample, chunk, s] = the steps of that chunk, composed.
///
/// Launch:    one thread for each map.
template <typename Recurrence>
__global__ void compose_chunks(Recurrence recurrence, ChunkedSeries series, Link* maps) {
  const int64_t item = grid_thread();
  if (item >= series.items) return;
  Link map{.gate = 1.0f, .input = 0.0f};
  series.walk<Recurrence>(item,
                          [&](int64_t at, int64_t t) { map = map.then(recurrence.link(at, t)); });
  maps[item] = map;
}

/// starts[sample, chunk, s] = the value before that chunk, from 0 before the first.
///
/// Launch:    one thread for each series.
static __global__ void chain_chunks(const Link* __restrict__ maps, float* __restrict__ starts,
                                    ChunkedSeries series) {
  const auto [sample, s] = series.state.divide(grid_thread());
  const int64_t sample_items = series.chunks.value() * series.state.value();
  const int64_t end = lesser((sample + 1) * sample_items, series.items);
  float value = 0.0f;
#pragma unroll 1
  for (int64_t at = sample * sample_items + s; at < end; at += series.state.value()) {
    starts[at] = value;
    value = maps[at](value);
  }
}

/// Walks each chunk from its start, or from 0 if `starts` is null, and emits every value.
///
/// Launch:    one thread for each series and chunk.
/// Numerics:  sequential within a chunk, a prefix scan across chunks.
template <typename Recurrence>
__global__ void run_chunks(Recurrence recurrence, ChunkedSeries series, const float* starts) {
  const int64_t item = grid_thread();
  if (item >= series.items) return;
  float value = starts != nullptr ? starts[item] : 0.0f;
  series.walk<Recurrence>(item, [&](int64_t at, int64_t t) {
    value = recurrence.link(at, t)(value);
    recurrence.emit(at, t, value);
  });
}

template <typename Recurrence>
void enqueue_recurrence(Queue& queue, const Recurrence& recurrence, const ScanShape& shape) {
  constexpr int64_t kEnoughSeries = int64_t{1} << 16;
  constexpr int64_t kMinChunkSteps = 128;
  if (element_count({shape.n, shape.steps, shape.state}) == 0) return;
  const int64_t count = shape.n * shape.state;
  const Chunks chunks =
      count < kEnoughSeries ? cut_square(shape.steps, kMinChunkSteps) : cut(shape.steps, 1, 1);
  const ChunkedSeries series{.items = count * chunks.count,
                             .steps = shape.steps,
                             .chunk_steps = chunks.length,
                             .chunks = Divisor(chunks.count),
                             .state = Divisor(shape.state)};
  float* starts = nullptr;
  if (chunks.count > 1) {
    auto* maps = queue.scratch<Link>(series.items);
    starts = queue.scratch<float>(series.items);
    queue.launch(compose_chunks<Recurrence>, grid_for(series.items), recurrence, series, maps);
    queue.launch(chain_chunks, grid_for(count), maps, starts, series);
  }
  queue.launch(run_chunks<Recurrence>, grid_for(series.items), recurrence, series, starts);
}

/// Every state [n,steps,state], in scratch.
const float* enqueue_states(Queue& queue, const float* a, const float* b, const ScanShape& shape);

/// The rows of `x` that hold the last step. With no steps, every row is the initial state, 0.
inline Rows<const float> last_states(Queue& queue, const float* x, const ScanShape& shape) {
  if (shape.n == 0 || shape.state == 0) return {nullptr, 0};
  if (shape.steps > 0) {
    return {advance(x, (shape.steps - 1) * shape.state), shape.steps * shape.state};
  }
  auto* initial = queue.scratch<float>(shape.state);
  queue.zero(initial, shape.state);
  return {initial, 0};
}

}  // namespace warpcheck::kernels
