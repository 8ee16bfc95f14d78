#include "campaigns/mutate/suite.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include "emulator/memory.hpp"

namespace warpcheck::campaigns {
namespace {

std::vector<const KnownCase*> cases_by_price(const std::vector<Survey>& surveys) {
  std::map<std::pair<int, std::string_view>, std::multimap<std::uint64_t, const KnownCase*>> groups;
  for (Random random(0); const Survey& survey : surveys) {
    for (const KnownCase& known : survey.cases)
      groups[{std::ilogb(known.cost), known.property}].emplace(random.bits(), &known);
  }
  std::multimap<double, const KnownCase*> by_price;
  for (const auto& [key, group] : groups) {
    // A large group takes its turns more often, though not so often that it drowns the small ones.
    const double step = std::ldexp(1 / std::sqrt(group.size()), key.first);
    for (int turn = 0; const auto& entry : group) by_price.emplace(++turn * step, entry.second);
  }
  std::vector<const KnownCase*> cases;
  cases.reserve(by_price.size());
  for (const auto& entry : by_price) cases.push_back(entry.second);
  return cases;
}

void rate_rarity(Suite::Kernel& kernel) {
  std::vector<int> executed(kernel.trace.coverage.size()), guarded_off(executed.size());
  for (Suite::Visit& visit : kernel.visits) {
    int fewest = INT_MAX;
    for (std::size_t i = 0; const std::uint8_t bits : *visit.coverage) {
      if ((bits & emu::kExecuted) != 0) fewest = std::min(fewest, executed[i]++);
      if ((bits & emu::kGuardedOff) != 0) fewest = std::min(fewest, guarded_off[i]++);
      ++i;
    }
    visit.earlier_runs = fewest;
  }
}

}  // namespace

Suite::Suite(const std::vector<const Contract*>& contracts, const CheckOptions& options,
             device::Device& device, const ThreadPool& pool, Judging judging) {
  // Operators run side by side, so that many cores do not wait for each one's dearest case.
  const int at_once = pool.deadline == ThreadPool::Deadline::max() ? (pool.threads + 3) / 4 : 1;
  surveys_.resize(contracts.size());
  ThreadPool{at_once, device.stop()}.run(contracts.size(), [&](std::size_t k) {
    surveys_[k] = survey(*contracts[k], options, device, pool.share(contracts.size() - k), judging);
    return true;
  });
  for (const Survey& surveyed : surveys_) {
    for (const auto& [key, trace] : surveyed.kernels) {
      Kernel& kernel = kernels_.try_emplace(key, Kernel{trace}).first->second;
      kernel.launchers.push_back(surveyed.contract);
      std::ranges::transform(kernel.trace.coverage, trace.coverage, kernel.trace.coverage.begin(),
                             std::bit_or());
    }
  }
  cases_ = cases_by_price(surveys_);
  for (std::size_t position = 0; position < cases_.size(); ++position) {
    for (const device::KernelTrace& trace : cases_[position]->footprint.kernels) {
      if (!trace.coverage.empty())
        kernels_.at(trace.key).visits.push_back({position, &trace.coverage});
    }
  }
  for (auto& entry : kernels_) rate_rarity(entry.second);
}

std::vector<Mutant> Suite::mutants_of(const Contract& contract, std::uint64_t seed) const {
  std::vector<Mutant> mutants;
  for (const auto& [key, kernel] : kernels_) {
    const std::vector<emu::ListedInstruction>& code = kernel.trace.listing->code;
    for (std::uint32_t i = 0; i < code.size(); ++i) {
      for (std::uint32_t k = 0; k < code[i].changes.size(); ++k) {
        if (Random(i).at(k).pick(kernel.launchers) == &contract)
          mutants.push_back({key, {i, k}, code[i].changes[k].kind});
      }
    }
  }
  shuffle_with(Random(seed).at(contract.name()), mutants);
  return mutants;
}

std::vector<std::string> Suite::unlaunched() const {
  std::vector<std::string> names;
  const auto listed = std::ranges::max_element(
      surveys_, {}, [](const Survey& survey) { return survey.library.size(); });
  for (const std::string& key : listed->library) {
    if (!kernels_.contains(key)) names.push_back(emu::readable_name(key.substr(0, key.find(' '))));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace warpcheck::campaigns
