// The mistakes that show in a contract before anything runs.

#include "core/mistakes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace warpcheck {
namespace {

template <typename... Parts>
void insist(bool holds, fmt::format_string<Parts...> mistake, Parts&&... parts) {
  if (!holds) throw ContractError(fmt::format(mistake, std::forward<Parts>(parts)...));
}

bool is_sliced(const Contract::Spec& spec, const Extent& extent) {
  for (int i = 0; i < std::ssize(spec.sizes); ++i) {
    if (extent.uses(i) && spec.sizes[i].slicing != SizeSpec::Slicing::none) return true;
  }
  return false;
}

void validate_structure(const Contract::Spec& spec, const TensorSpec& tensor) {
  const Domain& domain = tensor.domain;
  if (domain.structure == Domain::Structure::none) return;
  insist(!is_real(tensor.dtype) && tensor.is_read() && tensor.records < 0,
         "the elements of '{}' depend on each other, so it must be an integer input", tensor.name);
  const bool is_distinct = domain.structure == Domain::Structure::distinct;
  insist(is_distinct == domain.indexes.has_value(),
         "'{}' takes .indexes(...) if it is distinct, and no other structure does", tensor.name);
  // A huge case repeats slices, which would break the structure.
  const auto is_cut = [&](const Extent& extent) { return is_sliced(spec, extent); };
  insist(!is_cut(tensor.shape.back()) && !is_cut(domain.total.value_or(0)) &&
             !(is_distinct && std::ranges::any_of(tensor.shape, is_cut)),
         "the elements of '{}' depend on each other along a size that is declared independent",
         tensor.name);
}

void validate_freedoms(const Contract::Spec& spec, const TensorSpec& tensor) {
  insist(!tensor.unstable || tensor.ranks, "'{}' is unstable, so it needs .ranks()", tensor.name);
  insist(!tensor.partly_written || (!tensor.is_read() && tensor.may_be < 0 && !tensor.ranks),
         "'{}' is partly written, so it must be a plain output", tensor.name);
  insist(tensor.conversion == Conversion{} || tensor.is_written(),
         "'{}' rounds or saturates, so it must be an output", tensor.name);
  insist(!tensor.on_host ||
             (!tensor.is_written() &&
              std::ranges::none_of(tensor.shape,
                                   [&](const Extent& axis) { return is_sliced(spec, axis); })),
         "'{}' is on the host, so it must be an input with no independent size", tensor.name);
  if (const std::optional<Tolerance>& allowed = tensor.tolerance) {
    insist(is_real(tensor.dtype) && tensor.is_written() && !allowed->reason.empty() &&
               allowed->relative >= 0 && allowed->absolute >= 0 &&
               std::isfinite(allowed->relative + allowed->absolute),
           "a tolerance on '{}' needs a real output, finite amounts of 0 or more, and a reason",
           tensor.name);
  }
  const bool has_layout = !tensor.strides.empty() || tensor.alignment != 0 || tensor.optional ||
                          tensor.may_be >= 0 || tensor.on_host;
  insist(tensor.records < 0 ||
             !(has_layout || tensor.nondeterministic || tensor.partly_written || tensor.ranks),
         "the field '{}' takes only values and conversions: declare the rest on its records",
         tensor.name);
  insist(!is_packed(tensor.dtype) || !is_sliced(spec, tensor.shape.back()),
         "the last axis of '{}' cannot be independent: two elements share a byte", tensor.name);
}

void validate_tensor(const Contract::Spec& spec, const TensorSpec& tensor) {
  const Domain& domain = tensor.domain;
  insist(domain.least <= domain.most &&
             (!domain.ordinary || domain.ordinary->first <= domain.ordinary->second),
         "tensor '{}' has an empty range of values", tensor.name);
  insist(!domain.magnitudes || (0 < domain.magnitudes->first &&
                                domain.magnitudes->first <= domain.magnitudes->second),
         "the magnitudes of '{}' must be positive, smallest first", tensor.name);
  insist(!domain.indexes || !is_real(tensor.dtype), "'{}' indexes a size, so it must hold integers",
         tensor.name);
  insist(!tensor.ranks || (!is_real(tensor.dtype) && tensor.is_written()),
         "'{}' ranks keys, so it must be an integer output", tensor.name);
  insist(tensor.alignment == 0 ||
             (std::has_single_bit<std::uint64_t>(tensor.alignment) && tensor.alignment <= 256),
         "the alignment of '{}' must be a power of two up to 256", tensor.name);
  validate_structure(spec, tensor);
  validate_freedoms(spec, tensor);
  if (tensor.may_be < 0) return;
  const TensorSpec& input = spec.tensors.at(tensor.may_be);
  insist(tensor.role == TensorSpec::Role::output && input.role == TensorSpec::Role::input &&
             tensor.dtype == input.dtype && tensor.storage == input.storage,
         "'{}' may be '{}' only if it is an output of that input's type and shape", tensor.name,
         input.name);
}

void validate_kernel(const KernelCall& kernel) {
  for (const std::vector<Extent>* axes : {&kernel.grid, &kernel.block})
    insist(!axes->empty() && axes->size() <= 3, "its kernel's grid and block need 1 to 3 axes");
  for (const KernelArgument& argument : kernel.arguments) {
    if (const auto* tensor = std::get_if<TensorHandle>(&argument.value))
      insist(tensor->index() >= 0 && !tensor->spec().on_host,
             "its kernel cannot take '{}', which is a field or on the host", tensor->spec().name);
  }
}

void validate_slicing(const Contract::Spec& spec, int size) {
  for (const TensorSpec& tensor : spec.tensors) {
    const auto uses =
        std::ranges::count_if(tensor.storage, [&](const Extent& axis) { return axis.uses(size); });
    const auto is =
        std::ranges::count_if(tensor.storage, [&](const Extent& axis) { return axis.is(size); });
    insist(uses == is && is <= 1, "'{}' cannot be independent: it is not one whole axis of '{}'",
           spec.sizes[size].name, tensor.name);
  }
}

}  // namespace

void validate_gradient(const Contract& backward, const std::vector<const Contract*>& all) {
  std::vector<const Contract*> chain;
  for (const std::string& name : backward.spec().forward) {
    const auto found = std::ranges::find(all, name, &Contract::name);
    insist(found != all.end(), "it is the gradient of '{}', which is not declared", name);
    insist((*found)->has_reference(), "it is the gradient of '{}', which has no reference", name);
    chain.push_back(*found);
  }
  const auto chain_has = [&](std::string_view name, bool written) {
    return std::ranges::any_of(chain, [&](const Contract* forward) {
      const int index = forward->find_tensor(name);
      return index >= 0 && forward->spec().tensors[index].is_written() == written;
    });
  };
  bool has_upstream = chain_has(backward.spec().objective, true);
  for (const TensorSpec& tensor : backward.spec().tensors) {
    const std::string_view subject =
        tensor.name.starts_with("d_") ? std::string_view(tensor.name).substr(2) : "";
    has_upstream |= tensor.is_read() && chain_has(subject, true);
    insist(!tensor.is_written() || chain_has(subject, false),
           "its output '{}' must be named d_X, for an input X of the forward pass", tensor.name);
  }
  insist(has_upstream,
         "it needs an input d_Y, for an output Y of the forward pass, or an objective");
}

void validate(const Contract& contract) {
  const Contract::Spec& spec = contract.spec();
  insist(std::ranges::any_of(spec.tensors, &TensorSpec::is_written), "it has no output");
  insist(contract.has_reference() || !spec.forward.empty(),
         "it needs op.reference(...) or op.gradient_of(...)");
  for (const TensorSpec& tensor : spec.tensors) validate_tensor(spec, tensor);
  for (const TensorSpec& field : spec.fields) validate_tensor(spec, field);
  if (spec.kernel) validate_kernel(*spec.kernel);
  for (int i = 0; i < std::ssize(spec.sizes); ++i) {
    const SizeSpec& size = spec.sizes[i];
    const bool fixed_range = size.most && size.most->is_constant() && size.least.is_constant();
    insist(!fixed_range || size.least({}) <= (*size.most)({}),
           "no value of '{}' meets its constraints", size.name);
    if (size.slicing != SizeSpec::Slicing::none) validate_slicing(spec, i);
  }
  for (const ScalarSpec& scalar : spec.scalars) {
    insist(scalar.range || !scalar.favoured.empty(),
           "scalar '{}' needs .values(...) or .favour(...)", scalar.name);
  }
  for (const Sizes& sizes : spec.production) {
    insist(sizes.size() == spec.sizes.size(), "a production shape needs all {} sizes",
           spec.sizes.size());
    const std::string broken = contract.size_violation(sizes);
    insist(broken.empty(), "in a production shape, {}", broken);
  }
}

}  // namespace warpcheck
