#include "campaigns/golden.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "fixtures/case_file.hpp"
#include "generate/sizes.hpp"
#include "oracles/bounds.hpp"
#include "properties/golden.hpp"
#include "properties/search.hpp"
#include "support/files.hpp"

namespace warpcheck::campaigns {
namespace {

struct FixtureKind {
  std::string_view name;
  ValueClass values;
  int plantings;
  /// Where even the smallest core case is large, only the first fixtures grow beyond it.
  std::int64_t max_cost;
};

constexpr std::array<FixtureKind, kGoldenCases> kFixtureKinds{{
    {"dense", ValueClass::dense, 0, 90'000},
    {"exact", ValueClass::exact, 0, 45'000},
    {"sparse", ValueClass::sparse, 0, 20'000},
    {"wide", ValueClass::wide, 0, 20'000},
    {"tied", ValueClass::ties, 0, 20'000},
    {"special", ValueClass::dense, 3, 20'000},
}};

/// Small sizes and one that passes a warp, cut down to what is worth storing.
std::optional<Sizes> fixture_sizes(const Contract& contract, const FixtureKind& kind, bool in_core,
                                   Random& random) {
  const auto& specs = contract.spec().sizes;
  const std::int64_t large = random.below(std::ssize(specs));
  Sizes sizes;
  for (const SizeSpec& spec : specs) {
    sizes.push_back(!spec.favoured.empty() && random.one_in(2) ? random.pick(spec.favoured)
                    : !spec.is_parameter && std::ssize(sizes) == large
                        ? random.pick(std::array{33, 37, 65, 96, 131})
                        : 2 + random.below(8));
  }
  const auto valid = generate::repaired(contract, sizes, in_core),
             smallest = generate::uniform_sizes(contract, 1, in_core);
  if (!valid || !smallest) return std::nullopt;
  const std::int64_t max_cost =
      std::clamp<std::int64_t>(32 * contract.cost(*smallest), 2000, kind.max_cost);
  return generate::fitted(contract, *valid, max_cost, random.bits());
}

std::optional<Case> draw_fixture(const Contract& contract, const FixtureKind& kind, bool in_core,
                                 Random random) {
  const std::optional<Sizes> sizes = fixture_sizes(contract, kind, in_core, random);
  if (!sizes) return std::nullopt;
  const auto word = [&] { return static_cast<std::uint32_t>(random.bits()); };
  Recipe recipe{*sizes, kind.values, random.bits()};
  for (int k = 0; k < kind.plantings; ++k) recipe.planted.push_back({word(), word(), word()});
  for (int k = 0; k < 24; ++k) recipe.choices.push_back(word());
  Script script(contract, recipe);
  script.call();
  return std::move(script).finish();
}

/// Whether every element has a bound, and every output holds a number.
bool is_decidable(const std::vector<properties::Expectation>& outputs) {
  const auto finite_count = [](const Buffer& buffer) {
    std::int64_t finite = 0;
    for (Index k = 0, count = element_count(buffer.shape); k < count; ++k)
      finite += std::isfinite(load_real(buffer.dtype, buffer.data.data(), k)) ? 1 : 0;
    return finite;
  };
  return std::ranges::all_of(outputs, [&](const properties::Expectation& output) {
    return finite_count(output.values) != 0 &&
           finite_count(output.bounds) == element_count(output.bounds.shape);
  });
}

/// Whether a constant would pass, or a kernel that does nothing.
bool is_vacuous(const Case& test, const std::vector<properties::Expectation>& outputs) {
  const Call& call = test.main_call();
  const Memory before = initial_memory(test);
  const Verdict idle = oracles::judge_values(test, call, before, before);
  Memory after = before;
  for (const properties::Expectation& output : outputs) {
    const View view = call.contract().view(call, output.tensor);
    view.for_each([&](Index k, Index at) {
      store_real(test.buffers[view.buffer].dtype, after[view.buffer].data(), at,
                 load_real(output.values.dtype, output.values.data.data(), k));
    });
  }
  return !idle.failed() || oracles::judge_values(test, call, before, after).vacuous;
}

/// The first decidable case that is not vacuous, or failing that the last decidable one.
std::optional<properties::Fixture> find_fixture(const Contract& contract, const FixtureKind& kind,
                                                bool in_core, Random random) {
  std::optional<properties::Fixture> found;
  for (int attempt = 0; attempt < 100; ++attempt) {
    std::optional<Case> test = draw_fixture(contract, kind, in_core, random.at(attempt));
    if (!test) continue;
    std::vector<properties::Expectation> outputs = properties::expectations_of(*test);
    if (!is_decidable(outputs)) continue;
    found = {std::move(*test), std::move(outputs)};
    if (!is_vacuous(found->test, found->stored)) break;
  }
  return found;
}

std::string fixture_bytes(const properties::Fixture& fixture, std::uint64_t seed) {
  fixtures::TensorFile file = fixtures::to_file(fixture.test);
  file.metadata[properties::kGoldenVersionKey] = properties::kGoldenVersion;
  file.metadata["warpcheck.seed"] = std::to_string(seed);
  for (const properties::Expectation& output : fixture.stored)
    file.tensors.insert(file.tensors.end(), {output.values, output.bounds});
  return fixtures::to_safetensors(file);
}

}  // namespace

Generated generate_golden(const Catalogue& catalogue, const std::filesystem::path& folder,
                          const std::vector<std::string>& globs, std::uint64_t seed,
                          std::int64_t cases) {
  Generated generated;
  for (const Contract* contract : select_operators(catalogue, globs)) {
    if (!contract->has_reference()) {
      generated.left_out.push_back(contract->name() + ": it has no reference of its own");
      continue;
    }
    for (std::int64_t k = 0; k < cases; ++k) {
      const FixtureKind& kind = kFixtureKinds[k % kGoldenCases];
      const std::string name = fmt::format("{}-{}-{}", contract->name(), k + 1, kind.name);
      auto fixture = find_fixture(*contract, kind, k < kGoldenCases, Random(seed).at(name));
      if (!fixture) {
        generated.left_out.push_back(name + ": no decidable case was found");
        continue;
      }
      fixture->test.property = "golden";
      fixture->test.title = "the fixture " + name;
      const std::string bytes = fixture_bytes(*fixture, seed);
      write_file(folder / (name + ".safetensors"), bytes);
      ++generated.files;
      generated.bytes += std::ssize(bytes);
    }
  }
  return generated;
}

std::vector<std::string> golden_operators(const Catalogue& catalogue,
                                          const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const std::filesystem::path& path : fixtures::case_files_in(folder)) {
    const std::string op = properties::read_fixture(path, catalogue).test.op;
    if (std::ranges::count(names, op) == 0) names.push_back(op);
  }
  return names;
}

std::int64_t record_bits(const CheckOptions& options, device::Device& device) {
  std::int64_t recorded = 0;
  for (const Contract* contract : select_operators(device.catalogue(), options.selection.globs)) {
    if (!device.info().has(contract->name())) continue;
    for (const auto& path : properties::fixtures_of(options.settings.golden, contract->name())) {
      const properties::Attempt run = properties::attempt(
          properties::trial_of(properties::read_fixture(path, device.catalogue()).test), device);
      if (run.verdict.kind != Verdict::Kind::pass) continue;
      fixtures::Results results{run.test, initial_memory(run.test)};
      for (const auto& [buffer, contents] : run.outcome.steps[0].changed)
        results.after[buffer] = contents;
      fixtures::TensorFile file = fixtures::to_file(results);
      file.metadata[properties::kBitsVersionKey] = properties::kGoldenVersion;
      file.metadata["warpcheck.architecture"] = device.info().architecture;
      write_file(properties::bits_path(path, device.info()), fixtures::to_safetensors(file));
      ++recorded;
    }
  }
  return recorded;
}

}  // namespace warpcheck::campaigns
