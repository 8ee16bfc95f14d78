// The bounded matrix product: a few plain float64 products in place of one of bounded scalars.

#include <algorithm>
#include <bit>
#include <vector>

#include "warpcheck/errors.hpp"
#include "warpcheck/matrix.hpp"

namespace warpcheck::detail {
namespace {

Strided<double> transposed(Strided<double> m) {
  return {m.data, m.cols, m.rows, m.col_stride, m.row_stride};
}

/// a·bᵀ. Plain loops in a fixed order, so that the bits do not depend on the host's cache sizes.
Matrix<double> row_products(const Matrix<double>& a, const Matrix<double>& b) {
  constexpr Index kLanes = 8;
  using Lanes = Eigen::Array<double, kLanes, 1>;
  Matrix<double> product(a.rows(), b.rows());
  const Index depth = a.cols(), whole = depth / kLanes * kLanes;
  for (Index j = 0; j < b.rows(); ++j) {
    const double* right = b.data() + j * depth;
    for (Index i = 0; i < a.rows(); ++i) {
      const double* left = a.data() + i * depth;
      Lanes lanes = Lanes::Zero();
      for (Index k = 0; k < whole; k += kLanes)
        lanes += Lanes::Map(left + k) * Lanes::Map(right + k);
      double sum = 0;
      for (Index k = 0; k < kLanes; ++k) sum += lanes[k];
      for (Index k = whole; k < depth; ++k) sum += left[k] * right[k];
      product(i, j) = sum;
    }
  }
  return product;
}

Matrix<double> gathered(Strided<double> m) {
  Matrix<double> dense(m.rows, m.cols);
  for (Index i = 0; i < m.rows; ++i) {
    for (Index j = 0; j < m.cols; ++j) dense(i, j) = m(i, j);
  }
  return dense;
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
  return fits ? x : Bounded(x.value(), x.error() + std::ldexp(size, 1 - format->digits) + smallest);
}

bool is_power_of_two(double value) {
  return value != 0 && std::bit_cast<std::uint64_t>(value) << 12 == 0;
}

/// The rows of an operand, split into the planes that the bound is made of.
struct Planes {
  struct Row {
    double gain = 1;
    int quantum = 1024;
    Index non_zero = 0;
    bool exact = true, finite = true;
  };
  Matrix<double> value, magnitude, error;
  std::vector<Row> rows;
  bool has_error = false, has_zero = false, has_power = false;

  explicit Planes(Strided<Bounded> m)
      : value(m.rows, m.cols), magnitude(m.rows, m.cols), rows(m.rows) {
    const bool narrows = arithmetic().product_operands.has_value();
    for (Index i = 0; i < m.rows; ++i) {
      for (Index k = 0; k < m.cols; ++k)
        narrows ? add(i, k, narrowed(m(i, k))) : add(i, k, m(i, k));
      has_zero |= rows[i].non_zero < m.cols;
    }
  }

  void add(Index i, Index k, const Bounded& x) {
    Row& row = rows[i];
    const Bounded::Terms terms = x.terms();
    value(i, k) = x.value();
    magnitude(i, k) = terms.magnitude;
    row.finite &= x.is_finite();
    row.exact &= terms.error == 0;
    row.gain = std::max(row.gain, terms.gain);
    row.quantum = std::min<int>(row.quantum, terms.quantum);
    row.non_zero += terms.magnitude != 0 ? 1 : 0;
    if (terms.error == 0 && terms.count <= 1) {
      has_power |= is_power_of_two(x.value());
      return;
    }
    if (!has_error) error.setZero(value.rows(), value.cols());
    has_error = true;
    error(i, k) = x.distributed_error();
  }

  Matrix<double> non_zero() const { return (magnitude.array() != 0).cast<double>(); }

  /// The magnitudes of the factors that can make a product round.
  Matrix<double> rounding_factors() const {
    Matrix<double> factors = magnitude;
    for (Index k = 0; k < factors.size(); ++k) {
      if (is_power_of_two(value(k)) && magnitude(k) == std::abs(value(k)) &&
          (!has_error || error(k) == 0)) {
        factors(k) = 0;
      }
    }
    return factors;
  }
};

Bounded scalar_product(Strided<Bounded> a, Strided<Bounded> b, Index i, Index j) {
  Bounded sum;
  for (Index k = 0; k < a.cols; ++k) sum += narrowed(a(i, k)) * narrowed(b(k, j));
  return sum;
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
  throw ContractError(std::string("an index or shape is wrong: Eigen requires ") + condition);
}

Matrix<double> multiply(Strided<double> a, Strided<double> b) {
  return row_products(gathered(a), gathered(transposed(b)));
}

Matrix<Bounded> multiply(Strided<Bounded> a, Strided<Bounded> b) {
  const Arithmetic& rules = arithmetic();
  const Planes left(a), right({b.data, b.cols, b.rows, b.col_stride, b.row_stride});
  const Matrix<double> value = row_products(left.value, right.value);
  const Matrix<double> magnitude = row_products(left.magnitude, right.magnitude);
  Matrix<double> carried = Matrix<double>::Zero(a.rows, b.cols);
  if (left.has_error) carried += row_products(left.error, right.magnitude);
  if (right.has_error) {
    carried += row_products(
        left.has_error ? Matrix<double>(left.magnitude + left.error) : left.magnitude, right.error);
  }
  Matrix<double> overlap;
  if (left.has_zero && right.has_zero) overlap = row_products(left.non_zero(), right.non_zero());
  const Matrix<double> rounded =
      left.has_power || right.has_power
          ? row_products(left.rounding_factors(), right.rounding_factors())
          : magnitude;

  Matrix<Bounded> product(a.rows, b.cols);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < b.cols; ++j) {
      const Planes::Row &row = left.rows[i], &col = right.rows[j];
      Bounded::Terms terms{0, magnitude(i, j), row.gain * col.gain * a.cols};
      if (!row.finite || !col.finite || terms.gain > std::sqrt(rules.largest)) {
        product(i, j) = scalar_product(a, b, i, j);
        continue;
      }
      terms.count = overlap.size() != 0 ? overlap(i, j) : std::min(row.non_zero, col.non_zero);
      terms.quantum = row.quantum + col.quantum;
      const bool exact = row.exact && col.exact && std::ldexp(1, terms.quantum) >= rules.tiny &&
                         terms.magnitude < std::ldexp(1, rules.digits + terms.quantum);
      if (!exact && terms.count != 0) {
        terms.error = carried(i, j) +
                      rules.unit * (1 + rules.unit) * (rounded(i, j) + carried(i, j)) +
                      terms.count * rules.tiny * terms.gain;
        terms.magnitude += terms.error;
      }
      product(i, j) = Bounded::open_sum(value(i, j), terms);
    }
  }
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
