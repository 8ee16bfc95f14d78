// Float32 matrix products for the dense layers and the scans.
#pragma once

#include <initializer_list>

#include "divisor.cuh"
#include "queue.cuh"

namespace warpcheck::kernels {

/// Which operand of C = A B is stored transposed.
enum class Transposed {
  neither,  ///< A is [m,k], B is [k,n].
  a,        ///< A is [k,m], B is [k,n].
  b,        ///< A is [m,k], B is [n,k].
};

/// A row-major matrix whose rows lie `stride` elements apart.
template <typename T>
struct Rows {
  T* data;
  int64_t stride;
};

/// What happens to each sum before it is stored, in this order. Null leaves a step out.
/// Transposed::a takes none of them.
struct Epilogue {
  const float* bias = nullptr;      ///< [n], added.
  const float* residual = nullptr;  ///< [m / rows_per_residual, n], added. Only with Transposed::b.
  Divisor rows_per_residual = {};
  bool apply_elu = false;
  const float* elu_output = nullptr;  ///< [m,n]: the sum is multiplied by elu's slope there.
  const bool* row_kept = nullptr;     ///< [m]: other rows become 0. Only with Transposed::neither.
};

struct Product {
  Rows<const float> a;
  Rows<const float> b;
  Rows<float> c;
  int64_t m;
  int64_t n;
  int64_t k;
  Epilogue epilogue = {};
  /// With Transposed::a and a dense B: also column_sums[j] = sum_k B[k,j], a bias gradient.
  bool sums_columns = false;
  float* column_sums = nullptr;
};

/// A product of matrices with no gaps between their rows.
inline Product dense_product(Transposed transposed, const float* a, const float* b, float* c,
                             int64_t m, int64_t n, int64_t k, const Epilogue& epilogue = {}) {
  return {.a = {a, transposed == Transposed::a ? m : k},
          .b = {b, transposed == Transposed::b ? k : n},
          .c = {c, n},
          .m = m,
          .n = n,
          .k = k,
          .epilogue = epilogue};
}

/// Whether a product is too small in one direction to fill a tile.
inline bool is_thin(const Product& p) {
  constexpr int64_t kMinTiledEdge = 16;
  constexpr int64_t kMinTiledDepth = 4;
  return lesser(p.m, p.n) < kMinTiledEdge || p.k < kMinTiledDepth;
}

/// Any size and alignment is fine. On one device, the order of summation depends on the shape
/// alone.
void enqueue_product(Queue& queue, Transposed transposed, const Product& product);

constexpr int kMaxProducts = 3;

/// Up to kMaxProducts independent products with Transposed::a, in one launch if their shapes allow.
void enqueue_weight_gradients(Queue& queue, std::initializer_list<Product> products);

}  // namespace warpcheck::kernels
