#include "activations.cuh"
#include "chain.cuh"
#include "double_sums.cuh"
#include "tile_copy.cuh"

namespace warpcheck::kernels {
namespace {

// A layer's columns are the rows of these sums, so that a lane's results lie side by side.
using Sums = DoubleSums<4>;

constexpr int kRows = 32;
constexpr int kMaxWidth = kBlock;  // A warp has 32 columns of each layer.
constexpr int kStageDepth = 32;
constexpr int kPacksEach = kStageDepth / Sums::kDepth;

struct Chain {
  Product layer[kMaxProducts];
  int count;
  int pitch;  ///< Of the block's rows in shared memory.
};

/// The block's rows of one layer's A or C, in shared memory.
struct Tile {
  double* values;
  int pitch;

  __device__ double* at(int row, int col) const { return values + row * pitch + col; }
};

/// One warp's columns of one layer, for the block's rows. A seat has four neighbouring columns.
/// No other warp needs their weights, so those go straight from global memory to registers.
template <Transposed kTransposed>
class Layer {
 public:
  /// Starts to fetch the first weights.
  __device__ Layer(const Product& p, int64_t first_row, int rows)
      : p_(p), first_(first_row * width_ + col_), rows_(rows) {
    if (!has_columns()) return;
    if (whole_weights_ && depth_ >= kStageDepth) {
#pragma unroll
      for (int pack = 0; pack < kPacksEach; ++pack) fetch_whole(0, pack);
    } else {
      fetch(0);
    }
  }

  __device__ bool has_columns() const { return warp_id() * kWarp < width_; }

  /// The results after the epilogue, with zeros past the last column.
  __device__ void run(const Tile& inputs, Float4 (&results)[Sums::kResults]) {
    int k = 0;
#pragma unroll 1
    for (; whole_weights_ && k + 2 * kStageDepth <= depth_; k += kStageDepth) {
#pragma unroll
      for (int pack = 0; pack < kPacksEach; ++pack) {
        multiply(inputs, k, pack);
        fetch_whole(k + kStageDepth, pack);
      }
    }
#pragma unroll 1
    for (; k < depth_; k += kStageDepth) {
#pragma unroll
      for (int pack = 0; pack < kPacksEach; ++pack) multiply(inputs, k, pack);
      if (k + kStageDepth < depth_) fetch(k + kStageDepth);
    }
    apply_epilogue(results);
    store(results);
  }

  __device__ void pass_on(const Float4 (&results)[Sums::kResults], const Tile& outputs) const {
#pragma unroll
    for (int at = 0; at < Sums::kResults; ++at)
      store_widened(outputs.at(Sums::result_column(at), col_), results[at]);
  }

 private:
  static constexpr bool kForward = kTransposed == Transposed::neither;

  __device__ int stride() const { return kForward ? width_ : depth_; }

  __device__ static int term(int k, int pack) { return k + pack * Sums::kDepth + 4 * Sums::turn(); }

  /// The i-th of the four rows of B that hold a pack's weights.
  __device__ const float* weights_at(int k, int pack, int i) const {
    return p_.b.data +
           (kForward ? (term(k, pack) + i) * width_ + col_ : (col_ + i) * depth_ + term(k, pack));
  }

  __device__ void fetch_whole(int k, int pack) {
#pragma unroll
    for (int i = 0; i < 4; ++i) weights_[pack][i] = load_pack<4>(weights_at(k, pack, i));
  }

  /// A stage at any alignment, with zeros past the edges.
  __device__ void fetch(int k) {
#pragma unroll
    for (int pack = 0; pack < kPacksEach; ++pack) {
      const int terms = depth_ - term(k, pack);
      const int cols = width_ - col_;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int count = kForward ? (i < terms ? cols : 0) : (i < cols ? terms : 0);
        weights_[pack][i] = load_up_to_four(weights_at(k, pack, i), count);
      }
    }
  }

  __device__ void multiply(const Tile& inputs, int k, int pack) {
    Pack<double, 4> rows[4];
#pragma unroll
    for (int j = 0; j < 4; ++j)
      rows[j] = load_doubles(inputs.at(j * Sums::kSeats + Sums::seat(), term(k, pack)));
    sums_.add_pack([&](int d) { return kForward ? weights_[pack][d] : across(weights_[pack], d); },
                   rows);
  }

  /// Whether the warp's part of C has no edge, and takes 16-byte accesses.
  __device__ bool has_whole_results() const {
    return has_all_columns_ && width_ % 4 == 0 && rows_ == kRows &&
           pack_aligned(p_.c.data, p_.epilogue.elu_output);
  }

  __device__ int offset(int at) const { return Sums::result_column(at) * width_; }

  /// How many of the four elements of a result lie inside C, or more.
  __device__ int inside(int at) const {
    return Sums::result_column(at) < rows_ ? width_ - col_ : 0;
  }

  __device__ void apply_epilogue(Float4 (&results)[Sums::kResults]) const {
#pragma unroll
    for (int at = 0; at < Sums::kResults; ++at) results[at] = sums_.result(at);
    if constexpr (kForward) {
      activate(results);
    } else {
      scale_by_slopes(results);
    }
  }

  /// With no branch between the elements, whose latencies then overlap.
  __device__ void activate(Float4 (&results)[Sums::kResults]) const {
    const Float4 bias = load_up_to_four(p_.epilogue.bias + col_, width_ - col_);
#pragma unroll
    for (Float4& result : results) result += bias;
    if (!p_.epilogue.apply_elu) return;
#pragma unroll
    for (Float4& result : results) {
#pragma unroll
      for (int e = 0; e < 4; ++e) result[e] = elu(result[e]);
    }
  }

  __device__ void scale_by_slopes(Float4 (&results)[Sums::kResults]) const {
    const float* from = p_.epilogue.elu_output + first_;
    Float4 outputs[Sums::kResults];
    if (has_whole_results()) {
#pragma unroll
      for (int at = 0; at < Sums::kResults; ++at) outputs[at] = load_pack<4>(from + offset(at));
    } else {
#pragma unroll
      for (int at = 0; at < Sums::kResults; ++at)
        outputs[at] = load_up_to_four(from + offset(at), inside(at));
    }
#pragma unroll
    for (int at = 0; at < Sums::kResults; ++at) {
#pragma unroll
      for (int e = 0; e < 4; ++e) results[at][e] *= elu_slope(outputs[at][e]);
    }
  }

  __device__ void store(Float4 (&results)[Sums::kResults]) const {
    float* c = p_.c.data + first_;
    if (has_whole_results()) {
#pragma unroll
      for (int at = 0; at < Sums::kResults; ++at) store_pack(c + offset(at), results[at]);
      return;
    }
#pragma unroll
    for (int at = 0; at < Sums::kResults; ++at) {
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        if (e < inside(at)) {
          c[offset(at) + e] = results[at][e];
        } else {
          results[at][e] = 0.0f;  // It is NaN where a zero weight met an infinite input.
        }
      }
    }
  }

  const Product& p_;
  int width_ = static_cast<int>(p_.n);
  int depth_ = static_cast<int>(p_.k);
  int col_ = warp_id() * kWarp + Sums::seat() * 4;
  int64_t first_;
  int rows_;
  bool has_all_columns_ = (warp_id() + 1) * kWarp <= width_;
  bool whole_weights_ = has_all_columns_ && stride() % 4 == 0 && pack_aligned(p_.b.data);
  Float4 weights_[kPacksEach][4];
  Sums sums_;
};

/// The block's rows of the first A, with zeros past the edges.
__device__ void load_rows(const Product& p, int64_t first_row, int rows, const Tile& tile) {
  constexpr int kThreadsInRow = kMaxWidth / 4;
  constexpr int kRowsAtOnce = kBlock / kThreadsInRow;
  constexpr int kPasses = kRows / kRowsAtOnce;
  const int col = static_cast<int>(threadIdx.x % kThreadsInRow) * 4;
  const int row = static_cast<int>(threadIdx.x / kThreadsInRow);
  const int depth = static_cast<int>(p.k);
  if (col >= tile.pitch - kDoublesOfPadding) return;
  const float* a = p.a.data + first_row * depth + (row * depth + col);
  Float4 values[kPasses];
  if (pack_aligned(p.a.data) && depth % 4 == 0 && col < depth && rows == kRows) {
#pragma unroll
    for (int i = 0; i < kPasses; ++i) values[i] = load_pack<4>(a + i * kRowsAtOnce * depth);
  } else {
#pragma unroll
    for (int i = 0; i < kPasses; ++i) {
      values[i] = load_up_to_four(a + i * kRowsAtOnce * depth,
                                  row + i * kRowsAtOnce < rows ? depth - col : 0);
    }
  }
#pragma unroll
  for (int i = 0; i < kPasses; ++i) store_widened(tile.at(row + i * kRowsAtOnce, col), values[i]);
}

/// Takes kRows rows through every layer. Between layers they stay in shared memory, as doubles.
///
/// Layout:    any alignment; no layer is wider or deeper than kMaxWidth.
/// Launch:    a block of kBlock for each kRows rows; two tiles as dynamic shared memory.
/// Threads:   all reach every barrier.
/// Numerics:  those of DoubleSums. Each layer reads the float32 results of the one before.
template <Transposed kTransposed>
__global__ void __launch_bounds__(kBlock, 1) multiply_chain(const Chain chain) {
  const int64_t first_row = int64_t{blockIdx.x} * kRows;
  const int rows = static_cast<int>(lesser(chain.layer[0].m - first_row, kRows));
  const auto inputs_of = [&](int index) {
    return Tile{&dynamic_shared<double>() + index % 2 * kRows * chain.pitch, chain.pitch};
  };
#pragma unroll 1
  for (int index = 0; index < chain.count; ++index) {
    Layer<kTransposed> layer(chain.layer[index], first_row, rows);
    if (index == 0) load_rows(chain.layer[0], first_row, rows, inputs_of(0));
    __syncthreads();
    if (!layer.has_columns()) continue;
    Float4 results[Sums::kResults];
    layer.run(inputs_of(index), results);
    if (index + 1 < chain.count) layer.pass_on(results, inputs_of(index + 1));
  }
}

/// A block has a multiprocessor to itself, and takes as long as its layers are deep. That beats a
/// launch for each layer if the blocks and their warps half fill the device, or in one shallow
/// wave.
bool suits_chain(const Device& device, std::initializer_list<Product> products) {
  constexpr int64_t kMinFullWidth = kMaxWidth / 2;
  constexpr int64_t kMaxShallowDepth = 256;
  if (!device.has_fast_doubles) return false;
  const int64_t blocks = ceil_div(products.begin()->m, kRows);
  bool full = 2 * blocks > device.multiprocessors;
  int64_t depth = 0;
  for (const Product& p : products) {
    if (is_thin(p) || greater(p.n, p.k) > kMaxWidth) return false;
    full = full && lesser(p.n, p.k) >= kMinFullWidth;
    depth += round_up(p.k, kStageDepth);
  }
  return full || (blocks <= device.multiprocessors && depth <= kMaxShallowDepth);
}

}  // namespace

void enqueue_chain(Queue& queue, Transposed transposed, std::initializer_list<Product> products) {
  // Where the device decides, neither way takes scratch: a sum of kMaxWidth terms is not split.
  if (!suits_chain(queue.device(), products)) {
    for (const Product& p : products) enqueue_product(queue, transposed, p);
    return;
  }
  Chain chain{};
  int64_t deepest = 0;
  for (const Product& p : products) {
    chain.layer[chain.count++] = p;
    deepest = greater(deepest, p.k);
  }
  chain.pitch = static_cast<int>(round_up(deepest, kStageDepth)) + kDoublesOfPadding;
  queue.launch(transposed == Transposed::b ? multiply_chain<Transposed::b>
                                           : multiply_chain<Transposed::neither>,
               {.blocks = ceil_div(chain.layer[0].m, kRows),
                .threads = kBlock,
                .shared_bytes = 2 * kRows * chain.pitch * static_cast<int>(sizeof(double))},
               chain);
}

}  // namespace warpcheck::kernels
