#include "properties/amendments.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace warpcheck::properties {
namespace {

using Groups = std::vector<std::vector<Amendment>>;

/// A backward pass shares tensors with its forward pass, so it goes to each that has the name.
Amendment of_tensor(const TensorSpec& tensor, std::string words, const std::string& method,
                    std::function<void(TensorSpec&)> change) {
  return {tensor.name + "." + method.substr(0, method.find('(')), std::move(words),
          fmt::format("{}.{};", tensor.name, method),
          [name = tensor.name, role = tensor.role, change = std::move(change)](Contract& op) {
            const int index = op.find_tensor(name);
            if (index >= 0 && op.tensor(index).role == role) change(op.tensor_at(index).spec());
          }};
}

void add_alignments(const Contract& contract, const Attempt& failing, Groups& groups) {
  const Call& call = failing.test.main_call();
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    if (call.pointers[i].buffer < 0) continue;
    const TensorSpec& tensor = contract.tensor(i);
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

void add_multiples(const Contract& contract, const Attempt& failing, Groups& groups) {
  for (int i = 0; const SizeSpec& size : contract.spec().sizes) {
    const std::int64_t value = failing.test.main_call().arguments.sizes[i++];
    const Extent declared = size.multiple_of.value_or(1);
    if (size.is_parameter || !declared.is_constant()) continue;
    const auto constraining = [&](std::string words, const std::string& method, auto change) {
      return Amendment{size.name + "." + method.substr(0, method.find('(')), std::move(words),
                       fmt::format("{}.{};", size.name, method),
                       [name = size.name, change](Contract& op) {
                         if (op.find_size(name) >= 0) change(op.size_at(op.find_size(name)));
                       },
                       true};
    };
    if (value == 0) {
      groups.push_back({constraining(fmt::format("if {} is not 0", size.name), "at_least(1)",
                                     [](const Size& one) { one.at_least(1); })});
    }
    std::vector<Amendment>& group = groups.emplace_back();
    for (std::int64_t factor = 2; factor <= 128; factor *= 2) {
      if (value % factor == 0 || factor % std::max<std::int64_t>(declared({}), 1) != 0) continue;
      group.push_back(constraining(fmt::format("if {} is a multiple of {}", size.name, factor),
                                   fmt::format("multiple_of({})", factor),
                                   [factor](const Size& one) { one.multiple_of(factor); }));
    }
  }
}

void add_finite_inputs(const Contract& contract, const Attempt& failing, Groups& groups) {
  const Call& call = failing.test.main_call();
  std::vector<Amendment> each;
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    const TensorSpec& tensor = contract.tensor(i);
    const View view = contract.view(call, i);
    if (!tensor.is_real_input() || view.is_null() || failing.test.buffers[view.buffer].poison)
      continue;
    bool finite = true;
    view.for_each([&](std::int64_t, std::int64_t at) {
      finite &=
          std::isfinite(load_real(tensor.dtype, failing.test.buffers[view.buffer].data.data(), at));
    });
    if (finite) continue;
    each.push_back(of_tensor(tensor, fmt::format("if {} is finite", tensor.name), "finite()",
                             [](TensorSpec& spec) { spec.domain.finite = true; }));
    groups.push_back({each.back()});
  }
  if (each.size() < 2) return;
  Amendment all{"finite", "if inputs are finite", "", [each](Contract& op) {
                  for (const Amendment& one : each) one.apply(op);
                }};
  for (const Amendment& one : each) all.line += (all.line.empty() ? "" : " ") + one.line;
  groups.push_back({std::move(all)});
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
  if (failing.test.main_call().op != contract.name() || failing.test.checks.launch_only)
    return groups;
  add_alignments(contract, failing, groups);
  add_finite_inputs(contract, failing, groups);
  if (kind == Failure::Kind::value || kind == Failure::Kind::gradient)
    add_precisions(contract, failing.verdict.failure, groups);
  add_freedoms(contract, failing, groups);
  add_multiples(contract, failing, groups);
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  return groups;
}

}  // namespace warpcheck::properties
