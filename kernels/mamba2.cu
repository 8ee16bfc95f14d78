// Which kernels run depends on the layer's sizes alone, never on `rows` or on a pointer. A thread
// reads its elements of the selected slot before it writes the same elements of any slot, which is
// what lets each state output be its input.
#include "gated_rms_norm.cuh"
#include "mamba2_core.cuh"
#include "mamba2_layer.cuh"
#include "operator.cuh"
#include "pack.cuh"

namespace warpcheck::kernels {
namespace {

/// xbc and conv_out.
///
/// Launch:    one thread for each channel.
/// Edges:     a selector out of range reads no state and gives NaN.
/// Reference: reference::mamba2_verify
__global__ void convolve_channels(const MambaLayer layer) {
  const int64_t channel = grid_thread();
  if (channel >= layer.channels) return;
  const int32_t slot = *layer.selector;
  ConvWindow window(layer, channel);
  if (layer.has_slot(slot)) window.load_history(layer, channel, slot);
#pragma unroll 1
  for (int row = 0; row < static_cast<int>(layer.rows); ++row) {
    const int64_t at = row * layer.channels + channel;
    layer.xbc[at] = window.advance(layer.proj[row * layer.proj_width + layer.inner + channel],
                                   layer.conv_out + at * kConvHistory);
  }
}

/// What must wait until advance_core_heads is done with every head: y and conv_out.
///
/// Launch:    one thread for each channel, and a layer for each row. Each warp sums its group's
///            squares anew.
/// Reference: reference::mamba2_verify
__global__ void finish_core_heads(const MambaLayer layer, CoreScratch scratch) {
  constexpr int kWarpsInHead = kCoreHeadDim / kWarp;
  const int64_t channel = grid_thread();
  const int64_t row = blockIdx.y;
  if (channel >= layer.channels) return;
  const int64_t first = row * layer.channels * kConvHistory + channel;
  wc_bf16 kept[kConvHistory];
#pragma unroll
  for (int i = 0; i < kConvHistory; ++i) kept[i] = scratch.histories[first + i * layer.channels];
  if (channel < layer.inner) {
    const float2 gated = scratch.gated[row * layer.inner + channel];
    const int64_t heads = layer.heads_per_group.value();
    const int64_t group = layer.heads_per_group.divide(channel / kCoreHeadDim).quotient;
    const float sum =
        warp_sum_of(scratch.squares + (row * layer.heads + group * heads) * kWarpsInHead,
                    static_cast<int>(heads * kWarpsInHead));
    const float scale = inverse_rms(sum, heads * kCoreHeadDim, layer.epsilon);
    layer.y[row * layer.inner + channel] = to_bf16(gated.x * scale * gated.y);
  }
#pragma unroll
  for (int i = 0; i < kConvHistory; ++i) layer.conv_out[first + i * layer.channels] = kept[i];
}

/// The states of the general layer, cut along n.
struct StateChunks {
  Divisor head_dim;
  Divisor count;
  int64_t length;
};

/// ssm_out for any sizes, and sums[row, head, chunk, p] = sum of C[n] * S[n,p] over a chunk of n.
///
/// Launch:    one thread for each head, chunk and p, after convolve_channels.
/// Edges:     a selector out of range reads no state and gives NaN.
/// Reference: reference::mamba2_verify
__global__ void advance_state_chunks(const MambaLayer layer, StateChunks chunks, float* sums) {
  const int32_t slot = *layer.selector;
  const int rows = static_cast<int>(layer.rows);
  const int64_t items = layer.inner * chunks.count.value();
  const int64_t item = grid_thread();
  if (item >= items) return;
  const auto [band, p] = chunks.head_dim.divide(item);
  const auto [head, chunk] = chunks.count.divide(band);
  const int64_t first = chunk * chunks.length;
  const int64_t last = lesser(first + chunks.length, layer.state);
  const int64_t column = head * layer.state * layer.head_dim + p;
  // Each row starts from the slot that this thread has just written.
  const float* before =
      layer.has_slot(slot) ? layer.ssm_state + slot * layer.slot_size + column : nullptr;
#pragma unroll 1
  for (int row = 0; row < rows; ++row) {
    const wc_bf16* xbc = layer.xbc + row * layer.channels;
    const wc_bf16* b = xbc + layer.b_channel(head);
    const wc_bf16* c = b + layer.c_offset();
    TimeInputs time;
    time.load(layer, row, head);
    const TimeStep step = time.step(layer.dt_min);
    const float drive = step.drive(from_bf16(xbc[head * layer.head_dim + p]));
    float* after = layer.ssm_out + row * layer.slot_size + column;
    float sum = 0.0f;
#pragma unroll 1
    for (int64_t n = first; n < last; ++n) {
      const float old = before != nullptr ? before[n * layer.head_dim] : NAN;
      const float state = step.advance(old, drive, from_bf16(b[n]));
      sum = fmaf(from_bf16(c[n]), state, sum);
      after[n * layer.head_dim] = state;
    }
    sums[row * items + item] = sum;
    before = after;
  }
}

/// readout = skip * x + the sums of advance_state_chunks, in order.
///
/// Launch:    one thread for each channel, and a layer for each row.
__global__ void join_state_chunks(const MambaLayer layer, StateChunks chunks, const float* sums) {
  const int64_t row = blockIdx.y;
  const int64_t channel = grid_thread();
  if (channel >= layer.inner) return;
  const int64_t at = row * layer.inner + channel;
  const auto [head, p] = chunks.head_dim.divide(channel);
  const float* terms = sums + (at - p) * chunks.count.value() + p;
  float sum = 0.0f;
#pragma unroll 1
  for (int64_t chunk = 0; chunk < chunks.count.value(); ++chunk) {
    sum += terms[chunk * layer.head_dim];
  }
  layer.readout[at] =
      fmaf(layer.skip[head], from_bf16(layer.xbc[row * layer.channels + channel]), sum);
}

void enqueue_core_layer(Queue& queue, const MambaLayer& layer) {
  const CoreScratch scratch{
      .gated = queue.scratch<float2>(layer.rows * layer.inner),
      .squares = queue.scratch<float>(layer.rows * layer.inner / kWarp),
      .histories = queue.scratch<wc_bf16>(layer.rows * layer.channels * kConvHistory)};
  const bool aligned = pack_aligned(layer.ssm_state, layer.ssm_out);
  queue.launch(aligned ? advance_core_heads<true> : advance_core_heads<false>,
               {.blocks = layer.heads, .threads = kHeadThreads}, layer, scratch);
  Grid grid = grid_for(layer.channels);
  grid.layers = layer.rows;
  queue.launch(finish_core_heads, grid, layer, scratch);
}

void enqueue_general_layer(Queue& queue, const MambaLayer& layer) {
  constexpr int64_t kMinChunkStates = 16;
  const auto [count, length] = cut_square(layer.state, kMinChunkStates);
  const StateChunks chunks{Divisor(layer.head_dim), Divisor(count), length};
  auto* sums = queue.scratch<float>(layer.rows * layer.inner * count);
  queue.launch(convolve_channels, grid_for(layer.channels), layer);
  queue.launch(advance_state_chunks, grid_for(layer.inner * count), layer, chunks, sums);
  Grid grid = grid_for(layer.inner);
  grid.layers = layer.rows;
  queue.launch(join_state_chunks, grid, layer, chunks, sums);
  enqueue_gated_rms_norm(queue, {.gate = layer.proj,
                                 .x = layer.readout,
                                 .weight = layer.norm_weight,
                                 .y = layer.y,
                                 .rows = layer.rows,
                                 .width = layer.inner,
                                 .groups = layer.groups,
                                 .gate_stride = layer.proj_width,
                                 .epsilon = layer.epsilon});
}

Validation validate(const wc_mamba2_verify_args& p) {
  Validation validation;
  validation.require(p.rows >= 1 && p.rows <= kMaxDraftRows && p.slots >= p.rows)
      .require(p.heads >= 1 && p.head_dim >= 1 && p.state >= 1)
      .require(p.groups >= 1 && p.heads % p.groups == 0)
      .require(p.epsilon > 0.0f && is_finite(p.epsilon) && p.dt_min >= 0.0f && is_finite(p.dt_min))
      .tensors({p.ssm_state, p.ssm_out}, {p.slots, p.heads, p.state, p.head_dim});
  if (!validation.sizes_valid()) return validation;  // The derived sizes could overflow.
  const MambaLayer layer(p);
  return validation.tensors({p.proj}, {p.rows, layer.proj_width})
      .tensors({p.conv_state, p.conv_out}, {p.slots, layer.channels, kConvHistory})
      .tensors({p.conv_weight}, {layer.channels, kConvTaps})
      .tensors({p.conv_bias}, {layer.channels})
      .tensors({p.dt_bias, p.a, p.skip}, {p.heads})
      .tensors({p.norm_weight}, {layer.inner})
      .tensors({p.selector}, {1})
      .tensors({p.y, p.readout}, {p.rows, layer.inner})
      .tensors({p.xbc}, {p.rows, layer.channels});
}

void enqueue(Queue& queue, const wc_mamba2_verify_args& p) {
  const MambaLayer layer(p);
  if (p.head_dim == kCoreHeadDim && p.state == kCoreState) {
    enqueue_core_layer(queue, layer);
  } else {
    enqueue_general_layer(queue, layer);
  }
  const auto keep_trailing_slots = [&](auto* output, const auto* input, int64_t slot_size) {
    if (output != input) queue.copy(output, input, p.rows * slot_size, p.slots * slot_size);
  };
  keep_trailing_slots(p.conv_out, p.conv_state, layer.channels * kConvHistory);
  keep_trailing_slots(p.ssm_out, p.ssm_state, layer.slot_size);
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(mamba2_verify)
