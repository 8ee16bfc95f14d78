// How a script settles the arguments of a call.

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"
#include "warpcheck/errors.hpp"
#include "warpcheck/script.hpp"

namespace warpcheck {
namespace {

/// An ordinary finite number in every real type, unlike the first poison.
constexpr std::uint8_t kSecondPoison = 0x42;

template <typename T>
const T* find_given(const std::vector<Given>& given, const std::string& name) {
  const auto found = std::ranges::find(given, name, &Given::name);
  if (found == given.end()) return nullptr;
  if (const T* value = std::get_if<T>(&found->value)) return value;
  throw ContractError(fmt::format("'{}' is given a value of the wrong kind", name));
}

void check_fit(const TensorSpec& tensor, const View& given, const Buffer& buffer,
               const Sizes& sizes) {
  const Shape shape = evaluate(tensor.shape, sizes);
  const std::int64_t storage = element_count(evaluate(tensor.storage, sizes));
  const bool fits = given.count() == element_count(shape) &&
                    (storage == 0 || given.offset + storage <= element_count(buffer.shape));
  if (buffer.dtype != tensor.dtype || !fits || (tensor.strides.empty() && !given.is_dense())) {
    throw ContractError(fmt::format("'{}' must be dense {} {}, but is given {} {}", tensor.name,
                                    name_of(tensor.dtype), to_string(shape), name_of(buffer.dtype),
                                    to_string(given.shape)));
  }
}

/// Changes the poison in the gaps between the rows of a padded tensor.
void repoison_gaps(Buffer& buffer, const View& view) {
  Bytes data(buffer.data.size(), std::byte{kSecondPoison});
  view.for_each([&](std::int64_t, std::int64_t at) {
    store_bits(buffer.dtype, data.data(), at, load_bits(buffer.dtype, buffer.data.data(), at));
  });
  buffer.data = std::move(data);
}

}  // namespace

double Script::draw_scalar(const ScalarSpec& scalar, int attempt) {
  if (attempt == 0 && scalars_.contains(scalar.name))
    return round_to(scalar.dtype, scalars_[scalar.name]);
  Random random = Random(recipe_.seed).at(scalar.name).at(attempt);
  const std::int64_t options =
      std::ssize(scalar.favoured) + (scalar.range ? 1 + std::ssize(scalar.favoured) / 2 : 0);
  const std::int64_t option = attempt == 0 ? choose(options) : random.below(options);
  const double value = option < std::ssize(scalar.favoured)
                           ? scalar.favoured[option]
                           : random.uniform(scalar.range->first, scalar.range->second);
  return scalars_[scalar.name] = round_to(scalar.dtype, value);
}

Arguments Script::settle_arguments(const Contract& contract, const std::vector<Given>& given) {
  Arguments arguments;
  for (const SizeSpec& size : contract.spec().sizes) {
    const int inherited = recipe_.sizes.empty() ? -1 : contract_.find_size(size.name);
    const auto* number = find_given<double>(given, size.name);
    if (number == nullptr && inherited < 0)
      throw ContractError(
          fmt::format("a call of '{}' needs the size '{}'", contract.name(), size.name));
    arguments.sizes.push_back(number != nullptr ? std::llround(*number) : recipe_.sizes[inherited]);
  }
  for (int attempt = 0;; ++attempt) {
    arguments.scalars.clear();
    for (const ScalarSpec& scalar : contract.spec().scalars) {
      const auto* number = find_given<double>(given, scalar.name);
      arguments.scalars.push_back(number != nullptr ? round_to(scalar.dtype, *number)
                                                    : draw_scalar(scalar, attempt));
    }
    const std::string broken = contract.violation(arguments);
    if (broken.empty()) return arguments;
    if (attempt == 100) {
      throw ContractError(fmt::format("a call of '{}' at {} is invalid: {}", contract.name(),
                                      to_string(contract.named(arguments.sizes)), broken));
    }
  }
}

Pointer Script::make_tensor(const Invocation& invocation, int tensor) {
  const Contract& contract = *invocation.contract;
  const TensorSpec& spec = contract.tensor(tensor);
  const Sizes& sizes = invocation.call.arguments.sizes;
  const Shape storage = evaluate(spec.storage, sizes);
  if (std::ranges::any_of(storage, [](std::int64_t extent) { return extent < 0; })) {
    throw ContractError(fmt::format("'{}' has the shape {} at {}", spec.name, to_string(storage),
                                    to_string(invocation.contract->named(sizes))));
  }
  if (spec.optional && choose(3) == 2) return {};
  const int index = blank(spec.name, spec.dtype, storage).buffer;
  if (!spec.is_read() || case_.checks.launch_only) return {index};

  Buffer& filled = case_.buffers[index];
  filled.data = filled.contents();
  filled.poison.reset();
  const Random random = Random(recipe_.seed).at(filled.name);
  std::vector<int> reals = contract.value_tensors();
  std::erase_if(reals, [&](int i) { return !contract.tensor(i).is_real_input(); });
  const auto fill = [&](int i, Random from) {
    generate_values(contract.tensor(i), recipe_, sizes, from,
                    std::ranges::find(reals, i) - reals.begin(), std::ssize(reals),
                    contract.view(invocation.call, i), filled);
  };
  fill(tensor, random);
  for (int k = 0; const TensorSpec& field : contract.spec().fields) {
    if (field.records == tensor) fill(~k, random.at(field.name));
    ++k;
  }
  return {index};
}

Invocation Script::draft(std::string_view op, const std::vector<Given>& given) {
  const Contract& contract = contract_.related(op);
  for (const Given& one : given) {
    if (contract.find_size(one.name) < 0 && contract.find_scalar(one.name) < 0 &&
        contract.find_tensor(one.name) < 0) {
      throw ContractError(fmt::format("'{}' has no argument '{}'", op, one.name));
    }
  }
  const auto& tensors = contract.spec().tensors;
  Invocation invocation{
      &contract,
      {contract.name(), settle_arguments(contract, given), std::vector<Pointer>(tensors.size())}};
  invocation.call.declared_by = &contract;
  const Sizes& sizes = invocation.call.arguments.sizes;
  std::vector<bool> generated(tensors.size());
  for (int i = 0; i < std::ssize(tensors); ++i) {
    const View layout = contract.view(invocation.call, i);
    if (layout.count() != 0 &&
        layout.position(layout.count() - 1) >= element_count(evaluate(tensors[i].storage, sizes))) {
      throw ContractError(
          fmt::format("the rows of '{}' overlap at {}: constrain its stride with .at_least(...)",
                      tensors[i].name, to_string(contract.named(sizes))));
    }
    Pointer& pointer = invocation.call.pointers[i];
    if (const auto* view = find_given<View>(given, tensors[i].name)) {
      if (!view->is_null()) check_fit(tensors[i], *view, buffer(*view), sizes);
      pointer = {view->buffer, view->offset};
    } else {
      pointer = make_tensor(invocation, i);
      generated[i] = pointer.buffer >= 0 && tensors[i].is_read();
    }
  }
  if (contract.spec().prepare && !case_.checks.launch_only) {
    Draft inputs(*this, invocation, std::move(generated),
                 Random(recipe_.seed).at(op).at(names_used_[tensors[0].name]));
    contract.spec().prepare(inputs);
  }
  return invocation;
}

Invocation Script::twin(const Invocation& original) {
  Invocation copy = original;
  copy.call.workspace_poison = kSecondPoison;
  std::map<int, int> clones;
  for (int i = 0; i < std::ssize(copy.call.pointers); ++i) {
    const View view = original.contract->view(original.call, i);
    if (view.is_null()) continue;
    if (!clones.contains(view.buffer)) clones[view.buffer] = clone(view).buffer;
    Buffer& cloned = case_.buffers[copy.call.pointers[i].buffer = clones[view.buffer]];
    if (cloned.poison) {
      cloned.poison = kSecondPoison;
    } else if (!original.contract->spec().tensors[i].strides.empty()) {
      repoison_gaps(cloned, view);
    }
  }
  return copy;
}

Invocation Script::vary(const Invocation& original, std::vector<Given> given) {
  // The first mention of a name counts, so what is given stands before what is kept.
  const Contract::Spec& spec = original.contract->spec();
  for (std::size_t i = 0; i < spec.sizes.size(); ++i)
    given.emplace_back(spec.sizes[i].name, original.call.arguments.sizes[i]);
  for (std::size_t i = 0; i < spec.scalars.size(); ++i)
    given.emplace_back(spec.scalars[i].name, original.call.arguments.scalars[i]);
  for (const TensorSpec& tensor : spec.tensors) {
    if (tensor.is_read() || original[tensor.name].is_null())
      given.emplace_back(tensor.name, original[tensor.name]);
  }
  return draft(spec.name, given);
}

}  // namespace warpcheck
