// The property `limits`: empty, invalid and large sizes.

#include <fmt/core.h>

#include <cfloat>

#include "generate/sizes.hpp"
#include "properties/huge.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::properties {
namespace {

void add_empty_cases(const Subject& subject, Plan& plan) {
  const Contract& contract = subject.contract;
  const auto with_null_for_empty = [](Script& script) {
    Invocation call = script.draft(script.contract().name());
    for (int i = 0; i < std::ssize(call.call.pointers); ++i) {
      const int buffer = call.call.pointers[i].buffer;
      if (buffer >= 0 && script.draft_case().buffers[buffer].byte_count() == 0)
        call.call.pointers[i] = {};
    }
    script.run(call);
  };
  std::vector<std::optional<Sizes>> shapes{generate::uniform_sizes(contract, 0, false)};
  for (int i = 0; i < std::ssize(contract.spec().sizes); ++i) {
    if (contract.spec().sizes[i].is_parameter) continue;
    if (const std::optional<Sizes> sizes = generate::uniform_sizes(contract, 3, true))
      shapes.push_back(generate::emptied(contract, *sizes, i));
  }
  for (const std::optional<Sizes>& sizes : shapes) {
    if (!sizes) continue;
    plan.fixed.push_back(subject.trial(
        subject.recipe_at(*sizes), "the least sizes", [](Script& script) { script.call(); }, true));
    if (contract.spec().hosted) continue;
    plan.fixed.push_back(subject.trial(subject.recipe_at(*sizes), "null for each empty tensor",
                                       with_null_for_empty, true));
  }
}

/// Ways to spoil a valid call. Those that leave it valid are dropped.
std::vector<Call> spoiled_calls(const Contract& contract, const Call& valid) {
  std::vector<Call> calls;
  const auto offer = [&](auto spoil) {
    Call call = valid;
    spoil(call);
    if (!contract.violation(call).empty() && std::ranges::count(calls, call) == 0)
      calls.push_back(std::move(call));
  };
  const Sizes& sizes = valid.arguments.sizes;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const SizeSpec& spec = contract.spec().sizes[i];
    // The second would pass for the valid value in a launcher that narrows to 32 bits first.
    Sizes values{-1, sizes[i] - (std::int64_t{1} << 32), spec.least(sizes) - 1, sizes[i] + 1,
                 spec.most ? (*spec.most)(sizes) + 1 : 0};
    if (spec.is_parameter) values.insert(values.end(), sizes.begin(), sizes.end());
    for (const std::int64_t value : values)
      offer([&](Call& call) { call.arguments.sizes[i] = value; });
  }
  const std::vector<double>& scalars = valid.arguments.scalars;
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j)
      offer([&](Call& call) { std::swap(call.arguments.scalars[i], call.arguments.scalars[j]); });
    const auto& range = contract.spec().scalars[i].valid;
    if (!range) continue;
    const auto least = static_cast<float>(range->first), most = static_cast<float>(range->second);
    // Not a subnormal: that may be flushed to a valid zero.
    const float below = least == 0 ? -FLT_MIN : std::nextafter(least, -INFINITY),
                above = most == 0 ? FLT_MIN : std::nextafter(most, INFINITY);
    for (const double value : {double{below}, double{above}, double{NAN}})
      offer([&](Call& call) { call.arguments.scalars[i] = value; });
  }
  for (std::size_t i = 0; i < valid.pointers.size(); ++i)
    offer([&](Call& call) { call.pointers[i] = {}; });
  return calls;
}

void add_invalid_cases(const Subject& subject, Plan& plan) {
  const Contract& contract = subject.contract;
  const std::optional<Sizes> sizes = generate::uniform_sizes(contract, 3, true);
  if (!sizes) return;
  const Recipe recipe = subject.recipe_at(*sizes);
  const Case valid =
      subject.trial(recipe, "", [](Script& script) { script.call(); }, false).build(recipe);
  for (const Call& spoiled : spoiled_calls(contract, valid.main_call())) {
    plan.fixed.push_back(subject.trial(
        recipe, "an invalid call",
        [spoiled](Script& script) { script.run({script.draft(spoiled.op).contract, spoiled}); },
        false));
  }
}

void write_launches(Script& script) {
  script.draft_case().checks.launch_only = true;
  script.call();
}

/// One size at `value`, beside the least of the others.
std::optional<Sizes> alone(const Contract& contract, int size, std::int64_t value,
                           std::int64_t (Contract::*measure)(const Sizes&) const = &Contract::cost,
                           std::int64_t most = std::int64_t{1} << 21) {
  for (const bool in_core : {true, false}) {
    std::optional<Sizes> sizes = generate::uniform_sizes(contract, 1, in_core, size, value);
    if (sizes && (contract.*measure)(*sizes) <= most) return sizes;
  }
  return std::nullopt;
}

/// The least value of a size at which a launch would ask for more shared memory than a kernel has
/// by default, if it went on growing as it does below that. A launcher may well change course
/// there.
std::optional<std::int64_t> shared_memory_limit(const Subject& subject, int size,
                                                device::Device& device) {
  constexpr std::int64_t kDefaultShared = 48 << 10;
  std::optional<std::int64_t> limit;
  std::int64_t last_value = 0, last_bytes = 0;
  for (std::int64_t value = 16; value <= kDefaultShared; value *= 2) {
    const std::optional<Sizes> sizes = alone(subject.contract, size, value);
    if (!sizes) break;
    const Trial launches = subject.trial(subject.recipe_at(*sizes), "", write_launches, false);
    const auto bytes =
        static_cast<std::int64_t>(device.run(launches.build(launches.recipe)).most_shared_bytes);
    const std::int64_t step = (*sizes)[size] - last_value;
    if (last_value != 0 && bytes > last_bytes && step > 0)
      limit = last_value + (kDefaultShared - last_bytes) * step / (bytes - last_bytes) + 1;
    if (bytes > kDefaultShared) break;
    last_value = (*sizes)[size];
    last_bytes = bytes;
  }
  return limit;
}

void add_large_cases(const Subject& subject, Plan& plan) {
  const Contract& contract = subject.contract;
  for (const int size : generate::axes_of(contract)) {
    // Past 48 KB of floats, and past a grid's second and third dimensions.
    for (const std::int64_t value : {16'385, 65'537}) {
      const std::optional<Sizes> sizes = alone(contract, size, value);
      if (!sizes) continue;
      // The bound of a long dense sum would let a dropped term pass.
      Recipe recipe = subject.recipe_at(*sizes);
      recipe.values = value < 65'536 ? ValueClass::sparse : ValueClass::exact;
      const bool is_quick = value > 65'536 || !subject.device.is_emulated();
      if (is_quick || subject.settings.profile.thorough) {
        (is_quick ? plan.fixed : plan.further_fixed)
            .push_back(subject.trial(recipe, "one large size", write_unmasked_call, true));
      }
    }
  }
}

/// The emulator can hold a launch to the hardware's limits without running it, at any size.
void add_launch_cases(const Subject& subject, Plan& plan) {
  const Contract& contract = subject.contract;
  for (const int size : generate::axes_of(contract)) {
    for (const std::int64_t value : {16'385, 65'537, (1 << 22) + 1, (1 << 28) + 1}) {
      if (const std::optional<Sizes> sizes =
              alone(contract, size, value, &Contract::elements, INT32_MAX))
        plan.fixed.push_back(subject.trial(
            subject.recipe_at(*sizes), "the launches for one large size", write_launches, true));
    }
    for (const int below : {1, 0}) {
      Trial& trial = plan.fixed.emplace_back(subject.trial(
          subject.recipe_at({}), "shared memory at 48 KiB", write_unmasked_call, true));
      trial.aim = [subject, size, below](device::Device& device) {
        const std::optional<std::int64_t> limit = shared_memory_limit(subject, size, device);
        return limit ? alone(subject.contract, size, *limit - below) : std::nullopt;
      };
    }
  }
}

}  // namespace

Plan plan_limits(const Subject& subject) {
  Plan plan;
  add_empty_cases(subject, plan);
  if (subject.contract.spec().hosted) {
    add_large_cases(subject, plan);
    plan.not_checked.emplace_back("tensors past 2^21 elements: the callable makes its own outputs");
    return plan;
  }
  if (subject.contract.spec().validates) add_invalid_cases(subject, plan);
  const bool reads_tensors =
      std::ranges::any_of(subject.contract.spec().tensors, &TensorSpec::on_host);
  if (subject.device.is_emulated() && reads_tensors)
    plan.not_checked.emplace_back("launches at large sizes: the launcher reads a tensor");
  if (subject.device.is_emulated() && !reads_tensors) add_launch_cases(subject, plan);
  add_large_cases(subject, plan);
  add_huge_cases(subject, plan);
  return plan;
}

}  // namespace warpcheck::properties
