#include <cfloat>

#include "activations.cuh"
#include "collectives.cuh"
#include "divisor.cuh"
#include "gemm.cuh"
#include "head_tile.cuh"
#include "operator.cuh"
#include "reduce.cuh"

namespace warpcheck::kernels {
namespace {

constexpr int64_t kMaxTeamClasses = 16384;

/// Row softmax: probs[r,c] = exp(logits[r,c] - m) / sum_k exp(logits[r,k] - m), m = max of row r.
///
/// Launch:    one team for each row.
/// Numerics:  finite for any finite logits.
/// Edges:     -inf gives 0; a row with NaN, +inf or only -inf gives NaN throughout.
/// Reference: reference::head_fwd
__global__ void softmax_rows(const float* logits, float* probs, int64_t rows, int classes,
                             int team) {
  const Member member = team_member(rows, team);
  const int64_t row = member.item * classes;
  const int end = member.live ? classes : 0;
  float peak = -INFINITY;
#pragma unroll 1
  for (int c = member.lane; c < end; c += team) peak = fmaxf(peak, logits[row + c]);
  peak = team_reduce(peak, team, Larger{});
  float total = 0.0f;
#pragma unroll 1
  for (int c = member.lane; c < end; c += team) {
    const float numerator = expf(logits[row + c] - peak);
    probs[row + c] = numerator;
    total += numerator;
  }
  total = team_sum(total, team);
#pragma unroll 1
  for (int c = member.lane; c < end; c += team) probs[row + c] /= total;
}

/// The numerators of a softmax whose rows are too long for one block.
///
/// Launch:    one thread for each element.
__global__ void exp_below_peak(const float* logits, const float* peaks, float* probs, int64_t rows,
                               Divisor classes) {
  const int64_t at = grid_thread();
  const int64_t row = classes.divide(at).quotient;
  if (row < rows) probs[at] = expf(logits[at] - peaks[row]);
}

/// Divides each row by its total.
///
/// Launch:    one thread for each element.
__global__ void divide_rows(float* probs, const float* totals, int64_t rows, Divisor classes) {
  const int64_t at = grid_thread();
  const int64_t row = classes.divide(at).quotient;
  if (row < rows) probs[at] /= totals[row];
}

void enqueue_softmax(Queue& queue, const float* logits, float* probs, int64_t rows,
                     int64_t classes) {
  if (classes <= kMaxTeamClasses) {
    const int team = power_of_two_for(classes / 4, kBlock);
    return queue.launch(softmax_rows, grid_for(rows, team), logits, probs, rows,
                        static_cast<int>(classes), team);
  }
  auto* of_row = queue.scratch<float>(rows);
  enqueue_row_max(queue, logits, of_row, rows, classes);
  queue.launch(exp_below_peak, grid_for(rows * classes), logits, of_row, probs, rows,
               Divisor(classes));
  enqueue_row_sum(queue, probs, of_row, rows, classes);
  queue.launch(divide_rows, grid_for(rows * classes), probs, of_row, rows, Divisor(classes));
}

constexpr int64_t kMaxLossBlocks = 256;
constexpr int64_t kRowsPerLossThread = 2;

/// Each block's sum of -log max(probs[label], 2^-126) and its count of labelled rows.
///
/// Launch:    any grid of power-of-two blocks.
/// Edges:     a masked row is not read; NaN stays NaN.
/// Reference: reference::head_loss
__global__ void sum_losses(wc_head_loss_args p, float* losses, int64_t* counts) {
  float loss = 0.0f;
  int64_t count = 0;
#pragma unroll 1
  for (int64_t row = grid_thread(); row < p.batch; row += grid_threads()) {
    const int32_t label = p.labels[row];
    if (!is_labelled(label, p.classes)) continue;
    loss -= logf(at_least(p.probs[row * p.classes + label], FLT_MIN));
    ++count;
  }
  loss = block_sum(loss);
  count = block_sum(count);
  if (threadIdx.x != 0) return;
  losses[blockIdx.x] = loss;
  counts[blockIdx.x] = count;
}

/// The mean over the blocks of sum_losses.
///
/// Launch:    one warp.
/// Edges:     no labelled row gives 0.
__global__ void mean_loss(wc_head_loss_args p, const float* losses, const int64_t* counts,
                          int blocks) {
  const float loss = warp_sum_of(losses, blocks);
  const auto count = static_cast<float>(warp_sum_of(counts, blocks));
  if (threadIdx.x != 0) return;
  *p.loss = count > 0.0f ? loss / count : 0.0f;
  *p.valid_count = count;
}

/// As HeadOperands, but of the whole batch and in scratch.
struct MaskedBatch {
  bool* labelled;
  float* d_logits;
  float* act;
  float* h;
};

/// Fills `masked`, with d_logits = (probs - onehot) / max(valid_count, 1).
///
/// Launch:    one thread for each row and each column of the widest tensor.
/// Reference: reference::head_bwd
__global__ void mask_batch(wc_head_bwd_args p, MaskedBatch masked, Divisor widest) {
  const auto [row, col] = widest.divide(grid_thread());
  if (row >= p.batch) return;
  const int32_t label = p.labels[row];
  const bool labelled = is_labelled(label, p.classes);
  if (col == 0) masked.labelled[row] = labelled;
  if (col < p.classes) {
    const int64_t at = row * p.classes + col;
    const float error = p.probs[at] - (col == label ? 1.0f : 0.0f);
    masked.d_logits[at] = labelled ? error / at_least(*p.valid_count, 1.0f) : 0.0f;
  }
  const auto keep = [&, row = row, col = col](float* target, const float* source, int64_t width) {
    if (col < width) target[row * width + col] = labelled ? source[row * width + col] : 0.0f;
  };
  keep(masked.act, p.act, p.hidden);
  keep(masked.h, p.h, p.in_dim);
}

template <typename Args>
Validation validate_head(const Args& p) {
  return Validation()
      .require(p.classes >= 1)
      .tensors(Pointers{p.h}, Shape{p.batch, p.in_dim})
      .tensors(Pointers{p.w1}, Shape{p.hidden, p.in_dim})
      .tensors(Pointers{p.w2}, Shape{p.classes, p.hidden})
      .tensors(Pointers{p.act}, Shape{p.batch, p.hidden})
      .tensors(Pointers{p.probs}, Shape{p.batch, p.classes});
}

Validation validate(const wc_head_fwd_args& p) {
  return validate_head(p)
      .tensors({p.b1}, {p.hidden})
      .tensors({p.b2}, {p.classes})
      .tensors({p.logits}, {p.batch, p.classes});
}

template <typename FirstLayer>
void enqueue_head_tile(Queue& queue, const wc_head_fwd_args& p, const Job& first_layer) {
  queue.launch(head_fwd_tile<FirstLayer>,
               {.blocks = ceil_div(p.batch, kHeadRows),
                .threads = kBlock,
                .shared_bytes = sizeof(typename FirstLayer::Shared)},
               p, first_layer);
}

void enqueue(Queue& queue, const wc_head_fwd_args& p) {
  if (suits_head_tile(p)) {
    Job first_layer{};
    first_layer.product =
        dense_product(Transposed::b, p.h, p.w1, nullptr, p.batch, p.hidden, p.in_dim);
    first_layer.splits = {.count = 1, .length = p.in_dim};
    if (DirectProduct::suits(first_layer.product) && queue.device().has_fast_doubles)
      return enqueue_head_tile<DirectProduct>(queue, p, first_layer);
    return enqueue_head_tile<HeadProduct>(queue, p, first_layer);
  }
  const auto layer = [&](const float* input, int64_t fan_in, const float* weights, float* output,
                         int64_t fan_out, const Epilogue& epilogue) {
    enqueue_product(
        queue, Transposed::b,
        dense_product(Transposed::b, input, weights, output, p.batch, fan_out, fan_in, epilogue));
  };
  layer(p.h, p.in_dim, p.w1, p.act, p.hidden, {.bias = p.b1, .apply_elu = true});
  layer(p.act, p.hidden, p.w2, p.logits, p.classes, {.bias = p.b2});
  enqueue_softmax(queue, p.logits, p.probs, p.batch, p.classes);
}

Validation validate(const wc_head_loss_args& p) {
  return Validation()
      .require(p.classes >= 1)
      .tensors({p.probs}, {p.batch, p.classes})
      .tensors({p.labels}, {p.batch})
      .tensors({p.loss, p.valid_count}, {1});
}

void enqueue(Queue& queue, const wc_head_loss_args& p) {
  Grid grid = grid_for(ceil_div(p.batch, kRowsPerLossThread));
  grid.blocks = lesser(grid.blocks, kMaxLossBlocks);
  auto* losses = queue.scratch<float>(grid.blocks);
  auto* counts = queue.scratch<int64_t>(grid.blocks);
  queue.launch(sum_losses, grid, p, losses, counts);
  queue.launch(mean_loss, {.blocks = 1, .threads = kWarp}, p, losses, counts,
               static_cast<int>(grid.blocks));
}

Validation validate(const wc_head_bwd_args& p) {
  return validate_head(p)
      .tensors({p.labels}, {p.batch})
      .tensors({p.valid_count}, {1})
      .tensors({p.d_w1}, {p.hidden, p.in_dim})
      .tensors({p.d_b1}, {p.hidden})
      .tensors({p.d_w2}, {p.classes, p.hidden})
      .tensors({p.d_b2}, {p.classes})
      .tensors({p.d_h}, {p.batch, p.in_dim});
}

void enqueue_tiles(Queue& queue, const wc_head_bwd_args& p) {
  const HeadShare at(p);
  const Grid grid{.blocks = ceil_div(p.batch, kHeadRows),
                  .threads = kBlock,
                  .layers = ceil_div(p.in_dim, kHeadInputs),
                  .shared_bytes = sizeof(HeadOperands)};
  auto* shares = queue.scratch<float>(grid.blocks * at.size);
  queue.launch(head_bwd_tile, grid, p, at, shares);
  enqueue_share_sums(queue, {shares, grid.blocks, at.size},
                     {{p.d_w1, p.hidden * p.in_dim},
                      {p.d_b1, p.hidden},
                      {p.d_w2, p.classes * p.hidden},
                      {p.d_b2, p.classes}});
}

void enqueue(Queue& queue, const wc_head_bwd_args& p) {
  if (suits_head_tile(p) && p.batch <= kMaxShares * kHeadRows) return enqueue_tiles(queue, p);
  const MaskedBatch masked{.labelled = queue.scratch<bool>(p.batch),
                           .d_logits = queue.scratch<float>(p.batch * p.classes),
                           .act = queue.scratch<float>(p.batch * p.hidden),
                           .h = queue.scratch<float>(p.batch * p.in_dim)};
  auto* d_preactivation = queue.scratch<float>(p.batch * p.hidden);
  const Divisor widest(greater(p.classes, greater(p.hidden, p.in_dim)));
  queue.launch(mask_batch, grid_for(p.batch * widest.value()), p, masked, widest);

  struct Layer {
    const float* input;
    int64_t fan_in;
    const float* weights;
    int64_t fan_out;
  };
  const auto backward = [&](const Layer& layer, const float* d_output, float* d_weights,
                            float* d_bias, float* d_input, const float* elu_output) {
    enqueue_product(queue, Transposed::a,
                    dense_product(Transposed::a, d_output, layer.input, d_weights, layer.fan_out,
                                  layer.fan_in, p.batch));
    enqueue_axis_sum(queue, d_output, d_bias, 1, p.batch, layer.fan_out);
    enqueue_product(
        queue, Transposed::neither,
        dense_product(Transposed::neither, d_output, layer.weights, d_input, p.batch, layer.fan_in,
                      layer.fan_out, {.elu_output = elu_output, .row_kept = masked.labelled}));
  };
  backward({masked.act, p.hidden, p.w2, p.classes}, masked.d_logits, p.d_w2, p.d_b2,
           d_preactivation, masked.act);
  backward({masked.h, p.in_dim, p.w1, p.hidden}, d_preactivation, p.d_w1, p.d_b1, p.d_h, nullptr);
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(head_fwd)
WC_DEFINE_OPERATOR(head_loss)
WC_DEFINE_OPERATOR(head_bwd)
