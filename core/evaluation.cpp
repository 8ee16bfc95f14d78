#include "warpcheck/evaluation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "core/mistakes.hpp"
#include "core/stored_reals.hpp"
#include "numerics/load_bounded.hpp"
#include "numerics/rounding.hpp"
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

bool is_partly_written(const Contract& contract, const TensorSpec& tensor) {
  return (tensor.records < 0 ? tensor : contract.tensor(tensor.records)).partly_written;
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
                Index count, bool unstable) {
  for (Index k = 1; k < std::ssize(order) && count > 0; ++k) {
    const Bounded &ahead = keys(row, order[std::min(k, count) - 1]), &behind = keys(row, order[k]);
    const bool may_swap = unstable || ahead.error() != 0 || behind.error() != 0;
    if (may_swap && ((behind >= ahead).possible || (unstable && std::isnan(ahead.value()))))
      return false;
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
      values_(call.pointers.size() + contract_.spec().fields.size()),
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
  for (int i = 0; i < std::ssize(waiting_); ++i)
    load_tensor(i, contract_.view(call_, i), fill_reals, integer_at);
  for (int k = 0; k < std::ssize(contract_.spec().fields); ++k) load_field(~k);
}

template <typename S>
template <typename FillReals, typename IntegerAt>
void Evaluation<S>::load_tensor(int index, const View& view, FillReals fill_reals,
                                IntegerAt integer_at) {
  const TensorSpec& tensor = contract_.tensor(index);
  if (view.is_null() && view.count() != 0 && tensor.is_read()) return;
  Values& values = values_at(index);
  const auto [rows, cols] = folded(view.shape);
  if (!is_real(tensor.dtype)) {
    values.integers.setConstant(rows, cols, tensor.holds_records ? 0 : kUnsetInteger);
    if (!tensor.is_read()) return;
    return view.for_each(
        [&](Index k, Index at) { values.integers(k) = integer_at(tensor.dtype, view.buffer, at); });
  }
  if (index >= 0 && before_ != nullptr && !tensor.is_written() && view.count() != 0)
    return void(waiting_[index] = 1);
  values.reals.resize(rows, cols);
  S* reals = values.reals.data();
  if (!tensor.is_read()) {
    if constexpr (kIsBounded<S>)
      std::fill_n(reals, rows * cols, Bounded(Bounded::Kind::unset));
    else
      std::fill_n(reals, rows * cols, S(NAN));
    return;
  }
  fill_reals(tensor.dtype, view, reals);
  if (tensor.is_written())
    std::transform(reals, reals + rows * cols, reals, [](const S& x) { return verbatim(x); });
}

/// From the bytes of its records, which are loaded already.
template <typename S>
void Evaluation<S>::load_field(int index) {
  const TensorSpec& field = contract_.tensor(index);
  const Integers& bytes = values_[field.records].integers;
  View view = contract_.view(call_, index);
  const Index width = bytes_for(field.dtype, view.shape.back());
  Memory memory{Bytes(bytes.rows() * width)};
  for (Index k = 0; k < std::ssize(memory[0]); ++k)
    memory[0][k] = static_cast<std::byte>(bytes(k / width, field.byte_offset + k % width));
  view = View::dense(view.is_null() ? -1 : 0, view.shape);
  load_tensor(
      index, view,
      [&](DType type, const View& dense, S* reals) { load_stored(type, dense, memory, reals); },
      [&](DType type, int, Index at) { return load_integer(type, memory[0].data(), at); });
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
  if (kIsBounded<S> && tensor.index() >= 0 && waiting_[tensor.index()] != 0 && view.is_dense()) {
    const auto [rows, cols] = folded(view.shape);
    return {{nullptr, rows, cols, cols, 1},
            (*before_)[view.buffer].data() + bytes_for(type, view.offset),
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
  return stage(tensor, 0, rows_of(tensor));
}

template <typename S>
Matrix<S> Evaluation<S>::stage(const TensorHandle& tensor, Index first_row, Index rows) const {
  return observe(tensor.index(), first_row, rows, false);
}

template <typename S>
Matrix<S> Evaluation<S>::stored(const TensorHandle& tensor) const {
  return observe(tensor.index(), 0, rows_of(tensor), true);
}

template <typename S>
Matrix<S> Evaluation<S>::observe(int tensor, Index first_row, Index rows, bool as_stored) const {
  const TensorSpec& spec = contract_.tensor(tensor);
  const DType type = spec.dtype;
  values_[tensor < 0 ? spec.records : tensor].is_staged = true;
  if (!is_real(type)) return observe_integers(tensor, first_row, rows);
  const View view = contract_.view(call_, tensor);
  Matrix<S> block = reals(tensor).middleRows(first_row, rows);
  const Index first = first_row * block.cols();
  const bool dense = view.is_dense();
  for (Index k = 0; k < block.size(); ++k) {
    S& x = block(k);
    if constexpr (kIsBounded<S>) {
      if (after_ != nullptr && !view.is_null() && x.kind() != Bounded::Kind::unset) {
        const Index at = dense ? view.offset + first + k : view.position(first + k);
        const double got = load_real(type, (*after_)[view.buffer].data(), at);
        // A NaN that is left open must still fail a condition on it.
        x = as_stored || (values_at(tensor).is_open && !std::isfinite(got)) ? Bounded(got)
                                                                            : staged(got, x, type);
        continue;
      }
      x = x.closed();
    }
    if (spec.conversion != Conversion{})
      x = rounded(type, x, spec.conversion);
    else if (as_stored || is_narrow(type))
      x = rounded(type, x);
  }
  return block;
}

template <typename S>
Matrix<S> Evaluation<S>::observe_integers(int tensor, Index first_row, Index rows) const {
  const TensorSpec& spec = contract_.tensor(tensor);
  const Values& values = values_at(tensor);
  const View view = contract_.view(call_, tensor);
  Matrix<S> block(rows, values.integers.cols());
  for (Index k = 0; k < block.size(); ++k) {
    const Index element = first_row * block.cols() + k;
    std::int64_t value = values.integers(element);
    if (value == kUnsetInteger) {
      throw ContractError(fmt::format("it reads {} before it sets or allows it",
                                      element_name(spec.name, view.shape, element)));
    }
    if (const auto open = values.allowed.find(element); open != values.allowed.end()) {
      const auto [low, high] = open->second;
      const bool observed = after_ != nullptr && !view.is_null();
      value = std::clamp(
          observed ? load_integer(spec.dtype, (*after_)[view.buffer].data(), view.position(element))
                   : 0,
          low, high);
      decidable_ &= observed;
    }
    block(k) = S(static_cast<double>(value));
  }
  return block;
}

template <typename S>
void Evaluation<S>::set(const TensorHandle& tensor, Index element, const S& value) {
  const TensorSpec& spec = tensor.spec();
  if (is_real(spec.dtype)) return void(reals(tensor.index())(element) = value);
  double low = round_to(spec.dtype, value_of(value), spec.conversion), high = low;
  if constexpr (kIsBounded<S>) {
    if (value.kind() == Bounded::Kind::unset) return;
    std::tie(low, high) = rounded_ends(spec.dtype, value, spec.conversion);
  }
  if (!std::isnan(low) && !std::isnan(high))
    return allow(tensor, element, {static_cast<Index>(low), static_cast<Index>(high)});
  allow(tensor, element, {INT64_MIN, INT64_MAX});
}

template <typename S>
void Evaluation<S>::set(const TensorHandle& tensor, const ArrayOf<S>& values) {
  const Shape shape = contract_.view(call_, tensor.index()).shape;
  const Matrix<S> all = values.broadcast(shape).matrix();
  for (Index k = 0; k < all.size(); ++k) set(tensor, k, all(k));
}

template <typename S>
void Evaluation<S>::leave_open(const TensorHandle& tensor) {
  set(tensor, ArrayOf<S>(unspecified(S(0))));
  values_at(tensor.index()).is_open = true;
}

template <typename S>
void Evaluation<S>::rank(const TensorHandle& indices, const Matrix<S>& keys) {
  Values& ranked = values_at(indices.index());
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
      decidable_ &=
          after_ != nullptr || is_settled(keys, row, order, chosen.cols(), indices.spec().unstable);
  }
}

template <typename S>
void Evaluation<S>::check_output(int tensor) {
  const TensorSpec& spec = contract_.tensor(tensor);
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
    if (unset != matrix.size() && !is_partly_written(contract_, spec)) {
      throw ContractError(fmt::format("it never sets {}, or reads it first",
                                      element_name(spec.name, view.shape, unset)));
    }
  };
  if (!is_real(spec.dtype))
    return check(values_at(tensor).integers, [](Index x) { return x == kUnsetInteger; });
  check(values_at(tensor).reals, []([[maybe_unused]] const S& x) {
    if constexpr (kIsBounded<S>) return x.kind() == Bounded::Kind::unset;
    return false;
  });
}

/// Applies what the contract declares of an output to the values that the reference has given it.
template <typename S>
void Evaluation<S>::convert_output(int tensor) {
  const TensorSpec& spec = contract_.tensor(tensor);
  Values& values = values_at(tensor);
  const bool is_partial = is_partly_written(contract_, spec);
  for (Index k = 0; k < values.integers.size() && is_partial; ++k) {
    if (values.integers(k) != kUnsetInteger) continue;
    values.integers(k) = INT64_MIN;
    values.allowed[k] = {INT64_MIN, INT64_MAX};
  }
  // The judge itself rounds to nearest in a type that has infinities.
  const bool converts = spec.conversion != Conversion{} || !traits_of(spec.dtype).has_infinity;
  for (Index k = 0; k < values.reals.size() && (converts || is_partial || spec.tolerance); ++k) {
    S& x = values.reals(k);
    if constexpr (kIsBounded<S>) {
      if (x.kind() == Bounded::Kind::unset) x = Bounded(Bounded::Kind::undecidable, NAN);
      if (spec.tolerance && x.is_finite() && x.match() != Bounded::Match::bits) {
        x = Bounded(x.value(), x.error() + spec.tolerance->absolute +
                                   spec.tolerance->relative * std::abs(x.value()));
      }
    }
    if (converts) x = rounded(spec.dtype, x, spec.conversion);
  }
}

template <typename S>
void Evaluation<S>::run() {
  const ArithmeticScope scope(contract_.legal_arithmetic());
  try {
    if (!contract_.has_reference()) throw ContractError("there is none");
    std::get<Contract::Reference<S>>(contract_.spec().references)(*this);
    for (const int i : contract_.value_tensors()) {
      if (!contract_.tensor(i).is_written()) continue;
      check_output(i);
      convert_output(i);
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
