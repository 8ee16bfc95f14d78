// Prints what each generator strategy adds: the mutants or planted faults that are found with its
// cases, and not without them. docs/generators.md has the figures and the commands.

#include <fmt/format.h>

#include <fstream>
#include <set>
#include <thread>

#include "campaigns/mutate/mutate.hpp"
#include "campaigns/mutate/run_mutants.hpp"
#include "generate/strategies.hpp"
#include "properties/search.hpp"
#include "support/heap.hpp"

namespace warpcheck::speed {
namespace {

using campaigns::KnownCase, campaigns::Mutant, properties::Trial;
using Strategies = std::set<std::string_view>;

/// A mutant or a planted fault, and the first case that finds it.
struct Found {
  std::string name;
  std::size_t index;
  Trial first;
};

/// Says for each whether it is still found without those strategies.
using Search = std::function<std::vector<bool>(const std::vector<Found>&, const Strategies&)>;

const int jobs = static_cast<int>(std::thread::hardware_concurrency());
const properties::Settings standard{properties::Profile::named("standard")};

device::Device emulating(const std::string& library, int workers) {
  return {default_catalogue(), {.kind = device::Options::Kind::emu, .library = library}, workers};
}

bool uses(const Trial& trial, const Strategies& strategies) {
  return strategies.contains(trial.origin.sizes) || strategies.contains(trial.origin.values);
}

std::vector<Found> lost_without(const Strategies& strategies, std::vector<Found> found,
                                const Search& search) {
  std::erase_if(found, [&](const Found& one) { return !uses(one.first, strategies); });
  const std::vector<bool> still = search(found, strategies);
  std::vector<Found> lost;
  for (std::size_t k = 0; k < found.size(); ++k) {
    if (!still[k]) lost.push_back(found[k]);
  }
  return lost;
}

void print_row(std::string_view title, const std::vector<Found>& lost) {
  std::vector<std::string_view> names;
  names.reserve(lost.size());
  for (const Found& one : lost) names.push_back(one.name);
  fmt::print("{:20} {:4}  {}\n", title, lost.size(), fmt::join(names, " "));
  std::fflush(stdout);
}

/// Strategies that cover for each other add nothing one at a time, so `group` is left out together.
void print_gains(const std::vector<Found>& found, const Strategies& group, const Search& search) {
  if (!group.empty()) {
    const std::vector<Found> lost = lost_without(group, found, search);
    print_row("without the group", lost);
    for (const std::string_view kept : group) {
      Strategies others = group;
      others.erase(kept);
      print_row(fmt::format("  but {}", kept), lost_without(others, lost, search));
    }
  }
  const auto print_each = [&](const auto& strategies) {
    for (const auto& strategy : strategies)
      print_row(strategy.name, lost_without({strategy.name}, found, search));
  };
  print_each(generate::size_strategies());
  print_each(generate::value_strategies());
}

/// The sample and the cap are those of `mutate --mutants`.
void measure_mutants(const std::string& library, std::size_t sample, const Strategies& group) {
  device::Device device = emulating(library, jobs);
  const campaigns::MutateOptions options{{.settings = standard}};
  const campaigns::Suite suite(default_catalogue().contracts(), options.check, device, {jobs},
                               campaigns::Judging::none);
  std::vector<Mutant> mutants;
  std::vector<std::string> operators;
  for (const campaigns::Survey& survey : suite.surveys()) {
    if (!survey.broken_property.empty())
      throw std::runtime_error(survey.contract->name() + " fails unmutated");
    const std::vector<Mutant> all = suite.mutants_of(*survey.contract, standard.seed);
    mutants.insert(mutants.end(), all.begin(), all.begin() + std::min(sample, all.size()));
    operators.resize(mutants.size(), survey.contract->name());
  }
  const auto results = run_mutants(mutants, suite, options.cap, device, jobs);
  std::vector<Found> found;
  std::map<std::string, int> killed;
  for (std::size_t k = 0; k < mutants.size(); ++k) {
    if (results[k].killer == nullptr) continue;
    ++killed[operators[k]];
    found.push_back(
        {fmt::format("{}:{}:{}", operators[k], mutants[k].kind, k), k, results[k].killer->trial});
  }
  for (const auto& [op, count] : killed) fmt::print("{} {}, ", op, count);
  fmt::print("in all {} of {} mutants are killed\n", found.size(), mutants.size());

  print_gains(found, group, [&](const std::vector<Found>& sought, const Strategies& without) {
    std::vector<Mutant> tried;
    tried.reserve(sought.size());
    for (const Found& one : sought) tried.push_back(mutants[one.index]);
    std::vector<bool> still;
    for (const auto& result :
         run_mutants(tried, suite, options.cap, device, jobs,
                     [&](const KnownCase& known) { return uses(known.trial, without); }))
      still.push_back(result.killer != nullptr);
    return still;
  });
}

struct PlantedFault {
  std::string name, op, property, library;
};

std::optional<Trial> first_failing(const PlantedFault& fault, const Strategies& without) {
  device::Device device = emulating(fault.library, 1);
  const properties::Plan plan =
      properties::find_property(fault.property)
          .plan({find_contract(fault.op), standard, device.info(), fault.property});
  for (std::int64_t k = 0; k < plan.size(); ++k) {
    Trial trial = plan.trial(k);
    if (!uses(trial, without) && properties::attempt(trial, device).verdict.failed()) return trial;
  }
  return std::nullopt;
}

/// `table` has a line for each planted fault: its name, operator, property and library.
void measure_faults(const std::string& table, const Strategies& group) {
  std::vector<PlantedFault> faults;
  std::vector<Found> found;
  std::ifstream lines(table);
  for (PlantedFault fault; lines >> fault.name >> fault.op >> fault.property >> std::ws &&
                           std::getline(lines, fault.library);) {
    const std::optional<Trial> first = first_failing(fault, {});
    if (!first) throw std::runtime_error(fault.name + " is not caught");
    found.push_back({fault.name, faults.size(), *first});
    faults.push_back(fault);
  }
  if (faults.empty()) throw std::runtime_error(table + " lists no faults");
  fmt::print("{} planted faults are caught\n", found.size());

  print_gains(found, group, [&](const std::vector<Found>& sought, const Strategies& without) {
    std::vector<bool> still;
    still.reserve(sought.size());
    for (const Found& one : sought)
      still.push_back(first_failing(faults[one.index], without).has_value());
    return still;
  });
}

}  // namespace
}  // namespace warpcheck::speed

int main(int argc, char** argv) {
  using namespace warpcheck::speed;
  warpcheck::keep_freed_memory();
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() >= 2 && words[0] == "faults")
      measure_faults(words[1], {words.begin() + 2, words.end()});
    else if (words.size() >= 3 && words[0] == "mutants")
      measure_mutants(words[1], std::stoul(words[2]), {words.begin() + 3, words.end()});
    else
      throw std::runtime_error("give `faults TABLE` or `mutants LIBRARY COUNT`, then any group");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "strategy_benchmark: %s\n", error.what());
    return 1;
  }
}
