// The bounded matrix product: a few plain float64 products in place of one of bounded scalars.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "numerics/binary64.hpp"
#include "support/vector_unit.hpp"
#include "warpcheck/errors.hpp"
#include "warpcheck/matrix.hpp"

namespace warpcheck::detail {
namespace {

/// Each product is summed in this many interleaved parts, whatever the host: its bits are fixed.
constexpr int kParts = 8;
constexpr int kRowsAtOnce = 4;

/// The products of `left` with `kRows` rows that follow each other from `right` on.
template <int kWidth, int kRows>
void dot_products(const double* left, const double* right, Index depth, double* results) {
  using Vector [[gnu::vector_size(8 * kWidth)]] = double;
  constexpr int kVectors = kParts / kWidth;
  const Index whole = depth / kParts * kParts;
  std::array<double, kRows> sums{};
  if (whole != 0) {
    Vector parts[kRows * kVectors] = {};
    for (Index k = 0; k < whole; k += kParts) {
#pragma GCC unroll 16
      for (int v = 0; v < kRows * kVectors; ++v) {
        const Index at = k + v % kVectors * kWidth;
        Vector a, b;
        std::memcpy(&a, left + at, sizeof a);
        std::memcpy(&b, right + v / kVectors * depth + at, sizeof b);
        parts[v] += a * b;
      }
    }
#pragma GCC unroll 32
    for (int p = 0; p < kRows * kParts; ++p) sums[p / kParts] += parts[p / kWidth][p % kWidth];
  }
  for (Index k = whole; k < depth; ++k) {
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) sums[row] += left[k] * right[row * depth + k];
  }
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) results[row] = sums[row];
}

/// a·bᵀ, for a `b` that fits in the cache.
Matrix<double> row_products(const Matrix<double>& a, const Matrix<double>& b) {
  Matrix<double> product(a.rows(), b.rows());
  vectorised([&]<int kWidth>(VectorWidth<kWidth>) {
    const Index depth = a.cols(), count = b.rows();
    for (Index i = 0; i < a.rows(); ++i) {
      const double* const left = a.data() + i * depth;
      double* const results = product.data() + i * count;
      Index j = 0;
      for (; j + kRowsAtOnce <= count; j += kRowsAtOnce)
        dot_products<kWidth, kRowsAtOnce>(left, b.data() + j * depth, depth, results + j);
      for (; j < count; ++j)
        dot_products<kWidth, 1>(left, b.data() + j * depth, depth, results + j);
    }
  });
  return product;
}

/// Calls `visit(first, count)` for bands of the right operand's columns that fit in the cache.
void for_each_band(Index depth, Index cols, auto visit) {
  const Index most = std::clamp<Index>(512 / std::max<Index>(depth, 1), 1, 16) * kRowsAtOnce;
  for (Index first = 0; first < cols; first += most) visit(first, std::min(most, cols - first));
}

Strided<double> middle_rows(Strided<double> m, Index first, Index count) {
  return {m.cols == 0 ? m.data : m.data + first * m.row_stride, count, m.cols, m.row_stride,
          m.col_stride};
}

Matrix<double> gathered(Strided<double> m) {
  Matrix<double> dense(m.rows, m.cols);
  for (Index i = 0; i < m.rows; ++i) {
    for (Index j = 0; j < m.cols; ++j) dense(i, j) = m(i, j);
  }
  return dense;
}

/// Tensor cores align a group of products to its greatest exponent, and take a subnormal's exponent
/// for the smallest normal one. What the rest of its group may lose is charged to the subnormal.
double alignment_error(const Format& operands) {
  constexpr int kGroup = 32, kFp8Digits = 4;
  const Arithmetic& rules = arithmetic();
  const bool is_short = rules.accumulator && operands.digits <= kFp8Digits;
  return kGroup * operands.tiny *
         (is_short ? std::ldexp(1, 1 - rules.accumulator->digits) : 0x1p-24);
}

/// An operand as a contract's lower precision may deliver it: rounded or truncated.
Bounded narrowed(const Bounded& x) {
  const std::optional<Format>& format = arithmetic().product_operands;
  if (!format || !x.is_finite()) return x;
  const Bounded::Terms terms = x.terms();
  const double size = std::abs(x.value()) + x.error();
  if (size > format->largest) return Bounded(Bounded::Kind::undecidable, x.value());
  const double smallest = std::ldexp(format->tiny, 1 - format->digits);
  const bool fits = x.error() == 0 && size < std::ldexp(1, format->digits + terms.quantum) &&
                    std::ldexp(1, terms.quantum) >= smallest;
  const bool may_be_subnormal = size != 0 && std::abs(x.value()) - x.error() < format->tiny;
  if (fits && !may_be_subnormal) return x;
  return {x.value(), (fits ? 0 : x.error() + std::ldexp(size, 1 - format->digits) + smallest) +
                         (may_be_subnormal ? alignment_error(*format) : 0)};
}

bool has_no_fraction(double value) { return bits_of(value) << 12 == 0; }

Bounded element_of(const Factor<Bounded>& m, Index i, Index k) {
  if (m.stored == nullptr) return m.elements(i, k);
  return load_real(m.type, m.stored, i * m.elements.row_stride + k * m.elements.col_stride);
}

/// Some rows of an operand, split into the planes that the bound is made of.
struct Planes {
  struct Row {
    double gain = 1;
    int quantum = 1024;
    Index non_zero = 0;
    bool exact = true, finite = true;
  };
  Matrix<double> value, magnitude, error;
  Matrix<double> rounding;  ///< The magnitudes of the factors that can make a product round.
  std::vector<Row> rows;
  bool has_error = false, has_zero = false, has_power = false;

  void split(const Factor<Bounded>& m, Index first, Index count) {
    const Index cols = m.elements.cols;
    for (Matrix<double>* plane : {&value, &magnitude, &rounding}) plane->resize(count, cols);
    rows.resize(count);
    has_error = has_zero = has_power = false;
    const bool narrows = arithmetic().product_operands.has_value();
    for (Index i = 0; i < count; ++i) {
      if (m.stored == nullptr && !narrows) {
        split_row(i, [row = first + i, from = m.elements](Index k) -> const Bounded& {
          return from(row, k);
        });
      } else if (narrows || !split_stored_row(i, m, first + i)) {
        split_row(i, [&](Index k) { return narrowed(element_of(m, first + i, k)); });
      }
      has_zero |= rows[i].non_zero < cols;
    }
  }

  Matrix<double> non_zero() const {
    Matrix<double> ones(magnitude.rows(), magnitude.cols());
    vectorised([&](auto) {
      std::transform(magnitude.data(), magnitude.data() + magnitude.size(), ones.data(),
                     [](double size) { return size != 0 ? 1.0 : 0.0; });
    });
    return ones;
  }

 private:
  void split_row(Index i, auto element) {
    const Index cols = value.cols(), start = i * cols;
    double* const values = value.data() + start;
    double* const magnitudes = magnitude.data() + start;
    double* const roundings = rounding.data() + start;
    Row row;
    std::uint64_t powers = 0;
    for (Index k = 0; k < cols; ++k) {
      const Bounded& x = element(k);
      const Bounded::Terms terms = x.terms();
      const std::uint64_t size = bits_of(terms.magnitude);
      std::uint64_t power = 0;
      if (!x.is_finite()) row.finite = false;
      if (bits_of(terms.error) << 1 == 0 && terms.count <= 1) [[likely]] {
        power = size & -std::uint64_t{size == bits_of(x.value()) << 1 >> 53 << 52};
        power &= -std::uint64_t{has_no_fraction(x.value())};
      } else {
        if (!std::exchange(has_error, true)) error.setZero(value.rows(), cols);
        error.data()[start + k] = x.distributed_error();
        row.exact &= terms.are_exact();
      }
      values[k] = x.value();
      magnitudes[k] = terms.magnitude;
      roundings[k] = from_bits(size ^ power);
      powers |= power;
      row.gain = row.gain < terms.gain ? terms.gain : row.gain;
      row.quantum = std::min<int>(row.quantum, terms.quantum);
      row.non_zero += size << 1 != 0 ? 1 : 0;
    }
    rows[i] = row;
    has_power |= powers != 0;
  }

  /// What `split_row` would give, without making a bounded value of each element. False unless the
  /// arithmetic holds them all exactly.
  bool split_stored_row(Index i, const Factor<Bounded>& m, Index row) {
    const Arithmetic& rules = arithmetic();
    const Index cols = value.cols(), start = i * cols, step = m.elements.col_stride;
    if (format_of(m.type).digits > rules.digits || cols == 0) return false;
    double* const values = value.data() + start;
    if (step == 1)
      load_reals(m.type, m.stored, row * m.elements.row_stride, {values, values + cols});
    for (Index k = 0; k < cols && step != 1; ++k)
      values[k] = load_real(m.type, m.stored, row * m.elements.row_stride + k * step);

    // Sizes are ordered as their bits are, and less one a zero is the greatest.
    struct Extremes {
      std::uint64_t largest = 0, below_smallest = -1, below_last_bit = -1, non_zero = 0, powers = 0;
    } seen;
    vectorised([&](auto) {
      const double* __restrict const from = values;
      double* __restrict const magnitudes = magnitude.data() + start;
      double* __restrict const roundings = rounding.data() + start;
      Extremes so_far;
      for (Index k = 0, count = cols; k < count; ++k) {
        const double size = magnitudes[k] = std::abs(from[k]);
        const std::uint64_t bits = bits_of(size), fraction = -std::uint64_t{!has_no_fraction(size)};
        roundings[k] = from_bits(bits & fraction);
        const double last_bit = size - from_bits(bits & (bits - 1) & fraction);
        so_far.largest = std::max(so_far.largest, bits);
        so_far.below_smallest = std::min(so_far.below_smallest, bits - 1);
        so_far.below_last_bit = std::min(so_far.below_last_bit, bits_of(last_bit) - 1);
        so_far.non_zero += bits != 0 ? 1 : 0;
        so_far.powers |= bits & ~fraction;
      }
      seen = so_far;
    });
    if (seen.largest > bits_of(rules.largest) || seen.below_smallest < bits_of(rules.tiny) - 1)
      return false;
    rows[i] = {std::max(1.0, from_bits(seen.largest)),
               seen.non_zero == 0 ? 1024 : std::ilogb(from_bits(seen.below_last_bit + 1)),
               static_cast<Index>(seen.non_zero)};
    has_power |= seen.powers != 0;
    return true;
  }
};

/// The plain products of the left operand with a band of the right one.
struct BandProducts {
  Matrix<double> value, magnitude, carried, overlap, rounded;  // The last three may be empty.

  /// `left_with_error` and `left_non_zero` are computed when a band first needs them.
  BandProducts(const Planes& left, const Planes& right, Matrix<double>& left_with_error,
               Matrix<double>& left_non_zero)
      : value(row_products(left.value, right.value)),
        magnitude(row_products(left.magnitude, right.magnitude)) {
    if (left.has_error) carried = row_products(left.error, right.magnitude);
    if (right.has_error && !left.has_error) carried = row_products(left.magnitude, right.error);
    if (right.has_error && left.has_error) {
      if (left_with_error.size() == 0) left_with_error = left.magnitude + left.error;
      carried += row_products(left_with_error, right.error);
    }
    if (left.has_zero && right.has_zero) {
      if (left_non_zero.size() == 0) left_non_zero = left.non_zero();
      overlap = row_products(left_non_zero, right.non_zero());
    }
    if (left.has_power || right.has_power) rounded = row_products(left.rounding, right.rounding);
  }

  /// Element `k`, which is the product of finite `row` and `col`.
  Bounded bounded(Index k, const Planes::Row& row, const Planes::Row& col, double gain) const {
    const Arithmetic& rules = arithmetic();
    Bounded::Terms terms{0, magnitude.data()[k], gain};
    terms.count = overlap.size() != 0 ? overlap.data()[k] : std::min(row.non_zero, col.non_zero);
    terms.quantum = row.quantum + col.quantum;
    terms.truncates = rules.product_operands.has_value();
    const bool exact = row.exact && col.exact && power_of_two(terms.quantum) >= rules.tiny * gain &&
                       terms.magnitude < power_of_two(rules.digits + terms.quantum);
    terms.is_latent = exact;
    if (terms.count != 0) {
      const double inherited = carried.size() != 0 ? carried.data()[k] : 0;
      const double rounding = rounded.size() != 0 ? rounded.data()[k] : terms.magnitude;
      const double unit = terms.truncates ? kTruncationUnits * rules.unit : rules.unit;
      terms.error = inherited + unit * (1 + unit) * (rounding + inherited) +
                    terms.count * rules.tiny * terms.gain;
      if (!exact) terms.magnitude += terms.error;
    }
    return Bounded::open_sum(value.data()[k], terms);
  }
};

Bounded scalar_product(Strided<Bounded> a, const Factor<Bounded>& b, Index i, Index j) {
  Bounded sum;
  for (Index k = 0; k < a.cols; ++k) sum += narrowed(a(i, k)) * narrowed(element_of(b, k, j));
  if (!sum.is_finite() || !arithmetic().product_operands) return sum;
  Bounded::Terms terms = sum.terms();
  terms.truncates = true;
  return Bounded::open_sum(sum.value(), terms);
}

/// A product's sum as a narrow accumulator may leave it, with each step rounded or truncated.
Bounded accumulated_in(const Format& format, const Bounded& sum) {
  if (sum.kind() == Bounded::Kind::infinity) return Bounded(Bounded::Kind::non_finite, sum.value());
  if (!sum.is_finite()) return sum;
  Bounded::Terms terms = sum.terms();
  const double unit = std::ldexp(1, 1 - format.digits),
               smallest = std::max(format.tiny * unit, arithmetic().tiny);
  const bool exact = sum.error() == 0 && power_of_two(terms.quantum) >= smallest &&
                     terms.magnitude < power_of_two(format.digits + terms.quantum);
  if (!exact) {
    const double rounding = terms.count * (unit * terms.magnitude + 2 * smallest);
    terms.error += rounding;
    terms.magnitude += rounding;
    terms.is_latent = terms.never_negative = false;
  }
  // By the gain, since a factor below 1 may be applied only after the sum.
  return std::max(terms.magnitude, terms.gain) > format.largest
             ? Bounded(Bounded::Kind::undecidable, sum.value())
             : Bounded::open_sum(sum.value(), terms);
}

Matrix<Bounded> part_of(Strided<Dual> m, Bounded Dual::* part) {
  Matrix<Bounded> parts(m.rows, m.cols);
  for (Index i = 0; i < m.rows; ++i) {
    for (Index j = 0; j < m.cols; ++j) parts(i, j) = m(i, j).*part;
  }
  return parts;
}

}  // namespace

void reject_reference(const char* condition) {
  const std::string_view text = condition;
  // Some of Eigen's conditions end in words of their own; the others on indices have "i >= 0".
  const std::size_t open = text.find('"'), close = text.rfind('"');
  const bool is_index = text.find(">= 0") != text.npos || text.find(">=0") != text.npos;
  throw ContractError("an index or shape is wrong: " +
                      std::string(open < close ? text.substr(open + 1, close - open - 1)
                                  : is_index   ? "it reaches outside a matrix"
                                               : "the shapes of two matrices do not fit"));
}

Matrix<double> multiply(Strided<double> a, Strided<double> b) {
  const Matrix<double> left = gathered(a);
  Matrix<double> product(a.rows, b.cols);
  for_each_band(a.cols, b.cols, [&](Index first, Index count) {
    product.middleCols(first, count) =
        row_products(left, gathered(middle_rows(b.transposed(), first, count)));
  });
  return product;
}

Matrix<Bounded> multiply(Strided<Bounded> a, Strided<Bounded> b) {
  return multiply(a, Factor<Bounded>{b});
}

Matrix<Bounded> multiply(Strided<Bounded> a, const Factor<Bounded>& b) {
  const double most_gain = std::sqrt(arithmetic().largest);
  Planes left, right;
  left.split({a}, 0, a.rows);
  Matrix<double> left_with_error, left_non_zero;
  Matrix<Bounded> product(a.rows, b.elements.cols);
  for_each_band(a.cols, product.cols(), [&](Index first, Index count) {
    right.split(b.transpose(), first, count);
    const BandProducts band(left, right, left_with_error, left_non_zero);
    for (Index i = 0; i < a.rows; ++i) {
      Bounded* const results = &product(i, first);
      for (Index j = 0; j < count; ++j) {
        const Planes::Row &row = left.rows[i], &col = right.rows[j];
        const double gain = row.gain * col.gain * a.cols;
        if (!row.finite || !col.finite || gain > most_gain)
          results[j] = scalar_product(a, b, i, first + j);
        else
          new (results + j) Bounded(band.bounded(i * count + j, row, col, gain));
      }
    }
  });
  if (const std::optional<Format>& format = arithmetic().accumulator)
    return each(product, [&](const Bounded& sum) { return accumulated_in(*format, sum); });
  return product;
}

Matrix<Dual> multiply(Strided<Dual> a, Strided<Dual> b) {
  const Matrix<Bounded> left = part_of(a, &Dual::value), right = part_of(b, &Dual::value);
  const Matrix<Bounded> value = matmul(left, right);
  const Matrix<Bounded> from_left = matmul(part_of(a, &Dual::tangent), right);
  const Matrix<Bounded> from_right = matmul(left, part_of(b, &Dual::tangent));
  Matrix<Dual> product(a.rows, b.cols);
  for (Index k = 0; k < product.size(); ++k) product(k) = {value(k), from_left(k) + from_right(k)};
  return product;
}

}  // namespace warpcheck::detail

namespace warpcheck {

double accumulated(double x) { return x; }
Bounded accumulated(const Bounded& x) {
  return arithmetic().accumulator ? detail::accumulated_in(*arithmetic().accumulator, x) : x;
}
Dual accumulated(const Dual& x) { return {accumulated(x.value), accumulated(x.tangent)}; }

}  // namespace warpcheck
