#include "campaigns/check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "campaigns/digest.hpp"
#include "campaigns/schedule.hpp"
#include "core/mistakes.hpp"
#include "fixtures/case_file.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace warpcheck::campaigns {
namespace {

void adjust_trials(properties::Plan& plan, const std::function<void(properties::Trial&)>& adjust) {
  std::ranges::for_each(plan.fixed, adjust);
  plan.generate = [generate = std::move(plan.generate), adjust](std::int64_t k) {
    properties::Trial trial = generate(k);
    adjust(trial);
    return trial;
  };
}

/// Beside contracts with launchers, one without must be the forward pass of a gradient. Any other
/// would silently go unchecked.
void require_launchers(const std::vector<const Contract*>& selected) {
  for (const Contract* contract : selected) {
    const bool is_forward =
        std::ranges::any_of(contract->catalogue().contracts(), [&](const Contract* other) {
          return std::ranges::count(other->spec().forward, contract->name()) != 0;
        });
    if (!contract->spec().launch && !is_forward)
      throw MistakeIn(contract->name(), "it needs op.launch(...)");
  }
}

std::vector<Search> plan_searches(const CheckOptions& options,
                                  const std::vector<const Contract*>& selected,
                                  const device::Info& device) {
  std::vector<Search> searches;
  bool has_operator = false;
  for (const Contract* contract : selected) {
    if (!device.has(contract->name())) continue;
    has_operator = true;
    for (const properties::Property& property : properties::all_properties()) {
      const std::string name(property.name);
      const bool is_chosen = options.selection.properties.empty() ||
                             std::ranges::count(options.selection.properties, name) != 0;
      if (!is_chosen || !property.applies(*contract, options.settings)) continue;
      properties::Plan plan = property.plan({*contract, options.settings, device, name});
      if (options.adjust) adjust_trials(plan, options.adjust);
      Tally tally(contract->name(), name, plan);
      searches.push_back({contract, std::move(plan), {}, std::move(tally)});
    }
  }
  if (!has_operator)
    throw NotImplemented(fmt::format("nothing selected: the implementation has only {}",
                                     fmt::join(device.operators, ", ")));
  if (searches.empty())
    throw CannotCheck(fmt::format("nothing selected: {} applies to none of these operators",
                                  fmt::join(options.selection.properties, " or ")));
  return searches;
}

/// Keeps this shard's part, and returns a digest of the whole.
std::string keep_shard(std::vector<Search>& searches, const report::Shard& shard) {
  std::string whole;
  std::vector<Search> kept;
  for (int k = 0; Search & search : searches) {
    whole += fmt::format("{} {} {}\n", search.contract->name(), search.tally.result().property,
                         search.size());
    if (k++ % shard.count == shard.index - 1) kept.push_back(std::move(search));
  }
  searches = std::move(kept);
  return sha256(whole).substr(0, 16);
}

void add_corpus(std::vector<Search>& searches, const std::filesystem::path& folder,
                const Catalogue& catalogue, const device::Info& device) {
  if (!std::filesystem::exists(folder)) return;
  for (const std::filesystem::path& path : fixtures::case_files_in(folder)) {
    Case test = fixtures::read_case(path, catalogue);
    const auto search = std::ranges::find_if(searches, [&](Search& s) {
      return s.contract->name() == test.op && s.tally.result().property == test.property;
    });
    if (search == searches.end()) continue;
    const bool runs_here = !(test.stretch && device.is_emulated()) &&
                           std::ranges::all_of(test.calls(), [&](const Call* call) {
                             return call->simulated || device.has(call->op);
                           });
    if (runs_here)
      search->corpus.push_back(properties::trial_of(std::move(test)));
    else
      search->tally.note(fmt::format("the corpus case {}: it needs a GPU or another operator",
                                     path.filename().string()));
  }
}

report::Counterexample conclude(const CheckOptions& options, device::Device& device,
                                const Contract& contract, const properties::Trial& trial,
                                properties::Attempt failing) {
  const NamedSizes original = failing.sizes();
  const properties::Attempt smallest =
      properties::shrink(contract, trial, std::move(failing), device);
  report::Counterexample counterexample = counterexample_of(smallest);
  counterexample.shrunk_from = original;
  const Case& test = smallest.test;
  if (test.steps.empty()) return counterexample;

  const std::string bytes = fixtures::to_safetensors(fixtures::to_file(test));
  const std::string stem = fmt::format("{}-{}{}{}", test.op, test.property,
                                       options.variant.empty() ? "" : "-", options.variant);
  if (!options.corpus.empty())
    write_file(options.corpus / fmt::format("{}-{}.safetensors", stem, sha256(bytes).substr(0, 12)),
               bytes);
  counterexample.file = fmt::format("failures/{}.safetensors", stem);
  const std::filesystem::path path = options.report_dir / counterexample.file;
  write_file(path, bytes);
  counterexample.replay = fmt::format("{} replay {} --device {}", shell_quoted(options.program),
                                      shell_quoted(path.string()), device.info().name);
  if (options.names_library)
    counterexample.replay += " --impl " + shell_quoted(device.options().library);
  return counterexample;
}

}  // namespace

std::vector<const Contract*> select_operators(const Catalogue& catalogue,
                                              const std::vector<std::string>& globs) {
  for (const std::string& glob : globs) {
    const bool matches = std::ranges::any_of(catalogue.contracts(), [&](const Contract* contract) {
      return glob_matches(glob, contract->name());
    });
    if (!matches) catalogue.find(glob);
  }
  std::vector<const Contract*> selected;
  std::ranges::copy_if(
      catalogue.contracts(), std::back_inserter(selected), [&](const Contract* contract) {
        return globs.empty() || std::ranges::any_of(globs, [&](const std::string& glob) {
                 return glob_matches(glob, contract->name());
               });
      });
  return selected;
}

bool may_skip_without_gpu() {
  const char* required = std::getenv("WARPCHECK_REQUIRE_GPU");
  return required == nullptr || std::string_view(required) != "1";
}

report::Report check(const CheckOptions& options, device::Device& device,
                     const CheckObserver& observer) {
  const report::Environment environment = environment_of(device, options.settings);
  const std::vector<const Contract*> selected =
      select_operators(device.catalogue(), options.selection.globs);
  if (device.options().library.empty()) require_launchers(selected);
  std::vector<Search> searches = plan_searches(options, selected, device.info());
  std::optional<report::Shard> shard = options.shard;
  if (shard) shard->plan = keep_shard(searches, *shard);
  if (!options.corpus.empty())
    add_corpus(searches, options.corpus, device.catalogue(), device.info());

  const Conclude concluding = [&](Search& search, const properties::Trial& trial,
                                  properties::Attempt failing, device::Device& stoppable) {
    return conclude(options, stoppable, *search.contract, trial, std::move(failing));
  };
  report::Report report = run_searches(searches, options, device, concluding, observer);
  report.environment = environment;
  report.shard = shard;
  return report;
}

}  // namespace warpcheck::campaigns
