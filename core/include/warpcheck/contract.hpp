#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "warpcheck/bounded.hpp"
#include "warpcheck/case.hpp"
#include "warpcheck/catalogue.hpp"
#include "warpcheck/handles.hpp"
#include "warpcheck/kernel.hpp"
#include "warpcheck/verdict.hpp"

struct CUstream_st;

namespace warpcheck {

template <typename S>
class Evaluation;
struct Dual;
class Draft;
class Script;

namespace detail {
/// Throws ContractError unless the host can read those offsets.
std::int64_t parts_in(const TensorSpec& offsets, const Sizes& sizes);
}  // namespace detail

/// What a launcher is called with.
struct Launch : Arguments {
  std::vector<void*> pointers;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
  CUstream_st* stream = nullptr;
  const Case* test = nullptr;  ///< With `call`, for a launcher that is hosted.
  const Call* call = nullptr;

  using Arguments::operator[];
  template <typename T>
  T* operator[](const Tensor<T>& tensor) const {
    return static_cast<T*>(pointers.at(tensor.index()));
  }
  /// The parts of a flat tensor as a list of tensors, by offsets that are `on_host`.
  template <typename T, typename Offset>
  std::vector<std::span<T>> list(const Tensor<T>& tensor, const Tensor<Offset>& offsets) const {
    std::vector<std::span<T>> parts;
    const Offset* const starts = (*this)[offsets];
    for (std::int64_t k = 0, count = detail::parts_in(offsets.spec(), sizes); k < count; ++k)
      parts.emplace_back((*this)[tensor] + starts[k], starts[k + 1] - starts[k]);
    return parts;
  }
};

/// How `bench` times an operator, and what it counts toward the floor.
struct Timed {
  Extent operations = 0;        ///< A multiply-add is two.
  std::optional<Extent> bytes;  ///< By default each tensor once, and an in/out one twice.
  bool cold = false;            ///< Rotate the tensors past the L2 cache.
  bool in_place = false;        ///< Take every allowed overlap.
};

/// An operator, declared once. Everything that warpcheck does with it is derived from this.
class Contract {
 public:
  struct Requirement {
    std::string text;
    std::function<bool(const Arguments&)> holds;
  };
  struct NamedScript {
    std::string title;
    std::function<void(Script&)> write;
  };
  template <typename S>
  using Reference = std::function<void(Evaluation<S>&)>;

  /// For a launcher that a framework such as PyTorch hosts. It makes its own outputs, may decline
  /// any call, is slow to start, and may compile its kernels anew for each shape.
  struct Hosted {
    Extent cost;  ///< In the place of a count of the outputs, whose shapes are costly to ask for.
    bool is_backward = false;  ///< Its reference gives gradients.
    std::vector<NamedScript> layouts = {};
  };

  /// Everything that has been declared.
  struct Spec {
    std::string name;
    std::deque<SizeSpec> sizes;
    std::deque<ScalarSpec> scalars;
    std::deque<TensorSpec> tensors;
    std::vector<Requirement> requirements;
    std::tuple<Reference<double>, Reference<Bounded>, Reference<Dual>> references;
    std::vector<Precision> precisions;
    std::function<int(const Launch&)> launch;
    std::function<std::size_t(const Arguments&)> workspace;
    bool validates = true, takes_stream = true;
    std::function<void(Draft&)> prepare;
    std::optional<Extent> work;
    std::vector<Sizes> production;
    Timed timed;
    std::vector<std::string> forward;
    std::string objective;
    std::vector<NamedScript> relations, invariances, scenarios;
    std::deque<TensorSpec> fields;
    bool allocates = false, waits = false;
    std::optional<KernelCall> kernel = {};
    std::optional<Hosted> hosted = {};
  };

  explicit Contract(std::string name) { spec_.name = std::move(name); }
  Contract(const Contract&) = delete;
  Contract& operator=(const Contract&) = delete;

  // ---- Declaring ----

  Size size(std::string name);
  /// An integer that is no tensor's extent, such as a step count or a slot number.
  Size parameter(std::string name);
  /// A parameter that is 0 or 1.
  Size flag(std::string name) { return parameter(std::move(name)).at_most(1); }
  Scalar scalar(std::string name);
  DoubleScalar double_scalar(std::string name);

  template <typename T = float>
  Tensor<const T> input(std::string name, std::vector<Extent> shape) {
    return add<const T>(std::move(name), TensorSpec::Role::input, std::move(shape));
  }
  template <typename T = float>
  Tensor<T> inout(std::string name, std::vector<Extent> shape) {
    return add<T>(std::move(name), TensorSpec::Role::inout, std::move(shape));
  }
  template <typename T = float>
  Tensor<T> output(std::string name, std::vector<Extent> shape) {
    return add<T>(std::move(name), TensorSpec::Role::output, std::move(shape));
  }

  /// `count` elements that start `offset` bytes into each record of a byte tensor, whose last axis
  /// is one record. The field is generated, read and judged as a tensor of its own; the launcher
  /// gets the records.
  template <typename T, typename Byte>
  auto field(const Tensor<Byte>& records, std::string name, std::int64_t offset,
             std::int64_t count = 1) {
    const TensorHandle added = add_field(records, std::move(name), dtype_of<T>(), offset, count);
    return Tensor<std::conditional_t<std::is_const_v<Byte>, const T, T>>(added.spec(),
                                                                         added.index());
  }

  /// A constraint that the handles cannot express.
  void require(std::string text, std::function<bool(const Arguments&)> holds);

  /// The mathematics: a generic lambda that takes an `Evaluation` and sets every output.
  template <typename Function>
  void reference(const Function& function) {
    spec_.references = {function, function, function};
  }
  /// Allows it in every operation that can have it. `with_precision` allows it in some alone.
  void precision(Precision precision) { spec_.precisions.push_back(precision); }

  /// How to call the kernel: a lambda that takes a `Launch` and returns nothing or a cudaError_t.
  /// Without one, the operator is `wc_NAME` in a shared library.
  template <typename Function>
  void launch(const Function& function) {
    spec_.validates = false;
    spec_.launch = [function](const Launch& on) {
      if constexpr (std::is_void_v<decltype(function(on))>) {
        function(on);
        return 0;
      } else {
        return static_cast<int>(function(on));
      }
    };
  }
  /// In the place of a launcher: a kernel of the PTX or cubin that is under test.
  void kernel(KernelCall call) {
    spec_.validates = false;
    spec_.kernel = std::move(call);
  }
  /// The bytes of scratch memory that the launcher needs.
  void workspace(std::function<std::size_t(const Arguments&)> bytes) {
    spec_.workspace = std::move(bytes);
  }
  /// After `launch`: the launcher answers invalid arguments with cudaErrorInvalidValue.
  void rejects_invalid_arguments() { spec_.validates = true; }

  /// The launcher works on the default stream. `stream` is then skipped, and says so.
  void takes_no_stream() { spec_.takes_stream = false; }

  /// The launcher allocates memory, or waits for the device. It is then not captured in a graph.
  void allocates() { spec_.allocates = true; }
  void waits() { spec_.waits = true; }
  void hosted(Hosted how) { spec_.hosted = std::move(how); }

  /// Adjusts generated inputs, for what one tensor's domain cannot say.
  void prepare(std::function<void(Draft&)> adjust) { spec_.prepare = std::move(adjust); }
  /// The multiplications in a call, where they far outnumber the elements. It sizes the cases.
  void work(const Extent& operations) { spec_.work = operations; }
  /// Every size of a shape that matters in practice.
  void production(Sizes sizes) { spec_.production.push_back(std::move(sizes)); }

  void timed(Timed how) { spec_.timed = std::move(how); }

  /// This operator is the backward pass of `forward`, whose calls feed each other by name. Its
  /// output d_x is the gradient of their input x, and its input d_y that of their output y; or
  /// else `objective` names the output that is differentiated. It then needs no reference.
  void gradient_of(std::vector<std::string> forward, std::string objective = "");

  /// Cases of several calls. Relations and invariances get generated sizes; scenarios are fixed.
  void relation(std::string title, std::function<void(Script&)> write);
  void invariance(std::string title, std::function<void(Script&)> write);
  void scenario(std::string title, std::function<void(Script&)> write);
  void bits_ignore_alignment();
  /// A slice along `size` gets the same bits alone as in any batch.
  void bits_ignore_batching(const Size& size);

  /// Handles for what is already declared.
  Size size_at(int index) { return {spec_.sizes.at(index), index}; }
  TensorHandle tensor_at(int index) { return {const_cast<TensorSpec&>(tensor(index)), index}; }

  // ---- Asking ----

  const Spec& spec() const { return spec_; }
  const std::string& name() const { return spec_.name; }
  bool has_reference() const { return std::get<0>(spec_.references) != nullptr; }
  /// The one that it was declared in; for a contract that was built alone, the default one.
  Catalogue catalogue() const;
  /// This contract, or another of its catalogue. Throws InputError.
  const Contract& related(std::string_view name) const;
  /// Indices, or −1.
  int find_size(std::string_view name) const;
  int find_scalar(std::string_view name) const;
  int find_tensor(std::string_view name) const;

  /// A tensor, or for an index below 0 a field.
  const TensorSpec& tensor(int index) const {
    return index < 0 ? spec_.fields.at(~index) : spec_.tensors.at(index);
  }
  /// The indices of all that holds values: each tensor, but fields in the place of their records.
  std::vector<int> value_tensors() const;

  /// The first constraint that is broken, or "" if none is.
  std::string size_violation(const Sizes& sizes) const;
  std::string violation(const Arguments& arguments) const;
  std::string violation(const Call& call) const;
  bool in_core(const Sizes& sizes) const;

  NamedSizes named(const Sizes& sizes) const;
  View view(const Call& call, int tensor) const;
  /// Elements of all tensors, and those plus the declared work.
  std::int64_t elements(const Sizes& sizes) const;
  std::int64_t cost(const Sizes& sizes) const;
  /// The bytes that a call must move.
  double traffic(const Sizes& sizes) const;
  Arithmetic legal_arithmetic() const;

 private:
  template <typename T>
  Tensor<T> add(std::string name, TensorSpec::Role role, std::vector<Extent> shape) {
    const TensorHandle added =
        add_tensor(std::move(name), dtype_of<std::remove_const_t<T>>(), role, std::move(shape));
    return {added.spec(), added.index()};
  }
  TensorHandle add_tensor(std::string name, DType dtype, TensorSpec::Role role,
                          std::vector<Extent> shape);
  TensorHandle add_field(const TensorHandle& records, std::string name, DType dtype,
                         std::int64_t offset, std::int64_t count);
  void claim_name(const std::string& name) const;

  friend class Catalogue;

  Spec spec_;
  std::weak_ptr<const detail::CatalogueState> catalogue_;
};

/// `contracts` and `find` of the default catalogue.
const std::vector<const Contract*>& catalogue();
const Contract& find_contract(std::string_view name);
/// Throws ContractError for a mistake that shows without running anything.
void validate(const Contract& contract);

namespace detail {
bool register_contract(const char* name, void (*declare)(Contract&));
}

}  // namespace warpcheck

/// Adds an operator to the default catalogue. The body that follows describes it through `op`, a
/// Contract.
#define WARPCHECK_CONTRACT(name)                                               \
  static void warpcheck_declare_##name(::warpcheck::Contract& op);             \
  [[maybe_unused]] static const bool warpcheck_registered_##name =             \
      ::warpcheck::detail::register_contract(#name, warpcheck_declare_##name); \
  static void warpcheck_declare_##name(::warpcheck::Contract& op)
