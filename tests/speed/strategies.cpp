// Prints what each generator strategy adds: the mutants or planted faults that are found with its
// cases, and not without them. docs/generators.md has the figures.

#include <fmt/format.h>

#include <fstream>
#include <set>
#include <thread>

#include "campaigns/mutate/mutate.hpp"
#include "campaigns/mutate/run_mutants.hpp"
#include "properties/search.hpp"
#include "support/heap.hpp"

namespace warpcheck::speed {
namespace {

using campaigns::KnownCase, campaigns::Mutant;
/// For each strategy, what is found by it alone.
using Gains = std::map<std::string_view, std::vector<std::string>>;

const int jobs = static_cast<int>(std::thread::hardware_concurrency());
const properties::Settings standard{properties::Profile::named("standard")};

device::Device emulating(const std::string& library, int workers) {
  return {default_catalogue(), {.kind = device::Options::Kind::emu, .library = library}, workers};
}

bool uses(const properties::Trial& trial, std::string_view strategy) {
  return trial.origin.sizes == strategy || trial.origin.values == strategy;
}

std::vector<std::string_view> strategies_of(const properties::Trial& trial) {
  if (trial.origin.sizes.empty()) return {};
  return {trial.origin.sizes, trial.origin.values};
}

/// The sample and the cap are those of `mutate --mutants`. Only a mutant whose first killer uses a
/// strategy can need it, so only those are tried again without it.
Gains gains_in_mutants(const std::string& library, std::size_t sample) {
  device::Device device = emulating(library, jobs);
  const campaigns::MutateOptions options{{.settings = standard}};
  const campaigns::Suite suite(default_catalogue().contracts(), options.check, device, {jobs},
                               campaigns::Judging::none);
  std::vector<Mutant> mutants;
  for (const campaigns::Survey& survey : suite.surveys()) {
    if (!survey.broken_property.empty())
      throw std::runtime_error(survey.contract->name() + " fails unmutated");
    const std::vector<Mutant> all = suite.mutants_of(*survey.contract, standard.seed);
    mutants.insert(mutants.end(), all.begin(), all.begin() + std::min(sample, all.size()));
  }
  const auto results = run_mutants(mutants, suite, options.cap, device, jobs);
  std::map<std::string_view, std::vector<Mutant>> suspects;
  std::size_t killed = 0;
  for (std::size_t k = 0; k < mutants.size(); ++k) {
    if (results[k].killer == nullptr) continue;
    ++killed;
    for (const std::string_view strategy : strategies_of(results[k].killer->trial))
      suspects[strategy].push_back(mutants[k]);
  }
  fmt::print("{} of {} mutants are killed\n", killed, mutants.size());
  std::fflush(stdout);

  Gains gains;
  for (const auto& [strategy, tried] : suspects) {
    const auto without =
        run_mutants(tried, suite, options.cap, device, jobs,
                    [name = strategy](const KnownCase& known) { return uses(known.trial, name); });
    std::vector<std::string>& lost = gains[strategy];
    for (std::size_t k = 0; k < tried.size(); ++k) {
      if (without[k].killer == nullptr)
        lost.push_back(suite.kernels().at(tried[k].kernel).launchers[0]->name() + ":" +
                       tried[k].kind);
    }
  }
  return gains;
}

/// `table` has a line for each planted fault: its name, operator, property and library.
Gains gains_in_faults(const std::string& table) {
  Gains gains;
  std::ifstream lines(table);
  int count = 0;
  for (std::string name, op, property, library;
       lines >> name >> op >> property >> std::ws && std::getline(lines, library); ++count) {
    device::Device device = emulating(library, 1);
    const properties::Plan plan = properties::find_property(property).plan(
        {find_contract(op), standard, device.info(), property});
    const auto first_failing = [&](std::string_view without) -> std::optional<properties::Trial> {
      for (std::int64_t k = 0; k < plan.size(); ++k) {
        properties::Trial trial = plan.trial(k);
        if (!uses(trial, without) && properties::attempt(trial, device).verdict.failed())
          return trial;
      }
      return std::nullopt;
    };
    const std::optional<properties::Trial> first = first_failing("none");
    if (!first) throw std::runtime_error(name + " is not caught");
    for (const std::string_view strategy : strategies_of(*first)) {
      if (!first_failing(strategy)) gains[strategy].push_back(name);
    }
  }
  if (count == 0) throw std::runtime_error(table + " lists no faults");
  fmt::print("{} planted faults are caught\n", count);
  return gains;
}

}  // namespace
}  // namespace warpcheck::speed

int main(int argc, char** argv) {
  using namespace warpcheck::speed;
  warpcheck::keep_freed_memory();
  try {
    if (argc != 2 && argc != 3)
      throw std::runtime_error("give a table of faults, or a library and a number of mutants");
    for (const auto& [strategy, found] :
         argc == 2 ? gains_in_faults(argv[1]) : gains_in_mutants(argv[1], std::stoul(argv[2])))
      fmt::print("{:20} {:4}  {}\n", strategy, found.size(),
                 fmt::join(std::set(found.begin(), found.end()), " "));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "strategy_benchmark: %s\n", error.what());
    return 1;
  }
}
