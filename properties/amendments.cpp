#include "properties/amendments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "generate/sizes.hpp"

namespace warpcheck::properties {
namespace {

using Groups = std::vector<std::vector<Amendment>>;

/// A backward pass shares tensors with its forward pass, so it goes to each that has the name.
Amendment of_tensor(const TensorSpec& tensor, std::string words, const std::string& method,
                    std::function<void(TensorSpec&)> change) {
  return {tensor.name + "." + method.substr(0, method.find('(')), std::move(words),
          fmt::format("{}.{};", tensor.name, method),
          [name = tensor.name, role = tensor.role, change = std::move(change)](Contract& op) {
            for (const int index : op.value_tensors()) {
              const int records = op.tensor(index).records;
              for (const int one : {index, records < 0 ? index : records}) {
                if (op.tensor(one).name == name && op.tensor(one).role == role)
                  change(op.tensor_at(one).spec());
              }
            }
          }};
}

void add_alignments(const Contract& contract, const Attempt& failing, Groups& groups) {
  const Call& call = failing.test.main_call();
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    const TensorSpec& tensor = contract.tensor(i);
    if (call.pointers[i].buffer < 0 || (contract.spec().hosted && !tensor.is_read())) continue;
    const Buffer& buffer = failing.test.buffers[call.pointers[i].buffer];
    const std::int64_t skew = buffer.placement == Buffer::Placement::against_end
                                  ? buffer.byte_count() + buffer.misalignment
                                  : buffer.misalignment;
    std::vector<Amendment>& group = groups.emplace_back();
    for (std::int64_t bytes = 2; bytes <= 128; bytes *= 2) {
      if (skew % bytes == 0) continue;
      group.push_back(of_tensor(tensor,
                                fmt::format("if {} is aligned to {} bytes", tensor.name, bytes),
                                fmt::format("aligned({})", bytes),
                                [bytes](TensorSpec& spec) { spec.alignment = bytes; }));
    }
  }
}

Amendment of_size(const SizeSpec& size, const std::string& words, const std::string& method,
                  std::int64_t value, Size (Size::*constrain)(const Extent&) const) {
  return {size.name + "." + method, fmt::format("if {} is {}", size.name, words),
          fmt::format("{}.{}({});", size.name, method, value),
          [name = size.name, value, constrain](Contract& op) {
            if (op.find_size(name) >= 0) (op.size_at(op.find_size(name)).*constrain)(value);
          },
          true};
}

Amendment together(std::string subject, std::string words, const std::vector<Amendment>& parts) {
  Amendment all{std::move(subject), std::move(words), "", [parts](Contract& op) {
                  for (const Amendment& one : parts) one.apply(op);
                }};
  for (const Amendment& one : parts) all.line += (all.line.empty() ? "" : " ") + one.line;
  all.parts = parts;
  return all;
}

void add_non_empty(const Contract& contract, const Sizes& sizes, Groups& groups) {
  std::vector<Amendment> each;
  bool has_empty = false;
  for (const int axis : generate::axes_of(contract)) {
    const SizeSpec& size = contract.spec().sizes[axis];
    if (!size.least.is_constant() || size.least({}) > 0) continue;
    has_empty |= sizes[axis] == 0;
    each.push_back(of_size(size, "not 0", "at_least", 1, &Size::at_least));
  }
  if (has_empty) groups.push_back({together("empty", "if no size is 0", each)});
}

/// A launch's limit, which shrinking has found to the element.
void add_limits(const Contract& contract, const Sizes& sizes, Groups& groups) {
  constexpr std::int64_t kLeastLimit = 32;
  for (const int axis : generate::axes_of(contract)) {
    const SizeSpec& size = contract.spec().sizes[axis];
    const std::int64_t most =
        sizes[axis] - std::max<std::int64_t>(size.multiple_of.value_or(1)(sizes), 1);
    if (most >= kLeastLimit && (!size.most || size.most->is_constant()))
      groups.push_back(
          {of_size(size, fmt::format("at most {}", most), "at_most", most, &Size::at_most)});
  }
}

void add_multiples(const Contract& contract, const Sizes& sizes, Groups& groups) {
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const SizeSpec& size = contract.spec().sizes[i];
    const Extent declared = size.multiple_of.value_or(1);
    const bool is_a_stride =
        std::ranges::any_of(contract.spec().tensors, [&](const TensorSpec& tensor) {
          return std::ranges::any_of(tensor.strides,
                                     [&](const Extent& stride) { return stride.uses(i); });
        });
    if ((size.is_parameter && !is_a_stride) || !declared.is_constant()) continue;
    std::vector<Amendment>& group = groups.emplace_back();
    for (std::int64_t factor = 2; factor <= 1024; factor *= 2) {
      if (sizes[i] % factor != 0 && factor % std::max<std::int64_t>(declared({}), 1) == 0)
        group.push_back(of_size(size, fmt::format("a multiple of {}", factor), "multiple_of",
                                factor, &Size::multiple_of));
    }
  }
}

void add_finite_inputs(const Contract& contract, const Attempt& failing, Groups& groups) {
  std::vector<Amendment> each;
  bool any = false;
  for (const int i : contract.value_tensors()) {
    const TensorSpec& tensor = contract.tensor(i);
    const View view = contract.view(failing.test.main_call(), i);
    if (!tensor.is_real_input() || tensor.domain.finite) continue;
    each.push_back(of_tensor(tensor, fmt::format("if {} is finite", tensor.name), "finite()",
                             [](TensorSpec& spec) { spec.domain.finite = true; }));
    if (view.is_null() || failing.test.buffers[view.buffer].poison) continue;
    view.for_each([&](std::int64_t, std::int64_t at) {
      any |= !std::isfinite(
          load_real(tensor.dtype, failing.test.buffers[view.buffer].data.data(), at));
    });
  }
  if (any) groups.push_back({together("finite", "if inputs are finite", each)});
}

void add_freedoms(const Contract& contract, const Attempt& failing, Groups& groups) {
  const Failure::Kind kind = failing.verdict.failure.kind;
  // Such a contract has itself promised the bits.
  const bool is_invariance = failing.test.property == "invariance";
  for (const TensorSpec& tensor : contract.spec().tensors) {
    const auto offer = [&](bool applies, std::string_view words, const char* method,
                           void (*change)(TensorSpec&)) {
      if (applies && tensor.is_written())
        groups.push_back(
            {of_tensor(tensor, fmt::format("if {} {}", tensor.name, words), method, change)});
    };
    const bool is_converted = kind == Failure::Kind::value && is_narrow(tensor.dtype);
    offer(kind == Failure::Kind::order && tensor.ranks, "may give ties in any order", "unstable()",
          [](TensorSpec& spec) { spec.unstable = true; });
    offer(kind == Failure::Kind::claim && !is_invariance, "may differ between runs",
          "nondeterministic()", [](TensorSpec& spec) { spec.nondeterministic = true; });
    offer(is_converted, "saturates", "saturates()",
          [](TensorSpec& spec) { spec.conversion.saturates = true; });
    offer(is_converted, "is truncated", "rounds(Rounding::toward_zero)",
          [](TensorSpec& spec) { spec.conversion.rounding = Rounding::toward_zero; });
    offer(is_converted, "may round either way", "rounds(Rounding::stochastic)",
          [](TensorSpec& spec) { spec.conversion.rounding = Rounding::stochastic; });
  }
}

bool is_within_an_eighth(const Failure& failure) {
  if (!failure.worst || !is_real(failure.worst->dtype)) return false;
  const double expected = std::get<double>(failure.worst->expected.value);
  return std::abs(std::get<double>(failure.worst->got.value) - expected) <= std::abs(expected) / 8;
}

void add_precisions(const Contract& contract, const Failure& failure, Groups& groups) {
  const auto allowing = [](const char* subject, Precision precision, std::string_view name,
                           std::string_view words) {
    return Amendment{subject,
                     fmt::format("with {}", words),
                     fmt::format("op.precision(Precision::{});", name),
                     [precision](Contract& op) { op.precision(precision); },
                     false,
                     precision == Precision::one_pass_variance};
  };
  using enum Precision;
  groups.push_back({allowing("float32", float32, "float32", "float32 arithmetic")});
  groups.push_back({allowing("fast_math", fast_math, "fast_math", "fast math")});
  groups.push_back(
      {allowing("variance", one_pass_variance, "one_pass_variance", "a one-pass variance")});
  groups.push_back({allowing("products", tf32_products, "tf32_products", "TF32 products"),
                    allowing("products", f16_products, "f16_products", "f16 products"),
                    allowing("products", bf16_products, "bf16_products", "bf16 products")});
  const auto has = [&](DType type) {
    return std::ranges::any_of(contract.spec().tensors,
                               [&](const TensorSpec& tensor) { return tensor.dtype == type; });
  };
  if (has(DType::f16)) groups.back().pop_back();
  if (has(DType::f8e4m3) || has(DType::f8e5m2))
    groups.push_back(
        {allowing("sums", fp8_accumulator, "fp8_accumulator", "Hopper's fp8 accumulator")});
  // A narrow accumulator excuses so much that it is offered only where the results are as narrow,
  // and nearly right.
  if (!is_within_an_eighth(failure)) return;
  const auto gives = [&](DType type) {
    return std::ranges::any_of(contract.spec().tensors, [&](const TensorSpec& tensor) {
      return tensor.role == TensorSpec::Role::output && tensor.dtype == type;
    });
  };
  if (gives(DType::f16))
    groups.push_back({allowing("sums", f16_accumulator, "f16_accumulator", "an f16 accumulator")});
  if (gives(DType::bf16))
    groups.push_back(
        {allowing("sums", bf16_accumulator, "bf16_accumulator", "a bf16 accumulator")});
}

}  // namespace

Groups amendments_for(const Contract& contract, const Attempt& failing) {
  const Failure::Kind kind = failing.verdict.failure.kind;
  Groups groups;
  if (failing.test.main_call().op != contract.name()) return groups;
  const Sizes& sizes = failing.test.main_call().arguments.sizes;
  add_non_empty(contract, sizes, groups);
  // Nothing else could keep a size from being 0.
  if (!groups.empty() && is_a_refusal(kind)) return groups;
  if (is_a_refusal(kind)) add_limits(contract, sizes, groups);
  if (failing.test.checks.launch_only) return groups;
  add_alignments(contract, failing, groups);
  add_finite_inputs(contract, failing, groups);
  if (kind == Failure::Kind::value || kind == Failure::Kind::gradient)
    add_precisions(contract, failing.verdict.failure, groups);
  add_freedoms(contract, failing, groups);
  add_multiples(contract, sizes, groups);
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  return groups;
}

}  // namespace warpcheck::properties
