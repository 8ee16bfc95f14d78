// The properties whose cases are generated. Each is written once, for any contract.

#include <algorithm>
#include <array>

#include "generate/sizes.hpp"
#include "properties/mixes.hpp"
#include "properties/production.hpp"
#include "properties/property.hpp"

namespace warpcheck::properties {
namespace {

template <void (*kWrite)(Script&)>
Plan plan_with(const Subject& subject) {
  return plan_mix(subject, {{"", kWrite}});
}

template <void (*kWrite)(Script&)>
Plan plan_with_production(const Subject& subject) {
  Plan plan = plan_with<kWrite>(subject);
  add_production_shapes(subject, kWrite, plan);
  return plan;
}

bool any_tensor(const Contract& contract, auto predicate) {
  return std::ranges::any_of(contract.spec().tensors, predicate);
}

Invocation draft_own(Script& script) { return script.draft(script.contract().name()); }
void one_call(Script& script) { script.call(); }

View whole_buffer(Script& script, const View& view) {
  return view.is_null() ? view : View::dense(view.buffer, script.buffer(view).shape);
}

/// The same call on the same inputs, as they are at this point.
Invocation repeated(Script& script, const Invocation& original) {
  std::vector<Given> state;
  for (const TensorSpec& tensor : original.contract->spec().tensors) {
    View view = original[tensor.name];
    if (!tensor.is_written() || view.is_null()) continue;
    view.buffer = tensor.is_read() ? script.snapshot(whole_buffer(script, view)).buffer
                                   : script.clone(view).buffer;
    state.emplace_back(tensor.name, view);
  }
  return script.vary(original, state);
}

/// Wrong values are for `reference` to report, unless bits cannot be compared.
void compare_bits_only(Script& script) {
  script.draft_case().checks.values = any_tensor(script.contract(), &TensorSpec::nondeterministic);
}

void write_memory(Script& script) {
  compare_bits_only(script);
  script.draft_case().checks.races = true;
  constexpr std::array kPlacements{Buffer::Placement::against_end, Buffer::Placement::against_start,
                                   Buffer::Placement::padded, Buffer::Placement::against_end};
  const Buffer::Placement placement = kPlacements[script.choose(kPlacements.size())];
  const Invocation first = draft_own(script);
  if (placement == Buffer::Placement::padded) script.misalign(first);
  for (const TensorSpec& tensor : script.contract().spec().tensors) {
    if (first[tensor.name].is_null()) continue;
    Buffer& buffer = script.buffer(first[tensor.name]);
    buffer.placement = placement;
    if (placement == Buffer::Placement::against_end && tensor.alignment != 0)
      buffer.misalignment = -buffer.byte_count() % tensor.alignment;
  }
  const Invocation second = script.twin(first);
  script.run(first);
  script.run(second);
  script.expect_same_bits(first, second,
                          "every output is written, whatever it and the workspace held before");
}

void write_alignment(Script& script) {
  const bool pinned = script.choose(4) == 3 && !script.contract().spec().hosted;
  if (script.contract().has_reference())
    script.call();
  else
    script.backpropagate();
  script.misalign({&script.contract(), script.draft_case().main_call()});
  for (Buffer& buffer : script.draft_case().buffers) {
    if (pinned) buffer.placement = Buffer::Placement::pinned_host;
  }
}

void write_determinism(Script& script) {
  compare_bits_only(script);
  const Invocation first = draft_own(script);
  const std::array again{repeated(script, first), repeated(script, first)};
  script.run(first);
  for (std::uint64_t schedule = script.recipe().seed; const Invocation& call : again) {
    script.run(call, ++schedule);
    script.expect_same_bits(first, call, "the same call gives the same bits");
  }
}

/// The number of ways to take some of a contract's allowed overlaps, leaving out none at all.
std::int64_t overlap_subsets(const Contract& contract) {
  const auto may_overlap = [](const TensorSpec& tensor) { return tensor.may_be >= 0; };
  return (std::int64_t{1} << std::ranges::count_if(contract.spec().tensors, may_overlap)) - 1;
}

/// Repeats a call with the overlaps whose bits are set in `subset`.
void compare_with_overlaps(Script& script, const Invocation& apart, std::int64_t subset) {
  const auto& tensors = script.contract().spec().tensors;
  Invocation aliased = script.twin(apart);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].may_be < 0) continue;
    if (subset % 2 != 0) aliased.call.pointers[i] = aliased.call.pointers[tensors[i].may_be];
    subset /= 2;
  }
  script.draft_case().checks.races = script.choose(2) == 0;
  script.run(aliased, script.choose(2) * (script.recipe().seed + 1));
  script.expect_same_bits(apart, aliased, "an allowed overlap gives the same bits");
}

void write_aliasing(Script& script) {
  const std::int64_t subsets = overlap_subsets(script.contract()),
                     subset = 1 + script.choose(subsets);
  const Invocation apart = script.call();
  if (subsets != 0) compare_with_overlaps(script, apart, subset);
}

/// A lone index selects a slice that an overlap may overwrite, so every value meets every overlap.
Plan plan_aliasing(const Subject& subject) {
  Plan plan = plan_with<write_aliasing>(subject);
  const std::optional<Sizes> sizes = generate::uniform_sizes(subject.contract, 3, true);
  const std::int64_t subsets = overlap_subsets(subject.contract);
  for (const TensorSpec& tensor : subject.contract.spec().tensors) {
    const bool is_selector =
        tensor.domain.indexes && std::ranges::all_of(tensor.shape, [](const Extent& axis) {
          return axis.is_constant() && axis({}) == 1;
        });
    if (!is_selector || !sizes || subsets == 0 || subject.settings.cases) continue;
    const std::int64_t beyond = tensor.domain.strays ? 1 : 0;
    for (std::int64_t value = -beyond;
         value < std::min<std::int64_t>((*tensor.domain.indexes)(*sizes), 16) + beyond; ++value) {
      const auto write = [&tensor, value, subsets](Script& script) {
        const Invocation apart =
            script.call({{tensor.name, script.constant(tensor.name, {1}, value, tensor.dtype)}});
        for (std::int64_t subset = 1; subset <= subsets; ++subset)
          compare_with_overlaps(script, apart, subset);
      };
      plan.fixed.push_back(subject.trial(subject.recipe_at(*sizes), "every overlap", write, false));
    }
  }
  return plan;
}

void write_stream(Script& script) {
  compare_bits_only(script);
  script.draft_case().checks.stream = true;
  const Invocation captured = draft_own(script);
  // A graph keeps what the launcher read on the host.
  std::vector<Given> kept;
  for (const TensorSpec& tensor : script.contract().spec().tensors) {
    if (tensor.on_host) kept.emplace_back(tensor.name, captured[tensor.name]);
  }
  const Invocation fresh = script.draft(script.contract().name(), kept);
  for (const bool is_first : {true, false}) {
    for (const TensorSpec& tensor : script.contract().spec().tensors) {
      const View to = whole_buffer(script, captured[tensor.name]),
                 from = whole_buffer(script, fresh[tensor.name]);
      if (!is_first && !to.is_null() && !from.is_null()) script.assign(to, from);
    }
    const Invocation direct = repeated(script, captured);
    script.run(direct);
    script.replay({captured});
    if (!is_first)
      script.expect_same_bits(captured, direct,
                              "a graph replayed on new contents gives the bits of a direct call");
  }
}

void write_direct_call(Script& script) {
  script.draft_case().checks = {.values = false, .stream = true};
  script.call();
}

Plan plan_stream(const Subject& subject) {
  if (!subject.contract.spec().takes_stream)
    return {.skipped = "the contract says that the launcher takes no stream"};
  if (subject.contract.spec().hosted && !subject.device.is_emulated())
    return {.skipped = "only emu sees which streams a framework's calls use"};
  const bool captures = !subject.contract.spec().allocates && !subject.contract.spec().waits;
  Plan plan = captures ? plan_with<write_stream>(subject) : plan_with<write_direct_call>(subject);
  if (!captures)
    plan.not_checked = {"graph capture: the contract says that the launcher allocates or waits"};
  if (!subject.device.records_calls) {
    plan.skipped = std::string(captures ? "graphs replay correctly, but " : "") +
                   "a static CUDA runtime hides its calls; link with nvcc -cudart shared";
  }
  return plan;
}

Plan plan_scenarios(const Subject& subject) {
  Plan plan;
  for (const auto& [title, write] : subject.contract.spec().scenarios)
    plan.fixed.push_back(subject.trial({.seed = 1}, title, write, false));
  return plan;
}

Plan plan_invariances(const Subject& subject) {
  std::vector<Contract::NamedScript> scripts = subject.contract.spec().invariances;
  for (Contract::NamedScript& script : scripts) {
    script.write = [write = script.write](Script& s) {
      compare_bits_only(s);
      write(s);
    };
  }
  return plan_mix(subject, scripts);
}

void write_gradient(Script& script) { script.differentiate(); }

bool gives_gradients(const Contract& contract) {
  return contract.spec().hosted && contract.spec().hosted->is_backward;
}

Plan plan_gradient(const Subject& subject) {
  return gives_gradients(subject.contract) ? plan_with_production<one_call>(subject)
                                           : plan_with_production<write_gradient>(subject);
}

constexpr auto kAlways = [](const Contract&, const Settings&) { return true; };

// clang-format off
constexpr std::array<Property, 16> kProperties{{
    {"reference",
     [](const Contract& c, const Settings&) { return c.has_reference() && !gives_gradients(c); },
     plan_with_production<one_call>},
    {"special_values",
     [](const Contract& c, const Settings&) {
       return c.has_reference() && !gives_gradients(c) &&
              std::ranges::any_of(c.value_tensors(), [&](int i) { return c.tensor(i).is_real_input(); });
     },
     plan_with<one_call>},
    {"gradient",
     [](const Contract& c, const Settings&) { return !c.spec().forward.empty() || gives_gradients(c); },
     plan_gradient},
    {"ordering",
     [](const Contract& c, const Settings&) { return any_tensor(c, &TensorSpec::ranks); },
     plan_with<one_call>},
    {"aliasing",
     [](const Contract& c, const Settings&) {
       return any_tensor(c, [&](const TensorSpec& t) { return t.may_be >= 0 || (t.role == TensorSpec::Role::inout && c.has_reference()); });
     },
     plan_aliasing},
    {"memory", kAlways, plan_with<write_memory>},
    {"alignment", kAlways, plan_with<write_alignment>},
    {"layout",
     [](const Contract& c, const Settings&) { return c.spec().hosted && !c.spec().hosted->layouts.empty(); },
     [](const Subject& s) { return plan_mix(s, s.contract.spec().hosted->layouts); }},
    {"determinism",
     [](const Contract& c, const Settings&) {
       return c.has_reference() || any_tensor(c, [](const TensorSpec& t) { return t.is_written() && !t.nondeterministic; });
     },
     plan_with<write_determinism>},
    {"invariance", [](const Contract& c, const Settings&) { return !c.spec().invariances.empty(); }, plan_invariances},
    {"stream", kAlways, plan_stream},
    {"limits", kAlways, plan_limits},
    {"relation",
     [](const Contract& c, const Settings&) { return !c.spec().relations.empty(); },
     [](const Subject& s) { return plan_mix(s, s.contract.spec().relations); }},
    {"scenario", [](const Contract& c, const Settings&) { return !c.spec().scenarios.empty(); }, plan_scenarios},
    {"source", has_source_rules, plan_source},
    {"golden", [](const Contract& c, const Settings& s) { return c.has_reference() && !s.golden.empty(); }, plan_golden},
}};
// clang-format on

}  // namespace

std::span<const Property> all_properties() { return kProperties; }

}  // namespace warpcheck::properties
