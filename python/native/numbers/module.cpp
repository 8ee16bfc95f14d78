// warpcheck._numbers: the bounded numbers, for tensors of handles. _numbers.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <string>

#include "elementwise.hpp"
#include "rows.hpp"

namespace nb = nanobind;

namespace warpcheck::numbers {
namespace {

using Tensor = nb::ndarray<const Handle, nb::device::cpu>;
template <typename T>
using Dense = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

const std::map<std::string_view, Precision> kPrecisions = {
    {"bf16_accumulator", Precision::bf16_accumulator},
    {"bf16_products", Precision::bf16_products},
    {"e4m3_products", Precision::e4m3_products},
    {"e5m2_products", Precision::e5m2_products},
    {"f16_accumulator", Precision::f16_accumulator},
    {"f16_products", Precision::f16_products},
    {"fast_exp", Precision::fast_exp},
    {"fast_math", Precision::fast_math},
    {"float32", Precision::float32},
    {"fp8_accumulator", Precision::fp8_accumulator},
    {"one_pass_variance", Precision::one_pass_variance},
    {"tf32_products", Precision::tf32_products},
};

Arithmetic declared(Arithmetic rules, const std::vector<std::string_view>& names) {
  // In the order of their values, as a contract applies them.
  std::set<Precision> precisions;
  for (const std::string_view name : names) {
    if (!kPrecisions.contains(name))
      throw std::invalid_argument("no precision is called '" + std::string(name) + "'");
    precisions.insert(kPrecisions.at(name));
  }
  for (const Precision precision : precisions) rules = allowing(rules, precision);
  return rules;
}

Handles handles_of(const Tensor& tensor) {
  return {tensor.data(),
          {tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim()},
          {tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim()}};
}

std::vector<Handles> handles_of(const std::vector<Tensor>& tensors) {
  std::vector<Handles> all;
  all.reserve(tensors.size());
  for (const Tensor& tensor : tensors) all.push_back(handles_of(tensor));
  return all;
}

std::size_t count_of(const Sizes& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

void require_size(const auto& tensor, std::size_t size) {
  if (tensor.size() != size) throw std::invalid_argument("a tensor has the wrong size");
}

/// An arena, and the arithmetic that is legal in it.
class Numbers {
 public:
  explicit Numbers(const std::vector<std::string_view>& precisions)
      : float32_(declared(allowing({}, Precision::fast_exp), precisions)),
        float64_(declared({53, 0x1p-52, DBL_MIN, DBL_MAX}, precisions)) {}

  bool wide = false;

  double unit() const { return rules().unit; }
  double tiny() const { return rules().tiny; }

  Handle constant(double value, double error) {
    const ArithmeticScope scope(rules());
    return arena_.add({value, error});
  }

  Handle load(const Dense<const double>& values) {
    return run(values.size(), [&] {
      for (const double value : std::span(values.data(), values.size())) arena_.add(value);
    });
  }

  Handle load_ranges(const Dense<const double>& low, const Dense<const double>& high) {
    require_size(high, low.size());
    return run(low.size(), [&] {
      for (std::size_t k = 0; k < low.size(); ++k)
        arena_.add(spanning(low.data()[k], high.data()[k]));
    });
  }

  void read(const Tensor& tensor, const Dense<double>& values, const Dense<double>& errors,
            const Dense<std::uint8_t>& kinds) {
    require_size(values, tensor.size());
    require_size(errors, tensor.size());
    require_size(kinds, tensor.size());
    const Handles handles = handles_of(tensor);
    run(tensor.size(), [&] {
      std::size_t k = 0;
      for_each<1>({&handles, 1}, [&](auto handle) {
        const Bounded x = arena_.read(handle[0]);
        values.data()[k] = x.value();
        errors.data()[k] = x.error();
        kinds.data()[k++] = static_cast<std::uint8_t>(x.kind());
      });
    });
  }

  std::pair<Handle, Sizes> apply(std::string_view function, const std::vector<Tensor>& tensors) {
    const std::vector<Handles> operands = handles_of(tensors);
    const Sizes shape = common_shape(operands);
    return {run(count_of(shape), [&] { numbers::apply(arena_, function, operands); }), shape};
  }

  bool compare(std::string_view relation, const std::vector<Tensor>& tensors, bool opens_ties,
               const Dense<std::int64_t>& truths) {
    const std::vector<Handles> operands = handles_of(tensors);
    require_size(truths, count_of(common_shape(operands)));
    bool has_near_tie = false;
    run(truths.size(), [&] {
      has_near_tie = numbers::compare(arena_, relation, operands, opens_ties, truths.data());
    });
    return has_near_tie;
  }

  void choose(const std::vector<Tensor>& tensors, const Dense<Handle>& chosen) {
    const std::vector<Handles> operands = handles_of(tensors);
    require_size(chosen, count_of(common_shape(operands)));
    run(chosen.size(), [&] { numbers::choose(arena_, operands, chosen.data()); });
  }

  Handle fold(std::string_view function, const Tensor& rows, bool running) {
    const Handles handles = handles_of(rows);
    return run(rows.size(), [&] { numbers::fold(arena_, function, handles, running); });
  }

  Handle normalise(const Tensor& rows) {
    const Handles handles = handles_of(rows);
    return run(rows.size(), [&] { numbers::normalise(arena_, handles); });
  }

  Handle matmul(const Tensor& left, const Tensor& right, int digits, double tiny) {
    const Handles a = handles_of(left), b = handles_of(right);
    Arithmetic legal = rules();
    // Tensor cores take such operands whole: only their way of adding is charged. That of fp8 is
    // its own.
    constexpr int kFp8Digits = 4;
    if (digits != 0 && (!legal.product_operands || legal.product_operands->digits >= digits))
      legal.product_operands =
          Format{digits <= kFp8Digits ? digits : legal.digits, tiny, legal.largest};
    return run(left.size() + right.size(), [&] {
      const ArithmeticScope scope(legal);
      multiply_batches(arena_, a, b);
    });
  }

  Handle sum_by_place(const std::vector<Tensor>& tensors, std::size_t count) {
    const std::vector<Handles> operands = handles_of(tensors);
    return run(count_of(common_shape(operands)),
               [&] { numbers::sum_by_place(arena_, operands, count); });
  }

 private:
  const Arithmetic& rules() const { return wide ? float64_ : float32_; }

  /// Returns the first handle that `work` adds.
  Handle run(std::size_t elements, auto work) {
    // For less, getting the interpreter back may take longer than the work.
    constexpr std::size_t kWorthReleasing = 2048;
    std::optional<nb::gil_scoped_release> released;
    if (elements >= kWorthReleasing) released.emplace();
    const ArithmeticScope scope(rules());
    const Handle first = arena_.size();
    work();
    return first;
  }

  Arithmetic float32_, float64_;
  Arena arena_;
};

}  // namespace
}  // namespace warpcheck::numbers

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro declares it.
NB_MODULE(_numbers, module) {
  using namespace warpcheck::numbers;
  module.doc() = "The bounded numbers.";
  module.attr("HELD_IN_F16") = kHeldInF16;
  module.attr("HELD_IN_BF16") = kHeldInBf16;
  module.attr("ZERO") = kZero;
  module.attr("ANYTHING") = kAnything;
  module.attr("SKIPPED") = kSkipped;
  module.attr("RANGE") = kRange;
  module.attr("MOST_NUMBERS") = Arena::kMostNumbers;
  nb::dict precisions;
  for (const auto& [name, precision] : kPrecisions)
    precisions[nb::cast(name)] = static_cast<int>(precision);
  module.attr("PRECISIONS") = precisions;
  nb::class_<Numbers>(module, "Numbers")
      .def(nb::init<const std::vector<std::string_view>&>())
      .def_rw("wide", &Numbers::wide)
      .def_prop_ro("unit", &Numbers::unit)
      .def_prop_ro("tiny", &Numbers::tiny)
      .def("constant", &Numbers::constant)
      .def("load", &Numbers::load)
      .def("load_ranges", &Numbers::load_ranges)
      .def("read", &Numbers::read)
      .def("apply", &Numbers::apply)
      .def("compare", &Numbers::compare)
      .def("choose", &Numbers::choose)
      .def("fold", &Numbers::fold)
      .def("normalise", &Numbers::normalise)
      .def("matmul", &Numbers::matmul)
      .def("sum_by_place", &Numbers::sum_by_place);
}
