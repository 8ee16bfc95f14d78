#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "warpcheck/contract.hpp"
#include "warpcheck/recipe.hpp"

namespace warpcheck {

/// A call whose arguments are all settled.
struct Invocation {
  const Contract* contract;
  Call call;

  View operator[](std::string_view tensor) const;
  View operator[](const TensorHandle& tensor) const { return (*this)[tensor.spec().name]; }
};

/// A size, scalar or tensor, by the name that its contract gives it.
struct Given {
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Given(std::string name, Number number)
      : name(std::move(name)), value(static_cast<double>(number)) {}
  Given(std::string name, View view) : name(std::move(name)), value(std::move(view)) {}

  std::string name;
  std::variant<double, View> value;
};

/// A distribution, by the chance of being at most each of some values.
struct Cdf {
  std::vector<std::pair<double, double>> points;

  /// 1 with that chance, and otherwise 0.
  static Cdf bernoulli(double chance) { return categorical({1 - chance, chance}); }
  /// The integers from 0 on, in proportion to their weights.
  static Cdf categorical(const std::vector<double>& weights);
  static Cdf uniform(double low, double high);
  static Cdf normal(double mean, double deviation);
};

/// Thrown when a script calls an operator that the implementation lacks.
class MissingOperator : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Thrown when the reference turns out to have no result at a case's sizes.
class UndefinedAtSizes : public MissingOperator {
  using MissingOperator::MissingOperator;
};

/// Writes a case. Nothing runs yet: the case is data, to be run, shrunk, saved and replayed.
/// Whatever a call is not given is generated from its contract, sizes by name from the recipe.
class Script {
 public:
  using Available = std::function<bool(const std::string& op)>;

  Script(const Contract& contract, Recipe recipe, Available available = nullptr);

  const Contract& contract() const { return contract_; }
  const Recipe& recipe() const { return recipe_; }
  std::int64_t operator[](const Extent& extent) const { return extent(recipe_.sizes); }
  /// A number in [0, count) that shrinks toward 0.
  std::int64_t choose(std::int64_t count);

  // ---- Tensors ----

  View tensor(std::string name, DType dtype, Shape shape,
              const std::function<double(std::int64_t)>& element);
  View constant(std::string name, Shape shape, double value, DType dtype = DType::f32);
  View uniform(std::string name, Shape shape, double limit);
  /// Poison, for a call to write over.
  View blank(std::string name, DType dtype, Shape shape);
  /// A new buffer that starts as the one behind `view` does.
  View clone(const View& view);
  Buffer& buffer(const View& view) { return case_.buffers.at(view.buffer); }

  // ---- Steps ----

  /// Settles a call without making it.
  Invocation draft(std::string_view op, const std::vector<Given>& given = {});
  /// The same call on buffers of its own, with other poison in them.
  Invocation twin(const Invocation& original);
  /// The same call, but for what is given, and with new outputs.
  Invocation vary(const Invocation& original, std::vector<Given> given);
  void run(const Invocation& invocation, std::uint64_t schedule = 0);
  /// Captures the calls in one graph the first time, and replays that graph.
  void replay(const std::vector<Invocation>& graph);
  Invocation call(std::string_view op, const std::vector<Given>& given = {});
  Invocation call(const std::vector<Given>& given = {}) { return call(contract_.name(), given); }
  Invocation call(std::initializer_list<Given> given) { return call(contract_.name(), given); }

  /// A dense copy of what `view` holds at this point.
  View snapshot(const View& view);
  void assign(const View& to, const View& from, double factor = 1) {
    host(HostStep::Operation::copy, to, from, factor);
  }
  void add(const View& to, const View& from, double factor = 1) {
    host(HostStep::Operation::add, to, from, factor);
  }
  void multiply(const View& to, const View& by) { host(HostStep::Operation::multiply, to, by, 1); }
  void divide(const View& to, const View& by) { host(HostStep::Operation::divide, to, by, 1); }

  /// Writes the whole of a gradient case for this contract: the forward calls, the backward call,
  /// and the forward calls again on either side. With `half_square`, each upstream gradient is the
  /// forward output itself, as for the loss ½‖y‖².
  void differentiate(const std::vector<Given>& given = {}, bool half_square = false);
  /// The forward calls and the backward call alone.
  void backpropagate(const std::vector<Given>& given = {}, bool half_square = false);

  // ---- Claims, about the buffers after the last step ----

  void expect_same_bits(const View& left, const View& right, std::string text);
  /// Every output, but those declared nondeterministic.
  void expect_same_bits(const Invocation& left, const Invocation& right, const std::string& text);
  /// Within the bounds of the two sides.
  void expect_equal(const View& left, const View& right, std::string text);
  void expect_equal(const View& left, double value, std::string text);
  void expect_within(const View& view, double low, double high, std::string text);
  void expect_near_reference(const View& view, double distance, std::string text);

  // Claims about chance, on at least 1,024 elements. More of them show a smaller fault.

  /// The elements have that distribution, and are independent at every distance.
  void expect_random(const View& view, const Cdf& cdf, const std::string& text);
  /// Two samples of it, such as those of two calls, are independent however they are shifted.
  void expect_independent(const View& left, const View& right, const Cdf& cdf, std::string text);
  /// Each of `rounded` is its element of `exact` on average, and is rounded on its own.
  void expect_unbiased(const View& rounded, const View& exact, std::string text);

  /// Moves the pointers of a call off their 256-byte boundaries: one of them, or all.
  void misalign(const Invocation& invocation);

  Case& draft_case() { return case_; }
  Case finish() && { return std::move(case_); }

 private:
  friend class Draft;

  int add_buffer(Buffer buffer);
  Arguments settle_arguments(const Contract& contract, const std::vector<Given>& given);
  double draw_scalar(const ScalarSpec& scalar, int attempt);
  Pointer make_tensor(const Invocation& invocation, int tensor);
  void host(HostStep::Operation operation, const View& to, const View& from, double factor);
  void claim(Claim claim);
  void claim_of_chance(Claim claim);
  /// Runs the call, or fills its outputs from the reference if the implementation lacks it.
  void run_or_simulate(Invocation& invocation);

  const Contract& contract_;
  Recipe recipe_;
  Available available_;
  Case case_;
  std::size_t choices_used_ = 0;
  std::map<std::string, int> names_used_;
  std::map<std::string, double> scalars_;
};

/// The inputs of a call as they were just generated, for a contract's `prepare` to adjust.
/// Tensors that the script was given stay as they are.
class Draft {
 public:
  Draft(Script& script, const Invocation& invocation, std::vector<bool> generated, Random random)
      : random(random),
        script_(script),
        invocation_(invocation),
        generated_(std::move(generated)) {}

  std::int64_t operator[](const Extent& extent) const { return invocation_.call.arguments[extent]; }
  float operator[](const Scalar& scalar) const { return invocation_.call.arguments[scalar]; }
  double operator[](const DoubleScalar& scalar) const { return invocation_.call.arguments[scalar]; }
  WARPCHECK_DEPRECATED("a contract should not depend on how its inputs were drawn")
  ValueClass values() const { return script_.recipe().values; }
  /// Whether this case is one that holds NaN, infinities or extremes.
  WARPCHECK_DEPRECATED("a contract should not depend on how its inputs were drawn")
  bool is_special() const {
    const Recipe& recipe = script_.recipe();
    return !recipe.planted.empty() || recipe.values == ValueClass::ties ||
           recipe.values == ValueClass::extreme;
  }

  double get(const TensorHandle& tensor, std::int64_t element) const;
  void set(const TensorHandle& tensor, std::int64_t element, double value) {
    fill(tensor, element, 1, value);
  }
  void fill(const TensorHandle& tensor, std::int64_t first, std::int64_t count, double value);
  /// NaNs of varied payload: they spoil whatever reads them, and a wrong copy of them shows.
  void poison(const TensorHandle& tensor, std::int64_t first, std::int64_t count);

  Random random;

 private:
  template <typename Next>
  void write(const TensorHandle& tensor, std::int64_t first, std::int64_t count, Next next);

  Script& script_;
  const Invocation& invocation_;
  std::vector<bool> generated_;
};

}  // namespace warpcheck
