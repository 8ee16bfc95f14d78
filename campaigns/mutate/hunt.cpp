#include "campaigns/mutate/hunt.hpp"

#include <algorithm>

namespace warpcheck::campaigns {
namespace {

/// Cheapest first, but a property's nth case counts as n times as dear, so that they take turns.
std::vector<const KnownCase*> cases_reaching(const Mutant& mutant, const Survey& survey) {
  std::vector<const KnownCase*> cases;
  for (const KnownCase& known : survey.cases) {
    if (known.footprint.reaches(mutant)) cases.push_back(&known);
  }
  std::ranges::stable_sort(cases, {}, &KnownCase::cost);
  std::map<std::string_view, int> turns;
  std::multimap<double, const KnownCase*> by_price;
  for (const KnownCase* known : cases)
    by_price.emplace(known->cost * ++turns[known->property], known);
  cases.clear();
  for (const auto& entry : by_price) cases.push_back(entry.second);
  return cases;
}

/// The first half of the cap, and then evenly through the rest: small cases alone miss much.
std::int64_t position_under_cap(std::int64_t k, std::int64_t count, std::int64_t cap) {
  const std::int64_t half = cap / 2;
  return count <= cap || k < half ? k : half + (k - half) * (count - half) / (cap - half);
}

}  // namespace

Fate hunt(const Mutant& mutant, const Survey& survey, std::int64_t cap, device::Device& device) {
  const std::vector<const KnownCase*> cases = cases_reaching(mutant, survey);
  Fate fate{.reaching = std::ssize(cases)};
  while (fate.killer.empty() && fate.cases < std::min(cap, fate.reaching)) {
    if (device::interrupted()) throw device::Interrupted{};
    const KnownCase& known = *cases[position_under_cap(fate.cases++, fate.reaching, cap)];
    const Case test = known.test ? *known.test : known.trial.build(known.trial.recipe);
    const Outcome outcome = known.footprint.rerun(test, mutant, device);
    if (digest_of(outcome) == known.digest) continue;
    fate.changed_bits = true;
    if (verdict_on(known.trial, test, outcome).failed()) fate.killer = known.property;
  }
  return fate;
}

}  // namespace warpcheck::campaigns
