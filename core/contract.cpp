#include "warpcheck/contract.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {
namespace {

int index_of(const auto& specs, std::string_view name) {
  const auto found =
      std::ranges::find_if(specs, [&](const auto& spec) { return spec.name == name; });
  return found == specs.end() ? -1 : static_cast<int>(found - specs.begin());
}

bool is_identifier(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  });
}

/// Why no such tensor can be had at those sizes, or "".
std::string structure_violation(const TensorSpec& tensor, const Sizes& sizes) {
  const Domain& domain = tensor.domain;
  if (domain.structure == Domain::Structure::none) return "";
  const Shape shape = evaluate(tensor.shape, sizes);
  if (domain.structure == Domain::Structure::distinct &&
      element_count(shape) > (*domain.indexes)(sizes))
    return fmt::format("{} must have at most {} elements", tensor.name, domain.indexes->text());
  if (!domain.total) return "";
  const std::int64_t total = (*domain.total)(sizes),
                     parts =
                         shape.back() - (domain.structure == Domain::Structure::offsets ? 1 : 0);
  if (total > format_of(tensor.dtype).largest)
    return fmt::format("{} must fit in {}", domain.total->text(), name_of(tensor.dtype));
  return parts > 0 || (parts == 0 && total == 0)
             ? ""
             : fmt::format("{} must have a part to hold {}", tensor.name, domain.total->text());
}

}  // namespace

void Contract::claim_name(const std::string& name) const {
  if (!is_identifier(name)) {
    throw ContractError(
        fmt::format("the name '{}' must be letters, digits and underscores", printable(name)));
  }
  if (find_size(name) >= 0 || find_scalar(name) >= 0 || find_tensor(name) >= 0 ||
      index_of(spec_.fields, name) >= 0) {
    throw ContractError(fmt::format("'{}' is declared twice", name));
  }
}

Size Contract::size(std::string name) {
  claim_name(name);
  if (spec_.sizes.size() == 64) throw ContractError("a contract has at most 64 sizes");
  spec_.sizes.push_back({.name = std::move(name)});
  return {spec_.sizes.back(), static_cast<int>(spec_.sizes.size()) - 1};
}

Size Contract::parameter(std::string name) {
  Size added = size(std::move(name));
  spec_.sizes.back().is_parameter = true;
  return added;
}

Scalar Contract::scalar(std::string name) {
  claim_name(name);
  spec_.scalars.push_back({.name = std::move(name)});
  return {spec_.scalars.back(), static_cast<int>(spec_.scalars.size()) - 1};
}

DoubleScalar Contract::double_scalar(std::string name) {
  const Scalar added = scalar(std::move(name));
  spec_.scalars.back().dtype = DType::f64;
  return DoubleScalar(added);
}

TensorHandle Contract::add_tensor(std::string name, DType dtype, TensorSpec::Role role,
                                  std::vector<Extent> shape) {
  claim_name(name);
  if (shape.empty()) shape = {1};
  spec_.tensors.push_back({.name = std::move(name),
                           .dtype = dtype,
                           .role = role,
                           .shape = shape,
                           .storage = std::move(shape)});
  return {spec_.tensors.back(), static_cast<int>(spec_.tensors.size()) - 1};
}

TensorHandle Contract::add_field(const TensorHandle& records, std::string name, DType dtype,
                                 std::int64_t offset, std::int64_t count) {
  claim_name(name);
  TensorSpec& whole = records.spec();
  if (whole.dtype != DType::u8 || !whole.shape.back().is_constant() || records.index() < 0) {
    throw ContractError(fmt::format(
        "'{}' has fields, so it must hold bytes, with a constant last axis", whole.name));
  }
  const std::int64_t width = size_of(dtype), end = offset + bytes_for(dtype, count),
                     record_bytes = whole.shape.back()({});
  const auto overlaps = [&](const TensorSpec& other) {
    return other.records == records.index() && other.byte_offset < end &&
           offset - other.byte_offset <
               std::int64_t(bytes_for(other.dtype, other.shape.back()({})));
  };
  if (count < 1 || offset < 0 || end > record_bytes || offset % width != 0 ||
      record_bytes % width != 0 || std::ranges::any_of(spec_.fields, overlaps)) {
    throw ContractError(fmt::format(
        "the field '{}' must lie within a record of '{}', aligned and apart from the others", name,
        whole.name));
  }
  whole.holds_records = true;
  whole.alignment = std::max(whole.alignment, width);
  TensorSpec& added = spec_.fields.emplace_back(TensorSpec{.name = std::move(name),
                                                           .dtype = dtype,
                                                           .role = whole.role,
                                                           .shape = whole.shape,
                                                           .records = records.index(),
                                                           .byte_offset = offset});
  added.shape.back() = count;
  return {added, -static_cast<int>(spec_.fields.size())};
}

std::vector<int> Contract::value_tensors() const {
  std::vector<int> indices;
  for (int i = 0; i < std::ssize(spec_.tensors); ++i) {
    if (!spec_.tensors[i].holds_records) indices.push_back(i);
    for (int k = 0; k < std::ssize(spec_.fields); ++k) {
      if (spec_.fields[k].records == i) indices.push_back(~k);
    }
  }
  return indices;
}

std::int64_t detail::parts_in(const TensorSpec& offsets, const Sizes& sizes) {
  if (!offsets.on_host || offsets.domain.structure != Domain::Structure::offsets)
    throw ContractError(
        fmt::format("a list needs '{}' to be .offsets(...).on_host()", offsets.name));
  return offsets.shape.back()(sizes) - 1;
}

void Contract::require(std::string text, std::function<bool(const Arguments&)> holds) {
  spec_.requirements.push_back({std::move(text), std::move(holds)});
}

void Contract::gradient_of(std::vector<std::string> forward, std::string objective) {
  spec_.forward = std::move(forward);
  spec_.objective = std::move(objective);
}

void Contract::relation(std::string title, std::function<void(Script&)> write) {
  spec_.relations.push_back({std::move(title), std::move(write)});
}

void Contract::invariance(std::string title, std::function<void(Script&)> write) {
  spec_.invariances.push_back({std::move(title), std::move(write)});
}

void Contract::scenario(std::string title, std::function<void(Script&)> write) {
  spec_.scenarios.push_back({std::move(title), std::move(write)});
}

int Contract::find_size(std::string_view name) const { return index_of(spec_.sizes, name); }
int Contract::find_scalar(std::string_view name) const { return index_of(spec_.scalars, name); }
int Contract::find_tensor(std::string_view name) const { return index_of(spec_.tensors, name); }

std::string Contract::size_violation(const Sizes& sizes) const {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const SizeSpec& size = spec_.sizes[i];
    if (sizes[i] < size.least(sizes) || (sizes[i] < 0 && !size.is_parameter)) {
      return fmt::format("{} must be at least {}", size.name, size.least.text());
    }
    if (size.most && sizes[i] > (*size.most)(sizes)) {
      return fmt::format("{} must be at most {}", size.name, size.most->text());
    }
    const std::int64_t factor = size.multiple_of ? (*size.multiple_of)(sizes) : 1;
    if (factor > 0 && sizes[i] % factor != 0) {
      return fmt::format("{} must be a multiple of {}", size.name, size.multiple_of->text());
    }
    if (!size.only.empty() && !std::ranges::binary_search(size.only, sizes[i]))
      return fmt::format("{} must be one of {}", size.name, fmt::join(size.only, ", "));
  }
  return "";
}

std::string Contract::violation(const Arguments& arguments) const {
  if (std::string broken = size_violation(arguments.sizes); !broken.empty()) return broken;
  for (std::size_t i = 0; i < arguments.scalars.size(); ++i) {
    const auto& [name, favoured, range, valid, dtype] = spec_.scalars[i];
    const double value = arguments.scalars[i];
    if (valid && (std::isnan(value) || value < valid->first || value > valid->second)) {
      return fmt::format("{} must be in [{}, {}]", name, static_cast<float>(valid->first),
                         static_cast<float>(valid->second));
    }
  }
  for (const TensorSpec& tensor : spec_.tensors) {
    if (std::string broken = structure_violation(tensor, arguments.sizes); !broken.empty())
      return broken;
  }
  for (const Requirement& requirement : spec_.requirements) {
    if (!requirement.holds(arguments)) return requirement.text;
  }
  return "";
}

std::string Contract::violation(const Call& call) const {
  if (std::string broken = violation(call.arguments); !broken.empty()) return broken;
  for (std::size_t i = 0; i < call.pointers.size(); ++i) {
    const TensorSpec& tensor = spec_.tensors[i];
    if (call.pointers[i].buffer < 0 && !tensor.optional &&
        element_count(evaluate(tensor.storage, call.arguments.sizes)) != 0) {
      return fmt::format("{} must not be null", tensor.name);
    }
  }
  return "";
}

bool Contract::in_core(const Sizes& sizes) const {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const SizeSpec& size = spec_.sizes[i];
    const bool below = size.core_least > 0 && sizes[i] < size.core_least;
    if (below || sizes[i] > size.core_most || sizes[i] % size.core_multiple != 0) return false;
  }
  return true;
}

NamedSizes Contract::named(const Sizes& sizes) const {
  NamedSizes named;
  for (std::size_t i = 0; i < sizes.size(); ++i) named.emplace_back(spec_.sizes[i].name, sizes[i]);
  return named;
}

View Contract::view(const Call& call, int tensor) const {
  const TensorSpec& spec = this->tensor(tensor);
  if (tensor < 0) {
    // Positions count elements of the field's type.
    const int bits = traits_of(spec.dtype).bits;
    View field = view(call, spec.records);
    field.offset = (field.offset + spec.byte_offset) * 8 / bits;
    for (std::int64_t& stride : field.strides) stride = stride * 8 / bits;
    field.shape.back() = spec.shape.back()({});
    field.strides.back() = 1;
    return field;
  }
  const Pointer pointer = call.pointers[tensor];
  View view =
      View::dense(pointer.buffer, evaluate(spec.shape, call.arguments.sizes), pointer.offset);
  if (!spec.strides.empty()) view.strides = evaluate(spec.strides, call.arguments.sizes);
  return view;
}

std::int64_t Contract::elements(const Sizes& sizes) const {
  std::int64_t total = 0;
  for (const TensorSpec& tensor : spec_.tensors) {
    total = std::min(total + element_count(evaluate(tensor.storage, sizes)), kUnbounded / 4);
  }
  return total;
}

std::int64_t Contract::cost(const Sizes& sizes) const {
  // An empty tensor still costs a loop over its other axes.
  Sizes filled = sizes;
  for (std::int64_t& size : filled) size = std::max<std::int64_t>(size, 1);
  if (spec_.hosted) return spec_.hosted->cost(filled);
  // A multiplication costs far less than an element, which is generated, copied and judged.
  return elements(filled) + (spec_.work ? (*spec_.work)(filled) / 8 : 0);
}

double Contract::traffic(const Sizes& sizes) const {
  if (spec_.timed.bytes) return static_cast<double>((*spec_.timed.bytes)(sizes));
  double bytes = 0;
  for (const TensorSpec& tensor : spec_.tensors) {
    const double passes = tensor.role == TensorSpec::Role::inout ? 2 : 1;
    bytes += passes * bytes_for(tensor.dtype, element_count(evaluate(tensor.shape, sizes)));
  }
  return bytes;
}

Arithmetic Contract::legal_arithmetic() const {
  Arithmetic rules;
  const bool gives_f64 = std::ranges::any_of(spec_.tensors, [](const TensorSpec& tensor) {
    return tensor.is_written() && tensor.dtype == DType::f64;
  });
  // Twice the roundoff: the reference itself is then no more precise than the kernel.
  if (gives_f64) rules = {53, 0x1p-52, DBL_MIN, DBL_MAX};
  // Of several types for products, the one with the fewest digits counts.
  const std::set<Precision> declared(spec_.precisions.begin(), spec_.precisions.end());
  for (const Precision precision : declared) rules = allowing(rules, precision);
  rules.rounds = arithmetic().rounds;
  return rules;
}

}  // namespace warpcheck
