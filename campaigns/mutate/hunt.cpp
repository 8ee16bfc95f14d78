#include "campaigns/mutate/hunt.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "oracles/reference_memo.hpp"

namespace warpcheck::campaigns {
namespace {

/// What a case may cost on average, so that the cap bounds a mutant's time too. A fault that only
/// rounds gets more, since few outputs show it.
constexpr double kCostOfCase = 30'000, kCostOfRoundingCase = 150'000;

/// About a second. A dear case's mutants are split into tasks, or one thread would run them all.
constexpr double kCostOfTask = 3e7;

/// A case, and the mutants that it is to meet.
struct HuntTask {
  std::size_t position;
  std::span<const std::uint32_t> mutants;
};

std::vector<HuntTask> tasks_of(const std::vector<std::vector<std::uint32_t>>& due,
                               const Suite& suite) {
  std::vector<HuntTask> tasks;
  for (std::size_t position = 0; position < due.size(); ++position) {
    const auto most = static_cast<std::size_t>(4 + kCostOfTask / suite.cases()[position]->cost);
    for (std::span left(due[position]); !left.empty();
         left = left.subspan(tasks.back().mutants.size()))
      tasks.push_back({position, left.first(std::min(most, left.size()))});
  }
  return tasks;
}

/// A mutant during the hunt. Cases run side by side, so the earliest that kills it is kept.
struct Quarry {
  static constexpr std::size_t kAlive = SIZE_MAX;

  std::atomic<std::size_t> killed_at = kAlive;
  std::atomic<bool> changed_bits = false;

  void kill(std::size_t position) {
    std::size_t known = killed_at;
    while (position < known && !killed_at.compare_exchange_weak(known, position)) {
    }
  }
};

/// Those that fit under the cap, with as much cost spent on each power of two of cost as on any
/// other: small cases alone miss much, and large ones are slow. A fault that only rounds gets
/// mostly tight cases.
std::vector<std::size_t> under_cap(const std::vector<std::size_t>& positions, const Suite& suite,
                                   std::int64_t cap, bool only_rounds) {
  std::map<std::pair<int, bool>, double> spent;
  std::vector<std::pair<double, std::size_t>> by_spending;
  for (const std::size_t position : positions) {
    const KnownCase& known = *suite.cases()[position];
    const bool is_blunt = only_rounds && !known.is_tight;
    double& sum = spent[{std::ilogb(known.cost), is_blunt}];
    sum += std::max(known.cost, kCostOfCase) * (is_blunt ? 16 : 1);
    by_spending.emplace_back(sum, position);
  }
  std::ranges::sort(by_spending);
  std::vector<std::size_t> chosen;
  double left = cap * (only_rounds ? kCostOfRoundingCase : kCostOfCase);
  for (const auto& entry : by_spending) {
    if (left <= 0 || std::ssize(chosen) == cap) break;
    left -= suite.cases()[entry.second]->cost;
    chosen.push_back(entry.second);
  }
  return chosen;
}

std::vector<std::size_t> positions_reaching(const Mutant& mutant, const Suite& suite) {
  std::vector<std::size_t> positions;
  const auto kernel = suite.kernels().find(mutant.kernel);
  if (kernel == suite.kernels().end()) return positions;
  for (const auto& [position, coverage] : kernel->second.visits) {
    if ((*coverage)[mutant.fault.instruction] != 0) positions.push_back(position);
  }
  return positions;
}

}  // namespace

std::vector<Fate> hunt(std::span<const Mutant> mutants, const Suite& suite, std::int64_t cap,
                       device::Device& device, int jobs) {
  std::vector<Fate> fates(mutants.size());
  std::vector<std::vector<std::uint32_t>> due(suite.cases().size());
  for (std::uint32_t m = 0; m < mutants.size(); ++m) {
    const std::vector<std::size_t> positions = positions_reaching(mutants[m], suite);
    fates[m].reaching = std::ssize(positions);
    const bool only_rounds = mutants[m].kind == "rounding" || mutants[m].kind == "precision";
    for (const std::size_t position : under_cap(positions, suite, cap, only_rounds)) {
      due[position].push_back(m);
      ++fates[m].cases;
    }
  }

  std::vector<Quarry> quarries(mutants.size());
  const std::vector<HuntTask> tasks = tasks_of(due, suite);
  Crew{jobs}.run(tasks.size(), [&](std::size_t k) {
    const std::size_t position = tasks[k].position;
    const KnownCase& known = *suite.cases()[position];
    std::optional<Case> test;
    oracles::ReferenceMemo memo;
    for (const std::uint32_t m : tasks[k].mutants) {
      if (quarries[m].killed_at < position || device::interrupted()) continue;
      if (!test) test = known.trial.build(known.trial.recipe);
      const Outcome outcome = known.footprint.rerun(*test, mutants[m], device);
      if (digest_of(outcome) == known.digest) continue;
      quarries[m].changed_bits = true;
      if (verdict_on(known.trial, *test, outcome).failed()) quarries[m].kill(position);
    }
    return true;
  });

  for (std::size_t m = 0; m < mutants.size(); ++m) {
    fates[m].changed_bits = quarries[m].changed_bits;
    if (const std::size_t position = quarries[m].killed_at; position != Quarry::kAlive)
      fates[m].killer = suite.cases()[position];
  }
  return fates;
}

}  // namespace warpcheck::campaigns
