#include "campaigns/mutate/longer_search.hpp"

#include <fmt/core.h>

#include <set>

#include "campaigns/mutate/hunt.hpp"
#include "support/text.hpp"

namespace warpcheck::campaigns {
namespace {

std::vector<const Contract*> launchers_of(std::span<const Mutant> mutants, const Suite& suite) {
  std::set<std::string> names;
  for (const Mutant& mutant : mutants) {
    for (const Contract* launcher : suite.kernels().at(mutant.kernel).launchers)
      names.insert(launcher->name());
  }
  return select_operators({names.begin(), names.end()});
}

std::string description_of(const KnownCase& known) {
  const Recipe& recipe = known.trial.recipe;
  std::string text = fmt::format("{} {}", known.contract->name(), known.property);
  if (recipe.sizes.empty()) return text;
  return fmt::format("{}, {} values, {}", text, name_of(recipe.values),
                     to_string(known.contract->named(recipe.sizes)));
}

}  // namespace

std::optional<Breakage> search_longer(std::vector<Escape> escapes, const Suite& first,
                                      const MutateOptions& options, device::Device& device,
                                      const MutateObserver& observer) {
  CheckOptions further = options.check;
  for (int round = 1; round <= report::kLongerRounds && !escapes.empty(); ++round) {
    ++further.settings.seed;
    std::vector<Mutant> mutants;
    mutants.reserve(escapes.size());
    for (const Escape& escape : escapes) mutants.push_back(escape.mutant);
    const Suite suite(launchers_of(mutants, first), further, device, Crew{further.jobs},
                      Judging::none);
    for (const Survey& survey : suite.surveys()) {
      if (!survey.broken_property.empty())
        return Breakage{survey.contract, survey.broken_property, further};
    }
    const std::vector<Fate> fates = hunt(mutants, suite, options.cap, device, further.jobs);
    for (const Fate& fate : fates) {
      if (fate.killer != nullptr &&
          properties::attempt(fate.killer->trial, device).verdict.failed())
        return Breakage{fate.killer->contract, fate.killer->property, further};
    }
    for (std::size_t k = 0; k < fates.size(); ++k) {
      escapes[k].entry->longer_seeds = round;
      if (fates[k].killer != nullptr)
        escapes[k].entry->longer_killer = description_of(*fates[k].killer);
    }
    std::erase_if(escapes, [](const Escape& one) { return !one.entry->longer_killer.empty(); });
    observer.searched(round, escapes.size());
  }
  return std::nullopt;
}

}  // namespace warpcheck::campaigns
