#include "python/native/engine/reference.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "warpcheck/errors.hpp"
#include "warpcheck/evaluation.hpp"
#include "warpcheck/script.hpp"

namespace warpcheck::python {
namespace {

namespace nb = nanobind;

template <typename T>
using Elements = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// Keeps one Python state for the life of a judge's thread. Each call would otherwise make its own,
/// and map and unmap its stack. Whoever joins the thread must not hold the GIL.
class ThreadState {
 public:
  ThreadState() {
    if (PyGILState_GetThisThreadState() != nullptr) return;
    PyGILState_Ensure();
    state_ = PyEval_SaveThread();
  }
  ThreadState(const ThreadState&) = delete;
  ThreadState& operator=(const ThreadState&) = delete;
  ~ThreadState() {
    if (state_ == nullptr) return;
    PyEval_RestoreThread(state_);
    PyGILState_Release(PyGILState_UNLOCKED);
  }

 private:
  PyThreadState* state_ = nullptr;
};

void keep_thread_state() { thread_local const ThreadState kept; }

auto in_python(const auto& action) {
  keep_thread_state();
  const nb::gil_scoped_acquire gil;
  try {
    return action();
  } catch (const nb::python_error& error) {
    throw ContractError(
        nb::str("{}: {}").format(error.type().attr("__name__"), error.value()).c_str());
  }
}

/// As doubles or 64-bit integers.
nb::object input_of(Evaluation<Bounded>& call, const TensorHandle& tensor) {
  if (!call.has(tensor)) return nb::none();
  if (!is_real(tensor.spec().dtype)) {
    const Integers& integers = call[Tensor<int>(tensor.spec(), tensor.index())];
    return nb::bytearray(integers.data(), integers.size() * sizeof(Index));
  }
  const Matrix<Bounded>& reals = call[Tensor<float>(tensor.spec(), tensor.index())];
  std::vector<double> values(reals.size());
  for (Index k = 0; k < reals.size(); ++k) values[k] = reals(k).value();
  return nb::bytearray(values.data(), values.size() * sizeof(double));
}

/// From (value, error, kind), or for integers (low, high). None leaves it open.
void set_output(Evaluation<Bounded>& call, const TensorHandle& tensor, nb::handle parts) {
  if (parts.is_none()) return call.leave_open(tensor);
  const auto elements = [&]<typename T>(int part, Index count, T) {
    auto array = nb::cast<Elements<T>>(parts[part]);
    if (std::cmp_not_equal(array.size(), count))
      throw ContractError("the shape of '" + tensor.spec().name +
                          "' depends on more than the sizes");
    return array;
  };
  if (!is_real(tensor.spec().dtype)) {
    const Index count = call.values(tensor.index()).integers.size();
    const auto low = elements(0, count, Index{}), high = elements(1, count, Index{});
    for (Index k = 0; k < count; ++k) call.allow(tensor, k, {low(k), high(k)});
    return;
  }
  Matrix<Bounded>& reals = call[Tensor<float>(tensor.spec(), tensor.index())];
  const auto value = elements(0, reals.size(), 0.0), error = elements(1, reals.size(), 0.0);
  const auto kinds = elements(2, reals.size(), std::uint8_t{});
  for (Index k = 0; k < reals.size(); ++k) {
    const auto kind = static_cast<Bounded::Kind>(kinds(k));
    reals(k) =
        kind == Bounded::Kind::finite ? Bounded(value(k), error(k)) : Bounded(kind, value(k));
  }
}

void evaluate_in_python(Contract& op, Evaluation<Bounded>& call, nb::handle reference) {
  const Contract::Spec& spec = op.spec();
  nb::list sizes, scalars, inputs, precisions;
  for (int i = 0; i < std::ssize(spec.sizes); ++i) sizes.append(call[op.size_at(i)]);
  for (int i = 0; ScalarSpec scalar : spec.scalars)
    scalars.append(call[DoubleScalar({scalar, i++})].value());
  for (int i = 0; i < std::ssize(spec.tensors); ++i) {
    if (spec.tensors[i].is_read()) inputs.append(input_of(call, op.tensor_at(i)));
  }
  for (const Precision precision : spec.precisions) precisions.append(static_cast<int>(precision));
  const nb::object outputs = reference.attr("evaluate")(sizes, scalars, inputs, precisions);
  for (int i = 0, output = 0; i < std::ssize(spec.tensors); ++i) {
    if (spec.tensors[i].is_written()) set_output(call, op.tensor_at(i), outputs[output++]);
  }
}

}  // namespace

void declare_constraints(Contract& op, const nlohmann::json& data, nb::handle reference) {
  declare(op, data, [reference](const std::string& tensor, int axis, const Sizes& sizes) {
    const auto length = in_python([&] {
      return nb::cast<std::variant<Index, std::string>>(
          reference.attr("output_axis")(tensor, axis, sizes));
    });
    if (const auto* reason = std::get_if<std::string>(&length)) throw UndefinedAtSizes(*reason);
    return std::get<Index>(length);
  });
  if (!data["requires"]) return;
  op.require("`require` must hold", [reference](const Arguments& arguments) {
    return in_python([&] {
      return nb::cast<bool>(reference.attr("accepts")(arguments.sizes, arguments.scalars));
    });
  });
}

void declare_with_reference(Contract& op, const nlohmann::json& data, nb::handle reference) {
  declare_constraints(op, data, reference);
  op.launch([](const Launch&) {});  // The workers have the real one.
  op.reference([&op, reference]<typename S>(Evaluation<S>& call) {
    if constexpr (std::is_same_v<S, Bounded>)
      in_python([&] { evaluate_in_python(op, call, reference); });
    else
      throw ContractError("a reference in Python gives bounds alone");
  });
}

}  // namespace warpcheck::python
