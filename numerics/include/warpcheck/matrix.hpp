#pragma once

// Eigen over the three scalars, and the primitives that work on whole matrices.

namespace warpcheck::detail {
[[noreturn]] void reject_reference(const char* condition);
}

// A wrong index or shape in a reference becomes a message, in every build type.
#ifndef eigen_assert
#define eigen_assert(condition) \
  (__builtin_expect(!(condition), 0) ? ::warpcheck::detail::reject_reference(#condition) : void())
#endif

#include <Eigen/Core>
#include <cstdint>

#include "warpcheck/functions.hpp"

namespace warpcheck::detail {
template <typename S>
struct ScalarTraits : Eigen::GenericNumTraits<double> {
  using Real = S;
  using NonInteger = S;
  using Nested = S;
  using Literal = S;
  // Costly scalars make Eigen evaluate each subexpression once.
  enum { RequireInitialization = 1, ReadCost = 4, AddCost = 20, MulCost = 40 };
};
}  // namespace warpcheck::detail

namespace Eigen {
template <>
struct NumTraits<warpcheck::Bounded> : warpcheck::detail::ScalarTraits<warpcheck::Bounded> {};
template <>
struct NumTraits<warpcheck::Dual> : warpcheck::detail::ScalarTraits<warpcheck::Dual> {};

// maxCoeff and cwiseMax then cover near ties.
namespace numext {
#define WARPCHECK_EXTREMES(S)                \
  template <>                                \
  inline S maxi<S>(const S& x, const S& y) { \
    return warpcheck::maximum(x, y);         \
  }                                          \
  template <>                                \
  inline S mini<S>(const S& x, const S& y) { \
    return warpcheck::minimum(x, y);         \
  }
WARPCHECK_EXTREMES(warpcheck::Bounded)
WARPCHECK_EXTREMES(warpcheck::Dual)
#undef WARPCHECK_EXTREMES
}  // namespace numext
}  // namespace Eigen

namespace warpcheck {

using Index = std::int64_t;

/// How a reference sees a tensor: the last axis gives the columns, all others together the rows.
template <typename S>
using Matrix = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Integers = Matrix<std::int64_t>;

namespace detail {
template <typename S>
struct Strided {
  const S* data;
  Index rows, cols, row_stride, col_stride;
  const S& operator()(Index row, Index col) const {
    return data[row * row_stride + col * col_stride];
  }
  Strided transposed() const { return {data, cols, rows, col_stride, row_stride}; }
};

}  // namespace detail

/// An input that is only multiplied by; see `Evaluation::factor`.
template <typename S>
struct Factor {
  detail::Strided<S> elements;  ///< With no data, if they are read from `stored`.
  const std::byte* stored = nullptr;
  DType type = DType::f64;

  Factor transpose() const { return {elements.transposed(), stored, type}; }
};

namespace detail {
Matrix<Bounded> multiply(Strided<Bounded> a, const Factor<Bounded>& b);
Matrix<double> multiply(Strided<double> a, Strided<double> b);
Matrix<Bounded> multiply(Strided<Bounded> a, Strided<Bounded> b);
Matrix<Dual> multiply(Strided<Dual> a, Strided<Dual> b);

/// Calls `use` on the coefficients where they lie, evaluating only expressions that have none.
template <typename M, typename Use>
auto with_coefficients(const Eigen::MatrixBase<M>& matrix, Use use) {
  using S = typename M::Scalar;
  if constexpr ((M::Flags & Eigen::DirectAccessBit) != 0) {
    const M& m = matrix.derived();
    return use(Strided<S>{m.data(), m.rows(), m.cols(), m.rowStride(), m.colStride()});
  } else {
    return with_coefficients(Matrix<S>(matrix), use);
  }
}
}  // namespace detail

/// The matrix product. Prefer it to Eigen's `*`: it is faster, compiles sooner, and follows a
/// contract's declared precision.
template <typename A, typename B>
Matrix<typename A::Scalar> matmul(const Eigen::MatrixBase<A>& a, const Eigen::MatrixBase<B>& b) {
  eigen_assert(a.cols() == b.rows() &&
               "matmul needs as many columns on the left as rows on the right");
  return detail::with_coefficients(a, [&](auto left) {
    return detail::with_coefficients(b, [&](auto right) { return detail::multiply(left, right); });
  });
}

template <typename A>
Matrix<typename A::Scalar> matmul(const Eigen::MatrixBase<A>& a,
                                  const Factor<typename A::Scalar>& b) {
  eigen_assert(a.cols() == b.elements.rows &&
               "matmul needs as many columns on the left as rows on the right");
  return detail::with_coefficients(a, [&](auto left) {
    if constexpr (std::is_same_v<typename A::Scalar, Bounded>)
      return detail::multiply(left, b);
    else
      return detail::multiply(left, b.elements);
  });
}

/// A product that may run on tensor cores, in a reference whose other products may not.
template <typename A, typename B>
Matrix<typename A::Scalar> matmul(const Eigen::MatrixBase<A>& a, const B& b, Precision precision) {
  return with_precision(precision, [&] { return matmul(a, b); });
}

template <typename A, typename B>
Matrix<typename A::Scalar> matmul(const Eigen::MatrixBase<A>& a, const B& b, Precision operands,
                                  Precision accumulator) {
  return with_precision(accumulator, [&] { return matmul(a, b, operands); });
}

/// `function` of each coefficient.
template <typename M, typename Function>
Matrix<typename M::Scalar> each(const Eigen::DenseBase<M>& matrix, Function function) {
  Matrix<typename M::Scalar> result = matrix.derived();
  for (Index k = 0; k < result.size(); ++k) {
    // In place: copying a result that was just written field by field stalls the processor.
    const typename M::Scalar x = result(k);
    new (&result(k)) typename M::Scalar(function(x));
  }
  return result;
}

/// `matrix` with the one row of `bias` added to each of its rows.
template <typename S>
Matrix<S> add_to_rows(Matrix<S> matrix, const Matrix<S>& bias) {
  for (Index row = 0; row < matrix.rows(); ++row) {
    for (Index col = 0; col < matrix.cols(); ++col) matrix(row, col) += bias(col);
  }
  return matrix;
}

/// One row: the sum of each column.
template <typename S>
Matrix<S> column_sums(const Matrix<S>& matrix) {
  Matrix<S> sums = Matrix<S>::Zero(1, matrix.cols());
  for (Index row = 0; row < matrix.rows(); ++row) {
    for (Index col = 0; col < matrix.cols(); ++col) sums(col) += matrix(row, col);
  }
  return sums;
}

/// x[t] = gate[t]·x[t−1] + input[t] down each column, from x = 0, sequentially or as a prefix scan.
/// Where each input is a sum over `channels` terms, an implementation may also scan every channel
/// on its own and add them afterwards.
Matrix<double> recurrence(const Matrix<double>& gate, const Matrix<double>& input,
                          Index channels = 1);
Matrix<Bounded> recurrence(const Matrix<Bounded>& gate, const Matrix<Bounded>& input,
                           Index channels = 1);
Matrix<Dual> recurrence(const Matrix<Dual>& gate, const Matrix<Dual>& input, Index channels = 1);

/// The softmax of each row, in two passes or online. −∞ gives 0, and a row of nothing else NaN.
Matrix<double> softmax(const Matrix<double>& logits);
Matrix<Bounded> softmax(const Matrix<Bounded>& logits);
Matrix<Dual> softmax(const Matrix<Dual>& logits);

/// One column: log Σ eˣ of each row, in two passes, online, or joined from parts of the row. A row
/// of nothing but −∞ gives −∞.
Matrix<double> row_logsumexps(const Matrix<double>& logits);
Matrix<Bounded> row_logsumexps(const Matrix<Bounded>& logits);
Matrix<Dual> row_logsumexps(const Matrix<Dual>& logits);

/// One column: the mean of (x − mean)² of each row.
Matrix<double> row_variances(const Matrix<double>& x);
Matrix<Bounded> row_variances(const Matrix<Bounded>& x);
Matrix<Dual> row_variances(const Matrix<Dual>& x);

}  // namespace warpcheck
