#include "campaigns/check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "campaigns/digest.hpp"
#include "campaigns/searches.hpp"
#include "fixtures/case_file.hpp"
#include "properties/confirm.hpp"
#include "properties/excuses.hpp"
#include "report/summary.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace warpcheck::campaigns {
namespace {

/// Keeps this shard's part, and returns a digest of the whole.
std::string keep_shard(std::vector<Search>& searches, const report::Shard& shard) {
  std::string whole;
  std::vector<Search> kept;
  for (int k = 0; Search & search : searches) {
    whole += fmt::format("{} {} {}\n", search.tally.result().op, search.tally.result().property,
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
      return s.contract != nullptr && s.contract->name() == test.op &&
             s.tally.result().property == test.property;
    });
    if (search == searches.end()) continue;
    const auto runs_here = [&](const Call* call) {
      return call->simulated || device.has(call->op);
    };
    if (std::ranges::all_of(test.calls(), runs_here)) {
      search->corpus.push_back(properties::trial_of(std::move(test)));
      search->tally.expect_first(1);
    } else {
      search->tally.note(
          fmt::format("the corpus case {}: it needs another operator", path.filename().string()));
    }
  }
}

/// A property that was asked for by name must give a verdict. A run of nothing but skips stays one,
/// for a test runner to count.
void insist_on_named_properties(const Selection& selection, report::Report& report) {
  if (selection.properties.empty() || report.shard || report::is_all_skipped(report)) return;
  for (report::Result& result : report.results) {
    if (result.status == report::Status::skipped && result.cases == 0)
      result.status = report::Status::error;
  }
}

report::Counterexample conclude(const CheckOptions& options, device::Device& device,
                                const Search& search, const properties::Trial& trial,
                                const properties::Attempt& failing) {
  const NamedSizes original = failing.sizes();
  properties::Attempt smallest = properties::shrink(*search.contract, trial, failing, device);
  // A hang has cost its worker already, a huge case needs the card's memory to itself, and another
  // judge may rest on this device.
  const bool can_rerun =
      trial.build && !trial.judge && !smallest.outcome.has_hung() && !smallest.test.stretch;
  // Trials that were adjusted are not those of the plan, which the search for excuses would run.
  const std::vector<Note> excuses =
      options.adjust ? std::vector<Note>()
                     : properties::excuses_for({*search.contract, options.settings, device.info(),
                                                failing.test.property},
                                               trial, smallest, device);
  const auto [shown, test] =
      can_rerun ? properties::confirm(std::move(smallest), failing, search.plan, device)
                : properties::Confirmed{smallest, smallest.test};
  report::Counterexample counterexample = counterexample_of(shown);
  counterexample.shrunk_from = original;
  std::ranges::copy(excuses, std::back_inserter(counterexample.failure.notes));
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

bool may_skip_without_gpu() {
  const char* required = std::getenv("WARPCHECK_REQUIRE_GPU");
  return required == nullptr || std::string_view(required) != "1";
}

report::Report check(const CheckOptions& options, device::Device& device,
                     const CheckObserver& observer) {
  report::Environment environment = environment_of(device, options.settings);
  std::vector<Search> searches = plan_searches(options, device, environment.left_out);
  std::optional<report::Shard> shard = options.shard;
  if (shard) shard->plan = keep_shard(searches, *shard);
  if (!options.corpus.empty())
    add_corpus(searches, options.corpus, device.catalogue(), device.info());

  const Conclude concluding = [&](Search& search, const properties::Trial& trial,
                                  const properties::Attempt& failing, device::Device& stoppable) {
    return conclude(options, stoppable, search, trial, failing);
  };
  report::Report report =
      run_searches(searches, options, device, environment, concluding, observer);
  report.shard = shard;
  insist_on_named_properties(options.selection, report);
  return report;
}

}  // namespace warpcheck::campaigns
