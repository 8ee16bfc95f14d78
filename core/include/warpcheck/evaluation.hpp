#pragma once

#include <map>
#include <vector>

#include "warpcheck/array.hpp"
#include "warpcheck/contract.hpp"

namespace warpcheck {

/// One call as its reference sees it, over the scalar S: double for the value, Bounded for what is
/// legal, Dual for derivatives. Inputs are loaded, and the reference sets the outputs. Whatever it
/// leaves alone in an in/out tensor must keep its bits.
template <typename S>
class Evaluation {
 public:
  using Real = S;
  struct Range {
    std::int64_t low, high;
    bool is_everything() const { return low == INT64_MIN && high == INT64_MAX; }
  };
  /// What the reference has asked of the implementation's own outputs.
  struct Predicates {
    std::int64_t asked = 0, unmet = 0;
    std::string first_unmet;
  };
  /// What the reference has said about one tensor.
  struct Values {
    Matrix<S> reals;
    Integers integers;
    std::map<Index, Range> allowed;
    Matrix<S> keys;
    bool is_ranked = false;
    bool is_staged = false;
    bool is_open = false;
  };

  /// Takes the inputs from `before`. `after` holds the implementation's own outputs, if it has run.
  /// Both must last until `run` returns.
  Evaluation(const Case& test, const Call& call, const Memory& before,
             const Memory* after = nullptr);
  /// Loads the inputs from the results of earlier references.
  Evaluation(const Case& test, const Call& call, const std::vector<std::vector<S>>& buffers);

  // ---- For references ----

  template <typename T>
  auto& operator[](const Tensor<T>& tensor) {
    if constexpr (Tensor<T>::kIsReal)
      return reals(tensor.index());
    else
      return values_at(tensor.index()).integers;
  }
  /// The same elements with the tensor's axes. Assigning to it, or to a view of it, sets them.
  template <typename T>
  auto array(const Tensor<T>& tensor) {
    auto& elements = (*this)[tensor];
    const bool is_absent = !has(tensor) && elements.size() == 0 && tensor.spec().optional;
    return ArrayOf<typename std::remove_reference_t<decltype(elements)>::Scalar>::over(
        elements, is_absent ? Shape{0} : evaluate(tensor.spec().shape, call_.arguments.sizes));
  }
  /// A real input, for the right of `matmul` alone. The result has the bits that `call[tensor]`
  /// gives, but large weights are multiplied several times as fast.
  Factor<S> factor(const TensorHandle& tensor) const;
  Index operator[](const Extent& extent) const { return call_.arguments[extent]; }
  /// A scalar that float32 cannot hold, such as 0.999 given to `judge`, may be taken either way.
  S operator[](const Scalar& scalar) const {
    const double given = call_.arguments.scalars[scalar.index()], held = call_.arguments[scalar];
    return given == held ? S(given) : either(S(given), S(held));
  }
  S operator[](const DoubleScalar& scalar) const { return S(call_.arguments[scalar]); }
  /// Whether an optional tensor was given. One that was not is empty.
  bool has(const TensorHandle& tensor) const {
    return call_.pointers[tensor.index() < 0 ? tensor.spec().records : tensor.index()].buffer >= 0;
  }
  /// A size as the device had it. It is larger than `call[size]` when only slices are judged.
  Index full(const Size& size) const;

  /// An output that is already set, as the next stage should read it: the implementation's own
  /// value, so that errors do not compound. An integer is kept within what it was allowed.
  Matrix<S> stage(const TensorHandle& tensor) const;
  Matrix<S> stage(const TensorHandle& tensor, Index first_row, Index rows) const;
  /// As `stage`, where the contract is about the stored bits themselves.
  Matrix<S> stored(const TensorHandle& tensor) const;

  /// `stored`, with the tensor's axes.
  ArrayOf<S> stored_array(const TensorHandle& tensor) const {
    return {stored(tensor), evaluate(tensor.spec().shape, call_.arguments.sizes)};
  }

  /// Sets an element of any output, or all of them, by the tensor's conversion. This is how a real
  /// value becomes an integer: a near tie may be either of its two neighbours.
  void set(const TensorHandle& tensor, Index element, const S& value);
  void set(const TensorHandle& tensor, const ArrayOf<S>& values);
  /// Any value is legal in every element, unless `expect` says otherwise.
  void leave_open(const TensorHandle& tensor);
  /// A condition on `stored` outputs. It fails only if it holds in no legal evaluation.
  void expect(auto condition, std::string_view text) {
    if (after_ == nullptr) return;
    ++predicates_.asked;
    if (!possibly(condition) && predicates_.unmet++ == 0) predicates_.first_unmet = text;
  }

  /// Each row of `indices` lists the best of that row of `keys`, best first. Equal keys go to the
  /// lower index, and NaN comes last. Sets `indices` to the implementation's choice if it is legal.
  void rank(const TensorHandle& indices, const Matrix<S>& keys);
  /// Sets an integer output that rests on near ties, and so may be anything in a range.
  void allow(const TensorHandle& tensor, Index element, Range range) {
    Values& values = values_at(tensor.index());
    values.integers(element) = range.low;
    values.allowed.erase(element);
    if (range.high != range.low) values.allowed[element] = range;
  }
  void allow(const TensorHandle& tensor, Range range) {
    for (Index k = 0; k < values_at(tensor.index()).integers.size(); ++k) allow(tensor, k, range);
  }
  /// Sets an integer output to 1 or 0 by a comparison.
  void decide(const TensorHandle& tensor, Index element, auto condition) {
    allow(tensor, element, {certainly(condition), possibly(condition)});
  }

  // ---- For judges ----

  /// Runs the reference. Throws ContractError if it leaves an output unset or misshapen.
  void run();
  /// For an output.
  const Values& values(int tensor) const { return values_at(tensor); }
  const Predicates& predicates() const { return predicates_; }
  /// Whether the reference read the implementation's own values of an output.
  bool has_observed(int tensor) const {
    return values(tensor).is_staged || values(tensor).is_ranked;
  }
  /// False if the reference followed one side of a near tie, so that its bounds prove nothing.
  bool decidable() const { return decidable_; }

 private:
  Evaluation(const Case& test, const Call& call, const Memory* after);
  /// Shapes each tensor, and loads all but the real inputs that can wait in `before_`.
  template <typename FillReals, typename IntegerAt>
  void load(FillReals fill_reals, IntegerAt integer_at);
  Matrix<S>& reals(int tensor) const {
    if (tensor >= 0 && waiting_[tensor] != 0) load_waiting(tensor);
    return values_at(tensor).reals;
  }
  /// Fields are counted from the end.
  Values& values_at(int tensor) const {
    return *((tensor < 0 ? values_.end() : values_.begin()) + tensor);
  }
  template <typename FillReals, typename IntegerAt>
  void load_tensor(int index, const View& view, FillReals fill_reals, IntegerAt integer_at);
  Index rows_of(const TensorHandle& tensor) const {
    return std::max(reals(tensor.index()).rows(), values_at(tensor.index()).integers.rows());
  }
  void load_field(int index);
  void load_waiting(int tensor) const;
  Matrix<S> observe(int tensor, Index first_row, Index rows, bool as_stored) const;
  Matrix<S> observe_integers(int tensor, Index first_row, Index rows) const;
  void check_output(int tensor);
  void convert_output(int tensor);

  const Case& case_;
  const Contract& contract_;
  const Call& call_;
  const Memory *before_ = nullptr, *after_;
  mutable std::vector<Values> values_;
  mutable std::vector<std::uint8_t> waiting_;  ///< For each tensor, whether it is yet to be loaded.
  Predicates predicates_;
  mutable bool decidable_ = true;
};

extern template class Evaluation<double>;
extern template class Evaluation<Bounded>;
extern template class Evaluation<Dual>;

/// The scalar of the Evaluation that a generic lambda was given.
template <typename Call>
using RealOf = typename std::remove_cvref_t<Call>::Real;

/// A case's buffers as the references alone compute them, with no device.
template <typename S>
class Simulation {
 public:
  explicit Simulation(const Case& test);

  void run(const Call& call);
  void run(const HostStep& step);
  void run_all();

  std::vector<S>& buffer(int index) { return buffers_[index]; }
  const std::vector<S>& buffer(int index) const { return buffers_[index]; }

 private:
  const Case& case_;
  std::vector<std::vector<S>> buffers_;
};

extern template class Simulation<double>;
extern template class Simulation<Bounded>;
extern template class Simulation<Dual>;

}  // namespace warpcheck
