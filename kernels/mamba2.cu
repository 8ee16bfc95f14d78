// Which kernels run depends on the layer's sizes alone, never on `rows` or on a pointer. A thread
// reads its elements of the selected slot before it writes the same elements of any slot, which is
// what lets each state output be its input.
#include "gated_rms_norm.cuh"
#include "mamba2_layer.cuh"
#include "operator.cuh"
#include "pack.cuh"

namespace warpcheck::kernels {
namespace {

constexpr int kCoreHeadDim = 64;
constexpr int kCoreState = 128;
constexpr int kHeadThreads = 512;
constexpr int kHeadChannels = kCoreHeadDim + 2 * kCoreState;
constexpr int kStatesPerThread = 4;
constexpr int kStateBands = 8;  // Warps that share a column of the state.

struct HeadShared {
  alignas(kPackBytes) wc_bf16 xbc[kMaxDraftRows][kHeadChannels];  ///< The head's x, B and C.
  alignas(kPackBytes) float of_band[kMaxDraftRows][kStateBands][kCoreHeadDim];
  TimeStep steps[kMaxDraftRows];
};

/// One thread's kStatesPerThread x 4 patch of a head's state. Eight lanes span 128 bytes of a row.
template <bool kAligned>
struct StatePatch {
  int band = warp_id() / 2;
  int p = warp_id() % 2 * kWarp + lane_id() % 8 * 4;
  int n = (band * 4 + lane_id() / 8) * kStatesPerThread;
  Float4 values[kStatesPerThread];

  __device__ void fill_with_nan() {
#pragma unroll
    for (Float4& row : values) row = {NAN, NAN, NAN, NAN};
  }

  __device__ void load(const float* head_state) {
#pragma unroll
    for (int i = 0; i < kStatesPerThread; ++i) {
      const float* from = head_state + (n + i) * kCoreHeadDim + p;
      values[i] = kAligned ? load_pack<4>(from) : Float4{from[0], from[1], from[2], from[3]};
    }
  }

  __device__ void store(float* head_state) const {
#pragma unroll
    for (int i = 0; i < kStatesPerThread; ++i) {
      float* to = head_state + (n + i) * kCoreHeadDim + p;
      if constexpr (kAligned) {
        store_pack(to, values[i]);
      } else {
#pragma unroll
        for (int e = 0; e < 4; ++e) to[e] = values[i][e];
      }
    }
  }

  /// Takes in one token, and leaves the band's share of its readout in shared memory.
  __device__ void advance(HeadShared& shared, int row) {
    const TimeStep step = shared.steps[row];
    const auto x = load_pack<4>(&shared.xbc[row][p]);
    const auto b = load_pack<kStatesPerThread>(&shared.xbc[row][kCoreHeadDim + n]);
    const auto c = load_pack<kStatesPerThread>(&shared.xbc[row][kCoreHeadDim + kCoreState + n]);
    Float4 sums{};
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const float drive = step.drive(from_bf16(x[e]));
#pragma unroll
      for (int i = 0; i < kStatesPerThread; ++i) {
        values[i][e] = step.advance(values[i][e], drive, from_bf16(b[i]));
        sums[e] = fmaf(from_bf16(c[i]), values[i][e], sums[e]);
      }
      sums[e] += __shfl_xor_sync(kAllLanes, sums[e], 8);
      sums[e] += __shfl_xor_sync(kAllLanes, sums[e], 16);
    }
    if (lane_id() < 8) store_pack(&shared.of_band[row][band][p], sums);
  }
};

/// Works out the head's x, B, C and time steps for every row.
__device__ void prepare_head(const MambaLayer& layer, int64_t head, int32_t slot,
                             HeadShared& shared) {
  const int thread = static_cast<int>(threadIdx.x);
  if (thread < kHeadChannels) {
    const int in_bc = thread - kCoreHeadDim;
    const int64_t channel = in_bc < 0 ? head * kCoreHeadDim + thread
                                      : layer.b_channel(head) + in_bc % kCoreState +
                                            in_bc / kCoreState * layer.c_offset();
    layer.convolve(channel, slot, [&](int row, wc_bf16 activated, const wc_bf16*) {
      shared.xbc[row][thread] = activated;
    });
  } else if (const int row = thread - kHeadChannels; row < layer.rows) {
    shared.steps[row] = layer.time_step(row, head);
  }
}

/// ssm_out and readout for head_dim 64 and state 128, with the state held in registers across the
/// rows. Each block repeats the convolution of the channels it needs, which saves a launch.
///
/// Layout:    kAligned says that both SSM states are 16-byte aligned; it changes no bit. conv_state
///            is only read, since other heads need it too.
/// Launch:    one block of kHeadThreads for each head.
/// Threads:   all reach every barrier.
/// Edges:     a selector out of range reads no state and gives NaN.
/// Reference: reference::mamba2_verify
template <bool kAligned>
__global__ void __launch_bounds__(kHeadThreads) advance_core_heads(const MambaLayer layer) {
  __shared__ HeadShared shared;
  const int32_t slot = *layer.selector;
  const int rows = static_cast<int>(layer.rows);
  for (int64_t head = blockIdx.x; head < layer.heads; head += gridDim.x) {
    const int64_t first = head * kCoreState * kCoreHeadDim;
    const float skip = layer.skip[head];
    StatePatch<kAligned> patch;
    patch.fill_with_nan();
    if (layer.has_slot(slot)) patch.load(layer.ssm_state + slot * layer.slot_size + first);
    prepare_head(layer, head, slot, shared);
    __syncthreads();
#pragma unroll 1
    for (int row = 0; row < rows; ++row) {
      patch.advance(shared, row);
      patch.store(layer.ssm_out + row * layer.slot_size + first);
    }
    __syncthreads();
    for (int at = static_cast<int>(threadIdx.x); at < rows * kCoreHeadDim; at += kHeadThreads) {
      const int row = at / kCoreHeadDim;
      const int p = at % kCoreHeadDim;
      float sum = 0.0f;
#pragma unroll
      for (const auto& band : shared.of_band[row]) sum += band[p];
      layer.readout[row * layer.inner + head * kCoreHeadDim + p] =
          fmaf(skip, from_bf16(shared.xbc[row][p]), sum);
    }
    __syncthreads();
  }
}

/// xbc and conv_out.
///
/// Launch:    one thread for each channel.
/// Reference: reference::mamba2_verify
__global__ void convolve_channels(const MambaLayer layer) { layer.convolve_all(); }

/// convolve_channels and the norm of narrow groups, side by side in one launch.
///
/// Launch:    two layers of blocks of kBlock, one for each job.
__global__ void convolve_and_normalise(const MambaLayer layer, const GatedNorm norm, int team) {
  if (blockIdx.y == 0) {
    norm.normalise_narrow(team);
  } else {
    layer.convolve_all();
  }
}

/// ssm_out for any sizes, and sums[row, head, chunk, p] = sum of C[n] * S[n,p] over a chunk of n.
///
/// Launch:    one thread for each head, chunk and p, after convolve_channels.
/// Edges:     a selector out of range reads no state and gives NaN.
/// Reference: reference::mamba2_verify
__global__ void advance_state_chunks(const MambaLayer layer, Chunks chunks, float* sums) {
  const int32_t slot = *layer.selector;
  const int rows = static_cast<int>(layer.rows);
  const int64_t items = layer.inner * chunks.count;
  for (int64_t item = grid_thread(); item < items; item += grid_threads()) {
    const int64_t p = item % layer.head_dim;
    const int64_t first = item / layer.head_dim % chunks.count * chunks.length;
    const int64_t head = item / layer.head_dim / chunks.count;
    const int64_t last = lesser(first + chunks.length, layer.state);
    const int64_t column = head * layer.state * layer.head_dim + p;
    // Each row starts from the slot that this thread has just written.
    const float* before =
        layer.has_slot(slot) ? layer.ssm_state + slot * layer.slot_size + column : nullptr;
    for (int row = 0; row < rows; ++row) {
      const wc_bf16* xbc = layer.xbc + row * layer.channels;
      const wc_bf16* b = xbc + layer.b_channel(head);
      const wc_bf16* c = b + layer.c_offset();
      const TimeStep step = layer.time_step(row, head);
      const float drive = step.drive(from_bf16(xbc[head * layer.head_dim + p]));
      float* after = layer.ssm_out + row * layer.slot_size + column;
      float sum = 0.0f;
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
}

/// readout = skip * x + the sums of advance_state_chunks, in order.
///
/// Launch:    one thread for each element.
__global__ void join_state_chunks(const MambaLayer layer, int64_t chunks, const float* sums) {
  for (int64_t at = grid_thread(); at < layer.rows * layer.inner; at += grid_threads()) {
    const int64_t row = at / layer.inner;
    const int64_t channel = at % layer.inner;
    const int64_t p = channel % layer.head_dim;
    const float* terms = sums + (at - p) * chunks + p;
    float sum = 0.0f;
    for (int64_t chunk = 0; chunk < chunks; ++chunk) sum += terms[chunk * layer.head_dim];
    layer.readout[at] = fmaf(layer.skip[channel / layer.head_dim],
                             from_bf16(layer.xbc[row * layer.channels + channel]), sum);
  }
}

void enqueue_core_layer(Queue& queue, const MambaLayer& layer, const GatedNorm& norm) {
  queue.launch(pack_aligned(layer.ssm_state, layer.ssm_out) ? advance_core_heads<true>
                                                            : advance_core_heads<false>,
               {.blocks = layer.heads, .threads = kHeadThreads}, layer);
  if (!norm.is_narrow()) {
    queue.launch(convolve_channels, grid_for(layer.channels), layer);
    return enqueue_gated_rms_norm(queue, norm.args);
  }
  const int64_t threads = greater(layer.channels, norm.items() * norm.team());
  queue.launch(convolve_and_normalise,
               {.blocks = ceil_div(threads, kBlock), .threads = kBlock, .layers = 2}, layer, norm,
               norm.team());
}

void enqueue_general_layer(Queue& queue, const MambaLayer& layer, const GatedNorm& norm) {
  constexpr int64_t kMinChunkStates = 16;
  const Chunks chunks = cut_square(layer.state, kMinChunkStates);
  auto* sums = queue.scratch<float>(layer.rows * layer.inner * chunks.count);
  queue.launch(convolve_channels, grid_for(layer.channels), layer);
  queue.launch(advance_state_chunks, grid_for(layer.inner * chunks.count), layer, chunks, sums);
  queue.launch(join_state_chunks, grid_for(layer.rows * layer.inner), layer, chunks.count, sums);
  enqueue_gated_rms_norm(queue, norm.args);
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
  const auto norm = GatedNorm::of({.gate = p.proj,
                                   .x = p.readout,
                                   .weight = p.norm_weight,
                                   .y = p.y,
                                   .rows = p.rows,
                                   .width = layer.inner,
                                   .groups = p.groups,
                                   .gate_stride = layer.proj_width,
                                   .epsilon = p.epsilon});
  if (p.head_dim == kCoreHeadDim && p.state == kCoreState) {
    enqueue_core_layer(queue, layer, norm);
  } else {
    enqueue_general_layer(queue, layer, norm);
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
