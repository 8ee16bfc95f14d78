#include "campaigns/mutate/run_mutants.hpp"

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
struct MutantTask {
  std::size_t position;
  std::span<const std::uint32_t> mutants;
};

std::vector<MutantTask> tasks_of(const std::vector<std::vector<std::uint32_t>>& due,
                                 const Suite& suite) {
  std::vector<MutantTask> tasks;
  for (std::size_t position = 0; position < due.size(); ++position) {
    const auto most = static_cast<std::size_t>(4 + kCostOfTask / suite.cases()[position]->cost);
    for (std::span left(due[position]); !left.empty();
         left = left.subspan(tasks.back().mutants.size()))
      tasks.push_back({position, left.first(std::min(most, left.size()))});
  }
  return tasks;
}

/// A mutant while it is tried. Cases run side by side, so the earliest that kills it is kept.
struct MutantState {
  static constexpr std::size_t kAlive = SIZE_MAX;

  std::atomic<std::size_t> killed_at = kAlive;
  std::atomic<bool> changed_bits = false;

  void kill(std::size_t position) {
    std::size_t known = killed_at;
    while (position < known && !killed_at.compare_exchange_weak(known, position)) {
    }
  }
};

/// How much faster than the others a case uses up its share of the cap.
double weight_of(const Suite::Visit& visit, const KnownCase& known, bool only_rounds) {
  if (only_rounds && !known.is_tight) return 16;
  return visit.earlier_runs < 2 ? 1.0 / 32 : visit.earlier_runs < 8 ? 1.0 / 4 : 1;
}

/// Those that fit under the cap, with as much cost spent on each power of two of cost as on any
/// other: small cases alone miss much, and large ones are slow.
std::vector<std::size_t> under_cap(const std::vector<Suite::Visit>& visits, const Suite& suite,
                                   std::int64_t cap, bool only_rounds) {
  std::map<std::pair<int, double>, double> spent;
  std::vector<std::pair<double, std::size_t>> by_spending;
  for (const Suite::Visit& visit : visits) {
    const KnownCase& known = *suite.cases()[visit.position];
    const double weight = weight_of(visit, known, only_rounds);
    double& sum = spent[{std::ilogb(known.cost), weight}];
    sum += std::max(known.cost, kCostOfCase / 4) * weight;
    by_spending.emplace_back(sum, visit.position);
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

std::vector<Suite::Visit> visits_reaching(const Mutant& mutant, const Suite& suite) {
  std::vector<Suite::Visit> visits;
  const auto kernel = suite.kernels().find(mutant.kernel);
  if (kernel == suite.kernels().end()) return visits;
  for (const Suite::Visit& visit : kernel->second.visits) {
    if ((*visit.coverage)[mutant.fault.instruction] != 0) visits.push_back(visit);
  }
  return visits;
}

}  // namespace

std::vector<MutantResult> run_mutants(std::span<const Mutant> mutants, const Suite& suite,
                                      std::int64_t cap, device::Device& device, int jobs,
                                      const std::function<bool(const KnownCase&)>& leaves_out) {
  std::vector<MutantResult> results(mutants.size());
  std::vector<std::vector<std::uint32_t>> due(suite.cases().size());
  for (std::uint32_t m = 0; m < mutants.size(); ++m) {
    std::vector<Suite::Visit> visits = visits_reaching(mutants[m], suite);
    if (leaves_out)
      std::erase_if(visits, [&](const Suite::Visit& visit) {
        return leaves_out(*suite.cases()[visit.position]);
      });
    results[m].reaching = std::ssize(visits);
    const bool only_rounds = mutants[m].kind == "rounding" || mutants[m].kind == "precision";
    for (const std::size_t position : under_cap(visits, suite, cap, only_rounds)) {
      due[position].push_back(m);
      ++results[m].cases;
    }
  }

  std::vector<MutantState> states(mutants.size());
  const std::vector<MutantTask> tasks = tasks_of(due, suite);
  ThreadPool{jobs, device.stop()}.run(tasks.size(), [&](std::size_t k) {
    const std::size_t position = tasks[k].position;
    const KnownCase& known = *suite.cases()[position];
    std::optional<Case> test;
    oracles::ReferenceMemo memo;
    for (const std::uint32_t m : tasks[k].mutants) {
      if (states[m].killed_at < position || device.stop().stop_requested()) continue;
      if (!test) test = known.trial.build(known.trial.recipe);
      const Outcome outcome = known.footprint.rerun(*test, mutants[m], device);
      if (digest_of(outcome) == known.digest) continue;
      states[m].changed_bits = true;
      if (verdict_on(known.trial, *test, outcome).failed()) states[m].kill(position);
    }
    return true;
  });

  for (std::size_t m = 0; m < mutants.size(); ++m) {
    results[m].changed_bits = states[m].changed_bits;
    if (const std::size_t position = states[m].killed_at; position != MutantState::kAlive)
      results[m].killer = suite.cases()[position];
  }
  return results;
}

}  // namespace warpcheck::campaigns
