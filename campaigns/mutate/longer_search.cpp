#include "campaigns/mutate/longer_search.hpp"

#include <fmt/core.h>

#include <set>

#include "campaigns/mutate/run_mutants.hpp"
#include "support/text.hpp"

namespace warpcheck::campaigns {
namespace {

std::vector<const Contract*> launchers_of(std::span<const Mutant> mutants, const Suite& suite,
                                          const Catalogue& catalogue) {
  std::set<std::string> names;
  for (const Mutant& mutant : mutants) {
    for (const Contract* launcher : suite.kernels().at(mutant.kernel).launchers)
      names.insert(launcher->name());
  }
  return select_operators(catalogue, {names.begin(), names.end()});
}

std::string description_of(const KnownCase& known) {
  const Recipe& recipe = known.trial.recipe;
  std::string text = fmt::format("{} {}", known.contract->name(), known.property);
  if (recipe.sizes.empty()) return text;
  return fmt::format("{}, {} values, {}", text, name_of(recipe.values),
                     to_string(known.contract->named(recipe.sizes)));
}

}  // namespace

std::optional<UnmutatedFailure> search_longer(std::vector<Retry> retries, const Suite& first,
                                              const MutateOptions& options, device::Device& device,
                                              const MutateObserver& observer) {
  CheckOptions further = options.check;
  for (int round = 1; round <= report::kLongerRounds && !retries.empty(); ++round) {
    ++further.settings.seed;
    std::vector<Mutant> mutants;
    mutants.reserve(retries.size());
    for (const Retry& retry : retries) mutants.push_back(retry.mutant);
    const Suite suite(launchers_of(mutants, first, device.catalogue()), further, device,
                      ThreadPool{further.jobs, device.stop()}, Judging::none);
    for (const Survey& survey : suite.surveys()) {
      if (!survey.broken_property.empty())
        return UnmutatedFailure{survey.contract, survey.broken_property, further};
    }
    const std::vector<MutantResult> results =
        run_mutants(mutants, suite, options.cap, device, further.jobs);
    for (const MutantResult& result : results) {
      if (result.killer != nullptr &&
          properties::attempt(result.killer->trial, device).verdict.failed())
        return UnmutatedFailure{result.killer->contract, result.killer->property, further};
    }
    for (std::size_t k = 0; k < results.size(); ++k) {
      retries[k].entry->longer_seeds = round;
      if (results[k].killer != nullptr)
        retries[k].entry->longer_killer = description_of(*results[k].killer);
    }
    std::erase_if(retries, [](const Retry& one) { return !one.entry->longer_killer.empty(); });
    observer.searched(round, retries.size());
  }
  return std::nullopt;
}

}  // namespace warpcheck::campaigns
