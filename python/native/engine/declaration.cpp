#include "python/native/engine/declaration.hpp"

#include <mutex>

#include "warpcheck/errors.hpp"
#include "warpcheck/script.hpp"

namespace warpcheck::python {
namespace {

using nlohmann::json;

/// A number, the name of a size, or [operator, left, right].
Extent extent_of(Contract& op, const json& formula) {
  if (formula.is_number()) return formula.get<std::int64_t>();
  if (formula.is_string()) return op.size_at(op.find_size(formula.get<std::string>()));
  const Extent a = extent_of(op, formula[1]), b = extent_of(op, formula[2]);
  if (formula[0] == "+") return a + b;
  if (formula[0] == "-") return a - b;
  return formula[0] == "*" ? a * b : a / b;
}

/// Calls `use` with the member, if it is there.
void with(const json& object, const char* key, const auto& use) {
  if (object.contains(key)) use(object[key]);
}

/// JSON has no infinities, so reals come as text.
double real_of(const json& text) { return std::strtod(text.get<std::string>().c_str(), nullptr); }

std::vector<double> reals_of(const json& texts) {
  std::vector<double> reals;
  std::ranges::transform(texts, std::back_inserter(reals), real_of);
  return reals;
}

std::pair<double, double> range_of(const json& ends) {
  return {real_of(ends[0]), real_of(ends[1])};
}

void declare_sizes(Contract& op, const json& sizes) {
  for (const json& data : sizes)
    data.value("is_parameter", false) ? op.parameter(data["name"]) : op.size(data["name"]);
  for (int index = 0; const json& data : sizes) {
    const Size size = op.size_at(index++);
    with(data, "at_least", [&](const json& x) { size.at_least(extent_of(op, x)); });
    with(data, "at_most", [&](const json& x) { size.at_most(extent_of(op, x)); });
    with(data, "multiple_of", [&](const json& x) { size.multiple_of(extent_of(op, x)); });
    with(data, "one_of", [&](const json& x) { size.one_of(x); });
    with(data, "tile", [&](const json& x) { size.tile(x); });
  }
}

void declare_domain(Contract& op, const Tensor<float>& tensor, const json& data) {
  Domain& domain = tensor.spec().domain;
  with(data, "values", [&](const json& x) { domain.ordinary = range_of(x); });
  with(data, "magnitudes", [&](const json& x) { domain.magnitudes = range_of(x); });
  with(data, "within", [&](const json& x) { tensor.within(real_of(x[0]), real_of(x[1])); });
  with(data, "favour", [&](const json& x) { tensor.favour(reals_of(x)); });
  with(data, "finite", [&](const json&) { tensor.finite(); });
  with(data, "fan_in", [&](const json& x) { tensor.fan_in(extent_of(op, x)); });
  with(data, "indexes", [&](const json& x) { tensor.indexes(extent_of(op, x)); });
  with(data, "padding", [&](const json& x) { tensor.padding(x); });
  with(data, "strays", [&](const json&) { tensor.strays(); });
  with(data, "lengths", [&](const json& x) { tensor.lengths(extent_of(op, x)); });
  with(data, "offsets", [&](const json& x) { tensor.offsets(extent_of(op, x)); });
  with(data, "parts_of", [&](const json& x) { tensor.parts_of(extent_of(op, x)); });
  with(data, "permutation", [&](const json&) { tensor.permutation(); });
  with(data, "distinct", [&](const json&) { tensor.distinct(); });
}

void declare_tensor(Contract& op, const json& data, const OutputAxis& output_axis) {
  const std::string name = data["name"];
  std::vector<Extent> shape;
  for (int axis = 0; const json& formula : data["shape"]) {
    const auto compute = [=](const Sizes& sizes) { return output_axis(name, axis, sizes); };
    shape.push_back(formula.is_null()
                        ? Extent(name + ".shape[" + std::to_string(axis) + "]", compute)
                        : extent_of(op, formula));
    ++axis;
  }
  const Tensor<float> tensor = op.output(name, shape);
  TensorSpec& spec = tensor.spec();
  spec.dtype =
      std::ranges::find(kElementTypes, data["dtype"].get<std::string>(), &TypeTraits::name)->type;
  spec.role = data["role"];
  spec.alignment = data.value("aligned", 0);
  spec.optional = data.value("optional", false);
  spec.on_host = data.value("on_host", false);
  spec.nondeterministic = data.value("nondeterministic", false);
  spec.conversion = {data.value("rounding", Rounding::nearest_even),
                     data.value("saturates", false)};
  with(data, "tolerance", [&](const json& x) { tensor.tolerance({x[0], x[1], x[2]}); });
  declare_domain(op, tensor, data);
}

/// The launcher lays a tensor out anew, as the scalar `_layout` tells it to.
Contract::NamedScript layout_script(const json& data) {
  return {data["title"],
          [code = data["code"].get<int>(), constant = data.value("constant", "")](Script& script) {
            const Invocation call = script.draft(script.contract().name(), {{"_layout", code}});
            if (!constant.empty()) {
              Buffer& buffer = script.buffer(call[constant]);
              const std::size_t bytes = size_of(buffer.dtype);
              for (std::size_t k = bytes; k < buffer.data.size(); ++k)
                buffer.data[k] = buffer.data[k - bytes];
            }
            script.run(call);
          }};
}

struct Registry {
  std::mutex mutex;
  std::map<std::string, Declarations::Declare> by_name;
};

Registry& declarers() {
  static auto& all = *new Registry;
  return all;
}

void declare_by_name(Contract& op) {
  std::unique_lock lock(declarers().mutex);
  const Declarations::Declare& declare = declarers().by_name.at(op.name());
  lock.unlock();
  declare(op);
}

}  // namespace

void declare(Contract& op, const json& data, const OutputAxis& output_axis) {
  declare_sizes(op, data["sizes"]);
  for (const json& one : data["scalars"]) {
    const Scalar scalar = op.scalar(one["name"]);
    with(one, "favour", [&](const json& x) { scalar.favour(reals_of(x)); });
    with(one, "values", [&](const json& x) { scalar.values(real_of(x[0]), real_of(x[1])); });
  }
  for (const json& one : data["tensors"]) declare_tensor(op, one, output_axis);
  for (const json& one : data["precisions"]) op.precision(one);
  for (const json& one : data["shapes"]) op.production(one);
  with(data, "work", [&](const json& x) { op.work(extent_of(op, x)); });
  Contract::Hosted hosted{extent_of(op, data["cost"]), data["is_backward"]};
  std::ranges::transform(data["layouts"], std::back_inserter(hosted.layouts), layout_script);
  op.hosted(std::move(hosted));
  op.allocates();
  op.waits();
}

Declarations::Declarations(const std::map<std::string, Declare>& by_name) {
  std::vector<Declaration> declarations;
  try {
    for (const auto& [name, declare] : by_name) {
      const std::lock_guard lock(declarers().mutex);
      if (!declarers().by_name.emplace(name, declare).second)
        throw ContractError("another check named '" + name + "' is running in this process");
      names_.push_back(name);
      declarations.push_back({name, declare_by_name});
    }
    catalogue_.emplace(std::move(declarations));
  } catch (...) {
    forget();
    throw;
  }
}

Declarations::~Declarations() { forget(); }

void Declarations::forget() {
  const std::lock_guard lock(declarers().mutex);
  for (const std::string& name : names_) declarers().by_name.erase(name);
}

}  // namespace warpcheck::python
