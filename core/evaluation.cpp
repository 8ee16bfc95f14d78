#include "warpcheck/evaluation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "core/mistakes.hpp"
#include "core/stored_reals.hpp"
#include "numerics/load_bounded.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {
namespace {

template <typename S>
constexpr bool kIsBounded = std::is_same_v<S, Bounded>;

constexpr std::int64_t kUnsetInteger = -0x5a5a5a5a5a5a5a5a;

/// Rows and columns of a tensor's matrix.
std::pair<Index, Index> folded(const Shape& shape) {
  return {element_count({shape.begin(), shape.end() - 1}), shape.back()};
}

template <typename S>
[[gnu::flatten]] void load_stored(DType type, const View& view, const Memory& memory, S* reals) {
  if (view.count() == 0) return;
  if constexpr (kIsBounded<S>) {
    if (view.is_dense())
      return load_bounded(type, memory[view.buffer].data(), view.offset,
                          {reals, reals + view.count()});
  }
  for_each_real(type, view, memory[view.buffer].data(),
                [&](Index k, double value) { std::construct_at(reals + k, value); });
}

/// The implementation's value of an intermediate, which it may hold more precisely than it stores.
Bounded staged(double got, const Bounded& expected, DType type) {
  if (!std::isfinite(got))
    return expected.kind() == Bounded::Kind::undecidable ? expected : Bounded(got);
  if (is_narrow(type) || expected.error() == 0) return {got};
  return Bounded(got, arithmetic().unit * std::abs(got) + arithmetic().tiny)
      .never_negative(got >= 0);
}

/// The total order of `rank`.
template <typename S>
std::vector<Index> best_first(const Matrix<S>& keys, Index row) {
  std::vector<Index> order(keys.cols());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    const double first = value_of(keys(row, a)), second = value_of(keys(row, b));
    return first > second || (std::isnan(second) && !std::isnan(first));
  });
  return order;
}

/// Whether no legal rounding changes the first `count` of the order.
bool is_settled(const Matrix<Bounded>& keys, Index row, const std::vector<Index>& order,
                Index count) {
  for (Index k = 1; k < std::ssize(order) && count > 0; ++k) {
    const Bounded &ahead = keys(row, order[std::min(k, count) - 1]), &behind = keys(row, order[k]);
    if ((ahead.error() != 0 || behind.error() != 0) && (behind >= ahead).possible) return false;
  }
  return true;
}

}  // namespace

template <typename S>
Evaluation<S>::Evaluation(const Case& test, const Call& call, const Memory* after)
    : case_(test),
      contract_(call.contract()),
      call_(call),
      after_(after),
      values_(call.pointers.size()),
      waiting_(call.pointers.size()) {}

template <typename S>
Evaluation<S>::Evaluation(const Case& test, const Call& call, const Memory& before,
                          const Memory* after)
    : Evaluation(test, call, after) {
  before_ = &before;
  load([&](DType type, const View& view, S* reals) { load_stored(type, view, before, reals); },
       [&](DType type, int buffer, Index at) {
         return load_integer(type, before[buffer].data(), at);
       });
}

template <typename S>
Evaluation<S>::Evaluation(const Case& test, const Call& call,
                          const std::vector<std::vector<S>>& buffers)
    : Evaluation(test, call, nullptr) {
  load(
      [&](DType, const View& view, S* reals) {
        view.for_each([&](Index k, Index at) { reals[k] = buffers[view.buffer][at]; });
      },
      [&](DType, int buffer, Index at) { return std::llround(value_of(buffers[buffer][at])); });
}

template <typename S>
template <typename FillReals, typename IntegerAt>
void Evaluation<S>::load(FillReals fill_reals, IntegerAt integer_at) {
  const ArithmeticScope scope(contract_.legal_arithmetic());
  for (int i = 0; i < std::ssize(values_); ++i) {
    const TensorSpec& tensor = contract_.spec().tensors[i];
    const View view = contract_.view(call_, i);
    if (view.is_null() && view.count() != 0 && tensor.is_read()) continue;
    const auto [rows, cols] = folded(view.shape);
    if (!is_real(tensor.dtype)) {
      Integers& integers = values_[i].integers.setConstant(rows, cols, kUnsetInteger);
      if (!tensor.is_read()) continue;
      view.for_each(
          [&](Index k, Index at) { integers(k) = integer_at(tensor.dtype, view.buffer, at); });
      continue;
    }
    waiting_[i] = before_ != nullptr && !tensor.is_written() && view.count() != 0;
    if (waiting_[i] != 0) continue;
    values_[i].reals.resize(rows, cols);
    S* reals = values_[i].reals.data();
    if (!tensor.is_read()) {
      if constexpr (kIsBounded<S>)
        std::fill_n(reals, rows * cols, Bounded(Bounded::Kind::unset));
      else
        std::fill_n(reals, rows * cols, S(NAN));
      continue;
    }
    fill_reals(tensor.dtype, view, reals);
    if (tensor.is_written())
      std::transform(reals, reals + rows * cols, reals, [](const S& x) { return verbatim(x); });
  }
}

template <typename S>
void Evaluation<S>::load_waiting(int tensor) const {
  const ArithmeticScope scope(contract_.legal_arithmetic());
  const View view = contract_.view(call_, tensor);
  const auto [rows, cols] = folded(view.shape);
  values_[tensor].reals.resize(rows, cols);
  load_stored(contract_.spec().tensors[tensor].dtype, view, *before_, values_[tensor].reals.data());
  waiting_[tensor] = 0;
}

template <typename S>
Factor<S> Evaluation<S>::factor(const TensorHandle& tensor) const {
  const DType type = tensor.spec().dtype;
  if (!is_real(type))
    throw ContractError(fmt::format("the factor '{}' is not real", tensor.spec().name));
  const View view = contract_.view(call_, tensor.index());
  if (kIsBounded<S> && waiting_[tensor.index()] != 0 && view.is_dense()) {
    const auto [rows, cols] = folded(view.shape);
    return {{nullptr, rows, cols, cols, 1},
            (*before_)[view.buffer].data() + view.offset * size_of(type),
            type};
  }
  const Matrix<S>& loaded = reals(tensor.index());
  return {{loaded.data(), loaded.rows(), loaded.cols(), loaded.cols(), 1}};
}

template <typename S>
Index Evaluation<S>::full(const Size& size) const {
  return case_.stretch && case_.stretch->size == size.index() ? case_.stretch->extent
                                                              : (*this)[size];
}

template <typename S>
Matrix<S> Evaluation<S>::stage(const TensorHandle& tensor) const {
  return stage(tensor, 0, reals(tensor.index()).rows());
}

template <typename S>
Matrix<S> Evaluation<S>::stage(const TensorHandle& tensor, Index first_row, Index rows) const {
  return observe(tensor.index(), first_row, rows, false);
}

template <typename S>
Matrix<S> Evaluation<S>::stored(const TensorHandle& tensor) const {
  return observe(tensor.index(), 0, reals(tensor.index()).rows(), true);
}

template <typename S>
Matrix<S> Evaluation<S>::observe(int tensor, Index first_row, Index rows, bool as_stored) const {
  const DType type = contract_.spec().tensors[tensor].dtype;
  if (!is_real(type)) {
    throw ContractError(fmt::format("stage and stored read real outputs, and '{}' holds integers",
                                    contract_.spec().tensors[tensor].name));
  }
  const View view = contract_.view(call_, tensor);
  values_[tensor].is_staged = true;
  Matrix<S> block = reals(tensor).middleRows(first_row, rows);
  const Index first = first_row * block.cols();
  const bool dense = view.is_dense();
  for (Index k = 0; k < block.size(); ++k) {
    S& x = block(k);
    if constexpr (kIsBounded<S>) {
      if (after_ != nullptr && !view.is_null() && x.kind() != Bounded::Kind::unset) {
        const Index at = dense ? view.offset + first + k : view.position(first + k);
        const double got = load_real(type, (*after_)[view.buffer].data(), at);
        x = as_stored ? Bounded(got) : staged(got, x, type);
        continue;
      }
      x = x.closed();
    }
    if (as_stored || is_narrow(type)) x = rounded(type, x);
  }
  return block;
}

template <typename S>
void Evaluation<S>::rank(const TensorHandle& indices, const Matrix<S>& keys) {
  Values& ranked = values_[indices.index()];
  Integers& chosen = ranked.integers;
  if (!indices.spec().ranks)
    throw ContractError(fmt::format("'{}' must be declared with .ranks()", indices.spec().name));
  eigen_assert(chosen.rows() == keys.rows() && chosen.cols() <= keys.cols());
  ranked.keys = keys;
  ranked.is_ranked = true;
  const View view = contract_.view(call_, indices.index());
  for (Index row = 0; row < chosen.rows(); ++row) {
    bool observed = after_ != nullptr && !view.is_null();
    for (Index k = 0; k < chosen.cols() && observed; ++k) {
      chosen(row, k) = load_integer(indices.spec().dtype, (*after_)[view.buffer].data(),
                                    view.position(row * chosen.cols() + k));
      observed = chosen(row, k) >= 0 && chosen(row, k) < keys.cols();
    }
    if (observed) continue;
    const std::vector<Index> order = best_first(keys, row);
    for (Index k = 0; k < chosen.cols(); ++k) chosen(row, k) = order[k];
    if constexpr (kIsBounded<S>)
      decidable_ &= after_ != nullptr || is_settled(keys, row, order, chosen.cols());
  }
}

template <typename S>
void Evaluation<S>::check_output(int tensor) {
  const TensorSpec& spec = contract_.spec().tensors[tensor];
  const View view = contract_.view(call_, tensor);
  if (view.is_null()) return;
  const auto check = [&](auto& matrix, auto is_unset) {
    const auto [rows, cols] = folded(view.shape);
    const bool is_vector = (rows == 1 || cols == 1) && (matrix.rows() == 1 || matrix.cols() == 1);
    if (matrix.size() != rows * cols ||
        (matrix.cols() != cols && !is_vector && matrix.size() != 0)) {
      throw ContractError(fmt::format("it gives '{}' {} rows of {}, but the declared shape is {}",
                                      spec.name, matrix.rows(), matrix.cols(),
                                      to_string(view.shape)));
    }
    const auto unset =
        std::find_if(matrix.data(), matrix.data() + matrix.size(), is_unset) - matrix.data();
    if (unset != matrix.size()) {
      throw ContractError(fmt::format("it never sets {}, or reads it first",
                                      element_name(spec.name, view.shape, unset)));
    }
  };
  if (!is_real(spec.dtype))
    return check(values_[tensor].integers, [](Index x) { return x == kUnsetInteger; });
  check(values_[tensor].reals, []([[maybe_unused]] const S& x) {
    if constexpr (kIsBounded<S>) return x.kind() == Bounded::Kind::unset;
    return false;
  });
}

template <typename S>
void Evaluation<S>::run() {
  const ArithmeticScope scope(contract_.legal_arithmetic());
  try {
    if (!contract_.has_reference()) throw ContractError("there is none");
    std::get<Contract::Reference<S>>(contract_.spec().references)(*this);
    for (int i = 0; i < std::ssize(values_); ++i) {
      if (contract_.spec().tensors[i].is_written()) check_output(i);
    }
  } catch (const std::exception& error) {
    throw MistakeIn(call_.op,
                    fmt::format("in its reference, at {}: {}",
                                to_string(contract_.named(call_.arguments.sizes)), error.what()));
  }
  decidable_ &= !ArithmeticScope::guessed();
}

template class Evaluation<double>;
template class Evaluation<Bounded>;
template class Evaluation<Dual>;

}  // namespace warpcheck
