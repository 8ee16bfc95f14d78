#pragma once

// Tensors with axes, for references that would otherwise compute row numbers.

#include <concepts>
#include <functional>
#include <memory>
#include <vector>

#include "warpcheck/matrix.hpp"

namespace warpcheck {

using Shape = std::vector<std::int64_t>;

namespace detail {
/// Where the elements of an array lie. Whatever does not fit throws ContractError.
struct Layout {
  Shape shape, strides;
  Index offset = 0;

  static Layout dense(Shape shape);
  /// A negative axis counts from the end.
  int axis(int number) const;
  Index count() const;
  Index position(std::initializer_list<Index> index) const;
  /// Of every element, in row-major order.
  std::vector<Index> positions() const;

  Layout slice(int axis, Index first, Index count, Index step) const;
  Layout at(int axis, Index index) const;
  Layout moved(int from, int to) const;
  Layout transposed(int first, int second) const;
  Layout broadcast(const Shape& to) const;
  Layout split(int axis, Index inner) const;
  /// The shape that both broadcast to.
  Shape common_shape(const Layout& other) const;
  /// `shape`, with a −1 in it worked out, if it has as many elements.
  Shape fitted(Shape shape) const;
};
}  // namespace detail

/// A tensor of any rank, with NumPy's rules: negative axes count from the end, and operands
/// broadcast. Copies and views share their elements. Assigning to a view writes them, as in
/// `y.at(0, k) = row`; assigning to a variable makes it another array.
template <typename S>
class ArrayOf {
 public:
  /// The elements of a matrix, in row-major order.
  ArrayOf(Matrix<S> elements, Shape shape)
      : ArrayOf(std::make_shared<Matrix<S>>(std::move(elements)), std::move(shape)) {}
  explicit ArrayOf(const Matrix<S>& matrix) : ArrayOf(matrix, {matrix.rows(), matrix.cols()}) {}
  /// One value, with no axes.
  ArrayOf(const S& value) : ArrayOf(Matrix<S>::Constant(1, 1, value), {}) {}
  /// A view of a matrix that outlives it.
  static ArrayOf over(Matrix<S>& matrix, Shape shape) {
    return {std::shared_ptr<Matrix<S>>(std::shared_ptr<void>(), &matrix), std::move(shape)};
  }
  static ArrayOf zeros(const Shape& shape) { return ArrayOf(S(0)).broadcast(shape).copy(); }

  ArrayOf(const ArrayOf&) = default;
  ArrayOf& operator=(const ArrayOf&) & = default;
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the values are copied first.
  void operator=(const ArrayOf& values) && { assign(values); }
  void assign(const ArrayOf& values) const {
    const Matrix<S> from = values.broadcast(shape()).matrix();
    for (Index k = 0; const Index at : layout_.positions()) (*elements_)(at) = from(k++);
  }

  const Shape& shape() const { return layout_.shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  Index size(int axis) const { return shape()[layout_.axis(axis)]; }
  S& operator()(std::integral auto... index) const {
    return (*elements_)(layout_.position({static_cast<Index>(index)...}));
  }

  // ---- Views ----

  ArrayOf slice(int axis, Index first, Index count, Index step = 1) const {
    return with(layout_.slice(axis, first, count, step));
  }
  /// One position along an axis, which is dropped.
  ArrayOf at(int axis, Index index) const { return with(layout_.at(axis, index)); }
  ArrayOf transpose(int first, int second) const { return with(layout_.transposed(first, second)); }
  ArrayOf move_axis(int from, int to) const { return with(layout_.moved(from, to)); }
  ArrayOf broadcast(const Shape& shape) const { return with(layout_.broadcast(shape)); }
  /// An axis as two, of which the second has the size `inner`.
  ArrayOf split(int axis, Index inner) const { return with(layout_.split(axis, inner)); }

  // ---- Copies ----

  /// The last axis gives the columns, and all others together the rows.
  Matrix<S> matrix() const {
    Index rows = 1;
    for (int axis = 0; axis + 1 < rank(); ++axis) rows *= size(axis);
    Matrix<S> dense(rows, rank() == 0 ? 1 : size(-1));
    for (Index k = 0; const Index at : layout_.positions()) dense(k++) = (*elements_)(at);
    return dense;
  }
  ArrayOf copy() const { return {matrix(), shape()}; }
  /// One size may be −1, for what the others leave.
  ArrayOf reshape(Shape shape) const { return {matrix(), layout_.fitted(std::move(shape))}; }
  /// An axis and the next as one.
  ArrayOf merge(int axis) const {
    const int first = layout_.axis(axis);
    Shape merged = shape();
    merged[first] *= size(first + 1);
    merged.erase(merged.begin() + first + 1);
    return reshape(merged);
  }
  /// The positions along an axis that `indices` lists, such as the pages of a sequence.
  ArrayOf take(int axis, const ArrayOf<std::int64_t>& indices) const {
    const Integers list = indices.matrix();
    Shape taken = shape();
    taken[layout_.axis(axis)] = list.size();
    ArrayOf result = zeros(taken);
    for (Index k = 0; k < list.size(); ++k) result.at(axis, k) = at(axis, list(k));
    return result;
  }
  /// Applies a function of matrices whose rows are the lines along an axis.
  template <typename Function>
  ArrayOf along(int axis, Function function) const {
    const ArrayOf lines = move_axis(axis, -1);
    Matrix<S> results = function(lines.matrix());
    Shape result_shape = lines.shape();
    result_shape.back() = results.cols();
    return ArrayOf(std::move(results), result_shape).move_axis(-1, axis);
  }
  /// Folds each line along an axis from `start`. The axis stays, with size 1.
  template <typename Combine>
  ArrayOf reduce(int axis, const S& start, Combine combine) const {
    return along(axis, [&](const Matrix<S>& lines) {
      Matrix<S> results = Matrix<S>::Constant(lines.rows(), 1, start);
      for (Index k = 0; k < lines.size(); ++k)
        results(k / lines.cols()) = combine(results(k / lines.cols()), lines(k));
      return results;
    });
  }
  /// Combines each element with the result for the one before it along an axis.
  template <typename Combine>
  ArrayOf scan(int axis, Combine combine) const {
    return along(axis, [&](Matrix<S> lines) {
      for (Index k = 0; k < lines.size(); ++k) {
        if (k % lines.cols() != 0) lines(k) = combine(lines(k - 1), lines(k));
      }
      return lines;
    });
  }
  template <typename Function>
  ArrayOf map(Function function) const {
    return {each(matrix(), function), shape()};
  }
  /// `function` of each pair of elements.
  template <typename Function>
  ArrayOf map(const ArrayOf& other, Function function) const {
    Shape common = layout_.common_shape(other.layout_);
    Matrix<S> results = broadcast(common).matrix();
    const Matrix<S> right = other.broadcast(common).matrix();
    for (Index k = 0; k < results.size(); ++k) results(k) = function(results(k), right(k));
    return {std::move(results), std::move(common)};
  }
  /// Integers as the reference's scalar.
  template <typename Real>
  ArrayOf<Real> as() const {
    const Matrix<S> from = matrix();
    Matrix<Real> reals(from.rows(), from.cols());
    for (Index k = 0; k < from.size(); ++k) reals(k) = Real(static_cast<double>(from(k)));
    return {std::move(reals), shape()};
  }

  // Reductions keep their axis with size 1, so that the result broadcasts against the operand.
  ArrayOf sum(int axis) const {
    ArrayOf sums = reduce(axis, S(0), std::plus());
    if constexpr (!std::is_integral_v<S>)
      sums = sums.map([](const S& x) { return accumulated(x); });
    return sums;
  }
  ArrayOf mean(int axis) const { return sum(axis) / S(static_cast<double>(size(axis))); }
  ArrayOf max(int axis) const {
    return reduce(axis, S(-INFINITY), [](const S& a, const S& b) { return maximum(a, b); });
  }
  ArrayOf min(int axis) const { return -(-*this).max(axis); }
  ArrayOf variance(int axis) const {
    return along(axis, [](const Matrix<S>& lines) { return row_variances(lines); });
  }
  ArrayOf logsumexp(int axis) const {
    return along(axis, [](const Matrix<S>& lines) { return row_logsumexps(lines); });
  }

  ArrayOf softmax(int axis) const {
    return along(axis, [](const Matrix<S>& lines) { return warpcheck::softmax(lines); });
  }
  /// In sequence, or by any scan that only combines.
  ArrayOf cumsum(int axis) const { return scan(axis, std::plus()); }
  ArrayOf cumprod(int axis) const { return scan(axis, std::multiplies()); }
  ArrayOf abs() const {
    return map([](const S& x) { return warpcheck::abs(x); });
  }

  friend ArrayOf operator-(const ArrayOf& a) { return a.map(std::negate()); }
#define WARPCHECK_OPERATOR(symbol)                                                             \
  friend ArrayOf operator symbol(const ArrayOf& a, const ArrayOf& b) {                         \
    return a.map(b, [](const S& x, const S& y) { return x symbol y; });                        \
  }                                                                                            \
  friend ArrayOf operator symbol(const ArrayOf& a, const S& b) { return a symbol ArrayOf(b); } \
  friend ArrayOf operator symbol(const S& a, const ArrayOf& b) { return ArrayOf(a) symbol b; }
  WARPCHECK_OPERATOR(+)
  WARPCHECK_OPERATOR(-)
  WARPCHECK_OPERATOR(*)
  WARPCHECK_OPERATOR(/)
#undef WARPCHECK_OPERATOR

 private:
  ArrayOf(std::shared_ptr<Matrix<S>> elements, Shape shape)
      : elements_(std::move(elements)), layout_(detail::Layout::dense(std::move(shape))) {
    eigen_assert(elements_->size() == layout_.count() &&
                 "an array needs as many elements as its shape");
  }
  ArrayOf with(detail::Layout layout) const {
    ArrayOf view = *this;
    view.layout_ = std::move(layout);
    return view;
  }

  std::shared_ptr<Matrix<S>> elements_;
  detail::Layout layout_;
};

/// The product over the last two axes; the others broadcast.
template <typename S>
ArrayOf<S> matmul(const ArrayOf<S>& a, const ArrayOf<S>& b) {
  eigen_assert(a.rank() >= 2 && b.rank() >= 2 && "matmul needs two axes on each side");
  const auto batch_of = [](const ArrayOf<S>& x) {
    return detail::Layout::dense({x.shape().begin(), x.shape().end() - 2});
  };
  const Shape batch = batch_of(a).common_shape(batch_of(b));
  const Index count = detail::Layout::dense(batch).count();
  const auto batched = [&](Index rows, Index cols) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, cols});
    return shape;
  };
  const auto stacked = [&](const ArrayOf<S>& x) {
    return x.broadcast(batched(x.size(-2), x.size(-1))).matrix();
  };
  const Matrix<S> left = stacked(a), right = stacked(b);
  const Index rows = a.size(-2), depth = b.size(-2);
  Matrix<S> product(count * rows, b.size(-1));
  for (Index k = 0; k < count; ++k) {
    product.middleRows(k * rows, rows) =
        matmul(left.middleRows(k * rows, rows), right.middleRows(k * depth, depth));
  }
  return {std::move(product), batched(rows, b.size(-1))};
}

/// An entry for each spatial axis, or one for them all.
struct ConvolutionOptions {
  Shape stride = {1}, dilation = {1};
  Shape padding = {0};     ///< Zeros before each axis, and after it too unless the next is given.
  Shape padding_end = {};  ///< {0} makes a causal convolution.
  Index groups = 1;
};

/// Of x [batch, channels, ...] with weights [filters, channels / groups, ...], over any number of
/// spatial axes, as PyTorch defines it. It is bounded as a `matmul`, whose precisions it follows.
template <typename S>
ArrayOf<S> convolution(const ArrayOf<S>& x, const ArrayOf<S>& weights,
                       const ConvolutionOptions& options = {});

}  // namespace warpcheck
